"""What an assistant waits for, with the model's time: `recall` beside Chroma, and a whole turn beside mem0."""

from contextlib import ExitStack, closing
from itertools import islice
from uuid import UUID

import memdb
from benchmarks.speed.corpus import QUERY_WORDS, make_queries, prepare
from benchmarks.speed.places import Place
from benchmarks.speed.rows import Row, rows_of
from benchmarks.speed.stores import K
from benchmarks.speed.timing import TURNS, Pair, in_turns
from memdb.inference.embedders import DEFAULT_MODEL, load_embedder

COLLECTIONS = {"messages": 1_800, "texts": 800, "experiences": 300, "facts": 100}
MAX_TOKENS, CHARACTERS_PER_TOKEN = 1_000, 4
MESSAGES, MESSAGE_WORDS = 1_000, 20
USER = "ann"


def _record(collection: str, row: Row) -> memdb.Record:
    key = UUID(int=row.id)
    if collection == "experiences":
        return memdb.Experience(uuid=key, req=row.text, resp="")
    record = {"messages": memdb.Message, "texts": memdb.Text, "facts": memdb.Fact}[collection]
    return record(key=str(key), text=row.text)


def _filled_scope(server: str, collections: dict[str, list[Row]], cleanup: ExitStack) -> memdb.Handle:
    place = cleanup.enter_context(Place(server, "recall_memdb").fresh())
    db = cleanup.enter_context(memdb.connect(place.url))
    db.migrate()
    scope = db.scope(USER)
    for name, rows in collections.items():
        getattr(scope, name)().add([_record(name, row) for row in rows], vectors=[row.vector for row in rows])
    return scope


def _recalled(scope: memdb.Handle, question: str) -> list[int]:
    recalled = scope.recall(question, max_tokens=MAX_TOKENS)
    return [UUID(hit.key).int for hit in recalled.hits] if recalled.text else []


def recall(server: str) -> Pair:
    """The peer asks each collection for its nearest rows, and joins the nearest of all that fit."""
    from benchmarks.speed.stores.chroma import Adapter

    passages, vectors = prepare(sum(COLLECTIONS.values()))
    queries, rows = make_queries(passages, QUERY_WORDS[0], TURNS), rows_of(passages, vectors)
    collections = {name: list(islice(rows, count)) for name, count in COLLECTIONS.items()}
    embedder = load_embedder(DEFAULT_MODEL)
    with ExitStack() as cleanup:
        scope = _filled_scope(server, collections, cleanup)
        place = cleanup.enter_context(Place(server, "recall_chroma").fresh())
        stores = {name: cleanup.enter_context(closing(Adapter(place, name))) for name in collections}
        for name, store in stores.items():
            store.load(collections[name])

        def theirs(turn: int) -> list[int]:
            vector, hits = embedder.embed_query(queries[turn].text), []
            for store in stores.values():
                found = store.collection.query(query_embeddings=[vector], n_results=K)
                hits += zip(found["distances"][0], found["ids"][0], found["documents"][0], strict=True)
            text, kept = "", []
            for _, key, document in sorted(hits):
                if len(text) + len(document) < MAX_TOKENS * CHARACTERS_PER_TOKEN:
                    text += f"{document}\n"
                    kept.append(int(key))
            return kept

        return in_turns(
            "`recall`, from question to text",
            len(passages),
            "the same model, and Chroma",
            (lambda turn: _recalled(scope, queries[turn].text), theirs),
            "source found",
            lambda turn, found: queries[turn].source in found,
        )


def whole_turn(server: str) -> Pair:
    """Each recalls for a user's message, and then stores that message."""
    from benchmarks.speed.stores.mem0 import memory

    passages, vectors = prepare(MESSAGES)
    queries, rows = make_queries(passages, MESSAGE_WORDS, TURNS), list(rows_of(passages, vectors))
    embedder, given = load_embedder(DEFAULT_MODEL), dict(zip(passages, vectors, strict=True))
    with ExitStack() as cleanup:
        scope = _filled_scope(server, {"messages": rows}, cleanup)
        place = cleanup.enter_context(Place(server, "recall_mem0").fresh())
        peer = cleanup.enter_context(
            memory(place.url, lambda t: given[t] if t in given else embedder.embed_query(t), place.folder / "history")
        )
        for row in rows:
            peer.add(row.text, user_id=USER, metadata={"row": row.id}, infer=False)

        def ours(turn: int) -> list[int]:
            found = _recalled(scope, queries[turn].text)
            scope.messages().add(queries[turn].text)
            return found

        def theirs(turn: int) -> list[int]:
            found = peer.search(queries[turn].text, filters={"user_id": USER})["results"]
            peer.add(queries[turn].text, user_id=USER, infer=False)
            return [(hit.get("metadata") or {}).get("row") for hit in found]

        return in_turns(
            "a turn: recall, then add",
            MESSAGES,
            "mem0, with the same model",
            (ours, theirs),
            "source found",
            lambda turn, found: queries[turn].source in found,
        )
