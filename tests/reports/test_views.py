"""Schema memdb_report, as an analyst's own SQL sees it."""

import random
import re
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest
from psycopg.rows import dict_row

import memdb
from memdb import Experience, Metric, Node, Passage, Score, Skill, Text, Trajectory
from tests.support.databases import run_sql

DOCS = Path(__file__).parents[2] / "docs"
MONDAY, LATE, NEXT_WEEK = (datetime(2026, 3, day, hour, tzinfo=UTC) for day, hour in [(2, 1), (2, 23), (9, 12)])
WORDS = [f"word{number}" for number in range(60)]

# Released columns never change: this may only grow, at the end of a view.
PROMISED = {
    "collections": "collection text, kind text, count int8, language text, embedder text, dimensions int4, "
    "oldest_at timestamptz, newest_at timestamptz, scope _text",
    "experiences": "collection text, key text, req text, resp text, tag text, exp_type text, entry_type text, "
    "score int8, score_reason text, time_cost float8, money_cost float8, plan text, action text, observation text, "
    "reward numeric, metadata jsonb, created_at timestamptz, day date, "
    "updated_at timestamptz, expires_at timestamptz, scope _text",
    "lessons": "collection text, key text, applies_when text, advice text, tag text, sources jsonb, helped int8, "
    "failed int8, utility float8, keeps_failing bool, created_at timestamptz, updated_at timestamptz, scope _text",
    "experience_stats": "collection text, tag text, day date, count int8, successes int8, failures int8, "
    "insights int8, success_rate float8, scored int8, mean_score float8, timed int8, mean_time_cost float8, "
    "total_time_cost float8, priced int8, mean_money_cost float8, total_money_cost float8, scope _text",
    "skills": "collection text, name text, description text, parameters jsonb, entrypoint text, metadata jsonb, "
    "created_at timestamptz, key text, updated_at timestamptz, expires_at timestamptz, scope _text",
    "nodes": "collection text, key text, instruction text, content text, example jsonb, expected_type text, "
    "value float8, visits int8, mean_value float8, status text, metadata jsonb, created_at timestamptz, "
    "updated_at timestamptz, scope _text, priority float8, attempts int4",
    "usage": "collection text, kind text, key text, text text, helped int8, failed int8, utility float8, "
    "kept_queries int4, last_used_at timestamptz, created_at timestamptz, scope _text",
    "edges": "collection text, parent text, child text, scope _text",
    "documents": "collection text, source text, passages int8, characters int8, last_page int8, "
    "pages_without_text int4, is_file bool, content_hash text, metadata jsonb, created_at timestamptz, "
    "updated_at timestamptz, scope _text",
    "facts": "collection text, key text, text text, topic text, sources jsonb, metadata jsonb, created_at timestamptz, "
    "updated_at timestamptz, expires_at timestamptz, scope _text, pinned bool, entities jsonb",
    "learning": "collection text, kind text, session text, waiting int8, oldest_at timestamptz, state text, "
    "failures int4, failed_at timestamptz, error text, scope _text",
    "past_facts": "collection text, key text, text text, topic text, sources jsonb, metadata jsonb, "
    "created_at timestamptz, replaced_at timestamptz, expires_at timestamptz, scope _text",
    "texts": "collection text, key text, text text, metadata jsonb, created_at timestamptz, "
    "updated_at timestamptz, expires_at timestamptz, scope _text",
    "records": "collection text, key text, text text, fields jsonb, created_at timestamptz, "
    "updated_at timestamptz, expires_at timestamptz, scope _text",
    "messages": "collection text, key text, session text, turn int8, role text, speaker text, text text, "
    "payload jsonb, metadata jsonb, created_at timestamptz, "
    "updated_at timestamptz, expires_at timestamptz, scope _text",
    "passages": "collection text, key text, source text, page int8, heading text, text text, metadata jsonb, "
    "created_at timestamptz, updated_at timestamptz, scope _text",
}


def experience(req, tag, exp_type, created_at, metric=None, **fields):
    return Experience(req=req, resp="r", tag=tag, exp_type=exp_type, created_at=created_at, metric=metric, **fields)


