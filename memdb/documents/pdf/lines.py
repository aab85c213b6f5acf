"""The characters of a PDF page as lines with a place and a size."""

import ctypes
import math
import re
import unicodedata
from dataclasses import dataclass
from itertools import chain, groupby, repeat

import pypdfium2 as pdfium
from pypdfium2 import raw

from memdb.documents.sentences import is_unspaced
from memdb.documents.styled import SYMBOL_FONTS, Look, join_pieces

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
# Wider than an ordinary space. It parts two cells only if the rest of a table says so.
_NARROW_CELL_GAP = 0.7
_RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+")
_JOINED_LETTERS = frozenset(unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB1D, 0xFEFD))
_AFTER_DIGIT = re.compile(r"(?<=\d)[-−+]?\d")
_NUMBER = re.compile(r"[-−+]?\d+")
_SMALLER = 0.85

# A page's left, bottom, right and top.
Bounds = tuple[float, float, float, float]


@dataclass(slots=True)
class Line:
    """Text on one baseline without a wide gap. Places are in points, along and across the writing, with y upwards."""

    text: str
    left: float
    right: float
    y: float
    size: float
    bold: bool
    # From 0 at the bottom of the page to 1 at its top.
    height: float
    # The offset in `text`, and the left and right edge, of each gap that may lie between two cells.
    gaps: tuple[tuple[int, float, float], ...] = ()

    @property
    def is_right_to_left(self) -> bool:
        return not self.text.isascii() and _RIGHT_TO_LEFT.search(self.text) is not None


def read_lines(page: pdfium.PdfTextPage, bounds: Bounds, struck: set[int]) -> list[Line]:
    """The lines in the order in which they are drawn. `struck` has the indexes of the struck-out characters."""
    handle = page.raw
    # One character per index, which the text that PDFium returns in one piece does not promise.
    text = "".join([chr(min(raw.FPDFText_GetUnicode(handle, index), 0x10FFFF)) for index in range(page.count_chars())])
    text = _RIGHT_TO_LEFT.sub(lambda letters: _unswapped(page, letters[0], letters.start()), text)
    lines: list[Line] = []
    previous = 0
    for match in _WORD.finditer(text):
        word = _measure(handle, match[0], match.start(), bounds)
        _mark_small_digits(handle, word, match.start(), bounds)
        if not struck.isdisjoint(indexes := range(*match.span())):
            # A word with marks for small digits is longer than its indexes.
            looks = chain((Look.STRUCK if index in struck else Look.PLAIN for index in indexes), repeat(Look.STRUCK))
            word.text = join_pieces(zip(word.text, looks, strict=False))
        if lines and _continues(lines[-1], word):
            is_guessed = raw.FPDFText_IsGenerated(handle, previous) == 1
            _append(lines[-1], word, is_guessed=is_guessed, is_broken="\n" in text[previous : match.start()])
        else:
            lines.append(word)
        # Latin words within right-to-left text start at their far end, and reach their line only with the last one.
        if len(lines) > 1 and lines[-2].is_right_to_left and _continues(lines[-2], lines[-1]):
            _append(lines[-2], lines.pop(), is_guessed=False, is_broken=False)
        previous = match.end()
    for line in lines:
        # Characters beyond the first 65,536 may arrive as two halves.
        whole = line.text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        line.text = whole.translate(_PLAIN).strip()
    return [line for line in lines if line.text]


def _unswapped(page: pdfium.PdfTextPage, letters: str, first: int) -> str:
    """Right-to-left letters in reading order. PDFium also reverses those that one glyph stands for, such as lam-alef.

    Those that it took out of one of Unicode's joined letters are in order already.
    """
    glyphs = groupby(enumerate(letters, first), key=lambda letter: page.get_charbox(letter[0], loose=True))
    texts = ("".join(letter for _, letter in glyph) for _, glyph in glyphs)
    return "".join(text if text in _JOINED_LETTERS else text[::-1] for text in texts)


