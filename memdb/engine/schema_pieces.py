"""What today's SQL files create, piece by piece, and which of those pieces a database has.

A test requires that both give the same list, so a form of statement that is not understood here cannot go unnoticed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache

from memdb.connections.connection import Connection
from memdb.engine.schema_files import schema_files, statements

_CREATE = re.compile(r"create (?:unique |constraint )?(table|view|function|trigger|type|index|sequence) ([\w.]+)")
# A later statement that belongs to an object.
_ABOUT = re.compile(r"(?:alter index|comment on \w+|revoke execute on function) (\w+\.\w+)")
_COMMENT = re.compile(r"('[^']*')|--[^\n]*")
_PUNCTUATION = re.compile(r"""'[^']*'|"[^"]*"|[(\[,\])]""")
_TABLE_CONSTRAINT = re.compile(r"(?:constraint (\w+) )?((primary key|unique|foreign key|check) \((.*?)\).*)")
_SUFFIXES = {"primary key": "pkey", "unique": "key", "foreign key": "fkey", "check": "check"}

_PRESENT = """
with ours as (select oid, nspname from pg_catalog.pg_namespace where nspname in ('memdb', 'memdb_report')),
relations as (
  select c.oid, relkind, nspname || '.' || relname title
  from pg_catalog.pg_class c join ours on ours.oid = relnamespace)
select case relkind when 'r' then 'table' when 'v' then 'view' when 'i' then 'index' else 'sequence' end, title, null
from relations where relkind in ('r', 'v', 'i', 'S')
union all
select sort, title || '.' || attname, null from relations join pg_catalog.pg_attribute on attrelid = oid,
  lateral (values ('column', true), ('not null on', attnotnull), ('default of', atthasdef)) facts(sort, holds)
where relkind = 'r' and attnum > 0 and not attisdropped and holds
union all
select 'constraint', conname || ' on ' || title, null from pg_catalog.pg_constraint join relations r on r.oid = conrelid
where contype in ('f', 'c')
union all
select 'trigger', tgname || ' on ' || title, null from pg_catalog.pg_trigger join relations r on r.oid = tgrelid
where not tgisinternal
union all
select 'type', nspname || '.' || typname, null from pg_catalog.pg_type join ours on ours.oid = typnamespace
where typtype = 'e' or typrelid in (select oid from relations where relkind = 'c')
union all
select 'function', format('%s.%s/%s', nspname, proname, coalesce(
  cardinality(array_remove(proargmodes, 't'::"char")), pronargs)), prosrc
from pg_catalog.pg_proc join ours on ours.oid = pronamespace"""


class Sort(StrEnum):
    """The values are those of `_PRESENT`, and start a piece's name in a message."""

    TABLE = "table"
    COLUMN = "column"
    NOT_NULL = "not null on"
    DEFAULT = "default of"
    CONSTRAINT = "constraint"
    INDEX = "index"
    SEQUENCE = "sequence"
    VIEW = "view"
    FUNCTION = "function"
    TRIGGER = "trigger"
    TYPE = "type"


@dataclass(frozen=True)
class Piece:
    sort: Sort
    # A function's name ends in / and the number of its arguments. A primary key or unique constraint is its index.
    name: str
    # The statements that create it. There are none where that would not bring back its data.
    sql: tuple[str, ...] = ()
    table: str | None = None
    # A function's body, if PostgreSQL keeps it as written.
    body: str = ""

    @property
    def is_plain_index(self) -> bool:
        """Whether it only makes queries quicker, and no constraint rests on it."""
        return bool(self.sql) and self.sql[0].startswith("create index ")

    def __str__(self) -> str:
        return f"{self.sort} {self.name.partition('/')[0]}"


def present_pieces(connection: Connection) -> dict[tuple[str, str], str]:
    """The body of each piece, by sort and name."""
    return {(sort, name): _squeezed(_as_written(body or "")) for sort, name, body in connection.rows(_PRESENT)}


@cache
def expected_pieces() -> tuple[Piece, ...]:
    """In an order in which they can be created."""
    pieces: list[Piece] = []
    for file in schema_files():
        for statement in statements(file.read_text("utf-8-sig")):
            sql = re.sub(r"\A(\s*--[^\n]*)*\s*", "", statement)
            if created := _CREATE.match(sql):
                pieces += _created(Sort(created[1]), created[2], sql)
            elif about := _ABOUT.match(sql):
                named = (n for n, piece in enumerate(pieces) if piece.sql and piece.name.partition("/")[0] == about[1])
                for n in list(named)[-1:]:
                    pieces[n] = replace(pieces[n], sql=(*pieces[n].sql, sql))
    return tuple(pieces)


