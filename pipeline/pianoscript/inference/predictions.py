"""The events that a network detected in one chunk, and the merging of consecutive chunks. Times are in seconds."""

from dataclasses import dataclass, field, replace

from pianoscript.core.performance import UNISON_TOLERANCE_S, Note, Pedal, PulsePeak, TimeRange, VoiceSegment


@dataclass(frozen=True)
class Predictions:
    """Times count from the first input sample, and may extend into the zeros that pad the last window."""

    keys: list[Note] = field(default_factory=list)
    bass: list[Note] = field(default_factory=list)
    drums: list[Note] = field(default_factory=list)
    pedals: list[Pedal] = field(default_factory=list)
    pulse: list[PulsePeak] = field(default_factory=list)
    voices: list[VoiceSegment] = field(default_factory=list)
    held: list[Note] = field(default_factory=list)
    """Keys that were already sounding at the first sample."""
    tonal_ranges: list[TimeRange] = field(default_factory=list)
    """From the signal, not from a network. Those of consecutive chunks may overlap."""

    def __add__(self, later: Predictions) -> Predictions:
        return Predictions(**{name: events + getattr(later, name) for name, events in vars(self).items()})

    def shift_times(self, shift_s: float) -> Predictions:
        """Return these predictions `shift_s` seconds later."""

        def shift_notes(notes: list[Note]) -> list[Note]:
            return [replace(note, onset_s=note.onset_s + shift_s, offset_s=note.offset_s + shift_s) for note in notes]

        if not shift_s:
            return self
        return Predictions(
            shift_notes(self.keys),
            shift_notes(self.bass),
            shift_notes(self.drums),
            [Pedal(pedal.down_s + shift_s, pedal.up_s + shift_s) for pedal in self.pedals],
            [replace(peak, time_s=peak.time_s + shift_s) for peak in self.pulse],
            [VoiceSegment(voice.kind, voice.start_s + shift_s, voice.end_s + shift_s) for voice in self.voices],
            shift_notes(self.held),
            [TimeRange(tonal.start_s + shift_s, tonal.end_s + shift_s) for tonal in self.tonal_ranges],
        )

    def select_before(self, end_s: float) -> Predictions:
        """Return the events that start before `end_s`."""
        keys, bass, drums = ([n for n in notes if n.onset_s < end_s] for notes in (self.keys, self.bass, self.drums))
        return Predictions(
            keys,
            bass,
            drums,
            [pedal for pedal in self.pedals if pedal.down_s < end_s],
            [peak for peak in self.pulse if peak.time_s < end_s],
            [voice for voice in self.voices if voice.start_s < end_s],
            self.held,
            [tonal for tonal in self.tonal_ranges if tonal.start_s < end_s],
        )


def merge_predictions(earlier: Predictions, later: Predictions, boundary_s: float) -> Predictions:
    """Merge two chunks that share a time axis and overlap around `boundary_s`.

    An event that crosses the boundary takes its start from `earlier` and its end from `later`.
    """
    earlier = earlier.select_before(boundary_s + UNISON_TOLERANCE_S / 2)
    is_pedal_down = bool(earlier.pedals) and earlier.pedals[-1].up_s > boundary_s
    later_pedals = [pedal for pedal in later.pedals if pedal.up_s > boundary_s]
    if is_pedal_down and later_pedals and later_pedals[0].down_s < boundary_s + UNISON_TOLERANCE_S:
        pedals = [*earlier.pedals[:-1], Pedal(earlier.pedals[-1].down_s, later_pedals[0].up_s), *later_pedals[1:]]
    else:
        pedals = [Pedal(p.down_s, min(p.up_s, boundary_s)) for p in earlier.pedals if p.down_s < boundary_s]
        pedals += [Pedal(max(p.down_s, boundary_s), p.up_s) for p in later_pedals]
    last_peak_s = max([boundary_s - UNISON_TOLERANCE_S, *(peak.time_s for peak in earlier.pulse[-1:])])
    return Predictions(
        _merge_notes(earlier.keys, later.keys, later.held, boundary_s),
        _merge_notes(earlier.bass, later.bass, [], boundary_s),
        _merge_notes(earlier.drums, later.drums, [], boundary_s),
        pedals,
        earlier.pulse + [peak for peak in later.pulse if peak.time_s > last_peak_s + UNISON_TOLERANCE_S],
        earlier.voices + [voice for voice in later.voices if voice.end_s > boundary_s],
        tonal_ranges=earlier.tonal_ranges + later.tonal_ranges,
    )


def _merge_notes(earlier: list[Note], later: list[Note], held: list[Note], boundary_s: float) -> list[Note]:
    last_onset_s = {note.pitch: note.onset_s for note in earlier if note.onset_s > boundary_s - 2 * UNISON_TOLERANCE_S}
    new_notes = [
        n
        for n in later
        if n.onset_s > max(boundary_s - UNISON_TOLERANCE_S / 2, last_onset_s.get(n.pitch, 0) + UNISON_TOLERANCE_S)
    ]
    next_onset_s = {note.pitch: note.onset_s for note in sorted(new_notes, key=lambda note: -note.onset_s)}
    later_offset_s = {
        note.pitch: note.offset_s for note in (*held, *later) if note.onset_s < boundary_s < note.offset_s
    }

    def extend_note(note: Note) -> Note:
        offset_s = max(note.offset_s, later_offset_s.get(note.pitch, 0))
        return replace(note, offset_s=min(offset_s, next_onset_s.get(note.pitch, offset_s)))

    return [extend_note(note) if note.offset_s > boundary_s else note for note in earlier] + new_notes
