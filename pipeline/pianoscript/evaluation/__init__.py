"""Evaluation of the transcription models: metrics, datasets and plots."""
