"""The content of a web page, without its scripts and navigation."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import suppress
from itertools import groupby, islice
from typing import cast

from turbohtml import Element, Text, parse

from memdb.documents.limits import MAX_COLUMNS, MAX_PARTS, check_count
from memdb.documents.model import Block, Document, assemble, storable
from memdb.documents.numerals import numeral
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
_NAVIGATION_NAMES = {"nav", "navbar", "navigation", "breadcrumb", "breadcrumbs", "headerlink", "skip-link"}
# Outside <main>, elements with these ids or classes are the site's own.
_SITE_NAMES = {"header", "footer", "site-header", "site-footer", "masthead", "menu"}
# A header or footer within one of these belongs to the content, not to the site.
_CONTENT = {"main", "article", "section", "aside", "blockquote", "figure"}
_MOST_STRIKING_RULES = 100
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
    """The page without its navigation and the site's header and footer. Its title is the outermost heading."""
    page = _parse(text)
    main = next((part for part in page.select(":is(main, [role=main]):not([hidden])") if part.text.strip()), None)
    title = next((" ".join(part.text.split()) for part in page.select("title:not(svg *)")), "")
    if not any(" ".join(part.text.split()) == title for part in (main or page).select("h1")):
        yield Block(title, is_heading=True, level=0)
    yield from _Reader(unread, tables, main).blocks(page, in_content=False)


def _parse(text: str) -> Element:
    check_count("HTML elements", text.count("<") - text.count("</"), MAX_PARTS)
    text = _SELF_CLOSED.sub(r"<\1\2></\1>", storable(text).replace("\ufeff", ""))
    page = cast("Element", parse(text, positions=False, scripting=True, allow_declarative_shadow_roots=False).root)
    # The parser repeats unclosed tags such as <b> in each later paragraph.
    check_count("HTML elements", sum(1 for _ in page.iter_elements()), MAX_PARTS)
    for wrapper in cast("list[Element]", page.xpath(_TOO_DEEP)):
        wrapper.insert_before(Text(" "))
        wrapper.unwrap()
    for selector in islice(_striking_selectors(page), _MOST_STRIKING_RULES):
        # A browser also ignores a selector that it does not understand.
        with suppress(ValueError):
            for element in page.select(selector):
                element.attrs["style"] = f"{_style(element)};text-decoration:line-through"
    return page


def _striking_selectors(page: Element) -> Iterator[str]:
    """The selectors of the page's own style rules that strike text out, as in an export from Google Docs."""
    for sheet in page.select("style"):
        for rule in sheet.text.split("}"):
            selector, _, declarations = rule.rpartition("{")
            if "line-through" in declarations:
                yield selector.rpartition("*/")[2].rpartition(";")[2]


def _attribute(element: Element, name: str) -> str:
    return (element.attr(name) or "").strip()


def _style(element: Element) -> str:
    return _attribute(element, "style").replace(" ", "").lower()


def _look(element: Element, outer: Look) -> Look:
    """The look of an element's text. Nothing within struck-out text is live again."""
    style = _style(element)
    look = outer | _LOOKS.get(element.tag, Look.PLAIN)
    for rule, styled in _STYLES.items():
        look |= styled if rule in style else Look.PLAIN
    # Of raised within lowered, or the reverse, the inner one counts.
    return look ^ (outer & ~Look.STRUCK) if Look.RAISED | Look.LOWERED in look else look


def _names(element: Element) -> list[str]:
    return f"{_attribute(element, 'id')} {_attribute(element, 'class')}".lower().split()


def _is_navigation(element: Element) -> bool:
    is_named = element.tag not in ("html", "body", "section") and not _NAVIGATION_NAMES.isdisjoint(_names(element))
    return is_named or element.attr("role") in _NAVIGATION_ROLES


def _number(element: Element, name: str, default: int = 1) -> int:
    value = _attribute(element, name)
    return int(value) if value.isdecimal() and len(value) < 10 else default


def _children(element: Element, tags: Container[str] | None = None) -> list[Element]:
    return [child for child in element if isinstance(child, Element) and (tags is None or child.tag in tags)]


def _verbatim(element: Element, look: Look) -> Iterator[Piece]:
    for child in element:
        if isinstance(child, Text):
            yield child.data, look
        elif isinstance(child, Element):
            yield from [("\n", look)] if child.tag == "br" else _verbatim(child, _look(child, look))


