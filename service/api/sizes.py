"""The limits on a body's size. A zipped document has its own, as its pictures are only copied."""

from collections.abc import Mapping

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.errors import TranslationError
from dragoman.service.formats.format import File
from dragoman.service.formats.table import ZIPPED, suffix_of
from dragoman.service.settings import Settings


def check_upload(files: Mapping[str, File], body_size: int, settings: Settings) -> None:
    """All but the document is text, and text takes many times its size in memory."""
    file = files.get("file")
    document_size = len(file.content) if file and suffix_of(file.name) in ZIPPED else 0
    if (
        document_size > settings.max_document_mb * MEGABYTE
        or body_size - document_size > settings.max_body_mb * MEGABYTE
    ):
        raise upload_too_large(settings)


def body_too_large(settings: Settings) -> TranslationError:
    message = f"A request's body is at most {settings.max_body_mb} MB; split it."
    return TranslationError("too_large", message)


def upload_too_large(settings: Settings) -> TranslationError:
    message = (
        f"An office document or e-book is at most {settings.max_document_mb} MB, and any other "
        f"upload at most {settings.max_body_mb} MB; split it."
    )
    return TranslationError("too_large", message)
