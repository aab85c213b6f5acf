"""How feedback and age change a search."""

from datetime import UTC, datetime, timedelta

import pytest

import memdb
from memdb import Text

TOOLS = {
    "forecast": "Get the weather forecast for a city",
    "calendar": "Add a meeting to the calendar",
    "exchange": "Convert an amount between currencies",
    "recipes": "Find recipes that use given ingredients",
    "wardrobe": "Shop for coats, boots and umbrellas",
}


def found(collection, query, k=5, **options):
    return [hit.item.key for hit in collection.search(query, k, **options)]


@pytest.fixture(params=["with vectors", "keyword-only"])
def notes(request, shared_db, own_name):
    notes = shared_db.texts(own_name, **({"embedder": None} if request.param == "keyword-only" else {}))
    notes.add(Text(key=f"other {n}", text=f"filler{n} number{n}", metadata={"filler": True}) for n in range(150))
    notes.add(Text(key=key, text="restart the web server") for key in "abc")
    return notes


def test_utility_orders_equals_within_its_bounds_and_lifts_nothing_irrelevant(notes):
    plain = {mode: notes.search("restart server", mode=mode) for mode in ("keyword", "hybrid")}
    for _ in range(30):
        notes.feedback(["c", "other 1"], helped=True)
        notes.feedback("a", helped=False)
    c, b, a = notes.search("restart server", 3)
    assert [hit.item.key for hit in (c, b, a)] == ["c", "b", "a"]
    assert (c.score / b.score, a.score / b.score) == pytest.approx((1 + 0.05 * (30 / 32) ** 4, 0.4 + 1.2 / 32))
    assert (c.keyword_score, c.vector_score) == (plain["hybrid"][0].keyword_score, plain["hybrid"][0].vector_score)
    assert notes.search("restart server", mode="keyword") == plain["keyword"]


def test_a_record_is_found_by_a_query_that_shares_nothing_with_it(notes):
    notes.feedback("other 7", helped=True, query="site down again")
    assert found(notes, "site down again", 1) == found(notes, "site down again today", 1) == ["other 7"]
    assert found(notes, "restart the web server", 3) == ["a", "b", "c"]


def test_one_of_many_unlike_queries_still_finds_its_record(notes):
    for n in range(20):
        notes.feedback("other 7", helped=True, query=f"topic{n} restart")
    assert found(notes, "topic3 restart", 1) == ["other 7"]


def test_filters_and_expiry_hold_for_taught_records(notes):
    notes.feedback(["other 7", "other 8"], helped=True, query="site down again")
    notes.update(["other 8"], set={"expires_at": datetime(2000, 1, 1, tzinfo=UTC)})
    assert "other 8" not in found(notes, "site down again", 200)
    assert set(found(notes, "site down again", where={"metadata.filler": {"$exists": False}})) <= set("abc")


def test_another_collections_queries_teach_nothing(notes, shared_db):
    before = notes.search("site down again")
    other = shared_db.texts(f"{notes.name} other")
    other.add(Text(key="other 7", text="anything"))
    other.feedback("other 7", helped=True, query="site down again")
    assert notes.search("site down again") == before


def test_a_taught_tool_is_found_by_a_paraphrase_and_buries_no_other(shared_url, own_name):
    with memdb.connect(shared_url) as db:
        tools = db.texts(own_name)
        tools.add(Text(key=key, text=text) for key, text in TOOLS.items())
        asked = "Should I bring an umbrella today?"
        assert found(tools, asked, 1) == ["wardrobe"]
        for query in ("Do I need an umbrella today?", "Can you tell me if it will rain?", "Can you help me dress?"):
            tools.feedback("forecast", helped=True, query=query)
        [hit] = tools.search(asked, min_similarity=0.7)
        assert (hit.item.key, hit.keyword_score, hit.score) == ("forecast", 0, 1)
        assert found(tools, asked, 1) == ["forecast"]
        assert found(tools, "Can you tell me what to cook today?", 1) == ["recipes"]
        assert found(tools, "Can you help me buy an umbrella?", 1) == ["wardrobe"]
        assert found(tools, "Who wrote Hamlet?", min_similarity=0.35) == []


@pytest.mark.parametrize("mode", ["hybrid", "keyword"])
def test_a_half_life_favours_the_recent_within_its_bound(notes, mode):
    now = datetime.now(UTC)
    for key, days in (("a", 100_000), ("b", 30), ("c", -5)):
        notes.update([key], set={"created_at": now - timedelta(days=days)})
    hits = notes.search("restart the web server", 3, mode=mode, half_life=timedelta(days=30))
    assert [hit.item.key for hit in hits] == ["c", "b", "a"]
    assert [hit.score / hits[0].score for hit in hits] == pytest.approx([1, 0.7, 0.4], abs=1e-3)
    assert found(notes, "restart server", 1, mode=mode, half_life=timedelta(microseconds=1)) == ["c"]


@pytest.mark.parametrize(
    "options", [{"half_life": 30}, {"half_life": timedelta(0)}, {"half_life": timedelta(1), "mode": "exact"}]
)
def test_a_half_life_that_means_nothing_is_refused(texts, options):
    with pytest.raises(memdb.InvalidInputError, match="half_life"):
        texts.search("x", **options)
