"""A real PostgreSQL with pgvector that memdb installs and runs by itself."""

from memdb.embedded.server import Server, Status, default_server

__all__ = ["Server", "Status", "default_server"]

# Pickles and tracebacks then name the public module, so files can move.
Server.__module__ = Status.__module__ = __name__
