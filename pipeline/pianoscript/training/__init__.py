"""Makes the weights in the package. Nothing here is imported when transcribing."""
