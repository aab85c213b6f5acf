"""Word files (.docx), read from their XML: the libraries leave out equations, text boxes or notes."""

import email
import email.policy
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile
from typing import IO, cast
from xml.etree.ElementTree import Element

from memdb.documents.decoding import decode
from memdb.documents.html import html_blocks
from memdb.documents.limits import MAX_COLUMNS, check_count
from memdb.documents.model import Block, Document, assemble
from memdb.documents.office.equations import equation_text
from memdb.documents.office.numbering import Numbering
from memdb.documents.office.package import Package, attribute, find, is_on, link_id, open_package, run_look, value
from memdb.documents.sentences import is_page_number
from memdb.documents.styled import SYMBOL_FONTS, Look, Piece, join_pieces
from memdb.documents.tables import Cell, Merged, Tables
from memdb.documents.text import read_text
from memdb.errors import DocumentError

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_ASIDES = ("txbxContent", "textpath", "footnoteReference", "endnoteReference")
# Word stores these names in English whatever its language.
_HEADING_STYLE = re.compile(r"heading ?([1-9])|title", re.IGNORECASE)
_BODY_LEVEL = "9"
# In half points. A smaller shift only lines text up with a picture or an equation beside it.
_LEAST_SHIFT = 4
_SHIFT = re.compile(r"(-?[0-9]+(?:\.[0-9]+)?)(pt)?")
# Word draws these fields from their instructions, and saves no result for them.
_DRAWN_FIELD = re.compile(r"\s*(?:EQ|SYMBOL)\b", re.IGNORECASE)


def read_word(file: IO[bytes]) -> Document:
    unread: Counter[str] = Counter()
    with open_package(file, "Word", ".docx") as package:
        reader = _Reader(package, unread, Tables())
        body = assemble(reader.body(), unread)
        margins = assemble(reader.margins(), unread)
    if reader.has_pictures and not body.blocks:
        raise DocumentError("The Word file has pictures but no text, like a scan. Run OCR on it first.")
    return replace(margins, blocks=body.blocks + margins.blocks)


def _setting(sources: Iterable[Element], path: str) -> Element | None:
    """The first of `sources` that has a setting decides it."""
    return next((found for source in sources if (found := source.find(path)) is not None), None)


