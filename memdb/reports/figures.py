"""The figures of `memdb report`. They come from schema memdb_report alone, so that a reporter role can read them."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import date
from typing import Self, TypeVar

from memdb.connections.connection import Connection
from memdb.engine.catalog import to_info
from memdb.errors import SchemaError
from memdb.records import CollectionInfo

K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Figures:
    """The measures of memdb_report.experience_stats, for any group of experiences."""

    count: int
    successes: int
    failures: int
    insights: int
    success_rate: float | None
    scored: int
    mean_score: float | None
    timed: int
    mean_time_cost: float | None
    total_time_cost: float | None
    priced: int
    mean_money_cost: float | None
    total_money_cost: float | None

    @classmethod
    def combining(cls, parts: Sequence["Figures"]) -> Self:
        successes, failures = sum(p.successes for p in parts), sum(p.failures for p in parts)
        scored, timed, priced = sum(p.scored for p in parts), sum(p.timed for p in parts), sum(p.priced for p in parts)
        time = math.fsum(p.total_time_cost or 0 for p in parts)
        money = math.fsum(p.total_money_cost or 0 for p in parts)
        return cls(
            count=sum(p.count for p in parts),
            successes=successes,
            failures=failures,
            insights=sum(p.insights for p in parts),
            success_rate=successes / (successes + failures) if successes + failures else None,
            scored=scored,
            mean_score=math.fsum((p.mean_score or 0) * p.scored for p in parts) / scored if scored else None,
            timed=timed,
            mean_time_cost=time / timed if timed else None,
            total_time_cost=time if timed else None,
            priced=priced,
            mean_money_cost=money / priced if priced else None,
            total_money_cost=money if priced else None,
        )


@dataclass(frozen=True, slots=True)
class TagDay:
    collection: str
    tag: str
    day: date
    figures: Figures


@dataclass(frozen=True)
class Summary:
    collections: list[CollectionInfo]
    days: list[TagDay]

    def total(self) -> Figures:
        return Figures.combining([row.figures for row in self.days])

    def by(self, group: Callable[[TagDay], K]) -> dict[K, Figures]:
        """The figures of each group, the largest first."""
        parts: dict[K, list[Figures]] = defaultdict(list)
        for row in self.days:
            parts[group(row)].append(row.figures)
        combined: Iterable[tuple[K, Figures]] = ((key, Figures.combining(rows)) for key, rows in parts.items())
        return dict(sorted(combined, key=lambda pair: -pair[1].count))

    def by_tag(self) -> dict[tuple[str, str], Figures]:
        """By collection and tag."""
        return self.by(lambda row: (row.collection, row.tag))


def read_summary(connection: Connection, collection: tuple[str, str] | None, since: date | None) -> Summary:
    """The report on every collection, or on the one of this kind and name."""
    if not connection.rows("select 1 from pg_catalog.pg_namespace where nspname = 'memdb_report'"):
        raise SchemaError("This database has no memdb_report schema yet. Run `memdb migrate`.")
    kind, name = collection or (None, None)
    collections = connection.rows(
        f"""select kind, collection, count, language, embedder, dimensions from memdb_report.collections
            where {"(kind, collection) = (:kind::text, :name::text)" if collection else "true"}
            order by kind collate "C", collection""",
        kind=kind,
        name=name,
    )
    days = connection.rows(
        f"""select collection, tag, day, {", ".join(field.name for field in fields(Figures))}
            from memdb_report.experience_stats
            where day >= :since::date {"and (:kind::text, collection) = ('experiences', :name::text)" if name else ""}
            order by collection, tag collate "C", day""",
        kind=kind,
        name=name,
        since=since or date.min,
    )
    return Summary(
        [to_info(row) for row in collections],
        [TagDay(row[0], row[1], row[2], Figures(*row[3:])) for row in days],
    )
