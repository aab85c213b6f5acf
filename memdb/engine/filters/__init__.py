"""Mongo-style `where` filters as SQL. The user's values and metadata paths are never read as SQL."""

from memdb.engine.filters.compiling import Filter, compile_filter

__all__ = ["Filter", "compile_filter"]
