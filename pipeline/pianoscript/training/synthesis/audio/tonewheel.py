"""A tonewheel organ, as 16 kHz mono. A note's pitch is its key, although the 16' drawbar sounds an octave below."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from pianoscript.core.arrays import Floats
from pianoscript.core.performance import Note
from pianoscript.training.datasets.assets import Waveform
from pianoscript.training.synthesis.audio import effects
from pianoscript.training.synthesis.audio.effects import draw_log_uniform, pitch_to_hz
from pianoscript.training.synthesis.audio.instruments import VoiceSettings, render_notes
from pianoscript.training.synthesis.audio.kernels import sum_partials

DRAWBARS = np.array([-12, 7, 0, 12, 19, 24, 28, 31, 36])
"""Semitones from the key."""
TOP_WHEEL = 114
REGISTRATIONS = {
    "888000000": 10,
    "888800000": 4,
    "888888888": 4,
    "888000008": 3,
    "888000888": 2,
    "888600046": 2,
    "868868446": 2,
    "808000008": 2,
    "838000000": 2,
    "848000000": 1,
    "688600000": 1,
    "808808008": 1,
    "800000888": 1,
    "807800000": 1,
    "008000000": 0.4,
    "008604000": 0.4,
    "006876543": 0.4,
}
"""Sampling weights. Nearly all of gospel playing uses the 16'; without it, the same sound could be the key
an octave above, and no listener can tell which."""
PEDAL_STOPS = np.array([0, 12, 19, 24, 28, 31])


def _draw_registration(rng: Generator) -> Floats:
    weights = np.array(list(REGISTRATIONS.values()))
    registration = str(rng.choice(list(REGISTRATIONS), p=weights / weights.sum()))
    drawbar_levels = np.array([int(digit) for digit in registration])
    if rng.random() < 0.2:
        drawbar_levels = np.concatenate(
            [[rng.integers(6, 9), rng.integers(0, 9), rng.integers(5, 9)], rng.integers(0, 9, 6)]
        )
    return np.where(drawbar_levels > 0, 10 ** ((drawbar_levels - 8 + rng.normal(0, 0.5, 9)) * 3 / 20), 0)


def render_organ(
    rng: Generator, notes: Sequence[Note], length: int, tuning: float, *, pedals: bool = False
) -> Waveform:
    """Render `notes`. With `pedals` they are played on the bass pedals, at their lowest sounding pitch."""
    upper = _draw_registration(rng)
    lower, split = (upper if rng.random() < 0.7 else _draw_registration(rng)), rng.integers(53, 62)
    pedal_levels = rng.uniform(0.2, 0.7) ** np.arange(len(PEDAL_STOPS))
    wheels = np.arange(160)
    contour = np.interp(wheels, np.linspace(0, 160, 16), rng.normal(0, 0.3, 16)) - wheels * rng.uniform(-0.006, 0.022)
    outputs, phases = np.exp(contour + rng.normal(0, 0.12, 160)), rng.uniform(0, 7, 160)
    lowest_wheel, leakage, impurity = (
        rng.choice([24, 33, 36]),
        rng.choice([0, 0.004, 0.02]),
        rng.choice([0, 0.01, 0.04]),
    )
    percussion = 0 if pedals else rng.choice([0, 0, 0, 12, 19, 19])
    percussion_level, percussion_decay, click = (
        draw_log_uniform(rng, 0.5, 3),
        draw_log_uniform(rng, 2, 14),
        rng.choice([0, 0.1, 0.3, 0.8]),
    )
    click_noise = effects.apply_low_pass(rng.standard_normal(4000, np.float32), draw_log_uniform(rng, 1500, 7000))
    percussion_onsets_s = _find_percussion_onsets(notes, always=rng.random() < 0.25)

    def render_tone(note: Note, pitch: float, count: int) -> Waveform:
        wheel_indices = note.pitch + (PEDAL_STOPS if pedals else DRAWBARS)
        if not pedals:  # Past either end of the wheels, a drawbar repeats an octave that there is.
            octaves_above = np.ceil((wheel_indices - TOP_WHEEL).clip(0) / 12).astype(int)
            wheel_indices = wheel_indices + np.where(wheel_indices < lowest_wheel, 12, -12 * octaves_above)
        drawbar_levels = pedal_levels if pedals else (lower if note.pitch < split else upper) + leakage
        has_percussion = percussion and note.pitch >= split and note.onset_s in percussion_onsets_s
        wheel_indices, drawbar_levels = (
            np.append(wheel_indices, min(TOP_WHEEL, note.pitch + percussion)),
            np.append(drawbar_levels, percussion_level if has_percussion else 0),
        )
        hz, levels = pitch_to_hz(tuning) * 2 ** (wheel_indices / 12), drawbar_levels * outputs[wheel_indices]
        # The wheels never stop, so a key finds each wherever it has got to.
        angles, decays = (
            phases[wheel_indices] + 2 * np.pi * hz * note.onset_s,
            np.append(np.zeros(len(wheel_indices) - 1), percussion_decay),
        )
        wave = sum_partials(
            count,
            np.concatenate([hz, 2 * hz, 3 * hz]),
            np.concatenate([levels, impurity * levels, impurity * levels]),
            np.tile(decays, 3),
            np.concatenate([angles, 2 * angles, 3 * angles]),
        )
        click_samples, start = min(count, int(rng.integers(30, 120))), rng.integers(3000)
        wave[:click_samples] += click_noise[start : start + click_samples] * click * outputs[note.pitch]
        return np.asarray(wave)

    action = VoiceSettings(draw_log_uniform(rng, 0.0003, 0.007), 0.003, velocity_exponent=0, unevenness=0.04)
    output = render_notes(rng, render_tone, action, notes, length, tuning)
    if rng.random() < 0.5 and not pedals:
        output = effects.apply_scanner_vibrato(rng, output)
    if rng.random() < 0.6:
        output = effects.apply_overdrive(rng, output, draw_log_uniform(rng, 0.15, 2.5))
    return effects.apply_rotary_speaker(rng, output) if rng.random() < 0.9 else output


def _find_percussion_onsets(notes: Sequence[Note], *, always: bool) -> set[float]:
    """Return the onsets that trigger the percussion, which is re-armed only when every key is up."""
    onsets_s, armed_s, held_until_s = set(), -math.inf, -math.inf
    for note in notes:
        armed_s = note.onset_s if note.onset_s > held_until_s else armed_s
        held_until_s = max(held_until_s, note.offset_s)
        if always or note.onset_s - armed_s < 0.04:
            onsets_s.add(note.onset_s)
    return onsets_s
