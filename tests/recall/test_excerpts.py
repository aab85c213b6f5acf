"""Long texts and long queries."""

import pytest

from memdb.recall.tokens import count_tokens

SUBJECTS = ["the garden", "the budget", "our holiday", "the new office", "the choir", "a podcast", "the fence"]


def filler(sentences):
    return " ".join(f"On day {n} we talked for a while about {SUBJECTS[n % 7]}." for n in range(sentences))


def test_the_end_of_a_long_message_is_found_by_meaning(user):
    user.messages().add(f"{filler(25)} By the way, my daughter is allergic to penicillin")
    [hit] = user.recall("Which antibiotic can't my kid take?", max_tokens=120).hits
    assert hit.text.endswith("allergic to penicillin") and "penicillin" in hit.excerpt


@pytest.mark.parametrize("kind", ["messages", "texts"])
@pytest.mark.parametrize("budget", [60, 200])
@pytest.mark.parametrize(("before", "after"), [(0, 90), (45, 45), (90, 0)])
def test_a_text_over_the_budget_gives_the_part_that_matches(user, kind, budget, before, after):
    getattr(user, kind)(embedder=None).add(f"{filler(before)} The boiler's reset code is 4471. {filler(after)}")
    text = user.recall("boiler reset code", max_tokens=budget).text
    assert "The boiler's reset code is 4471." in text and count_tokens(text) <= budget
    assert (" … " in text, text.endswith(" …")) == (before > 0, after > 0)


def test_a_text_with_no_full_stops_is_cut_between_words(user):
    user.texts(embedder=None).add("lorem ipsum " * 2000 + "zebrafinch 4471 " + "dolor amet " * 2000)
    words = set(user.recall("zebrafinch", max_tokens=60).hits[0].text.split())
    assert words == {"…", "lorem", "ipsum", "zebrafinch", "4471", "dolor", "amet"}


def test_room_that_is_left_makes_an_excerpt_longer_and_then_whole(user):
    whole = f"{filler(30)} The boiler's reset code is 4471. {filler(30)}"
    user.texts(embedder=None).add(whole)
    short, longer, full = (user.recall("boiler code", max_tokens=n).hits[0].text for n in (100, 500, 2000))
    assert len(short) > 200 and len(longer) > 4 * len(short) and full == whole


@pytest.mark.parametrize("form", ["{} Where do I live?", "Where do I live? {}", "{}\n\nwhere do I live"])
def test_a_long_querys_end_counts_as_much_as_its_start(user, form):
    user.facts().remember("Lives in Lisbon")
    report = " ".join(f"Revenue in region {n} rose by {n % 9} percent over the quarter." for n in range(30))
    assert "Lives in Lisbon" in user.recall(form.format(report)).text


@pytest.mark.parametrize(("sentences", "request_"), [(5, "Where do I live?"), (12, "Tell me where I live.")])
def test_a_request_after_a_short_paste_counts(user, sentences, request_):
    user.facts().remember("Lives in Lisbon")
    report = " ".join(f"Revenue in region {n} rose by {n % 9} percent over the quarter." for n in range(sentences))
    assert "Lives in Lisbon" in user.recall(f"{report} {request_}").text


@pytest.mark.parametrize("query", ["hello", "boiler code"])
def test_a_long_pinned_fact_is_cut_only_to_half_of_the_budget(user, query):
    rules = f"{filler(20)} Never mention the war."
    user.facts().remember(rules, pinned=True)
    user.texts(embedder=None).add(f"The boiler's code is 4471. {filler(200)}")
    assert user.recall(query).hits[0].text == rules
    cut = user.recall(query, max_tokens=200, count_tokens=lambda text: len(text.split())).text.split("\n\n")[0]
    assert 90 < len(cut.split()) <= 100