class _Reader:
    def __init__(self, unread: Counter[str], tables: Tables, main: Element | None) -> None:
        self._unread, self._tables, self._main = unread, tables, main
        # These are read whatever they are called, since they hold the content.
        self._around_main = {main, *main.ancestors} if main else set()

    def blocks(self, element: Element, *, in_content: bool = True, look: Look = Look.PLAIN) -> Iterator[Block]:
        for is_block, parts in groupby(self._inside(element, look, in_content), lambda part: isinstance(part, Block)):
            if is_block:
                yield from (part for part in parts if isinstance(part, Block))
            elif text := join_pieces(part for part in parts if not isinstance(part, Block)).strip():
                yield Block(_SPACE_RUN.sub(lambda run: "\n" if "\n" in run[0] else " ", text).replace("\xad", ""))

    def _text(self, element: Element, look: Look = Look.PLAIN) -> str:
        return "\n".join(block.text for block in self.blocks(element, look=look) if block.text)

    def _inside(self, element: Element, look: Look, in_content: bool) -> Iterator[Block | Piece]:
        step = -1 if "reversed" in element.attrs else 1
        number = _number(element, "start", len(_children(element, ("li",))) if step < 0 else 1)
        for child in element:
            if isinstance(child, Text):
                yield _SPACE.sub(" ", child.data), look
            elif not isinstance(child, Element) or not self._is_shown(child):
                continue
            elif child.tag == "li":
                number = _number(child, "value", number)
                marker = f"{numeral(number, _attribute(element, 'type'))}. " if element.tag == "ol" else "- "
                number += step
                yield Block("")
                for at, block in enumerate(
                    block for block in self.blocks(child, look=_look(child, look)) if block.text
                ):
                    yield block if at or block.is_heading or block.header else Block(marker + block.text)
            else:
                yield from self._element(child, look, in_content)

    def _is_shown(self, element: Element) -> bool:
        if element in self._around_main:
            return True
        if element.tag in _NO_CONTENT or _is_navigation(element):
            return False
        is_closed = element.tag == "dialog" and "open" not in element.attrs
        if is_closed or "hidden" in element.attrs or "display:none" in _style(element):
            self._unread["pieces of hidden text"] += bool(element.text.strip())
            return False
        if element.tag in _UNREAD:
            self._unread[_UNREAD[element.tag]] += 1
        return element.tag not in _UNREAD

    def _is_site_part(self, element: Element) -> bool:
        is_named = self._main is not None and not _SITE_NAMES.isdisjoint(_names(element))
        return (is_named or element.tag in ("header", "footer")) and element not in self._around_main

    def _element(self, element: Element, look: Look, in_content: bool) -> Iterator[Block | Piece]:
        tag, look = element.tag, _look(element, look)
        in_content = in_content or tag in _CONTENT or element == self._main
        if not in_content and self._is_site_part(element):
            # Without a main part, the site's header may hold the page's heading.
            if tag == "header" and not self._main:
                yield from (block for block in self.blocks(element) if block.is_heading)
            yield Block("")
        elif tag in _BLOCKS or element == self._main:
            # An empty block ends the text before it.
            yield Block("")
            yield from self._block(element, look, in_content)
            yield Block("")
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
            yield Block(join_pieces(_verbatim(element, look)).strip("\n").rstrip())
        elif element.tag == "table":
            yield from self._table(element, look)
        else:
            yield from self.blocks(element, in_content=in_content, look=look)

    def _table(self, table: Element, look: Look) -> Iterator[Block]:
        holds_sections = table.select_one("td :is(h1, h2, h3, h4, h5, h6)") is not None
        groups = [] if holds_sections else _children(table, ("thead", "tbody")) + _children(table, ("tfoot",))
        rows = [
            row for group in filter(self._is_shown, groups) for row in _children(group, ("tr",)) if self._is_shown(row)
        ]
        if table.attr("role") == "presentation" or all(len(_children(row, _CELLS)) < 2 for row in rows):
            # A table that lays out the page.
            yield from self.blocks(table, look=look)
            return
        for caption in _children(table, ("caption",)):
            yield Block(self._text(caption, _look(caption, look)), is_table_title=True)
        marked = (row.matches("thead > tr") or not _children(row, ("td",)) for row in rows)
        header_rows = next((number for number, is_header in enumerate(marked) if not is_header), 0)
        yield from self._tables.blocks(self._grid(rows, look), header_rows=header_rows)

    def _grid(self, rows: list[Element], look: Look) -> Iterator[list[Cell]]:
        # By column: the last row that a cell from above covers.
        covered: dict[int, int] = {}
        for number, row in enumerate(rows):
            covered = {column: last for column, last in covered.items() if last >= number}
            cells: dict[int, Cell] = dict.fromkeys(covered, Merged.ABOVE)
            column, row_look = 0, _look(row, _look(cast(Element, row.parent), look))
            for cell in _children(row, _CELLS):
                while column in cells:
                    column += 1
                width, last = _number(cell, "colspan") or 1, number + (_number(cell, "rowspan") or len(rows)) - 1
                check_count("columns in a table", column + width, MAX_COLUMNS)
                for at in range(column, column + width):
                    cells[at], covered[at] = Merged.LEFT, last
                cells[column] = self._text(cell, _look(cell, row_look)) if self._is_shown(cell) else ""
            yield [cells.get(at, "") for at in range(max(cells, default=-1) + 1)]
