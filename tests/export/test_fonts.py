"""PDF titles in any script. Generated fonts replace the system's, so the results do not depend on the machine."""

import io
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import typst
import verovio
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import newTable
from fontTools.ttLib.tables.sbixGlyph import Glyph
from fontTools.ttLib.tables.sbixStrike import Strike
from PIL import Image
from pypdf import PdfReader

import pianoscript
from pianoscript import Correction
from pianoscript.export.pdf import fonts
from tests.support import drumming, music

PDF_NAMES = ["chart.pdf", "drums.pdf", "score.pdf", "voicings.pdf"]


def write_font(path, characters, *, is_bitmap=False):
    """Write a font that draws each of `characters` as a triangle or, as emoji fonts do, as a colour bitmap."""
    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((100, 0)), pen.lineTo((500, 700)), pen.lineTo((900, 0)), pen.closePath()
    names = {ord(character): f"u{ord(character):X}" for character in characters}
    glyphs = dict.fromkeys([".notdef", *names.values()], pen.glyph())
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(names)
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 100)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": path.stem, "styleName": "Regular", "psName": path.stem})
    builder.setupOS2(fsType=0)
    builder.setupPost()
    if is_bitmap:
        Image.new("RGBA", (16, 16), "orange").save(png := io.BytesIO(), "PNG")
        strike = Strike(ppem=16)
        strike.glyphs = {name: Glyph(name, graphicType="png ", imageData=png.getvalue()) for name in names.values()}
        builder.font["sbix"] = newTable("sbix")
        builder.font["sbix"].strikes[16] = strike
    builder.save(path)


@pytest.fixture(autouse=True)
def installed_fonts(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("fonts")
    write_font(directory / "Chinese.ttf", "奇异恩典")
    write_font(directory / "Emoji.ttf", "🙏", is_bitmap=True)
    font_set = typst.Fonts(False, False, [fonts.extract_bundled_fonts().name, directory])
    monkeypatch.setattr(fonts, "load_all_fonts", lambda: font_set)


def write_pdfs(title, directory):
    """Return the first page of each PDF, and the warnings' messages."""
    transcription = pianoscript.correct(drumming.make_drum_transcription([drumming.ROCK] * 4), Correction(title=title))
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        pianoscript.write(transcription, directory, drums=True)
    return [PdfReader(directory / name).pages[0] for name in PDF_NAMES], [str(warning.message) for warning in caught]


@pytest.mark.parametrize("title", ["Joy 🙏", "奇异恩典", "Château ø", '#panic("x") $a$ *b* <c> & \\u{41} ]'])
def test_every_pdf_prints_the_title_literally_without_a_warning(tmp_path, title):
    pages, messages = write_pdfs(title, tmp_path)
    assert messages == []
    for page in pages:
        assert "".join(title.split()) in "".join(page.extract_text().split())


def test_characters_without_a_font_give_one_warning_and_the_rest_of_the_title_is_printed(tmp_path):
    pages, (message,) = write_pdfs("은혜 奇异 Grace", tmp_path)
    assert message.startswith("No installed font has the characters '은혜' of the title '은혜 奇异 Grace'")
    assert all("奇异" in page.extract_text() and "Grace" in page.extract_text() for page in pages)


def test_formats_other_than_pdf_give_no_font_warning(tmp_path, recwarn):
    transcription = pianoscript.correct(
        music.make_transcription(music.make_hymn_notes(music.make_beat_times(16))), Correction(title="은혜")
    )
    (path,) = pianoscript.write(transcription, tmp_path, ["musicxml"])
    assert "<work-title>은혜</work-title>" in path.read_text("utf-8")
    assert [warning for warning in recwarn if warning.category is UserWarning] == []


def test_a_long_title_shrinks_to_one_line_inside_the_page(tmp_path):
    title, lines = " ".join(["Grace"] * 30), []
    for page in write_pdfs(title, tmp_path)[0]:
        page.extract_text(visitor_text=lambda text, matrix, text_matrix, font, size: lines.append((text.strip(), size)))
    sizes_pt = [size for text, size in lines if text == title]
    assert len(sizes_pt) == len(PDF_NAMES)
    assert all(0.85 * 510 < size_pt * fonts.measure_text_em(title) < 595 for size_pt in sizes_pt)


def test_the_command_warns_once_of_a_missing_glyph_and_works_from_a_non_ascii_path(tmp_path):
    """U+0378 is unassigned, so no system font has it. EncodingWarning marks any use of the locale's encoding."""
    directory = tmp_path / "José 教会"
    shutil.copytree(Path(verovio.__file__).parent, directory / "verovio")
    midi_path = music.save_midi(directory / "hymn.mid", music.make_hymn_notes(music.make_beat_times(16), transpose=3))
    search_path = os.pathsep.join([str(directory), *sys.path])
    environment = os.environ | {"PYTHONPATH": search_path, "TMPDIR": str(directory), "PYTHONWARNDEFAULTENCODING": "1"}
    command = [sys.executable, "-m", "pianoscript_service", "transcribe", midi_path, "--out", directory]
    process = subprocess.run([*command, "--title", "Joy \u0378"], env=environment, capture_output=True, check=True)
    assert process.stderr.count(b"No installed font") == 1
    assert not [line for line in process.stderr.splitlines() if b"EncodingWarning" in line and b"export" in line]
    page = PdfReader(directory / "hymn" / "score.pdf").pages[0]
    assert any(flat in page.extract_text() for flat in "♭\uea64\ued60")
