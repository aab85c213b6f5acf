"""Choose the reader for a file, or say why there is none."""

import hashlib
import io
import mmap
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from memdb.documents.decoding import check_encoding, decode
from memdb.documents.limits import MAX_CONTENT_BYTES, MAX_FILE_BYTES, check_size
from memdb.documents.model import Document
from memdb.documents.text import read_text
from memdb.documents.word import read_word
from memdb.errors import DocumentError

_MARKDOWN = frozenset({".md", ".markdown"})
_TEXT = _MARKDOWN | {".txt"}
# .doc is never read. It is listed so that a folder's old files are reported instead of passed over.
SUFFIXES = _TEXT | {".pdf", ".docx", ".doc"}

_ZIP = b"PK\x03\x04"
# The container of Word 97-2003 files, in which Word also wraps an encrypted .docx.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"


def read_document(
    path: str | os.PathLike[str], *, password: str | None = None, encoding: str | None = None
) -> Document:
    """Read a PDF, Word, text or Markdown file, or raise a `DocumentError` whose message is the reason.

    `password` is used only for a locked PDF, and `encoding` only for a text file without a byte order mark.
    """
    if encoding is not None:
        check_encoding(encoding)
    path = Path(path)
    suffix = path.suffix.lower()
    with _opened(path) as file:
        if suffix in _TEXT:
            return read_text(decode(file.read(), encoding), markdown=suffix in _MARKDOWN)
        if suffix == ".pdf":
            # Imported here because it loads PDFium.
            from memdb.documents.pdf import read_pdf

            return read_pdf(file, password)
        _refuse_other_word_formats(file, suffix)
        return read_word(file)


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


def _refuse_other_word_formats(file: BinaryIO, suffix: str) -> None:
    start = file.read(len(_COMPOUND_FILE))
    if start == _COMPOUND_FILE:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if content.find("EncryptedPackage".encode("utf-16-le")) >= 0:
                raise DocumentError(
                    "The Word file is encrypted, and only PDFs can be unlocked. Save a copy without the password."
                )
    if start == _COMPOUND_FILE or (suffix == ".doc" and not start.startswith(_ZIP)):
        raise DocumentError("The file is in the old Word format (.doc). Open it in Word and save it as .docx.")
