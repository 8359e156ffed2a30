"""The Groove MIDI Dataset's styles. A full style is a primary style and an optional secondary: `latin/samba`."""

from collections.abc import Sequence

import numpy as np

from pianoscript.analysis.groove.model import StyleProbability
from pianoscript.core.arrays import Floats

STYLE_NAMES = {
    "afrobeat": "Afrobeat",
    "afrocuban": "Afro-Cuban",
    "blues": "Blues shuffle",
    "country": "Country",
    "dance": "Dance",
    "funk": "Funk",
    "gospel": "Gospel",
    "highlife": "Highlife",
    "hiphop": "Hip-hop",
    "jazz": "Jazz",
    "latin": "Latin",
    "middleeastern": "Middle Eastern",
    "neworleans": "New Orleans",
    "pop": "Pop",
    "punk": "Punk",
    "reggae": "Reggae",
    "rock": "Rock",
    "soul": "Soul",
}
PRIMARY_STYLES = tuple(STYLE_NAMES)
TOP_STYLE_COUNT = 3
GOSPEL_CAVEAT = "The dataset it learnt from has a single gospel beat, so gospel drumming usually gets another name."


def get_primary_index(full_style: str) -> int:
    return PRIMARY_STYLES.index(full_style.partition("/")[0])


def sum_by_primary_style(probabilities: Floats, full_styles: Sequence[str]) -> Floats:
    """Sum `probabilities` from (clip, entry of `full_styles`) to (clip, primary style)."""
    return probabilities @ np.eye(len(PRIMARY_STYLES))[[get_primary_index(style) for style in full_styles]]


def select_top_styles(probabilities: Floats) -> tuple[StyleProbability, ...]:
    ranked = sorted(zip(PRIMARY_STYLES, probabilities.tolist(), strict=True), key=lambda pair: -pair[1])
    return tuple(StyleProbability(style, STYLE_NAMES[style], round(p, 3)) for style, p in ranked[:TOP_STYLE_COUNT])
