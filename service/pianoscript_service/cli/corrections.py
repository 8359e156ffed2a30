"""Correction options of `pianoscript transcribe`.

A position is a time ("1:35"), a bar ("bar5") or a 1-based beat of a bar ("bar5.3"); all are converted to seconds from
the start of the recording. Song numbers are 1-based. Each note or chord edit becomes one Correction, and the
remaining options together become one more.
"""

import argparse
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from pianoscript import ChordEdit, Correction, HandEdit, InputError, NewNote, NewSong, NoteAt, Song, Transcription
from pianoscript.core.options import parse_time
from pianoscript.core.progress import ProgressCallback
from pianoscript.corrections.model import FIELD_CHOICES
from pianoscript.pipeline import append_corrections, build_transcription, delete_correction, drop_last_corrections
from pianoscript.theory.names import parse_pitch
from pianoscript.transcription import TranscriptionInput
from pianoscript_service.cli.shared_options import make_argument_type
from pianoscript_service.cli.terminal import prefix_input_errors, print_line

CHOICE_HELP = {
    "speed": "count half or twice as many beats",
    "swing": "what is played long-short",
    "spelling": "for the key and for notes outside it",
    "level": "simple keeps the bass, the chord and the top line",
    "bass": "where the bass player's line goes",
    "chords": "simple leaves out the colours",
    "symbols": "on the chart",
    "paper": "for the PDFs",
}
POSITIONED_OPTIONS = {
    "beat_one": ("AT", "a moment that starts a bar"),
    "key_from": ("AT", "where --key starts; otherwise it is the whole song's"),
    "chord": ("AT[,UNTIL]=SYMBOL", "as bar5=Db/F, or N.C."),
    "add_note": ("AT[,UNTIL]=NOTE", "as bar5.3=Eb4"),
    "delete_note": ("AT=NOTE", ""),
    "to_left": ("AT=NOTE", "give a note to the left hand"),
    "to_right": ("AT=NOTE", "or to the right"),
}
BOUNDARY_OPTIONS = {
    "song_start": "move its start",
    "song_end": "move its end",
    "split_at": "make two of the song at that time",
}


def add_correction_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "corrections",
        "With transcription.json as the input, these take a moment. AT is a time, bar5, or bar5.3 for its third beat.",
    )
    group.add_argument("--key", help="as Ab or F#m")
    group.add_argument("--meter", help="as 3/4 or 12/8")
    group.add_argument("--transpose", type=int, metavar="SEMITONES", help="from the recording's key")
    for name, choices in FIELD_CHOICES.items():
        group.add_argument(f"--{name}", choices=choices, help=CHOICE_HELP[name])
    for name, (metavar, help_text) in POSITIONED_OPTIONS.items():
        group.add_argument(_format_flag(name), metavar=metavar, action="append", default=[], help=help_text)
    time_type = make_argument_type(parse_time)
    songs = parser.add_argument_group(
        "songs", "For a recording of several. Each change to them takes a run of its own."
    )
    songs.add_argument("--song", type=int, metavar="N", help="the one that corrections and --title are for (all)")
    for name, help_text in BOUNDARY_OPTIONS.items():
        songs.add_argument(_format_flag(name), type=time_type, metavar="TIME", help=help_text)
    songs.add_argument("--join-next", action="store_const", const=True, help="join the song to the next")
    songs.add_argument("--remove-song", action="store_const", const=True, help="it is not a song")
    songs.add_argument("--add-song", nargs=2, type=time_type, metavar="TIME", help="its start and end")
    group.add_argument("--undo", type=int, nargs="?", const=1, default=0, metavar="N", help="take back the last N (1)")
    group.add_argument("--list-corrections", action="store_true", help="print each one, with its id")
    group.add_argument("--remove-correction", metavar="ID", action="append", default=[], help="take back only that one")


def build_unpositioned_correction(args: argparse.Namespace) -> Correction:
    """Build a Correction from the options in `args` that need no score to be resolved."""
    names = ("key", "meter", "transpose", *FIELD_CHOICES, "song", *BOUNDARY_OPTIONS, "join_next", "remove_song")
    return Correction(
        **{name: getattr(args, name) for name in names},
        title=args.title if args.song else None,
        add_song=args.add_song and NewSong(*args.add_song),
    )


