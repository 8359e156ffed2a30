"""Stores the predictions of finished chunks on disk, so that an interrupted transcription can resume."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path

from pianoscript.inference.predictions import Predictions


@dataclass(frozen=True)
class ChunkCache:
    directory: Path
    model_key: str
    """Identifies the weights and their precision."""

    def get_or_compute(self, samples: memoryview, predict: Callable[[], Predictions]) -> Predictions:
        """Return the entry for `samples` and `model_key`. If it is absent or invalid, call `predict` and store that."""
        from pydantic import TypeAdapter, ValidationError  # Deferred: short recordings are never cached.

        # Every field has a default, so an entry with other field names would load as empty instead of failing.
        field_names = [field.name for field in fields(Predictions)]
        digest, adapter = hashlib.sha256(repr((self.model_key, field_names)).encode()), TypeAdapter(Predictions)
        digest.update(samples)
        path = self.directory / f"{digest.hexdigest()[:32]}.json"
        with suppress(OSError, ValidationError):
            return adapter.validate_json(path.read_bytes())
        predictions = predict()
        with suppress(OSError):  # A full disk or a deleted job only prevents resuming.
            self.directory.mkdir(exist_ok=True)
            path.write_bytes(adapter.dump_json(predictions))
        return predictions
