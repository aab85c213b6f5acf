"""Which experiences `reflect` has yet to read, and which of them may share a prompt."""

import itertools
from typing import Any

from memdb.connections.connection import Connection
from memdb.engine.catalog import COLLECTION_ID, Address, Catalog
from memdb.engine.hooks import Attached, Attachment, Hooks
from memdb.engine.kind import LIVE
from memdb.engine.reads import ENTRIES_BY_KEY
from memdb.kinds.experiences.lessons import ORIGIN
from memdb.records import Experience

# New experiences in one prompt. With those beside them, each has about 250 tokens of a window of 4,096.
BATCH = 6
_RESTORE_BATCH = 1000
# A batch is chosen among this many of the oldest, so that it costs no more in a long backlog.
_LOOKED_AT = 1000
# SQL for the oldest `:most` unread experiences, of the ids `:among` or of all. One row has all that are identical.
# `audience` is what `audience_of` gives.
_UNREAD = f"""
    select tag, audience, min(id) first, array_agg(key order by id desc) keys from (
      select e.id, e.key, e.text_hash, k.tag, k.exp_type, k.score, memdb.text_hash(k.resp) answer,
        case when jsonb_typeof(e.metadata -> '{ORIGIN}') = 'object'
          then e.metadata #- '{{{ORIGIN},call}}' #- '{{{ORIGIN},form}}' else '{{}}' end audience
      from (select * from memdb.experiences where collection_id = {COLLECTION_ID}
            and not reflected and exp_type <> 'insight'
            and (:among::bigint[] is null or entry_id in (select unnest(:among::bigint[])))
            and entry_id <= coalesce((select max(id) from unnest(:among::bigint[]) id), {2**63 - 1})
            order by entry_id offset 0) k,
        lateral (select * from memdb.entries where (collection_id, id) = (k.collection_id, k.entry_id) offset 0) e
      where {LIVE} limit :most::int) unread
    group by tag, audience, text_hash, answer, exp_type, score"""


def audience_of(exp: Experience) -> dict[str, Any]:
    """The metadata by which `exp_cache` keeps one caller's experiences from another. Empty if it did not store this."""
    if not isinstance(origin := exp.metadata.get(ORIGIN), dict):
        return {}
    return exp.metadata | {ORIGIN: {name: value for name, value in origin.items() if name not in {"call", "form"}}}


def next_batch(connection: Connection, address: Address, among: list[int] | None) -> list[list[str]]:
    """The oldest unread experiences of one tag and audience. Each is the keys of its copies, newest first."""
    rows = connection.rows(
        f"""select keys from (
              select *, rank() over (order by began) turn from (
                select *, min(first) over (partition by tag, audience) began from ({_UNREAD}) copies) dated) ranked
            where turn = 1 order by first limit {BATCH}""",
        **address.lookup,
        most=_LOOKED_AT,
        among=among,
    )
    return [list(keys) for (keys,) in rows]


def count_batches(connection: Connection, address: Address, among: list[int] | None) -> int:
    [(batches,)] = connection.rows(
        f"""select coalesce(sum(batches), 0)::bigint from (
              select (count(*) + {BATCH - 1}) / {BATCH} batches from ({_UNREAD}) copies group by tag, audience) each""",
        **address.lookup,
        most=None,
        among=among,
    )
    return int(batches)


def mark_read(connection: Connection, collection: int, keys: list[str]) -> int:
    """Returns how many were unread."""
    marked = connection.rows(
        f"""update memdb.experiences set reflected = true where collection_id = :collection::bigint and not reflected
            and entry_id = any (array(select e.id from {ENTRIES_BY_KEY})) returning 1""",
        collection=collection,
        keys=keys,
    )
    return len(marked)


class _Read(Attachment):
    reflected: bool = False


class ExperienceHooks(Hooks):
    """An export says which experiences were read, so that none is paid for again after a restore."""

    attachment = _Read

    def export(self, connection: Connection, collection: int, keys: list[str]) -> dict[str, dict[str, Any]]:
        rows = connection.rows(
            f"""select wanted.key from {ENTRIES_BY_KEY}, lateral (
                  select reflected from memdb.experiences
                  where (collection_id, entry_id) = (:collection::bigint, e.id) offset 0) k where reflected""",
            collection=collection,
            keys=keys,
        )
        return {key: {"reflected": True} for (key,) in rows}

    def after_restore(self, connection: Connection, catalog: Catalog, attached: Attached) -> None:
        keys = (key for key, carried in attached if key is not None and carried.reflected)
        while batch := list(itertools.islice(keys, _RESTORE_BATCH)):
            mark_read(connection, catalog.id, batch)
