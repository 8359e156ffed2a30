"""One attempt at a claimed job: runs it, reports its progress from 0 to 1, and publishes its result or error."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sqlalchemy.exc import OperationalError

from pianoscript import Correction, InputError, Models, PianoScriptError, Progress, Transcription
from pianoscript.core.progress import ProgressCallback, Stage
from pianoscript.io.midi_file import is_midi
from pianoscript.pipeline import append_corrections, build_transcription, load_input
from pianoscript.serialization.reader import is_json_document, read_transcription_input
from pianoscript.serialization.recovery import serialize_input
from pianoscript.transcription import TranscriptionInput
from pianoscript_jobs.db.entities import BaseJobResult, Job, TranscribeRequest
from pianoscript_jobs.errors import is_storage_failure
from pianoscript_jobs.results import save_transcription
from pianoscript_jobs.storage import JobStorage
from pianoscript_jobs.store import Store
from pianoscript_worker.tasks.drums import run_drum_job

logger = logging.getLogger(__name__)
REPORT_INTERVAL_S = 0.2
STAGE_PROGRESS_RANGES: dict[Stage, tuple[float, float]] = {
    "reading": (0.0, 0.03),
    "loading": (0.03, 0.05),
    "listening": (0.05, 0.88),
    "analysing": (0.88, 0.92),
    "writing": (0.92, 0.99),
}


class LeaseLostError(Exception):
    """The job was cancelled, deleted or requeued."""


def run_attempt(job: Job, token: str, store: Store, models: Models, on_report: Callable[[], None]) -> None:
    """Run `job`, which is leased under `token`. Call `on_report` after each progress report."""
    reported_at, reported_stage, job_progress = 0.0, "", 0.0

    def on_progress(progress: Progress) -> None:
        nonlocal reported_at, reported_stage, job_progress
        low, high = STAGE_PROGRESS_RANGES[progress.stage]
        job_progress = max(job_progress, low + (high - low) * progress.fraction)
        if progress.stage != reported_stage or time.monotonic() - reported_at > REPORT_INTERVAL_S:
            if not store.jobs.report_progress(token, progress.stage, round(job_progress, 4)):
                raise LeaseLostError
            on_report()
            reported_at, reported_stage = time.monotonic(), progress.stage

    storage = store.storage
    try:
        result = _run_job(job, storage, models, on_progress)
    except LeaseLostError:
        logger.info("Stopped job %s: its lease was lost.", job.id)
    except Exception as error:
        if is_storage_failure(error):
            raise  # The job process exits, and the job is requeued.
        message = _format_error(error)
        if storage.get_inference_result_path(job.id).exists():
            message += " The detected notes are stored, so a retry of this job does not repeat inference."
        if store.jobs.fail_job(token, message):
            logger.warning("Job %s failed: %s", job.id, error, exc_info=not isinstance(error, PianoScriptError))
    else:
        if store.jobs.publish_result(token, result):
            storage.delete_directory(storage.get_chunk_cache_directory(job.id))
            logger.info("Job %s is done.", job.id)
            return
        storage.delete_directory(storage.get_revision_directory(job.id, result.folder))
    models.free_memory()  # After the except clauses, whose tracebacks reference the tensors.


def _run_job(job: Job, storage: JobStorage, models: Models, on_progress: ProgressCallback) -> BaseJobResult:
    request = job.request
    if not isinstance(request, TranscribeRequest):
        return run_drum_job(job, request, storage, models, on_progress)
    source = _load_or_resume_input(job.id, request, storage, models, on_progress)
    transcription, warnings = _apply_upload_options(source, request.correction, on_progress)
    try:
        result = save_transcription(job.id, request, transcription, storage, on_progress)
    except LeaseLostError, OSError, OperationalError:
        raise
    except Exception as error:
        logger.exception("The files of job %s could not be written.", job.id)
        result = save_transcription(job.id, request, transcription, storage, on_progress, defer_exports=True)
        warnings.append(
            f"A file could not be written: {_format_error(error)} The transcription is stored, so you can correct it. "
            "Each file is written again when you download it."
        )
    result.warnings += warnings
    return result


def _load_or_resume_input(
    job_id: str, request: TranscribeRequest, storage: JobStorage, models: Models, on_progress: ProgressCallback
) -> TranscriptionInput:
    """Store the result of inference before any later stage can fail, and return it to the next attempt."""
    upload_path, stored_path = storage.get_upload_path(job_id), storage.get_inference_result_path(job_id)
    if stored_path.exists():
        return read_transcription_input(stored_path)
    source = load_input(upload_path, request.to_options(), models, on_progress, stored_path.parent)
    if not (is_midi(upload_path) or is_json_document(upload_path)):
        # If the disk is full now, it may have room again when the revision is written.
        with (
            suppress(OSError),
            storage.create_files(storage.get_job_directory(job_id), stored_path.parent.name) as directory,
        ):
            (directory / stored_path.name).write_text(serialize_input(source), "utf-8")
    return source


def _apply_upload_options(
    source: TranscriptionInput, options: dict[str, Any], on_progress: ProgressCallback
) -> tuple[Transcription, list[str]]:
    """Build the transcription with those `options` that its music allows. Return a warning for each of the others."""

    def build_with_options(fields: dict[str, Any]) -> Transcription:
        return build_transcription(append_corrections(source, Correction(**fields)), on_progress)

    with suppress(InputError):
        return build_with_options(options), []
    transcription, accepted_options, warnings = build_with_options({}), dict[str, Any](), []
    for name, value in options.items():
        try:
            transcription = build_with_options(accepted_options | {name: value})
            accepted_options[name] = value
        except InputError as error:
            warnings.append(
                f"The option {name}={value} was not applied: {error} The transcription is stored without it, so do "
                "not upload it again: change it with a correction, on the page or by POST /v1/jobs/{id}/corrections."
            )
    return transcription, warnings


def _format_error(error: Exception) -> str:
    if isinstance(error, PianoScriptError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"The results could not be saved: {error.strerror}. The recording is still stored, so you can retry."
    return "PianoScript had an internal error on this recording. The worker's log has the details."
