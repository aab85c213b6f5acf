"""`connect`, and the handles that give collections."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import date
from typing import TYPE_CHECKING, Any, Self, TypeVar

from sqlalchemy import URL, Connection, Engine
from sqlalchemy.orm import Session

from memdb import settings
from memdb.admin.diagnosis import Finding, diagnose
from memdb.admin.schema import Confirm, migrate_pool
from memdb.collection import Collection
from memdb.connections import requirements
from memdb.connections.joined import OwnTransaction, borrow, in_own_thread
from memdb.connections.pool import Pool
from memdb.connections.provider import Provider
from memdb.embedded import default_server
from memdb.engine.catalog import Address, list_collections
from memdb.engine.vectors.choice import EmbedderArgument, EmbedderChoice
from memdb.errors import InvalidInputError
from memdb.kinds import parse_label
from memdb.kinds.experiences.collection import Experiences
from memdb.kinds.knowledge.collection import Knowledge
from memdb.kinds.search_space.collection import Nodes
from memdb.kinds.skills.collection import Skills
from memdb.kinds.texts.collection import Texts
from memdb.records import CollectionInfo
from memdb.reports.report import Report, read_report

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession

C = TypeVar("C", bound=Collection[Any])


class Handle:
    """Gives collections. Each is created by its first write, and then remembers its embedder and language."""

    def __init__(self, provider: Provider, choice: EmbedderChoice) -> None:
        self._provider = provider
        self._choice = choice

    def texts(self, name: str = "default", *, embedder: EmbedderArgument = ..., language: str | None = None) -> Texts:
        return self._open(Texts, name, embedder, language)

    def experiences(
        self, name: str = "default", *, embedder: EmbedderArgument = ..., language: str | None = None
    ) -> Experiences:
        return self._open(Experiences, name, embedder, language)

    def skills(self, name: str = "default", *, embedder: EmbedderArgument = ..., language: str | None = None) -> Skills:
        return self._open(Skills, name, embedder, language)

    def search_space(
        self, name: str = "default", *, embedder: EmbedderArgument = ..., language: str | None = None
    ) -> Nodes:
        return self._open(Nodes, name, embedder, language)

    def knowledge(
        self, name: str = "default", *, embedder: EmbedderArgument = ..., language: str | None = None
    ) -> Knowledge:
        return self._open(Knowledge, name, embedder, language)

    def collection(
        self, label: str, *, embedder: EmbedderArgument = ..., language: str | None = None
    ) -> Collection[Any]:
        """The collection that "KIND/NAME" stands for; "KIND" alone is that kind's default one."""
        return self._open(*parse_label(label), embedder, language)

    def _open(self, collection: type[C], name: str, embedder: EmbedderArgument, language: str | None) -> C:
        return collection(self._provider, name, EmbedderChoice.of(embedder, self._choice), language)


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

    @property
    def url(self) -> str:
        """Where it is connected, without the password or options."""
        return str(self._pool)

    def migrate(self, to: str | None = None, *, confirm: Confirm | None = None) -> tuple[str, str]:
        """Bring memdb's schema up to date, or to the revision `to`. Returns the revisions before and after.

        `confirm` is told the collections that a downgrade would destroy, and raises to keep them.
        """
        return migrate_pool(self._pool, to, confirm)

    def check_schema(self) -> str:
        """Raise `SchemaError` unless this release works on the schema as it is. Returns its state, in words."""
        with self._pool.unchecked() as connection:
            requirements.check_server(connection)
            return requirements.check_schema(connection)

    def doctor(self) -> list[Finding]:
        """Check the server, the schema, the rights and the indexes. It changes nothing."""
        return list(diagnose(self._pool))

    def report(self, collection: str | None = None, *, since: date | None = None) -> Report:
        """The figures of every collection, or of "KIND/NAME". `since` leaves out experiences before that UTC day."""
        found = None if collection is None else parse_label(collection)
        return read_report(self._pool, found and Address(found[0].kind.name, found[1]), since)

    def collections(self) -> list[CollectionInfo]:
        """Every collection, by kind and name."""
        return self._pool.read(list_collections)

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
