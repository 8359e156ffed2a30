"""Times inference in a warmed-up process, like a worker after its first job, beside the stock calls.

python -m benchmarks.warm AUDIO CHECKPOINTS [--device cuda] [--no-stock]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pianoscript.inference.model_selection import Models
from pianoscript.io.audio import open_audio
from pianoscript.models.runtime import prepare_torch


def measure_median_s(function: Callable[[], object], repeat_count: int) -> float:
    """Return the median of `repeat_count` calls. `function` must synchronise by copying its results to the host."""
    times_s = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        times_s.append(time.perf_counter() - start_time)
    return sorted(times_s)[repeat_count // 2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("audio", type=Path)
    parser.add_argument("checkpoints", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--no-stock", action="store_true")
    args = parser.parse_args()
    prepare_torch()
    models, audio = Models(args.checkpoints, device=args.device), open_audio(args.audio)
    cases = {f"`{name}`": (partial(models.run_inference, audio, name), 3) for name in ("builtin", "piano", "keyboards")}
    if not args.no_stock:
        from benchmarks.stock import StockPipeline

        stock = StockPipeline(args.checkpoints, models.device)
        mix = stock.load_audio(args.audio)
        stock.transcribe(mix[:, : 20 * 44100])
    for warm_up, _ in cases.values():
        warm_up()
    cases["Reading the file, before any of these"] = partial(open_audio, args.audio), 3
    if not args.no_stock:
        cases["Stock calls"] = partial(stock.transcribe, mix), 1
    print(f"| {audio.end_s:.0f} s on {models.device} | Seconds | Times real time |\n|---|---|---|")
    for name, (function, repeat_count) in cases.items():
        elapsed_s = measure_median_s(function, repeat_count)
        print(f"| {name} | {elapsed_s:.3f} | {audio.end_s / elapsed_s:.0f} |", flush=True)


if __name__ == "__main__":
    main()
