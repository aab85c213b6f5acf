"""How export, restore, `doctor` and `optimize` reach what a kind keeps beside its records."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from memdb.connections.connection import Connection
from memdb.engine.catalog import Catalog


class Attachment(BaseModel):
    """What one line of an export carries for its kind. A kind's subclass declares the fields, each with a default."""

    model_config = ConfigDict(extra="forbid")


# The attachments of an export that are not empty, each with the key of its line's record, if it has one.
Attached = Iterable[tuple[str | None, Any]]


class Hooks:
    """These do nothing, which suits a kind that keeps only its records."""

    attachment: ClassVar[type[Attachment]] = Attachment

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

    def drift(self, connection: Connection, collection: int) -> str | None:
        """What disagrees with the collection's records, as a noun such as "queue of open nodes"."""
        return None

    def repair(self, connection: Connection, collection: int) -> None:
        """Put right what `drift` finds. The collection's lock is held exclusively."""
