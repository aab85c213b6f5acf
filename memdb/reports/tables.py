"""The report's tables, as the terminal and the page both spell them."""

import itertools
from dataclasses import dataclass
from decimal import Decimal

from memdb.formats.display import shorten
from memdb.learning.backlog import spell_age
from memdb.reports.figures import Summary

# What was never recorded, as opposed to zero.
UNKNOWN = "–"
_NAME_CHARACTERS = 60


@dataclass(frozen=True)
class Table:
    headers: list[str]
    numbers: list[str]
    rows: list[list[str]]
    remark: str = ""


def tag_label(tag: str) -> str:
    return shorten(tag, _NAME_CHARACTERS) or ("(blank tag)" if tag else "(no tag)")


def percent(share: float | None) -> str:
    if share is None:
        return UNKNOWN
    # One failure in a thousand is not 100%.
    return ">99%" if 0.99 < share < 1 else "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def score(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.1f}"


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return UNKNOWN
    return f"{milliseconds:.3g} ms" if abs(milliseconds) < 999.5 else f"{milliseconds / 1000:,.1f} s"


def dollars(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    # One call of a small model costs far less than a cent.
    digits = f"{Decimal(f'{abs(value):.2g}'):f}" if 1e-9 < abs(value) < 0.1 else ""
    return f"{'-' * (value < 0)}${digits.ljust(4, '0') if digits else f'{abs(value):,.2f}'}"


def collections_table(report: Summary) -> Table:
    rows = [
        [
            f"{info.kind}/{info.name}",
            f"{info.count:,}",
            info.language,
            info.embedder or ("(supplied vectors)" if info.dimensions else "(keyword only)"),
        ]
        for info in report.collections
    ]
    return Table(["Collection", "Records", "Language", "Embedder"], ["Records"], rows)


def tags_table(report: Summary, most: int) -> Table:
    tags = report.by_tag()
    numbers = ["Count", "Success", "Mean score", "Mean time", "Total cost"]
    rows = [
        [
            collection,
            tag_label(tag),
            f"{figures.count:,}",
            percent(figures.success_rate),
            score(figures.mean_score),
            duration(figures.mean_time_cost),
            dollars(figures.total_money_cost),
        ]
        for (collection, tag), figures in itertools.islice(tags.items(), most)
    ]
    remark = f"These are the largest {most} of {len(tags):,}. `memdb report --json` has all." * (len(tags) > most)
    return Table(["Collection", "Tag", *numbers], numbers, rows, remark)


def learning_tables(report: Summary) -> dict[str, Table]:
    """By title, if it has rows."""
    numbers = ["Waiting", "Oldest", "Failing", "Set aside"]
    rows = [
        [name, f"{waiting:,}", spell_age(age), f"{failing:,}", f"{set_aside:,}", error or ""]
        for name, waiting, age, failing, set_aside, error in report.learning
    ]
    return {"Backlog of memdb learn": Table(["Collection", *numbers, "Last error"], numbers, rows)} if rows else {}


def usage_tables(report: Summary) -> dict[str, Table]:
    """By title, those that have rows."""
    usage, numbers = report.usage, ["Helped", "Failed", "Utility"]
    unused = f"Never used: {usage.unused:,} of the {usage.used + usage.unused:,} records in collections with feedback."
    lists = (
        ("Most useful", usage.most_useful, ""),
        ("Most harmful", usage.most_harmful, ""),
        ("Never used, oldest first", usage.never_used, unused),
    )
    return {
        title: Table(
            ["Collection", "Key", "Text", *numbers],
            numbers,
            [
                [
                    r.collection,
                    r.key,
                    shorten(r.text, _NAME_CHARACTERS),
                    f"{r.helped:,}",
                    f"{r.failed:,}",
                    f"{r.utility:.2f}",
                ]
                for r in records
            ],
            remark,
        )
        for title, records, remark in lists
        if records
    }
