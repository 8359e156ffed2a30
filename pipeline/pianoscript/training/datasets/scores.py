"""Reads collections of MIDI and ABC files into scores. Times are in seconds and pitches are MIDI numbers."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pretty_midi

from pianoscript.core.arrays import Floats
from pianoscript.core.performance import SUSTAIN_PEDAL_CONTROLLER
from pianoscript.training.datasets.assets import KEYS, TUNE, ScoreAsset
from pianoscript.training.pulse.dataset import load_hymns, read_groove_files, read_pop909_songs

MAX_SCORE_DURATION_S = 100
"""Songs repeat, so their beginnings suffice."""


def _build_score(
    tracks: Iterable[tuple[pretty_midi.Instrument, int]], beats_s: Floats, downbeats_s: Floats, compound: bool = False
) -> ScoreAsset:
    rows, lifts_s = [], []
    for track, role in tracks:
        rows += [
            (note.start, note.end, note.pitch, note.velocity, role)
            for note in track.notes
            if note.start < MAX_SCORE_DURATION_S
        ]
        pedal = [
            change for change in track.control_changes if change.number == SUSTAIN_PEDAL_CONTROLLER and role == KEYS
        ]
        lifts_s += [up.time for down, up in pairwise(pedal) if down.value >= 64 > up.value]
    beats_s, downbeats_s, lifts = (
        times[times < MAX_SCORE_DURATION_S] for times in (beats_s, downbeats_s, np.sort(lifts_s))
    )
    return ScoreAsset(np.array(sorted(rows)).reshape(-1, 5), beats_s, downbeats_s, lifts, compound)


def _read_pop909(directory: Path) -> Iterator[ScoreAsset]:
    for _, tracks, beats_s, downbeats_s in read_pop909_songs(directory):
        roles = [(track, TUNE if track.name == "MELODY" else KEYS) for track in tracks]
        yield _build_score(roles, beats_s, downbeats_s)


def _read_lieder(directory: Path) -> Iterator[ScoreAsset]:
    """Read any MIDI files of piano music, with or without a voice."""
    for path in sorted(directory.glob("*.mid")):
        with warnings.catch_warnings(action="ignore"):
            midi = pretty_midi.PrettyMIDI(str(path))
        # MuseScore leaves the program of a piano's second staff unset, which is also a piano.
        roles = [(track, KEYS if track.program < 8 else TUNE) for track in midi.instruments]
        compound = any(meter.numerator in (6, 9, 12) for meter in midi.time_signature_changes[:2])
        yield _build_score(roles, midi.get_beats(), midi.get_downbeats(), compound)


def _read_hymns(directory: Path) -> Iterator[ScoreAsset]:
    for hymn in load_hymns(directory):
        table = hymn.notes
        notes = np.stack([table.onset_s, table.offset_s, table.pitch, table.velocity, np.full(len(table.pitch), KEYS)])
        in_order = notes.T[np.argsort(table.onset_s, kind="stable")]
        yield ScoreAsset(in_order, hymn.beats_s, hymn.downbeats_s, np.zeros(0), hymn.compound)


def _read_grooves(directory: Path) -> Iterator[ScoreAsset]:
    for midi in read_groove_files(directory):
        yield _build_score([(track, KEYS) for track in midi.instruments], midi.get_beats(), midi.get_downbeats())


READERS: dict[str, Callable[[Path], Iterator[ScoreAsset]]] = {
    "pop": _read_pop909,
    "lieder": _read_lieder,
    "hymns": _read_hymns,
    "grooves": _read_grooves,
}


def read_scores(collection: str, directory: Path) -> list[ScoreAsset]:
    return [s for s in READERS[collection](directory) if len(s.downbeats_s) > 4 and (s.notes[:, 4] == KEYS).sum() > 50]
