"""A server and databases for one run of a benchmark."""

import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import platformdirs
import psycopg
import sqlalchemy

import memdb
from memdb.embedded import Server

T = TypeVar("T")


@contextmanager
def server_url(given: str | None) -> Iterator[str]:
    if given:
        yield given
        return
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), programs=platformdirs.user_cache_path("memdb") / "test-programs")
        try:
            yield server.start()
        finally:
            server.stop()


@contextmanager
def own_database(url: str, embedder: str | None = None) -> Iterator[memdb.Database]:
    """A new, migrated database, so that one side of a comparison does not share the other's indexes."""
    name = f"benchmark_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"create database {name}")
        try:
            with memdb.connect(sqlalchemy.make_url(url).set(database=name), embedder=embedder) as db:
                db.migrate()
                yield db
        finally:
            admin.execute(f"drop database {name} with (force)")


def timed(call: Callable[..., T], *arguments: object, **options: object) -> tuple[float, T]:
    start = time.perf_counter()
    result = call(*arguments, **options)
    return time.perf_counter() - start, result
