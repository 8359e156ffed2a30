"""The piano network of Kong et al. (2021), for the `keyboards` and `piano` checkpoints."""
