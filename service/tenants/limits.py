"""What requests in flight hold of the server, exactly over all its processes."""

from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple, Self

from dragoman.model.backends.options import MEGABYTE
from dragoman.service.concurrency import Cancellation
from dragoman.service.errors import TranslationError
from dragoman.service.fairness import has_room
from dragoman.service.processes.counters import HELD, SharedCounters
from dragoman.service.registry.leases import Leases
from dragoman.service.settings import Settings
from dragoman.service.tenants.keys import Keys
from dragoman.service.tenants.usage import Quotas

# What requests share while their key is still to come in their body.
KEYLESS_REQUESTS = 128
KEYLESS_BODIES = 3  # Of the largest size.
_KEYLESS_PLACES, _KEYLESS_BYTES = (f"{HELD}keyless requests",), (f"{HELD}keyless bytes",)


class Caller(NamedTuple):
    """Whose a request is."""

    tenant: str = ""
    is_job: bool = False  # Jobs are few, take no room from live requests, and give way to them.
    is_low: bool = False  # A request of low priority gives way too, and has room of its own.


class SharedLimit:
    """A limit on one thing, which tenants share by the rule of `has_room`."""

    def __init__(self, counters: SharedCounters, thing: str, limit: int, refusal: str) -> None:
        self._counters = counters
        self._total, self._by_tenant = (f"{HELD}{thing}",), f"{HELD}{thing} by tenant"
        self._limit = limit
        self._refusal = refusal

    def check(self, tenant: str, wanted: int) -> None:
        """Raises `overloaded` unless the tenant may take this much more."""
        if not self._fits(tenant, wanted, 0, 0):
            raise TranslationError("overloaded", self._refusal)

    def take(self, tenant: str, amount: int, in_place_of: int = 0) -> None:
        """Takes `amount`, in place of what the request held before, or raises `overloaded`."""
        names = self._total, (self._by_tenant, tenant)
        fits = partial(self._fits, tenant, amount, in_place_of)
        if not self._counters.claim(names, amount - in_place_of, fits):
            raise TranslationError("overloaded", self._refusal)

    def give_back(self, tenant: str, amount: int) -> None:
        self._counters.add(self._total, -amount)
        self._counters.add((self._by_tenant, tenant), -amount)

    def _fits(self, tenant: str, wanted: int, held_before: int, claimed: int) -> bool:
        own = held_before + claimed  # Which the totals include.
        if self._counters.total(self._total) - own + wanted <= self._limit:
            return True
        held = {name: int(n) for (name,), n in self._counters.totals(self._by_tenant).items()}
        held[tenant] = held.get(tenant, 0) - own
        return has_room({name: n for name, n in held.items() if n}, tenant, wanted, self._limit)


class ServerLimits:
    """One process's way to all that requests can take."""

    def __init__(self, settings: Settings, counters: SharedCounters, keys: Keys | None) -> None:
        def limit(thing: str, most: int, too_much: str) -> SharedLimit:
            return SharedLimit(counters, thing, most, f"Too {too_much} in flight; try again.")

        self.requests = limit("requests", settings.max_requests_in_flight, "many requests are")
        self.bytes = limit("bytes", settings.max_mb_in_flight * MEGABYTE, "much text is")
        self.sentences = limit("sentences", settings.max_sentences_in_flight, "many sentences are")
        self._low_sentences = limit(
            "low sentences", settings.max_sentences_in_flight, "many sentences of low priority are"
        )
        self.quotas = Quotas(counters, keys)
        self.leases = Leases(counters)

    def sentences_of(self, caller: Caller) -> SharedLimit:
        """Returns the limit that this caller's sentences count towards."""
        return self._low_sentences if caller.is_low else self.sentences


