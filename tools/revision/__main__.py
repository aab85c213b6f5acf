import os
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
import sqlalchemy

from memdb.engine.schema_files import schema_files
from tests.support.servers import scratch_server
from tools.revision.sources import RevisionError
from tools.revision.writing import write_revision


@contextmanager
def empty_database() -> Iterator[str]:
    """On the server that MEMDB_TEST_URL names, or else on one that runs for as long as this does."""
    with ExitStack() as stack:
        url = os.environ.get("MEMDB_TEST_URL")
        if not url:
            server = scratch_server(Path(stack.enter_context(tempfile.TemporaryDirectory())), fsync="off")
            url = server.start()
            stack.callback(server.stop)
        admin, name = stack.enter_context(psycopg.connect(url, autocommit=True)), f"revision_{uuid.uuid4().hex}"
        admin.execute(f"create database {name}")
        stack.callback(admin.execute, f"drop database {name} with (force)")
        yield sqlalchemy.make_url(url).set(database=name).render_as_string(hide_password=False)


def main(name: str) -> None:
    try:
        with empty_database() as url:
            folder, problems = write_revision(name, Path(__file__).parents[2] / "migrations", schema_files(), url)
    except RevisionError as error:
        sys.exit(str(error))
    print(f"Wrote {os.path.relpath(folder)}.py and its folder. Read upgrade.sql and downgrade.sql there.")
    if problems:
        sys.exit("\n".join(problems))


main(" ".join(sys.argv[1:]))
