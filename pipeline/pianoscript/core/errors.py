"""Exceptions that a user can act on. Each message is one sentence that names the cause."""


class PianoScriptError(Exception):
    """Base class of every expected failure."""


class InputError(PianoScriptError):
    """The input file or an option is invalid."""


class ModelError(PianoScriptError):
    """A model's weights, libraries or device are missing or unusable."""
