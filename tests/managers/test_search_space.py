import threading
from types import SimpleNamespace
from typing import List  # noqa: UP035 (MetaGPT's nodes use it)

import pytest

import memdb
from memdb import Node, SearchSpace


@pytest.fixture
def manager(shared_db, own_name):
    return SearchSpace(own_name, db=shared_db)


def action_node(key, **fields):
    """Shaped like MetaGPT's ActionNode, which holds an LLM and refers to itself through its neighbours."""
    plain = {"expected_type": List[str], "instruction": "List the files", "example": ["a.py"], "content": ""}  # noqa: UP006
    node = SimpleNamespace(key=key, llm=threading.Lock(), **plain | fields)
    node.nexts = [node]
    return node


def test_a_live_object_comes_back_while_the_row_matches_it(manager, space, shared_db):
    node = action_node("files")
    manager.add_node(node)
    stored = Node(key="files", expected_type="List[str]", instruction="List the files", example=["a.py"])
    assert space.get("files") == stored
    assert manager.get_node("files") is SearchSpace(manager.name, db=shared_db).search_space["files"] is node
    node.content = "set by running the node"
    assert manager.get_all_nodes()[0] is node
    space.backpropagate("files", 1)
    assert manager.get_node("files") == stored.model_copy(update={"value": 1, "visits": 1})


def test_only_plain_fields_are_stored(manager, space):
    loop = []
    loop.append(loop)
    manager.add_node(SimpleNamespace(key="bare"))
    manager.add_node(SimpleNamespace(key="loop", example=loop, content=None, status=object(), expected_type=int))
    manager.add_node(SimpleNamespace(key="mixed", example={"n": (1, 2), "lock": threading.Lock()}, value=3, visits=2))
    assert list(space.scan()) == [
        Node(key="bare"),
        Node(key="loop", expected_type="int"),
        Node(key="mixed", example={"n": [1, 2], "lock": None}, value=3, visits=2),
    ]


@pytest.mark.parametrize("node", [SimpleNamespace(name="thought"), {"key": "a"}, "a", None, SimpleNamespace(key=1)])
def test_an_object_without_a_key_is_refused(manager, node):
    with pytest.raises(memdb.InvalidInputError, match="key"):
        manager.add_node(node)
    assert len(manager) == 0


def test_edges_order_and_removal(manager):
    first, second = action_node("z"), Node(key="m")
    for node in (first, second, action_node("a")):
        manager.add_node(node)
    manager.add_edge(first, second)
    manager.add_edge("m", "a")
    manager.add_node(action_node("m"))
    assert manager.topological_sort() == manager.execution_order == ["z", "m", "a"]
    with pytest.raises(memdb.CycleError):
        manager.add_edge("a", first)
    manager.remove_node("m")
    assert (len(manager), first in manager, "a" in manager, "m" in manager, 1 in manager) == (
        2,
        True,
        True,
        False,
        False,
    )
    assert manager.topological_sort() == ["a", "z"]
    for call in (manager.get_node, manager.remove_node, lambda key: manager.add_edge("a", key)):
        with pytest.raises(KeyError, match="'m'"):
            call("m")


def test_the_mapping_behaves_as_a_dict(manager):
    mapping, node = manager.search_space, action_node("a")
    assert mapping == {}
    mapping["a"] = node
    mapping["b"] = Node(key="b")
    assert mapping == {"a": node, "b": Node(key="b")}
    assert (mapping.get("c"), 1 in mapping) == (None, False)
    with pytest.raises(memdb.InvalidInputError, match="its own key"):
        mapping["c"] = node
    del mapping["b"]
    assert list(mapping) == ["a"]
    mapping.clear()
    assert len(manager) == 0


def test_without_a_database_it_uses_memdb_url_on_first_use(shared_url, space, monkeypatch):
    manager = SearchSpace(space.name)
    space.add([Node(key="a")])
    monkeypatch.setenv("MEMDB_URL", shared_url)
    assert manager.get_node("a") == Node(key="a")
