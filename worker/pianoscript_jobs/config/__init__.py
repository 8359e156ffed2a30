"""Service settings and default paths."""
