"""Inference with the piano network of Kong et al. (2021)."""
