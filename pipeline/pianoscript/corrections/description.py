"""Describes a correction in one line for display. Keys, chords and pitches are as the user entered them."""

from collections.abc import Iterator

from pianoscript.core.options import format_time
from pianoscript.core.text import sanitize_text, sanitize_title
from pianoscript.corrections.model import NO_CHORD, Correction, NoteAt
from pianoscript.theory.keys import Key
from pianoscript.theory.names import find_nearest_spelling, format_pitch_name

SPELLING_CENTER_FIFTHS = 1  # Gives D flat, E flat, F sharp, A flat and B flat.
CHOICE_LABELS = {
    "speed": {"half": "half time", "double": "double time"},
    "swing": {"none": "straight feel", "eighths": "swing", "sixteenths": "swing 16ths"},
    "spelling": {"auto": "automatic spelling", "flats": "spelling in flats", "sharps": "spelling in sharps"},
    "level": {"full": "level as played", "simple": "simple level"},
    "bass": {"left": "bass in the left hand", "staff": "bass on its own staff", "none": "bass left out"},
    "chords": {"full": "full chords", "simple": "simple chords"},
    "symbols": {"letters": "chords as letters", "numbers": "chords as numbers"},
    "paper": {"a4": "A4 paper", "letter": "Letter paper"},
}


def describe_correction(correction: Correction) -> str:
    labels = [*_describe_song_list_edit(correction), *_describe_music(correction), *_describe_notes(correction)]
    labels += [choices[value] for name, choices in CHOICE_LABELS.items() if (value := getattr(correction, name))]
    text = sanitize_text(", ".join(labels))
    return text[:1].upper() + text[1:]


def _format_time(time_s: float) -> str:
    return format_time(max(0, time_s))


def _describe_song_list_edit(correction: Correction) -> Iterator[str]:
    times_s = {"start": correction.song_start, "end": correction.song_end, "split": correction.split_at}
    yield from (f"song {name} at {_format_time(time_s)}" for name, time_s in times_s.items() if time_s is not None)
    if correction.join_next:
        yield "join with the next song"
    if correction.remove_song:
        yield f"remove song {correction.song}"
    if song := correction.add_song:
        yield f"add a song from {_format_time(song.start)} to {_format_time(song.end)}"


def _describe_music(correction: Correction) -> Iterator[str]:
    if correction.title is not None:
        yield f"title “{sanitize_title(correction.title)}”"
    if correction.key:
        start = "" if correction.key_from is None else f" from {_format_time(correction.key_from)}"
        yield f"key {Key.parse(correction.key)}{start}"
    if correction.meter:
        yield f"meter {correction.meter.strip()}"
    if correction.beat_one is not None:
        yield f"beat one at {_format_time(correction.beat_one)}"
    if chord := correction.chord:
        yield f"{'no chord' if chord.symbol == NO_CHORD else f'chord {chord.symbol}'} at {_format_time(chord.at)}"
    if correction.transpose is not None:
        yield f"transpose {correction.transpose:+}" if correction.transpose else "no transposition"


def _describe_notes(correction: Correction) -> Iterator[str]:
    def format_pitch(note: NoteAt) -> str:
        return format_pitch_name(note.pitch, find_nearest_spelling(note.pitch, SPELLING_CENTER_FIFTHS))

    def format_note(note: NoteAt) -> str:
        return f"{format_pitch(note)} at {_format_time(note.at)}"

    deleted, added = correction.delete_note, correction.add_note
    if deleted and added and correction.pitch_shift:
        yield f"change {format_note(deleted)} to {format_pitch(added)}"
    else:
        yield from (f"{verb} {format_note(note)}" for verb, note in (("delete", deleted), ("add", added)) if note)
    if moved := correction.move_note:
        yield f"move {format_note(moved)} to the {'left' if moved.hand == 'L' else 'right'} hand"
