"""The practice page's data and SVG: times, ids and pages that match the score."""

import xml.etree.ElementTree as ET

import pytest
from pypdf import PdfReader

import pianoscript
from pianoscript import Correction
from pianoscript.corrections.model import NoteAt
from pianoscript.export.musicxml.piano import write_piano_musicxml
from pianoscript.export.practice import archive, model
from pianoscript.export.practice.engraving import engrave_page_svg
from pianoscript.export.practice.notes import build_practice_notes
from pianoscript.training.synthesis.composition.song import compose_song
from tests.support import music


def create_archive(transcription, directory):
    archive.write_archive(transcription, path := directory / archive.get_archive_name())
    return path, model.PracticeSong.model_validate_json(archive.read_song_json(path, 1))


def find_by_class(svg, kind):
    return [element for element in ET.fromstring(svg).iter() if kind in element.get("class", "").split()]


@pytest.mark.parametrize(("feel", "width", "bass"), [("swing16", 1000, "left"), ("twelve-eight", 2000, "staff")])
def test_the_pages_contain_every_bar_note_and_chord_of_the_score_once(tmp_path, feel, width, bass):
    composition = compose_song(7, 120, feel, band=True)
    transcription = pianoscript.correct(
        music.make_transcription(list(composition.notes), composition.grid.times_s), Correction(bass=bass)
    )
    (path, song), bars, heads, chords = create_archive(transcription, tmp_path), [], [], []
    assert len(song.pages) > 1
    for number in range(1, len(song.pages) + 1):
        svg = engrave_page_svg(archive.read_excerpt(path, 1, number), width)
        bars += [int(bar.get("data-n")) for bar in find_by_class(svg, "measure")]
        chords += [(chord.get("id"), "".join(chord.itertext())) for chord in find_by_class(svg, "harm")]
        heads += (page_heads := [note.get("id") for note in find_by_class(svg, "note")])
        notes = model.PracticeNotes.model_validate_json(archive.read_notes_json(path, 1, number)).notes
        assert set(page_heads) <= {head.id for note in notes for head in note.heads}
    full_score = ET.fromstring(write_piano_musicxml(transcription.score, ""))
    assert bars == [bar.number for bar in song.bars]
    assert sorted(heads) == sorted(note.get("id") for note in full_score.iterfind(".//note[pitch]"))
    assert len(set(heads)) == len(heads)
    names = {chord.id: chord.names.letters.text.replace("b", "♭").replace("#", "♯") for chord in song.chords}
    assert chords == [(chord.get("id"), names[chord.get("id")]) for chord in full_score.iter("harmony")]


def test_a_tie_across_a_page_turn_is_drawn_on_both_pages(tmp_path):
    beats_s = music.make_beat_times(96)
    notes = [
        note for note in music.make_hymn_notes(beats_s) if not beats_s[60] - 0.01 < note.onset_s < beats_s[68] - 0.01
    ]
    path, song = create_archive(
        music.make_transcription(notes + music.make_chord([48, 64], beats_s[60], beats_s[68]), beats_s), tmp_path
    )
    assert [(page.first_bar, page.last_bar) for page in song.pages] == [(1, 16), (17, 24)]
    for number in (1, 2):
        svg = engrave_page_svg(archive.read_excerpt(path, 1, number), 2000)
        assert len([tie for tie in find_by_class(svg, "tie") if len(tie)]) == 2
        assert len(find_by_class(svg, "meterSig")) == 2 * (number == 1)


def test_a_note_has_its_played_onset_and_pitch_for_use_in_a_correction():
    beats_s = music.make_beat_times(16)
    late_notes = music.make_chord([24], beats_s[4] + 0.03, beats_s[6], part="bass")
    notes = music.set_low_confidence(
        music.make_hymn_notes(beats_s)[:13] + late_notes + music.make_hymn_notes(beats_s)[26:], 24, beats_s[4] + 0.03
    )
    transcription = pianoscript.correct(music.make_transcription(notes, beats_s), Correction(transpose=2))
    (note,) = (
        note for note in build_practice_notes(transcription.score, transcription.analysis.timing) if note.doubtful
    )
    assert (note.name, note.heard_pitch, note.start, note.hand) == ("D2", 26, 2.93, "L")
    corrected = pianoscript.correct(transcription, Correction(delete_note=NoteAt(note.start, note.heard_pitch)))
    assert [note for note in corrected.performance.notes if note.part == "bass"] == []


def test_the_tempo_mark_is_above_the_first_chord_symbol(tmp_path):
    beats_s, heights = music.make_beat_times(16), {}

    def record_height(text, page_matrix, text_matrix, font, size):
        heights.setdefault(text.strip(), text_matrix[5] * page_matrix[3] + page_matrix[5])

    (path,) = pianoscript.write(music.make_transcription(music.make_hymn_notes(beats_s), beats_s), tmp_path, ["pdf"])
    PdfReader(path).pages[0].extract_text(visitor_text=record_height)
    assert heights["="] > heights["C"]


def test_schema_names_omit_the_class_prefix():
    schema = model.PracticeNotes.model_json_schema()
    assert schema["title"] == "Notes"
    assert {name: definition["title"] for name, definition in schema["$defs"].items()} == {
        "Note": "Note",
        "PrintedHead": "PrintedHead",
    }
