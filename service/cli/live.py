"""`dragoman translate --live`: translates a text again each time it grows."""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import BinaryIO

from dragoman.service.cli.common import AnyTranslator
from dragoman.service.errors import TranslationError
from dragoman.service.schema.requests import MAX_PREVIOUS, TranslateRequest


async def translate_live(translator: AnyTranslator, request: TranslateRequest) -> bool:
    """Prints a line for each line of standard input, and returns whether there were warnings.

    Each line is the text so far. An empty one, or the input's end, gets the final translation.
    """
    text, shown, has_warnings = "", "", False
    async for line in _lines():
        if line is None and not text:
            break
        if text := line or text:
            fields = {"text": text, "previous": shown[:MAX_PREVIOUS], "unfinished": bool(line)}
            [result] = (await translator.translate(request.model_copy(update=fields))).translations
            shown = result.text
            for warning in () if line else result.warnings:
                print(f"warning: {warning.as_line()}", file=sys.stderr)
                has_warnings = True
        print(" ".join(shown.splitlines()), flush=True)
        if not line:
            text = shown = ""
    return has_warnings


async def _lines() -> AsyncIterator[str | None]:
    """Yields the lines of standard input as they come, without outer spaces, and then None."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()
    wanted = threading.Semaphore(0)

    def read(stream: BinaryIO) -> None:
        with suppress(RuntimeError):  # The loop has ended.
            while wanted.acquire():
                loop.call_soon_threadsafe(lines.put_nowait, stream.readline())

    # Python would wait for a reader that holds the buffer's lock as it exits, so this has none.
    unbuffered = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    threading.Thread(target=read, args=[unbuffered], daemon=True).start()
    wanted.release()
    while line := await lines.get():
        try:
            yield line.decode("utf-8-sig").strip()
        except UnicodeDecodeError:
            raise TranslationError("invalid_request", "--live reads only UTF-8.") from None
        wanted.release()
    yield None
