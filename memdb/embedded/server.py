"""The embedded server's life: created, started, found again and stopped."""

import logging
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from memdb.embedded import locks, tuning
from memdb.embedded.account import Account, was_made_as_nobody
from memdb.embedded.endpoint import DATABASE, PORT, USER, Endpoint, server_name
from memdb.embedded.home import announce, default_home
from memdb.embedded.programs import OWN_SERVER, install, require_supported_platform
from memdb.errors import ServerError
from memdb.settings import embedded_allowed

if TYPE_CHECKING:
    from memdb.embedded.processes import Processes

logger = logging.getLogger("memdb")

# Recovery after a crash may replay 4 GB of write-ahead log.
START_SECONDS = 300
SILENT_SECONDS = 10
# Where root keeps the programs if the server's account cannot reach the usual place. It never holds data.
SYSTEM_PROGRAMS = Path("/var/lib/memdb/programs")


@dataclass(frozen=True)
class Status:
    running: bool
    pid: int | None
    data: Path
    version: int | None
    """The major version of PostgreSQL that the data belongs to, or None before the first start."""


class Server:
    """A PostgreSQL with pgvector whose data is in `home`. It outlives the process that starts it.

    `programs` is the folder that holds the PostgreSQL installs, which servers can share. `settings` are
    PostgreSQL settings that override memdb's, whenever this object is the one to start the server.
    """

    def __init__(
        self,
        home: Path,
        *,
        major: int = 18,
        programs: Path | None = None,
        settings: Mapping[str, str | int] | None = None,
    ) -> None:
        require_supported_platform()
        self.home = Path(home).resolve()
        self.data = self.home / "data"
        self.major = major
        self._programs = Path(programs or self.home / "programs").resolve()
        self._settings = dict(settings or {})

    @property
    def url(self) -> str:
        """A superuser's URL, which stays the same across restarts."""
        with self._as_server_errors():
            return self._endpoint.url

    @property
    def bin(self) -> Path:
        """The folder with `psql`, `pg_dump` and the rest, from the first start on."""
        programs = self._programs if self._account.reaches(self._programs) else SYSTEM_PROGRAMS
        return programs / f"postgresql-{self.major}" / "bin"

    def start(self, *, timeout: float = SILENT_SECONDS) -> str:
        """Install, create and start whatever is missing, and return the URL once the server takes connections.

        It gives up on a running server that says nothing for `timeout` seconds.
        """
        with self._as_server_errors():
            self._take_over_from_nobody()
            if not self._ready(timeout):
                self._install()
                with locks.exclusively(self.home / "control.lock") as lock:
                    if not self._ready(timeout) and not self._wait_while_starting(timeout):
                        self._processes.end()
                        self._endpoint.prepare()
                        self._create(lock)
                        self._launch()
        return self.url

    def stop(self) -> bool:
        """Shut the server down cleanly, ending open connections. Returns whether it was running."""
        with self._as_server_errors():
            if not self.data.exists():
                return False
            with locks.exclusively(self.home / "control.lock"):
                was_running = self._processes.end()
                with suppress(OSError):
                    self._endpoint.folder.rmdir()
                return was_running

    def status(self) -> Status:
        with self._as_server_errors():
            postmaster = self._processes.postmaster()
            return Status(postmaster is not None, postmaster.pid if postmaster else None, self.data, self._version())

    def run(self, program: str, *arguments: str | Path) -> str:
        """Run one of PostgreSQL's programs as the server's account, and return its output.

        It runs in the data folder, which is made empty if it is missing, and `PGDATA` names that folder.
        """
        with self._as_server_errors():
            self._take_over_from_nobody()
            self._install()
            self._account.make_folder(self.data)
            return self._run(self._account, self.data, [program, *arguments])

    @property
    def _account(self) -> Account:
        return Account.for_data(self.data)

    @property
    def _endpoint(self) -> Endpoint:
        return Endpoint.for_home(self.home, self._account)

    @property
    def _processes(self) -> "Processes":
        # Finding a server that runs should not pay for importing psutil.
        from memdb.embedded.processes import Processes

        uid = self.data.stat().st_uid if was_made_as_nobody(self.data) else self._account.uid
        return Processes(self.data, server_name(self.home), uid)

    @contextmanager
    def _as_server_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ServerError(
                f"The embedded server in {self.home} cannot be used: {error}. "
                f"Set MEMDB_HOME to a folder that you can write to, or {OWN_SERVER}."
            ) from error

    def _version(self) -> int | None:
        try:
            return int((self.data / "PG_VERSION").read_text())
        except (FileNotFoundError, ValueError):
            return None

    def _ready(self, timeout: float) -> bool:
        if (version := self._version()) not in (None, self.major):
            raise ServerError(
                f"The data in {self.data} belongs to PostgreSQL {version}, not {self.major}. "
                "Move it over with pg_dump or pg_upgrade, or set MEMDB_HOME to another folder."
            )
        try:
            # A server whose folder was deleted goes on answering for up to a minute.
            return (self.data / "postmaster.pid").exists() and self._endpoint.answers(timeout)
        except TimeoutError:
            raise ServerError(
                f"The embedded server in {self.home} has not answered for {timeout:g} s: it is frozen or overloaded. "
                f"Resume process {self.status().pid} with `kill -CONT`, or kill it; committed data is safe either way."
            ) from None

    def _wait_while_starting(self, timeout: float) -> bool:
        """Wait for a server that is starting, recovering or stopping. False if it is gone or has lost its socket."""
        deadline = time.monotonic() + START_SECONDS
        while self._processes.postmaster() and self._endpoint.exists():
            if self._ready(timeout):
                return True
            self._pause(deadline)
        return False

    def _take_over_from_nobody(self) -> None:
        if not was_made_as_nobody(self.data):
            return
        with locks.exclusively(self.home / "control.lock"):
            if was_made_as_nobody(self.data):
                self._processes.end()
                former = Account(self.data.stat().st_uid, self.data.stat().st_gid)
                shutil.rmtree(Endpoint.for_home(self.home, former).folder, ignore_errors=True)
                self._account.take_over(self.data)

    def _install(self) -> None:
        self.home.mkdir(parents=True, exist_ok=True)
        install(self.bin.parent, [f"postgresql {self.major}.*", "pgvector >=0.8"])

    def _create(self, lock: int) -> None:
        if self._version() is not None:
            return
        if self.data.exists() and any(self.data.iterdir()):
            raise ServerError(
                f"{self.data} holds files, but no PostgreSQL database. "
                "Move them away, or set MEMDB_HOME to another folder."
            )
        account, incomplete = self._account, self.home / "data.incomplete"
        creator, draft = account.with_a_name(), incomplete / "data"
        shutil.rmtree(incomplete, ignore_errors=True)
        incomplete.mkdir(mode=0o700)
        if creator.is_another_user:
            os.chown(incomplete, -1, creator.gid)
            incomplete.chmod(0o710)
        creator.make_folder(draft)
        # Text search folds case by the character type. Sorting by bytes is fastest, and no system update changes it.
        ctype = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
        locale = ["--encoding=UTF8", "--locale=C", f"--lc-ctype={ctype}"]
        access = [f"--username={USER}", "--auth-local=trust", "--auth-host=reject"]
        self._run(creator, draft, ["initdb", *locale, *access], keep=[lock])
        # initdb's own --set needs PostgreSQL 16.
        with (draft / "postgresql.conf").open("a", encoding="utf-8") as settings:
            settings.write("include_if_exists = 'memdb.conf'\n")
        single_user = ["postgres", "--single", "-c", "exit_on_error=on", "postgres"]
        self._run(creator, draft, single_user, f"CREATE DATABASE {DATABASE}\n", keep=[lock])
        if creator != account:
            account.take_over(draft)
        draft.rename(self.data)
        incomplete.rmdir()

    def _run(
        self, account: Account, folder: Path, command: Sequence[str | Path], text: str = "", keep: Sequence[int] = ()
    ) -> str:
        done = subprocess.run(
            [self.bin / command[0], *command[1:]],
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            pass_fds=keep,
            **account.process_options(folder),
        )
        if done.returncode:
            raise ServerError(
                f"{command[0]} failed in {folder} with status {done.returncode}:\n{done.stderr.strip()}\n"
                f"Put that right and try again, or {OWN_SERVER}."
            )
        return str(done.stdout)

    def _launch(self) -> None:
        # Every process of the server inherits this lock, so it also shows one that another container hides.
        in_use = locks.claim(self.home / "running.lock")
        if in_use is None:
            raise ServerError(
                f"The data in {self.data} is in use by a server that cannot be reached from here, perhaps in another "
                f"container. Stop it there, or {OWN_SERVER}."
            )
        try:
            postmaster = self._spawn(in_use)
        finally:
            os.close(in_use)
        # Unless its parent waits for it, a stopped server stays a zombie until this process ends.
        reaper = threading.Thread(target=postmaster.wait, name="memdb-server", daemon=True)
        reaper.start()
        deadline = time.monotonic() + START_SECONDS
        while not self._ready(START_SECONDS):
            if not reaper.is_alive():
                raise self._failure("did not start")
            self._pause(deadline)
        logger.warning("memdb started its embedded PostgreSQL. The data is in %s", self.data)

    def _spawn(self, in_use: int) -> "subprocess.Popen[bytes]":
        # PostgreSQL would mistake a zombie, or another program that now has the old pid, for a running server.
        (self.data / "postmaster.pid").unlink(missing_ok=True)
        self._account.write(self.data / "memdb.conf", tuning.configuration())
        if (self.data / "log").exists():
            shutil.rmtree(self.data / "log.previous", ignore_errors=True)
            (self.data / "log").rename(self.data / "log.previous")
        settings = {
            **self._settings,
            "listen_addresses": "",
            "port": PORT,
            "unix_socket_directories": self._endpoint.folder,
            "cluster_name": server_name(self.home),
        }
        with (self.home / "start.log").open("wb") as log:
            os.fchmod(log.fileno(), 0o600)
            return subprocess.Popen(
                [self.bin / "postgres", *(f"--{name}={value}" for name, value in settings.items())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[in_use],
                start_new_session=True,
                **self._account.process_options(self.data),
            )

    def _pause(self, deadline: float) -> None:
        if time.monotonic() > deadline:
            raise self._failure(f"takes no connections after {START_SECONDS} seconds")
        time.sleep(0.02)

    def _failure(self, what: str) -> ServerError:
        logs = sorted(
            filter(Path.is_file, [self.home / "start.log", *self.data.glob("log/*.log")]), key=os.path.getmtime
        )
        lines = [line for log in logs for line in log.read_text("utf-8", "replace").splitlines()]
        tail = "\n".join(lines[-12:])
        return ServerError(
            f"The embedded server in {self.home} {what}. Its log ends:\n{tail}\n"
            f"Put that right and run `memdb server start`, or {OWN_SERVER}."
        )


class _DefaultServer(Server):
    def start(self, *, timeout: float = SILENT_SECONDS) -> str:
        if not embedded_allowed():
            raise ServerError(f"MEMDB_EMBEDDED forbids the embedded server. Unset it, or {OWN_SERVER}.")
        url = super().start(timeout=timeout)
        announce(self.home)
        return url

    def status(self) -> Status:
        announce(self.home)
        return super().status()


def default_server() -> Server:
    """The server in `MEMDB_HOME`. Under `MEMDB_EMBEDDED=0` it can be inspected and stopped, but not started."""
    return _DefaultServer(default_home())
