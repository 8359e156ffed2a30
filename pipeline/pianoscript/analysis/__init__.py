"""Derives an Analysis (beats, meter, swing, chords and keys) from a Performance, with NumPy only."""
