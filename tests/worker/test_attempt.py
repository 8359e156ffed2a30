"""A failure after inference does not discard its result. The faults are injected into the real stages."""

import errno
import json
import shutil
from dataclasses import replace

import pytest

from pianoscript import Models
from pianoscript.export.song_exporter import SongExporter
from pianoscript.inference.self_test import EXAMPLE_AUDIO
from pianoscript_jobs.db.entities import TranscribeRequest
from pianoscript_worker.tasks import attempt
from tests.support import music
from tests.support.jobs import add_job, open_store

NOTES = music.make_hymn_notes(music.make_beat_times(16))


class CountingModels(Models):
    inference_count = 0

    def run_inference(self, *args, **kwargs):
        self.inference_count += 1
        return replace(music.make_performance(NOTES), model="builtin")

    def free_memory(self):
        pass


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path)


@pytest.fixture
def job_id(store):
    job_id = add_job(store, request=TranscribeRequest(title="Hymn", formats=("midi",), correction={"transpose": 2}))
    shutil.copy(EXAMPLE_AUDIO, store.storage.get_upload_path(job_id))
    return job_id


def run_next_job(store, models):
    job = store.jobs.claim_next_job("token")
    attempt.run_attempt(job, "token", store, models, lambda: None)
    return store.jobs.get_job(job.id)


def read_stored_pitches(store, job):
    path = store.storage.get_revision_directory(job.id, job.result.folder) / "transcription.json"
    return sorted(note["pitch"] for note in json.loads(path.read_bytes())["notes"])


def make_failing_function(error):
    def raise_error(*args, **kwargs):
        raise error

    return raise_error


@pytest.mark.parametrize(
    ("owner", "name", "error"),
    [
        (attempt, "build_transcription", MemoryError()),
        (SongExporter, "export_file", OSError(errno.EIO, "I/O error")),
    ],
)
def test_a_retry_continues_from_the_stored_notes(store, job_id, monkeypatch, owner, name, error):
    models = CountingModels()
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, make_failing_function(error))
        job = run_next_job(store, models)
    assert job.status == "failed"
    assert "a retry of this job does not repeat inference" in job.error

    store.jobs.retry_job(job_id)
    job = run_next_job(store, models)
    assert (job.status, job.title, job.result.summary.key, models.inference_count) == ("done", "Hymn", "D major", 1)
    assert read_stored_pitches(store, job) == sorted(note.pitch for note in NOTES)
    assert not store.storage.get_chunk_cache_directory(job_id).exists()


def test_a_failed_export_leaves_a_job_that_can_be_corrected(store, job_id, monkeypatch):
    monkeypatch.setattr(SongExporter, "export_file", make_failing_function(ValueError()))
    job = run_next_job(store, CountingModels())
    assert (job.status, job.result.files) == ("done", ["transcription.json", "performance.mid", "score.mid"])
    (warning,) = job.result.warnings
    assert "The transcription is stored" in warning
    assert read_stored_pitches(store, job) == sorted(note.pitch for note in NOTES)
