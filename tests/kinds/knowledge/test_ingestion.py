import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import memdb
from memdb.documents.limits import MAX_CONTENT_BYTES
from memdb.kinds.knowledge import ingestion
from tests.documents.builders import SCAN, paragraph, write_docx, write_pdf


@pytest.fixture
def kb(db):
    return db.knowledge("handbook")


@pytest.fixture
def docs(tmp_path):
    folder = tmp_path.resolve() / "docs"
    folder.mkdir()
    return folder


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def sections(*words):
    return "".join(f"# {word}\n\nAll about {word}.\n\n" for word in words)


def texts(kb, source):
    return [passage.text for passage in kb.scan({"source": source})]


def test_a_folder_of_every_format_is_found_by_source_page_and_heading(kb, docs):
    write_pdf(docs / "Leave.PDF", ["Welcome aboard.", "# Leave\nParental leave lasts sixteen weeks in all."])
    write_docx(docs / "travel.Docx", paragraph("Trains are booked through the office."))
    write(docs / "sub" / "假期.md", "# 年假\n\n员工每年有十五天带薪年假。")
    write(docs / "empty.txt", "")
    for ignored in ["logo.png", ".draft.md", ".git/notes.txt", "~$travel.docx"]:
        write(docs / ignored, "Parental leave")
    assert kb.ingest(docs, root=docs) == memdb.IngestReport(
        added=["Leave.PDF", "empty.txt", "sub/假期.md", "travel.Docx"], skipped=["logo.png"]
    )
    assert kb.sources() == ["Leave.PDF", "empty.txt", "sub/假期.md", "travel.Docx"]
    found = [kb.search(query, 1, mode="keyword")[0].item for query in ["parental leave", "带薪年假", "trains"]]
    assert [(p.source, p.page, p.heading) for p in found] == [
        ("Leave.PDF", 2, "Leave"),
        ("sub/假期.md", None, "年假"),
        ("travel.Docx", None, ""),
    ]
    assert kb.ingest(docs, root=docs) == memdb.IngestReport(unchanged=kb.sources(), skipped=["logo.png"])


def test_only_new_passages_are_embedded_after_an_edit_or_a_rename(kb, docs, embedder):
    file = write(docs / "a.md", sections("pay", "leave", "travel", "pets"))
    kb.ingest(file)
    embedder.embedded.clear()
    assert kb.ingest(file).unchanged == [str(file)]
    write(file, sections("laptops", "pay", "leave"))
    assert kb.ingest(file).updated == [str(file)]
    assert [passage.heading for passage in kb.scan()] == ["laptops", "pay", "leave"]
    renamed = file.rename(docs / "b.md")
    assert kb.ingest(docs, prune=True) == memdb.IngestReport(added=[str(renamed)], removed=[str(file)])
    assert embedder.embedded == ["laptops\nlaptops\n\nAll about laptops."]
    for word in ["laptops", "pay", "leave"]:
        [hit] = kb.search(f"{word} {word} all about {word}", 1, mode="vector")
        assert (hit.item.heading, hit.vector_score) == (word, pytest.approx(1, abs=0.002))


def test_a_text_gives_the_same_passages_however_it_was_saved(kb, docs):
    text = "# Congés\n\nLe café coûte très cher à Genève.\nIl était déjà fermé cet été.\n"
    for encoding in ["utf-8", "utf-8-sig", "utf-16", "cp1252"]:
        for number, end in enumerate(["\n", "\r\n", "\r"]):
            (docs / f"résumé {encoding} {number}.MD").write_bytes(text.replace("\n", end).encode(encoding))
    assert len(kb.ingest(docs).added) == 12
    assert [(p.heading, p.text) for p in kb.scan()] == [("Congés", text[2:].strip())] * 12


def test_changed_options_take_effect_and_omitted_ones_stay(kb, docs, embedder):
    file = docs / "a.txt"
    file.write_bytes("平台".encode("gb18030"))
    kb.ingest(file, metadata={"public": 1})
    assert texts(kb, str(file)) != ["平台"]
    assert kb.ingest(file, encoding="GB18030").updated == [str(file)]
    assert [(p.text, p.metadata) for p in kb.scan()] == [("平台", {"public": 1})]
    embedder.embedded.clear()
    assert kb.ingest(file).unchanged == [str(file)]
    assert kb.ingest(file, metadata={"public": True}).updated == [str(file)]
    assert (kb.count({"metadata.public": True}), texts(kb, str(file)), embedder.embedded) == (1, ["平台"], [])
    kb.ingest(file, metadata={})
    assert [p.metadata for p in kb.scan()] == [{}]


