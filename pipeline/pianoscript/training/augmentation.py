"""Mixes stems as a recording would: line-up, balance, equalisation, room, microphone, dynamics and codec.

Audio is 16 kHz mono. It processes whole batches on any device, and never synchronises with a GPU.
"""

import math
from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from pianoscript.core.constants import SAMPLE_RATE
from pianoscript.training.datasets.assets import AssetLibrary
from pianoscript.training.synthesis.multitrack import Stem

REVERB_SAMPLES = 32768
StemSettings = tuple[float, float, float, float]
"""A stem's probability in a full band, then its minimum level, maximum level and reverberation send in decibels."""
Ensemble = tuple[float, Mapping[int, float]]
"""The probability of a line-up other than the full band, and the probability of each stem in it."""
STEM_SETTINGS: dict[Stem, StemSettings] = {
    Stem.FIRST: (0.94, -6, 0, 0),
    Stem.SECOND: (0.75, -18, 0, 0),
    Stem.BASS: (0.68, -12, 4, -5),
    Stem.DRUMS: (0.8, -13, 6, -2),
    Stem.LEAD: (0.65, -8, 8, 0),
    Stem.BACKING: (0.3, -15, 2, 0),
    Stem.GUITAR: (0.58, -12, 4, 0),
    Stem.HORN: (0.2, -14, 1, 0),
}
ENSEMBLES: tuple[Ensemble, ...] = (
    (0.11, {Stem.FIRST: 1}),
    (0.13, {Stem.FIRST: 1, Stem.SECOND: 0.15, Stem.DRUMS: 0.55, Stem.LEAD: 0.95, Stem.BACKING: 0.2, Stem.HORN: 0.1}),
    (0.11, {Stem.GUITAR: 0.95, Stem.BASS: 0.55, Stem.DRUMS: 0.7, Stem.LEAD: 0.7, Stem.BACKING: 0.2, Stem.HORN: 0.15}),
    (0.04, {Stem.DRUMS: 0.3, Stem.LEAD: 0.45, Stem.BACKING: 0.7, Stem.HORN: 0.1}),
)
"""A solo keyboard, an accompanied singer, a band without keyboards, and unaccompanied voices."""
EQ_BAND_COUNT, RIPPLE_BIN_COUNT, CODEC_FRAME_SAMPLES = 14, 2049, 512


def _convert_decibels(decibels: Tensor) -> Tensor:
    return torch.exp(decibels * (math.log(10) / 20))


def _compute_rms(x: Tensor) -> Tensor:
    return torch.add(torch.linalg.vector_norm(x, dim=-1, keepdim=True) / math.sqrt(x.shape[-1]), 1e-9)