@pytest.fixture(scope="module")
def filled(create_lasting_database, migrated):
    url = create_lasting_database(migrated)
    with memdb.connect(url, embedder=None) as db:
        good = Metric(time_cost=100, money_cost=0.1, score=Score(val=9, reason="right"))
        bad = Metric(time_cost=300, money_cost=0.2, score=Score(val=2))
        db.experiences("coder").add(
            [
                experience("slow join", "sql", "success", MONDAY, good, metadata={"model": "big"}),
                experience("slow disk", "sql", "failure", LATE, bad, metadata={"model": "small"}),
                experience("free", "sql", "success", LATE, Metric(money_cost=0), traj=Trajectory(plan="p", reward=3)),
                experience("lesson", "sql", "insight", LATE),
                experience("only a lesson", "", "insight", NEXT_WEEK, Metric(score=Score(val=7))),
            ]
        )
        db.skills("coder").add([Skill(name="ls", desc="List"), Skill(name="rm", desc="Remove", parameters={"a": 1})])
        space = db.search_space("puzzle")
        space.add([Node(key="root", instruction="start", status="done")])
        space.add([Node(key="a", content="left", example=[1]), Node(key="b", content="right")], parent="root")
        space.backpropagate("a", 1)
        space.backpropagate("a", 2)
        space.claim(keys=["b"], lease=3600)
        space.claim(keys=["a"], lease=0.001)
        handbook = db.knowledge("handbook")
        handbook.add_text("leave", "Parental leave is long.")
        handbook.add([Passage(key=f"p{n}", text="abc", source="direct", page=n, created_at=MONDAY) for n in (1, 4)])
        db.texts("empty").add([Text(key="a", text="a")], vectors=[[1, 2, 3]])
        db.texts("empty").clear()
        chance = random.Random(1)
        weights = [1 / rank for rank in range(1, len(WORDS) + 1)]
        texts = (" ".join(chance.choices(WORDS, weights, k=chance.randint(1, 12))) for _ in range(2000))
        db.texts("coder").add(Text(key=f"{'aB'[n % 2]}{n}", text=text) for n, text in enumerate(texts))
    return url


@pytest.fixture(scope="module")
def reporter(filled):
    """A read-only connection, far from UTC and with no search_path, of a role with no right on schema memdb."""
    role = f"reporter_{uuid.uuid4().hex}"
    run_sql(filled, f"create role {role}")
    run_sql(filled, memdb.grants_sql(reporter=role))
    options = f"-c role={role} -c timezone=Asia/Tokyo -c default_transaction_read_only=on -c search_path="
    with psycopg.connect(filled, autocommit=True, options=options) as connection:
        yield connection
    run_sql(filled, f"drop owned by {role}; drop role {role}")


@pytest.fixture
def rows(reporter):
    return lambda sql, *parameters: reporter.execute(sql, parameters or None).fetchall()


def test_the_views_have_the_promised_columns_and_each_a_comment(rows):
    found = rows("""
        select relname, string_agg(attname || ' ' || typname, ', ' order by attnum),
          bool_and(col_description(c.oid, attnum) is not null and obj_description(c.oid) is not null)
        from pg_class c join pg_attribute on attrelid = c.oid join pg_type t on t.oid = atttypid
        where relnamespace = 'memdb_report'::regnamespace group by 1""")
    assert {view: columns for view, columns, _ in found} == PROMISED
    assert [view for view, _, commented in found if not commented] == []


def test_the_docs_list_every_column():
    table = re.findall(r"^\| `(\w+)` \|[^|]+\| (.+) \|$", (DOCS / "reporting.md").read_text("utf-8"), re.MULTILINE)
    promised = {view: [column.split()[0] for column in columns.split(", ")] for view, columns in PROMISED.items()}
    assert {view: re.findall(r"\w+", columns) for view, columns in table} == promised


def test_collections_include_empty_ones(rows):
    assert rows("select * from memdb_report.collections where kind = 'experiences' or count = 0 order by 1") == [
        ("coder", "experiences", 5, "english", None, None, MONDAY, NEXT_WEEK, []),
        ("empty", "texts", 0, "english", None, 3, None, None, []),
    ]


def test_what_was_never_recorded_is_null(rows):
    columns = "req, score, score_reason, time_cost, money_cost, plan, action, reward"
    assert rows(f"select {columns} from memdb_report.experiences order by req") == [
        ("free", None, None, None, 0, "p", None, 3),
        ("lesson", None, None, None, None, None, None, None),
        ("only a lesson", 7, None, None, None, None, None, None),
        ("slow disk", 2, None, 300, 0.2, None, None, None),
        ("slow join", 9, "right", 100, 0.1, None, None, None),
    ]


def test_stats_go_by_utc_day_and_leave_insights_out_of_the_rate(rows):
    assert rows("select * from memdb_report.experience_stats order by day") == [
        ("coder", "sql", date(2026, 3, 2), 4, 2, 1, 1, 2 / 3, 2, 5.5, 2, 200, 400, 3, 0.1, 0.3, []),
        ("coder", "", date(2026, 3, 9), 1, 0, 0, 1, None, 1, 7, 0, None, None, 0, None, None, []),
    ]


