"""Replays the correction log as a list of songs, each with its constraints. Times are seconds in the recording.

A fact with a time belongs to whichever song has that time. Any other belongs to the song that its entry names by id.
Replay never fails: an entry whose song is gone, after another entry's removal, stays in the log without effect.
"""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from pianoscript.core.errors import InputError
from pianoscript.core.options import format_time
from pianoscript.core.performance import Meter, TimeRange
from pianoscript.corrections.constraints import Downbeat, NamedKey, SongConstraints, TimingStep
from pianoscript.corrections.log import Facts, NamedChord, StoredCorrection
from pianoscript.corrections.view import override_style
from pianoscript.theory.keys import Key

MIN_SONG_S = 2
MIN_CHORD_OVERLAP_S = 0.25  # A named chord that crosses a song's edge by less does not appear in that song.


@dataclass(frozen=True)
class SongState:
    id: str
    time_range: TimeRange
    title: str | None = None
    constraints: SongConstraints = field(default_factory=SongConstraints)
    """Without chords and notes, and with the downbeats and key changes of all songs; see `get_constraints`."""
    correction_ids: tuple[str, ...] = ()
    """Of the entries without times that reached this song."""
    aliases: tuple[tuple[str, float], ...] = ()
    """The id and the midpoint of each song that was joined to this one."""


