"""The keyboard, bass and drum parts over a chord progression. Times are beats and pitches are MIDI numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from random import Random

from pianoscript.training.synthesis.composition.feels import GeneratedFeel
from pianoscript.training.synthesis.composition.harmony import GeneratedChord

RIGHT_HAND_STYLES = ["block", "pulse", "pushed", "pushed", "arpeggio", "tune", "run", "offbeats", "line"]
LEFT_HAND_STYLES = ["held"] * 7 + ["stride", "broken", "broken", "walking", "repeated"]
KICK, SNARE, HAT, TOM, CRASH = 36, 38, 42, 45, 49


@dataclass(frozen=True)
class NoteGroup:
    start: float
    end: float
    pitches: Sequence[int]
    accent: float = 0.0


def get_grid_times(start: float, end: float, step: float) -> list[float]:
    return [start + index * step for index in range(int((end - start) / step + 0.999))]


def pair_with_ends(times: list[float], end: float) -> Iterator[tuple[float, float]]:
    return pairwise([*times, end])


def get_pitch_above(pitch_class: int, low: int) -> int:
    return low + (pitch_class - low) % 12


def generate_keyboard(
    random: Random, chords: list[GeneratedChord], feel: GeneratedFeel, beat_s: float
) -> list[NoteGroup]:
    repertoire, left_style = random.sample(RIGHT_HAND_STYLES, 3), random.choice(LEFT_HAND_STYLES)
    styles = [
        repertoire[int(c.start // 16) % 3] if random.random() < 0.75 else random.choice(repertoire) for c in chords
    ]
    starts = [
        chord.start - random.choice([0, feel.eighth_beats, feel.eighth_beats, 1 / feel.subdivision_count])
        if index and style == "pushed" and chord.start - chords[index - 1].start >= 2
        else chord.start
        for index, (chord, style) in enumerate(zip(chords, styles, strict=True))
    ]
    top, low, size = random.randint(67, 80), random.randint(33, 46), random.choice([3, 3, 4, 4, 5])
    min_step = 1 / feel.subdivision_count if beat_s / feel.subdivision_count > 0.1 else feel.eighth_beats
    if feel.meter.compound and beat_s > 0.9 and random.random() < 0.2:
        min_step = 1 / 6
    groups: list[NoteGroup] = []
    for chord, style, (start, end) in zip(chords, styles, pair_with_ends(starts, chords[-1].end), strict=True):
        top = min(86, max(65, top + random.randint(-3, 3)))
        voicing = chord.get_pitches(top - 12, top)
        if len(voicing) > size:  # The bass has the root, and the fifth is implied.
            voicing = sorted(sorted(voicing, key=lambda pitch: (pitch - chord.root) % 12 in (0, 7))[:size])
        groups += _generate_left_hand(random, left_style, chord, start, end, low, feel)
        groups += _generate_right_hand(random, style, chord, start, end, voicing, feel, min_step)
    return groups


def _generate_left_hand(
    random: Random, style: str, chord: GeneratedChord, start: float, end: float, low: int, feel: GeneratedFeel
) -> Iterator[NoteGroup]:
    bass = get_pitch_above(chord.bass, low)
    upper = chord.get_pitches(bass + 5, bass + 16)
    if style == "held":
        yield NoteGroup(
            start, end, [bass, *random.choice([[], [bass + 12], upper[:1], [upper[0], bass + 12], upper[1:2]])], 3
        )
        return
    step = 1.0 if style in ("stride", "walking") and not feel.meter.compound else feel.eighth_beats
    for index, (a, b) in enumerate(pair_with_ends([start, *get_grid_times(chord.start, end, step)[1:]], end)):
        if style == "stride":
            is_bass = index % (3 if feel.meter.compound or feel.meter.beats == 3 else 2) == 0
            pitches, accent = ([bass], 4) if is_bass else (chord.get_pitches(50, 61), 0)
            yield NoteGroup(a, a + (b - a) * 0.7, pitches, accent)
        elif style == "repeated":
            yield NoteGroup(a, b, [bass])
        else:
            figure = [bass, *upper[:3], *upper[1::-1]]
            yield NoteGroup(a, b, [figure[index % len(figure)]], 4 if index == 0 else 0)


def _generate_right_hand(
    random: Random,
    style: str,
    chord: GeneratedChord,
    start: float,
    end: float,
    voicing: list[int],
    feel: GeneratedFeel,
    min_step: float,
) -> Iterator[NoteGroup]:
    eighths = get_grid_times(chord.start, end, feel.eighth_beats)
    if style in ("block", "pulse", "pushed", "offbeats"):
        times = {
            "block": [start],
            "pulse": [start, *get_grid_times(chord.start, end, random.choice([1, 1, feel.eighth_beats]))[1:]],
            "pushed": [start, *(t for t in eighths[1:] if random.random() < 0.3)],
            "offbeats": [t for t in eighths if 0.1 < t % 1 < 0.9],
        }[style]
        gate = 0.4 if style == "offbeats" else random.choice([1, 1, 1, 0.6])
        for a, b in pair_with_ends(times, end):
            yield NoteGroup(a, a + (b - a) * gate, voicing, 0 if a == start else -6)
    elif style == "arpeggio":
        figure = random.choice([voicing, [*voicing, *voicing[-2:0:-1]], [*voicing, *voicing[-2:0:-1]]])
        times = get_grid_times(chord.start, end, random.choice([feel.eighth_beats, feel.eighth_beats, min_step]))
        yield from (
            NoteGroup(a, b, [figure[i % len(figure)]], -6) for i, (a, b) in enumerate(pair_with_ends(times, end))
        )
    else:
        min_pitch = voicing[-1] if style == "tune" else voicing[-1] - 9
        scale = [p for p in range(min_pitch, 96) if (p - chord.tonic) % 12 in (0, 2, 5, 7, 9)]
        entry = {"tune": 1, "run": max(1, (chord.end - chord.start) // 2), "line": 0}[style]
        step = min_step if style == "run" or random.random() < 0.25 else feel.eighth_beats
        times = [
            t
            for t in get_grid_times(chord.start + entry, end, step)
            if style == "run" or random.random() < (0.75 if t % 1 < 0.01 else 0.5)
        ]
        if style != "line":
            yield NoteGroup(start, end if style == "tune" or not times else times[0], voicing[:-1], -3)
            yield NoteGroup(start, times[0] if times else end, voicing[-1:], 5)
        scale_index, direction = random.randrange(min(len(scale), 8 if style == "run" else 3)), random.choice([-1, 1])
        for a, b in pair_with_ends(times, end):
            direction *= (
                -1
                if not 0 <= scale_index + direction < len(scale) or random.random() < (0.2 if style == "run" else 0.45)
                else 1
            )
            scale_index = min(len(scale) - 1, max(0, scale_index + direction))
            yield NoteGroup(a, b, [scale[scale_index]])


def generate_bass_line(random: Random, chords: list[GeneratedChord], feel: GeneratedFeel) -> Iterator[NoteGroup]:
    walking, note_probability, low = (
        feel.subdivision_count == 2 and random.random() < 0.6,
        random.choice([0.05, 0.2, 0.5]),
        random.randint(24, 33),
    )
    for chord, next_chord in pairwise([*chords, chords[-1]]):
        root, times = (
            get_pitch_above(chord.bass, low),
            get_grid_times(chord.start, chord.end, 1 if walking else feel.eighth_beats),
        )
        for a, b in pair_with_ends(
            [t for t in times if t == chord.start or walking or random.random() < note_probability], chord.end
        ):
            pitch = root if a == chord.start else random.choice([root, *chord.get_pitches(root, root + 12)])
            if chord.start < a >= chord.end - 1 and random.random() < 0.5:
                pitch = get_pitch_above(next_chord.bass, low) + random.choice([-2, -1, 1])
            yield NoteGroup(a, a + (b - a) * random.choice([1, 1, 0.7]), [pitch], 10)


def generate_drums(random: Random, bars: int, feel: GeneratedFeel, *, double_time: bool) -> Iterator[NoteGroup]:
    """Yield `bars` of a groove. With `double_time`, the kick is on every beat and the snare between."""
    beats_per_bar, parts = feel.meter.beats, feel.subdivision_count
    kicks = {0} | {
        step for step in range(beats_per_bar * parts) if random.random() < (0.7 if step == 2 * parts else 0.13)
    }
    hat_interval = random.choice([1, 2, 2, 4]) if parts == 4 else random.choice([1, 1, parts])
    for bar in range(bars):
        fill = random.choice([0, 1, 2]) * parts if bar % 4 == 3 else 0
        for step in range(beats_per_bar * parts):
            beat, within = divmod(step, parts)
            is_hit = {
                KICK: within == 0 if double_time else step in kicks,
                SNARE: within == 1
                if double_time
                else within == 0 and beat in ((1, 2) if beats_per_bar == 3 else (1, 3)),
                HAT: step % hat_interval == 0,
                CRASH: step == 0 and bar % 4 == 0 and random.random() < 0.6,
            }
            pitches = (
                [random.choice([SNARE, TOM])]
                if step >= beats_per_bar * parts - fill
                else [p for p in is_hit if is_hit[p]]
            )
            yield NoteGroup(bar * beats_per_bar + step / parts, bar * beats_per_bar + step / parts + 0.1, pitches)
