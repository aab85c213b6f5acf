"""Text whose look is part of its meaning: 10 with a raised 6 must not become 106."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from itertools import groupby


class Look(Enum):
    PLAIN = auto()
    RAISED = auto()
    LOWERED = auto()
    STRUCK = auto()


Piece = tuple[str, Look]

_ONE_TERM = re.compile(r"[-−+]?\w+(?:[.,]\d+)*|\([^()]*\)|\[[^][]*]|.")
# The ending of "1st" or "2ème", a sign such as ® or *, and a note mark in brackets read well on the line.
_READS_ON_THE_LINE = re.compile(r"[^\W\d]{2,}|\W+|\[.*\]")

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
    parts = [""]
    was_marked = False
    for look, group in groupby((piece for piece in pieces if piece[0]), key=lambda piece: piece[1]):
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
        return f"~~{text}~~"
    if look is Look.RAISED and not _READS_ON_THE_LINE.fullmatch(text):
        return "^" + one_term(text)
    return "_" + one_term(text) if look is Look.LOWERED and after_digit and text[0].isdigit() else text
