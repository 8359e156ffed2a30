"""Note sequences with annotated beats, from the song generator and the datasets that docs/training.md lists.

Times are in seconds from the start of each sequence.
"""

import csv
import re
import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pretty_midi

from pianoscript.analysis.pulse.features import NoteTable
from pianoscript.core.arrays import Floats
from pianoscript.core.performance import Note, Part
from pianoscript.training.synthesis.composition.song import compose_song

HI_HAT_EDGE_KEYS, CLOSED_HI_HAT_KEY = (22, 26), 42
"""The Groove MIDI Dataset's kit has keys for the hi-hat's edge, which General MIDI lacks."""
MAX_GHOST_VELOCITY = 35
"""Drum hits this soft are left out."""


@dataclass(frozen=True)
class BeatAnnotatedNotes:
    notes: NoteTable
    beats_s: Floats
    downbeats_s: Floats
    compound: bool = False


def generate_examples(seeds: Iterable[int]) -> Iterator[BeatAnnotatedNotes]:
    """Yield one generated song for each of `seeds`. Every fourth seed has a band."""
    for seed in seeds:
        song = compose_song(seed, band=seed % 4 == 0)
        beats_s, meter = np.array(song.grid.times_s), song.feel.meter
        yield BeatAnnotatedNotes(NoteTable.from_notes(song.notes), beats_s, beats_s[:: meter.beats], meter.compound)


def read_pop909_songs(directory: Path) -> Iterator[tuple[Path, list[pretty_midi.Instrument], Floats, Floats]]:
    """Yield each training song's directory, tracks, beats and downbeats. Numbers ending in 0 or 5 are held out."""
    for song in sorted(path for path in directory.iterdir() if path.name.isdigit() and int(path.name) % 5):
        beats = np.loadtxt(song / "beat_midi.txt")
        tracks = pretty_midi.PrettyMIDI(str(song / f"{song.name}.mid")).instruments
        yield song, tracks, beats[:, 0], beats[beats[:, 2] > 0, 0]


def load_pop909(directory: Path) -> Iterator[BeatAnnotatedNotes]:
    """Yield each song three times: the piano alone, then with the bridge track, then with the melody too."""
    for _, tracks, beats_s, downbeats_s in read_pop909_songs(directory):
        track_by_name = {track.name: track for track in tracks}
        for names in (["PIANO"], ["PIANO", "BRIDGE"], ["PIANO", "BRIDGE", "MELODY"]):
            yield BeatAnnotatedNotes(_build_note_table((track_by_name[n] for n in names), "keys"), beats_s, downbeats_s)


def read_groove_files(directory: Path) -> Iterator[pretty_midi.PrettyMIDI]:
    """Yield the 4/4 performances over 20 s long in the training split of the Groove MIDI Dataset."""
    with (directory / "info.csv").open() as index_file:
        for row in csv.DictReader(index_file):
            if (row["split"], row["time_signature"]) == ("train", "4-4") and float(row["duration"]) > 20:
                yield pretty_midi.PrettyMIDI(str(directory / row["midi_filename"]))


def load_grooves(directory: Path) -> Iterator[BeatAnnotatedNotes]:
    for midi in read_groove_files(directory):
        hits = _build_note_table(midi.instruments, "drums")
        hits = replace(hits, pitch=np.where(np.isin(hits.pitch, HI_HAT_EDGE_KEYS), CLOSED_HI_HAT_KEY, hits.pitch))
        hits = hits.select_rows(hits.velocity > MAX_GHOST_VELOCITY)
        yield BeatAnnotatedNotes(hits, midi.get_beats(), midi.get_downbeats())


def load_hymns(directory: Path) -> Iterator[BeatAnnotatedNotes]:
    """Yield the public-domain hymns of the Open Hymnal, converted by the `abc2midi` program."""
    with tempfile.TemporaryDirectory() as temp_directory, warnings.catch_warnings(action="ignore"):
        for path in sorted(directory.glob("*.abc")):
            text, midi_path = path.read_text("latin-1"), Path(temp_directory, f"{path.stem}.mid")
            meters = re.findall(r"M: *(\S+?)[\s\]]", text)
            if "copyright: public domain" not in text or meters not in (["4/4"], ["3/4"], ["6/8"], ["9/8"], ["12/8"]):
                continue
            subprocess.run(["abc2midi", path, "-NFER", "-o", midi_path], capture_output=True, check=False)
            midi = pretty_midi.PrettyMIDI(str(midi_path))
            notes, beats_s = _build_note_table(midi.instruments, "keys"), midi.get_beats()
            beats_s = beats_s[np.diff(beats_s, append=np.inf) > 0.1]
            # abc2midi accents the first note and each barline, which finds the bars even after a pickup.
            accents_s = np.unique(notes.onset_s[notes.velocity == notes.velocity.max()].round(2))
            bars_s = np.diff(accents_s)
            if len(bars_s) > 4 and np.abs(accents_s[:, None] - beats_s).min(1).max() < 0.03 and bars_s[1:].min() > 1:
                downbeats_s = accents_s[int(bars_s[0] < 0.95 * np.median(bars_s)) :]
                unaccented = replace(notes, velocity=np.full(len(notes.pitch), 70.0))
                yield BeatAnnotatedNotes(unaccented, beats_s, downbeats_s, compound=meters[0].endswith("8"))


def _build_note_table(tracks: Iterable[pretty_midi.Instrument], part: Part) -> NoteTable:
    notes = [Note(part, note.start, note.end, note.pitch, note.velocity) for track in tracks for note in track.notes]
    return NoteTable.from_notes(notes)
