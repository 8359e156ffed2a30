"""Measures the recall of song detection on generated services. Both boundaries must be within TOLERANCE_S.

python -m benchmarks.services MATERIAL [--services 6] [--songs DIRECTORY] [--talk FILE...]

The songs are generated unless --songs is given. Speech and applause come from MATERIAL unless --talk is given.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import torch

from pianoscript import Models, Options
from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.progress import ignore_progress
from pianoscript.evaluation.datasets import load_examples
from pianoscript.io.audio import open_audio
from pianoscript.pipeline import load_input
from pianoscript.training.augmentation import MixAugmenter
from pianoscript.training.datasets.assets import AssetLibrary
from pianoscript.training.synthesis.audio.effects import compute_frame_rms, normalize_level
from pianoscript.training.synthesis.audio.renderer import StemRenderer
from pianoscript.training.synthesis.multitrack import Stem, render_clip

TOLERANCE_S = 3
SPEECH_PROBABILITY = 0.7
"""The probability that speech follows the applause after a song."""


def generate_song(assets: AssetLibrary, rng: np.random.Generator) -> tuple[np.ndarray, float, float]:
    """Return the samples of a generated song, and its start and end in seconds."""
    while True:
        clip = render_clip(assets, f"service {rng.integers(1 << 40)}", rng.integers(30, 70))
        notes = [note for note in clip.band.first.notes if note.onset_s >= 0]
        if not notes or clip.backing_kind != "singing" or notes[-1].onset_s - notes[0].onset_s < 20:
            continue
        start_sample, end_sample = (
            round(time_s * SAMPLE_RATE) for time_s in (notes[0].onset_s, max(note.offset_s for note in notes))
        )
        stems = torch.from_numpy(clip.stems[:, start_sample:end_sample])[None]
        audio, active_stems = MixAugmenter(assets, stems.shape[2], torch.device("cpu")).mix(
            stems, int(rng.integers(1 << 40))
        )
        if active_stems[0, Stem.FIRST]:
            return audio[0].numpy(), 0, audio.shape[1] / SAMPLE_RATE


def locate_recorded_song(samples: np.ndarray) -> tuple[np.ndarray, float, float]:
    active_frames = np.flatnonzero(compute_frame_rms(samples, SAMPLE_RATE // 10) > 0.1)
    return samples, active_frames[0] / 10, active_frames[-1] / 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("material", type=Path)
    parser.add_argument("--services", type=int, default=6)
    parser.add_argument("--songs", type=Path)
    parser.add_argument("--talk", type=Path, nargs="*", default=[])
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    assets, models, rng = AssetLibrary.load(args.material), Models(), np.random.default_rng(args.seed)

    def load_samples(path: Path) -> np.ndarray:
        return normalize_level(np.concatenate(list(open_audio(path).iterate_blocks(SAMPLE_RATE))))

    recordings = [load_samples(example.audio_path) for example in load_examples(args.songs)] if args.songs else []
    speech_recordings = [load_samples(path) for path in args.talk]

    def make_interlude(duration_s: float) -> np.ndarray:
        renderer = StemRenderer(rng, assets, round(duration_s * SAMPLE_RATE), 0)
        if speech_recordings:
            samples = np.resize(speech_recordings[rng.integers(len(speech_recordings))], renderer.sample_count)
        else:
            samples = renderer.render_crowd() if duration_s < 10 else renderer.render_recording("speech", 3).wave
        return samples * rng.uniform(0.3, 1)

    correct_count = false_positive_count = song_count = 0
    for _ in range(args.services):
        segments, reference_ranges = [make_interlude(rng.uniform(10, 30))], []
        for _ in range(rng.integers(6, 9)):
            samples, start_s, end_s = (
                locate_recorded_song(recordings[rng.integers(len(recordings))])
                if recordings
                else generate_song(assets, rng)
            )
            offset_s = sum(map(len, segments)) / SAMPLE_RATE
            reference_ranges.append((offset_s + start_s, offset_s + end_s))
            segments += [samples, make_interlude(rng.uniform(5, 10))]
            speech = make_interlude(rng.uniform(10, 40))
            if rng.random() < SPEECH_PROBABILITY:
                segments.append(speech)
        with tempfile.TemporaryDirectory() as temp_directory:
            service = np.concatenate(segments)
            soundfile.write(path := Path(temp_directory, "service.flac"), service / np.abs(service).max(), SAMPLE_RATE)
            detected_ranges = [
                (song.start_s, song.end_s) for song in load_input(path, Options(), models, ignore_progress).songs
            ]
        missed_ranges = [
            song
            for song in reference_ranges
            if not any(np.abs(np.subtract(song, detected)).max() <= TOLERANCE_S for detected in detected_ranges)
        ]
        for start_s, end_s in missed_ranges:
            overlapping = [
                f"{lower_s:.0f} to {upper_s:.0f}"
                for lower_s, upper_s in detected_ranges
                if lower_s < end_s and upper_s > start_s
            ]
            print(
                f"The song from {start_s:.0f} to {end_s:.0f} s was detected as: {', '.join(overlapping) or 'nothing'}"
            )
        correct_count, song_count = (
            correct_count + len(reference_ranges) - len(missed_ranges),
            song_count + len(reference_ranges),
        )
        false_positive_count += sum(
            not any(lower_s < end_s and upper_s > start_s for start_s, end_s in reference_ranges)
            for lower_s, upper_s in detected_ranges
        )
    print(
        f"{correct_count} of {song_count} songs detected ({correct_count / song_count:.0%}); "
        f"{false_positive_count} false positives."
    )


if __name__ == "__main__":
    main()
