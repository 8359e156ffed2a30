"""Job files under an emulation of Windows's restrictions on syncing and renaming."""

import errno
import os
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from pianoscript_jobs import storage as storage_module
from pianoscript_jobs import store as store_module
from pianoscript_jobs.storage import JobStorage, lock_revision
from pianoscript_jobs.store import FilesInUseError
from tests.support.jobs import add_job, open_store


@pytest.fixture
def windows_renames(monkeypatch):
    """Renaming a directory fails while a file in it is open."""
    rename = Path.rename

    def rename_unless_open(source, destination):
        if any(Path(file.path).is_relative_to(source) for file in psutil.Process().open_files()):
            raise PermissionError(errno.EACCES, "Access is denied")
        return rename(source, destination)

    monkeypatch.setattr(Path, "rename", rename_unless_open)


@pytest.mark.parametrize(("platform", "expected_sync_count"), [("win32", 1), ("linux", 4)])
def test_files_are_synced_everywhere_and_directories_except_on_windows(
    tmp_path, monkeypatch, platform, expected_sync_count
):
    storage, synced_descriptors = JobStorage(tmp_path), []
    storage.get_job_directory("job").mkdir()

    def fsync(descriptor):
        if platform == "win32":
            os.write(descriptor, b"")  # Raises for a directory or a read-only descriptor, as fsync does on Windows.
        synced_descriptors.append(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        patch.setattr(os, "fsync", fsync)
        with storage.create_revision("job") as directory:
            (directory / "01").mkdir()
            (directory / "01" / "chart.txt").write_text("C")
    assert (storage.get_revision_directory("job", directory.name) / "01" / "chart.txt").read_text() == "C"
    assert len(synced_descriptors) == expected_sync_count


def test_deleting_a_job_waits_for_its_open_file_and_can_be_repeated(tmp_path, windows_renames, monkeypatch):
    store = open_store(tmp_path)
    job_id = add_job(store)
    with store.storage.get_upload_path(job_id).open("wb") as file:
        with monkeypatch.context() as patch:
            patch.setattr(store_module, "DELETE_TIMEOUT_S", 0)
            with pytest.raises(FilesInUseError):
                store.delete_job(job_id)
        assert store.jobs.get_job(job_id).status == "cancelled"
        threading.Timer(0.5, file.close).start()
        store.delete_job(job_id)
    assert (store.jobs.get_job(job_id), store.storage.get_job_directory(job_id).exists()) == (None, False)


@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_a_superseded_revision_that_is_being_read_is_deleted_later(tmp_path, request, monkeypatch, platform):
    if platform == "win32":
        request.getfixturevalue("windows_renames")
        monkeypatch.setattr(storage_module, "sys", SimpleNamespace(platform=platform))
    storage = JobStorage(tmp_path)
    revisions = [storage.get_revision_directory("job", name) for name in "abcd"]
    for revision in revisions:
        revision.mkdir(parents=True)
        (revision / "transcription.json").touch()
    with lock_revision(revisions[0]):
        for revision in revisions[:3]:
            storage.mark_superseded(revision)
    assert [revision.exists() for revision in revisions] == [True, False, True, True]
    storage.mark_superseded(revisions[3])
    assert [revision.exists() for revision in revisions] == [False, False, False, True]
    with pytest.raises(FileNotFoundError), lock_revision(revisions[0]):
        pass


def test_writing_a_deferred_file_does_not_recreate_a_deleted_job(tmp_path):
    storage = JobStorage(tmp_path)
    with (
        pytest.raises(FileNotFoundError),
        storage.create_files(storage.get_revision_directory("job", "a"), "x") as path,
    ):
        (path / "score.pdf").touch()
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "jobs", tmp_path / "scratch"]