def _as_written(body: str) -> str:
    """The body that `memdb distribute` has compiled for the shards, if it has. See admin/citus."""
    head, compiled, rest = body.partition("\n-- as written\n")
    if not compiled:
        return body
    written = rest.partition("\n-- end of what was written\n")[0]
    return written.split("/* sql */")[1] if "/* sql */" in written else head.partition("declare")[0] + written


def _squeezed(sql: str) -> str:
    return " ".join(sql.split())


def _listed(sql: str) -> list[str]:
    """The items of the first list in parentheses."""
    sql = _COMMENT.sub(r"\1", sql)
    items, depth, start = [], 0, 0
    for mark in _PUNCTUATION.finditer(sql):
        depth += (mark[0] in "([") - (mark[0] in ")]")
        if (mark[0], depth) == ("(", 1):
            start = mark.end()
        elif (mark[0], depth) in {(",", 1), (")", 0)}:
            items.append(_squeezed(sql[start : mark.start()]))
            start = mark.end()
            if depth == 0:
                break
    return [item for item in items if item]


def _created(sort: Sort, name: str, sql: str) -> Iterator[Piece]:
    if sort is Sort.TABLE:
        yield from _table(name, _listed(sql))
    elif sort is Sort.FUNCTION:
        body = re.search(r"\bas (\$\w*\$)(.*?)\1", sql, re.DOTALL)
        replacing = sql.replace("create", "create or replace", 1)
        yield Piece(sort, f"{name}/{len(_listed(sql))}", (replacing,), body=_squeezed(body[2]) if body else "")
    elif sort in {Sort.INDEX, Sort.TRIGGER}:
        table = re.findall(r"\son\s+(\w+\.\w+)", sql)[0]
        yield Piece(sort, f"memdb.{name}" if sort is Sort.INDEX else f"{name} on {table}", (sql,), table)
    else:
        yield Piece(sort, name, () if sort is Sort.SEQUENCE else (sql,))


def _table(table: str, items: list[str]) -> Iterator[Piece]:
    yield Piece(Sort.TABLE, table)
    constraints = [item for item in items if _TABLE_CONSTRAINT.fullmatch(item)]
    columns = []
    for item in [item for item in items if item not in constraints]:
        quoted, _, rest = item.partition(" ")
        columns.append(column := quoted.strip('"'))
        name, alter = f"{table}.{column}", f"alter table {table} alter {quoted} set"
        yield Piece(Sort.COLUMN, name, table=table)
        if "not null" in rest:
            yield Piece(Sort.NOT_NULL, name, (f"{alter} not null",), table)
        if "serial" in rest.split()[0]:
            sequence = f"{table}_{column}_seq"
            yield Piece(Sort.SEQUENCE, sequence, table=table)
            yield Piece(Sort.DEFAULT, name, (f"{alter} default nextval('{sequence}')",), table)
        elif default := re.search(r"\bdefault .+?(?= not null| references | check | primary key| unique|$)", rest):
            yield Piece(Sort.DEFAULT, name, (f"{alter} {default[0]}",), table)
        constraints += [f"{key} ({quoted})" for key in re.findall(r"\b(primary key|unique)\b", rest)]
        constraints += [f"foreign key ({quoted}) {to}" for to in re.findall(r"\breferences .*?(?= check |$)", rest)]
        constraints += re.findall(r"\bcheck \(.*\)", rest)
    for constraint in constraints:
        yield _constraint(table, columns, constraint)


def _constraint(table: str, columns: list[str], sql: str) -> Piece:
    """One without a name gets the name that PostgreSQL gives it."""
    [(name, definition, sort, _)] = _TABLE_CONSTRAINT.findall(sql)
    words = re.findall(r"\w+", re.sub(r"'[^']*'", "", " ".join(_listed(definition))))
    named = list(dict.fromkeys(word for word in words if word in columns))
    if sort == "primary key" or (sort == "check" and len(named) > 1):
        named = []
    name = name or "_".join([table.removeprefix("memdb."), *named, _SUFFIXES[sort]])
    add = (f"alter table {table} add constraint {name} {definition}",)
    if sort in {"primary key", "unique"}:
        return Piece(Sort.INDEX, f"memdb.{name}", add, table)
    return Piece(Sort.CONSTRAINT, f"{name} on {table}", add, table)
