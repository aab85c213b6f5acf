"""Which of a collection's hits are related to a query, and how they rank beside other collections' hits.

A hybrid score is relative to its own search, so it can neither compare collections nor tell that nothing fits. Cosine
similarity can, but it is blind to words that the embedder does not know.
"""

import math
import operator
import re
from collections.abc import Callable
from typing import Any

from memdb.arguments import Mode
from memdb.engine.kind import Kind
from memdb.engine.search.ranked import ANALYZED_CHARACTERS
from memdb.records import Hit

# Short texts that are related, such as a question and the fact that answers it, start at about this similarity.
_LOWEST_FLOOR = 0.2
# The nearest of many unrelated texts is nearer than the nearest of a few, by about this for ten times as many.
_FLOOR_STEP = 0.075
# What a hit that is related by its words alone ranks as: about the similarity of a good match.
_BY_WORDS = 0.5
# An embedder that needs this many tokens to spell a word does not know it.
_UNKNOWN_FROM_TOKENS = 3
_MOST_WORDS = 200

_WORD = re.compile(r"[^\W_]+(?:[-_./][^\W_]+)*")
# Such as 88213, A-17 or v1.2, but not a small number, a year, or 3rd.
_IDENTIFIER = re.compile(r"(?!(?:19|20)\d\ds?$|[\d.]{1,3}$|\d{1,3}-?[a-z]+$).*\d")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]+")
# Chinese pronouns, particles and question words. A pair of these, such as "my", is in texts about anything.
_GRAMMAR = "我你您他她它们的了吗呢吧啊是在有这那哪个什么怎"


def default_floors(kind: Kind[Any], records: int, query: str, hits: list[Hit[Any]]) -> list[float]:
    """Each hit's floor. One that shares a word with the query is the nearest only of the records that do so."""
    highest = kind.recalled.highest_floor(query, [hit.item for hit in hits])
    # In a conversation one turn that passes brings in the others, so a shared word is not enough to lower its floor.
    worded = [bool(hit.keyword_score) and not kind.recalled.in_context for hit in hits]
    share = sum(worded) / max(len(hits), 1)
    rivals = (records * share if has_word else records for has_word in worded)
    return [min(highest, _LOWEST_FLOOR + _FLOOR_STEP * math.log10(max(count, 1))) for count in rivals]


def _words(text: str) -> list[str]:
    """In a script without spaces, each pair of characters stands for a word."""
    folded = text.casefold()
    pairs = [run[start : start + 2] for run in _UNSPACED.findall(folded) for start in range(max(1, len(run) - 1))]
    return _WORD.findall(_UNSPACED.sub(" ", folded)) + [pair for pair in pairs if pair.strip(_GRAMMAR)]


def rare_words(query: str, count_tokens: Callable[[str], int] | None) -> set[str]:
    """The query's identifiers and, given the embedder's tokenizer, the words that it does not know."""
    words = set(_WORD.findall(_UNSPACED.sub(" ", query.casefold()))[:_MOST_WORDS])
    return {
        word
        for word in words
        if _IDENTIFIER.match(word) or (count_tokens and word.isalpha() and count_tokens(word) >= _UNKNOWN_FROM_TOKENS)
    }


def by_meaning(
    kind: Kind[Any], hits: list[Hit[Any]], floors: list[float], rare: set[str]
) -> list[tuple[float, Hit[Any]]]:
    """The related hits of a hybrid search, each with its rank among all collections' hits: higher is better."""
    named = [bool(rare and hit.keyword_score and _has_any(kind.text_of(hit.item), rare)) for hit in hits]
    similar = [-1.0 if hit.vector_score is None else hit.vector_score for hit in hits]
    best = max([*similar, _BY_WORDS if any(named) else _LOWEST_FLOOR])
    # Where no word matches, the keyword half of every score is 0, which says nothing of the collection.
    scale = best * (1 if any(hit.keyword_score for hit in hits) or kind.recalled.in_context else 2)
    in_context = kind.recalled.in_context and any(map(operator.ge, similar, floors))
    return [
        (max(scale * hit.score, _BY_WORDS * has_word), hit)
        for hit, similarity, has_word, floor in zip(hits, similar, named, floors, strict=True)
        if in_context or has_word or similarity >= floor
    ]


def by_words(kind: Kind[Any], hits: list[Hit[Any]], query: str, mode: Mode) -> list[tuple[float, Hit[Any]]]:
    """The same where there is no similarity to go by. One character of a longer word is not enough."""
    spaced, words = not _UNSPACED.search(query), set(_words(query))
    kept = [hit for hit in hits if hit.keyword_score and (spaced or _has_any(kind.text_of(hit.item), words))]
    vectorless = all(hit.vector_score is None for hit in hits)
    in_context = kind.recalled.in_context and mode == "hybrid"
    # With no vectors, the other hits were found by a kept query, by a neighbouring turn, or by a time that is named.
    if (
        vectorless
        and spaced
        and (kept or not in_context or kind.recalled.highest_floor(query, [h.item for h in hits]) < 0)
    ):
        kept = hits
    # Dividing by the best score, and not the best BM25, would undo what feedback took from it.
    in_bm25 = vectorless and not in_context
    best = max((hit.keyword_score or hit.score for hit in kept), default=0) if in_bm25 else 1
    return [(_BY_WORDS * hit.score / max(best, hits[0].score) if hit.score else 0, hit) for hit in kept]


def _has_any(text: str, words: set[str]) -> bool:
    found = _words(head := text[:ANALYZED_CHARACTERS])
    parts = (part for word in found for part in re.split("[-_./]", word))
    return not words.isdisjoint([*found, *parts, *"".join(_UNSPACED.findall(head))])
