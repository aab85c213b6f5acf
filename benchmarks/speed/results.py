"""Measured tables, their targets, and the JSON file that keeps them."""

import json
import os
import platform
import re
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import psutil

from benchmarks.speed.places import execute
from benchmarks.speed.report import markdown_table
from benchmarks.speed.timing import P50

PACKAGES = {
    *("memdb", "psycopg", "sqlalchemy", "onnxruntime", "chromadb", "lancedb", "langchain-postgres"),
    *("llama-index-vector-stores-postgres", "mem0ai", "sentence-transformers", "torch"),
}


@dataclass
class Table:
    """Figures by line and column. A target whose figures were not measured is left out."""

    title: str
    lines: dict[str, dict[str, float]]
    note: str = ""
    chart: str | None = None
    """The column to draw, if the table belongs in the chart."""
    rows: int | None = None
    """The stores' size, if the same table can be measured at several."""
    targets: list[dict[str, Any]] = field(default_factory=list)

    def expect(self, claim: str, value: float, *, at_most: float | None = None, at_least: float | None = None) -> None:
        met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
        target = f"at least {at_least:g}" if at_most is None else f"at most {at_most:g}"
        self.targets.append({"claim": claim, "value": value, "target": target, "met": bool(met)})

    def expect_ratio(self, line: str, other: str, column: str = P50, **bound: float) -> None:
        if line in self.lines and other in self.lines:
            ratio = self.lines[line][column] / self.lines[other][column]
            self.expect(f"{column}, {line} ÷ {other}", ratio, **bound)

    def expect_floor(self, line: str, column: str, floor: float) -> None:
        if column in self.lines.get(line, {}):
            self.expect(f"{column}, {line}", self.lines[line][column], at_least=floor)


def describe_machine(server: str) -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    [(postgres, pgvector)] = execute(
        server,
        "select current_setting('server_version'), default_version from pg_available_extensions where name = 'vector'",
    )
    installed = {package.name.lower().replace("_", "-"): package.version for package in distributions()}
    return {
        "hardware": f"{model[1] if model else platform.processor()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()} {platform.machine()}",
        "versions": {"Python": platform.python_version(), "PostgreSQL": postgres, "pgvector": pgvector}
        | {name: installed[name] for name in sorted(PACKAGES & installed.keys())},
    }


class Results:
    """Prints each table as it comes, and saves the file each time, so that a broken run keeps what it measured."""

    def __init__(self, path: Path, server: str, method: str) -> None:
        self.path = path
        date = datetime.now(UTC).date().isoformat()
        self.data: dict[str, Any] = {"date": date, **describe_machine(server), "method": method, "tables": []}

    def add(self, table: Table) -> None:
        if table.lines:
            self.data["tables"].append(asdict(table))
            self.path.write_text(json.dumps(self.data, indent=1, ensure_ascii=False) + "\n", "utf-8")
            print(markdown_table(asdict(table)), flush=True)

    def summary(self) -> str:
        met = [target["met"] for table in self.data["tables"] for target in table["targets"]]
        return f"{sum(met)} of {len(met)} targets met. The results are in {self.path}"
