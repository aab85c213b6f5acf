"""The first two steps of an add: check every item and given vector, and put them in a spool."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from pydantic import BaseModel

from memdb.connections.long_calls import long_call
from memdb.engine.expiry import clean_ttl
from memdb.engine.kind import Entry, Kind
from memdb.engine.values import is_blank
from memdb.engine.vectors.embedding import MadeVectors, unit_vector
from memdb.engine.writing.spool import Spool, open_spool
from memdb.errors import InvalidInputError
from memdb.records import R

_ENDED = object()


def each_item(items: object) -> Iterable[object]:
    """`items` is one item, or any iterable of them."""
    alone = isinstance(items, BaseModel | str | bytes | Mapping) or not isinstance(items, Iterable)
    return items if not alone and isinstance(items, Iterable) else [items]


def entries_of(kind: Kind[R], items: object) -> Iterator[Entry]:
    for position, item in enumerate(each_item(items)):
        try:
            entry = kind.to_entry(kind.record_of(item))
        except InvalidInputError as error:
            raise InvalidInputError(f"items[{position}]: {error}") from None
        yield entry


@contextmanager
def spooled(
    kind: Kind[R],
    items: object,
    vectors: Iterable[Any] | None = None,
    on_conflict: str = "replace",
    ttl: timedelta | None = None,
) -> Iterator[Spool]:
    with long_call(), open_spool(on_conflict) as spool:
        if ttl is not None:
            kind.check_expires()
            spool.ttl = clean_ttl(ttl)
        spool.supplied = _fill(spool, kind, entries_of(kind, items), vectors)
        if isinstance(vectors, MadeVectors):
            spool.source = vectors.source
            spool.set_vectors([], vectors.pieces)
        yield spool


def _fill(spool: Spool, kind: Kind[R], entries: Iterator[Entry], vectors: Iterable[Any] | None) -> int | None:
    """Returns the dimensions of the vectors, if any were given."""
    if vectors is not None and not isinstance(vectors, Iterable):
        raise InvalidInputError(f"vectors must be a list of vectors, not {type(vectors).__name__}.")
    given = None if vectors is None else iter(vectors)
    dimensions = None
    for position, entry in enumerate(entries):
        vector = None
        if given is not None:
            value = next(given, _ENDED)
            if value is _ENDED:
                raise InvalidInputError(f"There are more items than vectors: vectors ended after {position}.")
            if value is not None or not is_blank(entry.text):
                vector = unit_vector(value, f"vectors[{position}]")
                dimensions = dimensions or len(vector)
                if len(vector) != dimensions:
                    raise InvalidInputError(f"vectors[{position}] has {len(vector)} dimensions, not {dimensions}.")
        earlier = spool.row_of(entry.key) if kind.belongs_to and spool.replace else None
        if kind.belongs_to and earlier and earlier[kind.belongs_to] != entry.columns[kind.belongs_to]:
            raise kind.key_taken(entry.key)
        spool.put(entry, vector)
    if given is not None and next(given, _ENDED) is not _ENDED:
        raise InvalidInputError("There are more vectors than items.")
    return dimensions
