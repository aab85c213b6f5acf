import os

import pytest

from memdb.documents import SUFFIXES, read_document
from memdb.errors import DocumentError
from tests.documents.builders import COMPOUND_FILE, paragraph, write_docx, write_pdf


def test_suffixes_count_in_any_letter_case(tmp_path):
    (tmp_path / "a.TxT").write_text("Hello")
    write_pdf(tmp_path / "简介 é.PDF", ["Hello"])
    write_docx(tmp_path / "c.Docx", paragraph("Hello"))
    write_docx(tmp_path / "misnamed.DOC", paragraph("Hello"))
    paths = [path for path in tmp_path.iterdir() if path.suffix.lower() in SUFFIXES]
    assert [read_document(str(path)).blocks[0].text for path in paths] == ["Hello"] * 4


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("old.doc", COMPOUND_FILE, "old Word format"),
        ("old.doc", b"{\\rtf1 Hello}", "old Word format"),
        ("renamed.docx", COMPOUND_FILE, "old Word format"),
        ("locked.docx", COMPOUND_FILE + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
        ("empty.docx", b"", "damaged"),
        ("empty.xlsx", b"", "Excel file is damaged"),
        ("renamed.pptx", COMPOUND_FILE, r"old PowerPoint format \(\.ppt\)"),
        ("book.epub", b"", r"'\.epub' is unsupported.*\.csv, \.docx, .*\.xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_kind_of_failure_has_its_reason(tmp_path, name, content, reason):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DocumentError, match=reason):
        read_document(tmp_path / name)


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("nowhere")])
def test_what_is_no_file_is_unreadable(tmp_path, make):
    make(tmp_path / "a.txt")
    with pytest.raises(DocumentError, match="unreadable"):
        read_document(tmp_path / "a.txt")


@pytest.mark.parametrize(("name", "limit"), [("a.txt", 64), ("a.pdf", 256), ("a.docx", 256)])
def test_a_file_past_its_limit_is_refused(tmp_path, name, limit):
    with (tmp_path / name).open("wb") as file:
        file.truncate(limit * 2**20 + 1)
    with pytest.raises(DocumentError, match=f"too large.*{limit} MiB"):
        read_document(tmp_path / name)
