"""The made-up rows that a release stores, and all that is read back from them. The newest release can run this."""

import hashlib
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import UUID

import psycopg
from pydantic import BaseModel

import memdb

QUERIES = ["slow pump valve", "Prime the pump", "Häuser 水泵"]
MODES = ["hybrid", "keyword", "vector", "exact"]
MANUAL = "# Pumps\n\nPrime the pump before the first start.\n\n# Valves\n\nClose the slow valve at night.\n"
NOTE = "The spare pump is in the shed."
# Enough for texts/indexed alone to get a table of its own, once the recording has lowered the threshold to this.
INDEXED_ROWS = 12
# The scopes that must read back as the release read them.
SCOPES = [("acme", "alice"), ("acme", "o'dd/键", "laptop")]
# Its facts read differently in later releases, so a test of its own says what must become of them.
CAROL = ("acme", "carol")
_FAR_AHEAD = datetime(2999, 1, 1, tzinfo=UTC)
_WORDS = ["pump", "valve", "slow", "tank", "pipe", "filter", "motor"]


class HashEmbedder:
    """Recorded vectors depend on it, so it must never change. NumPy's random numbers may."""

    name = "hashed-words"
    dimensions = 16

    def embed_query(self, text):
        digests = [hashlib.sha256(word.encode()).digest() for word in re.findall(r"\w+", text.lower()) or [text]]
        return [sum(digest[n] - 127.5 for digest in digests) for n in range(self.dimensions)]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


class Part(BaseModel):
    number: int
    name: str
    bar: float


def _day(number):
    return datetime(2026, 3, 1, 9, 30, 0, 123456, UTC) + timedelta(days=number)


def fill(db, folder):
    """`db` has a HashEmbedder, and `folder` is for the file that is ingested."""
    _fill_texts(db)
    _fill_experiences(db.experiences("coder"))
    schema = {"type": "object", "properties": {"valve": {"type": "string"}, "bar": {"type": "number"}}}
    db.skills().add(
        [
            memdb.Skill(name="close_valve", desc="Close a slow valve", parameters=schema, entrypoint="plant:close"),
            memdb.Skill(name="prime", desc="Prime the pump", metadata={"n": 1}),
        ]
    )
    _fill_search_space(db.search_space("plan"))
    handbook = db.knowledge("handbook")
    ingest(handbook, folder)
    handbook.add_text("blank", "")
    handbook.add([memdb.Passage(key="loose", text="Prime the pump", source="scan.pdf", page=3)])
    for handle in (db, db.scope(*SCOPES[0])):
        _fill_messages(handle.messages())
        _fill_facts(handle.facts())
    _give_feedback(db)
    laptop = db.scope(*SCOPES[1])
    laptop.texts("notes").add(memdb.Text(key="prime", text="A slow valve in another scope", expires_at=_FAR_AHEAD))
    laptop.texts("words", embedder=None).add(memdb.Text(key="only", text="Prime the pump"))
    laptop.records(Part, "parts", key="number", search="name").add(Part(number=7, name="slow valve", bar=2.5))
    _fill_carols_facts(db.scope(*CAROL).facts())


def ingest(handbook, folder):
    """What became of the file and of the text."""
    Path(folder, "manual.md").write_text(MANUAL, encoding="utf-8")
    report = handbook.ingest(Path(folder, "manual.md"), root=folder, metadata={"n": 2})
    return report.unchanged, handbook.add_text("note", NOTE)


def _fill_texts(db):
    # Records have fields of the last two names, which must not take the place of the metadata.
    metadata = {"n": 1, "tags": ["a", None], "deep": {"x": 1.5}, "updated_at": "May", "expires_at": "2001-01-01"}
    notes = db.texts("notes")
    notes.add(
        [
            memdb.Text(key="prime", text="Prime the pump", metadata=metadata, created_at=_day(0)),
            memdb.Text(key="o'dd/键", text='水泵 "slow"\nvalve\t\\100% \u2028🙂', metadata={"n": 7}),
            memdb.Text(key="blank", text=""),
            memdb.Text(key="deleted", text="a slow pump"),
        ]
    )
    notes.delete(["deleted"])
    db.texts("indexed").add(
        memdb.Text(key=f"k{n:02}", text=f"{_WORDS[n % 7]} {_WORDS[n % 5]} w{n}", metadata={"n": n}, created_at=_day(n))
        for n in range(INDEXED_ROWS)
    )
    db.texts("deutsch", embedder=None, language="german").add([memdb.Text(key="haus", text="Das Haus am See")])
    emptied = db.texts("emptied")
    emptied.add([memdb.Text(key="gone", text="pump")])
    emptied.clear()


def _fill_experiences(pool):
    metric = memdb.Metric(time_cost=12.5, money_cost=0.002, score=memdb.Score(val=8, reason="It held"))
    trajectory = memdb.Trajectory(plan="Look", action="Turn", observation="Dry", reward=2)
    rows = [
        {"req": "Prime the pump", "metric": metric, "traj": trajectory, "tag": "plant", "metadata": {"n": 3}},
        {"req": "Mend a slow valve", "metric": memdb.Metric(time_cost=3), "exp_type": "failure"},
        {"req": "Why is the tank slow", "exp_type": "insight", "entry_type": "Manual"},
    ]
    pool.add(
        memdb.Experience(resp=f"Answer {n}", uuid=UUID(int=n), timestamp=_day(n).timestamp(), **row)
        for n, row in enumerate(rows, 1)
    )


