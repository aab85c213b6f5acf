"""What a search's statement returns."""

from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple

from memdb.records import R


@dataclass(slots=True)
class Candidate(Generic[R]):
    """A row that a search has returned. One that `Output.choosing` added has the score 0, and no signals."""

    entry_id: int
    record: R
    # The searched text, and where its nearest piece is.
    text: str
    piece: tuple[int, int] | None = None
    score: float = 0.0
    signals: dict[str, float] = field(default_factory=dict)
    keyword: float | None = None
    similarity: float | None = None
    # What `Output.about_hit` gave.
    about: Any = None


class Result(NamedTuple):
    # Best first.
    candidates: list[Candidate[Any]]
    # The query's lexemes that the collection holds, each with its weight in BM25.
    terms: dict[str, float]
    # What `Output.about_search` gave.
    about: Any = None
