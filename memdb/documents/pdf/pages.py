"""PDF files, through PDFium, one page at a time. This runs in the process that `read_pdf` starts."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import BinaryIO

import pypdfium2 as pdfium
from pypdfium2 import raw

from memdb.documents.limits import MAX_CONTENT_BYTES, MAX_PAGES, check_count, check_size
from memdb.documents.model import Document, assemble
from memdb.documents.pdf.layout import Flow
from memdb.documents.pdf.lines import Line, read_lines
from memdb.documents.pdf.margins import split_margins
from memdb.documents.pdf.strikes import struck_characters
from memdb.errors import DocumentError

# PDFium keeps what it has parsed until the document is closed.
_PAGES_PER_OPENING = 200
# A scanner may add a page number or its own name as real text.
_LONGEST_STAMP = 30
# More shapes than a blank page's rules and background: a drawing, or letters turned into outlines.
_FEWEST_SHAPES = 20
# What a font gives for a glyph whose meaning it does not record.
_UNKNOWN_SIGN = re.compile("[\ue000-\uf8ff\ufffd]")
_ANNOTATIONS = {
    raw.FPDF_ANNOT_TEXT: "comments",
    raw.FPDF_ANNOT_FREETEXT: "comments",
    raw.FPDF_ANNOT_WIDGET: "form fields",
    raw.FPDF_ANNOT_FILEATTACHMENT: "embedded files",
}


def answer(path: str, password: str | None) -> None:
    """Write a space to standard output after each page, and then the document or the error as JSON."""
    try:
        with Path(path).open("rb") as file:
            document = read_pages(file, password)
    except DocumentError as error:
        json.dump({"error": str(error)}, sys.stdout)
    else:
        json.dump({**asdict(replace(document, blocks=())), "blocks": list(map(astuple, document.blocks))}, sys.stdout)


def read_pages(file: BinaryIO, password: str | None) -> Document:
    flow = Flow()
    unread: Counter[str] = Counter()
    without_text: list[int] = []
    size = number = 0
    try:
        for number, page in enumerate(split_margins(_pages(file, password, unread, without_text)), 1):
            size += sum(len(line.text.encode()) for line in page.body)
            check_size("The PDF's unpacked text", size, MAX_CONTENT_BYTES)
            flow.add_page(number, page)
    except pdfium.PdfiumError as error:
        raise DocumentError(
            "The PDF is damaged, or is not a PDF. Export it again, or fetch a complete copy."
        ) from error
    if without_text and (not flow.blocks or len(without_text) == number):
        raise DocumentError("The PDF is a scan with no text layer. Run OCR on it first, for example with OCRmyPDF.")
    return replace(assemble(flow.blocks, unread), pages_without_text=tuple(without_text))


def _pages(file: BinaryIO, password: str | None, unread: Counter[str], without_text: list[int]) -> Iterator[list[Line]]:
    with closing(_open(file, password)) as pdf:
        count = len(pdf)
        unread["embedded files"] += pdf.count_attachments()
    check_count("pages", count, MAX_PAGES)
    for first in range(0, count, _PAGES_PER_OPENING):
        with closing(_open(file, password)) as pdf:
            for index in range(first, min(count, first + _PAGES_PER_OPENING)):
                with closing(pdf[index]) as page, closing(page.get_textpage()) as text:
                    lines = read_lines(text, page.get_bbox(), struck_characters(page, text))
                    if _is_picture(page, lines):
                        without_text.append(index + 1)
                    else:
                        unread["pictures"] += _count_pictures(page)
                    unread.update(_annotations(page))
                    unread["symbols"] += sum(len(_UNKNOWN_SIGN.findall(line.text)) for line in lines)
                print(end=" ", flush=True)
                yield lines


def _count_pictures(page: pdfium.PdfPage) -> int:
    parts = (raw.FPDFPage_GetObject(page, index) for index in range(raw.FPDFPage_CountObjects(page)))
    return sum(raw.FPDFPageObj_GetType(part) == raw.FPDF_PAGEOBJ_IMAGE for part in parts)


def _annotations(page: pdfium.PdfPage) -> Iterator[str]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        raw.FPDFPage_CloseAnnot(annotation)
        if kind in _ANNOTATIONS:
            yield _ANNOTATIONS[kind]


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
