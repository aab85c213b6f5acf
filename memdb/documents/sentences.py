"""Where sentences end, in English and Chinese, and what is only a page number."""

import re
from collections.abc import Iterator

from memdb.formats.scripts import CJK_SIGNS, HAN_AND_KANA

_UNSPACED = re.compile(f"[{HAN_AND_KANA}{CJK_SIGNS}]")
_CLOSERS = "\"'”’»)\\]）】》」』"
_STOP = re.compile(rf"([.!?…。！？｡]+)[{_CLOSERS}]*")
_ENDS_WITH_STOP = re.compile(rf"[.!?…。！？｡][{_CLOSERS}]*$")
_NEXT_LETTER = re.compile(r"\s{1,80}(\S)")
# A full stop after a title, an initial or the number of a list item ends nothing.
_NO_END = re.compile(
    r"(?:\b(?:Mr|Mrs|Ms|Dr|Prof|St|Jr|Sr|vs|cf|al|approx|Figs?|Eq|Sec|Art|Vol|Ch|No|pp|[A-Za-z])|^ *\d{1,3})\Z",
    re.MULTILINE,
)
_PAGE_WORD = r"(?:\b(?:page|pg\.?|p\.|(?<!\w )sheet|seite|página|pagina|strona|sida|стр\.|страница)|第) ?"
_PAGE_DIGITS = r"\d{1,5}(?: ?(?:of|von|sur|de|di|van|av|из|/) ?\d+| ?[页頁])?"
_PAGE_NUMBER = re.compile(rf"[-–— ]*(?:{_PAGE_WORD})?{_PAGE_DIGITS}[-–— ]*", re.IGNORECASE)
# Such as "Page 3 of 9" within a longer line.
NAMED_PAGE_NUMBER = re.compile(rf"(?!第 ?\d++(?! ?[页頁])){_PAGE_WORD}{_PAGE_DIGITS}\b", re.IGNORECASE)


def is_page_number(text: str) -> bool:
    return _PAGE_NUMBER.fullmatch(text) is not None


def is_unspaced(character: str) -> bool:
    return _UNSPACED.match(character) is not None


def ends_sentence(text: str) -> bool:
    return _ENDS_WITH_STOP.search(text[-8:]) is not None


def sentence_ends(text: str, start: int, stop: int) -> Iterator[int]:
    """The offsets just after each sentence that ends in `text[start:stop]` and has more text after it."""
    for mark in _STOP.finditer(text, start, stop):
        end = mark.end()
        if mark[1][-1] in "。！？｡" or (mark[1][-1] in "!?" and is_unspaced(text[end : end + 1])):
            yield end
        elif following := _NEXT_LETTER.match(text, end):
            abbreviated = mark[0] == "." and _NO_END.search(text, max(0, mark.start() - 8), mark.start())
            # Lower case goes on with the sentence: `"Why?" she asked`, `pens, etc. and paper`.
            if not abbreviated and not following[1].islower():
                yield end
