"""Errors, options, the Performance and small utilities that every other package uses."""
