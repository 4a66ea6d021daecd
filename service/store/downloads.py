"""Translated files that wait for their download, in a folder that replicas can share."""

import asyncio
import errno
import logging
import os
import re
import secrets
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.errors import TranslationError
from dragoman.service.settings import Settings

log = logging.getLogger(__name__)

# A token is all that a download needs, so it cannot be guessed.
_TOKEN = re.compile(r"[0-9a-f]{32}")
SUFFIX = ".translated"  # Nothing else in the folder is ever read or removed.
SWEEP_SECONDS = 60


class Downloads:
    """The folder of `--files-dir`, in which each file is found by a token until it expires."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        if settings.files_dir:
            self._prepare()  # So that a mistake shows at the start.

    @property
    def _folder(self) -> Path:
        """Returns the folder. It raises where nothing is writable, so it is looked up late."""
        return self._settings.files_dir or Path(
            tempfile.gettempdir(), f"dragoman-files-{os.getuid()}"
        )

    def put(self, content: bytes) -> str:
        """Stores a file, and returns its token."""
        try:
            return self._put(content)
        except OSError as error:
            log.error("A translated file cannot be stored; see --files-dir: %s", error)
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                message = "The disk for translated files is full; try again later."
                raise TranslationError("overloaded", message, SWEEP_SECONDS) from None
            message = "The server cannot store files; use /v1/translate/file, or set --files-dir."
            raise TranslationError("not_ready", message, SWEEP_SECONDS) from None

    def _put(self, content: bytes) -> str:
        self._prepare()
        held = self.sweep()
        if held and held + len(content) > self._settings.max_files_mb * MEGABYTE:
            message = "Too many translated files are waiting; try again later."
            raise TranslationError("overloaded", message, SWEEP_SECONDS)
        token = secrets.token_hex(16)
        path = self._folder / f"{token}{SUFFIX}"
        try:
            path.write_bytes(content)
        except OSError:
            path.unlink(missing_ok=True)
            raise
        return token

    def find(self, token: str) -> tuple[Path, os.stat_result]:
        """Returns the path and status of a token's file, or raises `not_found`."""
        with suppress(FileNotFoundError):
            path = self._folder / f"{token}{SUFFIX}"
            if _TOKEN.fullmatch(token) and not self._has_expired(status := path.stat()):
                return path, status
        raise TranslationError("not_found", "This file has expired, or never was; upload it again.")

    def sweep(self) -> int:
        """Removes what has expired, whichever replica wrote it, and returns the bytes left."""
        held = 0
        for path in self._folder.glob(f"*{SUFFIX}"):
            with suppress(OSError):  # Another replica was quicker.
                if self._has_expired(status := path.stat()):
                    path.unlink()
                else:
                    held += status.st_size
        return held

    async def keep_sweeping(self) -> None:
        """Removes expired files at intervals, until it is cancelled."""
        while True:
            with suppress(OSError):  # There is no temporary folder.
                await asyncio.to_thread(self.sweep)
            await asyncio.sleep(min(SWEEP_SECONDS, self._settings.files_expiry))

    def _has_expired(self, status: os.stat_result) -> bool:
        return time.time() - status.st_mtime > self._settings.files_expiry

    def _prepare(self) -> None:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        # Anyone can make a folder of the default's name, and would then read what we put there.
        is_ours = self._settings.files_dir or self._folder.lstat().st_uid == os.getuid()
        if not (is_ours and os.access(self._folder, os.W_OK)):
            raise PermissionError(f"{self._folder} is not ours to write to; change --files-dir.")
