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
