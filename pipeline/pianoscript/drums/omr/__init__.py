"""Optical music recognition (OMR) of one drum bar: staff detection, inference and decoding."""
