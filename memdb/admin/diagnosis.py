"""The checks of `memdb doctor`, in order. They only read."""

from collections.abc import Callable, Iterator
from functools import partial

from memdb.admin import collection_checks, distribution, grants, installation, learning_check
from memdb.admin.finding import Finding
from memdb.connections import holders, requirements
from memdb.connections.connection import Connection
from memdb.connections.pool import Pool
from memdb.engine import catalog as catalogs
from memdb.engine.catalog import Scope
from memdb.engine.schema_pieces import Sort
from memdb.engine.upkeep import drift, indexes
from memdb.errors import MemdbError
from memdb.formats.display import some

__all__ = ["Finding", "diagnose"]

Check = Callable[[Connection], Iterator[Finding]]

# memdb's own small writes take milliseconds, so a transaction this old is a bulk load, or one that was left open.
_LONG_SECONDS = 60
_LEFT_TO_OPTIMIZE = {"entries_updated_at_idx"}


def diagnose(pool: Pool, scope: Scope) -> Iterator[Finding]:
    """The checks in order, up to the first problem that would make the rest meaningless."""
    essentials: dict[str, Check] = {
        "connection": lambda _: iter([Finding("connection", "ok", f"Connected to {pool}.")]),
        "versions": _versions,
        # Early, because a lock may keep the later checks waiting.
        "locks": _locks,
        "privileges": _privileges,
        "schema": _schema,
        "workers": _workers,
    }
    for name, check in essentials.items():
        try:
            if pool.embedded is not None and check is _privileges:
                pool.migrate()  # as any first use of the embedded server does
            with pool.unchecked() as connection:
                findings = list(check(connection))
        except MemdbError as error:
            findings = [_failed(name, error)]
        yield from findings
        if any(finding.is_problem for finding in findings):
            return
    yield from _in_snapshot(pool, "schema", _tables_and_sequences)
    yield from _in_snapshot(pool, "privileges", _access)
    yield from _in_snapshot(pool, "indexes", _indexes)
    yield from _in_snapshot(pool, "learning", partial(learning_check.examine, scope))
    found = [] if scope else _confirmed(pool, _leftovers)
    found += _in_snapshot(pool, "collections", partial(collection_checks.old_analyzers, scope))
    listed = pool.read(lambda c: catalogs.list_addresses(c, scope), primary=True)
    for address in listed:
        found += _confirmed(pool, partial(collection_checks.examine, address))
    message = f"BM25 indexes and vectors agree with the rows. Collections checked: {len(listed):,}."
    yield from found or [Finding("collections", "ok", message)]


def _confirmed(pool: Pool, check: Check) -> list[Finding]:
    """A problem must show twice: a vector table that is replaced after the snapshot was taken looks lost, and on Citus
    each node has a snapshot of its own."""
    first = _in_snapshot(pool, "collections", check)
    return _in_snapshot(pool, "collections", check) if any(finding.is_problem for finding in first) else first


def _in_snapshot(pool: Pool, name: str, check: Check) -> list[Finding]:
    """A check of many statements, which writers at work must not make disagree."""
    try:
        with pool.snapshot() as connection:
            drift.prepare_to_read_whole(connection)
            return list(check(connection))
    except MemdbError as error:
        return [_failed(name, error)]


def _failed(check: str, error: MemdbError) -> Finding:
    if error._remedy is None:
        return Finding(check, "problem", str(error), "This check could not finish. Put that right, and run it again.")
    return Finding(check, "problem", str(error).removesuffix(f" {error._remedy}"), error._remedy)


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


def _locks(connection: Connection) -> Iterator[Finding]:
    for holder in holders.lock_holders(connection):
        # Another role's transaction does not show its age.
        if not holder.waits_for and (holder.blocks or (holder.writes and (holder.open_seconds or 0) >= _LONG_SECONDS)):
            waiting = f" Waiting for it: {some([f'process {pid}' for pid in holder.blocks])}." if holder.blocks else ""
            remedy = f"Let it commit or roll back, or end it with: SELECT pg_terminate_backend({holder.pid});"
            yield Finding("locks", "warning", f"Locks are held by {holder}.{waiting}", remedy)


def _privileges(connection: Connection) -> Iterator[Finding]:
    role, _ = installation.role_and_default_schema(connection)
    if missing := grants.missing_rights(connection):
        yield Finding(
            "privileges",
            "problem",
            f"Role {role} lacks a writer's rights on {some(missing)}.",
            "Have the owner run the SQL that `memdb grants --writer ROLE` prints.",
        )
    else:
        yield Finding("privileges", "ok", f"Role {role} lacks no right on memdb's objects.")


def _schema(connection: Connection) -> Iterator[Finding]:
    state = requirements.check_schema(connection)
    damaged = installation.damaged_pieces(connection)
    if lost := [str(piece) for piece in damaged if not piece.sql]:
        yield Finding("schema", "problem", f"Missing: {some(lost)}.", "Restore the database from a backup.")
    elif named := [str(piece) for piece in damaged if piece.sort is not Sort.INDEX]:
        yield Finding(
            "schema",
            "problem",
            f"Missing or altered: {some(named)}.",
            "Have the owner run the SQL that `memdb doctor --sql` prints, and then run `memdb doctor` again.",
            installation.script_for(connection, [piece for piece in damaged if not piece.is_plain_index]),
        )
    else:
        yield Finding("schema", "ok", state)


