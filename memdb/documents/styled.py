"""Text whose look is part of its meaning: 10 with a raised 6 must not become 106."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from enum import Flag, auto
from itertools import groupby


class Look(Flag):
    PLAIN = 0
    RAISED = auto()
    LOWERED = auto()
    STRUCK = auto()


Piece = tuple[str, Look]

_ONE_TERM = re.compile(r"[-−+]?\w+(?:[.,]\d+)*|\([^()]*\)|\[[^][]*]|.")
# The ending of "1st" or "2ème", a sign such as ® or *, and a note mark in brackets read well on the line.
_READS_ON_THE_LINE = re.compile(r"[^\W\d]{2,}|\W+|\[.*\]")
# Struck-out text as `join_pieces` and Markdown write it: between ~~ within a paragraph, or between HTML tags.
_STRUCK = re.compile(
    r"(~~)(?=\S)(?:[^~\n]|~(?!~)|\n(?!\n))++(?<=\S)(~~)|(<(del|s|strike)>)(?:(?!</?\4>).)++(</\4>)", re.DOTALL
)

# The Symbol font draws these for the characters from U+0020 and from U+00A1. A space stands for a part of a bracket.
_SYMBOL_LOW = " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼"
_SYMBOL_HIGH = "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…  ↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑           ⟩∫"
_SYMBOL = dict(enumerate(_SYMBOL_LOW, 0x20)) | dict(enumerate(_SYMBOL_HIGH, 0xA1))
_WINGDINGS = {0x20: " ", 0x6F: "☐", 0xA7: "•", 0xA8: "☐", 0xE0: "→", 0xFB: "✗", 0xFC: "✓", 0xFD: "☒", 0xFE: "☑"}
# Office stores a character of such a font either under its own code, or that much above U+F000.
SYMBOL_FONTS = {
    name: drawn | {0xF000 + code: character for code, character in drawn.items()}
    for name, drawn in (("symbol", _SYMBOL), ("wingdings", dict.fromkeys(range(0x21, 0x100), "\ufffd") | _WINGDINGS))
}


def one_term(text: str) -> str:
    """`text`, in brackets if an operator beside it would take only a part of it."""
    return text if not text or _ONE_TERM.fullmatch(text) else f"({text})"


def join_pieces(pieces: Iterable[Piece]) -> str:
    """Plain text, with ^ before what is raised, _ before digits lowered after a digit, and ~~ around what is struck."""
    flat: list[Piece] = []
    for is_struck, group in groupby((piece for piece in pieces if piece[0]), key=lambda piece: Look.STRUCK in piece[1]):
        run = [(text, look & ~Look.STRUCK) for text, look in group]
        flat += [(_join(run), Look.STRUCK)] if is_struck else run
    return _join(flat)


def _join(pieces: Iterable[Piece]) -> str:
    parts = [""]
    was_marked = False
    for look, group in groupby(pieces, key=lambda piece: piece[1]):
        text = "".join(piece[0] for piece in group)
        core = text.strip()
        if was_marked and text[0].isdigit() and look is Look.PLAIN:
            text = " " + text
        marked = _marked(core, look, after_digit=parts[-1][-1:].isdigit()) if core else core
        was_marked = look is not Look.PLAIN and (marked != core or core.isdigit()) and not text[-1].isspace()
        parts.append(text if marked == core else text.replace(core, marked, 1))
    return "".join(parts)


def _marked(text: str, look: Look, *, after_digit: bool) -> str:
    if look is Look.STRUCK:
        return "\n".join(
            line.replace(core, f"~~{core}~~", 1) if (core := line.strip()) else line for line in text.split("\n")
        )
    if look is Look.RAISED and not _READS_ON_THE_LINE.fullmatch(text):
        return "^" + one_term(text)
    return "_" + one_term(text) if look is Look.LOWERED and after_digit and text[0].isdigit() else text


class MarkedText:
    """A text of which every slice marks its own struck-out parts, wherever it is cut."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._struck = list(_STRUCK.finditer(text))

    def slice(self, start: int, end: int) -> str:
        text, parts = self._text, []
        at = bisect_right(self._struck, start, key=re.Match.end)
        while at < len(self._struck) and (struck := self._struck[at]).start() < end:
            opening, closing = struck[1] or struck[3], struck[2] or struck[5]
            inside = text[max(start, struck.start() + len(opening)) : min(end, struck.end() - len(closing))].strip()
            parts += [text[start : struck.start()], inside and opening + inside + closing]
            start, at = struck.end(), at + 1
        return "".join([*parts, text[start:end]]).strip()
