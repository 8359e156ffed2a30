"""A multitrack clip: an excerpt of a generated band on separate 16 kHz stems, with every note that was played."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from random import Random

import numpy as np

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.performance import Note, VoiceKind
from pianoscript.training.datasets.assets import AssetLibrary, Waveform
from pianoscript.training.synthesis.audio.effects import normalize_level
from pianoscript.training.synthesis.audio.renderer import StemRenderer
from pianoscript.training.synthesis.composition.band import BandParts, KeyboardPart, arrange_band

REAL_PIANO_PROBABILITY = 0.19
SECOND_KEYBOARD_PROBABILITY = 0.78
SECOND_GUITAR_PROBABILITY = 0.3
BASS_UNDER_REAL_PIANO_PROBABILITY = 0.3
"""Low, because that bass does not share the piano's harmony."""


class Stem(IntEnum):
    FIRST = 0
    SECOND = 1
    BASS = 2
    DRUMS = 3
    LEAD = 4
    """The lead singer."""
    BACKING = 5
    """Other singers, speech or a crowd."""
    GUITAR = 6
    HORN = 7
    """Wind, brass or bowed strings, which have no output."""


@dataclass(frozen=True)
class MultitrackClip:
    band: BandParts
    """The notes as rendered: `tune` is the lead singer's and `guitar` is both guitars'."""
    stems: Waveform
    """(stem, sample), each at an RMS of 1 or silent."""
    backing_kind: VoiceKind
    excerpt_stems: frozenset[Stem]
    """The stems that were cut from real recordings, and so do not follow the band's beats or pedal."""
    unlabelled_stems: frozenset[Stem]
    """The stems whose notes are unknown."""

    def get_pitched_notes(self, active: Sequence[float]) -> list[Note]:
        """Return the keyboard and bass notes of a mix of the stems that are non-zero in `active`."""
        keyboards = {Stem.FIRST: self.band.first, Stem.SECOND: self.band.second}
        keys = [replace(n, instrument=k.instrument) for stem, k in keyboards.items() if active[stem] for n in k.notes]
        return keys + (self.band.bass if active[Stem.BASS] else [])


def render_clip(assets: AssetLibrary, seed: str, duration_s: float) -> MultitrackClip:
    """Compose and render a clip. It depends only on the arguments."""
    random = Random(seed)
    rng, sample_count = np.random.default_rng(random.getrandbits(64)), round(duration_s * SAMPLE_RATE)
    band = arrange_band(random, assets, duration_s)
    # Recordings are retuned before inference, so large offsets are rare.
    tuning = rng.normal(0, 0.06) if rng.random() < 0.85 else rng.uniform(-0.35, 0.35)
    renderer, stems = StemRenderer(rng, assets, sample_count, tuning), np.zeros((len(Stem), sample_count), np.float32)

    piano = renderer.render_recording("piano", 3) if random.random() < REAL_PIANO_PROBABILITY else None
    if piano:
        bass = band.bass if random.random() < BASS_UNDER_REAL_PIANO_PROBABILITY else []
        band = replace(band, first=KeyboardPart("piano", piano.notes), bass=bass, has_pulse=False)
    stems[Stem.FIRST] = piano.wave if piano else renderer.render_keyboard(band.first)
    if not piano and random.random() < SECOND_KEYBOARD_PROBABILITY:
        stems[Stem.SECOND] = renderer.render_keyboard(band.second)
    else:
        band = replace(band, second=KeyboardPart(band.second.instrument, []))
    stems[Stem.BASS], stems[Stem.DRUMS] = renderer.render_bass(band.bass), renderer.render_drums(band.drums)

    lead = renderer.render_lead(band.tune, band.first.notes)
    stems[Stem.LEAD] = lead.wave
    stems[Stem.BACKING], backing_kind = renderer.render_backing(band.choir)
    guitar = renderer.render_guitar(band.guitar, band.first.notes)
    if random.random() < SECOND_GUITAR_PROBABILITY:
        other = renderer.render_guitar(band.horns, guitar.notes)
        wave = normalize_level(guitar.wave + other.wave * random.uniform(0.4, 1))
        guitar = replace(
            guitar, wave=wave, notes=guitar.notes + other.notes, is_labelled=guitar.is_labelled and other.is_labelled
        )
    stems[Stem.GUITAR] = guitar.wave
    stems[Stem.HORN] = renderer.render_horn(band.horns if random.random() < 0.6 else band.tune)

    tracks = {Stem.FIRST: piano, Stem.LEAD: lead, Stem.GUITAR: guitar}
    excerpt_stems = frozenset(stem for stem, track in tracks.items() if track and track.is_excerpt)
    unlabelled_stems = frozenset(stem for stem, track in tracks.items() if track and not track.is_labelled)
    band = replace(band, tune=lead.notes, guitar=guitar.notes)
    return MultitrackClip(band, stems, backing_kind, excerpt_stems, unlabelled_stems)
