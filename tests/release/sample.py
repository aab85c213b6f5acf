"""The made-up rows that a release stores, and all that is read back from them. Any release can run this."""

import hashlib
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import UUID

import psycopg

import memdb

QUERIES = ["slow pump valve", "Prime the pump", "Häuser 水泵"]
MODES = ["hybrid", "keyword", "vector", "exact"]
MANUAL = "# Pumps\n\nPrime the pump before the first start.\n\n# Valves\n\nClose the slow valve at night.\n"
NOTE = "The spare pump is in the shed."
# Enough for texts/indexed alone to get a table of its own, once the recording has lowered the threshold to this.
INDEXED_ROWS = 12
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


def ingest(handbook, folder):
    """What became of the file and of the text."""
    Path(folder, "manual.md").write_text(MANUAL, encoding="utf-8")
    report = handbook.ingest(Path(folder, "manual.md"), root=folder, metadata={"n": 2})
    return report.unchanged, handbook.add_text("note", NOTE)


def _fill_texts(db):
    # Later releases have fields of these names, which must not take the place of the metadata.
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


def read_back(db):
    """Every collection's records, search results and graph, as JSON values."""
    found = {}
    for info in db.collections():
        collection = getattr(db, info.kind)(info.name, **({} if info.dimensions else {"embedder": None}))
        searches = {
            f"{mode}: {query}": _hits(collection.search(query, 4, mode=mode))
            for mode in MODES
            if info.dimensions or mode != "vector"
            for query in QUERIES
        }
        searches["filtered"] = _hits(collection.search(QUERIES[0], 4, where={"metadata.n": {"$gte": 1, "$lt": 5}}))
        found[f"{info.kind}/{info.name}"] = {
            "info": info.model_dump(mode="json"),
            "records": [record.model_dump(mode="json") for record in collection.scan()],
            "searches": searches,
        }
    space = db.search_space("plan")
    found["children"] = {node.key: [child.key for child in space.children(node.key)] for node in space.scan()}
    found["sources"] = db.knowledge("handbook").sources()
    return found


def _hits(hits):
    return [[_key(hit.item), hit.score, hit.keyword_score, hit.vector_score] for hit in hits]


def _key(record):
    return next(str(getattr(record, name)) for name in ("uuid", "name", "key") if hasattr(record, name))


def report_rows(url):
    """The rows of the reporting views, and of a search in SQL."""
    orders = {
        "collections": "kind, collection",
        "experiences": "key",
        "experience_stats": "day",
        "skills": "key",
        "nodes": "key",
        "edges": "parent, child",
        "documents": "source",
        "search('texts', 'indexed', 'slow pump valve')": "score desc, key",
    }
    with psycopg.connect(url, options="-c timezone=UTC") as connection:
        return {
            view: [
                row for (row,) in connection.execute(f"select to_json(v) from memdb_report.{view} v order by {order}")
            ]
            for view, order in orders.items()
        }
