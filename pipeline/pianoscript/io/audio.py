"""Analyses a recording in one pass, then streams it downmixed, normalised to TARGET_RMS and retuned to A = 440 Hz.

Samples are float32, sample rates are in Hz, and times are in seconds from the start of the file. Only a short
recording is cached in memory. A long one is decoded again, which costs less than any network.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray

from pianoscript.core.errors import InputError
from pianoscript.core.options import format_time
from pianoscript.core.progress import Progress, ProgressCallback, ignore_progress
from pianoscript.core.threads import limit_blas_threads
from pianoscript.io.decoder import AudioBlock, AudioDecoder, Samples
from pianoscript.io.tuning import TuningEstimator

TARGET_RMS = 0.07
"""Every recording is normalised to this RMS, so that its gain does not change the result."""
SILENT_RMS = 1e-7
DEAD_CHANNEL_RATIO = 0.01
"""A channel 40 dB below the loudest carries only hum or crosstalk."""
MIN_DURATION_S = 0.5
HEADER_TOLERANCE_S = 0.5
"""Codec padding makes a whole file decode a little shorter than its header says."""
TUNING_WARNING_CENTS = 20
MAX_CACHED_BYTES = 100 << 20
"""Five minutes of stereo at 44.1 kHz."""
MAX_SAMPLE_MAGNITUDE = 1e12
"""Float files may be scaled like 32-bit integers; anything beyond this is corruption."""


@dataclass(frozen=True)
class Downmix:
    """Maps a block to stereo as (samples - offsets) @ weights."""

    offsets: Samples
    weights: Samples


@dataclass(frozen=True)
class Audio:
    path: Path
    start_s: float
    end_s: float
    downmixes: dict[int, Downmix]
    """By channel count, which can change in mid-file."""
    warnings: tuple[str, ...]
    tuning_cents: int = 0
    cached_blocks: tuple[AudioBlock, ...] = field(default=(), repr=False, compare=False)

    @property
    def resample_ratio(self) -> float:
        """Seconds of output per second of the file. It is above 1 for a sharp recording, which is slowed into tune."""
        return math.pow(2, self.tuning_cents / 1200)

    def iterate_blocks(self, sample_rate: int, *, stereo: bool = False) -> Iterator[Samples]:
        """Yield blocks at `sample_rate`, shaped (sample,), or (sample, 2) if `stereo`."""
        blocks = self.cached_blocks or (
            _zero_invalid_samples(block) for block in AudioDecoder(self.path, self.start_s, self.end_s)
        )
        for file_rate, group in groupby(blocks, lambda block: block.sample_rate):
            resampler = soxr.ResampleStream(file_rate / self.resample_ratio, sample_rate, 2 if stereo else 1)
            for block in group:
                downmix = self.downmixes[block.samples.shape[1]]
                weights = downmix.weights if stereo else downmix.weights.mean(1)
                with limit_blas_threads():
                    mixed = block.samples @ weights
                    mixed -= downmix.offsets @ weights
                yield resampler.resample_chunk(mixed)
            yield resampler.resample_chunk(np.zeros((0, 2) if stereo else 0, np.float32), last=True)


class _ChannelStatistics:
    """Running sums that give each channel's DC offset and the covariance matrix."""

    def __init__(self, channel_count: int) -> None:
        self.count = 0
        self.sums = np.zeros(channel_count)
        self.products = np.zeros((channel_count, channel_count))

    def add_samples(self, samples: NDArray[np.float64]) -> None:
        self.count += len(samples)
        with limit_blas_threads():
            self.sums += np.ones(len(samples)) @ samples
            self.products += samples.T @ samples

    def compute_downmix(self) -> Downmix:
        means = self.sums / self.count
        covariance = self.products / self.count - np.outer(means, means)
        rms = np.sqrt(covariance.diagonal().clip(0))
        signs = np.zeros(len(rms))
        for channel in np.flatnonzero(rms > max(SILENT_RMS, DEAD_CHANNEL_RATIO * rms.max())):
            # A channel with inverted polarity would cancel the rest.
            signs[channel] = -1 if covariance[channel] @ signs < 0 else 1
        weights = np.stack([signs, signs], 1)
        active_channels = np.flatnonzero(signs)
        if len(active_channels) == 2:
            weights[active_channels] *= 2 * np.eye(2)
        if len(active_channels):
            weights *= TARGET_RMS / math.sqrt(signs @ covariance @ signs)
        return Downmix(means.astype(np.float32), weights.astype(np.float32))


