"""The account that the server runs under: the caller's own, unless that is root, which PostgreSQL refuses."""

import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from memdb.errors import ServerError


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @classmethod
    def for_data(cls, data: Path) -> Self:
        """The account for this data folder, which need not exist yet."""
        with suppress(FileNotFoundError):
            owner = data.stat()
            if os.geteuid() not in (0, owner.st_uid):
                raise ServerError(
                    f"The embedded server's data in {data} belongs to another user (uid {owner.st_uid}). "
                    "Run as that user, or set MEMDB_HOME to a folder of your own."
                )
            if os.geteuid() == 0 and owner.st_uid != 0:
                return cls(owner.st_uid, owner.st_gid)
        if os.geteuid() != 0:
            return cls(os.geteuid(), os.getegid())

        import pwd  # Windows lacks this module, and must still be able to import memdb.

        for name in ("memdb", "nobody"):
            with suppress(KeyError):
                entry = pwd.getpwnam(name)
                return cls(entry.pw_uid, entry.pw_gid)
        raise ServerError(
            'PostgreSQL does not run as root, and there is no account "memdb" or "nobody" to run it under. '
            "Run: useradd --system memdb"
        )

    @property
    def borrowed(self) -> bool:
        return self.uid != os.geteuid()

    def reaches(self, path: Path) -> bool:
        """Whether the account can pass through every folder of the path that exists."""
        if not self.borrowed:
            return True
        folders = [folder.stat() for folder in (path, *path.parents) if folder.exists()]
        return all(each.st_mode & (stat.S_IXUSR if each.st_uid == self.uid else stat.S_IXOTH) for each in folders)

    def make_folder(self, path: Path) -> None:
        """Make a folder that is private to the account. One that exists is left as it is."""
        with suppress(FileExistsError):
            path.mkdir(mode=0o700)
            if self.borrowed:
                os.chown(path, self.uid, self.gid, follow_symlinks=False)

    def write(self, path: Path, text: str) -> None:
        # Creating it afresh keeps root from following a link that the account put there.
        path.unlink(missing_ok=True)
        with path.open("x", encoding="utf-8") as file:
            if self.borrowed:
                os.fchown(file.fileno(), self.uid, self.gid)
            file.write(text)

    def process_options(self, data: Path) -> dict[str, Any]:
        """Arguments for `subprocess` that run a PostgreSQL program as this account, in and on a data folder."""
        # The child enters the folder while it is still root. From then on Linux lets it name the folder without
        # passing through a closed parent such as /root, so no permission is loosened and no privilege is kept.
        address = data if self.reaches(data) and self.reaches(data.resolve()) else Path("/proc/self/cwd")
        if not address.exists():
            raise ServerError(
                f"As root, the embedded server runs under uid {self.uid}, which cannot reach {data}. "
                "Run as an ordinary user, or set MEMDB_HOME to a folder such as /var/lib/memdb."
            )
        # Nothing is inherited: neither PG* and locale variables nor the application's secrets.
        environment = {"PATH": os.defpath, "LC_ALL": "C", "PGDATA": str(address)}
        identity = {"user": self.uid, "group": self.gid, "extra_groups": []} if self.borrowed else {}
        return {"cwd": data, "env": environment, "umask": 0o077, **identity}
