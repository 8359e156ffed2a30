"""Converts the correction log of a format 1 transcription.json to the entries of the current format.

Format 1 stored each Correction as it was entered, so each is entered again here, in order. It analysed the song after
all its note edits, so those edits keep their effect on chords, hands and rhythm, and chords are resolved after them.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from pianoscript.core.errors import InputError
from pianoscript.core.performance import Performance, TimeRange
from pianoscript.corrections.entry import (
    create_correction_id,
    locate_correction,
    resolve_chord,
    resolve_key,
    resolve_timing,
)
from pianoscript.corrections.log import StoredCorrection
from pianoscript.corrections.model import Correction
from pianoscript.corrections.notes import resolve_input_edits
from pianoscript.corrections.songs import SongList
from pianoscript.corrections.view import DEFAULT_VIEW


def migrate_corrections(
    corrections: Sequence[Correction], detected: Performance, detected_songs: Sequence[TimeRange]
) -> tuple[StoredCorrection, ...]:
    """A correction that format 1 accepted only because of another's side effect stays in the log without effect."""
    recording = TimeRange(detected.start_s, detected.end_s)
    without_chords = SongList(recording, detected_songs)
    for correction in corrections:
        entry = locate_correction(correction, create_correction_id(correction, without_chords.entries), without_chords)
        entry = resolve_key(entry, detected, without_chords, DEFAULT_VIEW)
        with contextlib.suppress(InputError):
            entry = resolve_timing(entry, detected, without_chords)
        if correction.times_s:
            song = next(song for song in without_chords.songs if song.id == entry.song_id)
            excerpt, constraints = detected.crop(song.time_range), without_chords.get_constraints(song)
            with contextlib.suppress(InputError):
                notes = resolve_input_edits(correction, excerpt, constraints, DEFAULT_VIEW)
                entry = replace(entry, facts=replace(entry.facts, notes=notes))
        without_chords.apply_entry(entry)

    song_list = SongList(recording, detected_songs)
    for entry in without_chords.entries:
        chord = None
        if entry.entered.chord:
            song = next(song for song in song_list.songs if song.id == entry.song_id)
            constraints = replace(song_list.get_constraints(song), notes=without_chords.get_constraints(song).notes)
            with contextlib.suppress(InputError):
                chord = resolve_chord(entry.entered.chord, detected.crop(song.time_range), constraints, DEFAULT_VIEW)
        song_list.apply_entry(replace(entry, facts=replace(entry.facts, chord=chord)))
    return tuple(song_list.entries)
