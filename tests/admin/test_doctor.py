import psycopg
import pytest

import memdb
from tests.migrations.tools import psql, schema_of
from tests.support.citus import node_urls, on_citus
from tests.support.commands import memdb_command
from tests.support.databases import UNTRIGGERED, run_sql
from tests.support.samples import keyed, keys, numbered


def complaints(url):
    ran = memdb_command("doctor", "--json", "--url", url)
    found = [finding for finding in ran.json if finding["status"] != "ok"]
    assert ran.status == any(finding["status"] == "problem" for finding in found)
    assert all(finding["remedy"] for finding in found)
    return "\n".join(f"{finding['status']}: {finding['message']} {finding['remedy']}" for finding in found)


def scores(texts):
    return [(hit.item.key, hit.keyword_score, hit.vector_score) for hit in texts.search("note w3 w4", k=10)]


def invalidate(index):
    """What a failed concurrent build leaves."""
    return f"update pg_index set indisvalid = false where indexrelid::regclass::text ~ '^memdb.{index}(_[0-9]+)?$'"


@pytest.fixture
def indexed(db, thresholds):
    thresholds(index_from_rows=5)
    db.texts().add([*numbered(8), *keyed(blank="", gone="soon")])
    db.texts().delete(["gone"])
    return db.texts()


def test_a_healthy_database_has_no_complaint_and_needs_no_repair(run, indexed, caplog):
    ran = run("doctor")
    assert ran.status == 0
    checks = ["connection", "versions", "privileges", "schema", *["workers"] * on_citus(), "indexes", "collections"]
    assert [line.split()[:2] for line in ran.out.splitlines()] == [["ok", check] for check in checks]
    indexed.optimize()
    assert caplog.messages == []


def test_each_damage_to_a_collection_is_found_and_optimize_repairs_it(indexed, url, sql):
    before = scores(indexed)
    for damage, complaint in [
        ("delete from memdb.postings where lexeme = 'w3'", "BM25 index of texts/default disagrees"),
        ("update memdb.postings set tf = 2 where lexeme = 'w3'", "BM25"),
        ("update memdb.postings set entry_id = entry_id + 1 where lexeme = 'w3'", "BM25"),
        ("update memdb.counts set entries = entries + 1 where lexeme = 'w3'", "BM25"),
        ("update memdb.counts set tokens = tokens + 1 where lexeme = ''", "BM25"),
        ("drop index memdb.{own}_hnsw", "HNSW index of texts/default is missing"),
        (invalidate("{own}_hnsw"), "HNSW index of texts/default is invalid"),
        ("alter table memdb.{own} drop constraint {own}_pkey", "_pkey is missing"),
        ("delete from memdb.{own}", "have no vector: 8"),
        (
            "insert into memdb.{own} select collection_id, -entry_id, text_hash, embedding from memdb.{own}",
            "set of vectors of texts/default disagrees",
        ),
        (
            "insert into memdb.embeddings select collection_id, s.id, -entry_id, text_hash, embedding "
            "from memdb.{own} join memdb.vector_sets s using (collection_id)",
            "set of vectors",
        ),
        ("insert into memdb.expiries select collection_id, id, 'infinity' from memdb.entries", "expiry times"),
        ("drop table memdb.{own}", "vectors of texts/default is gone"),
    ]:
        for node in node_urls(url) if "pg_index" in damage else [url]:
            run_sql(node, damage.format(own=sql("select table_name from memdb.vector_sets")[0][0]))
        assert complaint in complaints(url), damage
        indexed.optimize()
        assert complaints(url) == "", damage
        assert scores(indexed) == before, damage


def test_rows_changed_while_triggers_were_off_are_indexed_again(indexed, url, sql):
    sql(UNTRIGGERED + "update memdb.entries set text = 'zebra' where key = 'k00002'")
    sql(UNTRIGGERED + "delete from memdb.entries where key = 'k00003'")
    assert "BM25" in complaints(url)
    indexed.optimize()
    assert complaints(url) == ""
    assert keys(indexed.search("zebra w2 w3", mode="keyword")) == ["k00002"]
    assert indexed.search("zebra", mode="vector")[0].vector_score == pytest.approx(1, abs=0.01)
    assert indexed.count() == 8


