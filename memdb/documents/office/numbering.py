"""The numbers that Word puts before clauses and list items, which the text of a file does not hold."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from memdb.documents.numerals import numeral
from memdb.documents.office.package import attribute, value

_PLACE = re.compile(r"%([1-9])")
_FORMATS = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I", "decimalZero": "01"}


class Numbering:
    """Counts the numbered paragraphs, which must be given in order."""

    def __init__(self, parts: Iterable[Element]) -> None:
        elements = [element for part in parts for element in part]
        self._lists = {attribute(part, "numId"): part for part in elements if part.tag == "num"}
        self._schemes = {attribute(part, "abstractNumId"): part for part in elements if part.tag == "abstractNum"}
        # Lists with one scheme count on from each other. By scheme, then by depth.
        self._counts: dict[str | None, dict[int, int]] = {}
        self._begun: set[tuple[str | None, int]] = set()

    def next_label(self, list_id: str | None, depth: int) -> str:
        """Such as "4.2" or "(b)". Empty for a bullet, and for a paragraph that is in no list."""
        if list_id not in self._lists:
            return ""
        scheme = value(self._lists[list_id], "abstractNumId")
        overrides = {int(attribute(part, "ilvl") or 0): part for part in self._lists[list_id].iter("lvlOverride")}
        levels = {
            int(attribute(level, "ilvl") or 0): level
            for part in (self._schemes.get(scheme, Element("none")), *overrides.values())
            for level in part.findall("lvl")
        }
        if depth not in levels:
            return ""
        starts = {at: int(value(level, "start") or 0) for at, level in levels.items()}
        counts = {at: count for at, count in self._counts.get(scheme, {}).items() if at <= depth}
        counts[depth] = counts.get(depth, starts[depth] - 1) + 1
        if depth in overrides and (list_id, depth) not in self._begun:
            counts[depth] = int(value(overrides[depth], "startOverride") or counts[depth])
        self._begun.add((list_id, depth))
        self._counts[scheme] = counts
        if value(levels[depth], "numFmt") in ("bullet", "none"):
            return ""

        def number(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            is_decimal = at not in levels or levels[depth].find("isLgl") is not None
            first = "1" if is_decimal else _FORMATS.get(value(levels[at], "numFmt") or "", "1")
            return numeral(counts.get(at, starts.get(at, 1)), first)

        return _PLACE.sub(number, value(levels[depth], "lvlText") or "")
