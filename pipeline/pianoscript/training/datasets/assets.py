"""The prepared training assets: sampled instruments and recordings as 16 kHz Vorbis, and scores as arrays.

Times are in seconds and pitches are MIDI numbers. Each audio file has a JSON index of the same name.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import compress
from operator import not_
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from pianoscript.core.arrays import Floats
from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.errors import InputError

Waveform = NDArray[np.float32]

ZONE_GAP_SAMPLES = 512
"""Silent samples after each zone, which catch the codec's pre-echo of the next."""
PEAK_LEVEL = 0.9
RECORDINGS_DIRECTORY = "recordings"
VALIDATION_STRIDE = 12
"""One recording in this many is held out for validation."""
TICK_S = 0.004
KEYS, TUNE = 0, 1
"""The tracks of a score."""


@dataclass(frozen=True)
class SampleZone:
    """One sampled note or drum hit, or a whole recording."""

    pitch: int
    loudness: float
    """Its relative position among the velocity layers, from 0 to 1."""
    wave: Waveform


SampledInstrument = Sequence[SampleZone]


@dataclass(frozen=True)
class ScoreAsset:
    notes: Floats
    """Columns: onset and offset in seconds, pitch, velocity, track. In order of onset."""
    beats_s: Floats
    downbeats_s: Floats
    lifts_s: Floats
    """Where the sustain pedal is changed, if the score says."""
    compound: bool = False


@dataclass(frozen=True)
class IsolatedRecording:
    """One real instrument or voice, recorded in isolation."""

    wave: Waveform
    notes: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    """Columns: onset and offset in seconds, pitch, velocity. Empty for an unlabelled recording."""
    tuning: float = 0.0
    """Semitones above the labelled pitches."""


@dataclass(frozen=True)
class AssetLibrary:
    """Assets by kind. Synthetic instruments and generated songs replace any kind that is absent."""

    sounds: dict[str, list[SampledInstrument]] = field(default_factory=dict)
    scores: dict[str, list[ScoreAsset]] = field(default_factory=dict)
    recordings: dict[str, list[IsolatedRecording]] = field(default_factory=dict)

    @classmethod
    def load(cls, directory: Path | None) -> "AssetLibrary":
        if directory is None:
            return cls()
        sounds = _read_by_kind(directory, _read_sound)
        scores = {path.stem: _read_scores(path) for path in sorted(directory.glob("*.npz"))}
        recordings = _read_by_kind(directory / RECORDINGS_DIRECTORY, _read_recording)
        if not (sounds or scores or recordings):
            raise InputError(f"{directory} holds no prepared material; make it with: pianoscript material SOURCES OUT")
        return cls(sounds, scores, recordings)

    def split(self) -> tuple["AssetLibrary", "AssetLibrary"]:
        """Return training and validation assets. They share no recording, unless a kind has too few to hold one out."""
        training, validation = {}, {}
        for kind, recordings in self.recordings.items():
            is_held_out = [(index + 1) % VALIDATION_STRIDE == 0 for index in range(len(recordings))]
            training[kind] = list(compress(recordings, map(not_, is_held_out)))
            validation[kind] = list(compress(recordings, is_held_out)) or recordings
        return replace(self, recordings=training), replace(self, recordings=validation)


def _read_by_kind[T](directory: Path, read_asset: Callable[[Path], T]) -> dict[str, list[T]]:
    paths, assets = sorted(directory.glob("*/*.json")), defaultdict(list)
    with ThreadPoolExecutor() as executor:
        for path, asset in zip(paths, executor.map(read_asset, paths), strict=True):
            assets[path.parent.name].append(asset)
    return dict(assets)


def _write_asset(index_path: Path, waves: Iterable[Waveform], index: object) -> None:
    """Write the audio and then `index_path`, whose existence marks the asset as complete."""
    index_path.parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(
        index_path.with_suffix(".ogg"), "w", SAMPLE_RATE, 1, "VORBIS", compression_level=0.55
    ) as file:
        for wave in waves:
            # libsndfile's Vorbis encoder overflows its stack on a long block.
            for block in np.split(wave * (PEAK_LEVEL / np.abs(wave).max()), range(SAMPLE_RATE, len(wave), SAMPLE_RATE)):
                file.write(block)
    index_path.write_text(json.dumps(index))


def _read_wave(index_path: Path) -> Waveform:
    return np.asarray(soundfile.read(index_path.with_suffix(".ogg"), dtype="float32")[0])


def write_recording(index_path: Path, recording: IsolatedRecording) -> None:
    _write_asset(index_path, [recording.wave], {"tuning": recording.tuning, "notes": recording.notes.tolist()})


def _read_recording(index_path: Path) -> IsolatedRecording:
    labels = json.loads(index_path.read_bytes())
    return IsolatedRecording(_read_wave(index_path), np.reshape(labels["notes"], (-1, 4)), labels["tuning"])


def write_sound(index_path: Path, sound: SampledInstrument) -> None:
    index = [[zone.pitch, zone.loudness, len(zone.wave)] for zone in sound]
    _write_asset(index_path, (np.pad(zone.wave, (0, ZONE_GAP_SAMPLES)) for zone in sound), index)


def _read_sound(path: Path) -> SampledInstrument:
    samples, zones, start = _read_wave(path), [], 0
    for pitch, loudness, length in json.loads(path.read_bytes()):
        zones.append(SampleZone(pitch, loudness, samples[start : start + length]))
        start += length + ZONE_GAP_SAMPLES
    return zones


def write_scores(path: Path, scores: Sequence[ScoreAsset]) -> None:
    """Write `scores` with delta-encoded times in units of TICK_S, which compress to a fifth."""

    def encode_times(seconds: Floats) -> Floats:
        return np.diff((seconds / TICK_S).round(), prepend=0)

    rows = [
        [
            encode_times(n[0]),
            ((n[1] - n[0]) / TICK_S).round(),
            *n[2:],
            *map(encode_times, (s.beats_s, s.downbeats_s, s.lifts_s)),
        ]
        for s, n in ((score, score.notes.T) for score in scores)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(
        path,
        values=np.concatenate([column for row in rows for column in row]).astype(np.int32),
        lengths=np.array([[len(column) for column in row] for row in rows]),
        compound=np.array([score.compound for score in scores]),
    )


def _read_scores(path: Path) -> list[ScoreAsset]:
    with np.load(path) as archive:
        lengths, compounds = archive["lengths"], archive["compound"].tolist()
        columns = iter(np.split(archive["values"], lengths.cumsum()[:-1]))
    scores = []
    for compound in compounds:
        onsets, durations, pitches, velocities, tracks, *encoded_times = (
            next(columns) for _ in range(lengths.shape[1])
        )
        onsets_s = onsets.cumsum() * TICK_S
        notes = np.stack([onsets_s, onsets_s + durations * TICK_S, pitches, velocities, tracks], 1)
        beats_s, downbeats_s, lifts_s = (deltas.cumsum() * TICK_S for deltas in encoded_times)
        scores.append(ScoreAsset(notes, beats_s, downbeats_s, lifts_s, compound))
    return scores
