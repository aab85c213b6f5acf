"""`page`, and what `scan` reads for each page."""

import random
from datetime import UTC, datetime

import pytest

from memdb import InvalidInputError, Text
from memdb.engine.filters import compile_filter
from memdb.engine.paging import Listing, ordering
from tests.support.samples import keys, numbered

TIE = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("where", [None, {"metadata.kept": True}])
@pytest.mark.parametrize("order", ["key", "created_at", "-created_at", "updated_at", "-updated_at"])
def test_no_unchanged_record_is_skipped_or_repeated_while_others_write(texts, order, where):
    chance = random.Random(0)

    def text(number):
        return Text(key=f"k{number:03}", text="word", created_at=TIE, metadata={"kept": number % 2 == 0})

    texts.add(map(text, chance.sample(range(40), 40)))
    seen, after = [], None
    while (page := texts.page(where, order_by=order, limit=7, after=after)).after:
        seen, after = seen + page.items, page.after
        texts.delete([page.items[-1].key] if not page.items[-1].metadata["kept"] else ["k001"])
        texts.add(text(2 * chance.randrange(30) + 1))
    kept = [record for record in seen + page.items if record.metadata["kept"]]
    assert sorted(keys(kept)) == [f"k{n:03}" for n in range(0, 40, 2)]
    field = order.removeprefix("-")
    values = [getattr(record, field) for record in kept]
    assert values == sorted(values, reverse=order.startswith("-"))


async def test_the_last_page_has_no_cursor_even_if_it_is_full(texts):
    assert vars(texts.page()) == {"items": [], "after": None}
    texts.add(numbered(4))
    first = await texts.apage(limit=2)
    assert vars(await texts.apage(limit=2, after=first.after)) == {"items": numbered(2, 2), "after": None}


def test_a_damaged_or_foreign_cursor_is_refused(shared_db, texts, own_name):
    texts.add(numbered(5))
    where = {"metadata.n": {"$in": {1, 2, 3}}, "key": {"$ne": "x"}}
    after = texts.page(where, limit=1).after
    assert keys(texts.page(dict(reversed(where.items())), limit=1, after=after).items) == ["k00002"]
    for refused in (
        lambda: texts.page(after=after),
        lambda: texts.page(where, order_by="created_at", after=after),
        lambda: shared_db.scope("other").texts(own_name).page(where, after=after),
        *(
            lambda bad=bad: texts.page(where, after=bad)
            for bad in ("", "é", 7, after[:-4], after.swapcase(), after + "!")
        ),
    ):
        with pytest.raises(InvalidInputError, match="after is damaged"):
            refused()


def test_a_page_of_a_scan_is_bounded_in_bytes_when_long_texts_follow_short_ones(shared_db, own_name):
    texts = shared_db.texts(own_name, embedder=None)
    texts.add([*numbered(150), *(Text(key=f"long{n:02}", text=" " * 2**20) for n in range(12))])
    pages = list(Listing(texts.kind, texts._ref.address, ordering("key")).pages(texts._provider.read))
    assert [row[0] for page in pages for row in page] == keys(numbered(150)) + [f"long{n:02}" for n in range(12)]
    assert max(sum(len(row[1]) for row in page) for page in pages) <= 5 * 2**20


def test_a_scan_that_few_records_pass_reads_few(db):
    texts = db.texts(embedder=None)
    texts.add(Text(key=f"k{n:04}", text="", metadata={"group": n % 300}) for n in range(3000))
    listing = Listing(
        texts.kind, texts._ref.address, ordering("key"), compile_filter(texts.kind, {"metadata.group": 7})
    )
    read = "select sum(idx_tup_fetch + seq_tup_read) from pg_stat_xact_user_tables where relname ~ '^entries'"
    with texts._provider.snapshot() as connection:
        [(before,)] = connection.rows(read, collection=texts._ref.refresh().id)
        [page] = listing.pages(lambda operation: operation(connection))
        assert 0 < connection.rows(read, collection=texts._ref.refresh().id)[0][0] - before < 300
    assert [row[0] for row in page] == [f"k{n:04}" for n in range(7, 3000, 300)]
