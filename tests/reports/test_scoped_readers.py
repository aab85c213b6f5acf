"""A reporting role that is limited to some scopes."""

import psycopg
import pytest

import memdb
from tests.support.databases import run_sql
from tests.support.every_verb import RECORDS, key, records

SCOPES = [(), ("acme",), ("acme", "alice"), ("acme2",), ("other", "acme")]


@pytest.fixture
def reader(db, url, sql, create_role):
    for names in SCOPES:
        scope = db.scope(*names) if names else db
        for kind in RECORDS:
            scope.collection(kind).add(records(kind, range(2)))
        scope.search_space().link(key(0), key(1))
        scope.texts("names").add(f"secret of {names}")
    role, role_url = create_role(url, "it's")
    sql(memdb.grants_sql(reporter=role, scope=["acme"]))
    return role, role_url


def test_every_view_and_the_search_show_only_its_scopes(reader, sql, url, create_role):
    role, role_url = reader
    for (view,) in sql("select viewname from pg_views where schemaname = 'memdb_report'"):
        query = f"select distinct scope from memdb_report.{view} order by 1"
        everyone = [tuple(scope) for (scope,) in sql(query)]
        assert [tuple(scope) for (scope,) in run_sql(role_url, query)] == [s for s in everyone if s[:1] == ("acme",)]
    search = "select count(*) from memdb_report.search_scope(%s::text[], 'texts', 'names', 'secret')"
    assert [run_sql(role_url, search, [list(names)])[0][0] for names in SCOPES] == [0, 1, 1, 0, 0]
    assert run_sql(role_url, "select * from memdb_report.search('texts', 'names', 'secret')") == []
    with memdb.connect(role_url) as db:
        assert db.report(all_scopes=True).to_dict()["total"]["count"] == 4

    member, member_url = create_role(url)
    sql(f'grant "{role}" to {member}')
    assert run_sql(member_url, "select count(distinct scope) from memdb_report.texts") == [(2,)]
    sql(memdb.grants_sql(reporter=role, scope=["acme2"]) + memdb.grants_sql(reporter=role))
    assert run_sql(role_url, "select count(distinct scope) from memdb_report.texts") == [(3,)]


def test_a_function_in_its_query_is_shown_no_other_row(reader):
    with psycopg.connect(reader[1]) as connection:
        seen = []
        connection.add_notice_handler(lambda notice: seen.append(notice.message_primary))
        connection.execute("""create function pg_temp.show(value text) returns boolean language plpgsql cost 0.0001
                              as $$ begin raise notice '%', value; return true; end $$""")
        connection.execute("select from memdb_report.texts where pg_temp.show(text)")
    assert {text for text in seen if "secret" in text} == {"secret of ('acme',)", "secret of ('acme', 'alice')"}


def seen(url, role):
    """The first names of the scopes that the role sees."""
    with psycopg.connect(url) as connection:
        connection.execute(f'set role "{role}"')
        return {name for (name,) in connection.execute("select scope[1] from memdb_report.collections")}


EVERY_SCOPE = {None, "acme", "acme2", "other"}


def test_a_renamed_role_and_its_members_see_nothing_until_it_is_granted_again(reader, db, sql, url, create_role):
    role, (member, _), (everyone, _) = reader[0], create_role(url), create_role(url)
    sql(memdb.grants_sql(reporter=everyone))
    sql(f'grant "{role}", {everyone} to {member}')
    assert (seen(url, member), seen(url, everyone)) == ({"acme"}, EVERY_SCOPE)
    sql(f'alter role "{role}" rename to "{role}2"')
    assert (seen(url, f"{role}2"), seen(url, member)) == (set(), set())
    assert [f.status for f in db.doctor() if f"{role}2" in f.message] == ["warning"]
    sql(memdb.grants_sql(reporter=f"{role}2", scope=["other"]))
    assert (seen(url, f"{role}2"), seen(url, member)) == ({"other"}, {"other"})
    sql(f'alter role "{role}2" rename to "{role}"')


def test_a_name_that_passes_to_another_role_takes_no_scope_along(reader, sql, url, create_role):
    role, (everyone, _) = reader[0], create_role(url)
    sql(memdb.grants_sql(reporter=everyone))
    sql(f'drop owned by {everyone}; drop role {everyone}; alter role "{role}" rename to {everyone}')
    assert seen(url, everyone) == set()
    sql(f'create role "{role}"')
    sql(memdb.grants_sql(reporter=role, scope=["other"]))
    assert seen(url, role) == {"other"}


def test_a_role_whose_limits_are_deleted_sees_nothing(reader, sql, url):
    sql("delete from memdb.reader_scopes")
    assert seen(url, reader[0]) == set()
    sql(memdb.grants_sql(reporter=reader[0]))
    assert seen(url, reader[0]) == EVERY_SCOPE


def test_an_upgrade_keeps_what_reporters_saw_and_closes_the_limits_to_writers(create_database, create_role):
    url = create_database()
    (writer, writer_url), (limited, _), (everyone, _) = (create_role(url) for _ in range(3))
    with memdb.connect(url, embedder=None) as db:
        db.migrate("0004")
        # The rights that release 0.1.0 gave.
        run_sql(
            url,
            f"""grant usage on schema memdb to {writer};
                alter default privileges in schema memdb grant select, insert, update, delete on tables to {writer};
                grant select on all tables in schema memdb to {writer};
                grant usage on schema memdb_report to {limited}, {everyone};
                grant select on all tables in schema memdb_report to {limited}, {everyone}""",
        )
        db.migrate("0006")
        run_sql(url, f"insert into memdb.reader_scopes values ('{limited}', '{{acme}}'), ('renamed', '{{acme}}')")
        db.migrate()
        for name in ("acme", "other"):
            db.scope(name).texts().add("secret")
        assert (seen(url, limited), seen(url, everyone)) == ({"acme"}, {"acme", "other"})
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            run_sql(writer_url, "delete from memdb.reader_scopes")
        assert [f.message.split(",")[0] for f in db.doctor() if f.status != "ok"] == ["There is a limit for renamed"]

        run_sql(url, f"grant delete on memdb.reader_scopes to {writer}")
        [problem] = [finding for finding in db.doctor() if finding.is_problem]
        assert writer in problem.message
        run_sql(url, problem.sql)
        assert not any(finding.is_problem for finding in db.doctor())
