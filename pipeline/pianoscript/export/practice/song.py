"""Build the bars, chords and chart of a song for the practice page. Times are seconds in the recording."""

from collections.abc import Iterable, Sequence
from fractions import Fraction

from pianoscript.analysis.model import Timing
from pianoscript.core.performance import MIN_PIANO_PITCH, PIANO_KEY_COUNT, Performance
from pianoscript.corrections.constraints import SWING_PAIR_BEATS
from pianoscript.corrections.model import MAX_TRANSPOSITION
from pianoscript.export.chart_labels import describe_feel, describe_section, split_symbol
from pianoscript.export.musicxml.ids import format_chord_id
from pianoscript.export.practice import model
from pianoscript.export.practice.excerpts import split_into_pages
from pianoscript.notation.form import ChartBar, ChartSection, build_chart, build_chart_bars
from pianoscript.notation.model import Notehead, Score, WrittenChord
from pianoscript.theory.chords import QUALITIES
from pianoscript.theory.keys import Key, Mode
from pianoscript.theory.names import format_pitch_name
from pianoscript.theory.symbols import ChordSymbol, spell_in_key

MIDDLE_C = 60
MODES: tuple[Mode, ...] = ("major", "minor")
SPELLING_CENTRE_FIFTHS = 1.5
"""A chromatic pitch takes the spelling nearest to this many fifths above the key signature."""


def build_practice_song(score: Score, timing: Timing, performance: Performance, title: str) -> model.PracticeSong:
    sections = build_chart(score)
    bars = _build_bars(score, timing, sections)
    pitches = [note.pitch for note in score.notes]
    swing_names = {pair_beats: name for name, pair_beats in SWING_PAIR_BEATS.items()}
    return model.PracticeSong(
        title=title,
        start=performance.start_s,
        end=performance.end_s,
        key=str(score.bars[0].key),
        meter=str(score.meter),
        tempo=score.tempo_bpm,
        swing=swing_names[score.swing.pair_beats] if score.swing else "none",
        feel=describe_feel(score),
        style=score.style,
        lowest=min(pitches, default=MIDDLE_C),
        highest=max(pitches, default=MIDDLE_C),
        bars=bars,
        chords=[_build_chord(chord, score, timing) for chord in score.chords],
        chart=[
            model.PracticeSection(
                label=section.label,
                words=describe_section(section),
                key=str(section.key),
                bars=[_build_chart_bar(bar, score, timing) for bar in section.bars],
            )
            for section in sections
        ],
        pages=[
            model.PracticePage(first_bar=first.number, last_bar=last.number, start=first.start, end=last.end)
            for first, last in ((bars[page[0]], bars[page[-1]]) for page in split_into_pages(score))
        ],
        choices=_build_choices(score),
    )


def convert_to_seconds(timing: Timing, beats: Iterable[Fraction | int]) -> list[float]:
    """Return the times at which the notated `beats` are played, with swing, rounded to milliseconds."""
    times_s: list[float] = timing.to_played_seconds([float(beat) for beat in beats]).round(3).tolist()
    return times_s


def _build_bars(score: Score, timing: Timing, sections: Sequence[ChartSection]) -> list[model.PracticeBar]:
    labels = {
        section.first_bar + pass_index * (section.omitted_bar_count + len(section.bars)): section.label
        for section in sections
        for pass_index in range(section.repeat_count)
    }
    bars = []
    for bar, chart_bar in zip(score.bars, build_chart_bars(score), strict=True):
        *beats_s, end_s = convert_to_seconds(timing, range(bar.start, bar.end + 1))
        bars.append(
            model.PracticeBar(
                **dict(_build_chart_bar(chart_bar, score, timing)),
                start=beats_s[0],
                end=end_s,
                beats=beats_s,
                section=labels.get(chart_bar.number),
            )
        )
    return bars


def _build_chart_bar(bar: ChartBar, score: Score, timing: Timing) -> model.PracticeChartBar:
    barline = score.bars[bar.number - score.get_bar_number(0)].end - bar.meter.beats
    chords = [
        model.PracticeChordInBar(beat=float(beat), start=start_s, names=_build_names(symbol) if symbol else None)
        for (beat, symbol), start_s in zip(
            bar.chords, convert_to_seconds(timing, (barline + beat for beat, _ in bar.chords)), strict=True
        )
    ]
    return model.PracticeChartBar(
        number=bar.number, meter=str(bar.meter), count=bar.meter.beats, key=str(bar.key), chords=chords
    )


def _build_names(symbol: ChordSymbol) -> model.PracticeNames:
    def build_name(*, numbers: bool) -> model.PracticeName:
        root, suffix, bass = split_symbol(symbol, numbers=numbers)
        return model.PracticeName(text=symbol.format_text(numbers=numbers), root=root, suffix=suffix, bass=bass)

    return model.PracticeNames(letters=build_name(numbers=False), numbers=build_name(numbers=True))


def _build_chord(chord: WrittenChord, score: Score, timing: Timing) -> model.PracticeChord:
    def build_pitches(heads: Iterable[Notehead | None]) -> list[model.PracticePitch]:
        return [
            model.PracticePitch(pitch=head.pitch, name=format_pitch_name(head.pitch, head.fifths))
            for head in heads
            if head
        ]

    (start_s, end_s), voicing = convert_to_seconds(timing, (chord.start, chord.end)), chord.voicing
    return model.PracticeChord(
        id=format_chord_id(chord),
        start=start_s,
        end=end_s,
        names=_build_names(score.get_display_symbol(chord)),
        left=build_pitches(voicing.left),
        right=build_pitches(voicing.right),
        bass=build_pitches([voicing.bass]),
    )


def _build_choices(score: Score) -> model.PracticeChoices:
    key, style = score.bars[0].key, score.style
    keys = [Key(fifths, mode) for mode in MODES for fifths in range(-7, 8)]
    return model.PracticeChoices(
        keys=list(map(str, sorted(keys, key=lambda key: (key.mode, key.tonic, -key.fifths)))),
        transpositions=[
            model.PracticeTransposition(
                transpose=semitones,
                key=str(Key.from_tonic(key.tonic - style.transpose + semitones, key.mode, style.spelling)),
            )
            for semitones in range(-MAX_TRANSPOSITION, MAX_TRANSPOSITION + 1)
        ],
        suffixes=list(QUALITIES),
        pitches=[
            model.PracticePitch(
                pitch=pitch, name=format_pitch_name(pitch, spell_in_key(pitch, key, SPELLING_CENTRE_FIFTHS))
            )
            for pitch in range(MIN_PIANO_PITCH, MIN_PIANO_PITCH + PIANO_KEY_COUNT)
        ],
    )