def _workers(connection: Connection) -> Iterator[Finding]:
    if not distribution.was_distributed(connection):
        return
    if names := distribution.undistributed(connection):
        remedy = "Have the owner run `memdb distribute`."
        sql = installation.script_for(connection, [])
        yield Finding("workers", "problem", f"Not distributed over the present shards: {some(names)}.", remedy, sql)
        return
    [(collections,)] = connection.rows("select count(*) from memdb.anchors")  # it asks every worker
    shards = ", ".join(f"{count} on {worker}" for worker, count in distribution.shards_by_worker(connection).items())
    yield Finding("workers", "ok", f"Every worker answers. Collections: {collections:,}. Shards: {shards}.")


def _tables_and_sequences(connection: Connection) -> Iterator[Finding]:
    role, default_schema = installation.role_and_default_schema(connection)
    if default_schema == "memdb":
        yield Finding(
            "schema",
            "warning",
            f"memdb is the default schema of role {role}: an application's own tables and Alembic would land in it.",
            f"If the role serves more than memdb, run: ALTER ROLE {role} SET search_path = public;",
        )
    for table, keys_too in installation.tables_with_triggers_off(connection):
        who, which = ("a superuser", "ALL") if keys_too else ("the owner", "USER")
        message = f"Triggers on {table} are disabled, so writes do not reach the indexes."
        allow = "SET citus.enable_unsafe_triggers = on; " * distribution.was_distributed(connection)
        yield _fixed_by_sql("schema", message, who, f"{allow}ALTER TABLE {table} ENABLE TRIGGER {which};")
    for sequence, highest in installation.lagging_sequences(connection):
        message = f"Sequence {sequence} is behind its table, so it would give ids that are in use."
        yield _fixed_by_sql("schema", message, "the owner", f"SELECT setval('{sequence}', {highest});")


def _access(connection: Connection) -> Iterator[Finding]:
    if opened := grants.open_definers(connection):
        message = f"Any role may call {some(opened)}, with the owner's rights."
        remedy = "Have the owner run the SQL that `memdb doctor --sql` prints, and `memdb grants` for any other role."
        yield Finding("privileges", "problem", message, remedy, grants.CLOSE_DEFINERS)
    for role in grants.roles_that_edit_limits(connection):
        message = f"Role {role} may change memdb.reader_scopes, and so which scopes each reporter sees."
        sql = f"REVOKE INSERT, UPDATE, DELETE, TRUNCATE ON memdb.reader_scopes FROM {role} CASCADE;"
        yield _fixed_by_sql("privileges", message, "the owner", sql)
    regrant = "Have the owner run the SQL that `memdb grants --reporter ROLE` prints, with its --scope if it has one."
    for role in grants.unknown_reporters(connection):
        message = f"Reporter {role} has no scope of its own: it was renamed, made again or granted by hand."
        yield Finding("privileges", "warning", message, regrant)
    if names := grants.limits_without_a_role(connection):
        message = f"There is a limit for {some(names)}, but no such role. One that was renamed may see every scope."
        remedy = f"{regrant} Then: DELETE FROM memdb.reader_scopes WHERE role_id = 0;"
        yield Finding("privileges", "warning", message, remedy)


def _fixed_by_sql(check: str, message: str, who: str, sql: str) -> Finding:
    return Finding(check, "problem", message, f"Have {who} run: {sql}", sql)


def _indexes(connection: Connection) -> Iterator[Finding]:
    broken = indexes.broken_indexes(connection)
    for index in broken:
        # A concurrent build runs outside a transaction, where `optimize` cannot lift a role's statement_timeout.
        statements = ("set statement_timeout = 0", *index.statements, "reset statement_timeout")
        sql = " ".join(f"{' '.join(statement.split())};" for statement in statements)
        remedy = f"Run `memdb optimize` as the owner of the tables, or: {sql}"
        if index.name in _LEFT_TO_OPTIMIZE:
            why = "a migration does not build it on a large table"
            if index.state is indexes.IndexState.INVALID:
                why = "its build is running, or was interrupted"
            message = f"Index {index.name} is {index.state}: {why}."
            yield Finding("indexes", "warning", message, remedy, sql)
        else:
            yield Finding("indexes", "problem", f"Index {index.name} is {index.state}.", remedy, sql)
    if not broken:
        yield Finding("indexes", "ok", "The tables have all their indexes.")


def _leftovers(connection: Connection) -> Iterator[Finding]:
    if installation.has_lost_anchors(connection):
        sql = (
            f"insert into memdb.anchors {installation.LOST_ANCHORS} on conflict (collection_id) do update "
            "set language = excluded.language, analyzer_version = excluded.analyzer_version;"
        )
        yield _fixed_by_sql("collections", "memdb.anchors disagrees with memdb.collections.", "a writer", sql)
        return
    for rows in installation.leftover_rows(connection):
        message = f"{rows.split()[0]} has rows of a collection or an embedder that was removed."
        yield _fixed_by_sql("collections", message, "a writer", f"delete from {rows};")
    if retired := installation.retired_tables(connection):
        message, sql = (
            f"Vectors that are no longer used remain in {some(retired)}.",
            "SELECT memdb.drop_retired_tables();",
        )
        yield Finding("collections", "warning", message, f"Run `memdb optimize`, or: {sql}", sql)
