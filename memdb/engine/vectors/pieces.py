"""Where a text is cut into pieces, each of which gets a vector of its own."""

from collections.abc import Callable
from itertools import pairwise

from memdb.documents.sentences import sentence_ends

Span = tuple[int, int]
Window = tuple[int, Callable[[str], int]]


def piece_spans(text: str, window: Window | None = None) -> list[Span]:
    ends = [0, *sentence_ends(text, 0, len(text)), len(text)]
    return [(a, b) for a, b in pairwise(ends) if text[a:b].strip()]
