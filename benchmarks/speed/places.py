"""Where a store keeps its data: a folder, or a database of its own on the benchmark's server."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

from benchmarks.speed import WORK

SERVER_HOME = WORK / "server"


@contextmanager
def running_server() -> Iterator[str]:
    """Yield the URL of an embedded server in the work folder, and stop it afterwards if it was started here."""
    from memdb.embedded import Server

    server = Server(SERVER_HOME)
    was_running = server.status().running
    try:
        yield server.start()
    finally:
        if not was_running:
            server.stop()


def execute(url: str, *statements: str) -> list[Any]:
    """Run statements in turn, and return the rows of the last."""
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


@dataclass(frozen=True)
class Place:
    server: str
    name: str

    @property
    def folder(self) -> Path:
        return WORK / "stores" / self.name

    @property
    def url(self) -> str:
        return re.sub(r"/\w+(?=\?|$)", f"/{self.name}", self.server, count=1)

    def url_for(self, driver: str) -> str:
        return self.url.replace("postgresql", f"postgresql+{driver}", 1)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        execute(self.server, f'drop database if exists "{self.name}" with (force)')

    def renew(self) -> None:
        self.remove()
        self.folder.mkdir(parents=True)
        # The checkpoint keeps one store from paying for the writes of the one before.
        execute(self.server, f'create database "{self.name}"', "checkpoint")

    @contextmanager
    def fresh(self) -> Iterator["Place"]:
        self.renew()
        try:
            yield self
        finally:
            self.remove()

    def disk_bytes(self) -> int:
        """The folder's files, and the database's own tables with their indexes. The write-ahead log is left out."""
        [(tables,)] = execute(
            self.url,
            """select coalesce(sum(pg_total_relation_size(oid)), 0) from pg_class where relkind = 'r'
               and relnamespace not in ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)""",
        )
        return int(tables) + sum(file.stat().st_size for file in self.folder.rglob("*") if file.is_file())
