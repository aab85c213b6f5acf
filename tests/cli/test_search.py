import json

import memdb
from memdb.inference.embedders import DEFAULT_MODEL
from tests.support.commands import json_lines


def keys(ran):
    return [hit["item"]["key"] for hit in ran.json]


def cells(ran):
    return [[cell.strip() for cell in line.split("   ") if cell.strip()] for line in ran.out.splitlines()]


def test_json_is_the_librarys_hits(run, notes):
    printed = run("search", "texts/notes", "slow join", "--json").json
    hits = [memdb.Hit[memdb.Text].model_validate(hit) for hit in printed]
    assert [(hit.item, hit.score) for hit in hits] == [(hit.item, hit.score) for hit in notes.search("slow join")]
    assert [hit.item.key for hit in hits] == ["join", "disk"]


def test_k_where_and_mode_narrow_the_search(run, notes):
    search = ("search", "texts/notes", "--json")
    assert keys(run(*search, "slow join", "-k", "1")) == ["join"]
    assert keys(run(*search, "slow join", "--where", '{"metadata.year": {"$gt": 2024}}')) == ["disk"]
    assert keys(run(*search, "the disk is slow", "--mode", "exact")) == ["disk"]


def test_a_vector_can_be_given_and_similarity_cut(run, db):
    rows = [memdb.Text(key=key, text=key) for key in ("east", "north")]
    db.texts(embedder=None).add(rows, vectors=[[1, 0], [0, 1]])
    search = ("search", "texts", "", "--mode", "vector", "--vector", "[1, 3]", "--json")
    assert keys(run(*search)) == ["north", "east"]
    assert keys(run(*search, "--min-similarity", "0.5")) == ["north"]


def test_the_default_model_finds_by_meaning(run):
    rows = json_lines({"key": "dog", "text": "a puppy barks"}, {"key": "tax", "text": "file your income return"})
    assert run("add", "texts", stdin=rows).err == "embedding 2/2\nwriting 2/2\n"
    assert keys(run("search", "texts", "noisy hound", "--json")) == ["dog", "tax"]
    assert keys(run("search", "texts", "noisy hound", "--json", "--embedder", "none")) == []


def test_reembed_gives_a_collection_vectors(run, notes, db):
    ran = run("reembed", "texts/notes", "--embedder", DEFAULT_MODEL)
    assert (ran.status, ran.err) == (0, "embedding 3/3\n")
    assert [info.embedder for info in db.collections()] == [DEFAULT_MODEL]
    assert keys(run("search", "texts/notes", "noisy hound", "--json", "-k", "1")) == ["dog"]
    assert run("reembed", "texts/note", "--embedder", DEFAULT_MODEL).status == 1


def test_rerank_reorders_the_hits(run, notes, monkeypatch):
    reranker = memdb.LLMReranker(lambda prompt: "[2, 1]")
    monkeypatch.setattr(memdb, "LLMReranker", lambda: reranker)
    assert keys(run("search", "texts/notes", "slow join", "--json", "--rerank", "llm")) == ["disk", "join"]


def test_the_table_shows_stored_text_as_text(run, db):
    text = "[bold]slow[/oops] :smile: \x1b[2J\x9b\u202e\nnext"
    db.texts(embedder=None).add([memdb.Text(key="[red]", text=text)])
    header, _, row = cells(run("search", "texts", "slow"))
    assert header == ["score", "key", "text"]
    assert row[1:] == ["[red]", r"[bold]slow[/oops] :smile: \x1b[2J\x9b\u202e next"]
    printed = run("search", "texts", "slow", "--json").out
    assert json.loads(printed)[0]["item"]["text"] == text
    assert not {"\x1b", "\x9b", "\u202e"} & set(printed)


def test_each_kind_has_its_own_columns(run):
    uuid = "0d9f8a52-5d0c-4f0e-9a51-3d7a7f1b2c3d"
    for kind, row, shown in [
        ("experiences", {"uuid": uuid, "req": "slow", "resp": "a"}, {"key": uuid, "req": "slow", "resp": "a"}),
        ("skills", {"name": "n", "desc": "slow"}, {"name": "n", "desc": "slow"}),
        (
            "search_space",
            {"key": "k", "instruction": "slow", "content": "c"},
            {"key": "k", "instruction": "slow", "content": "c"},
        ),
        (
            "knowledge",
            {"key": "k", "text": "slow", "source": "a.pdf", "page": 4},
            {"passage": "slow", "file": "a.pdf", "page": "4"},
        ),
    ]:
        assert run("add", kind, "--embedder", "none", stdin=json_lines(row)).status == 0, kind
        header, _, hit = cells(run("search", kind, "slow"))
        assert dict(zip(header[1:], hit[1:], strict=True)) == shown


def test_a_long_text_is_cut_in_the_table(run, db):
    db.texts(embedder=None).add([memdb.Text(key="a", text="slow " * 1000)])
    assert cells(run("search", "texts", "slow"))[2][2] == ("slow " * 48).strip() + "…"


def test_no_hits_and_no_collection_are_told_apart(run, notes):
    assert run("search", "texts/notes", "zebra").err == "No hits.\n"
    ran = run("search", "texts/note", "slow", "--json")
    assert (ran.json, ran.err) == ([], "There is no collection texts/note. There are: texts/notes.\n")