def _fill_search_space(space):
    space.add(
        [memdb.Node(key="root", instruction="Prime the pump", example={"b": [1], "a": None}, expected_type="dict")]
    )
    [root] = space.claim()
    children = [memdb.Node(key=key, content=f"{key} valve", metadata={"n": 4}) for key in ("held", "lapsed")]
    space.complete(root, children=children, reward=0.5)
    space.add([memdb.Node(key="leaf", content="slow tank")], parent="held")
    space.link("lapsed", "leaf")
    space.backpropagate("leaf", 2)
    space.claim(2, keys=["held", "lapsed"])


def _fill_messages(chat):
    call = {"id": "call_1", "type": "function", "function": {"name": "close_valve", "arguments": "{}"}}
    # The times fall, so that only the order of adding can put these in order.
    turns = [
        {"key": "z", "role": "user", "content": "Prime the pump", "name": "Alice", "created_at": _day(3)},
        {"key": "y", "role": "assistant", "content": None, "tool_calls": [call], "created_at": _day(2)},
        {"key": "x", "role": "tool", "tool_call_id": "call_1", "content": "The valve is slow", "created_at": _day(1)},
    ]
    chat.add(turns, session="monday")
    chat.add(memdb.Message(key="w", text="水泵 hums", session="tuesday", metadata={"n": 2}, expires_at=_FAR_AHEAD))
    chat.feedback("z", helped=True, query="how to start")


def _fill_facts(facts):
    for day, place in enumerate(["shed", "cellar", "barn"]):
        current = facts.remember(f"The pump is in the {place}", topic="pump", at=_day(day), metadata={"n": day})
    facts.add(memdb.Fact(key="valve", text="Owns a slow valve", sources=["x"], created_at=_day(1)))
    facts.remember("The tank is empty", topic="tank", at=_day(0))
    facts.remember("The tank is full", topic="tank", at=_day(1), ttl=timedelta(days=300_000))
    facts.feedback(current.key, helped=True, query="where is it kept")


def _give_feedback(db):
    for query in ("start the machine", "no water comes"):
        db.texts("notes").feedback("prime", helped=True, query=query)
    db.texts("notes").feedback(["prime", "blank"], helped=False)
    db.texts("deutsch", embedder=None).feedback("haus", helped=True, query="Wohnung")
    db.skills().feedback("close_valve", helped=False)


def _fill_carols_facts(facts):
    """Two topics differ only in case and spacing. The recording makes the stay in Rome one that has expired."""
    topics = {"Berlin": "Home", "Paris": "home ", "Oslo": "Home", "Lisbon": "home "}
    for day, (city, topic) in enumerate(topics.items()):
        facts.remember(f"Lives in {city}", topic=topic, at=_day(day))
    facts.remember("Works in Bonn", topic="work", at=_day(0))
    facts.remember("Works in Rome", topic="work", at=_day(1), ttl=timedelta(days=1))


def read_back(db):
    """The records, feedback, histories and graph of the root and of SCOPES, and the keys that searches find."""
    found = _read_scope(db)
    found |= {"/".join(names): _read_scope(db.scope(*names)) for names in SCOPES}
    space = db.search_space("plan")
    found["children"] = {node.key: [child.key for child in space.children(node.key)] for node in space.scan()}
    found["sources"] = db.knowledge("handbook").sources()
    return found


def _read_scope(handle):
    found = {}
    for info in handle.collections():
        label = f"{info.kind}/{info.name}"
        collection = handle.collection(label, **({} if info.dimensions else {"embedder": None}))
        records = list(collection.scan())
        searches = {
            f"{mode}: {query}": _keys(collection.search(query, 100, mode=mode))
            for mode in MODES
            if info.dimensions or mode != "vector"
            for query in QUERIES
        }
        searches["filtered"] = _keys(collection.search(QUERIES[0], 100, where={"metadata.n": {"$gte": 1, "$lt": 5}}))
        found[label] = {
            "info": info.model_dump(mode="json"),
            "records": _dumped(records),
            "usage": _dumped(collection.usage(_key(record)) for record in records),
            "searches": searches,
        }
        if info.kind == "messages":
            found[label]["sessions"] = {name: _dumped(collection.history(name)) for name in collection.sessions()}
        if info.kind == "facts":
            topics = sorted({fact.topic for fact in records} - {None})
            found[label]["histories"] = {topic: _dumped(collection.history(topic)) for topic in topics}
    return found


def _dumped(models):
    return [model.model_dump(mode="json") for model in models]


def _keys(hits):
    return sorted(_key(hit.item) for hit in hits)


def _key(record):
    return next(str(getattr(record, name)) for name in ("uuid", "name", "key") if hasattr(record, name))


def report_rows(url):
    """The root scope's rows in the reporting views, and those of a search in SQL."""
    orders = {
        "collections": "kind, collection",
        "experiences": "key",
        "experience_stats": "day",
        "skills": "key",
        "nodes": "key",
        "edges": "parent, child",
        "documents": "source",
        "messages": "key",
        "facts": "created_at, key",
        "past_facts": "topic, created_at",
        "usage": "kind, collection, key",
    }
    queries = {view: f"{view} v where scope = '{{}}' order by {order}" for view, order in orders.items()}
    search = "search('texts', 'indexed', 'slow pump valve')"
    queries[search] = f"{search} v order by score desc, key"
    with psycopg.connect(url, options="-c timezone=UTC") as connection:
        return {
            name: [row for (row,) in connection.execute(f"select to_json(v) from memdb_report.{query}")]
            for name, query in queries.items()
        }
