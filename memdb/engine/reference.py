"""One collection, as one handle sees it."""

from dataclasses import dataclass
from typing import Generic

from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine import catalog as catalogs
from memdb.engine.catalog import Catalog, VectorSource
from memdb.engine.kind import Kind
from memdb.engine.vectors.choice import EmbedderChoice
from memdb.errors import InvalidInputError
from memdb.records import R

DEFAULT_LANGUAGE = "english"


@dataclass(frozen=True)
class Scope(Generic[R]):
    provider: Provider
    kind: Kind[R]
    name: str
    choice: EmbedderChoice
    language: str | None

    @property
    def label(self) -> str:
        return f"{self.kind.name}/{self.name}"

    def remembered(self) -> Catalog | None:
        """The catalog as it was last read, which may be stale."""
        return self.provider.catalogs.get((self.kind.name, self.name))

    def refresh(self, *, primary: bool = False) -> Catalog | None:
        catalog = self.provider.read(lambda c: catalogs.read_catalog(c, self.kind.name, self.name), primary=primary)
        if catalog is None:
            self.provider.catalogs.pop((self.kind.name, self.name), None)
        else:
            self.provider.catalogs[self.kind.name, self.name] = catalog
        return catalog

    def lock(self, connection: Connection, *, exclusive: bool) -> Catalog | None:
        return catalogs.lock_collection(connection, self.kind.name, self.name, exclusive=exclusive)

    def lock_or_create(self, connection: Connection, source: VectorSource | None, *, exclusive: bool) -> Catalog:
        while (catalog := self.lock(connection, exclusive=exclusive)) is None:
            language = catalogs.resolve_language(connection, self.language or DEFAULT_LANGUAGE)
            catalogs.create_collection(connection, self.kind.name, self.name, language, source)
        self.check_language(catalog)
        return catalog

    def check_language(self, catalog: Catalog) -> None:
        stored = catalog.language.replace('"', "").lower()
        if self.language is not None and self.language not in {stored, stored.rpartition(".")[2]}:
            raise InvalidInputError(
                f'{self.label} is indexed in "{catalog.language}", but was opened with language="{self.language}". '
                "Leave language out, or export the collection and add it to a new one."
            )
