"""A server on the loopback interface that is laid out like Mozilla's, with faults on demand."""

import atexit
import gzip
import hashlib
import json
import socket
import threading
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Bound, so that nothing else takes the port, but never listening: a connection is refused.
_closed = socket.socket()
_closed.bind(("127.0.0.1", 0))
atexit.register(_closed.close)
UNREACHABLE_URL = f"http://127.0.0.1:{_closed.getsockname()[1]}/db/models.json"


def drip(handler, content):
    """Sends a byte at a time, until the client leaves."""
    with suppress(OSError):
        for index in range(len(content)):
            handler.wfile.write(content[index : index + 1])
            time.sleep(0.02)


class Halfway:
    """A download that stops in its middle, until the block ends."""

    def __init__(self):
        self._goes_on = threading.Event()

    def send(self, handler, content):
        handler.wfile.write(content[: len(content) // 2])
        self._goes_on.wait(60)
        handler.wfile.write(content[len(content) // 2 :])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._goes_on.set()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror, path = self.server, self.path.lstrip("/")
        mirror.fetched[path] += 1
        fault = mirror.faults.get(path)
        if isinstance(fault, threading.Event):
            fault.wait(60)
        body = mirror.listing() if path == "db/models.json" else mirror.files.get(path)
        if body is None or fault == "missing":
            return self.send_error(404)
        if isinstance(fault, bytes):
            body = gzip.compress(fault)
        if isinstance(fault, list):
            fault = fault.pop(0) if fault else None
        if fault == "dripping headers":
            return drip(self, b"HTTP/1.0 200 OK\r\nPadding: " + b"x" * 9000)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if fault == "dripping":
            return drip(self, body)
        if isinstance(fault, Halfway):
            return fault.send(self, body)
        return self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    def log_message(self, *_):
        pass


class Mirror(ThreadingHTTPServer):
    """A fault is "missing", "cut", other content, an event to wait for, a `Halfway`, or a list of
    "dripping" and "dripping headers" for the next requests.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.base_url = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.base_url}/db/models.json"
        self.models, self.files, self.faults, self.fetched = {}, {}, {}, Counter()
        self._packed = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def listing(self):
        return json.dumps(
            {"generated": "", "baseUrl": self.base_url, "models": self.models}
        ).encode()

    def add(self, pair, model, vocabularies, status="Release", architecture="base-memory"):
        """Returns the model's path."""

        def file(name, content):
            path = f"models/{pair}/{architecture}/exported/{name}.gz"
            if content not in self._packed:
                self._packed[content] = gzip.compress(content, 1)
            self.files[path] = self._packed[content]
            return {"path": path}

        source, target = pair.split("-")
        own = file(f"model.{source}{target}.intgemm.alphas.bin", model)
        own |= {
            "uncompressedSize": len(model),
            "uncompressedHash": hashlib.sha256(model).hexdigest(),
        }
        files = {"model": own, "lexicalShortlist": {"path": "never/fetched"}}
        names = ["vocab"] if len(vocabularies) == 1 else ["srcVocab", "trgVocab"]
        for name, content in zip(names, vocabularies, strict=True):
            files[name] = file(f"{name.lower()}.{source}{target}.spm", content)
        entry = {"architecture": architecture, "releaseStatus": status, "files": files}
        entry |= {"sourceLanguage": source, "targetLanguage": target}
        self.models.setdefault(pair, []).append(entry)
        return own["path"]
