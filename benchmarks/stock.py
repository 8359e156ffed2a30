"""Times the documented Demucs and Kong calls: python -m benchmarks.stock AUDIO CHECKPOINTS

Prints the seconds spent in the calls themselves, without imports or loading.
"""

import contextlib
import io
import sys
import tempfile
import time
from pathlib import Path

import librosa
import torch
from demucs.apply import apply_model
from demucs.hf import load_safetensors_model
from piano_transcription_inference import PianoTranscription

from pianoscript.models.registry import DEMUCS, KONG

MIN_CHECKPOINT_BYTES = 1.6e8
"""PianoTranscription downloads over a checkpoint that is smaller than this."""


class StockPipeline:
    def __init__(self, checkpoints: Path, device: str) -> None:
        kong_path, self._device = checkpoints / KONG["keyboards"].name, device
        if kong_path.stat().st_size < MIN_CHECKPOINT_BYTES:
            sys.exit(f"PianoTranscription would overwrite {kong_path}.")
        self._separator = load_safetensors_model(checkpoints / DEMUCS.name)
        with contextlib.redirect_stdout(io.StringIO()):
            self._transcriber = PianoTranscription(checkpoint_path=str(kong_path), device=device)

    @staticmethod
    def load_audio(audio: Path) -> torch.Tensor:
        return torch.from_numpy(librosa.load(audio, sr=44100, mono=False)[0])

    def transcribe(self, mix: torch.Tensor) -> None:
        with contextlib.redirect_stdout(io.StringIO()), tempfile.TemporaryDirectory() as temp_directory:
            scale = mix.mean(0).std()
            _, bass, other, _ = apply_model(self._separator, mix[None] / scale, device=self._device)[0] * scale
            keys = librosa.resample((bass + other).mean(0).numpy(), orig_sr=44100, target_sr=16000)
            self._transcriber.transcribe(keys, f"{temp_directory}/stock.mid")


def main(audio: Path, checkpoints: Path) -> None:
    stock, mix = (
        StockPipeline(checkpoints, "cuda" if torch.cuda.is_available() else "cpu"),
        StockPipeline.load_audio(audio),
    )
    start_time = time.perf_counter()
    stock.transcribe(mix)
    print(time.perf_counter() - start_time)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
