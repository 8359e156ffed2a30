"""The system's Chromium, driven by Playwright."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

CHROMIUM_PATH = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
DESKTOP = {"viewport": {"width": 1360, "height": 850}}
PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}


@contextlib.contextmanager
def launch_chromium():
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM_PATH) as browser:
        yield browser


def open_song(page, job_id):
    page.goto(f"/#/jobs/{job_id}")
    page.wait_for_selector(".cursor")
