"""Song segmentation: finds the songs of a service among its speech and applause.

Times are seconds in the recording. Coverage is the fraction of a time range that voice segments overlap.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from pianoscript.core.arrays import Floats
from pianoscript.core.performance import CONFIDENCE_THRESHOLD, Note, Performance, TimeRange, VoiceKind

MAX_REST_S = 2.5  # Within one segment of notes, or of voice activity.
MIN_SEGMENT_NOTES = 5  # A voice causes a few false keyboard notes.
MIN_SONG_S, MAX_FRAGMENT_S = 15, 25
MAX_GAP_S, MAX_SILENT_GAP_S, MAX_SUNG_GAP_S = 4, 12, 90  # Within one song: any gap, silence, unaccompanied singing.
MIN_SUNG_COVERAGE, MAX_SUNG_SPEECH_COVERAGE = 0.6, 0.3  # For a gap to count as unaccompanied singing.
MIN_SPEECH_COVERAGE = 0.4  # For a gap to count as speech or applause.
MIN_CHROMA_CORRELATION, CHROMA_WINDOW_S = 0.6, 40  # For the two sides of a gap to count as the same harmony.
MIN_SERMON_S, MAX_SERMON_SUNG_COVERAGE = 30, 0.2
MAX_BACKGROUND_NOTES_PER_S = 3  # Sparser playing during a sermon is background music, not a song.
MAX_THREE_BEATS_S = 4  # Drum notes among slower beats are taken as applause.
PADDING_S, MIN_TRIMMED_S = 0.5, 60  # A single song is cropped only if that removes at least MIN_TRIMMED_S.
MAX_FRAGMENT_COUNT = 8  # Each becomes a song with its own files.
MIN_FRAGMENT_S = 2  # A shorter song would make every later change to the song list invalid.


@dataclass
class _NoteSegment:
    notes: list[Note]
    start_s: float
    end_s: float

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s

    def compute_chroma(self, time_s: float) -> Floats:
        """Return the standardized pitch-class histogram of the notes within CHROMA_WINDOW_S of `time_s`."""
        notes = [note for note in self.notes if note.part != "drums" and abs(note.onset_s - time_s) < CHROMA_WINDOW_S]
        durations_s = [min(1, note.offset_s - note.onset_s) for note in notes]
        chroma = np.bincount(np.array([note.pitch % 12 for note in notes], int), durations_s, 12).astype(float)
        return np.asarray((chroma - chroma.mean()) / (chroma.std() + 1e-9))


def segment_performance(performance: Performance) -> tuple[Performance, tuple[TimeRange, ...]]:
    """Return `performance` with its stuck notes ended and with any warnings, and its songs as `find_songs` does."""
    performance = _end_stuck_notes(performance)
    songs = find_songs(performance)
    if songs and performance.model == "midi":  # In a recording, such notes are mostly false detections.
        omitted_count = len(performance.notes) - sum(len(performance.crop(song).notes) for song in songs)
        if omitted_count:
            warning = f"Notes in fragments outside the songs are in no score: {omitted_count}. Add a song to keep them."
            performance = replace(performance, warnings=(*performance.warnings, warning))
    return performance, songs


def has_long_pause(performance: Performance) -> bool:
    """Return whether the time from an onset to the next, or to the end of the last note, is too long for one song."""
    return bool(_find_pause_starts(performance))


def find_songs(performance: Performance) -> tuple[TimeRange, ...]:
    """Return the time range of each song, or nothing if the recording is one song or has none."""
    singing = _merge_voice_segments(performance, ["singing"], MAX_REST_S)
    speech = _merge_voice_segments(performance, ["speech", "crowd"], MAX_REST_S)
    segments: list[_NoteSegment] = []
    for segment in _segment_notes(_select_song_notes(performance, singing), MAX_REST_S, MIN_SEGMENT_NOTES):
        if segments and _is_same_song(segments[-1], segment, singing, speech):
            segments[-1].notes += segment.notes
            segments[-1].end_s = segment.end_s
        else:
            segments.append(segment)
    # A model can miss most of an organ's notes, so steady tones that no segment or speech explains are music too.
    ranges = [TimeRange(segment.start_s, segment.end_s) for segment in segments]
    tones = _subtract_ranges(_merge_ranges(performance.tonal_ranges, MAX_REST_S), _merge_ranges([*ranges, *speech], 0))
    ranges = _merge_ranges([*ranges, *(r for r in tones if _is_instrumental(r, performance, singing))], MAX_REST_S)
    songs = [song for song in ranges if song.end_s - song.start_s >= MIN_SONG_S] or _select_fragments(performance)
    start_s, end_s = performance.start_s, performance.end_s
    if len(songs) == 1 and end_s - start_s - (songs[0].end_s - songs[0].start_s) < MIN_TRIMMED_S:
        return ()
    return tuple(
        TimeRange(round(max(start_s, song.start_s - PADDING_S), 3), round(min(end_s, song.end_s + PADDING_S), 3))
        for song in songs
    )


def _is_instrumental(tones: TimeRange, performance: Performance, singing: Sequence[TimeRange]) -> bool:
    """Return whether `tones` is neither a song's reverberation nor unaccompanied singing."""
    is_sung = _compute_coverage(singing, tones.start_s, tones.end_s) > MIN_SUNG_COVERAGE
    return tones.end_s - tones.start_s >= MAX_GAP_S and (not is_sung or performance.crop(tones).has_keyboard)


