"""Reads a MIDI file as a Performance, without inference. Times are in seconds to 1 ms; programs count from 0."""

import math
import warnings
from bisect import bisect_right
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import pretty_midi

from pianoscript.core.arrays import Floats
from pianoscript.core.errors import InputError
from pianoscript.core.options import MAX_DURATION_S, create_duration_error, format_time
from pianoscript.core.performance import (
    SUSTAIN_PEDAL_CONTROLLER,
    Instrument,
    Meter,
    Note,
    Part,
    Pedal,
    Performance,
    PulsePeak,
    sort_notes,
)

KEYBOARD_PROGRAMS: dict[Instrument, range] = {
    "piano": range(4),
    "ep": range(4, 8),
    "organ": range(16, 21),
    "pad": range(88, 96),
}
BASS_PROGRAMS = range(32, 40)
MAX_FILE_BYTES = 16 << 20
MIN_ALIGNMENT = 0.7
"""How closely onsets must cluster on the file's beat subdivisions, from 0 to 1, for its beat grid to be used."""
MIN_ALIGNMENT_WITH_TEMPO, CHANCE_FACTOR = 0.35, 3
"""Sufficient if the player set a tempo, and the alignment also exceeds CHANCE_FACTOR / sqrt(onset count)."""
SUBDIVISIONS = (2, 3, 4, 6, 12, 24)
DEFAULT_TEMPO_BPM, DEFAULT_BEAT_S = 120, 0.5
"""What a keyboard's recorder writes, with 4/4, whatever was played."""
ON_BEAT_TOLERANCE_S = 0.06
MIN_BARLINE_COUNT, MIN_STRUCK_BARLINE_FRACTION, MIN_ON_BEAT_FRACTION = 4, 0.8, 0.45
"""The default grid also needs these: playing at 80, 90 or 160 bpm fits its subdivisions, but not its beats or bars."""
MAX_BEATS_PER_BAR = 24

# pretty_midi's own limit refuses 90 minutes at a DAW's usual 960 ticks a beat.
MAX_TICK = pretty_midi.pretty_midi.MAX_TICK = MAX_DURATION_S * 960 * 4


class _TickTimes:
    """The time of each tick, computed on access from `tempo_map`, which holds (tick, seconds per tick) pairs."""

    def __init__(self, tempo_map: list[tuple[int, float]]) -> None:
        self._tempo_map = tempo_map
        durations_s = (tick_s * (end - start) for (start, tick_s), (end, _) in pairwise(tempo_map))
        self._starts_s = list(accumulate(durations_s, initial=0.0))

    def __len__(self) -> int:
        return MAX_TICK

    def __getitem__(self, tick: int) -> float:
        index = bisect_right(self._tempo_map, tick, key=lambda change: change[0]) - 1
        start_tick, tick_s = self._tempo_map[index]
        return self._starts_s[index] + tick_s * (tick - start_tick)


class _MidiReader(pretty_midi.PrettyMIDI):  # type: ignore[misc]
    """Replaces pretty_midi's array with an entry for every tick, which takes 660 MB to build for four hours."""

    def _update_tick_to_time(self, max_tick: int) -> None:
        self._PrettyMIDI__tick_to_time = _TickTimes(self._tick_scales)


def is_midi(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"MThd"


def read_midi(path: Path, start_s: float = 0.0, end_s: float | None = None) -> Performance:
    midi = _parse_midi(path)
    tracks = [track for track in midi.instruments if track.notes]
    if not tracks:
        raise InputError("The MIDI file has no notes.")
    duration_s = float(max(note.end for track in tracks for note in track.notes))
    if start_s >= duration_s:
        raise InputError(
            f"The start time {format_time(start_s)} is past the end of the recording, "
            f"which lasts {format_time(duration_s)}."
        )
    if min(duration_s, end_s or math.inf) - start_s > MAX_DURATION_S:
        raise create_duration_error()

    # If no track has a keyboard program, every non-bass track is a keyboard.
    pitched_tracks = [track for track in tracks if not track.is_drum]
    non_bass_tracks = [track for track in pitched_tracks if track.program not in BASS_PROGRAMS]
    keyboard_tracks = [track for track in non_bass_tracks if _get_instrument(track)] or non_bass_tracks
    notes, pedals = list[Note](), list[Pedal]()
    for track in tracks:
        if track in keyboard_tracks:
            track_pedals = _read_pedals(track, duration_s)
            notes += _read_notes(track, "keys", track_pedals)
            pedals = max(pedals, track_pedals, key=len)
        elif track not in non_bass_tracks:
            notes += _read_notes(track, "drums" if track.is_drum else "bass", [])

    end_s = round(min(end_s or math.inf, max(note.offset_s for note in notes)), 3)
    notes = [replace(n, offset_s=min(n.offset_s, end_s)) for n in notes if start_s <= n.onset_s < end_s]
    meter, pulse = _read_beat_grid(midi, notes)
    omitted_count = len(non_bass_tracks) - len(keyboard_tracks)
    return Performance(
        model="midi",
        start_s=start_s,
        end_s=max(start_s, end_s),
        notes=sort_notes(notes),
        pedals=tuple(
            Pedal(max(p.down_s, start_s), min(p.up_s, end_s)) for p in pedals if p.up_s > start_s and p.down_s < end_s
        ),
        pulse=tuple(peak for peak in pulse if start_s <= peak.time_s <= end_s),
        stated_meter=meter,
        warnings=(f"Tracks that are not keyboards, bass or drums were left out: {omitted_count}.",)
        if omitted_count
        else (),
    )


def _parse_midi(path: Path) -> pretty_midi.PrettyMIDI:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"The MIDI file is larger than the limit of {MAX_FILE_BYTES >> 20} MB.")
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            return _MidiReader(file)
    except Exception as error:  # mido raises a bare Exception for some faults.
        raise InputError("The MIDI file is damaged or truncated.") from error


