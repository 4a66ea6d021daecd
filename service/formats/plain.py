"""Plain text files."""

from dragoman.service.formats.skeleton import Parsing, Skeleton


def parse_plain(text: str, parsing: Parsing) -> Skeleton:
    return [parsing.plain_text(text, where=None)]
