import pytest

from memdb import Text
from tests.support.databases import run_sql


@pytest.fixture
def scope(shared_db, own_name):
    scope = shared_db.scope(own_name)
    notes = scope.texts("notes", embedder=None)
    notes.add(Text(key=key, text=f"<b>{key}</b>") for key in ("good", "better", "bad", "mixed", "old", "new"))
    scope.texts("no feedback", embedder=None).add("not listed")
    notes.feedback(["good", "better", "mixed"], helped=True, query="a private question")
    notes.feedback("better", helped=True)
    notes.feedback(["bad", "mixed"], helped=False)
    return scope


def test_the_view_has_every_record(scope, shared_url, own_name):
    assert run_sql(
        shared_url,
        """select key, helped, failed, utility, kept_queries, last_used_at is null from memdb_report.usage
           where scope = array[%s] and key in ('better', 'old') order by 1""",
        [own_name],
    ) == [("better", 2, 0, 0.75, 1, False), ("old", 0, 0, 0.5, 0, True)]


def test_the_report_lists_the_most_useful_the_most_harmful_and_the_never_used(scope):
    report = scope.report()
    usage = report.to_dict()["usage"]
    lists = [[record["key"] for record in usage[name]] for name in ("most_useful", "most_harmful", "never_used")]
    assert (lists, usage["used"], usage["unused"]) == ([["better", "good"], ["bad"], ["old", "new"]], 4, 2)
    for shown in (report.to_text(), report.to_html()):
        assert "Most harmful" in shown and "2 of the 6 records" in shown and "private" not in shown
    assert "&lt;b&gt;bad" in report.to_html()


def test_a_collection_without_feedback_has_no_lists(scope):
    assert "Never used" not in scope.report("texts/no feedback").to_text()
