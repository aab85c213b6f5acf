"""Indexing a collection's words anew, with the newest analyzer and perhaps another language, while it is in use.

One transaction changes what writers use. The entries from before are then converted in batches, so a run that is killed
resumes. Until the last is done, a query is analyzed both ways, and so finds the entries of either.
"""

from functools import partial
from typing import Any

from memdb.arguments import Progress
from memdb.connections.connection import Connection
from memdb.engine import catalog as catalogs
from memdb.engine.catalog import NEWEST_ANALYZER, Catalog
from memdb.engine.reference import Reference
from memdb.engine.upkeep import packing, tasks
from memdb.errors import ConflictError, NotFoundError


def begin(ref: Reference[Any], language: str | None) -> Catalog:
    """Make writers use the newest analyzer, and `language` if given. Returns the catalog from then on."""
    ref.refuse_in_transaction("reindex")

    def switch(connection: Connection, catalog: Catalog) -> Catalog | None:
        if language is None:
            ref.check_language(catalog)
        connection.rows(
            "select 1 from memdb.begin_reindex(:collection::bigint, :language::text, :analyzer::int)",
            collection=catalog.id,
            language=catalog.language if language is None else catalogs.resolve_language(connection, language),
            analyzer=NEWEST_ANALYZER,
        )
        return catalogs.read_catalog(connection, ref.address)

    if (begun := ref.upkeep(switch)) is None:
        raise NotFoundError(f"There is no collection {ref.label} to reindex.")
    return begun


def finish(ref: Reference[Any], begun: Catalog, progress: Progress) -> None:
    """Convert the entries that remain. None does if the collection is cleared or dropped meanwhile."""
    done, total = 0, ref.provider.read(lambda c: remaining_entries(c, begun.id), primary=True) or 0
    while (converted := ref.write(partial(_convert_batch, ref, begun.language), exclusive=False)) is not None:
        done += converted
        progress("reindexing", done, max(done, total))
    # Every entry was rewritten, so searches would otherwise read as many dead postings as live ones.
    ref.provider.after_commit(partial(packing.pack_all, address=ref.address))
    ref.provider.after_commit(tasks.vacuum)


def _convert_batch(ref: Reference[Any], language: str, connection: Connection, catalog: Catalog) -> int | None:
    if catalog.language != language:
        raise ConflictError(f'Another reindex of {ref.label}, to "{catalog.language}", has taken over.')
    [(converted,)] = connection.rows("select memdb.reindex_batch(:collection::bigint)", collection=catalog.id)
    return None if converted is None else int(converted)


def remaining_entries(connection: Connection, collection: int) -> int | None:
    """How many entries an unfinished reindex has left. None if there is none."""
    rows = connection.rows(
        """select (select count(*) from memdb.entries where collection_id = :collection::bigint
                   and id <= remaining_through)
           from memdb.reindexing where collection_id = :collection::bigint limit 1""",
        collection=collection,
    )
    return int(rows[0][0]) if rows else None
