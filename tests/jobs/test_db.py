"""The job table and the reconciler, on SQLite and on PostgreSQL."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from pianoscript import PianoScriptError
from pianoscript_jobs.db import database, schema
from pianoscript_jobs.db.entities import ClassifyRequest, TranscribeRequest, TranscriptionResult, TranscriptionSummary
from pianoscript_jobs.db.job_repository import ModelChoice
from pianoscript_jobs.errors import UnavailableError
from pianoscript_jobs.reconciler import Reconciler
from pianoscript_jobs.storage import generate_id
from pianoscript_jobs.store import Store
from tests.support.jobs import add_job, open_store

RESULT = TranscriptionResult(
    folder="a",
    title="a",
    corrections=[],
    files=[],
    warnings=[],
    summary=TranscriptionSummary(model="midi", key=None, tempo=None, meter=None, start=0, end=1),
    songs=[],
)


@pytest.fixture
def store(database_url, tmp_path):
    store = open_store(tmp_path, database_url=database_url, lease_s=3)
    yield store
    store.engine.dispose()


def test_the_migrations_produce_the_schema(store):
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_database_from_a_newer_release_is_rejected(store):
    with store.engine.begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(PianoScriptError, match="newer PianoScript"):
        Store(store.settings)


def test_search_matches_every_word_of_the_current_title_ignoring_case(store):
    renamed_id, _ = add_job(store), add_job(store)
    store.jobs.claim_next_job("token")
    store.jobs.publish_result("token", RESULT.model_copy(update={"title": "Ÿ Grâce 100%"}))
    for search, expected_ids in {"grÂce ÿ": [renamed_id], "%": [renamed_id], "grâce b": [], "_": []}.items():
        assert [job.id for job in store.jobs.list_jobs(9, search=search)] == expected_ids
    assert len(store.jobs.list_jobs(9, search="A")) == 2


def test_concurrent_workers_claim_each_job_once(store):
    job_ids = [add_job(store) for _ in range(20)]
    with ThreadPoolExecutor(8) as pool:
        claimed_jobs = list(pool.map(lambda _: store.jobs.claim_next_job(generate_id()), range(40)))
    assert sorted(job.id for job in claimed_jobs if job) == sorted(job_ids)


def test_an_expired_lease_can_write_nothing_and_its_job_keeps_its_queue_position(store):
    first_id, _, reconciler, jobs = add_job(store), add_job(store), Reconciler(store), store.jobs
    jobs.claim_next_job("old")
    for _ in range(9):
        assert jobs.renew_lease("old")
        reconciler.requeue_expired_jobs()
    for _ in range(3):
        reconciler.requeue_expired_jobs()
    assert jobs.claim_next_job("new").id == first_id
    assert not jobs.renew_lease("old")
    assert not jobs.report_progress("old", "writing", 1)
    assert not jobs.publish_result("old", RESULT)
    assert not jobs.fail_job("old", "no")
    assert jobs.publish_result("new", RESULT)
    assert (jobs.get_job(first_id).status, jobs.get_job(first_id).result) == ("done", RESULT)


def test_a_renewal_after_the_reconciler_reads_a_lease_prevents_its_expiry(store):
    job_id = add_job(store)
    store.jobs.claim_next_job("token")
    (lease,) = store.jobs.get_leases()
    store.jobs.renew_lease("token")
    assert not store.jobs.expire_lease(lease)
    assert store.jobs.get_job(job_id).status == "running"


def test_three_crashes_fail_a_job_and_clean_shutdowns_do_not_count(store):
    job_id, statuses = add_job(store), []
    for crashed in (True, False, False, False, True, True):
        store.jobs.claim_next_job("token")
        store.jobs.release_lease("token", crashed=crashed)
        statuses.append(store.jobs.get_job(job_id).status)
    assert statuses == ["queued"] * 5 + ["failed"]
    assert "stopped 3 times" in store.jobs.get_job(job_id).error


def test_jobs_are_deleted_only_if_retention_days_is_set(store):
    cancelled_id, queued_id = add_job(store), add_job(store)
    job_directory = store.storage.get_job_directory(cancelled_id)
    store.jobs.cancel_job(cancelled_id)
    with (
        store.storage.create_temp_directory() as stale_directory,
        store.storage.create_temp_directory() as new_directory,
    ):
        os.utime(stale_directory, (0, 0))
        Reconciler(store).run_cleanup()
        assert (stale_directory.exists(), new_directory.exists(), job_directory.exists()) == (False, True, True)
    store.settings = store.settings.model_copy(update={"retention_days": 1e-9})
    Reconciler(store).run_cleanup()
    assert [job.id for job in store.jobs.list_jobs(10)] == [queued_id]
    assert not job_directory.exists()


def test_only_the_first_of_two_concurrent_corrections_is_published(store):
    job_id, request = add_job(store), TranscribeRequest()
    store.jobs.claim_next_job("token")
    store.jobs.publish_result("token", RESULT)
    assert store.jobs.replace_result(job_id, "a", RESULT.model_copy(update={"folder": "b"}), request)
    assert not store.jobs.replace_result(job_id, "a", RESULT.model_copy(update={"folder": "c"}), request)
    assert store.jobs.get_job(job_id).result.folder == "b"


def test_a_claim_skips_exactly_the_excluded_models(store):
    requests = [TranscribeRequest(model="piano", separate=True), TranscribeRequest(model="piano"), ClassifyRequest()]
    job_ids, excluded_models = [add_job(store, request=request) for request in requests], [ModelChoice("piano", True)]
    assert [store.jobs.claim_next_job(token, excluded_models).id for token in "ab"] == job_ids[1:]
    assert store.jobs.claim_next_job("c", excluded_models) is None


def test_a_locked_database_is_unavailable_and_expires_no_lease(store, monkeypatch):
    monkeypatch.setattr(database, "PROBE_LOCK_TIMEOUT_MS", 10)
    job_id, reconciler = add_job(store), Reconciler(store)
    store.jobs.claim_next_job("token")
    for _ in range(3):
        reconciler.requeue_expired_jobs()
    with store.engine.connect() as connection:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if store.engine.name == "sqlite" else "LOCK jobs IN SHARE MODE")
        with pytest.raises(UnavailableError, match="lock"):
            reconciler.requeue_expired_jobs()
    reconciler.requeue_expired_jobs()
    assert store.jobs.get_job(job_id).status == "running"
