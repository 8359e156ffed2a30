"""The text fields that accompany an upload's `file`: one form for each kind of job."""

from abc import abstractmethod
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from pianoscript import FORMATS, Correction
from pianoscript.core.options import ModelName, parse_time
from pianoscript.core.performance import Meter
from pianoscript.corrections.model import FIELD_CHOICES, serialize_correction
from pianoscript.export.files import parse_formats
from pianoscript_jobs.db.entities import (
    DEFAULT_BAR_TEMPO_BPM,
    ClassifyRequest,
    JobRequest,
    ReadRequest,
    StyleRequest,
    TranscribeRequest,
)


class BaseForm(BaseModel):
    title: str = Field("", description="The file's name by default")

    @classmethod
    def get_field_schemas(cls) -> dict[str, Any]:
        return dict(cls.model_json_schema()["properties"])

    @classmethod
    def describe_request_body(cls) -> dict[str, Any]:
        """Return the route's `openapi_extra`. FastAPI cannot infer it, because the route parses its own body."""
        properties = {"file": {"type": "string", "format": "binary"}, **cls.get_field_schemas()}
        schema = {"type": "object", "properties": properties, "required": ["file"]}
        return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}

    @abstractmethod
    def to_request(self, title: str | None) -> JobRequest:
        """Parse the fields. `title` is the `title` field with its default resolved."""


class ClassifyForm(BaseForm):
    def to_request(self, title: str | None) -> ClassifyRequest:
        return ClassifyRequest(title=title)


class ReadForm(BaseForm):
    meter: str = Field("", description="For the files; from the bar's length by default")
    tempo: float = Field(DEFAULT_BAR_TEMPO_BPM, ge=20, le=400, description="For the files, in beats per minute")

    def to_request(self, title: str | None) -> ReadRequest:
        meter = str(Meter.parse(self.meter)) if self.meter else None
        return ReadRequest(title=title, bar_meter=meter, bar_tempo=self.tempo)


class _RecordingForm(BaseForm):
    start: str = Field("0", description="Seconds, m:ss or h:mm:ss")
    end: str = Field("", description="Seconds, m:ss or h:mm:ss; the end of the recording by default")

    def _parse_range(self) -> dict[str, Any]:
        return {"start": parse_time(self.start), "end": parse_time(self.end) if self.end else None}


class StyleForm(_RecordingForm):
    def to_request(self, title: str | None) -> StyleRequest:
        return StyleRequest(title=title, **self._parse_range())


class TranscribeForm(_RecordingForm):
    model_config = ConfigDict(extra="allow")  # For the fields in FIELD_CHOICES, which Correction validates.

    model: ModelName | Literal["auto"] = "auto"
    separate: bool = Field(False, description="Run Demucs before builtin or piano")
    formats: str = Field(",".join(FORMATS), description="transcription.json is always written")
    drums: bool = Field(False, description="Add the drums to the MIDI files, and write a drum chart")
    key: str | None = None
    meter: str | None = None
    transpose: int | None = None

    @classmethod
    def get_field_schemas(cls) -> dict[str, Any]:
        choice_schemas = {name: {"type": "string", "enum": values} for name, values in FIELD_CHOICES.items()}
        return super().get_field_schemas() | choice_schemas

    def to_request(self, title: str | None) -> TranscribeRequest:
        correction = Correction(
            **{name: getattr(self, name, None) for name in ("key", "meter", "transpose", *FIELD_CHOICES)}
        )
        return TranscribeRequest(
            title=title,
            **self._parse_range(),
            model=self.model,
            separate=self.separate,
            formats=tuple(parse_formats(self.formats)),
            drums=self.drums,
            correction=serialize_correction(correction),
        )
