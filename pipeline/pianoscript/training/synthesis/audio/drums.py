"""Renders drum hits on a kit whose drums are drawn from different sampled kits. Pitches are General MIDI keys."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.performance import Note
from pianoscript.training.datasets.assets import SampledInstrument, SampleZone, Waveform
from pianoscript.training.synthesis.audio.effects import apply_low_pass, draw_log_uniform
from pianoscript.training.synthesis.audio.kernels import add_note, resample_with_loop

CLOSED_HAT, OPEN_HAT, TOM = 42, 46, 45
DRUMS = {
    36: (1.0, 55, 0.1, 0.05),
    38: (0.9, 190, 0.08, 1.0),
    CLOSED_HAT: (0.22, 0, 0.025, 1.0),
    OPEN_HAT: (0.25, 0, 0.2, 1.0),
    TOM: (0.7, 120, 0.2, 0.05),
    51: (0.18, 0, 0.6, 1.0),
    49: (0.4, 0, 0.8, 1.0),
    0: (0.35, 0, 0.03, 1.0),
}
"""By General MIDI key, or 0 for hand percussion: level and, for synthesis, Hz, decay in seconds and noise level."""


def _synthesize_drum(rng: Generator, drum: int) -> list[SampleZone]:
    _, hz, decay_s, noisiness = DRUMS[drum]
    t, noise = np.arange(SAMPLE_RATE) / SAMPLE_RATE, rng.standard_normal(SAMPLE_RATE, np.float32)
    membrane = np.sin(2 * np.pi * hz * rng.uniform(0.8, 1.3) * (t + 0.02 * (1 - np.exp(-t / 0.02))))
    rattle = noise if hz else noise - apply_low_pass(noise, rng.uniform(2000, 6000))
    wave = (membrane + noisiness * rattle / 2) * np.exp(-t / (decay_s * rng.uniform(0.6, 1.5)))
    return [SampleZone(drum, 0.5, (wave / np.abs(wave).max()).astype(np.float32))]


def render_drum_kit(rng: Generator, kits: Sequence[SampledInstrument], hits: Sequence[Note], length: int) -> Waveform:
    output, velocity_exponent = np.zeros(length, np.float32), rng.uniform(1, 2)
    hats_s = np.array([hit.onset_s for hit in hits if hit.pitch in (CLOSED_HAT, OPEN_HAT)] + [np.inf])
    for drum in sorted({hit.pitch for hit in hits}):
        choices = [zones for kit in kits if (zones := [zone for zone in kit if zone.pitch == drum])]
        zones = choices[rng.integers(len(choices))] if choices and rng.random() < 0.95 else _synthesize_drum(rng, drum)
        speed, gain = np.exp(rng.normal(0, 0.1)), DRUMS[drum][0] * np.exp(rng.normal(0, 0.45))
        waves = []
        for zone in zones:
            zone_speed = speed * np.exp(rng.normal(0, 0.2 if drum == TOM else 0.004))
            waves.append(
                resample_with_loop(zone.wave, int(len(zone.wave) / zone_speed), np.array([zone_speed]), 0, 1.0, 1.0)
            )
        loudness, damping_s = np.array([zone.loudness for zone in zones]), draw_log_uniform(rng, 0.15, 3)
        for hit in (hit for hit in hits if hit.pitch == drum):
            wave = waves[np.abs(loudness - hit.velocity / 110 + rng.normal(0, 0.25, len(zones))).argmin()]
            held_s = damping_s
            if drum == OPEN_HAT:  # It rings only until the next stroke.
                held_s = min(held_s, hats_s[np.searchsorted(hats_s, hit.onset_s + 0.02)] - hit.onset_s)
            held_samples, level = (
                min(round(held_s * SAMPLE_RATE), len(wave) * 4 // 5),
                gain * (hit.velocity / 100) ** velocity_exponent,
            )
            add_note(output, wave, round(hit.onset_s * SAMPLE_RATE), held_samples, level, 1.0, 500.0)
    return output
