"""The drum networks."""
