import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import memdb
from memdb import InvalidInputError, Skill, SkillManager


@dataclass
class Action:
    name: str
    desc: str


class WritePRDReview:
    """Reviews a requirements document."""

    desc = ""

    async def run(self, prd: str, token="secret", **kwargs):
        """Returns the remarks."""


@pytest.fixture
def manager(db):
    return SkillManager(db=db)


@pytest.fixture
def actions(manager):
    added = [Action("coder", "write python code"), Action("tester", "run unit tests"), Action("chef", "bake bread")]
    manager.add_skills(added)
    return added


def test_the_objects_that_were_added_come_back_best_first(manager, actions):
    coder, tester, chef = actions
    found = manager.retrieve_skill("run the unit tests of python")
    assert [id(skill) for skill in found] == [id(tester), id(coder)]
    assert manager.get_skill("chef") is chef
    assert manager.get_all_skills() == [chef, coder, tester]


def test_scored_results_have_chromas_shape_and_squared_distances(manager, actions, embedder):
    query, stored = (v / np.linalg.norm(v) for v in map(embedder.embed_query, ["bread", "chef\nbake bread"]))
    assert manager.retrieve_skill_scored("bread", 1) == {
        "ids": [["chef"]],
        "distances": [[pytest.approx(np.sum((query - stored) ** 2), abs=0.005)]],
        "metadatas": [[{"name": "chef", "desc": "bake bread"}]],
        "documents": [["bake bread"]],
        "embeddings": None,
        "uris": None,
        "data": None,
    }
    distances = manager.retrieve_skill_scored("bread", 10, mode="vector")["distances"][0]
    assert len(distances) == 3
    assert distances == sorted(distances)


def test_without_vectors_a_better_match_has_a_smaller_distance(url):
    with memdb.connect(url, embedder=None) as db:
        manager = SkillManager(db=db)
        manager.add_skills([Action("a", "bake cakes"), Action("b", "bake bread")])
        scored = manager.retrieve_skill_scored("bake bread")
    assert scored["ids"] == [["b", "a"]]
    assert 0 < scored["distances"][0][0] < scored["distances"][0][1] < 2


def test_an_empty_manager_finds_nothing(manager):
    assert (manager.retrieve_skill("x"), manager.get_all_skills(), manager.get_skill("x")) == ([], [], None)
    assert manager.retrieve_skill_scored("x")["ids"] == [[]]


def test_asking_for_no_results_is_a_type_error(manager):
    with pytest.raises(TypeError, match="n_results") as caught:
        manager.retrieve_skill("x", 0)
    assert isinstance(caught.value, memdb.MemdbError)


def test_reusing_a_name_replaces_what_is_searched(manager, actions):
    new = Action("chef", "grill fish")
    manager.add_skill(new)
    assert manager.retrieve_skill("grill fish", 1)[0] is new
    assert manager.retrieve_skill("bread", mode="keyword") == []


def test_a_deleted_skill_is_gone_with_its_object(manager, actions, db):
    manager.del_skill("chef")
    with pytest.raises(KeyError, match="no skill 'chef'"):
        manager.del_skill("chef")
    db.skills("skill_manager").add([Skill(name="chef", desc="bake bread")])
    assert manager.get_skill("chef") == Skill(name="chef", desc="bake bread")


def test_a_second_manager_in_the_process_gets_the_same_objects(actions, url, embedder):
    with memdb.connect(url, embedder=embedder) as other:
        assert SkillManager(db=other).get_skill("coder") is actions[0]


def test_objects_do_not_cross_to_another_collection_or_database(actions, db, create_database, migrated):
    equal = Skill(name="coder", desc="write python code")
    with memdb.connect(create_database(migrated), embedder=None) as elsewhere:
        for database, name in [(db, "other"), (elsewhere, "skill_manager")]:
            database.skills(name).add([equal])
            assert SkillManager(name, db=database).get_skill("coder") == equal


def test_another_process_gets_skills_and_its_changes_win(url, monkeypatch):
    with memdb.connect(url, embedder=None) as db:
        SkillManager(db=db).add_skill(Action("chef", "bake bread"))
    monkeypatch.setenv("MEMDB_URL", url)
    script = """
import sys, memdb
manager = memdb.SkillManager()
assert manager.retrieve_skill("bread") == [memdb.Skill(name="chef", desc="bake bread")]
manager.add_skill(memdb.Skill(name="chef", desc="grill fish"))
assert not {"llama_index", "langchain_core"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert SkillManager().get_skill("chef") == Skill(name="chef", desc="grill fish")


@pytest.mark.parametrize("field", ["name", "desc"])
def test_an_object_changed_since_it_was_added_is_not_returned(manager, actions, field):
    setattr(actions[2], field, "changed")
    assert manager.get_skill("chef") == Skill(name="chef", desc="bake bread")


def test_an_object_survives_the_mending_of_its_text(manager):
    action = Action("odd", "of\x00ce")
    manager.add_skill(action)
    assert manager.get_skill("odd") is action


def test_name_defaults_to_the_class_and_functions_are_skills(manager, db):
    def shout(text: str):
        """Say it loudly."""

    review = WritePRDReview()
    manager.add_skills([review, shout])
    assert manager.get_all_skills() == [review, shout]
    assert db.skills("skill_manager").get("shout") == Skill.from_function(shout)


@pytest.mark.parametrize("bad", ["coder", {"name": "a", "desc": "b"}, Action("a", 3), Action("n" * 513, "")])
def test_one_bad_skill_stores_none(manager, bad):
    with pytest.raises(InvalidInputError):
        manager.add_skills([Action("good", "fine"), bad])
    assert manager.get_all_skills() == []


def test_threads_share_a_manager(manager):
    added = [Action(f"skill{number:02}", "work") for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(manager.add_skill, added))
    assert manager.get_all_skills() == added


def test_a_description_comes_from_name_docstring_and_signature():
    def count_words(text: str):
        """Count the words of a text"""

    describe = SkillManager().generate_skill_desc
    assert describe(WritePRDReview()) == (
        "Write PRD Review. Reviews a requirements document. Returns the remarks. Takes prd (str), token."
    )
    assert describe(SimpleNamespace(name="bake_bread", desc="")) == "Bake bread."
    assert describe(count_words) == "Count words. Count the words of a text. Takes text (str)."
    assert describe(Skill.from_function(count_words)) == "Count words. Count the words of a text. Takes text (string)."


def test_the_llm_describes_a_skill_without_seeing_its_defaults():
    prompts = []

    async def llm(prompt):
        prompts.append(prompt)
        return " Reviews documents.\n"

    assert SkillManager(llm=llm).generate_skill_desc(WritePRDReview()) == "Reviews documents."
    assert "Parameters: prd (str), token\nDocumentation: Reviews a requirements document." in prompts[0]
    assert "secret" not in prompts[0]


def test_an_empty_reply_falls_back_on_the_documentation(caplog):
    assert SkillManager(llm=lambda prompt: "").generate_skill_desc(Action("chef", "Bakes")) == "Chef. Bakes."
    assert "empty description" in caplog.text
