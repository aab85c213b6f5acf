import os
import pwd
import signal
import subprocess
import tempfile
from pathlib import Path

import asyncpg
import psutil
import pytest
import sqlalchemy

from memdb.embedded import Server, Status, default_server
from memdb.errors import ServerError
from tests.embedded.clients import output, python, query


async def test_every_client_accepts_the_url_whatever_pgport_says(running, monkeypatch):
    monkeypatch.setenv("PGPORT", "1")
    statement = "SELECT current_database()"
    assert query(running, statement) == "memdb"
    assert running.run("psql", running.url, "-Atc", statement) == "memdb\n"
    connection = await asyncpg.connect(running.url)
    assert await connection.fetchval(statement) == "memdb"
    await connection.close()
    url = sqlalchemy.make_url(running.url).set(drivername="postgresql+psycopg")
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
        assert connection.scalar(sqlalchemy.text(statement)) == "memdb"


def test_it_is_tuned_durable_and_off_the_network(running):
    expected = {"jit": "off", "work_mem": "32MB", "fsync": "on", "synchronous_commit": "on", "listen_addresses": ""}
    assert {name: query(running, f"SHOW {name}") for name in expected} == expected
    assert query(running, "SHOW shared_buffers") == "64MB"
    assert Path(query(running, "SHOW unix_socket_directories")).stat().st_mode & 0o777 == 0o700


def test_data_url_and_altered_settings_survive_a_restart(running):
    url = running.url
    query(running, "CREATE TABLE kept AS SELECT 7 AS n")
    query(running, "ALTER SYSTEM SET random_page_cost = 2")
    assert (running.stop(), running.stop()) == (True, False)
    assert running.status() == Status(running=False, pid=None, data=running.home / "data", version=18)
    assert running.start() == url
    assert (query(running, "SELECT n FROM kept"), query(running, "SHOW random_page_cost")) == (7, "2")


def test_finding_a_running_server_starts_no_process_and_loads_no_installer(running):
    code = """
events = []
sys.addaudithook(lambda event, _: events.append(event))
print(server.start(), "subprocess.Popen" in events, {"rattler", "psutil"} & set(sys.modules))
"""
    assert output(python(code, running.home)) == f"{running.url} False set()"


def test_eight_processes_start_one_server_and_one_says_where_its_data_is(new_server):
    server = new_server()
    starters = [python("print(server.start(), server.status().pid)", server.home) for _ in range(8)]
    results = [starter.communicate(timeout=300) for starter in starters]
    assert [out for out, _ in results] == [f"{server.url} {server.status().pid}\n"] * 8, results
    assert sum(f"The data is in {server.data}" in errors for _, errors in results) == 1


def test_it_outlives_its_starter_and_the_starters_ctrl_c(running):
    running.stop()
    code = f"server.start(); print(server.status().pid, flush=True); os.killpg(0, {signal.SIGINT:d})"
    pid, _ = python(code, running.home, start_new_session=True).communicate(timeout=60)
    assert query(running, "SELECT 1") == 1
    assert running.status().pid == int(pid)


@pytest.mark.parametrize("major", [pytest.param(17, marks=pytest.mark.system), 18])
async def test_a_new_server_has_pgvector_and_unicode_whatever_the_environment(new_server, monkeypatch, tmp_path, major):
    server = new_server(major=major)
    with monkeypatch.context() as patch:
        for name in ("PGDATA", "PGHOST", "PGPORT", "PGSERVICE", "PGOPTIONS", "LANG", "LC_ALL"):
            patch.setenv(name, str(tmp_path / "nonsense"))
        server.start()
    query(server, "CREATE EXTENSION vector")
    assert query(server, "SELECT '[3,4]'::halfvec <-> '[0,0]'") == 5
    assert query(server, "SELECT to_tsvector('simple', 'МОСКВА')") == "'москва':1"
    assert int(query(server, "SHOW server_version_num")) // 10_000 == server.status().version == major


def test_it_runs_unprivileged_with_its_data_in_a_closed_home(running):
    assert 0 not in psutil.Process(running.status().pid).uids()
    assert running.home.parent.stat().st_mode & 0o777 == 0o700
    table = query(running, "SELECT pg_relation_filepath('pg_class')")
    assert (running.data / table).resolve(strict=True).is_relative_to(running.home)


