"""Runs the real command in its own process."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "pianoscript_service"]


def make_environment(**settings):
    """Return os.environ with its PIANOSCRIPT_ variables replaced by `settings`, and no downloaded weights."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PIANOSCRIPT_")}
    overrides = {f"PIANOSCRIPT_{name.upper()}": str(value) for name, value in settings.items()}
    return inherited | {"PIANOSCRIPT_CHECKPOINTS": str(ROOT / "tests" / "no-checkpoints")} | overrides


def run_cli(*arguments, **settings):
    process = subprocess.run(
        [*COMMAND, *map(str, arguments)], env=make_environment(**settings), capture_output=True, text=True
    )
    assert "Traceback" not in process.stderr, process.stderr
    return process
