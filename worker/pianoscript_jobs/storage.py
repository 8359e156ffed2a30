"""Job files. Paths are built from generated ids only, and a directory is created or deleted by one atomic rename.

data/jobs/<id>/upload                 the uploaded file
data/jobs/<id>/<revision>/            results; the job's row names the published revision
data/jobs/<id>/<revision>/exports-*/  a cache, for each view, of the files that are written on request
data/jobs/<id>/blocks/                the inference results of an unfinished job
data/scratch/                         incomplete uploads and results, and directories that are being deleted

A reader locks a revision through its transcription.json, so that no process deletes it meanwhile: with a shared flock,
or on Windows by having it open, because renaming a directory there raises PermissionError while a file in it is open.
"""

import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pianoscript.export.files import DOCUMENT_FILE_NAME

if sys.platform != "win32":
    import fcntl

UPLOAD_FILENAME, SUPERSEDED_MARKER = "upload", ".retired"
TEMP_FILE_TTL_S = 1800


def generate_id() -> str:
    return secrets.token_hex(16)


class JobStorage:
    def __init__(self, data_directory: Path) -> None:
        self._jobs_root, self._temp_root = data_directory / "jobs", data_directory / "scratch"
        for directory in (self._jobs_root, self._temp_root):
            directory.mkdir(exist_ok=True)

    def get_job_directory(self, job_id: str) -> Path:
        return self._jobs_root / job_id

    def get_revision_directory(self, job_id: str, revision: str) -> Path:
        return self._jobs_root / job_id / revision

    def get_upload_path(self, job_id: str) -> Path:
        return self._jobs_root / job_id / UPLOAD_FILENAME

    def get_chunk_cache_directory(self, job_id: str) -> Path:
        return self._jobs_root / job_id / "blocks"

    def get_inference_result_path(self, job_id: str) -> Path:
        return self.get_chunk_cache_directory(job_id) / DOCUMENT_FILE_NAME

    def get_free_bytes(self) -> int:
        return shutil.disk_usage(self._temp_root).free

    @contextmanager
    def create_temp_directory(self) -> Iterator[Path]:
        """Yield an empty directory, and delete it on exit unless it was committed."""
        directory = self._temp_root / generate_id()
        directory.mkdir()
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)

    @contextmanager
    def create_revision(self, job_id: str) -> Iterator[Path]:
        """Yield a temporary directory, and on success commit it as the job's revision of the same name."""
        with self.create_temp_directory() as directory:
            yield directory
            commit_directory(directory, self.get_revision_directory(job_id, directory.name))

    def delete_directory(self, directory: Path) -> None:
        with self.create_temp_directory() as temp_directory, suppress(FileNotFoundError):
            directory.rename(temp_directory / "deleted")

    def mark_superseded(self, revision_directory: Path) -> None:
        """Delete the earlier superseded revisions that no reader has locked. This one remains until the next call.

        Never raise OSError: the revision that supersedes this one is already published.
        """
        for marker in revision_directory.parent.glob(f"*/{SUPERSEDED_MARKER}"):
            with suppress(OSError):  # The next call retries.
                self._delete_unlocked_revision(marker.parent)
        with suppress(OSError):
            (revision_directory / SUPERSEDED_MARKER).touch()

    def _delete_unlocked_revision(self, revision_directory: Path) -> None:
        if sys.platform == "win32":
            self.delete_directory(revision_directory)
        else:
            with (revision_directory / DOCUMENT_FILE_NAME).open("r+b") as file:  # NFS needs write access for LOCK_EX.
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self.delete_directory(revision_directory)

    @contextmanager
    def create_files(self, parent_directory: Path, subdirectory: str) -> Iterator[Path]:
        """Yield a temporary directory, and on success move each file in it to `parent_directory / subdirectory`."""
        with self.create_temp_directory() as temp_directory:
            (temp_directory / subdirectory).mkdir(exist_ok=True)
            yield temp_directory / subdirectory
            for path in sorted(temp_directory.rglob("*")):
                destination = parent_directory / path.relative_to(temp_directory)
                if path.is_dir():
                    destination.mkdir(exist_ok=True)  # Without `parents`, which would recreate a deleted job.
                else:
                    commit_file(path, destination)

    def delete_stale_files(self) -> None:
        """Delete the temporary directories of killed processes: those unmodified for `TEMP_FILE_TTL_S`."""
        for directory in self._temp_root.iterdir():
            with suppress(FileNotFoundError):
                modified_at = max(path.stat().st_mtime for path in (directory, *directory.rglob("*")))
                if modified_at < time.time() - TEMP_FILE_TTL_S:
                    shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def lock_revision(revision_directory: Path) -> Iterator[None]:
    """Prevent the deletion of a superseded revision. Raise FileNotFoundError if that has begun. Never block."""
    document_path = revision_directory / DOCUMENT_FILE_NAME
    with document_path.open("rb") as file:
        if sys.platform != "win32":
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                raise FileNotFoundError(document_path) from None
        document_path.stat()  # The directory may have been deleted between open and flock.
        yield


def commit_directory(source: Path, destination: Path) -> None:
    """Sync `source` to disk, rename it to `destination`, and sync the rename."""
    for path in (*source.rglob("*"), source):
        _sync_path(path)
    _sync_path(source.rename(destination).parent)


def commit_file(source: Path, destination: Path) -> None:
    _sync_path(source)
    source.replace(destination)


def _sync_path(path: Path) -> None:
    # Windows cannot open a directory, and flushes a file only through a writable descriptor.
    is_directory = path.is_dir()
    if is_directory and sys.platform == "win32":
        return
    descriptor = os.open(path, os.O_RDONLY if is_directory else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
