import fcntl
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil
import psycopg
import pytest

from memdb.errors import ServerError
from tests.embedded.clients import python, query


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def socket_folder(server):
    return Path(psycopg.conninfo.conninfo_to_dict(server.url)["host"])


def test_it_comes_back_after_a_kill_that_leaves_a_busy_backend(running):
    query(running, "CREATE TABLE committed AS SELECT 7 AS n")
    with psycopg.connect(running.url) as busy:
        busy.pgconn.send_query(b"SET statement_timeout = '60s'; DO 'BEGIN LOOP END LOOP; END'")
        activity = f"SELECT state FROM pg_stat_activity WHERE pid = {busy.info.backend_pid}"
        wait_until(lambda: query(running, activity) == "active")
        os.kill(running.status().pid, signal.SIGKILL)
        wait_until(lambda: not running.status().running)
        running.start()
        busy.close()
    assert query(running, "SELECT n FROM committed") == 7


def test_a_zombie_is_not_taken_for_the_server(running):
    running.stop()
    with python("print(server.start(), flush=True); input()", running.home, stdin=subprocess.PIPE) as starter:
        try:
            starter.stdout.readline()
            postmaster = psutil.Process(running.status().pid)
            # A stopped parent reaps nothing, like the first process of a container with no init.
            starter.send_signal(signal.SIGSTOP)
            os.waitpid(starter.pid, os.WUNTRACED)
            postmaster.kill()
            wait_until(lambda: postmaster.status() == psutil.STATUS_ZOMBIE)
            assert not running.status().running
            running.start()
            assert query(running, "SELECT 1") == 1
        finally:
            starter.kill()


def test_after_a_reboot_the_process_that_has_the_old_pid_is_left_alone(running):
    pid_file = running.data / "postmaster.pid"
    rest = pid_file.read_bytes().partition(b"\n")[2]
    running.stop()
    with subprocess.Popen(["sleep", "60"], user=running.data.stat().st_uid) as stranger:
        try:
            pid_file.write_bytes(b"%d\n%s" % (stranger.pid, rest))
            assert not running.stop()
            running.start()
            assert query(running, "SELECT 1") == 1
            assert stranger.poll() is None
        finally:
            stranger.kill()


def test_it_comes_back_when_its_socket_is_cleaned_away(running):
    shutil.rmtree(socket_folder(running))
    running.start()
    assert query(running, "SELECT 1") == 1


def test_a_deleted_home_gives_an_empty_server_even_if_its_creation_is_interrupted(running):
    query(running, "CREATE TABLE forgotten ()")
    shutil.rmtree(running.home)
    with python("server.start()", running.home) as starter:
        wait_until((running.home / "data.incomplete" / "data" / "PG_VERSION").exists)
        starter.kill()
    assert running.status().version is None
    running.start()
    assert query(running, "SELECT to_regclass('forgotten')") is None


@pytest.mark.parametrize("kind", ["open", "link"])
def test_a_socket_folder_that_was_there_first_and_is_not_private_is_refused(running, kind):
    running.stop()
    folder = socket_folder(running)
    shutil.rmtree(folder, ignore_errors=True)
    if kind == "link":
        folder.symlink_to(running.data)
    else:
        folder.mkdir()
        os.chown(folder, running.data.stat().st_uid, -1)
        folder.chmod(0o755)
    try:
        with pytest.raises(ServerError, match=f"{folder} is not a folder private to"):
            running.start()
    finally:
        folder.unlink() if kind == "link" else folder.rmdir()


def test_data_that_an_unseen_server_uses_is_refused(running):
    running.stop()
    with (running.home / "running.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(ServerError, match="in use by a server that cannot be reached"):
            running.start()
