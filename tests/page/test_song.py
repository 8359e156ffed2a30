"""The score, chart, piano roll and keyboard views, and their synchronisation with playback."""

import pytest
from playwright.sync_api import expect

from tests.page.actions import click_bar, click_button, expect_chord, expect_keys, upload_file, wait_for_audio
from tests.support import music
from tests.support.browser import open_song

pytestmark = pytest.mark.browser
RECORD_CURSOR_POSITIONS_JS = """() => {
  const [audio, cursor] = [document.querySelector("audio"), document.querySelector(".cursor")];
  window.getCenter = (element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    const lines = [...document.querySelectorAll(".system")];
    return [lines.findIndex((line) => line.getBoundingClientRect().bottom > y + height / 2), x + width / 2];
  };
  audio.onseeking = () => (window.seek = { time: audio.currentTime, frames: [] });
  // The audio time is read on both sides of the page's own callback, since the thread can be preempted in between.
  const requestFrame = requestAnimationFrame;
  window.requestAnimationFrame = (callback) => requestFrame(() => {
    const before = audio.currentTime;
    callback();
    window.seek?.frames.push({ before, after: audio.currentTime, position: getCenter(cursor) });
  });
}"""
READ_NOTEHEAD_POSITIONS_JS = "notes => notes.map((note) => [note.id, getCenter(note.firstElementChild)])"
READ_PIXEL_ABOVE_KEY_JS = """(selector) => {
  const canvas = document.querySelector("canvas");
  const [key, frame] = [document.querySelector(selector), canvas].map((each) => each.getBoundingClientRect());
  const x = key.x + key.width / 2 - frame.x;
  return [...canvas.getContext("2d").getImageData(x, canvas.height - 32, 1, 1).data].slice(0, 3);
}"""


def test_clicking_a_bar_seeks_every_view(page, hymn_job_id):
    open_song(page, hymn_job_id)
    expect(page.locator(".harm")).to_have_text(["C", "F", "G", "C", "F", "G", "C"])
    click_bar(page, 2)
    expect_chord(page, "F")
    expect(page.locator(".chord-panel .alternate-chord")).to_have_text("4")
    expect(page.locator(".voicing").first.locator("dd")).to_have_text(["F4 A4 C5", "F3"])
    expect_keys(page, "F", "F A C")
    expect(page.locator('.measure[data-n="2"] .note.active')).to_have_count(4)

    click_button(page, "Chart")
    expect(page.locator(".bar.current")).to_have_text("2F")
    page.locator(".chart .bar").nth(6).click()
    expect_keys(page, "G", "D G B")

    click_button(page, "Roll")
    page.keyboard.press("ArrowRight")
    expect_chord(page, "C")
    page.evaluate("new Promise(requestAnimationFrame)")
    for hand in "LR":
        colour = page.locator(f".key.hand-{hand}").first.evaluate("key => getComputedStyle(key).backgroundColor")
        assert "rgb({}, {}, {})".format(*page.evaluate(READ_PIXEL_ABOVE_KEY_JS, f".key.hand-{hand}")) == colour
    page.keyboard.press("Home")
    page.locator("canvas").click(position={"x": 20, "y": page.locator("canvas").bounding_box()["height"] * 0.3})
    expect(page.locator(".chord-panel .bar-label")).to_have_text("Bar 2")


def test_a_low_confidence_note_is_highlighted_and_can_be_selected(page, hymn_job_id):
    open_song(page, hymn_job_id)
    expect(page.locator(".note.doubtful")).to_have_count(1)
    low_confidence_note, normal_note = (
        page.locator('.measure[data-n="7"] .note.doubtful'),
        page.locator(".note:not(.active)").first,
    )
    assert (
        len({note.evaluate("note => getComputedStyle(note).fill") for note in (low_confidence_note, normal_note)}) == 2
    )
    click_button(page, "Fix")
    click_button(page, "At the cursor")
    click_button(page, "Next doubtful note")
    expect(page.get_by_role("button", name="G2")).to_have_attribute("aria-pressed", "true")


@pytest.mark.parametrize(("speed", "duration_s"), [("100%", 3), ("50%", 2)])
def test_the_cursor_is_within_100_ms_of_the_audio_after_a_seek(page, service, recording_job_id, speed, duration_s):
    open_song(page, recording_job_id)
    expect(page.get_by_label("Blend")).to_be_visible()
    wait_for_audio(page)
    page.get_by_label("Speed").select_option(label=speed)
    page.wait_for_function("() => !document.querySelector('audio').seeking")
    page.evaluate(RECORD_CURSOR_POSITIONS_JS)
    click_button(page, "Play")
    click_bar(page, 3)
    page.wait_for_function("seconds => window.seek?.frames.at(-1)?.before > seek.time + seconds", arg=duration_s)
    seek, heads = page.evaluate("seek"), page.locator(".note").evaluate_all(READ_NOTEHEAD_POSITIONS_JS)
    assert page.locator("audio").evaluate("a => [`${100 * a.playbackRate}%`, a.preservesPitch]") == [speed, True]

    song_url, offset_s = f"/v1/jobs/{recording_job_id}/songs/1", 6
    (bar,) = (bar for bar in service.http.get(song_url).json()["bars"] if bar["number"] == 3)
    assert bar["start"] - 0.01 < seek["time"] + offset_s < bar["start"] + 0.5
    notes = service.http.get(f"{song_url}/pages/1/notes").json()["notes"]
    played_notes = [note for note in notes if 0.15 < note["start"] - bar["start"] < duration_s - 0.15]
    assert played_notes
    for note in played_notes:
        # Noteheads a second apart are offset horizontally, so a chord spans a range of x.
        beat, onset_s = note["heads"][0]["id"].split("_")[1], note["start"] - offset_s
        chord = [position for head_id, position in heads if head_id.split("_")[1] == beat]
        assert all(frame["position"] <= max(chord) for frame in seek["frames"] if frame["after"] <= onset_s - 0.1)
        assert all(frame["position"] >= min(chord) for frame in seek["frames"] if frame["before"] >= onset_s + 0.1)


def test_a_long_song_loads_page_by_page(page, service, tmp_path):
    job_id = upload_file(
        service,
        music.save_midi(tmp_path / "long.mid", music.make_hymn_notes(music.make_beat_times(768))),
        formats="json",
    )
    requested_pages = []
    page.on(
        "request",
        lambda request: "score.svg" in request.url and requested_pages.append(int(request.url.split("/")[-2])),
    )
    open_song(page, job_id)
    expect(page.locator(".page")).to_have_count(12)
    assert requested_pages[0] == 1
    assert max(requested_pages) < 6

    page.get_by_label("Position").press("End")
    expect(page.locator('.measure[data-n="192"]')).to_be_in_viewport()
    expect(page.locator('.measure[data-n="1"]')).to_have_count(0)
    assert 7 not in requested_pages
