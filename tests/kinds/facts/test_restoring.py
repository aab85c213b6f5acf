"""Facts and their histories through an export, and through the upgrade from revision 0006."""

import io
import json
import uuid
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import memdb
from memdb import Fact
from memdb.engine.kind import text_hash
from memdb.kinds.facts.identity import sameness
from memdb.testing import ScriptedLLM
from tests.support.audit import faults
from tests.support.databases import run_sql

JAN, MAR, JUN, SEP = (datetime(2025, month, 1, tzinfo=UTC) for month in (1, 3, 6, 9))
TOPICS = ["home", "Home ", "work", None]
STEPS = st.tuples(
    st.sampled_from(["remember"] * 4 + ["expire", "correct", "replace", "retract"]),
    st.sampled_from(["Berlin", "berlin", "Lisbon", "Oslo"]),
    st.sampled_from(TOPICS),
    st.sampled_from([JAN, MAR, JUN, SEP]),
    st.sampled_from([None, None, timedelta(days=1), timedelta(microseconds=1)]),
    st.sampled_from([{}, {}, {"n": 1}]),
)


def exported(facts):
    facts.export(file := io.StringIO())
    return [json.loads(line) for line in file.getvalue().splitlines()]


def everything(facts, url):
    histories = [[fact.model_dump() for fact in facts.history(topic)] for topic in ("home", "work")]
    view = """select key, text, topic, metadata, created_at, replaced_at, expires_at from memdb_report.past_facts
              where collection = %s order by 1, 5, 6, 2"""
    return histories, [fact.model_dump() for fact in facts.scan()], run_sql(url, view, [facts.name])


@settings(max_examples=25)
@given(st.lists(STEPS, min_size=5, max_size=14))
def test_any_history_is_in_order_and_is_restored_as_it_was(shared_db, shared_url, steps):
    facts, copy = (shared_db.facts(uuid.uuid4().hex, embedder=None) for _ in range(2))
    for verb, text, topic, at, ttl, metadata in steps:
        current = next(facts.scan(order_by="created_at"), None)
        if verb == "remember" or current is None:
            facts.remember(text, topic=topic, at=at, ttl=ttl, metadata=metadata)
        elif verb == "expire":
            facts.update([current.key], set={"expires_at": JAN})
        elif verb == "correct":
            facts.add(Fact(key=current.key, text=text, topic=topic, created_at=at))
        else:
            changes = [{"fact": 1, "text": text, "topic": topic}] if verb == "replace" else [1]
            facts.extract(memdb.Message(text="News", created_at=at), llm=ScriptedLLM(json.dumps({verb: changes})))
    stored = everything(facts, shared_url)
    for history in stored[0]:
        times = [time for fact in history for time in (fact["created_at"], fact["replaced_at"]) if time]
        assert times == sorted(times)
    lines = exported(facts)
    for _ in range(2):
        copy.restore(lines)
        assert everything(copy, shared_url) == stored


def test_a_restored_fact_that_merges_into_a_stored_one_keeps_its_feedback(shared_db, own_name):
    source, target = (shared_db.scope(own_name).facts(name) for name in ("source", "target"))
    first, twin = source.remember("Likes tea").key, target.remember("Likes tea").key
    source.feedback(first, helped=True, query="favourite drink")
    target.feedback(twin, helped=False)
    for _ in range(2):
        target.restore(exported(source))
        assert target.usage(twin) == memdb.Usage(helped=1, failed=1, utility=0.5, queries=["favourite drink"])


def test_an_export_in_format_2_opens_whole(shared_url, own_name):
    large = {"a": "x" * 600_000, "b": "x" * 600_000}
    oslo = {"key": "o", "text": "Oslo", "topic": "Home", "created_at": JAN.isoformat(), "metadata": large}

    def line(text, topic, at, **reserved):
        vector = {"float16": "ADwAAA==", "text_hash": text_hash(text).hex()}
        fields = {"key": text, "text": text, "topic": topic, "metadata": large, "created_at": at.isoformat()}
        return fields | {"_memdb": {"vector": vector, "confirmed_at": at.isoformat()} | reserved}

    header = {"kind": "facts", "name": "default", "language": "english", "analyzer": 2, "dimensions": 2}
    lines = [
        line("Berlin", "Home", JUN, format=2, collection=header, history=[oslo]),
        line("Lisbon", "home", MAR, records=2),
    ]
    with memdb.connect(shared_url) as db:
        facts = db.facts(own_name)
        facts.restore(lines)
        assert [(fact.text, fact.replaced_at, fact.metadata) for fact in facts.history("home")] == [
            ("Oslo", MAR, large),
            ("Lisbon", JUN, large),
            ("Berlin", None, large),
        ]
        assert [hit.item.text for hit in facts.search("", mode="vector", vector=[1, 0])] == ["Berlin"]


