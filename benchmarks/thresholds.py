"""Sweeps the built-in decoder's thresholds over generated validation clips.

python -m benchmarks.thresholds MATERIAL [--clips 300] [--weights FILE]
"""

import argparse
from itertools import product
from pathlib import Path

import torch

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.performance import Note
from pianoscript.evaluation.metrics import MatchCounts, count_matches
from pianoscript.inference.builtin.postprocessing import FRAME_S, BandPostprocessor
from pianoscript.inference.builtin.predictor import BUILTIN_WEIGHTS_PATH, BuiltinPredictor
from pianoscript.inference.notes import OnsetThresholds
from pianoscript.models.device import select_device
from pianoscript.training.augmentation import MixAugmenter
from pianoscript.training.builtin.clips import CLIP_SAMPLES
from pianoscript.training.datasets.assets import AssetLibrary
from pianoscript.training.synthesis.multitrack import render_clip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("material", type=Path)
    parser.add_argument("--clips", type=int, default=300)
    parser.add_argument("--weights", type=Path, default=BUILTIN_WEIGHTS_PATH)
    args = parser.parse_args()
    assets, predictor = AssetLibrary.load(args.material), BuiltinPredictor(select_device(), args.weights)
    augmenter, margin_s, clips = (
        MixAugmenter(assets, CLIP_SAMPLES, torch.device("cpu")),
        predictor.core.start * FRAME_S,
        [],
    )

    def crop_to_core(notes: list[Note]) -> list[Note]:
        shifted_notes = [
            Note(n.part, n.onset_s - margin_s, n.offset_s - margin_s, n.pitch, 80, n.instrument) for n in notes
        ]
        return [note for note in shifted_notes if 0 <= note.onset_s < len(predictor.core) * FRAME_S]

    for clip_index in range(args.clips):
        clip = render_clip(assets, f"validation {clip_index}", CLIP_SAMPLES / SAMPLE_RATE)
        audio, active_stems = augmenter.mix(torch.from_numpy(clip.stems)[None], clip_index)
        with torch.inference_mode():
            activations = predictor.compute_activations(audio, 0)
        reference_hits = [hit for hit in clip.band.drums if hit.pitch and active_stems[0, 3]]
        clips.append(
            (activations, crop_to_core(clip.get_pitched_notes(active_stems[0].tolist())), crop_to_core(reference_hits))
        )

    print("| Onset, hit | Re-strike | Overtone | F1 | Precision | Organ recall | Repeats | Harmonics | Drum F1 |")
    print("|---" * 9 + "|")
    for onset, (restrike, overtone) in product((0.2, 0.25, 0.3, 0.35, 0.4, 0.45), ((0, 0), (0.1, 0.05), (0.2, 0.1))):
        note_counts, hit_counts, thresholds = (
            MatchCounts(),
            MatchCounts(),
            OnsetThresholds(onset, onset + restrike, onset + overtone),
        )
        for activations, reference_notes, reference_hits in clips:
            decoder = BandPostprocessor(thresholds, onset)
            decoder.feed(activations)
            predictions = decoder.finish()
            note_counts, hit_counts = (
                note_counts + count_matches(reference_notes, predictions.keys + predictions.bass),
                hit_counts + count_matches(reference_hits, predictions.drums),
            )
        metric_names = ("F1", "Precision", "Organ recall", "Excess repeats per 100", "Excess harmonics per 100")
        cells = [
            *vars(thresholds).values(),
            *(note_counts.compute_metrics()[name] for name in metric_names),
            hit_counts.compute_metrics()["F1"],
        ]
        print("| " + " | ".join(f"{cell:.3f}" for cell in cells) + " |")


if __name__ == "__main__":
    main()
