"""Actions and assertions shared by the browser tests."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

FIND_OVERFLOWING_ELEMENTS_JS = """() => [...document.querySelectorAll("button, a, input, select, h1, .measure, .bar")]
  .filter((element) => element.checkVisibility())
  .filter((element) => element.getBoundingClientRect().right > screen.width || element.getBoundingClientRect().left < 0)
  .map((element) => element.outerHTML.slice(0, 100))"""
STEP_AUDIO_CLOCK_JS = """{
  let currentTime = 0;
  setInterval(() => (currentTime += 0.01), 20);
  Object.defineProperty(BaseAudioContext.prototype, "currentTime", { get: () => currentTime });
  const start = OscillatorNode.prototype.start;
  window.oscillators = [];
  OscillatorNode.prototype.start = function (when) {
    oscillators.push([when, this.frequency.value]);
    start.call(this, when);
  };
}"""


def record_oscillators(page):
    """Record the scheduled start time and frequency of each oscillator in `window.oscillators`. Call before `goto`.

    A main-thread timer advances the audio clock, at no more than half the wall clock's rate. So it stalls whenever the
    page's scheduler does, and a time that is derived from the wall clock is wrong even on an idle machine.
    """
    page.add_init_script(STEP_AUDIO_CLOCK_JS)


def upload_file(service, path, **fields):
    return service.wait_for_job(service.submit_job(path, **fields), status="done")["id"]


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def click_bar(page, number, **options):
    """Click the empty right end of the upper staff of bar `number`."""
    staff = page.locator(f'.measure[data-n="{number}"] .staff > path').nth(2)
    box, container = staff.bounding_box(), page.locator(".score-pages").bounding_box()
    position = {"x": box["x"] + box["width"] - 4 - container["x"], "y": box["y"] - container["y"]}
    page.locator(".score-pages").click(position=position, **options)


def wait_for_audio(page):
    page.wait_for_function("() => document.querySelector('audio').readyState === HTMLMediaElement.HAVE_ENOUGH_DATA")


def assert_accessible(page):
    """Assert that axe reports no serious violation, and that no control overflows the screen horizontally."""
    violations = Axe().run(page).response["violations"]
    serious = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
    assert [(violation["id"], violation["nodes"][0]["html"]) for violation in serious] == []
    assert page.evaluate(FIND_OVERFLOWING_ELEMENTS_JS) == []


def expect_chord(page, name):
    expect(page.locator(".chord-panel .current-chord")).to_have_text(name)


def expect_keys(page, left, right):
    expect(page.locator(".key.hand-L")).to_have_text(left.split())
    expect(page.locator(".key.hand-R")).to_have_text(right.split())


def expect_saved(page):
    expect(page.locator(".practice")).to_have_attribute("data-saving", "false")
    expect(page.locator(".view.score")).to_have_attribute("aria-busy", "false")
