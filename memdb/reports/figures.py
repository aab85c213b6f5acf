"""The figures of `memdb report`. They come from schema memdb_report alone, so that a reporter role can read them."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import date
from typing import Self, TypeVar

from memdb.connections.connection import Connection, Row
from memdb.engine.catalog import Scope, to_info
from memdb.errors import SchemaError
from memdb.learning.backlog import Backlog, read_backlog
from memdb.records import CollectionInfo
from memdb.reports.growth import Created, read_growth
from memdb.reports.usage import UsageSummary, read_usage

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
    growth: list[Created]
    days: list[TagDay]
    usage: UsageSummary
    learning: list[Backlog]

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


@dataclass(frozen=True)
class Selection:
    """What a report covers. With `below`, collections of one kind and name count as one, whatever their scope."""

    scope: Scope
    below: bool
    # A kind and a name.
    collection: tuple[str, str] | None
    since: date | None

    def condition(self, kind: str = "kind") -> str:
        """SQL for the rows of a view, given `parameters`. `kind` is SQL for the kind of the view's rows."""
        # Name by name, because a view compares whole arrays only after it has read every scope's rows.
        tests = [f"scope[{depth}] = (:scope::text[])[{depth}]" for depth in range(1, len(self.scope) + 1)]
        tests += [] if self.below else [f"scope[{len(self.scope) + 1}] is null"]
        tests += [f"({kind}, collection) = (:kind::text, :name::text)"] if self.collection else []
        return " and ".join(tests) or "true"

    @property
    def parameters(self) -> dict[str, object]:
        kind, name = self.collection or (None, None)
        return {"scope": list(self.scope), "kind": kind, "name": name, "since": self.since or date.min}


def read_summary(connection: Connection, selection: Selection) -> Summary:
    if not connection.rows("""
        select 1 from pg_catalog.pg_attribute
        where attrelid = to_regclass('memdb_report.learning') and attname = 'scope'"""):
        raise SchemaError("This database's memdb_report schema is missing or behind. Run `memdb migrate`.")
    collections = connection.rows(
        f"""select kind, collection, sum(count)::bigint, language, embedder, dimensions from memdb_report.collections
            where {selection.condition()} group by 1, 2, 4, 5, 6 order by kind collate "C", 2, 4, 5, 6""",
        **selection.parameters,
    )
    days = connection.rows(
        f"""select collection, tag, day, {", ".join(field.name for field in fields(Figures))}
            from memdb_report.experience_stats where day >= :since::date and {selection.condition("'experiences'")}
            order by collection, tag collate "C", day""",
        **selection.parameters,
    )
    return Summary(
        [to_info(row) for row in collections],
        read_growth(connection, selection.condition(), selection.parameters),
        [
            TagDay(name, tag, day, _of_scopes(rows))
            for (name, tag, day), rows in itertools.groupby(days, lambda row: row[:3])
        ],
        read_usage(connection, selection.condition(), selection.parameters),
        read_backlog(connection, selection.condition(), selection.parameters),
    )


def _of_scopes(rows: Iterable[Row]) -> Figures:
    parts = [Figures(*row[3:]) for row in rows]
    return parts[0] if len(parts) == 1 else Figures.combining(parts)
