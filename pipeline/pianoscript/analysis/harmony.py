"""Runs harmonic analysis: chord features, chord recognition, then key detection."""

from collections.abc import Sequence
from dataclasses import replace

from pianoscript.analysis.chord_features import ChordFeatures, extract_chord_features
from pianoscript.analysis.chord_recognition import merge_chord_spans, recognize_chords
from pianoscript.analysis.key_detection import detect_keys
from pianoscript.analysis.model import Analysis, ChordSpan, Timing
from pianoscript.core.performance import Note
from pianoscript.theory.chords import QUALITIES
from pianoscript.theory.keys import Key

MAJOR_MINOR_SUFFIXES = (("", "m"), ("7", "m7"), ("9", "m9"))
MINOR_THIRD_DEGREES = (2, 4, 9, 11)  # ii, iii, vi and vii, in semitones above the signature's major tonic.


def analyze_harmony(pitched_notes: Sequence[Note], timing: Timing) -> Analysis:
    if not pitched_notes:
        return Analysis(timing, (), ())
    features = extract_chord_features(pitched_notes, timing)
    chords = recognize_chords(features, timing)
    analysis = Analysis(timing, detect_keys(features, chords, timing), chords)
    chords = merge_chord_spans(_infer_third(chord, features, analysis.get_key(chord.start)) for chord in chords)
    return replace(analysis, chords=chords)


def _infer_third(chord: ChordSpan, features: ChordFeatures, key: Key) -> ChordSpan:
    """Give `chord` the diatonic third of `key` if neither third sounds during it."""
    harmony, slots = chord.harmony, features.get_slot_slice(chord.start, chord.end)
    suffixes = next((pair for pair in MAJOR_MINOR_SUFFIXES if harmony.quality.suffix in pair), None)
    thirds = [(harmony.root + 3) % 12, (harmony.root + 4) % 12]
    if suffixes is None or (features.chordal_chroma[slots] + features.passing_chroma[slots])[:, thirds].any():
        return chord
    major, minor = suffixes
    suffix = minor if (harmony.root - 7 * key.fifths) % 12 in MINOR_THIRD_DEGREES else major
    return replace(chord, harmony=replace(harmony, quality=QUALITIES[suffix]))
