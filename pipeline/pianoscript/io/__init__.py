"""Decoding of audio, MIDI and image files. Imports no torch."""
