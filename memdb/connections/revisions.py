"""The Alembic migrations that ship with memdb: their revisions, and running or printing them."""

import io
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy

from memdb.errors import InvalidInputError

if TYPE_CHECKING:
    from alembic.config import Config

# Every revision, with the kinds of collection that undoing it destroys. They are written out so that checking a
# database does not have to import Alembic, and numbered so that a release can place one that it has never seen.
REVISIONS: dict[str, tuple[str, ...]] = {
    "0001": ("texts", "experiences", "skills"),
    "0002": ("search_space",),
    "0003": ("knowledge",),
    "0004": (),
}
HEAD = max(REVISIONS)
# The revision of a database that holds nothing of memdb's. It sorts before all others.
BASE = ""

# Alembic keeps the running migration in module globals.
_alembic_lock = threading.Lock()


def resolve(name: str) -> str:
    """The revision that `head`, `base` or a number stands for."""
    word = name.strip().lower()
    revision = {"head": HEAD, "base": BASE}.get(word, word.zfill(len(HEAD)))
    if revision != BASE and revision not in REVISIONS:
        raise InvalidInputError(f"There is no revision {name!r}. This release has: base, {', '.join(REVISIONS)}, head.")
    return revision


def kinds_lost(start: str, target: str) -> list[str]:
    return [kind for revision, kinds in REVISIONS.items() if target < revision <= start for kind in kinds]


def alembic_config() -> "Config":
    from alembic.config import Config

    # A wheel holds the migrations inside the package; a checkout, beside it.
    package = Path(__file__).parents[1]
    folder = package / "migrations" if (package / "migrations" / "env.py").exists() else package.parent / "migrations"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def move(connection: sqlalchemy.Connection, start: str, target: str) -> None:
    """Bring the schema from `start` to `target` in one transaction, unless another process just has."""
    from alembic import command

    config = alembic_config()
    config.attributes["connection"] = connection
    with _alembic_lock:
        (command.downgrade if target < start else command.upgrade)(config, target or "base")


def script(start: str, target: str) -> str:
    """What `move` does, for psql."""
    from alembic import command

    config = alembic_config()
    config.output_buffer = output = io.StringIO()
    span = f"{start or 'base'}:{target or 'base'}"
    with _alembic_lock:
        (command.downgrade if target < start else command.upgrade)(config, span, sql=True)
    return output.getvalue()
