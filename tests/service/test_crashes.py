"""No accepted job is lost, whichever process is killed."""

import json
import signal
import socket
import sys

import numpy as np
import psutil
import pytest
import soundfile

from pianoscript.inference.self_test import EXAMPLE_AUDIO
from pianoscript_jobs.broker import Broker
from pianoscript_jobs.config.settings import Settings
from tests.service.processes import suspend_job_process, suspend_postgres_clients
from tests.support.commands import COMMAND
from tests.support.jobs import open_store
from tests.support.servers import TIMEOUT_S, ServiceHarness, find_free_port, kill_process_tree, wait_until

LEASE_S, STALL_S = 3, 6
"""Shorter than the defaults, because these tests wait for them to elapse."""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with ServiceHarness(tmp_path_factory.mktemp("service"), lease_s=LEASE_S) as service:
        service.server = service.start_server()
        service.wait_until_ready()
        yield service


def start_job(service, end="25"):
    job_id = service.submit_job(EXAMPLE_AUDIO, formats="json", end=end)
    service.wait_for_job(job_id, stage="listening")
    return job_id


def assert_finishes_once(service, job_id):
    service.wait_for_job(job_id, status="done")
    assert service.http.get(f"/v1/jobs/{job_id}/files/transcription.json").json()["notes"]
    assert wait_until(lambda: service.log.count(f"Job {job_id} is done")) == 1
    assert len(list(service.directory.glob(f"data/jobs/{job_id}/*/"))) == 1


def start_upload(service):
    connection = socket.create_connection(("127.0.0.1", service.port))
    connection.sendall(
        b"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 900000\r\n"
        b"Content-Type: multipart/form-data; boundary=b"
        b'\r\n\r\n--b\r\nContent-Disposition: form-data; name="file"; filename="a.mp3"\r\n\r\n' + bytes(400000)
    )
    wait_until(lambda: any(path.stat().st_size for path in service.directory.glob("data/scratch/*/upload")))
    return connection


def finish_upload(connection):
    closing_boundary = b"\r\n--b--\r\n"
    with connection:
        connection.sendall(bytes(500000 - 70 - len(closing_boundary)) + closing_boundary)
        return int(connection.recv(100).split()[1])


def wait_for_exit(processes):
    wait_until(
        lambda: not any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in processes)
    )


class TestOneMachine:
    def test_a_killed_job_process_is_replaced_and_its_job_resumes_first(self, service, hymn_file):
        job_process = service.wait_for_job_process(service.server)
        job_id, next_id = start_job(service), service.submit_job(hymn_file, formats="json")
        job_process.kill()
        assert_finishes_once(service, job_id)
        assert service.wait_for_job(next_id, status="done")["started_at"] > service.get_job(job_id)["started_at"]

    def test_a_long_recording_resumes_from_its_last_cached_chunk(self, service, tmp_path):
        """A note that is not in the audio is added to the cached chunk, so it can reach the result only from there."""
        samples, sample_rate = soundfile.read(EXAMPLE_AUDIO, dtype="int16")
        soundfile.write(tmp_path / "long.flac", np.pad(samples, ((240 * sample_rate, 0), (0, 0))), sample_rate)
        job_process, job_id = (
            service.wait_for_job_process(service.server),
            service.submit_job(tmp_path / "long.flac", formats="json"),
        )
        chunk_path = wait_until(lambda: next(service.directory.glob(f"data/jobs/{job_id}/blocks/*.json"), None))
        wait_until(lambda: chunk_path.stat().st_size)
        job_process.kill()
        sentinel_note = {"part": "keys", "onset_s": 7, "offset_s": 8, "pitch": 108}
        chunk_path.write_text(json.dumps(json.loads(chunk_path.read_bytes()) | {"keys": [sentinel_note]}))
        assert_finishes_once(service, job_id)
        notes = service.http.get(f"/v1/jobs/{job_id}/files/transcription.json").json()["notes"]
        assert (notes[0]["onset"], notes[0]["pitch"], len(notes) > 100) == (7, 108, True)

    def test_a_killed_worker_is_restarted_and_an_upload_continues(self, service):
        job_process, connection, job_id = (
            service.wait_for_job_process(service.server),
            start_upload(service),
            start_job(service),
        )
        job_process.parent().kill()
        assert finish_upload(connection) == 202
        wait_for_exit([job_process])
        assert_finishes_once(service, job_id)

    def test_a_killed_server_leaves_no_process_or_partial_job_and_loses_nothing(self, service):
        with start_upload(service):
            job_id, descendants = start_job(service), service.server.children(recursive=True)
            job_count = len(service.http.get("/v1/jobs").json()["jobs"])
            service.server.kill()
        wait_for_exit(descendants)
        service.server = service.start_server()
        assert_finishes_once(service, job_id)
        assert len(service.http.get("/v1/jobs").json()["jobs"]) == job_count

    def test_ctrl_c_stops_every_process_cleanly_and_the_job_resumes(self, service):
        job_id, descendants, log_offset = start_job(service), service.server.children(recursive=True), len(service.log)
        with service.http.stream("GET", f"/v1/jobs/{job_id}/events"):
            service.server.send_signal(signal.SIGINT)
            assert service.server.wait(TIMEOUT_S) == 0
        wait_for_exit(descendants)
        assert service.log[log_offset:].strip() == ""
        service.server = service.start_server()
        assert_finishes_once(service, job_id)


