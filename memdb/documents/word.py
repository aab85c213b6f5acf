"""Word files (.docx), read from their XML: python-docx leaves out text boxes, notes and tracked insertions."""

import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, BinaryIO
from xml.etree.ElementTree import Element, ParseError, iterparse

from memdb.documents.limits import MAX_CONTENT_BYTES, MAX_UNPACKED_BYTES, check_size
from memdb.documents.model import CELL_SEPARATOR, Block, Document, under_headings
from memdb.errors import DocumentError

_DAMAGE = (zipfile.BadZipFile, zlib.error, ParseError, LookupError, EOFError, ValueError, RuntimeError, OSError)
# Deleted text, the pronunciation printed above a word, and tab stops (which are also called "tab").
_NOT_SHOWN = {"del", "moveFrom", "rt", "pPr"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Word stores these names in English whatever its language.
_HEADING_STYLE = re.compile(r"heading ?[1-9]|title", re.IGNORECASE)
_BODY_LEVEL = "9"


def read_word(file: BinaryIO) -> Document:
    try:
        with zipfile.ZipFile(file) as archive:
            check_size("The unpacked Word file", sum(part.file_size for part in archive.infolist()), MAX_UNPACKED_BYTES)
            reader = _Reader(_Package(archive))
            blocks = tuple(under_headings(reader.body()))
            margins = tuple(reader.margins())
    except _DAMAGE as error:
        raise DocumentError(
            f"The Word file is damaged, or is not a .docx file ({error}). Open it in Word and save it again."
        ) from error
    if reader.has_pictures and not blocks:
        raise DocumentError("The Word file has pictures but no text, like a scan. Run OCR on it first.")
    return Document(blocks + margins)


class _Package:
    """The XML parts of an archive, with namespaces removed so that strict and transitional files read alike."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._parts = {part.filename.replace("\\", "/").lower(): part for part in archive.infolist()}
        self._opened = 0
        self.main = next(iter(self._targets("", "officeDocument")), "word/document.xml")

    def body(self) -> Iterator[Element]:
        """The paragraphs and tables of the main part, only one of which is in memory at a time."""
        parents: list[Element] = []
        for event, element in self._events(self.main):
            if event == "start":
                if not parents and element.tag != "document":
                    raise ValueError(f"it holds a {element.tag}")
                parents.append(element)
                continue
            parents.pop()
            if len(parents) == 2:
                yield element
                parents[-1].remove(element)

    def related(self, kind: str) -> Iterator[Element]:
        names = self._targets(self.main, kind) or [f"word/{kind}.xml"]
        return (self._parse(name) for name in names if name in self._parts)

    def _targets(self, source: str, kind: str) -> list[str]:
        folder, name = posixpath.split(source)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        return [
            posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).lstrip("/").lower()
            for link in (self._parse(listing) if listing in self._parts else ())
            if link.get("Type", "").endswith(f"/{kind}")
        ]

    def _parse(self, name: str) -> Element:
        for _, element in self._events(name):
            root = element
        return root

    def _events(self, name: str) -> Iterator[tuple[str, Element]]:
        with self._open(name) as part:
            for event, element in iterparse(part, ("start", "end")):
                if event == "start":
                    element.tag = element.tag.rpartition("}")[2]
                yield event, element

    def _open(self, name: str) -> IO[bytes]:
        if name not in self._parts:
            raise ValueError(f"it has no {name}")
        # The declared size can be trusted: zipfile never unpacks more than that.
        self._opened += self._parts[name].file_size
        check_size("The Word file's unpacked text", self._opened, MAX_CONTENT_BYTES)
        return self._archive.open(self._parts[name])


def _attribute(element: Element | None, name: str) -> str | None:
    attributes = element.items() if element is not None else ()
    return next((value for key, value in attributes if key.rpartition("}")[2] == name), None)


def _value(element: Element, path: str) -> str | None:
    return _attribute(element.find(path), "val")


def _find(element: Iterable[Element], *tags: str) -> Iterator[Element]:
    """The outermost shown elements with one of `tags`, through wrappers such as links and content controls."""
    for child in element:
        if child.tag in tags:
            yield child
        elif child.tag == "AlternateContent":
            # The same drawing, saved once for each generation of Word.
            yield from next(filter(None, (list(_find(version, *tags)) for version in child)), [])
        elif child.tag not in _NOT_SHOWN:
            yield from _find(child, *tags)


class _Reader:
    def __init__(self, package: _Package) -> None:
        self._package = package
        self.has_pictures = False
        self._styles = {
            _attribute(style, "styleId"): style for part in package.related("styles") for style in part.iter("style")
        }
        self._notes = {
            (f"{kind}Reference", _attribute(note, "id")): note
            for kind in ("footnote", "endnote")
            for part in package.related(f"{kind}s")
            for note in part
            if _attribute(note, "type") in (None, "normal")
        }

    def body(self) -> Iterator[Block]:
        for element in self._package.body():
            self.has_pictures = self.has_pictures or any(part.tag in ("blip", "imagedata") for part in element.iter())
            yield from self._blocks([element])

    def margins(self) -> Iterator[Block]:
        """Each distinct line of the headers and footers, other than a bare page number."""
        parts = (part for kind in ("header", "footer") for part in self._package.related(kind))
        texts = dict.fromkeys(block.text for part in parts for block in self._blocks(part))
        return (Block(text) for text in texts if any(map(str.isalpha, text)))

    def _blocks(self, container: Iterable[Element]) -> Iterator[Block]:
        for element in _find(container, "p", "tr"):
            yield from self._paragraph(element) if element.tag == "p" else self._row(element)

    def _paragraph(self, paragraph: Element) -> Iterator[Block]:
        """The paragraph, then its text boxes and notes, which would break a sentence if they stood in place."""
        pieces: list[str] = []
        asides: list[Element] = []
        for part in _find(paragraph, "t", "txbxContent", "footnoteReference", "endnoteReference", *_CHARACTERS):
            if part.tag == "txbxContent":
                asides.append(part)
            elif part.tag.endswith("Reference"):
                if (note := self._notes.pop((part.tag, _attribute(part, "id")), None)) is not None:
                    asides.append(note)
            else:
                pieces.append(_CHARACTERS.get(part.tag) or part.text or "")
        if text := "".join(pieces).replace("\xad", "").strip():
            yield Block(text, is_heading=self._is_heading(paragraph))
        for aside in asides:
            yield from (Block(block.text) for block in self._blocks(aside))

    def _row(self, row: Element) -> Iterator[Block]:
        if row.find("trPr/del") is not None:
            return
        cells = [list(self._blocks(cell)) for cell in _find(row, "tc")]
        if len(cells) == 1 or any(block.is_heading and len(cell) > 1 for cell in cells for block in cell):
            # A table that lays out the page, and holds whole sections.
            yield from (block for cell in cells for block in cell)
        elif any(cells):
            # A merged cell holds its text once, and leaves the cells that it covers empty or out.
            yield Block(CELL_SEPARATOR.join("\n".join(block.text for block in cell) for cell in cells).strip())

    def _is_heading(self, paragraph: Element) -> bool:
        level = _value(paragraph, "pPr/outlineLvl")
        name = _value(paragraph, "pPr/pStyle")
        seen = set()
        while level is None and name is not None and name not in seen:
            seen.add(name)
            style = self._styles.get(name, Element("style"))
            if _HEADING_STYLE.fullmatch(_value(style, "name") or name):
                return True
            level, name = _value(style, "pPr/outlineLvl"), _value(style, "basedOn")
        return level not in (None, _BODY_LEVEL)