class Permit:
    """What a request has taken. However its block ends, all of it is given back."""

    def __init__(self, limits: ServerLimits, caller: Caller, whole: "Permit | None" = None) -> None:
        """`whole` is the permit of a larger request, which takes over the usage of this part."""
        self._limits = limits
        self._caller = caller
        self._whole = whole
        self._has_place = self._is_counted = False
        self._bytes = self._sentences = self._characters = 0
        self._models: Collection[str] = ()

    @property
    def characters(self) -> int:
        """Those of the quota that it has taken, and that are not yet counted."""
        return self._characters

    def take_body(self, size: int, declared: int = 0) -> None:
        """Takes a place and `size` bytes in all, unless the `declared` ones would not fit."""
        limits, tenant = self._limits, self._caller.tenant
        if not self._has_place:
            limits.requests.take(tenant, 1)
            self._has_place = True
        if declared > size:
            limits.bytes.check(tenant, declared)
        limits.bytes.take(tenant, size, in_place_of=self._bytes)
        self._bytes = size

    def take_work(self, sentences: int, characters: int, models: Collection[str]) -> bool:
        """Takes quota, room for the sentences and leases. Returns whether all models are loaded."""
        limits, tenant = self._limits, self._caller.tenant
        limits.quotas.take(tenant, characters)
        self._characters = characters
        if not self._caller.is_job:
            limits.sentences_of(self._caller).take(tenant, sentences)
            self._sentences = sentences
        self._models = models
        are_loaded = [limits.leases.take(model) for model in models]
        return all(are_loaded)

    def lower_characters(self, characters: int) -> None:
        """Gives back the quota that it has taken beyond these characters."""
        self._limits.quotas.give_back(self._caller.tenant, self._characters - characters)
        self._characters = characters

    def count_usage(self) -> None:
        """Counts the request and its characters as used, once however often it is called.

        A job is counted only when its result is stored.
        """
        if self._whole:
            self._whole._characters += self._characters
            self._characters = 0
        elif not (self._is_counted or self._caller.is_job):
            self._limits.quotas.count(self._caller.tenant, self._characters)
            self._limits.quotas.give_back(self._caller.tenant, self._characters)
            self._is_counted, self._characters = True, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        limits, tenant = self._limits, self._caller.tenant
        if self._has_place:
            limits.requests.give_back(tenant, 1)
            limits.bytes.give_back(tenant, self._bytes)
        if self._sentences:
            limits.sentences_of(self._caller).give_back(tenant, self._sentences)
        if self._characters:
            limits.quotas.give_back(tenant, self._characters)
        for model in self._models:
            limits.leases.give_back(model)


class KeylessBodies:
    """The requests of this process whose key is still to come in their body.

    A newcomer is never refused, or slow clients without a key could keep out all with one. The
    oldest request goes instead or, for want of bytes, the largest.
    """

    def __init__(
        self, settings: Settings, counters: SharedCounters, ask_others: Callable[[], None]
    ) -> None:
        """`ask_others` has the other HTTP processes call `make_room`."""
        self._counters = counters
        self._ask_others = ask_others
        self._most_bytes = KEYLESS_BODIES * settings.max_upload_bytes()
        self._sizes: dict[Cancellation, int] = {}  # Oldest first.

    def hold(self, request: Cancellation, size: int) -> None:
        """Notes that the request now has `size` bytes, and makes room for it."""
        self._counters.add(_KEYLESS_PLACES, request not in self._sizes)
        self._counters.add(_KEYLESS_BYTES, size - self._sizes.get(request, 0))
        self._sizes[request] = size
        if not self.make_room(spared=request):
            self._ask_others()

    def release(self, request: Cancellation) -> None:
        if request in self._sizes:
            self._counters.add(_KEYLESS_PLACES, -1)
            self._counters.add(_KEYLESS_BYTES, -self._sizes.pop(request))

    def make_room(self, spared: Cancellation | None = None) -> bool:
        """Ends requests while a limit is passed, and returns whether none is passed any more.

        For its own newcomer, a process does so only while it holds the most.
        """
        for name, limit in (_KEYLESS_PLACES, KEYLESS_REQUESTS), (_KEYLESS_BYTES, self._most_bytes):
            while self._counters.total(name) > limit:
                most = max(file.get(name) for file in self._counters.files)
                others = [request for request in self._sizes if request is not spared]
                if not others or (spared and self._counters.own.get(name) < most):
                    return False
                largest = max(others, key=self._sizes.__getitem__)
                self._evict(largest if name is _KEYLESS_BYTES else others[0])
        return True

    def _evict(self, request: Cancellation) -> None:
        self.release(request)
        message = "Too many requests have yet to show a key; try again, or send it in the address."
        request.cancel(TranslationError("overloaded", message))
