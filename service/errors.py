"""The one error that every front end reports, and the status that each of its codes has."""

from typing import Any, Literal, TypeAlias

Code: TypeAlias = Literal[
    "invalid_request",
    "unsupported_language",
    "unknown_model",
    "unsupported_format",
    "unauthorized",
    "forbidden",
    "not_found",
    "method_not_allowed",
    "not_finished",
    "too_large",
    "overloaded",
    "quota_exceeded",
    "internal_error",
    "not_ready",
    "store_unavailable",
    "out_of_memory",
    "deadline_exceeded",
]

STATUSES: dict[Code, int] = {
    "invalid_request": 400,
    "unsupported_language": 400,
    "unknown_model": 400,
    "unsupported_format": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "not_finished": 409,
    "too_large": 413,
    "overloaded": 429,
    "quota_exceeded": 429,
    "internal_error": 500,
    "not_ready": 503,
    "store_unavailable": 503,
    "out_of_memory": 503,
    "deadline_exceeded": 504,
}


class TranslationError(Exception):
    """`code` is stable; the message names the cause and, where there is one, the remedy."""

    def __init__(self, code: Code, message: str, retry_after: int = 1) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after = retry_after  # Seconds; it means something only for 429 and 503.

    def __reduce__(self) -> tuple[Any, ...]:
        """Lets it be pickled, so that it can come from another process."""
        return type(self), (self.code, str(self), self.retry_after)


class MissingKeyError(TranslationError):
    """LibreTranslate's protocol tells it apart from a wrong key."""


def internal_error() -> TranslationError:
    return TranslationError("internal_error", "The server failed; its log has the cause.")


def too_many_texts(limit: int) -> TranslationError:
    return TranslationError("too_large", f"A request holds at most {limit} texts; split it.")


def too_many_sentences(limit: int) -> TranslationError:
    return TranslationError("too_large", f"A request holds at most {limit} sentences; split it.")


def quoted(value: object) -> str:
    """Returns a client's value, fit to appear in a one-line message."""
    text = ascii(value) if not str(value).isprintable() else repr(value)
    return text if len(text) <= 60 else f"{text[:60]}..."