def test_every_dropped_index_comes_back_as_the_migrations_made_it(db, url, sql):
    before = schema_of(url)
    dropped = sql("""select c.relname, case when k.oid is null then format('drop index %s', indexrelid::regclass)
                       else format('alter table %s drop constraint %I', indrelid::regclass, conname) end
                     from pg_index join pg_class c on c.oid = indexrelid
                       left join pg_constraint k on conindid = indexrelid and contype in ('p', 'u')
                     where relnamespace = 'memdb'::regnamespace and indrelid <> 'memdb.alembic_version'::regclass
                       and not exists (select from pg_constraint where conindid = indexrelid and contype = 'f')""")
    sql(";".join(statement for _, statement in dropped))
    sql(invalidate("entries_pkey"))
    found = complaints(url)
    assert len(dropped) > 10 and [name for name, _ in dropped if f"Index {name} is missing" not in found] == []
    assert "entries_pkey is invalid" in found
    db.texts().optimize()
    assert complaints(url) == ""
    assert schema_of(url) == before


def test_a_writer_repairs_what_it_may_and_says_what_is_left(indexed, url, sql, create_role, caplog):
    role, writer_url = create_role(url)
    assert "lacks a writer's rights on schema memdb" in complaints(writer_url)
    psql(url, memdb_command("grants", "--writer", role).out)
    assert complaints(writer_url) == ""
    [(own,)] = sql("select table_name from memdb.vector_sets")
    sql(f"drop index memdb.entries_created_at_idx; delete from memdb.counts; delete from memdb.{own}")
    # Before 17 only the owner may reindex.
    if sql("select current_setting('server_version_num')::int >= 170000") == [(True,)]:
        sql(invalidate("entries_text_hash_idx"))
    with memdb.connect(writer_url) as db:
        db.texts().optimize()
    assert "as the owner" in caplog.text and "still have no vector" in caplog.text
    missing, unembedded = complaints(writer_url).splitlines()
    assert "entries_created_at_idx is missing" in missing and 'embedder object "words"' in unembedded
    sql(f"revoke delete on memdb.postings from {role}")
    assert "rights on memdb.postings." in complaints(writer_url)


def test_the_sql_that_a_finding_gives_cures_it(url, sql):
    for damage, complaint in [
        ("alter table memdb.entries disable trigger added", "Triggers on memdb.entries are disabled"),
        ("alter table memdb.skills disable trigger all", "Have a superuser"),
        ("drop index memdb.entries_metadata_idx", "entries_metadata_idx is missing"),
        ("drop index memdb.entries_updated_at_idx", "warning: Index entries_updated_at_idx is missing"),
        (invalidate("entries_updated_at_idx"), "warning: Index entries_updated_at_idx is invalid"),
        ("insert into memdb.counts values (404, 1, 0, 'gone')", "memdb.counts has rows of a collection"),
        (
            "insert into memdb.collections values (7, 'texts', 'c', 'simple', 2, now(), '{}')",
            "collections_id_seq is behind",
        ),
        ("create table memdb.vectors_404 ()", "no longer used remain in memdb.vectors_404"),
        ("grant execute on function memdb.index_vectors to public", "Any role may call memdb.index_vectors()"),
    ]:
        sql(damage)
        found = complaints(url)
        assert complaint in found
        assert psql(url, memdb_command("doctor", "--sql", "--url", url).out).stderr == ""
        assert complaints(url) == ""
    sql("grant execute on function memdb.index_vectors to public")
    assert "Any role may call memdb.index_vectors()" in complaints(url)
    psql(url, memdb_command("grants", "--writer", sql("select current_user")[0][0]).out)
    assert complaints(url) == ""
    sql("drop table memdb.counts cascade")
    assert "Missing: table memdb.counts. Restore" in complaints(url)


def test_a_large_collection_without_its_index_is_a_warning(db, url, thresholds):
    db.texts().add(numbered(5))
    thresholds(index_from_rows=5)
    assert complaints(url).startswith("warning: texts/default is large enough for an HNSW index")


def test_locale_c_and_a_missing_schema_are_named(create_database):
    url = create_database("template template0 encoding 'UTF8' locale 'C'")
    locale, schema = complaints(url).splitlines()
    assert locale.startswith("warning: The database's locale is C") and "memdb migrate" in schema
    assert run_sql(url, "select to_regnamespace('memdb')") == [(None,)]
    assert "locale" not in complaints(create_database("template template0 encoding 'UTF8' locale 'C.UTF-8'"))


def test_an_unreachable_server_is_the_one_finding(tmp_path):
    assert complaints(f"postgresql://app:hunter2@/app?host={tmp_path}").startswith("problem: Cannot reach PostgreSQL")


