"""Synthetic images of drum bars, and the training of the optical music recognition (OMR) network on them."""
