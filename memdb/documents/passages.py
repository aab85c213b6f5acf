"""Cut a document into passages that fit an embedder's window."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, zip_longest

from memdb.documents.limits import MAX_COLUMNS
from memdb.documents.model import Block, Chunk, Document
from memdb.documents.sentences import sentence_ends
from memdb.documents.styled import MarkedText
from memdb.documents.tables import CELL_SEPARATOR, split_cells
from memdb.errors import InvalidInputError

# The smallest window among common embedders, less their two special tokens.
DEFAULT_WINDOW = 254
_SMALLEST_WINDOW = 8
# Prose has about 5. The cap bounds the work per passage, and its length where a tokenizer counts a giant word as one.
_MOST_CHARACTERS_PER_TOKEN = 12
# Between blocks, and between the headings of a trail.
_GAP, _STEP = "\n\n", " > "

_ESTIMATED_TOKEN = re.compile(r"[A-Za-z][a-z]{0,2}|\S")
_NOT_SPACE = re.compile(r"\S")
_PARAGRAPH_END = re.compile(r"\n(?=\n|[ \t]{0,16}(?:[-*+•|]|\d{1,3}[.)]) )")
# Where to cut a sentence that is too long, gentlest first.
_WEAKER_ENDS = [
    re.compile(pattern) for pattern in (r"[.!?;:](?=\s)|[；：]", r",(?=\s)|[，、—]|\n", r"\s", r"[/\\_&|,;.-]")
]


def estimate_tokens(text: str) -> int:
    """A count for when the tokenizer is unknown. It errs high on English and Chinese prose."""
    return len(_ESTIMATED_TOKEN.findall(text))


def split_passages(
    document: Document, *, window: int = DEFAULT_WINDOW, count_tokens: Callable[[str], int] = estimate_tokens
) -> Iterator[Chunk]:
    """Passages whose texts, in order, are the whole document. `heading + "\\n" + trail + text` fits `window`.

    A heading opens the text of its first passage, so none is lost when it has no body or is too long to repeat.
    Each passage of a table repeats its title and its header.
    """
    if window < _SMALLEST_WINDOW:
        raise InvalidInputError(f"A window of {window} tokens holds no passage. It must be {_SMALLEST_WINDOW} or more.")
    return _split(document, window, count_tokens)


@dataclass
class _Section:
    """Blocks that share a page and a heading, and are all prose or all one table, after any headings that open them."""

    blocks: list[Block]
    # The headings in force, outermost first: above the first block, and at the last.
    above: list[str]
    within: list[str]


def _split(document: Document, window: int, count_tokens: Callable[[str], int]) -> Iterator[Chunk]:
    @lru_cache(maxsize=MAX_COLUMNS)
    def shorten(text: str, share: int) -> str:
        """The start of `text` that fits in one `share`th of the window."""
        return next(_cut(text, lambda start: count_tokens("\n" + start) <= window // share, window // share), "")

    for section in _sections(document):
        yield from _Cutter(section, window, count_tokens, shorten).chunks()


def _sections(document: Document) -> Iterator[_Section]:
    """A heading with no body joins the section after it."""
    section: _Section | None = None
    outline: list[Block] = []
    for block in document.blocks:
        if section and _ends_section(section.blocks[-1], block):
            yield section
            section = None
        while block.is_heading and outline and outline[-1].level >= block.level:
            outline.pop()
        section = section or _Section([], [heading.heading for heading in outline], [])
        section.blocks.append(block)
        if block.is_heading:
            outline.append(block)
        section.within = [heading.heading for heading in outline]
    if section:
        yield section


def _ends_section(last: Block, block: Block) -> bool:
    if last.is_table_title and (block.is_table_title or block.header):
        return False
    differs = block.is_heading or block.is_table_title or (block.heading, block.header) != (last.heading, last.header)
    return block.page != last.page or (differs and not last.is_heading)


class _Cutter:
    """Cuts one section. Each passage is counted with what will stand before it, which differs for the first."""

    def __init__(
        self, section: _Section, window: int, count_tokens: Callable[[str], int], shorten: Callable[[str, int], str]
    ) -> None:
        self._blocks, self._window, self._count_tokens, self._shorten = section.blocks, window, count_tokens, shorten
        self._label = shorten(section.blocks[-1].heading, 3)
        self._later_trail = self._joined(section.within, _GAP) if len(section.within) > 1 else ""
        self._trail = self._joined(section.above, _STEP) if section.blocks[0].is_heading else self._later_trail
        title = shorten("\n".join(block.text for block in section.blocks if block.is_table_title), 6)
        if title and section.blocks[-1].header and self._within(title, window // 6):
            self._later_trail += title + _GAP

    def chunks(self) -> Iterator[Chunk]:
        last = self._blocks[-1]
        prose = _GAP.join(block.text for block in self._blocks if not block.header)
        for text in self._table(prose, last.header) if last.header else _cut(prose, self._fits, self._window):
            yield Chunk(text, last.page, self._label, self._trail)
            self._trail = self._later_trail

    def _joined(self, headings: list[str], end: str) -> str:
        """The headings in a quarter of the window: whole, or else with an equal share each."""
        for names in (headings, (self._shorten(heading, 6 * len(headings)) for heading in headings)):
            if headings and self._within(trail := _STEP.join(names) + end, self._window // 4):
                return trail
        return ""

    def _within(self, text: str, tokens: int) -> bool:
        return len(text) <= tokens * _MOST_CHARACTERS_PER_TOKEN and self._count_tokens(text) <= tokens

    def _fits(self, text: str) -> bool:
        if len(text) > self._window * _MOST_CHARACTERS_PER_TOKEN:
            return False
        return self._count_tokens(f"{self._label}\n{self._trail}{text}") <= self._window

    def _table(self, headings: str, header: str) -> Iterator[str]:
        rows = [block.text for block in self._blocks if block.header and block.text != header]
        top = f"{headings}{_GAP}{header}".lstrip()
        names = split_cells(header)
        if rows and self._fits(f"{top}{_GAP}{rows[0]}"):
            [(taken, text)] = islice(self._packed(top + _GAP, rows, _GAP), 1)
            yield text
            rows = rows[taken:]
        else:
            yield from _cut(top, self._fits, self._window)
        for taken, text in self._packed(header + _GAP, rows, _GAP):
            yield from [text] if taken else self._named_cells(names, split_cells(text))

    def _named_cells(self, names: list[str], cells: list[str]) -> Iterator[str]:
        """A row too long to stand under its header: each cell after its column's name, and the first cell repeated."""
        named = [
            (f"{self._shorten(name, 8)}: " if name else "", cell)
            for name, cell in zip_longest(names, cells, fillvalue="")
            if cell
        ]
        is_key = len(named) > 1 and self._within("".join(named[0]), self._window // 6)
        key = "".join(named.pop(0)) + CELL_SEPARATOR if is_key else ""
        done = 0
        for taken, text in self._packed(key, [name + cell for name, cell in named], CELL_SEPARATOR):
            yield from [text] if taken else self._long_cell(key + named[done][0], named[done][1])
            done += taken or 1

    def _long_cell(self, start: str, cell: str) -> Iterator[str]:
        if not self._fits(start + cell[0]):
            start, cell = "", start + cell
        return (start + text for text in _cut(cell, lambda text: self._fits(start + text), self._window))

    def _packed(self, start: str, items: list[str], gap: str) -> Iterator[tuple[int, str]]:
        """Yields (n, `start` and the next n items), as many as fit. An item that cannot fit gives (0, the item)."""

        def fits(count: int) -> bool:
            return self._fits(start + gap.join(items[done : done + count]))

        done, taken = 0, 1
        while done < len(items):
            taken = _last_fitting(range(1, min(len(items) - done, self._window) + 1), taken, fits) or 0
            yield taken, start + gap.join(items[done : done + taken]) if taken else items[done]
            done += taken or 1


def _cut(text: str, fits: Callable[[str], bool], window: int) -> Iterator[str]:
    def fits_until(end: int) -> bool:
        return fits(marked.slice(start, end))

    marked = MarkedText(text)
    end, length = 0, window * 4
    while first := _NOT_SPACE.search(text, end):
        start = first.start()
        stop = min(len(text), start + window * _MOST_CHARACTERS_PER_TOKEN)
        fitting = (_last_fitting(ends, start + length, fits_until) for ends in _possible_ends(text, start, stop))
        end = next(filter(None, fitting), start + 1)
        length = end - start
        if part := marked.slice(start, end):
            yield part


def _possible_ends(text: str, start: int, stop: int) -> Iterator[Sequence[int]]:
    """Ascending offsets at which a passage may end, one kind at a time, the best kind first."""
    ends = {*sentence_ends(text, start, stop), *(mark.start() for mark in _PARAGRAPH_END.finditer(text, start, stop))}
    yield sorted(ends | {stop} if stop == len(text) else ends)
    for pattern in _WEAKER_ENDS:
        yield [mark.end() for mark in pattern.finditer(text, start, stop)]
    yield [end for end in range(start + 1, stop + 1) if end == len(text) or not unicodedata.combining(text[end])]
    yield range(start + 1, stop + 1)


def _last_fitting(ends: Sequence[int], guess: int, fits: Callable[[int], bool]) -> int | None:
    """Search outwards from `guess`, since counting is what takes time.

    Only an end that was itself counted is returned: token counts neither add up nor always grow with the text.
    """
    good, bad = -1, len(ends)
    probe, step = max(bisect_right(ends, guess) - 1, 0), 1
    while bad - good > 1:
        if not good < probe < bad:
            probe = (good + bad) // 2
        if fits(ends[probe]):
            good, probe = probe, probe + step
        else:
            bad, probe = probe, probe - step
        step *= 2
    return ends[good] if good >= 0 else None
