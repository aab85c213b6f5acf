"""Finding the part of a long text that matches a query."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from itertools import chain

from memdb.documents.sentences import sentence_ends
from memdb.engine.vectors.pieces import Span, each_piece

# Shorter words are mostly grammar.
_LONG_WORD = re.compile(r"\w{4,}")
_ACCENT = re.compile(r"[\u0300-\u036f]")
# A line that ends with a colon only announces the next.
_LINE_END = re.compile(r"(?<![:\s])[ \r]?\n")
_SPACE = re.compile(r"\s+")
# The weightiest of a long query's terms are enough to tell pieces apart.
_MOST_TERMS = 30
# A text of up to this many characters is its own excerpt, unless a vector tells its pieces apart.
_PARAGRAPH = 400


def best_piece(text: str, nearest: Span | None, query: str, terms: Mapping[str, float]) -> Span:
    """The piece that is nearest in meaning, unless another holds more of the query's words, and at least half of them.

    `terms` are the query's lexemes with their weights.
    """
    if nearest is None and len(text) <= _PARAGRAPH:
        return 0, len(text)
    if nearest and not terms:
        return nearest
    stems = _stems(terms)
    asked = min(_MOST_TERMS, max(len(stems), len(set(_LONG_WORD.findall(query[:1000]))))) if nearest else 0
    # No piece holds more than the whole text, and looking at that is much quicker than cutting it.
    stems = _held(text, stems)
    if nearest and 2 * len(stems) < asked:
        return nearest
    held = {}
    for span in chain(filter(None, [nearest]), each_piece(text)):
        held[span] = _held(text[slice(*span)], stems)
        if len(held[span]) == len(stems):
            break
    best = max(held, key=lambda span: sum(held[span].values()), default=(0, 0))
    if best[1] - best[0] == len(text.strip()):
        return nearest or (0, len(text))
    return best if nearest is None or 2 * len(held[best]) >= asked else nearest


def around(text: str, piece: Span, terms: Mapping[str, float], room: int) -> Span:
    """At most `room` characters that hold the piece or, if that is longer, most of the terms in it."""
    if len(text) <= room:
        return 0, len(text)
    start, stop = piece if piece[1] - piece[0] <= room else _densest(text, piece, _stems(terms), room // 2)
    # What follows a match is more often the answer than what leads up to it.
    high = min(len(text), max(0, start - (room - stop + start) // 3) + room)
    low = high - room
    spaces = [found.start() for found in _SPACE.finditer(text, low, start + room)]
    line_ends = (found.start() for found in _LINE_END.finditer(text, low, start + room))
    ends = sorted([0, *sentence_ends(text, low, min(len(text), start + room + 2)), *line_ends, len(text)])
    first = _nearest_cut(low, start, ends, spaces)
    # A cut within a sentence is better than stopping early, perhaps just before the answer.
    stop = min(len(text), max(stop, first + room * 2 // 3))
    return first, _nearest_cut(min(len(text), first + room), stop, ends, spaces)


def _nearest_cut(edge: int, inner: int, *kinds_of_cut: list[int]) -> int:
    """The cut between the two that is nearest to `edge`, of the first kind that has one."""
    for cuts in kinds_of_cut:
        if between := cuts[bisect_left(cuts, min(edge, inner)) : bisect_right(cuts, max(edge, inner))]:
            return between[0 if edge < inner else -1]
    return edge


def _densest(text: str, piece: Span, stems: dict[str, float], width: int) -> Span:
    starts = range(piece[0], piece[1], max(1, width // 2))
    start = max(starts, key=lambda at: sum(_held(text[at : at + width], stems).values()))
    return start, min(len(text), start + width)


def _stems(terms: Mapping[str, float]) -> dict[str, float]:
    """A lexeme is the start of its words, but for one such as "citi", from "city"."""
    weightiest = sorted(terms, key=lambda term: -terms[term])[:_MOST_TERMS]
    return {_folded(term.removesuffix("i") if len(term) > 3 else term): terms[term] for term in weightiest}


def _held(text: str, stems: dict[str, float]) -> dict[str, float]:
    folded = _folded(text)
    return {stem: weight for stem, weight in stems.items() if stem in folded}


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold()))
