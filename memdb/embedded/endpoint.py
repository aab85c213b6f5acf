"""The server's Unix socket. Whoever can reach it is superuser, so its folder is the only guard."""

import hashlib
import os
import re
import socket
import stat
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from memdb.embedded.account import Account
from memdb.errors import ServerError

USER = "postgres"
DATABASE = "memdb"
# It only names the socket file. The URL states it, or a client would take it from PGPORT.
PORT = 5432
# A socket's whole path has 103 bytes on macOS, and clients differ in how they unquote other characters in a URL.
USABLE_FOLDER = re.compile(r"[A-Za-z0-9_./-]{1,88}")
CANNOT_CONNECT_NOW = b"\0C57P03\0"


def server_name(home: Path) -> str:
    return f"memdb-{hashlib.sha256(bytes(home)).hexdigest()[:16]}"


@dataclass(frozen=True)
class Endpoint:
    folder: Path
    account: Account

    @classmethod
    def for_home(cls, home: Path, account: Account) -> Self:
        inside = home / "socket"
        if USABLE_FOLDER.fullmatch(str(inside)) and account.reaches(home):
            return cls(inside, account)
        # Not TMPDIR, which differs between the processes that have to find the same server.
        return cls(Path("/tmp") / f"{server_name(home)}-{account.uid}", account)

    @property
    def url(self) -> str:
        return f"postgresql://{USER}@/{DATABASE}?host={self.folder}&port={PORT}"

    def is_private(self) -> bool:
        try:
            found = self.folder.lstat()
        except FileNotFoundError:
            return False
        return stat.S_ISDIR(found.st_mode) and found.st_uid == self.account.uid and not found.st_mode & 0o077

    def prepare(self) -> None:
        """Make the folder ready for a new server. No server may be using it."""
        self.account.make_folder(self.folder)
        if not self.is_private():
            raise ServerError(
                f"The embedded server's socket folder {self.folder} is not a folder private to uid "
                f"{self.account.uid}, so another user could pose as the server or read its data. "
                "Remove it, or set MEMDB_HOME to another folder."
            )
        (self.folder / f".s.PGSQL.{PORT}.lock").unlink(missing_ok=True)

    def exists(self) -> bool:
        return self.is_private() and (self.folder / f".s.PGSQL.{PORT}").exists()

    def answers(self, timeout: float) -> bool:
        """Whether a server takes connections here. libpq's own ping would obey the caller's PG* variables.

        One that is starting or stopping says so at once, so silence for `timeout` seconds raises TimeoutError.
        """
        if not self.is_private():
            return False
        greeting = f"user\0{USER}\0database\0{DATABASE}\0\0".encode()
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            try:
                connection.connect(os.fspath(self.folder / f".s.PGSQL.{PORT}"))
                connection.sendall(struct.pack("!IHH", 8 + len(greeting), 3, 0) + greeting)
                reply = connection.recv(8192)
            except (TimeoutError, BlockingIOError):  # BlockingIOError: the socket's backlog is full
                raise TimeoutError from None
            except OSError:
                return False
        # Any other refusal, such as "too many clients", comes from a server that is up.
        return bool(reply) and CANNOT_CONNECT_NOW not in reply
