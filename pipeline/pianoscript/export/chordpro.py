"""chart.cho: the chart as ChordPro, in the plain form that OnSong and Planning Center read."""

from collections.abc import Sequence
from itertools import batched

from pianoscript.export.chart_labels import describe_feel, describe_section
from pianoscript.notation.form import ChartBar, ChartSection
from pianoscript.notation.model import Score

BARS_PER_LINE = 4


def write_chordpro(score: Score, sections: Sequence[ChartSection], title: str) -> str:
    key = score.bars[0].key
    lines = [
        # ChordPro cannot escape a brace, and reads square brackets in a directive as a chord.
        f"{{title: {title.translate(str.maketrans('{}[]', '()()'))}}}",
        f"{{key: {key.short_name}}}",
        f"{{time: {score.meter}}}",
        f"{{tempo: {score.tempo_bpm}}}",
        *(f"{{comment: {label}}}" for label in describe_feel(score)[2:]),
    ]
    for section in sections:
        label = describe_section(section)
        lines += ["", f"{{comment: {section.label}{f' ({label})' if label else ''}}}"]
        if section.key != key:
            key = section.key
            lines += [f"{{key: {key.short_name}}}", f"{{comment: Key change to {key.short_name}}}"]
        for row in batched(section.bars, BARS_PER_LINE, strict=False):
            lines.append(f"| {' | '.join(_format_bar(bar, score) for bar in row)} |")
    return "\n".join(lines) + "\n"


def _format_bar(bar: ChartBar, score: Score) -> str:
    """Return a slash for each beat, with each chord before the slash of the beat in which it starts."""
    numbers, beats = score.style.symbols == "numbers", dict.fromkeys(range(int(bar.chords[0][0]), bar.meter.beats), "")
    for beat, symbol in bar.chords:
        beats[int(beat)] += f"[{symbol.format_text(numbers=numbers) if symbol else 'N.C.'}]"
    return ("" if bar.meter == score.meter else f"({bar.meter}) ") + " ".join(f"{chords}/" for chords in beats.values())
