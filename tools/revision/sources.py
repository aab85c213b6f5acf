"""Today's SQL files: loading them, and finding the statement that creates an object."""

import re
from collections.abc import Iterable
from pathlib import Path

import psycopg

from memdb.engine.schema_files import statements

# The search path is that of migrations/env.py. In a scratch database, pgvector is in public.
SETTINGS = "set local search_path = pg_catalog, public; set local jit = off"

_CREATE = re.compile(
    r"^create (?:unique )?(schema|type|sequence|table|index|view|function|trigger) ([\w.]+)(?:.*?\son\s+([\w.]+))?",
    re.MULTILINE | re.DOTALL,
)


class RevisionError(Exception):
    """The message says what the author should do."""


def load(connection: psycopg.Connection, files: Iterable[Path]) -> None:
    """Run the files in an empty database, within the caller's transaction."""
    connection.execute(f"create extension vector schema public; create schema memdb; {SETTINGS}")
    for file in files:
        run_file(connection, file)


def run_file(connection: psycopg.Connection, file: Path) -> None:
    try:
        connection.execute(file.read_text("utf-8-sig"))
    except psycopg.Error as error:
        raise RevisionError(f"{file} does not load: {error}") from None


def definitions(files: Iterable[Path]) -> dict[str, str]:
    """The CREATE statements, under the names of catalog.sql less any arguments. Overloaded functions are left out."""
    found: dict[str, list[str]] = {}
    for file in files:
        for statement in statements(file.read_text("utf-8-sig")):
            if match := _CREATE.search(statement):
                kind, name, table = match.groups()
                name = {"index": f"memdb.{name}", "trigger": f"{name} on {table}"}.get(kind, name)
                found.setdefault(f"{kind} {name}", []).append(statement)
    return {name: each[0] for name, each in found.items() if len(each) == 1}
