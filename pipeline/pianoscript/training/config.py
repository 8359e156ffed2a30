"""The settings that every training run shares."""

import math
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class TrainingConfig:
    output_directory: Path
    """Receives the weights, and the state from which the run resumes."""
    step_count: int
    batch_size: int
    seed: int = 0
    assets_directory: Path | None = None
    """The `--material` option."""
    initial_weights: Path | None = None
    """The `--from` option."""
    device: str = "auto"
    worker_count: int = 0
    """Data loader processes. With 0, the training process generates the examples."""
    time_limit_minutes: float = math.inf
    """The run saves its state and stops after the first step that ends later than this."""
