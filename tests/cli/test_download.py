"""Downloads, from a loopback server that can drop connections, refuse requests and send wrong content."""

import hashlib
import threading
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from huggingface_hub import constants, file_download

from pianoscript import ModelError
from pianoscript.models.registry import DEMUCS, KONG
from pianoscript_service.cli import download
from pianoscript_service.cli.download import download_weights
from pianoscript_service.cli.main import main
from tests.support.commands import run_cli

DROP_OFFSET = 1 << 20
UNPINNED = replace(DEMUCS, size_bytes=None, sha256=None)


class WeightsHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, requested_range = self.server, self.headers.get("Range")
        offset = int(requested_range.removeprefix("bytes=").rstrip("-")) if requested_range and server.has_ranges else 0
        server.requests.append(SimpleNamespace(path=self.path, offset=offset, token=self.headers["Authorization"]))
        error_status = server.error_status or (416 if offset >= len(server.content) else None)
        self.send_response(error_status or (206 if offset else 200))
        self.send_header("Content-Length", "0" if error_status else str(len(server.content) - offset))
        self.send_header("ETag", server.etag)
        if offset:
            self.send_header("Content-Range", f"bytes {offset}-{len(server.content) - 1}/{len(server.content)}")
        self.end_headers()
        if not error_status:
            with suppress(ConnectionError):  # A client that needs only the headers disconnects.
                self.wfile.write(server.content[offset : server.get_drop_offset(offset)])

    def log_message(self, *args):
        pass


@pytest.fixture
def server(checkpoints, monkeypatch):
    monkeypatch.setattr(file_download, "time", SimpleNamespace(sleep=lambda delay_s: None))
    with ThreadingHTTPServer(("127.0.0.1", 0), WeightsHandler) as server:
        server.content, server.etag, server.requests = (checkpoints / DEMUCS.name).read_bytes(), '"one"', []
        server.error_status, server.get_drop_offset, server.has_ranges = None, lambda offset: None, True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def pinned(server):
    """The Demucs entry, pinned to the random weights."""
    return replace(DEMUCS, size_bytes=len(server.content), sha256=hashlib.sha256(server.content).hexdigest())


def pull_from_mirror(file, server, directory, on_bytes=lambda byte_count, total: None):
    return download_weights(file, directory, on_bytes, server.url)


def interrupt_download(file, server, directory, mirror_url):
    server.get_drop_offset = lambda offset: DROP_OFFSET
    with pytest.raises(ModelError, match="pull again to resume"):
        download_weights(file, directory, lambda byte_count, total: None, mirror_url)
    assert not (directory / file.name).exists()
    server.get_drop_offset = lambda offset: None


def test_a_file_appears_only_when_complete_and_is_fetched_once(server, pinned, tmp_path):
    reports = []
    path = pull_from_mirror(
        pinned, server, tmp_path, lambda *sizes: reports.append((*sizes, (tmp_path / DEMUCS.name).exists()))
    )
    assert path.read_bytes() == server.content
    assert reports[-1] == (len(server.content), len(server.content), False)
    assert pull_from_mirror(pinned, server, tmp_path) == path
    assert [request.path for request in server.requests] == [f"/{DEMUCS.name}"]


def test_the_hub_is_asked_for_the_pinned_revision_and_alone_receives_the_token(server, pinned, tmp_path, monkeypatch):
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setenv("HF_TOKEN", "hf_example")
    interrupt_download(pinned, server, tmp_path / "hub", None)
    assert download_weights(pinned, tmp_path / "hub", lambda *sizes: None).read_bytes() == server.content
    assert vars(server.requests[-1]) == {
        "path": "/adefossez/HTDemucs/resolve/cbc8a9b1a87023b7fd74e7b3412e6321c0eab003/955717e8.safetensors",
        "offset": DROP_OFFSET,
        "token": "Bearer hf_example",
    }
    pull_from_mirror(pinned, server, tmp_path / "mirror")
    assert server.requests[-1].token is None


@pytest.mark.parametrize("is_pinned", [True, False])
def test_an_interrupted_download_resumes_at_its_offset(server, pinned, tmp_path, is_pinned):
    file = pinned if is_pinned else UNPINNED
    interrupt_download(file, server, tmp_path, server.url)
    assert pull_from_mirror(file, server, tmp_path).read_bytes() == server.content
    assert server.requests[-1].offset == DROP_OFFSET


def test_one_pull_survives_repeated_dropped_connections(server, pinned, tmp_path):
    server.get_drop_offset = lambda offset: offset + 5_000_000
    assert pull_from_mirror(pinned, server, tmp_path).read_bytes() == server.content
    assert len(server.requests) > 10


