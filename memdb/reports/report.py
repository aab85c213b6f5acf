"""What `Database.report` returns."""

from dataclasses import asdict, dataclass
from typing import Any

from memdb.connections.provider import Provider
from memdb.engine.catalog import Address
from memdb.errors import NotFoundError
from memdb.formats.display import table_text
from memdb.formats.scope_path import spell_scope
from memdb.reports.figures import Selection, Summary, read_summary
from memdb.reports.page import report_page
from memdb.reports.tables import collections_table, learning_tables, tags_table, usage_tables

_TEXT_ROWS = 30


@dataclass(frozen=True)
class Report:
    """Volume, success, score and cost, by collection, tag and day."""

    _summary: Summary
    _title: str

    def __str__(self) -> str:
        return self.to_text()

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as JSON values."""
        found = self._summary
        return {
            "collections": [info.model_dump(mode="json") for info in found.collections],
            "growth": [{"day": day.isoformat(), "kind": kind, "count": count} for day, kind, count in found.growth],
            "total": asdict(found.total()),
            "tags": [{"collection": name, "tag": tag} | asdict(row) for (name, tag), row in found.by_tag().items()],
            "days": [
                {"collection": row.collection, "tag": row.tag, "day": row.day.isoformat()} | asdict(row.figures)
                for row in found.days
            ],
            "usage": asdict(found.usage),
            "learning": [row._asdict() for row in found.learning],
        }

    def to_html(self) -> str:
        """One page with charts, which runs no script and fetches nothing."""
        return report_page(self._summary, self._title)

    def to_text(self, width: int | None = None) -> str:
        """Tables, wrapped to `width` columns if that is given."""
        if not self._summary.collections:
            return "There are no collections yet."
        collections, tags = collections_table(self._summary), tags_table(self._summary, _TEXT_ROWS)
        first, second = (table_text(t.headers, t.rows, numbers=t.numbers, width=width) for t in (collections, tags))
        second = f"{second}\n{tags.remark}".rstrip() if tags.rows else "There are no experiences to summarize."
        learning, usage = (
            [
                f"{title}\n{table_text(t.headers, t.rows, numbers=t.numbers, width=width)}\n{t.remark}".rstrip()
                for title, t in titled.items()
            ]
            for titled in (learning_tables(self._summary), usage_tables(self._summary))
        )
        return "\n\n".join([first, *learning, second, *usage])


def read_report(provider: Provider, selection: Selection) -> Report:
    # A reporter role cannot read the schema's revision, which the pool then does not check.
    with provider.snapshot() as connection:
        summary = read_summary(connection, selection)
    if selection.collection is None:
        return Report(summary, f"memdb report: {spell_scope(selection.scope)}".removesuffix(": "))
    address = Address(*selection.collection, selection.scope)
    if not summary.collections:
        raise NotFoundError(f"There is no collection {address}. `memdb report` alone lists those that there are.")
    return Report(summary, f"memdb report: {address}")
