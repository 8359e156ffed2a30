"""Simple instruments that synthesise known notes. Each maps a note and times from its onset to samples."""

import numpy as np
import soundfile

SAMPLE_RATE = 44100


def _pitch_to_hz(pitch):
    return 440 * 2 ** ((pitch - 69) / 12)


def _synthesize_string(pitch, time_s, brightness, decay, stiffness):
    hz, wave = _pitch_to_hz(pitch), np.zeros_like(time_s)
    for harmonic in range(1, 25):
        partial = hz * harmonic * np.sqrt((1 + stiffness * harmonic * harmonic) / (1 + stiffness))
        if partial < 7500:
            level = (abs(np.sin(np.pi * harmonic * 0.13)) + 0.1) / harmonic / (1 + (partial / brightness) ** 2)
            wave += (
                level
                * np.sin(2 * np.pi * partial * time_s + harmonic * harmonic)
                * np.exp(-time_s * decay * (1 + 0.15 * harmonic))
            )
    return wave


def synthesize_piano(note, time_s):
    return (note.velocity / 90) ** 2 * _synthesize_string(note.pitch, time_s, 400 + 25 * note.velocity, 0.9, 3e-4)


def synthesize_bass(note, time_s):
    return _synthesize_string(note.pitch, time_s, 450, 0.7, 0)


def synthesize_organ(note, time_s):
    """Drawbars 888000000 through a fast rotary speaker."""
    rotor_phase = 2 * np.pi * 6.5 * (time_s + note.onset_s)
    modulated_time_s = time_s + 2.5e-4 * np.sin(rotor_phase)
    tonewheels = sum(
        gain * np.sin(2 * np.pi * _pitch_to_hz(note.pitch + semitones) * modulated_time_s)
        for semitones, gain in ((-12, 1), (7, 1), (0, 1))
    )
    return 0.2 * tonewheels * (1 + 0.35 * np.cos(rotor_phase))


def synthesize_drum(note, time_s):
    if note.pitch == 36:
        return np.sin(2 * np.pi * (50 * time_s + 2.5 * (1 - np.exp(-time_s * 40)))) * np.exp(-time_s * 18)
    return 0.15 * np.diff(np.random.default_rng(note.pitch).normal(size=len(time_s) + 1)) * np.exp(-time_s * 50)


def render_notes(notes, instrument, duration_s):
    samples = np.zeros(round(duration_s * SAMPLE_RATE))
    for note in notes:
        start_sample, held_s = round(note.onset_s * SAMPLE_RATE), note.offset_s - note.onset_s
        time_s = np.arange(min(round((held_s + 0.15) * SAMPLE_RATE), len(samples) - start_sample)) / SAMPLE_RATE
        envelope = (time_s / 0.003).clip(0, 1) * np.exp(-(time_s - held_s).clip(0) / 0.025)
        samples[start_sample : start_sample + len(time_s)] += instrument(note, time_s) * envelope
    return (0.2 * samples).astype(np.float32)


def save_wav(path, samples, sample_rate=SAMPLE_RATE, subtype="FLOAT"):
    soundfile.write(path, samples, sample_rate, subtype=subtype, format="WAV")
    return path
