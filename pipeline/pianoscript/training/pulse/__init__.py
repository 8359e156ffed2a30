"""Training of the network that estimates beats and downbeats from notes."""
