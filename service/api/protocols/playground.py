"""Serves the page in `api/web`."""

from functools import cache
from importlib.resources import files
from pathlib import PurePath

from fastapi import Response

from dragoman.service.api.call import Call
from dragoman.service.api.protocol import Protocol
from dragoman.service.errors import TranslationError

MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"  # No string can become markup.
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # With no-referrer, a browser may send `Origin: null`.
    "Cache-Control": "no-cache",
}

protocol = Protocol("Playground")


@cache
def _contents() -> dict[str, bytes]:
    folder = files("dragoman.service.api").joinpath("web")
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@protocol.route("/", "GET", access="open")
@protocol.route("/web/{name}", "GET", access="open")
async def asset(call: Call, _: None) -> Response:
    name = call.request.path_params.get("name", "index.html")
    if name not in _contents():
        raise TranslationError("not_found", "The playground has no such file.")
    media_type = MEDIA_TYPES.get(PurePath(name).suffix)
    return Response(_contents()[name], headers=HEADERS, media_type=media_type)
