"""Postings in blocks give the same hits as postings in rows, whoever writes."""

import random
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import sqlalchemy

import memdb
from memdb import Text
from tests.support.audit import contents, faults
from tests.support.waiting import lock_waiters, until

QUERIES = ["every", "w1 w7", "every w2 w30 w31", "own17", "w3 own150"]


def notes(numbers, edition=0):
    """All have "every", and a word of their own. The rest are common or rare, and repeat."""
    for n in numbers:
        chance = random.Random(f"{edition} {n}")
        words = [f"w{int(chance.paretovariate(0.6))}" for _ in range(chance.randint(1, 12))]
        yield Text(key=f"{n:04}", text=" ".join(["every", f"own{n}", *words]))


def ranking(texts):
    return [[(hit.item.key, round(hit.score, 9)) for hit in texts.search(q, 20, mode="keyword")] for q in QUERIES]


@pytest.fixture
def db(url, thresholds):
    thresholds(pack_from_rows=100, tokens_per_packing_step=10**12)
    with memdb.connect(url, embedder=None, lock_timeout=5) as database:
        yield database


@pytest.fixture
def layout(sql):
    """How many rows, retractions and packed postings there are."""
    return lambda: sql("""select count(*) filter (where length_per_tf > 0), count(*) filter (where length_per_tf < 0),
        coalesce(sum(packed), 0) from (select length_per_tf, 0 packed from memdb.postings union all
                                       select 0, cardinality(postings) from memdb.posting_blocks) p""")[0]


@pytest.fixture
def packed(db, layout):
    db.texts().add(notes(range(300)))
    assert layout()[:2] == (0, 0) and layout()[2] > 1500
    return db.texts()


def assert_as_rows(db, url):
    """The default collection ranks as one does that has the same records, and never had a block."""
    plain, records = db.texts("plain"), list(db.texts().scan())
    for start in range(0, len(records), 99):
        plain.add(records[start : start + 99])
    assert ranking(db.texts()) == ranking(plain)
    plain.drop()
    assert faults(url) == {}
    assert [finding.message for finding in db.doctor() if finding.status != "ok"] == []


def test_a_load_goes_straight_into_blocks(db, url, packed):
    assert_as_rows(db, url)


def test_a_later_load_merges_with_blocks_and_rows_and_replaces_records(db, url, packed, layout):
    packed.add(notes(range(300, 320)))
    assert layout()[0] > 0
    packed.add(notes(range(250, 1300), edition=1))
    assert layout()[0] < 100 and layout()[2] > 6000
    assert_as_rows(db, url)


def test_small_adds_pack_by_themselves(db, url, layout, thresholds):
    thresholds(tokens_per_packing_step=40)
    for start in range(0, 300, 10):
        db.texts().add(notes(range(start, start + 10)))
    rows, _, in_blocks = layout()
    assert 0 < rows < in_blocks / 7
    assert_as_rows(db, url)


def test_a_removed_record_leaves_no_word_in_a_block(db, url, packed, sql):
    packed.delete(["0017", "0018"])
    packed.add(Text(key="0019", text="every w1"))
    sql("delete from memdb.entries where key = '0020'")
    sql("update memdb.entries set text = 'w7' where key = '0021'")
    assert not any(f"own{n}," in row for n in range(17, 22) for row in contents(url)["posting_blocks"])
    assert any("own22," in row for row in contents(url)["posting_blocks"])
    assert_as_rows(db, url)
    packed.delete(where={"key": {"$gte": "0"}})
    assert contents(url)["posting_blocks"] == []


def test_a_load_is_searched_in_its_transaction_and_undone_with_it(db, url, packed):
    before = contents(url)
    with pytest.raises(KeyError), db.transaction() as tx:
        tx.texts().add(notes(range(200, 1300), edition=1))
        assert [hit.item.key for hit in tx.texts().search("own1299", mode="keyword")] == ["1299"]
        raise KeyError
    assert contents(url) == before


@pytest.mark.parametrize("outcome", ["commit", "rollback"])
def test_writers_do_not_wait_for_each_others_blocks(db, url, packed, layout, outcome):
    originals = list(notes(range(1, 300, 2)))
    with psycopg.connect(url) as other:
        other.execute("delete from memdb.entries where collection_id = 1 and key::int % 2 = 0")
        packed.delete([record.key for record in originals[:60]])
        # The same postings again, while those in the blocks are still only cancelled.
        packed.add(originals[:40])
        packed.optimize()
        assert layout()[1] > 0
        assert_as_rows(db, url)
        getattr(other, outcome)()
    assert_as_rows(db, url)
    until(lambda: packed.add(Text(key="next", text=f"x{random.random()}")) and layout()[1] == 0)
    packed.optimize()
    assert layout()[0] == 0
    assert_as_rows(db, url)


