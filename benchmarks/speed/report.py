"""Turns a results file into Markdown tables and an SVG chart."""

import argparse
import json
from collections import defaultdict
from html import escape
from pathlib import Path
from typing import Any

PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, LINE_HEIGHT = 470, 215, 190, 20


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def _grid(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *rows])


def _size(table: dict[str, Any]) -> str:
    return f"{table['rows']:,} rows" if table.get("rows") else ""


def markdown_table(table: dict[str, Any]) -> str:
    columns = list(dict.fromkeys(column for line in table["lines"].values() for column in line))
    figures = [
        [label, *(number(line[column]) if column in line else "" for column in columns)]
        for label, line in table["lines"].items()
    ]
    targets = [
        [target["claim"], number(target["value"]), target["target"], "met" if target["met"] else "**missed**"]
        for target in table["targets"]
    ]
    title = ": ".join(filter(None, [_size(table), table["title"]]))
    parts = [f"### {title}", table["note"], _grid(["", *columns], figures)]
    if targets:
        parts.append(_grid(["", "measured", "target", ""], targets))
    return "\n\n".join(filter(None, parts)) + "\n"


def markdown(results: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    heading = f"Measured on {results['date']}: {results['hardware']}. {versions}.\n\n{results['method']}\n"
    return "\n".join([heading, *map(markdown_table, results["tables"])])


def _bars(table: dict[str, Any], left: int, top: int) -> list[str]:
    """One string for each line of the chart, from `top` down."""
    column = table["chart"]
    values = {label: line[column] for label, line in table["lines"].items() if column in line}
    lines = [f'<text x="{left}" y="{top}" fill="#57606a">{_size(table)}</text>'] if _size(table) else []
    for label, value in values.items():
        x, y = left + LABEL_WIDTH, top + len(lines) * LINE_HEIGHT
        width = max(BAR_WIDTH * value / max(values.values()), 1)
        colour = "#1f6feb" if label.startswith("memdb") else "#9aa4af"
        lines.append(
            f'<text x="{x - 6}" y="{y}" text-anchor="end">{escape(label)}</text>'
            f'<rect x="{x}" y="{y - 11}" width="{width:.1f}" height="14" fill="{colour}"/>'
            f'<text x="{x + width + 5:.1f}" y="{y}">{number(value)}</text>'
        )
    return lines


def chart(results: dict[str, Any]) -> str:
    """One panel for each charted measurement, with a group of bars for each size on a linear scale of its own."""
    panels = defaultdict(list)
    for table in results["tables"]:
        if table["chart"]:
            panels[f"{table['title']} ({table['chart']})"].append(table)
    shapes, bottoms = [], [28, 28]
    for title, tables in panels.items():
        side = bottoms.index(min(bottoms))
        left, top = 14 + side * PANEL_WIDTH, bottoms[side]
        lines = [f'<text x="{left}" y="{top}" font-weight="bold">{escape(title)}</text>']
        for table in tables:
            lines += _bars(table, left, top + len(lines) * LINE_HEIGHT)
        shapes += lines
        bottoms[side] += (len(lines) + 1) * LINE_HEIGHT
    size = f'width="{2 * PANEL_WIDTH + 14}" height="{max(bottoms) - LINE_HEIGHT}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed.report", description=__doc__)
    parser.add_argument("results", type=Path, help="a JSON file that the benchmark wrote")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="also write the chart to this file")
    arguments = parser.parse_args()
    results = json.loads(arguments.results.read_text("utf-8"))
    print(markdown(results), end="")
    if arguments.chart:
        arguments.chart.write_text(chart(results), "utf-8")


if __name__ == "__main__":
    main()
