"""Routes the mix and the stems of one chunk to the networks. Times are in seconds from the chunk's first sample."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import soxr
import torch
from torch import Tensor

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.inference.builtin.predictor import BuiltinPredictor
from pianoscript.inference.notes import remove_bass_duplicates
from pianoscript.inference.predictions import Predictions
from pianoscript.inference.predictor import InferenceStream, Predictor
from pianoscript.inference.tones import find_tonal_ranges
from pianoscript.models.stems import SEPARATION_SAMPLE_RATE, Separator

BLOCK_DURATION_S = 4
"""The audio that is fed to a stream between progress reports."""
MIN_SKIPPED_S, CONTEXT_S = 12, 4
"""The large networks skip a gap of MIN_SKIPPED_S with no steady tone, and no built-in note, within CONTEXT_S."""
MIX_PROGRESS, STREAM_END_PROGRESS = 0.1, 0.95
"""With a large network: the progress after the built-in pass, and when only buffered windows remain."""


@dataclass(frozen=True)
class ModelBundle:
    """The loaded networks of one model."""

    model: str
    builtin: BuiltinPredictor
    """Predicts the drums, the pulse and the bass line for every model."""
    keyboard: Predictor
    separator: Separator | None = None

    @property
    def sample_rate(self) -> int:
        """The sample rate of its input, which is stereo if there is a separator and otherwise mono."""
        return SEPARATION_SAMPLE_RATE if self.separator else SAMPLE_RATE


def predict_notes(chunk: Tensor, bundle: ModelBundle, on_fraction: Callable[[float], None]) -> Predictions:
    """Run the networks of `bundle` over `chunk`, calling `on_fraction` with the progress from 0 to 1."""
    sample_rate, separator = bundle.sample_rate, bundle.separator
    mix = torch.from_numpy(soxr.resample(chunk.mean(1).numpy(), sample_rate, SAMPLE_RATE)) if separator else chunk
    is_single_pass = bundle.keyboard is bundle.builtin and not separator
    mix_progress = 1 if is_single_pass else MIX_PROGRESS
    mix_stream, blocks = bundle.builtin.create_stream(), mix.split(BLOCK_DURATION_S * SAMPLE_RATE)
    for index, block in enumerate(blocks):
        mix_stream.feed(block)
        on_fraction(mix_progress * index / len(blocks))
    from_mix = replace(mix_stream.finish(), tonal_ranges=find_tonal_ranges(mix))
    if is_single_pass:
        return from_mix

    merged = replace(from_mix, keys=[], held=[], pedals=[], bass=[] if separator else from_mix.bass)
    for start_s, end_s in _find_music_ranges(from_mix, len(mix) / SAMPLE_RATE):
        streams: list[InferenceStream] = [
            bundle.keyboard.create_stream(),
            *([bundle.builtin.create_bass_stream()] if separator else []),
        ]
        fed_count, sample_count = 0, round((end_s - start_s) * SAMPLE_RATE)
        for signals in _iterate_signals(chunk[round(start_s * sample_rate) : round(end_s * sample_rate)], separator):
            for stream, signal in zip(streams, signals[: sample_count - fed_count].T, strict=True):
                stream.feed(signal)
            fed_count = min(sample_count, fed_count + len(signals))
            on_fraction(
                mix_progress + (STREAM_END_PROGRESS - mix_progress) * (start_s * SAMPLE_RATE + fed_count) / len(mix)
            )
        keyboard, bass = streams[0].finish(), streams[1].finish().bass if separator else []
        predictions = Predictions(keyboard.keys, bass, pedals=keyboard.pedals, held=keyboard.held)
        merged += predictions.select_before(end_s - start_s).shift_times(start_s)
    if bundle.keyboard is bundle.builtin:
        return merged
    # Kong's network has no bass output, so it reports the bass player's notes as keys.
    return replace(merged, keys=remove_bass_duplicates(merged.keys, merged.bass))


def _find_music_ranges(from_mix: Predictions, duration_s: float) -> list[tuple[float, float]]:
    """Return the (start_s, end_s) ranges that remain when the long gaps between tones and notes are removed."""
    music = [(note.onset_s, note.offset_s) for note in (*from_mix.keys, *from_mix.held, *from_mix.bass)]
    music += [(tonal.start_s, tonal.end_s) for tonal in from_mix.tonal_ranges]
    ranges, start_s, gap_start_s = [], 0.0, 0.0
    for onset_s, offset_s in sorted((first_s - CONTEXT_S, last_s + CONTEXT_S) for first_s, last_s in music):
        if onset_s - gap_start_s >= MIN_SKIPPED_S:
            ranges.append((start_s, gap_start_s))
            start_s = onset_s
        gap_start_s = max(gap_start_s, offset_s)
    ranges.append((start_s, gap_start_s if duration_s - gap_start_s >= MIN_SKIPPED_S else duration_s))
    return [(start_s, end_s) for start_s, end_s in ranges if end_s > start_s]


def _iterate_signals(samples: Tensor, separator: Separator | None) -> Iterator[Tensor]:
    """Yield 16 kHz blocks shaped (sample, stream): the mix alone, or the keys stem and the bass stem."""
    if separator is None:
        yield from samples[:, None].split(BLOCK_DURATION_S * SAMPLE_RATE)
        return
    resampler = soxr.ResampleStream(SEPARATION_SAMPLE_RATE, SAMPLE_RATE, 2)
    for stems in separator(samples.split(BLOCK_DURATION_S * SEPARATION_SAMPLE_RATE)):
        yield torch.from_numpy(resampler.resample_chunk(torch.stack([stems.keys, stems.bass], 1).numpy()))
    yield torch.from_numpy(resampler.resample_chunk(np.zeros((0, 2), np.float32), last=True))