def test_packing_leaves_a_row_whose_twin_is_retracted(db, url, packed, layout, sql):
    [record] = notes([5])
    with psycopg.connect(url) as other:
        other.execute("select 1 from memdb.posting_blocks where (collection_id, lexeme) = (1, 'everi') for update")
        packed.delete([record.key])
        sql("select setval('memdb.entries_id_seq', 5)")
        packed.add(record)
    sql("select memdb.pack_postings(id, '', true) from memdb.collections")
    assert layout()[:2] == (1, 1)
    packed.optimize()
    assert (layout()[:2], faults(url)) == ((0, 0), {})


def test_an_older_snapshot_can_delete_from_a_block_that_has_changed(db, url, packed, layout):
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool)
    with engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection, connection.begin():
        earlier = db.using(connection).texts()
        assert earlier.count() == 300
        packed.delete([f"{n:04}" for n in range(0, 300, 2)])
        assert earlier.delete(["0017"]) == 1
        assert earlier.search("own17", mode="keyword") == []
    assert_as_rows(db, url)
    assert "own17," in str(contents(url))
    db.sweep()
    assert (layout()[1], "own17," in str(contents(url))) == (0, False)


def test_a_delete_finds_postings_that_were_packed_while_it_waited(db, url, packed, layout):
    packed.add(notes([300]))
    with psycopg.connect(url) as packer, ThreadPoolExecutor() as threads:
        packer.execute("select memdb.pack_postings(id, '', true) from memdb.collections")
        deleted = threads.submit(packed.delete, ["0300"])
        until(lambda: lock_waiters(url))
        packer.commit()
        assert deleted.result() == 1
    assert (layout()[:2], faults(url)) == ((0, 0), {})


@pytest.mark.plain(reason="a connection's own settings stay on the coordinator")
@pytest.mark.parametrize("bounded_by", ["server", "client"])
def test_a_load_that_could_outlast_the_statement_timeout_is_written_as_rows(url, layout, thresholds, bounded_by):
    thresholds(tokens_per_packing_step=10**12)
    long_texts = (Text(key=str(n), text=f"own{n}", metadata={"filler": "x" * 2000}) for n in range(1100))
    limited = sqlalchemy.make_url(url).update_query_dict({"options": "-cstatement_timeout=10s"})
    options = {"url": limited} if bounded_by == "server" else {"url": url, "statement_timeout": 10}
    with memdb.connect(**options, embedder=None) as db:
        db.texts().add(long_texts)
    assert (layout(), faults(url)) == ((1100, 0, 0), {})


def test_a_load_does_not_wait_for_a_delete_in_plain_sql(db, url, packed, layout):
    with psycopg.connect(url) as other:
        other.execute("delete from memdb.entries where key = '0017'")
        packed.add(notes(range(300, 1400)))
    assert layout()[0] > 5000
    assert_as_rows(db, url)


def test_a_load_that_writes_nothing_rewrites_no_block(db, sql):
    db.texts().add(notes(range(1100)))
    before = sql("select ctid::text from memdb.posting_blocks")
    assert db.texts().add(notes(range(1100)), on_conflict="skip") == 0
    assert sql("select ctid::text from memdb.posting_blocks") == before


def delete_overlapping(db, texts, keys):
    """Leaves retractions for most of the records."""
    with db.transaction() as tx:
        tx.texts().delete(keys[::50])
        texts.delete([key for n, key in enumerate(keys) if n % 50])


def test_retracted_postings_do_not_use_up_the_budget(db, layout):
    texts = db.texts()
    texts.add(Text(key=f"{n:04}", text="invoice") for n in range(7000))
    delete_overlapping(db, texts, [f"{n:04}" for n in range(3000)])
    assert layout()[1] > 2500
    assert [hit.item.key for hit in texts.search("invoice", 2)] == ["3000", "3001"]


def test_a_load_merges_with_blocks_that_are_wholly_retracted(db, url, packed, layout, sql):
    delete_overlapping(db, packed, [f"{n:04}" for n in range(300)])
    sql("select memdb.merge_counts(collection_id, array_agg(lexeme)) from memdb.counts group by collection_id")
    sql("update memdb.unmerged set not_before = 'infinity'")
    packed.add(notes(range(1100)))
    assert layout()[1] > 300
    packed.delete(where={"key": {"$gte": "0"}})
    db.sweep()
    assert layout() == (0, 0, 0)


