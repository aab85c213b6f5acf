"""Which of a search's candidates are related to the query, and how they rank beside other collections' hits.

A score is relative to its own search, so it can neither compare collections nor tell that nothing fits. Here a
candidate gets a point for each deviation by which it is nearer than an unrelated text, and some for the query's words.
It needs more points than the best of the collection's texts would get by chance. benchmarks/recall.py measures this.
"""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from statistics import fmean
from typing import Any, NamedTuple

from memdb.engine.search.candidates import Candidate
from memdb.engine.search.periods import named_times
from memdb.engine.search.running import Search
from memdb.inference.embedders import Embedder, token_window
from memdb.recall.background import background_of
from memdb.recall.wording import Wording

# One unrelated sentence in fifty gets this many points by chance, and the best of ten times as many gets one more.
_BAR = 2.5
# The bar stops rising at 3,000 sentences: a text that near is on the query's subject, however many there are.
_MOST_TENFOLDS = 3.5
# A long query touches on many things. Among that many sentences, each doubling of its words raises the bar by one.
_USUAL_WORDS, _MOST_DOUBLINGS = 6, 2
# About this many characters make a sentence, and hold one word that is not grammar.
_SENTENCE, _CHARACTERS_FOR_A_WORD = 100, 15
# What is enough once another hit has shown that the collection knows the subject.
_BESIDE = 2.0
# For all the query's words: on top of the meaning's points, or instead. A third of the words stays under the bar.
_WORDS, _WORDS_ALONE = 2.0, 7.0
# A question about oneself is likelier to be about what is stored, so its bar is lower by this, or by half its rise.
_PERSONAL = 1.0
# The bars where there are only words to go by: over half of the query's, one in seven, and any at all.
_HALF_THE_WORDS, _SOME_WORDS, _ANY_WORD = 4.0, 1.0, 0.1
# Beside a speaker or a time, this many words are too few to expect a match, as in "What is Ann like?".
_FEW_WORDS = 2
# A kept query that has about half of the query's words adds this much to the score.
_REPEATED = 0.5


class Verdict(NamedTuple):
    related: bool
    # On one scale for all collections and embedders. It is about 0.5 for a good match.
    strength: float
    # For a person: why it is related, or not.
    reason: str


class _Case(NamedTuple):
    """What speaks for a candidate."""

    points: float
    reason: str
    # Whether it is of a speaker or a time that the query names.
    named: bool
    # Whether it holds a rare word of the query.
    rare: bool


def judge(search: Search, candidates: Sequence[Candidate[Any]], min_similarity: float | None) -> list[Verdict]:
    """A candidate with no signals was not searched for, but added beside the hits."""
    if not (found := [each for each in candidates if each.signals]):
        return [Verdict(False, 0, "it was not searched for") for _ in candidates]
    embedder, text = _embedder(search), search.query.reading.text
    if any(each.signals.get("time") for each in found):
        text = named_times(text, datetime.now(UTC), search.ref.timezone).rest
    window = token_window(embedder) if embedder else None
    wording = _wording(text, window[1] if window else None)
    whole = len(found) < search.query.request.k
    standings = _standings(search, embedder, wording, candidates, whole=whole)
    cases = [_case(search, wording, *each) for each in zip(candidates, standings, strict=True)]

    texts = len(found) if whole else search.catalog.entries
    sentences = texts * fmean(max(1, len(each.text) / _SENTENCE) for each in found)
    bar, beside = _bars(sentences, wording, by_meaning=embedder is not None)
    best = max(case.points for case in cases)
    scale = _scale(found, best - bar)
    if wording.is_a_name([each.text for each in found]):
        # To an embedder one name is much like another, so it can add little to the texts that hold the name.
        bar = beside = _BAR + _MOST_TENFOLDS
    name_is_enough = wording.words <= _FEW_WORDS or best >= beside
    known = best >= bar or any(case.rare or (case.named and name_is_enough) for case in cases)
    needed = min(bar, beside) if known else bar

    verdicts = []
    for each, case, standing in zip(candidates, cases, standings, strict=True):
        related, reason = case.rare or case.points >= needed or (known and case.named), case.reason
        if min_similarity is not None and min_similarity <= -1:
            related, reason = True, reason if related else "min_similarity lets all through"
        elif min_similarity is not None and standing is not None and each.similarity is not None and not case.rare:
            related = each.similarity >= min_similarity
            reason = f"its similarity of {each.similarity:.2f} {'reaches' if related else 'is under'} min_similarity"
        elif not related:
            reason = f"it does not stand out ({case.points:.1f} points, where {needed:.1f} are needed)"
        verdicts.append(Verdict(related, scale * each.score, reason))
    return verdicts


