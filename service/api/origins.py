"""Where a request comes from and where it was sent, as browsers and proxies tell it."""

import ipaddress
import re
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from fastapi import Request
from starlette.datastructures import Headers

from dragoman.service.errors import TranslationError, quoted
from dragoman.service.settings import Settings

# A browser sends a header like this to another origin only if that origin's CORS reply allows it.
OWN_PAGE_HEADER = "x-requested-with"
ALL_ADDRESSES = ("0.0.0.0", "::", "")
_AUTHORITY = re.compile(r"(?P<name>[\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?", re.ASCII)


class SiteGuard:
    """Keeps other sites' pages from using a server that has no keys.

    Such a server is protected only by where it listens, and a browser on that network sends what
    any page asks for. A page can send it from its own origin, or point its own host name at the
    server (DNS rebinding), which makes the server that origin. So there are two checks.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._origins = set(settings.cors_origin)
        self._hosts = {*settings.allow_host, settings.host.lower()}
        if settings.public_url:
            public = urlsplit(settings.public_url.lower())
            self._origins.add(f"{public.scheme}://{public.netloc}")
            self._hosts.add(public.hostname or "")
        self._answers_to = lru_cache(maxsize=64)(self._is_own_name)

    def check_host(self, request: Request) -> None:
        """Raises `forbidden` if `Host` is not one of the server's names."""
        headers = request.headers
        local_address, _ = request.scope["server"]
        if not self._answers_to(headers.get("host"), local_address):
            message = (
                f"This server has no keys, and does not answer to {quoted(headers['host'])}; "
                "give it that name with --allow-host."
            )
            raise TranslationError("forbidden", message)

    def check_origin(self, request: Request) -> None:
        """Raises `forbidden` if a page of an origin that is not allowed has made the request."""
        headers = request.headers
        origin = headers.get("origin")
        if "*" not in self._origins and origin not in self._origins and _is_cross_origin(headers):
            message = (
                f"This server has no keys, and refuses pages of "
                f"{quoted(origin) if origin else 'other origins'}; name them with --cors-origin."
            )
            raise TranslationError("forbidden", message)

    def _is_own_name(self, host: str | None, local_address: str) -> bool:
        if not host or "*" in self._hosts:
            return True  # No browser leaves `Host` out, but some probes do.
        is_on_loopback = self._settings.host not in ALL_ADDRESSES and is_loopback(local_address)
        if not (is_on_loopback or self._settings.allow_host):
            return True  # On a network, the server knows its names only if it is told them.
        if not (authority := _AUTHORITY.fullmatch(host)):
            return False
        name = authority["name"].lower().strip("[]").removesuffix(".")
        # Kubernetes' probes name a pod by its address.
        return name in self._hosts or name == local_address or is_loopback(name)


def is_loopback(host: str) -> bool:
    """Whether this name or address can only mean the machine itself. No name is looked up."""
    if host.lower().rpartition(".")[2] == "localhost":  # With all names under it: RFC 6761.
        return True
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return False


def _is_cross_origin(headers: Headers) -> bool:
    """Whether a page of another origin made the request. Following a link does not count."""
    origin = headers.get("origin")
    if site := headers.get("sec-fetch-site"):
        is_link = origin is None and headers.get("sec-fetch-dest") == "document"
        return site not in ("same-origin", "none") and not is_link
    # Over plain HTTP, browsers send Sec-Fetch-Site only to loopback. A proxy may have changed
    # `Host`, so the playground also marks its requests.
    if origin is None or OWN_PAGE_HEADER in headers:
        return False
    own = headers.get("host", ""), _forwarded(headers, "host")
    return origin.partition("://")[2] not in [host.lower() for host in own if host]


def public_url_of(request: Request, settings: Settings) -> str:
    """Returns the server's address as this client sees it, without a final slash.

    Anyone can send a proxy's headers. That is harmless as long as the result goes only into the
    uncached reply to the same request.
    """
    if settings.public_url:
        return settings.public_url.rstrip("/")
    url = request.base_url
    if (scheme := _forwarded(request.headers, "proto").lower()) in ("http", "https"):
        url = url.replace(scheme=scheme)
    if _AUTHORITY.fullmatch(host := _forwarded(request.headers, "host")):
        url = url.replace(netloc=host)
    return str(url).rstrip("/")


def _forwarded(headers: Headers, parameter: str) -> str:
    """Returns the `host` or `proto` that the outermost proxy reports, or nothing."""
    if value := headers.get(f"x-forwarded-{parameter}"):
        return value.partition(",")[0].strip()
    for pair in headers.get("forwarded", "").partition(",")[0].split(";"):  # RFC 7239.
        name, _, value = pair.strip().partition("=")
        if name.lower() == parameter:
            return value.strip('"')
    return ""
