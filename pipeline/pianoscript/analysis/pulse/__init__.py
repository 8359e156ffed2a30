"""A small network that predicts beats and downbeats from notes. MODEL_CARD.md describes its weights."""