# A recall's searches mostly share their text.
_wording = lru_cache(maxsize=1)(Wording)


def _embedder(search: Search) -> Embedder | None:
    """None if the search has not used one, or it cannot read most of the query."""
    if search.query.vector is None or search.catalog.source is None or search.query.trust < 0.5:
        return None
    return search.ref.choice.embedder_for(search.catalog.source, search.ref.label)


def _standings(
    search: Search, embedder: Embedder | None, wording: Wording, candidates: Sequence[Candidate[Any]], *, whole: bool
) -> list[float | None]:
    """By how many deviations each is nearer than an unrelated text. With `whole`, the search had no others to give."""
    if embedder is None or (vector := search.query.vector) is None:
        return [None] * len(candidates)
    background = background_of(embedder, len(vector))
    usual, language_apart = background.usual(vector, is_english=wording.is_english)
    cosines = [each.similarity for each in candidates if each.similarity is not None]
    if language_apart and whole and len(cosines) > 1:
        # The background has few languages, and the collection's least fitting text is likely in the right one.
        usual = max(usual, min(cosines))
    return [None if c.similarity is None else (c.similarity - usual) / background.deviation for c in candidates]


def _case(search: Search, wording: Wording, candidate: Candidate[Any], standing: float | None) -> _Case:
    share, rare = wording.share_in(candidate.text)
    points, reason = _WORDS_ALONE * share, f"it holds {share:.0%} of the query's words"
    if standing is not None:
        # A short text has no room for all the words of a long query.
        room = max(_USUAL_WORDS, len(candidate.text) / _CHARACTERS_FOR_A_WORD)
        both = standing + _WORDS * min(1, share * max(1, wording.words / room))
        if both > points or not share:
            points, reason = both, f"its meaning stands out ({standing:.1f} deviations)"
    if standing is None and candidate.signals.get("repeated_query", 0) >= _REPEATED:
        points, reason = max(points, _WORDS_ALONE), "it has helped with a query like this one"
    if search.query.vector is None and candidate.signals.get("neighbours", 0) > 0 and not points:
        points, reason = _ANY_WORD, "it is next to a text that holds the query's words"
    if rare:
        points, reason = max(points, _BAR + _MOST_TENFOLDS), f'it holds the rare word "{rare}"'
    speaker = bool(search.query.reading.parameters.get("speakers")) and candidate.signals.get("speaker", 0) > 0
    # "What did I buy today?" asks about what was said today, and "What is the weather today?" does not.
    time = wording.is_personal and candidate.signals.get("time", 0) > 0
    if (speaker or time) and points < _BAR:
        reason = f"it is of the {'speaker' if speaker else 'time'} that is named"
    return _Case(points, reason, speaker or time, rare is not None)


def _bars(sentences: float, wording: Wording, *, by_meaning: bool) -> tuple[float, float]:
    """The points that one hit needs to show that the collection knows the subject, and those that others then need."""
    tenfolds = min(_MOST_TENFOLDS, math.log10(max(1, sentences)))
    if not by_meaning:
        return _SOME_WORDS if wording.is_personal else min(_BAR + tenfolds, _HALF_THE_WORDS), _ANY_WORD
    doublings = min(_MOST_DOUBLINGS, math.log2(max(1, wording.words / _USUAL_WORDS)))
    lowered = max(_PERSONAL, tenfolds / 2) if wording.is_personal else 0
    return _BAR + tenfolds * (1 + doublings / _MOST_TENFOLDS) - lowered, _BESIDE


def _scale(found: list[Candidate[Any]], over_the_bar: float) -> float:
    """From a score to a strength: the best hit has 0.3 at the bar, and 0.5 four points over it."""
    # Dividing by the best score itself would give back what its failures have taken from it.
    best = max(each.score - each.signals.get("utility", 0) for each in found)
    return min(1, 0.3 + 0.05 * max(-4, over_the_bar)) / best if best > 0 else 0
