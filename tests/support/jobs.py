"""Job rows and API responses, for the tests of the job store, the worker and the service."""

import io
import time
import zipfile

from pianoscript_jobs.config.settings import Settings
from pianoscript_jobs.db.entities import Job, TranscribeRequest
from pianoscript_jobs.storage import generate_id
from pianoscript_jobs.store import Store


def open_store(data_directory, **settings):
    defaults = {"database_url": None, "broker_url": None, "retention_days": None, "device": "cpu"}
    return Store(Settings(data=data_directory, **defaults | settings))


def add_job(store, **fields):
    """Queue a job that has a directory and no upload, and return its id."""
    now = time.time()
    defaults = {"status": "queued", "filename": "a", "size": 1 << 33, "request": TranscribeRequest(title="a")}
    job = Job(id=generate_id(), created_at=now, queued_at=now, **defaults | fields)
    store.storage.get_job_directory(job.id).mkdir()
    return store.jobs.add_job(job, max_queue=100).id


def read_zip(response):
    """Return the content of each file in the response's ZIP archive, by name."""
    assert response.status_code == 200, response.text
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def parse_error(response):
    """Check the error body's format, and return (status, code)."""
    (error,) = response.json().values()
    assert set(error) == {"code", "message"}
    return response.status_code, error["code"]
