"""The 19 drums of the kit, with the notation and the General MIDI key of each."""

from dataclasses import dataclass
from typing import Literal

Drum = Literal[
    "kick",
    "snare",
    "hi_hat_closed",
    "hi_hat_open_half",
    "hi_hat_open_full",
    "hi_hat_pedal",
    "ride",
    "crash",
    "china",
    "ride_bell",
    "choked_crash",
    "tom_hi",
    "tom_mid",
    "floor_tom_1",
    "floor_tom_2",
    "snare_rim",
    "snare_rimshot",
    "cowbell",
    "clap",
]
NoteheadShape = Literal["normal", "x", "diamond", "triangle", "slashed"]  # As named in MusicXML.
Articulation = Literal["open", "half_open", "choke"]  # Printed as o, ø and a staccato dot.


@dataclass(frozen=True)
class KitPiece:
    name: str
    key: int  # General MIDI has no half-open hi-hat, choke or rimshot, so those use the nearest sound.
    position: str  # The line or space, as a pitch name on a treble staff.
    notehead: NoteheadShape = "normal"
    mark: Articulation | None = None
    foot: bool = False

    @property
    def steps(self) -> int:
        """The number of lines and spaces above the bottom line."""
        return "CDEFGAB".index(self.position[0]) + 7 * (int(self.position[1]) - 4) - 2


KIT: dict[Drum, KitPiece] = {
    "kick": KitPiece("Kick", 36, "F4", foot=True),
    "snare": KitPiece("Snare", 38, "C5"),
    "hi_hat_closed": KitPiece("Closed hi-hat", 42, "G5", "x"),
    "hi_hat_open_half": KitPiece("Half-open hi-hat", 46, "G5", "x", "half_open"),
    "hi_hat_open_full": KitPiece("Open hi-hat", 46, "G5", "x", "open"),
    "hi_hat_pedal": KitPiece("Hi-hat pedal", 44, "D4", "x", foot=True),
    "ride": KitPiece("Ride", 51, "F5", "x"),
    "crash": KitPiece("Crash", 49, "A5", "x"),
    "china": KitPiece("China", 52, "B5", "x"),
    "ride_bell": KitPiece("Ride bell", 53, "F5", "diamond"),
    "choked_crash": KitPiece("Choked crash", 49, "A5", "x", "choke"),
    "tom_hi": KitPiece("High tom", 48, "E5"),
    "tom_mid": KitPiece("Mid tom", 47, "D5"),
    "floor_tom_1": KitPiece("Floor tom", 43, "A4"),
    "floor_tom_2": KitPiece("Low floor tom", 41, "G4"),
    "snare_rim": KitPiece("Cross-stick", 37, "C5", "x"),
    "snare_rimshot": KitPiece("Rimshot", 40, "C5", "slashed"),
    "cowbell": KitPiece("Cowbell", 56, "E5", "triangle"),
    "clap": KitPiece("Clap", 39, "B4", "x"),
}
DRUMS = tuple(KIT)  # The order is public: bar.json lists drums in it.
FOOT_DRUMS = tuple(drum for drum in DRUMS if KIT[drum].foot)