class _Reader:
    def __init__(self, package: Package, unread: Counter[str], tables: Tables) -> None:
        self._package, self._unread, self._tables = package, unread, tables
        self._main = main = package.main("word/document.xml")
        self._links = {link.id: link.target for link in package.links(main)}
        self.has_pictures = False
        self._numbering = Numbering(package.related(main, "numbering"))
        styles = (style for part in package.related(main, "styles") for style in part.iter("style"))
        self._styles = {attribute(style, "styleId"): style for style in styles}
        self._notes = {
            (f"{kind}Reference", attribute(note, "id")): note
            for kind in ("footnote", "endnote")
            for part in package.related(main, f"{kind}s")
            for note in part
            if attribute(note, "type") in (None, "normal")
        }

    def body(self) -> Iterator[Block]:
        self._unread.update(self._package.unread(self._main))
        for element in self._package.stream(self._main, "document"):
            self.has_pictures = self.has_pictures or any(part.tag in ("blip", "imagedata") for part in element.iter())
            yield from self._blocks([element])

    def margins(self) -> Iterator[Block]:
        """Each distinct line of the headers and footers, other than a page number."""
        parts = (part for kind in ("header", "footer") for part in self._package.related(self._main, kind))
        texts = dict.fromkeys(block.text for part in parts for block in self._blocks(part))
        return (Block(text) for text in texts if any(map(str.isalpha, text)) and not is_page_number(text))

    def _blocks(self, container: Iterable[Element]) -> Iterator[Block]:
        readers = {"p": self._paragraph, "tbl": self._table, "altChunk": self._inserted_file}
        for element in find(container, *readers):
            yield from readers[element.tag](element)

    def _style_chain(self, name: str | None) -> list[Element]:
        """A style, and those that it is based on."""
        chain: dict[str, Element] = {}
        while name is not None and name not in chain:
            chain[name] = self._styles.get(name, Element("style", styleId=name))
            name = value(chain[name], "basedOn")
        return list(chain.values())

    def _paragraph(self, paragraph: Element) -> Iterator[Block]:
        """The paragraph, then its text boxes and notes, which would break a sentence if they stood in place."""
        styles = self._style_chain(value(paragraph, "pPr/pStyle"))
        pieces: list[Piece] = []
        asides: list[Element | None] = []
        was_equation = False
        for run in find(paragraph, "r", "oMath"):
            if run.tag == "oMath":
                is_after_digit = bool(pieces) and pieces[-1][0][-1:].isdigit()
                parts = [_look([part, *styles]) for part in find(run, "r")]
                look = Look.STRUCK if parts and all(Look.STRUCK in part for part in parts) else Look.PLAIN
                pieces.append((" " * is_after_digit + equation_text(run), look))
                was_equation = True
                continue
            for text, look in self._run(run, [run, *self._style_chain(value(run, "rPr/rStyle")), *styles]):
                pieces.append((" " * (was_equation and text[0].isdigit()) + text, look))
                was_equation = False
            for part in find(run, *_ASIDES):
                is_box = part.tag in ("txbxContent", "textpath")
                asides.append(part if is_box else self._notes.pop((part.tag, attribute(part, "id")), None))
        sources = [paragraph, *styles]
        list_id, depth = (attribute(_setting(sources, f"pPr/numPr/{name}"), "val") for name in ("numId", "ilvl"))
        label = (
            "" if paragraph.find("pPr/rPr/del") is not None else self._numbering.next_label(list_id, int(depth or 0))
        )
        if text := join_pieces(pieces).replace("\xad", "").strip():
            level = _heading_level(sources)
            heading = "" if level is None else text
            yield Block(f"{label} {text}".lstrip(), heading=heading, is_heading=level is not None, level=level or 0)
        for aside in asides:
            if word_art := attribute(aside, "string"):
                yield Block(word_art)
            yield from (replace(block, is_heading=False) for block in self._blocks(() if aside is None else aside))

    def _run(self, run: Element, sources: list[Element]) -> list[Piece]:
        # A run that names only its font for other scripts inherits the one for Latin letters.
        fonts = (source.find("rPr/rFonts") for source in sources)
        font = next(filter(None, (attribute(each, name) for each in fonts for name in ("asciiTheme", "ascii"))), None)
        text = ""
        for part in find(run, "t", "sym", "ffData", "instrText", *_CHARACTERS, *_ASIDES):
            if part.tag == "sym":
                symbol = chr(int(attribute(part, "char") or "FFFD", 16))
                text += self._in_font(symbol, attribute(part, "font"))
            elif part.tag == "ffData":
                text += _form_answer(part)
            elif part.tag == "instrText":
                self._unread["equation and symbol fields"] += bool(_DRAWN_FIELD.match(part.text or ""))
            elif part.tag not in _ASIDES:
                text += _CHARACTERS.get(part.tag) or self._in_font(part.text or "", font)
        if is_on(_setting(sources, "rPr/vanish")):
            self._unread["pieces of hidden text"] += bool(text.strip())
            return []
        return [(text, _look(sources))] if text else []

    def _in_font(self, text: str, font: str | None) -> str:
        shown = text.translate(SYMBOL_FONTS.get((font or "").lower(), {}))
        if not shown.isascii():
            self._unread["symbols"] += sum(sign == "\ufffd" or "\ue000" <= sign <= "\uf8ff" for sign in shown)
        return shown

    def _table(self, table: Element) -> Iterator[Block]:
        rows = [row for row in find(table, "tr") if row.find("trPr/del") is None]
        contents = {cell: list(self._blocks(cell)) for row in rows for cell in find(row, "tc")}
        holds_sections = any(block.is_heading and len(cell) > 1 for cell in contents.values() for block in cell)
        if holds_sections or len(contents) == len(rows):
            # A table that lays out the page.
            yield from (block for cell in contents.values() for block in cell)
        else:
            header_rows = len(list(takewhile(lambda row: is_on(row.find("trPr/tblHeader")), rows)))
            yield from self._tables.blocks((_cells(row, contents) for row in rows), header_rows=header_rows)

    def _inserted_file(self, chunk: Element) -> Iterator[Block]:
        """A file that Word turns into paragraphs only when it opens the document."""
        name = self._links[link_id(chunk) or ""]
        with self._package.open(name) as part:
            data = part.read()
        if data.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                yield from _Reader(Package(archive, self._package), self._unread, self._tables).body()
        elif name.endswith((".mht", ".mhtml")):
            page = email.message_from_bytes(data, policy=email.policy.default).get_body(("html",))
            self._unread["embedded files"] += page is None
            if page is not None:
                content = cast(bytes, page.get_payload(decode=True))
                yield from html_blocks(decode(content, page.get_content_charset())[0], self._unread, self._tables)
        elif name.endswith((".htm", ".html", ".xhtml")):
            yield from html_blocks(decode(data, None)[0], self._unread, self._tables)
        elif name.endswith(".txt"):
            yield from read_text(decode(data, None)[0], markdown=False).blocks
        else:
            self._unread["embedded files"] += 1


