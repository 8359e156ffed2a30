"""`serve` with no settings is closed, also behind a proxy. The printed link signs in once; signing out revokes."""

import re
import socket
import socketserver
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from pianoscript_jobs.config.settings import Settings
from pianoscript_service.server import resolve_api_key
from tests.support.jobs import parse_error
from tests.support.servers import TIMEOUT_S, ServiceHarness


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with ServiceHarness(tmp_path_factory.mktemp("default")) as service:
        service.server = service.start_server("--no-worker", require_key=True)
        service.api_key = (service.settings["data"] / "api-key").read_text().strip()
        service.http.headers["Authorization"] = f"Bearer {service.api_key}"
        yield service


@pytest.fixture
def proxy_port(service):
    """A loopback proxy that rewrites Host to the service's address, and adds no header."""

    def copy_stream(source, destination):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                destination.sendall(re.sub(rb"\r\nHost: [^\r]+", b"\r\nHost: 127.0.0.1:%d" % service.port, data))
            destination.shutdown(socket.SHUT_WR)

    def forward_connection(client, *args):
        with socket.create_connection(("127.0.0.1", service.port)) as upstream, ThreadPoolExecutor(1) as executor:
            executor.submit(copy_stream, upstream, client)
            copy_stream(client, upstream)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), forward_connection) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        yield proxy.server_address[1]
        proxy.shutdown()


def create_client(port, **options):
    """Return a client that has no key, and sends the header of a browser's same-origin request."""
    headers = {"Sec-Fetch-Site": "same-origin"}
    return httpx.Client(
        base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=TIMEOUT_S, trust_env=False, **options
    )


def sign_in(client, service):
    assert client.post("/v1/session", headers={"Authorization": f"Bearer {service.api_key}"}).status_code == 204


def test_a_proxy_that_adds_no_header_opens_nothing(service, proxy_port, hymn_file):
    job_id = service.submit_job(hymn_file)
    job_path = f"/v1/jobs/{job_id}"
    with create_client(proxy_port) as client:
        responses = [
            *map(client.get, ("/v1/jobs", job_path, f"{job_path}/files.zip", "/v1/ready", "/metrics")),
            client.post("/v1/jobs", files={"file": hymn_file.read_bytes()}),
            client.post("/v1/session"),
            client.delete(job_path),
        ]
        assert {parse_error(response) for response in responses} == {(401, "unauthorized")}
        for path in ("/", "/?token=", "/?token=é", f"/?token={'0' * 32}", "/v1/session"):
            assert "set-cookie" not in client.get(path).headers
        assert client.get("/v1/session").json() == {"needs_key": True, "signed_in": False}
        sign_in(client, service)
        assert client.get(job_path).json()["id"] == job_id


def test_the_printed_link_signs_in_one_browser_and_the_key_is_not_logged(service):
    link = re.findall(r"PianoScript is at (\S+)", service.log)[-1]
    with create_client(service.port) as first_client, create_client(service.port) as second_client:
        for client, expected_status in ((first_client, 200), (second_client, 401), (first_client, 200)):
            response = client.get(link, follow_redirects=True)
            assert (response.status_code, response.url.raw_path) == (200, b"/")
            assert client.get("/v1/jobs").status_code == expected_status
    assert service.api_key not in service.log


def test_signing_out_revokes_copies_of_the_cookie_and_no_other_session_even_after_a_restart(service):
    with create_client(service.port) as client, create_client(service.port) as other_client:
        sign_in(client, service)
        sign_in(other_client, service)
        with create_client(service.port, cookies=client.cookies) as copied_client:
            assert copied_client.get("/v1/jobs").status_code == 200
            sign_in(client, service)
            assert client.delete("/v1/session").status_code == 204
            assert (copied_client.get("/v1/jobs").status_code, len(client.cookies)) == (401, 0)
            service.server.terminate()
            service.server.wait(TIMEOUT_S)
            service.server = service.start_server("--no-worker", require_key=True)
            assert [each.get("/v1/jobs").status_code for each in (copied_client, other_client)] == [401, 200]


def test_signing_out_ends_an_open_event_stream(service, hymn_file):
    job_id = service.submit_job(hymn_file)
    with create_client(service.port) as client:
        sign_in(client, service)
        with client.stream("GET", f"/v1/jobs/{job_id}/events") as response:
            events = (line for line in response.iter_lines() if line.startswith("data:"))
            assert '"queued"' in next(events)
            client.delete("/v1/session")
            service.http.post(f"/v1/jobs/{job_id}/cancel").raise_for_status()
            assert list(events) == []
    assert "Traceback" not in service.log


def test_the_generated_key_is_private_and_persistent(tmp_path):
    settings = Settings(data=tmp_path, api_key=None)
    api_key = resolve_api_key(settings)
    assert (len(api_key) > 40, resolve_api_key(settings)) == (True, api_key)
    assert stat.S_IMODE((tmp_path / "api-key").stat().st_mode) == 0o600
