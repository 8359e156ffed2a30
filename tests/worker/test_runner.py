"""Which jobs a job process claims, and in what order. A job that has no upload fails at once."""

import shutil

import pytest

from pianoscript.inference.self_test import EXAMPLE_AUDIO
from pianoscript.models.registry import DEMUCS, KONG
from pianoscript_jobs.db.entities import ClassifyRequest, TranscribeRequest
from pianoscript_worker.tasks.runner import JobRunner
from pianoscript_worker.watchdog import Watchdog
from tests.support.jobs import add_job, open_store


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path)


def test_an_interrupted_job_resumes_before_the_next_one_starts(store):
    interrupted_id, next_id = add_job(store), add_job(store)
    store.jobs.claim_next_job("killed worker")
    runner = JobRunner(store, "worker")
    runner.run_queued_jobs()
    assert store.jobs.get_job(next_id).status == "queued"
    store.jobs.release_lease("killed worker", crashed=True)
    runner.run_queued_jobs()
    assert store.jobs.get_job(interrupted_id).finished_at <= store.jobs.get_job(next_id).started_at


def test_the_job_of_a_live_worker_does_not_block_the_queue(store):
    job_ids = [add_job(store), add_job(store)]
    store.jobs.claim_next_job("live worker")
    runner = JobRunner(store, "worker")
    store.jobs.renew_lease("live worker")
    runner.run_queued_jobs()
    assert [store.jobs.get_job(job_id).status for job_id in job_ids] == ["running", "failed"]


@pytest.fixture
def create_runner(store, tmp_path, monkeypatch):
    def create_runner(worker_id, *files):
        """Register a worker whose checkpoints directory has an empty file for each of `files`."""
        (directory := tmp_path / worker_id).mkdir()
        for file in files:
            (directory / file.name).touch()
        monkeypatch.setenv("PIANOSCRIPT_CHECKPOINTS", str(directory))
        Watchdog(store, worker_id).send_heartbeat()
        return JobRunner(store, worker_id)

    return create_runner


def list_queued_indices(store, job_ids):
    return [index for index, job_id in enumerate(job_ids) if store.jobs.get_job(job_id).status == "queued"]


def test_a_job_waits_for_the_worker_that_has_its_weights_and_blocks_no_other_job(store, create_runner):
    requests = [
        TranscribeRequest(model="keyboards"),
        TranscribeRequest(model="piano"),
        TranscribeRequest(separate=True),
        TranscribeRequest(model="builtin"),
        TranscribeRequest(),
        ClassifyRequest(),
    ]
    job_ids = [add_job(store, request=request) for request in requests]
    runners = [
        create_runner("none"),
        create_runner("piano", KONG["piano"]),
        create_runner("keyboards", KONG["keyboards"], DEMUCS),
    ]
    for runner, expected_indices in zip(runners, ([0, 1, 2], [0, 2], []), strict=True):
        runner.run_queued_jobs()
        assert list_queued_indices(store, job_ids) == expected_indices


def test_a_job_fails_with_the_download_command_once_no_live_worker_has_its_weights(store, create_runner):
    job_id = add_job(store, request=TranscribeRequest(model="piano", end=2))
    shutil.copy(EXAMPLE_AUDIO, store.storage.get_upload_path(job_id))
    create_runner("piano", KONG["piano"])
    runner = create_runner("none")
    runner.run_queued_jobs()
    assert store.jobs.get_job(job_id).status == "queued"
    store.workers.update_worker("piano", seen_at=0)
    runner.run_queued_jobs()
    assert "pianoscript models pull piano" in store.jobs.get_job(job_id).error
