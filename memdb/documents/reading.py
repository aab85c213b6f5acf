"""Choose the reader for a file, or say why there is none."""

import hashlib
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from memdb.documents.decoding import check_encoding, decode
from memdb.documents.delimited import read_delimited
from memdb.documents.limits import MAX_CONTENT_BYTES, MAX_FILE_BYTES, check_size
from memdb.documents.model import Document
from memdb.documents.office.package import refuse_older_format
from memdb.documents.office.powerpoint import read_powerpoint
from memdb.documents.text import read_text
from memdb.errors import DocumentError

# Raise this when a file that has not changed would give other passages: `ingest` then reads stored files again.
READER_VERSION = 2

_MARKDOWN = frozenset({".md", ".markdown"})
_HTML = frozenset({".html", ".htm", ".xhtml"})
_DELIMITED = frozenset({".csv", ".tsv"})
_TEXT = _MARKDOWN | _HTML | _DELIMITED | {".txt"}
# .doc is never read. It is listed so that a folder's old Word files fail, with the way out.
SUFFIXES = frozenset({*_TEXT, ".pdf", ".docx", ".doc", ".pptx", ".xlsx"})


def read_document(
    path: str | os.PathLike[str], *, password: str | None = None, encoding: str | None = None
) -> Document:
    """Read a file with one of the `SUFFIXES`, or raise a `DocumentError` whose message is the reason.

    `password` is used only for a locked PDF, and `encoding` only for a text file without a byte order mark.
    """
    if encoding is not None:
        check_encoding(encoding)
    path = Path(path)
    suffix = path.suffix.lower()
    # Some readers are imported only when they are needed, because their libraries are slow to load.
    with _opened(path) as file:
        if suffix in _TEXT:
            text, guessed = decode(file.read(), encoding)
            document, damaged = _read_decoded(text, suffix), text.count("\ufffd")
            remarks = (f"damaged characters: {damaged:,}",) if damaged else ()
            return replace(document, unread=document.unread + remarks, guessed_encoding=guessed)
        if suffix == ".pdf":
            from memdb.documents.pdf.process import read_pdf

            return read_pdf(path, password)
        if suffix == ".xlsx":
            from memdb.documents.office.excel import read_excel

            refuse_older_format(file, "Excel", suffix)
            return read_excel(file)
        if suffix == ".pptx":
            refuse_older_format(file, "PowerPoint", suffix)
            return read_powerpoint(file)
        from memdb.documents.office.word import read_word

        refuse_older_format(file, "Word", ".docx", named_older=suffix == ".doc")
        return read_word(file)


def _read_decoded(text: str, suffix: str) -> Document:
    if suffix in _HTML:
        from memdb.documents.html import read_html

        return read_html(text)
    return read_delimited(text) if suffix in _DELIMITED else read_text(text, markdown=suffix in _MARKDOWN)


def hash_file(path: Path) -> str:
    """The SHA-256 of a file, unless `read_document` would refuse it by its name or size."""
    with _opened(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_text(path: Path) -> bool:
    return path.suffix.lower() in _TEXT


def is_markdown(name: str) -> bool:
    return name.lower().endswith(tuple(_MARKDOWN))


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    suffix = path.suffix.lower()
    try:
        status = path.stat()
        # Opening a named pipe would wait forever.
        if not stat.S_ISREG(status.st_mode):
            raise DocumentError("The file is unreadable: it is a folder, pipe or device. Name a regular file.")
        if suffix not in SUFFIXES:
            known = ", ".join(sorted(SUFFIXES - {".doc"}))
            raise DocumentError(f"The file type {suffix!r} is unsupported. Save the file as one of: {known}.")
        check_size("The file", status.st_size, MAX_CONTENT_BYTES if suffix in _TEXT else MAX_FILE_BYTES)
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise DocumentError(
            f"The file is unreadable: {error.strerror or error}. Check its path and its permissions."
        ) from error
