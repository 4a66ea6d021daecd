"""Puts a server under load and sums up what its clients saw."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dragoman.service.cli.remote import RemoteTranslator
from dragoman.service.concurrency import task_group
from dragoman.service.errors import STATUSES, TranslationError
from dragoman.service.schema.requests import TranslateRequest
from dragoman.service.schema.results import Reply

PERCENTILES = (50, 95, 99)


@dataclass
class Load:
    """Sends each request once. Without `stream`, first-token times are the server's own."""

    translator: RemoteTranslator
    requests: Sequence[TranslateRequest]
    stream: bool = False
    on_reply: Callable[[], object] = lambda: None

    replies: dict[int, Reply] = field(default_factory=dict, init=False)
    _errors: Counter[str] = field(default_factory=Counter, init=False)
    _first_token: list[float] = field(default_factory=list, init=False)
    _total: list[float] = field(default_factory=list, init=False)

    async def with_clients(self, count: int) -> dict[str, Any]:
        """Each client sends its next request when its last is answered."""
        began, indices = time.perf_counter(), iter(range(len(self.requests)))

        async def client() -> None:
            for index in indices:
                await self._send(index, time.perf_counter())

        async with task_group() as tasks:
            for _ in range(count):
                tasks.create_task(client())
        return self._summary(time.perf_counter() - began)

    async def at_rate(self, rate: float, seed: int = 0) -> dict[str, Any]:
        """Poisson arrivals. Latency counts from when a request was due, so lag cannot hide."""
        began = due = time.perf_counter()
        gaps = random.Random(seed)
        async with task_group() as tasks:
            for index in range(len(self.requests)):
                await asyncio.sleep(due - time.perf_counter())
                tasks.create_task(self._send(index, min(due, time.perf_counter())))
                due += gaps.expovariate(rate)
        return self._summary(time.perf_counter() - began)

    async def _send(self, index: int, began: float) -> None:
        request, first_token = self.requests[index], None
        try:
            if self.stream:
                async with self.translator.stream(request) as events:
                    while not isinstance(reply := await anext(events), Reply):
                        first_token = first_token or (time.perf_counter() - began) * 1000
            else:
                reply = await self.translator.translate(request)
        except TranslationError as error:
            if STATUSES.get(error.code) in (400, 401, 404):
                raise  # Every request would fail alike.
            self._errors[error.code] += 1
        else:
            self._total.append((time.perf_counter() - began) * 1000)
            self._first_token.append(first_token or reply.timing.first_token_ms)
            self.replies[index] = reply
        self.on_reply()

    def _summary(self, seconds: float) -> dict[str, Any]:
        def percentiles(values: list[float]) -> dict[str, float | None]:
            return {
                f"p{rank}": round(float(np.percentile(values, rank)), 2) if values else None
                for rank in PERCENTILES
            }

        usages = [reply.usage for reply in self.replies.values()]
        return {
            "requests": len(usages),
            "errors": dict(self._errors),
            "seconds": round(seconds, 3),
            "requests_per_second": round(len(usages) / seconds, 2),
            "output_tokens_per_second": round(sum(u.output_tokens for u in usages) / seconds, 1),
            "input_tokens": sum(usage.input_tokens for usage in usages),
            "cached_input_tokens": sum(usage.cached_input_tokens for usage in usages),
            "first_token_ms": percentiles(self._first_token),
            "total_ms": percentiles(self._total),
        }
