"""The characters of a PDF page as lines with a place and a size."""

import ctypes
import math
import re
import unicodedata
from dataclasses import dataclass

import pypdfium2 as pdfium
from pypdfium2 import raw

from memdb.documents.sentences import is_unspaced

# PDFium puts U+0002 in place of a hyphen at a line's end, and no line break after it.
_WORD = re.compile(r"[^\s\x00-\x1f]+\x02?")
# Ligatures, and the Kangxi radicals that some fonts report in place of the Chinese characters that they look like.
_LOOKALIKES = {
    code: unicodedata.normalize("NFKC", chr(code)) for code in (*range(0xFB00, 0xFB07), *range(0x2F00, 0x2FD6))
}
_PLAIN = {**_LOOKALIKES, 0x02: "-", 0xFFFE: "-", 0xFEFF: "", 0xF0B7: "•", 0xF0A7: "•"}
_BOLD_FONT = re.compile(rb"bold|black|heavy|cmbx|sfbx|-medi$", re.IGNORECASE)
# In font sizes: wider than the spaces of justified text.
_CELL_GAP = 1.4


@dataclass(slots=True)
class Line:
    """Text on one baseline without a wide gap. Places are in points, along and across the writing, with y upwards."""

    text: str
    left: float
    right: float
    y: float
    size: float
    bold: bool
    is_row: bool = False


def read_lines(page: pdfium.PdfTextPage) -> list[Line]:
    """The lines in the order in which they are drawn."""
    handle = page.raw
    # One character per index, which the text that PDFium returns in one piece does not promise.
    text = "".join([chr(min(raw.FPDFText_GetUnicode(handle, index), 0x10FFFF)) for index in range(page.count_chars())])
    lines: list[Line] = []
    previous = 0
    for match in _WORD.finditer(text):
        word = _measure(handle, match[0], match.start())
        _detach_footnote_mark(handle, word, match.start())
        line = lines[-1] if lines else None
        if line is None or not _continues(line, word):
            lines.append(word)
        else:
            is_guessed = raw.FPDFText_IsGenerated(handle, previous) == 1
            # PDFium breaks the line around a superscript. A footnote mark must not become a number's last digit.
            is_raised = "\n" in text[previous : match.start()] and not (line.text[-1] + word.text[0]).isdigit()
            touches = is_raised and word.left - line.right < 0.05 * line.size
            unspaced = is_guessed and is_unspaced(line.text[-1]) and is_unspaced(word.text[0])
            # A superscript or a drop capital must not set the size of its line.
            if len(word.text) > len(line.text):
                line.size, line.y = word.size, word.y
            line.text += word.text if touches or unspaced else f" {word.text}"
            line.right = word.right
            line.bold = line.bold and word.bold
        previous = match.end()
    for line in lines:
        # Characters beyond the first 65,536 may arrive as two halves.
        whole = line.text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        line.text = whole.translate(_PLAIN).strip()
    return [line for line in lines if line.text]


def _continues(line: Line, word: Line) -> bool:
    size = max(line.size, word.size)
    is_marker = len(line.text) == 1 and not line.text.isalnum() and line.text != "-"
    widest = 3 if is_marker else _CELL_GAP
    return abs(word.y - line.y) < 0.6 * size and -size < word.left - line.right < widest * size


def _detach_footnote_mark(handle: object, word: Line, first: int) -> None:
    """Keep 250 with a small raised 1 from being read as 2501."""
    for at in range(max(1, len(word.text) - 3), len(word.text)):
        if word.text[at - 1 : at + 1].isdigit() and _measure(handle, "0", first + at).size < 0.85 * word.size:
            word.text = f"{word.text[:at]} {word.text[at:]}"
            return


def _measure(handle: object, word: str, first: int) -> Line:
    last = first + len(word) - 1
    matrix, box = raw.FS_MATRIX(), raw.FS_RECTF()
    x, y = ctypes.c_double(), ctypes.c_double()
    font = ctypes.create_string_buffer(128)
    raw.FPDFText_GetMatrix(handle, first, matrix)
    raw.FPDFText_GetCharOrigin(handle, first, x, y)
    raw.FPDFText_GetLooseCharBox(handle, last, box)
    raw.FPDFText_GetFontInfo(handle, first, font, len(font), None)
    angle = math.atan2(matrix.b, matrix.a)
    cos, sin = math.cos(angle), math.sin(angle)
    return Line(
        text=word,
        left=x.value * cos + y.value * sin,
        right=max(box.left * cos, box.right * cos) + max(box.top * sin, box.bottom * sin),
        y=y.value * cos - x.value * sin,
        size=round(abs(raw.FPDFText_GetFontSize(handle, first)) * math.hypot(matrix.c, matrix.d), 1) or 1.0,
        bold=_BOLD_FONT.search(font.value) is not None,
    )
