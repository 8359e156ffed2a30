"""Groove clips, style labels and the feel classifier. NumPy only."""
