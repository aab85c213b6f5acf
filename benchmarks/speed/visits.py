"""Each tenant's rows, and the worker's jobs that load the tenants and visit them."""

import pickle
import random
import resource
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.speed.corpus import Query, Vectors, prepare
from benchmarks.speed.places import Place
from benchmarks.speed.rows import Row, metadata
from benchmarks.speed.stores import open_tenants

TENANT_ROWS = 3_000
CLIENTS = 8
# Chroma keeps one collection in memory for every five files that it may open, so the usual 1,024 would hold too few.
OPEN_FILES = 10_000
FIRST, REPEAT, ADD = "first visits", "repeat visits", "adds"


class Visit(NamedTuple):
    tenant: str
    query: Query
    first: bool
    added: Row | None


class Plan(NamedTuple):
    warm_up: list[Visit]
    timed: list[Visit]
    judged: list[Visit]
    """Their searches are made again after the last add, when the right hits no longer depend on the clients' order."""


def tenant_rows(tenant: str, passages: list[str], vectors: Vectors) -> list[Row]:
    """A seeded sample of the corpus, numbered from 0. Tenants' samples overlap."""
    sample = random.Random(tenant).sample(range(len(passages)), TENANT_ROWS)
    return [Row(number, passages[row], vectors[row], metadata(number)) for number, row in enumerate(sample)]


def load_tenants(name: str, place: Place, tenants: list[str], corpus_rows: int) -> None:
    passages, vectors = prepare(corpus_rows)
    with closing(open_tenants(name, place)) as store:
        store.load((tenant, tenant_rows(tenant, passages, vectors)) for tenant in tenants)


def make_visits(name: str, place: Place, plan_file: str) -> dict[str, Any]:
    """Return the seconds of each operation by its kind, those of the whole, and the hits to judge."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
    plan: Plan = pickle.loads(Path(plan_file).read_bytes())
    with closing(open_tenants(name, place)) as store, ThreadPoolExecutor(CLIENTS) as clients:
        opened = cache(store.open)

        def visit(each: Visit) -> dict[str, float]:
            start = time.perf_counter()
            opened(each.tenant).search("vector", each.query)
            searched = time.perf_counter()
            seconds = {FIRST if each.first else REPEAT: searched - start}
            if each.added:
                opened(each.tenant).add(each.added)
                seconds[ADD] = time.perf_counter() - searched
            return seconds

        list(clients.map(visit, plan.warm_up))
        start = time.perf_counter()
        visits = list(clients.map(visit, plan.timed))
        elapsed = time.perf_counter() - start
        hits = [opened(each.tenant).search("vector", each.query) for each in plan.judged]
    by_kind = defaultdict(list)
    for seconds in visits:
        for kind, value in seconds.items():
            by_kind[kind].append(value)
    return {"seconds": by_kind, "elapsed": elapsed, "hits": hits}
