"""The mel spectrogram of a single drum hit, aligned to its attack. Audio is mono at SAMPLE_RATE, in Hz."""

import numpy as np

from pianoscript.io.decoder import Samples
from pianoscript.models.mel import build_mel_filters

SAMPLE_RATE, FFT_SIZE, HOP_SAMPLES = 44100, 2048, 512
BANDS, MIN_FREQUENCY_HZ, MAX_FREQUENCY_HZ = 128, 20, 20000
FRAMES = 96
ATTACK_THRESHOLD = 0.2
"""A fraction of the peak amplitude that the noise preceding a hit does not reach."""
MIN_RISE_RATIO, MIN_PEAK_FRACTION, MAX_FLAM_FRAMES = 10.0, 0.1, 10
"""A further hit multiplies the power by MIN_RISE_RATIO, reaches MIN_PEAK_FRACTION of its maximum, and is no flam."""

_FILTERS = build_mel_filters(SAMPLE_RATE, FFT_SIZE, BANDS, MIN_FREQUENCY_HZ, MAX_FREQUENCY_HZ)


def compute_mel_power(wave: Samples) -> Samples:
    """Return mel power shaped (frame, band), with the attack of `wave` in the middle of the second frame."""
    attack = int(np.argmax(np.abs(wave) > ATTACK_THRESHOLD * np.abs(wave).max()))
    padded = np.pad(wave, (FFT_SIZE // 2 + HOP_SAMPLES, FRAMES * HOP_SAMPLES + FFT_SIZE))[attack:]
    frames = np.lib.stride_tricks.sliding_window_view(padded, FFT_SIZE)[: FRAMES * HOP_SAMPLES : HOP_SAMPLES]
    return np.asarray(np.abs(np.fft.rfft(frames * np.hanning(FFT_SIZE))) ** 2 @ _FILTERS, np.float32)


def count_hits(wave: Samples) -> int:
    power = np.square(np.pad(wave, (4 * HOP_SAMPLES, -len(wave) % HOP_SAMPLES))).reshape(-1, HOP_SAMPLES).mean(1)
    previous_power = np.lib.stride_tricks.sliding_window_view(power, 3)[:-2].mean(1)
    rises = np.flatnonzero(
        (power[4:] > MIN_RISE_RATIO * previous_power) & (power[4:] > MIN_PEAK_FRACTION * power.max())
    )
    return 1 + int((np.diff(rises) > MAX_FLAM_FRAMES).sum())
