"""HTTP with long query strings, in which some clients send their whole text."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_URL_BYTES = 2**20


class LongUrlProtocol(HttpToolsProtocol):
    """uvicorn's parser of addresses gives up at 64 kB, which is 7,000 Chinese characters."""

    def on_url(self, url: bytes) -> None:
        super().on_url(url)
        if len(self.url) > MAX_URL_BYTES:
            raise ValueError  # uvicorn then calls `send_400_response`.

    def on_headers_complete(self) -> None:
        self.url, _, query = self.url.partition(b"?")
        super().on_headers_complete()
        # The application's task has been made, but has not run yet.
        self.scope["query_string"] = query

    def send_400_response(self, msg: str) -> None:
        if len(getattr(self, "url", b"")) > MAX_URL_BYTES:
            msg = "An address is at most 1 MB; send the text in the request's body."
        super().send_400_response(msg)
