"""Where the default server keeps its data: the same folder for each of a user's programs.

An MCP host or cron starts a program without the shell's variables, so XDG_DATA_HOME cannot decide it. Releases up to
0.2.0 obeyed that variable. Their data stays where it is, and a note in the usual folder leads the others there.
"""

import functools
import logging
import os
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs

logger = logging.getLogger("memdb")

_NOTE = "other-home"


def default_home() -> Path:
    """MEMDB_HOME, else the folder that already has a database, else the usual one."""
    if given := os.environ.get("MEMDB_HOME"):
        return Path(given).expanduser().resolve()
    if found := _homes_with_data():
        return found[0]
    usual = _usual()
    may_write = os.access(next(folder for folder in (usual, *usual.parents) if os.path.lexists(folder)), os.W_OK)
    return usual if may_write else _by_variable()


def announce(home: Path) -> None:
    """Leave the note if the data is not in the usual folder, and warn if there is a second database."""
    if os.environ.get("MEMDB_HOME") or home not in (found := _homes_with_data()):
        return
    if home not in (_usual(), _noted()):
        with suppress(OSError):
            _usual().mkdir(parents=True, exist_ok=True)
            (_usual() / _NOTE).write_bytes(os.fsencode(home))
    for other in found:
        if other != home:
            _warn_once(home, other)


@functools.cache
def _warn_once(home: Path, other: Path) -> None:
    logger.warning(
        "memdb uses the database in %s, and there is another in %s. Set MEMDB_HOME to choose. To join them, run "
        "`memdb export --all-scopes FOLDER` on one and `memdb restore FOLDER` on the other.",
        home,
        other,
    )


def _homes_with_data() -> list[Path]:
    homes = dict.fromkeys([_by_variable(), _usual(), _noted()])
    return [home for home in homes if home is not None and os.path.isdir(home / "data")]  # noqa: PTH112 (never raises)


def _usual() -> Path:
    parent = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
    return Path(os.path.expanduser(parent), "memdb").resolve()  # noqa: PTH111 (a user id may have no home)


def _by_variable() -> Path:
    return Path(platformdirs.user_data_dir("memdb")).resolve()


def _noted() -> Path | None:
    with suppress(OSError):
        if noted := (_usual() / _NOTE).read_bytes().rstrip(b"\r\n"):
            return Path(os.fsdecode(noted))
    return None