def test_changes_to_passages_stay_until_the_file_changes(kb, docs, sql, monkeypatch):
    file, key = write(docs / "a.md", sections("pay", "leave")), "a.md#000001"
    kb.ingest(docs, root=docs)
    original = list(kb.scan())
    for edit in [
        lambda: kb.delete([key]),
        lambda: kb.update([key], set={"page": 3}),
        lambda: kb.update([key], set={"metadata.seen": True}),
        lambda: kb.update([key], set={"source": "other"}),
        lambda: kb.add([memdb.Passage(key=key, text="Rewritten.", source="a.md")]),
        lambda: kb.add([memdb.Passage(key="extra", text="Extra.", source="a.md")]),
        lambda: sql("update memdb.passages set text = 'Edited.'"),
    ]:
        edit()
        edited = list(kb.scan())
        monkeypatch.setattr(ingestion, "READER_VERSION", ingestion.READER_VERSION + 1)
        for options in [{"root": docs}, {"root": docs, "encoding": "cp1252"}, {"prune": True}]:
            assert kb.ingest(docs, **options) == memdb.IngestReport(unchanged=["a.md"])
        assert list(kb.scan()) == edited != original
        write(file, file.read_text() + "\n")
        assert kb.ingest(docs, root=docs).updated == ["a.md"]
        assert (list(kb.scan()), kb.sources()) == (original, ["a.md"])


def test_new_metadata_reaches_edited_passages_and_undoes_no_edit(kb):
    text = sections("pay", "leave", "pets")
    kb.add_text("a.md", text, metadata={"public": True, "team": "hr", "old": 1})
    kb.delete(["a.md#000001"])
    kb.update(["a.md#000002"], set={"metadata.team": "it"})
    outcomes = [kb.add_text("a.md", text, metadata={"public": False, "team": "hr"}) for _ in range(2)]
    assert outcomes == ["updated", "unchanged"]
    assert [passage.metadata for passage in kb.scan()] == [{"public": False, "team": team} for team in ("it", "hr")]


def test_new_metadata_cannot_take_an_edited_passage_past_the_limit(kb):
    kb.add_text("a.md", "Text.")
    kb.update(["a.md#000001"], set={"metadata.a": "x" * 600_000})
    with pytest.raises(memdb.InvalidInputError, match="#000001' is larger than the limit of 1 MiB"):
        kb.add_text("a.md", "Text.", metadata={"b": "x" * 600_000})
    assert list(kb.get("a.md#000001").metadata) == ["a"]


def test_a_file_is_stored_once_whatever_root_is_given(kb, docs):
    file = write(docs / "hr/a.md", "Text.")
    kb.ingest(docs, metadata={"team": "hr"})
    for root, old, new in [(docs, str(file), "hr/a.md"), (file.parent, "hr/a.md", "a.md"), (None, "a.md", str(file))]:
        assert kb.ingest(file, root=root) == memdb.IngestReport(added=[new], removed=[old])
        assert [(passage.source, passage.metadata) for passage in kb.scan()] == [(new, {"team": "hr"})]


def test_a_document_goes_with_its_last_passage(kb, docs, sql):
    write(docs / "a.md", sections("pay", "leave"))
    kb.ingest(docs, root=docs)
    for erase in [
        lambda: kb.delete(where={"source": "a.md"}),
        lambda: kb.remove("a.md"),
        kb.clear,
        lambda: sql("delete from memdb.passages"),
        lambda: sql("truncate memdb.passages"),
    ]:
        erase()
        assert (kb.sources(), kb.count(), sql("select * from memdb.documents")) == ([], 0, [])
        assert kb.ingest(docs, root=docs).added == ["a.md"]


