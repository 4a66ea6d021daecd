"""How a request reaches its process's `Account`: by a call, or in `remote.py` over a socket."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from typing import Concatenate, ParamSpec, TypeVar

from dragoman.service.registry.routed import RoutedModel
from dragoman.service.tenants.account import Account, Notification
from dragoman.service.tenants.coordinator import Coordinator

P = ParamSpec("P")
T = TypeVar("T")


class Link(ABC):
    """Calls reach the account in the order in which they are made."""

    def __init__(self) -> None:
        self._tickets = itertools.count()
        self._listeners: dict[int, Callable[[Notification], None]] = {}

    @abstractmethod
    async def start(self) -> Sequence[RoutedModel]:
        """Returns once the engine runs."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    def tell(
        self, method: Callable[Concatenate[Account, P], None], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """For a method that cannot fail."""

    @abstractmethod
    async def ask(
        self, method: Callable[Concatenate[Account, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T: ...

    @abstractmethod
    async def wait_for(
        self,
        method: Callable[Concatenate[Account, P], Awaitable[T]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """The method may go on after its caller has been cancelled, so it must take nothing."""

    def open_ticket(self, listener: Callable[[Notification], None]) -> int:
        ticket = next(self._tickets)
        self._listeners[ticket] = listener
        return ticket

    def close_ticket(self, ticket: int) -> None:
        """Gives back all that it holds."""
        del self._listeners[ticket]
        self.tell(Account.release, ticket)

    def _notify(self, ticket: int, notification: Notification) -> None:
        if listener := self._listeners.get(ticket):
            listener(notification)


class LocalLink(Link):
    """In the coordinator's own process. It starts and closes the coordinator."""

    def __init__(self, coordinator: Coordinator) -> None:
        super().__init__()
        self._coordinator = coordinator
        self._account = Account(coordinator, self._notify)

    async def start(self) -> Sequence[RoutedModel]:
        return await self._coordinator.start()

    async def close(self) -> None:
        await self._coordinator.close()

    def tell(
        self, method: Callable[Concatenate[Account, P], None], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        method(self._account, *args, **kwargs)

    async def ask(
        self, method: Callable[Concatenate[Account, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return method(self._account, *args, **kwargs)

    async def wait_for(
        self,
        method: Callable[Concatenate[Account, P], Awaitable[T]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        return await method(self._account, *args, **kwargs)
