import inspect
import itertools
import math
import uuid

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import memdb
from memdb import Node
from tests.support.graphs import as_networkx, build, keys, link_all, nodes


@st.composite
def dags(draw):
    names = draw(st.permutations("abcdeFGHé"))[: draw(st.integers(1, 9))]
    graph = nx.DiGraph(pair for pair in itertools.combinations(names, 2) if draw(st.integers(0, 2)) == 0)
    graph.add_nodes_from(names)
    return graph


@settings(max_examples=25)
@given(graph=dags(), data=st.data())
def test_every_query_agrees_with_networkx(shared_db, graph, data):
    space, any_key = shared_db.search_space(uuid.uuid4().hex, embedder=None), st.sampled_from(sorted(graph))
    space.add(nodes(*graph))
    for parent, child in [*graph.edges, *data.draw(st.lists(st.tuples(any_key, any_key), max_size=8))]:
        if nx.has_path(graph, child, parent):
            with pytest.raises(memdb.CycleError):
                space.link(parent, child)
        else:
            space.link(parent, child)
            graph.add_edge(parent, child)

    assert keys(space.roots()) == sorted(key for key in graph if not graph.in_degree(key))
    assert keys(space.leaves()) == sorted(key for key in graph if not graph.out_degree(key))
    assert keys(space.topological_order()) == list(nx.lexicographical_topological_sort(graph))
    for key in graph:
        assert keys(space.parents(key)) == sorted(graph.predecessors(key))
        assert keys(space.children(key)) == sorted(graph.successors(key))
        for found, view in ((space.descendants(key), graph), (space.ancestors(key), graph.reverse())):
            assert sorted(keys(found)) == sorted(nx.descendants(view, key))
            distances = [nx.shortest_path_length(view, key, node.key) for node in found]
            assert distances == sorted(distances)
        for target in graph:
            if nx.has_path(graph, key, target):
                assert keys(space.path(key, target)) in list(nx.all_shortest_paths(graph, key, target))
            else:
                assert space.path(key, target) is None

    key = data.draw(any_key)
    space.backpropagate(key, 0.5)
    rewarded = {key, *nx.ancestors(graph, key)}
    assert {n.key: (n.value, n.visits) for n in space.scan()} == {
        k: (0.5, 1) if k in rewarded else (0, 0) for k in graph
    }

    key = data.draw(any_key)
    without = nx.restricted_view(graph, [key], [])
    roots = [root for root in without if not graph.in_degree(root)]
    kept = graph.subgraph(set(roots).union(*(nx.descendants(without, root) for root in roots)))
    assert space.prune(key) == len(graph) - len(kept)
    assert nx.utils.graphs_equal(as_networkx(space), kept)


def test_a_node_reads_back_as_added_and_is_found_by_its_text(space, embedder):
    node = Node(key="a", instruction="Add two numbers", content="four plus nine", example={"z": [1], "a": None})
    space.add([node, Node(key="blank", expected_type="List[int]", value=-1.5, visits=3, status="dead end")])
    assert space.get("a") == node
    assert space.get("blank") == Node(key="blank", expected_type="List[int]", value=-1.5, visits=3, status="dead end")
    assert [hit.item for hit in space.search("nine plus four")] == [node]
    assert embedder.embedded == ["Add two numbers\nfour plus nine"]


def test_value_visits_and_status_are_changed_without_embedding_or_indexing(db, sql, embedder):
    space = db.search_space()
    space.add(nodes("a", content="some state"))
    versions = "select xmin::text from memdb.{}"
    before = [sql(versions.format(table)) for table in ("postings", "embeddings")]
    space.update(["a"], set={"value": 2.0, "visits": 4, "status": "open"})
    updated = sql(versions.format("entries"))
    space.backpropagate("a", 1)
    space.complete(space.claim()[0], reward=1)
    assert space.get("a") == Node(key="a", content="some state", value=4, visits=6, status="done")
    assert [sql(versions.format(table)) for table in ("postings", "embeddings")] == before
    assert sql(versions.format("entries")) == updated
    assert embedder.embedded == ["some state"]


def test_adding_a_key_again_keeps_its_edges_and_deleting_it_removes_them(space):
    build(space, ["ab", "bc", "ac"])
    space.add(nodes("b", content="new"))
    assert sorted(as_networkx(space).edges) == [("a", "b"), ("a", "c"), ("b", "c")]
    space.delete(["b"])
    space.add(nodes("b"))
    assert list(as_networkx(space).edges) == [("a", "c")]
    space.unlink("a", "c")
    space.unlink("a", "c")
    assert list(as_networkx(space).edges) == []


def test_add_links_skipped_nodes_too(space):
    space.add(nodes("root", "known", value=3))
    assert space.add(iter(nodes("known", "new")), parent="root", on_conflict="skip") == 1
    assert [(node.key, node.value) for node in space.children("root")] == [("known", 3), ("new", 0)]


