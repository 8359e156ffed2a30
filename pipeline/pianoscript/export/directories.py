"""Give each input its own output directory, named after it, so that no run overwrites another's work."""

import hashlib
import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from pianoscript.core.options import Options
from pianoscript.export.directory_update import find_output_files, has_other_corrections
from pianoscript.export.files import DOCUMENT_FILE_NAME
from pianoscript.export.manifest import REPLACEABLE_STATUSES, OutputManifest
from pianoscript.transcription import Transcription

FINGERPRINT_FILE_NAME = ".source"
"""Holds a hash of the input and the time range that a directory's files came from."""
FINGERPRINT_PATTERN = re.compile(rb"[0-9a-f]{64}")
FINGERPRINT_PREFIX_BYTES = 1 << 20
MAX_STEM_BYTES = 240
"""Most file systems limit a name to 255 bytes, and a numeric suffix may follow the stem."""


def is_corrected_in_place(parent: Path, source: Path) -> bool:
    """Return whether `source` is a transcription.json whose own directory is in `parent`."""
    return source.resolve().name == DOCUMENT_FILE_NAME and source.resolve().parent.parent == parent.resolve()


def claim_output_directory(parent: Path, source: Path, options: Options, transcription: Transcription) -> Path:
    """Return `parent/<stem>`, or `<stem>-2` and so on if that holds another input's results or other corrections.

    The stem of a transcription.json is the name of its directory, which is reused if it is in `parent`.
    """
    source_directory = source.resolve().parent
    if is_corrected_in_place(parent, source):
        # Without its fingerprint, the directory is not overwritten by transcribing the recording again.
        with suppress(OSError):
            if FINGERPRINT_PATTERN.fullmatch((source_directory / FINGERPRINT_FILE_NAME).read_bytes()):
                (source_directory / FINGERPRINT_FILE_NAME).unlink()
        return source_directory
    # Path.stem keeps the extension of "...mid", which would make a hidden directory.
    stem = source_directory.name if source.name == DOCUMENT_FILE_NAME else source.name.rsplit(".", 1)[0]
    with source.open("rb") as file:
        prefix = file.read(FINGERPRINT_PREFIX_BYTES)
    identity = (str(source.resolve()), source.stat().st_size, prefix, options.start_s, options.end_s)
    fingerprint = hashlib.sha256(repr(identity).encode()).hexdigest()
    stem = stem if stem.strip(". ") else "recording"
    while len(stem.encode(errors="replace")) > MAX_STEM_BYTES:
        stem = stem[:-1]
    candidates = (parent / (f"{stem}-{number}" if number > 1 else stem) for number in count(1))
    return next(path for path in candidates if _try_claim(path, fingerprint) and not _has_edits(path, transcription))


def _has_edits(directory: Path, transcription: Transcription) -> bool:
    """Return whether the transcription.json in `directory` holds work that `transcription` lacks."""
    status = OutputManifest(directory).get_status(DOCUMENT_FILE_NAME)
    return status not in REPLACEABLE_STATUSES or (
        status != "absent" and has_other_corrections(directory / DOCUMENT_FILE_NAME, transcription)
    )


def _try_claim(directory: Path, fingerprint: str) -> bool:
    fingerprint_path = directory / FINGERPRINT_FILE_NAME
    if directory.is_file() or (not fingerprint_path.exists() and find_output_files(directory)):
        return False
    directory.mkdir(parents=True, exist_ok=True)
    try:
        with fingerprint_path.open("xb") as file:  # Exclusive, so that two concurrent runs cannot both claim it.
            file.write(fingerprint.encode())
    except FileExistsError:
        return fingerprint_path.read_bytes() == fingerprint.encode()
    return True
