"""Constants that the networks and their training data share."""

SAMPLE_RATE = 16000
"""The sample rate, in Hz, of the transcription networks' input."""
