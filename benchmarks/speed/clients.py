"""The measurements of whole clients: starting up, adding a row, and working side by side."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from huggingface_hub import hf_hub_download

from benchmarks.speed.results import Table
from benchmarks.speed.rows import READS_PER_WRITE, extra_rows
from benchmarks.speed.run import WORDS, Run, Worker
from benchmarks.speed.stores import MAIN_STORES, TITLES, K, WritableStore
from benchmarks.speed.timing import P50, WARM_UP, interleave
from memdb.inference import minilm

STARTS = {"small": 2, "full": 9}
# Starting eight processes for each store would take a fifth of a small run.
CLIENTS = {"small": (1, 2), "full": (1, 2, 8)}
SECONDS = {"small": 1, "full": 4}
IDS_PER_CLIENT = 1_000_000


def start(run: Run) -> Iterator[Table]:
    files = [
        hf_hub_download(minilm.NAME, file, revision=minilm.REVISION)
        for file in ("tokenizer.json", "onnx/model_quantized.onnx")
    ]

    def first_hit(name: str, turn: int) -> None:
        with Worker("first_hit", name, run.place(name), run.queries[WORDS[0]][turn].text, *files) as worker:
            if len(hits := worker.answer()) != K:
                raise SystemExit(f"{TITLES[name]} found {len(hits)} hits instead of {K}. Run again without --reuse.")

    calls = {TITLES[name]: partial(first_hit, name) for name in run.among(*MAIN_STORES)}
    lines = {title: timing.figures() for title, timing in interleave(calls, STARTS[run.size], warm_up=1).items()}
    note = (
        "A new Python process imports the store, loads the same ONNX model, and searches by vector. The server is up."
    )
    table = Table("From process start to first hit", lines, note, chart=P50)
    table.expect_ratio("memdb", "Chroma", at_most=1)
    yield table


@contextmanager
def _restored(run: Run, *names: str) -> Iterator[None]:
    """Leave the stores with the rows that they were loaded with, for the measurements that follow."""
    try:
        yield
    finally:
        with run.opened(*names) as stores:
            for store in stores.values():
                store.remove_extras()


def one_add(run: Run) -> Iterator[Table]:
    names = ("memdb", "chroma", "lancedb", "langchain", "llamaindex", "mem0")
    rows = list(extra_rows(range(run.rows, run.rows + WARM_UP + run.turns)))

    def add(store: WritableStore, turn: int) -> None:
        store.add(rows[turn])

    with _restored(run, *names), run.opened(*names) as stores:
        timings = interleave({title: partial(add, store) for title, store in stores.items()}, run.turns)
    note = "The vector is given. LanceDB leaves the new row out of its indexes until it is next optimised."
    table = Table("One add, committed", {title: timing.figures() for title, timing in timings.items()}, note, chart=P50)
    for name in ("langchain", "llamaindex", "mem0"):
        table.expect_ratio("memdb", TITLES[name], at_most=1.25)
    yield table


def _operations_per_second(run: Run, name: str, clients: int) -> float:
    with _restored(run, name), ExitStack() as stack:
        workers = [
            stack.enter_context(Worker("client", name, run.place(name), number * IDS_PER_CLIENT, SECONDS[run.size]))
            for number in range(1, clients + 1)
        ]
        for worker in workers:
            worker.answer()
        for worker in workers:
            worker.go()
        return float(sum(worker.answer() for worker in workers))


def throughput(run: Run) -> Iterator[Table]:
    lines = {
        TITLES[name]: {
            f"{clients} client{'s' * (clients > 1)}": _operations_per_second(run, name, clients)
            for clients in ((1,) if name == "chroma" else CLIENTS[run.size])
        }
        for name in run.among("memdb", "chroma", "lancedb", "langchain")
    }
    note = (
        f"Each client is a process that makes {READS_PER_WRITE} vector searches, then one committed add, for "
        f"{SECONDS[run.size]} s. Chroma's persistent client cannot be shared between processes."
    )
    yield Table("Throughput, in operations per second", lines, note)
