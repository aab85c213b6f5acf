"""PostgreSQL's own backup, with the options that docs/backup.md gives."""

import subprocess
from functools import partial

import pytest
import sqlalchemy

import memdb
from memdb import Experience, Node, Skill, Text
from tests.support.commands import memdb_command
from tests.support.databases import run_sql
from tests.support.servers import scratch_server


def everything(db):
    collections = db.texts("large"), db.texts("small"), db.experiences(), db.skills(), db.search_space(), db.knowledge()
    found = [c.search("number 7", mode=mode) for c in collections for mode in ("keyword", "vector", "hybrid")]
    assert all(found)
    return found, db.collections(), db.search_space().to_mermaid(), db.knowledge().sources()


@pytest.fixture
def managed(create_database, create_role):
    """Makes a database as a managed service does: pgvector is there, and the owner is no superuser."""

    def create():
        url = create_database()
        role, owner_url = create_role(url)
        run_sql(url, f"create extension vector; alter database {sqlalchemy.make_url(url).database} owner to {role}")
        return owner_url

    return create


@pytest.mark.parametrize(
    ("selection", "options"),
    [([], ["--no-comments"]), (["--schema=memdb", "--schema=memdb_report"], [])],
    ids=["whole", "memdb alone"],
)
def test_a_plain_owner_restores_a_dump_that_searches_the_same_and_takes_writes(
    managed, embedder, tmp_path, thresholds, request, selection, options
):
    thresholds(index_from_rows=30)
    url = managed()
    db, sql = memdb.connect(url, embedder=embedder), partial(run_sql, url)
    request.addfinalizer(db.close)
    db.migrate()
    db.texts("large").add(Text(key=f"k{n}", text=f"text number {n}") for n in range(40))
    db.texts("large").delete(["k3"])
    db.texts("small", language="simple").add([Text(key="a", text="number 7", metadata={"n": 1})])
    db.experiences().add([Experience(req="number 7", resp="r")])
    db.skills().add([Skill(name="seven", desc="number 7")])
    db.search_space().add([Node(key="root", content="number 7")])
    db.search_space().add([Node(key="leaf", content="number 8")], parent="root")
    db.knowledge().add_text("seven", "The number 7.")

    [(major,)] = sql("select current_setting('server_version_num')::int / 10000")
    server, dump, target = scratch_server(tmp_path, major), tmp_path / "memory.dump", managed()
    server._install()
    subprocess.run([server.bin / "pg_dump", "--format=custom", f"--file={dump}", *selection, url], check=True)
    subprocess.run(
        [server.bin / "pg_restore", "--single-transaction", "--no-owner", *options, f"--dbname={target}", dump],
        check=True,
    )

    assert run_sql(target, "select count(*) from pg_indexes where indexdef like '%USING hnsw%'") == [(1,)]
    query = "select * from memdb_report.search('texts', 'large', 'number 7', 5)"
    assert run_sql(target, query) == sql(query)
    with memdb.connect(target, embedder=embedder) as restored:
        assert everything(restored) == everything(db)
        for database in (db, restored):
            database.texts("large").add([Text(key="new", text="number 7"), Text(key="k7", text="replaced")])
            database.texts("fresh").add(Text(key=f"k{n}", text=f"fresh {n}") for n in range(40))
            database.search_space().add([Node(key="next", content="7")], parent="leaf")
        assert everything(restored) == everything(db)
        assert restored.texts("large").search("number 7", 1)[0].item.key == "new"
    assert memdb_command("doctor", "--url", target).status == 0
