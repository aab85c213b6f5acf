"""An answer goes only to the call that it was for, and comes back as it was."""

import functools
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pytest

import memdb
from memdb import Experience, ExperienceManager, ExperiencePoolConfig, Metric, Score, exp_cache
from tests.managers.cache.test_decorator import Fixed


@pytest.fixture
def manager(shared_db, own_name):
    return ExperienceManager(ExperiencePoolConfig(collection_name=own_name, retrieval_type="bm25"), db=shared_db)


@pytest.fixture
def cache(manager):
    return functools.partial(exp_cache, manager=manager, scorer=Fixed())


@pytest.fixture
def prompts():
    return []


@pytest.fixture
def balance(prompts):
    def balance(user="nobody", *, req, **others):
        prompts.append(req)
        return f"answer {len(prompts)}"

    return balance


@dataclass
class Hidden:
    name: str = field(repr=False)


def test_other_arguments_get_neither_the_answer_nor_a_prompt_with_it(cache, balance, prompts):
    ask, large = cache(balance, tag="t"), np.zeros(5000)
    users = ["alice", "bob", 1, "1", True, [1], (1,), {1: 2}, {"1": 2}, Hidden("a"), Hidden("b"), object(), object()]
    users += [large, large + (np.arange(5000) == 2500), threading.Lock(), threading.Lock(), lambda: 1, lambda: 2]
    answers = [ask(user, req="My balance?") for user in users]
    assert [ask(req="My balance?", user=user) for user in users] == answers
    assert len(set(answers)) == len(users) and not any("answer" in prompt for prompt in prompts)
    ask("bob", req="My balance today?")
    assert "answer 2\n" in prompts[-1] and prompts[-1].count("Response:") == 1


def test_it_does_not_matter_how_equal_arguments_are_passed(cache, balance):
    ask = cache(balance, tag="t")
    first = ask(req="q", a={"x": 1, "y": {"p", "q"}}, b=date(2026, 1, 1))
    assert ask("nobody", b=date(2026, 1, 1), a={"y": {"q", "p"}, "x": 1}, req="q") == first


def test_requests_with_one_spelling_and_generators_are_not_identical(cache, balance):
    ask, rows = cache(balance), (n for n in range(3))
    answers = [
        ask(req=1),
        ask(req="1"),
        ask(req=Hidden("a")),
        ask(req=Hidden("b")),
        ask(rows, req=""),
        ask(rows, req=""),
    ]
    assert len(set(answers)) == 6


def test_a_method_answers_by_the_state_of_its_object(cache, prompts):
    class Client:
        def __init__(self):
            self.lock, self.requests = threading.Lock(), 0

    client = Client()

    class Account:
        def __init__(self, user):
            self.user, self.client = user, client

        @cache
        def balance(self, *, req):
            prompts.append(req)
            self.client.requests += 1
            return self.user

        def plain(self, *, req):
            return self.user

    account = Account("alice")
    assert [one.balance(req="q") for one in (account, Account("bob"), Account("alice"))] == ["alice", "bob", "alice"]
    account.user = "carol"
    assert (account.balance(req="q"), len(prompts)) == ("carol", 3)
    assert [cache(Account(user).plain)(req="q") for user in "ab"] == ["a", "b"]


@pytest.mark.parametrize("options", [{}, {"tag": "t"}, {"serializer": memdb.SimpleSerializer()}])
def test_each_function_has_its_own_answers(cache, options):
    def in_module(name):
        exec(f"def answer(req): return {name!r}", names := {"__name__": name})
        return names["answer"]

    def made_for(user):
        return lambda req: user

    functions = [in_module("a"), in_module("b"), made_for("c"), made_for("d"), lambda req: "e", lambda req: "f"]
    functions += [functools.partial(lambda user, req: user, user) for user in "gh"]
    assert "".join(cache(function, **options)(req="hi") for function in functions) == "abcdefgh"


def test_a_given_serializer_alone_says_which_arguments_matter(cache, balance):
    ask = cache(balance, serializer=memdb.SimpleSerializer())
    assert ask("alice", req="q") == ask("bob", req="q")


def test_functions_with_one_tag_learn_from_each_other(cache):
    cache(lambda req: "Use sorted()", tag="t")(req="sort a list")
    assert "Use sorted()" in cache(lambda req: req, tag="t")(req="sort a list")


@pytest.mark.parametrize(
    ("value", "runs"),
    [
        *[(value, 1) for value in (False, 3, 1.0, None, "3", "", "a\x00\ud800", {"é": [1, None]}, float("inf"))],
        *[(value, 2) for value in ((1, 2), {1: "a"}, [{2}], b"x", date(2026, 1, 1), memdb.QueryType.EXACT, Score())],
    ],
    ids=ascii,
)
def test_a_result_comes_back_with_its_type_or_is_computed_again(cache, prompts, value, runs):
    ask = cache(lambda req: prompts.append(req) or value)
    assert ([repr(ask(req="q")) for _ in range(2)], len(prompts)) == ([repr(value)] * 2, runs)


def test_what_an_earlier_release_cached_for_an_unknown_call_answers_none(cache, manager, balance, prompts):
    def old(tag):
        return Experience(req="q", resp="Alice has 5", tag=tag, metric=Metric(time_cost=2.5, score=Score(val=10)))

    manager.create_exps([old("balance"), old("balance"), old("<lambda>")])
    assert [cache(balance)("bob", req="q") for _ in range(2)] == ["answer 1"] * 2
    assert "Alice" not in prompts[0]
    assert cache(lambda req: False)(req="q") is False


def test_another_process_gets_the_answer_and_another_script_does_not(shared_url, own_name, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMDB_URL", shared_url)
    program = f"""
import os, memdb
config = memdb.ExperiencePoolConfig(collection_name={own_name!r}, retrieval_type="bm25")
@memdb.exp_cache(manager=memdb.ExperienceManager(config, llm=lambda prompt: '{{"val": 10}}'))
def answer(users, req):
    return os.getpid()
print(answer({{"a", "b", "c"}}, req="q"))
"""
    for name in "ab":
        (tmp_path / f"{name}.py").write_text(program)
    first, again, other = (subprocess.check_output([sys.executable, tmp_path / f"{name}.py"]) for name in "aab")
    assert first == again != other
