"""`feedback`, `usage` and `unlearn`."""

from typing import Any

import numpy as np

from memdb.arguments import Keys, Where
from memdb.connections.connection import Connection
from memdb.connections.long_calls import long_call
from memdb.engine import values
from memdb.engine.catalog import COLLECTION_ID, Catalog
from memdb.engine.kind import LIVE
from memdb.engine.learning import queries
from memdb.engine.reference import Reference, StaleCatalog
from memdb.engine.writing.selecting import change_selected
from memdb.errors import InvalidInputError, NotFoundError
from memdb.records import Usage
from memdb.retrying import after, retry

_ATTEMPTS = 5


@long_call()
def give_feedback(ref: Reference[Any], keys: list[str], helped: bool, query: str | None) -> None:
    if not isinstance(helped, bool | np.bool_):
        raise values.wrong_type("helped", "True or False", helped)
    text = None if query is None else queries.kept_form(query)

    def attempt(number: int) -> None:
        used, vector = None, None
        if helped and text:
            used = (ref.remembered() if number == 1 else None) or ref.refresh(primary=True)
            vector = queries.vector_of(ref, used, text)

        def count(connection: Connection) -> None:
            if (catalog := ref.lock(connection, exclusive=False)) is None:
                raise _unknown(ref, keys)
            if helped and text and (used is None or used.identity != catalog.identity):
                raise StaleCatalog(f"The embedder of {ref.label} kept changing during this feedback. Give it again.")
            ids = _count_uses(connection, ref, catalog, keys, helped)
            if text and helped:
                queries.keep(connection, catalog, [(id_, text, vector) for id_ in ids])
            elif text:
                queries.drop(connection, catalog.id, ids, text)

        ref.provider.write(count, ref.address.scope)

    if keys:
        retry(attempt, after(StaleCatalog, attempts=_ATTEMPTS))


def _count_uses(
    connection: Connection, ref: Reference[Any], catalog: Catalog, keys: list[str], helped: bool
) -> list[int]:
    """Lock the entries, in key order as every writer does, and count a use of each. Returns their ids."""
    found = connection.rows(
        f"""with locked as materialized (
              select key, id from memdb.entries e where collection_id = :collection::bigint
              and key = any (:keys::text[]) and {LIVE} order by key for no key update
            ), counted as (
              insert into memdb.feedback as f (collection_id, entry_id, helped, failed, used_at)
              select :collection::bigint, id, :helped::int, 1 - :helped::int, statement_timestamp() from locked
              on conflict (collection_id, entry_id) do update
              set helped = f.helped + excluded.helped, failed = f.failed + excluded.failed, used_at = excluded.used_at)
            select key, id from locked""",
        collection=catalog.id,
        keys=keys,
        helped=int(helped),
    )
    ids = {row[0]: row[1] for row in found}
    if missing := [key for key in keys if key not in ids]:
        raise _unknown(ref, missing)
    return list(ids.values())


def _unknown(ref: Reference[Any], keys: list[str]) -> NotFoundError:
    more = f" (nor {len(keys) - 1:,} more of the keys)" if len(keys) > 1 else ""
    return NotFoundError(f"There is no record {keys[0]!r} in {ref.label}{more}. Nothing was counted.")


def read_usage(connection: Connection, ref: Reference[Any], key: str) -> Usage:
    rows = connection.rows(
        f"""select coalesce(helped, 0), coalesce(failed, 0), array(
              select text from memdb.kept_queries where (collection_id, entry_id) = (e.collection_id, e.id)
              order by kept_at)
            from memdb.entries e left join lateral (
              select * from memdb.feedback where (collection_id, entry_id) = (e.collection_id, e.id) offset 0) f on true
            where e.collection_id = {COLLECTION_ID} and e.key = :key::text and {LIVE}""",
        **ref.address.lookup,
        key=key,
    )
    if not rows:
        raise NotFoundError(f"There is no record {key!r} in {ref.label}.")
    [(helped, failed, kept)] = rows
    return Usage(helped=helped, failed=failed, utility=(helped + 1) / (helped + failed + 2), queries=kept)


def unlearn(ref: Reference[Any], keys: Keys | None, where: Where | None, query: str | None) -> int:
    if where == {} or (keys is None and where is None and query is None):
        raise InvalidInputError(
            "Give keys, a where filter that is not empty, or a query. "
            'To unlearn everything, pass where={"key": {"$exists": True}}.'
        )
    if query is None:
        return change_selected(ref, keys, where, forget)
    text = queries.kept_form(query)
    if keys is None and where is None:
        keys = ref.provider.read(lambda connection: queries.keys_keeping(connection, ref.address, text), primary=True)
    return change_selected(ref, keys, where, lambda c, collection, ids: queries.drop(c, collection, ids, text))


def forget(connection: Connection, collection: int, ids: list[int]) -> int:
    """Remove the counts and kept queries of locked entries. Returns how many had any."""
    [(forgotten,)] = connection.rows(
        """with gone as (
             delete from memdb.feedback where collection_id = :collection::bigint and entry_id = any (:ids::bigint[])
             returning 1)
           select count(*) from gone""",
        collection=collection,
        ids=ids,
    )
    return int(forgotten)
