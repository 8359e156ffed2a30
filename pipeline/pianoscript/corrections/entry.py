"""Validates a Correction against the song that the user was reading, and converts it to a log entry.

This is the only place where song numbers, written pitches and written keys are interpreted. Times are seconds.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import product

from pianoscript.analysis.timing import MIN_TEMPO_BPM, change_speed, snap_downbeat
from pianoscript.core.errors import InputError
from pianoscript.core.performance import Meter, Performance, TimeRange
from pianoscript.corrections.constraints import SongConstraints, analyze_song, compute_timing, detect_timing, get_style
from pianoscript.corrections.log import Facts, NamedChord, SongKey, StoredCorrection, check_correction_count
from pianoscript.corrections.model import NO_CHORD, ChordEdit, Correction, serialize_correction
from pianoscript.corrections.notes import resolve_note_edits
from pianoscript.corrections.songs import SongList, SongState, check_song_duration, format_time_range
from pianoscript.corrections.view import View, infer_spelling, resolve_style
from pianoscript.theory.chords import Harmony
from pianoscript.theory.keys import Key
from pianoscript.theory.symbols import ChordSymbol

END_TOLERANCE_S = 1  # The last bar can extend past the song's end, and so can a correction's time.
MAX_BEAT_S = 60 / MIN_TEMPO_BPM  # An arranged note can be written on a beat outside its song.
ID_LENGTH = 8


def create_correction_id(correction: Correction, entries: Sequence[StoredCorrection]) -> str:
    """Return an id that is not in `entries`. It is deterministic, so equal inputs give equal documents."""
    used_ids = {entry.id for entry in entries}
    correction_id = entries[-1].id if entries else ""
    while not correction_id or correction_id in used_ids:
        text = json.dumps([correction_id, len(entries), serialize_correction(correction)], sort_keys=True)
        correction_id = hashlib.sha256(text.encode()).hexdigest()[:ID_LENGTH]
    return correction_id


def create_entry(
    correction: Correction, correction_id: str, detected: Performance, song_list: SongList, view: View
) -> StoredCorrection:
    """Return the entry of `correction`, whose pitches are as written in `view`, or raise InputError."""
    entry = locate_correction(correction, correction_id, song_list)
    if correction.edits_song_list:
        return entry
    entry = resolve_key(resolve_timing(entry, detected, song_list), detected, song_list, view)
    if (index := song_list.find_index(entry.song_id)) is None:
        return entry
    song = song_list.songs[index]
    excerpt, constraints = detected.crop(song.time_range), song_list.get_constraints(song)
    chord = resolve_chord(correction.chord, excerpt, constraints, view) if correction.chord else None
    notes = resolve_note_edits(correction, correction_id, excerpt, constraints, view)
    return replace(entry, facts=replace(entry.facts, chord=chord, notes=notes))


def locate_correction(correction: Correction, correction_id: str, song_list: SongList) -> StoredCorrection:
    """Return an entry that names the song of `correction` by id, and has no musical facts yet."""
    songs = song_list.songs
    check_correction_count(len(song_list.entries) + 1)
    if correction.song_id is not None:
        if (index := song_list.find_index(correction.song_id)) is None:
            raise InputError(f"The recording has no song with the id {correction.song_id!r}; it may have been removed.")
        correction = replace(correction, song=index + 1, song_id=None)
    if correction.song is not None and not 1 <= correction.song <= len(songs):
        raise InputError(f"There is no song {correction.song}: the recording has {len(songs)}.")
    if correction.edits_song_list:
        return _locate_song_list_edit(correction, correction_id, song_list)
    candidates = songs if correction.song is None else [songs[correction.song - 1]]
    if not correction.times_s:
        return StoredCorrection(correction_id, None if correction.song is None else candidates[0].id, correction)
    names_written_note = correction.delete_note or correction.move_note
    for margin_s, song in product((0, MAX_BEAT_S) if names_written_note else (0,), reversed(candidates)):
        start_s, end_s = song.time_range.start_s - margin_s, song.time_range.end_s + END_TOLERANCE_S + margin_s
        if all(start_s <= time_s <= end_s for time_s in correction.times_s):
            return StoredCorrection(correction_id, song.id, correction, Facts(song_range=song.time_range))
    allowed = TimeRange(candidates[0].time_range.start_s, candidates[-1].time_range.end_s)
    scope = "the recording" if [song.time_range for song in songs] == [song_list.recording] else "one song"
    times = ", ".join(f"{time_s:g} s" for time_s in correction.times_s)
    raise InputError(f"A correction's times must lie in {scope}, from {format_time_range(allowed)}; got {times}.")


def _locate_song_list_edit(correction: Correction, correction_id: str, song_list: SongList) -> StoredCorrection:
    songs, index = song_list.songs, (correction.song or 1) - 1
    if correction.split_at is not None:
        index = next((i for i, song in enumerate(songs) if song.time_range.contains(correction.split_at)), index)
    elif correction.song is None and len(songs) > 1 and not correction.add_song:
        raise InputError(f"Say which song is meant: set song to a number from 1 to {len(songs)}.")
    next_song_id = songs[index + 1].id if correction.join_next and index + 1 < len(songs) else None
    song_id = None if correction.add_song else songs[index].id
    entry = StoredCorrection(correction_id, song_id, correction, Facts(next_song_id=next_song_id))
    new_songs = song_list.edit_songs(entry)
    if added := correction.add_song:
        for number, song in enumerate(songs, 1):
            if song.time_range.start_s < added.end and added.start < song.time_range.end_s:
                raise InputError(
                    f"Songs {number} and {number + 1} would overlap; choose times outside the other songs."
                )
    elif correction.song_start is not None or correction.song_end is not None:
        new_range = next(song.time_range for song in new_songs if song.id == song_id)
        if index > 0 and new_range.start_s < songs[index - 1].time_range.end_s:
            check_song_duration(replace(songs[index - 1].time_range, end_s=new_range.start_s), index)
        if index + 1 < len(songs) and new_range.end_s > songs[index + 1].time_range.start_s:
            check_song_duration(replace(songs[index + 1].time_range, start_s=new_range.end_s), index + 2)
    return entry


def _select_songs(entry: StoredCorrection, song_list: SongList) -> list[SongState]:
    return [song for song in song_list.songs if entry.song_id in (None, song.id)]


def resolve_timing(entry: StoredCorrection, detected: Performance, song_list: SongList) -> StoredCorrection:
    """Check the speed and the feel of `entry` in each of its songs, and move its beat one to the nearest beat."""
    entered, beat_one_s = entry.entered, entry.entered.beat_one
    if not (entered.speed or entered.swing or beat_one_s is not None):
        return entry
    for song in _select_songs(entry, song_list):
        excerpt, constraints = detected.crop(song.time_range), song_list.get_constraints(song)
        steps, detection = constraints.timing_steps, detect_timing(excerpt)
        if detection is None or (timing := compute_timing(excerpt, steps, constraints.feel)) is None:
            continue
        if entered.speed:
            change_speed(timing, detection[1], double=entered.speed == "double")  # Checks the new tempo.
            steps += (entered.speed,)
        if entered.meter:
            steps += (Meter.parse(entered.meter),)
        timing = compute_timing(excerpt, steps, constraints.feel) or timing
        if entered.swing not in (None, "none") and timing.meter.compound:
            raise InputError(f"{timing.meter} cannot swing {entered.swing}: its beat already divides in three.")
        if beat_one_s is not None:
            beat_one_s = snap_downbeat(timing, beat_one_s)
    return replace(entry, facts=replace(entry.facts, beat_one_s=beat_one_s))


def resolve_key(entry: StoredCorrection, detected: Performance, song_list: SongList, view: View) -> StoredCorrection:
    """Convert the written key of `entry` to the sounding key of each of its songs."""
    if entry.entered.key is None:
        return entry
    key, songs = Key.parse(entry.entered.key), _select_songs(entry, song_list)
    styles = [get_style(detected.crop(song.time_range), song_list.get_constraints(song), view) for song in songs]
    default_style = styles[0] if entry.song_id else resolve_style(song_list.new_song.constraints.style, view, None)
    default_name, *names = (str(Key.from_tonic(key.tonic - s.transpose, key.mode)) for s in (default_style, *styles))
    keys = [SongKey(name, song.id) for song, name in zip(songs, names, strict=True) if name != default_name]
    spelling = next(filter(None, (infer_spelling(key, style.spelling) for style in styles)), None)
    return replace(entry, facts=replace(entry.facts, keys=(SongKey(default_name), *keys), spelling=spelling))


def resolve_chord(edit: ChordEdit, detected: Performance, constraints: SongConstraints, view: View) -> NamedChord:
    analysis = analyze_song(detected, constraints)
    if analysis is None or not analysis.keys:
        raise InputError(f"The song at {edit.at:g} s has no pitched notes, so it cannot have the chord {edit.symbol}.")
    timing, eighth_count = analysis.timing, analysis.timing.meter.eighths_per_beat
    boundaries = sorted({beat for chord in analysis.chords for beat in (chord.start, chord.end)})

    def quantize_time(time_s: float) -> Fraction:
        """Return the nearest eighth or existing boundary, which lies between eighths after half time."""
        position = float(timing.to_written_beats(time_s))
        eighth = Fraction(round(position * eighth_count), eighth_count)
        return min((eighth, *boundaries), key=lambda beat: abs(beat - position))

    start = quantize_time(edit.at)
    if edit.until is not None:
        end = quantize_time(edit.until)
    else:  # Replace the chord at `start`, or fill the rest of the gap there.
        end = next((beat for beat in boundaries if beat > start), start + timing.meter.beats)
        start = next((chord.start for chord in analysis.chords if chord.start <= start < chord.end), start)
    if end <= start:
        raise InputError(f"A chord must last at least an eighth note, got {edit.at} to {edit.until} seconds.")
    start_s, end_s = timing.to_played_seconds([float(start), float(end)]).round(3).tolist()
    transpose = get_style(detected, constraints, view).transpose
    if edit.symbol == NO_CHORD or transpose % 12 == 0:
        return NamedChord(start_s, end_s, edit.symbol, is_spelled=True)
    symbol = ChordSymbol.from_harmony(Harmony.parse(edit.symbol).transpose_by(-transpose), Key(0, "major"))
    return NamedChord(start_s, end_s, symbol.format_text(), is_spelled=False)
