"""Jobs stored under schema 1 load whole.

schema_1_jobs.json has one job of each kind: its `row` as that version wrote it, and the `response` that it served.
"""

import json
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, Table, create_engine

from pianoscript_jobs.db import database
from pianoscript_jobs.db.entities import ClassifyRequest, ReadRequest, StyleRequest, TranscribeRequest
from pianoscript_service.api.schemas import create_job_view
from tests.support.jobs import add_job, open_store

STORED_JOBS = json.loads(Path(__file__).with_name("schema_1_jobs.json").read_bytes())
NEW_FIELDS = {"songs": {"__all__": {"id", "correction_ids"}}}


def create_schema_1_database(database_url):
    with (engine := create_engine(database_url)).begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(database.__file__).with_name("migrations")))
        command.upgrade(config, "1")
        table = Table("jobs", MetaData(), autoload_with=connection)
        connection.execute(table.insert(), [stored_job["row"] for stored_job in STORED_JOBS])
    engine.dispose()


def test_each_kind_of_job_is_served_as_before_and_keeps_its_idempotency_key(database_url, tmp_path):
    create_schema_1_database(database_url)
    store = open_store(tmp_path, database_url=database_url)
    jobs = [store.jobs.get_job(stored_job["row"]["id"]) for stored_job in STORED_JOBS]
    assert [type(job.request) for job in jobs] == [TranscribeRequest, ClassifyRequest, StyleRequest, ReadRequest]
    for job, stored_job in zip(jobs, STORED_JOBS, strict=True):
        if stored_job["response"]["has_audio"]:
            store.storage.get_job_directory(job.id).mkdir()
            store.storage.get_upload_path(job.id).write_bytes(b"audio")
        assert create_job_view(job, store).model_dump(mode="json", exclude=NEW_FIELDS) == stored_job["response"]
        assert job.result.model_dump(mode="json", exclude_unset=True) == stored_job["row"]["result"]
        assert store.jobs.list_jobs(9, kinds=[job.request.kind]) == [job]
        assert add_job(store, idempotency_key=stored_job["row"]["idempotency_key"]) == job.id
    store.engine.dispose()
