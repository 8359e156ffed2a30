"""Per-sample loops, compiled by Numba. Audio is 16 kHz mono; a control curve has one value per CONTROL_SAMPLES."""

import math

import numpy as np
from numba import njit

from pianoscript.core.arrays import Floats
from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.training.datasets.assets import Waveform

compiled = njit(cache=True, fastmath=True)
BLOCK_SAMPLES = 128
CONTROL_SAMPLES = 32
"""Samples between the values of a control curve."""


@compiled
def _interpolate_cubic(wave: Waveform, position: float) -> float:
    index = int(position)
    if index < 1 or index + 2 >= len(wave):
        return 0.0
    t = position - index
    a, b, c, d = wave[index - 1], wave[index], wave[index + 1], wave[index + 2]
    return float(b + 0.5 * t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a))))


@compiled
def sum_partials(length: int, hz: Floats, levels: Floats, decays: Floats, phases: Floats) -> Waveform:
    """Return `length` samples of a sum of sines, with exponential `decays` in nepers per second."""
    output = np.zeros(-(-length // BLOCK_SAMPLES) * BLOCK_SAMPLES, np.float32)
    sines, cosines = np.empty(BLOCK_SAMPLES, np.float32), np.empty(BLOCK_SAMPLES, np.float32)
    min_amplitude = 3e-4 * np.abs(levels).max()
    for k in range(len(hz)):
        if hz[k] > 0.49 * SAMPLE_RATE:
            continue
        step, phasor = np.exp(complex(-decays[k], 2 * math.pi * hz[k]) / SAMPLE_RATE), 1 + 0j
        for j in range(BLOCK_SAMPLES):
            cosines[j], sines[j] = phasor.real, phasor.imag
            phasor *= step
        state = levels[k] * np.exp(1j * phases[k])
        for start in range(0, len(output), BLOCK_SAMPLES):
            if abs(state.real) + abs(state.imag) < min_amplitude:
                break
            real, imaginary, block = (
                np.float32(state.real),
                np.float32(state.imag),
                output[start : start + BLOCK_SAMPLES],
            )
            for j in range(BLOCK_SAMPLES):
                block[j] += real * sines[j] + imaginary * cosines[j]
            state *= phasor
    return output[:length]


@compiled
def resample_with_loop(
    sample: Waveform, length: int, speeds: Floats, loop: int, loop_gain: float, brightness: float
) -> Waveform:
    """Read `sample` at the control curve `speeds` through a low-pass, repeating its last `loop` samples."""
    output, position, gain, filtered = np.zeros(length, np.float32), 1.0, 1.0, 0.0
    for i in range(length):
        if position >= len(sample) - 3:
            if not loop:
                break
            position, gain = position - loop, gain * loop_gain
        filtered += brightness * (gain * _interpolate_cubic(sample, position) - filtered)
        output[i] = filtered
        position += speeds[min(i // CONTROL_SAMPLES, len(speeds) - 1)]
    return output


@compiled
def add_note(
    output: Waveform, wave: Waveform, start: int, held_samples: int, gain: float, attack: float, release: float
) -> None:
    """Add `wave` to `output` from sample `start`. `attack` and `release` are in samples."""
    fade, damping = 1.0, math.exp(-1 / release)
    for i in range(min(len(wave), len(output) - start)):
        if i > held_samples:
            fade *= damping
        if start + i >= 0:
            output[start + i] += wave[i] * gain * fade * min(1.0, (i + 1) / attack)


@compiled
def modulate_delay(
    wave: Waveform, hz: Floats, phase: float, delay_s: float, swing_s: float, tremolo: float
) -> Waveform:
    """Modulate the delay and level of `wave` sinusoidally, at the control curve `hz`."""
    output, angle = np.empty_like(wave), np.exp(1j * phase)
    for start in range(0, len(wave), CONTROL_SAMPLES):
        step = np.exp(2j * math.pi * hz[min(start // CONTROL_SAMPLES, len(hz) - 1)] / SAMPLE_RATE)
        for i in range(start, min(len(wave), start + CONTROL_SAMPLES)):
            output[i] = _interpolate_cubic(wave, i - (delay_s - swing_s * angle.real) * SAMPLE_RATE) * (
                1 + tremolo * angle.real
            )
            angle *= step
    return output


@compiled
def synthesize_voice(
    hz: Floats, levels: Floats, formants_hz: Floats, noise: Waveform, breath: float, growl: float
) -> Waveform:
    """Return glottal pulses filtered by a cascade of resonators. `formants_hz` is (control step, formant)."""
    output, count = np.zeros(len(noise), np.float32), formants_hz.shape[1]
    state, feedback_1, feedback_2 = np.zeros((count, 2)), np.zeros(count), np.zeros(count)
    phase, shimmer, jitter, odd, level = 0.0, 1.0, 1.0, 1.0, 0.0
    for i in range(len(output)):
        control_index = min(i // CONTROL_SAMPLES, len(hz) - 1)
        if i % CONTROL_SAMPLES == 0:
            for f in range(count):
                radius = math.exp(
                    -math.pi * (60 + 0.04 * formants_hz[control_index, f] + 0.1 * hz[control_index]) / SAMPLE_RATE
                )
                feedback_1[f], feedback_2[f] = (
                    2 * radius * math.cos(2 * math.pi * formants_hz[control_index, f] / SAMPLE_RATE),
                    -radius * radius,
                )
        step = hz[control_index] * jitter / SAMPLE_RATE
        phase += step
        if phase >= 1:
            phase, odd = phase - 1, -odd
            shimmer, jitter = 1 + 0.05 * noise[i] + growl * odd, 1 + 0.004 * noise[i - 1]
        # A saw with its step rounded off, which would otherwise alias.
        edge = phase / step - 1 if phase < step else (phase - 1) / step + 1 if phase > 1 - step else 0.0
        level += 0.02 * (levels[control_index] - level)
        x = ((2 * phase - 1 - edge * abs(edge)) * shimmer + breath * noise[i] * phase) * level
        for f in range(count):
            x = (1 - feedback_1[f] - feedback_2[f]) * x + feedback_1[f] * state[f, 0] + feedback_2[f] * state[f, 1]
            state[f, 1], state[f, 0] = state[f, 0], x + 1e-12
        output[i] = x
    return output
