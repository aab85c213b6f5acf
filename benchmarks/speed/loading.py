"""Loading each store in a process of its own: rows per second, the client's memory, and disk."""

import json
import sys
import time
from contextlib import suppress

import psutil

from benchmarks.speed.places import Place
from benchmarks.speed.results import Table
from benchmarks.speed.run import Run, Worker
from benchmarks.speed.stores import TITLES

RATE, DISK, PEAK, PEAK_AT_FIFTH = "rows/s", "disk bytes/row", "peak MiB", "peak MiB, a fifth of the rows"
# The others are filled by COPY, so only their disk is their own figure.
TIMED = ("memdb", "chroma", "lancedb")
# Five times the input may cost this much more memory, for the allocator's sake, and still count as not growing.
MEMORY_SLACK = 1.25


def _load(name: str, place: Place, rows: int) -> dict[str, float]:
    print(f"Loading {rows:,} rows into {TITLES[name]}", file=sys.stderr)
    place.renew()
    peak = 0
    with Worker("load", name, place, rows) as worker:
        # Sampled from outside, because on Linux a child's own `ru_maxrss` starts at its parent's.
        while worker.process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, psutil.Process(worker.process.pid).memory_info().rss)
            time.sleep(0.05)
        return {RATE: rows / worker.answer(), DISK: place.disk_bytes() / rows, PEAK: peak / 2**20}


def load_stores(run: Run, reusable: list[str]) -> Table:
    lines, reused = {}, []
    for name in run.stores:
        place = run.place(name)
        record = place.folder / "loaded.json"
        if name in reusable and record.exists():
            reused.append(TITLES[name])
        elif name in TIMED:
            fifth = _load(name, place, run.rows // 5)[PEAK]
            record.write_text(json.dumps(_load(name, place, run.rows) | {PEAK_AT_FIFTH: fifth}))
        else:
            record.write_text(json.dumps({DISK: _load(name, place, run.rows)[DISK]}))
        lines[TITLES[name]] = json.loads(record.read_text())
    lines.pop(TITLES["sql"], None)  # It holds no vectors.
    note = (
        "Vectors are given, rows are streamed from disk, and the time includes building every index. Memory is the "
        "client process's, which for Chroma and LanceDB holds the engine too; PostgreSQL's own is not counted. "
        "The other PostgreSQL stores insert row by row, so to save time their own tables are filled by `COPY`."
    )
    if reused:
        note += f" **Loaded in an earlier run, whose figures these are: {', '.join(reused)}.**"
    table = Table("Bulk add", lines, note, chart=RATE)
    table.expect_ratio("memdb", "Chroma", RATE, at_least=1)
    if ours := lines.get("memdb"):
        table.expect("memdb's peak memory, all rows ÷ a fifth", ours[PEAK] / ours[PEAK_AT_FIFTH], at_most=MEMORY_SLACK)
    return table
