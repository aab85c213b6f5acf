"""Find struck-out text in a PDF, which records only that a line is drawn across it."""

import ctypes
from collections import defaultdict
from collections.abc import Iterator

import pypdfium2 as pdfium
from pypdfium2 import raw

# In points. Anything higher is a shape, not a line.
_THICKEST = 3
# Where a line strikes a character, as shares of the height of its box from the bottom. An underline is lower.
_LOWEST, _HIGHEST = 0.3, 0.65


def struck_characters(page: pdfium.PdfPage, text: pdfium.PdfTextPage) -> set[int]:
    """The indexes of the characters under a line that starts and ends with them, as a chart's or a table's does not."""
    lines = list(_horizontal_lines(page))
    # By each whole point of height at which a line would strike them: index, left, right and height.
    characters: dict[int, list[tuple[int, float, float, float]]] = defaultdict(list)
    for index in range(text.count_chars() if lines else 0):
        left, bottom, right, top = text.get_charbox(index, loose=True)
        if 0 < (height := top - bottom) < page.get_height():
            for point in range(round(bottom + _LOWEST * height), round(bottom + _HIGHEST * height) + 1):
                characters[point].append((index, left, right, height))
    struck: set[int] = set()
    for start, end, y in lines:
        if crossed := [box for box in characters.get(round(y), ()) if start < (box[1] + box[2]) / 2 < end]:
            indexes, lefts, rights, heights = zip(*crossed, strict=True)
            uncovered = end - start - (sum(rights) - sum(lefts))
            if max(min(lefts) - start, end - max(rights)) < max(heights) and uncovered < (end - start) / 2:
                struck.update(indexes)
    return struck


def _horizontal_lines(page: pdfium.PdfPage) -> Iterator[tuple[float, float, float]]:
    """The left, right and y of each thin line that is drawn, and of each that a reviewer added to strike text out."""
    left, bottom, right, top = edges = [ctypes.c_float() for _ in range(4)]
    for index in range(raw.FPDFPage_CountObjects(page)):
        part = raw.FPDFPage_GetObject(page, index)
        is_path = raw.FPDFPageObj_GetType(part) == raw.FPDF_PAGEOBJ_PATH and raw.FPDFPageObj_GetBounds(part, *edges)
        if is_path and top.value - bottom.value <= _THICKEST < right.value - left.value:
            yield left.value, right.value, (top.value + bottom.value) / 2
    corners = raw.FS_QUADPOINTSF()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        if raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_STRIKEOUT:
            for number in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
                raw.FPDFAnnot_GetAttachmentPoints(annotation, number, corners)
                yield corners.x1, corners.x2, (corners.y1 + corners.y3) / 2
        raw.FPDFPage_CloseAnnot(annotation)