def test_a_stalled_job_fails_and_the_next_job_runs(tmp_path, hymn_file):
    """The stall outlasts the lease, so this also shows that a live worker renews the lease of a slow job."""
    with ServiceHarness(tmp_path, lease_s=LEASE_S, stall_s=STALL_S) as service:
        job_process, job_id = service.wait_for_job_process(service.start_server()), start_job(service)
        suspend_job_process(service, job_process)
        assert_finishes_once(service, service.submit_job(hymn_file, formats="json"))
        assert service.get_job(job_id)["error"] == "The job made no progress for 6 seconds and was stopped."
        assert f"The lease of job {job_id} expired" not in service.log


def test_a_worker_shuts_down_cleanly_without_a_signal_when_its_server_exits(tmp_path):
    """This is how `serve` stops its worker on Windows, where the server is not the worker's direct parent either."""
    with ServiceHarness(tmp_path) as service:
        service.start_server("--no-worker")
        watched_process = service.start_process([sys.executable, "-c", "import threading; threading.Event().wait()"])
        worker = service.start_process([*COMMAND, "worker", "--parent", watched_process.pid])
        job_process, job_id = service.wait_for_job_process(worker), start_job(service)
        suspend_job_process(service, job_process)
        watched_process.kill()
        assert worker.wait(TIMEOUT_S) == 0
        wait_for_exit([job_process])
    store = open_store(service.settings["data"])
    job = store.jobs.get_job(job_id)
    assert (job.status, job.crashes, store.workers.list_ready_workers()) == ("queued", 0, [])


class TestSeveralMachines:
    @pytest.fixture(scope="class")
    @classmethod
    def service(cls, tmp_path_factory, postgres_url, needs_redis):
        port = find_free_port()
        settings = {"database_url": postgres_url, "broker_url": f"redis://127.0.0.1:{port}/0", "lease_s": LEASE_S}
        with ServiceHarness(tmp_path_factory.mktemp("cluster"), **settings) as service:
            service.broker_port, service.broker = port, service.start_redis(port)
            service.workers, service.server = (
                [service.start_worker(), service.start_worker()],
                service.start_server("--no-worker"),
            )
            service.wait_until_ready(worker_count=2)
            yield service

    def test_redis_is_killed_during_a_job_and_an_upload(self, service, hymn_file):
        connection, job_id = start_upload(service), start_job(service)
        kill_process_tree(service.broker)
        assert finish_upload(connection) == 202
        assert_finishes_once(service, job_id)
        outage_job_id = service.submit_job(hymn_file, formats="json")
        assert "broker cannot be reached" in service.http.get("/v1/ready").text
        service.broker = service.start_redis(service.broker_port)
        assert_finishes_once(service, outage_job_id)
        service.wait_until_ready(worker_count=2)

    def test_killing_the_api_does_not_interrupt_a_job(self, service):
        job_id = start_job(service)
        started_at = service.get_job(job_id)["started_at"]
        kill_process_tree(service.server)
        service.server = service.start_server("--no-worker")
        assert_finishes_once(service, job_id)
        assert service.get_job(job_id)["started_at"] == started_at

    def test_duplicate_messages_do_not_restart_a_slow_job(self, service):
        """All messages are identical, so these are what a broker's visibility timeout would redeliver."""
        job_id = start_job(service, end="")
        started_at = service.get_job(job_id)["started_at"]
        broker = Broker(Settings(broker_url=service.settings["broker_url"]))
        for worker in service.wait_until_ready()["workers"] * 3:
            broker.wake_worker(worker["id"])
        assert_finishes_once(service, job_id)
        assert service.get_job(job_id)["started_at"] == started_at

    def test_a_resumed_worker_cannot_publish_a_job_that_another_finished(self, service, postgres_url):
        store, job_id = open_store(service.settings["data"], database_url=postgres_url), start_job(service, end="")
        token = store.jobs.get_job(job_id).token
        (job_process,) = (
            psutil.Process(worker.pid) for worker in store.workers.list_ready_workers() if worker.token == token
        )
        store.engine.dispose()
        suspend_postgres_clients(postgres_url, processes := [job_process, job_process.parent()])
        service.wait_for_job(job_id, status="done")
        for process in processes:
            process.resume()
        wait_until(lambda: f"Stopped job {job_id}: its lease was lost" in service.log)
        assert_finishes_once(service, job_id)

    def test_a_job_resumes_after_every_worker_is_killed_and_one_restarts(self, service):
        job_id = start_job(service)
        for worker in service.workers:
            kill_process_tree(worker)
        service.start_worker()
        assert_finishes_once(service, job_id)
