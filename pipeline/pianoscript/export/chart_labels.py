"""The labels that the PDF, ChordPro and on-screen chord charts share."""

from pianoscript.notation.form import ChartSection
from pianoscript.notation.model import Score
from pianoscript.theory.symbols import ChordSymbol


def describe_feel(score: Score) -> list[str]:
    """Return the meter and the tempo, followed by any swing, rubato from the first bar, and capo."""
    labels = [str(score.meter), f"{score.tempo_bpm} bpm"]
    if score.swing:
        labels.append(score.swing.marking)
    if any(words.text == "Rubato" and words.beat == score.bars[0].start for words in score.directions):
        labels.append("Rubato")
    if score.style.capo:
        labels.append(f"Capo {score.style.capo}")
    return labels


def split_symbol(symbol: ChordSymbol, *, numbers: bool) -> tuple[str, str, str]:
    """Return the root with any `m`, the superscript suffix, and the bass."""
    root, suffix, bass = symbol.format_parts(numbers=numbers)
    minor = "m" if suffix.startswith("m") and not suffix.startswith("maj") else ""
    return root + minor, suffix.removeprefix(minor), bass


def describe_section(section: ChartSection) -> str:
    labels = [f"bar {section.first_bar}"] if section.first_bar else []
    if section.repeat_count > 1:
        labels.append(f"{section.repeat_count} times")
    if section.omitted_bar_count:
        labels.append(f"{section.omitted_bar_count} bars as before, then" if section.bars else "as before")
    return ", ".join(labels)