def test_an_ordinary_user_has_the_socket_beside_the_data(running):
    user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    code = f"""
import psycopg, memdb.embedded.processes, fcntl
from memdb.embedded import Server
if os.geteuid() == 0:
    os.setgid({user.pw_gid}); os.setuid({user.pw_uid})
server = Server(sys.argv[1], programs={str(running.bin.parents[1])!r}, settings={{"shared_buffers": "16MB"}})
try:
    print(psycopg.connect(server.start()).execute("SHOW unix_socket_directories").fetchone()[0])
finally:
    server.stop()
"""
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        os.chown(home, user.pw_uid, -1)
        assert output(python(code, home)) == str(Path(home).resolve() / "socket")


def test_a_base_backup_starts_as_a_standby(running, new_server):
    query(running, "CREATE TABLE copied AS SELECT 3 AS n")
    standby = new_server()
    standby.run("pg_basebackup", "--dbname", running.url, "--pgdata=.", "-R", "--checkpoint=fast", "--no-sync")
    standby.start()
    assert query(standby, "SELECT n FROM copied WHERE pg_is_in_recovery()") == 3
    assert standby.stop()
    assert running.status().running


def test_the_default_server_can_be_forbidden(monkeypatch, tmp_path):
    monkeypatch.setenv("MEMDB_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MEMDB_EMBEDDED", "0")
    server = default_server()
    with pytest.raises(ServerError, match=r"MEMDB_EMBEDDED.*MEMDB_URL"):
        server.start()
    assert server.status() == Status(running=False, pid=None, data=tmp_path / "home" / "data", version=None)
    assert not server.stop()
    assert list(tmp_path.iterdir()) == []


def test_a_failed_start_quotes_the_log(running):
    running.stop()
    with pytest.raises(ServerError, match=r'(?s)invalid value for parameter "work_mem".*memdb server start'):
        Server(running.home, programs=running.bin.parents[1], settings={"work_mem": "plenty"}).start()


def test_data_of_another_version_is_refused(running):
    with pytest.raises(ServerError, match="belongs to PostgreSQL 18, not 17"):
        Server(running.home, major=17).start()


def test_a_data_folder_with_other_files_is_left_alone(new_server):
    server = new_server()
    server.data.mkdir(parents=True)
    (server.data / "notes.txt").write_text("mine")
    with pytest.raises(ServerError, match="holds files, but no PostgreSQL database"):
        server.start()
    assert [path.name for path in server.data.iterdir()] == ["notes.txt"]


def test_a_home_that_is_a_file_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ServerError, match=r"file cannot be used.*MEMDB_HOME"):
        Server(tmp_path / "file").start()


def test_roots_server_has_a_user_id_that_no_service_shares(running):
    uid = psutil.Process(running.status().pid).uids().effective
    accounts = {entry.pw_uid for entry in pwd.getpwall() if entry.pw_name != "memdb"}
    assert uid not in accounts if os.geteuid() == 0 else uid == os.geteuid()
    assert {path.lstat().st_uid for path in running.data.glob("**/PG_VERSION")} == {uid}
    assert (running.home / "start.log").stat().st_mode & 0o777 == 0o600


def test_data_that_runs_as_nobody_is_taken_over(running, monkeypatch):
    query(running, "CREATE TABLE inherited AS SELECT 5 AS n")
    url, uid = running.url, running.data.stat().st_uid
    running.stop()
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        subprocess.run(["chown", "-R", f"{nobody.pw_uid}:{nobody.pw_gid}", running.data], check=True)
        with monkeypatch.context() as as_the_last_release:
            for module in ("account", "server"):
                as_the_last_release.setattr(f"memdb.embedded.{module}.was_made_as_nobody", lambda _: False)
            running.start()
        assert psutil.Process(running.status().pid).uids().effective == nobody.pw_uid
    assert running.url == running.start() == url
    assert query(running, "SELECT n FROM inherited") == 5
    assert psutil.Process(running.status().pid).uids().effective == uid
    assert {path.lstat().st_uid for path in running.data.glob("**/PG_VERSION")} == {uid}
