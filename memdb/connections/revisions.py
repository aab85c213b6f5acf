"""The Alembic migrations that ship with memdb: their revisions, and running or printing them."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy

from memdb.errors import InvalidInputError

if TYPE_CHECKING:
    from alembic.config import Config

# A wheel holds the migrations inside the package; a checkout, beside it.
_PACKAGE = Path(__file__).parents[1]
FOLDER = _PACKAGE / "migrations" if (_PACKAGE / "migrations" / "env.py").exists() else _PACKAGE.parent / "migrations"
# Read from the files' names, so that checking a database does not import Alembic. They are numbered so that a release
# can place one that it has never seen.
REVISIONS = sorted(file.name[:4] for file in (FOLDER / "versions").glob("[0-9][0-9][0-9][0-9]_*.py"))
HEAD = max(REVISIONS)
# The revision of a database that holds nothing of memdb's. It sorts before all others.
BASE = ""

_alembic_lock = threading.Lock()


@contextmanager
def _alembic_to_ourselves() -> Iterator[None]:
    """Alembic keeps the running migration in module globals, and clears them after it, the application's too."""
    from alembic import context, op

    with _alembic_lock:
        saved = [(vars(module), vars(module).copy()) for module in (context, op)]
        try:
            yield
        finally:
            for names, before in saved:
                names.update(before)


def resolve(name: str) -> str:
    """The revision that `head`, `base` or a number stands for."""
    word = name.strip().lower()
    revision = {"head": HEAD, "base": BASE}.get(word, word.zfill(len(HEAD)))
    if revision != BASE and revision not in REVISIONS:
        raise InvalidInputError(f"There is no revision {name!r}. This release has: base, {', '.join(REVISIONS)}, head.")
    return revision


def alembic_config() -> "Config":
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    return config


def move(connection: sqlalchemy.Connection, start: str, target: str) -> None:
    """Bring the schema from `start` to `target` in one transaction, unless another process just has."""
    from alembic import command

    config = alembic_config()
    config.attributes["connection"] = connection
    with _alembic_to_ourselves():
        (command.downgrade if target < start else command.upgrade)(config, target or "base")


def script(start: str, target: str) -> str:
    """What `move` does, for psql."""
    from alembic import command

    config = alembic_config()
    config.output_buffer = output = io.StringIO()
    span = f"{start or 'base'}:{target or 'base'}"
    with _alembic_to_ourselves():
        (command.downgrade if target < start else command.upgrade)(config, span, sql=True)
    return output.getvalue()
