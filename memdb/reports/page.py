"""The report as one HTML page, which runs no script and fetches nothing."""

from collections.abc import Iterator
from datetime import UTC, datetime
from html import escape

from memdb.formats.display import counted, visible
from memdb.reports import tables
from memdb.reports.charts import Axis, Series, Timeline, bar_chart, line_chart
from memdb.reports.figures import Summary

# Okabe and Ito's colours, which colour-blind readers can tell apart. Tags beyond them share the grey.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
_GREY = "#9aa3ad"
_TABLE_ROWS = 200

_STYLE = """
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2430; --soft: #5a6572; --rule: #dfe3e8 }
@media (prefers-color-scheme: dark) {
  :root { --page: #14181d; --card: #1e242b; --ink: #e6eaef; --soft: #a0aab6; --rule: #37404a }
}
body { margin: 0 auto; padding: 24px; max-width: 1180px; background: var(--page); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: break-word }
h1 { margin: 0; font-size: 24px }
h2 { margin: 0 0 8px; font-size: 15px }
p { margin: 4px 0; color: var(--soft) }
section, dl div { background: var(--card); border: 1px solid var(--rule); border-radius: 8px; padding: 12px 16px;
  overflow-x: auto; break-inside: avoid }
dl, main { display: grid; gap: 12px; margin: 16px 0 }
dl { grid-template-columns: repeat(auto-fit, minmax(140px, 1fr)) }
main { grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)) }
dt { color: var(--soft); font-size: 13px }
dd { margin: 0; font-size: 24px; font-weight: 600 }
ul { display: flex; flex-wrap: wrap; gap: 4px 20px; margin: 0; padding: 0; list-style: none; overflow-wrap: anywhere }
li span { margin-right: 6px }
svg { display: block; width: 100% }
svg line { stroke: var(--rule) }
svg text { fill: var(--soft); font-size: 12px }
table { width: 100%; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 5px 14px 5px 0; border-bottom: 1px solid var(--rule); text-align: left }
th { color: var(--soft); font-weight: 500 }
tr:last-child td { border: 0 }
.number { text-align: right; white-space: nowrap }
.wide { grid-column: 1 / -1 }
"""


def _plain(value: float) -> str:
    return f"{value:,.10g}"


def _time_tick(milliseconds: float) -> str:
    return f"{_plain(milliseconds / 1000)} s" if abs(milliseconds) >= 1000 else f"{_plain(milliseconds)} ms"


# Each chart's title, the measure that it shows, how it is drawn, and what stands in its place without data.
_CHARTS = (
    ("Experiences", "count", bar_chart, Axis(_plain, _plain, finest=1), ""),
    ("Success rate", "success_rate", line_chart, Axis(tables.percent, tables.percent, 1), "There are only insights."),
    ("Mean score", "mean_score", line_chart, Axis(tables.score, _plain, 10), "No score was recorded."),
    ("Total cost", "total_money_cost", bar_chart, Axis(tables.dollars, tables.dollars), "No cost was recorded."),
    ("Mean time", "mean_time_cost", line_chart, Axis(tables.duration, _time_tick), "No time was recorded."),
)


def report_page(report: Summary, title: str) -> str:
    body = "\n".join(_body(report))
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{_text(title)}</title>
<style>{_STYLE}</style>
</head>
<body>
<h1>{_text(title)}</h1>
{body}
</body>
</html>
"""


def _text(text: str) -> str:
    return escape(visible(text))


def _body(report: Summary) -> Iterator[str]:
    made = f"Made {datetime.now(UTC):%Y-%m-%d %H:%M} UTC."
    collections = tables.collections_table(report)
    wide = tables.learning_tables(report) | tables.usage_tables(report)
    usage = "".join(_table(title, table, wide=True) for title, table in wide.items())
    if not report.days:
        yield f"<p>{made} There are no {'experiences to chart' if report.collections else 'collections yet'}.</p>"
        if report.collections:
            yield f"<main>{_table('Collections', collections)}{usage}</main>"
        return
    first, last = min(row.day for row in report.days), max(row.day for row in report.days)
    yield f"<p>Experiences {f'on {first}' if first == last else f'from {first} to {last}'}, in UTC days. {made}</p>"
    total = report.total()
    headlines = {
        "Experiences": f"{total.count:,}",
        "Success rate": tables.percent(total.success_rate),
        "Mean score": tables.score(total.mean_score),
        "Total cost": tables.dollars(total.total_money_cost),
        "Mean time": tables.duration(total.mean_time_cost),
    }
    tiles = (f"<div><dt>{name}</dt><dd>{_text(value)}</dd></div>" for name, value in headlines.items())
    yield f"<dl>{''.join(tiles)}</dl>"
    legend = _legend(report)
    entries = (f'<li><span style="color: {colour}">■</span>{escape(label)}</li>' for label, colour in legend.values())
    yield f'<ul aria-label="Tags">{"".join(entries)}</ul>'
    yield "<main>"
    yield from _charts(report, Timeline.covering(first, last), legend)
    yield _table("Collections", collections)
    yield _table("Experiences by tag", tables.tags_table(report, _TABLE_ROWS), wide=True)
    yield f"{usage}</main>"
    yield (
        f"<p>The success rate leaves insights out. A mean covers the experiences that have the value, "
        f"and {tables.UNKNOWN} or a gap means that none has.</p>"
    )


def _legend(report: Summary) -> dict[str | None, tuple[str, str]]:
    """The label and colour of each of the largest tags, and under None those of all others."""
    tags = list(report.by(lambda row: row.tag))
    legend: dict[str | None, tuple[str, str]] = {
        tag: (visible(tables.tag_label(tag)), colour) for tag, colour in zip(tags, _COLOURS, strict=False)
    }
    if others := len(tags) - len(legend):
        legend[None] = counted(others, "other tag"), _GREY
    return legend


def _charts(report: Summary, timeline: Timeline, legend: dict[str | None, tuple[str, str]]) -> Iterator[str]:
    cells = report.by(lambda row: (row.tag if row.tag in legend else None, timeline.slot_of(row.day)))
    period = {1: "day", 7: "week"}.get(timeline.days, f"{timeline.days // 7} weeks")
    for name, measure, draw, axis, absence in _CHARTS:
        series = {tag: Series(label, colour, {}) for tag, (label, colour) in legend.items()}
        for (tag, slot), figures in cells.items():
            if (value := getattr(figures, measure)) is not None:
                series[tag].values[slot] = value
        drawn = [one for one in series.values() if one.values]
        title = f"{name}, by tag and {period}"
        chart = draw(title, timeline, drawn, axis) if drawn else f"<p>{absence}</p>"
        yield f"<section><h2>{title}</h2>{chart}</section>"


def _table(title: str, table: tables.Table, *, wide: bool = False) -> str:
    classes = [' class="number"' if header in table.numbers else "" for header in table.headers]

    def row(element: str, cells: list[str]) -> str:
        spelt = (f"<{element}{class_}>{_text(cell)}</{element}>" for class_, cell in zip(classes, cells, strict=True))
        return f"<tr>{''.join(spelt)}</tr>"

    rows = "\n".join([row("th", table.headers), *(row("td", cells) for cells in table.rows)])
    opening = '<section class="wide">' if wide else "<section>"
    remark = f"<p>{_text(table.remark.replace('`', ''))}</p>" if table.remark else ""
    return f"{opening}<h2>{title}</h2><table>\n{rows}\n</table>{remark}</section>"
