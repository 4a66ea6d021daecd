"""A request's events. The work never waits for their reader: a slow one gets longer deltas."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator
from contextlib import asynccontextmanager
from itertools import islice
from typing import Any, Self, TypeAlias

from dragoman.service.pipeline.document import Document
from dragoman.service.schema.results import Delta, FileReply, Progress, Reply, Token

# What has settled since the last read, and at the very end the reply.
Event: TypeAlias = list[Delta | Token] | Reply
MAX_EVENTS = 1000  # In one read.


class Stream:
    def __init__(self, has_tokens: bool) -> None:
        self._has_tokens = has_tokens
        self._cursors: dict[Document, _Cursor] = {}
        self._grown: dict[Document, None] = {}  # An ordered set.
        self._end: Reply | BaseException | None = None
        self._has_started = False
        self._changed = asyncio.Event()
        self._is_read = asyncio.Event()

    def add(self, grown: Iterable[Document]) -> None:
        self._grown.update(dict.fromkeys(grown))
        self._has_started = True
        self._changed.set()

    async def finish(self, reply: Reply) -> None:
        """Returns once all has been read."""
        self._end = reply
        self._changed.set()
        await self._is_read.wait()

    def fail(self, error: BaseException) -> None:
        self._end = error
        self._grown.clear()
        self._changed.set()

    async def started(self) -> None:
        """Raises the request's refusal, if it has one."""
        await self._changed.wait()
        if isinstance(self._end, BaseException) and not self._has_started:
            raise self._end

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if self._is_read.is_set():
            raise StopAsyncIteration
        while not (events := self._take_events()):
            if isinstance(self._end, BaseException):
                raise self._end
            if self._end is not None:
                self._is_read.set()
                return self._end
            self._changed.clear()
            await self._changed.wait()
        if len(events) >= MAX_EVENTS:  # More is waiting, and other requests must have their turn.
            await asyncio.sleep(0)
        return events

    def _take_events(self) -> list[Delta | Token]:
        events: list[Delta | Token] = []
        for document in list(self._grown):
            if document not in self._cursors:
                self._cursors[document] = _Cursor(document)
            cursor = self._cursors[document]
            if self._has_tokens:
                events += islice(cursor.take_tokens(), MAX_EVENTS - len(events))
            if len(events) >= MAX_EVENTS:
                break
            if text := cursor.take_text():
                events.append(Delta(index=document.index, text=text))
            del self._grown[document]
        return events


class _Cursor:
    """How much of a document has been read. Sentences wait for those before them."""

    def __init__(self, document: Document) -> None:
        self._document = document
        # For text and tokens: the first sentence that is not wholly read, and how much of it is.
        self._text_sentence = self._characters = 0
        self._token_sentence = self._tokens = 0

    def take_text(self) -> str:
        """Returns what is unread: plain text as it settles, and markup once it is written."""
        document = self._document
        if document.template is not None:
            text = document.content if isinstance(document.content, str) else ""
            unread, self._characters = text[self._characters :], len(text)
            return unread
        [passage], parts = document.passages, []
        while True:
            index = self._text_sentence
            sentence = passage.sentences[index] if index < len(passage.sentences) else None
            settled = passage.gap_before(index, document.routing.route)
            settled += sentence.text if sentence else ""
            parts.append(settled[self._characters :])
            self._characters = len(settled)
            if sentence is None or not sentence.finished:
                return "".join(parts)
            self._text_sentence, self._characters = index + 1, 0

    def take_tokens(self) -> Iterator[Token]:
        document = self._document
        while self._token_sentence < len(document.sentences):
            sentence = document.sentences[self._token_sentence]
            tokenizer = document.routing.route.directions[-1].tokenizer
            for id_, score in islice(sentence.settled_tokens(), self._tokens, None):
                self._tokens += 1
                piece = tokenizer.piece(id_)
                yield Token(index=document.index, id=id_, token=piece, log_probability=score)
            if not sentence.finished:
                return
            self._token_sentence, self._tokens = self._token_sentence + 1, 0


FileEvent: TypeAlias = list[Progress] | FileReply
OnProgress: TypeAlias = Callable[[Progress], None]
PAUSE = 0.1  # Seconds between two events of progress.


@asynccontextmanager
async def file_events(
    translate: Callable[[OnProgress], Coroutine[Any, Any, FileReply]],
) -> AsyncIterator[AsyncIterator[FileEvent]]:
    """Gives a file's translation as events: its progress, and then the reply.

    A refusal is raised on entry, before any event. Leaving early stops the work.
    """
    latest: list[Progress] = []
    changed = asyncio.Event()

    def note(progress: Progress) -> None:
        latest[:] = [progress]
        changed.set()

    async def events() -> AsyncIterator[FileEvent]:
        while not running.done():
            changed.clear()
            yield latest.copy()
            await asyncio.wait([running], timeout=PAUSE)
            await changed.wait()
        yield running.result()

    running = asyncio.create_task(translate(note))
    running.add_done_callback(lambda _: changed.set())
    try:
        await changed.wait()
        if not latest:
            running.result()
        yield events()
    finally:
        running.cancel()
