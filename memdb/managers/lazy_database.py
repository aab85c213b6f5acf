"""The database of a manager, which may have been given none."""

from memdb import settings
from memdb.client import Database, connect
from memdb.errors import InvalidInputError
from memdb.handle import Handle

# By the value of MEMDB_URL; None is the embedded server.
_shared: dict[str | None, Database] = {}


class LazyDatabase:
    """The database that was given, else the one that this process shares for `MEMDB_URL`, chosen on first use."""

    def __init__(self, db: Handle | None) -> None:
        if db is not None and not hasattr(db, "experiences"):
            raise InvalidInputError(f"db must be what memdb.connect() or its scope() returns, not {type(db).__name__}.")
        self._db = db

    def get(self) -> Handle:
        if self._db is None:
            url = settings.configured_url()
            # No lock, since a fork could inherit it locked. setdefault is atomic, and connect() opens nothing yet.
            self._db = _shared.get(url) or _shared.setdefault(url, connect())
        return self._db
