"""Pitched instruments: samplers, and additive patches of decaying sines.

Audio is 16 kHz mono. Pitches are MIDI numbers, fractional when tuned; `tuning` is in semitones from A440.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.core.performance import Note
from pianoscript.training.datasets.assets import SampledInstrument, SampleZone, Waveform
from pianoscript.training.synthesis.audio.effects import (
    apply_low_pass,
    compute_frame_rms,
    draw_log_uniform,
    pitch_to_hz,
)
from pianoscript.training.synthesis.audio.kernels import CONTROL_SAMPLES, add_note, resample_with_loop, sum_partials

ToneGenerator = Callable[[Note, float, int], Waveform]
"""The undamped sound of a note, given its pitch as tuned and a length in samples. Its loudest RMS is near 1."""

UNDAMPED_KEY = 90


@dataclass(frozen=True)
class VoiceSettings:
    """The envelope, velocity response and tuning errors of an instrument."""

    attack_s: float = 0.0005
    release_s: float = 0.03
    velocity_exponent: float = 1.0
    """Level grows with this power of the velocity."""
    tilt: float = 0.0
    """Nepers per semitone."""
    stretch: float = 0.0
    """Semitones by which the top key is tuned sharp and the bottom one flat."""
    mistuning: float = 0.02
    unevenness: float = 0.12
    has_undamped_top: bool = False


def render_notes(
    rng: Generator, tone: ToneGenerator, action: VoiceSettings, notes: Sequence[Note], length: int, tuning: float
) -> Waveform:
    output = np.zeros(length, np.float32)
    keys = np.arange(128)
    pitches = keys + tuning + action.stretch * ((keys - 64) / 44) ** 3 + rng.normal(0, action.mistuning, 128)
    gains = np.exp(action.tilt * (keys - 60) + rng.normal(0, action.unevenness, 128))
    for note in notes:
        release_s = 0.3 if action.has_undamped_top and note.pitch >= UNDAMPED_KEY else action.release_s
        start, held_samples = round(note.onset_s * SAMPLE_RATE), round((note.offset_s - note.onset_s) * SAMPLE_RATE)
        count = min(length - start, held_samples + round(5 * release_s * SAMPLE_RATE))
        if count > max(CONTROL_SAMPLES, -start):
            gain = gains[note.pitch] * (note.velocity / 90) ** action.velocity_exponent
            wave = tone(note, pitches[note.pitch], count)
            add_note(output, wave, start, held_samples, gain, action.attack_s * SAMPLE_RATE, release_s * SAMPLE_RATE)
    return output


def create_sampler(
    rng: Generator, sound: SampledInstrument, *, sustains: bool, vibrato: float = 0.0, mellow: bool = False
) -> ToneGenerator:
    """Return a sampler of `sound`. It picks zones at a random pitch offset, which varies the timbre."""
    pitches, loudness = np.array([(zone.pitch, zone.loudness) for zone in sound]).T
    pitch_offsets, touch = rng.normal(0, 1.5) + rng.normal(0, 0.8, 128), rng.normal(0, 0.15)
    cutoff_hz, vibrato_hz = draw_log_uniform(rng, 1200, 9000), rng.uniform(4.5, 7)
    looped_zones: dict[int, tuple[Waveform, int, float]] = {}

    def render_tone(note: Note, pitch: float, length: int) -> Waveform:
        target_loudness = (note.velocity - 25) / 85 + touch
        index = int(
            (np.abs(pitches - pitch - pitch_offsets[note.pitch]) + 7 * np.abs(loudness - target_loudness)).argmin()
        )
        if index not in looped_zones:
            looped_zones[index] = _build_loop(sound[index], sustains=sustains)
        semitones = np.array([pitch - pitches[index]])
        if vibrato:
            t = np.arange(length // CONTROL_SAMPLES + 1) * CONTROL_SAMPLES / SAMPLE_RATE
            scoop_depth = rng.exponential(2)
            scoop = scoop_depth * np.exp(-t / 0.06) if rng.random() < 0.3 else 0
            semitones = semitones + vibrato * (np.minimum(1, t / 0.3) * np.sin(2 * np.pi * vibrato_hz * t) - scoop)
        note_cutoff_hz = max(cutoff_hz * (note.velocity / 80) ** 1.5, 2 * pitch_to_hz(pitch))
        brightness = 1 - math.exp(-2 * math.pi * note_cutoff_hz / SAMPLE_RATE) if mellow else 1.0
        wave, loop, loop_gain = looped_zones[index]
        return np.asarray(resample_with_loop(wave, length, 2 ** (semitones / 12), loop, loop_gain, brightness))

    return render_tone


def _build_loop(zone: SampleZone, *, sustains: bool) -> tuple[Waveform, int, float]:
    """Return the normalised wave with a crossfaded loop at its end, the loop length, and the gain per loop."""
    padded = np.pad(zone.wave, (0, max(0, 4096 - len(zone.wave))))
    levels = compute_frame_rms(padded, 2048)
    wave, loop = padded / levels.max(), len(padded) * 2 // 5
    fade = np.linspace(0, np.pi / 2, loop * 2 // 3, dtype=np.float32)
    last, earlier = wave[-len(fade) :], wave[-len(fade) - loop : -loop]
    loop_gain = 1.0 if sustains else min(0.8, float(last.std() / (earlier.std() + 1e-9)))
    wave[-len(fade) :] = last * np.cos(fade) + earlier * np.sin(fade) * loop_gain
    return wave, loop, loop_gain


def _normalize_partials(levels: np.ndarray) -> np.ndarray:
    return np.asarray(levels * math.sqrt(2 / (levels @ levels)))


def create_string_piano(rng: Generator) -> ToneGenerator:
    """Return a piano: inharmonic, beating partials with a two-stage decay, and hammer noise."""
    numbers = np.arange(1, 37)
    stiffness, strike_position = draw_log_uniform(rng, 1e-4, 5e-4), rng.uniform(0.1, 0.14)
    decay, loss, slope = draw_log_uniform(rng, 0.5, 1.8), draw_log_uniform(rng, 0.2, 1.5), rng.uniform(0.3, 1.1)
    felt_hz, board_hz, beating = (
        draw_log_uniform(rng, 600, 2500),
        rng.uniform(60, 160),
        draw_log_uniform(rng, 2e-4, 1.5e-3),
    )
    variations = np.exp(rng.normal(0, rng.uniform(0.2, 0.7), (128, 3, len(numbers))))
    knock = apply_low_pass(rng.standard_normal(8000, np.float32), draw_log_uniform(rng, 300, 1800))
    knock *= draw_log_uniform(rng, 0.05, 0.6) / knock.std()
    knock_fade = np.exp(-np.arange(4000) / rng.uniform(150, 900))

    def render_tone(note: Note, pitch: float, length: int) -> Waveform:
        level, decay_variation, detuning = variations[note.pitch]
        stiff = stiffness * 2 ** (max(-10, pitch - 55) / 8)
        hz = pitch_to_hz(pitch) * numbers * np.sqrt((1 + stiff * numbers**2) / (1 + stiff))
        hammer = 1 + (hz / max(hz[0] * 0.8, felt_hz * (note.velocity / 70) ** 1.3)) ** 2
        shape = (np.abs(np.sin(np.pi * numbers * strike_position)) + 0.1) * level / numbers**slope / hammer
        levels = _normalize_partials(shape / (1 + (board_hz / hz) ** 3))
        decays = (decay * 2 ** ((pitch - 60) / 20) + loss * (hz / 1000) ** 1.3) * np.sqrt(decay_variation)
        wave = sum_partials(
            length,
            np.concatenate([hz, hz * (1 + beating * detuning)]),
            np.concatenate([levels, 0.3 * levels]),
            np.concatenate([2.2 * decays, 0.45 * decays]),
            np.tile(rng.uniform(0, 7, len(numbers)), 2),
        )
        count, start = min(length, 4000), rng.integers(4000)
        wave[:count] += knock[start : start + count] * knock_fade[:count] * 2 ** ((pitch - 70) / 26)
        return np.asarray(wave)

    return render_tone


def create_tine_piano(rng: Generator) -> ToneGenerator:
    """Return a tine, reed or FM piano: a sine whose harmonics grow with velocity, and an inharmonic attack."""
    numbers = np.arange(1, 13)
    partial_gains = np.exp(rng.normal(0, 0.5, 12)) * np.where(numbers % 2, 1, rng.choice([1, 1, 0.3]))
    brightness, decay, loss = rng.uniform(0.15, 0.65), draw_log_uniform(rng, 0.3, 1.5), draw_log_uniform(rng, 0.1, 1.5)
    bell, bell_level = rng.choice([4, 6.3, 7.1, 10, 14]) + rng.normal(0, 0.02), rng.choice([0, 0.1, 0.3, 0.5])
    bell_decay = draw_log_uniform(rng, 3, 30)

    def render_tone(note: Note, pitch: float, length: int) -> Waveform:
        richness = min(0.8, brightness * (note.velocity / 80) * 2 ** ((60 - pitch) / 40))
        levels = _normalize_partials(
            np.append(partial_gains * richness ** (numbers - 1), bell_level * note.velocity / 100)
        )
        decays = np.append(decay * 2 ** ((pitch - 60) / 22) + loss * (numbers - 1), bell_decay)
        return np.asarray(
            sum_partials(
                length, pitch_to_hz(pitch) * np.append(numbers, bell).astype(np.float64), levels, decays, np.zeros(13)
            )
        )

    return render_tone


def create_analog_synth(rng: Generator, *, bass: bool) -> ToneGenerator:
    """Return filtered saw or square waves: three detuned for a pad, or one with a filter decay if `bass`."""
    numbers = np.arange(1, 25 if bass else 19)
    partial_gains = np.where(numbers % 2, 1, rng.choice([1, 1, 1, 0.1, 0.5])) * np.exp(rng.normal(0, 0.3, len(numbers)))
    cutoff_hz, slope = (
        draw_log_uniform(rng, 120, 2500) if bass else draw_log_uniform(rng, 500, 4000),
        rng.uniform(0.6, 1.5),
    )
    detunings = np.array([0.0] if bass else [-1, 0.1, 0.85]) * rng.uniform(0.001, 0.007)
    decays = np.tile((rng.uniform(0, 2) + draw_log_uniform(rng, 0.1, 5) * (numbers - 1)) * bass, len(detunings)) + 0.0

    def render_tone(note: Note, pitch: float, length: int) -> Waveform:
        hz = pitch_to_hz(pitch) * numbers
        levels = np.tile(partial_gains / numbers**slope / (1 + (hz / max(hz[0], cutoff_hz)) ** 2), len(detunings))
        phases = np.zeros(len(levels)) if bass else rng.uniform(0, 7, len(levels))
        return np.asarray(
            sum_partials(length, np.outer(1 + detunings, hz).ravel(), _normalize_partials(levels), decays, phases)
        )

    return render_tone
