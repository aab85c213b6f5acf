import json
import sys

import pytest

from memdb import Experience, InvalidInputError, MemdbRetriever, Metric, Node, Passage, Skill, Text, TextNode

RECORDS = {
    "texts": Text(key="a", text="index the join", metadata={"team": "db"}),
    "experiences": Experience(req="index the join", resp="Use the foreign key", metadata={"team": "db"}),
    "skills": Skill(name="a", desc="index the join", metadata={"team": "db"}),
    "search_space": Node(key="a", content="index the join", metadata={"team": "db"}),
    "knowledge": Passage(key="a", text="index the join", source="notes.md", metadata={"team": "db"}),
}


def object_node(text, obj_json, module="players"):
    metadata = {"is_obj": True, "obj": None, "obj_json": obj_json, "obj_cls_name": "Player", "obj_mod_name": module}
    return TextNode(text=text, metadata=metadata, excluded_llm_metadata_keys=list(metadata))


@pytest.mark.parametrize("kind", RECORDS)
async def test_every_kind_of_record_is_retrieved_and_can_be_copied(db, kind):
    retriever = MemdbRetriever(getattr(db, kind)())
    retriever.add_nodes([RECORDS[kind]])
    [hit] = retriever.retrieve("join")
    assert (hit.text, hit.metadata["team"], hit.metadata["obj"]) == ("index the join", "db", RECORDS[kind])
    assert await retriever.aretrieve("join") == [hit]

    MemdbRetriever(f"{kind}/copy", db=db).add_nodes([hit])
    assert list(getattr(db, kind)("copy").scan()) == [RECORDS[kind]]
    assert (retriever.query_total_count(), retriever.clear(), retriever.query_total_count()) == (1, 1, 0)


def test_an_llm_sees_an_experiences_answer_but_not_the_record(db):
    db.experiences().add([RECORDS["experiences"]])
    [hit] = MemdbRetriever(db.experiences()).retrieve("join")
    assert hit.get_content("llm") == "resp: Use the foreign key\nteam: db\n\nindex the join"
    assert hit.get_content() == "index the join"


@pytest.mark.parametrize("kind", ["texts", "search_space", "knowledge"])
def test_a_node_comes_back_as_it_was_added(db, kind):
    node = TextNode(text="index the join", metadata={"obj": "mine", "n": [1]}, start_char_idx=7)
    retriever = MemdbRetriever(kind, db=db)
    retriever.add_nodes([node])
    retriever.add_nodes(retriever.retrieve("join"))
    assert [hit.node for hit in retriever.retrieve("join")] == [node]


def test_an_object_comes_back_as_data_and_its_module_is_not_imported(db, tmp_path, monkeypatch):
    (tmp_path / "stored_players.py").write_text("class Player: ...")
    monkeypatch.syspath_prepend(tmp_path)
    node = object_node("runs fast", '{"name": "Ada"}', module="stored_players")
    retriever = MemdbRetriever(db.texts())
    retriever.add_nodes([node])
    [hit] = retriever.retrieve("fast")
    assert hit.metadata == node.metadata | {"obj": {"name": "Ada"}}
    assert "stored_players" not in sys.modules


def test_an_experiences_object_node_becomes_that_experience(db):
    experience = Experience(req="sort", resp="sorted()", tag="py", metric=Metric(time_cost=2.0))
    node = object_node("sort", experience.model_dump_json(exclude={"metadata", "created_at"}))
    node.metadata["team"] = "db"
    MemdbRetriever(db.experiences()).add_nodes([node])
    assert list(db.experiences().scan()) == [experience.model_copy(update={"metadata": {"team": "db"}})]


def test_a_record_added_to_another_kind_keeps_its_fields(db):
    retriever = MemdbRetriever(db.texts())
    retriever.add_nodes([RECORDS["experiences"]])
    assert Experience(**retriever.retrieve("join")[0].metadata["obj"]) == RECORDS["experiences"]


def test_changes_to_a_retrieved_node_are_stored(db):
    retriever = MemdbRetriever(db.texts())
    retriever.add_nodes([RECORDS["texts"]])
    [hit] = retriever.retrieve("join")
    hit.node.text = "drop the join"
    retriever.add_nodes([hit])
    assert db.texts().get("a").text == "drop the join"


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (TextNode(text="bare"), "not an object node"),
        (object_node("a", json.dumps({"req": "a", "resp": "b", "mood": 1})), "obj_json.mood"),
        (TextNode(text="a", metadata={"_node": 1}), "which memdb uses"),
        ("text", "this str is neither"),
    ],
)
def test_a_node_that_would_lose_something_stores_nothing(db, node, cause):
    with pytest.raises(InvalidInputError, match=cause):
        MemdbRetriever(db.experiences()).add_nodes([RECORDS["experiences"], node])
    assert db.experiences().count() == 0


def test_where_bounds_what_is_retrieved_counted_and_cleared(db):
    everyone = MemdbRetriever(db.texts())
    everyone.add_nodes(TextNode(text=f"note {n}", metadata={"tenant": "a" if n < 2 else "b"}) for n in range(9))
    one = MemdbRetriever(db.texts(), where={"metadata.tenant": "a"})
    assert len(everyone.retrieve("note")) == 5
    assert sorted(hit.text for hit in one.retrieve("note 8")) == ["note 0", "note 1"]
    assert (one.query_total_count(), one.clear(persist_dir="unused"), everyone.query_total_count()) == (2, 2, 7)
    with pytest.raises(InvalidInputError, match="no where="):
        everyone.clear(where={"metadata.tenant": "c"})
    assert everyone.query_total_count() == 7


def test_mode_and_top_k_shape_the_search(db):
    db.texts().add([Text(key=text, text=text) for text in ["red fox", "red hen", "blue jay"]])
    assert len(MemdbRetriever(db.texts(), mode="keyword").retrieve("red")) == 2
    assert [hit.text for hit in MemdbRetriever(db.texts(), similarity_top_k=1).retrieve("red hen")] == ["red hen"]


def test_persist_writes_no_file(db, tmp_path):
    MemdbRetriever(db.texts()).persist(tmp_path / "index")
    assert not (tmp_path / "index").exists()


@pytest.mark.parametrize(
    ("collection", "options", "cause"),
    [
        ("notes", {}, "texts/notes"),
        (None, {}, "collection must be"),
        ("texts", {"mode": "bm25"}, "The modes are"),
        ("texts", {"similarity_top_k": 0}, "similarity_top_k"),
        ("texts", {"where": []}, "where must be"),
    ],
)
def test_bad_arguments_are_refused_at_once(collection, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        MemdbRetriever(collection, **options)