def test_a_download_interrupted_after_its_last_byte_is_not_repeated(server, pinned, tmp_path):
    def interrupt_at_end(byte_count, total):
        if byte_count == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pull_from_mirror(pinned, server, tmp_path, interrupt_at_end)
    assert pull_from_mirror(pinned, server, tmp_path).read_bytes() == server.content
    assert server.requests[-1].offset == len(server.content)


@pytest.mark.parametrize("change", [{"has_ranges": False}, {"etag": '"two"'}], ids=["no ranges", "a new version"])
def test_a_download_that_cannot_resume_restarts(server, tmp_path, change):
    interrupt_download(UNPINNED, server, tmp_path, server.url)
    vars(server).update(change)
    assert pull_from_mirror(UNPINNED, server, tmp_path).read_bytes() == server.content
    assert server.requests[-1].offset == 0


def test_a_server_that_can_neither_finish_nor_resume_is_not_retried_forever(server, pinned, tmp_path):
    server.has_ranges, server.get_drop_offset = False, lambda offset: DROP_OFFSET
    with pytest.raises(ModelError, match="cannot resume"):
        pull_from_mirror(pinned, server, tmp_path)


def test_an_oversized_response_is_stopped(server, pinned, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "MAX_DOWNLOAD_BYTES", DROP_OFFSET)
    with pytest.raises(ModelError, match="more than 1,048,576 bytes"):
        pull_from_mirror(pinned, server, tmp_path)
    assert (tmp_path / ".partial" / DEMUCS.name).stat().st_size == 0


@pytest.mark.parametrize(
    ("is_pinned", "corrupt", "cause"),
    [
        (True, lambda content: b"<html>Sign in</html>", "has 20 bytes, but the manifest expects"),
        (True, lambda content: content[:-1] + bytes([content[-1] ^ 1]), "has the SHA-256 [0-9a-f]{64}, but"),
        (False, lambda content: b"<html>Sign in</html>", "not a safetensors file"),
    ],
    ids=["size", "checksum", "loading"],
)
def test_a_download_that_fails_a_check_is_kept_aside_with_the_cause(
    server, pinned, tmp_path, is_pinned, corrupt, cause
):
    file, expected = pinned if is_pinned else UNPINNED, server.content
    server.content = corrupt(expected)
    with pytest.raises(ModelError, match=f"{cause}.*kept as .*rejected"):
        pull_from_mirror(file, server, tmp_path)
    assert not (tmp_path / DEMUCS.name).exists()
    assert (tmp_path / "rejected" / DEMUCS.name).read_bytes() == server.content
    server.content = expected
    assert pull_from_mirror(file, server, tmp_path).read_bytes() == expected


def test_a_pre_zip_checkpoint_is_downloaded_and_accepted(server, checkpoints, tmp_path):
    file = replace(KONG["piano"], size_bytes=None, sha256=None)
    server.content = (checkpoints / file.name).read_bytes()
    assert pull_from_mirror(file, server, tmp_path).read_bytes() == server.content
    assert server.requests[-1].path == f"/{quote(file.name)}"


def test_an_existing_file_is_never_replaced(server, tmp_path):
    (tmp_path / DEMUCS.name).write_bytes(b"mine")
    with pytest.raises(ModelError, match="Move it out"):
        pull_from_mirror(DEMUCS, server, tmp_path)
    assert (tmp_path / DEMUCS.name).read_bytes() == b"mine"


def test_a_refusal_gives_its_status_and_the_alternative_after_the_licence_notice(server, tmp_path):
    server.error_status = 403
    process = run_cli("models", "pull", "keyboards", checkpoints=tmp_path, mirror=server.url)
    assert process.returncode == 1
    assert process.stderr.index("scientific purposes only") < process.stderr.index("403 Forbidden")
    assert "by hand" in process.stderr


def test_pull_ends_with_the_self_test(server, pinned, tmp_path, monkeypatch, capsys):
    for field in ("size_bytes", "sha256"):
        monkeypatch.setitem(vars(DEMUCS), field, getattr(pinned, field))
    monkeypatch.setenv("PIANOSCRIPT_CHECKPOINTS", str(tmp_path))
    monkeypatch.setenv("PIANOSCRIPT_MIRROR", server.url)
    assert main(["models", "pull", "builtin", "--separate"]) == 0
    assert "on the example song: passed" in capsys.readouterr().out
    assert main(["models", "list"]) == 0
    assert "keyboards  missing piano_transcription_keyboards.pth\n" in capsys.readouterr().out


def test_verify_fails_weights_that_load_but_are_untrained(checkpoints):
    process = run_cli("models", "verify", "piano", checkpoints=checkpoints)
    assert process.returncode == 1
    assert "FAILED" in process.stdout
    assert "FAILED" in run_cli("models", "list", checkpoints=checkpoints).stdout
