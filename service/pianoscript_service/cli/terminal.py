"""Terminal output: results go to standard output; progress, warnings and errors go to standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from pianoscript import InputError, Progress
from pianoscript.core.progress import ProgressCallback, Stage
from pianoscript.core.text import sanitize_text

STAGE_LABELS: dict[Stage, str] = {
    "reading": "Reading",
    "loading": "Loading the model",
    "listening": "Listening",
    "analysing": "Finding beats and key",
    "writing": "Writing",
}
# Markup is disabled, because file names and titles may contain square brackets.
_stdout_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
_stderr_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_line(line: str, indent: int = 0) -> None:
    _stdout_console.print(" " * indent + sanitize_text(line))


def print_error(line: str, *, warning: bool = False) -> None:
    _stderr_console.print(sanitize_text(line), style="yellow" if warning else "red")


def format_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"Cannot write {error.filename or 'the files'}: {error.strerror}."
    return str(error)


@contextmanager
def prefix_input_errors(prefix: object) -> Iterator[None]:
    """Prepend `prefix` (a path, or an option and its value) to the message of any InputError raised in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}: {error}") from error


def create_progress_bars(*columns: progress.ProgressColumn) -> progress.Progress:
    """Create transient progress bars with extra `columns`. They are disabled unless standard error is a terminal."""
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        *columns,
        progress.TimeRemainingColumn(compact=True),
        progress.TextColumn("left"),
        console=_stderr_console,
        transient=True,
        disable=not sys.stderr.isatty(),
    )


@contextmanager
def show_stage_progress() -> Iterator[ProgressCallback]:
    """Yield a progress callback that displays one bar for each pipeline stage."""
    with create_progress_bars(progress.TaskProgressColumn()) as display:
        tasks: dict[Stage, progress.TaskID] = {}

        def on_progress(event: Progress) -> None:
            if event.stage not in tasks:
                for previous_task in tasks.values():
                    display.update(previous_task, completed=1)
                tasks[event.stage] = display.add_task(STAGE_LABELS[event.stage], total=1)
            display.update(tasks[event.stage], completed=event.fraction)

        yield on_progress
