"""Corrections made on the practice screen."""

import re
from dataclasses import fields

import pytest
from playwright.sync_api import expect

import pianoscript
from pianoscript import Correction
from tests.page.actions import click_bar, click_button, expect_chord, expect_keys, expect_saved, upload_file
from tests.support import music
from tests.support.browser import open_song

pytestmark = pytest.mark.browser


@pytest.fixture
def job_id(page, service, hymn_path):
    open_song(page, job_id := upload_file(service, hymn_path, formats="json"))
    click_button(page, "Fix")
    return job_id


def select_option(page, field_name, option):
    page.get_by_role("combobox", name=field_name, exact=True).select_option(label=option)
    expect_saved(page)


def click_and_wait_for_save(page, name):
    click_button(page, name)
    expect_saved(page)


def test_a_correction_survives_a_reload_and_can_still_be_undone_and_redone(page, job_id):
    select_option(page, "Transpose to", "E♭ (+3)")
    click_bar(page, 2)
    expect(page.get_by_label("Chord", exact=True)).to_have_value("Ab")
    page.get_by_label("Chord", exact=True).fill("Fm9/Ab")
    click_and_wait_for_save(page, "Change")
    page.reload()
    symbols = page.locator('.measure[data-n="2"] .harm')
    expect(symbols).to_have_text("Fm9/A♭")
    expect_keys(page, "E♭", "G B♭ E♭")

    click_button(page, "Undo")
    expect(symbols).to_have_text("A♭")
    page.keyboard.press("Control+z")
    expect(symbols).to_have_text("F")
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    click_button(page, "Redo")
    expect_chord(page, "E♭")


def test_every_correction_of_the_api_is_on_the_page(page, service, job_id):
    metadata, bars = page.locator(".metadata"), page.locator(".measure")
    click_and_wait_for_save(page, "Half time")
    expect(metadata).to_have_text("C major · 4/4 · 50 bpm")
    click_and_wait_for_save(page, "Double time")
    select_option(page, "Meter", "2/4")
    expect(bars).to_have_count(16)
    select_option(page, "Meter", "4/4")
    select_option(page, "Feel", "Swing")
    select_option(page, "The key is really", "A minor")
    expect(metadata).to_have_text("A minor · 4/4 · 100 bpm · Swing")
    click_button(page, "Numbers")
    assert page.locator(".harm").first.text_content() == "♭3"
    click_button(page, "Letters")

    page.locator('.measure[data-n="2"] .note.hand-L .notehead').click(force=True)
    click_button(page, "Up a semitone")
    click_and_wait_for_save(page, "Up a semitone")
    expect_keys(page, "G", "F A C")
    click_and_wait_for_save(page, "To the other hand")
    expect(page.locator(".key.hand-L")).to_have_count(0)
    click_and_wait_for_save(page, "Undo")
    click_button(page, "G3")
    click_and_wait_for_save(page, "Delete note")
    expect_keys(page, "", "F A C")
    page.get_by_label("Note to add").select_option(label="D3")
    click_and_wait_for_save(page, "Add note")
    expect_keys(page, "D", "F A C")
    click_button(page, "F4")
    click_and_wait_for_save(page, "To the other hand")
    expect_keys(page, "D F", "A C")

    click_bar(page, 3)
    page.get_by_label("Chord", exact=True).fill("G7")
    click_and_wait_for_save(page, "Only from this beat")
    expect(page.locator('.measure[data-n="3"] .harm')).to_have_text(["G", "G7"])
    click_and_wait_for_save(page, "No chord")
    expect(page.locator('.measure[data-n="3"] .harm')).to_have_text(["G"])
    select_option(page, "Key from this bar on", "G major")
    expect(page.locator('.measure[data-n="3"] .keyAccid')).to_have_count(2)
    click_and_wait_for_save(page, "2")
    expect(bars.first).to_have_attribute("data-n", "0")

    click_button(page, "Whole song")
    for field_name, option in {
        "Transpose to": "Bm (+2)",
        "Level": "Simple",
        "Chords": "Simple",
        "Bass player": "Left out",
        "Spelling": "Sharps",
        "Paper": "Letter",
    }.items():
        select_option(page, field_name, option)
    click_button(page, "Rename…")
    page.get_by_label("Title").fill("Doxology")
    click_button(page, "Rename")
    expect(page.get_by_role("heading", level=1)).to_have_text("Doxology")
    corrections = service.http.get(f"/v1/jobs/{job_id}/corrections").json()["corrections"]
    song_list_fields = {"song", "song_start", "song_end", "split_at", "join_next", "remove_song", "add_song"}
    expected_fields = {field.name for field in fields(Correction)} - song_list_fields - {"symbols"}
    assert {name for correction in corrections for name in correction} == expected_fields | {"id", "description"}


