"""The parts of every player in one excerpt of a piece. Times are seconds from the start of the excerpt."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from random import Random

import numpy as np

from pianoscript.core.arrays import Floats
from pianoscript.core.performance import Instrument, Note, Part, Pedal, group_simultaneous_notes
from pianoscript.training.datasets.assets import AssetLibrary, ScoreAsset
from pianoscript.training.synthesis.composition import backing, expression, parts, pieces
from pianoscript.training.synthesis.composition.song import Performer

FIRST_KEYBOARDS: dict[Instrument, float] = {"piano": 0.6, "ep": 0.16, "organ": 0.22, "pad": 0.02}
SECOND_KEYBOARDS: dict[Instrument, float] = {"organ": 0.66, "pad": 0.18, "ep": 0.1, "piano": 0.06}
ORGAN_KEYS = (36, 98)
GROOVE_DRUMS = {22: 42, 44: 42, 26: 46, 37: 38, 40: 38, 53: 51, 59: 51, 52: 49, 55: 49, 57: 49}
GROOVE_DRUMS |= dict.fromkeys((43, 47, 48, 50, 58), 45)
OPEN_HAT, RIDE, PERCUSSION = 46, 51, 0
DOUBLED_TUNE_PROBABILITY = 0.3
MIN_TUNE_PITCH, MIN_SYLLABLE_S = 58, 0.22
PRE_ROLL_S = 1.5
"""Onsets earlier than this before the excerpt are moved to this time."""


@dataclass(frozen=True)
class KeyboardPart:
    instrument: Instrument
    notes: list[Note]


@dataclass(frozen=True)
class BandParts:
    first: KeyboardPart
    second: KeyboardPart
    pedals: list[Pedal]
    bass: list[Note]
    drums: list[Note]
    tune: list[Note]
    choir: list[list[Note]]
    guitar: list[Note]
    horns: list[Note]
    beats_s: Floats
    downbeats_s: Floats
    has_pulse: bool


def arrange_band(random: Random, assets: AssetLibrary, seconds: float) -> BandParts:
    piece = pieces.choose_piece(random, assets, seconds + 6)
    chords, feel, grid = piece.chords, piece.feel, piece.timing.grid
    beat_s, tonic = 60 / grid.tempo_bpm, chords[0].tonic
    start_s = random.uniform(-1, max(1, grid.times_s[-1] - seconds + 1.5))
    end_s = start_s + seconds
    nearby_chords = [
        c for c in chords if start_s - 3 < grid.to_seconds(c.end) and grid.to_seconds(c.start) < end_s
    ] or chords

    def perform_line(part: Part, line: Iterable[parts.NoteGroup]) -> list[Note]:
        player = Performer(random, piece.timing, random.uniform(65, 100), random.choice([0.002, 0.006, 0.012]))
        return list(player.perform(part, line))

    def crop_notes(notes: Iterable[Note]) -> list[Note]:
        """Move `notes` to the excerpt's time, drop those outside it, and sometimes insert a long rest."""
        rest_start_s = random.uniform(start_s - 3, end_s) if random.random() < 0.15 else end_s
        rest_end_s = rest_start_s + random.uniform(1, 6)
        return [
            Note(n.part, max(-PRE_ROLL_S, n.onset_s - start_s), n.offset_s - start_s, n.pitch, n.velocity)
            for n in notes
            if n.offset_s > start_s - 0.5 and n.onset_s < end_s and not rest_start_s < n.onset_s < rest_end_s
        ]

    def create_keyboard(instrument: Instrument, notes: list[Note], lifts_s: list[float]) -> KeyboardPart:
        organ = instrument == "organ"
        if instrument != "pad":
            notes = expression.add_ornaments(random, expression.apply_articulation(random, notes), tonic, organ=organ)
        notes = expression.apply_pedal(expression.apply_dynamics(random, notes), lifts_s)
        return KeyboardPart(instrument, expression.make_playable(crop_notes(notes), *(ORGAN_KEYS if organ else ())))

    first, second = (
        random.choices(list(weights), list(weights.values()))[0] for weights in (FIRST_KEYBOARDS, SECOND_KEYBOARDS)
    )
    keys = piece.keys + piece.tune if random.random() < 0.3 else piece.keys
    if random.random() < 0.12:  # In a band, a keyboard often leaves the left hand out and only comps.
        keys = perform_line(
            "keys",
            backing.generate_stabs(random, nearby_chords, feel, beat_s, random.randint(50, 80), random.randint(2, 4)),
        )
    octaves = random.choice([0, 0, 1] if first == "organ" else [0] * 8 + [1, -1])
    keys = [replace(n, pitch=n.pitch + 12 * octaves) for n in keys if start_s - 6 < n.onset_s < end_s + 0.5]
    lifts_s = piece.lifts_s if first in ("piano", "ep") and random.random() < 0.55 else []

    if random.random() < 0.08:  # A layered sound: one pair of hands plays both.
        layered = create_keyboard(first, keys, lifts_s)
        keyboards = layered, KeyboardPart(second, expression.make_playable(layered.notes, *ORGAN_KEYS))
    else:
        second_line = backing.generate_second_keyboard(random, nearby_chords, feel, beat_s)
        if second == "pad" and random.random() < 0.8:
            second_line = backing.generate_held_chords(
                random, nearby_chords, random.randint(64, 84), random.randint(2, 5)
            )
        first_keyboard = create_keyboard(first, keys, lifts_s)
        keyboards = first_keyboard, create_keyboard(second, perform_line("keys", second_line), [])

    has_riff = random.random() < 0.5
    bass = (
        backing.generate_bass_riff(random, nearby_chords, feel, beat_s)
        if has_riff
        else parts.generate_bass_line(random, nearby_chords, feel)
    )
    horn_figure = random.choice(
        [backing.generate_line, backing.generate_line, backing.generate_stabs, backing.generate_arpeggio]
    )
    horns = horn_figure(
        random, nearby_chords, feel, beat_s * random.choice([0, 1]), random.randint(55, 88), random.choice([1, 1, 3])
    )
    tune = crop_notes(
        piece.tune or perform_line("keys", backing.generate_tune(random, nearby_chords, feel, random.randint(58, 78)))
    )
    if random.random() < DOUBLED_TUNE_PROBABILITY:
        tune = _extract_top_line(keyboards[0].notes)
    beats_s = np.array(grid.times_s) - start_s
    return BandParts(
        *keyboards,
        pedals=[Pedal(down_s + 0.1 - start_s, up_s - 0.03 - start_s) for down_s, up_s in pairwise(lifts_s)],
        bass=expression.make_playable(crop_notes(perform_line("bass", bass)), 23, 74),
        drums=crop_notes(_generate_drums(random, piece, assets.scores.get("grooves", []))),
        tune=expression.make_playable(tune, 43, 86),
        choir=[
            crop_notes(perform_line("keys", line))
            for line in backing.generate_choir(random, nearby_chords, random.randint(66, 78))
        ],
        guitar=expression.make_playable(
            crop_notes(perform_line("keys", backing.generate_guitar(random, nearby_chords, feel, beat_s))), 40, 86
        ),
        horns=expression.make_playable(crop_notes(perform_line("keys", horns)), 40, 92),
        beats_s=beats_s,
        downbeats_s=beats_s[[beat for beat in piece.timing.get_barlines(0, len(beats_s)) if 0 <= beat < len(beats_s)]],
        has_pulse=piece.has_pulse,
    )


