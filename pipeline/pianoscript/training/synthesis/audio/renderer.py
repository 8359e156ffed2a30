"""Chooses a random instrument for each player and renders its stem.

Stems are 16 kHz mono, at an RMS of 1 while they play. Note times are seconds from the start of the stem.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from pianoscript.core.performance import Note, VoiceKind
from pianoscript.training.datasets.assets import AssetLibrary, IsolatedRecording, Waveform
from pianoscript.training.synthesis.audio import effects, recordings, singers
from pianoscript.training.synthesis.audio.drums import render_drum_kit
from pianoscript.training.synthesis.audio.effects import draw_log_uniform, normalize_level
from pianoscript.training.synthesis.audio.instruments import (
    ToneGenerator,
    VoiceSettings,
    create_analog_synth,
    create_sampler,
    create_string_piano,
    create_tine_piano,
    render_notes,
)
from pianoscript.training.synthesis.audio.recordings import Track
from pianoscript.training.synthesis.audio.tonewheel import render_organ
from pianoscript.training.synthesis.composition.band import KeyboardPart

MIN_SUNG_NOTE_S, SUNG_PITCHES = 0.08, range(38, 89)


@dataclass(frozen=True)
class StemRenderer:
    rng: Generator
    assets: AssetLibrary
    sample_count: int
    tuning: float
    """Semitones from A440. Each instrument adds a small error to it."""

    def render_keyboard(self, keyboard: KeyboardPart) -> Waveform:
        rng, notes = self.rng, keyboard.notes
        if keyboard.instrument == "organ":
            return normalize_level(
                effects.apply_swell(rng, self._render_organ(notes), np.float64(rng.choice([0, 0.15, 0.3, 0.5])))
            )
        if keyboard.instrument == "pad":
            pad = self._choose_sampler("pad", 0.65, sustains=True) or create_analog_synth(rng, bass=False)
            action = VoiceSettings(
                draw_log_uniform(rng, 0.005, 0.15), rng.uniform(0.04, 0.2), 0.4, rng.normal(-0.005, 0.01)
            )
            return normalize_level(effects.apply_swell(rng, self._render_notes(pad, action, notes), 0.15))
        acoustic = keyboard.instrument == "piano"
        tone = self._choose_sampler(
            keyboard.instrument, 0.85 if acoustic else 0.7, sustains=False, mellow=self._draw_bool(0.6)
        )
        action = VoiceSettings(
            release_s=draw_log_uniform(rng, 0.025, 0.13) if acoustic else draw_log_uniform(rng, 0.012, 0.07),
            velocity_exponent=rng.uniform(1.1, 2.6),
            tilt=rng.normal(-0.005, 0.013),
            stretch=rng.uniform(0, (0.25 if tone is None else 0.1) if acoustic else 0),
            mistuning=np.float64(rng.choice([0.005, 0.015, 0.04])),
            unevenness=rng.uniform(0.05, 0.22),
            has_undamped_top=acoustic and self._draw_bool(0.7),
        )
        wave = self._render_notes(tone or (create_string_piano if acoustic else create_tine_piano)(rng), action, notes)
        if self._draw_bool(0.05 if acoustic else 0.35):
            wave = effects.apply_chorus(rng, wave)
        if not acoustic and self._draw_bool(0.25):
            wave = effects.apply_tremolo(rng, wave)
        return normalize_level(
            effects.apply_overdrive(rng, wave, rng.uniform(0.1, 0.5))
            if not acoustic and self._draw_bool(0.12)
            else wave
        )

    def render_bass(self, notes: Sequence[Note]) -> Waveform:
        rng = self.rng
        if self._draw_bool(0.06):
            return normalize_level(render_organ(rng, notes, self.sample_count, self.tuning, pedals=True))
        tone = self._choose_sampler("bass", 0.72, sustains=False, mellow=self._draw_bool(0.4)) or create_analog_synth(
            rng, bass=True
        )
        action = VoiceSettings(
            draw_log_uniform(rng, 0.001, 0.01), draw_log_uniform(rng, 0.008, 0.05), 1.2, rng.normal(-0.005, 0.012)
        )
        wave = self._render_notes(tone, action, notes)
        return normalize_level(
            effects.apply_overdrive(rng, wave, draw_log_uniform(rng, 0.3, 2.5)) if self._draw_bool(0.15) else wave
        )

    def render_drums(self, hits: Sequence[Note]) -> Waveform:
        wave = render_drum_kit(self.rng, self.assets.sounds.get("drums", []), hits, self.sample_count)
        return normalize_level(np.tanh(normalize_level(wave) * draw_log_uniform(self.rng, 0.05, 0.8)))

    def render_recording(self, kind: str, max_shift: int, context: Sequence[Note] = ()) -> Track | None:
        """Return an excerpt of a real `kind` of instrument, or None if the assets have none."""
        # Speech and crowds are stored as sounds of one zone.
        candidates = self.assets.recordings.get(kind) or [
            IsolatedRecording(sound[0].wave) for sound in self.assets.sounds.get(kind, []) if len(sound) == 1
        ]
        if not candidates:
            return None
        recording = recordings.choose_recording(self.rng, candidates)
        return recordings.render_excerpt(self.rng, recording, self.sample_count, self.tuning, max_shift, context)

    def render_lead(self, tune: Sequence[Note], context: Sequence[Note]) -> Track:
        """Render the lead singer: a real excerpt near the key of `context`, or else a voice that sings `tune`."""
        track = self.render_recording("singing", 4, context) if self._draw_bool(0.45) or not tune else None
        track = track or self._render_voice(tune)
        saturate = partial(effects.apply_overdrive, drive=draw_log_uniform(self.rng, 0.3, 2))
        wave = self._apply_effects(track.wave, {saturate: 0.15, effects.apply_chorus: 0.2, effects.apply_delay: 0.2})
        return replace(track, wave=wave)

    def render_backing(self, choir: Sequence[Sequence[Note]]) -> tuple[Waveform, VoiceKind]:
        """Render a choir, backing singers, speech or a crowd."""
        scene = self.rng.random()
        if scene < 0.2 and (speech := self.render_recording("speech", 3)):
            return speech.wave, "speech"
        if scene < 0.33:
            return self.render_crowd(), "crowd"
        if scene < 0.53 and (recorded_choir := self.render_recording("choir", 4)):
            return recorded_choir.wave, "singing"
        if tone := self._choose_sampler("choir", 0.3, sustains=True, vibrato=0.1):
            wave = self._render_notes(tone, VoiceSettings(0.05, 0.08, 0.3), [note for line in choir for note in line])
        else:
            wave = np.sum([self._render_voice(line).wave for line in choir], 0)
        return self._apply_effects(wave, {effects.apply_chorus: 0.6}), "singing"

    def render_crowd(self) -> Waveform:
        track = self.render_recording("crowd", 4) if self._draw_bool(0.6) else None
        return track.wave if track else singers.synthesize_applause(self.rng, self.sample_count)

    def render_guitar(self, notes: Sequence[Note], context: Sequence[Note] = ()) -> Track:
        """Render a real excerpt near the key of `context`, or else `notes` on a sampled or synthetic guitar."""
        rng = self.rng
        track = self.render_recording("guitar", 4, context) if self._draw_bool(0.5) else None
        amplifier_probability = 0.25 if track else 0.5
        if track is None:
            if self._draw_bool(0.15):  # Palm muting.
                notes = [replace(n, offset_s=min(n.offset_s, n.onset_s + rng.uniform(0.06, 0.14))) for n in notes]
            vibrato, mellow = np.float64(rng.choice([0, 0, 0, 0.05, 0.25])), self._draw_bool(0.3)
            tone = self._choose_sampler("guitar", 1, sustains=False, vibrato=vibrato, mellow=mellow)
            action = VoiceSettings(0.001, rng.uniform(0.01, 0.08), 1, mistuning=0.06)
            wave = self._render_notes(tone or create_analog_synth(rng, bass=True), action, notes)
            track = Track(wave, list(notes), is_excerpt=False)
        chain = {effects.apply_chorus: 0.2, effects.apply_tremolo: 0.05, effects.apply_delay: 0.18}
        wave = self._apply_effects(track.wave, {effects.apply_amplifier: amplifier_probability, **chain})
        return replace(track, wave=wave)

    def render_horn(self, notes: Sequence[Note]) -> Waveform:
        """Render wind, brass or a bowed string. It is silent if the assets have none."""
        if self._draw_bool(0.25) and (track := self.render_recording("horn", 4)):
            return track.wave
        rng, kind = self.rng, "strings" if self._draw_bool(0.35) else "horn"
        tone = self._choose_sampler(kind, 1, sustains=True, vibrato=np.float64(rng.choice([0.01, 0.1, 0.25])))
        if tone is None:
            return np.zeros(self.sample_count, np.float32)
        action = VoiceSettings(draw_log_uniform(rng, 0.005, 0.06), rng.uniform(0.02, 0.07), 1, mistuning=0.06)
        return normalize_level(effects.apply_swell(rng, self._render_notes(tone, action, notes), 0.25))

    def _render_voice(self, line: Sequence[Note]) -> Track:
        """Render one singer, spliced from a real one's notes if the assets have any."""
        rng, candidates = self.rng, self.assets.recordings.get("singing")
        recording = recordings.choose_recording(rng, candidates) if candidates and self._draw_bool(0.8) else None
        if recording and len(recording.notes):
            line = _fit_to_voice(rng, line, float(np.median(recording.notes[:, 2])) + rng.uniform(-1, 4))
            return recordings.splice_notes(rng, recording, line, self.sample_count, self.tuning)
        line = _fit_to_voice(rng, line, rng.uniform(52, 72))
        return Track(
            normalize_level(singers.synthesize_singer(rng, line, self.sample_count, self.tuning)),
            line,
            is_excerpt=False,
        )

    def _apply_effects(
        self, wave: Waveform, probabilities: Mapping[Callable[[Generator, Waveform], Waveform], float]
    ) -> Waveform:
        for apply_effect, probability in probabilities.items():
            if self._draw_bool(probability) and wave.any():
                wave = apply_effect(self.rng, wave)
        return normalize_level(wave)

    def _render_organ(self, notes: Sequence[Note]) -> Waveform:
        rng = self.rng
        if tone := self._choose_sampler("pipes", 0.06, sustains=True):
            return self._render_notes(tone, VoiceSettings(0.005, rng.uniform(0.02, 0.1), 0, rng.normal(0, 0.01)), notes)
        if tone := self._choose_sampler("organ", 0.15, sustains=True):
            wave = self._render_notes(
                tone, VoiceSettings(0.001, 0.01, np.float64(rng.choice([0, 0, 1])), rng.normal(-0.005, 0.01)), notes
            )
            return effects.apply_rotary_speaker(rng, wave) if self._draw_bool(0.4) else wave
        return render_organ(rng, notes, self.sample_count, self.tuning + rng.normal(0, 0.03))

    def _draw_bool(self, probability: float) -> bool:
        return self.rng.random() < probability

    def _choose_sampler(
        self, kind: str, probability: float, *, sustains: bool, vibrato: float = 0, mellow: bool = False
    ) -> ToneGenerator | None:
        sounds = self.assets.sounds.get(kind)
        if not sounds or not self._draw_bool(probability):
            return None
        sound = sounds[self.rng.integers(len(sounds))]
        return create_sampler(self.rng, sound, sustains=sustains, vibrato=vibrato, mellow=mellow)

    def _render_notes(self, tone: ToneGenerator, action: VoiceSettings, notes: Sequence[Note]) -> Waveform:
        return render_notes(self.rng, tone, action, notes, self.sample_count, self.tuning + self.rng.normal(0, 0.03))


def _fit_to_voice(rng: Generator, line: Sequence[Note], centre_pitch: float) -> list[Note]:
    """Move `line` by octaves towards `centre_pitch`, give it a singer's timing, and end each note by the next."""
    if not line:
        return []
    shift, lag_s = 12 * round((centre_pitch - np.median([note.pitch for note in line])) / 12), rng.normal(0, 0.015)
    onsets_s = [*np.sort([note.onset_s + lag_s + rng.normal(0, 0.02) for note in line]), np.inf]
    notes = [
        Note("melody", onset_s, min(note.offset_s, next_onset_s), note.pitch + shift)
        for note, (onset_s, next_onset_s) in zip(line, pairwise(onsets_s), strict=True)
    ]
    return [note for note in notes if note.offset_s - note.onset_s > MIN_SUNG_NOTE_S and note.pitch in SUNG_PITCHES]
