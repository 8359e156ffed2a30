"""Training of the drum networks."""
