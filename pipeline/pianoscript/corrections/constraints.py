"""Analyses and notates one song under the constraints that its corrections set. Times are seconds; pitches sound.

Each stage is cached, so a correction reruns only the stages that it constrains, and only for its own song.
"""

import contextlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pianoscript.analysis.beat_activations import MIN_PEAK_PROBABILITY, BeatActivations, compute_beat_activations
from pianoscript.analysis.harmony import analyze_harmony
from pianoscript.analysis.meter import estimate_swing
from pianoscript.analysis.model import Analysis, ChordSpan, KeyChange, Timing, build_key_changes
from pianoscript.analysis.timing import change_meter, change_speed, estimate_timing, set_downbeat
from pianoscript.core.errors import InputError
from pianoscript.core.performance import Meter, Note, Performance, sort_notes
from pianoscript.core.threads import limit_blas_threads
from pianoscript.corrections.log import NamedChord
from pianoscript.corrections.model import NO_CHORD, Feel
from pianoscript.corrections.view import View, resolve_style
from pianoscript.notation.edits import NoteEdits
from pianoscript.notation.model import Hand, NoteEdit, NoteId, Score, SourceNote, Style, WrittenNote
from pianoscript.notation.note_writer import HandOverrides, write_notes
from pianoscript.notation.score_builder import build_score
from pianoscript.theory.chords import Harmony
from pianoscript.theory.keys import Key

SWING_PAIR_BEATS = {"eighths": 1.0, "sixteenths": 0.5}
MIN_BEAT_COUNT = 4  # For drums alone to count as music.
CACHE_SIZE = 16  # In songs: more than a service has.
TICKS_PER_EIGHTH = 4  # After half time, a chord that began on an eighth begins on a sixteenth.
CHORD_TOLERANCE_TICKS, CHORD_TOLERANCE_S = 1.4, 0.15  # Enough for an off-beat when the feel changes.


@dataclass(frozen=True)
class Downbeat:
    time_s: float
    position_s: float
    """Decides the song that it belongs to."""
    from_s: float = -math.inf
    """Where its bars begin. It is finite for a song that was joined to one with its own downbeat."""


@dataclass(frozen=True)
class NamedKey:
    key: Key
    from_s: float | None = None
    """None for the whole song."""
    position_s: float | None = None
    """Decides the song that it belongs to, if `from_s` is set."""
    replaces_later_keys: bool = True


type TimingStep = Literal["half", "double"] | Meter | Downbeat


@dataclass(frozen=True)
class SongConstraints:
    """Each tuple is in the order of application."""

    timing_steps: tuple[TimingStep, ...] = ()
    feel: Feel | None = None
    keys: tuple[NamedKey, ...] = ()
    chords: tuple[NamedChord, ...] = ()
    notes: tuple[NoteEdit, ...] = ()
    style: Style = field(default_factory=Style)

    @property
    def score_edits(self) -> list[NoteEdit]:
        return [edit for edit in self.notes if edit.stage != "input"]


@lru_cache(CACHE_SIZE)
def build_song(
    detected: Performance, constraints: SongConstraints, view: View
) -> tuple[Performance, Analysis | None, Score | None, Style]:
    """Return the corrected performance, its analysis, its score and the style of `view`."""
    unedited, hands = _apply_input_edits(detected, constraints.notes)
    analysis, score = analyze_song(detected, constraints), None
    style = get_style(detected, constraints, view)
    if analysis and unedited.has_keyboard:
        with limit_blas_threads():
            score = build_score(unedited, analysis, style, hands, constraints.score_edits)
    if not constraints.notes:
        return detected, analysis, score, style
    notes = sort_notes([source.note for source in list_corrected_notes(detected, constraints)])
    return replace(detected, notes=notes), analysis, score, style


def has_score(detected: Performance, constraints: SongConstraints) -> bool:
    return _apply_input_edits(detected, constraints.notes)[0].has_keyboard and detect_timing(detected) is not None


