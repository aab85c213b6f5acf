"""What a database holds of memdb's: the parts of its schema, and the rows that the schema comes with."""

from dataclasses import dataclass
from pathlib import Path

import psycopg
from psycopg.sql import Identifier, Literal


@dataclass(frozen=True)
class Part:
    parent: str | None  # dropping the parent drops this part too
    create: str
    replace: str | None
    drop: str


Schema = dict[str, Part]


def read_schema(connection: psycopg.Connection) -> Schema:
    schema: Schema = {}
    query = Path(__file__).with_suffix(".sql").read_text("utf-8")
    for name, parent, create, replace, drop, comment in connection.execute(query, prepare=False).fetchall():
        if create:
            schema[name] = Part(parent, create, replace, drop)
        if comment:
            change = f"comment on {name} is {comment}"
            schema[f"comment on {name}"] = Part(
                name if create else parent, change, change, f"comment on {name} is null"
            )
    for table in [name.removeprefix("table ") for name in schema if name.startswith("table ")]:
        for (row,) in connection.execute(f"select to_json(t.*) from {table} t", prepare=False).fetchall():
            given = {Identifier(column).as_string(): value for column, value in row.items() if value is not None}
            columns, values = ", ".join(given), ", ".join(Literal(value).as_string() for value in given.values())
            insert = f"insert into {table} ({columns}) values ({values})"
            delete = f"delete from {table} where ({columns}) = ({values})"
            schema[f"row {table} ({values})"] = Part(f"table {table}", insert, None, delete)
    return schema


def read_kinds(connection: psycopg.Connection, schema: Schema) -> set[str]:
    if "table memdb.kinds" not in schema:
        return set()
    return {name for (name,) in connection.execute("select name from memdb.kinds")}