def apply_corrections(
    source: TranscriptionInput, args: argparse.Namespace, on_progress: ProgressCallback
) -> Transcription:
    """Remove and then add the corrections that `args` names, and build the transcription."""
    source, correction = drop_last_corrections(source, args.undo), build_unpositioned_correction(args)
    for correction_id in args.remove_correction:
        with prefix_input_errors(f"--remove-correction {correction_id}"):
            source = delete_correction(source, correction_id)
    edits: list[Correction] = []
    if any(getattr(args, name) for name in POSITIONED_OPTIONS):
        # Bar numbers and pitches refer to the score before this run's corrections.
        songs = build_transcription(source, on_progress).songs
        if args.song is not None and not 1 <= args.song <= len(songs):
            raise InputError(
                f"--song {args.song}: the recording has no such song. Use a number from 1 to {len(songs)}."
            )
        song = songs[(args.song or 1) - 1] if args.song or len(songs) == 1 else None
        edits += (replace(edit, song=args.song) for edit in _parse_edits(args, song))
        beat_one_s, key_from_s = (
            _parse_position(name, positions[-1], song) if (positions := getattr(args, name)) else None
            for name in ("beat_one", "key_from")
        )
        correction = replace(correction, beat_one=beat_one_s, key_from=key_from_s)
    return build_transcription(append_corrections(source, *edits, correction), on_progress)


def print_corrections(transcription: Transcription, song_number: int | None) -> None:
    """Print the id and description of each correction, oldest first, or only those of the song `song_number`."""
    songs = transcription.songs
    for entry in transcription.corrections:
        numbers = [number for number, song in enumerate(songs, 1) if entry.id in song.correction_ids]
        if song_number is None or song_number in numbers:
            scope = f" (song {', '.join(map(str, numbers))})" if 0 < len(numbers) < len(songs) else ""
            print_line(f"{entry.id}  {entry.description}{scope}", indent=2)


def _format_flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _parse_edits(args: argparse.Namespace, song: Song | None) -> Iterator[Correction]:
    def parse_option[T](name: str, parse_value: Callable[[str], T]) -> Iterator[tuple[float, float | None, T]]:
        for text in getattr(args, name):
            positions, separator, value = text.partition("=")
            with prefix_input_errors(f"{_format_flag(name)} {text}"):
                if not separator:
                    raise InputError(f"Write the value as {POSITIONED_OPTIONS[name][0]}.")
                parsed_value = parse_value(value)
            start, _, end = positions.partition(",")
            yield _parse_position(name, start, song), _parse_position(name, end, song) if end else None, parsed_value

    for start_s, _, pitch in parse_option("delete_note", parse_pitch):
        yield Correction(delete_note=NoteAt(start_s, pitch))
    for start_s, end_s, pitch in parse_option("add_note", parse_pitch):
        duration_s = NewNote.seconds if end_s is None else round(end_s - start_s, 3)
        yield Correction(add_note=NewNote(start_s, pitch, duration_s))
    for start_s, _, pitch in parse_option("to_left", parse_pitch):
        yield Correction(move_note=HandEdit(start_s, pitch, "L"))
    for start_s, _, pitch in parse_option("to_right", parse_pitch):
        yield Correction(move_note=HandEdit(start_s, pitch, "R"))
    for start_s, end_s, symbol in parse_option("chord", str):
        yield Correction(chord=ChordEdit(start_s, symbol, end_s))


def _parse_position(option_name: str, position: str, song: Song | None) -> float:
    """Convert `position` to seconds. `song` is None if the recording has several songs and --song was not given."""
    with prefix_input_errors(f"{_format_flag(option_name)} {position}"):
        if not (match := re.fullmatch(r"bar ?(\d{1,5})(?:\.([1-9]\d?(?:\.\d+)?))?", position)):
            return parse_time(position)
        if song is None:
            raise InputError("The recording has several songs. Add --song N to select one.")
        score, analysis = song.score, song.analysis
        bars = {score.get_bar_number(index): bar for index, bar in enumerate(score.bars)} if score else {}
        bar, beat_index = bars.get(int(match[1])), float(match[2] or 1) - 1
        if not (analysis and bar and beat_index < bar.meter.beats):
            raise InputError(f"The score has no {position}. Use a bar and beat from the score, or a time such as 1:35.")
    time_s = float(analysis.timing.to_played_seconds(max(bar.start, bar.end - bar.meter.beats + beat_index)))
    return round(max(time_s, song.performance.start_s), 3)
