"""A real PostgreSQL with pgvector that memdb installs and runs by itself."""

from memdb.embedded.server import Server, Status, default_server

__all__ = ["Server", "Status", "default_server"]
