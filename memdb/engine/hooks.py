"""How writes, export, restore, `doctor` and `optimize` reach what a kind keeps beside its records."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple

from pydantic import BaseModel, ConfigDict

from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine.catalog import Catalog, Scope


class Attachment(BaseModel):
    """What one line of an export carries for its kind. A kind's subclass declares the fields, each with a default."""

    model_config = ConfigDict(extra="forbid")


# The attachments of an export that are not empty, each with the key of its line's record, if it has one.
Attached = Iterable[tuple[str | None, Any]]


class Ordering(NamedTuple):
    # The columns to sort by, and the type of each as a parameter. Together they tell any two rows apart.
    columns: dict[str, str]
    descending: bool = False
    # SQL that gives entry `e` and those columns. The collection's id is `(select id from collection)`.
    source: str = "memdb.entries e"


class Hooks:
    """These do nothing, which suits a kind that keeps only its records."""

    attachment: ClassVar[type[Attachment]] = Attachment
    # The order of an export's lines, if not by created_at.
    export_order: ClassVar[Ordering | None] = None

    def before_write(self, connection: Connection, collection: int, rows: list[str], *, replace: bool) -> None:
        """Runs before each batch of an add locks any entry, with its rows as JSON. A restore does not call it."""

    def with_write(self, connection: Connection, collection: int, keys: list[str]) -> None:
        """May `send` a statement that follows each batch in the same round trip. The keys are in the order given."""

    def after_write(self, connection: Connection, collection: int, ids: list[int]) -> None:
        """Runs after each batch of an add, with the ids of those written, in the order given."""

    def after_restored_batch(self, connection: Connection, collection: int, ids: list[int]) -> None:
        """The same for a restore. A kind that needs its attachments first leaves the work to `after_restore`."""
        self.after_write(connection, collection, ids)

    def before_change(
        self, connection: Connection, collection: int, ids: list[int]
    ) -> Callable[[Provider], None] | None:
        """Runs when an update or a delete has locked these entries. It may return a task for after the commit."""
        return None

    def export(self, connection: Connection, collection: int, keys: list[str]) -> dict[str, dict[str, Any]]:
        """The attachment's fields for each of these records that has any."""
        return {}

    def export_rest(self, connection: Connection, collection: int, last: dict[str, Any]) -> dict[str, Any]:
        """The last line's fields, with whatever belongs to no record added."""
        return last

    def before_restore(
        self, connection: Connection, catalog: Catalog, attached: Attached, *, replace: bool
    ) -> Callable[[str], bool] | None:
        """Runs before the records are written. It may return a test of which to write, given each as JSON."""
        return None

    def after_restore(self, connection: Connection, catalog: Catalog, attached: Attached) -> None:
        """Runs after the records are written, in the same transaction."""

    def sweep(self, connection: Connection, scope: Scope) -> int:
        """Delete what has expired in a scope and below, besides entries. Returns how many records that was."""
        return 0

    def drift(self, connection: Connection, collection: int) -> str | None:
        """What disagrees with the collection's records, as a noun such as "queue of open nodes"."""
        return None

    def repair(self, connection: Connection, collection: int) -> None:
        """Put right what `drift` finds. The collection's lock is held exclusively."""
