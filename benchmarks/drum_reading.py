"""Measures recognition accuracy on drum bars engraved by MuseScore 3, whose style and font are not in training.

python -m benchmarks.drum_reading OUT [--seed 2000] [--bars 400] [--weights reader.onnx]

Half of the bars are engraved alone and trimmed; the rest are cut out of full pages. Half of each kind leave the beams
to MuseScore. OUT receives the images and misread.txt.
"""

import argparse
import json
import re
import subprocess
import time
from collections import Counter
from difflib import SequenceMatcher
from pathlib import Path
from random import Random
from xml.etree.ElementTree import parse

from PIL import Image, ImageOps

from pianoscript import InputError
from pianoscript.drums.omr import reader
from pianoscript.models.drums.omr.session import WEIGHTS
from pianoscript.theory.drum_bar import compute_onsets
from pianoscript.theory.drum_kit import DRUMS
from pianoscript.training.drums.omr.augmentation import degrade_image, warp_image
from pianoscript.training.drums.omr.bars import COMMON_DRUMS, sample_meter
from pianoscript.training.drums.omr.musicxml import build_random_score, sample_measure

DPI, STAFF_SPACE_PX = 300, 300 * 1.764 / 25.4
POSITION_UNITS_PER_PIXEL = 12
"""The coordinate scale of MuseScore's .mpos files."""
BARS_PER_PAGE = 10