def test_writers_leave_alone_the_retractions_that_they_cannot_apply(db, url, packed, sql):
    places = "select ctid::text from memdb.postings where length_per_tf < 0 order by 1"
    with psycopg.connect(url) as other:
        other.execute("select from memdb.posting_blocks where collection_id = 1 for update")
        packed.delete(["0017"])
        before = sql(places)
        sql("update memdb.unmerged set not_before = null")
        packed.add(Text(key="next", text="unrelated"))
        assert sql(places) == before != []
        assert sql("select not_before is not null from memdb.unmerged") == [(True,)]


def test_a_retraction_finds_a_posting_that_is_a_row_again(db, url, packed, sql):
    with psycopg.connect(url) as earlier:
        earlier.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        earlier.execute("select from memdb.entries")
        sql("""delete from memdb.posting_blocks; delete from memdb.counts;
               select memdb.index_as_rows(id, 0, 1000) from memdb.collections""")
        earlier.execute("delete from memdb.entries where key = '0017'")
    db.sweep()
    assert (faults(url), "own17," in str(contents(url))) == ({}, False)


def test_ids_too_high_to_pack_stay_rows(db, url, layout, sql):
    sql("select setval('memdb.entries_id_seq', (2 ^ 39)::bigint - 150)")
    db.texts().add(notes(range(300)))
    db.texts().delete(["0001", "0299"])
    db.texts().optimize()
    assert min(layout()[0], layout()[2]) > 500
    assert_as_rows(db, url)


def test_a_damaged_block_is_found_and_repaired(db, url, packed, sql):
    sql("update memdb.posting_blocks set postings = trim_array(postings, 1) where lexeme = 'everi'")
    assert [f.message for f in db.doctor() if f.status != "ok"] == [
        "The BM25 index of texts/default disagrees with its rows."
    ]
    packed.optimize()
    assert_as_rows(db, url)


@pytest.mark.plain(reason="a distributed database refuses the downgrade")
def test_a_downgrade_unpacks(db, url, packed):
    before = ranking(packed)
    db.migrate("0005")
    assert faults(url) == {}
    db.migrate()
    assert ranking(packed) == before


def test_what_the_first_release_stored_is_packed(released, create_database):
    url = create_database()
    released("db = memdb.connect(url, embedder=None); db.migrate(); texts = db.texts()", url=url)
    add = "texts.add([memdb.Text(key=key, text=text) for key, text in rows])"
    hits = "[[(hit.item.key, hit.score) for hit in texts.search(q, 20, mode='keyword')] for q in queries]"
    released(add, rows=[(note.key, note.text) for note in notes(range(3000))])
    before = released(hits, queries=QUERIES)
    size = "select pg_total_relation_size('memdb.postings') + pg_total_relation_size('memdb.posting_blocks')"

    with memdb.connect(url, embedder=None) as db, psycopg.connect(url, autocommit=True) as connection:
        db.migrate()
        [(as_rows,)] = connection.execute(size)
        db.texts().optimize()
        assert connection.execute(size).fetchone()[0] < as_rows / 2
        assert [
            [[hit.item.key, hit.score] for hit in db.texts().search(q, 20, mode="keyword")] for q in QUERIES
        ] == before
        assert faults(url) == {}


@pytest.mark.plain(reason="Citus refuses this insert")
@pytest.mark.parametrize("first", ["the load", "the insert"])
def test_an_insert_in_plain_sql_beside_a_load_is_indexed_once(db, url, packed, sql, first):
    insert = """insert into memdb.entries
                  (collection_id, key, text, text_hash, lexemes, length, analyzer_version, metadata, created_at)
                select collection_id, 'twin', text, text_hash, lexemes, length, analyzer_version, metadata, now()
                from memdb.entries where key = '0017'"""
    with psycopg.connect(url) as other, ThreadPoolExecutor() as threads:
        steps = [lambda: other.execute(insert), other.commit]
        if first == "the insert":
            steps.pop(0)()
        running = []

        def meanwhile(stage, done, total):
            if stage == "writing" and not running:
                running.append(threads.submit(lambda: [step() for step in steps]))
                until(lambda: running[0].done() or lock_waiters(url))

        packed.add(notes(range(300, 1400)), progress=meanwhile)
        running[0].result()
    assert packed.count() == 1401
    assert_as_rows(db, url)