def list_written_notes(
    detected: Performance, constraints: SongConstraints, analysis: Analysis, style: Style
) -> Sequence[WrittenNote]:
    """Return the notes of the score, without the cost of dividing them into bars."""
    unedited, hands = _apply_input_edits(detected, constraints.notes)
    with limit_blas_threads():
        return write_notes(unedited, analysis, style, hands, constraints.score_edits).notes


def get_style(detected: Performance, constraints: SongConstraints, view: View) -> Style:
    analysis = analyze_song(detected, constraints) if view.key else None
    return resolve_style(constraints.style, view, analysis.keys[0].key if analysis and analysis.keys else None)


def list_corrected_notes(detected: Performance, constraints: SongConstraints) -> list[SourceNote]:
    notes = _apply_input_edits(detected, constraints.notes)[0].notes
    return NoteEdits(constraints.score_edits).edit_notes(notes)


def _apply_input_edits(detected: Performance, edits: Iterable[NoteEdit]) -> tuple[Performance, HandOverrides]:
    """Return `detected` with those of `edits` that precede the analysis, and the hand of each note that they move."""
    if not (edits := [edit for edit in edits if edit.stage == "input"]):
        return detected, ()
    notes, hands = dict[NoteId, list[Note]](), dict[Note, Hand]()
    for note in detected.notes:
        notes.setdefault(NoteId.from_note(note), []).append(note)
    for edit in edits:
        if edit.is_deleted:
            notes.pop(edit.target, None)
        if edit.offset_s is not None:
            notes.setdefault(edit.target, []).append(edit.create_note())
        if edit.hand is not None:
            hands |= dict.fromkeys(notes.get(edit.target, ()), edit.hand)
    return replace(detected, notes=sort_notes([note for group in notes.values() for note in group])), tuple(
        hands.items()
    )


def analyze_song(detected: Performance, constraints: SongConstraints) -> Analysis | None:
    """Return None if no music was detected."""
    if (timing := compute_timing(detected, constraints.timing_steps, constraints.feel)) is None:
        return None
    analysis = _analyze_harmony(_apply_input_edits(detected, constraints.notes)[0], timing)
    if analysis.keys:
        for key in constraints.keys:
            analysis = _set_key(analysis, key)
        if constraints.chords:
            analysis = _set_chords(analysis, constraints.chords)
    return analysis


@lru_cache(CACHE_SIZE)
def _analyze_harmony(performance: Performance, timing: Timing) -> Analysis:
    with limit_blas_threads():
        return analyze_harmony(performance.pitched_notes, timing)


@lru_cache(CACHE_SIZE)
def detect_timing(detected: Performance) -> tuple[Timing, BeatActivations] | None:
    """Return None if no music was detected."""
    if not (detected.pitched_notes or _has_drum_pulse(detected)):
        return None
    with limit_blas_threads():
        activations = compute_beat_activations(detected)
        return estimate_timing(detected, activations), activations


def _has_drum_pulse(drums: Performance) -> bool:
    """Distinguish drumming from applause, which is detected as drums but has no beats. MIDI has no false notes."""
    peak_count = sum(peak.beat > MIN_PEAK_PROBABILITY for peak in drums.pulse)
    beat_count = len(drums.notes) if drums.model == "midi" else peak_count
    return bool(drums.notes) and (beat_count >= MIN_BEAT_COUNT or drums.stated_meter is not None)


@lru_cache(CACHE_SIZE)
def compute_timing(detected: Performance, steps: tuple[TimingStep, ...], feel: Feel | None) -> Timing | None:
    """Apply `steps` in order, because half time and a new meter are relative to the beat that the user saw.

    The last downbeat and `feel` hold whatever follows them. A compound meter suspends `feel`.
    """
    if (detection := detect_timing(detected)) is None:
        return None
    (timing, activations), downbeats = detection, list[Downbeat]()
    other_timing = (
        None  # From before the last change between simple and compound meter, to which a change back returns.
    )
    with limit_blas_threads():
        for step in steps:
            if isinstance(step, Downbeat):
                downbeats = [*(other for other in downbeats if other.from_s < step.from_s), step]
            elif isinstance(step, Meter):
                if step.compound != timing.meter.compound:
                    timing, other_timing = other_timing or timing, timing
                timing = change_meter(timing, step, activations)
            else:
                if downbeats:  # Half time keeps the first downbeat and every other beat from it.
                    timing = replace(timing, downbeats=(round(float(timing.grid.to_beats(downbeats[0].time_s))),))
                other_timing = None
                with contextlib.suppress(InputError):  # The tempo is out of range only after another step's removal.
                    timing = change_speed(timing, activations, double=step == "double")
            for downbeat in downbeats:
                timing = set_downbeat(timing, downbeat.time_s, downbeat.from_s)
    if feel is None or timing.meter.compound:
        return timing
    swing = None if feel == "none" else estimate_swing(activations, timing.grid, SWING_PAIR_BEATS[feel])
    return replace(timing, swing=swing)


