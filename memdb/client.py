"""`connect`, and the handles that give collections."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Self

from sqlalchemy import URL, Connection, Engine
from sqlalchemy.orm import Session

from memdb import settings
from memdb.connections.joined import OwnTransaction, borrow, in_own_thread
from memdb.connections.pool import Pool
from memdb.connections.provider import Provider
from memdb.embedded import default_server
from memdb.engine.catalog import list_collections
from memdb.engine.vectors.choice import EmbedderArgument, EmbedderChoice
from memdb.errors import InvalidInputError
from memdb.kinds.experiences.collection import Experiences
from memdb.kinds.knowledge.collection import Knowledge
from memdb.kinds.search_space.collection import Nodes
from memdb.kinds.skills.collection import Skills
from memdb.kinds.texts.collection import Texts
from memdb.records import CollectionInfo

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession


class Handle:
    """Gives collections. Each is created by its first write, and then remembers its embedder and language."""

    def __init__(self, provider: Provider, choice: EmbedderChoice) -> None:
        self._provider = provider
        self._choice = choice

    def texts(self, name: str = "default", *, embedder: EmbedderArgument = ..., language: str | None = None) -> Texts:
        return Texts(self._provider, name, EmbedderChoice.of(embedder, self._choice), language)

    def experiences(
        self, name: str = "default", *, embedder: EmbedderArgument = ..., language: str | None = None
    ) -> Experiences:
        return Experiences(self._provider, name, EmbedderChoice.of(embedder, self._choice), language)

    def skills(self, name: str = "default", *, embedder: EmbedderArgument = ..., language: str | None = None) -> Skills:
        return Skills(self._provider, name, EmbedderChoice.of(embedder, self._choice), language)

    def search_space(
        self, name: str = "default", *, embedder: EmbedderArgument = ..., language: str | None = None
    ) -> Nodes:
        return Nodes(self._provider, name, EmbedderChoice.of(embedder, self._choice), language)

    def knowledge(
        self, name: str = "default", *, embedder: EmbedderArgument = ..., language: str | None = None
    ) -> Knowledge:
        return Knowledge(self._provider, name, EmbedderChoice.of(embedder, self._choice), language)


class Database(Handle):
    """A pool of connections to one database, safe to share between threads. `connect` makes one."""

    def __init__(self, pool: Pool, choice: EmbedderChoice) -> None:
        super().__init__(pool, choice)
        self._pool = pool

    def __repr__(self) -> str:
        return f"<Database {self._pool}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close memdb's own connections. An Engine that was passed in, and the embedded server, stay up."""
        self._pool.close()

    def migrate(self) -> None:
        """Create memdb's schema, or bring it up to date."""
        self._pool.migrate()

    def collections(self) -> list[CollectionInfo]:
        """Every collection, by kind and name."""
        rows = self._pool.read(list_collections)
        return [CollectionInfo(**dict(zip(CollectionInfo.model_fields, row, strict=True))) for row in rows]

    @contextmanager
    def transaction(self) -> Iterator[Handle]:
        """Collections whose writes are committed together when the block ends, or not at all if it raises."""
        with self._pool.transaction() as connection:
            provider = OwnTransaction(connection)
            try:
                yield Handle(provider, self._choice)
            finally:
                provider.end()
        for task in provider.upkeep:
            self._pool.after_commit(task)

    @asynccontextmanager
    async def atransaction(self) -> AsyncIterator[Handle]:
        """`transaction`, for `async with`."""
        transaction = self.transaction()
        opened: list[Handle] = []
        try:
            await in_own_thread(lambda: opened.append(transaction.__enter__()))
            yield opened[0]
        except BaseException as error:
            if opened:
                failure = (type(error), error, error.__traceback__)
                await in_own_thread(lambda: transaction.__exit__(*failure))
            raise
        await in_own_thread(lambda: transaction.__exit__(None, None, None))

    def using(self, connection: "Connection | Session | AsyncConnection | AsyncSession") -> Handle:
        """Collections that join the caller's own transaction, through a savepoint. memdb never commits it."""
        return Handle(borrow(connection), self._choice)


def connect(
    url: str | URL | Engine | None = None,
    *,
    embedder: EmbedderArgument = ...,
    read_url: str | URL | Engine | None = None,
) -> Database:
    """The database at `url`, else at `MEMDB_URL`, else on the embedded server. The first verb opens a connection.

    `embedder` is the default for its collections. With `read_url`, reads outside a transaction go to that replica.
    """
    choice = EmbedderChoice.of(embedder)
    source = settings.configured_url() if url is None else url
    if source is None and not settings.embedded_allowed():
        raise InvalidInputError("MEMDB_EMBEDDED=0 forbids the embedded server. Pass a database URL, or set MEMDB_URL.")
    if source is None and read_url is not None:
        raise InvalidInputError("read_url needs the primary's URL too: the embedded server has no replica.")
    replica = None if read_url is None else Pool(read_url)
    return Database(Pool(default_server() if source is None else source, replica), choice)
