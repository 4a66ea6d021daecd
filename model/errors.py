"""Failures that are the user's to fix."""


class ModelError(Exception):
    """A model cannot be found, read or run. The message is one line: the cause and the remedy."""


class MissingFileError(ModelError):
    """One of a model's files is not there, which a download may mend."""


class NotFiniteError(ModelError):
    """A step gave scores that are infinite or not a number."""

    MESSAGE = (
        "The model's scores are not finite, as when it overflows in 16 bits; serve it with "
        "--precision bfloat16 or float32."
    )

    def __init__(self) -> None:
        super().__init__(self.MESSAGE)


def summary_of(error: Exception) -> str:
    """Shortens another library's error to its type and first line."""
    return f"{type(error).__name__}: {error}".strip().partition("\n")[0]


def lacking_package(error: ModuleNotFoundError) -> str:
    """Returns the message for a package that the serving-only image leaves out."""
    return (
        f"This needs {error.name}, which is not installed. The serving-only image runs safetensors "
        "and Marian's files, in int8; for all else use the full image, or pip install Dragoman."
    )
