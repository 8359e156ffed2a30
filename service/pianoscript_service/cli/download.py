"""Downloads one weights file. It gets its published name only after it matches its pins and loads strictly.

Every transfer uses huggingface_hub's `http_get`. Its `hf_hub_download` is not used: it deletes the partial file of an
interrupted download, and cannot fetch from a mirror that serves files by name.
"""

import hashlib
import io
from collections.abc import Buffer, Callable
from pathlib import Path
from urllib.parse import quote

import httpx2
from filelock import FileLock
from huggingface_hub import constants, get_session, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers, disable_progress_bars, hf_raise_for_status  # type: ignore[attr-defined]

from pianoscript import ModelError
from pianoscript.inference.model_selection import check_weights
from pianoscript.models.registry import WeightsFile

type OnBytes = Callable[[int, int | None], None]
"""Called with the number of bytes on disk, and the size of the file if it is known."""
MAX_DOWNLOAD_BYTES = 1 << 30
"""Several times the largest weights file, so that a faulty server cannot fill the disk."""
MAX_RESTARTS = 3
"""`http_get` would retry forever against a server that ignores Range and always drops the connection."""

# A dropped connection loses the unfinished chunk, so with the default of 10 MB a slow link might never progress.
constants.DOWNLOAD_CHUNK_SIZE = 1 << 16


class _PartialFile(io.BufferedWriter):
    """Appends to `path`, reporting progress to `on_write` and enforcing MAX_DOWNLOAD_BYTES and MAX_RESTARTS."""

    def __init__(self, path: Path, on_write: Callable[[int], None]) -> None:
        super().__init__(io.FileIO(path, "a"))
        self._on_write, self._restart_count = on_write, 0

    def truncate(self, size: int | None = None) -> int:
        self._restart_count += 1
        if self._restart_count > MAX_RESTARTS:
            raise ModelError("The connection keeps dropping, and the server cannot resume a download; try again later.")
        return super().truncate(size)

    def write(self, data: Buffer) -> int:
        byte_count = super().write(data)
        if self.tell() > MAX_DOWNLOAD_BYTES:
            super().truncate(0)
            raise ModelError(f"The server sent more than {MAX_DOWNLOAD_BYTES:,} bytes, so it did not send the weights.")
        self._on_write(self.tell())
        return byte_count


def download_weights(file: WeightsFile, directory: Path, on_bytes: OnBytes, mirror_url: str | None = None) -> Path:
    """Download `file` into `directory`, from `mirror_url`/NAME if that is given, and return its path.

    A file that is already there is only checked by loading it, and is never replaced. A download that fails a check is
    moved to `directory`/rejected.
    """
    file.check_packages()
    headers = {"Accept-Encoding": "identity"}
    if mirror_url:
        url = f"{mirror_url.rstrip('/')}/{quote(file.name)}"
    elif file.repository:  # The user's Hugging Face token is sent to no other host.
        url, headers = hf_hub_url(file.repository, file.name, revision=file.revision), build_hf_headers(headers=headers)
    else:
        url = str(file.url)
    path, partial_path = directory / file.name, directory / ".partial" / file.name
    partial_path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{partial_path}.lock"):
        if path.exists():
            try:
                check_weights(file, path)
            except ModelError as error:
                raise ModelError(f"{error} Move it out of {directory} and pull again.") from error
            return path
        try:
            _fetch_remainder(file, url, headers, partial_path, on_bytes)
        except HfHubHTTPError as error:
            raise ModelError(
                f"{url} refused the download ({error.response.status_code} {error.response.reason_phrase}); "
                f"you can put {file.name} in {directory} by hand."
            ) from error
        except (httpx2.HTTPError, httpx2.InvalidURL, OfflineModeIsEnabled) as error:
            raise ModelError(f"The download of {url} failed ({error}); pull again to resume it.") from error
        try:
            _check_pins(file, partial_path)
            check_weights(file, partial_path)
        except ModelError as error:
            (directory / "rejected").mkdir(exist_ok=True)
            rejected_path = partial_path.replace(directory / "rejected" / file.name)
            raise ModelError(
                f"The download of {url} failed a check: {error} It is kept as {rejected_path}. "
                f"Pull again, or if you trust that file, move it into {directory}."
            ) from error
        return partial_path.replace(path)


def _fetch_remainder(
    file: WeightsFile, url: str, headers: dict[str, str], partial_path: Path, on_bytes: OnBytes
) -> None:
    """Append the bytes that `partial_path` lacks, or start again unless it holds the version that `url` serves."""
    version, size_bytes = file.sha256, file.size_bytes
    if version is None:
        with get_session().stream("GET", url, headers=headers, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT) as response:
            hf_raise_for_status(response)
        version = response.headers.get("ETag") or response.headers.get("Last-Modified")
        size_bytes = int(response.headers.get("Content-Length", 0)) or None
    version_path = partial_path.with_name(f"{partial_path.name}.version")
    if not (version_path.exists() and version_path.read_text() == version):
        partial_path.unlink(missing_ok=True)
        version_path.write_text(version or "")
    with (
        _PartialFile(partial_path, lambda byte_count: on_bytes(byte_count, size_bytes)) as output,
        disable_progress_bars(),
    ):
        try:
            http_get(url, output, resume_size=output.tell(), headers=headers)
        except HfHubHTTPError as error:
            if error.response.status_code != httpx2.codes.RANGE_NOT_SATISFIABLE:  # It is already complete.
                raise


def _check_pins(file: WeightsFile, path: Path) -> None:
    if file.size_bytes not in (None, size_bytes := path.stat().st_size):
        raise ModelError(f"{file.name} has {size_bytes:,} bytes, but the manifest expects {file.size_bytes:,}.")
    with path.open("rb") as content:
        sha256 = hashlib.file_digest(content, "sha256").hexdigest()
    if file.sha256 not in (None, sha256):
        raise ModelError(f"{file.name} has the SHA-256 {sha256}, but the manifest expects {file.sha256}.")
