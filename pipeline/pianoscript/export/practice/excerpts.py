"""Split a score into pages that can be engraved independently. Positions are in beats."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise

from pianoscript.notation.model import BeatRange, Score, WrittenChord

BARS_PER_PAGE, MIN_PAGE_BARS = 16, 4


@dataclass(frozen=True)
class Excerpt:
    """A page's bars and one bar of context on each side, so that ties and pedal lines can cross its edges."""

    score: Score
    first_bar_number: int
    """The number of the first bar in `score`."""
    page_indices: tuple[int, ...]
    """The indices in `score.bars` of the page's bars, without the context."""


def split_into_pages(score: Score) -> list[range]:
    """Return the bar indices of each page. A pickup joins the first page, and a short last page the previous one."""
    bar_count, first_page_end = len(score.bars), BARS_PER_PAGE + 1 if score.bars[0].is_pickup else BARS_PER_PAGE
    page_starts = range(first_page_end, bar_count - MIN_PAGE_BARS + 1, BARS_PER_PAGE)
    return [range(first, end) for first, end in pairwise([0, *page_starts, bar_count])]


def extract_excerpt(score: Score, page: range) -> Excerpt:
    first = max(0, page.start - 1)
    bars = score.bars[first : page.stop + 1]
    start, end = Fraction(bars[0].start), Fraction(bars[-1].end)

    def select_overlapping[Span: (BeatRange, WrittenChord)](spans: Sequence[Span]) -> tuple[Span, ...]:
        first_index = bisect_right(spans, start, key=lambda span: span.end)
        return tuple(spans[first_index : bisect_left(spans, end, key=lambda span: span.start)])

    def clip_spans(spans: Sequence[BeatRange]) -> tuple[BeatRange, ...]:
        return tuple(BeatRange(max(span.start, start), min(span.end, end)) for span in select_overlapping(spans))

    excerpt_score = replace(
        score,
        bars=bars,
        lines=dict.fromkeys(score.lines, ((), ())),
        chords=select_overlapping(score.chords),
        pedal=clip_spans(score.pedal),
        octave_lines=clip_spans(score.octave_lines),
        directions=tuple(words for words in score.directions if start <= words.beat < end),
        notes=(),
        placements={},
    )
    return Excerpt(excerpt_score, score.get_bar_number(first), tuple(index - first for index in page))