def test_texts_and_passages_added_directly_are_documents_too(kb):
    assert (kb.sources(), kb.remove("faq.md")) == ([], 0)
    outcomes = [kb.add_text("faq.md", text) for text in [sections("a", "b", "c"), *[sections("a", "b")] * 2]]
    assert outcomes == ["added", "updated", "unchanged"]
    kb.add([memdb.Passage(key="k", text="By hand.", source="manual")])
    assert kb.sources() == ["faq.md", "manual"]
    assert kb.add_text("faq.md", "") == "updated"
    assert (kb.sources(), kb.count()) == (["faq.md", "manual"], 1)
    assert (kb.remove("manual"), kb.remove("faq.md"), kb.sources()) == (1, 0, [])


def test_long_and_undecodable_names_stay_apart(kb, docs):
    deep = docs.joinpath(*["d" * 200] * 4)
    files = [deep / "a.txt", deep / "b.txt", docs / os.fsdecode(b"caf\xe8.txt"), docs / os.fsdecode(b"caf\xe9.txt")]
    for number, file in enumerate(files):
        write(file, f"Text {number}.")
    sources = [str(files[0]), str(files[1]), f"{docs}/caf\\xe8.txt", f"{docs}/caf\\xe9.txt"]
    assert kb.ingest(docs).added == sorted(sources)
    assert [texts(kb, source) for source in sources] == [[f"Text {number}."] for number in range(4)]
    files[0].unlink()
    files[2].unlink()
    assert kb.ingest(docs, prune=True).removed == [sources[2], sources[0]]


def test_each_failure_has_its_reason_and_an_earlier_version_stays(kb, docs, caplog):
    caplog.set_level("DEBUG")
    write_pdf(docs / "broken.pdf", ["The first edition."])
    kb.ingest(docs, root=docs)
    write(docs / "broken.pdf", "%PDF-1.4 and no more")
    write_pdf(docs / "scan.pdf", [SCAN])
    write_pdf(docs / "partly.pdf", [SCAN, "Typed text.", SCAN])
    write_pdf(docs / "locked.pdf", ["Salaries."], password="sesame")
    (docs / "old.doc").write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600))
    os.truncate(write(docs / "huge.txt", ""), MAX_CONTENT_BYTES + 1)
    os.mkfifo(docs / "pipe.txt")
    named = [write(docs / "story.epub", "x"), docs / "missing.md", write(docs.parent / "outside.txt", "x")]
    report = kb.ingest([docs, *named], root=docs, prune=True, password="hunter2")
    expected = {
        str(named[2]): "outside the root",
        "broken.pdf": "damaged",
        "huge.txt": "too large",
        "locked.pdf": "password is wrong",
        "missing.md": "No such file",
        "old.doc": "old Word format",
        "pipe.txt": "pipe",
        "scan.pdf": "no text layer",
        "story.epub": "unsupported",
    }
    assert [failure.source for failure in report.failed] == list(expected)
    assert [failure for failure in report.failed if expected[failure.source] not in failure.reason] == []
    assert (report.added, report.removed, report.pages_without_text) == (["partly.pdf"], [], {"partly.pdf": [1, 3]})
    assert texts(kb, "broken.pdf") == ["The first edition."]
    assert "hunter2" not in repr(report) + caplog.text
    assert kb.ingest(docs, root=docs, password="sesame").added == ["locked.pdf"]
    again = kb.ingest(docs, root=docs)
    assert (again.unchanged, again.pages_without_text) == (["locked.pdf", "partly.pdf"], {"partly.pdf": [1, 3]})


@pytest.mark.parametrize("rooted", [True, False])
def test_prune_removes_only_files_that_are_gone_from_the_given_folders(kb, docs, rooted):
    root, prefix = (docs, "") if rooted else (None, f"{docs}/")
    names = ["hr/gone.md", "hr/deep/gone.md", "hr/kept.md", "hr/.hidden.md", "hr-old/gone.md"]
    kb.ingest([write(docs / name, "Text.") for name in names], root=root)
    kb.add_text(f"{prefix}hr/typed.md", "Text.")
    for name in names:
        if "gone" in name:
            (docs / name).unlink()
    assert kb.ingest(docs / "hr", root=root).removed == []
    assert kb.ingest(docs / "hr/kept.md", root=root, prune=True).removed == []
    assert kb.ingest(docs / "hr", root=root, prune=True).removed == [f"{prefix}hr/deep/gone.md", f"{prefix}hr/gone.md"]
    assert kb.sources() == [prefix + name for name in ["hr-old/gone.md", "hr/.hidden.md", "hr/kept.md", "hr/typed.md"]]


