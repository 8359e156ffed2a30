"""The groove style network."""
