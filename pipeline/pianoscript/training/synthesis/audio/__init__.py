"""The training synthesiser: mono, at 16 kHz. Instruments are made afresh for each clip, with random settings."""
