"""Recorded sounds and written music to train on: where they come from, and their compact prepared form."""
