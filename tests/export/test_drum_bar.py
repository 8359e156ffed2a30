"""Bars of drum strokes as MusicXML and MIDI."""

import io
from fractions import Fraction
from random import Random
from xml.etree.ElementTree import fromstring

import pretty_midi
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pianoscript.core.performance import Meter
from pianoscript.export.midi import to_midi
from pianoscript.export.musicxml.drums import DIVISIONS, to_musicxml
from pianoscript.theory.drum_bar import DURATION_BY_QUARTERS, Stroke, compute_onsets, get_bar_quarters, infer_meter
from pianoscript.theory.drum_kit import KIT
from pianoscript.training.drums.omr.bars import sample_bar, sample_meter
from pianoscript.training.drums.omr.musicxml import merge_voices

EXAMPLE_BAR = (
    Stroke("eighth", ("kick", "hi_hat_closed")),
    Stroke("eighth", ("hi_hat_closed",)),
    Stroke("dotted_eighth", ("snare", "hi_hat_open_full")),
    Stroke("sixteenth", ("kick",)),
    Stroke("triplet_eighth", ("tom_hi",)),
    Stroke("triplet_eighth"),
    Stroke("triplet_eighth", ("floor_tom_1",)),
    Stroke("quarter"),
)


def parse_voices(musicxml):
    voices = {}
    for note in fromstring(musicxml).iter("note"):
        strokes, drums = (
            voices.setdefault(note.findtext("voice"), []),
            [tag.get("id") for tag in note.iter("instrument")],
        )
        if note.find("chord") is not None:
            drums += strokes.pop().drums
        strokes.append(Stroke(DURATION_BY_QUARTERS[Fraction(int(note.findtext("duration")), DIVISIONS)], drums))
    return [tuple(strokes) for strokes in voices.values()]


def test_each_drum_has_distinct_notation():
    assert len({(piece.position, piece.notehead, piece.mark) for piece in KIT.values()}) == len(KIT) == 19


def test_the_order_of_a_strokes_drums_does_not_matter():
    assert Stroke("half", ("crash", "kick")).to_json() == {"duration": "half", "drums": ["kick", "crash"]}


@pytest.mark.parametrize(("eighths", "meter"), [(8, "4/4"), (6, "3/4"), (7, "7/8"), (12, "12/8")])
def test_meter_is_inferred_from_bar_length(eighths, meter):
    assert str(infer_meter((Stroke("eighth"),) * eighths)) == meter


@settings(max_examples=60)
@given(st.integers(), st.booleans())
def test_musicxml_round_trips_with_full_voices_and_closed_beams_and_triplets(seed, two_voices):
    random = Random(seed)
    meter = sample_meter(random)
    bar = sample_bar(random, meter)
    musicxml = to_musicxml([bar], meter, two_voices=two_voices)
    voices = parse_voices(musicxml)
    assert {compute_onsets(strokes)[-1] for strokes in voices} == {get_bar_quarters(meter)}
    assert tuple(merge_voices(voices).values()) == bar
    assert musicxml.count(">begin<") == musicxml.count(">end<")
    assert musicxml.count('type="start"') == musicxml.count('type="stop"')


def test_feet_have_a_separate_voice_with_values_that_show_the_beat():
    assert parse_voices(to_musicxml([EXAMPLE_BAR]))[1] == (
        Stroke("quarter", ("kick",)),
        Stroke("dotted_eighth"),
        Stroke("sixteenth", ("kick",)),
        Stroke("half"),
    )


def test_only_played_drums_are_listed_and_the_title_stays_text():
    score = fromstring(to_musicxml([(Stroke("whole", ("hi_hat_open_full",)),)], title="<b>&\x00"))
    assert [(tag.get("id"), tag.findtext("midi-unpitched")) for tag in score.iter("midi-instrument")] == [
        ("hi_hat_open_full", "47")
    ]
    assert score.findtext("work/work-title") == "<b>&"


def test_midi_has_general_midi_drums_at_the_tempo():
    (track,) = pretty_midi.PrettyMIDI(io.BytesIO(to_midi([EXAMPLE_BAR, EXAMPLE_BAR], tempo_bpm=120))).instruments
    hits = sorted((round(note.start, 3), note.pitch) for note in track.notes)
    assert track.is_drum
    assert hits[:9] == [(0, 36), (0, 42), (0.25, 42), (0.5, 38), (0.5, 46), (0.875, 36), (1, 48), (1.333, 43), (2, 36)]


def test_a_tempo_in_six_eight_counts_dotted_quarters():
    midi = pretty_midi.PrettyMIDI(io.BytesIO(to_midi([(Stroke("dotted_quarter", ("kick",)),) * 2], Meter(6, 8), 60)))
    assert [note.start for note in midi.instruments[0].notes] == pytest.approx([0, 1], abs=1e-3)
