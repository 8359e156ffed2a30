"""PianoScript: from a recording of a band to what the keyboards played. docs/library.md describes these names."""

from pianoscript.core.errors import InputError, ModelError, PianoScriptError
from pianoscript.core.options import Options
from pianoscript.core.progress import Progress
from pianoscript.corrections.model import ChordEdit, Correction, HandEdit, NewNote, NewSong, NoteAt
from pianoscript.corrections.view import View
from pianoscript.export.directory_update import write
from pianoscript.export.files import FORMATS
from pianoscript.inference.model_selection import Models
from pianoscript.pipeline import apply_view, correct, remove_correction, transcribe, undo
from pianoscript.transcription import Song, Transcription

__all__ = [
    "FORMATS",
    "ChordEdit",
    "Correction",
    "HandEdit",
    "InputError",
    "ModelError",
    "Models",
    "NewNote",
    "NewSong",
    "NoteAt",
    "Options",
    "PianoScriptError",
    "Progress",
    "Song",
    "Transcription",
    "View",
    "apply_view",
    "correct",
    "remove_correction",
    "transcribe",
    "undo",
    "write",
]
