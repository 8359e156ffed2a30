"""The chord chart as ChordPro and PDF."""

import pypdf
import pytest

import pianoscript
from pianoscript import ChordEdit, Correction, correct
from pianoscript.export.chordpro import write_chordpro
from pianoscript.notation.form import build_chart
from pianoscript.training.synthesis.composition.song import compose_song
from tests.support.music import make_beat_times, make_chord, make_transcription

VOICINGS = {
    "1": (48, 64, 67, 72),
    "2": (50, 65, 69, 74),
    "4": (53, 65, 69, 72),
    "5": (43, 62, 67, 71),
    "6": (45, 64, 69, 72),
}
VERSE, CHORUS = "16451451", "45164255"


def make_progression(*parts):
    """Return a transcription of one chord per bar. Each of `parts` is (scale degrees, transposition)."""
    bars = [[pitch + shift for pitch in VOICINGS[number]] for numbers, shift in parts for number in numbers]
    beats = make_beat_times(4 * len(bars), 60, 0)
    return make_transcription(
        [note for i, pitches in enumerate(bars) for note in make_chord(pitches, 4 * i, 4 * i + 3.9)], beats
    )


def summarize_sections(transcription):
    return [
        (part.label, part.first_bar, len(part.bars), part.omitted_bar_count, part.repeat_count)
        for part in build_chart(transcription.score)
    ]


def export_chordpro(transcription):
    return write_chordpro(transcription.score, build_chart(transcription.score), transcription.title)


def test_repeats_are_folded_and_a_new_ending_is_shown():
    transcription = make_progression((VERSE * 2 + CHORUS + VERSE + CHORUS[:-1] + "1", 0))
    assert summarize_sections(transcription) == [
        ("A", 1, 8, 0, 2),
        ("B", 17, 8, 0, 1),
        ("A", 25, 0, 8, 1),
        ("B", 33, 1, 7, 1),
    ]


def test_half_step_modulations_give_three_signatures_and_the_numbers_restart():
    transcription = make_progression((VERSE, 1), (VERSE, 2), (VERSE, 3))
    assert [bar.key.fifths for bar in transcription.score.bars[::8]] == [-5, 2, -3]
    text = export_chordpro(correct(transcription, Correction(symbols="numbers")))
    assert text.count("| [1]/ / / / | [6m]/ / / / | [4]/ / / / | [5]/ / / / |") == 3
    assert [line for line in text.splitlines() if line.startswith("{key")] == ["{key: Db}", "{key: D}", "{key: Eb}"]


def test_folding_never_hides_a_users_chord():
    transcription = correct(make_progression((VERSE * 3, 0)), Correction(chord=ChordEdit(40, "Fmaj9")))
    assert export_chordpro(transcription).count("[Fmaj9]") == 1


def test_a_title_cannot_become_a_chordpro_directive():
    text = export_chordpro(correct(make_progression((VERSE, 0)), Correction(title="A}\n{key: F} [G]")))
    assert text.splitlines()[:2] == ["{title: A) (key: F) (G)}", "{key: C}"]


@pytest.mark.parametrize(("paper", "width"), [("a4", 595), ("letter", 612)])
def test_every_pdf_has_the_paper_size_title_and_flats(tmp_path, paper, width):
    pianoscript.write(correct(make_progression((VERSE, 3)), Correction(paper=paper, title="<b>&")), tmp_path)
    for name in ("score.pdf", "chart.pdf", "voicings.pdf"):
        (page,) = pypdf.PdfReader(tmp_path / name).pages
        assert round(page.mediabox.width) == width
        assert "<b>&" in page.extract_text()
        assert any(flat in page.extract_text() for flat in "♭\uea64\ued60")


def test_ten_minutes_that_never_repeat_fit_on_two_pages(tmp_path):
    notes = [
        make_chord([note.pitch], note.onset_s + 20 * part, note.offset_s + 20 * part)[0]
        for part in range(30)
        for note in compose_song(part, 20, "praise").notes
        if note.onset_s < 20
    ]
    pianoscript.write(make_transcription(notes), tmp_path, ["chart"])
    assert len(pypdf.PdfReader(tmp_path / "chart.pdf").pages) <= 2
