import subprocess
import sys

import pytest
import sqlalchemy

import memdb
from tests.support.audit import hnsw_indexes
from tests.support.samples import MODES, keyed, keys, numbered

IMPORT = """
import os, sys
sys.addaudithook(lambda event, _: event in {"socket.connect", "subprocess.Popen"} and print(event))
import memdb, psutil
heavy = "onnxruntime tokenizers torch sentence_transformers huggingface_hub openai rattler pypdfium2 alembic"
me = psutil.Process()
sockets = me.net_connections("all") if psutil.version_info >= (6,) else me.connections("all")
print([name for name in heavy.split() if name in sys.modules], sockets)
print(os.path.exists(os.environ["MEMDB_HOME"]))
"""


def test_importing_loads_no_model_runtime_and_opens_no_connection():
    run = subprocess.run([sys.executable, "-c", IMPORT], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert (run.stdout, run.stderr) == ("[] []\nFalse\n", "")


def test_a_url_wins_over_the_environment(url, shared_url, monkeypatch):
    monkeypatch.setenv("MEMDB_URL", url)
    with memdb.connect(embedder=None) as default, memdb.connect(shared_url) as other:
        default.texts("by environment").add(keyed(a="x"))
        assert [info.name for info in default.collections()] == ["by environment"]
        assert other.texts("by environment").count() == 0


@pytest.mark.parametrize(
    ("name", "value", "message"), [("MEMDB_URL", "", "empty"), ("MEMDB_EMBEDDED", "0", "MEMDB_EMBEDDED=0")]
)
def test_the_embedded_server_is_not_used_by_accident(monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    with pytest.raises(memdb.InvalidInputError, match=message):
        memdb.connect()


def test_use_before_migrating_says_what_to_run(create_database):
    with memdb.connect(create_database(), embedder=None) as db:
        with pytest.raises(memdb.SchemaError, match="memdb migrate"):
            db.texts().count()
        db.migrate()
        assert db.texts().add(keyed(a="x")) == 1


def test_a_closed_database_says_so(db):
    db.close()
    with pytest.raises(memdb.InvalidInputError, match="closed"):
        db.texts().count()


def test_collections_are_listed_by_kind_and_name(db):
    db.texts("b").add(numbered(2))
    db.texts("a", embedder=None, language="french").add(numbered(1))
    db.skills("c").add([memdb.Skill(name="s", desc="")])
    assert [tuple(info.model_dump().values()) for info in db.collections()] == [
        ("skills", "c", 1, "english", "words", 32),
        ("texts", "a", 1, "french", None, None),
        ("texts", "b", 2, "english", "words", 32),
    ]


def test_the_callers_engine_serves_every_verb_and_is_left_as_it_was(url, embedder, thresholds):
    thresholds(index_from_rows=50)
    engine = sqlalchemy.create_engine(
        url.replace("postgresql:", "postgresql+psycopg:"), isolation_level="SERIALIZABLE", pool_size=1, max_overflow=0
    )
    with memdb.connect(engine, embedder=embedder) as db:
        texts = db.texts()
        assert texts.add(numbered(60)) == 60
        assert [keys(texts.search("note w7", 1, mode=mode)) for mode in MODES] == [["k00007"]] * 4
        with pytest.raises(ZeroDivisionError), db.transaction() as tx:
            tx.texts().clear() / 0
        with db.transaction() as tx:
            tx.texts().delete(["k00007"])
        texts.optimize()
        assert (texts.count(), len(hnsw_indexes(url))) == (59, 1)
    with engine.connect() as connection:
        assert connection.exec_driver_sql("show transaction_isolation").scalar() == "serializable"
    engine.dispose()


def test_a_collection_is_opened_by_its_label(shared_db):
    assert [(type(c), c.name) for c in map(shared_db.collection, ["skills", "search_space/a/b"])] == [
        (memdb.Skills, "default"),
        (memdb.Nodes, "a/b"),
    ]
    for label in ("notes", "texts/", None):
        with pytest.raises(memdb.InvalidInputError, match=r"kind|no name"):
            shared_db.collection(label)


def test_public_classes_name_a_public_module():
    classes = [value for name in memdb.__all__ if isinstance(value := getattr(memdb, name), type)]
    assert {value.__module__ for value in classes} == {"memdb", "memdb.records", "memdb.errors"}
