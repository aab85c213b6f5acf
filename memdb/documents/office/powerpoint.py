"""PowerPoint files (.pptx): each slide is a page, under its title, followed by the speaker's notes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import IO
from xml.etree.ElementTree import Element

from memdb.documents.model import Block, Document, assemble
from memdb.documents.office.equations import equation_text
from memdb.documents.office.package import Package, find, link_id, open_package
from memdb.documents.styled import SYMBOL_FONTS, Look, Piece, join_pieces
from memdb.documents.tables import Cell, Merged, Tables
from memdb.errors import DocumentError

_TITLES = ("title", "ctrTitle")
# The slide's number, the date, and the running header and footer.
_MARGINS = ("sldNum", "dt", "hdr", "ftr")
_ON = ("1", "true")


def read_powerpoint(file: IO[bytes]) -> Document:
    unread: Counter[str] = Counter()
    without_text: list[int] = []
    with open_package(file, "PowerPoint", ".pptx") as package:
        document = assemble(_slides(package, unread, without_text), unread)
    if without_text and not document.blocks:
        raise DocumentError("The PowerPoint file has pictures but no text, like a scan. Run OCR on it first.")
    # A slide without a title does not stand under that of the slide before it.
    titled = {block.page for block in document.blocks if block.is_heading}
    blocks = tuple(block if block.page in titled else replace(block, heading="") for block in document.blocks)
    return replace(document, blocks=blocks, pages_without_text=tuple(without_text))


def _slides(package: Package, unread: Counter[str], without_text: list[int]) -> Iterator[Block]:
    main = package.main("ppt/presentation.xml")
    targets = {link.id: link.target for link in package.links(main)}
    tables = Tables()
    slides = (element for element in package.stream(main, "presentation") if element.tag == "sldId")
    for number, entry in enumerate(slides, 1):
        name = targets[link_id(entry) or ""]
        slide = package.parse(name)
        if slide.get("show") in ("0", "false"):
            unread["hidden slides"] += 1
            continue
        unread.update(others := package.unread(name))
        parts = (slide, *package.related(name, "notesSlide"))
        blocks = [block for part in parts for block in _blocks(part, tables) if block.text]
        if others["pictures"] and not blocks:
            without_text.append(number)
        yield from (replace(block, page=number) for block in blocks)


def _role(shape: Element) -> str | None:
    placeholder = shape.find("nvSpPr/nvPr/ph")
    return None if placeholder is None else placeholder.get("type")


def _blocks(slide: Element, tables: Tables) -> Iterator[Block]:
    for shape in sorted(find(slide, "sp", "tbl"), key=lambda shape: _role(shape) not in _TITLES):
        if shape.tag == "tbl":
            yield from tables.blocks([_cell(cell) for cell in find(row, "tc")] for row in find(shape, "tr"))
        elif _role(shape) in _TITLES:
            yield Block(" ".join(_paragraphs(shape)), is_heading=True)
        elif _role(shape) not in _MARGINS:
            yield from map(Block, _paragraphs(shape))


def _cell(cell: Element) -> Cell:
    if cell.get("hMerge") in _ON:
        return Merged.LEFT
    return Merged.ABOVE if cell.get("vMerge") in _ON else "\n".join(_paragraphs(cell))


def _paragraphs(shape: Element) -> Iterator[str]:
    texts = (join_pieces(map(_piece, find(part, "r", "fld", "br", "oMath"))).strip() for part in find(shape, "p"))
    return filter(None, texts)


def _piece(run: Element) -> Piece:
    if run.tag in ("br", "oMath"):
        return "\n" if run.tag == "br" else f" {equation_text(run)} ", Look.PLAIN
    text = run.findtext("t", "")
    for font in run.findall("rPr/latin"):
        text = text.translate(SYMBOL_FONTS.get(font.get("typeface", "").lower(), {}))
    # This font draws only the characters from U+F000.
    for font in run.findall("rPr/sym"):
        drawn = SYMBOL_FONTS.get(font.get("typeface", "").lower(), {})
        text = "".join(sign.translate(drawn) if sign >= "\uf000" else sign for sign in text)
    settings = next((settings.attrib for settings in run.findall("rPr")), {})
    if settings.get("strike", "noStrike") != "noStrike":
        return text, Look.STRUCK
    shift = float(settings.get("baseline", "0").removesuffix("%"))
    return text, Look.RAISED if shift > 0 else Look.LOWERED if shift < 0 else Look.PLAIN
