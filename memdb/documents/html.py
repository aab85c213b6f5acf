"""The content of a web page, without its scripts and navigation."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from xml.etree.ElementTree import Element

from memdb.documents.html_tree import BLOCKS, HEADINGS, parse_html
from memdb.documents.limits import MAX_COLUMNS, check_count
from memdb.documents.model import Block, Document, assemble
from memdb.documents.styled import Look, Piece, join_pieces, one_term
from memdb.documents.tables import Cell, Merged, Tables

_NO_CONTENT = {"script", "style", "template", "noscript", "title", "nav", "select", "rt", "rp", "annotation"}
_NAVIGATION_ROLES = {"navigation", "banner", "contentinfo", "search", "menu", "menubar"}
_NAVIGATION_NAMES = {"nav", "navbar", "navigation", "breadcrumb", "breadcrumbs", "headerlink"}
_UNREAD = dict.fromkeys(("svg", "canvas"), "pictures") | dict.fromkeys(
    ("iframe", "frame", "object", "embed", "video", "audio"), "embedded files"
)
_LOOKS = {"sup": Look.RAISED, "sub": Look.LOWERED} | dict.fromkeys(("s", "strike", "del"), Look.STRUCK)
_STYLES = {"line-through": Look.STRUCK, "vertical-align:super": Look.RAISED, "vertical-align:sub": Look.LOWERED}
# For each MathML element, the operator that is written between its two children.
_OPERATORS = {"mfrac": "/", "msup": "^", "msub": "_", "mroot": "^1/"}
_SPACE = re.compile(r"\s+")
_SPACE_RUN = re.compile(r" *\n *| {2,}")


def read_html(text: str) -> Document:
    unread: Counter[str] = Counter()
    return assemble(html_blocks(text, unread, Tables()), unread)


def html_blocks(text: str, unread: Counter[str], tables: Tables) -> Iterator[Block]:
    """The page's main part if it marks one, or else all of it. Its title is the outermost heading."""
    page = parse_html(text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n"))
    main = next((part for part in page.iter() if _is_main(part) and "".join(part.itertext()).strip()), None)
    titles = (part for path in ("title", "head/title", "html/title", "html/head/title") for part in page.findall(path))
    title = " ".join(next((part.text or "" for part in titles), "").split())
    if not any(" ".join("".join(part.itertext()).split()) == title for part in page.iter("h1")):
        yield Block(title, is_heading=True, level=0)
    yield from _Reader(unread, tables).blocks(page if main is None else main, in_content=main is not None)


def _is_main(element: Element) -> bool:
    return (element.tag == "main" or element.get("role") == "main") and "hidden" not in element.attrib


def _is_navigation(element: Element) -> bool:
    names = f"{element.get('id', '')} {element.get('class', '')}".lower().split()
    is_named = element.tag not in ("html", "body", "section") and not _NAVIGATION_NAMES.isdisjoint(names)
    return is_named or element.get("role") in _NAVIGATION_ROLES


def _number(element: Element, name: str) -> int:
    value = element.get(name, "").strip()
    return int(value) if value.isdecimal() and len(value) < 10 else 1


class _Reader:
    def __init__(self, unread: Counter[str], tables: Tables) -> None:
        self._unread, self._tables = unread, tables

    def blocks(self, element: Element, *, in_content: bool = True, look: Look = Look.PLAIN) -> Iterator[Block]:
        for is_block, parts in groupby(self._inside(element, look, in_content), lambda part: isinstance(part, Block)):
            if is_block:
                yield from (part for part in parts if isinstance(part, Block))
            elif text := join_pieces(part for part in parts if not isinstance(part, Block)).strip():
                yield Block(_SPACE_RUN.sub(lambda run: "\n" if "\n" in run[0] else " ", text).replace("\xad", ""))

    def _text(self, element: Element, look: Look = Look.PLAIN) -> str:
        return "\n".join(block.text for block in self.blocks(element, look=look) if block.text)

    def _inside(self, element: Element, look: Look, in_content: bool) -> Iterator[Block | Piece]:
        yield _SPACE.sub(" ", element.text or ""), look
        number = _number(element, "start")
        for child in element:
            if child.tag == "li" and self._is_shown(child):
                number = _number(child, "value") if "value" in child.attrib else number
                marker = f"{number}. " if element.tag == "ol" else "- "
                number += 1
                yield Block("")
                for at, block in enumerate(block for block in self.blocks(child, look=look) if block.text):
                    yield block if at or block.is_heading or block.header else Block(marker + block.text)
            elif child.tag != "li" and self._is_shown(child):
                yield from self._element(child, look, in_content)
            yield _SPACE.sub(" ", child.tail or ""), look

    def _is_shown(self, element: Element) -> bool:
        if element.tag in _NO_CONTENT or _is_navigation(element):
            return False
        if "hidden" in element.attrib or "display:none" in element.get("style", "").replace(" ", "").lower():
            self._unread["pieces of hidden text"] += any(text.strip() for text in element.itertext())
            return False
        if element.tag in _UNREAD:
            self._unread[_UNREAD[element.tag]] += 1
        return element.tag not in _UNREAD

    def _element(self, element: Element, look: Look, in_content: bool) -> Iterator[Block | Piece]:
        tag, style = element.tag, element.get("style", "").replace(" ", "").lower()
        look = _LOOKS.get(tag) or next((styled for rule, styled in _STYLES.items() if rule in style), look)
        if tag in BLOCKS:
            # An empty block ends the text before it.
            yield Block("")
            yield from self._block(element, look, in_content or tag in ("article", "section"))
        elif tag == "br":
            yield "\n", look
        elif tag == "img":
            self._unread["pictures"] += 1
            yield f" {element.get('alt', '')} ", look
        elif tag in _OPERATORS and len(element) == 2:
            yield " " + _OPERATORS[tag].join(one_term(self._text(part)) for part in element) + " ", look
        elif tag == "msqrt":
            yield "√" + one_term(self._text(element)), look
        else:
            yield from self._inside(element, look, in_content)
            if tag in ("mn", "button", "label"):
                yield " ", look

    def _block(self, element: Element, look: Look, in_content: bool) -> Iterator[Block]:
        if element.tag in HEADINGS:
            yield Block(self._text(element, look), is_heading=True, level=int(element.tag[1]))
        elif element.tag == "pre":
            for line_break in element.iter("br"):
                line_break.text = "\n"
            yield Block("".join(element.itertext()).strip("\n").rstrip())
        elif element.tag == "table":
            yield from self._table(element)
        else:
            # A site's own header may hold the page's heading.
            is_frame = element.tag in ("header", "footer") and not in_content
            blocks = self.blocks(element, in_content=in_content, look=look)
            yield from (block for block in blocks if not is_frame or (block.is_heading and element.tag == "header"))

    def _table(self, table: Element) -> Iterator[Block]:
        holds_sections = any(part.tag in HEADINGS for cell in table.iter("td") for part in cell.iter())
        rows = [] if holds_sections else list(self._rows(table))
        if table.get("role") == "presentation" or all(len(list(self._cells(row))) < 2 for row in rows):
            # A table that lays out the page.
            yield from self.blocks(table)
            return
        yield from self._outside_cells(table, in_row=False)
        head = set(table.findall("thead/tr"))
        marked = (row in head or all(cell.tag == "th" for cell in row) for row in rows)
        header_rows = next((number for number, is_header in enumerate(marked) if not is_header), 0)
        yield from self._tables.blocks(self._grid(rows), header_rows=header_rows)

    def _outside_cells(self, parent: Element, *, in_row: bool) -> Iterator[Block]:
        """The caption, and any stray text between the cells, which a browser also shows above the table."""
        yield Block(" ".join((parent.text or "").split()))
        for child in parent:
            if child.tag == "caption" and not in_row:
                yield from self.blocks(child)
            elif child.tag not in _NO_CONTENT and not (in_row and child.tag in ("td", "th")):
                yield from self._outside_cells(child, in_row=in_row or child.tag == "tr")
            yield Block(" ".join((child.tail or "").split()))

    def _rows(self, parent: Element) -> Iterator[Element]:
        for child in sorted(parent, key=lambda child: child.tag == "tfoot"):
            if child.tag != "caption" and self._is_shown(child):
                yield from [child] if child.tag == "tr" else self._rows(child)

    def _cells(self, parent: Element) -> Iterator[Element]:
        for child in parent:
            yield from [child] if child.tag in ("td", "th") else self._cells(child)

    def _grid(self, rows: list[Element]) -> Iterator[list[Cell]]:
        # By column: the last row that a cell from above covers.
        covered: dict[int, int] = {}
        for number, row in enumerate(rows):
            covered = {column: last for column, last in covered.items() if last >= number}
            cells: dict[int, Cell] = dict.fromkeys(covered, Merged.ABOVE)
            column = 0
            for cell in self._cells(row):
                while column in cells:
                    column += 1
                width, last = _number(cell, "colspan") or 1, number + (_number(cell, "rowspan") or len(rows)) - 1
                check_count("columns in a table", column + width, MAX_COLUMNS)
                for at in range(column, column + width):
                    cells[at], covered[at] = Merged.LEFT, last
                cells[column] = self._text(cell) if self._is_shown(cell) else ""
            yield [cells.get(at, "") for at in range(max(cells, default=-1) + 1)]
