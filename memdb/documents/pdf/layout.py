"""Join the lines of a PDF, which knows no paragraphs or headings, into blocks."""

import re
from collections import Counter
from dataclasses import replace
from itertools import groupby, pairwise

from memdb.documents.model import Block
from memdb.documents.pdf.columns import in_reading_order
from memdb.documents.pdf.grids import Grid, with_grids
from memdb.documents.pdf.lines import Line
from memdb.documents.pdf.margins import PageText
from memdb.documents.sentences import ends_sentence, is_unspaced, sentence_ends
from memdb.documents.tables import Tables

_LIST_ITEM = re.compile(r"[•◦▪●○■]|[-*] |\(?\d{1,2}[.)] |\d{1,2}、|[一二三四五六七八九十]{1,3}、")
# Words that keep their hyphen when a line ends after them.
_COMPOUND_STARTS = frozenset({"self", "well", "half", "full", "long", "short", "high", "third", "cross", "e"})
_PUNCTUATION = "\"'“”‘’()[],.;:!?"
_LONGEST_HEADING = 150
_LARGER = 1.12


class Flow:
    """The blocks of the pages added so far."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._styles: Counter[tuple[float, bool]] = Counter()
        # The block that the last page left in mid-sentence, and its font size.
        self._unfinished: tuple[int, float] | None = None
        self._tables = Tables()
        # The table that ended the last page.
        self._open_table: Grid | None = None

    def add_page(self, number: int, page: PageText) -> None:
        self.blocks += [Block(text, number) for text in page.heads if text]
        self._add_body(number, page.body)
        self.blocks += [Block(text, number) for text in page.feet if text]

    def _add_body(self, number: int, lines: list[Line]) -> None:
        for line in lines:
            self._styles[line.size, line.bold] += len(line.text)
        words = {word.strip(_PUNCTUATION).lower() for line in lines for word in line.text.split()}
        unfinished, self._unfinished = self._unfinished, None
        earlier, self._open_table = self._open_table, None
        for _, group in groupby(with_grids(in_reading_order(lines)), key=type):
            parts = list(group)
            for paragraph in _paragraphs([part for part in parts if isinstance(part, Line)]):
                self._add_paragraph(number, paragraph, words, unfinished)
                unfinished = earlier = self._open_table = None
            for grid in (part for part in parts if isinstance(part, Grid)):
                self._add_table(number, grid, earlier)
                unfinished = earlier = self._unfinished = None

    def _add_paragraph(
        self, page: int, lines: list[Line], words: set[str], unfinished: tuple[int, float] | None
    ) -> None:
        first = lines[0]
        text = _join([line.text for line in lines], words)
        is_heading = self._is_heading(text, first)
        if unfinished and not is_heading and first.size == unfinished[1]:
            text = self._finish_sentence(unfinished[0], text, words)
        runs_on = len(lines) > 1 and text and not is_heading and not ends_sentence(text)
        self._unfinished = (len(self.blocks), first.size) if runs_on else None
        # The larger its letters, the further out a heading is.
        self.blocks.append(Block(text, page, is_heading=is_heading, level=-round(first.size)))

    def _add_table(self, page: int, grid: Grid, earlier: Grid | None) -> None:
        """A table that goes on from the page before keeps its header."""
        is_continued = earlier is not None and grid.continues(earlier)
        if earlier and is_continued:
            grid = Grid(earlier.rows[:1] + grid.rows)
        blocks = list(self._tables.blocks(grid.cells(), header_rows=1))
        # One row is no table: it is a line with a wide gap, such as an equation and its number.
        self._open_table = grid if len(blocks) > 1 else None
        for block in blocks[is_continued:]:
            self.blocks.append(
                Block(block.text.replace("~~ ~~", " "), page, header=block.header if self._open_table else "")
            )

    def _finish_sentence(self, index: int, text: str, words: set[str]) -> str:
        """Move the rest of a sentence to the page where it began, so that one passage can hold it."""
        block = self.blocks[index]
        end = next(sentence_ends(text, 0, len(text)), len(text) if ends_sentence(text) else 0)
        goes_on = text[0].islower() or is_unspaced(text[0]) or block.text.rpartition(" ")[2].islower()
        if not end or not goes_on or _LIST_ITEM.match(text):
            return text
        self.blocks[index] = replace(block, text=_join([block.text, text[:end]], words))
        return text[end:].lstrip()

    def _is_heading(self, text: str, line: Line) -> bool:
        [((size, bold), _)] = self._styles.most_common(1)
        stands_out = line.size >= size * _LARGER or (line.bold and not bold and line.size >= size)
        reads_like_one = len(text) <= _LONGEST_HEADING and text[-1] not in ".,;。，；" and any(map(str.isalpha, text))
        return stands_out and reads_like_one


def _paragraphs(lines: list[Line]) -> list[list[Line]]:
    steps = Counter(round((above.y - below.y) / below.size, 1) for above, below in pairwise(lines))
    usual_step = next((step for step, _ in steps.most_common() if 0.8 < step < 2.6), 1.2)
    paragraphs = [lines[:1]] if lines else []
    for above, below in pairwise(lines):
        if _starts_paragraph(above, below, usual_step):
            paragraphs.append([])
        paragraphs[-1].append(below)
    return paragraphs


def _starts_paragraph(above: Line, below: Line, usual_step: float) -> bool:
    if _LIST_ITEM.match(below.text):
        return True
    if max(above.size, below.size) >= min(above.size, below.size) * _LARGER:
        return True
    if below.text[0].islower() and not ends_sentence(above.text):
        return False
    if above.bold != below.bold:
        return True
    if below.y > above.y:
        # The top of the next column.
        return ends_sentence(above.text)
    is_indented = below.left - above.left > 0.8 * below.size and ends_sentence(above.text)
    is_short = above.right - above.left < 0.5 * (below.right - below.left)
    return is_indented or is_short or (above.y - below.y) / below.size > usual_step * 1.25


def _join(lines: list[str], words: set[str]) -> str:
    """Undo line wrapping. `words` are the page's, which tell a compound from a word that was broken."""
    pieces, lines = [], list(lines)
    for at in range(1, len(lines)):
        above, below = lines[at - 1], lines[at]
        if above.endswith("~~") and below.startswith("~~") and min(len(above), len(below)) > 2:
            # Struck-out text that goes on in the next line.
            above, below = above[:-2], below[2:]
            lines[at] = below
        if above[-1] == "\xad":
            pieces.append(above)
        elif above[-1] == "-" and above[-2:-1].isalnum():
            pieces.append(above[:-1] if _is_broken_word(above, below, words) else above)
        elif is_unspaced(above[-1]) or is_unspaced(below[0]) or (above[-1] in "—–" and above[-2:-1] != " "):
            pieces.append(above)
        else:
            pieces.append(above + " ")
    return "".join([*pieces, lines[-1]]).replace("\xad", "").replace("~~ ~~", " ") or "-"


def _is_broken_word(above: str, below: str, words: set[str]) -> bool:
    start = above[:-1].rpartition(" ")[2].lstrip(_PUNCTUATION).lower()
    rest = below.partition(" ")[0].rstrip(_PUNCTUATION)
    if start + rest.lower() in words:
        return True
    is_compound = f"{start}-{rest}" in words or start in _COMPOUND_STARTS or "-" in rest
    return start.isalpha() and rest[:1].islower() and not is_compound
