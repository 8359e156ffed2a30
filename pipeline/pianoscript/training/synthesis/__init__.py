"""Synthetic training data: composed songs, rendered as multitrack audio."""
