"""The collections that exist, and what each remembers of its language and embedder."""

import shlex
from dataclasses import dataclass
from typing import Any

from memdb.connections.connection import Connection, Row, Statement, ahead
from memdb.engine import values
from memdb.errors import ErasedError, InvalidInputError
from memdb.formats.scope_path import spell_scope
from memdb.records import CollectionInfo

# The names of a scope, from the outermost. The root has none.
Scope = tuple[str, ...]
# SQL that holds for the collection at an `Address.lookup`, written so that collections_address_idx finds it.
_AT_ADDRESS = "scope || array[kind_name, name] = :scope::text[] || array[:kind::text, :name::text]"
# SQL for that collection's id. Looking it up in each statement leaves no id to go stale.
COLLECTION_ID = ahead("collection", "bigint", f"select id from memdb.collections where {_AT_ADDRESS}")
# SQL for the ids of the collections in `:scope` and below it.
COLLECTIONS_BELOW = ahead("below", "bigint[]", "select memdb.collections_in(:scope::text[], true)") + "::bigint[]"
_NEW_SET_ID = ahead("new_id", "bigint", "select nextval('memdb.vector_sets_id_seq')")
# What new collections and `reindex` use. The analyzers are in engine/sql.
NEWEST_ANALYZER = 2
_COLUMNS = """id, language, analyzer_version, entries, set_id, embedder, loadable, dimensions, table_name, has_expired,
    has_feedback"""


def scope_option(scope: Scope) -> str:
    """What a command needs after its other arguments to act in the scope."""
    return f" --scope {shlex.quote(spell_scope(scope))}" if scope else ""


@dataclass(frozen=True)
class Address:
    """What a collection is known by, whether or not it exists."""

    kind: str
    name: str
    scope: Scope = ()

    def __str__(self) -> str:
        """As a command's arguments, so that a remedy which names it can never act on another scope's."""
        return f"{self.kind}/{self.name}{scope_option(self.scope)}"

    @property
    def arguments(self) -> str:
        """The same, with the name quoted for a shell too."""
        return shlex.quote(f"{self.kind}/{self.name}") + scope_option(self.scope)

    @property
    def lookup(self) -> dict[str, Any]:
        """The parameters of `COLLECTION_ID`."""
        return {"scope": list(self.scope), "kind": self.kind, "name": self.name}


@dataclass(frozen=True)
class VectorSource:
    """Where a set's vectors come from. `embedder` is None if the caller supplies them."""

    embedder: str | None
    loadable: bool
    dimensions: int

    def matches(self, other: "VectorSource | None") -> bool:
        return other is not None and (self.embedder, self.dimensions) == (other.embedder, other.dimensions)


@dataclass(frozen=True)
class VectorSet:
    id: int
    source: VectorSource
    table_name: str | None


@dataclass(frozen=True)
class Catalog:
    """One collection, as it was when read. `vectors` is None if it is keyword-only."""

    id: int
    language: str
    analyzer: int
    entries: int
    vectors: VectorSet | None
    # Whether some of the entries have expired, and are not deleted yet.
    has_expired: bool
    has_feedback: bool
    # Whether the transaction that read it has just created it, so that no other can see it yet.
    created: bool = False

    @property
    def source(self) -> VectorSource | None:
        return self.vectors.source if self.vectors else None

    @property
    def identity(self) -> tuple[int, int | None]:
        """Changes when the collection is cleared, dropped or given another embedder. Ids are never reused."""
        return self.id, self.vectors.id if self.vectors else None


def _to_catalog(rows: list[Row]) -> Catalog | None:
    if not rows:
        return None
    id_, language, analyzer, entries, set_id, embedder, loadable, dimensions, table_name, *flags = rows[0]
    vectors = None if set_id is None else VectorSet(set_id, VectorSource(embedder, loadable, dimensions), table_name)
    return Catalog(id_, language, analyzer, entries, vectors, *flags)


