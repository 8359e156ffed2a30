"""Real processes on loopback: the service, Redis and PostgreSQL."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
import psutil

from tests.support.commands import COMMAND, make_environment

TIMEOUT_S = 300
"""Only ends a test that has hung. It is not a bound on speed, which depends on the load of the machine."""


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server_socket:
        return server_socket.getsockname()[1]


def wait_until(predicate, timeout_s=TIMEOUT_S):
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        with contextlib.suppress(httpx.TransportError, ConnectionError):
            if result := predicate():
                return result
        time.sleep(0.03)
    raise AssertionError(f"Timed out after {timeout_s} s.")


def kill_process_tree(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        for tree_process in [process, *process.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                tree_process.kill()
        process.wait()


class ServiceHarness(contextlib.AbstractContextManager):
    """One installation: a data directory, a port, and the processes that a test starts on them."""

    def __init__(self, directory, **settings):
        self.directory, self.port, self.processes = directory, find_free_port(), []
        self.settings = {"data": directory / "data", "device": "cpu"} | settings
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", timeout=TIMEOUT_S, trust_env=False)

    def __exit__(self, *error):
        for process in self.processes:
            kill_process_tree(process)
        self.http.close()
        if error[0]:
            print(self.log)

    def start_process(self, command, settings=None):
        with (self.directory / "log").open("a") as log:
            process_environment = settings or make_environment(**self.settings)
            self.processes.append(
                psutil.Popen(
                    list(map(str, command)), env=process_environment, stdout=log, stderr=log, cwd=self.directory
                )
            )
        return self.processes[-1]

    def start_server(self, *options, require_key=False):
        """Start `serve`. It gets --no-key unless `require_key` or the `api_key` setting is given."""
        if not (require_key or "api_key" in self.settings):
            options = (*options, "--no-key")
        process = self.start_process([*COMMAND, "serve", "--port", self.port, *options])
        wait_until(lambda: self.http.get("/v1/health").is_success)
        return process

    def start_worker(self):
        return self.start_process([*COMMAND, "worker"])

    def start_redis(self, port):
        process = self.start_process(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""])
        wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)
        return process

    @property
    def log(self):
        return (self.directory / "log").read_text()

    def wait_until_ready(self, worker_count=1):
        wait_until(lambda: len(self.http.get("/v1/ready").json().get("workers", [])) >= worker_count)
        return self.http.get("/v1/ready").json()

    def post_job(self, path, name=None, headers=None, **fields):
        with path.open("rb") as file:
            return self.http.post("/v1/jobs", files={"file": (name or path.name, file)}, data=fields, headers=headers)

    def submit_job(self, path, **fields):
        response = self.post_job(path, **fields)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def get_job(self, job_id):
        return self.http.get(f"/v1/jobs/{job_id}").json()

    def wait_for_job(self, job_id, timeout_s=TIMEOUT_S, **fields):
        return wait_until(lambda: (job := self.get_job(job_id)).items() >= fields.items() and job, timeout_s)

    def wait_for_job_process(self, parent):
        """Wait for a descendant of `parent` to load torch, and return it."""
        return wait_until(lambda: next((p for p in parent.children(recursive=True) if has_torch(p)), None))


def has_torch(process):
    with contextlib.suppress(psutil.Error):
        return any("libtorch" in region.path for region in process.memory_maps())
    return False


def find_postgres_directory():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return initdb and Path(initdb).parent


@contextlib.contextmanager
def run_postgres():
    """Run a temporary server and yield its URL. PostgreSQL does not run as root."""
    programs, port, user = find_postgres_directory(), find_free_port(), "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)

        def run_program(program, *arguments):
            command = [programs / program, "-D", f"{directory}/db", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, stdout=subprocess.DEVNULL)

        run_program("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync")
        run_program("pg_ctl", "start", "-o", f"-h 127.0.0.1 -p {port} -k {directory}", "-l", f"{directory}/log")
        try:
            yield f"postgresql://test@127.0.0.1:{port}/postgres"
        finally:
            run_program("pg_ctl", "stop", "-m", "immediate")
