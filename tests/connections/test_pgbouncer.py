import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
import sqlalchemy

import memdb
from tests.support.commands import memdb_command
from tests.support.every_verb import use_every_verb
from tests.support.samples import numbered

pytestmark = pytest.mark.system

# Two sessions, taken in turn, so that no two transactions in a row get the same one.
CONFIGURATION = """
[databases]
app = host={host} port={port} dbname={database} user={user}
[pgbouncer]
unix_socket_dir = {folder}
listen_port = 6432
auth_type = any
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
"""
SESSION = """select pg_backend_pid(),
  array(select name || '=' || setting from pg_settings where source = 'session' and setting <> reset_val
        and name not in ('application_name', 'client_encoding')),
  (select count(*) from pg_prepared_statements), (select count(*) from pg_cursors), pg_my_temp_schema()::int,
  (select count(*) from pg_locks where locktype = 'advisory')"""


@pytest.fixture
def pooled_url(server, empty_url):
    program = shutil.which("pgbouncer", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    assert program, "Install pgbouncer."
    direct, owner = sqlalchemy.make_url(empty_url), server.data.stat()
    # It will not run as root, and has to reach the server's private socket.
    account = {"user": owner.st_uid, "group": owner.st_gid} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        os.chown(folder, owner.st_uid, -1)
        where = {"port": direct.port, **direct.query, "database": direct.database, "user": direct.username}
        (folder / "pgbouncer.ini").write_text(CONFIGURATION.format(folder=folder, **where))
        with subprocess.Popen([program, "--quiet", folder / "pgbouncer.ini"], **account) as process:
            try:
                while not (folder / ".s.PGSQL.6432").exists():
                    assert process.poll() is None
                    time.sleep(0.02)
                yield f"postgresql://{direct.username}@/app?host={folder}&port=6432"
            finally:
                process.kill()


def sessions(url):
    """What the next client would find on each of the two."""
    with psycopg.connect(url) as first, psycopg.connect(url) as second:
        return sorted(connection.execute(SESSION).fetchone() for connection in (first, second))


def test_every_verb_works_fifty_times_and_nothing_leaks_to_the_next_client(pooled_url, embedder, caplog):
    before = sessions(pooled_url)
    assert [session[1:] for session in before] == [([], 0, 0, 0, 0)] * 2
    with memdb.connect(pooled_url, embedder=embedder) as db:
        db.migrate()
        use_every_verb(db, ["experiences", "search_space"], repeats=50)
        use_every_verb(db, ["texts", "skills", "knowledge"], repeats=3)
        with ThreadPoolExecutor(8) as threads:
            assert sum(threads.map(lambda n: db.texts().add(numbered(1, n)), range(50))) == 50
    for command in (["doctor"], ["report"], ["export", "texts", "-"]):
        assert memdb_command(*command, "--url", pooled_url).status == 0
    assert sessions(pooled_url) == before
    assert caplog.messages == []


def test_the_call_after_a_restart_behind_the_pooler_works(pooled_url, server, embedder):
    with memdb.connect(pooled_url, embedder=embedder) as db:
        db.migrate()
        db.texts().add(numbered(2))
        server.stop()
        server.start()
        assert db.texts().count() == 2


@pytest.mark.parametrize("own_engine", [False, True])
def test_a_wait_behind_the_pooler_is_bounded_and_names_the_holder(pooled_url, empty_url, own_db, embedder, own_engine):
    own_db.texts().add(numbered(1))
    url = sqlalchemy.make_url(pooled_url).set(drivername="postgresql+psycopg")
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, connect_args={"prepare_threshold": None})
    before = sessions(pooled_url)
    with memdb.connect(engine if own_engine else url, lock_timeout=0.2) as db, psycopg.connect(empty_url) as holder:
        holder.execute("lock memdb.entries")
        for verb in (lambda: db.texts().get("k00000"), lambda: db.texts().delete(["k00000"])):
            with pytest.raises(
                memdb.ConflictError, match=f"0.2 s for a lock held by process {holder.info.backend_pid}"
            ):
                verb()
    assert sessions(pooled_url) == before
