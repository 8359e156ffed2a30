"""The REST API. Its process never imports torch or the worker package."""
