import contextlib

import pytest
from playwright.sync_api import expect

import pianoscript
from pianoscript.inference.self_test import EXAMPLE_AUDIO
from tests.page.actions import upload_file
from tests.support import music
from tests.support.browser import CHROMIUM_PATH, DESKTOP, launch_chromium
from tests.support.servers import ServiceHarness

expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM_PATH:
        pytest.skip("needs Chromium")
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def service(browser, tmp_path_factory):
    with ServiceHarness(tmp_path_factory.mktemp("service"), max_upload="20MiB") as service:
        service.start_server()
        service.wait_until_ready()
        yield service


@pytest.fixture
def create_page(browser, service):
    """Yield a page factory. A console error or a request to another host fails the test.

    Chromium logs every HTTP error response, so a test lists the ones it causes in `page.expected_error_statuses`.
    """
    errors = []

    def create(service=service, device=DESKTOP, context=None, **options):
        base_url = str(service.http.base_url)
        context = context or contexts.enter_context(browser.new_context(base_url=base_url, **device, **options))
        page = context.new_page()
        page.expected_error_statuses = []

        def on_console(message):
            is_expected = any(f"status of {status}" in message.text for status in page.expected_error_statuses)
            if message.type == "error" and not is_expected:
                errors.append(message.text)

        def on_request(request):
            if not request.url.startswith((base_url, "blob:", "data:")):
                errors.append(request.url)

        page.on("console", on_console)
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("request", on_request)
        return page

    with contextlib.ExitStack() as contexts:
        yield create
    assert errors == []


@pytest.fixture
def page(create_page):
    return create_page()


@pytest.fixture(scope="package")
def hymn_path(tmp_path_factory):
    """Eight bars of C, F, G, C at 100 bpm from 0.5 s, so bar 2 starts at 2.9 s. The last G2 has low confidence."""
    beats_s, directory = music.make_beat_times(32), tmp_path_factory.mktemp("hymn")
    notes = music.set_low_confidence(music.make_hymn_notes(beats_s), pitch=43, onset_s=beats_s[24])
    return pianoscript.write(music.make_transcription(notes, beats_s), directory, ["json"])[0]


@pytest.fixture(scope="package")
def hymn_job_id(service, hymn_path):
    """A job shared between tests, which must not correct it."""
    return upload_file(service, hymn_path, formats="json")


@pytest.fixture(scope="package")
def recording_job_id(service):
    """A job for seconds 6 to 30, so that the audio element's time is offset from the recording's."""
    return upload_file(service, EXAMPLE_AUDIO, start="6", end="30", formats="json")
