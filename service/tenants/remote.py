"""Both ends of a link between an HTTP worker and its account in the main process."""

import asyncio
import inspect
import itertools
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Concatenate, NamedTuple, cast

from dragoman.service.concurrency import in_background
from dragoman.service.errors import TranslationError, internal_error
from dragoman.service.registry.routed import RoutedModel
from dragoman.service.telemetry.logs import stack_of
from dragoman.service.tenants.account import Account, Notification
from dragoman.service.tenants.coordinator import Coordinator
from dragoman.service.tenants.link import Link, P, T

log = logging.getLogger(__name__)


class AccountCall(NamedTuple):
    number: int | None  # None if no answer is wanted.
    method: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class AccountAnswer(NamedTuple):
    number: int
    result: Any  # Or a `TranslationError`, to be raised.


class TicketNotification(NamedTuple):
    ticket: int
    notification: Notification


class RemoteLink(Link):
    """The worker's end."""

    def __init__(self, send: Callable[[AccountCall], None]) -> None:
        super().__init__()
        self._send = send
        self._numbers = itertools.count()
        self._answers: dict[int, asyncio.Future[Any]] = {}

    async def start(self) -> Sequence[RoutedModel]:
        offers = await self.ask(Account.list_offers)
        return await in_background(lambda: [*map(RoutedModel.of_offer, offers)])

    async def close(self) -> None:
        pass  # The main process closes the account when this one ends.

    def tell(
        self, method: Callable[Concatenate[Account, P], None], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        self._send(AccountCall(None, method.__name__, args, kwargs))

    async def ask(
        self, method: Callable[Concatenate[Account, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        number = next(self._numbers)
        answer = self._answers[number] = asyncio.Future[Any]()
        self._send(AccountCall(number, method.__name__, args, kwargs))
        if isinstance(result := await answer, TranslationError):
            raise result
        return cast(T, result)

    async def wait_for(
        self,
        method: Callable[Concatenate[Account, P], Awaitable[T]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        return cast(T, await self.ask(method, *args, **kwargs))  # The other end awaits it.

    def receive(self, message: AccountAnswer | TicketNotification) -> None:
        if isinstance(message, TicketNotification):
            self._notify(*message)
        elif not (answer := self._answers.pop(message.number)).cancelled():
            answer.set_result(message.result)


class RemoteAccount:
    """The main process's end."""

    def __init__(
        self, coordinator: Coordinator, send: Callable[[AccountAnswer | TicketNotification], None]
    ) -> None:
        self._send = send
        self._account = Account(coordinator, lambda *both: send(TicketNotification(*both)))
        self._waiting: set[asyncio.Task[None]] = set()

    def receive(self, call: AccountCall) -> None:
        try:
            result = getattr(self._account, call.method)(*call.args, **call.kwargs)
        except Exception as error:
            result = _for_the_client(error)
        if call.number is None:
            return
        if inspect.iscoroutine(result):
            task = asyncio.create_task(self._answer_later(call.number, result))
            self._waiting.add(task)
            task.add_done_callback(self._waiting.discard)
        else:
            self._send(AccountAnswer(call.number, result))

    def close(self) -> None:
        self._account.close()

    async def _answer_later(self, number: int, work: Awaitable[object]) -> None:
        try:
            result = await work
        except Exception as error:
            result = _for_the_client(error)
        self._send(AccountAnswer(number, result))


def _for_the_client(error: Exception) -> TranslationError:
    if isinstance(error, TranslationError):
        return error
    log.error("A request failed.", extra={"stack": stack_of(error)})
    return internal_error()
