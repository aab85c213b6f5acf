"""Many tenants of a few thousand rows each, visited at random by clients that search and add."""

import json
import os
import pickle
import random
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from statistics import fmean
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np

from benchmarks.speed.corpus import Vectors, make_queries, prepare
from benchmarks.speed.loading import DISK, MEMORY_NOTE, PEAK
from benchmarks.speed.places import Place
from benchmarks.speed.results import Table
from benchmarks.speed.rows import READS_PER_WRITE, extra_rows
from benchmarks.speed.run import WORDS, Worker
from benchmarks.speed.searches import RECALL, RECALL_FLOOR
from benchmarks.speed.stores import TITLES, install, open_tenants
from benchmarks.speed.timing import P50, Timing
from benchmarks.speed.truth import Truth
from benchmarks.speed.visits import ADD, CLIENTS, FIRST, REPEAT, TENANT_ROWS, Plan, Visit, tenant_rows

VISITS_PER_TENANT = 10
JUDGED = 200
# The clients first visit this tenant, untimed, so that no first visit pays for imports or for opening a connection.
SPARE, WARM_UP_VISITS = "spare", 5 * CLIENTS
RATE = "operations/s"


def _load(places: dict[str, Place], tenants: list[str], corpus_rows: int) -> None:
    """Load the stores side by side, since the time is not reported. Only memdb takes several processes at once."""
    for name, place in places.items():
        print(f"Loading {len(tenants) * TENANT_ROWS:,} rows of tenants into {TITLES[name]}", file=sys.stderr)
        place.renew()
        install(name, place)
    with ExitStack() as stack:
        workers = {}
        for name, place in places.items():
            shares = min(os.cpu_count() or 1, len(tenants)) if name == "memdb" else 1
            workers[place] = [
                stack.enter_context(Worker("load_tenants", name, place, tenants[share::shares], corpus_rows))
                for share in range(shares)
            ]
        for place, loaders in workers.items():
            for worker in loaders:
                worker.answer()
            disk = place.disk_bytes() / (len(tenants) * TENANT_ROWS)
            (place.folder / "loaded.json").write_text(json.dumps({DISK: disk}))


def _visits(order: list[str], passages: list[str], vectors: Vectors) -> list[Visit]:
    """A visit to each tenant of `order`. Its query is a span of one of that tenant's passages."""
    queries, extras, seen = {}, extra_rows(range(TENANT_ROWS, TENANT_ROWS + len(order))), set()
    for tenant, count in Counter(order).items():
        texts = [row.text for row in tenant_rows(tenant, passages, vectors)]
        queries[tenant] = iter(make_queries(texts, WORDS[0], count))
    visits = []
    for number, tenant in enumerate(order, 1):
        added = None if number % READS_PER_WRITE else next(extras)
        visits.append(Visit(tenant, next(queries[tenant]), tenant not in seen, added))
        seen.add(tenant)
    return visits


def _plan(tenants: list[str], passages: list[str], vectors: Vectors) -> Plan:
    rng = random.Random(0)
    order = tenants * VISITS_PER_TENANT
    timed = _visits(rng.sample(order, len(order)), passages, vectors)
    return Plan(_visits([SPARE] * WARM_UP_VISITS, passages, vectors), timed, rng.sample(timed, min(JUDGED, len(timed))))


def _recall(plan: Plan, hits: list[list[int]], passages: list[str], vectors: Vectors) -> float:
    shares = []
    for visit, found in zip(plan.judged, hits, strict=True):
        added = [each.added for each in plan.timed if each.added and each.tenant == visit.tenant]
        rows = tenant_rows(visit.tenant, passages, vectors) + added
        places = {row.id: place for place, row in enumerate(rows)}
        if not places.keys() >= set(found):
            raise SystemExit(f"A search of {visit.tenant} found a row that is not its own. Run again without --reuse.")
        # Only BM25 needs the URL and the collection.
        truth = Truth("", "", [visit.query], [np.array([row.vector for row in rows])])
        shares.append(truth.overlap("vector", visit.query, None, [places[row] for row in found]))
    return fmean(shares)


def _visit(name: str, place: Place, plan: Plan) -> tuple[float, dict[str, Any]]:
    """Return the client's peak memory and the worker's answer, and leave the store as it was loaded."""
    print(f"Visiting the tenants of {TITLES[name]}", file=sys.stderr)
    try:
        with NamedTemporaryFile() as file:
            pickle.dump(plan, file)
            file.flush()
            with Worker("make_visits", name, place, file.name) as worker:
                return worker.peak_mib(), worker.answer()
    finally:
        with closing(open_tenants(name, place)) as store:
            store.remove_extras({visit.tenant for visit in plan.warm_up + plan.timed if visit.added})


def _note(plan: Plan, reused: list[str]) -> str:
    note = (
        "memdb has a scope for each tenant, and Chroma a collection. LanceDB has one table with an index on the "
        "tenant, whose rows it scans exactly. A tenant's rows are a seeded sample of the passages. Chroma's "
        f"persistent client cannot be shared between processes, so each store's {CLIENTS} clients are threads of one "
        "new process. They never pause, so a time includes waiting for a core. The stores run one after another, on "
        f"the same {len(plan.timed):,} visits in a shuffled order. A visit is a vector search, and one in "
        f"{READS_PER_WRITE} then makes a committed add, timed apart. A first visit also opens the tenant's "
        "collection, which is kept. Neither PostgreSQL's buffers nor the system's cache is emptied first. "
        f"Recall is of {len(plan.judged)} of the searches, made again after the last add. {MEMORY_NOTE}"
    )
    return note + (f" **Loaded in an earlier run: {', '.join(reused)}.**" if reused else "")


def measure(server: str, stores: list[str], reusable: list[str], count: int, corpus_rows: int) -> Iterator[Table]:
    passages, vectors = prepare(corpus_rows)
    tenants = [f"tenant{number}" for number in range(count)]
    places = {name: Place(server, f"tenants_{count}_from_{corpus_rows}_{name}") for name in stores}
    reused = [name for name in stores if name in reusable and (places[name].folder / "loaded.json").exists()]
    _load({name: place for name, place in places.items() if name not in reused}, [*tenants, SPARE], corpus_rows)

    plan = _plan(tenants, passages, vectors)
    totals, times = {}, {kind: {} for kind in (FIRST, REPEAT, ADD)}
    for name, place in places.items():
        peak, answer = _visit(name, place, plan)
        for kind, lines in times.items():
            lines[TITLES[name]] = Timing(answer["seconds"][kind]).figures()
        totals[TITLES[name]] = {
            RATE: sum(map(len, answer["seconds"].values())) / answer["elapsed"],
            RECALL: _recall(plan, answer["hits"], passages, vectors),
            PEAK: peak,
        } | json.loads((place.folder / "loaded.json").read_text())

    title = f"{count:,} tenants of {TENANT_ROWS:,} rows"
    table = Table(title, totals, _note(plan, [TITLES[name] for name in reused]), chart=RATE)
    table.expect_floor("memdb", RECALL, RECALL_FLOOR)
    yield table
    for kind, lines in times.items():
        table = Table(f"{title}, {kind}", lines, chart=None if kind == ADD else P50)
        if kind != ADD:
            table.expect_ratio("memdb", "Chroma", at_most=1)
        yield table
