"""The small network inside the package. MODEL_CARD.md describes its weights."""