def test_a_missing_unreadable_or_vanishing_folder_prunes_nothing(kb, docs, monkeypatch):
    file, moved = write(docs / "a.md", "Text."), docs.with_name("moved")
    kb.ingest(docs)
    docs.rename(moved)
    assert [failure.source for failure in kb.ingest(docs, prune=True).failed] == [str(docs)]
    write(docs / "b.md", "Text.")
    assert kb.ingest(docs, prune=True, progress=lambda *_: docs.rename(docs.with_name("unmounted"))).removed == []
    docs.mkdir()

    # Permissions would not stop a superuser.
    def refuse(path):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "iterdir", refuse)
    [failure] = kb.ingest(docs, prune=True).failed
    assert failure.reason == "The folder is unreadable: Permission denied. Check its permissions."
    assert kb.sources() == [str(file), str(docs / "b.md")]


@pytest.mark.parametrize("link_left", [False, True])
def test_a_folder_with_a_root_may_move(kb, docs, link_left):
    write(docs / "a.md", "One.")
    write(docs / "b.md", "Two.")
    kb.ingest(docs, root=docs)
    moved = docs.rename(docs.with_name("moved"))
    if link_left:
        docs.symlink_to(moved)
    (moved / "b.md").unlink()
    assert kb.ingest(moved, root=moved, prune=True) == memdb.IngestReport(unchanged=["a.md"], removed=["b.md"])


def test_prune_leaves_the_documents_of_another_root(kb, docs):
    hr, it = write(docs / "hr/leave.md", "Leave.").parent, write(docs / "it/vpn.md", "VPN.").parent
    kb.ingest(hr, root=hr)
    assert kb.ingest(it, root=it, prune=True) == memdb.IngestReport(added=["vpn.md"])
    hr.rename(docs / "unmounted")
    assert kb.ingest(it, root=it, prune=True).removed == []
    (docs / "unmounted").rename(hr)
    (hr / "leave.md").rename(it / "leave.md")
    assert kb.ingest(it, root=it).unchanged == ["leave.md", "vpn.md"]
    assert kb.ingest(hr, root=hr, prune=True).removed == []
    (it / "leave.md").unlink()
    assert kb.ingest(it, root=it, prune=True).removed == ["leave.md"]


def test_a_file_does_not_replace_its_namesake_under_another_root(kb, docs):
    hr, it = write(docs / "hr/README.md", "People.").parent, write(docs / "it/README.md", "Laptops.").parent
    for folder in (hr, it):
        write(folder / "LICENSE.txt", "The same.")
    kb.ingest(hr, root=hr)
    report = kb.ingest(it, root=it, prune=True)
    assert (report.unchanged, [failure.source for failure in report.failed]) == (["LICENSE.txt"], ["README.md"])
    assert f"under the root {hr}" in report.failed[0].reason
    assert texts(kb, "README.md") == ["People."]
    (it / "LICENSE.txt").unlink()
    kb.remove("README.md")
    assert kb.ingest(it, root=it, prune=True) == memdb.IngestReport(added=["README.md"])


def test_links_are_followed_once(kb, docs):
    write(docs / "sub" / "a.md", "Text.")
    (docs / "sub" / "up").symlink_to(docs)
    (docs / "alias.md").symlink_to(docs / "sub" / "a.md")
    (docs / "loop.md").symlink_to("loop.md")
    report = kb.ingest([docs, docs / "sub"], root=docs)
    assert (report.added, [failure.source for failure in report.failed]) == (["sub/a.md"], ["loop.md"])


def test_a_link_out_of_the_given_folders_is_named_and_not_followed(kb, docs):
    private = docs.with_name("docs-private")
    files = [write(private / name, "Salaries.") for name in ("pay.txt", "bonus.txt")]
    (docs / "folder").symlink_to(private)
    (docs / "file.txt").symlink_to(files[0])
    (docs / ".step").symlink_to(files[1])
    (docs / "chain.txt").symlink_to(".step")
    for root in (None, docs, docs.parent):
        report = kb.ingest(docs, root=root)
        assert [failure.source for failure in report.failed] == sorted(map(str, [private, *files]))
        assert all("outside" in failure.reason for failure in report.failed)
    assert kb.count() == 0
    assert kb.ingest([docs, docs / "folder"]) == memdb.IngestReport(added=sorted(map(str, files)))


