"""Speed, loop, blend, hands and metronome, measured at the Web Audio output."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.page.actions import click_bar, click_button, expect_keys, record_oscillators, wait_for_audio
from tests.support.browser import open_song

pytestmark = pytest.mark.browser
INSTRUMENT_AUDIO_OUTPUT_JS = """
const connect = AudioNode.prototype.connect;
AudioNode.prototype.connect = function (target) {
  if (target instanceof AudioDestinationNode) {
    window.analyser = connect.call(this, new AnalyserNode(this.context, { fftSize: 8192, smoothingTimeConstant: 0 }));
  }
  return connect.call(this, target);
};
"""
DETECT_PITCHES_JS = """async ([pitches, thresholdDb, timeoutS]) => {
  const [spectrum, audible] = [new Float32Array(analyser.frequencyBinCount), pitches.map(() => false)];
  const binHz = analyser.context.sampleRate / analyser.fftSize;
  const bins = pitches.map((pitch) => Math.round((440 * 2 ** ((pitch - 69) / 12)) / binHz));
  const startS = analyser.context.currentTime;
  const getElapsedS = () => analyser.context.currentTime - startS;
  for (let count = 0; count < 24 || (!audible.includes(true) && getElapsedS() < timeoutS); ) {
    await new Promise((resolve) => setTimeout(resolve, 30));
    if (getElapsedS() < 0.4) continue; // Notes from before the last change are still decaying.
    analyser.getFloatFrequencyData(spectrum);
    bins.forEach((bin, i) => (audible[i] ||= spectrum[bin] > thresholdDb));
    count++;
  }
  return audible;
}"""
RECORD_BAR_LABELS_JS = """(label) => {
  window.barLabels = [label.textContent];
  new MutationObserver(() => barLabels.push(label.textContent)).observe(label, { childList: true });
}"""
AUDIBLE_THRESHOLD_DB = -55


@pytest.fixture
def page(page):
    page.add_init_script(INSTRUMENT_AUDIO_OUTPUT_JS)
    return page


def detect_pitches(page, *pitches, timeout_s=20):
    """Return whether each of `pitches` is audible in 24 spectra, or in more until one is or `timeout_s` has passed."""
    return page.evaluate(DETECT_PITCHES_JS, [pitches, AUDIBLE_THRESHOLD_DB, timeout_s])


def test_only_the_selected_hand_is_audible(page, hymn_job_id):
    open_song(page, hymn_job_id)
    page.keyboard.press("]")  # Loops bar 1.
    click_button(page, "Left")
    expect_keys(page, "C", "")
    click_button(page, "Play")
    assert detect_pitches(page, 48, 64) == [True, False]
    click_button(page, "Right")
    page.keyboard.press("Home")
    assert detect_pitches(page, 48, 64) == [False, True]


def test_the_blend_crossfades_from_the_recording_to_the_transcription(page, recording_job_id):
    def get_recording_volume():
        return page.locator("audio").evaluate("audio => audio.paused || audio.muted ? 0 : audio.volume")

    open_song(page, recording_job_id)
    wait_for_audio(page)
    click_button(page, "Loop")
    click_button(page, "Play")
    assert (get_recording_volume(), any(detect_pitches(page, *range(48, 84), timeout_s=0))) == (1, False)
    page.get_by_label("Blend").fill("50")
    assert (get_recording_volume(), any(detect_pitches(page, *range(48, 84)))) == (1, True)
    page.get_by_label("Blend").fill("100")
    assert (get_recording_volume(), any(detect_pitches(page, *range(48, 84)))) == (0, True)


def test_the_metronome_clicks_on_beats_at_the_selected_speed(page, hymn_job_id):
    record_oscillators(page)
    open_song(page, hymn_job_id)
    expect(page.get_by_label("Speed").locator("option")).to_contain_text(["25%", "100%", "125%"])
    for key in ("m", *"++++++", "Space"):
        page.keyboard.press(key)
    page.wait_for_function("() => oscillators.length >= 6")
    times_s, frequencies_hz = np.transpose(page.evaluate("oscillators.slice(0, 6)"))
    assert np.diff(times_s) == pytest.approx([0.6 / 1.25] * 5, abs=0.002)
    assert list(frequencies_hz == frequencies_hz.max()) == [True, False, False, False, True, False]


def test_a_loop_repeats_until_a_seek_outside_it(page, recording_job_id):
    open_song(page, recording_job_id)
    wait_for_audio(page)
    click_bar(page, 2)
    click_bar(page, 4, modifiers=["Shift"])
    expect(page.locator(".overlay i")).to_have_count(3)
    page.get_by_label("Last bar of the loop").fill("3")
    page.get_by_label("Speed").select_option(label="125%")
    page.locator(".chord-panel .bar-label").evaluate(RECORD_BAR_LABELS_JS)
    click_button(page, "Play")
    page.wait_for_function("() => barLabels.length >= 3")
    assert page.evaluate("barLabels.slice(0, 3)") == ["Bar 2", "Bar 3", "Bar 2"]
    click_bar(page, 5)
    expect(page.get_by_role("button", name="Loop")).to_have_attribute("aria-pressed", "false")


def test_leaving_the_practice_screen_stops_playback(page, recording_job_id):
    open_song(page, recording_job_id)
    click_button(page, "Play")
    audio = page.locator("audio").element_handle()
    page.wait_for_function("audio => !audio.paused", arg=audio)
    page.get_by_role("link", name="Library").click()
    page.wait_for_function("audio => audio.paused && analyser.context.state === 'closed'", arg=audio)
    expect(page.locator("audio")).to_have_count(0)
