"""Safe defaults: authentication, origin checks, and limits that apply before the body is read."""

import contextlib
import socket
import stat
import subprocess
import time

import httpx
import psutil
import pytest
from starlette.requests import HTTPConnection
from starlette.responses import Response

from pianoscript import PianoScriptError
from pianoscript_service.api.authenticator import SESSION_TTL_S, Authenticator
from pianoscript_service.server import run_server
from tests.support.commands import run_cli
from tests.support.jobs import open_store, parse_error
from tests.support.servers import TIMEOUT_S, ServiceHarness

API_KEY = "a-key-that-must-stay-secret"


@pytest.fixture(scope="module")
def keyed_service(tmp_path_factory):
    with ServiceHarness(tmp_path_factory.mktemp("keyed"), api_key=API_KEY, max_upload="1MiB", max_queue=2) as service:
        service.start_server("--no-worker")
        service.http.headers["Authorization"] = f"Bearer {API_KEY}"
        yield service


@pytest.fixture(scope="module")
def keyless_service(tmp_path_factory):
    with ServiceHarness(tmp_path_factory.mktemp("keyless"), min_free_disk="1000PB") as service:
        service.server = service.start_server("--no-worker")
        yield service


def send_headers_only(service, length, key=API_KEY):
    """Return the status. Any response shows that the server did not wait for the body."""
    with socket.create_connection(("127.0.0.1", service.port), timeout=TIMEOUT_S) as connection:
        request_head = (
            f"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\nContent-Length: {length}"
        )
        connection.sendall(f"{request_head}\r\nContent-Type: multipart/form-data; boundary=b\r\n\r\n".encode())
        return int(connection.recv(100).split()[1])


def test_key_size_and_disk_are_checked_before_the_body(keyed_service, keyless_service):
    assert send_headers_only(keyed_service, 1000, key="wrong-é") == 401
    assert send_headers_only(keyed_service, 2 << 20) == 413
    assert send_headers_only(keyless_service, 9 << 30) == 413
    assert send_headers_only(keyless_service, 1000) == 507


