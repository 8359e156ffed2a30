"""Inference with the built-in network."""
