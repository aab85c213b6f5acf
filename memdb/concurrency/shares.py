"""Sharing out a limited number of connections or threads, so that no tenant or user can take them all."""

import math
from collections import Counter
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")
# Whom a place is for, from the outermost group, such as a tenant and then its user.
Owner = tuple[Hashable, ...]

_SHARE = 2 / 3


def owner_of(scope: tuple[str, ...] | None) -> Owner:
    """A scope's own collections have a share beside those of the scopes below it. No scope has the empty name."""
    return (None,) if scope is None else (*scope, "")


class Shares(Generic[T]):
    """`size` places, and the queues for them. The caller holds a lock around each call.

    Each group may hold two thirds of what its siblings have left of their parent's share. So however many calls of
    one tenant wait for a lock, in however many scopes, places stay free for other tenants, and likewise for its users.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        # By each prefix of an owner. The empty one has the total.
        self.held: Counter[Owner] = Counter()
        self._queues: dict[Owner, dict[T, None]] = {}

    def request(self, owner: Owner, waiter: T) -> bool:
        """Take a place, or else queue for one. Returns whether it was taken."""
        if self._take(owner):
            return True
        self._queues.setdefault(owner, {})[waiter] = None
        return False

    def waiting(self, owner: Owner) -> list[T]:
        return list(self._queues.get(owner, ()))

    def withdraw(self, owner: Owner, waiter: T) -> bool:
        """Leave the queue. Returns False if the waiter was not in it."""
        queue = self._queues.get(owner, {})
        if waiter not in queue:
            return False
        del queue[waiter], self._queues[owner]
        if queue:
            self._queues[owner] = queue  # at the end, so that owners take turns
        return True

    def release(self, owner: Owner) -> list[T]:
        """Give a place back. Returns the waiters that now have one."""
        self.held -= Counter(_prefixes(owner))
        admitted = []
        while self.held[()] < self.size and (following := next(filter(self._take, self._queues), None)) is not None:
            admitted.append(next(iter(self._queues[following])))
            self.withdraw(following, admitted[-1])
        return admitted

    def _take(self, owner: Owner) -> bool:
        limit, parent_holds = self.size, self.held[()]
        for group in _prefixes(owner)[1:]:
            room = limit - (parent_holds - self.held[group])
            limit = room if room <= 1 else min(room - 1, math.ceil(room * _SHARE))
            parent_holds = self.held[group]
        if parent_holds >= limit:
            return False
        self.held.update(_prefixes(owner))
        return True


def _prefixes(owner: Owner) -> list[Owner]:
    return [owner[:length] for length in range(len(owner) + 1)]
