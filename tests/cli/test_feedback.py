import json
from datetime import UTC, datetime


def test_feedback_is_counted_shown_and_forgotten(run, notes):
    ran = run("feedback", "texts/notes", "dog", "disk", "--helped", "--query", "[red]noise")
    assert ran.out == "Counted a use that helped for 2 records of texts/notes.\n"
    assert run("feedback", "texts/notes", "dog", "--failed").status == 0
    shown = run("usage", "texts/notes", "dog").out
    assert "Helped 1, failed 1, utility 0.50." in shown and "[red]noise" in shown
    assert run("unlearn", "texts/notes", "dog").status == 1
    assert run("unlearn", "texts/notes", "--query", "[red]noise", "--yes").status == 0
    usage = json.loads(run("usage", "texts/notes", "dog", "--json").out)
    assert usage == {"helped": 1, "failed": 1, "utility": 0.5, "queries": []}


def test_feedback_needs_one_outcome_and_known_keys(run, notes):
    assert [run("feedback", "texts/notes", "dog", *flags).status for flags in ([], ["--helped", "--failed"])] == [2, 2]
    ran = run("feedback", "texts/notes", "dog", "cat", "--helped")
    assert (ran.status, "'cat'" in ran.err, notes.usage("dog").helped) == (1, True, 0)


def test_a_half_life_is_given_in_days(run, notes):
    def best(*options):
        return json.loads(run("search", "texts/notes", "slow", "--json", *options).out)[0]["item"]["key"]

    notes.update(["disk"], set={"created_at": datetime(2000, 1, 1, tzinfo=UTC)})
    assert (best(), best("--half-life", "30")) == ("disk", "join")
    assert [run("search", "texts/notes", "slow", "--half-life", days).status for days in ("0", "nan")] == [2, 2]
