"""Times each model through the library, the command line and REST, beside the stock library calls in the same run.

    python -m benchmarks.speed [--seconds 30 300 3000] [--models ...] [--ways ...] [--formats LIST] [--audio FILE]

Without --checkpoints the large networks have random weights, which cost the same time as trained ones.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import soundfile

from pianoscript import FORMATS
from pianoscript.inference.self_test import EXAMPLE_AUDIO
from tests.support.servers import ServiceHarness

INTERFACES = ("stock", "library", "command", "REST")
MAX_STOCK_DURATION_S = 600
"""The stock calls need about 16 GB an hour. For longer audio, their time is extrapolated."""
PEAK_FLOPS_SCRIPT = """
import json, time, torch
from pianoscript.models.device import select_device
compute, rates = select_device(), {}
for dtype in {torch.float32, compute.dtype}:
    matrix, times = torch.randn(2048, 2048, device=compute.device).to(dtype), []
    for _ in range(12):
        start_time = time.perf_counter()
        float((matrix @ matrix)[0, 0])
        times.append(time.perf_counter() - start_time)
    rates[str(dtype).removeprefix("torch.")] = 2 * 2048**3 / min(times)
print(json.dumps(rates))
"""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_mb: float
    output: str = ""


def measure_process(*arguments: object, **settings: str) -> Measurement:
    start_time = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | settings, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    return Measurement(
        time.perf_counter() - start_time, usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024), output
    )


def measure_rest_job(audio: Path, model: str, checkpoints: Path, formats: str) -> Measurement:
    """Time one job from upload to zip, after a warm-up job. The peak memory is the job process's (Linux only)."""
    settings = {"checkpoints": checkpoints, "device": "auto", "lease_s": 30}
    with tempfile.TemporaryDirectory() as temp_directory, ServiceHarness(Path(temp_directory), **settings) as service:
        server = service.start_server()
        service.wait_for_job(
            service.submit_job(EXAMPLE_AUDIO, model=model, formats=formats, end="6"), 600, status="done"
        )
        start_time = time.perf_counter()
        job_id = service.submit_job(audio, model=model, formats=formats)
        with service.http.stream("GET", f"/v1/jobs/{job_id}/events", timeout=None) as events:
            events.read()
        service.http.get(f"/v1/jobs/{job_id}/files.zip").raise_for_status()
        seconds, status = (
            time.perf_counter() - start_time,
            Path(f"/proc/{service.wait_for_job_process(server).pid}/status").read_text(),
        )
        return Measurement(seconds, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024)


def write_looped_audio(source: Path, seconds: int, target: Path) -> Path:
    samples, rate = soundfile.read(source, always_2d=True, dtype="float32")
    with soundfile.SoundFile(target, "w", rate, 2) as file:
        for start_sample in range(0, seconds * rate, len(samples)):
            file.write(samples[: seconds * rate - start_sample, [0, -1]])
    return target


def print_stages(stages: dict[str, dict], peak_flops: dict[str, float]) -> None:
    print(
        "\nPeak matrix multiplication throughput, GFLOP/s: "
        + ", ".join(f"{n} {rate / 1e9:.0f}" for n, rate in peak_flops.items())
    )
    print("Seconds in each stage of the library call, and each network's fraction of the peak at its precision.\n")
    print(f"| Stage | {' | '.join(stages)} |\n" + "|---" * (len(stages) + 1) + "|")
    for name in dict.fromkeys(name for run in stages.values() for name in run["seconds"]):
        stage_peak_flops, cells = peak_flops["float32"] if name == "Kong GRUs" else max(peak_flops.values()), []
        for run in stages.values():
            seconds, operations = run["seconds"].get(name), run["operations"].get(name)
            utilisation = f" ({operations / seconds / stage_peak_flops:.0%})" if operations else ""
            cells.append(f"{seconds:.1f}{utilisation}" if seconds else "")
        print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=int, nargs="+", default=[30, 300, 3000])
    parser.add_argument("--audio", type=Path, default=EXAMPLE_AUDIO, help="looped to each length")
    parser.add_argument("--checkpoints", type=Path)
    parser.add_argument("--models", nargs="+", default=["builtin", "piano", "keyboards"])
    parser.add_argument("--ways", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--formats", default=",".join(FORMATS))
    args, stages, stock_real_time_factor = parser.parse_args(), {}, None
    with tempfile.TemporaryDirectory() as temp_directory:
        checkpoints, output_directory = (
            args.checkpoints or Path(temp_directory, "checkpoints"),
            Path(temp_directory, "out"),
        )
        if not args.checkpoints:  # In its own process: a child's peak memory starts at its parent's.
            measure_process("-m", "tests.support.random_weights", checkpoints)
        peak_flops = json.loads(measure_process("-c", PEAK_FLOPS_SCRIPT).output)
        print("| Audio | Model | Way | Seconds | Times stock | Peak MB |\n|---|---|---|---|---|---|")
        for seconds in sorted(args.seconds):
            audio = write_looped_audio(args.audio, seconds, Path(temp_directory, "song.flac"))
            if "stock" in args.ways and seconds <= MAX_STOCK_DURATION_S:
                run = measure_process("-m", "benchmarks.stock", audio, checkpoints)
                stock_real_time_factor = float(run.output) / seconds
                print(
                    f"| {seconds} s | | stock calls | {float(run.output):.1f} | 1.0 | {run.peak_mb:.0f} |", flush=True
                )
            for model, interface in (
                (model, interface) for model in args.models for interface in args.ways if interface != "stock"
            ):
                if interface == "library":
                    run = measure_process(
                        "-m", "benchmarks.stages", audio, model, checkpoints, args.formats, output_directory
                    )
                    stages[f"`{model}`, {seconds} s"] = profile = json.loads(run.output)
                    run = Measurement(profile["total"], profile["peak_mb"])
                elif interface == "command":
                    command = [
                        "transcribe",
                        audio,
                        "--out",
                        output_directory,
                        "--model",
                        model,
                        "--formats",
                        args.formats,
                    ]
                    run = measure_process(
                        "-m", "pianoscript_service", *command, PIANOSCRIPT_CHECKPOINTS=str(checkpoints)
                    )
                else:
                    run = measure_rest_job(audio, model, checkpoints, args.formats)
                ratio = f"{stock_real_time_factor * seconds / run.seconds:.1f}" if stock_real_time_factor else ""
                print(
                    f"| {seconds} s | `{model}` | {interface} | {run.seconds:.1f} | {ratio} | {run.peak_mb:.0f} |",
                    flush=True,
                )
    if stages:
        print_stages(stages, peak_flops)


if __name__ == "__main__":
    main()
