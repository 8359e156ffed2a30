"""The API's JSON response bodies. Field names are public. `start` and `end` are seconds in the recording."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from pianoscript import FORMATS
from pianoscript.core.options import ModelName
from pianoscript.core.progress import Stage
from pianoscript.io.midi_file import is_midi
from pianoscript.serialization.reader import is_json_document
from pianoscript_jobs.db.entities import (
    DEFAULT_BAR_TEMPO_BPM,
    DrumJobResult,
    Job,
    JobKind,
    JobStatus,
    RecordingRequest,
    SongSummary,
    TranscriptionResult,
    TranscriptionSummary,
)
from pianoscript_jobs.store import Store


class JobOptions(BaseModel):
    """The upload's options. Those that do not apply to its kind have their defaults. Times are seconds."""

    kind: JobKind = "transcribe"
    title: str | None = None
    model: ModelName | Literal["auto"] = "auto"
    separate: bool = False
    start: float = 0.0
    end: float | None = None
    formats: tuple[str, ...] = FORMATS
    drums: bool = False
    correction: dict[str, Any] = {}
    bar_meter: str | None = None
    bar_tempo: float = DEFAULT_BAR_TEMPO_BPM


class JobView(BaseModel):
    id: str
    kind: JobKind
    status: JobStatus
    stage: Stage | None
    progress: float = Field(description="Of the whole job, from 0 to 1")
    queue_position: int | None = Field(description="1 for the job that runs next")
    title: str
    filename: str
    size: int
    options: JobOptions
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    error: str | None = Field(description="Why the job failed")
    warnings: list[str]
    answer: str | None = Field(description="A short summary of a finished classify, style or read job")
    summary: TranscriptionSummary | None
    songs: list[SongSummary] = Field(description="In order, for /v1/jobs/{id}/songs/{song}, which counts from 1")
    corrections: int = Field(description="How many can be undone")
    files: list[str] = Field(description="Names for /v1/jobs/{id}/files/{name}")
    revision: str | None = Field(description="Changes whenever the results do")
    has_audio: bool = Field(description="False for MIDI, a transcription.json, a single hit or an image")


class JobPage(BaseModel):
    jobs: list[JobView]
    next_cursor: str | None


class CorrectionEntry(BaseModel):
    """Also has the fields of the correction, as they were sent."""

    model_config = ConfigDict(extra="allow")

    id: str
    song_id: str | None = Field(None, description="null for a correction of every song, or of the recording's title")
    description: str = Field(description="One line of plain text")


class CorrectionList(BaseModel):
    corrections: list[CorrectionEntry]
    revision: str


class SessionStatus(BaseModel):
    needs_key: bool
    signed_in: bool


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class WorkerView(BaseModel):
    id: str
    device: str | None = Field(description="null if the worker cannot transcribe audio")
    models: list[str]
    default_model: str = Field(description="The model that `auto` selects on this worker")
    busy: bool


class Limits(BaseModel):
    upload_bytes: int
    recording_seconds: int
    queue: int


class Readiness(BaseModel):
    workers: list[WorkerView]
    queued: int
    limits: Limits


def create_job_view(job: Job, store: Store) -> JobView:
    def to_datetime(timestamp: float | None) -> datetime | None:
        return None if timestamp is None else datetime.fromtimestamp(timestamp, UTC)

    result = job.result
    transcription = result if isinstance(result, TranscriptionResult) else None
    return JobView(
        id=job.id,
        kind=job.request.kind,
        status=job.status,
        stage=job.stage,
        progress=job.progress,
        queue_position=max(1, store.jobs.count_queued(up_to=job)) if job.status == "queued" else None,
        title=job.title,
        filename=job.filename,
        size=job.size,
        options=JobOptions.model_validate(job.request, from_attributes=True),
        created_at=datetime.fromtimestamp(job.created_at, UTC),
        started_at=to_datetime(job.started_at),
        finished_at=to_datetime(job.finished_at),
        error=job.error,
        warnings=result.warnings if result else [],
        answer=result.answer if isinstance(result, DrumJobResult) else None,
        summary=transcription.summary if transcription else None,
        songs=transcription.songs if transcription else [],
        corrections=len(transcription.corrections) if transcription else 0,
        files=result.files if result else [],
        revision=result.folder if result else None,
        has_audio=has_audio(job, store),
    )


def has_audio(job: Job, store: Store) -> bool:
    upload_path = store.storage.get_upload_path(job.id)
    try:
        return isinstance(job.request, RecordingRequest) and not (is_midi(upload_path) or is_json_document(upload_path))
    except FileNotFoundError:  # The job is being deleted.
        return False
