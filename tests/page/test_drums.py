"""The drum tools and the drum chart, on a phone with the dark colour scheme."""

import pytest
from playwright.sync_api import expect

from tests.page.actions import assert_accessible, click_button, record_oscillators, upload_file
from tests.support import drumming
from tests.support.browser import PHONE, open_song

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def input_paths(tmp_path_factory):
    return drumming.save_inputs(tmp_path_factory.mktemp("drums"))


@pytest.fixture
def page(create_page):
    return create_page(device=PHONE, color_scheme="dark")


def click_link(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def select_file(page, button_name, path):
    with page.expect_file_chooser() as chooser:
        click_button(page, button_name)
    chooser.value.set_files(path)


def test_each_tool_shows_its_result_and_drum_jobs_are_not_listed_in_the_library(page, input_paths):
    record_oscillators(page)
    page.goto("/")
    click_link(page, "Drums")
    select_file(page, "Choose a picture", input_paths["bar"])
    expect(page.locator(".result-summary")).to_have_text("A bar of 4/4")
    expect(page.locator(".engraving .verse")).to_have_text(["Kick", "Snare", "Closed hi-hat"])
    assert_accessible(page)
    page.get_by_label("Quarters a minute").fill("240")
    click_button(page, "Play in a loop")
    page.wait_for_function("() => oscillators.length > 2")
    # A kick or a snare on each beat.
    assert page.evaluate("oscillators[2][0] - oscillators[1][0]") == pytest.approx(0.25)

    click_link(page, "Back to drums")
    select_file(page, "Choose samples", input_paths["kick"])
    expect(page.locator(".result-summary")).to_have_text("Kick")
    expect(page.locator(".probabilities li")).to_have_count(7)

    click_link(page, "Back to drums")
    select_file(page, "Choose a recording", input_paths["song"])
    assert_accessible(page)
    click_button(page, "Find the groove")
    expect(page.locator(".groove-sections li").first).to_contain_text("0:00")
    with page.expect_popup() as popup:
        click_link(page, "See it on the map of styles")
    expect(popup.value.get_by_role("heading", level=1)).to_contain_text("map")
    assert popup.value.evaluate("origin") == "null"

    click_link(page, "Back to drums")
    expect(page.locator(".job a")).to_have_text(["Test", "kick", "bar"])
    click_link(page, "Library")
    expect(page.get_by_role("heading", name="Your recordings")).to_be_visible()  # Both screens have a search box.
    page.get_by_role("searchbox").fill("kick")
    expect(page.locator(".notice")).to_contain_text("Nothing matches")


def test_a_drum_chart_can_be_added_to_a_finished_job_and_corrected(page, service, input_paths):
    open_song(page, upload_file(service, input_paths["song"], formats="json"))
    expect(page.get_by_role("link", name="Drums")).to_have_count(0)
    click_button(page, "Download")
    click_link(page, "Make a drum chart")
    expect(page.locator(".engraving")).to_contain_text("Play 6")
    assert_accessible(page)
    click_button(page, "Double time")
    expect(page.locator(".engraving .tempo")).to_contain_text("200 bpm")
    with page.expect_download() as download:
        click_link(page, "Drum chart PDF")
    assert download.value.path().read_bytes().startswith(b"%PDF")
    click_link(page, "Keyboard part")
    expect(page.get_by_role("link", name="Drums")).to_be_visible()


def test_drums_with_no_keyboard_open_on_their_chart(page, tmp_path):
    page.goto("/")
    page.locator("input[type=file]").set_input_files(
        drumming.save_midi(tmp_path / "Rehearsal.mid", [drumming.ROCK] * 8)
    )
    page.get_by_label("Write a drum chart too").check()
    click_button(page, "Transcribe")
    click_link(page, "Rehearsal")
    expect(page.locator(".engraving")).to_contain_text("Play 8")
