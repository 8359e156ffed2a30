"""Runs the networks over a recording and postprocesses their activations into a Performance."""
