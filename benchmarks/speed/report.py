"""Turns a results file into Markdown tables and an SVG chart."""

import argparse
import json
from html import escape
from pathlib import Path
from typing import Any

PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, LINE_HEIGHT = 470, 215, 190, 20


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def _grid(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *rows])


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
    parts = [f"### {table['title']}", table["note"], _grid(["", *columns], figures)]
    if targets:
        parts.append(_grid(["", "measured", "target", ""], targets))
    return "\n\n".join(filter(None, parts)) + "\n"


def markdown(results: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    heading = f"Measured on {results['date']}: {results['hardware']}. {versions}.\n\n{results['method']}\n"
    return "\n".join([heading, *map(markdown_table, results["tables"])])


def _panel(table: dict[str, Any], left: int, top: int) -> list[str]:
    column = table["chart"]
    values = {label: line[column] for label, line in table["lines"].items() if column in line}
    shapes = [f'<text x="{left}" y="{top}" font-weight="bold">{escape(table["title"])} ({escape(column)})</text>']
    for place, (label, value) in enumerate(values.items(), 1):
        x, y = left + LABEL_WIDTH, top + place * LINE_HEIGHT
        width = max(BAR_WIDTH * value / max(values.values()), 1)
        colour = "#1f6feb" if label.startswith("memdb") else "#9aa4af"
        shapes += [
            f'<text x="{x - 6}" y="{y}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{x}" y="{y - 11}" width="{width:.1f}" height="14" fill="{colour}"/>',
            f'<text x="{x + width + 5:.1f}" y="{y}">{number(value)}</text>',
        ]
    return shapes


def chart(results: dict[str, Any]) -> str:
    """One panel of bars for each charted table, each on a linear scale of its own."""
    shapes, bottoms = [], [28, 28]
    for table in results["tables"]:
        if table["chart"]:
            side = bottoms.index(min(bottoms))
            shapes += _panel(table, 14 + side * PANEL_WIDTH, bottoms[side])
            bottoms[side] += (sum(table["chart"] in line for line in table["lines"].values()) + 2) * LINE_HEIGHT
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
