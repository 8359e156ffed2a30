"""Endpoints for health, readiness, metrics and the example recording."""

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from pianoscript.core.options import MAX_DURATION_S
from pianoscript.inference.self_test import EXAMPLE_AUDIO
from pianoscript_jobs.errors import DiskFullError, UnavailableError
from pianoscript_service.api.dependencies import ContextDependency
from pianoscript_service.api.errors import DISK_FULL_MESSAGE, ApiError
from pianoscript_service.api.openapi import describe_response
from pianoscript_service.api.schemas import Health, Limits, Readiness, WorkerView

router = APIRouter(tags=["operations"])


@router.get("/v1/health", operation_id="health")
async def get_health() -> Health:
    """The API is running. This needs no key."""
    return Health()


@router.get("/v1/ready", operation_id="ready")
def get_readiness(context: ContextDependency) -> Readiness:
    """Responds with 503 unless a new job can run: disk, database and broker are writable, and a worker is ready."""
    store = context.store
    try:
        store.check_storage()
        store.broker.check_writable()
    except UnavailableError as error:
        raise ApiError(503, str(error), code="disk_full" if isinstance(error, DiskFullError) else "") from error
    if store.storage.get_free_bytes() < store.settings.min_free_disk:
        raise ApiError(503, DISK_FULL_MESSAGE, code="disk_full")
    workers = [
        WorkerView.model_validate(vars(worker) | {"busy": worker.token is not None})
        for worker in store.workers.list_ready_workers()
    ]
    if not workers:
        raise ApiError(503, "No worker is ready. Uploads are still accepted, and wait in the queue.", code="no_worker")
    limits = Limits(
        upload_bytes=store.settings.max_upload, recording_seconds=MAX_DURATION_S, queue=store.settings.max_queue
    )
    return Readiness(workers=workers, queued=store.jobs.count_queued(), limits=limits)


@router.get("/v1/example", operation_id="download_example", **describe_response("audio/mpeg"))
def download_example() -> Response:
    """A recording to try."""
    return FileResponse(EXAMPLE_AUDIO, media_type="audio/mpeg", filename="Amazing Grace.mp3")


@router.get("/metrics", operation_id="metrics", **describe_response("text/plain"))
def get_metrics(context: ContextDependency) -> Response:
    """In Prometheus's text format."""
    return Response(generate_latest(context.metrics.registry), media_type=CONTENT_TYPE_LATEST)
