"""Reads sampled instruments, drum kits and recordings from directories of audio files. Pitches are MIDI numbers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import av
import numpy as np
import pretty_midi
import soxr

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.training.datasets.assets import SampledInstrument, SampleZone, Waveform

SAMPLE_DURATIONS_S = {"piano": 3.6, "ep": 2.2, "pad": 2.4, "choir": 2.0, "guitar": 1.8, "drums": 1.2}
"""The stored duration of a sample at middle C, by kind; 1.6 s for other kinds. Playback loops the end."""
ZONE_STEP = {"piano": 3, "ep": 4, "pad": 6, "horn": 5, "strings": 5}
"""The minimum interval between stored samples, in semitones; 4 for other kinds."""
PERCUSSION = 0
"""The pitch of hits that belong to none of the seven drums."""
DRUM_NAMES = {
    PERCUSSION: r"clap|cow|conga|bongo|clave|tambo|agogo|cajon|shak|tabla",
    46: r"open|_op_| op\b|ohh|^ho_|swish",
    42: r"hat|^hh|closed|pedal",
    36: r"kick|^bd|kdrum|bass",
    38: r"snare|^s[ndr]\d?[_ .]|rimclick|sidestick|stick-rim",
    45: r"tom(?!click)|^tm|^t[12]_|^ft_",
    51: r"ride(?!18)|^r[cd]\d?[_.]|bell",
    49: r"crash|china|splash|^cc_|^cra_|cymbal",
}
"""By General MIDI key. The first that matches a file's name decides."""
HITS_PER_DRUM = 7


def read_wave(path: Path, max_duration_s: float, rate: int = SAMPLE_RATE) -> Waveform:
    """Read the first channel only, because summing two spaced microphones would cancel partials."""
    blocks: list[Waveform] = []
    with av.open(path) as container:
        file_rate, resampler = container.streams.audio[0].codec_context.rate, av.AudioResampler("fltp")
        length = 0
        for frame in container.decode(audio=0):
            blocks += [np.asarray(block.to_ndarray()[0], np.float32) for block in resampler.resample(frame)]
            length += frame.samples
            if length > max_duration_s * file_rate:
                break
    return np.asarray(soxr.resample(np.concatenate(blocks), file_rate, rate)[: round(max_duration_s * rate)])


def trim_sample(wave: Waveform, kind: str, pitch: int, rate: int = SAMPLE_RATE) -> Waveform:
    """Cut `wave` from its attack until it falls by 60 dB or reaches the stored duration for `kind`."""
    level = np.abs(wave) / np.abs(wave).max()
    start = max(0, int(np.argmax(level > 0.04)) - rate // 500)
    duration_s = SAMPLE_DURATIONS_S.get(kind, 1.6) * (2 ** (min(0, 60 - pitch) / 36) if kind == "piano" else 1)
    return wave[start : min(start + round(duration_s * rate), np.flatnonzero(level > 0.001)[-1] + 1)]


def find_audio_files(directory: Path, pattern: str) -> Iterator[tuple[Path, re.Match[str]]]:
    for path in sorted(directory.glob("**/*")):
        if path.suffix.lower() in (".wav", ".flac", ".mp3", ".ogg", ".opus", ".aiff", ".g722") and (
            match := re.search(pattern, path.as_posix())
        ):
            yield path, match


def read_instrument(
    directory: Path, kind: str, pattern: str, layers: Sequence[str] = ("",), shift: int = 0
) -> SampledInstrument:
    files: dict[int, dict[int, Path]] = defaultdict(dict)
    for path, match in find_audio_files(directory, pattern):
        note, layer = match["note"], match.groupdict().get("layer", "").lower()
        if layer in layers:
            pitch = int(note) if note.isdigit() else pretty_midi.note_name_to_number(note.replace("s", "#"))
            files[layers.index(layer)][pitch + shift] = path
    zones = []
    for layer_index, paths in files.items():
        last_pitch = 0
        for pitch in sorted(paths):
            if pitch - last_pitch >= ZONE_STEP.get(kind, 4):
                wave = trim_sample(read_wave(paths[pitch], 5), kind, pitch)
                zones.append(SampleZone(last_pitch := pitch, (layer_index + 0.5) / len(layers), wave))
    return zones


def read_drum_kit(
    directory: Path,
    pattern: str,
    custom_patterns: Mapping[str, str],
    rate: int = SAMPLE_RATE,
    max_hit_count: int = HITS_PER_DRUM,
) -> SampledInstrument:
    """Read up to `max_hit_count` hits of each drum, soft to loud. `custom_patterns` precede DRUM_NAMES."""
    files, name_patterns = (
        defaultdict(list),
        [*((int(key), n) for key, n in custom_patterns.items()), *DRUM_NAMES.items()],
    )
    for path, _ in find_audio_files(directory, pattern):
        drum = next((key for key, names in name_patterns if re.search(names, path.name.lower())), None)
        if drum is not None:
            files[drum].append(path)
    zones = []
    for drum, paths in files.items():
        waves = [read_wave(path, 1.5, rate) for path in paths[:: -(-len(paths) // max_hit_count)]]
        for rank, wave in enumerate(sorted(waves, key=lambda wave: float(np.abs(wave).max()))):
            zones.append(SampleZone(drum, (rank + 0.5) / len(waves), trim_sample(wave, "drums", drum, rate)))
    return zones


def read_excerpt(path: Path, max_duration_s: float) -> SampledInstrument:
    wave = read_wave(path, max_duration_s + 20)
    start = max(0, int(np.argmax(np.abs(wave) > 0.1 * np.abs(wave).max())) - SAMPLE_RATE // 1000)
    return [SampleZone(0, 0.5, wave[start : start + round(max_duration_s * SAMPLE_RATE)])]
