"""Failures that are the user's to fix."""


class ModelError(Exception):
    """A model cannot be found, read or run. The message is one line: the cause and the remedy."""
