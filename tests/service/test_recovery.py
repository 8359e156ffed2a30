"""`serve` runs jobs again after each kind of failure, on both brokers, and /v1/ready is not 200 until it can."""

import shutil
import sqlite3
import subprocess
from contextlib import ExitStack, closing, contextmanager, suppress

import psutil
import pytest

from tests.service.processes import suspend_job_process
from tests.support.jobs import open_store, parse_error
from tests.support.servers import TIMEOUT_S, ServiceHarness, find_free_port, kill_process_tree, wait_until

DISK_BYTES = 32 << 20


@pytest.fixture(scope="module", params=["sqlite", "redis"])
def shared_service(request, tmp_path_factory):
    """Its data directory is a small tmpfs, if this user may mount one."""
    with ExitStack() as stack:
        service = ServiceHarness(tmp_path_factory.mktemp(request.param), min_free_disk=0)
        (data_directory := service.settings["data"]).mkdir()
        command = ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", data_directory]
        if shutil.which("mount") and subprocess.run(command, capture_output=True).returncode == 0:
            stack.callback(subprocess.run, ["umount", "--lazy", data_directory], check=True)
        stack.enter_context(service)
        service.redis = None
        if request.param == "redis":
            request.getfixturevalue("needs_redis")
            service.redis_port = find_free_port()
            service.redis = service.start_redis(service.redis_port)
            service.settings["broker_url"] = f"redis://127.0.0.1:{service.redis_port}/0"
        service.server, service.store = service.start_server(), open_store(data_directory)
        stack.callback(service.store.engine.dispose)
        yield service


@pytest.fixture
def service(shared_service, hymn_file):
    """Each test ends by showing that a new job runs, under the same server, and that nothing logged a traceback."""
    log_offset = len(shared_service.log)
    yield shared_service
    shared_service.wait_until_ready()
    assert_job_finishes(shared_service, shared_service.submit_job(hymn_file, formats="json"))
    assert "Traceback" not in shared_service.log[log_offset:]


def assert_job_finishes(service, job_id):
    job = wait_until(lambda: (job := service.get_job(job_id))["finished_at"] and job)
    assert (job["status"], job["error"]) == ("done", None)
    assert service.http.get(f"/v1/jobs/{job_id}/files/transcription.json").json()["notes"]


def get_idle_job_process(service):
    (worker,) = wait_until(lambda: [row for row in service.store.workers.list_ready_workers() if row.token is None])
    return psutil.Process(worker.pid)


def suspend_during_job(service, midi_path):
    """Return the job process, suspended, and the id of the job that it is running."""
    while True:
        process, job_id = get_idle_job_process(service), service.submit_job(midi_path, formats="json,musicxml")
        wait_until(lambda job_id=job_id: service.get_job(job_id)["status"] != "queued")
        suspend_job_process(service, process)
        if service.get_job(job_id)["status"] == "running":
            return process, job_id
        process.resume()


def wait_until_unready(service):
    response = wait_until(lambda: (response := service.http.get("/v1/ready")).is_error and response)
    return parse_error(response)


def assert_unready(service, expected_code, expected_text):
    """Unlike `wait_until_unready`, this allows no delay."""
    response = service.http.get("/v1/ready")
    assert parse_error(response) == (503, expected_code)
    assert expected_text in response.text


@contextmanager
def lock_database(service, file_name):
    with closing(sqlite3.connect(service.settings["data"] / file_name, timeout=TIMEOUT_S)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        yield


@contextmanager
def fill_disk(service):
    filler_path = service.settings["data"] / "filler"
    with suppress(OSError):
        filler_path.write_bytes(bytes(DISK_BYTES))
    try:
        yield
    finally:
        filler_path.unlink()


@contextmanager
def stop_broker(service):
    if not service.redis:
        with lock_database(service, "broker.db"):
            yield
        return
    kill_process_tree(service.redis)
    try:
        yield
    finally:
        service.redis = service.start_redis(service.redis_port)


@pytest.mark.parametrize("state", ["idle", "busy"])
@pytest.mark.parametrize("target", ["job_process", "main_process"])
def test_a_killed_process_is_replaced(service, hymn_file, target, state):
    process, job_id = (
        suspend_during_job(service, hymn_file) if state == "busy" else (get_idle_job_process(service), None)
    )
    (process if target == "job_process" else process.parent()).kill()
    assert wait_until_unready(service) == (503, "no_worker")
    with suppress(psutil.NoSuchProcess):
        process.resume()
    assert_job_finishes(service, job_id or service.submit_job(hymn_file, formats="json"))
    wait_until(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)


def test_a_full_disk_delays_a_running_job_and_a_queued_job_and_fails_neither(service, hymn_file):
    if not service.settings["data"].is_mount():
        pytest.skip("needs to mount a small tmpfs")
    process, running_id = suspend_during_job(service, hymn_file)
    queued_id, main_process = service.submit_job(hymn_file, formats="json"), process.parent()
    with fill_disk(service):
        assert_unready(service, "disk_full", "No space left")
        process.resume()
        wait_until(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)
        main_process.kill()  # Its successor cannot start yet, which must not stop the server.
        assert_unready(service, "disk_full", "No space left")
    assert_job_finishes(service, running_id)
    assert_job_finishes(service, queued_id)


def test_a_locked_database_delays_a_running_job_and_does_not_restart_it(service, hymn_file):
    process, job_id = suspend_during_job(service, hymn_file)
    with lock_database(service, "jobs.db"):
        process.resume()
        assert_unready(service, "unavailable", "database is locked")
    assert_job_finishes(service, job_id)
    assert service.store.jobs.get_job(job_id).crashes == 0


def test_a_job_that_is_uploaded_while_the_broker_is_down_runs_when_it_returns(service, hymn_file):
    get_idle_job_process(service)
    with stop_broker(service):
        assert_unready(service, "unavailable", "broker cannot be reached")
        job_id = service.submit_job(hymn_file, formats="json")
        wait_until(lambda: not service.store.workers.list_ready_workers())
        assert service.get_job(job_id)["status"] == "queued"
    assert_job_finishes(service, job_id)
