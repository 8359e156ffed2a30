"""Classifies the style of a recording's drumming over time. Times are in seconds from the start of the recording."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

from pianoscript.analysis.groove.clips import extract_hit_clips
from pianoscript.analysis.groove.feel import predict_feel, predict_styles_from_hits
from pianoscript.analysis.groove.model import ClassifiedClip, Groove
from pianoscript.analysis.groove.styles import GOSPEL_CAVEAT, select_top_styles
from pianoscript.analysis.model import Timing
from pianoscript.core.errors import InputError
from pianoscript.core.options import Options
from pianoscript.core.performance import Meter, TimeRange
from pianoscript.core.progress import ProgressCallback, ignore_progress
from pianoscript.drums.groove.sections import segment_sections
from pianoscript.inference.model_selection import Models
from pianoscript.io.audio import open_audio
from pianoscript.io.midi_file import is_midi
from pianoscript.pipeline import transcribe
from pianoscript.serialization.reader import is_json_document

MIN_HIT_COUNT = 8
"""With no usable clip and fewer hits than this, the error says that the recording has no drums."""
AUDIO_CAVEAT = "On new performances under a band, the first style was right for {:.0%} of two-bar clips."


def style(
    path: str | Path,
    options: Options | None = None,
    *,
    models: Models | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> Groove:
    """Classify the file at `path`, in any format of `transcribe`. Raise InputError if it lacks two drummed bars."""
    # The built-in network detects the drums and the beat for every model, so no other is run.
    path, options = Path(path), replace(options or Options(), model="builtin", separate=False)
    transcription = transcribe(path, options, models=models, on_progress=on_progress)
    performance = transcription.performance
    songs = [
        (song.analysis.timing, song_clips)
        for song in transcription.songs
        if song.analysis and (song_clips := extract_hit_clips(song.performance, song.analysis.timing))
    ]
    if not songs:
        if sum(note.part == "drums" for note in performance.notes) < MIN_HIT_COUNT:
            raise InputError("No drums were heard, so there is no style to name.")
        raise InputError("No steady drumming was heard: a style needs at least two whole bars of it.")

    clips = [(clip, timing.grid) for timing, song_clips in songs for clip in song_clips]
    if has_audio := not (is_json_document(path) or is_midi(path)):
        from pianoscript.drums.groove.predictor import load_style_model  # Other input needs no torch.

        model = load_style_model()
        probabilities, neighbours = model.predict_styles(open_audio(path, options.start_s, options.end_s), clips)
        caveat = AUDIO_CAVEAT.format(model.accuracy)
    else:
        scores = predict_styles_from_hits([clip for clip, _ in clips]) + 1e-12
        probabilities, neighbours = scores / scores.sum(1, keepdims=True), [[] for _ in clips]
        caveat = "With no sound to listen to, a smaller model judged the hits alone."
    spans = [
        TimeRange(round(max(performance.start_s, clip.start_s), 3), round(min(performance.end_s, clip.end_s), 3))
        for clip, _ in clips
    ]
    sections = []
    for first, end in pairwise(accumulate((len(song_clips) for _, song_clips in songs), initial=0)):
        sections += segment_sections(spans[first:end], probabilities[first:end])
    return Groove(
        title=transcription.title,
        start_s=performance.start_s,
        end_s=performance.end_s,
        heard_from="audio" if has_audio else "hits",
        styles=select_top_styles(probabilities.mean(0)),
        feel=predict_feel(transcription.songs[0].performance, transcription.analysis),
        sections=tuple(sections),
        clips=tuple(
            ClassifiedClip(span.start_s, span.end_s, select_top_styles(clip_probabilities), tuple(clip_neighbours))
            for span, clip_probabilities, clip_neighbours in zip(spans, probabilities, neighbours, strict=True)
        ),
        caveat=f"{caveat} {GOSPEL_CAVEAT}",
        warnings=(*performance.warnings, *_get_meter_warnings([timing for timing, _ in songs])),
    )


def _get_meter_warnings(timings: Sequence[Timing]) -> list[str]:
    unusual_meters = (str(timing.meter) for timing in timings if timing.meter not in (Meter(4, 4), Meter(2, 4)))
    if not (meters := " and ".join(dict.fromkeys(unusual_meters))):
        return []
    return [f"The drums play in {meters}, and the dataset is nearly all in 4/4: trust these styles less."]