def test_skills_nodes_and_edges(rows):
    assert rows("select collection, name, description, parameters from memdb_report.skills order by 2") == [
        ("coder", "ls", "List", None),
        ("coder", "rm", "Remove", {"a": 1}),
    ]
    assert rows("select key, example, value, visits, mean_value, status from memdb_report.nodes order by 1") == [
        ("a", [1], 3, 2, 1.5, "open"),
        ("b", None, 0, 0, None, "claimed"),
        ("root", None, 3, 2, 1.5, "done"),
    ]
    assert rows("select * from memdb_report.edges order by 3") == [
        ("puzzle", "root", "a", []),
        ("puzzle", "root", "b", []),
    ]


def test_documents_include_sources_whose_passages_were_added_directly(reporter):
    cursor = reporter.cursor(row_factory=dict_row)
    direct, leave = cursor.execute("select * from memdb_report.documents order by source").fetchall()
    assert list(direct.values()) == ["handbook", "direct", 2, 6, 4, None, None, None, None, MONDAY, None, []]
    assert list(leave.values())[:7] == ["handbook", "leave", 1, 23, None, 0, False]
    assert None not in list(leave.values())[7:]


@pytest.mark.parametrize(
    ("kind", "name", "query", "k"),
    [
        ("texts", "coder", "word0", 7),
        ("texts", "coder", "word3 word50 word3", 10_000),
        ("texts", "coder", " ".join(WORDS), 20),
        ("texts", "coder", "word9'); drop table x; -- & !word1:*", 5),
        ("experiences", "coder", "slowly joining", 5),
        ("skills", "coder", "remove", 5),
        ("search_space", "puzzle", "left start", 5),
        ("knowledge", "handbook", "parental", 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_search_gives_exactly_the_librarys_keyword_hits(filled, rows, kind, name, query, k):
    with memdb.connect(filled) as db:
        collection = getattr(db, kind)(name)
        hits = collection.search(query, k, mode="keyword")
    expected = [(collection.kind.key_of(hit.item), collection.kind.text_of(hit.item), hit.score) for hit in hits]
    assert expected
    assert rows("select key, text, score from memdb_report.search(%s, %s, %s, %s)", kind, name, query, k) == expected


@pytest.mark.parametrize("arguments", ["'nobody', 'word0'", "'empty', 'a'", "'coder', 'the'", "'coder', null"])
def test_search_finds_nothing_where_there_is_nothing(rows, arguments):
    assert rows(f"select * from memdb_report.search('texts', {arguments})") == []


@pytest.mark.parametrize(
    ("kind", "k", "message"),
    [
        ("text", 5, "Unknown kind 'text'. The kinds are: texts, experiences"),
        (None, 5, "Unknown kind NULL"),
        ("texts", 0, "limits are 1 and 10,000"),
        ("texts", 10_001, "limits are 1 and 10,000"),
        ("texts", None, "limits are 1 and 10,000"),
    ],
)
def test_search_names_a_bad_kind_or_k(rows, kind, k, message):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=message):
        rows("select * from memdb_report.search(%s, 'coder', 'word0', %s)", kind, k)


def test_search_is_closed_to_other_roles_and_the_tables_to_a_reporter(rows):
    assert rows("""select distinct prosecdef, has_function_privilege('public', oid, 'execute'), proconfig[1]
                   from pg_proc where pronamespace = 'memdb_report'::regnamespace""") == [
        (True, False, "search_path=pg_catalog, pg_temp")
    ]
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        rows("select * from memdb.entries")


def documented_queries():
    page = (DOCS / "reporting.md").read_text("utf-8").partition("## Useful queries")[2]
    return re.findall(r"```sql\n(.*?)```", page, re.DOTALL)


def test_the_documented_queries_give_the_right_answers(rows):
    assert [rows(query) for query in documented_queries()] == [
        [([], "coder", "sql", 1, Decimal("0.67")), ([], "coder", "", 0, None)],
        [(date(2026, 3, 2), 2, 5.5), (date(2026, 3, 9), 1, 7)],
        [("sql", pytest.approx(0.15))],
        [("big", 1, 9), ("small", 1, 2)],
        [("slow join", "success", 9), ("slow disk", "failure", 2)],
        [("a", 2, 1.5), ("b", 0, None)],
    ]


def test_the_documented_queries_never_mix_scopes(filled, db, sql, tmp_path):
    with memdb.connect(filled) as source:
        source.export(tmp_path / "all")
    db.restore(tmp_path / "all")
    before = [sql(query) for query in documented_queries()]
    db.scope("twin").restore(tmp_path / "all")
    assert [[row for row in sql(query) if row[0] != ["twin"]] for query in documented_queries()] == before
