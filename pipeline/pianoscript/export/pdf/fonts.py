"""The fonts of the PDFs: those that Verovio ships, and the system's for titles in other scripts."""

import base64
import io
import re
import tempfile
from functools import cache
from pathlib import Path

import typst
from fontTools.ttLib import TTFont, woff2

from pianoscript.export.engraver import VEROVIO_DATA_DIRECTORY

TEXT_FONT, MUSIC_FONT = "Liberation Serif", "Leipzig"
DEFAULT_ADVANCE_EM = 0.6
"""The assumed width of a character that TEXT_FONT lacks."""
GLYPH_PROBE = f'#text(font: "{TEXT_FONT}", sys.inputs.text)'.encode()


def select_fonts(text: str) -> typst.Fonts:
    """Return the bundled fonts, and the system's only if `text` needs them: most PDFs are the same on every machine."""
    return _load_bundled_fonts() if set(text) <= _load_advances_em().keys() else load_all_fonts()


def find_missing_characters(text: str) -> str:
    """Return the distinct characters of `text` that no available font has."""
    fonts = select_fonts(text)
    return "".join(character for character in dict.fromkeys(text) if not _has_glyph(character, fonts))


def measure_text_em(text: str) -> float:
    """Return the width of `text` in the bold face of TEXT_FONT, which is the widest."""
    advances_em = _load_advances_em()
    return sum(advances_em.get(character, DEFAULT_ADVANCE_EM) for character in text)


@cache
def load_all_fonts() -> typst.Fonts:
    return typst.Fonts(include_embedded_fonts=False, font_paths=[extract_bundled_fonts().name])


@cache
def extract_bundled_fonts() -> tempfile.TemporaryDirectory[str]:
    """Decode the fonts in Verovio's CSS files. The directory lasts as long as the process: Typst reads fonts lazily."""
    directory = tempfile.TemporaryDirectory(prefix="pianoscript-fonts-")
    for family in ("Liberation", "Leipzig"):
        css = (VEROVIO_DATA_DIRECTORY / f"{family}.css").read_text("ascii")
        for index, encoded_font in enumerate(re.findall(r"base64,([\w+/=]+)", css)):
            woff2.decompress(io.BytesIO(base64.b64decode(encoded_font)), Path(directory.name, f"{family}-{index}.ttf"))
    return directory


@cache
def _load_bundled_fonts() -> typst.Fonts:
    paths = [extract_bundled_fonts().name]
    return typst.Fonts(include_system_fonts=False, include_embedded_fonts=False, font_paths=paths)


@cache
def _load_advances_em() -> dict[str, float]:
    with TTFont(Path(extract_bundled_fonts().name, "Liberation-1.ttf")) as bold:
        return {chr(code): bold["hmtx"][name][0] / bold["head"].unitsPerEm for code, name in bold.getBestCmap().items()}


def _has_glyph(character: str, fonts: typst.Fonts) -> bool:
    """Typst leaves a missing glyph blank without a warning, but rejects it in PDF/A."""
    try:
        typst.compile(GLYPH_PROBE, font_paths=fonts, sys_inputs={"text": character}, pdf_standards="a-2b")
    except typst.TypstError:
        return False
    return True
