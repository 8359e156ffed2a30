"""Times one library call by stage: python -m benchmarks.stages AUDIO MODEL CHECKPOINTS FORMATS OUT

Prints JSON: the seconds in each stage, and the floating-point operations of each network's products. The bass
line is predicted while the large networks run, so the stages can add up to more than the whole.
"""

import json
import resource
import sys
import threading
import time
from collections import Counter, defaultdict
from functools import wraps
from itertools import chain

PROCESS_START_TIME = time.perf_counter()


def compute_union_duration_s(intervals) -> float:
    """Return the length of the union of `intervals`, which are (start, end) pairs that may overlap."""
    total = latest_end_time = 0
    for start_time, end_time in sorted(intervals):
        total, latest_end_time = (
            total + max(0, end_time - max(start_time, latest_end_time)),
            max(latest_end_time, end_time),
        )
    return total


def main(audio: str, model: str, checkpoints: str, formats: str, output_directory: str) -> None:
    import pianoscript
    from pianoscript.models.runtime import prepare_torch

    prepare_torch()
    from pianoscript.inference.builtin.predictor import BuiltinPredictor

    networks = {"built-in network": (BuiltinPredictor, "compute_activations")}
    if model != "builtin":
        from pianoscript.models.kong.network import KongNetwork

        networks |= {
            "Kong convolutions": (KongNetwork, "extract_features"),
            "Kong GRUs": (KongNetwork, "predict_activations"),
        }
    if model == "keyboards":
        from pianoscript.models.separation import DemucsSeparator

        networks["Demucs"] = DemucsSeparator, "separate"
    seconds, window_counts, sample_calls = Counter({"imports": time.perf_counter() - PROCESS_START_TIME}), Counter(), {}
    calls, lock = defaultdict(list), threading.Lock()

    def add_timing(name, method):
        @wraps(method)
        def call_method(network, batch, **options):
            start_time = time.perf_counter()
            result = method(network, batch, **options)
            with lock:
                calls[name].append((start_time, time.perf_counter()))
                window_counts[name] += len(batch)
                sample_calls.setdefault(name, (method, network, batch[:1].clone(), options))
            return result

        return call_method

    for name, (network_class, method) in networks.items():
        setattr(network_class, method, add_timing(name, getattr(network_class, method)))
    stage, stage_start_time = "reading", time.perf_counter()

    def on_progress(progress: pianoscript.Progress) -> None:
        nonlocal stage, stage_start_time
        now = time.perf_counter()
        seconds[stage] += now - stage_start_time
        stage, stage_start_time = progress.stage, now

    options, models = pianoscript.Options(model=model), pianoscript.Models(checkpoints)
    result = pianoscript.transcribe(audio, options, models=models, on_progress=on_progress)
    pianoscript.write(result, output_directory, formats.split(","), on_progress)
    total, peak_rss = time.perf_counter() - PROCESS_START_TIME, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds.update({name: compute_union_duration_s(intervals) for name, intervals in calls.items()})
    seconds["resampling and note decoding"] = seconds.pop("listening") - compute_union_duration_s(
        chain(*calls.values())
    )

    import torch
    from torch.utils.flop_counter import FlopCounterMode

    operations, torch.backends.mkldnn.enabled = {}, False  # Its fused kernels would hide their products.
    for name, (method, network, window, options) in sample_calls.items():
        with torch.inference_mode(), FlopCounterMode(display=False) as flop_counter:
            method(network, window, **options)
        operations[name] = flop_counter.get_total_flops() * window_counts[name]
    print(
        json.dumps(
            {
                "total": total,
                "peak_mb": peak_rss / (1024**2 if sys.platform == "darwin" else 1024),
                "seconds": seconds,
                "operations": operations,
            }
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
