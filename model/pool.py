"""Hands out table rows and K/V slots."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from dragoman.model.spec import Ints


class SlotClaim(NamedTuple):
    """How many numbers a user waits to reserve, and what for."""

    size: int
    purpose: Hashable


class Pool:
    """Hands out the numbers below `size`.

    The last returned go out first, so untouched memory stays untouched.
    """

    def __init__(self, size: int) -> None:
        self._numbers = np.arange(size, dtype=np.int32)
        self.taken = 0
        self.unreserved = size  # Its users lower this by the most that they may come to take.
        self.claims: dict[PoolAccount, SlotClaim] = {}  # Oldest first.

    @property
    def free(self) -> int:
        return len(self._numbers) - self.taken

    def take(self, count: int) -> Ints:
        if count > self.free:  # A short answer would spoil the pool for all who share it.
            raise MemoryError(f"{count} numbers are wanted of a pool that has {self.free} left")
        numbers = self._numbers[self.taken : self.taken + count].copy()
        self.taken += count
        return numbers

    def give_back(self, numbers: Ints) -> None:
        self.taken -= numbers.size
        self._numbers[self.taken : self.taken + numbers.size] = numbers.ravel()


class PoolAccount:
    """Counts what one user has taken of a pool that others may draw on too."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.taken = 0

    @property
    def available(self) -> int:
        """What this user may reserve: all that is unreserved, less others' older claims."""
        count = self.pool.unreserved
        for account, claim in self.pool.claims.items():
            if account is self:
                break
            count -= claim.size
        return max(count, 0)

    def claim(self, claim: SlotClaim | None) -> None:
        """Sets or drops this user's claim. Repeating a claim keeps its age."""
        if claim != self.pool.claims.get(self):
            self.pool.claims.pop(self, None)
            if claim:
                self.pool.claims[self] = claim

    def take(self, count: int) -> Ints:
        numbers = self.pool.take(count)
        self.taken += count
        return numbers

    def give_back(self, numbers: Ints) -> None:
        self.taken -= numbers.size
        self.pool.give_back(numbers)
