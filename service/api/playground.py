"""Serves the page in `service/web`."""

from importlib.resources import files
from pathlib import PurePath

from fastapi import FastAPI, Response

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
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def add_routes(app: FastAPI) -> None:
    folder = files("dragoman.service").joinpath("web")
    contents = {file.name: file.read_bytes() for file in folder.iterdir()}

    @app.get("/web/{name}", include_in_schema=False)
    async def asset(name: str) -> Response:
        if name not in contents:
            raise TranslationError("not_found", "The playground has no such file.")
        media_type = MEDIA_TYPES.get(PurePath(name).suffix)
        return Response(contents[name], headers=HEADERS, media_type=media_type)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return await asset("index.html")
