"""Builds the chord chart: bars of chord symbols in lettered sections, with repeats folded.

Lengths are in bars, and segmentation costs are relative to a cost of 1 per bar.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from string import ascii_uppercase

from pianoscript.core.performance import Meter
from pianoscript.notation.model import Score
from pianoscript.theory.keys import Key
from pianoscript.theory.symbols import ChordSymbol

LENGTH_COSTS = {8: 0.0, 16: 1.2, 12: 1.0, 4: 0.6} | dict.fromkeys((1, 2, 3, 5, 6, 7, 9, 10), 3.0)
SECTION_COST, REPEATED_BAR_BONUS = 1.0, 0.6
MIN_PHRASE_BARS, MAX_ENDING_BARS = 4, 2
MIN_REPEAT_BARS, MAX_LAG_BARS = 3, 256  # The lag limit keeps the search linear in the song's length.
SHORT_SECTION_BARS, MAX_SECTION_BARS = 8, 16


@dataclass(frozen=True)
class ChartBar:
    number: int
    meter: Meter
    key: Key
    chords: tuple[tuple[Fraction, ChordSymbol | None], ...]
    """(beat in the bar from 0, symbol). The first is the chord sounding at the bar's start; None is no chord."""
    outline: tuple[tuple[int, int, str] | None, ...]
    """(root, bass, family) on each beat, relative to the key. Bars are compared by it."""
    is_corrected: bool
    """Whether it has a user's chord, which folding must not hide."""

    def is_similar(self, other: ChartBar) -> bool:
        """Compare outlines, allowing one different beat after the first in a bar of three or more."""
        if len(self.outline) != len(other.outline) or self.outline[0] != other.outline[0]:
            return False
        if self.is_corrected or other.is_corrected:
            return self.chords == other.chords
        difference_count = sum(a != b for a, b in zip(self.outline, other.outline, strict=True))
        return difference_count <= (1 if len(self.outline) > 2 else 0)


@dataclass(frozen=True)
class ChartSection:
    label: str
    first_bar: int
    key: Key
    bars: tuple[ChartBar, ...]
    omitted_bar_count: int = 0  # Leading bars that are not in `bars`, because they repeat the earlier `label`.
    repeat_count: int = 1


def build_chart(score: Score) -> list[ChartSection]:
    bars = build_chart_bars(score)
    while len(bars) > 1 and not any(symbol for _, symbol in bars[-1].chords):
        bars.pop()
    sections = [ChartSection("Pickup", 0, bars[0].key, (bars.pop(0),))] if score.bars[0].is_pickup else []
    phrases_by_label: dict[str, Sequence[ChartBar]] = {}
    occurrences = defaultdict[ChartBar, list[ChartBar]](list)  # For each printed bar, the bars that it represents.
    previous: Sequence[ChartBar] = ()
    for segment in _segment_bars(bars):
        phrase, repeat_count = _fold_repeats(segment)
        key = phrase[0].key
        if len(phrase) == len(previous) == _count_common_prefix(phrase, previous) and key == previous[0].key:
            sections[-1] = replace(sections[-1], repeat_count=sections[-1].repeat_count + repeat_count)
        else:
            label = _choose_label(phrase, phrases_by_label)
            if label not in phrases_by_label or phrases_by_label[label][0].key != key:  # A new key is written out.
                phrases_by_label[label] = phrase
            omitted = 0 if phrases_by_label[label] is phrase else _count_common_prefix(phrase, phrases_by_label[label])
            sections.append(ChartSection(label, phrase[0].number, key, tuple(phrase[omitted:]), omitted, repeat_count))
            previous = [*phrases_by_label[label][:omitted], *phrase[omitted:]]
        for index, bar in enumerate(segment):
            occurrences[previous[index % len(previous)]].append(bar)
    return _merge_short_sections(
        [replace(s, bars=tuple(_choose_typical_bar(occurrences[bar] or [bar]) for bar in s.bars)) for s in sections]
    )


def _merge_short_sections(sections: list[ChartSection]) -> list[ChartSection]:
    """Merge short adjacent sections that occur only once, then relabel consecutively."""
    label_counts, merged = Counter(section.label for section in sections), list[ChartSection]()

    def can_merge(first: ChartSection, second: ChartSection) -> bool:
        are_unique = all(label_counts[s.label] == s.repeat_count == 1 and s.first_bar > 0 for s in (first, second))
        lengths = len(first.bars), len(second.bars)
        are_short = min(lengths) < SHORT_SECTION_BARS and sum(lengths) <= MAX_SECTION_BARS
        return are_unique and are_short and first.key == second.key

    for section in sections:
        if merged and can_merge(merged[-1], section):
            merged[-1] = replace(merged[-1], bars=merged[-1].bars + section.bars)
        else:
            merged.append(section)
    old_labels = dict.fromkeys(section.label for section in merged if section.first_bar)
    new_labels = {label: _format_label(index) for index, label in enumerate(old_labels)}
    return [replace(section, label=new_labels.get(section.label, section.label)) for section in merged]


