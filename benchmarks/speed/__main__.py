"""Loads memdb and its peers with the same rows, and times them side by side."""

import argparse
from functools import partial
from pathlib import Path

from benchmarks.speed import WORK, clients, corpus, searches
from benchmarks.speed.loading import load_stores
from benchmarks.speed.places import running_server
from benchmarks.speed.results import Results
from benchmarks.speed.run import SIZES, Run
from benchmarks.speed.stores import TITLES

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


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="full", help="the targets are meant for full, the default")
    parser.add_argument(
        "--only", nargs="+", choices=["bulk", *WORKS], metavar="WORK", help=f"any of: bulk, {', '.join(WORKS)}"
    )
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
    stores = [name for name in TITLES if name in (arguments.stores or TITLES)]
    reusable = [name for name in stores if arguments.reuse == "all" or (arguments.reuse and name != "memdb")]
    suffix = "-partial" if arguments.only or arguments.stores else ""

    with running_server() as server:
        run = Run(arguments.size, server, stores)
        method = f"{run.rows:,} rows. {corpus.METHOD} {searches.METHOD}"
        results = Results(arguments.output or WORK / f"speed-{run.size}{suffix}.json", server, method)
        results.add(load_stores(run, reusable))
        for name, work in WORKS.items():
            if name in (arguments.only or WORKS):
                for table in work(run):
                    results.add(table)
    print(results.summary())


main()