def test_queued_edits_change_the_notes_selected_at_their_clicks_at_the_simple_level(page, service, hymn_path):
    def expect_notes(left, right):
        expect_keys(page, left, right)
        expect(page.locator(".voicing").first.locator("dd")).to_have_text(
            [re.compile(r"^\s*" + r"\d\s*".join(names.split()) + r"\d\s*$") for names in (right, left)]
        )

    job_id = upload_file(service, hymn_path, formats="json", level="simple")
    open_song(page, job_id)
    expect_notes("C", "E G C")
    click_button(page, "Fix")
    click_button(page, "At the cursor")
    held_routes = []
    page.route("**/corrections?*", lambda route: held_routes.append(route), times=1)
    for name in ("G4", "Up a semitone", "Up a semitone", "E4", "To the other hand", "To the other hand"):
        click_button(page, name)
    held_routes[0].continue_()
    expect_saved(page)
    expect_notes("C E", "A C")
    expect(page.get_by_role("button", name="E4", exact=True)).to_have_attribute("aria-pressed", "true")


def test_a_job_whose_options_were_refused_shows_its_score_and_the_message(page, service, tmp_path):
    path = music.save_midi(tmp_path / "Hymn.mid", music.make_hymn_notes(music.make_beat_times(32)))
    open_song(page, job_id := upload_file(service, path, formats="json", meter="6/8", swing="eighths"))
    (warning,) = service.get_job(job_id)["warnings"]
    assert "swing" in warning
    expect(page.locator(".warnings")).to_have_text(warning)


def test_a_note_played_before_its_barline_is_corrected_in_its_notated_bar(page, service, tmp_path):
    beats_s = music.make_beat_times(16)
    early_notes = music.make_hymn_notes(
        [beat_s - 0.04 if index == 4 else beat_s for index, beat_s in enumerate(beats_s)]
    )
    (path,) = pianoscript.write(music.make_transcription(early_notes, beats_s), tmp_path, ["json"])
    open_song(page, upload_file(service, path, formats="json"))
    click_button(page, "Fix")
    page.locator('.measure[data-n="2"] .note.hand-R .notehead').first.click(force=True)
    expect(page.get_by_label("Chord", exact=True)).to_have_value("F")
    click_and_wait_for_save(page, "Delete note")
    expect_keys(page, "F", "A C")


def test_a_rejected_correction_shows_the_error_and_changes_nothing(page, service, job_id):
    page.expected_error_statuses.append(422)
    click_bar(page, 2)
    page.get_by_label("Chord", exact=True).fill("<b>H7")
    click_and_wait_for_save(page, "Change")
    expect(page.locator(".toast")).to_contain_text("'<b>H7' is not a chord")
    expect(page.get_by_label("Chord", exact=True)).to_have_value("<b>H7")
    assert service.get_job(job_id)["corrections"] == 0


def test_a_correction_by_another_client_reloads_the_song(page, service, job_id):
    page.expected_error_statuses.append(409)
    service.http.post(f"/v1/jobs/{job_id}/corrections", json={"transpose": 2})
    click_button(page, "Larger")
    expect(page.locator(".harm").first).to_have_text("D")
    expect_keys(page, "D", "F♯ A D")
    expect(page.locator(".toast")).to_contain_text("changed in another window")
