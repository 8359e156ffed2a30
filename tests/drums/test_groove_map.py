"""The style map in a browser, under the Content-Security-Policy that the API serves it with."""

import json
import re

import pytest

from pianoscript.analysis.groove.model import ClassifiedClip, Groove, GrooveSection, StyleProbability
from pianoscript.drums.groove.map import EMBEDDING_INDEX, style_map
from pianoscript_service.api.routers.files import SANDBOX_HEADERS
from tests.support.browser import CHROMIUM_PATH, DESKTOP, PHONE, launch_chromium
from tests.support.commands import run_cli

HTML_TITLE = "</script><!-- <b>$title</b> & Co"
STYLES = (StyleProbability("funk", "Funk", 0.6), StyleProbability("rock", "Rock", 0.3))
GROOVE = Groove(
    title=HTML_TITLE,
    start_s=0,
    end_s=70,
    heard_from="audio",
    styles=STYLES,
    feel=None,
    sections=(GrooveSection(60, 66, STYLES),),
    clips=(ClassifiedClip(60, 64, STYLES, (5, 5, 5, 900)), ClassifiedClip(62, 66, STYLES, (900,))),
    caveat=HTML_TITLE,
)
requires_chromium = pytest.mark.skipif(not CHROMIUM_PATH, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def open_map(browser):
    """Yield a function that opens the map. A console message or a request for another URL fails the test."""
    errors = []

    def open_page(groove, **settings):
        page, html = browser.new_page(reduced_motion="reduce", **settings), style_map(groove)
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.on("request", lambda request: request.url.endswith("/map") or errors.append(request.url))
        page.route("**/*", lambda route: route.fulfill(body=html, content_type="text/html", headers=SANDBOX_HEADERS))
        page.goto("http://localhost/map")
        return page

    yield open_page
    assert not errors


def get_center(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.browser
@requires_chromium
def test_a_clip_is_plotted_near_its_neighbours_and_the_title_is_escaped(open_map):
    page = open_map(GROOVE, color_scheme="dark", **PHONE)
    assert page.inner_text("h1").startswith(HTML_TITLE)
    assert page.inner_text("#caveat") == HTML_TITLE
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    user_clip, neighbour = page.locator("#scatter .user-clip").first, page.locator("#scatter circle").nth(5)
    initial_center = get_center(user_clip)
    page.locator("#map-options").get_by_text("Frozen features").click()
    assert get_center(user_clip) != initial_center
    assert get_center(user_clip) == pytest.approx(get_center(neighbour), abs=12)
    page.locator("#scatter").press("ArrowRight")
    assert page.inner_text("#readout") == "Yours, 1:00 to 1:04: Funk 60%, Rock 30%."


@pytest.mark.browser
@requires_chromium
def test_the_map_without_a_recording_is_operable_by_keyboard(open_map):
    page, embedding_index = open_map(None, **DESKTOP), json.loads(EMBEDDING_INDEX.read_bytes())
    assert "single gospel beat" in page.inner_text("header")
    assert page.is_hidden("#recording")
    page.get_by_role("button", name="Gospel").press("Enter")
    page.locator("#scatter").press("ArrowRight")
    assert page.inner_text("#readout").startswith("Gospel at 120 bpm")
    page.locator("[name=split]:checked").press("ArrowRight")
    assert page.locator("#confusions [scope=row]").count() == len({s.split("/")[0] for s in embedding_index["styles"]})
    assert re.match(
        r"The commonest mistakes: [A-Z].+? called [A-Z].+? \(\d+ clips\)", page.inner_text("#confusion-summary")
    )
    page.locator("[name=change]:checked").press("ArrowDown")
    expected_shift = embedding_index["movement"]["cnn"]["repeat"][0]
    assert float(page.locator("#centroid-shifts td").first.inner_text().split()[-1]) == pytest.approx(
        expected_shift, abs=0.006
    )


def test_the_command_writes_the_map_and_rejects_a_directory(tmp_path):
    assert run_cli("drums", "map", "--out", tmp_path / "new" / "map.html").returncode == 0
    assert (tmp_path / "new" / "map.html").read_text("utf-8") == style_map()
    assert "is a directory" in run_cli("drums", "map", "--out", tmp_path).stderr
