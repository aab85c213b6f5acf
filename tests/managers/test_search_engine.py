import asyncio

import pytest

import memdb

TEXTS = {"leave.md": "# Sick\n\nIt is paid.\n\n# Parental\n\nParental leave is long.", "pay": "Pay is monthly."}


@pytest.fixture
def engine(db):
    engine = memdb.SearchEngine("shop", db=db)
    engine.update(TEXTS)
    return engine


def test_updates_are_live_and_fetched_by_source(engine):
    assert (
        engine.fetch_data("parental leave")["leave.md"] == "Sick\n\nIt is paid.\n\nParental\n\nParental leave is long."
    )
    asyncio.run(engine.aupdate({"pay": "Pay is weekly."}))
    assert asyncio.run(engine.afetch_data("pay is weekly", 1)) == {"pay": "Pay is weekly."}
    with pytest.raises(memdb.InvalidInputError, match="text of 'bad'"):
        engine.update({"good": "Text.", "bad": None})
    assert engine.knowledge.sources() == ["leave.md", "pay"]


def test_a_role_gets_a_cited_answer_or_a_list(db, engine):
    store = memdb.SearchEngine("shop", db=db, llm=lambda prompt: "Monthly [1].")
    assert store
    assert asyncio.run(store.asearch("pay monthly", max_results=1, as_string=True)) == "Monthly [1].\n\n[1] pay"
    assert asyncio.run(store.asearch("pay monthly", max_results=1, as_string=False)) == [
        {"title": "pay", "link": "pay", "snippet": "Pay is monthly."}
    ]
    assert engine.search("pay monthly", 1).endswith("[1] pay\nPay is monthly.")
    assert memdb.SearchEngine("empty", db=db, llm=pytest.fail).search("pay").startswith("No passage")


def test_ranking_and_summary_can_each_be_replaced(db, engine):
    class Steps:
        def rank_results(self, results):
            return sorted(results, key=lambda hit: hit.item.heading)

        def summarize_results(self, results):
            return "|".join(hit.item.heading for hit in results)

    async def count(query, hits):
        return f"{len(hits)} for {query}"

    assert memdb.SearchEngine("shop", db=db, ranking=Steps(), summary=Steps()).search("sick") == "|Parental|Sick"
    assert memdb.SearchEngine("shop", db=db, summary=count).search("pay") == "3 for pay"
    engine.ranking = lambda query, hits: [hit for hit in hits if hit.item.source == "pay"]
    assert engine.fetch_data("parental leave") == {"pay": "Pay is monthly."}
    engine.ranking = lambda query, hits: hits.sort(key=str)
    with pytest.raises(memdb.InvalidInputError, match="must return a list"):
        engine.search("pay")
    with pytest.raises(memdb.InvalidInputError, match="summary must be a function"):
        memdb.SearchEngine(summary="short")
