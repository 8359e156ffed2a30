"""Runs inference over a recording in overlapping chunks, and merges their predictions into one Performance.

Predictions are timed in seconds of the retuned audio. The Performance is timed in seconds of the file, to 1 ms.
"""

from functools import partial
from itertools import islice

import torch

from pianoscript.core.performance import Note, Pedal, Performance, PulsePeak, TimeRange, VoiceSegment, sort_notes
from pianoscript.core.progress import Progress, ProgressCallback, ignore_progress
from pianoscript.inference.chunk_cache import ChunkCache
from pianoscript.inference.notes import MIN_NOTE_DURATION_S
from pianoscript.inference.predictions import Predictions, merge_predictions
from pianoscript.inference.routing import ModelBundle, predict_notes
from pianoscript.io.audio import Audio
from pianoscript.models.windows import SlidingWindows

CHUNK_DURATION_S = 180
CHUNK_OVERLAP_S = 6


def run_inference(
    audio: Audio, bundle: ModelBundle, on_progress: ProgressCallback = ignore_progress, cache: ChunkCache | None = None
) -> Performance:
    """Transcribe `audio` in equal chunks of about CHUNK_DURATION_S. `cache` is used only if there are several."""
    duration_s, sample_rate = (audio.end_s - audio.start_s) * audio.resample_ratio, bundle.sample_rate
    chunk_count = max(1, round(duration_s / CHUNK_DURATION_S))
    sample_count, overlap = round(duration_s * sample_rate), CHUNK_OVERLAP_S * sample_rate
    hop = sample_count if chunk_count == 1 else -((overlap - sample_count) // chunk_count)

    def report_progress(index: int, fraction: float) -> None:
        on_progress(Progress("listening", (index + fraction) / chunk_count))

    report_progress(0, 0)
    blocks = map(torch.from_numpy, audio.iterate_blocks(sample_rate, stereo=bundle.separator is not None))
    batches = SlidingWindows(min(sample_count, hop + overlap), hop).split_stream(blocks)
    merged = Predictions()
    for index, batch in enumerate(islice(batches, chunk_count)):
        chunk, start_s = batch[0, : sample_count - index * hop].contiguous(), index * hop / sample_rate
        predict = partial(predict_notes, chunk, bundle, partial(report_progress, index))
        predictions = cache.get_or_compute(chunk.numpy().data, predict) if cache and chunk_count > 1 else predict()
        if index == 0:
            merged = predictions
        else:
            merged = merge_predictions(merged, predictions.shift_times(start_s), start_s + CHUNK_OVERLAP_S / 2)
        report_progress(index, 1)
    return _build_performance(merged.select_before(duration_s - MIN_NOTE_DURATION_S), audio, bundle.model)


def _build_performance(predictions: Predictions, audio: Audio, model: str) -> Performance:
    resample_ratio = audio.resample_ratio

    def to_file_s(time_s: float) -> float:
        return round(min(audio.start_s + time_s / resample_ratio, audio.end_s), 3)

    notes = [
        Note(
            n.part,
            to_file_s(n.onset_s),
            to_file_s(n.offset_s),
            n.pitch,
            n.velocity,
            n.instrument,
            round(n.confidence, 3),
        )
        for n in (*predictions.keys, *predictions.bass, *predictions.drums)
    ]
    return Performance(
        model=model,
        start_s=to_file_s(0),
        end_s=round(audio.end_s, 3),
        notes=sort_notes(notes),
        pedals=tuple(Pedal(to_file_s(pedal.down_s), to_file_s(pedal.up_s)) for pedal in predictions.pedals),
        pulse=tuple(PulsePeak(to_file_s(p.time_s), round(p.beat, 3), round(p.downbeat, 3)) for p in predictions.pulse),
        voices=tuple(VoiceSegment(v.kind, to_file_s(v.start_s), to_file_s(v.end_s)) for v in predictions.voices),
        tonal_ranges=tuple(TimeRange(to_file_s(r.start_s), to_file_s(r.end_s)) for r in predictions.tonal_ranges),
        warnings=audio.warnings,
    )
