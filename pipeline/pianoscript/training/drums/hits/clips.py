"""Generated clips of drums and a backing band, as mono audio at SAMPLE_RATE.

Each backing is rendered once, and reused with many kits and cymbal patterns.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from random import Random

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import signal

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.performance import Note
from pianoscript.inference.builtin.drum_postprocessing import DRUM_PITCHES
from pianoscript.inference.builtin.postprocessing import FRAME_S
from pianoscript.models.builtin.activations import WINDOW_FRAMES
from pianoscript.training.builtin.clips import CLIP_SAMPLES, mark_event
from pianoscript.training.datasets.assets import AssetLibrary, Waveform
from pianoscript.training.datasets.samples import PERCUSSION
from pianoscript.training.synthesis.audio.drums import render_drum_kit
from pianoscript.training.synthesis.audio.effects import draw_log_uniform, normalize_level
from pianoscript.training.synthesis.audio.renderer import StemRenderer
from pianoscript.training.synthesis.multitrack import render_clip

KICK, SNARE, CLOSED_HAT, OPEN_HAT, TOM, RIDE, CRASH = DRUM_PITCHES
TIMEKEEPER_WEIGHTS = {CLOSED_HAT: 4, OPEN_HAT: 3.5, RIDE: 5, CRASH: 1.3, TOM: 0.7, PERCUSSION: 1.3, None: 2.5}
"""Sampling weights for the drum that replaces the cymbal pattern. None removes the pattern."""
DRUM_GROUPS = ((KICK,), (SNARE,), (TOM, PERCUSSION), (CLOSED_HAT, OPEN_HAT, RIDE, CRASH))
STEM_PROBABILITIES = (0.6, 0.35, 0.85, 0, 0.6, 0.2, 0.6, 0.3)
BACKING_COUNT = 3000
GHOST_VELOCITY = 45
"""Softer hits are ghost notes."""


class DrumMixDataset:
    """An unbounded dataset. `seed_prefix` and the index determine each clip."""

    def __init__(self, assets: AssetLibrary, seed_prefix: str) -> None:
        self._assets, self._seed_prefix = assets, seed_prefix
        self._get_backing = cache(self._render_backing)

    def __getitem__(self, index: int) -> tuple[Waveform, Waveform]:
        """Return the drums and the backing as (stem, sample), and the hit targets as (frame, drum)."""
        random = Random(f"{self._seed_prefix} drums {index}")
        # Oversample dense drumming: shout music is rare among the generated songs and common in church.
        other_indices = [random.randint(0, index) for _ in range(random.choice([0, 0, 0, 6]))]
        candidates = (self._get_backing(candidate % BACKING_COUNT) for candidate in (index, *other_indices))
        hits, backing = max(candidates, key=lambda candidate: _count_loud_hits(candidate[0]))
        hits, targets = _vary_hits(random, hits), np.zeros((len(DRUM_PITCHES), WINDOW_FRAMES), np.float32)
        for hit in hits:
            if hit.pitch != PERCUSSION:
                mark_event(targets[DRUM_PITCHES.index(hit.pitch)], hit.onset_s)
        return np.stack([self._render_drums(np.random.default_rng(random.getrandbits(64)), hits), backing]), targets.T

    def _render_backing(self, index: int) -> tuple[list[Note], NDArray[np.float16]]:
        name = f"{self._seed_prefix} band {index}"
        clip, rng = render_clip(self._assets, name, WINDOW_FRAMES * FRAME_S), np.random.default_rng([*name.encode()])
        is_playing = rng.random(len(STEM_PROBABILITIES)) < STEM_PROBABILITIES
        gains = np.where(is_playing, np.exp(rng.normal(0, 0.5, len(STEM_PROBABILITIES))), 0)
        backing, renderer = gains.astype(np.float32) @ clip.stems, StemRenderer(rng, self._assets, CLIP_SAMPLES, 0)
        # A picked or distorted guitar is the commonest source of false hi-hat hits.
        if rng.random() < 0.6:
            backing += renderer.render_guitar(clip.band.guitar).wave * draw_log_uniform(rng, 0.4, 2)
        return clip.band.drums, normalize_level(backing).astype(np.float16)

    def _render_drums(self, rng: Generator, hits: Sequence[Note]) -> Waveform:
        """Render `hits` with a separate gain, EQ, saturation and reverb for each of DRUM_GROUPS."""
        kits, mix = self._assets.sounds.get("drums", []), np.zeros(CLIP_SAMPLES, np.float32)
        for drums in DRUM_GROUPS:
            wave = render_drum_kit(rng, kits, [hit for hit in hits if hit.pitch in drums], CLIP_SAMPLES)
            pole = np.exp(-2 * np.pi * draw_log_uniform(rng, 100, 3000) / SAMPLE_RATE)
            wave += signal.lfilter([rng.uniform(-0.75, 1) * (1 - pole)], [1, -pole], wave + 1e-12)
            if rng.random() < 0.25:
                wave = np.tanh(wave * (drive := draw_log_uniform(rng, 1, 8))) / drive**0.6
            if KICK not in drums and rng.random() < (0.35 if SNARE in drums else 0.1):
                impulse_response = rng.standard_normal(round(draw_log_uniform(rng, 0.1, 1.2) * SAMPLE_RATE), np.float32)
                impulse_response *= np.linspace(1, 0, len(impulse_response), dtype=np.float32) ** rng.uniform(0.3, 5)
                reverb = signal.fftconvolve(wave, impulse_response / np.linalg.norm(impulse_response))
                wave += reverb[:CLIP_SAMPLES] * draw_log_uniform(rng, 0.2, 1.2)
            mix += wave * draw_log_uniform(rng, 0.5 if RIDE in drums else 0.7, 1.6)
        return normalize_level(np.tanh(normalize_level(mix) * draw_log_uniform(rng, 0.05, 0.8)))


def _count_loud_hits(hits: Sequence[Note]) -> int:
    return sum(hit.pitch in (KICK, SNARE, CLOSED_HAT, RIDE) and hit.velocity > GHOST_VELOCITY for hit in hits)


def _vary_hits(random: Random, hits: Sequence[Note]) -> list[Note]:
    """At random, play `hits` louder, or move the cymbal pattern to another drum for all or part of the clip."""
    from_s, to_s = sorted(random.choice([(-9, 99), (-9, 99), (random.uniform(0, 8), random.choice([-9, 99]))]))
    timekeeper = random.choices(list(TIMEKEEPER_WEIGHTS), list(TIMEKEEPER_WEIGHTS.values()))[0]
    swaps_timekeeper, is_loud = random.random() < 0.6, random.random() < 0.4
    open_hat_probability = random.choice([0, 0, 0.05, 0.2])
    min_interval_s = random.uniform(0.16, 0.4) if timekeeper in (OPEN_HAT, CRASH, TOM) else 0.06
    varied_hits, last_s = [], -99.0
    for hit in hits:
        if is_loud and hit.pitch in (KICK, SNARE) and hit.velocity < GHOST_VELOCITY:
            continue
        if hit.pitch in (CLOSED_HAT, OPEN_HAT, RIDE) and swaps_timekeeper and from_s < hit.onset_s < to_s:
            if timekeeper is None or hit.onset_s - last_s < min_interval_s:
                continue
            hit, last_s = replace(hit, pitch=timekeeper), hit.onset_s
        if hit.pitch == CLOSED_HAT and random.random() < open_hat_probability:
            hit = replace(hit, pitch=OPEN_HAT)
        elif hit.pitch == KICK and random.random() < 0.03:
            varied_hits.append(replace(hit, pitch=CRASH, velocity=random.randint(70, 115)))
        varied_hits.append(replace(hit, velocity=round(0.4 * hit.velocity + 62)) if is_loud else hit)
    return varied_hits
