"""The output files of the example song, read back by independent parsers."""

import io
import json
import shutil
import subprocess
import xml.etree.ElementTree as ET
from concurrent.futures import ThreadPoolExecutor

import pretty_midi
import pypdf
import pytest

import pianoscript
from pianoscript.core.performance import Pedal
from pianoscript.export.musicxml.piano import write_piano_musicxml
from pianoscript.export.pdf.score import draw_score_pdf
from pianoscript.inference.metrics import compute_note_f1
from pianoscript.training.synthesis.composition.song import compose_song
from tests.support.music import make_beat_times, make_chord, make_hymn_notes, make_transcription
from tests.support.scores import drop_tied_notes, parse_printed_notes


@pytest.fixture(scope="module")
def output_directory(example, tmp_path_factory):
    return pianoscript.write(example, tmp_path_factory.mktemp("example"))[0].parent


def test_the_document_has_every_detected_note(example, output_directory):
    document = json.loads((output_directory / "transcription.json").read_text("utf-8"))
    assert (document["format_version"], document["model"], document["meter"]) == (2, "builtin", "3/4")
    assert (document["keys"][0]["key"], len(document["songs"]), document["corrections"]) == ("Ab major", 1, [])
    assert [(n["part"], n["onset"], n["offset"], n["pitch"]) for n in document["notes"]] == [
        (n.part, n.onset_s, n.offset_s, n.pitch) for n in example.performance.notes
    ]
    assert all(("hand" in note and "beat" in note) == (note["part"] != "drums") for note in document["notes"])
    assert set(document["downbeats"]) < set(document["beats"])


def test_the_performance_midi_has_recorded_times_named_tracks_and_aligned_barlines(example, output_directory):
    midi = pretty_midi.PrettyMIDI(str(output_directory / "performance.mid"))
    assert [track.name for track in midi.instruments] == ["Piano", "Bass"]
    midi_notes = [make_chord([n.pitch], n.start, n.end)[0] for track in midi.instruments for n in track.notes]
    assert compute_note_f1(example.performance.pitched_notes, midi_notes) == 1
    assert max(note.onset_s for note in midi_notes) == pytest.approx(
        example.performance.pitched_notes[-1].onset_s, abs=0.003
    )
    assert midi.instruments[0].control_changes[-1].value == 0
    barlines = example.analysis.timing.grid.to_seconds(example.analysis.timing.downbeats)[:16]
    assert midi.get_downbeats()[1:17] == pytest.approx(barlines, abs=0.003)


def test_the_score_midi_matches_the_musicxml(output_directory):
    midi = pretty_midi.PrettyMIDI(str(output_directory / "score.mid"))
    assert [track.name for track in midi.instruments] == ["Right hand", "Left hand"]
    midi_attacks = sorted(
        (staff, midi.time_to_tick(n.start), n.pitch) for staff, t in enumerate(midi.instruments, 1) for n in t.notes
    )
    pickup_rest_quarters = 2
    notes = drop_tied_notes(parse_printed_notes((output_directory / "score.musicxml").read_text("utf-8")))
    assert midi_attacks == sorted((n.staff, (n.start + pickup_rest_quarters) * midi.resolution, n.pitch) for n in notes)
    assert pretty_midi.key_number_to_key_name(midi.key_signature_changes[0].key_number) == "Ab Major"


def test_a_long_score_states_its_signatures_once_and_every_change():
    beats = make_beat_times(320)
    musicxml = write_piano_musicxml(
        make_transcription(make_hymn_notes(beats[:129]) + make_hymn_notes(beats[128:], transpose=1), beats).score,
        "Long",
    )
    root = ET.fromstring(musicxml)
    assert [element.text for element in root.iter("fifths")] == ["0", "-5"]
    assert [len(list(root.iter(tag))) for tag in ("time", "divisions", "clef", "measure")] == [1, 1, 2, 80]
    assert len(parse_printed_notes(musicxml)) == 80 * 13


def test_the_pdf_is_a4_with_title_and_tempo_and_the_same_from_any_thread(output_directory):
    with ThreadPoolExecutor() as pool:
        pdf = pool.submit(
            draw_score_pdf, (output_directory / "score.musicxml").read_text("utf-8"), "Amazing Grace", "a4"
        ).result()
    assert pdf == (output_directory / "score.pdf").read_bytes()
    (page,) = pypdf.PdfReader(io.BytesIO(pdf)).pages
    assert (round(page.mediabox.width), round(page.mediabox.height)) == (595, 842)
    assert "Amazing Grace" in page.extract_text()
    assert "84" in page.extract_text()


@pytest.mark.skipif(not shutil.which("mscore3"), reason="needs MuseScore 3 (Debian's musescore3)")
@pytest.mark.parametrize(
    "is_complex", [False, True], ids=["the example", "two voices, 8va and pedal changes under one note"]
)
def test_musescore_opens_the_score_without_errors_and_preserves_its_notes(output_directory, tmp_path, is_complex):
    if is_complex:
        notes = [n for n in compose_song(11, 30, "ballad").notes if n.pitch > 58] + make_chord([36], 1, 30)
        pedals = [Pedal(t + 0.15, t + 1) for t in range(20, 28)]
        output_directory = pianoscript.write(make_transcription(notes, pedals=pedals), tmp_path, ["musicxml"])[0].parent
    environment = {"QT_QPA_PLATFORM": "offscreen", "HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    command = [shutil.which("mscore3"), "-o", tmp_path / "saved.musicxml", output_directory / "score.musicxml"]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert not any(word in process.stderr.lower() for word in ("error", "invalid", "corrupt"))
    reexported_notes, expected_notes = (
        sorted((n.start, n.name) for n in parse_printed_notes(path.read_text("utf-8")))
        for path in (command[3], command[2])
    )
    assert reexported_notes == expected_notes