def _format_label(index: int) -> str:
    cycle, letter_index = divmod(index, len(ascii_uppercase))
    return ascii_uppercase[letter_index] + (str(cycle + 1) if cycle else "")


def _choose_label(phrase: Sequence[ChartBar], phrases_by_label: dict[str, Sequence[ChartBar]]) -> str:
    """Return the label of the phrase that `phrase` repeats, possibly with another ending, or else the next label."""
    length = len(phrase)
    matches = {label: _count_common_prefix(phrase, p) for label, p in phrases_by_label.items() if len(p) == length}
    if matches and max(matches.values()) >= max(min(MIN_PHRASE_BARS, length), length - MAX_ENDING_BARS):
        return max(matches, key=matches.__getitem__)
    return _format_label(len(phrases_by_label))


def _choose_typical_bar(bars: list[ChartBar]) -> ChartBar:
    """Return the bar with the most frequent outline, preferring fewer chords."""
    outlines, chords = Counter(bar.outline for bar in bars), Counter(bar.chords for bar in bars)
    return max(bars, key=lambda bar: (outlines[bar.outline], -len(bar.chords), chords[bar.chords]))


def build_chart_bars(score: Score) -> list[ChartBar]:
    starts, bars = [chord.start for chord in score.chords], []

    def find_symbol(beat: Fraction) -> ChordSymbol | None:
        index = bisect_right(starts, beat) - 1
        return score.get_display_symbol(score.chords[index]) if index >= 0 and score.chords[index].end > beat else None

    for index, bar in enumerate(score.bars):
        barline, chords = bar.end - bar.meter.beats, list[tuple[Fraction, ChordSymbol | None]]()
        start_index, end_index = bisect_left(starts, bar.start), bisect_left(starts, bar.end)
        for beat in (Fraction(bar.start), *starts[start_index:end_index]):
            if not chords or chords[-1][1] != find_symbol(beat):
                chords.append((beat - barline, find_symbol(beat)))
        is_corrected = any(
            c.is_corrected and c.end > bar.start for c in score.chords[max(0, start_index - 1) : end_index]
        )
        outline = tuple(_get_outline(find_symbol(Fraction(beat)), bar.key) for beat in range(bar.start, bar.end))
        bars.append(ChartBar(score.get_bar_number(index), bar.meter, bar.key, tuple(chords), outline, is_corrected))
    return bars


def _get_outline(symbol: ChordSymbol | None, key: Key) -> tuple[int, int, str] | None:
    if symbol is None:
        return None
    family = "major" if symbol.quality.family == "dominant" else symbol.quality.family
    return (symbol.root - key.fifths) % 12, (symbol.bass - key.fifths) % 12, family


def _count_common_prefix(first: Sequence[ChartBar], second: Sequence[ChartBar]) -> int:
    mismatches = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if not a.is_similar(b))
    return next(mismatches, min(len(first), len(second)))


def _fold_repeats(bars: Sequence[ChartBar]) -> tuple[Sequence[ChartBar], int]:
    """Return the phrase of four or eight bars that `bars` repeats and the repeat count, or else `bars` and 1."""
    for length in (4, 8):
        if len(bars) % length == 0 and _count_common_prefix(bars[length:], bars) == len(bars) - length:
            return bars[:length], len(bars) // length
    return bars, 1


def _segment_bars(bars: list[ChartBar]) -> list[Sequence[ChartBar]]:
    """Split `bars` at every key change, and by dynamic programming into repeated phrases of common lengths."""
    bar_count = len(bars)
    repeat_lengths = [0] * bar_count  # The longest run from each bar that also occurs elsewhere.
    for lag in range(MIN_PHRASE_BARS, min(bar_count, MAX_LAG_BARS)):
        run_length = 0
        for index in reversed(range(bar_count - lag)):
            run_length = run_length + 1 if bars[index].is_similar(bars[index + lag]) else 0
            if run_length >= MIN_REPEAT_BARS:
                for start in (index, index + lag):
                    repeat_lengths[start] = max(repeat_lengths[start], min(run_length, lag))
    totals, ends = [0.0] * (bar_count + 1), [0] * bar_count
    for start in reversed(range(bar_count)):
        costs = {
            end: cost + SECTION_COST + length - REPEATED_BAR_BONUS * min(length, repeat_lengths[start]) + totals[end]
            for length, cost in sorted(LENGTH_COSTS.items(), reverse=True)  # The longer phrase wins a tie.
            if (end := start + length) <= bar_count and all(bar.key == bars[start].key for bar in bars[start:end])
        }
        ends[start], totals[start] = min(costs.items(), key=lambda item: item[1])
    segments, start = list[Sequence[ChartBar]](), 0
    while start < bar_count:
        segments.append(bars[start : ends[start]])
        start = ends[start]
    return segments
