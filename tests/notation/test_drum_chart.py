"""The drum chart: expected notation for known hits, and invariants for arbitrary hits."""

import io
import random
import xml.etree.ElementTree as ET
from dataclasses import replace
from fractions import Fraction

import pretty_midi
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pypdf import PdfReader

import pianoscript
from pianoscript import Correction
from pianoscript.analysis.model import BeatGrid, Swing, Timing
from pianoscript.core.performance import Meter, Note
from pianoscript.drums import has_drums
from pianoscript.export.drum_engraving import engrave_drum_chart_svg
from pianoscript.export.musicxml.drum_chart import write_drum_chart_musicxml
from pianoscript.notation.drums.form import group_bars
from pianoscript.notation.drums.hits import MIDI_KEYS
from pianoscript.notation.drums.part import build_drum_part
from pianoscript.pipeline import build_transcription
from pianoscript.theory.drum_kit import KIT
from pianoscript.transcription import TranscriptionInput, build_drum_warnings
from tests.support import music
from tests.support.drumming import (
    FILL,
    HI_HAT,
    ROCK,
    ROCK_WITH_CRASH,
    make_drum_notes,
    make_drum_transcription,
    make_hits,
)

FUNK = (
    make_hits("kick", 0, Fraction(3, 4), Fraction(5, 2))
    | make_hits("snare", 1, 3)
    | make_hits(HI_HAT, *(Fraction(n, 4) for n in range(16)))
)
QUARTERS = {
    "whole": 4,
    "half": 2,
    "quarter": 1,
    "eighth": Fraction(1, 2),
    "16th": Fraction(1, 4),
    "32nd": Fraction(1, 8),
}


def build_part(notes, bars, meter="4/4", bpm=100, swing=None):
    meter = Meter.parse(meter)
    beats_s = music.make_beat_times(bars * meter.beats, bpm)
    timing = Timing(BeatGrid(tuple(beats_s)), meter, tuple(range(0, len(beats_s), meter.beats)), swing)
    return build_drum_part(music.make_performance(notes), timing, None)


def build_part_from_bars(bars):
    return build_part(make_drum_notes(bars), len(bars))


def summarize_groups(part):
    return [(group.kind, len(group.bars), group.play_count) for group in group_bars(part.bars)]


