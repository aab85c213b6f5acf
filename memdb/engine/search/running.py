"""Running the statements of one search or of several, in one round trip, and reading their rows."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from memdb.connections.connection import Connection, Row, Statement
from memdb.engine.catalog import Catalog
from memdb.engine.learning.queries import kept_part
from memdb.engine.reference import Reference
from memdb.engine.search.candidates import Candidate, Result
from memdb.engine.search.query import Query, both_ends
from memdb.engine.search.stage import Output
from memdb.engine.search.statement import Columns, statement
from memdb.engine.vectors import copies

# A hybrid search takes at least this many candidates from each side.
_HYBRID_DEPTH = 50
# With a half-life, any other search takes at least this many, so that age has some to choose from.
_AGED_DEPTH = 100


@dataclass(frozen=True)
class Search:
    ref: Reference[Any]
    catalog: Catalog
    query: Query
    output: Output = field(default_factory=Output)
    # For the output's SQL. They may replace others.
    parameters: Mapping[str, Any] = field(default_factory=dict)

    @property
    def depth(self) -> int:
        request = self.query.request
        return max(request.k, _HYBRID_DEPTH if request.mode == "hybrid" else _AGED_DEPTH if request.half_life else 0)


def run(searches: Sequence[Search]) -> list[Result | None]:
    """The searches share a provider. A result is None if its search's catalog was stale."""
    shortlists = [_shortlist(search) for search in searches]
    statements = [_bound(search, shortlist) for search, shortlist in zip(searches, shortlists, strict=True)]

    def read(connection: Connection) -> list[list[Row]]:
        return connection.rows_of_each(statements)

    answers = searches[0].ref.provider.read(read)
    return [_result(*each) for each in zip(searches, shortlists, answers, strict=True)]


def _shortlist(search: Search) -> copies.Shortlist | None:
    if (query := search.query).vector is None:
        return None
    return copies.shortlist(search.ref, search.catalog, query.vector, search.depth, query.request.where)


def _bound(search: Search, shortlist: copies.Shortlist | None) -> Statement:
    query, catalog = search.query, search.catalog
    request, where = query.request, query.request.where
    parameters = {
        "collection": catalog.id,
        "vector_set": catalog.identity[1],
        "language": catalog.language,
        "expects_no_feedback": request.mode == "hybrid" and not catalog.has_feedback,
        "words": None if request.mode == "vector" else both_ends(query.reading.text) or None,
        "vector": query.vector,
        "asked": kept_part(request.text),
        "asked_vector": query.asked_vector,
        "trust": query.trust,
        "depth": search.depth,
        "wanted": request.k,
        "most_rows": request.k,
        "min_similarity": -2.0 if request.min_similarity is None else request.min_similarity,
        "half_life": request.half_life,
        "every": where and where.every,
        "among": where and where.among,
        "arguments": where and where.arguments,
        # As text, because psycopg would prepare the statement again for each width of integer.
        "stamp": shortlist and str(shortlist.copy.stamp),
        "through": shortlist and str(shortlist.copy.through),
        "nearest": shortlist and _spelt(shortlist.ids),
        "complete_from": shortlist.complete_from if shortlist else 1.0,
        "excluded": _spelt(request.excluded),
    }
    sql = statement(search.ref.kind, query.ranking, search.output)
    return Statement(sql, {**parameters, **query.reading.parameters, **search.parameters})


def _spelt(ids: Iterable[int]) -> str:
    return f"{{{','.join(map(str, ids))}}}"


def _result(search: Search, shortlist: copies.Shortlist | None, rows: list[Row]) -> Result | None:
    if not rows:
        return None
    width, names = len(Columns._fields), [signal.name for signal in search.query.ranking.signals]
    read = sorted(((Columns._make(row[:width]), row[width:]) for row in rows), key=lambda each: each[0].place or 0)
    first = read[0][0]
    if shortlist:
        shortlist.answered(first.shortlisted)
    copies.note_share(search.ref, search.catalog, search.query.request.where, first.share)
    candidates = [
        Candidate(
            entry_id=row.entry_id,
            record=search.ref.kind.to_record(record),
            text=record[1],
            piece=None if row.piece_start is None or row.piece_stop is None else (row.piece_start, row.piece_stop),
            score=row.score or 0.0,
            signals={name: part + 0.0 for name, part in zip(names, row.parts, strict=True) if part is not None},
            keyword=row.keyword,
            similarity=row.similarity,
            about=row.about_hit and json.loads(row.about_hit),
        )
        for row, record in read
        if row.place is not None
    ]
    terms = dict(zip(first.terms or (), first.term_weights or (), strict=True))
    return Result(candidates, terms, first.about_search and json.loads(first.about_search))