def _form_answer(field: Element) -> str:
    """What a form's check box or drop-down list shows. Neither has any text in the paragraph."""
    if (box := field.find("checkBox")) is not None:
        checked = box.find("checked")
        return "☒" if is_on(box.find("default") if checked is None else checked) else "☐"
    chosen = int(value(field, "ddList/result") or value(field, "ddList/default") or 0)
    return "".join(attribute(entry, "val") or "" for entry in field.findall("ddList/listEntry")[chosen : chosen + 1])


def _look(sources: list[Element]) -> Look:
    position = _SHIFT.fullmatch(attribute(_setting(sources, "rPr/position"), "val") or "")
    shift = float(position[1]) * (2 if position[2] else 1) if position else 0
    shifted = Look.PLAIN if abs(shift) < _LEAST_SHIFT else Look.RAISED if shift > 0 else Look.LOWERED
    is_struck = any(is_on(_setting(sources, f"rPr/{name}")) for name in ("strike", "dstrike"))
    return run_look(attribute(_setting(sources, "rPr/vertAlign"), "val"), is_struck=is_struck, default=shifted)


def _heading_level(sources: list[Element]) -> int | None:
    """0 for a title, and None for what is no heading."""
    for source in sources:
        if named := _HEADING_STYLE.fullmatch(value(source, "name") or attribute(source, "styleId") or ""):
            return int(named[1] or 0)
        if (level := value(source, "pPr/outlineLvl")) is not None:
            return None if level == _BODY_LEVEL else int(level) + 1
    return None


def _cells(row: Element, contents: dict[Element, list[Block]]) -> list[Cell]:
    def span(element: Element, path: str, usual: int) -> int:
        columns = int(value(element, path) or usual)
        check_count("columns in a table", len(cells) + columns, MAX_COLUMNS)
        return columns

    cells: list[Cell] = []
    cells += [""] * span(row, "trPr/gridBefore", 0)
    for cell in find(row, "tc"):
        text = "\n".join(block.text for block in contents[cell])
        covers = [
            merged
            for path, merged in (("tcPr/vMerge", Merged.ABOVE), ("tcPr/hMerge", Merged.LEFT))
            if cell.find(path) is not None and value(cell, path) != "restart"
        ]
        cells.append(covers[0] if covers and not text else text)
        cells += [Merged.LEFT] * (span(cell, "tcPr/gridSpan", 1) - 1)
    return cells