class SongList:
    """The state after each call of `apply_entry`. `songs` is in order of time, and never empty."""

    def __init__(
        self, recording: TimeRange, detected_songs: Sequence[TimeRange], entries: Iterable[StoredCorrection] = ()
    ) -> None:
        self.recording = recording
        self.songs = [SongState(f"s{n}", time_range) for n, time_range in enumerate(detected_songs or [recording], 1)]
        self.title: str | None = None
        self.entries = list[StoredCorrection]()
        self.new_song = SongState("", recording)  # Has every correction so far that an added song gets.
        for entry in entries:
            self.apply_entry(entry)

    def find_index(self, song_id: str | None) -> int | None:
        songs = enumerate(self.songs)
        return next((index for index, song in songs if song_id == song.id or song_id in dict(song.aliases)), None)

    def apply_entry(self, entry: StoredCorrection) -> None:
        self.entries.append(entry)
        entered, index = entry.entered, self.find_index(entry.song_id)
        if entered.edits_song_list:
            with contextlib.suppress(InputError):
                self.songs = self.edit_songs(entry)
            return
        self.songs = [
            _constrain_song(song, entry, entry.song_id is None or i == index) for i, song in enumerate(self.songs)
        ]
        self.new_song = _constrain_song(self.new_song, entry, entry.song_id is None)
        if entered.title is None:
            return
        if entered.song is None:
            self.title = entered.title
            if len(self.songs) == 1:  # The only song is shown under the recording's title.
                self.songs[0] = replace(self.songs[0], title=None)
        elif index is not None:
            self.songs[index] = replace(self.songs[index], title=entered.title)

    def get_constraints(self, song: SongState) -> SongConstraints:
        time_range, constraints = song.time_range, song.constraints
        all_facts = [entry.facts for entry in self.entries]
        return replace(
            constraints,
            timing_steps=tuple(
                step
                for step in constraints.timing_steps
                if not isinstance(step, Downbeat) or time_range.contains(step.position_s)
            ),
            keys=tuple(key for key in constraints.keys if key.position_s is None or _is_key_in(key, time_range)),
            chords=tuple(chord for facts in all_facts if (chord := _clip_chord(facts, time_range))),
            notes=tuple(
                edit
                for facts in all_facts
                for edit in facts.notes
                if time_range.contains(facts.clamp_time(edit.target.onset_s))
            ),
        )

    def get_correction_ids(self, song: SongState) -> tuple[str, ...]:
        """Return the ids of the entries that concern `song`, oldest first."""
        ids = set(song.correction_ids)
        return tuple(
            entry.id
            for entry in self.entries
            if entry.id in ids
            or _clip_chord(entry.facts, song.time_range)
            or any(song.time_range.contains(entry.facts.clamp_time(time_s)) for time_s in entry.entered.times_s)
        )

    def edit_songs(self, entry: StoredCorrection) -> list[SongState]:
        """Return `songs` after the resize, split, join, addition or removal in `entry`, or raise InputError."""
        entered, songs = entry.entered, list(self.songs)
        if entered.add_song:
            time_range = TimeRange(entered.add_song.start, entered.add_song.end)
            return self._insert_song(songs, _record_entry(replace(self.new_song, id=f"s{entry.id}"), entry), time_range)
        if (split_s := entered.split_at) is not None:
            index = next((index for index, song in enumerate(songs) if song.time_range.contains(split_s)), None)
            if index is None:
                raise InputError(f"No song is playing at {split_s:g} s, so none can be split there.")
            songs[index : index + 1] = _split_song(_record_entry(songs[index], entry), split_s, f"s{entry.id}")
            for number in (index + 1, index + 2):
                check_song_duration(songs[number - 1].time_range, number)
            return songs
        if (index := self.find_index(entry.song_id)) is None:
            raise InputError(f"The recording has no song with the id {entry.song_id!r}.")
        song = _record_entry(songs.pop(index), entry)
        if entered.remove_song:
            if not songs:
                raise InputError("The only song cannot be removed.")
            return songs
        if entered.join_next:
            last_index = self.find_index(entry.facts.next_song_id)
            if last_index is None or last_index <= index:
                raise InputError(f"Song {index + 1} is the last, and has none after it to be joined to.")
            for following in songs[index:last_index]:  # Several, if a song between them has since been restored.
                song = _join_songs(song, following)
            return [*songs[:index], song, *songs[last_index:]]
        start_s = song.time_range.start_s if entered.song_start is None else entered.song_start
        end_s = song.time_range.end_s if entered.song_end is None else entered.song_end
        return self._insert_song(songs, song, TimeRange(start_s, end_s))

    def _insert_song(self, others: list[SongState], song: SongState, time_range: TimeRange) -> list[SongState]:
        """Give `song` all of `time_range`. Any of `others` that it overlaps is shortened, or omitted if too short."""
        start_s, end_s = time_range.start_s, time_range.end_s
        if not (self.recording.start_s <= start_s and end_s <= self.recording.end_s):
            raise InputError(f"A song must lie in the recording, from {format_time_range(self.recording)}.")
        index = sum(other.time_range.start_s < start_s for other in others)
        check_song_duration(time_range, index + 1)
        songs = [replace(song, time_range=time_range)]
        for other in others:
            before = TimeRange(other.time_range.start_s, min(other.time_range.end_s, start_s))
            after = TimeRange(max(other.time_range.start_s, end_s), other.time_range.end_s)
            remainder = max(before, after, key=lambda part: part.end_s - part.start_s)
            if remainder == other.time_range or remainder.end_s - remainder.start_s >= MIN_SONG_S:
                songs.append(replace(other, time_range=remainder))
        return sorted(songs, key=lambda song: song.time_range.start_s)


def format_time_range(time_range: TimeRange) -> str:
    return f"{format_time(time_range.start_s)} to {format_time(time_range.end_s)}"


def check_song_duration(time_range: TimeRange, song_number: int) -> None:
    if not time_range.end_s - time_range.start_s >= MIN_SONG_S:
        raise InputError(f"That would leave song {song_number} with less than {MIN_SONG_S} seconds.")


def _record_entry(song: SongState, entry: StoredCorrection) -> SongState:
    return replace(song, correction_ids=(*song.correction_ids, entry.id))