def _get_instrument(track: pretty_midi.Instrument) -> Instrument | None:
    return next((name for name, programs in KEYBOARD_PROGRAMS.items() if track.program in programs), None)


def _read_pedals(track: pretty_midi.Instrument, duration_s: float) -> list[Pedal]:
    edges: list[float] = []
    for change in track.control_changes:
        if change.number == SUSTAIN_PEDAL_CONTROLLER and (change.value >= 64) == (len(edges) % 2 == 0):
            edges.append(round(float(change.time), 3))
    return [Pedal(down, up) for down, up in zip(edges[::2], [*edges[1::2], duration_s], strict=False) if up > down]


def _read_notes(track: pretty_midi.Instrument, part: Part, pedals: list[Pedal]) -> list[Note]:
    """Extend each note of `track` until its pedal is lifted or its key is struck again."""
    down_times_s, next_onset_s, notes = [pedal.down_s for pedal in pedals], dict[int, float](), []
    instrument = _get_instrument(track) if part == "keys" else None
    for note in sorted(track.notes, key=lambda note: (-note.start, -note.end)):
        onset_s, offset_s = round(float(note.start), 3), round(float(note.end), 3)
        if press_count := bisect_right(down_times_s, offset_s):
            offset_s = max(offset_s, pedals[press_count - 1].up_s)
        offset_s = min(max(offset_s, onset_s + 0.001), next_onset_s.get(note.pitch, math.inf))
        next_onset_s[note.pitch] = onset_s
        if offset_s > onset_s:
            notes.append(Note(part, onset_s, round(offset_s, 3), note.pitch, note.velocity, instrument))
    return notes


def _read_beat_grid(midi: pretty_midi.PrettyMIDI, notes: list[Note]) -> tuple[Meter | None, list[PulsePeak]]:
    """Return the meter and beats of `midi` if `notes` were played in time with them, and otherwise (None, [])."""
    if len(notes) < 2:
        return None, []
    signatures = midi.time_signature_changes or [pretty_midi.TimeSignature(4, 4, 0.0)]
    spans_s = np.diff([signature.time for signature in signatures] + [midi.get_end_time()])
    main_signature = signatures[int(spans_s.argmax())]
    if main_signature.denominator not in (2, 4, 8) or any(
        signature.numerator > MAX_BEATS_PER_BAR for signature in signatures
    ):
        return None, []
    beats, downbeats = midi.get_beats(), set(midi.get_downbeats())
    if len(beats) < 2:
        return None, []
    onsets = np.unique([note.onset_s for note in notes])
    phases = np.interp(onsets[onsets <= beats[-1]], beats, np.arange(len(beats))) % 1
    alignment = max(np.cos(2 * np.pi * phases * count).sum() / max(1, len(phases)) for count in SUBDIVISIONS)
    tempi = midi.get_tempo_changes()[1]
    meter = Meter(main_signature.numerator, main_signature.denominator)
    if len(tempi) > 1 or abs(tempi[0] - DEFAULT_TEMPO_BPM) > 0.01 or meter != Meter(4, 4):
        is_aligned = alignment >= np.clip(CHANCE_FACTOR / len(onsets) ** 0.5, MIN_ALIGNMENT_WITH_TEMPO, MIN_ALIGNMENT)
    else:
        is_aligned = alignment >= MIN_ALIGNMENT and _fits_default_grid(notes, onsets, downbeats)
    if not is_aligned:
        return None, []
    return meter, [PulsePeak(round(float(beat), 3), 1.0, float(beat in downbeats)) for beat in beats]


def _fits_default_grid(notes: list[Note], onsets_s: Floats, downbeats_s: set[float]) -> bool:
    """Return whether most barlines have an onset, and enough of `notes`, weighted by duration, start on a beat."""
    tolerance_s, half_beat_s = ON_BEAT_TOLERANCE_S, DEFAULT_BEAT_S / 2
    barlines_s = np.array([t for t in downbeats_s if onsets_s[0] - tolerance_s <= t <= onsets_s[-1] + tolerance_s])
    is_struck = onsets_s.searchsorted(barlines_s + tolerance_s) > onsets_s.searchsorted(barlines_s - tolerance_s)
    is_on_beat = [abs((note.onset_s + half_beat_s) % DEFAULT_BEAT_S - half_beat_s) < tolerance_s for note in notes]
    return bool(
        len(is_struck) >= MIN_BARLINE_COUNT
        and is_struck.mean() > MIN_STRUCK_BARLINE_FRACTION
        and np.average(is_on_beat, weights=[note.offset_s - note.onset_s for note in notes]) > MIN_ON_BEAT_FRACTION
    )
