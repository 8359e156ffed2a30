"""Stores the result of inference without analysing it, so that a failure in a later stage does not discard it."""

import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pianoscript.core.errors import PianoScriptError
from pianoscript.serialization.writer import serialize_transcription
from pianoscript.transcription import Song, Transcription, TranscriptionInput


def serialize_input(source: TranscriptionInput) -> str:
    """Return a transcription.json that reads back as `source`, which must have no corrections."""
    song = Song(source.title, source.detected, None, None)
    return serialize_transcription(Transcription(source, source.title, source.detected, (song,), ()))


def store_input(source: TranscriptionInput, parent: Path | None = None) -> Path:
    """Write `source` to a new directory in `parent`, or in the system's temporary directory. Return the file's path."""
    text, directory = serialize_input(source), tempfile.mkdtemp(prefix="pianoscript-unfinished-", dir=parent)
    try:
        (path := Path(directory, "transcription.json")).write_text(text, "utf-8")
    except OSError:
        shutil.rmtree(directory)
        raise
    return path


def format_recovery_hint(document_path: Path) -> str:
    return (
        f"The result is stored in {document_path}. To continue from it without repeating inference, "
        f"give that file as the input: pianoscript transcribe {shlex.quote(str(document_path))}"
    )


@contextmanager
def save_input_on_error(source: TranscriptionInput, input_path: Path, *, is_document: bool) -> Iterator[None]:
    """If the body raises, add to the exception how to continue. Store `source`, unless `input_path` holds it."""
    try:
        yield
    except Exception as error:
        if not is_document:
            hint = format_recovery_hint(store_input(source))
        elif source.corrections and isinstance(error, PianoScriptError):
            hint = f"{input_path} is unchanged. To open it, delete the refused entry from its corrections list."
        else:
            raise
        if isinstance(error, PianoScriptError):
            error.args = (f"{error} {hint}",)
        else:
            error.add_note(hint)
        raise
