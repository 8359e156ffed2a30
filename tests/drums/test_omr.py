"""Optical music recognition of one drum bar."""

import io
import json
import shutil
import subprocess
import sys
from random import Random

import numpy as np
import pretty_midi
import pytest
import resvg_py
from PIL import Image, ImageDraw, ImageOps

from pianoscript import InputError, ModelError
from pianoscript.drums.omr.decoding import CHANNELS, DRUM, DURATION, STROKE, decode_bar
from pianoscript.drums.omr.reader import read
from pianoscript.export.engraver import Engraver
from pianoscript.export.musicxml.drums import to_musicxml
from pianoscript.theory.drum_bar import DURATIONS, Stroke
from pianoscript.theory.drum_kit import DRUMS
from pianoscript.training.drums.omr.augmentation import degrade_image, warp_image
from pianoscript.training.drums.omr.engraving import engrave_random_bars
from tests.export.test_drum_bar import EXAMPLE_BAR, parse_voices
from tests.support.commands import run_cli

SPACE = 18


def engrave_bar(bar, **options):
    """Return black ink on a transparent background."""
    engraver = Engraver()
    engraver.load_musicxml(to_musicxml([bar], **options), {"breaks": "none", "header": "none"})
    return Image.open(io.BytesIO(resvg_py.svg_to_bytes(engraver.render_svg(1), skip_system_fonts=True))).convert("RGBA")


def flatten_alpha(ink):
    return ImageOps.invert(ink.getchannel("A"))


@pytest.fixture(scope="module")
def page():
    return flatten_alpha(engrave_bar(EXAMPLE_BAR))


def save_image(image, path, **options):
    image.save(path, **options)
    return path


def make_transparent(page, colour):
    return Image.merge("LA", (Image.new("L", page.size, colour), ImageOps.invert(page)))


def paste_on_sheet(page):
    sheet = Image.new("L", (2480, 3508), 255)
    sheet.paste(page, (200, 300))
    return sheet


IMAGE_VARIANTS = {
    "clear.png": lambda page: make_transparent(page, 0).convert("RGBA"),
    "white ink.png": lambda page: make_transparent(page, 255),
    "dark mode.png": lambda page: ImageOps.colorize(page, "#dde", "#223"),
    "16 bits.png": lambda page: Image.fromarray(np.asarray(page).astype(np.uint16) * 200 + 9000),
    "palette.png": lambda page: make_transparent(page, 0).convert("RGBA").quantize(16),
    "cmyk.jpg": lambda page: page.convert("CMYK"),
    "lossy.webp": lambda page: page,
    "fax.tiff": lambda page: page.point(lambda grey: 255 if grey > 160 else 0).convert("1"),
    "float.tiff": lambda page: Image.fromarray(np.asarray(page, np.float32) / 255),
    "small.png": lambda page: page.reduce(3),
    "large.png": lambda page: ImageOps.scale(page, 4),
    "tight.png": lambda page: page.crop(ImageOps.invert(page).getbbox()),
    "uncropped.png": paste_on_sheet,
    "tilted.png": lambda page: page.rotate(-14, Image.Resampling.BICUBIC, expand=True, fillcolor=255),
    "on a table.jpg": lambda page: ImageOps.expand(page, 90, 60).rotate(3, Image.Resampling.BICUBIC, fillcolor=60),
    "jagged scan.png": lambda page: ImageOps.scale(page.rotate(2, expand=True, fillcolor=255), 0.6).point(
        lambda grey: 255 if grey > 190 else 0
    ),
    "photo.jpg": lambda page: degrade_image(Random(3), warp_image(Random(3), page), SPACE),
}


@pytest.mark.parametrize("name", IMAGE_VARIANTS)
def test_a_bar_reads_the_same_however_it_was_saved(page, tmp_path, name):
    assert read(save_image(IMAGE_VARIANTS[name](page), tmp_path / name)) == EXAMPLE_BAR