def _zero_invalid_samples(block: AudioBlock) -> AudioBlock:
    """Return `block` itself if it is valid, and otherwise a copy with NaN and out-of-range samples set to 0."""
    valid = np.abs(block.samples) < MAX_SAMPLE_MAGNITUDE
    return block if valid.all() else AudioBlock(np.where(valid, block.samples, 0), block.sample_rate)


def open_audio(
    path: Path,
    start_s: float = 0.0,
    end_s: float | None = None,
    on_progress: ProgressCallback = ignore_progress,
    *,
    min_duration_s: float = MIN_DURATION_S,
) -> Audio:
    """Analyse `path` from `start_s` to `end_s`. Raise InputError if it is unreadable, silent, too short or too long."""
    decoder = AudioDecoder(path, start_s, math.inf if end_s is None else end_s)
    decoder.check_duration()
    statistics: dict[int, _ChannelStatistics] = {}
    tuning, has_invalid_samples, cached_blocks, decoded_bytes = TuningEstimator(), False, list[AudioBlock](), 0
    for raw_block in decoder:
        block = _zero_invalid_samples(raw_block)
        has_invalid_samples |= block is not raw_block
        decoded_bytes += block.samples.nbytes
        cached_blocks = [*cached_blocks, block] if decoded_bytes <= MAX_CACHED_BYTES else []
        samples, channel_count = block.samples.astype(np.float64), block.samples.shape[1]
        statistics.setdefault(channel_count, _ChannelStatistics(channel_count)).add_samples(samples)
        tuning.add_samples(samples, block.sample_rate)
        expected_s = max(decoder.position_s, min(decoder.end_s, decoder.header_duration_s or math.inf))
        on_progress(Progress("reading", (decoder.position_s - start_s) / (expected_s - start_s)))

    position_s = min(decoder.position_s, decoder.end_s)
    if not statistics:
        if start_s and position_s:
            raise InputError(
                f"The start time {format_time(start_s)} is past the end of the recording, "
                f"which lasts {format_time(position_s)}."
            )
        raise InputError("The file is damaged or unfinished: no sound could be decoded from it.")
    downmixes = {channel_count: sums.compute_downmix() for channel_count, sums in statistics.items()}
    if not any(downmix.weights.any() for downmix in downmixes.values()):
        raise InputError(
            "The file is damaged: its samples are not numbers." if has_invalid_samples else "The recording is silent."
        )
    if position_s - start_s < min_duration_s:
        raise InputError(f"The recording is too short to transcribe: it must last at least {min_duration_s} seconds.")

    warnings = []
    if decoder.header_duration_s and position_s < min(decoder.end_s, decoder.header_duration_s) - HEADER_TOLERANCE_S:
        warnings.append(
            f"The file is truncated or damaged: only {format_time(position_s)} of its "
            f"{format_time(decoder.header_duration_s)} could be read."
        )
    elif decoder.is_damaged:
        warnings.append("The file is truncated or damaged: the parts that could not be read were left out.")
    if has_invalid_samples:
        warnings.append("Some samples were not numbers (NaN or infinite) and were treated as silence.")
    if abs(cents := tuning.estimate_cents()) >= TUNING_WARNING_CENTS:
        warnings.append(
            f"The band is {abs(cents)} cents {'sharp' if cents > 0 else 'flat'}. The notes allow for that; "
            f"to play along, tune to A = {440 * 2 ** (cents / 1200):.0f} Hz."
        )
    return Audio(path, start_s, position_s, downmixes, tuple(warnings), cents, tuple(cached_blocks))
