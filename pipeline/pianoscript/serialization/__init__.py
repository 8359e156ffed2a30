"""Reads and writes transcription.json."""
