"""Converts the sources that sources.toml lists into a directory of training assets."""

import glob
import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from pianoscript.training.datasets import samples, soundfonts
from pianoscript.training.datasets.assets import (
    RECORDINGS_DIRECTORY,
    SampledInstrument,
    write_recording,
    write_scores,
    write_sound,
)
from pianoscript.training.datasets.labelling import label_recording
from pianoscript.training.datasets.scores import read_scores

SOURCES_PATH = Path(__file__).with_name("sources.toml")


@dataclass(frozen=True)
class AssetSource:
    name: str
    licence: str
    get: str
    folder: str
    font: list[dict[str, Any]] = field(default_factory=list)
    notes: list[dict[str, Any]] = field(default_factory=list)
    kits: list[str] = field(default_factory=list)
    drums: dict[str, str] = field(default_factory=dict)
    recordings: list[dict[str, Any]] = field(default_factory=list)
    isolated: list[dict[str, Any]] = field(default_factory=list)
    scores: str | None = None

    def prepare(self, sources_directory: Path, output_directory: Path) -> int:
        """Write the assets that `output_directory` lacks, and return how many of this source's it then has."""
        directory = sources_directory / self.folder
        if not directory.is_dir():
            return 0
        if self.scores:
            path = output_directory / f"{self.scores}.npz"
            if not path.exists() and (scores := read_scores(self.scores, directory)):
                write_scores(path, scores)
            return int(path.exists())
        count, prefix = 0, re.sub(r"\W+", "-", self.name.lower())
        for index, (kind, build_sound) in enumerate(self._iterate_sounds(directory)):
            path = output_directory / kind / f"{prefix}-{index}.json"
            if not path.exists() and (sound := build_sound()):
                write_sound(path, sound)
            count += path.exists()
        for entry in self.isolated:
            for audio_path, _ in samples.find_audio_files(directory, entry["pattern"]):
                path = output_directory / RECORDINGS_DIRECTORY / entry["kind"] / f"{prefix}-{audio_path.stem}.json"
                if not path.exists():
                    midi_path = next(directory.glob(f"**/{glob.escape(audio_path.stem)}.mid"), None)
                    write_recording(path, label_recording(audio_path, entry["kind"], entry["seconds"], midi_path))
                count += 1
        return count

    def read_drum_kits(self, sources_directory: Path, rate: int, max_hit_count: int) -> Iterator[SampledInstrument]:
        """Yield kits at `rate` Hz from the source files, for a network that needs more than 16 kHz."""
        directory = sources_directory / self.folder
        for font in self.font:
            for preset in font["presets"].get("drums", "").split() if (directory / font["file"]).exists() else ():
                yield soundfonts.sample_preset(
                    directory / font["file"], "drums", *map(int, preset.split(":")), rate=rate
                )
        for pattern in self.kits:
            yield samples.read_drum_kit(directory, pattern, self.drums, rate, max_hit_count)

    def _iterate_sounds(self, directory: Path) -> Iterator[tuple[str, Callable[[], SampledInstrument]]]:
        for font in self.font:
            for kind, presets in font["presets"].items() if (directory / font["file"]).exists() else ():
                for preset in presets.split():
                    yield (
                        kind,
                        partial(soundfonts.sample_preset, directory / font["file"], kind, *map(int, preset.split(":"))),
                    )
        for entry in self.notes:
            yield entry["kind"], partial(samples.read_instrument, directory, **entry)
        for pattern in self.kits:
            yield "drums", partial(samples.read_drum_kit, directory, pattern, self.drums)
        for entry in self.recordings:
            for path, _ in samples.find_audio_files(directory, entry["pattern"]):
                yield entry["kind"], partial(samples.read_excerpt, path, entry["seconds"])


def load_sources(path: Path = SOURCES_PATH) -> list[AssetSource]:
    return [AssetSource(**entry) for entry in tomllib.loads(path.read_text("utf-8"))["source"]]
