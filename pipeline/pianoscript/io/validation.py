"""Checks that apply to every input file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pianoscript.core.errors import InputError


@contextmanager
def guard_input_file(path: Path) -> Iterator[None]:
    """Raise InputError unless `path` is a non-empty regular file, and convert an OSError in the body to InputError."""
    try:
        if not path.is_file():
            raise InputError("This is a folder or a device, not a file." if path.exists() else "There is no such file.")
        if not path.stat().st_size:
            raise InputError("The file is empty.")
        yield
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror}.") from error