def engrave_scores(output_directory: Path, seed: int, bar_count: int) -> dict[str, list]:
    """Return the measures of each score by name. Render the scores that `output_directory` lacks in one process."""
    random, scores, jobs = Random(seed), {}, []
    for index, measure_count in enumerate([1] * (bar_count // 2) + [BARS_PER_PAGE] * (bar_count // 2 // BARS_PER_PAGE)):
        name, meter = f"{seed}-{bar_count}-{index}", sample_meter(random)
        scores[name] = [sample_measure(random, meter, number + 1) for number in range(measure_count)]
        text = build_random_score(random, scores[name], meter)
        if index % 2:
            text = re.sub(r"<beam .*?</beam>", "", text)
        (source := output_directory / f"{name}.musicxml").write_text(text, encoding="utf-8")
        if not source.with_suffix(".mpos").exists():
            jobs.append({"in": str(source), "out": [str(source.with_suffix(suffix)) for suffix in (".png", ".mpos")]})
    if jobs:
        (output_directory / "jobs.json").write_text(json.dumps(jobs))
        environment = {
            "QT_QPA_PLATFORM": "offscreen",
            "HOME": str(output_directory),
            "XDG_RUNTIME_DIR": str(output_directory),
            "PATH": "/usr/bin",
        }
        command = ["musescore3", "-r", str(DPI), "-j", output_directory / "jobs.json"]
        subprocess.run(command, env=environment, check=True, capture_output=True)
    return scores


def crop_bars(random: Random, output_directory: Path, name: str) -> list[Image.Image]:
    boxes, pages = list(parse(output_directory / f"{name}.mpos").iter("element")), {}
    for path in output_directory.glob(f"{name}-*.png"):
        pages[int(path.stem.rpartition("-")[2]) - 1] = ImageOps.invert(Image.open(path).getchannel("A"))
    if len(boxes) == 1:
        trimmed = pages[0].crop(ImageOps.invert(pages[0]).getbbox())
        return [ImageOps.expand(trimmed, random.choice([0, 10, 40, 120]), 255)]
    images = []
    for box in boxes:
        x, y, width, height = (float(box.get(side)) / POSITION_UNITS_PER_PIXEL for side in ("x", "y", "sx", "sy"))
        left, right, above, below = (
            STAFF_SPACE_PX * random.uniform(*span) for span in ((0, 1), (0, 1), (6.5, 8), (5, 6.5))
        )
        images.append(pages[int(box.get("page"))].crop((x - left, y - above, x + width + right, y + height + below)))
    return images


def make_variants(random: Random, image: Image.Image) -> dict[str, Image.Image]:
    """Return `image` resampled to 90 to 300 dpi ("clean"), and degraded at 120 to 300 dpi ("degraded")."""
    scales = random.uniform(0.3, 1), random.uniform(0.4, 1)
    clean, photo = (
        source.resize((round(source.width * scale), round(source.height * scale)), Image.Resampling.LANCZOS)
        for source, scale in zip((image, warp_image(random, image)), scales, strict=True)
    )
    return {"clean": clean, "degraded": degrade_image(random, photo, STAFF_SPACE_PX * scales[1])}


def update_counts(counts: Counter, reference: tuple, predicted: tuple) -> None:
    """Add one bar to `counts`. Strokes are paired by index if the lengths are equal, else by sequence alignment."""
    common = all(drum in COMMON_DRUMS for stroke in reference for drum in stroke.drums)
    counts.update(
        {
            "bars": 1,
            "exact": reference == predicted,
            "common": common,
            "common exact": common and reference == predicted,
        }
    )
    counts.update({"strokes": max(len(reference), len(predicted)), "rejected": not predicted})
    pairs = list(zip(reference, predicted, strict=False))
    if len(reference) != len(predicted):
        opcodes = SequenceMatcher(None, reference, predicted, autojunk=False).get_opcodes()
        pairs = [
            pair for _, i1, i2, j1, j2 in opcodes for pair in zip(reference[i1:i2], predicted[j1:j2], strict=False)
        ]
    counts["durations"] += sum(expected.duration == actual.duration for expected, actual in pairs)
    counts.update((drum, "reference") for stroke in reference for drum in stroke.drums)
    counts.update((drum, "predicted") for stroke in predicted for drum in stroke.drums)
    counts.update((drum, "matched") for expected, actual in pairs for drum in expected.drums if drum in actual.drums)


def print_report(results: dict[str, Counter]) -> None:
    def print_row(label: str, format_cell) -> None:
        print(f"| {label} | " + " | ".join(format_cell(counts) for counts in results.values()) + " |")

    print("| | " + " | ".join(results) + " |\n" + "|---" * (1 + len(results)) + "|")
    print_row("Bars exactly right", lambda counts: f"{counts['exact'] / counts['bars']:.1%} of {counts['bars']}")
    print_row(
        "With only the eight commonest drums",
        lambda counts: f"{counts['common exact'] / counts['common']:.1%} of {counts['common']}",
    )
    print_row("Bars rejected", lambda counts: str(counts["rejected"]))
    print_row("Durations right", lambda counts: f"{counts['durations'] / counts['strokes']:.1%}")
    for drum in DRUMS:
        print_row(
            f"F1 of `{drum}`",
            lambda counts, d=drum: (
                f"{2 * counts[d, 'matched'] / max(1, counts[d, 'reference'] + counts[d, 'predicted']):.3f}"
            ),
        )
    print_row("CPU time a bar", lambda counts: f"{1000 * counts['seconds'] / counts['bars']:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=lambda text: Path(text).resolve())
    parser.add_argument("--seed", type=int, default=2000)
    parser.add_argument("--bars", type=int, default=400)
    parser.add_argument("--weights", type=Path, default=WEIGHTS)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    results, error_lines = {"clean": Counter(), "degraded": Counter()}, []
    for name, measures in engrave_scores(args.out, args.seed, args.bars).items():
        random = Random(name)
        for index, (measure, crop) in enumerate(zip(measures, crop_bars(random, args.out, name), strict=True)):
            for variant, image in make_variants(random, crop).items():
                image.save(path := args.out / f"{variant}-{name}-{index}.png", compress_level=1)
                start_time = time.process_time()
                try:
                    predicted = reader.read(path, weights=args.weights)
                except InputError:
                    predicted = ()
                results[variant]["seconds"] += time.process_time() - start_time
                update_counts(results[variant], measure.bar, predicted)
                if predicted != measure.bar:
                    expected, actual = (
                        set(zip(compute_onsets(bar), bar, strict=False)) for bar in (measure.bar, predicted)
                    )
                    first_differences = [
                        min(difference, default=None, key=lambda pair: pair[0])
                        for difference in (expected - actual, actual - expected)
                    ]
                    error_lines.append(f"{path.name}\t{first_differences[0]}\t{first_differences[1]}\n")
    (args.out / "misread.txt").write_text("".join(error_lines))
    print_report(results)


if __name__ == "__main__":
    main()
