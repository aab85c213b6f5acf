import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

import memdb
from memdb.embedded import default_server
from tests.support.commands import memdb_command
from tests.support.servers import programs_cache

FIRST_USE = "import memdb, sys; memdb.connect(embedder=None).texts().add([memdb.Text(key=sys.argv[1], text='hi')])"


@pytest.fixture
def embedded():
    server = default_server()
    for folder in (server.home, programs_cache()):
        folder.mkdir(parents=True, exist_ok=True)
    (server.home / "programs").symlink_to(programs_cache())
    yield server
    server.stop()


def test_eight_processes_start_and_migrate_it_and_an_open_handle_revives_it(embedded):
    processes = [subprocess.Popen([sys.executable, "-c", FIRST_USE, str(n)], stderr=subprocess.PIPE) for n in range(8)]
    errors = [process.communicate(timeout=300)[1] for process in processes]
    assert [process.returncode for process in processes] == [0] * 8, errors
    with memdb.connect(embedder=None) as db:
        assert db.texts().count() == 8
        killed = embedded.status().pid
        postmaster = psutil.Process(killed)
        for process in [postmaster, *postmaster.children()]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        assert db.texts().delete(["0"]) == 1
        assert embedded.status().pid not in (None, killed)
        embedded.stop()
        assert db.texts().count() == 7
    assert memdb_command("migrate", "--to", "0003", "--url", embedded.url).status == 0
    assert memdb_command("doctor").status == 0


def test_its_url_gives_a_schema_too(embedded):
    with memdb.connect(embedded.start()) as db:
        assert db.collections() == []
