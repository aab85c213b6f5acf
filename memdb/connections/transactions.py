"""A `with` block whose writes stand or fall together: a transaction of memdb's own, or a savepoint in an open one."""

from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress

from memdb.concurrency.cancellation import Cancelled, current_call, shielded
from memdb.concurrency.shares import owner_of
from memdb.concurrency.threads import in_thread, to_the_end
from memdb.connections import failures
from memdb.connections.joined import Joined, OwnTransaction
from memdb.connections.pool import Pool
from memdb.connections.provider import Provider
from memdb.errors import MemdbError


@contextmanager
def transaction(outer: Provider, scope: tuple[str, ...]) -> Iterator[Provider]:
    if isinstance(outer, Joined):
        with _savepoint(outer):
            yield outer
        return
    assert isinstance(outer, Pool)
    with outer.transaction(scope) as connection:
        provider = OwnTransaction(connection, outer.bounds)
        try:
            yield provider
        finally:
            provider.end()
    for task in provider.upkeep:
        outer.after_commit(task)


@contextmanager
def _savepoint(outer: Joined) -> Iterator[None]:
    opened = ExitStack()
    with failures.translated():
        outer.directly(lambda connection: opened.enter_context(connection.atomic()))
    try:
        yield
        with failures.translated():
            outer.directly(lambda _: opened.close())
    except BaseException as error:
        failure = (type(error), error, error.__traceback__)
        uncancelled = current_call.set(None)
        try:
            with suppress(MemdbError):  # the whole transaction has ended, and the caller's own error says more
                outer.directly(lambda _: opened.__exit__(*failure))
        finally:
            current_call.reset(uncancelled)
        raise


@asynccontextmanager
async def atransaction(outer: Provider, scope: tuple[str, ...]) -> AsyncIterator[Provider]:
    block = transaction(outer, scope)
    opened: list[Provider] = []

    def enter() -> None:
        provider = block.__enter__()
        try:
            with shielded():
                opened.append(provider)
        except Cancelled as error:
            # The task was cancelled while the transaction began, so nothing else would end it.
            block.__exit__(Cancelled, error, error.__traceback__)

    try:
        # A savepoint is awaited even after a cancellation: a late rollback would undo the caller's next statements.
        await (to_the_end(enter) if outer.joined else in_thread(enter, outer.lane("transaction"), *owner_of(scope)))
        yield opened[0]
    except BaseException as error:
        if opened:
            failure = (type(error), error, error.__traceback__)
            await to_the_end(lambda: block.__exit__(*failure))
        raise
    await to_the_end(lambda: block.__exit__(None, None, None))
