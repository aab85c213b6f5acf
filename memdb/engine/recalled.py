"""What `recall` asks of a kind: which searches to make, and how their records read in a prompt."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from enum import IntEnum
from typing import Any, NamedTuple

from memdb.arguments import Where
from memdb.connections.connection import Statement
from memdb.engine.search.candidates import Candidate, Result
from memdb.engine.search.periods import Period
from memdb.engine.search.signals import Ranking
from memdb.engine.search.stage import Output

# A long text gives an excerpt of about this many characters or more: some sentences, so that it holds the answer.
SHORTEST_EXCERPT = 320


@dataclass(frozen=True)
class Question:
    """The checked arguments of a recall, and what its query says of time."""

    text: str
    session: str | None
    where: Where | None
    zone: tzinfo
    # Not empty if the query names a time and nothing else, as "What happened yesterday?" does.
    only_periods: list[Period]
    about_past: bool
    # Whether it asks for whatever came last, as "What did we talk about last time?" does.
    about_latest: bool = False


def day_in(zone: tzinfo, time: datetime) -> date:
    try:
        return time.astimezone(zone).date()
    except OverflowError:
        # In that zone it would fall outside the years 1 to 9999.
        return time.date()


class Tier(IntEnum):
    """A tier takes its room before the next."""

    PINNED = 0
    ORDINARY = 1
    SPARE = 2


class Wanted(NamedTuple):
    """One search of a collection."""

    output: Output = Output()
    # For the output's SQL.
    parameters: Mapping[str, Any] = {}
    # It applies as well as the caller's.
    where: Where | None = None
    # Entries that are no candidates.
    excluded: tuple[int, ...] = ()
    tier: Tier = Tier.ORDINARY
    # If given, it finds the records without the query, and all count as related.
    listing: Ranking | None = None


class Place(NamedTuple):
    """Where a record stands among those that are read in sequence, such as a session's turns."""

    sequence: str
    order: tuple[float, int]
    # The entry before it.
    previous: int | None


@dataclass(eq=False)
class Memory:
    """A candidate, printed as `lead`, `text` and `rest`. If long, `text` is cut around its match, `rest` at its end."""

    candidate: Candidate[Any]
    text: str
    lead: str = ""
    rest: str = ""
    # The characters that each of `text` and `rest` needs to be of use, if it is that long.
    room: int = SHORTEST_EXCERPT
    # A factor near 1 by which it ranks higher or lower than its relevance.
    merit: float = 1.0
    place: Place | None = None
    # It is related if one of these entries is.
    follows: list[int] = field(default_factory=list)
    # It would mislead without these entries, which are printed with it.
    needs: list[int] = field(default_factory=list)
    # It is clearer with these entries, which are printed if there is room left.
    wants: list[int] = field(default_factory=list)
    # It repeats another memory that is printed alike only if this is equal too.
    context: str = ""
    # It comes before the other memories of its collection, under no day.
    leads: bool = False
    # Why it must not be printed, if so.
    barred: str = ""
    # What it shows to be no longer true, each after the key of the record of its scope that says so.
    outdates: set[tuple[str, str]] = field(default_factory=set)


class Recalled:
    """This suits a kind whose records are printed as their searched text.

    `title` is the heading that they stand under. `dated` says that they tell what happened at their `created_at`.
    """

    def __init__(self, title: str, *, dated: bool = False) -> None:
        self.title = title
        self.dated = dated

    def look_up(self, question: Question) -> Statement | None:
        """SQL for JSON about the collection `c.id`, which the other methods get as `known`."""
        return None

    def said_before(self, question: Question, known: Any) -> list[str]:
        """What was said just before the question, oldest first."""
        return []

    def wanted(self, question: Question, known: Any) -> list[Wanted]:
        return [Wanted()]

    def memories(self, question: Question, known: Any, result: Result) -> list[Memory]:
        return [self.memory(candidate) for candidate in result.candidates]

    def memory(self, candidate: Candidate[Any]) -> Memory:
        return Memory(candidate, candidate.text)
