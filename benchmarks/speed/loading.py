"""Loading each store in a process of its own: rows per second, the client's memory, and disk."""

import json
import sys

from benchmarks.speed.places import Place
from benchmarks.speed.results import Table
from benchmarks.speed.run import Run, Worker
from benchmarks.speed.stores import MAIN_STORES, TITLES

RATE, DISK, PEAK, PEAK_AT_FIFTH = "rows/s", "disk bytes/row", "peak MiB", "peak MiB, a fifth of the rows"
# Five times the input may cost this much more memory, for the allocator's sake, and still count as not growing.
MEMORY_SLACK = 1.25
MEMORY_NOTE = (
    "Memory is the client process's, which for Chroma and LanceDB holds the engine too; PostgreSQL's own is not "
    "counted."
)


def _load(name: str, place: Place, rows: int) -> dict[str, float]:
    print(f"Loading {rows:,} rows into {TITLES[name]}", file=sys.stderr)
    place.renew()
    with Worker("load", name, place, rows) as worker:
        peak = worker.peak_mib()
        return {RATE: rows / worker.answer(), DISK: place.disk_bytes() / rows, PEAK: peak}


def load_stores(run: Run, reusable: list[str]) -> Table:
    lines, reused = {}, []
    for name in run.stores:
        place = run.place(name)
        record = place.folder / "loaded.json"
        if name in reusable and record.exists():
            reused.append(TITLES[name])
        elif name in MAIN_STORES:
            fifth = {PEAK_AT_FIFTH: _load(name, place, run.rows // 5)[PEAK]} if run.largest else {}
            record.write_text(json.dumps(_load(name, place, run.rows) | fifth))
        else:
            # The others are filled by COPY, so only their disk is their own figure.
            record.write_text(json.dumps({DISK: _load(name, place, run.rows)[DISK]}))
        lines[TITLES[name]] = json.loads(record.read_text())
    lines.pop(TITLES["sql"], None)  # It holds no vectors.
    note = (
        "Vectors are given, rows are streamed from disk, and the time includes building every index, but not "
        f"creating the empty tables. {MEMORY_NOTE}"
    )
    if run.among("langchain", "llamaindex", "mem0"):
        note += " The other PostgreSQL stores insert row by row, so to save time their own tables are filled by `COPY`."
    if reused:
        note += f" **Loaded in an earlier run, whose figures these are: {', '.join(reused)}.**"
    table = Table("Bulk add", lines, note, chart=RATE)
    table.expect_ratio("memdb", "Chroma", DISK, at_most=1)
    ours = lines.get("memdb")
    if ours and "LanceDB" in lines:
        table.expect("load time, memdb ÷ LanceDB", lines["LanceDB"][RATE] / ours[RATE], at_most=1.5)
    if ours and run.largest:
        table.expect("memdb's peak memory, all rows ÷ a fifth", ours[PEAK] / ours[PEAK_AT_FIFTH], at_most=MEMORY_SLACK)
    return table
