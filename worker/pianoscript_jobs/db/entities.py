"""A job, its request and its result, as stored in the `jobs` table.

Field names are column names and JSON keys: renaming one needs a migration, and a new one needs a default.
`start` and `end` are seconds in the recording, tempos are beats per minute, and `*_at` is seconds since the epoch.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from pianoscript import FORMATS, Options
from pianoscript.core.options import ModelName
from pianoscript.core.progress import Stage

JobStatus = Literal["queued", "running", "done", "failed", "cancelled"]
JobKind = Literal["transcribe", "classify", "style", "read"]
"""All but the first are the `pianoscript drums` commands of those names."""
ACTIVE_STATUSES: tuple[JobStatus, ...] = ("queued", "running")
DEFAULT_BAR_TEMPO_BPM = 100


class BaseRequest(BaseModel):
    model_config = ConfigDict(frozen=True)

    title: str | None = None
    """None if the upload is a transcription.json whose title applies."""


class ClassifyRequest(BaseRequest):
    kind: Literal["classify"] = "classify"


class ReadRequest(BaseRequest):
    """`bar_meter` and `bar_tempo` apply to the MIDI and MusicXML files."""

    kind: Literal["read"] = "read"
    bar_meter: str | None = None
    bar_tempo: float = DEFAULT_BAR_TEMPO_BPM


class RecordingRequest(BaseRequest):
    """A request that applies to a time range of a recording."""

    start: float = 0.0
    end: float | None = None

    def to_options(self) -> Options:
        return Options(start_s=self.start, end_s=self.end, title=self.title)


class StyleRequest(RecordingRequest):
    kind: Literal["style"] = "style"


class TranscribeRequest(RecordingRequest):
    kind: Literal["transcribe"] = "transcribe"
    model: ModelName | Literal["auto"] = "auto"
    separate: bool = False
    formats: tuple[str, ...] = FORMATS
    drums: bool = False
    correction: dict[str, Any] = {}
    """Options such as the key, which are applied as the first correction."""

    def to_options(self) -> Options:
        return Options(model=self.model, separate=self.separate, start_s=self.start, end_s=self.end, title=self.title)


type DrumRequest = ClassifyRequest | StyleRequest | ReadRequest
type JobRequest = TranscribeRequest | DrumRequest


class TranscriptionSummary(BaseModel):
    model: str
    key: str | None
    tempo: int | None
    meter: str | None
    start: float
    end: float


class SongSummary(BaseModel):
    title: str
    start: float
    end: float
    key: str | None
    """`key`, `tempo` and `meter` are None if no keyboard was detected."""
    tempo: int | None
    meter: str | None
    drums: bool
    """Whether drums were detected."""
    id: str | None = Field(None, description="Unlike the song's number, it survives splits, joins and removals")
    correction_ids: list[str] = Field([], description="The corrections that apply to the song, oldest first")


class BaseJobResult(BaseModel):
    folder: str
    """The revision: the name of the published subdirectory of the job's directory."""
    title: str
    files: list[str]
    warnings: list[str]


class DrumJobResult(BaseJobResult):
    answer: str
    """A short summary for display."""


class IdempotencyRecord(BaseModel):
    """A request with an Idempotency-Key that published a revision. Hashes keep the row small."""

    key_hash: str
    request_hash: str
    correction_id: str | None = None
    """Of the correction that the request added."""


class TranscriptionResult(BaseJobResult):
    corrections: list[dict[str, Any]]
    summary: TranscriptionSummary
    """Has the key, tempo and meter of the first song with a score."""
    songs: list[SongSummary]
    idempotency_records: list[IdempotencyRecord] = []
    """Oldest first. One UPDATE stores a record and publishes its revision, so neither exists without the other."""

    @property
    def has_ids(self) -> bool:
        """False if the first release stored this result."""
        return all(song.id for song in self.songs)


class Job(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    status: JobStatus
    filename: str
    size: int
    request: JobRequest = Field(discriminator="kind")
    idempotency_key: str | None = None
    created_at: float
    queued_at: float
    started_at: float | None = None
    finished_at: float | None = None
    stage: Stage | None = None
    progress: float = 0.0
    token: str | None = None
    """The lease token, held by the one attempt that may update a running job."""
    renewals: int = 0
    """Incremented at each renewal of the lease."""
    crashes: int = 0
    error: str | None = None
    result: TranscriptionResult | DrumJobResult | None = None

    @property
    def title(self) -> str:
        return self.result.title if self.result else self.request.title or self.filename
