"""Default directories: in the clone when running from one, otherwise in the user's data directory."""

import os
from pathlib import Path

from platformdirs import user_data_path


def get_default_directory(name: str) -> Path:
    repository_root = Path(__file__).parents[3]
    is_clone = (repository_root / "checkpoints" / "manifest.json").exists()
    return (repository_root if is_clone else user_data_path("pianoscript")) / name


def get_checkpoints_directory() -> Path:
    return Path(os.environ.get("PIANOSCRIPT_CHECKPOINTS") or get_default_directory("checkpoints")).expanduser()
