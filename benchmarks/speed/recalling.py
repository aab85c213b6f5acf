"""`recall` from a question to the text for a prompt, beside the same job put together from Chroma."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from uuid import UUID

import memdb
from benchmarks.speed.corpus import Query, make_queries, prepare
from benchmarks.speed.places import Place
from benchmarks.speed.results import Table
from benchmarks.speed.rows import Row, stream_corpus
from benchmarks.speed.run import WORDS
from benchmarks.speed.searches import with_source
from benchmarks.speed.stores import K, open_tenants
from benchmarks.speed.timing import P50, WARM_UP, interleave
from memdb.inference.embedders import DEFAULT_MODEL, load_embedder

COLLECTIONS = {"messages": 1_800, "texts": 800, "experiences": 300, "facts": 100}
MAX_TOKENS, CHARACTERS_PER_TOKEN = 1_000, 4
PEER, RATIO = "the same model + Chroma", "p50 ÷ the peer's"

# Writes the text for the query of a turn, and returns the rows that are in it.
Recaller = Callable[[int], list[int]]


def _record(collection: str, row: Row) -> memdb.Record:
    key = UUID(int=row.id)
    if collection == "experiences":
        return memdb.Experience(uuid=key, req=row.text, resp="")
    record = {"messages": memdb.Message, "texts": memdb.Text, "facts": memdb.Fact}[collection]
    return record(key=str(key), text=row.text)


@contextmanager
def _memdb(place: Place, collections: dict[str, list[Row]], queries: list[Query]) -> Iterator[Recaller]:
    with memdb.connect(place.url) as db:
        db.migrate()
        scope = db.scope("tenant")
        for name, rows in collections.items():
            getattr(scope, name)().add([_record(name, row) for row in rows], vectors=[row.vector for row in rows])

        def recall(turn: int) -> list[int]:
            recalled = scope.recall(queries[turn].text, max_tokens=MAX_TOKENS)
            return [UUID(hit.key).int for hit in recalled.hits] if recalled.text else []

        yield recall


@contextmanager
def _chroma(place: Place, collections: dict[str, list[Row]], queries: list[Query]) -> Iterator[Recaller]:
    embedder = load_embedder(DEFAULT_MODEL)
    with closing(open_tenants("chroma", place)) as store:
        store.load(collections.items())
        opened = [store.open(name).collection for name in collections]

        def recall(turn: int) -> list[int]:
            vector, hits = embedder.embed_query(queries[turn].text), []
            for collection in opened:
                found = collection.query(query_embeddings=[vector], n_results=K)
                hits += zip(found["distances"][0], found["ids"][0], found["documents"][0], strict=True)
            text, kept = "", []
            for _, key, document in sorted(hits):
                if len(text) + len(document) < MAX_TOKENS * CHARACTERS_PER_TOKEN:
                    text += f"{document}\n"
                    kept.append(int(key))
            return kept

        yield recall


def measure(server: str, stores: list[str], turns: int) -> Table:
    total = sum(COLLECTIONS.values())
    passages, _ = prepare(total)
    queries, rows = make_queries(passages, WORDS[0], WARM_UP + turns), stream_corpus(total)
    collections = {name: list(islice(rows, count)) for name, count in COLLECTIONS.items()}
    with ExitStack() as stack:
        calls = {}
        for name, title, loaded in (("memdb", "memdb", _memdb), ("chroma", PEER, _chroma)):
            if name in stores:
                place = Place(server, f"recall_{name}")
                place.renew()
                calls[title] = stack.enter_context(loaded(place, collections, queries))
        lines = with_source(interleave(calls, turns), lambda turn: queries[turn].source)
    if "memdb" in lines and PEER in lines:
        lines["memdb"][RATIO] = lines["memdb"][P50] / lines[PEER][P50]
    note = (
        f"One scope holds {', '.join(f'{count:,} {name}' for name, count in COLLECTIONS.items())}. A query of "
        f"{WORDS[0]} words goes in, and a text of at most {MAX_TOKENS:,} tokens comes out. The peer embeds the query "
        f"with the same ONNX model, asks each of {len(COLLECTIONS)} Chroma collections for its {K} nearest, and joins "
        f"the nearest that fit, at {CHARACTERS_PER_TOKEN} characters a token. memdb does more: its searches are "
        "hybrid, and it leaves out what is unrelated."
    )
    return Table("Recall, from a question to a prompt's text", lines, note, chart=P50)
