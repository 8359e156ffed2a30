"""Extracts each chord's voicing: the pitches of each hand and of the bass part. Positions are in beats."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from fractions import Fraction

from pianoscript.analysis.model import Analysis, ChordSpan
from pianoscript.core.performance import SUSTAINING_INSTRUMENTS, Part
from pianoscript.notation.hand_span import fit_to_hand
from pianoscript.notation.model import Attack, Hand, Line, Notehead, Staff, Voicing, WrittenChord
from pianoscript.notation.spelling import Speller

MAX_ANTICIPATION_BEATS, MAX_HOLD_BEATS = Fraction(1, 2), 16
MIN_OVERLAP_BEATS = 0.4  # An earlier note belongs to a chord only if it sounds this far into it.
FULL_VOICING_NOTES, MAX_ARPEGGIO_BEATS = 3, 2


def build_written_chords(
    attacks: Mapping[Hand, Sequence[Attack]], analysis: Analysis, speller: Speller, transpose: int
) -> tuple[WrittenChord, ...]:
    beats = {hand: [float(attack.beat) for attack in attacks[hand]] for hand in attacks}

    def find_heads(chord: ChordSpan, hand: Hand, part: Part) -> tuple[Notehead, ...]:
        start, end = (
            bisect_left(beats[hand], beat) for beat in (float(chord.start) - MAX_HOLD_BEATS, float(chord.end))
        )
        pitches = [pitch + transpose for pitch in _find_pitches(attacks[hand][start:end], chord, hand, part, analysis)]
        return tuple(Notehead(pitch, speller.spell(pitch, chord.start, chord.start)) for pitch in pitches)

    chords = []
    for chord, symbol in zip(analysis.chords, speller.symbols, strict=True):
        bass = next(iter(find_heads(chord, "L", "bass")), None)
        voicing = Voicing(find_heads(chord, "L", "keys"), find_heads(chord, "R", "keys"), bass)
        chords.append(WrittenChord(chord.start, chord.end, symbol, voicing, chord.is_corrected))
    return tuple(chords)


def read_written_chords(
    lines: Mapping[Staff, tuple[Line, Line]], analysis: Analysis, speller: Speller
) -> tuple[WrittenChord, ...]:
    """For the simple level: each voicing is what `lines` hold in the eighth in which its chord starts."""
    eighth = Fraction(1, analysis.timing.meter.eighths_per_beat)

    def find_heads(staff: Staff, beat: Fraction) -> tuple[Notehead, ...]:
        heads = dict[int, Notehead]()
        for line in lines.get(staff, ()):
            count = bisect_right(line, beat, key=lambda chord: chord.start)
            if count and (chord := line[count - 1]).end > beat:
                heads |= {p: Notehead(p, speller.spell(p, chord.start, chord.end)) for p in chord.velocities}
        return tuple(heads[pitch] for pitch in sorted(heads))

    chords = []
    for chord, symbol in zip(analysis.chords, speller.symbols, strict=True):
        beat = chord.start // eighth * eighth
        voicing = Voicing(find_heads("L", beat), find_heads("R", beat), next(iter(find_heads("B", beat)), None))
        chords.append(WrittenChord(chord.start, chord.end, symbol, voicing, chord.is_corrected))
    return tuple(chords)


def _find_pitches(
    attacks: Sequence[Attack], chord: ChordSpan, staff: Staff, part: Part, analysis: Analysis
) -> list[int]:
    """Return the pitches sounding at the start of `chord` and, if they are few, the chord tones that follow."""
    tones, full_count = {chord.harmony.bass, *chord.harmony.pitch_classes}, 1 if part == "bass" else FULL_VOICING_NOTES
    min_offset_s = float(analysis.timing.grid.to_seconds(float(chord.start) + MIN_OVERLAP_BEATS))
    velocities: dict[int, float] = {}
    for attack in attacks:
        notes = [note for note in attack.notes if note.part == part]
        if attack.beat < chord.start:  # Keep anticipations and held common tones, but not notes left by the pedal.
            notes = [note for note in notes if note.offset_s > min_offset_s and note.pitch % 12 in tones]
            if part != "bass" and attack.beat < chord.start - MAX_ANTICIPATION_BEATS:
                notes = [note for note in notes if note.instrument in SUSTAINING_INSTRUMENTS]
        elif attack.beat > chord.start:
            if len(velocities) >= full_count or (velocities and attack.beat > chord.start + MAX_ARPEGGIO_BEATS):
                break
            notes = [note for note in notes if note.pitch % 12 in tones]
        elif notes and part == "bass":
            velocities = {}
        velocities |= {note.pitch: note.velocity for note in notes}
    return sorted(fit_to_hand(velocities, staff)) if velocities else []
