"""During a deploy, processes of the old release go on working while the new one migrates their database."""

import pytest

import memdb
from memdb.connections.revisions import HEAD
from tests.release.sample import HashEmbedder
from tests.support import audit
from tests.support.databases import run_sql
from tests.support.embedders import WordEmbedder
from tests.support.releases import AT_REVISION_0005, python_in, unpack

START = """
from tests.embedders import WordEmbedder
from tests.every_verb import use_every_verb
from tests.release import sample
db = memdb.connect(url, embedder=WordEmbedder())
db.migrate()
kept = memdb.connect(url, embedder=sample.HashEmbedder())
sample.fill(kept, folder)
# The sample's own claims would lapse during a slow test.
kept.search_space("plan").update(["held", "lapsed"], set={"status": "open"})
space = kept.search_space("plan")
[claim] = space.claim(keys=["leaf"], lease=3600)
"""


def test_one_process_of_the_first_release_works_before_and_after_the_migration(released, create_database, tmp_path):
    url = create_database()
    released(START, url=url, folder=str(tmp_path))
    # Repeating makes psycopg prepare the statements, which then have to outlive the migration.
    released("use_every_verb(db, repeats=6)")
    before = released("sample.read_back(kept)")
    assert run_sql(url, "select version_num from memdb.alembic_version") == [("0004",)]

    with memdb.connect(url, embedder=HashEmbedder()) as current:
        current.migrate()
        assert run_sql(url, "select version_num from memdb.alembic_version") == [(HEAD,)]

        assert released("sample.read_back(kept)") == before
        released("use_every_verb(db)")
        assert released("sample.ingest(kept.knowledge('handbook'), folder)") == [["manual.md"], "unchanged"]
        released("space.complete(claim, children=[memdb.Node(key='old', content='gasket')])")
        assert current.search_space("plan").search("gasket", 1)[0].item.key == "old"
        current.texts("notes").add([memdb.Text(key="new", text="gasket")])
        assert released("kept.texts('notes').search('gasket', 1)[0].item.key") == "new"

    # A process that restarts checks the schema anew, and may run its own `migrate`.
    assert released("again = memdb.connect(url); again.migrate(); again.texts('notes').get('new').text") == "gasket"
    assert audit.faults(url) == {}


def test_a_process_that_knows_revision_0005_works_before_and_after_the_migration(create_database, tmp_path):
    url = create_database()
    with python_in(unpack(AT_REVISION_0005, tmp_path, "tests/support")) as older:
        older("from tests.support.every_verb import *; db = memdb.connect(url, embedder=WordEmbedder())", url=url)
        older("db.migrate(); use_every_verb(db, repeats=6); kept = db.texts('kept')")
        older("kept.add(memdb.Text(key=str(n), text=f'note w{n}') for n in range(600))")
        with memdb.connect(url, embedder=WordEmbedder()) as current:
            assert current.migrate() == ("0005", HEAD)
            current.texts("kept").optimize()
        assert run_sql(
            url, "select count(*) from memdb.postings join memdb.collections on id = collection_id where name = 'kept'"
        ) == [(0,)]
        assert older("kept.delete(['7']); [hit.item.key for hit in kept.search('w7 w8', mode='keyword')]") == ["8"]
        older("use_every_verb(db); kept.optimize()")
    assert audit.faults(url) == {}


@pytest.mark.plain(reason="release 0.1.0 refuses a distributed database")
def test_the_first_release_never_sees_a_scope_and_revives_what_it_adds_again(released, url):
    with memdb.connect(url, embedder=None) as db:
        db.scope("alice").texts().add(memdb.Text(key="a", text="secret"))
        released("db = memdb.connect(url, embedder=None); texts = db.texts()", url=url)
        seen = "[db.collections(), texts.get('a'), texts.search('secret'), texts.count(), texts.clear()]"
        assert released(seen) == [[], None, [], 0, 0]
        db.texts().add(memdb.Text(key="a", text="old", expires_at="2020-01-01T00:00:00Z"))
        released("texts.add([memdb.Text(key='a', text='new')])")
        assert (db.sweep(), db.texts().get("a").text, db.scope("alice").texts().get("a").text) == (0, "new", "secret")


@pytest.mark.plain(reason="release 0.1.0 refuses a distributed database")
def test_a_schema_that_breaks_the_first_release_is_noticed(released, url, sql):
    sql("alter table memdb.skills rename entrypoint to target")
    with pytest.raises(AssertionError, match=r"(?s)The release failed.*entrypoint"):
        released("memdb.connect(url, embedder=None).skills().add([memdb.Skill(name='a', desc='b')])", url=url)