def _extract_top_line(notes: list[Note]) -> list[Note]:
    """Return the top notes of a keyboard part that are high and slow enough for a singer to double."""
    line: list[Note] = []
    for chord in group_simultaneous_notes(notes):
        top = max(chord, key=lambda note: note.pitch)
        if top.pitch >= MIN_TUNE_PITCH and (not line or top.onset_s - line[-1].onset_s >= MIN_SYLLABLE_S):
            line.append(replace(top, offset_s=top.offset_s + MIN_SYLLABLE_S))
    return line


def _generate_drums(random: Random, piece: pieces.Piece, grooves: list[ScoreAsset]) -> list[Note]:
    feel, grid = piece.feel, piece.timing.grid
    beats, bpm = len(grid.times_s) - 1, grid.tempo_bpm
    candidates = [groove for groove in grooves if 0.7 < (groove.beats_s[1] - groove.beats_s[0]) * bpm / 60 < 1.4]
    if candidates and str(feel.meter) == "4/4" and not feel.swung_pair_beats and random.random() < 0.7:
        groove = random.choice(candidates)
        positions = groove.notes[:, 0] / (groove.beats_s[1] - groove.beats_s[0])
        positions -= 4 * random.randint(0, max(0, int(positions[-1] - beats) // 4))
        is_included = (positions > -0.1) & (positions < beats) & (groove.notes[:, 3] > 20)
        groove_hits = zip(
            grid.to_seconds(positions[is_included]).tolist(),
            groove.notes[is_included, 2:4].astype(int).tolist(),
            strict=True,
        )
        hits = [(time_s, GROOVE_DRUMS.get(drum, drum), velocity) for time_s, (drum, velocity) in groove_hits]
    else:
        pattern = parts.generate_drums(
            random, beats // feel.meter.beats, feel, double_time=bpm > 130 and random.random() < 0.4
        )
        cymbal, open_hat_probability = (
            random.choice([parts.HAT] * 4 + [RIDE, RIDE, OPEN_HAT]),
            random.choice([0, 0.04, 0.15]),
        )
        hits = []
        for note in Performer(random, piece.timing, 90, 0.005).perform("drums", pattern):
            is_hat, drum = note.pitch == parts.HAT, note.pitch
            if is_hat:
                drum = OPEN_HAT if random.random() < open_hat_probability else cymbal
            softening = random.randint(0, 35)
            hits.append((note.onset_s, drum, note.velocity - softening if is_hat else note.velocity))
    if random.random() < 0.2:  # Claps, a tambourine or congas.
        times_s = piece.timing.to_played_seconds(np.arange(1, beats, random.choice([2, 2, 1, feel.eighth_beats])))
        hits += [(time_s + random.gauss(0, 0.008), PERCUSSION, random.randint(60, 100)) for time_s in times_s.tolist()]
    return [Note("drums", time_s, time_s + 0.5, drum, velocity) for time_s, drum, velocity in sorted(hits)]
