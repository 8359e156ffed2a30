"""Write Standard MIDI Files with pretty_midi: a performance, a score, or bars of drum notation.

Tempos count the meter's beats, which in 6/8 are dotted quarters. Positions are in beats unless a name ends in `_s`.
"""

import io
import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from itertools import groupby, pairwise

import numpy as np
import pretty_midi

from pianoscript.analysis.model import Analysis, Timing
from pianoscript.core.performance import SUSTAIN_PEDAL_CONTROLLER, Meter, Note, Performance
from pianoscript.notation.drums.model import DrumPart
from pianoscript.notation.model import Line, Score
from pianoscript.theory.drum_bar import DrumBar, compute_onsets, get_bar_quarters, infer_meter
from pianoscript.theory.drum_kit import KIT
from pianoscript.theory.keys import Key

TICKS_PER_QUARTER = 480
TRACKS = {
    "piano": ("Piano", 0),
    "ep": ("Electric piano", 4),
    "organ": ("Organ", 16),
    "pad": ("Pad", 89),
    "bass": ("Bass", 33),
}
"""The track name and General MIDI program of each instrument."""
STAFF_TRACKS = {"R": ("Right hand", 0), "L": ("Left hand", 0), "B": TRACKS["bass"]}
LONE_GRACE_VELOCITY = 64  # For a grace note whose main note was deleted.
GRACE_BEATS = Fraction(1, 12)
HIT_BEATS, HIT_VELOCITY = Fraction(1, 12), 96
PEDAL_CHANGE_BEATS = Fraction(1, 8)
MIN_DURATION_S = 0.005
"""At least one tick at any usual tempo: a note that starts and ends on the same tick never stops."""


def write_performance_midi(performance: Performance, analysis: Analysis, *, drums: bool = False) -> bytes:
    """Return the notes at their recorded times, with a tempo map that aligns a DAW's barlines with the music."""
    midi = pretty_midi.PrettyMIDI(resolution=TICKS_PER_QUARTER)
    _add_tempo_map(midi, analysis.timing)
    for change in analysis.keys:
        start_s = float(analysis.timing.grid.to_seconds(change.beat)) if change is not analysis.keys[0] else 0.0
        _add_key_signature(midi, change.key, start_s)
    pitched = (
        performance.pitched_notes if performance.has_keyboard else [n for n in performance.notes if n.part == "bass"]
    )
    for instrument, (name, program) in TRACKS.items():
        track = pretty_midi.Instrument(program, name=name)
        track.notes = [
            _convert_note(note)
            for note in pitched
            if instrument == ("bass" if note.part == "bass" else note.instrument or "piano")
        ]
        if instrument in ("piano", "ep"):
            _add_pedal(track, [(pedal.down_s, pedal.up_s) for pedal in performance.pedals])
        if track.notes:
            midi.instruments.append(track)
    if drums:
        _add_drum_track(midi, [_convert_note(note) for note in performance.notes if note.part == "drums"])
    return _serialize_midi(midi)


def write_score_midi(score: Score | None, drum_part: DrumPart | None = None) -> bytes:
    """Return `score`, `drum_part` or both as notated: constant tempo, one track per staff, and no swing."""
    meters = {bar.end - bar.meter.beats: bar.meter for bar in score.bars} if score else {}  # A pickup ends a full bar.
    meters |= {bar.start: bar.meter for bar in drum_part.bars} if drum_part else {}
    first_beat, tempo_bpm = min(meters), next(part.tempo_bpm for part in (score, drum_part) if part)
    quarters_bpm = float(tempo_bpm * meters[first_beat].beat_quarters)
    midi = pretty_midi.PrettyMIDI(resolution=TICKS_PER_QUARTER, initial_tempo=quarters_bpm)

    def to_seconds(beat: Fraction | float) -> float:
        return float(beat - first_beat) * (60 / tempo_bpm)

    for meter, starts in groupby(sorted(meters), meters.__getitem__):
        _add_time_signature(midi, meter, to_seconds(next(starts)))
    if score:
        _add_staves(midi, score, to_seconds)
    if drum_part:
        hits = sorted((bar.start + beat, KIT[drum].key) for bar in drum_part.bars for beat, drum in bar.hits)
        notes = [
            pretty_midi.Note(HIT_VELOCITY, key, to_seconds(beat), to_seconds(beat + HIT_BEATS)) for beat, key in hits
        ]
        _add_drum_track(midi, notes)
    return _serialize_midi(midi)


def to_midi(bars: Sequence[DrumBar], meter: Meter | None = None, tempo_bpm: float = 100) -> bytes:
    """Return `bars` of drum strokes on channel 10. `meter` defaults to that of the first bar."""
    meter = meter or infer_meter(bars[0])
    quarters_bpm, notes = tempo_bpm * float(meter.beat_quarters), []
    midi = pretty_midi.PrettyMIDI(resolution=TICKS_PER_QUARTER, initial_tempo=quarters_bpm)
    _add_time_signature(midi, meter, 0)
    for index, bar in enumerate(bars):
        times_s = [float(index * get_bar_quarters(meter) + onset) * 60 / quarters_bpm for onset in compute_onsets(bar)]
        notes += [
            pretty_midi.Note(HIT_VELOCITY, key, start_s, end_s)
            for stroke, (start_s, end_s) in zip(bar, pairwise(times_s), strict=True)
            for key in sorted({KIT[drum].key for drum in stroke.drums})
        ]
    _add_drum_track(midi, notes)
    return _serialize_midi(midi)


