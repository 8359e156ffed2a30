"""Validates the fields of transcription.json that a Transcription is rebuilt from. Times are seconds."""

from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Annotated, Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from pianoscript.core.errors import InputError
from pianoscript.core.options import MAX_DURATION_S, create_duration_error
from pianoscript.core.performance import (
    Instrument,
    Meter,
    Note,
    Part,
    Pedal,
    Performance,
    PulsePeak,
    TimeRange,
    sort_notes,
)
from pianoscript.corrections.log import Facts, SongKey, StoredCorrection, check_correction_count
from pianoscript.corrections.model import Correction
from pianoscript.notation.model import NoteEdit
from pianoscript.serialization.migration import migrate_corrections
from pianoscript.transcription import TranscriptionInput

type Seconds = Annotated[float, Field(ge=0, le=1e7)]
type Probability = Annotated[float, Field(ge=0, le=1)]
ROUNDING_TOLERANCE_S = 0.001  # Times are stored to the millisecond.
DURATION_TOLERANCE_S = 2  # So that a recording accepted at the duration limit still opens.
MAX_OVERHANG_S = 120  # How far a corrected bar can lie outside the recording: 24 beats at 15 bpm, and a margin.


@dataclass(slots=True, kw_only=True)  # A BaseModel takes six times the memory.
class _StoredNote:
    part: Part
    onset: Seconds
    offset: Seconds
    pitch: Annotated[int, Field(ge=0, le=127)]
    velocity: Annotated[int, Field(ge=1, le=127)]
    instrument: Instrument | None = None
    confidence: Probability
    added: bool = False


@dataclass(slots=True)
class _StoredRange:
    start: Seconds
    end: Seconds


@dataclass(slots=True)
class _StoredPeak:
    time: Seconds
    beat: Probability
    downbeat: Probability


class _StoredOriginal(BaseModel):
    title: str
    warnings: tuple[str, ...] = Field(fail_fast=True)
    deleted_notes: list[_StoredNote]
    pulse: list[_StoredPeak]
    stated_meter: str | None
    songs: list[_StoredRange] = Field(fail_fast=True)


@dataclass(frozen=True, kw_only=True)
class _StoredFacts(Facts):
    keys: Annotated[tuple[SongKey, ...], Field(fail_fast=True)] = ()
    notes: Annotated[tuple[NoteEdit, ...], Field(fail_fast=True)] = ()


class _StoredEntry(BaseModel):
    """Its other fields are those of the Correction."""

    id: str = Field(min_length=1, max_length=64)
    song_id: str | None = None
    description: str = ""
    facts: _StoredFacts


class _StoredDocument(BaseModel):
    format_version: float
    start: Seconds
    end: Seconds
    model: str
    notes: list[_StoredNote]
    pedals: list[_StoredRange]
    original: _StoredOriginal = Field(alias="heard")
    corrections: list[dict[str, Any]] = Field(fail_fast=True)


STORED_FIELDS = {
    *(field.alias or name for name, field in _StoredDocument.model_fields.items()),
    *(f"heard.{field.alias or name}" for name, field in _StoredOriginal.model_fields.items()),
}
"""The locations that `parse_document` reads. The reader discards all others."""
ITEM_ADAPTERS: dict[str, TypeAdapter[Any]] = {
    "notes": TypeAdapter(_StoredNote),
    "pedals": TypeAdapter(_StoredRange),
    "heard.deleted_notes": TypeAdapter(_StoredNote),
    "heard.pulse": TypeAdapter(_StoredPeak),
}
"""The lists that grow with the recording, by location. The reader passes each of their items to `parse_item`."""
_CORRECTION_ADAPTER = TypeAdapter(Correction)


def parse_item(location: str, index: int, item: object) -> object:
    try:
        return ITEM_ADAPTERS[location].validate_python(item)
    except ValidationError as error:
        raise _create_input_error(error, location, index) from None


def _create_input_error(error: ValidationError, *parent_location: str | int) -> InputError:
    first = error.errors()[0]
    location = ".".join(map(str, (*parent_location, *first["loc"])))
    return InputError(f"The transcription.json is damaged at {location}: {first['msg']}.")


def parse_document(fields: object) -> TranscriptionInput:
    try:
        document = _StoredDocument.model_validate(fields)
    except ValidationError as error:
        raise _create_input_error(error) from None
    if document.end - document.start > MAX_DURATION_S + DURATION_TOLERANCE_S:
        raise create_duration_error()
    original = document.original
    notes = [note for note in (*document.notes, *original.deleted_notes) if not note.added]
    for start, end in chain(
        ((note.onset, note.offset) for note in notes),
        ((peak.time, peak.time) for peak in original.pulse),
        ((stored.start, stored.end) for stored in (*document.pedals, *original.songs)),
    ):
        if not document.start - ROUNDING_TOLERANCE_S <= start <= end <= document.end + ROUNDING_TOLERANCE_S:
            raise InputError(
                f"The transcription.json is damaged: the range {start} to {end} s is reversed, "
                f"or outside the recording ({document.start} to {document.end} s)."
            )
    is_pulse_sorted = all(a.time < b.time for a, b in pairwise(original.pulse))
    if not (is_pulse_sorted and all(a.end <= b.start for a, b in pairwise(original.songs))):
        raise InputError("The transcription.json is damaged: heard.pulse or heard.songs is out of order.")
    performance = Performance(
        model=document.model,
        start_s=document.start,
        end_s=document.end,
        notes=sort_notes(
            [Note(n.part, n.onset, n.offset, n.pitch, n.velocity, n.instrument, n.confidence) for n in notes]
        ),
        pedals=tuple(Pedal(pedal.start, pedal.end) for pedal in sorted(document.pedals, key=lambda pedal: pedal.start)),
        pulse=tuple(PulsePeak(peak.time, peak.beat, peak.downbeat) for peak in original.pulse),
        stated_meter=Meter.parse(original.stated_meter) if original.stated_meter else None,
        warnings=original.warnings,
    )
    songs = tuple(TimeRange(song.start, song.end) for song in original.songs)
    check_correction_count(len(document.corrections))
    if document.format_version < 2:
        corrections = [_parse_correction(item, index) for index, item in enumerate(document.corrections)]
        entries = migrate_corrections(corrections, performance, songs)
    else:
        entries = tuple(_parse_entry(item, index, document) for index, item in enumerate(document.corrections))
        if len({entry.id for entry in entries}) < len(entries):
            raise InputError("The transcription.json is damaged: two corrections have the same id.")
    return TranscriptionInput(original.title, performance, entries, songs)


def _parse_correction(fields: dict[str, Any], index: int) -> Correction:
    try:
        return _CORRECTION_ADAPTER.validate_python(fields)
    except ValidationError as error:
        raise _create_input_error(error, "corrections", index) from None


def _parse_entry(fields: dict[str, Any], index: int, document: _StoredDocument) -> StoredCorrection:
    try:
        stored = _StoredEntry.model_validate(fields)
    except ValidationError as error:
        raise _create_input_error(error, "corrections", index) from None
    entered = _parse_correction({k: v for k, v in fields.items() if k not in _StoredEntry.model_fields}, index)
    facts = Facts(**vars(stored.facts))
    for time_s in (*entered.times_s, *facts.times_s):
        if not document.start - MAX_OVERHANG_S <= time_s <= document.end + MAX_OVERHANG_S:
            raise InputError(
                f"The transcription.json is damaged at corrections.{index}: {time_s} s is outside the recording."
            )
    return StoredCorrection(stored.id, stored.song_id, entered, facts)
