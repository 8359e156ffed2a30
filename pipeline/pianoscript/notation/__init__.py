"""Builds a Score from a Performance and its Analysis. Positions are exact fractions of a beat."""
