"""Running the Alembic migrations that ship with memdb."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy

if TYPE_CHECKING:
    from alembic.config import Config

# The newest revision. It is written out so that checking a database does not have to import Alembic.
HEAD = "0004"

# Alembic keeps the running migration in module globals.
_alembic_lock = threading.Lock()


def alembic_config() -> "Config":
    from alembic.config import Config

    # A wheel holds the migrations inside the package; a checkout, beside it.
    package = Path(__file__).parents[1]
    folder = package / "migrations" if (package / "migrations" / "env.py").exists() else package.parent / "migrations"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def upgrade(connection: sqlalchemy.Connection) -> None:
    """Bring the schema to `HEAD`, in one transaction."""
    from alembic import command

    config = alembic_config()
    config.attributes["connection"] = connection
    with _alembic_lock:
        command.upgrade(config, "head")
