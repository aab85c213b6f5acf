"""Sharing out a pool's connections, so that calls which wait for a lock stop neither its holder nor other scopes."""

import asyncio
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Protocol
from weakref import WeakKeyDictionary, WeakSet

from memdb.concurrency.bridge import running_here
from memdb.concurrency.cancellation import POLL_SECONDS, check_cancelled, current_call
from memdb.concurrency.shares import Owner, Shares
from memdb.connections.bounds import ServerTimeoutError, how_to_set


class Transaction(Protocol):
    def in_transaction(self) -> bool: ...


# The transactions that each task or thread has opened, or lent to `using`. A context variable would not do: tasks that
# are started inside a transaction inherit it, and they may be the very ones that wait for its locks.
_transactions: WeakKeyDictionary[object, WeakSet[Transaction]] = WeakKeyDictionary()


def _caller() -> object:
    if running_here() and (task := asyncio.current_task()):
        return task
    call = current_call.get()
    return (call and call.task) or threading.current_thread()


def hold(transaction: Transaction) -> None:
    """Record that the calling task or thread holds this transaction, so that it may use reserved connections."""
    _transactions.setdefault(_caller(), WeakSet()).add(transaction)


def holds_a_transaction() -> bool:
    return any(transaction.in_transaction() for transaction in _transactions.get(_caller(), ()))


class Slots:
    """A count of connections, of which each scope may take its share."""

    def __init__(self, size: int, seconds: float) -> None:
        self._seconds = seconds
        self._lock = threading.Lock()
        self._shares: Shares[threading.Event] = Shares(size)

    def take(self, owner: Owner) -> Callable[[], None]:
        """Wait for a slot, and return what gives it back."""
        turn, give_back = threading.Event(), partial(self._give_back, owner)
        with self._lock:
            if self._shares.request(owner, turn):
                return give_back
        deadline = time.monotonic() + self._seconds
        try:
            while not turn.wait(POLL_SECONDS):
                check_cancelled()
                if time.monotonic() > deadline:
                    raise ServerTimeoutError(
                        f"Waited {self._seconds:g} s for a pooled connection, and all that this call may use of the "
                        f"{self._shares.size} stayed busy. End open transactions, or connect a larger Engine. "
                        + how_to_set("pool_timeout"),
                        self._seconds,
                    )
        except BaseException:
            with self._lock:
                was_waiting = self._shares.withdraw(owner, turn)
            if not was_waiting:
                give_back()
            raise
        return give_back

    def _give_back(self, owner: Owner) -> None:
        with self._lock:
            for turn in self._shares.release(owner):
                turn.set()
