"""The public drum API: hit classification, groove style and notation recognition. See docs/library.md.

torch, onnxruntime and music21 are imported on first use, so that a program loads only the libraries that it needs.
"""

from typing import TYPE_CHECKING

from pianoscript.analysis.groove.model import Groove
from pianoscript.drums.classifier import Sample, classify
from pianoscript.drums.groove.classifier import style
from pianoscript.drums.groove.map import style_map
from pianoscript.drums.omr.reader import read
from pianoscript.export.midi import to_midi
from pianoscript.theory.drum_bar import Duration, Stroke
from pianoscript.theory.drum_kit import Drum
from pianoscript.transcription import has_drums

__all__ = [
    "Drum",
    "Duration",
    "Groove",
    "Sample",
    "Stroke",
    "classify",
    "has_drums",
    "read",
    "style",
    "style_map",
    "to_midi",
    "to_musicxml",
]

if TYPE_CHECKING:
    from pianoscript.export.musicxml.drums import to_musicxml
else:

    def __getattr__(name):
        if name != "to_musicxml":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from pianoscript.export.musicxml.drums import to_musicxml

        return to_musicxml

    def __dir__():
        return __all__
