"""Two windows on one job, double clicks and retried requests."""

import pytest
from playwright.sync_api import expect

from tests.page.actions import assert_accessible, click_button, expect_saved, upload_file
from tests.support import music
from tests.support.browser import PHONE, open_song

pytestmark = pytest.mark.browser


def double_click_slowly(page, name):
    """Deliver the second click of a double click after the first has been saved, as happens with a fast service."""
    page.get_by_role("button", name=name, exact=True).hover()
    for click_count in (1, 2):
        page.mouse.down(click_count=click_count)
        page.mouse.up(click_count=click_count)
        expect(page.locator("[data-saving=true], .songs[aria-busy=true]")).to_have_count(0)


def test_a_stale_window_never_corrects_or_downloads_another_song(create_page, service, tmp_path):
    def get_keys():
        return [song["key"] for song in service.get_job(job_id)["songs"]]

    job_id = upload_file(service, music.save_midi(tmp_path / "Sunday.mid", music.make_service_notes()), formats="chart")
    page, list_page = create_page(), create_page()
    page.expected_error_statuses.append(409)
    toast, metadata = page.locator(".toast"), page.locator(".metadata")
    for window in (page, list_page):
        window.goto(f"/#/jobs/{job_id}")
    page.get_by_role("link", name="song 2").click()
    expect_saved(page)
    click_button(page, "Fix")

    double_click_slowly(list_page, "Not a song: song 1")
    assert get_keys() == ["Eb major", "A major"]
    page.get_by_label("Transpose to").select_option("2")
    expect(toast).to_contain_text("changed in another window. You now see the latest version. Your change was not")
    expect(page.get_by_label("Transpose to")).to_have_value("0")
    assert get_keys() == ["Eb major", "A major"]
    page.get_by_label("Transpose to").select_option("2")
    expect(metadata).to_contain_text("F major")
    expect_saved(page)
    assert get_keys() == ["F major", "A major"]

    click_button(list_page, "Undo")
    expect(list_page.locator(".songs p")).to_contain_text(["C major", "F major", "A major"])
    click_button(page, "Download")
    page.get_by_role("link", name="ChordPro").click()
    expect(toast).to_contain_text("Nothing was downloaded.")
    click_button(page, "Download")
    with page.expect_download() as download:
        page.get_by_role("link", name="ChordPro").click()
    assert (download.value.suggested_filename, "{key: F}" in download.value.path().read_text()) == (
        "02-chart.cho",
        True,
    )

    page.get_by_role("dialog").get_by_role("button", name="Close").click()
    page.get_by_role("link", name="All songs").click()
    page.get_by_role("link", name="song 3").click()
    expect(metadata).to_contain_text("A major")
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()  # This window corrected only song 2.
    expect_saved(page)
    click_button(page, "Fix")
    click_button(list_page, "Not a song: song 3")
    expect(list_page.locator(".songs li")).to_have_count(2)
    songs = service.get_job(job_id)["songs"]
    click_button(page, "Half time")
    expect(toast).to_contain_text("That song has been removed")
    expect(page.locator(".songs li")).to_have_count(2)
    assert service.get_job(job_id)["songs"] == songs


def test_a_correction_acts_once_and_undo_removes_only_this_windows_last(create_page, service, hymn_path):
    def lose_first_response(route):
        idempotency_keys.append(route.request.headers["idempotency-key"])
        response = route.fetch()
        route.fulfill(**({"status": 502} if len(idempotency_keys) == 1 else {"response": response}))

    page, idempotency_keys = create_page(device=PHONE), []
    page.expected_error_statuses += [409, 502]
    open_song(page, job_id := upload_file(service, hymn_path, formats="json"))
    corrections_url, metadata = f"/v1/jobs/{job_id}/corrections", page.locator(".metadata")
    click_button(page, "Fix")
    double_click_slowly(page, "Half time")
    expect(metadata).to_have_text("C major · 4/4 · 50 bpm")
    expect(page.locator(".undo-controls").get_by_text("Undo: Half time")).to_be_visible()

    page.route(lambda url: "/corrections?" in url and "transpose=" in url, lose_first_response)
    page.get_by_role("button", name="Double time").evaluate("button => [button.click(), button.click()]")
    expect_saved(page)
    page.unroute_all()
    expect(metadata).to_have_text("C major · 4/4 · 100 bpm")
    assert (len(idempotency_keys), len(set(idempotency_keys)), service.get_job(job_id)["corrections"]) == (2, 1, 2)

    service.http.post(corrections_url, json={"transpose": 2}).raise_for_status()
    expect(page.get_by_role("button", name="Undo")).to_have_accessible_description("Undo: Double time")
    click_button(page, "Undo")
    expect(metadata).to_have_text("D major (+2) · 4/4 · 50 bpm")

    click_button(page, "History")
    expect(page.locator(".correction-list li")).to_have_text(["Transpose +2", "Half time"])
    assert_accessible(page)
    click_button(page, "Remove: Half time")
    click_button(page, "Remove")
    expect(metadata).to_have_text("D major (+2) · 4/4 · 100 bpm")
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    assert [entry["transpose"] for entry in service.http.get(corrections_url).json()["corrections"]] == [2]
