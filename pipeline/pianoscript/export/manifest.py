"""Records which files of a directory PianoScript wrote, so that it overwrites and deletes no other.

File names are paths relative to the directory, with forward slashes. A digest is a SHA-256 in hexadecimal.
"""

import hashlib
import json
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Literal

from pianoscript.core.errors import InputError
from pianoscript.export.signatures import has_signature
from pianoscript.serialization.reader import MAX_DOCUMENT_BYTES, is_json_document, read_transcription_input

MANIFEST_FILE_NAME = ".pianoscript-files.json"

type FileStatus = Literal["absent", "unchanged", "edited", "unlisted", "foreign"]
"""`unchanged` and `edited` files are in the manifest. An `unlisted` one is not, but its content is PianoScript's."""
REPLACEABLE_STATUSES: tuple[FileStatus, ...] = ("absent", "unchanged", "unlisted")


def compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_atomically(path: Path, content: bytes) -> None:
    # A temporary file would be readable only by its owner. A file in a temporary directory has the usual mode.
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as temp_directory:
        (temp_path := Path(temp_directory, "file")).write_bytes(content)
        temp_path.replace(path)


class OutputManifest:
    """A missing or damaged manifest is empty."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.backup_directory: Path | None = None
        """Created by the first call of `move_to_backup`."""
        self.digests: dict[str, str] = {}
        self.transcription_digest: str | None = None
        """The digest of the transcription.json that the listed files were exported from."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            fields = json.loads((directory / MANIFEST_FILE_NAME).read_bytes())
            self.digests, self.transcription_digest = {**fields["files"]}, fields["transcription"]

    def get_status(self, name: str) -> FileStatus:
        path = self.directory / name
        if not path.exists(follow_symlinks=False):
            return "absent"
        if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_DOCUMENT_BYTES:
            return "foreign"
        try:
            if name in self.digests:
                return "unchanged" if compute_digest(path.read_bytes()) == self.digests[name] else "edited"
            if path.suffix == ".json" and is_json_document(path):
                read_transcription_input(path)
                return "unlisted"
            return "unlisted" if has_signature(path.read_bytes()) else "foreign"
        except InputError, PermissionError:
            return "foreign"

    def write_file(self, name: str, content: bytes) -> Path:
        """Write and list `name`, replacing any file of that name."""
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
        self.digests[name] = compute_digest(content)
        self.save()
        return path

    def move_to_backup(self, name: str) -> None:
        for number in count(1):
            if self.backup_directory:
                break
            with suppress(FileExistsError):
                (directory := self.directory / f"backup-{number}").mkdir()
                self.backup_directory = directory
        assert self.backup_directory
        (self.backup_directory / name).parent.mkdir(exist_ok=True)
        (self.directory / name).move(self.backup_directory / name)

    def save(self) -> None:
        digests = {name: digest for name, digest in self.digests.items() if (self.directory / name).exists()}
        fields = {"transcription": self.transcription_digest, "files": digests}
        write_atomically(self.directory / MANIFEST_FILE_NAME, json.dumps(fields, indent=1).encode())


def check_output_path(path: Path) -> None:
    """Raise InputError if `write_output_file` would refuse `path`."""
    if path.is_dir():
        raise InputError("This is a directory. Give the name of a file.")
    if path.is_file() and path.stat().st_size:
        status = OutputManifest(path.resolve().parent).get_status(path.resolve().name)
        if status not in REPLACEABLE_STATUSES or path.suffix == ".json":
            cause = "has been edited since PianoScript wrote it" if status == "edited" else "is not this command's"
            raise InputError(f"The file exists and {cause}. Give another name, or delete the file.")


def write_output_file(path: Path, content: bytes) -> Path | None:
    """Write one file whose name the user chose. Return the directory that an unlisted file was moved to, if any."""
    check_output_path(path)
    if path.exists() and not path.is_file():  # A device or a pipe, such as /dev/stdout.
        path.write_bytes(content)
        return None
    manifest, name = OutputManifest(path.resolve().parent), path.resolve().name
    if manifest.get_status(name) == "unlisted" and path.read_bytes() != content:
        manifest.move_to_backup(name)
    manifest.write_file(name, content)
    return manifest.backup_directory
