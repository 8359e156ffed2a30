"""Measures the practice page in headless Chromium, on a real `pianoscript serve`: python -m benchmarks.page"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, Page

from benchmarks.service import measure_duration_s
from benchmarks.speed import write_looped_audio
from pianoscript.inference.self_test import EXAMPLE_AUDIO
from pianoscript.training.synthesis.composition.song import compose_song
from tests.support.browser import DESKTOP, PHONE, launch_chromium
from tests.support.music import save_midi
from tests.support.servers import ServiceHarness

REPEAT_COUNT = 5
PHONE_CPU_THROTTLING_RATE = 4
FIRST_PAINT_SCRIPT = """
window.firstPaint = new Promise((resolve) => {
  const checkPainted = () =>
    (document.querySelector(".measure") ? setTimeout(() => resolve(performance.now())) : scheduleCheck());
  const scheduleCheck = () => requestAnimationFrame(checkPainted);
  scheduleCheck();
});
"""
FRAME_INTERVALS_SCRIPT = """async (pixelsPerSecond) => {
  const [view, intervals] = [document.querySelector(".view:not([hidden])"), []];
  const nextFrame = () => new Promise(requestAnimationFrame);
  const start = await nextFrame();
  for (let last = start, now; (now = await nextFrame()) < start + 6000; last = now) {
    intervals.push(now - last);
    if (pixelsPerSecond) view.scrollTo({ top: (pixelsPerSecond * (now - start)) / 1000, behavior: "instant" });
  }
  return intervals;
}"""


def open_uncached_page(browser: Browser, service: ServiceHarness, job_id: str, device: dict) -> tuple[Page, float]:
    """Open `job_id` with an empty browser cache. Return the page and the seconds until the score is painted."""
    page = browser.new_page(base_url=str(service.http.base_url), **device)
    if device is PHONE:
        page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": PHONE_CPU_THROTTLING_RATE})
    page.add_init_script(FIRST_PAINT_SCRIPT)
    page.goto(f"/#/jobs/{job_id}")
    return page, page.evaluate("firstPaint") / 1000


def measure_frame_rate(page: Page, pixels_per_second: int = 0) -> str:
    intervals_ms = page.evaluate(FRAME_INTERVALS_SCRIPT, pixels_per_second)
    return f"{1000 / statistics.fmean(intervals_ms):.0f} a second, longest {max(intervals_ms):.0f} ms"


def measure_page(browser: Browser, service: ServiceHarness, job_id: str, device: dict) -> dict[str, str]:
    first_paint_times_s = []
    for _ in range(REPEAT_COUNT):
        page, first_paint_s = open_uncached_page(browser, service, job_id, device)
        first_paint_times_s.append(first_paint_s)
        page.close()
        # A new revision, so that no engraving is served from the service's cache.
        service.http.post(f"/v1/jobs/{job_id}/corrections", json={"paper": "a4"}, timeout=600).raise_for_status()
    page, _ = open_uncached_page(browser, service, job_id, device)
    page.set_default_timeout(600_000)
    results = {"First page": f"{statistics.median(first_paint_times_s):.2f} s, at worst {max(first_paint_times_s):.2f}"}
    results["Frames, scrolling the score at 1,000 px/s"] = measure_frame_rate(page, 1000)
    page.keyboard.press("Home")
    page.keyboard.press("Space")
    for key, view in enumerate(("score", "chart", "roll"), 1):
        page.keyboard.press(str(key))
        page.wait_for_timeout(1000)
        results[f"Frames, playing in the {view}"] = measure_frame_rate(page)
    page.keyboard.press("Space")
    page.keyboard.press("1")

    def undo_correction() -> None:
        old_svg = page.wait_for_selector(".page:has(.active) svg")
        page.keyboard.press("Control+z")
        page.wait_for_function("old => !old.isConnected", arg=old_svg)

    page.keyboard.press("Home")
    results["From a correction to its new page"] = (
        f"{statistics.median(measure_duration_s(undo_correction) for _ in range(3)):.1f} s"
    )
    page.close()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", help="by default, five minutes of audio and an hour of MIDI")
    files = parser.parse_args().files
    with (
        tempfile.TemporaryDirectory() as temp_directory,
        ServiceHarness(Path(temp_directory), lease_s="") as service,
        launch_chromium() as browser,
    ):
        files = files or [
            write_looped_audio(EXAMPLE_AUDIO, 300, Path(temp_directory, "five-minutes.flac")),
            save_midi(Path(temp_directory, "an-hour.mid"), compose_song(100_001, 3600, "praise").notes),
        ]
        service.start_server()
        service.wait_until_ready()
        for path in files:
            job = service.wait_for_job(service.submit_job(path, formats="json"), 1800, status="done")
            for label, device in {"desktop": DESKTOP, "phone": PHONE}.items():
                for metric, result in measure_page(browser, service, job["id"], device).items():
                    print(f"| {path.name}, {label} | {metric} | {result} |", flush=True)
            if job["has_audio"]:
                new_job_id, start_time = service.submit_job(path), time.perf_counter()
                service.http.post(f"/v1/jobs/{new_job_id}/cancel")
                service.http.get(f"/v1/jobs/{new_job_id}/audio", headers={"Range": "bytes=0-0"}, timeout=600)
                print(f"| {path.name} | Making its MP3 | {time.perf_counter() - start_time:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