def _set_key(analysis: Analysis, named: NamedKey) -> Analysis:
    """Set the key from the bar at `named.from_s`."""
    beat = analysis.keys[0].beat
    if named.from_s is not None:
        nearest_beat = int(analysis.timing.grid.to_beats(named.from_s) + 0.5)
        beat = max(beat, analysis.timing.get_barlines(nearest_beat, nearest_beat + 1)[0])
    changes: Iterable[KeyChange] = (c for c in analysis.keys if c.beat < beat or not named.replaces_later_keys)
    keys = {change.beat: change.key for change in changes} | {beat: named.key}
    return replace(analysis, keys=build_key_changes(sorted(keys.items())))


def _set_chords(analysis: Analysis, named_chords: Sequence[NamedChord]) -> Analysis:
    """Give each of `named_chords` its span, whatever was recognized or named there before."""
    ticks_per_beat = analysis.timing.meter.eighths_per_beat * TICKS_PER_EIGHTH
    named_spans = _quantize_chord_times([(chord.start_s, chord.end_s) for chord in named_chords], analysis.timing)
    spans = [(int(chord.start * ticks_per_beat), int(chord.end * ticks_per_beat)) for chord in analysis.chords]
    spans += [(start, max(end, start + 1)) for start, end in named_spans.tolist()]
    first_tick = min(start for start, _ in spans)
    indices = np.full(max(end for _, end in spans) - first_tick, -1)  # Of the last span over each tick.
    for index, (start, end) in enumerate(spans):
        indices[start - first_tick : end - first_tick] = index
    chords = []
    for start, end in pairwise([0, *(np.flatnonzero(np.diff(indices)) + 1).tolist(), len(indices)]):
        start_beat, end_beat = (Fraction(first_tick + tick, ticks_per_beat) for tick in (start, end))
        if (index := int(indices[start])) < 0:
            continue
        if index < len(analysis.chords):
            chords.append(ChordSpan(start_beat, end_beat, analysis.chords[index].harmony))
        elif (named := named_chords[index - len(analysis.chords)]).symbol != NO_CHORD:
            harmony = Harmony.parse(named.symbol)
            harmony = harmony if named.is_spelled else replace(harmony, root_spelling=None)
            chords.append(ChordSpan(start_beat, end_beat, harmony, is_corrected=True))
    return replace(analysis, chords=tuple(chords))


def _quantize_chord_times(times_s: Sequence[tuple[float, float]], timing: Timing) -> NDArray[np.int64]:
    """Return, in ticks, the simplest position that is within both chord tolerances of each of `times_s`."""
    ticks_per_beat = timing.meter.eighths_per_beat * TICKS_PER_EIGHTH
    positions = timing.to_written_beats(times_s) * ticks_per_beat
    ticks = positions.round()
    for step in (TICKS_PER_EIGHTH // 2, TICKS_PER_EIGHTH):
        candidates = (positions / step).round() * step
        errors_s = np.abs(timing.to_played_seconds(candidates / ticks_per_beat) - np.array(times_s))
        is_near = (np.abs(candidates - positions) <= CHORD_TOLERANCE_TICKS) & (errors_s <= CHORD_TOLERANCE_S)
        ticks = np.where(is_near, candidates, ticks)
    return ticks.astype(np.int64)
