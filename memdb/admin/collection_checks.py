"""What `memdb doctor` checks in collections."""

from collections.abc import Iterator

from memdb.admin.finding import Finding
from memdb.connections.connection import Connection
from memdb.engine import catalog as catalogs
from memdb.engine import reindexing
from memdb.engine.catalog import Address, Scope, VectorSet, scope_option
from memdb.engine.learning import queries
from memdb.engine.upkeep import drift, indexes, keyword_index, vector_index
from memdb.engine.upkeep.indexes import IndexState
from memdb.engine.vectors import filling, sets, splitting
from memdb.formats.display import some
from memdb.kinds import KINDS

_MOST_COUNTED = 100_000


def examine(address: Address, connection: Connection) -> Iterator[Finding]:
    if (catalog := catalogs.read_catalog(connection, address)) is None:
        return
    optimize = f"Run: memdb optimize {address.arguments}"
    for each in drift.drifts(KINDS[address.kind].kind if address.kind in KINDS else None):
        if drifted := each.find(connection, catalog.id):
            yield Finding("collections", "problem", f"The {drifted} of {address} disagrees with its rows.", optimize)
    if long := len(keyword_index.lacking_later_words(connection, catalog.id)):
        message = f"Long records of {address} that keyword search finds only by their beginning: {long:,}."
        yield Finding("collections", "warning", message, optimize)
    if (left := reindexing.remaining_entries(connection, catalog.id)) is not None:
        message = f"A reindex of {address} is running, or was interrupted. Records left: {left:,}."
        remedy = f"If it is not running, this resumes it: memdb reindex {address.arguments}"
        yield Finding("collections", "warning", message, remedy)
    if (building := catalogs.building_set(connection, catalog.id)) is not None:
        message = f'A reembed of {address} to "{building.source.embedder}" is running, or was interrupted.'
        yield Finding("collections", "warning", message, "If it is not running, run it again: it resumes.")
    if catalog.vectors is not None:
        yield from _vectors(connection, str(address), catalog.id, catalog.vectors, optimize)


def old_analyzers(scope: Scope, connection: Connection) -> Iterator[Finding]:
    """One finding for all, since after an upgrade every collection has it."""
    if old := catalogs.list_addresses(connection, scope, outdated_only=True):
        names = some(list(map(str, old)))
        message = f"The first analyzer, to which etude is not étude and C# is C, is still used by {names}."
        arguments = old[0].arguments if len(old) == 1 else "--all-scopes" + scope_option(scope)
        yield Finding("collections", "warning", message, f"Run: memdb reindex {arguments}")


def _vectors(
    connection: Connection, label: str, collection: int, vectors: VectorSet, optimize: str
) -> Iterator[Finding]:
    if vectors.source.loadable:
        embed = optimize
    elif vectors.source.embedder is not None:
        embed = f'Open it with the embedder object "{vectors.source.embedder}", and call optimize().'
    else:
        embed = "Call optimize(), then add those records again with their vectors."
    state = indexes.vector_index_state(connection, collection, sets.INDEX_FROM_ROWS)
    if state is IndexState.LOST:
        yield Finding("collections", "problem", f"The table that held the vectors of {label} is gone.", embed)
        return
    if state is not None:
        yield _index_finding(label, state, vector_index.read_build(connection, collection, vectors.id), optimize)
    if lacking := len(filling.unembedded_entries(connection, collection, vectors.id, _MOST_COUNTED)):
        number = f"{lacking:,}{' or more' if lacking == _MOST_COUNTED else ''}"
        yield Finding("collections", "problem", f"Records of {label} that have no vector: {number}.", embed)
    if splitting.unsplit_through(connection, collection) is not None:
        message = f"Records of {label} from an export or an earlier release are not yet searched by their pieces."
        yield Finding("collections", "warning", message, embed)
    if vectors.source.embedder is not None and (
        lacking := queries.count_unembedded(connection, collection, vectors.id)
    ):
        message = f"Kept queries of {label} that have no vector, and so count only by their words: {lacking:,}."
        yield Finding("collections", "warning", message, embed)


def _index_finding(label: str, state: IndexState, build: vector_index.Build, remedy: str) -> Finding:
    if build.published:
        remedy = f"Logical replication publishes memdb's tables. {vector_index.ON_SUBSCRIBERS} {remedy}"
    if state in {IndexState.MISSING, IndexState.INVALID}:
        return Finding("indexes", "problem", f"The HNSW index of {label} is {state}.", remedy)
    if build.waiting:
        message = f"A new HNSW index of {label} is built, but an open transaction kept it from coming into use."
    elif state is IndexState.DUPLICATES:
        message = f"The HNSW index of {label} holds many equal vectors, which hide those near them."
    else:
        message = f"{label} is large enough for an HNSW index, and has vectors that are in none."
    return Finding("indexes", "warning", message, remedy)
