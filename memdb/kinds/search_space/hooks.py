"""A search space's edges in an export, and the repair of its edges and its queue of open nodes."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from memdb.connections.connection import Connection
from memdb.engine.catalog import Catalog
from memdb.engine.hooks import Attached, Attachment, Hooks
from memdb.engine.reads import ENTRIES_BY_KEY
from memdb.engine.values import clean_key
from memdb.errors import InvalidInputError
from memdb.kinds.search_space import graph

_OPEN = """select entry_id, value, priority from memdb.nodes
           where collection_id = :collection::bigint and status = 'open'"""
_QUEUED = "select entry_id, value, priority from memdb.frontier where collection_id = :collection::bigint"
_NODES = "select entry_id from memdb.nodes where collection_id = :collection::bigint"
_LOOSE_ENDS = f"""select unnest(array[parent_id, child_id]) from memdb.edges where collection_id = :collection::bigint
                  except {_NODES}"""


class _Children(Attachment):
    children: list[Annotated[str, AfterValidator(clean_key)]] = Field(default_factory=list)


class GraphHooks(Hooks):
    attachment = _Children

    def export(self, connection: Connection, collection: int, keys: list[str]) -> dict[str, dict[str, Any]]:
        rows = connection.rows(
            f"""select wanted.key, array(
                  select child.key from memdb.edges edge, lateral (
                    select key from memdb.entries
                    where (collection_id, id) = (edge.collection_id, edge.child_id) offset 0) child
                  where (edge.collection_id, edge.parent_id) = (:collection::bigint, e.id) order by child.key)
                from {ENTRIES_BY_KEY}""",
            collection=collection,
            keys=keys,
        )
        return {key: {"children": children} for key, children in rows if children}

    def after_restore(self, connection: Connection, catalog: Catalog, attached: Attached) -> None:
        def edges() -> Iterator[tuple[str, str]]:
            for parent, attachment in attached:
                if parent is None:
                    raise InvalidInputError("A line of the export has children, but no node.")
                yield from ((parent, child) for child in attachment.children)

        graph.link_many(connection, catalog.id, edges())

    def drift(self, connection: Connection, collection: int) -> str | None:
        [(drifted,)] = connection.rows(
            f"""select exists ({_OPEN} except {_QUEUED}) or exists ({_QUEUED} except {_OPEN})
                or exists ({_LOOSE_ENDS})""",
            collection=collection,
        )
        return "graph or queue of open nodes" if drifted else None

    def repair(self, connection: Connection, collection: int) -> None:
        for statement in (
            f"select 1 from memdb.unlink_nodes(:collection::bigint, array({_LOOSE_ENDS}))",
            f"""delete from memdb.frontier where collection_id = :collection::bigint
                and entry_id in (select entry_id from ({_QUEUED} except {_OPEN}) stale)""",
            f"""insert into memdb.frontier (collection_id, entry_id, value, priority)
                select :collection::bigint, * from ({_OPEN}) due on conflict do nothing""",
        ):
            connection.rows(statement, collection=collection)
