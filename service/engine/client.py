"""The connection to one engine process: sends it queries, routes its reports, notices its end."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import TypeAlias

from dragoman.model.errors import ModelError
from dragoman.model.interface import Description
from dragoman.service.engine.messages import (
    Cancel,
    CheckDevice,
    Failure,
    Load,
    Loaded,
    Report,
    Submit,
    Unload,
    Update,
)
from dragoman.service.engine.watchdog import Watchdog
from dragoman.service.processes.child_process import ChildProcess

log = logging.getLogger(__name__)

Receiver: TypeAlias = Callable[[list[Update] | Failure], None]
ENGINE_MODULE = f"{__package__}.process"
ENDED_WHILE_LOADING = "The engine ended while loading the model; check that there is enough memory."


class EngineClient:
    def __init__(self, timeout: float, on_report: Callable[[Report], None]) -> None:
        self.ended = asyncio.Event()
        self._timeout = timeout
        self._on_report = on_report
        self._process = ChildProcess(self._receive, self._fail_all)
        self._watchdog = Watchdog(timeout, self._end_hung_engine)
        self._models: set[str] = set()
        self._loading: dict[str, asyncio.Future[Description | str]] = {}
        self._receivers: dict[int, Receiver] = {}  # By request.
        self._owed = Counter[int]()  # Unanswered queries, for the requests that have any.

    async def start(self) -> None:
        await self._process.start(ENGINE_MODULE)

    async def close(self) -> None:
        self._process.kill()  # It holds nothing that needs saving.
        await self._process.wait()

    async def load(self, load: Load | CheckDevice) -> Description:
        if self.ended.is_set():
            raise ModelError(ENDED_WHILE_LOADING)
        answer = self._loading[load.model] = asyncio.Future[Description | str]()
        self._watchdog.stop()  # The engine is silent while it loads, however long that takes.
        self._process.send(load)
        result = await asyncio.shield(answer)
        if isinstance(result, str):
            raise ModelError(result)
        return result

    def unload(self, model: str) -> None:
        self._models.discard(model)
        self._process.send(Unload(model))

    def submit(self, submit: Submit, receiver: Receiver) -> None:
        if self.ended.is_set():
            receiver(Failure(submit.request, "not_ready"))
            return
        self._receivers[submit.request] = receiver
        self._owed[submit.request] += len(submit.queries)
        self._process.send(submit)
        if not self._loading:
            self._watchdog.start()

    def release(self, request: int) -> None:
        """Also frees the rows of any sentences that are unanswered."""
        self._receivers.pop(request, None)
        if self._owed.pop(request, 0):
            # The watchdog runs on: the engine reports a cancellation too.
            self._process.send(Cancel(request))

    def _receive(self, message: Loaded | Report) -> None:
        if isinstance(message, Loaded):
            if message.model and isinstance(message.result, Description):
                self._models.add(message.model)
            self._loading.pop(message.model).set_result(message.result)
        else:
            self._deliver(message)
        if self._owed and not self._loading:
            self._watchdog.restart()
        else:
            self._watchdog.stop()

    def _deliver(self, report: Report) -> None:
        self._on_report(report)
        by_request = defaultdict(list)
        for update in report.updates:
            by_request[update.request].append(update)
        for request, updates in by_request.items():
            if receiver := self._receivers.get(request):
                receiver(updates)
                self._owed[request] -= sum(update.outcome is not None for update in updates)
                if not self._owed[request]:
                    del self._owed[request]
        for cause in {failure.cause for failure in report.failures} - {""}:
            log.error("The engine failed a request.", extra={"stack": cause})
        for failure in report.failures:
            self._fail(failure)

    def _fail(self, failure: Failure) -> None:
        if receiver := self._receivers.get(failure.request):
            receiver(failure)
        self.release(failure.request)

    def _fail_all(self) -> None:
        self.ended.set()
        self._watchdog.stop()
        while self._loading:
            self._loading.popitem()[1].set_result(ENDED_WHILE_LOADING)
        for request in list(self._owed):
            self._fail(Failure(request, "internal_error"))
        for model in self._models:
            self._on_report(Report(model))  # Which sets its gauges to zero.

    def _end_hung_engine(self) -> None:
        log.error("The engine has not finished a step in %g seconds.", self._timeout)
        self._process.kill()
