"""Failures of the database, the disk or the broker. They are temporary, and are not the fault of any job."""

import errno

from sqlalchemy.exc import OperationalError

from pianoscript import PianoScriptError


class UnavailableError(PianoScriptError):
    """Jobs cannot run now. The message names the component that failed."""


class DiskFullError(UnavailableError):
    """The data directory has too little free space."""


def is_disk_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def is_storage_failure(error: Exception) -> bool:
    """Return whether `error` comes from a full disk, or from a database that is locked or unreachable."""
    return is_disk_full(error) or isinstance(error, OperationalError)
