"""PowerPoint files (.pptx): each slide is a page, under its title, followed by the speaker's notes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import IO
from xml.etree.ElementTree import Element

from memdb.documents.model import Block, Document, assemble
from memdb.documents.numerals import numeral
from memdb.documents.office.equations import equation_text
from memdb.documents.office.package import Package, find, link_id, open_package
from memdb.documents.sentences import is_page_number
from memdb.documents.styled import SYMBOL_FONTS, Look, Piece, join_pieces
from memdb.documents.tables import Cell, Merged, Tables
from memdb.errors import DocumentError

_TITLES = ("title", "ctrTitle")
# The slide's number, and the date, which is most often that of the day on which the file was saved.
_LEFT_OUT = ("sldNum", "dt")
_RUNNING = ("hdr", "ftr")
# By the start and the end of a numbering's name, such as "alphaLcParenR".
_FIRST_NUMERALS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_LABELS = {"ParenBoth": "({}) ", "ParenR": "{}) ", "Plain": "{} ", "Minus": "{}- "}
_BULLETS = ("buAutoNum", "buNone", "buChar", "buBlip")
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
    tables, parse = Tables(), cache(package.parse)
    running: set[str] = set()
    slides = (element for element in package.stream(main, "presentation") if element.tag == "sldId")
    for number, entry in enumerate(slides, 1):
        name = targets[link_id(entry) or ""]
        slide = package.parse(name)
        if slide.get("show") in ("0", "false"):
            unread["hidden slides"] += 1
            continue
        unread.update(others := package.unread(name))
        blocks = list(_blocks(slide, _templates(package, name, parse), tables))
        blocks += [block for notes in package.related(name, "notesSlide") for block in _blocks(notes, [], tables)]
        blocks = [block for block in blocks if block.text]
        if others["pictures"] and not blocks:
            without_text.append(number)
        for text in (" ".join(_paragraphs(shape)) for shape in find(slide, "sp") if _role(shape) in _RUNNING):
            if blocks and text not in running and not is_page_number(text):
                running.add(text)
                blocks.append(Block(text))
        yield from (replace(block, page=number) for block in blocks)


def _role(shape: Element) -> str | None:
    placeholder = shape.find("nvSpPr/nvPr/ph")
    return None if placeholder is None else placeholder.get("type")


def _templates(package: Package, slide: str, parse: Callable[[str], Element]) -> list[Element]:
    """The slide's layout, and that layout's master."""
    names = [slide]
    for kind in ("slideLayout", "slideMaster"):
        names += [link.target for link in package.links(names[-1]) if link.kind == kind][:1]
    return [parse(name) for name in names[1:] if name in package]


def _list_styles(shape: Element, templates: list[Element]) -> list[Element]:
    """Where the shape's paragraphs inherit their bullets from, the nearest first."""
    styles = shape.findall("txBody/lstStyle")
    if (placeholder := shape.find("nvSpPr/nvPr/ph")) is not None:
        for template in templates:
            # A layout's placeholder is matched by its index. The master's body stands behind all of them.
            key, wanted = ("idx", placeholder.get("idx")) if template.tag == "sldLayout" else ("type", "body")
            for other in find(template, "sp"):
                if any(match.get(key) == wanted for match in other.findall("nvSpPr/nvPr/ph")):
                    styles += other.findall("txBody/lstStyle")
            styles += template.findall("txStyles/bodyStyle")
    return styles


def _blocks(slide: Element, templates: list[Element], tables: Tables) -> Iterator[Block]:
    for shape in sorted(find(slide, "sp", "tbl"), key=lambda shape: _role(shape) not in _TITLES):
        if shape.tag == "tbl":
            yield from tables.blocks([_cell(cell) for cell in find(row, "tc")] for row in find(shape, "tr"))
        elif _role(shape) in _TITLES:
            yield Block(" ".join(_paragraphs(shape)), is_heading=True)
        elif _role(shape) not in _LEFT_OUT + _RUNNING:
            yield from map(Block, _paragraphs(shape, _list_styles(shape, templates)))


def _cell(cell: Element) -> Cell:
    if cell.get("hMerge") in _ON:
        return Merged.LEFT
    return Merged.ABOVE if cell.get("vMerge") in _ON else "\n".join(_paragraphs(cell))


def _paragraphs(shape: Element, styles: Sequence[Element] = ()) -> Iterator[str]:
    """The paragraphs that have text, each after the number that the slide shows before it."""
    # By level: the numbering of the list that is open there, and its last number.
    lists: dict[int, tuple[dict[str, str], int]] = {}
    for paragraph in find(shape, "p"):
        if not (text := join_pieces(map(_piece, find(paragraph, "r", "fld", "br", "oMath"))).strip()):
            continue
        own = paragraph.findall("pPr")
        level = int(own[0].get("lvl", 0)) if own else 0
        settings = [*own, *(part for style in styles for part in style.findall(f"lvl{level + 1}pPr"))]
        bullet = next((part for setting in settings for part in setting if part.tag in _BULLETS), None)
        numbering, number = lists.get(level, ({}, 0))
        lists = {outer: state for outer, state in lists.items() if outer < level}
        if bullet is not None and bullet.tag == "buAutoNum":
            wanted = {"type": "arabicPeriod", "startAt": "1"} | bullet.attrib
            number = number + 1 if wanted == numbering else int(wanted["startAt"])
            lists[level] = wanted, number
            label = next((label for end, label in _LABELS.items() if wanted["type"].endswith(end)), "{}. ")
            text = label.format(numeral(number, _FIRST_NUMERALS.get(wanted["type"][:7], "1"))) + text
        yield text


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
    shift = float(settings.get("baseline", "0").removesuffix("%"))
    look = Look.RAISED if shift > 0 else Look.LOWERED if shift < 0 else Look.PLAIN
    return text, look if settings.get("strike", "noStrike") == "noStrike" else look | Look.STRUCK