def _convert_note(note: Note) -> pretty_midi.Note:
    return pretty_midi.Note(note.velocity, note.pitch, note.onset_s, max(note.offset_s, note.onset_s + MIN_DURATION_S))


def _add_drum_track(midi: pretty_midi.PrettyMIDI, notes: list[pretty_midi.Note]) -> None:
    midi.instruments.append(pretty_midi.Instrument(0, is_drum=True, name="Drums"))
    midi.instruments[-1].notes = notes


def _add_staves(midi: pretty_midi.PrettyMIDI, score: Score, to_seconds: Callable[[Fraction | float], float]) -> None:
    for key, bars in groupby(score.bars, lambda bar: bar.key):
        bar = next(bars)
        _add_key_signature(midi, key, 0.0 if bar is score.bars[0] else to_seconds(bar.end - bar.meter.beats))
    pedal_spans_s = [
        (to_seconds(span.start + min(PEDAL_CHANGE_BEATS, (span.end - span.start) / 2)), to_seconds(span.end))
        for span in score.pedal
    ]
    for staff, lines in score.lines.items():
        name, program = STAFF_TRACKS[staff]
        track = pretty_midi.Instrument(program, name=name)
        track.notes = [
            pretty_midi.Note(velocity, pitch, max(0.0, to_seconds(start)), to_seconds(end))
            for line in lines
            for pitch, velocity, start, end in _merge_ties(line)
            if to_seconds(end) > 0
        ]
        if staff != "B":
            _add_pedal(track, pedal_spans_s)
        midi.instruments.append(track)


def _merge_ties(line: Line) -> Iterable[tuple[int, int, Fraction, Fraction]]:
    """Yield (pitch, velocity, start, end) for each attack in `line`, grace notes included."""
    ends: dict[int, Fraction] = {}
    for chord in reversed(line):
        for pitch, velocity in chord.velocities.items():
            ends.setdefault(pitch, chord.end)
            if pitch not in chord.tied_pitches:
                yield pitch, velocity, chord.start, ends.pop(pitch)
        for pitch in chord.graces:
            yield (
                pitch,
                min(chord.velocities.values(), default=LONE_GRACE_VELOCITY),
                chord.start - GRACE_BEATS,
                chord.start,
            )


def _add_tempo_map(midi: pretty_midi.PrettyMIDI, timing: Timing) -> None:
    grid, meter = timing.grid, timing.meter
    # The time before the first beat that is over a quarter of a beat from zero becomes a lead-in of whole beats.
    beat_s = 60 / grid.tempo_bpm
    first = next((beat for beat, time_s in enumerate(grid.times_s) if time_s > beat_s / 4), len(grid.times_s) - 1)
    lead_in_beats = max(1, round(grid.times_s[first] / beat_s))
    times_s = [*np.linspace(0, grid.times_s[first], lead_in_beats, endpoint=False), *grid.times_s[first:]]
    origin, beat_ticks = first - lead_in_beats, int(TICKS_PER_QUARTER * meter.beat_quarters)
    # pretty_midi has no public way to set more than one tempo.
    midi._tick_scales = [
        (beat * beat_ticks, (end_s - start_s) / beat_ticks) for beat, (start_s, end_s) in enumerate(pairwise(times_s))
    ]
    midi._update_tick_to_time(len(times_s) * beat_ticks)

    barlines = [max(origin, barline) - origin for barline in timing.get_barlines(origin, len(grid.times_s))]
    for length_beats, bars in groupby(pairwise(barlines), lambda bar: bar[1] - bar[0]):
        _add_time_signature(midi, timing.get_bar_meter(length_beats), times_s[next(bars)[0]])


def _add_time_signature(midi: pretty_midi.PrettyMIDI, meter: Meter, time_s: float) -> None:
    midi.time_signature_changes.append(pretty_midi.TimeSignature(meter.count, meter.unit, float(time_s)))


def _add_key_signature(midi: pretty_midi.PrettyMIDI, key: Key, time_s: float) -> None:
    key_number = key.tonic + 12 if key.mode == "minor" else key.tonic
    midi.key_signature_changes.append(pretty_midi.KeySignature(key_number, time_s))


def _add_pedal(track: pretty_midi.Instrument, spans_s: Iterable[tuple[float, float]]) -> None:
    for down_s, up_s in spans_s:
        # Within one tick, pretty_midi would sort the release first and leave the pedal down.
        if not math.isclose(down_s, up_s, abs_tol=MIN_DURATION_S, rel_tol=0):
            track.control_changes += [
                pretty_midi.ControlChange(SUSTAIN_PEDAL_CONTROLLER, 127, down_s),
                pretty_midi.ControlChange(SUSTAIN_PEDAL_CONTROLLER, 0, up_s),
            ]


def _serialize_midi(midi: pretty_midi.PrettyMIDI) -> bytes:
    file = io.BytesIO()
    midi.write(file)
    return file.getvalue()