def _compute_minimum_phase(log_gains: Tensor) -> Tensor:
    """Return the phase that makes a filter with `log_gains` causal. At zero phase it rings before each onset."""
    cepstrum = torch.fft.irfft(log_gains)
    phase: Tensor = 2 * torch.fft.rfft(cepstrum[..., : cepstrum.shape[-1] // 2], cepstrum.shape[-1]).imag
    return phase


class MixAugmenter:
    def __init__(
        self,
        assets: AssetLibrary,
        sample_count: int,
        device: torch.device,
        stem_settings: Sequence[StemSettings] = (*STEM_SETTINGS.values(),),
        ensembles: Sequence[Ensemble] = ENSEMBLES,
    ) -> None:
        self._sample_count, self._fft_size, self._device = sample_count, sample_count + REVERB_SAMPLES, device
        self._generator = torch.Generator(device)
        self._octaves = (torch.fft.rfftfreq(self._fft_size, 1 / SAMPLE_RATE, device=device).clamp_min(25) / 1000).log2()
        centres = torch.linspace(-5.4, 3, EQ_BAND_COUNT, device=device)[:, None]
        self._eq_bands = (1 - (self._octaves - centres).abs() / (centres[1] - centres[0])).clamp_min(0)
        self._reverb_times_s = torch.arange(REVERB_SAMPLES, device=device) / SAMPLE_RATE
        band_probabilities, *self._levels_db = torch.tensor(stem_settings, device=device).T
        line_ups = [[stems.get(index, 0.0) for index in range(len(stem_settings))] for _, stems in ensembles]
        self._stem_probabilities = torch.cat([torch.tensor(line_ups, device=device), band_probabilities[None]])
        self._ensemble_edges = torch.tensor([probability for probability, _ in ensembles], device=device).cumsum(0)
        self._codec_window = torch.sin(
            (torch.arange(CODEC_FRAME_SAMPLES, device=device) + 0.5) * math.pi / CODEC_FRAME_SAMPLES
        )
        rooms = [
            torch.from_numpy(room[0].wave[SAMPLE_RATE // 200 : REVERB_SAMPLES])
            for room in assets.sounds.get("room", [])
        ]
        self._rooms = (
            torch.stack([F.pad(room, (0, REVERB_SAMPLES - len(room))) for room in rooms]).to(device) if rooms else None
        )

    def mix(self, stems: Tensor, seed: int) -> tuple[Tensor, Tensor]:
        """Mix (clip, stem, sample) into (clip, sample) at an RMS of 1. Also return (clip, stem): 1 if active."""
        self._generator.manual_seed(seed)
        batch_size, stem_count, _ = stems.shape
        min_levels_db, max_levels_db, sends_db = self._levels_db
        ensemble_indices = torch.bucketize(self._draw_uniform(0, 1, batch_size), self._ensemble_edges)
        active = (self._draw_uniform(0, 1, batch_size, stem_count) < self._stem_probabilities[ensemble_indices]).float()
        levels = active * _convert_decibels(
            torch.lerp(min_levels_db, max_levels_db, self._draw_uniform(0, 1, batch_size, stem_count))
        )

        # Narrow peaks and dips, as from a soundboard and the microphone's position.
        ripple = self._draw_normal(batch_size, stem_count, 240) * self._draw_uniform(
            -0.15, 0.45, batch_size, stem_count, 1
        ).clamp_min(0)
        ripple = F.interpolate(ripple, RIPPLE_BIN_COUNT, mode="linear")
        resonances = torch.complex(
            *(F.interpolate(x, len(self._octaves), mode="linear") for x in (ripple, _compute_minimum_phase(ripple)))
        )
        log_gains = resonances + self._draw_equalizer(0.5, batch_size, stem_count)
        spectra = torch.fft.rfft(stems, self._fft_size) * (log_gains.exp() * levels[..., None])
        sends = _convert_decibels(
            self._draw_uniform(-24, 4, batch_size, 1) + self._draw_uniform(-4, 4, batch_size, stem_count) + sends_db
        )
        mix = spectra.sum(1) + (spectra * sends[..., None]).sum(1) * self._draw_room(batch_size)

        slope = self._draw_equalizer(0.8, batch_size) - self._octaves * self._draw_uniform(0, 0.6, batch_size, 1)
        noise = torch.fft.rfft(self._draw_normal(batch_size, self._fft_size)) * slope.exp()
        mix += (
            noise
            / _compute_rms(noise)
            * self._fft_size**0.5
            * _convert_decibels(self._draw_uniform(-65, -14, batch_size, 1))
        )
        audio = torch.fft.irfft(mix * self._draw_microphone(batch_size), self._fft_size)[:, : self._sample_count]
        audio = self._apply_codec(self._apply_compressor(audio / _compute_rms(audio)))
        return audio / _compute_rms(audio), active

    def _draw_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.empty(shape, device=self._device).uniform_(low, high, generator=self._generator)

    def _draw_normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=self._device, generator=self._generator)

    def _draw_equalizer(self, depth: float, *shape: int) -> Tensor:
        """Return a smooth random frequency response in nepers, with a deviation of up to `depth`."""
        return torch.matmul(
            self._draw_normal(*shape, EQ_BAND_COUNT) * self._draw_uniform(0, depth, *shape, 1), self._eq_bands
        )

    def _draw_room(self, batch_size: int) -> Tensor:
        """Return the spectrum of a measured or synthetic impulse response, without its direct sound."""
        early = (
            self._draw_uniform(0, 1, batch_size, REVERB_SAMPLES)
            < (self._reverb_times_s / self._draw_uniform(0.01, 0.15, batch_size, 1)).square() + 0.01
        )
        reflections = (
            self._draw_normal(batch_size, REVERB_SAMPLES)
            * early
            * (self._reverb_times_s > self._draw_uniform(0.001, 0.025, batch_size, 1))
        )
        decay = torch.exp(
            -6.9 * self._reverb_times_s / self._draw_uniform(math.log(0.2), math.log(3), batch_size, 1).exp()
        )
        lows = torch.sigmoid(2 * (self._draw_uniform(-1, 2.5, batch_size, 1) - self._octaves))
        dark, bright = (torch.fft.rfft(reflections * fade, self._fft_size) for fade in (decay, decay.square()))
        room = dark * lows + bright * (1 - lows)
        if self._rooms is not None:
            room_indices = torch.randint(
                len(self._rooms), (batch_size,), device=self._device, generator=self._generator
            )
            measured = torch.fft.rfft(self._rooms[room_indices], self._fft_size)
            room = torch.where(self._draw_uniform(0, 1, batch_size, 1) < 0.35, measured, room)
        return torch.div(room, _compute_rms(room[:, : room.shape[1] // 4]))

    def _draw_microphone(self, batch_size: int) -> Tensor:
        """Return a band-pass response. The narrowest is a phone's: 300 Hz to 3 kHz, with resonances."""
        is_phone = self._draw_uniform(0, 1, batch_size, 1) < 0.25
        low_cutoff = torch.where(
            is_phone, self._draw_uniform(-3.6, -1.7, batch_size, 1), self._draw_uniform(-6.5, -4, batch_size, 1)
        )
        high_cutoff = torch.where(
            is_phone, self._draw_uniform(1.6, 5, batch_size, 1), self._draw_uniform(2.7, 7, batch_size, 1)
        )
        band = torch.sigmoid(2.5 * (self._octaves - low_cutoff)) * torch.sigmoid(10 * (high_cutoff - self._octaves))
        return band * (self._draw_equalizer(0.6, batch_size) * is_phone).exp()

    def _apply_compressor(self, audio: Tensor) -> Tensor:
        """Apply compression with a random time constant, and then soft clipping."""
        batch_size, power = len(audio), F.avg_pool1d(audio[:, None].square(), 256)
        fast, slow = (F.avg_pool1d(power, span, 1, span // 2, count_include_pad=False) for span in (5, 41))
        level = torch.lerp(fast, slow, self._draw_uniform(0, 1, batch_size, 1, 1)).sqrt()
        gain = (level + 0.15) ** -self._draw_uniform(-0.7, 0.7, batch_size, 1, 1).clamp_min(0)
        audio = audio * F.interpolate(gain, self._sample_count, mode="linear")[:, 0]
        return torch.tanh(audio / _compute_rms(audio) * (0.01 + 0.6 * self._draw_uniform(0, 1, batch_size, 1) ** 8))

    def _apply_codec(self, audio: Tensor) -> Tensor:
        """Quantise each band in proportion to its level, which leaves spectral holes as a lossy codec does."""
        batch_size, hop = len(audio), CODEC_FRAME_SAMPLES // 2
        frames = torch.fft.rfft(F.pad(audio, (hop, 2 * hop)).unfold(1, CODEC_FRAME_SAMPLES, hop) * self._codec_window)
        masks = F.avg_pool1d(frames.abs().square(), 9, 1, 4).sqrt() + 1e-3
        steps = (masks * _convert_decibels(self._draw_uniform(-45, -3, batch_size, 1, 1)))[..., None]
        rounded = torch.fft.irfft(torch.view_as_complex((torch.view_as_real(frames) / steps).round() * steps))
        halves: Tensor = rounded * self._codec_window
        return (halves[:, :-1, hop:] + halves[:, 1:, :hop]).flatten(1)[:, : self._sample_count]
