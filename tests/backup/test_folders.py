"""Exporting a scope and those below it, and restoring them elsewhere."""

import pytest

import memdb
from memdb import InvalidInputError
from memdb.testing import HashEmbedder
from tests.support.every_verb import RECORDS, records
from tests.support.samples import numbered


def everything(handle):
    scopes = {(): handle} | {names: handle.scope(*names) for names in handle.scopes()}
    return {
        (names, info.kind, info.name): [vars(record) for record in scope.collection(f"{info.kind}/{info.name}").scan()]
        for names, scope in scopes.items()
        for info in scope.collections()
    }


@pytest.fixture
def acme(shared_db, own_name):
    acme = shared_db.scope(own_name, "acme")
    for kind in RECORDS:
        acme.scope("../alice").collection(f"{kind}/a/b").add(records(kind, range(2)))
    acme.texts().add(numbered(3))
    acme.scope("A", "b").texts("empty", embedder=None).add("cleared")
    acme.scope("A", "b").texts("empty").clear()
    shared_db.scope(own_name, "acme2").texts().add("another tenant's")
    return acme


async def test_a_scope_is_restored_whole_under_another_name(shared_db, acme, own_name, tmp_path, embedder):
    count, copy = 2 * len(RECORDS) + 3, shared_db.scope(own_name, "copy")
    assert await acme.aexport(tmp_path / "acme") == count
    embedder.embedded.clear()
    assert await copy.arestore(tmp_path / "acme") == count
    assert (everything(copy), embedder.embedded) == (everything(acme), [])
    assert copy.restore(tmp_path / "acme", on_conflict="skip") == 0
    with pytest.raises(InvalidInputError, match="exists already"):
        acme.export(tmp_path / "acme")
    assert [path.name for path in tmp_path.iterdir()] == ["acme"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "000003.jsonl").unlink(), "000003.jsonl is missing"),
        (lambda folder: (file := folder / "000003.jsonl").write_text(file.read_text().splitlines()[0]), "cut short"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "manifest.json is damaged"),
        (lambda folder: (folder / "manifest.json").unlink(), "no manifest.json"),
    ],
)
def test_a_damaged_folder_writes_nothing(shared_db, acme, own_name, tmp_path, damage, cause):
    acme.export(tmp_path / "acme")
    damage(tmp_path / "acme")
    with pytest.raises(InvalidInputError, match=cause):
        shared_db.scope(own_name, "copy").restore(tmp_path / "acme")
    assert everything(shared_db.scope(own_name, "copy")) == {}


@pytest.mark.parametrize("verb", ["export", "restore"])
def test_a_folder_must_be_a_path(shared_db, verb):
    with pytest.raises(InvalidInputError, match="folder must be a path, not NoneType"):
        getattr(shared_db, verb)(None)


@pytest.mark.parametrize("default", ["an embedder", None])
def test_each_collection_keeps_its_embedder_whatever_the_default(shared_url, own_name, tmp_path, embedder, default):
    with memdb.connect(shared_url, embedder=embedder if default else None) as db:
        alice, copy = db.scope(own_name, "alice"), db.scope(own_name, "copy")
        alice.texts("keyword", embedder=None).add("private")
        alice.texts("local", embedder=HashEmbedder()).add("private")
        alice.texts("supplied", embedder=None).add(["private"], vectors=[[1, 0]])
        alice.export(tmp_path / "alice")
        assert [copy.restore(tmp_path / "alice") for _ in range(2)] == [3, 3]
        assert (copy.collections(), embedder.embedded) == (alice.collections(), [])
        assert len(copy.texts("local", embedder=HashEmbedder()).search("private", mode="vector")) == 1
