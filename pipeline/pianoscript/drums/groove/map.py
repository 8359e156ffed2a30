"""Renders the map of styles as one self-contained HTML page. Imports no torch."""

import html
import json
from pathlib import Path
from string import Template

from pianoscript.analysis.groove.model import Groove
from pianoscript.analysis.groove.styles import STYLE_NAMES

EMBEDDING_INDEX = Path(__file__).with_name("embedding_index.json")
STATIC_DIRECTORY = Path(__file__).with_name("static")
SCRIPTS = ("common.js", "scatter.js", "recording.js", "confusions.js", "movement.js")


def style_map(groove: Groove | None = None) -> str:
    """Return the page's HTML. With `groove`, its clips are plotted among the dataset's."""
    embedding_index = json.loads(EMBEDDING_INDEX.read_bytes())
    map_data = {"styleNames": STYLE_NAMES, "embeddingIndex": embedding_index, "groove": groove and groove.to_json()}
    return Template((STATIC_DIRECTORY / "map.html").read_text("utf-8")).substitute(
        title=html.escape(f"{groove.title} on the map of styles" if groove else "A map of drum styles"),
        # Escape "<" so that user text cannot close the script element or open a comment in it.
        map_data=json.dumps(map_data, separators=(",", ":")).replace("<", "\\u003c"),
        style=(STATIC_DIRECTORY / "map.css").read_text("utf-8"),
        script="\n".join((STATIC_DIRECTORY / name).read_text("utf-8") for name in SCRIPTS),
    )
