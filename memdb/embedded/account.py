"""The account that the server runs under: the caller's own, unless that is root, which PostgreSQL refuses."""

import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from memdb.errors import ServerError

# Neither distributions nor systemd give these out, and they are among the 65,536 ids that a rootless container has.
_UNASSIGNED_IDS = range(65520, 65530)


def _passwd(user: str | int) -> Any:
    import pwd  # Windows lacks this module, and must still be able to import memdb.

    with suppress(KeyError):
        return pwd.getpwnam(user) if isinstance(user, str) else pwd.getpwuid(user)
    return None


def was_made_as_nobody(data: Path) -> bool:
    """Whether this is root's data that releases up to 0.2.0 left to `nobody`, an account that other services share."""
    if os.geteuid() != 0 or not data.exists() or (nobody := _passwd("nobody")) is None:
        return False
    # If the folder around it is nobody's too, then that user made it, and keeps it.
    return bool(data.stat().st_uid == nobody.pw_uid != data.parent.stat().st_uid)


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
            if os.geteuid() == 0 and owner.st_uid != 0 and not was_made_as_nobody(data):
                return cls(owner.st_uid, owner.st_gid)
        if os.geteuid() != 0:
            return cls(os.geteuid(), os.getegid())
        if entry := _passwd("memdb"):
            return cls(entry.pw_uid, entry.pw_gid)
        import grp

        for number in _UNASSIGNED_IDS:
            if _passwd(number) is None and all(group.gr_gid != number for group in grp.getgrall()):
                return cls(number, number)
        raise ServerError("PostgreSQL does not run as root, and no user id is free. Run: useradd --system memdb")

    @property
    def is_another_user(self) -> bool:
        return self.uid != os.geteuid()

    def with_a_name(self) -> "Account":
        """For initdb, which refuses a user id that has no name: `nobody`, in this account's own group.

        Other processes of `nobody` lack that group, so they cannot trace it, or enter a folder that only it may.
        """
        if not self.is_another_user or _passwd(self.uid) or (nobody := _passwd("nobody")) is None:
            return self
        return Account(nobody.pw_uid, self.gid)

    def reaches(self, path: Path) -> bool:
        """Whether the account can pass through every folder of the path that exists."""

        def may_enter(folder: os.stat_result) -> int:
            others = stat.S_IXGRP if folder.st_gid == self.gid else stat.S_IXOTH
            return folder.st_mode & (stat.S_IXUSR if folder.st_uid == self.uid else others)

        return not self.is_another_user or all(may_enter(f.stat()) for f in (path, *path.parents) if f.exists())

    def take_over(self, folder: Path) -> None:
        """Become the owner of a folder's files. The folder itself comes last, so an interrupted run is repeated."""
        former = folder.stat().st_uid
        for _, folders, files, parent in os.fwalk(folder.resolve()):
            for name in folders + files:
                # Root must not follow a link that the former owner made to someone else's file.
                if os.stat(name, dir_fd=parent, follow_symlinks=False).st_uid == former:
                    os.chown(name, self.uid, self.gid, dir_fd=parent, follow_symlinks=False)
        os.chown(folder, self.uid, self.gid)

    def make_folder(self, path: Path) -> None:
        """Make a folder that is private to the account. One that exists is left as it is."""
        with suppress(FileExistsError):
            path.mkdir(mode=0o700)
            if self.is_another_user:
                os.chown(path, self.uid, self.gid, follow_symlinks=False)

    def write(self, path: Path, text: str) -> None:
        # Creating it afresh keeps root from following a link that the account put there.
        path.unlink(missing_ok=True)
        with path.open("x", encoding="utf-8") as file:
            if self.is_another_user:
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
        identity = {"user": self.uid, "group": self.gid, "extra_groups": []} if self.is_another_user else {}
        return {"cwd": data, "env": environment, "umask": 0o077, **identity}