def _find_pause_starts(performance: Performance) -> list[float]:
    times_s = [note.onset_s for note in performance.notes]
    times_s.append(max((note.offset_s for note in performance.notes), default=0))
    return [time_s for time_s, next_time_s in pairwise(times_s) if next_time_s - time_s > MAX_SUNG_GAP_S]


def _end_stuck_notes(performance: Performance) -> Performance:
    """End each note that sounds for over MAX_SUNG_GAP_S with no onset: a key or pedal that was never released."""
    pause_starts_s = [*_find_pause_starts(performance), math.inf]

    def end_note(note: Note) -> Note:
        pause_start_s = pause_starts_s[bisect_left(pause_starts_s, note.onset_s)]
        is_stuck = note.offset_s - pause_start_s > MAX_SUNG_GAP_S
        return replace(note, offset_s=round(pause_start_s + MAX_SILENT_GAP_S, 3)) if is_stuck else note

    notes = tuple(map(end_note, performance.notes))
    if notes == performance.notes:
        return performance
    warning = f"Notes held for over {MAX_SUNG_GAP_S} seconds with nothing else played were shortened."
    return replace(performance, notes=notes, warnings=(*performance.warnings, warning))


def _select_fragments(performance: Performance) -> list[TimeRange]:
    """With no song, return the largest passages between long silences, which would otherwise be pages of rests."""
    passages = _segment_notes(performance.notes, MAX_SILENT_GAP_S, 1)
    start_s, end_s = performance.start_s, performance.end_s
    if end_s - start_s - sum(passage.duration_s for passage in passages) < MIN_TRIMMED_S:
        return []
    if performance.model != "midi":
        passages = [p for p in passages if replace(performance, notes=tuple(p.notes)).has_keyboard]
    largest = sorted(passages, key=lambda passage: -len(passage.notes))[:MAX_FRAGMENT_COUNT]
    return [
        TimeRange(min(p.start_s, end_s - MIN_FRAGMENT_S), max(p.end_s, p.start_s + MIN_FRAGMENT_S))
        for p in sorted(largest, key=lambda passage: passage.start_s)
    ]


def _merge_voice_segments(performance: Performance, kinds: Sequence[VoiceKind], max_gap_s: float) -> list[TimeRange]:
    return _merge_ranges([TimeRange(v.start_s, v.end_s) for v in performance.voices if v.kind in kinds], max_gap_s)


