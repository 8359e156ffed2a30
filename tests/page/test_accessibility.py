"""Accessibility: axe checks on phone and desktop in both colour schemes, and keyboard-only use."""

import pytest
from playwright.sync_api import expect

from tests.page.actions import assert_accessible, click_button, expect_chord, expect_keys, upload_file
from tests.support.browser import DESKTOP, PHONE, open_song

pytestmark = pytest.mark.browser


@pytest.mark.parametrize(("device", "scheme"), [(PHONE, "dark"), (DESKTOP, "light")], ids=["phone", "desktop"])
def test_every_screen_fits_the_viewport_without_serious_axe_violations(
    create_page, hymn_path, recording_job_id, device, scheme
):
    page = create_page(device=device, color_scheme=scheme)
    page.goto("/")
    page.wait_for_selector(".job")
    page.locator("input[type=file]").set_input_files(hymn_path)
    assert_accessible(page)
    open_song(page, recording_job_id)
    click_button(page, "Loop")
    if device is PHONE:
        click_button(page, "Sound and hands")
    assert_accessible(page)
    for buttons in (["Chart", "Fix"], ["Roll", "At the cursor"], ["Download"]):
        for name in buttons:
            click_button(page, name)
        assert_accessible(page)


def test_a_note_can_be_corrected_using_only_the_keyboard(page, service, hymn_path):
    def focus_with_tab(name, role="button"):
        target = page.get_by_role(role, name=name, exact=True)
        target.wait_for()
        for _ in range(60):
            page.keyboard.press("Tab")
            if target.evaluate("target => target === document.activeElement"):
                return
        raise AssertionError(f"Tab never reaches {name}.")

    def press_keys(*names):
        for name in names:
            page.keyboard.press(name)

    upload_file(service, hymn_path, title="Anthem", formats="json")
    page.goto("/")
    focus_with_tab("Anthem", "link")
    press_keys("Enter")
    expect_keys(page, "C", "E G C")
    press_keys("ArrowRight", "[", "ArrowRight", "]", "2")
    expect(page.locator(".bar.looped")).to_have_text(["2F", "3G"])
    press_keys(",")
    expect_chord(page, "F")
    press_keys("h")
    expect_keys(page, "F", "")
    press_keys("h", "h", "l", "f")
    focus_with_tab("At the cursor")
    press_keys("Space")
    focus_with_tab("A4")
    press_keys("Space")
    focus_with_tab("Down a semitone")
    press_keys("Space")
    expect_keys(page, "F", "F A♭ C")
    press_keys("Escape")
    expect(page.get_by_role("button", name="Fix")).to_be_focused()
    press_keys("?")
    expect(page.get_by_role("dialog")).to_contain_text("Play or pause")
