"""Writes the files that options such as `--midi FILE` name, without replacing a user's file."""

from pathlib import Path

from pianoscript.export.manifest import check_output_path, write_output_file
from pianoscript_service.cli.terminal import prefix_input_errors, print_error


def check_option_path(flag: str, path: Path | None) -> None:
    """Raise InputError, before any slow work, if `write_option_file` would refuse `path`."""
    if path:
        with prefix_input_errors(f"{flag} {path}"):
            check_output_path(path)


def write_option_file(flag: str, path: Path, content: bytes) -> None:
    with prefix_input_errors(f"{flag} {path}"):
        if backup_directory := write_output_file(path, content):
            print_error(f"The earlier {path.name} was moved to {backup_directory}.", warning=True)
