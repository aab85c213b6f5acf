"""PDF files, through PDFium, one page at a time."""

import os
import threading
from collections.abc import Iterator
from contextlib import closing
from typing import BinaryIO

import pypdfium2 as pdfium
from pypdfium2 import raw

from memdb.documents.limits import MAX_CONTENT_BYTES, MAX_PAGES, check_size
from memdb.documents.model import Document, under_headings
from memdb.documents.pdf_layout import Flow
from memdb.documents.pdf_lines import Line, read_lines
from memdb.errors import DocumentError

# PDFium is not thread-safe, even across documents. A fork waits for the lock, so no child inherits it held.
_PDFIUM = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_PDFIUM.acquire, after_in_parent=_PDFIUM.release, after_in_child=_PDFIUM.release)

# PDFium keeps what it has parsed until the document is closed.
_PAGES_PER_OPENING = 200
# A scanner may add a page number or its own name as real text.
_LONGEST_STAMP = 30
# More shapes than a blank page's rules and background: a drawing, or letters turned into outlines.
_FEWEST_SHAPES = 20


def read_pdf(file: BinaryIO, password: str | None) -> Document:
    flow = Flow()
    without_text = []
    size = 0
    try:
        for number, lines, is_picture in _pages(file, password):
            size += sum(len(line.text.encode()) for line in lines)
            check_size("The PDF's unpacked text", size, MAX_CONTENT_BYTES)
            flow.add_page(number, lines)
            if is_picture:
                without_text.append(number)
    except pdfium.PdfiumError as error:
        raise DocumentError(
            "The PDF is damaged, or is not a PDF. Export it again, or fetch a complete copy."
        ) from error
    if without_text and (not flow.blocks or len(without_text) == number):
        raise DocumentError("The PDF is a scan with no text layer. Run OCR on it first, for example with OCRmyPDF.")
    return Document(tuple(under_headings(flow.blocks)), tuple(without_text))


def _pages(file: BinaryIO, password: str | None) -> Iterator[tuple[int, list[Line], bool]]:
    with _PDFIUM, closing(_open(file, password)) as pdf:
        count = len(pdf)
    if count > MAX_PAGES:
        raise DocumentError(
            f"The PDF is too large: {count:,} pages, and the limit is {MAX_PAGES:,}. Split it into smaller files."
        )
    for first in range(0, count, _PAGES_PER_OPENING):
        with _PDFIUM:
            pdf = _open(file, password)
        try:
            for index in range(first, min(count, first + _PAGES_PER_OPENING)):
                with _PDFIUM, closing(pdf[index]) as page, closing(page.get_textpage()) as text:
                    lines = read_lines(text)
                    is_picture = _is_picture(page, lines)
                yield index + 1, lines, is_picture
        finally:
            with _PDFIUM:
                pdf.close()


def _open(file: BinaryIO, password: str | None) -> pdfium.PdfDocument:
    # A PDF that only restricts printing opens with no password, and refuses one that was meant for another file.
    for attempt in (None, password) if password else (None,):
        try:
            return pdfium.PdfDocument(file, password=attempt)
        except pdfium.PdfiumError as error:
            if error.err_code == raw.FPDF_ERR_SECURITY:
                raise DocumentError(
                    "The PDF is locked by a certificate or rights management. Save an unprotected copy."
                ) from error
            if error.err_code != raw.FPDF_ERR_PASSWORD:
                raise
    if password:
        raise DocumentError("The PDF is locked, and the password is wrong. Give the one that opens it.")
    raise DocumentError("The PDF is locked. Give its password with password=.")


def _is_picture(page: pdfium.PdfPage, lines: list[Line]) -> bool:
    """Whether the page shows something that its text does not hold."""
    if sum(len(line.text) for line in lines) > _LONGEST_STAMP:
        return False
    shapes = 0
    for part in page.get_objects():
        if part.type == raw.FPDF_PAGEOBJ_IMAGE:
            left, bottom, right, top = part.get_bounds()
            if not lines or (right - left) * (top - bottom) > 0.8 * page.get_width() * page.get_height():
                return True
        shapes += part.type == raw.FPDF_PAGEOBJ_PATH
    return not lines and shapes >= _FEWEST_SHAPES