def _constrain_song(song: SongState, entry: StoredCorrection, is_named: bool) -> SongState:
    """Add the facts of `entry`: those with a time to any song, and the rest only if `is_named`."""
    entered, facts, constraints = entry.entered, entry.facts, song.constraints
    steps, keys = list[TimingStep](), list[NamedKey]()
    if is_named:
        steps += [entered.speed] if entered.speed else []
        steps += [Meter.parse(entered.meter)] if entered.meter else []
        style = replace(constraints.style, spelling=facts.spelling or constraints.style.spelling)
        constraints = replace(constraints, feel=entered.swing or constraints.feel, style=override_style(style, entered))
        song = song if entered.times_s else _record_entry(song, entry)
    if facts.beat_one_s is not None:
        steps.append(Downbeat(facts.beat_one_s, facts.clamp_time(facts.beat_one_s)))
    names = {song_key.song_id: song_key.key for song_key in facts.keys}
    if name := names.get(song.id, names.get(None)):
        if (from_s := entered.key_from) is not None:
            keys.append(NamedKey(Key.parse(name), from_s, facts.clamp_time(from_s), replaces_later_keys=False))
        elif is_named:
            keys.append(NamedKey(Key.parse(name)))
    constraints = replace(
        constraints, timing_steps=(*constraints.timing_steps, *steps), keys=(*constraints.keys, *keys)
    )
    return replace(song, constraints=constraints)


def _is_key_in(key: NamedKey, time_range: TimeRange) -> bool:
    return key.position_s is not None and time_range.contains(key.position_s)


def _clip_chord(facts: Facts, time_range: TimeRange) -> NamedChord | None:
    """Return the part of `facts.chord` in `time_range`. It is cut only at edges that have moved since its entry."""
    if facts.chord is None or facts.song_range is None:
        return None
    first_s, last_s = facts.clamp_time(facts.chord.start_s), facts.clamp_time(facts.chord.end_s)
    overlap_s = min(last_s, time_range.end_s) - max(first_s, time_range.start_s)
    if overlap_s < MIN_CHORD_OVERLAP_S and not time_range.contains((first_s + last_s) / 2):
        return None
    chord = facts.chord
    if time_range.start_s > facts.song_range.start_s:
        chord = replace(chord, start_s=max(chord.start_s, time_range.start_s))
    if time_range.end_s < facts.song_range.end_s:
        chord = replace(chord, end_s=min(chord.end_s, time_range.end_s))
    return chord


def _split_song(song: SongState, split_s: float, second_id: str) -> Iterator[SongState]:
    first_range, keys = replace(song.time_range, end_s=split_s), song.constraints.keys
    yield replace(song, time_range=first_range, aliases=tuple(alias for alias in song.aliases if alias[1] < split_s))
    if any(key.from_s is None for key in keys):  # No key is detected then, so an earlier key change still holds.
        keys = tuple(replace(key, position_s=split_s) if _is_key_in(key, first_range) else key for key in keys)
    yield SongState(
        second_id,
        replace(song.time_range, start_s=split_s),
        constraints=replace(song.constraints, keys=keys),
        correction_ids=song.correction_ids,
        aliases=tuple(alias for alias in song.aliases if alias[1] >= split_s),
    )


def _join_songs(first: SongState, second: SongState) -> SongState:
    """Keep the meter, speed, feel and view of `first`. The key and beat one of `second` hold from its start."""
    second_range, start_s = second.time_range, second.time_range.start_s

    def is_downbeat_in(step: TimingStep, time_range: TimeRange) -> bool:
        return isinstance(step, Downbeat) and time_range.contains(step.position_s)

    steps = [step for step in first.constraints.timing_steps if not is_downbeat_in(step, second_range)]
    has_downbeat = any(is_downbeat_in(step, first.time_range) for step in steps)
    for step in second.constraints.timing_steps:
        if isinstance(step, Downbeat) and is_downbeat_in(step, second_range):
            steps.append(replace(step, from_s=max(step.from_s, start_s)) if has_downbeat else step)
    keys = [key for key in first.constraints.keys if not _is_key_in(key, second_range)]
    for key in second.constraints.keys:
        if key.from_s is None:
            keys.append(NamedKey(key.key, start_s, start_s))
        elif _is_key_in(key, second_range):
            keys.append(replace(key, from_s=max(key.from_s, start_s)))
    return SongState(
        first.id,
        replace(first.time_range, end_s=second_range.end_s),
        first.title or second.title,
        replace(first.constraints, timing_steps=tuple(steps), keys=tuple(keys)),
        (*first.correction_ids, *second.correction_ids),
        (*first.aliases, (second.id, (start_s + second_range.end_s) / 2), *second.aliases),
    )