def read_catalog(connection: Connection, address: Address) -> Catalog | None:
    sql = f"select {_COLUMNS} from memdb.scoped_catalog where {_AT_ADDRESS}"
    return _to_catalog(connection.rows(sql, **address.lookup))


def read_catalogs(connection: Connection, scope: Scope) -> dict[Address, Catalog]:
    [rows] = connection.rows_of_each([catalogs_of(scope)])
    return {address: catalog for address, catalog, _ in (to_listed(row, scope) for row in rows)}


def catalogs_of(selected: Scope | Address, extra: Statement | None = None) -> Statement:
    """Rows for `to_listed`: a scope's collections, or one. `extra` is SQL for more text about each, as `c`."""
    if isinstance(selected, Address):
        condition, parameters = _AT_ADDRESS, selected.lookup
    else:
        # The subquery keeps the planner from calling the function, so the server can keep one plan for all scopes.
        condition = "id = any ((select memdb.collections_in(:scope::text[], false))::bigint[])"
        parameters = {"scope": list(selected)}
    return Statement(
        f"""select kind_name, name, {extra.sql if extra else "null"}, {_COLUMNS}
            from (select * from memdb.scoped_catalog where {condition}
                  order by kind_name collate "C", name offset 0) c""",
        parameters | (extra.parameters if extra else {}),
    )


def to_listed(row: Row, scope: Scope) -> tuple[Address, Catalog, str | None]:
    catalog = _to_catalog([row[3 : 4 + _COLUMNS.count(",")]])
    assert catalog is not None
    return Address(row[0], row[1], scope), catalog, row[2]


def lock_collection(
    connection: Connection, address: Address, *, exclusive: bool, call_seconds: float | None = None
) -> Catalog | None:
    """Take the lock that every write starts with, until the transaction ends.

    Writers that share it must lock their rows in one statement, in key order. Any other write takes it alone.
    It raises `ErasedError` if the scope was erased in the last `call_seconds`.
    """
    sql, parameters = locking(address, exclusive=exclusive, call_seconds=call_seconds)
    return to_locked(address, connection.rows(sql, **parameters))


def locking(address: Address, *, exclusive: bool, call_seconds: float | None) -> Statement:
    """The statement of `lock_collection`, whose rows are for `to_locked`."""
    return Statement(
        f"""select erased, {_COLUMNS} from memdb.lock_catalog(:scope::text[], :kind::text, :name::text,
              :exclusive::boolean, :seconds::float8) locked, lateral (select (locked.catalog).*) c""",
        address.lookup | {"exclusive": exclusive, "seconds": call_seconds},
    )


def to_locked(address: Address, rows: list[Row]) -> Catalog | None:
    [row] = rows
    if row[0]:
        # It does not name the scope, since an error ends up in logs.
        raise ErasedError(
            f"The scope of {address.kind}/{address.name} was erased after this call began, so the call stores nothing "
            "there. A call that begins now would start the scope anew."
        )
    return None if row[1] is None else _to_catalog([row[1:]])


def list_collections(connection: Connection, scope: Scope) -> list[CollectionInfo]:
    rows = connection.rows(
        """select kind_name collate "C", name,
             entries - case when has_expired then memdb.count_expired(id) else 0 end, language, embedder, dimensions
           from memdb.scoped_catalog where id = any (memdb.collections_in(:scope::text[], false)) order by 1, 2""",
        scope=list(scope),
    )
    return [to_info(row) for row in rows]


def list_addresses(
    connection: Connection, scope: Scope, *, expired_only: bool = False, outdated_only: bool = False
) -> list[Address]:
    """The collections of a scope and of those below it. An outdated one has an older analyzer than the newest.

    `expired_only` also gives those whose index may still hold words of deleted records.
    """
    rows = connection.rows(
        """select scope, kind_name collate "C", name from memdb.collections
           where id = any (memdb.collections_in(:scope::text[], true))
             and (not :expired_only::boolean or memdb.count_expired(id) > 0 or memdb.has_unmerged(id))
             and (not :outdated_only::boolean or analyzer_version < :analyzer::int)
           order by 1, 2, 3""",
        scope=list(scope),
        expired_only=expired_only,
        outdated_only=outdated_only,
        analyzer=NEWEST_ANALYZER,
    )
    return [Address(kind, name, tuple(names)) for names, kind, name in rows]


