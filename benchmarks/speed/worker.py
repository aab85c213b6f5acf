"""The jobs that need a process of their own. Each prints its result as one line of JSON."""

import json
import sys
import time
from itertools import count
from typing import Any, cast

import numpy as np

from benchmarks.speed.corpus import Query
from benchmarks.speed.places import Place
from benchmarks.speed.rows import READS_PER_WRITE, extra_rows, stream_corpus
from benchmarks.speed.stores import WritableStore, install, open_store
from benchmarks.speed.visits import load_tenants, make_visits


def load(name: str, place: Place, rows: int) -> float:
    install(name, place)
    store = open_store(name, place)
    start = time.perf_counter()
    store.load(stream_corpus(rows))
    seconds = time.perf_counter() - start
    store.close()
    return seconds


def first_hit(name: str, place: Place, text: str, tokenizer: str, weights: str) -> list[int]:
    store: Any = open_store(name, place)
    if name == "memdb":
        return list(store.search_text(text, "vector"))
    # A peer gets the model's files run directly, which is the least that any embedding function could cost.
    import onnxruntime
    from tokenizers import Tokenizer

    encoder = Tokenizer.from_file(tokenizer)
    encoder.no_padding()
    ids = np.array([encoder.encode(text).ids])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    vector = onnxruntime.InferenceSession(weights).run(None, inputs)[0][0].mean(axis=0)
    return list(store.search("vector", Query(text, vector, 0)))


def client(name: str, place: Place, first_id: int, seconds: float) -> float:
    """Search and add from when a line arrives on standard input, and return the operations per second."""
    store = cast(WritableStore, open_store(name, place))
    queries = (Query(row.text, row.vector, row.id) for row in extra_rows(count(-first_id, -1)))
    ready = [next(queries) for _ in range(500)]
    rows = extra_rows(count(first_id))
    store.add(next(rows))
    store.search("vector", ready[-1])
    print(json.dumps("ready"), flush=True)
    input()
    done, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        if done % (READS_PER_WRITE + 1) == READS_PER_WRITE:
            store.add(next(rows))
        else:
            store.search("vector", ready[done % len(ready)])
        done += 1
    store.close()
    return done / elapsed


JOBS: dict[str, Any] = {job.__name__: job for job in (load, first_hit, client, load_tenants, make_visits)}

if __name__ == "__main__":
    job, name, server, place, *arguments = json.loads(sys.argv[1])
    print(json.dumps(JOBS[job](name, Place(server, place), *arguments)), flush=True)
