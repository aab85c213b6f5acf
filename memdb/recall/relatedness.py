"""Which of a search's candidates are related to the query, and how they rank beside other collections' hits.

A hybrid score is relative to its own search, so it can neither compare collections nor tell that nothing fits.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from memdb.engine.search.candidates import Candidate
from memdb.engine.search.running import Search
from memdb.recall.wording import Wording


class Verdict(NamedTuple):
    related: bool
    # On one scale for all collections and embedders. It is about 0.5 for a good match.
    strength: float
    # For a person: why it is related, or not.
    reason: str


def judge(search: Search, candidates: Sequence[Candidate[Any]], min_similarity: float | None) -> list[Verdict]:
    """A candidate with no signals was not searched for, but added beside the hits."""
    wording = Wording(search.query.request.text)
    floor = 0.2 + 0.04 * math.log10(max(1, search.catalog.entries)) if min_similarity is None else min_similarity
    best = max([0.2, *(0.5 if each.similarity is None else each.similarity for each in candidates if each.signals)])
    verdicts = []
    for each in candidates:
        share, rare = wording.held_by(each.text)
        near = each.similarity is not None and search.query.trust >= 0.5 and each.similarity >= floor
        related = near or rare or (min_similarity is None and share >= 0.5)
        verdicts.append(Verdict(related, best * each.score, "it is related" if related else "it is not related"))
    return verdicts
