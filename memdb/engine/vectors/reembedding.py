"""Changing a collection's embedder while it is searched and written.

The new vectors fill a second set, batch by batch, so a run that is killed resumes. One transaction then switches.
"""

import math
from functools import partial
from typing import Any

from memdb.arguments import Progress
from memdb.connections.connection import Connection
from memdb.connections.long_calls import long_call
from memdb.engine import catalog as catalogs
from memdb.engine.catalog import Catalog, VectorSet, VectorSource
from memdb.engine.reference import Reference, StaleCatalog
from memdb.engine.upkeep import tasks, vector_index
from memdb.engine.vectors import sets
from memdb.engine.vectors.choice import EmbedderArgument, EmbedderChoice
from memdb.engine.vectors.filling import Filling
from memdb.errors import ConflictError, InvalidInputError, NotFoundError
from memdb.retrying import after, retry


@long_call()
def reembed(ref: Reference[Any], argument: EmbedderArgument, progress: Progress) -> EmbedderChoice:
    """Returns the choice of embedder that suits the collection afterwards."""
    ref.refuse_in_transaction("reembed")
    choice, provider = EmbedderChoice.of(argument), ref.provider
    if (embedder := choice.embedder) is None:
        raise InvalidInputError("reembed() needs an embedder: a model's name or folder, or an object.")
    absent = NotFoundError(f"There is no collection {ref.label} to reembed.")
    if ref.refresh(primary=True) is None:
        raise absent
    source = choice.new_source()
    assert source is not None

    def attempt(number: int) -> None:
        if (begun := ref.upkeep(partial(_begin, source, number > 1))) is None:
            raise absent
        catalog, building = begun
        if building is None:
            return
        filling = Filling(catalog, building, embedder)
        share = partial(_lock, ref, filling, False)
        filling.catch_up(provider, share, progress)
        tasks.Analyze(ref.address)(provider)
        vector_index.build_unless_published(provider, catalog.id, building.id)
        filling.catch_up(provider, share, progress)
        provider.write(partial(_switch, ref, filling, source))
        provider.after_commit(tasks.FinishIndex(catalog.id, building.id))

    retry(attempt, after(StaleCatalog, attempts=math.inf))
    provider.after_commit(tasks.drop_retired_tables)
    provider.after_commit(tasks.vacuum)
    return choice


def _begin(
    source: VectorSource, restarted: bool, connection: Connection, catalog: Catalog
) -> tuple[Catalog, VectorSet | None]:
    """The set to fill, or None if another run has finished the job meanwhile."""
    if restarted and source.matches(catalog.source):
        return catalog, None
    building = catalogs.building_set(connection, catalog.id)
    if building is None or not building.source.matches(source):
        catalogs.remove_set(connection, catalog.id, "building")
        building = VectorSet(catalogs.create_vector_set(connection, catalog.id, source, "building"), source, None)
    return catalog, building


def _switch(ref: Reference[Any], filling: Filling, source: VectorSource, connection: Connection) -> None:
    _lock(ref, filling, True, connection)
    vector_index.lift_time_limits(connection)
    # The last few are embedded while writers wait, or a busy collection might never be switched.
    filling.finish(connection)
    catalogs.activate_building_set(connection, filling.catalog.id, loadable=source.loadable)
    # A transaction with an older snapshot could not see, and so did not delete, the new vectors of what it deleted.
    sets.remove_strays(connection, filling.catalog.id)


def _lock(ref: Reference[Any], filling: Filling, exclusive: bool, connection: Connection) -> None:
    catalog = ref.lock_for_upkeep(connection) if exclusive else ref.lock(connection, exclusive=False)
    if catalog is None or catalog.id != filling.catalog.id or catalog.identity[1] == filling.vectors.id:
        raise StaleCatalog(f"{ref.label} was cleared, or another reembed finished first.")
    building = catalogs.building_set(connection, catalog.id)
    if building is None or building.id != filling.vectors.id:
        raise ConflictError(f"Another reembed of {ref.label}, to another embedder, has taken over.")
