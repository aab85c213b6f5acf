"""The archive that an Office file is, and the XML in it."""

import mmap
import posixpath
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element, ParseError, iterparse

from memdb.documents.limits import MAX_CONTENT_BYTES, MAX_UNPACKED_BYTES, check_size
from memdb.documents.styled import Look
from memdb.errors import DocumentError

# By the value of vertAlign.
_LOOKS = {"superscript": Look.RAISED, "subscript": Look.LOWERED}

_DAMAGE = (zipfile.BadZipFile, zlib.error, ParseError, LookupError, EOFError, ValueError, RuntimeError, OSError)
# The container of Office 97-2003 files, in which Office also wraps an encrypted file of today.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
# Deleted text, the pronunciation printed above a word, and tab stops (which are also called "tab").
_NOT_SHOWN = {"del", "moveFrom", "rt", "pPr"}
# What a part may link to that holds no text that is read, by the link's type.
_UNREAD = {
    "image": "pictures",
    "chart": "charts",
    "chartEx": "charts",
    "diagramData": "diagrams",
    **dict.fromkeys(("oleObject", "package", "video", "audio"), "embedded files"),
}


class Link(NamedTuple):
    id: str
    kind: str
    target: str


def refuse_older_format(file: IO[bytes], program: str, suffix: str, *, named_older: bool = False) -> None:
    start = file.read(len(_COMPOUND_FILE))
    if start == _COMPOUND_FILE:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if content.find("EncryptedPackage".encode("utf-16-le")) >= 0:
                raise DocumentError(
                    f"The {program} file is encrypted, and only PDFs can be unlocked. Save a copy without the password."
                )
    if start == _COMPOUND_FILE or (named_older and not start.startswith(b"PK\x03\x04")):
        raise DocumentError(
            f"The file is in the old {program} format ({suffix[:-1]}). Open it in {program} and save it as {suffix}."
        )


@contextmanager
def open_package(file: IO[bytes], program: str, suffix: str) -> Iterator["Package"]:
    """Whatever goes wrong with the archive or its XML within the block is reported as damage."""
    try:
        with zipfile.ZipFile(file) as archive:
            size = sum(part.file_size for part in archive.infolist())
            check_size(f"The unpacked {program} file", size, MAX_UNPACKED_BYTES)
            yield Package(archive)
    except _DAMAGE as error:
        raise DocumentError(
            f"The {program} file is damaged, or is not a {suffix} file ({error}). "
            f"Open it in {program} and save it again."
        ) from error


class Package:
    """The XML parts of an archive, with namespaces removed so that strict and transitional files read alike."""

    def __init__(self, archive: zipfile.ZipFile, outer: "Package | None" = None) -> None:
        """A package within an `outer` one counts towards its limit."""
        self._archive = archive
        self._parts = {part.filename.replace("\\", "/").lower(): part for part in archive.infolist()}
        self._outermost: Package = outer._outermost if outer else self
        self._opened = 0

    def __contains__(self, name: str) -> bool:
        return name in self._parts

    def main(self, usual: str) -> str:
        return next((link.target for link in self.links("") if link.kind == "officeDocument"), usual)

    def xml_size(self) -> int:
        return sum(part.file_size for name, part in self._parts.items() if name.endswith((".xml", ".rels")))

    def links(self, source: str) -> list[Link]:
        folder, name = posixpath.split(source)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        return [
            Link(
                link.get("Id", ""),
                link.get("Type", "").rpartition("/")[2],
                posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).lstrip("/").lower(),
            )
            for link in (self.parse(listing) if listing in self._parts else ())
        ]

    def related(self, source: str, kind: str) -> Iterator[Element]:
        names = [link.target for link in self.links(source) if link.kind == kind]
        usual = posixpath.join(posixpath.dirname(source), f"{kind}.xml")
        return (self.parse(name) for name in names or [usual] if name in self._parts)

    def unread(self, source: str) -> Counter[str]:
        """The pictures, charts, comments and the like of a part."""
        found: Counter[str] = Counter()
        for link in self.links(source):
            if link.kind in _UNREAD:
                found[_UNREAD[link.kind]] += 1
            elif link.kind == "drawing":
                found.update(_UNREAD[inner.kind] for inner in self.links(link.target) if inner.kind in _UNREAD)
                found["text boxes"] += sum(part.find(".//t") is not None for part in self.parse(link.target).iter("sp"))
            elif link.kind == "comments" and link.target in self._parts:
                found["comments"] += sum(part.tag in ("comment", "cm") for part in self.parse(link.target).iter())
        return found

    def parse(self, name: str) -> Element:
        for _, element in self._events(name):
            root = element
        return root

    def stream(self, name: str, root: str) -> Iterator[Element]:
        """The grandchildren of a part's root, such as paragraphs or rows, only one of which is in memory at a time."""
        parents: list[Element] = []
        for event, element in self._events(name):
            if event == "start":
                if not parents and element.tag != root:
                    raise ValueError(f"it holds a {element.tag}")
                parents.append(element)
                continue
            parents.pop()
            if len(parents) == 2:
                yield element
                parents[-1].remove(element)

    def open(self, name: str) -> IO[bytes]:
        if name not in self._parts:
            raise ValueError(f"it has no {name}")
        # The declared size can be trusted: zipfile never unpacks more than that.
        self._outermost._opened += self._parts[name].file_size
        check_size("The file's unpacked text", self._outermost._opened, MAX_CONTENT_BYTES)
        return self._archive.open(self._parts[name])

    def _events(self, name: str) -> Iterator[tuple[str, Element]]:
        with self.open(name) as part:
            for event, element in iterparse(part, ("start", "end")):
                if event == "start":
                    element.tag = element.tag.rpartition("}")[2]
                yield event, element


def attribute(element: Element | None, name: str) -> str | None:
    attributes = element.items() if element is not None else ()
    return next((value for key, value in attributes if key.rpartition("}")[2] == name), None)


def link_id(element: Element) -> str | None:
    """The `Link.id` that an element refers to. Unlike the element's own id, it has a namespace."""
    return next((value for key, value in element.items() if key.endswith("}id")), None)


def value(element: Element, path: str) -> str | None:
    return attribute(element.find(path), "val")


def is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch, "val") not in ("0", "false", "off")


def run_look(vertical_align: str | None, *, is_struck: bool, default: Look = Look.PLAIN) -> Look:
    return _LOOKS.get(vertical_align or "", default) | (Look.STRUCK if is_struck else Look.PLAIN)


def find(element: Iterable[Element], *tags: str) -> Iterator[Element]:
    """The outermost shown elements with one of `tags`, through wrappers such as links and content controls."""
    for child in element:
        if child.tag in tags:
            yield child
        elif child.tag == "AlternateContent":
            # The same drawing, saved once for each generation of Office.
            yield from next(filter(None, (list(find(version, *tags)) for version in child)), [])
        elif child.tag not in _NOT_SHOWN:
            yield from find(child, *tags)
