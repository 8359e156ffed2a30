"""Training of the one-shot classifier and its baselines."""