def test_an_add_that_cannot_link_writes_nothing(space, shared_db):
    with pytest.raises(memdb.NotFoundError, match="'nowhere'"):
        space.add(nodes("x"), parent="nowhere")
    assert space.name not in [info.name for info in shared_db.collections()]
    build(space, ["ab"])
    with pytest.raises(memdb.CycleError, match="'b' to 'a'"):
        space.add(nodes("x", "a", value=9), parent="b")
    assert list(space.scan()) == nodes("a", "b")


@pytest.mark.parametrize("exists", [False, True])
def test_an_unknown_key_is_a_key_error_that_names_it(space, exists):
    known = "a" if exists else "missing"
    space.add(nodes("a") if exists else [])
    one = (space.parents, space.children, space.ancestors, space.descendants, space.best_child, space.prune)
    two = itertools.product((space.link, space.unlink, space.path), [(known, "missing"), ("missing", known)])
    for verb, arguments in [*((verb, ["missing"]) for verb in one), *two, (space.backpropagate, ["missing", 1])]:
        with pytest.raises(KeyError, match="'missing'") as raised:
            verb(*arguments)
        assert isinstance(raised.value, memdb.NotFoundError)


def test_a_space_that_does_not_exist_is_empty(space):
    assert space.roots() == space.leaves() == space.topological_order() == space.claim() == []
    assert space.finished()


def test_spaces_with_the_same_keys_share_nothing(space, shared_db):
    other = shared_db.search_space(space.name + "-other")
    build(space, ["ab"])
    build(other, ["ba"])
    space.backpropagate("b", 1)
    assert space.prune("a") == 2
    assert other.topological_order() == nodes("b", "a")


def test_best_child_follows_uct(space):
    children = [Node(key="steady", value=54, visits=90), Node(key="rare", value=4, visits=10)]
    space.add(nodes("root", visits=100))
    space.add(children, parent="root")
    even = (0.6 - 0.4) / (math.sqrt(math.log(100) / 10) - math.sqrt(math.log(100) / 90))
    assert [space.best_child("root", c).key for c in (0, even - 1e-6, even + 1e-6)] == ["steady", "steady", "rare"]
    space.add(nodes("unvisited 2", value=-5), parent="root")
    space.add(nodes("unvisited 1", value=-9), parent="root")
    assert space.best_child("root").key == "unvisited 1"
    assert space.best_child("rare") is None


@pytest.mark.parametrize("reward", [math.nan, math.inf, "1", None])
def test_a_reward_must_be_a_finite_number(space, reward):
    with pytest.raises(memdb.InvalidInputError, match="reward"):
        space.backpropagate("a", reward)


def test_a_chain_10000_deep(space):
    chain = [str(i) for i in range(10_000)]
    build(space, itertools.pairwise(chain))
    assert keys(space.descendants("0")) == chain[1:]
    assert keys(space.ancestors("9999")) == chain[-2::-1]
    assert keys(space.path("0", "9999")) == keys(space.topological_order()) == chain
    with pytest.raises(memdb.CycleError):
        space.link("9999", "0")
    space.backpropagate("9999", 1)
    assert space.count({"visits": 1}) == 10_000
    assert space.prune("1") == 9999


def test_60_stacked_diamonds(space):
    build(space, (e for i in range(60) for s in "lr" for e in [(f"d{i}", f"{s}{i}"), (f"{s}{i}", f"d{i + 1}")]))
    assert len(space.descendants("d0")) == len(space.ancestors("d60")) == 180
    assert len(space.path("d0", "d60")) == 121
    with pytest.raises(memdb.CycleError):
        space.link("d60", "d0")
    space.backpropagate("d60", 2)
    assert space.count({"visits": 1, "value": 2}) == 181
    assert (space.prune("l0"), space.prune("r0")) == (1, 179)


@pytest.mark.parametrize(
    ("edges", "error"), [(["bc", "ca"], memdb.CycleError), (["cc"], memdb.CycleError), (["bc", "cx"], KeyError)]
)
def test_linking_in_bulk_is_all_or_nothing(space, edges, error):
    space.add(nodes("c"))
    build(space, ["ab"])
    with pytest.raises(error, match=f"'{edges[-1][1]}'|'b' to 'c'"):
        link_all(space, map(tuple, edges))
    assert list(as_networkx(space).edges) == [("a", "b")]


def test_a_cycle_written_by_plain_sql_is_reported_and_hangs_nothing(db, sql):
    space = db.search_space()
    build(space, ["ab"])
    sql("insert into memdb.edges select collection_id, child_id, parent_id from memdb.edges")
    assert keys(space.descendants("a")) == ["b"]
    with pytest.raises(memdb.CycleError, match="plain SQL"):
        space.topological_order()


async def test_every_verb_has_an_async_twin(space):
    verbs = [name for name, verb in vars(type(space)).items() if inspect.isfunction(verb) and name[0] != "_"]
    for name in verbs:
        assert any(inspect.iscoroutinefunction(getattr(space, each, None)) for each in (name, f"a{name}")), name
    await space.aadd(nodes("a"))
    await space.aadd(nodes("b", value=1), parent="a")
    [claim] = await space.aclaim()
    await space.acomplete(claim, children=nodes("c"), reward=1)
    assert [(node.key, node.visits) for node in await space.apath("a", "c")] == [("a", 1), ("b", 1), ("c", 0)]
