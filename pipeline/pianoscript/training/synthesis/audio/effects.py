"""Audio effects on 16 kHz mono float32 waveforms. Each draws its parameters from `rng`."""

import math

import numpy as np
from numpy.random import Generator
from scipy import signal

from pianoscript.core.arrays import Floats
from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.training.datasets.assets import Waveform
from pianoscript.training.synthesis.audio.kernels import CONTROL_SAMPLES, modulate_delay

CROSSOVER_HZ = 800
SLOW_HZ, FAST_HZ = 0.75, 6.7


def draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * math.exp(rng.random() * math.log(high / low))


def pitch_to_hz(pitch: float) -> float:
    return 440 * math.pow(2, (pitch - 69) / 12)


def compute_frame_rms(wave: Waveform, frame: int) -> Waveform:
    frames = wave[: len(wave) // frame * frame].reshape(-1, frame)
    return np.asarray(np.sqrt(np.einsum("fs,fs->f", frames, frames) / frame))


def normalize_level(wave: Waveform) -> Waveform:
    """Scale `wave` to an RMS of 1 over its non-silent frames, so that rests do not raise its level."""
    levels = compute_frame_rms(wave, 1024)
    active_levels = levels[levels > np.maximum(1e-9, 0.05 * levels.max())]
    return (wave / np.sqrt(np.mean(active_levels**2))).astype(np.float32) if len(active_levels) else np.zeros_like(wave)


def apply_low_pass(wave: Waveform, hz: float) -> Waveform:
    return np.asarray(signal.lfilter(*signal.butter(2, hz, fs=SAMPLE_RATE), wave + 1e-12), np.float32)


def draw_smooth_noise(rng: Generator, steps: int, every_s: float) -> Floats:
    """Return `steps` control values of piecewise-linear noise with unit variance and a knot `every_s` seconds."""
    knots = round(steps * CONTROL_SAMPLES / SAMPLE_RATE / every_s) + 2
    return np.interp(np.linspace(0, knots - 1, steps), np.arange(knots), rng.normal(size=knots))


def apply_swell(rng: Generator, wave: Waveform, depth: float) -> Waveform:
    """Modulate the level slowly by `depth` nepers, as an expression pedal or a player's breath does."""
    curve = np.exp(
        depth * draw_smooth_noise(rng, len(wave) // CONTROL_SAMPLES + 1, draw_log_uniform(rng, 0.3, 3))
    ).astype(np.float32)
    return wave * np.repeat(curve, CONTROL_SAMPLES)[: len(wave)]


def apply_overdrive(rng: Generator, wave: Waveform, drive: float) -> Waveform:
    """Apply biased soft clipping, which adds even harmonics. A high `drive` is oversampled against aliasing."""
    bias, factor = rng.uniform(0, 0.6), 2 if drive > 1.5 else 1
    clipped = np.tanh(signal.resample_poly(normalize_level(wave), factor, 1) * drive + bias) - math.tanh(bias)
    return np.asarray(
        signal.lfilter([1, -1], [1, -0.985], signal.resample_poly(clipped, 1, factor) + 1e-12), np.float32
    )


def apply_chorus(rng: Generator, wave: Waveform) -> Waveform:
    hz = draw_log_uniform(rng, 0.3, 3)
    wet = modulate_delay(
        wave, np.array([hz]), rng.uniform(0, 7), rng.uniform(0.004, 0.015), rng.uniform(3e-4, 1.5e-3) / hz, 0.0
    )
    return np.asarray(wave + rng.uniform(0.3, 0.9) * wet)


def apply_tremolo(rng: Generator, wave: Waveform) -> Waveform:
    return np.asarray(
        modulate_delay(wave, np.array([rng.uniform(2, 8)]), rng.uniform(0, 7), 0.0, 0.0, rng.uniform(0.1, 0.7))
    )


def apply_delay(rng: Generator, wave: Waveform) -> Waveform:
    """Apply a delay with one to three repeats."""
    lag, feedback, output = round(rng.uniform(0.08, 0.5) * SAMPLE_RATE), rng.uniform(0.1, 0.5), wave.copy()
    for repeat in range(1, rng.integers(2, 5)):
        output[repeat * lag :] += feedback**repeat * wave[: -repeat * lag]
    return output


def apply_amplifier(rng: Generator, wave: Waveform) -> Waveform:
    """Apply a guitar amplifier, from clean to high gain: bass cut, clipping, and a cabinet with random resonances."""
    tightened = wave - apply_low_pass(wave, draw_log_uniform(rng, 90, 450)) * np.float32(rng.uniform(0.3, 1))
    taps = np.arange(192)
    cabinet = (taps == 0) + rng.normal(0, rng.uniform(0.04, 0.3), len(taps)) * np.exp(-taps / rng.uniform(8, 45))
    clipped = apply_overdrive(rng, tightened, draw_log_uniform(rng, 0.3, 25))
    return apply_low_pass(signal.oaconvolve(clipped, cabinet.astype(np.float32))[: len(wave)], rng.uniform(2200, 6000))


def apply_scanner_vibrato(rng: Generator, wave: Waveform) -> Waveform:
    """Apply a tonewheel organ's scanner vibrato, usually mixed with the dry signal as chorus."""
    swing_s = rng.uniform(1.5e-4, 5e-4)
    wet = modulate_delay(
        wave, np.array([rng.uniform(6.6, 7.3)]), rng.uniform(0, 7), swing_s, swing_s, rng.uniform(0, 0.15)
    )
    return np.asarray(wet + wave if rng.random() < 0.75 else wet)


def apply_rotary_speaker(rng: Generator, wave: Waveform) -> Waveform:
    """Apply a rotary speaker: a horn and a drum rotor that change speed, with cabinet reflections."""
    steps = len(wave) // CONTROL_SAMPLES + 1
    is_fast = (draw_smooth_noise(rng, steps, 4) > rng.normal(0, 1)).astype(float)
    low = apply_low_pass(wave, CROSSOVER_HZ * rng.uniform(0.8, 1.2))
    output = np.zeros_like(wave)
    rotors = [(wave - low, 0.3, 1.0, draw_log_uniform(rng, 0.25, 1.5), 4), (low, 2.0, 0.87, 1.0, 2)]
    for band, inertia_s, speed_ratio, gain, paths in rotors:
        smoothing = math.exp(-CONTROL_SAMPLES / SAMPLE_RATE / inertia_s)
        speed = signal.lfilter([1 - smoothing], [1, -smoothing], is_fast, zi=[is_fast[0] * smoothing])[0]
        hz = (SLOW_HZ + (FAST_HZ - SLOW_HZ) * speed) * speed_ratio * rng.uniform(0.92, 1.08)
        swing_s, reflection_gain = rng.uniform(1.5e-4, 6e-4), rng.uniform(0.1, 0.7)
        for path in range(paths):
            delay_s = swing_s + rng.uniform(0.001, 0.008) * min(path, 1)
            reflection = modulate_delay(band, hz, rng.uniform(0, 7), delay_s, swing_s, rng.uniform(0.1, 0.75))
            output += reflection * (gain * (reflection_gain if path else 1))
    return output