def expand_musicxml(musicxml):
    """Return each played bar's (quarters, drum) pairs, asserting voice lengths, stems and triplets."""
    bars, repeat_start = [], 0
    for measure in ET.fromstring(musicxml).iter("measure"):
        if (time := measure.find("attributes/time")) is not None:
            length = Fraction(4 * int(time.findtext("beats")), int(time.findtext("beat-type")))
        hits = set()
        for voice in {note.findtext("voice") for note in measure.iter("note")}:
            position = end = 0
            for note in measure.iterfind(f"note[voice='{voice}']"):
                value = Fraction(int(note.findtext("duration")), 24)
                position, end = (position, end) if note.find("chord") is not None else (end, end + value)
                if note.findtext("type"):
                    dot = Fraction(3, 2) if note.find("dot") is not None else 1
                    triplet = Fraction(2, 3) if note.find("time-modification") is not None else 1
                    assert value == QUARTERS[note.findtext("type")] * dot * triplet
                if note.find("chord") is None:
                    stem = note.findtext("stem")
                for drum in (instrument.get("id") for instrument in note.iter("instrument")):
                    assert stem == ("down" if KIT[drum].foot else "up")
                    hits.add((position, drum))
            assert end == length
        edges = [edge.get("type") for edge in measure.iter("tuplet")]
        assert edges == ["start", "stop"] * (len(edges) // 2)
        repeat_start = len(bars) if measure.find(".//repeat[@direction='forward']") is not None else repeat_start
        bars.append(hits)
        if (repeat_end := measure.find(".//repeat[@direction='backward']")) is not None:
            bars += bars[repeat_start:] * (int(repeat_end.get("times")) - 1)
    return bars


def test_a_phrase_is_notated_as_crash_repeated_groove_and_fill():
    bars = [ROCK_WITH_CRASH, *[ROCK] * 6, FILL, ROCK_WITH_CRASH, ROCK, ROCK, FILL]
    part = build_part_from_bars(bars)
    assert [bar.hits for bar in part.bars] == bars
    assert [(bar.number, bar.fill_start) for bar in part.bars if bar.fill_start is not None] == [(8, 2), (12, 2)]
    once = ("once", 1, 1)
    assert summarize_groups(part) == [once, ("repeat", 1, 6), once, once, once, ("simile", 1, 1), once]


def test_a_groove_of_two_bars_repeats_as_two_and_silence_is_one_rest():
    pushed = ROCK | make_hits("kick", Fraction(7, 2))
    part = build_part_from_bars([*[ROCK, pushed] * 4, *[set()] * 4, *[FUNK] * 4])
    assert summarize_groups(part) == [("repeat", 2, 4), ("rest", 1, 4), ("repeat", 1, 4)]
    musicxml = write_drum_chart_musicxml(part, "Song", None)
    assert ET.fromstring(musicxml).findtext(".//multiple-rest") == "4"
    assert engrave_drum_chart_svg(musicxml, 1000).count('class="multiRest"') == 1


@pytest.mark.parametrize("seed", range(6))
def test_detection_errors_are_removed_and_fills_and_groove_changes_remain(seed):
    bars, rng, notes = [ROCK_WITH_CRASH, *[ROCK] * 6, FILL, *[FUNK] * 8], random.Random(seed), []
    for note in make_drum_notes(bars):
        if note.pitch == 42 and rng.random() < 0.12:
            continue
        pitch = 51 if note.pitch == 42 and rng.random() < 0.1 else note.pitch
        notes.append(replace(note, pitch=pitch, onset_s=note.onset_s + rng.gauss(0, 0.012)))
    false_hits = [
        Note("drums", position := rng.uniform(3, 36), position + 0.1, pitch, confidence=0.5) for pitch in (36, 38, 45)
    ]
    notated = [bar.hits for bar in build_part(notes + false_hits, len(bars)).bars]
    assert notated[7] >= FILL
    assert notated[:7] + notated[8:] == bars[:7] + bars[8:]


def test_a_groove_that_changes_a_little_after_a_fill_is_written_as_a_change():
    bars = [*[ROCK] * 3, FILL, *[ROCK, ROCK | make_hits("kick", Fraction(7, 2))] * 3, ROCK, FILL]
    assert [bar.hits for bar in build_part_from_bars(bars).bars] == bars


def test_a_stop_is_notated_and_not_labelled_as_a_fill():
    bars = [
        *[ROCK] * 3,
        make_hits("kick", 0) | make_hits("crash", 0),
        *[ROCK] * 3,
        {hit for hit in ROCK if hit[0] < 2},
        ROCK,
        ROCK,
    ]
    part = build_part_from_bars(bars)
    assert [(bar.hits, bar.fill_start) for bar in part.bars] == [(bar, None) for bar in bars]


def test_moving_from_the_hi_hat_to_the_ride_is_a_new_groove():
    ride_groove = {(position, "ride" if drum == HI_HAT else drum) for position, drum in ROCK}
    assert [bar.hits for bar in build_part_from_bars([ROCK] * 4 + [ride_groove] * 4).bars] == [ROCK] * 4 + [
        ride_groove
    ] * 4


def test_swing_is_written_straight_and_its_triplets_as_triplets():
    shuffle = {(position if position.denominator == 1 else position + Fraction(1, 6), drum) for position, drum in ROCK}
    triplets = make_hits("snare", 2, Fraction(7, 3), Fraction(8, 3)) | make_hits(
        "tom_mid", 3, Fraction(10, 3), Fraction(11, 3)
    )
    opening = {hit for hit in shuffle if hit[0] < 2}
    part = build_part(make_drum_notes([shuffle] * 3 + [opening | triplets]), 4, swing=Swing(1, 0.66))
    assert [bar.hits for bar in part.bars] == [ROCK] * 3 + [{hit for hit in ROCK if hit[0] < 2} | triplets]


def test_compound_time_has_no_triplets():
    groove = (
        make_hits("kick", 0, Fraction(5, 6))
        | make_hits("snare", 1)
        | make_hits("ride", *(Fraction(n, 3) for n in range(6)))
    )
    musicxml = write_drum_chart_musicxml(build_part(make_drum_notes([groove] * 4, 2, 60), 4, "6/8", 60), "Song", None)
    assert expand_musicxml(musicxml) == [{(position * Fraction(3, 2), drum) for position, drum in groove}] * 4
    assert "tuplet" not in musicxml


@settings(max_examples=60)
@given(
    st.lists(
        st.lists(st.tuples(st.floats(0, 0.999), st.sampled_from(sorted(MIDI_KEYS))), max_size=14),
        min_size=1,
        max_size=3,
    ),
    st.lists(st.integers(0, 2), min_size=1, max_size=12),
    st.sampled_from(["4/4", "3/4", "2/2", "5/4", "7/8", "6/8", "12/8", "3/8", "1/4"]),
    st.sampled_from([30, 72, 130, 300]),
    st.sampled_from([None, Swing(1, 0.66), Swing(0.5, 0.6)]),
)
def test_arbitrary_hits_give_a_playable_chart_that_expands_to_the_part(patterns, order, meter, bpm, swing):
    beats, swing = Meter.parse(meter).beats, None if Meter.parse(meter).compound else swing
    bars = [
        make_hits("kick", 0),
        *({(position * beats, drum) for position, drum in patterns[n % len(patterns)]} for n in order),
    ]
    part = build_part(make_drum_notes(bars, beats, bpm), len(bars), meter, bpm, swing)
    expected = [{(position * bar.meter.beat_quarters, drum) for position, drum in bar.hits} for bar in part.bars]
    assert expand_musicxml(write_drum_chart_musicxml(part, "Song", None)) == expected
    for bar in part.bars:
        hands = [position for position, drum in bar.hits if not KIT[drum].foot]
        assert all(hands.count(position) <= 2 for position in hands)


@pytest.fixture(scope="module")
def band_transcription():
    return make_drum_transcription([set(), set(), ROCK_WITH_CRASH, *[ROCK] * 4, FILL])


def test_the_files_have_the_drums_only_when_requested(band_transcription, tmp_path):
    def read_drum_hits(path):
        tracks = pretty_midi.PrettyMIDI(str(path)).instruments
        return sorted((round(n.start, 2), n.pitch) for track in tracks if track.is_drum for n in track.notes)

    default_paths, drum_paths = (
        pianoscript.write(band_transcription, tmp_path / str(d), ["json", "midi"], drums=d) for d in (False, True)
    )
    assert [path.name for path in drum_paths] == [*(path.name for path in default_paths), "drums.musicxml", "drums.pdf"]
    assert default_paths[0].read_bytes() == drum_paths[0].read_bytes()
    assert read_drum_hits(default_paths[1]) == read_drum_hits(default_paths[2]) == []
    expected_hits = [
        (note.onset_s, note.pitch) for note in band_transcription.performance.notes if note.part == "drums"
    ]
    assert read_drum_hits(drum_paths[1]) == [(round(time_s, 2), pitch) for time_s, pitch in expected_hits]
    assert [time_s for time_s, _ in read_drum_hits(drum_paths[2])] == [
        round(time_s - 0.5, 2) for time_s, _ in expected_hits
    ]
    text = PdfReader(io.BytesIO(drum_paths[4].read_bytes())).pages[0].extract_text().replace("\xa0", " ")
    assert [
        words for words in ("Test", "100 bpm", "Play 4", "Fill", "Kick", "Closed hi-hat") if words not in text
    ] == []
    assert "Ride" not in text


def test_the_chart_has_the_scores_bars_and_sections_and_follows_corrections(band_transcription, tmp_path):
    def correct_part(*corrections):
        document_path = pianoscript.write(pianoscript.correct(band_transcription, *corrections), tmp_path, ["json"])[0]
        reloaded_song = pianoscript.transcribe(document_path).songs[0]
        return build_drum_part(reloaded_song.performance, reloaded_song.analysis.timing, reloaded_song.score)

    part = correct_part()
    assert [(bar.number, bar.section, bool(bar.hits)) for bar in part.bars[:3]] == [
        (1, "A", False),
        (2, None, False),
        (3, None, True),
    ]
    assert (correct_part(Correction(meter="2/4")).bars[6].hits) == {hit for hit in ROCK if hit[0] < 2}
    assert correct_part(Correction(speed="double")).tempo_bpm == 200
    assert make_hits("snare", 0, 2) < correct_part(Correction(beat_one=1.1)).bars[3].hits
    assert len(correct_part(Correction(song_end=10.05)).bars) == 4


def test_drums_that_start_before_the_keyboard_use_the_scores_bar_numbers_and_midi_offset(tmp_path):
    beats_s = music.make_beat_times(24)
    transcription = music.make_transcription(music.make_hymn_notes(beats_s[8:]) + make_drum_notes([ROCK] * 6), beats_s)
    part = build_drum_part(transcription.performance, transcription.analysis.timing, transcription.score)
    assert [(bar.number, bar.section) for bar in part.bars[:3]] == [(-1, None), (0, None), (1, "A")]
    tracks = pretty_midi.PrettyMIDI(
        str(pianoscript.write(transcription, tmp_path, ["midi"], drums=True)[1])
    ).instruments
    assert [round(min(note.start for note in track.notes), 2) for track in tracks] == [4.8, 4.8, 0]


def test_drums_alone_have_a_chart_and_midi(tmp_path):
    transcription = music.make_transcription(make_drum_notes([ROCK_WITH_CRASH, *[ROCK] * 6, FILL]))
    paths = pianoscript.write(transcription, tmp_path, drums=True)
    assert " ".join(path.name for path in paths[1:]) == "performance.mid score.mid drums.musicxml drums.pdf"
    assert expand_musicxml(paths[3].read_text()) == [ROCK_WITH_CRASH, *[ROCK] * 6, FILL]


def test_isolated_hits_and_hand_percussion_are_not_a_drum_part(tmp_path):
    beats_s = music.make_beat_times(32)
    false_hits = [Note("drums", time_s, time_s + 0.1, 36) for time_s in beats_s[:-1:8]]
    tambourine = [Note("drums", time_s, time_s + 0.1, 54) for time_s in beats_s[:-1]]
    performance = replace(
        music.make_performance(music.make_hymn_notes(beats_s) + false_hits + tambourine, beats_s), model="builtin"
    )
    transcription = build_transcription(TranscriptionInput("Test", performance))
    assert not has_drums(transcription.songs[0])
    assert build_drum_warnings(transcription) == ("No drums were heard, so there is no drum chart.",)
    assert [path.name for path in pianoscript.write(transcription, tmp_path, ["json"], drums=True)] == [
        "transcription.json"
    ]


@pytest.mark.parametrize("lag_s", [-0.055, 0.055])
def test_a_drummer_ahead_of_the_beat_or_behind_it_gets_the_same_chart(lag_s):
    notes = [replace(note, onset_s=note.onset_s + lag_s) for note in make_drum_notes([FUNK] * 4)]
    assert build_part(notes, 4) == build_part_from_bars([FUNK] * 4)