def test_a_file_that_changes_while_it_is_read_is_stored_under_its_own_hash(kb, docs, monkeypatch):
    file, versions, read = write(docs / "a.txt", "First."), ["Second."], ingestion.read_document

    def edit_then_read(path, **options):
        if versions:
            write(path, versions.pop())
        return read(path, **options)

    monkeypatch.setattr(ingestion, "read_document", edit_then_read)
    kb.ingest(file)
    assert texts(kb, str(file)) == ["Second."]
    kb.ingest(write(file, "First."))
    assert texts(kb, str(file)) == ["First."]
    versions += ["Four.", "Five.", "Six."]
    assert "kept changing" in kb.ingest(write(file, "Third.")).failed[0].reason


def test_a_slow_ingest_does_not_overwrite_a_newer_version(kb, docs, embedder):
    file, embed = write(docs / "a.txt", "Older."), embedder.embed_documents

    def overtake(batch):
        embedder.embed_documents = embed
        kb.ingest(write(file, "Newer."))
        return embed(batch)

    embedder.embed_documents = overtake
    assert kb.ingest(file).unchanged == [str(file)]
    assert texts(kb, str(file)) == ["Newer."]


def test_two_ingests_at_once_add_each_file_once(kb, docs):
    names = [write(docs / f"{number}.md", sections("pay", "leave")).name for number in range(6)]
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: kb.ingest(docs, root=docs, prune=True), range(2))
    assert (sorted(first.added + second.added), sorted(first.unchanged + second.unchanged)) == (names, names)
    assert kb.count() == 12


def test_a_reader_sees_one_version_whole(kb):
    versions = [sections("old1", "old2", "old3"), sections("new1", "new2")]
    kb.add_text("a.md", versions[0])
    seen, done = set(), threading.Event()

    def look():
        while not done.is_set():
            seen.add(tuple(sorted(hit.item.heading for hit in kb.search("old1 old2 old3 new1 new2", mode="keyword"))))

    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(look)
        try:
            for turn in range(1, 13):
                kb.add_text("a.md", versions[turn % 2])
        finally:
            done.set()
        reader.result()
    assert seen
    assert seen <= {("old1", "old2", "old3"), ("new1", "new2")}


def test_a_failing_embedder_or_a_rollback_leaves_the_old_version(db, kb, embedder):
    kb.add_text("a", "Old.")

    def roll_back():
        with db.transaction() as tx:
            tx.knowledge("handbook").add_text("a", "New.")
            raise LookupError

    with pytest.raises(LookupError):
        roll_back()
    embedder.embed_documents = lambda batch: 1 / 0
    with pytest.raises(memdb.ModelError):
        kb.add_text("a", "New.")
    assert (texts(kb, "a"), kb.add_text("a", "Old.")) == (["Old."], "unchanged")


def test_bad_arguments_are_refused_before_anything_is_written(db, kb, docs):
    write(docs / "a.txt", "Text.")
    for call, message in [
        (lambda: kb.ingest(""), "names no file"),
        (lambda: kb.ingest([docs, None]), "not NoneType"),
        (lambda: kb.ingest(docs, root=docs / "a.txt"), "not a folder"),
        (lambda: kb.ingest(docs, encoding="klingon"), "not a text encoding"),
        (lambda: kb.ingest(docs, metadata=[1]), "metadata must be a dict"),
        (lambda: kb.ingest(docs, prune="no"), "prune must be"),
        (lambda: kb.add_text("", "Text."), "1 to 4,096"),
        (lambda: kb.add_text("a\x00", "Text."), "NUL"),
        (lambda: kb.add_text("a", b"Text."), "not bytes"),
    ]:
        with pytest.raises(memdb.InvalidInputError, match=message):
            call()
    assert db.collections() == []


def test_the_async_twins_work_in_a_keyword_only_knowledge_base(db, docs):
    kb = db.knowledge(embedder=None)
    write(docs / "a.txt", "Leave lasts a week.")

    async def use():
        report = await kb.aingest(docs, root=docs)
        await kb.aadd_text("b", "Pay is monthly.")
        return report.added, await kb.asources(), await kb.aremove("b"), (await kb.aask("leave")).sources[0].item.text

    assert asyncio.run(use()) == (["a.txt"], ["a.txt", "b"], 1, "Leave lasts a week.")
