"""Training of the drum hit network."""
