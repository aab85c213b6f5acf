"""Cut a document into passages that fit an embedder's window."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence

from memdb.documents.model import Chunk, Document
from memdb.documents.sentences import sentence_ends
from memdb.errors import InvalidInputError

# The smallest window among common embedders, less their two special tokens.
DEFAULT_WINDOW = 254
_SMALLEST_WINDOW = 8
# Prose has about 5. The cap bounds the work per passage, and its length where a tokenizer counts a giant word as one.
_MOST_CHARACTERS_PER_TOKEN = 12

_ESTIMATED_TOKEN = re.compile(r"[A-Za-z][a-z]{0,2}|\S")
_NOT_SPACE = re.compile(r"\S")
_PARAGRAPH_END = re.compile(r"\n(?=\n|[ \t]{0,16}(?:[-*+•|]|\d{1,3}[.)]) )")
# Where to cut a sentence that is too long, gentlest first.
_WEAKER_ENDS = [
    re.compile(pattern) for pattern in (r"[.!?;:](?=\s)|[；：]", r",(?=\s)|[，、—]|\n", r"\s", r"[/\\_&|,;.-]")
]


def estimate_tokens(text: str) -> int:
    """A count for when the tokenizer is unknown. It errs high on English and Chinese prose."""
    return len(_ESTIMATED_TOKEN.findall(text))


def split_passages(
    document: Document, *, window: int = DEFAULT_WINDOW, count_tokens: Callable[[str], int] = estimate_tokens
) -> Iterator[Chunk]:
    """Passages whose texts, in order, are the whole document, and for which `heading + "\\n" + text` fits `window`.

    A heading opens the text of its first passage, so none is lost when it has no body or is too long to repeat.
    """
    if window < _SMALLEST_WINDOW:
        raise InvalidInputError(f"A window of {window} tokens holds no passage. It must be {_SMALLEST_WINDOW} or more.")
    return _split(document, window, count_tokens)


def _split(document: Document, window: int, count_tokens: Callable[[str], int]) -> Iterator[Chunk]:
    heading, label = "", ""
    for section in _sections(document):
        if section.heading != heading:
            heading = section.heading
            label = next(_cut(heading, "", window // 3, count_tokens), "")
        for text in _cut(section.text, label + "\n", window, count_tokens):
            yield Chunk(text, section.page, label)


def _sections(document: Document) -> Iterator[Chunk]:
    """The stretches that share a page and a heading. A heading with no body joins the section after it."""
    texts: list[str] = []
    page, heading, has_body = None, "", False
    for block in document.blocks:
        if texts and (block.page != page or (has_body and (block.is_heading or block.heading != heading))):
            yield Chunk("\n\n".join(texts), page, heading)
            texts, has_body = [], False
        texts.append(block.text)
        page, heading, has_body = block.page, block.heading, not block.is_heading
    if texts:
        yield Chunk("\n\n".join(texts), page, heading)


def _cut(text: str, prefix: str, window: int, count_tokens: Callable[[str], int]) -> Iterator[str]:
    def fits(end: int) -> bool:
        return count_tokens(prefix + text[start:end].rstrip()) <= window

    end, length = 0, window * 4
    while first := _NOT_SPACE.search(text, end):
        start = first.start()
        stop = min(len(text), start + window * _MOST_CHARACTERS_PER_TOKEN)
        fitting = (_last_fitting(ends, start + length, fits) for ends in _possible_ends(text, start, stop))
        end = next(filter(None, fitting), start + 1)
        length = end - start
        yield text[start:end].rstrip()


def _possible_ends(text: str, start: int, stop: int) -> Iterator[Sequence[int]]:
    """Ascending offsets at which a passage may end, one kind at a time, the best kind first."""
    ends = {*sentence_ends(text, start, stop), *(mark.start() for mark in _PARAGRAPH_END.finditer(text, start, stop))}
    yield sorted(ends | {stop} if stop == len(text) else ends)
    for pattern in _WEAKER_ENDS:
        yield [mark.end() for mark in pattern.finditer(text, start, stop)]
    yield [end for end in range(start + 1, stop + 1) if end == len(text) or not unicodedata.combining(text[end])]
    yield range(start + 1, stop + 1)


def _last_fitting(ends: Sequence[int], guess: int, fits: Callable[[int], bool]) -> int | None:
    """Search outwards from `guess`, since counting is what takes time.

    Only an end that was itself counted is returned: token counts neither add up nor always grow with the text.
    """
    good, bad = -1, len(ends)
    probe, step = max(bisect_right(ends, guess) - 1, 0), 1
    while bad - good > 1:
        if not good < probe < bad:
            probe = (good + bad) // 2
        if fits(ends[probe]):
            good, probe = probe, probe + step
        else:
            bad, probe = probe, probe - step
        step *= 2
    return ends[good] if good >= 0 else None
