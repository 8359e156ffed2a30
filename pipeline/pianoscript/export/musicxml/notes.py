"""Build the music21 rests, notes and chords of any staff. Durations are in quarter notes.

The notation package has already chosen values, beams and triplets, so music21 makes no notation decisions.
"""

from collections.abc import Sequence
from fractions import Fraction

from music21 import chord, duration, note, percussion


def create_duration(quarters: Fraction, triplet: duration.Tuplet | None = None) -> duration.Duration:
    """Return a duration that sounds for `quarters`. Inside `triplet`, its printed value is half as long again."""
    if triplet is None:
        return duration.Duration(quarters)
    value = duration.Duration(quarters * Fraction(3, 2))
    value.appendTuplet(triplet)
    return value


def create_event(
    notes: Sequence[note.Note] | Sequence[note.Unpitched],
    value: duration.Duration,
    beams: Sequence[str] = (),
    stem: str | None = None,
) -> note.GeneralNote:
    """Return a rest, a note or a chord, for no `notes`, one or several.

    `beams` has a music21 beam type for each level, such as `start` or `partial left`. `stem` is `up`, `down`
    or `none`, or None to let the engraver choose.
    """
    if not notes:
        return note.Rest(duration=value)
    chord_class = chord.Chord if isinstance(notes[0], note.Note) else percussion.PercussionChord
    event: note.NotRest = notes[0] if len(notes) == 1 else chord_class(notes, duration=value)  # type: ignore[arg-type]
    for beam in beams:
        event.beams.append(*beam.split())
    if stem:
        event.stemDirection = stem
    return event
