"""One collection, as one handle opened it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Generic

from memdb.concurrency.cancellation import pause
from memdb.connections.connection import Connection
from memdb.connections.long_calls import seconds_running
from memdb.connections.pool import Pool
from memdb.connections.provider import Provider, T
from memdb.connections.turns import lock_in_turns
from memdb.engine import catalog as catalogs
from memdb.engine.catalog import Address, Catalog, VectorSource
from memdb.engine.kind import Kind
from memdb.engine.vectors.choice import EmbedderChoice
from memdb.errors import ConflictError, InvalidInputError
from memdb.records import R

DEFAULT_LANGUAGE = "english"
# So that memory does not grow with the scopes visited. Reading a catalog again takes one short statement.
_MOST_REMEMBERED = 1000
_CREATING_ATTEMPTS = 30


class StaleCatalog(ConflictError):
    """The collection was cleared, dropped or changed after an operation had read its catalog."""


@dataclass(frozen=True)
class Reference(Generic[R]):
    provider: Provider
    kind: Kind[R]
    address: Address
    choice: EmbedderChoice
    language: str | None
    # The zone in which a query's days are read.
    timezone: tzinfo
    # For a collection that does not exist yet.
    analyzer: int = catalogs.NEWEST_ANALYZER

    @property
    def label(self) -> str:
        return str(self.address)

    def remembered(self) -> Catalog | None:
        """The catalog as it was last read, which may be stale."""
        return self.provider.catalogs.get(self.address)

    def refresh(self, *, primary: bool = False) -> Catalog | None:
        catalog = self.provider.read(lambda c: catalogs.read_catalog(c, self.address), primary=primary)
        if catalog is None:
            self.provider.catalogs.pop(self.address, None)
        else:
            self.remember(catalog)
        return catalog

    def remember(self, catalog: Catalog) -> None:
        if len(self.provider.catalogs) >= _MOST_REMEMBERED:
            self.provider.catalogs.clear()
        self.provider.catalogs[self.address] = catalog

    def lock(self, connection: Connection, *, exclusive: bool) -> Catalog | None:
        exclusive = exclusive or self.kind.single_writer
        return catalogs.lock_collection(connection, self.address, exclusive=exclusive, call_seconds=seconds_running())

    def lock_or_create(self, connection: Connection, source: VectorSource | None, *, exclusive: bool) -> Catalog:
        created = False
        for attempt in range(_CREATING_ATTEMPTS):
            if (catalog := self.lock(connection, exclusive=exclusive)) is not None:
                self.check_language(catalog)
                return replace(catalog, created=True) if created else catalog
            # On Citus, a collection that another writer has created shows on its worker a moment after its name does.
            if attempt > 1:
                pause(0.01 * attempt)
            language = catalogs.resolve_language(connection, self.language or DEFAULT_LANGUAGE)
            created = catalogs.create_collection(connection, self.address, language, self.analyzer, source)
        raise ConflictError(f"{self.label} is still being created by another transaction. Run this again.")

    def write(self, change: Callable[[Connection, Catalog], T], *, exclusive: bool) -> T | None:
        """Run a change in one transaction, under the collection's lock. None if there is no such collection."""

        def locked(connection: Connection) -> T | None:
            catalog = self.lock(connection, exclusive=exclusive)
            return None if catalog is None else change(connection, catalog)

        return self.provider.write(locked, self.address.scope)

    def lock_for_upkeep(self, connection: Connection) -> Catalog | None:
        """The exclusive lock, waited for so that writers go on while an open transaction holds the collection."""
        assert isinstance(self.provider, Pool)
        seconds = self.provider.bounds.lock_timeout
        return lock_in_turns(connection, seconds, lambda: self.lock(connection, exclusive=True))

    def upkeep(self, change: Callable[[Connection, Catalog], T]) -> T | None:
        """`write`, under `lock_for_upkeep`."""

        def locked(connection: Connection) -> T | None:
            catalog = self.lock_for_upkeep(connection)
            return None if catalog is None else change(connection, catalog)

        return self.provider.write(locked, self.address.scope)

    def refuse_in_transaction(self, verb: str) -> None:
        if self.provider.joined:
            raise InvalidInputError(
                f"{verb}() runs transactions of its own. Call it outside transaction() and using()."
            )

    def check_language(self, catalog: Catalog) -> None:
        stored = catalog.language.replace('"', "").lower()
        if self.language is not None and self.language not in {stored, stored.rpartition(".")[2]}:
            raise InvalidInputError(
                f'{self.label} is indexed in "{catalog.language}", but was opened with language="{self.language}". '
                f"Leave language out, or run: memdb reindex {self.address.arguments} --language {self.language}"
            )
