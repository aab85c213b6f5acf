"""The writes that act on records which are there already: `update`, `delete`, `clear` and `drop`."""

from collections.abc import Callable
from typing import Any

from memdb.arguments import Keys, Where
from memdb.connections.connection import Connection
from memdb.connections.provider import Provider
from memdb.engine import catalog as catalogs
from memdb.engine import expiry, reads, values
from memdb.engine.catalog import Catalog
from memdb.engine.filters import compile_filter
from memdb.engine.reference import Reference
from memdb.engine.upkeep import tasks, vector_index
from memdb.engine.writing import entries
from memdb.errors import InvalidInputError

# Given the collection's id and the ids of locked entries, it returns how many it changed.
Change = Callable[[Connection, int, list[int]], int]


def change_selected(ref: Reference[Any], keys: Keys | None, where: Where | None, change: Change) -> int:
    """Lock the entries that have one of the keys and pass the filter, and change them."""
    compiled = compile_filter(ref.kind, where)
    if compiled is None and (keys is None or where is not None):
        raise InvalidInputError("Give keys, or a where filter that is not empty. To remove everything, use clear().")
    listed = values.clean_keys(keys)
    if listed == []:
        return 0

    def locked(connection: Connection, catalog: Catalog) -> tuple[Catalog, int, Callable[[Provider], None] | None]:
        ids = entries.lock_entries(connection, catalog.id, listed, compiled)
        task = ref.kind.hooks.before_change(connection, catalog.id, ids) if ids else None
        return catalog, change(connection, catalog.id, ids), task

    if (done := ref.write(locked, exclusive=False)) is None:
        return 0
    catalog, changed, task = done
    if task is not None:
        ref.provider.after_commit(task)
    expiry.sweep_after_write(ref.provider, ref.address, catalog, changed)
    return changed


def remove_all(ref: Reference[Any], *, keep_collection: bool) -> int:
    def locked(connection: Connection, catalog: Catalog) -> int:
        if not ref.provider.joined:
            vector_index.lift_time_limits(connection)
        records = reads.count_entries(connection, ref.address, None) if catalog.has_expired else catalog.entries
        # Replacing the collection with an empty one is far quicker than taking each entry out of the indexes.
        catalogs.drop_collection(connection, catalog.id)
        if keep_collection:
            catalogs.create_collection(
                connection, ref.address, catalog.language, catalogs.NEWEST_ANALYZER, catalog.source
            )
        return records

    removed = ref.write(locked, exclusive=True)
    if removed is not None:
        ref.provider.after_commit(tasks.drop_retired_tables)
    return removed or 0
