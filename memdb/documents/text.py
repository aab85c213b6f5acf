"""Plain text, and the way in for Markdown."""

import re
from collections import Counter
from collections.abc import Iterator

from memdb.documents.decoding import without_terminal_codes
from memdb.documents.markdown import markdown_blocks, paragraphs
from memdb.documents.model import Document, assemble, storable

_LINE_END = re.compile("\r\n?|[\n\x0b\x0c\x85\u2028\u2029]")
# A file written into the text: in base64, which may be wrapped, or percent-encoded. A short one may be an example.
_DATA = (
    r"data:[\w.+/-]{0,80}(?:;[\w=.-]{1,40}){0,4},"
    r"(?:(?<=base64,)[\w+/=%-]{40,}+(?:\s{1,20}[A-Za-z0-9+/]{40,}+=*)*+(?:\s{1,20}[A-Za-z0-9+/=]++(?=\s?[)>\"']))?"
    r"|[^\s)>\"]{200,}+)"
)
_EMBEDDED = re.compile(
    rf"!\[(?P<alt>[^\[\]]{{0,2000}}+)\]\(\s?<?{_DATA}>?(?:\s\"(?P<title>[^\"]{{0,2000}}+)\")?\s?\)"
    rf"|^\[[^\[\]\n]{{1,200}}+\]: *<?{_DATA}>?"
    rf"|{_DATA}",
    re.MULTILINE,
)


def read_text(text: str, *, markdown: bool) -> Document:
    """The paragraphs of `text`, under their headings if it is Markdown. An embedded picture leaves its description."""
    # Joined files have a byte order mark in the middle, and DOS editors end a file with Ctrl-Z.
    text = storable(without_terminal_codes(text)).replace("\ufeff", "").removesuffix("\x1a")
    embedded = 0
    if "data:" in text:
        text, embedded = _EMBEDDED.subn(lambda found: " ".join(filter(None, found.group("alt", "title"))), text)
    lines = _lines(text)
    return assemble(markdown_blocks(lines) if markdown else paragraphs(lines), Counter({"embedded files": embedded}))


def _lines(text: str) -> Iterator[str]:
    start = 0
    for end in _LINE_END.finditer(text):
        yield text[start : end.start()].rstrip()
        start = end.end()
    yield text[start:].rstrip()
