"""Copies a file from the web or the disk, unpacking it if it is gzipped."""

import gzip
import hashlib
import io
import logging
import time
import zlib
from collections.abc import Iterator
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import IO, Any
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit
from urllib.request import (
    AbstractHTTPHandler,
    HTTPHandler,
    HTTPSHandler,
    ProxyHandler,
    Request,
    build_opener,
    getproxies,
    proxy_bypass,
)

from dragoman.model import pace
from dragoman.model.errors import ModelError
from dragoman.model.hub import OnProgress

log = logging.getLogger(__name__)

CHUNK_BYTES = 2**16
PROGRESS_SECONDS = 3
GZIP_START = b"\x1f\x8b"
GZIP_LAYERS = 2  # The file's own, and one that a server adds as its Content-Encoding.


def download(
    url: str, output: IO[bytes], limit: int, what: str, on_progress: OnProgress | None = None
) -> str:
    """Writes at most `limit` bytes to `output`, and returns their SHA-256.

    `on_progress` is given `limit` as the size. An error names `what`, and no address or path, as
    clients see it.
    """

    def copy() -> str:
        output.seek(0)
        output.truncate()
        digest, logged_at = hashlib.sha256(), time.monotonic()
        for chunk in _read(url, limit, what):
            output.write(chunk)
            digest.update(chunk)
            if on_progress:
                on_progress(output.tell(), limit)
            if (now := time.monotonic()) - logged_at >= PROGRESS_SECONDS:
                log.info("Downloading %s: %.1f MB so far.", what, output.tell() / 1e6)
                logged_at = now
        return digest.hexdigest()

    try:
        return pace.retry_if_slow(copy, what)
    except TimeoutError as error:
        raise _failure(what, error) from None


def host_of(url: str) -> str:
    """Names where a download comes from, without any password in its address."""
    return urlsplit(url).hostname or "the disk"


def without_secrets(url: str) -> str:
    """Returns an address without its user, password and query, any of which may be a secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _read(url: str, limit: int, what: str) -> Iterator[bytes]:
    """Yields the unpacked content in chunks. Any failure but a timeout becomes a `ModelError`."""
    opener = build_opener(_Proxies, _PacedHttp, _PacedHttps)
    try:
        with opener.open(url, timeout=pace.WINDOW_SECONDS) as response:
            content = _unpacked(response)
            while chunk := content.read(CHUNK_BYTES):
                if (limit := limit - len(chunk)) < 0:
                    raise ValueError("a file is larger than it should be")
                yield chunk
            if getattr(response, "length", 0):  # Bytes that were announced and never came.
                raise EOFError
    except TimeoutError:
        raise
    except (OSError, EOFError, HTTPException, ValueError, zlib.error) as error:
        raise _failure(what, error) from None


def _unpacked(stream: Any) -> io.BufferedIOBase:
    for _ in range(GZIP_LAYERS):
        # A response's own `peek` may give a single byte; this one fills its buffer first.
        content = io.BufferedReader(stream)
        if not content.peek(len(GZIP_START)).startswith(GZIP_START):
            return content
        stream = gzip.GzipFile(mode="rb", fileobj=content)
    return io.BufferedReader(stream)


def _failure(what: str, error: Exception) -> ModelError:
    return ModelError(f"{what} could not be downloaded ({_cause_of(error)}).")


def _cause_of(error: Exception) -> object:
    if isinstance(error, HTTPError):
        return f"HTTP {error.code}"
    if isinstance(error, EOFError):
        return "it was cut short"
    cause = error.reason if isinstance(error, URLError) else error
    return getattr(cause, "strerror", None) or cause


class _Proxies(ProxyHandler):
    """Adds `ALL_PROXY`, which curl and the hub's library honour, to urllib's variables."""

    def __init__(self) -> None:
        given = getproxies()
        schemes = {scheme: given.get(scheme) or given.get("all") for scheme in ("http", "https")}
        super().__init__({scheme: proxy for scheme, proxy in schemes.items() if proxy})

    def proxy_open(self, req: Request, proxy: str, type: str) -> Any:
        if proxy.lower().startswith("socks") and not proxy_bypass(req.host):
            raise ValueError(f"a SOCKS proxy cannot be used; give {type.upper()}_PROXY an HTTP one")
        return super().proxy_open(req, proxy, type)


class _PacedReader(io.RawIOBase):
    """Counts a socket's bytes below all buffers, so headers cannot drip either."""

    def __init__(self, source: io.RawIOBase) -> None:
        self._source, self._pace = source, pace.Pace()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        received = self._source.readinto(buffer)
        self._pace.count(received or 0)
        return received

    def close(self) -> None:
        self._source.close()
        super().close()


class _PacedResponse(HTTPResponse):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fp = io.BufferedReader(_PacedReader(self.fp.detach()))


class _PacedHandler(AbstractHTTPHandler):
    def do_open(self, http_class: Any, req: Request, **http_conn_args: Any) -> HTTPResponse:
        def connect(*args: Any, **kwargs: Any) -> HTTPConnection:
            connection: HTTPConnection = http_class(*args, **kwargs)
            connection.response_class = _PacedResponse
            return connection

        return super().do_open(connect, req, **http_conn_args)


class _PacedHttp(_PacedHandler, HTTPHandler):
    pass


class _PacedHttps(_PacedHandler, HTTPSHandler):
    pass
