"""The content of a web page, without its scripts and navigation."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from itertools import groupby
from typing import cast

from turbohtml import Element, Text, parse

from memdb.documents.limits import MAX_COLUMNS, MAX_PARTS, check_count
from memdb.documents.model import Block, Document, assemble, storable
from memdb.documents.styled import Look, Piece, join_pieces, one_term
from memdb.documents.tables import Cell, Merged, Tables

_HEADINGS = {f"h{level}" for level in range(1, 7)}
_BLOCKS = _HEADINGS | {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "div", "dl", "dt"),
    *("fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend", "li", "main", "nav", "ol", "p"),
    *("pre", "section", "summary", "table", "td", "th", "tr", "ul"),
}
_NO_CONTENT = {
    "noframes",
    "noembed",
    "script",
    "style",
    "template",
    "noscript",
    "title",
    "nav",
    "select",
    "rt",
    "rp",
    "annotation",
}
_CELLS = ("td", "th")
_NAVIGATION_ROLES = {"navigation", "banner", "contentinfo", "search", "menu", "menubar"}
_NAVIGATION_NAMES = {"nav", "navbar", "navigation", "breadcrumb", "breadcrumbs", "headerlink"}
_UNREAD = dict.fromkeys(("svg", "canvas"), "pictures") | dict.fromkeys(
    ("iframe", "frame", "object", "embed", "video", "audio"), "embedded files"
)
_LOOKS = {"sup": Look.RAISED, "sub": Look.LOWERED} | dict.fromkeys(("s", "strike", "del"), Look.STRUCK)
_STYLES = {"line-through": Look.STRUCK, "vertical-align:super": Look.RAISED, "vertical-align:sub": Look.LOWERED}
# For each MathML element, the operator that is written between its two children.
_OPERATORS = {"mfrac": "/", "msup": "^", "msub": "_", "mroot": "^1/"}
# XHTML's <script src="a.js"/>, which in HTML would stay open and hold the rest of the page.
_SELF_CLOSED = re.compile(r"""<(?!br\b)([a-z][\w:-]*+)((?:\s[^<>]*)?(?<=["'\s]))?/>""", re.IGNORECASE)
# Long chains of elements that begin 80 levels down. Unclosed tags make them, and recursion could not walk them.
_TOO_DEEP = "/*" * 80 + "//*[" + "/".join("*" * 10) + "]"
_SPACE = re.compile(r"\s+")
_SPACE_RUN = re.compile(r" *\n *| {2,}")


def read_html(text: str) -> Document:
    unread: Counter[str] = Counter()
    return assemble(html_blocks(text, unread, Tables()), unread)


def html_blocks(text: str, unread: Counter[str], tables: Tables) -> Iterator[Block]:
    """The page's main part if it marks one, or else all of it. Its title is the outermost heading."""
    page = _parse(text)
    main = next((part for part in page.select(":is(main, [role=main]):not([hidden])") if part.text.strip()), None)
    title = next((" ".join(part.text.split()) for part in page.select("title:not(svg *)")), "")
    if not any(" ".join(part.text.split()) == title for part in page.select("h1")):
        yield Block(title, is_heading=True, level=0)
    yield from _Reader(unread, tables).blocks(page if main is None else main, in_content=main is not None)


def _parse(text: str) -> Element:
    check_count("HTML elements", text.count("<") - text.count("</"), MAX_PARTS)
    text = _SELF_CLOSED.sub(r"<\1\2></\1>", storable(text).replace("\ufeff", ""))
    page = cast("Element", parse(text, positions=False, scripting=True, allow_declarative_shadow_roots=False).root)
    # The parser repeats unclosed tags such as <b> in each later paragraph.
    check_count("HTML elements", sum(1 for _ in page.iter_elements()), MAX_PARTS)
    for wrapper in cast("list[Element]", page.xpath(_TOO_DEEP)):
        wrapper.insert_before(Text(" "))
        wrapper.unwrap()
    return page


def _attribute(element: Element, name: str) -> str:
    return (element.attr(name) or "").strip()


def _style(element: Element) -> str:
    return _attribute(element, "style").replace(" ", "").lower()


def _is_navigation(element: Element) -> bool:
    names = f"{_attribute(element, 'id')} {_attribute(element, 'class')}".lower().split()
    is_named = element.tag not in ("html", "body", "section") and not _NAVIGATION_NAMES.isdisjoint(names)
    return is_named or element.attr("role") in _NAVIGATION_ROLES


def _number(element: Element, name: str, default: int = 1) -> int:
    value = _attribute(element, name)
    return int(value) if value.isdecimal() and len(value) < 10 else default


def _children(element: Element, tags: Container[str] | None = None) -> list[Element]:
    return [child for child in element if isinstance(child, Element) and (tags is None or child.tag in tags)]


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
        number = _number(element, "start")
        for child in element:
            if isinstance(child, Text):
                yield _SPACE.sub(" ", child.data), look
            elif not isinstance(child, Element) or not self._is_shown(child):
                continue
            elif child.tag == "li":
                number = _number(child, "value", number)
                marker = f"{number}. " if element.tag == "ol" else "- "
                number += 1
                yield Block("")
                for at, block in enumerate(block for block in self.blocks(child, look=look) if block.text):
                    yield block if at or block.is_heading or block.header else Block(marker + block.text)
            else:
                yield from self._element(child, look, in_content)

    def _is_shown(self, element: Element) -> bool:
        if element.tag in _NO_CONTENT or _is_navigation(element):
            return False
        if "hidden" in element.attrs or "display:none" in _style(element):
            self._unread["pieces of hidden text"] += bool(element.text.strip())
            return False
        if element.tag in _UNREAD:
            self._unread[_UNREAD[element.tag]] += 1
        return element.tag not in _UNREAD

    def _element(self, element: Element, look: Look, in_content: bool) -> Iterator[Block | Piece]:
        tag, style = element.tag, _style(element)
        look = _LOOKS.get(tag) or next((styled for rule, styled in _STYLES.items() if rule in style), look)
        if tag in _BLOCKS:
            # An empty block ends the text before it.
            yield Block("")
            yield from self._block(element, look, in_content or tag in ("article", "section"))
        elif tag == "br":
            yield "\n", look
        elif tag == "img":
            self._unread["pictures"] += 1
            yield f" {_attribute(element, 'alt')} ", look
        elif tag in _OPERATORS and len(terms := _children(element)) == 2:
            yield " " + _OPERATORS[tag].join(one_term(self._text(part)) for part in terms) + " ", look
        elif tag == "msqrt":
            yield "√" + one_term(self._text(element)), look
        else:
            yield from self._inside(element, look, in_content)
            if tag in ("mn", "button", "label"):
                yield " ", look

    def _block(self, element: Element, look: Look, in_content: bool) -> Iterator[Block]:
        if element.tag in _HEADINGS:
            yield Block(self._text(element, look), is_heading=True, level=int(element.tag[1]))
        elif element.tag == "pre":
            for line_break in element.select("br"):
                line_break.text = "\n"
            yield Block(element.text.strip("\n").rstrip())
        elif element.tag == "table":
            yield from self._table(element)
        else:
            # A site's own header may hold the page's heading.
            is_frame = element.tag in ("header", "footer") and not in_content
            blocks = self.blocks(element, in_content=in_content, look=look)
            yield from (block for block in blocks if not is_frame or (block.is_heading and element.tag == "header"))

    def _table(self, table: Element) -> Iterator[Block]:
        holds_sections = table.select_one("td :is(h1, h2, h3, h4, h5, h6)") is not None
        groups = [] if holds_sections else _children(table, ("thead", "tbody")) + _children(table, ("tfoot",))
        rows = [
            row for group in filter(self._is_shown, groups) for row in _children(group, ("tr",)) if self._is_shown(row)
        ]
        if table.attr("role") == "presentation" or all(len(_children(row, _CELLS)) < 2 for row in rows):
            # A table that lays out the page.
            yield from self.blocks(table)
            return
        for caption in _children(table, ("caption",)):
            yield from self.blocks(caption)
        marked = (row.matches("thead > tr") or not _children(row, ("td",)) for row in rows)
        header_rows = next((number for number, is_header in enumerate(marked) if not is_header), 0)
        yield from self._tables.blocks(self._grid(rows), header_rows=header_rows)

    def _grid(self, rows: list[Element]) -> Iterator[list[Cell]]:
        # By column: the last row that a cell from above covers.
        covered: dict[int, int] = {}
        for number, row in enumerate(rows):
            covered = {column: last for column, last in covered.items() if last >= number}
            cells: dict[int, Cell] = dict.fromkeys(covered, Merged.ABOVE)
            column = 0
            for cell in _children(row, _CELLS):
                while column in cells:
                    column += 1
                width, last = _number(cell, "colspan") or 1, number + (_number(cell, "rowspan") or len(rows)) - 1
                check_count("columns in a table", column + width, MAX_COLUMNS)
                for at in range(column, column + width):
                    cells[at], covered[at] = Merged.LEFT, last
                cells[column] = self._text(cell) if self._is_shown(cell) else ""
            yield [cells.get(at, "") for at in range(max(cells, default=-1) + 1)]
