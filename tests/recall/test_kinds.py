"""What each kind prints, pinned facts, filters, and explanations."""

import pytest

import memdb
from memdb import Experience, Message, Skill, Text
from memdb.connections.drivers import PsycopgConnection
from memdb.recall.tokens import count_tokens


def test_an_experience_says_why_it_scored_low_and_how_often_it_failed(user):
    score = {"val": 2, "reason": "The audit trail was lost"}
    exp = Experience(req="Purge old orders", resp="truncate orders", exp_type="failure", metric={"score": score})
    user.experiences().add(exp)
    for helped in (False, False, True):
        user.experiences().feedback(str(exp.uuid), helped=helped)
    assert user.recall("purge old orders").text.splitlines()[2:] == [
        "- (failure, scored 2/10, failed 2 of 3 times when used again) Purge old orders",
        "  | Reason for the score: The audit trail was lost",
        "  | Answer: truncate orders",
    ]


def test_a_skill_gives_its_parameters_and_its_file(user, tmp_path):
    def forecast(city: str, days: int = 3):
        """Tell the weather."""

    (tmp_path / "SKILL.md").write_text("---\nname: deploy\ndescription: Deploy the site\n---\nRun make publish.")
    user.skills().add(Skill.from_function(forecast))
    user.skills().add_folder(tmp_path)
    assert user.recall("weather").hits[0].text.endswith("\nParameters: city (string), days (integer, optional)")
    assert user.recall("deploy the site").hits[0].text.endswith(f"\nFile: {tmp_path / 'SKILL.md'}\nRun make publish.")


@pytest.mark.parametrize("query", ["Derive the quadratic formula", "Which bike do I ride?", ""])
def test_pinned_facts_come_first_whatever_the_query(user, query):
    user.messages().add("I ride a Brompton bike")
    user.facts().remember("Is vegan", pinned=True)
    assert user.recall(query).text.startswith("## Pinned facts\n- Is vegan")
    assert user.recall(query).text.count("vegan") == 1


def test_pinned_facts_take_at_most_half_of_the_budget_and_the_related_one_is_among_them(user):
    user.facts().remember("Rides a folding bike", pinned=True)
    user.facts().add(memdb.Fact(text=f"Owns stamp number {n} of the series", pinned=True) for n in range(30))
    user.messages().add("My bike is a Brompton")
    pinned, rest = user.recall("Which bike do I ride?", max_tokens=200).text.split("\n\n")
    assert 80 < count_tokens(pinned) <= 100 and "folding bike" in pinned and "Brompton" in rest


def test_a_filter_applies_where_its_fields_exist_and_other_collections_give_nothing(user):
    user.messages().add([Message(text=f"apple {n}", session=n, metadata={"team": n}) for n in "ab"])
    user.texts().add([Text(text=f"apple {n}", metadata={"team": n}) for n in "ab"])
    user.facts().remember("Likes pears", pinned=True, metadata={"team": "b"})

    def recalled(where):
        return sorted(hit.text for hit in user.recall("apple", where=where).hits)

    assert recalled({"metadata.team": "a"}) == ["apple a", "user: apple a"]
    assert recalled({"metadata.team": "b"}) == ["Likes pears", "apple b", "user: apple b"]
    assert recalled({"session": {"$ne": "a"}}) == ["user: apple b"]
    assert recalled({"tag": "only experiences have one"}) == []
    for wrong in ({"sesion": "a"}, {"session": {"$like": "a"}}):
        with pytest.raises(memdb.InvalidInputError, match=r"sesion|\$like"):
            recalled(wrong)


def test_each_candidate_has_its_signals_and_a_reason(user):
    user.texts().add(["Apples are red", "apples are red.", "Taxes are due in April"])
    found = user.recall("red apples")
    [hit] = found.hits
    assert sum(hit.signals.values()) == pytest.approx(hit.score) and set(hit.signals) == {"words", "meaning"}
    assert [other.reason == "it repeats another hit" for other in found.left_out] == [True, False]
    inside, outside = found.explain().split("\n\nLeft out:\n")
    assert hit.text in inside and hit.reason in inside and "meaning 0." in inside and "Taxes are due" in outside
    assert "budget has no room" in user.recall("red apples", max_tokens=5).explain()


@pytest.mark.plain(reason="on Citus each search is a statement of its own")
@pytest.mark.parametrize("collections", [None, ["messages", "facts", "texts", "experiences", "skills", "knowledge"]])
def test_a_recall_over_every_kind_takes_two_round_trips(user, collections, monkeypatch):
    user.messages().add(["apple", {"role": "tool", "content": "apple"}])
    user.facts().remember("Likes apples", pinned=True)
    user.texts().add("apple")
    user.experiences().add(Experience(req="apple", resp=""))
    user.skills().add(Skill(name="apple", desc="apple"))
    user.knowledge().add_text("a.md", "apple")
    sent, rows = [], PsycopgConnection.rows
    monkeypatch.setattr(
        PsycopgConnection, "rows", lambda self, sql, **given: sent.append(sql) or rows(self, sql, **given)
    )
    assert len(user.recall("apple", collections=collections, session="other").hits) == 7
    assert len(sent) == 2
