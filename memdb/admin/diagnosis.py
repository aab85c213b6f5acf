"""The checks of `memdb doctor`. They only read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from memdb.admin import grants, installation
from memdb.connections import requirements
from memdb.connections.connection import Connection
from memdb.connections.pool import Pool
from memdb.engine import catalog as catalogs
from memdb.engine.catalog import Address, Scope
from memdb.engine.upkeep import indexes, keyword_index
from memdb.engine.upkeep.indexes import IndexState
from memdb.engine.vectors import filling, sets
from memdb.errors import MemdbError, SchemaError
from memdb.kinds import KINDS

_NAMES_SHOWN = 4
_MOST_COUNTED = 100_000


@dataclass(frozen=True)
class Finding:
    """After a `warning`, results are still right for most users. After a `problem`, they may be wrong."""

    check: str
    status: Literal["ok", "warning", "problem"]
    message: str
    remedy: str | None = None

    @property
    def is_problem(self) -> bool:
        return self.status == "problem"


def diagnose(pool: Pool, scope: Scope) -> Iterator[Finding]:
    """The checks in order, up to the first problem that would make the rest meaningless."""
    essentials: dict[str, Callable[[Connection], Iterator[Finding]]] = {
        "connection": lambda _: iter([Finding("connection", "ok", f"Connected to {pool}.")]),
        "versions": _versions,
        "privileges": _privileges,
        "schema": _schema,
    }
    for name, check in essentials.items():
        try:
            if pool.embedded is not None and check is _privileges:
                pool.migrate()  # as any first use of the embedded server does
            with pool.unchecked() as connection:
                findings = list(check(connection))
        except MemdbError as error:
            # Each of these errors ends with its way out.
            message, _, remedy = str(error).rpartition(". ")
            findings = [Finding(name, "problem", f"{message}." if message else remedy, remedy if message else None)]
        yield from findings
        if any(finding.is_problem for finding in findings):
            return
    yield from pool.read(lambda connection: list(_surroundings(connection)), primary=True)
    yield from _collections(pool, scope)


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def _versions(connection: Connection) -> Iterator[Finding]:
    yield Finding("versions", "ok", f"{requirements.check_server(connection)}.")
    if locale := installation.locale_without_case(connection):
        yield Finding(
            "locale",
            "warning",
            f"The database's locale is {locale}, so keyword search ignores case for ASCII letters only.",
            "Export the collections, and add them to a database made with: "
            "CREATE DATABASE name ENCODING 'UTF8' LOCALE 'C.UTF-8' TEMPLATE template0;",
        )


def _privileges(connection: Connection) -> Iterator[Finding]:
    role, _ = installation.role_and_default_schema(connection)
    if missing := grants.missing_rights(connection):
        yield Finding(
            "privileges",
            "problem",
            f"Role {role} lacks a writer's rights on {_some(missing)}.",
            "Have the owner run the SQL that `memdb grants --writer ROLE` prints.",
        )
    else:
        yield Finding("privileges", "ok", f"Role {role} lacks no right on memdb's objects.")


def _schema(connection: Connection) -> Iterator[Finding]:
    state = requirements.check_schema(connection)
    if missing := installation.missing_tables(connection):
        raise SchemaError(f"Tables are missing: {_some(missing)}. Restore the database from a backup.")
    yield Finding("schema", "ok", state)


def _surroundings(connection: Connection) -> Iterator[Finding]:
    role, default_schema = installation.role_and_default_schema(connection)
    if default_schema == "memdb":
        yield Finding(
            "schema",
            "warning",
            f"memdb is the default schema of role {role}: an application's own tables and Alembic would land in it.",
            f"If the role serves more than memdb, run: ALTER ROLE {role} SET search_path = public;",
        )
    if opened := grants.open_definers(connection):
        yield Finding(
            "privileges",
            "problem",
            f"Any role may call {_some(opened)}, with the owner's rights.",
            "Have the owner run the SQL that `memdb grants` prints.",
        )
    for table, keys_too in installation.tables_with_triggers_off(connection):
        who, which = ("a superuser", "ALL") if keys_too else ("the owner", "USER")
        yield Finding(
            "schema",
            "problem",
            f"Triggers on {table} are disabled, so writes do not reach the indexes.",
            f"Have {who} run: ALTER TABLE {table} ENABLE TRIGGER {which};",
        )
    broken = indexes.broken_indexes(connection)
    for index in broken:
        sql = "; ".join(index.statements)
        remedy = f"Run `memdb optimize` as the owner of the tables, or: {sql};"
        yield Finding("indexes", "problem", f"Index {index.name} is {index.state}.", remedy)
    if not broken:
        yield Finding("indexes", "ok", "The tables have all their indexes.")


def _collections(pool: Pool, scope: Scope) -> Iterator[Finding]:
    listed, sound = pool.read(lambda c: catalogs.list_addresses(c, scope), primary=True), True
    for address in listed:
        examine = partial(_collection, address)
        for finding in pool.read(lambda connection: list(examine(connection)), primary=True):  # noqa: B023
            sound = False
            yield finding
    if sound:
        message = f"BM25 indexes and vectors agree with the rows. Collections checked: {len(listed):,}."
        yield Finding("collections", "ok", message)


def _collection(address: Address, connection: Connection) -> Iterator[Finding]:
    label, catalog = str(address), catalogs.read_catalog(connection, address)
    if catalog is None:
        return
    optimize = f"Run: memdb optimize {address.arguments}"
    if not keyword_index.agrees_with_rows(connection, catalog.id):
        yield Finding("collections", "problem", f"The BM25 index of {label} disagrees with its rows.", optimize)
    if address.kind in KINDS and (drifted := KINDS[address.kind].kind.hooks.drift(connection, catalog.id)):
        yield Finding("collections", "problem", f"The {drifted} of {label} disagrees with its rows.", optimize)
    if (building := catalogs.building_set(connection, catalog.id)) is not None:
        message = f'A reembed of {label} to "{building.source.embedder}" is running, or was interrupted.'
        yield Finding("collections", "warning", message, "If it is not running, run it again: it resumes.")
    if catalog.vectors is None:
        return

    source = catalog.vectors.source
    if source.loadable:
        embed = optimize
    elif source.embedder is not None:
        embed = f'Open it with the embedder object "{source.embedder}", and call optimize().'
    else:
        embed = "Call optimize(), then add those records again with their vectors."
    state = indexes.vector_index_state(connection, catalog.id, sets.INDEX_FROM_ROWS)
    if state is IndexState.LOST:
        yield Finding("collections", "problem", f"The table that held the vectors of {label} is gone.", embed)
        return
    if state is IndexState.DUE:
        yield Finding("indexes", "warning", f"{label} is large enough for an HNSW index, and has none yet.", optimize)
    elif state is not None:
        yield Finding("indexes", "problem", f"The HNSW index of {label} is {state}.", optimize)
    if lacking := len(filling.unembedded_entries(connection, catalog.id, catalog.vectors.id, _MOST_COUNTED)):
        number = f"{lacking:,}{' or more' if lacking == _MOST_COUNTED else ''}"
        yield Finding("collections", "problem", f"Records of {label} that have no vector: {number}.", embed)
