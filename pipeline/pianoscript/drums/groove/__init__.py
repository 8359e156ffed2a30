"""Groove style classification, and the interactive map of styles."""
