"""The song list of a recording with several songs."""

import io
import zipfile

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.page.actions import click_button, expect_saved, upload_file
from tests.support import music
from tests.support.browser import PHONE

pytestmark = pytest.mark.browser


def test_each_song_is_trimmed_corrected_and_downloaded_independently(create_page, service, tmp_path):
    job_id = upload_file(service, music.save_midi(tmp_path / "Sunday.mid", music.make_service_notes()), formats="chart")
    page = create_page(device=PHONE)
    page.goto(f"/#/jobs/{job_id}")
    expect(page.locator(".songs p")).to_contain_text(["C major", "E♭ major", "A major"])
    assert [
        violation["id"] for violation in Axe().run(page).response["violations"] if violation["impact"] != "moderate"
    ] == []
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]

    page.get_by_label("End of song 2", exact=True).fill("1:40")
    page.keyboard.press("Enter")
    expect(page.locator(".songs p").nth(1)).to_contain_text("0:20")
    assert service.get_job(job_id)["songs"][1]["end"] == 100
    click_button(page, "Not a song: song 1")
    expect(page.locator(".songs li")).to_have_count(2)
    click_button(page, "Undo")
    expect(page.locator(".songs li")).to_have_count(3)

    page.get_by_role("link", name="song 2").click()
    expect_saved(page)
    click_button(page, "Fix")
    page.get_by_label("Transpose to").select_option("2")
    expect(page.locator(".metadata")).to_contain_text("F major")
    assert [song["key"] for song in service.get_job(job_id)["songs"]] == ["C major", "F major", "A major"]
    click_button(page, "Download")
    with page.expect_download() as download:
        page.get_by_role("link", name="ChordPro").click()
    assert "{key: F}" in download.value.path().read_text()
    with zipfile.ZipFile(io.BytesIO(service.http.get(f"/v1/jobs/{job_id}/files.zip").content)) as archive:
        assert {"index.txt", "01/chart.pdf", "03/chart.cho"} < set(archive.namelist())


def test_a_song_is_split_at_the_playhead(page, service, recording_job_id):
    page.goto(f"/#/jobs/{recording_job_id}/songs")
    page.wait_for_function("() => document.querySelector('audio')?.readyState > 0")
    page.locator(".song-timeline").click(
        position={"x": page.locator(".song-timeline").bounding_box()["width"] * 0.52, "y": 9}
    )
    click_button(page, "Split at 0:18")
    expect(page.get_by_label("Start of song 2", exact=True)).to_have_value("0:18")
    click_button(page, "Undo")
    expect(page.locator(".songs li")).to_have_count(1)
