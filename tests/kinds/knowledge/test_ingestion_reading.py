import pytest

import memdb
from memdb.kinds.knowledge import ingestion
from tests.documents.builders import write_pdf

NOTICE = "".join(
    f"## {country}\n\nOur staff there.\n\n### Notice period\n\n{length}.\n\n"
    for country, length in [("Germany", "Either side gives three months, in writing"), ("Japan", "Thirty days")]
)


@pytest.fixture
def kb(db):
    return db.knowledge("handbook")


def test_the_report_names_what_was_guessed_skipped_or_not_read_on_every_run(kb, tmp_path):
    text = "Отчёт нужно сдать до конца месяца. Подпись обязательна."
    (tmp_path / "ru.txt").write_bytes(text.encode("cp1251"))
    (tmp_path / "prices.csv").write_bytes("item;price\nthé;3".encode() + b"\xff")
    (tmp_path / "book.epub").touch()
    remarks = {
        "skipped": ["book.epub"],
        "unread": {"prices.csv": ["damaged characters: 1"]},
        "guessed_encodings": {"ru.txt": "cp1251"},
    }
    for outcome in ("added", "unchanged"):
        assert kb.ingest(tmp_path, root=tmp_path) == memdb.IngestReport(
            **{outcome: ["prices.csv", "ru.txt"]}, **remarks
        )
    assert [passage.text for passage in kb.scan()] == ["item | price\n\nthé | 3\ufffd", text]
    assert kb.ingest(tmp_path / "ru.txt", root=tmp_path, encoding="cp1251").guessed_encodings == {}


def test_a_passage_is_found_by_its_outer_headings(kb):
    kb.add_text("staff.md", NOTICE)
    [hit] = kb.search("notice period in Germany", 1, mode="keyword")
    assert hit.item.heading == "Notice period"
    assert hit.item.text == "Germany > Notice period\n\nEither side gives three months, in writing."


def test_files_of_the_first_release_are_read_again_and_only_new_passages_embedded(
    released, create_database, embedder, tmp_path
):
    url = create_database()
    (tmp_path / "staff.md").write_text(NOTICE)
    (tmp_path / "plain.txt").write_text("Nothing new.")
    ingest_there = "memdb.connect(url, embedder=WordEmbedder()).knowledge('kb').ingest(folder, root=folder).updated"
    released("from tests.embedders import WordEmbedder\nmemdb.connect(url).migrate()", url=url, folder=str(tmp_path))
    released(ingest_there)
    with memdb.connect(url, embedder=embedder) as db:
        db.migrate()
        kb = db.knowledge("kb")
        assert kb.ingest(tmp_path, root=tmp_path) == memdb.IngestReport(updated=["staff.md"], unchanged=["plain.txt"])
        assert [text.split("\n")[1] for text in embedder.embedded] == [
            "Germany > Notice period",
            "Japan > Notice period",
        ]


def test_a_new_guess_at_an_unchanged_file_is_reported_and_can_be_overruled(released, create_database, tmp_path):
    url, text = create_database(), "The meeting is in 北京 on Friday. " + "Everyone should bring a laptop. " * 5
    (tmp_path / "trip.txt").write_bytes(text.encode("gb18030"))
    first = "db = memdb.connect(url, embedder=None)\ndb.migrate()\ndb.knowledge('kb').ingest(folder, root=folder).added"
    released(first, url=url, folder=str(tmp_path))
    with memdb.connect(url, embedder=None) as db:
        db.migrate()
        kb = db.knowledge("kb")
        assert [passage.text for passage in kb.scan()] == [text.strip()]
        report = kb.ingest(tmp_path, root=tmp_path)
        assert (report.updated, report.guessed_encodings) == (["trip.txt"], {"trip.txt": "cp1252"})
        kb.ingest(tmp_path / "trip.txt", root=tmp_path, encoding="gb18030")
        assert kb.ingest(tmp_path, root=tmp_path) == memdb.IngestReport(unchanged=["trip.txt"])
        assert [passage.text for passage in kb.scan()] == [text.strip()]


def test_a_locked_pdf_keeps_its_passages_until_a_better_reader_gets_its_password(kb, tmp_path, monkeypatch):
    file = write_pdf(tmp_path / "pay.pdf", ["Salaries."], password="sesame")
    kb.ingest(file, root=tmp_path, password="sesame")
    monkeypatch.setattr(ingestion, "READER_VERSION", ingestion.READER_VERSION + 1)
    report = kb.ingest(file, root=tmp_path)
    assert (report.unchanged, report.failed, kb.count()) == (["pay.pdf"], [], 1)
    assert "locked" in report.unread["pay.pdf"][0]
    for password in ("sesame", None):
        assert kb.ingest(file, root=tmp_path, password=password) == memdb.IngestReport(unchanged=["pay.pdf"])
