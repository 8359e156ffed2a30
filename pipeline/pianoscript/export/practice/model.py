"""The JSON schemas of the practice page. Times are seconds in the recording; names and pitches are as notated."""

from pydantic import BaseModel, ConfigDict, Field

from pianoscript.core.performance import Instrument
from pianoscript.notation.model import Hand, Staff, Style


class PracticeModel(BaseModel):
    """Omits the prefix `Practice` from the schema names of its subclasses, which are public in OpenAPI."""

    model_config = ConfigDict(model_title_generator=lambda model: model.__qualname__)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.__qualname__ = cls.__name__.removeprefix("Practice")  # pydantic names a schema's reference after this.


class PracticeName(PracticeModel):
    """A chord symbol, whole and in the parts that are set in different sizes."""

    text: str
    root: str = Field(description="With the m of a minor chord")
    suffix: str
    bass: str = Field(description="Empty when it is the root")


class PracticeNames(PracticeModel):
    letters: PracticeName
    numbers: PracticeName


class PracticePitch(PracticeModel):
    pitch: int
    name: str


class PracticeChord(PracticeModel):
    id: str = Field(description="Of its symbol in the MusicXML and the SVG")
    start: float
    end: float
    names: PracticeNames
    left: list[PracticePitch]
    right: list[PracticePitch]
    bass: list[PracticePitch] = Field(description="The bass player's note, if there is one")


class PracticeChordInBar(PracticeModel):
    beat: float = Field(description="From 0")
    start: float
    names: PracticeNames | None = Field(description="null for no chord")


class PracticeChartBar(PracticeModel):
    number: int = Field(description="0 for a pickup")
    meter: str
    count: int = Field(description="Beats in a full bar")
    key: str
    chords: list[PracticeChordInBar]


class PracticeBar(PracticeChartBar):
    start: float
    end: float
    beats: list[float]
    section: str | None = Field(description="The label of the chart's section, where one starts or comes round again")


class PracticeSection(PracticeModel):
    label: str
    words: str
    key: str
    bars: list[PracticeChartBar]


class PracticePage(PracticeModel):
    first_bar: int
    last_bar: int
    start: float
    end: float


class PracticeTransposition(PracticeModel):
    transpose: int
    key: str


class PracticeChoices(PracticeModel):
    """Values for corrections."""

    keys: list[str]
    transpositions: list[PracticeTransposition]
    suffixes: list[str]
    pitches: list[PracticePitch]


class PracticeSong(PracticeModel):
    title: str
    start: float
    end: float
    key: str
    meter: str
    tempo: int
    swing: str = Field(description="As in a correction")
    feel: list[str] = Field(description="The words at the head of the chart")
    style: Style
    lowest: int
    highest: int
    bars: list[PracticeBar]
    chords: list[PracticeChord]
    chart: list[PracticeSection] = Field(description="With repeats folded, as in chart.pdf")
    pages: list[PracticePage]
    choices: PracticeChoices


class PracticePrintedHead(PracticeModel):
    id: str = Field(description="In the MusicXML and the SVG")
    start: float


class PracticeNote(PracticePitch):
    """A written note with all its ties."""

    staff: Staff
    hand: Hand
    start: float = Field(description="When it was played")
    written: float = Field(description="When its written position falls")
    end: float = Field(description="The end of its written length")
    rings_until: float = Field(description="With the pedal")
    velocity: int
    instrument: Instrument | None
    doubtful: bool
    heard_pitch: int = Field(description="`pitch` before the score moved it by octaves, if that names no other note")
    heads: list[PracticePrintedHead]


class PracticeNotes(PracticeModel):
    notes: list[PracticeNote]
