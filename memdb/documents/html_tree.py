"""HTML as a tree, with the end tags that it lets authors leave out."""

from html.parser import HTMLParser
from xml.etree.ElementTree import Element, TreeBuilder

from memdb.documents.limits import MAX_PARTS, check_count
from memdb.errors import DocumentError

HEADINGS = frozenset(f"h{level}" for level in range(1, 7))
BLOCKS = HEADINGS | {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "div", "dl", "dt"),
    *("fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend", "li", "main", "nav", "ol", "p"),
    *("pre", "section", "summary", "table", "td", "th", "tr", "ul"),
}
_EMPTY = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source", "track", "wbr"}
_CELLS = {"td", "th"}
_ROW_GROUPS = {"thead", "tbody", "tfoot"}
# For a start tag: the open elements that it ends, and those beyond which it ends none.
_ENDS = {
    **dict.fromkeys(BLOCKS, ({"p"}, BLOCKS)),
    **dict.fromkeys(HEADINGS, ({"p", *HEADINGS}, BLOCKS)),
    "li": ({"li", "p"}, {"ul", "ol", "table"}),
    **dict.fromkeys(("dt", "dd"), ({"dt", "dd", "p"}, {"dl", "table"})),
    **dict.fromkeys(_CELLS, (_CELLS, {"table"})),
    "tr": ({"tr", "caption", *_CELLS}, {"table"}),
    **dict.fromkeys(_ROW_GROUPS, ({"tr", "caption", *_CELLS, *_ROW_GROUPS}, {"table"})),
}
# Deeper elements become siblings, as in a browser, so that a page of unclosed tags can be walked by recursion.
_DEEPEST = 100


def parse_html(text: str) -> Element:
    parser = _Parser()
    try:
        parser.feed(text)
        parser.close()
    except AssertionError as error:
        # How html.parser reports a malformed declaration.
        raise DocumentError(f"The HTML is damaged ({error}). Open it in a browser and save it again.") from error
    return parser.finish()


class _Parser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self._builder = TreeBuilder()
        self._builder.start("page", {})
        self._open: list[str] = []
        self._count = 0

    def finish(self) -> Element:
        self._close_from(0)
        return self._builder.end("page")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._count += 1
        check_count("HTML elements", self._count, MAX_PARTS)
        ended, boundary = _ENDS.get(tag, ((), ()))
        for depth in reversed(range(len(self._open) if ended else 0)):
            if self._open[depth] in ended:
                self._close_from(depth)
            elif self._open[depth] in boundary:
                break
        self._close_from(_DEEPEST)
        self._builder.start(tag, {name: value or "" for name, value in attrs})
        self._open.append(tag)
        if tag in _EMPTY:
            self._close_from(len(self._open) - 1)

    def handle_endtag(self, tag: str) -> None:
        for depth in reversed(range(len(self._open))):
            if self._open[depth] == tag:
                self._close_from(depth)
                return
            # A stray end tag within a table ends nothing outside it.
            if self._open[depth] == "table":
                return

    def handle_data(self, data: str) -> None:
        self._builder.data(data)

    def _close_from(self, depth: int) -> None:
        while len(self._open) > depth:
            self._builder.end(self._open.pop())
