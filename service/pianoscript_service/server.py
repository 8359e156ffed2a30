"""Runs the API on an address, behind an API key, and supervises a worker process beside it."""

import ipaddress
import logging
import os
import secrets
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import FrameType

import uvicorn
from filelock import FileLock
from sqlalchemy.exc import OperationalError

from pianoscript import PianoScriptError
from pianoscript_jobs.background import start_detached_process
from pianoscript_jobs.config.settings import Settings
from pianoscript_jobs.errors import UnavailableError
from pianoscript_jobs.storage import generate_id
from pianoscript_jobs.store import Store
from pianoscript_service.api.app import create_app
from pianoscript_service.api.authenticator import Authenticator
from pianoscript_service.api.middleware.auth import LOOPBACK_HOST

logger = logging.getLogger(__name__)
WORKER_POLL_INTERVAL_S, WORKER_RESTART_DELAY_S, WORKER_SHUTDOWN_TIMEOUT_S = 0.1, 1.0, 5.0
API_KEY_FILE_NAME = "api-key"
MAX_STARTUP_FAILURES = 3
"""After this many consecutive exits with status 1 while the storage is writable, the worker is not restarted."""


class _StoppableServer(uvicorn.Server):
    """Stops when `stop_event` is set, and sets it on a signal, so that all threads stop together."""

    def __init__(self, config: uvicorn.Config, stop_event: threading.Event) -> None:
        super().__init__(config)
        self._stop_event = stop_event

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._stop_event.set()

    async def on_tick(self, counter: int) -> bool:
        return self._stop_event.is_set() or await super().on_tick(counter)


def run_server(store: Store, host: str, port: int, *, with_worker: bool, require_key: bool = True) -> int:
    settings, authenticator = store.settings, None
    if not require_key and settings.api_key:
        raise PianoScriptError("--no-key cannot be used while PIANOSCRIPT_API_KEY is set; remove one of them.")
    if not require_key and not LOOPBACK_HOST.fullmatch(f"[{host}]" if ":" in host else host):
        raise PianoScriptError(f"--no-key needs a loopback --host, such as 127.0.0.1, but got {host}.")
    server_socket, stop_event = _bind_socket(host, port), threading.Event()
    address, port = server_socket.getsockname()[:2]
    url = f"http://[{address}]:{port}/" if ":" in address else f"http://{address}:{port}/"
    if require_key:
        # Loopback is no exception: a request that a proxy forwards can be identical to a local one.
        authenticator = Authenticator(resolve_api_key(settings), settings.data)
        if ipaddress.ip_address(address).is_loopback and not settings.api_key:
            url += f"?token={authenticator.create_sign_in_token()}"
    app = create_app(store, authenticator, stop_event)
    # No access log: it would record an API key that a client put in a URL by mistake.
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2, server_header=False)
    logger.info("PianoScript is at %s and stores its jobs in %s", url, settings.data)
    if not require_key:
        logger.warning("With --no-key, every local program has full access, including any proxy or tunnel.")
    elif not settings.api_key:
        logger.info("Scripts and other browsers need the API key in %s", settings.data / API_KEY_FILE_NAME)
    with ThreadPoolExecutor(1) as executor:
        supervisor = executor.submit(_supervise_worker, store, stop_event) if with_worker else None
        try:
            _StoppableServer(config, stop_event).run([server_socket])
        finally:
            stop_event.set()
    if supervisor:
        supervisor.result()
    return 0


def _bind_socket(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        server_socket = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise PianoScriptError(f"Cannot listen on {host} port {port}: {error}") from error
    # Nagle's algorithm would delay each response on a keep-alive connection by 40 ms.
    server_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return server_socket


def resolve_api_key(settings: Settings) -> str:
    """Return the configured key, or else a generated one that persists in the data directory."""
    if settings.api_key:
        return settings.api_key.get_secret_value()
    key_path = settings.data / API_KEY_FILE_NAME
    with FileLock(key_path.with_suffix(".lock")):
        key_path.touch(mode=0o600)
        if not key_path.read_text("utf-8").strip():
            key_path.write_text(secrets.token_urlsafe(32) + "\n", "utf-8")
    return key_path.read_text("utf-8").strip()


def _supervise_worker(store: Store, stop_event: threading.Event) -> None:
    failure_count = 0
    while failure_count < MAX_STARTUP_FAILURES:
        worker_id = generate_id()
        options = ["--parent", str(os.getpid()), "--id", worker_id]
        worker = start_detached_process([sys.executable, "-P", "-m", "pianoscript_service", "worker", *options])
        while worker.poll() is None:
            if stop_event.wait(WORKER_POLL_INTERVAL_S):
                _stop_worker(worker)
                return
        failure_count = failure_count + 1 if worker.returncode == 1 else 0
        while not _try_remove_worker(store, worker_id) and not stop_event.wait(WORKER_RESTART_DELAY_S):
            failure_count = 0
        if stop_event.wait(WORKER_RESTART_DELAY_S):
            return
        logger.warning("The worker exited with status %d.", worker.returncode)
    stop_event.set()
    raise PianoScriptError("The worker cannot start, for the reason above.")


def _try_remove_worker(store: Store, worker_id: str) -> bool:
    """Requeue the job of a worker that has exited. Return False if the storage, which its successor needs, is down."""
    try:
        store.check_storage()
        store.remove_worker(worker_id, crashed=True)
    except UnavailableError, OperationalError:
        return False
    return True


def _stop_worker(worker: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        # There, `terminate` kills the worker before it can requeue its job. It shuts down when this process exits.
        return
    worker.terminate()
    with suppress(subprocess.TimeoutExpired):
        worker.wait(WORKER_SHUTDOWN_TIMEOUT_S)
    worker.kill()
    worker.wait()
