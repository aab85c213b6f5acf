"""A process of an older release stops with a clear error on today's schema, and writes nothing."""

import pytest

import memdb
from tests.support.dumps import dumped_data
from tests.support.releases import FIRST_RELEASE, SECOND_RELEASE, python_in, unpack

START = """
import sqlalchemy
db = memdb.connect(url, embedder=None)
db.migrate()
texts, space = db.texts(), db.search_space()
space.add([memdb.Node(key="a"), memdb.Node(key="b")])
[claim] = space.claim(keys=["a"], lease=3600)
engine = sqlalchemy.create_engine(sqlalchemy.make_url(url).set(drivername="postgresql+psycopg"))
borrowed = engine.connect()
# Repeating makes psycopg prepare the statements.
for each in [texts, db.using(borrowed).texts()] * 6:
    each.add([memdb.Text(key="k", text="pump")])
    each.get("k"), each.search("pump"), each.count()
    borrowed.commit()
"""
# After one refusal the process checks the schema before every call. Each call here meets it as if it were the first.
TRY = """
vars(db._pool).update(_checked=True, _checked_at=float("inf"))
try:
    outcome = repr(eval(call))
except memdb.SchemaError as error:
    outcome = str(error)
borrowed.commit()
outcome
"""
CALLS = [
    "texts.add([memdb.Text(key='new', text='valve')])",
    "db.texts('new').add([memdb.Text(key='new', text='valve')])",
    "db.using(borrowed).texts().delete(['k'])",
    "texts.update(['k'], set={'metadata.n': 1})",
    "texts.clear()",
    "texts.drop()",
    "texts.optimize()",
    "space.claim()",
    "space.renew(claim)",
    "space.release(claim)",
    "space.complete(claim)",
    "texts.get('k')",
    "db.texts('other').search('pump')",
    "texts.count()",
    "list(texts.scan())",
    "db.collections()",
    "db.migrate()",
    "memdb.connect(url).texts().count()",
]
SINCE_SCOPES = ["db.scope('alice').erase()", "db.sweep()", "texts.feedback('k', helped=True)", "db.recall('pump')"]


@pytest.mark.released
@pytest.mark.parametrize(
    ("commit", "calls"), [(FIRST_RELEASE, CALLS), (SECOND_RELEASE, CALLS + SINCE_SCOPES)], ids=["0.1.0", "0.2.0"]
)
def test_a_connected_process_is_told_to_upgrade_by_every_verb(commit, calls, create_database, tmp_path):
    url = create_database()
    with python_in(unpack(commit, tmp_path)) as older:
        older(START, url=url)
        with memdb.connect(url, embedder=None) as db:
            db.migrate()
            db.scope("alice").texts().add(memdb.Text(key="k", text="a secret pump"))
        before = dumped_data(url, tmp_path)
        outcomes = {call: older(TRY, call=call) for call in calls}
    assert {call: said for call, said in outcomes.items() if "Upgrade memdb" not in said} == {}
    assert rows(dumped_data(url, tmp_path)) == rows(before)


def rows(dump):
    return [line for line in dump.splitlines() if not line.startswith("\\")]


@pytest.mark.released
def test_the_last_release_finds_its_scopes_again_after_a_downgrade(create_database, tmp_path):
    url = create_database()
    with memdb.connect(url, embedder=None) as db:
        db.migrate()
        for handle, text in ((db, "root"), (db.scope("acme", "键"), "scoped")):
            handle.texts().add(memdb.Text(key="k", text=text))
        db.migrate("0006")
    with python_in(unpack(SECOND_RELEASE, tmp_path)) as older:
        older("db = memdb.connect(url, embedder=None)", url=url)
        assert older("[each.texts().get('k').text for each in (db, db.scope('acme', '键'))]") == ["root", "scoped"]