def to_info(row: Row) -> CollectionInfo:
    return CollectionInfo(**dict(zip(CollectionInfo.model_fields, row, strict=True)))


def resolve_language(connection: Connection, language: str) -> str:
    """A text search configuration's name in a form that does not depend on search_path."""
    known = connection.rows("""
        select cfgname::text, case when nspname = 'pg_catalog' then quote_ident(cfgname)
                                   else format('%I.%I', nspname, cfgname) end
        from pg_catalog.pg_ts_config join pg_catalog.pg_namespace n on n.oid = cfgnamespace
        order by nspname <> 'pg_catalog', 1, 2""")
    for bare, qualified in known:
        if language in {bare.lower(), qualified.replace('"', "").lower()}:
            return str(qualified)
    raise InvalidInputError(
        f"This server has no text search configuration {language!r}. Chinese, Japanese and Korean work under any of "
        f"those that it has: {', '.join(qualified for _, qualified in known)}."
    )


def clean_language(language: str | None) -> str | None:
    """A caller's name for a text search configuration, as `resolve_language` takes it."""
    if language is None:
        return None
    return values.clean_key(language, "language").lower().replace('"', "").removeprefix("pg_catalog.")


def create_collection(
    connection: Connection, address: Address, language: str, analyzer: int, source: VectorSource | None
) -> bool:
    """Create the collection, unless another writer just has. Returns whether it did."""
    created = connection.rows(
        """insert into memdb.collections (id, kind_name, name, language, analyzer_version, scope)
           values (memdb.new_collection_id(:scope::text[]), :kind::text, :name::text, :language::text,
                   :analyzer::int, :scope::text[])
           on conflict do nothing returning id""",
        **address.lookup,
        language=language,
        analyzer=analyzer,
    )
    if created and source is not None:
        create_vector_set(connection, created[0][0], source, "active")
    return bool(created)


def create_vector_set(connection: Connection, collection: int, source: VectorSource, state: str) -> int:
    [(set_id,)] = connection.rows(
        f"""insert into memdb.vector_sets (collection_id, id, embedder, loadable, dimensions, state)
            values (:collection::bigint, {_NEW_SET_ID}, :embedder::text, :loadable::boolean, :dimensions::int,
                    :state::text)
            returning id""",
        collection=collection,
        embedder=source.embedder,
        loadable=source.loadable,
        dimensions=source.dimensions,
        state=state,
    )
    return int(set_id)


def drop_collection(connection: Connection, collection: int) -> None:
    connection.rows("delete from memdb.collections where id = :collection::bigint", collection=collection)


def building_set(connection: Connection, collection: int) -> VectorSet | None:
    rows = connection.rows(
        """select id, embedder, loadable, dimensions, table_name from memdb.vector_sets
           where collection_id = :collection::bigint and state = 'building'""",
        collection=collection,
    )
    return VectorSet(rows[0][0], VectorSource(*rows[0][1:4]), rows[0][4]) if rows else None


def remove_set(connection: Connection, collection: int, state: str) -> None:
    sql = "delete from memdb.vector_sets where collection_id = :collection::bigint and state = :state::text"
    connection.rows(sql, collection=collection, state=state)


def activate_building_set(connection: Connection, collection: int, *, loadable: bool) -> None:
    remove_set(connection, collection, "active")
    connection.rows(
        """update memdb.vector_sets set state = 'active', loadable = :loadable::boolean
           where collection_id = :collection::bigint""",
        collection=collection,
        loadable=loadable,
    )
