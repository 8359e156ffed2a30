"""Engrave MusicXML as SVG with Verovio. Lengths in its options are tenths of a millimetre; pages count from 1."""

import locale
import re
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import verovio

from pianoscript.theory.names import to_unicode_accidentals

VEROVIO_DATA_DIRECTORY = Path(verovio.__file__).with_name("data")
DEFAULT_OPTIONS = {"footer": "none", "smuflTextFont": "none", "svgFormatRaw": True, "xmlIdSeed": 1}

if sys.platform == "win32":
    # Verovio passes UTF-8 paths to fopen, which on Windows decodes them with the C locale's code page.
    locale.setlocale(locale.LC_CTYPE, ".UTF-8")


class Engraver:
    def __init__(self) -> None:
        verovio.enableLog(verovio.LOG_OFF)
        self._toolkit = verovio.toolkit(False)  # With True, it finds no fonts off the main thread.
        if not self._toolkit.setResourcePath(str(VEROVIO_DATA_DIRECTORY)):  # type: ignore[func-returns-value]
            raise RuntimeError(f"Verovio could not load its fonts from {VEROVIO_DATA_DIRECTORY}.")

    def load_musicxml(self, musicxml: str, options: Mapping[str, object]) -> int:
        """Load `musicxml` with Verovio's `options`, and return the number of pages."""
        self._toolkit.resetOptions()
        self._toolkit.setOptions({**DEFAULT_OPTIONS, **options})
        if not self._toolkit.loadData(_adapt_chord_symbols(musicxml)):
            raise RuntimeError("Verovio could not parse the MusicXML.")
        return int(self._toolkit.getPageCount())

    def render_svg(self, page: int) -> str:
        return str(self._toolkit.renderToSVG(page))


@cache
def get_engraver() -> Engraver:
    """Return the process's Engraver, for one thread at a time. Loading the fonts takes as long as engraving a page."""
    return Engraver()


def _adapt_chord_symbols(musicxml: str) -> str:
    """Verovio would print a chord's degrees twice, and a flat as the letter b."""
    musicxml = re.sub(r"<degree .*?</degree>", "", musicxml, flags=re.DOTALL)
    return re.sub(r'(?<=<kind text=")[^"]*', lambda match: to_unicode_accidentals(match[0]), musicxml)
