"""The third step of an add: settle where the vectors come from, and make those that are missing."""

import itertools
from typing import Any

from memdb.arguments import Progress
from memdb.connections.connection import Statement
from memdb.engine.catalog import Catalog, VectorSource, catalogs_of, to_listed
from memdb.engine.reference import Reference
from memdb.engine.vectors import sets
from memdb.engine.vectors.embedding import EMBEDDING_BATCH, embed_with_pieces
from memdb.engine.writing.spool import Spool, Waiting
from memdb.errors import EmbedderMismatchError


def read_catalog(ref: Reference[Any], spool: Spool) -> Catalog | None:
    """The catalog as it is now. For a small add, the same round trip tells whether its keys are all new."""
    known, spool.all_new = ref.remembered(), False
    if known is None or known.vectors is None or spool.supplied or spool.count().rows > EMBEDDING_BATCH:
        return ref.refresh(primary=True)
    keys = [row.key for batch in spool.batches(itertools.repeat(EMBEDDING_BATCH)) for row in batch]
    held = Statement(f"select 1 where 0 < any ({sets.IDS_OF_KEYS})", {"collection": known.id, "keys": keys})
    listed, found = ref.provider.read(lambda c: c.rows_of_each([catalogs_of(ref.address), held]), primary=True)
    if not listed:
        return ref.refresh(primary=True)
    _, catalog, _ = to_listed(listed[0], ref.address.scope)
    ref.remember(catalog)
    spool.all_new = catalog.id == known.id and not found
    return catalog


def embed_spool(
    ref: Reference[Any],
    spool: Spool,
    catalog: Catalog | None,
    trust_stored: bool,
    progress: Progress,
    *,
    by_text: bool = False,
) -> None:
    """With `trust_stored`, a key's unchanged text is not embedded; with `by_text` too, nor is any text it has."""
    source = ref.choice.new_source(spool.supplied) if catalog is None else catalog.source
    check_source(ref, catalog, source, supplied=bool(spool.supplied))
    kept = spool.settle_source(source)
    if source is None:
        return
    if spool.supplied is None:
        embed_missing(ref, spool, source, catalog if trust_stored else None, progress, by_text=by_text)
    elif not kept or spool.supplied != source.dimensions:
        origin = f' from "{source.embedder}"' if source.embedder else ""
        raise EmbedderMismatchError(
            f"The vectors given ({spool.supplied} dimensions) do not suit {ref.label}, which takes vectors{origin} "
            f"of {source.dimensions} dimensions. Use another collection, or change this one's with reembed."
        )


def check_source(ref: Reference[Any], catalog: Catalog | None, source: VectorSource | None, *, supplied: bool) -> None:
    """Refuse a handle whose language or embedder is not the collection's."""
    if catalog is not None:
        ref.check_language(catalog)
    if source is not None:
        ref.choice.check(source, ref.label)
    elif supplied or (ref.choice.embedder is not None and not ref.choice.inherited):
        raise ref.choice.no_vectors(ref.label)


def embed_missing(
    ref: Reference[Any],
    spool: Spool,
    source: VectorSource,
    stored: Catalog | None,
    progress: Progress,
    *,
    by_text: bool = False,
) -> None:
    embedder, done, total = None, 0, spool.count().rows
    spool.reuses_stored = stored is not None
    for batch in spool.batches(itertools.repeat(EMBEDDING_BATCH)):
        rows = [row for row in batch if row.vector is None and not row.blank]
        if rows and stored is not None and not spool.all_new:
            rows = _changed(ref, stored, rows, replace=spool.replace)
        if rows and stored is not None and by_text:
            rows = _copy_known(ref, stored, spool, rows)
        if rows:
            embedder = embedder or ref.choice.embedder_for(source, ref.label)
            texts = {row.text_hash: row.text for row in rows}
            spool.set_vectors(rows, embed_with_pieces(embedder, texts, source.dimensions))
        done += len(batch)
        progress("embedding", done, total)


def _changed(ref: Reference[Any], catalog: Catalog, rows: list[Waiting], *, replace: bool) -> list[Waiting]:
    keys = [row.key for row in rows]
    stored = ref.provider.read(lambda c: sets.stored_texts(c, catalog, keys), primary=True)
    return [row for row in rows if (stored.get(row.key) != row.text_hash if replace else row.key not in stored)]


def _copy_known(ref: Reference[Any], catalog: Catalog, spool: Spool, rows: list[Waiting]) -> list[Waiting]:
    """Give rows the vectors that the collection has for their texts under other keys. Returns the rest."""
    known = ref.provider.read(lambda c: sets.vectors_of_texts(c, catalog, [r.text_hash for r in rows]), primary=True)
    return spool.set_vectors(rows, known)
