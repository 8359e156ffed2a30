"""The View type: how one reader wants a song written. It is never stored. Transpositions are in semitones."""

from dataclasses import dataclass, fields, replace

from pianoscript.core.errors import InputError
from pianoscript.corrections.model import Correction
from pianoscript.notation.model import BassPlacement, Level, Paper, Style, SymbolStyle
from pianoscript.theory.keys import Key, Spelling

MAX_CAPO_FRET = 11
STYLE_FIELDS = tuple(field.name for field in fields(Style) if field.name != "capo")
"""The fields that a Correction, a View and a Style share."""


@dataclass(frozen=True, kw_only=True)
class View:
    """Each field that is set overrides the song's default view, which the Correction field of that name sets."""

    transpose: int | None = None
    key: str | None = None
    """Transposes each song, by at most a tritone, so that it starts with this key's signature."""
    capo: int | None = None
    """The fret. Everything is written that many semitones below its sound."""
    spelling: Spelling | None = None
    level: Level | None = None
    bass: BassPlacement | None = None
    chords: Level | None = None
    symbols: SymbolStyle | None = None
    paper: Paper | None = None

    def __post_init__(self) -> None:
        Correction(key=self.key, **{name: getattr(self, name) for name in STYLE_FIELDS})  # Validates these fields.
        if self.key is not None and self.transpose is not None:
            raise InputError(f"Set key ({self.key!r}) or transpose ({self.transpose}), not both.")
        if not 0 <= (self.capo or 0) <= MAX_CAPO_FRET:
            raise InputError(f"capo must be a fret from 0 to {MAX_CAPO_FRET}, got {self.capo}.")


DEFAULT_VIEW = View()


def override_style(style: Style, overrides: Correction | View) -> Style:
    return replace(style, **{name: value for name in STYLE_FIELDS if (value := getattr(overrides, name)) is not None})


def infer_spelling(key: Key, spelling: Spelling) -> Spelling | None:
    """Return the spelling that writes `key` under its own name, or None if `spelling` already does."""
    if Key.from_tonic(key.tonic, key.mode, spelling) == key:
        return None
    return "sharps" if key.fifths > 0 else "flats"


def resolve_style(default_style: Style, view: View, sounding_key: Key | None) -> Style:
    """Return the style of a song in `view`. `sounding_key`, the song's first, is used only for `view.key`."""
    style, capo = default_style, view.capo or 0
    if view.key is not None and sounding_key is not None:
        key = Key.parse(view.key)
        spelling = None if capo else infer_spelling(key, style.spelling)
        semitones = (7 * (key.fifths - sounding_key.fifths) + 6) % 12 - 6
        style = replace(style, transpose=semitones, spelling=spelling or style.spelling)
    style = override_style(style, view)
    return replace(style, transpose=style.transpose - capo, capo=capo)
