"""Recordings to evaluate on, with their reference notes where those are known. Times are in seconds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import soundfile
import torch

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.errors import InputError
from pianoscript.core.performance import Note
from pianoscript.io.midi_file import read_midi
from pianoscript.training.augmentation import MixAugmenter
from pianoscript.training.datasets.assets import AssetLibrary
from pianoscript.training.synthesis.multitrack import render_clip

AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".m4a", ".ogg", ".opus", ".aif", ".aiff", ".aac", ".wma", ".mp4", ".mov")
MIDI_SUFFIXES = (".mid", ".midi")
SONG_S = 30


@dataclass(frozen=True)
class EvaluationExample:
    audio_path: Path
    reference_notes: list[Note] | None


def load_examples(directory: Path) -> list[EvaluationExample]:
    """Return each recording in `directory`, with the notes of the MIDI file of the same name if there is one."""
    if not directory.is_dir():
        raise InputError(f"{directory} is not a directory.")
    files = sorted(path for path in directory.iterdir() if not path.name.startswith("."))
    midi_paths = {path.stem: path for path in files if path.suffix.lower() in MIDI_SUFFIXES}

    def read_example(path: Path) -> EvaluationExample:
        if path.stem not in midi_paths:
            return EvaluationExample(path, None)
        try:
            return EvaluationExample(path, read_midi(midi_paths[path.stem]).pitched_notes)
        except InputError as error:
            raise InputError(f"{midi_paths[path.stem].name}: {error}") from error

    examples = [read_example(path) for path in files if path.suffix.lower() in AUDIO_SUFFIXES]
    if not examples:
        raise InputError(f"{directory} holds no recordings; expected files ending in {', '.join(AUDIO_SUFFIXES)}.")
    return examples


def generate_examples(
    assets: AssetLibrary, count: int, seed_prefix: str, directory: Path
) -> Iterator[EvaluationExample]:
    """Render `count` songs into `directory`, with the training mix settings and seeds that training never uses."""
    directory.mkdir(parents=True, exist_ok=True)
    augmenter = MixAugmenter(assets, SONG_S * SAMPLE_RATE, torch.device("cpu"))
    for index in range(count):
        clip = render_clip(assets, f"evaluation {seed_prefix} {index}", SONG_S)
        audio, active_stems = augmenter.mix(torch.from_numpy(clip.stems)[None], index)
        path = directory / f"song-{index + 1:03}.flac"
        soundfile.write(path, (0.9 * audio[0] / audio.abs().max()).numpy(), SAMPLE_RATE)
        notes = clip.get_pitched_notes(active_stems[0].tolist())
        notes = [replace(note, offset_s=min(note.offset_s, SONG_S)) for note in notes if note.onset_s >= 0]
        yield EvaluationExample(path, notes)