def _continues(line: Line, word: Line) -> bool:
    size = max(line.size, word.size)
    is_marker = len(line.text) == 1 and not line.text.isalnum() and line.text != "-"
    widest = (3 if is_marker else _CELL_GAP) * size
    if abs(word.y - line.y) >= 0.6 * size:
        return False
    if line.is_right_to_left or word.is_right_to_left:
        return max(word.left - line.right, line.left - word.right) < widest
    return -size < word.left - line.right < widest


def _append(line: Line, word: Line, *, is_guessed: bool, is_broken: bool) -> None:
    """`is_guessed` if PDFium made up the space before the word; `is_broken` if it ended the line there."""
    gap = word.left - line.right
    touches = is_broken and -line.size < gap < 0.05 * line.size
    if line.text[-1].isdigit() and _NUMBER.match(word.text) and is_guessed and word.size < _SMALLER * line.size:
        line.text = _with_small_digits(line.text, word.text, is_raised=word.y > line.y)
    else:
        unspaced = is_guessed and is_unspaced(line.text[-1]) and is_unspaced(word.text[0])
        joins = unspaced or (touches and not (line.text[-1] + word.text[0]).isdigit())
        if gap > _NARROW_CELL_GAP * line.size:
            line.gaps += ((len(line.text), line.right, word.left),)
        # A superscript or a drop capital must not set the size of its line.
        if len(word.text) > len(line.text):
            line.size, line.y = word.size, word.y
        line.text += word.text if joins else f" {word.text}"
    line.left, line.right = min(line.left, word.left), max(line.right, word.right)
    line.bold = line.bold and word.bold


def _mark_small_digits(handle: object, word: Line, first: int, bounds: Bounds) -> None:
    """Keep 250 with a small raised 1 from being read as 2501."""
    for digit in _AFTER_DIGIT.finditer(word.text):
        at = digit.start()
        if (small := _measure(handle, "0", first + at, bounds)).size < _SMALLER * word.size:
            word.text = _with_small_digits(word.text[:at], word.text[at:], is_raised=small.y > word.y)
            return


def _with_small_digits(before: str, rest: str, *, is_raised: bool) -> str:
    end = number.end() if (number := _NUMBER.match(rest)) else 0
    look = Look.RAISED if is_raised else Look.LOWERED
    return join_pieces([(before, Look.PLAIN), (rest[:end], look), (rest[end:], Look.PLAIN)])


def _measure(handle: object, word: str, first: int, bounds: Bounds) -> Line:
    matrix, box = raw.FS_MATRIX(), raw.FS_RECTF()
    x, y = ctypes.c_double(), ctypes.c_double()
    font = ctypes.create_string_buffer(128)
    raw.FPDFText_GetMatrix(handle, first, matrix)
    raw.FPDFText_GetCharOrigin(handle, first, x, y)
    raw.FPDFText_GetFontInfo(handle, first, font, len(font), None)
    angle = math.atan2(matrix.b, matrix.a)
    cos, sin = math.cos(angle), math.sin(angle)
    edges = [x.value * cos + y.value * sin]
    # Right-to-left text starts at the right edge of its first letter.
    for index in (first + len(word) - 1,) if word.isascii() else (first, first + len(word) - 1):
        raw.FPDFText_GetLooseCharBox(handle, index, box)
        edges += [side * cos + end * sin for side in (box.left, box.right) for end in (box.top, box.bottom)]
    left, bottom, right, top = bounds
    corners = [end * cos - side * sin for side in (left, right) for end in (bottom, top)]
    across = y.value * cos - x.value * sin
    if b"symbol" in font.value.lower():
        word = "".join(sign.translate(SYMBOL_FONTS["symbol"]) if sign >= "\uf000" else sign for sign in word)
    return Line(
        text=word,
        left=min(edges),
        right=max(edges),
        y=across,
        height=(across - min(corners)) / (max(corners) - min(corners) or 1),
        size=round(abs(raw.FPDFText_GetFontSize(handle, first)) * math.hypot(matrix.c, matrix.d), 1) or 1.0,
        bold=_BOLD_FONT.search(font.value) is not None,
    )
