"""A recall's two round trips: one for the collections, and one for all their searches."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from memdb.arguments import Where
from memdb.collection import Collection
from memdb.connections.connection import Connection, Row, Statement
from memdb.connections.provider import Provider
from memdb.engine.catalog import Address, Catalog, Scope, catalogs_of, to_listed
from memdb.engine.filters import Filter, compile_filter
from memdb.engine.kind import Kind
from memdb.engine.recalled import Question, Tier, Wanted
from memdb.engine.reference import StaleCatalog
from memdb.engine.search import signals
from memdb.engine.search.candidates import Result
from memdb.engine.search.query import Query, QueryVectors, Request, read_query
from memdb.engine.search.running import Search, run
from memdb.engine.search.signals import Reading
from memdb.errors import EmbedderMismatchError, InvalidInputError
from memdb.kinds import KINDS
from memdb.recall.asking import readings
from memdb.retrying import after, retry

# A listing chooses among this many times as many records as it returns.
_LISTED = 10
# With the records that a kind adds beside them, a search returns at most this many times its hits.
_WITH_ADDED = 3
_ATTEMPTS = 10


class InScope(NamedTuple):
    """Whichever collections a scope has."""

    provider: Provider
    scope: Scope
    open: Callable[[Address], Collection[Any]]


Sources = InScope | list[Collection[Any]]


class Source(NamedTuple):
    collection: Collection[Any]
    catalog: Catalog
    # What the kind's `OwnRanking.look_up` and `Recalled.look_up` have read.
    looked_up: Any
    known: Any


class Planned(NamedTuple):
    source: Source
    search: Search
    tier: Tier
    # That of the reading which it searches for. None for a listing.
    weight: float | None


def gather(sources: Sources, question: Question, k: int, vectors: QueryVectors) -> list[tuple[Planned, Result]]:
    """Each search, with its `k` best."""

    def attempt(_: int) -> list[tuple[Planned, Result]]:
        found = _read_sources(sources, question)
        before = [text for each in found for text in each.collection.kind.recalled.said_before(question, each.known)]
        texts = readings(question, before)
        by_provider: dict[Provider, list[Planned]] = {}
        for source in found:
            by_provider.setdefault(source.collection._provider, []).extend(_plan(source, question, texts, k, vectors))
        answered = []
        for plans in filter(None, by_provider.values()):
            for plan, result in zip(plans, run([plan.search for plan in plans]), strict=True):
                if result is None:
                    raise StaleCatalog(f"{plan.search.ref.label} kept being replaced during this recall. Run it again.")
                answered.append((plan, result))
        return answered

    _check_where(sources, question.where)
    return retry(attempt, after(StaleCatalog, attempts=_ATTEMPTS))


def _check_where(sources: Sources, where: Where | None) -> None:
    """A filter that no kind accepts is a mistake, which an empty recall would hide."""
    problems = []
    given = [] if isinstance(sources, InScope) else [each.kind for each in sources]
    for kind in (*given, *(each.kind for each in KINDS.values())):
        try:
            compile_filter(kind, where)
        except InvalidInputError as problem:
            problems.append(problem)
        else:
            return
    raise next((each for each in problems if not str(each).startswith("Unknown field")), problems[0])


def _read_sources(sources: Sources, question: Question) -> list[Source]:
    if isinstance(sources, InScope):
        statement = catalogs_of(sources.scope, _look_ups([each.kind for each in KINDS.values()], question))
        [rows] = sources.provider.read(partial(_rows_of_each, [statement]))
        listed = (to_listed(row, sources.scope) for row in rows)
        return [_source(sources.open(at), catalog, extra) for at, catalog, extra in listed if at.kind in KINDS]
    found: list[Source] = []
    for provider in dict.fromkeys(each._provider for each in sources):
        own = [each for each in sources if each._provider is provider]
        statements = [catalogs_of(each._ref.address, _look_ups([each.kind], question)) for each in own]
        for collection, rows in zip(own, provider.read(partial(_rows_of_each, statements)), strict=True):
            found += (_source(collection, *to_listed(row, ())[1:]) for row in rows)
    return found


def _rows_of_each(statements: list[Statement], connection: Connection) -> list[list[Row]]:
    return connection.rows_of_each(statements)


def _look_ups(kinds: Sequence[Kind[Any]], question: Question) -> Statement | None:
    cases = ""
    parameters: dict[str, Any] = {}
    for kind in kinds:
        both = kind.ranking and kind.ranking.look_up(question.text), kind.recalled.look_up(question)
        if any(both):
            cases += f" when '{kind.name}' then json_build_array({', '.join(s.sql if s else 'null' for s in both)})"
            parameters |= {name: value for s in both if s for name, value in s.parameters.items()}
    return Statement(f"(case kind_name{cases} end)::text", parameters) if cases else None


def _source(collection: Collection[Any], catalog: Catalog, extra: str | None) -> Source:
    collection._ref.remember(catalog)
    return Source(collection, catalog, *(json.loads(extra) if extra else (None, None)))


def _plan(
    source: Source, question: Question, texts: dict[str, float], k: int, vectors: QueryVectors
) -> Iterator[Planned]:
    ref, catalog = replace(source.collection._ref, timezone=question.zone), source.catalog
    if not (catalog.entries or question.about_past) or (question.only_periods and not ref.kind.recalled.dated):
        return
    for wanted in ref.kind.recalled.wanted(question, source.known):
        try:
            where = _filter(ref.kind, question, wanted)
        except InvalidInputError:
            return
        parameters = {**wanted.parameters, "most_rows": _WITH_ADDED * k}
        request = partial(Request, k=k, where=where, excluded=wanted.excluded)
        by_time = signals.LATEST if question.about_latest else signals.LISTED if question.only_periods else None
        if listing := wanted.listing or by_time:
            listed = Query(request("", mode="keyword"), listing, Reading("", {}))
            search = Search(ref, catalog, listed, wanted.output, parameters | {"depth": _LISTED * k})
            yield Planned(source, search, wanted.tier, None)
            continue
        for text, weight in texts.items():
            query = None
            with suppress(EmbedderMismatchError):
                query = read_query(ref, catalog, request(text), source.looked_up, vectors)
            # Without the collection's embedder there are still its words.
            if query := query or read_query(ref, catalog, request(text, mode="keyword"), None, vectors):
                yield Planned(source, Search(ref, catalog, query, wanted.output, parameters), wanted.tier, weight)


def _filter(kind: Kind[Any], question: Question, wanted: Wanted) -> Filter | None:
    parts = [part for part in (question.where, wanted.where) if part]
    if question.only_periods and not wanted.listing:
        parts.append({"$or": [{"created_at": {"$gte": start, "$lt": end}} for start, end in question.only_periods]})
    return compile_filter(kind, {"$and": parts} if len(parts) > 1 else next(iter(parts), None))
