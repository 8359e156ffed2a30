"""Measures a real `pianoscript serve` on loopback: python -m benchmarks.service"""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

import pianoscript
from benchmarks.speed import write_looped_audio
from pianoscript.inference.self_test import EXAMPLE_AUDIO
from pianoscript.training.synthesis.composition.song import compose_song
from tests.support.music import save_midi
from tests.support.servers import ServiceHarness, kill_process_tree, wait_until

UPLOAD_COUNT, CLIENT_COUNT = 200, 20


def measure_duration_s(action) -> float:
    start_time = time.perf_counter()
    action()
    return time.perf_counter() - start_time


def measure_overhead(service: ServiceHarness, song: Path) -> str:
    models = pianoscript.Models()

    def run_library() -> None:
        pianoscript.write(pianoscript.transcribe(song, models=models), service.directory / "out")

    def run_service() -> None:
        job_id = service.submit_job(song)
        service.http.get(f"/v1/jobs/{job_id}/events")
        service.http.get(f"/v1/jobs/{job_id}/files.zip").raise_for_status()

    pairs = [(measure_duration_s(run_library), measure_duration_s(run_service)) for _ in range(4)][1:]
    library_s, service_s = (statistics.median(column) for column in zip(*pairs, strict=True))
    return f"{service_s:.2f} s against the library's {library_s:.2f} s: {service_s - library_s:+.2f} s"


def measure_correction(service: ServiceHarness, piece: Path) -> str:
    job_id = service.wait_for_job(service.submit_job(piece), status="done")["id"]

    def transpose_job(semitones: int) -> None:
        service.http.post(f"/v1/jobs/{job_id}/corrections", json={"transpose": semitones}).raise_for_status()
        service.http.get(f"/v1/jobs/{job_id}/files/score.musicxml").raise_for_status()

    first_s, *later_times_s = (
        measure_duration_s(lambda semitones=semitones: transpose_job(semitones)) for semitones in range(1, 5)
    )
    return f"{statistics.median(later_times_s):.1f} s; the first since start-up, {first_s:.1f} s"


def measure_burst(service: ServiceHarness, clip: Path) -> str:
    start_time = time.perf_counter()
    with ThreadPoolExecutor(CLIENT_COUNT) as clients:
        job_ids = list(clients.map(lambda _: service.submit_job(clip, formats="json"), range(UPLOAD_COUNT)))
    accepted_s = time.perf_counter() - start_time
    done_count = sum(service.wait_for_job(job_id, 600, status="done")["status"] == "done" for job_id in set(job_ids))
    return f"accepted in {accepted_s:.1f} s; {done_count} done after {time.perf_counter() - start_time:.0f} s"


def measure_status_latency(service: ServiceHarness, song: Path) -> str:
    job_id, latencies_s = service.submit_job(song), []
    while (status := service.get_job(job_id)["status"]) != "done":
        if status == "running":
            latencies_s.append(measure_duration_s(lambda: service.get_job(job_id)))
        time.sleep(0.02)
    return f"{1000 * statistics.quantiles(latencies_s, n=20)[-1]:.1f} ms over {len(latencies_s)} reads"


def measure_cancellation(service: ServiceHarness, song: Path) -> str:
    job_id = service.submit_job(song)
    service.wait_for_job(job_id, stage="listening")

    def cancel_job() -> None:
        service.http.post(f"/v1/jobs/{job_id}/cancel")
        wait_until(lambda: not service.wait_until_ready()["workers"][0]["busy"])

    return f"{measure_duration_s(cancel_job):.2f} s"


def measure_upload_memory(service: ServiceHarness, server: psutil.Process) -> str:
    with (path := service.directory / "big.bin").open("wb") as file:
        file.truncate(1 << 30)
    initial_rss = peak_rss = server.memory_info().rss
    with ThreadPoolExecutor() as client:
        upload = client.submit(measure_duration_s, lambda: service.submit_job(path))
        while not upload.done():
            peak_rss = max(peak_rss, server.memory_info().rss)
            time.sleep(0.02)
    return f"{initial_rss >> 20} MB before, {peak_rss >> 20} MB at most; {upload.result():.1f} s"


def measure_recovery(service: ServiceHarness, server: psutil.Process, song: Path) -> str:
    job_id = service.submit_job(song)
    first_start = service.wait_for_job(job_id, stage="listening")["started_at"]
    kill_process_tree(server)

    def restart_server() -> None:
        service.start_server()
        wait_until(lambda: service.get_job(job_id)["started_at"] not in (None, first_start))

    return f"{measure_duration_s(restart_server):.0f} s"


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as temp_directory,
        ServiceHarness(Path(temp_directory), lease_s="", device="auto") as service,
    ):
        clip, song = (
            write_looped_audio(EXAMPLE_AUDIO, seconds, Path(temp_directory, f"{seconds}.flac")) for seconds in (3, 120)
        )
        piece = save_midi(Path(temp_directory, "piece.mid"), compose_song(100_000, 300, "praise").notes)
        server = service.start_server()
        service.wait_until_ready()
        for label, measure in {
            "A 3 s job, from upload to zip": lambda: measure_overhead(service, clip),
            "A 120 s job, from upload to zip": lambda: measure_overhead(service, song),
            "From a correction of five minutes to its MusicXML": lambda: measure_correction(service, piece),
            f"{UPLOAD_COUNT} uploads of 3 s from {CLIENT_COUNT} clients": lambda: measure_burst(service, clip),
            "Status reads while a job runs, 95th percentile": lambda: measure_status_latency(service, song),
            "From a cancel to a free worker": lambda: measure_cancellation(service, song),
            "The API's memory in a 1 GB upload": lambda: measure_upload_memory(service, server),
            "From a restart after kill -9 to the job running": lambda: measure_recovery(service, server, song),
        }.items():
            print(f"| {label} | {measure()} |", flush=True)


if __name__ == "__main__":
    main()
