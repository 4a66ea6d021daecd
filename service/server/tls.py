"""The certificate with which a process serves HTTPS."""

import logging
import ssl
from pathlib import Path
from typing import NoReturn

log = logging.getLogger(__name__)


class Certificate:
    def __init__(self, chain: Path, key: Path) -> None:
        """Reads both files, or raises OSError with the cause."""
        self._chain, self._key = chain, key
        self.context = self._load_into(_new_context())

    def reload(self) -> None:
        """Reads the files again, for new connections. If they are unfit, the old ones stay."""
        try:
            self._load_into(_new_context())  # A load that fails leaves its context half changed.
            self._load_into(self.context)
        except OSError as error:
            log.error("The old certificate stays: %s", error)

    def _load_into(self, context: ssl.SSLContext) -> ssl.SSLContext:
        for flag, path in ("--tls-cert", self._chain), ("--tls-key", self._key):
            try:
                path.open("rb").close()  # OpenSSL does not say which file it could not read.
            except OSError as error:
                raise OSError(f"{flag} {path} cannot be read: {error.strerror}.") from None
        try:
            context.load_cert_chain(self._chain, self._key, self._refuse_passphrase)
        except ssl.SSLError as error:
            if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
                raise OSError(f"{self._key} is not the key of {self._chain}.") from None
            cause = (error.reason or "not PEM").lower().replace("_", " ").replace("pem", "PEM")
            message = f"{self._chain} and {self._key} are not a usable certificate and key"
            raise OSError(f"{message} ({cause}).") from None
        return context

    def _refuse_passphrase(self) -> NoReturn:
        """Stops OpenSSL from asking at a terminal that a server may not have."""
        raise OSError(f"{self._key} has a passphrase; remove it with `openssl pkey`.")


def _new_context() -> ssl.SSLContext:
    """Returns a server's context with Python's defaults, which start at TLS 1.2."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    return context