@pytest.mark.parametrize(
    "damage",
    [
        "delete from memdb.frontier",
        "update memdb.frontier set value = 9",
        "insert into memdb.edges select collection_id, parent_id, 999 from memdb.edges",
    ],
)
def test_a_kinds_own_drift_is_found_and_repaired(db, sql, damage):
    space = db.search_space()
    space.add([memdb.Node(key="a")])
    space.add([memdb.Node(key="b", value=1)], parent="a")
    sql(damage)
    [problem] = [finding for finding in db.doctor() if finding.is_problem]
    assert "search_space/default disagrees" in problem.message
    space.optimize()
    assert not any(finding.is_problem for finding in db.doctor())
    assert [claim.node.key for claim in space.claim(5)] == ["b", "a"]


def test_a_searched_field_edited_while_triggers_were_off_is_indexed_again(db, url, sql):
    db.skills().add([memdb.Skill(name="fly", desc="old"), memdb.Skill(name="bare", desc="")])
    db.knowledge().add_text("page", "# Title\n\n## Part\n\nSome text.")
    sql(UNTRIGGERED + """update memdb.skills set "desc" = 'zebra' where "desc" = 'old'""")
    [complaint] = complaints(url).splitlines()
    assert "searched text of skills/default disagrees" in complaint
    db.skills().optimize()
    assert (complaints(url), len(db.skills().search("zebra", mode="keyword"))) == ("", 1)


def test_half_a_record_is_found_and_removed(db, url, sql):
    db.skills().add(memdb.Skill(name=name, desc="d") for name in "abc")
    for damage in (
        "delete from memdb.skills where entry_id = (select id from memdb.entries where key = 'a')",
        "delete from memdb.entries where key = 'b'",
    ):
        sql(UNTRIGGERED + damage)
        assert "table memdb.skills of skills/default disagrees" in complaints(url)
        db.skills().optimize()
        assert complaints(url) == ""
    assert (db.skills().count(), sql("select count(*) from memdb.skills")) == (1, [(1,)])


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        ("drop function memdb.nearest", "function memdb.nearest"),
        ("drop trigger added on memdb.entries", "trigger added on memdb.entries"),
        ("drop view memdb_report.skills", "view memdb_report.skills"),
        ("alter table memdb.vector_sets drop constraint vector_sets_state_check", "constraint vector_sets_state_check"),
        ("alter table memdb.entries drop column metadata cascade", "Missing: column memdb.entries.metadata. Restore"),
        (
            "create or replace function memdb.entries_changed() returns trigger language plpgsql as 'begin end'",
            "function memdb.entries_changed",
        ),
    ],
)
def test_a_missing_piece_of_the_schema_is_named(url, sql, damage, complaint):
    sql(damage)
    assert complaint in complaints(url)


@pytest.mark.plain(reason="it drops the functions that distribute adds too")
def test_the_printed_sql_brings_back_every_piece_that_holds_no_data(url, sql):
    before = schema_of(url)
    ours = "('memdb'::regnamespace, 'memdb_report'::regnamespace)"
    drops = sql(f"""
        select format('drop function if exists %s.%I(%s) cascade', pronamespace::regnamespace, proname,
                      pg_get_function_identity_arguments(oid))
        from pg_proc p where pronamespace in {ours}
          and not exists (select from pg_depend where refobjid = p.oid and classid = 'pg_class'::regclass
                          and objid in (select indexrelid from pg_index))
        union all select format('drop view if exists %s cascade', oid::regclass) from pg_class
          where relnamespace in {ours} and relkind = 'v'
        union all select format('alter table %s drop constraint %I', conrelid::regclass, conname) from pg_constraint
          where connamespace in {ours} and contype in ('f', 'c')""")
    sql(";".join(drop for (drop,) in drops))
    sql("""drop type memdb.filter; alter table memdb.entries drop constraint entries_pkey, alter id drop default,
           alter text drop not null; alter table memdb.collections alter created_at drop default""")
    assert psql(url, memdb_command("doctor", "--sql", "--url", url).out).stderr == ""
    assert (complaints(url), schema_of(url)) == ("", before)


def test_a_transaction_that_has_long_held_a_lock_is_named(db, url, thresholds):
    db.texts().add(keyed(a="a"))
    with psycopg.connect(url, application_name="forgotten") as connection:
        connection.execute("delete from memdb.entries")
        assert complaints(url) == ""
        thresholds(long_seconds=0)
        found = complaints(url)
        assert "'forgotten'" in found and f"pg_terminate_backend({connection.info.backend_pid})" in found


def test_under_a_publication_the_remedy_says_what_subscribers_need(db, url, sql, thresholds):
    thresholds(index_from_rows=5)
    sql("create publication everything for all tables")
    db.texts().add(numbered(5))
    assert "REFRESH PUBLICATION" in complaints(url)
