"""Loads memdb and its peers with the same rows, and times them side by side."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.speed import WORK, clients, corpus, recalling, searches, tenants
from benchmarks.speed.loading import load_stores
from benchmarks.speed.places import running_server
from benchmarks.speed.results import Results, Table
from benchmarks.speed.run import SIZES, Run
from benchmarks.speed.stores import MAIN_STORES, TITLES

# Those that write come last, so that the searches see each store as it was loaded.
WORKS = {
    "keyword": searches.keyword,
    "vector": searches.vector,
    "hybrid": searches.hybrid,
    "filtered-vector": searches.filtered_vector,
    "filtered-keyword": partial(searches.filtered, "keyword"),
    "filtered-hybrid": partial(searches.filtered, "hybrid"),
    "lookup": searches.lookup,
    "text-in": searches.text_in,
    "start": clients.start,
    "one-add": clients.one_add,
    "throughput": clients.throughput,
}
AT_EVERY_SIZE = ("keyword", "vector", "hybrid")
# These load stores of their own, whatever the number of rows.
APART = ("recall", "tenants")
# With fewer, the narrowest filter would pass no row.
FEWEST_ROWS = 1_000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    works = ["bulk", *WORKS, *APART]
    parser.add_argument("--size", choices=SIZES, default="full", help="the targets are meant for full, the default")
    parser.add_argument(
        "--rows",
        nargs="+",
        type=int,
        metavar="N",
        help=f"measure at these numbers of rows only, and leave out {' and '.join(APART)} unless --only names them",
    )
    parser.add_argument("--tenants", type=int, metavar="N", help="the number of tenants, in place of the size's own")
    parser.add_argument("--only", nargs="+", choices=works, metavar="WORK", help=f"any of: {', '.join(works)}")
    parser.add_argument("--stores", nargs="+", choices=TITLES, metavar="STORE", help=f"any of: {', '.join(TITLES)}")
    parser.add_argument(
        "--reuse",
        nargs="?",
        const="peers",
        choices=["peers", "all"],
        help="keep the peers that an earlier run loaded, with their load figures; 'all' keeps memdb too",
    )
    parser.add_argument("--output", type=Path, help="the JSON file to write (default: in benchmarks/.work)")
    arguments = parser.parse_args()
    if not all(FEWEST_ROWS <= rows <= corpus.FULL_ROWS for rows in arguments.rows or ()):
        parser.error(f"--rows must be from {FEWEST_ROWS} to {corpus.FULL_ROWS}")
    if arguments.tenants is not None and arguments.tenants < 1:
        parser.error("--tenants must be at least 1")
    return arguments


def measure(arguments: argparse.Namespace, server: str) -> Iterator[Table]:
    size, only = SIZES[arguments.size], arguments.only
    stores = [name for name in TITLES if name in (arguments.stores or TITLES)]
    main_stores = [name for name in stores if name in MAIN_STORES]
    reusable = [name for name in stores if arguments.reuse == "all" or (arguments.reuse and name != "memdb")]

    if not only or set(only) - set(APART):
        for rows in sorted(set(arguments.rows or (*size.fewer_rows, size.rows))):
            largest = rows == size.rows
            run = Run(arguments.size, rows, server, stores if largest or arguments.stores else main_stores)
            yield replace(load_stores(run, reusable), rows=rows)
            for name, work in WORKS.items():
                if name in (only or (WORKS if largest else AT_EVERY_SIZE)):
                    yield from (replace(table, rows=rows) for table in work(run))

    apart = only or (() if arguments.rows else APART)
    if "recall" in apart:
        yield recalling.measure(server, main_stores, size.turns)
    if "tenants" in apart:
        yield from tenants.measure(server, main_stores, reusable, arguments.tenants or size.tenants, size.rows)


def main() -> None:
    arguments = parse_arguments()
    suffix = "-partial" if arguments.only or arguments.stores or arguments.rows or arguments.tenants else ""
    with running_server() as server:
        path = arguments.output or WORK / f"speed-{arguments.size}{suffix}.json"
        results = Results(path, server, f"{corpus.METHOD} {searches.METHOD}")
        for table in measure(arguments, server):
            results.add(table)
    print(results.summary())


main()
