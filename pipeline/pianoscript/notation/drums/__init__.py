"""Notate a drum part: quantize the hits, find the grooves and fills, and choose note values and repeats."""
