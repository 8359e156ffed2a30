"""Reads one whole revision of a job while corrections publish others, and writes its deferred files on demand."""

from collections.abc import AsyncIterator, Collection
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fastapi import Depends
from fastapi.concurrency import run_in_threadpool

from pianoscript import View
from pianoscript.corrections.view import DEFAULT_VIEW
from pianoscript.export.files import DOCUMENT_FILE_NAME
from pianoscript_jobs.db.entities import Job, TranscribeRequest
from pianoscript_jobs.practice import build_archive, get_archive_path
from pianoscript_jobs.results import add_missing_ids, get_export_directory_name, write_deferred_exports
from pianoscript_jobs.storage import lock_revision
from pianoscript_service.api.dependencies import (
    AppContext,
    ContextDependency,
    RevisionQuery,
    require_job,
    require_result,
    require_transcription,
)
from pianoscript_service.api.errors import DISK_FULL_MESSAGE, ApiError


@dataclass(frozen=True)
class Snapshot:
    """A finished job as it was read. Its revision directory is not deleted while the snapshot is open."""

    job: Job
    directory: Path
    context: AppContext

    async def ensure_files(self, names: Collection[str], view: View) -> dict[str, Path]:
        """Return the path of each of `names` in `view`, after writing those that do not exist yet."""
        request, storage = self.job.request, self.context.store.storage
        if not isinstance(request, TranscribeRequest) or (view == DEFAULT_VIEW and self._has_all_files()):
            return {name: self.directory / name for name in names}
        export_directory = self.directory / get_export_directory_name(view)
        paths = {name: (self.directory if name == DOCUMENT_FILE_NAME else export_directory) / name for name in names}
        if not all(path.exists() for path in paths.values()):
            async with self.context.get_lock(export_directory):
                if missing_names := [name for name, path in paths.items() if not path.exists()]:
                    self._check_free_disk(view)
                    await self.context.export_pool.run(
                        write_deferred_exports, self.directory, missing_names, view, request.drums, storage
                    )
        return paths

    async def ensure_archive(self, view: View) -> Path:
        """Return the path of the practice archive in `view`, after building it if it does not exist yet."""
        require_transcription(self.job)
        archive_path = get_archive_path(self.directory, view)
        async with self.context.get_lock(archive_path):
            if not archive_path.exists():
                self._check_free_disk(view)
                await self.context.export_pool.run(build_archive, self.directory, view, self.context.store.storage)
        return archive_path

    async def ensure_ids(self) -> Job:
        """Return the job with the ids of its songs and corrections, which a row of the first release lacks."""
        request, result = require_transcription(self.job)
        if result.has_ids:
            return self.job
        result = await self.context.export_pool.run(add_missing_ids, result, self.directory)
        await run_in_threadpool(self.context.store.jobs.replace_result, self.job.id, result.folder, result, request)
        return self.job.model_copy(update={"result": result})

    def _has_all_files(self) -> bool:
        return all((self.directory / name).exists() for name in require_result(self.job).files)

    def _check_free_disk(self, view: View) -> None:
        """A revision has thousands of possible views, so their cache must not use the reserved disk space."""
        store = self.context.store
        if view != DEFAULT_VIEW and store.storage.get_free_bytes() < store.settings.min_free_disk:
            raise ApiError(507, DISK_FULL_MESSAGE)


@asynccontextmanager
async def open_snapshot(job_id: str, context: AppContext, revision: str | None = None) -> AsyncIterator[Snapshot]:
    """Open the published revision. Raise 409 if `revision` is given and is not that one."""
    deleted_directory = None
    with ExitStack() as exit_stack:
        while True:
            job = await run_in_threadpool(require_job, job_id, context)
            directory = context.store.storage.get_revision_directory(job_id, require_result(job, revision).folder)
            try:
                if isinstance(job.request, TranscribeRequest):  # Other kinds have only one revision.
                    exit_stack.enter_context(lock_revision(directory))
                break
            except FileNotFoundError:  # Superseded since the row was read, unless the row still names it.
                if directory == deleted_directory:
                    raise
                deleted_directory = directory
        yield Snapshot(job, directory, context)


async def _provide_snapshot(
    job_id: str, context: ContextDependency, revision: RevisionQuery = None
) -> AsyncIterator[Snapshot]:
    async with open_snapshot(job_id, context, revision) as snapshot:
        yield snapshot


SnapshotDependency = Annotated[Snapshot, Depends(_provide_snapshot, scope="request")]
"""Stays open until the response has been sent."""
