"""Where a text is cut into pieces, each of which gets a vector of its own."""

import heapq
import math
import re
from collections.abc import Callable, Iterator

from memdb.documents.sentences import sentence_ends

Span = tuple[int, int]
Window = tuple[int, Callable[[str], int]]

# A text of up to this many characters is one piece, so most turns of a chat cost one vector.
_SHORT_TEXT = 160
# Sentences are joined until a piece has this many times the square root of its text's length: 40 characters in a
# few lines, 180 in a thousand words. One sentence still shows in the vector of such a piece.
_GROWTH = 2.5
_MOST_JOINED = 400
# Fewer characters than this, such as "Thanks!", make no piece of their own.
_TINY = 25
# A sentence of more characters is cut, as is text without punctuation.
_LONG_SENTENCE = 320

# The ends that `sentence_ends` leaves out: of a line, before lower case as in chats, and in more scripts.
# With the marks first, the pattern is tried only where there is one.
_OTHER_END = re.compile(r"[\n.!?।؟۔։።။](?:(?<=\n)(?![ \t]{0,80}[a-z])|(?<=\w{4}[.!?])(?=\s)|(?<![\n.!?]))")
# Where a sentence is cut if it must be, the best first.
_PAUSES = (re.compile(r"\n|[.!?;:](?=\s)|[；：]"), re.compile(r",(?=\s)|[，、،]"), re.compile(r"\s"))


def piece_spans(text: str, window: Window | None = None) -> list[Span]:
    """The text's pieces, in order. They hold all of it but the white space between them.

    `window` is how many tokens the embedder reads, and a function that counts them. No piece has more.
    """
    return list(each_piece(text, window))


def each_piece(text: str, window: Window | None = None) -> Iterator[Span]:
    """The same, cut only as far as they are asked for."""
    spans = [_trimmed(text, 0, len(text))] if len(text) <= _SHORT_TEXT else _runs(text)
    fitting = spans if window is None else (part for span in spans for part in _within(window, text, *span))
    return ((start, stop) for start, stop in fitting if start < stop)


def _runs(text: str) -> Iterator[Span]:
    least = min(_MOST_JOINED, _GROWTH * math.sqrt(len(text)))
    cut = last = 0
    for end in _ends(text):
        if len(text) - end >= _TINY:
            last = end
            if end - cut >= least:
                yield _trimmed(text, cut, cut := end)
    # The last sentence is often what the writer came to say, so it stands alone.
    if last - cut >= _TINY:
        yield _trimmed(text, cut, cut := last)
    yield _trimmed(text, cut, len(text))


def _ends(text: str) -> Iterator[int]:
    others = (found.end() for found in _OTHER_END.finditer(text))
    start = 0
    for end in heapq.merge(sentence_ends(text, 0, len(text)), others, [len(text)]):
        while end - start > _LONG_SENTENCE:
            start = _pause(text, start, start + _LONG_SENTENCE)
            yield start
        yield (start := end)


def _within(window: Window, text: str, start: int, stop: int) -> Iterator[Span]:
    most, count = window
    piece = text[start:stop]
    # A token has at least one byte, so most pieces need no counting.
    if len(piece) < 2 or len(piece.encode(errors="replace")) < most or count(piece) <= most:
        yield start, stop
    else:
        cut = _pause(text, start, stop)
        yield from _within(window, text, *_trimmed(text, start, cut))
        yield from _within(window, text, *_trimmed(text, cut, stop))


def _pause(text: str, start: int, stop: int) -> int:
    """The best place to cut, in the middle half of the span."""
    middle, reach = (start + stop) // 2, (stop - start) // 4
    for pause in _PAUSES:
        if places := [found.end() for found in pause.finditer(text, middle - reach, middle + reach)]:
            return min(places, key=lambda place: abs(place - middle))
    return middle


def _trimmed(text: str, start: int, stop: int) -> Span:
    rest = text[start:stop].lstrip()
    return stop - len(rest), stop - len(rest) + len(rest.rstrip())