def store_in_revision_0006(connection, text, topic, at, stated, vector):
    connection.execute(
        """with entry as (
             insert into memdb.entries (collection_id, key, text, text_hash, lexemes, length, metadata, created_at,
                                        updated_at, analyzer_version)
             select collection_id, %(text)s, %(text)s, memdb.text_hash(%(text)s), lexemes, memdb.token_count(lexemes),
               '{}', %(at)s, %(at)s, 2
             from memdb.anchors, memdb.lexemes(language, 2, %(text)s) lexemes returning *
           ), fact as (
             insert into memdb.facts select collection_id, id, %(topic)s, '[]', %(same)s, true, %(stated)s from entry)
           insert into memdb.embeddings select collection_id, v.id, entry.id, text_hash, %(vector)s::real[]::halfvec
           from entry join memdb.vector_sets v using (collection_id)""",
        {"text": text, "topic": topic, "at": at, "stated": stated, "same": sameness(text), "vector": vector},
    )


@pytest.mark.plain(reason="it fills the tables with SQL that Citus refuses")
def test_the_upgrade_joins_topics_loses_no_fact_and_keeps_the_vectors(create_database, embedder):
    url, future = create_database(), datetime(2900, 1, 1, tzinfo=UTC)
    stored = [
        ("Berlin", "Straße Ä", JAN, SEP),
        ("Lisbon", " STRASSE\u00a0 a\u0308", JUN, JUN),
        ("Baker", "work", future, future),
        ("Likes tea", None, JAN, JAN),
    ]
    with memdb.connect(url, embedder=embedder) as db, psycopg.connect(url, autocommit=True) as connection:
        db.migrate("0006")
        connection.execute(
            """insert into memdb.collections (kind, name, language, analyzer_version)
               values ('facts', 'default', 'english', 2);
               insert into memdb.vector_sets (collection_id, embedder, loadable, dimensions, state)
               select id, 'words', false, 32, 'active' from memdb.collections"""
        )
        for fact in stored:
            store_in_revision_0006(connection, *fact, embedder.embed_query(fact[0]).tolist())
        for text, topic in [("Oslo", stored[1][1]), ("Cook", "work"), ("Poet", "work")]:
            connection.execute(
                """insert into memdb.past_facts
                   select id, %s, %s, (select count(*) from memdb.past_facts), %s, %s, %s, '{}', '[]'
                   from memdb.collections""",
                [topic, MAR, text, text, sameness(text)],
            )
        db.migrate()
        facts = db.facts()
        assert [(fact.text, fact.created_at, fact.replaced_at) for fact in facts.history("strasse ä")] == [
            ("Berlin", JAN, MAR),
            ("Oslo", MAR, JUN),
            ("Lisbon", JUN, SEP),
            ("Berlin", SEP, None),
        ]
        for text in ("Berlin", "Baker", "Likes tea"):
            best = facts.search(text, mode="vector")[0]
            assert (best.item.text, best.vector_score) == (text, pytest.approx(1, abs=0.01))
        assert [hit.item.text for hit in facts.search("work", mode="keyword")] == ["Baker"]
        assert (facts.get("Berlin").updated_at, embedder.embedded, faults(url)) == (JAN, [], {})
        facts.remember("Judge", topic="Work")
        assert [fact.text for fact in facts.history("work")] == ["Cook", "Poet", "Baker", "Judge"]

        db.migrate("0006", confirm=lambda lost: None)
        assert run_sql(url, "select text from memdb_report.facts order by 1") == [
            ("Berlin",),
            ("Judge",),
            ("Likes tea",),
        ]
        assert run_sql(url, "select count(*) from memdb_report.past_facts") == [(6,)]
        db.migrate()
        assert faults(url) == {}
