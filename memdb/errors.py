"""Every error that memdb raises. A driver's or a library's own error is kept as `__cause__`."""

from typing import Self


class MemdbError(Exception):
    """The root of all memdb errors."""

    # The way out, where `doctor` shows it apart. The message ends with it too.
    _remedy: str | None = None

    @classmethod
    def _with_remedy(cls, problem: str, remedy: str) -> Self:
        error = cls(f"{problem} {remedy}")
        error._remedy = remedy
        return error


class InvalidInputError(MemdbError, ValueError):
    """An argument, record, filter or setting is not acceptable. Nothing was written."""


class NotFoundError(MemdbError, KeyError):
    """A key that had to exist does not."""

    def __str__(self) -> str:
        # KeyError would print the message as a repr.
        return Exception.__str__(self)


class ConflictError(MemdbError):
    """The transaction collided with another one. Running it again may succeed."""


class ErasedError(MemdbError):
    """The scope was erased after this call began. It is no ConflictError, since a retry would bring the data back."""


class CycleError(MemdbError):
    """A link would make a node its own ancestor."""


class ClaimLostError(MemdbError):
    """A claim is not held any more: it was completed, released or taken over, or its node is gone."""


class EmbedderMismatchError(MemdbError):
    """The vector that is needed cannot come from the embedder at hand."""


class ModelError(MemdbError):
    """An embedder, reranker or LLM could not be loaded, failed, or gave an unusable result."""


class BadReplyError(ModelError):
    """An LLM answered, but with nothing that can be used. Unlike an LLM that is down, this may be due to the prompt."""


class DocumentError(MemdbError):
    """A file could not be read as a document."""


class FileError(MemdbError, OSError):
    """The file or folder `filename` could not be read or written."""

    def __str__(self) -> str:
        return f"{self.filename}: {self.strerror}."


class ServerError(MemdbError):
    """The PostgreSQL server cannot be reached, cannot be started, or is not one that memdb can use."""


class SchemaError(MemdbError):
    """The database's memdb schema is missing, behind or incompatible, or a migration failed."""


class DatabaseError(MemdbError):
    """PostgreSQL refused a statement."""