def test_a_chunked_upload_is_rejected_at_the_limit(keyed_service):
    body = [b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n', *[bytes(1 << 16)] * 18]
    response = keyed_service.http.post(
        "/v1/jobs", content=iter(body), headers={"Content-Type": "multipart/form-data; boundary=b"}
    )
    assert response.json()["error"] == {
        "code": "too_large",
        "message": "The upload is larger than the limit of 1.0 MiB.",
    }
    assert list(keyed_service.directory.glob("data/scratch/*")) == []


def test_a_full_queue_rejects_new_jobs_but_not_a_repeat(keyed_service, hymn_file):
    first_id = keyed_service.submit_job(hymn_file, headers={"Idempotency-Key": "1"})
    keyed_service.submit_job(hymn_file)
    assert send_headers_only(keyed_service, 1000) == 429
    assert keyed_service.submit_job(hymn_file, headers={"Idempotency-Key": "1"}) == first_id
    assert keyed_service.http.get("/v1/ready").json()["error"]["code"] == "no_worker"


def test_only_the_page_health_and_documentation_are_public_and_the_key_is_not_logged(keyed_service):
    public_paths = ["/", "/page/song/state.js", "/v1/session", "/v1/health", "/docs", "/openapi.json"]
    private_paths = [
        "/v1/jobs",
        "/v1/ready",
        "/v1/example",
        "/metrics",
        f"/v1/jobs?key={API_KEY}",
        "/page/%2e%2e/server.py",
    ]
    statuses = [
        keyed_service.http.get(path, headers={"Authorization": ""}).status_code for path in public_paths + private_paths
    ]
    assert statuses == [200] * len(public_paths) + [401] * len(private_paths)
    assert API_KEY not in keyed_service.log


def send_with_cookie(service, cookie, method="GET", **headers):
    """Request a nonexistent job and return the status, which is 404 if the client is authorized."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()} | {"Cookie": cookie}
    url = f"{service.http.base_url}/v1/jobs/none"
    return httpx.request(method, url, headers=headers, timeout=TIMEOUT_S, trust_env=False).status_code


def test_a_session_cookie_is_valid_only_in_same_origin_requests(keyed_service):
    assert keyed_service.http.post("/v1/session", headers={"Authorization": "Bearer wrong"}).status_code == 401
    cookie, *attributes = keyed_service.http.post("/v1/session").headers["set-cookie"].split("; ")
    keyed_service.http.cookies.clear()
    assert {"HttpOnly", "SameSite=strict"} <= set(attributes)
    assert API_KEY not in cookie
    assert send_with_cookie(keyed_service, cookie) == 404
    assert send_with_cookie(keyed_service, cookie, "DELETE", origin=str(keyed_service.http.base_url)) == 404
    assert (
        send_with_cookie(keyed_service, cookie, "DELETE", origin="https://proxy.example", sec_fetch_site="same-origin")
        == 404
    )
    assert send_with_cookie(keyed_service, cookie, sec_fetch_site="same-site") == 403
    assert send_with_cookie(keyed_service, cookie, "DELETE", origin="http://127.0.0.1:1") == 403
    assert send_with_cookie(keyed_service, cookie, "DELETE", origin="null") == 403
    assert send_with_cookie(keyed_service, cookie, "DELETE") == 403


def test_a_session_expires_and_depends_on_the_key(keyed_service, monkeypatch):
    def create_cookie(api_key, age_s):
        signed_at = time.time() - age_s
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: signed_at)
            authenticator, response = Authenticator(api_key, keyed_service.settings["data"]), Response()
            authenticator.start_session(HTTPConnection({"type": "http", "headers": []}), response)
        return response.headers["set-cookie"].partition(";")[0].split("=")

    name, valid_cookie = create_cookie(API_KEY, SESSION_TTL_S - 3600)
    invalid_cookies = [
        create_cookie(API_KEY, SESSION_TTL_S + 60)[1],
        create_cookie("older", 0)[1],
        f"9{valid_cookie}",
        "",
        "x.y",
    ]
    assert send_with_cookie(keyed_service, f"{name}={valid_cookie}") == 404
    assert [send_with_cookie(keyed_service, f"{name}={cookie}") for cookie in invalid_cookies] == [401] * 5


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"X-Forwarded-For": "127.0.0.1"},
        {"Forwarded": "for=127.0.0.1"},
        {"Via": "1.1 proxy"},
    ],
)
def test_with_no_key_cross_origin_and_forwarded_requests_are_rejected(keyless_service, headers):
    assert (
        keyless_service.http.get("/v1/jobs", headers={"Origin": f"http://127.0.0.1:{keyless_service.port}"}).status_code
        == 200
    )
    assert keyless_service.http.get("/v1/jobs", headers=headers).status_code == 403


def test_by_default_it_listens_on_loopback_only_and_its_data_is_private(keyless_service):
    listeners = [
        connection for connection in keyless_service.server.net_connections() if connection.status == psutil.CONN_LISTEN
    ]
    assert {listener.laddr.ip for listener in listeners} == {"127.0.0.1"}
    assert stat.S_IMODE((keyless_service.directory / "data").stat().st_mode) == 0o700


def test_uploads_that_would_be_refused_for_disk_space_make_the_service_unready(keyless_service):
    assert parse_error(keyless_service.http.get("/v1/ready")) == (503, "disk_full")


@pytest.mark.parametrize(
    ("host", "api_key", "expected_text"),
    [("0.0.0.0", None, "needs a loopback --host"), ("127.0.0.1", API_KEY, "PIANOSCRIPT_API_KEY is set")],
)
def test_no_key_is_refused_off_loopback_and_beside_a_configured_key(tmp_path, host, api_key, expected_text):
    with pytest.raises(PianoScriptError, match=expected_text):
        run_server(open_store(tmp_path, api_key=api_key), host, -1, with_worker=False, require_key=False)


@pytest.mark.parametrize(
    ("settings", "expected_text"),
    [
        ({"max_queue": "many"}, "PIANOSCRIPT_MAX_QUEUE is invalid"),
        ({"database_url": "hunter2"}, "DATABASE_URL is not"),
        ({}, "Cannot listen"),
    ],
)
def test_an_invalid_setting_or_a_busy_port_is_a_one_line_error(keyless_service, tmp_path, settings, expected_text):
    process = run_cli("serve", "--port", keyless_service.port, data=tmp_path, **settings)
    assert (process.returncode, process.stderr.count("\n")) == (1, 1)
    assert expected_text in process.stderr
    assert "hunter2" not in process.stderr


def test_a_full_disk_rejects_uploads_and_damages_nothing(tmp_path, hymn_file):
    (mount_point := tmp_path / "data").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", mount_point], capture_output=True).returncode:
        pytest.skip("needs to mount a small tmpfs")
    try:
        with ServiceHarness(tmp_path, min_free_disk=0) as service:
            service.start_server("--no-worker")
            earlier_id = service.submit_job(hymn_file)
            with contextlib.suppress(OSError):
                (mount_point / "filler").write_bytes(bytes(8 << 20))
            assert service.post_job(hymn_file).json()["error"]["code"] == "disk_full"
            assert service.get_job(earlier_id)["status"] == "queued"
            (mount_point / "filler").unlink()
            later_id = service.submit_job(hymn_file)
            assert [job["id"] for job in service.http.get("/v1/jobs").json()["jobs"]] == [later_id, earlier_id]
    finally:
        subprocess.run(["umount", "--lazy", mount_point], check=True)
