"""Uploads, the job list and sign-in."""

import re

import pytest
from playwright.sync_api import expect

from pianoscript.inference.self_test import EXAMPLE_AUDIO
from tests.page.actions import click_button, upload_file
from tests.support import music
from tests.support.browser import open_song
from tests.support.servers import TIMEOUT_S, ServiceHarness

pytestmark = pytest.mark.browser
HTML_TITLE = '<img src=x onerror="alert(1)"> & <b>Grâce</b>'
API_KEY = "the-church-key"
DROP_FILE_JS = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""

JOB_TIMEOUT_MS = TIMEOUT_S * 1000  # The harness's wait for a job, which only detects a hang.


def get_job_row(page, title):
    return page.get_by_role("listitem").filter(has_text=title)


def test_the_example_is_transcribed_with_one_click(page):
    page.goto("/")
    click_button(page, "Try the example song")
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.locator(".measure").first).to_be_visible(timeout=JOB_TIMEOUT_MS)
    expect(page.get_by_role("heading", level=1)).to_have_text("Amazing Grace")


def test_an_upload_shows_progress_and_keeps_its_time_range(page, service):
    page.goto("/")
    with page.expect_file_chooser() as chooser:
        click_button(page, "Choose recordings")
    chooser.value.set_files(EXAMPLE_AUDIO)
    page.get_by_label("Title").fill("Second verse")
    page.get_by_label("To", exact=True).fill("soon")
    page.expected_error_statuses.append(422)
    click_button(page, "Transcribe")
    expect(page.get_by_role("alert")).to_contain_text("'soon' is not a time")

    page.get_by_label("To", exact=True).fill("0:20")
    page.locator(".preview audio").evaluate("audio => audio.currentTime = 8")
    click_button(page, "Start here")
    devtools, conditions = (
        page.context.new_cdp_session(page),
        {"offline": False, "latency": 0, "downloadThroughput": -1},
    )
    # Unthrottled only after the progress has been seen, so that a busy machine cannot miss it.
    devtools.send(
        "Network.emulateNetworkConditions", conditions | {"uploadThroughput": EXAMPLE_AUDIO.stat().st_size / 30}
    )
    click_button(page, "Transcribe")
    page.wait_for_selector("text=/Uploading… [1-9]\\d?%/")
    devtools.send("Network.emulateNetworkConditions", conditions | {"uploadThroughput": -1})
    expect(get_job_row(page, "Second verse")).to_contain_text(re.compile(r"bpm · 0:12"), timeout=JOB_TIMEOUT_MS)
    (job,) = service.http.get("/v1/jobs", params={"search": "second verse"}).json()["jobs"]
    assert (job["summary"]["start"], job["summary"]["end"]) == (8, 20)


def test_invalid_and_oversized_files_show_an_error(page, tmp_path):
    page.goto("/")
    page.wait_for_selector(".drop-zone")
    page.evaluate(DROP_FILE_JS, ["minutes.mp3", list(b"Minutes of the meeting")])
    click_button(page, "Transcribe")
    expect(get_job_row(page, "minutes")).to_contain_text("The file is damaged, or is not audio, video or MIDI.")

    with (oversized_path := tmp_path / "service.mov").open("wb") as file:
        file.truncate(21 << 20)
    page.locator("input[type=file]").set_input_files(oversized_path)
    click_button(page, "Transcribe")
    expect(page.get_by_role("alert")).to_have_text("This file is larger than the service's limit of 20.0 MB.")


def test_rename_search_and_delete_treat_an_html_title_as_text(page, service, hymn_path, hymn_job_id):
    job_id = upload_file(service, hymn_path, title="Offertory", formats="json")
    page.goto("/")
    click_button(page, "Rename Offertory")
    page.get_by_label("Title").fill(HTML_TITLE)
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name=HTML_TITLE)).to_be_visible()

    open_song(page, job_id)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("h1")).to_have_text([HTML_TITLE, HTML_TITLE])
    assert page.title() == f"{HTML_TITLE} · PianoScript"
    assert page.locator("img, h1 *").count() == 0

    page.get_by_role("link", name="Library").click()
    expect(get_job_row(page, "Test").first).to_be_visible()
    page.get_by_role("searchbox").fill("GRÂCE <img")
    expect(page.locator(".job a")).to_have_text([HTML_TITLE])
    click_button(page, f"Delete {HTML_TITLE}")
    expect(page.get_by_role("dialog")).to_contain_text(HTML_TITLE)
    click_button(page, "Delete")
    expect(page.get_by_text("Nothing matches “GRÂCE <img”.")).to_be_visible()
    assert service.http.get(f"/v1/jobs/{job_id}").status_code == 404

    page.expected_error_statuses.append(404)
    page.goto(f"/#/jobs/{job_id}")
    expect(page.get_by_text("There is no such job.")).to_be_visible()


def test_the_session_cookie_authorises_every_request_and_signing_out_closes_every_tab(create_page, tmp_path):
    with ServiceHarness(tmp_path, api_key=API_KEY) as service:
        service.start_server("--no-worker")
        service.http.headers["Authorization"] = f"Bearer {API_KEY}"
        midi_path = music.save_midi(tmp_path / "Hymn.mid", music.make_hymn_notes(music.make_beat_times(16)))
        job_id = service.submit_job(midi_path, formats="midi")
        page = create_page(service)
        page.expected_error_statuses.append(401)
        page.goto("/")
        page.get_by_label("Key").fill("clé")
        click_button(page, "Sign in")
        expect(page.get_by_role("alert")).to_have_text("That is not this service's key.")
        page.get_by_label("Key").fill(API_KEY)
        click_button(page, "Sign in")

        click_button(page, "Cancel Hymn")
        expect(get_job_row(page, "Hymn")).to_contain_text("Cancelled")
        click_button(page, "Retry Hymn")
        expect(get_job_row(page, "Hymn")).to_contain_text("Waiting to start")
        page.get_by_role("link", name="Hymn").click()
        page.reload()
        expect(page.get_by_text("Waiting to start")).to_be_visible()
        page.expected_error_statuses.append(503)  # The page checks readiness if the worker takes over 20 s to start.
        service.start_worker()
        service.wait_for_job(job_id, 180, status="done")
        expect(page.locator(".measure")).to_have_count(4, timeout=JOB_TIMEOUT_MS)
        click_button(page, "Download")
        with page.expect_download() as download:
            page.get_by_role("link", name="MIDI as written").click()
        assert download.value.path().read_bytes().startswith(b"MThd")
        assert API_KEY not in str(page.context.storage_state())

        page.keyboard.press("Escape")
        click_button(page, "Play")

        other_tab = create_page(service, context=page.context)
        other_tab.goto("/")
        click_button(other_tab, "Sign out")
        for tab in (page, other_tab):
            expect(tab.get_by_label("Key", exact=True)).to_be_visible()
        expect(page.locator(".practice")).to_have_count(0)
        assert page.context.cookies() == []
        other_tab.get_by_label("Key").fill(API_KEY)
        click_button(other_tab, "Sign in")
        expect(page.locator(".measure")).to_have_count(4)