def test_a_phone_held_sideways_is_turned_by_its_exif(page, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert read(save_image(page.rotate(90, expand=True), tmp_path / "phone.jpg", exif=exif)) == EXAMPLE_BAR


@pytest.mark.parametrize(
    "bar",
    [EXAMPLE_BAR, (Stroke("whole"),), (Stroke("eighth", ("crash", "kick")),) * 8, (Stroke("quarter", ("ride",)),) * 3],
    ids=["a beat", "a bar's rest", "ledger lines that look like a sixth line", "three-four"],
)
def test_one_voice_is_read(tmp_path, bar):
    assert read(save_image(engrave_bar(bar, two_voices=False), tmp_path / "bar.png")) == bar


def test_most_new_bars_are_read_exactly(tmp_path):
    random = Random("never trained on")
    bars = [bar for _ in range(14) for bar in engrave_random_bars(random)]
    matches = [read(save_image(bar.image, tmp_path / "bar.png")) == bar.bar for bar in bars]
    assert np.mean(matches) >= 0.75


@pytest.mark.skipif(not shutil.which("mscore3"), reason="needs MuseScore 3 (Debian's musescore3)")
def test_a_bar_from_musescore_is_read(tmp_path):
    (tmp_path / "bar.musicxml").write_text(to_musicxml([EXAMPLE_BAR], tempo_bpm=90), encoding="utf-8")
    settings = {"QT_QPA_PLATFORM": "offscreen", "HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    command = [shutil.which("mscore3"), "-r", "150", "-T", "20", "-o", tmp_path / "bar.png", tmp_path / "bar.musicxml"]
    subprocess.run(command, env=settings, capture_output=True, check=True)
    assert read(tmp_path / "bar-1.png") == EXAMPLE_BAR


def draw_ruled_lines(lines):
    image = Image.new("L", (600, 400), 255)
    for line in range(lines):
        ImageDraw.Draw(image).line((20, 40 + 16 * line, 580, 40 + 16 * line), 0, 2)
    return image


def draw_text(_):
    image = Image.new("L", (600, 200), 255)
    ImageDraw.Draw(image).text((10, 10), "Amazing grace, how sweet the sound that saved a wretch\n" * 5, font_size=20)
    return image


INVALID_IMAGES = {
    "blank": (lambda _: Image.new("RGB", (400, 200), "white"), "is blank"),
    "clear": (lambda _: Image.new("RGBA", (400, 200)), "is blank"),
    "noise": (
        lambda _: Image.fromarray(np.random.default_rng(0).integers(0, 255, (200, 500), np.uint8)),
        "No five-line",
    ),
    "words": (draw_text, "No five-line"),
    "lined paper": (lambda _: draw_ruled_lines(20), "No five-line"),
    "thumbnail": (lambda page: page.reduce(24), "No five-line"),
    "sideways": (lambda page: page.rotate(90, expand=True), "No five-line"),
    "empty staff": (lambda _: draw_ruled_lines(5), "no notes or rests"),
    "two staves": (lambda page: Image.fromarray(np.vstack([page, page])), "more than one staff"),
    "huge": (lambda _: Image.new("1", (9000, 9000)), "more than 64 million pixels"),
}


@pytest.mark.parametrize("name", INVALID_IMAGES)
def test_an_image_that_is_not_one_bar_is_refused_with_the_reason(page, tmp_path, name):
    make_image, reason = INVALID_IMAGES[name]
    with pytest.raises(InputError, match=reason):
        read(save_image(make_image(page), tmp_path / "picture.png", compress_level=1))


def test_a_file_that_is_not_a_valid_image_is_refused(page, tmp_path):
    path = save_image(page, tmp_path / "bar.png")
    with pytest.raises(ModelError, match="not an ONNX file"):
        read(path, weights=path)
    for content, reason in ((path.read_bytes()[:2000], "cut short"), (b"%PDF-1.7", "not a picture"), (b"", "empty")):
        path.write_bytes(content)
        with pytest.raises(InputError, match=reason):
            read(path)
    with pytest.raises(InputError, match="is a folder"):
        read(tmp_path)
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "nowhere.png")


@pytest.mark.parametrize(("logit_margin", "expected_duration"), [(1, "quarter"), (15, "eighth")])
def test_the_meter_overrides_an_uncertain_duration_but_not_a_confident_one(logit_margin, expected_duration):
    logits = np.full((CHANNELS, 40), -20, np.float32)
    for column in (5, 15, 25, 35):
        logits[STROKE, column] = logits[DRUM][DRUMS.index("snare"), column] = 12
        logits[DURATION][DURATIONS.index("quarter"), column] = 0
    logits[DURATION][DURATIONS.index("eighth"), 35] = logit_margin
    assert [stroke.duration for stroke in decode_bar(logits)] == ["quarter"] * 3 + [expected_duration]


def test_the_command_prints_only_json_and_writes_both_files(page, tmp_path):
    midi, score = tmp_path / "bar.mid", tmp_path / "bar.musicxml"
    image = save_image(page, tmp_path / "bar.png")
    result = run_cli("drums", "read", image, "--midi", midi, "--musicxml", score, "--tempo", 60)
    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads(result.stdout) == [stroke.to_json() for stroke in EXAMPLE_BAR]
    assert [note.start for note in pretty_midi.PrettyMIDI(str(midi)).instruments[0].notes if note.pitch == 38] == [1]
    assert parse_voices(score.read_text()) == parse_voices(to_musicxml([EXAMPLE_BAR]))


def test_reading_does_not_load_torch(page, tmp_path):
    code = "import sys, pianoscript.drums.omr.reader as r; print(len(r.read(sys.argv[1])), 'torch' in sys.modules)"
    result = subprocess.run(
        [sys.executable, "-c", code, save_image(page, tmp_path / "a.png")], capture_output=True, text=True
    )
    assert result.stdout.split() == [str(len(EXAMPLE_BAR)), "False"]