def _merge_ranges(ranges: Sequence[TimeRange], max_gap_s: float) -> list[TimeRange]:
    merged: list[TimeRange] = []
    for time_range in sorted(ranges, key=lambda time_range: time_range.start_s):
        if merged and time_range.start_s - merged[-1].end_s < max_gap_s:
            merged[-1] = TimeRange(merged[-1].start_s, max(time_range.end_s, merged[-1].end_s))
        else:
            merged.append(time_range)
    return merged


def _subtract_ranges(ranges: Sequence[TimeRange], excluded: Sequence[TimeRange]) -> list[TimeRange]:
    """Return the parts of `ranges` outside `excluded`, which must be sorted and disjoint."""
    gaps = list(zip([-math.inf, *(r.end_s for r in excluded)], [*(r.start_s for r in excluded), math.inf], strict=True))
    return [
        TimeRange(max(r.start_s, start_s), min(r.end_s, end_s))
        for r in ranges
        for start_s, end_s in gaps
        if start_s < r.end_s and r.start_s < end_s
    ]


def _compute_coverage(ranges: Sequence[TimeRange], start_s: float, end_s: float) -> float:
    return sum(max(0, min(end_s, r.end_s) - max(start_s, r.start_s)) for r in ranges) / max(1e-3, end_s - start_s)


def _select_song_notes(performance: Performance, singing: Sequence[TimeRange]) -> list[Note]:
    """Return the confident notes, without applause detected as drums or background music during a sermon."""
    beats_s = [peak.time_s for peak in performance.pulse if peak.beat >= CONFIDENCE_THRESHOLD]

    def is_applause(note: Note) -> bool:
        if note.part != "drums" or performance.model == "midi":
            return False
        index = bisect_left(beats_s, note.onset_s)
        return not (2 <= index <= len(beats_s) - 2 and beats_s[index + 1] - beats_s[index - 2] < MAX_THREE_BEATS_S)

    notes = [note for note in performance.notes if note.confidence >= CONFIDENCE_THRESHOLD and not is_applause(note)]
    for speech in _merge_voice_segments(performance, ["speech"], MAX_GAP_S):
        duration_s, coverage = speech.end_s - speech.start_s, _compute_coverage(singing, speech.start_s, speech.end_s)
        if duration_s > MIN_SERMON_S and coverage < MAX_SERMON_SUNG_COVERAGE:
            remaining = [note for note in notes if not speech.contains(note.onset_s)]
            if len(notes) - len(remaining) < MAX_BACKGROUND_NOTES_PER_S * duration_s:
                notes = remaining
    return notes


def _segment_notes(notes: Sequence[Note], max_rest_s: float, min_note_count: int) -> list[_NoteSegment]:
    segments: list[_NoteSegment] = []
    for note in notes:
        if segments and note.onset_s - segments[-1].end_s < max_rest_s:
            segments[-1].notes.append(note)
            segments[-1].end_s = max(segments[-1].end_s, note.offset_s)
        else:
            segments.append(_NoteSegment([note], note.onset_s, note.offset_s))
    return [segment for segment in segments if len(segment.notes) >= min_note_count]


def _is_same_song(first: _NoteSegment, second: _NoteSegment, singing: list[TimeRange], speech: list[TimeRange]) -> bool:
    gap_s = second.start_s - first.end_s
    sung_coverage, speech_coverage = (_compute_coverage(r, first.end_s, second.start_s) for r in (singing, speech))
    is_sung = sung_coverage > MIN_SUNG_COVERAGE and speech_coverage < MAX_SUNG_SPEECH_COVERAGE
    if gap_s < MAX_GAP_S or (gap_s < MAX_SUNG_GAP_S and is_sung):
        return True
    correlation = float(first.compute_chroma(first.end_s) @ second.compute_chroma(second.start_s)) / 12
    has_same_harmony = correlation > MIN_CHROMA_CORRELATION
    has_fragment = min(first.duration_s, second.duration_s) < MAX_FRAGMENT_S
    if speech_coverage > MIN_SPEECH_COVERAGE:
        return gap_s < 2 * MAX_GAP_S and has_same_harmony and has_fragment
    return gap_s < MAX_SILENT_GAP_S and (has_same_harmony or has_fragment)
