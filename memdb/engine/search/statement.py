"""The one statement of a search: its stages in order, the score, and the best rows.

given -> found -> nominees -> candidates -> measured -> rounds of signals -> scored -> best -> their records
"""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from memdb.engine.kind import Kind
from memdb.engine.search.signals import Ranking
from memdb.engine.search.stage import Output, Stage

_GIVEN, _CANDIDATES = Stage.read(__file__, "given"), Stage.read(__file__, "candidates")
_NOT_EXCLUDED = "entry_id <> all (:excluded::text::bigint[])"
_SCORE = re.compile(r"\bscore\b")
_READS_ENTRY = re.compile(r"\be\.")
# OFFSET 0 makes the planner look each entry up by its index, even if its statistics are stale.
_ENTRY = """lateral (
    select * from memdb.entries where (collection_id, id) = (:collection::bigint, c.entry_id) offset 0) e"""


class Columns(NamedTuple):
    """The start of each row. The record's `Kind.selection` follows."""

    # These five are in the first row only. If there is no hit, that row has nothing else.
    shortlisted: int | None
    # The share of the entries that pass the filter, or 0 if the server has listed them all.
    share: float
    terms: list[str] | None
    term_weights: list[float] | None
    about_search: str | None
    place: int | None
    entry_id: int
    score: float
    parts: list[float | None]
    keyword: float | None
    similarity: float | None
    piece_start: int | None
    piece_stop: int | None
    about_hit: str | None


@lru_cache(maxsize=256)
def statement(kind: Kind[Any], ranking: Ranking, output: Output) -> str:
    """It returns no row at all if what the client remembered of the collection is stale."""
    steps = [f"{name} as materialized ({sql})" for name, sql in (_GIVEN, *_candidates(ranking))]
    steps += [f"{name} as ({sql})" for name, sql in (*_scoring(ranking), *output.choosing)]
    share = "case when (filter).ids is null then coalesce((filter).share, 1) else 0 end"
    of_search = "cardinality(shortlist)", share, "(query).terms", "(query).weights", f"({output.about_search})::text"
    parts = ", ".join(f"part_{n} / full_score" for n in range(len(ranking.signals)))
    return f"""
        with {", ".join(steps)}
        select {", ".join(f"case when coalesce(hit_place, 1) = 1 then {each} end" for each in of_search)}, hit.*
        from given left join (
          select row_number() over (order by c.score desc nulls last, keyword desc, similarity desc, e.key) hit_place,
            c.entry_id, c.score, array[{parts}], keyword, similarity, piece_start, piece_stop,
            ({output.about_hit})::text, {kind.selection}
          from {output.choosing[-1].name} c, {_ENTRY} {kind.join}) hit on hit_place <= :most_rows::int"""


def _candidates(ranking: Ranking) -> list[Stage]:
    found = f"select * from ({ranking.finding.sql}) found where {_NOT_EXCLUDED}"
    if not ranking.nominating:
        return [Stage("candidates", found), *ranking.measuring]
    nominees = " union all ".join(
        f"select entry_id from {name} where {_NOT_EXCLUDED}" for name, _ in ranking.nominating
    )
    return [Stage("found", found), *ranking.nominating, Stage("nominees", nominees), _CANDIDATES, *ranking.measuring]


def _scoring(ranking: Ranking) -> list[Stage]:
    """The only place where a score is computed. It is the sum of the signals' parts, over the full score."""
    measures = "".join(f" left join {name} using (entry_id)" for name, _ in ranking.measuring)
    measured = f"""select *, {ranking.similarity} similarity, 0::float8 sum_0 from candidates{measures}
        where coalesce({ranking.similarity}, -1) >= :min_similarity::float8"""
    steps, counted = [Stage("measured", measured)], 0
    for done, signals in enumerate(ranking.rounds):
        parts = {
            f"part_{n}": f"({signal.weight})::float8 * ({_SCORE.sub(f'sum_{done}', signal.value)})"
            for n, signal in enumerate(signals, counted)
        }
        columns = ", ".join(f"{value} {name}" for name, value in parts.items())
        source = f"{steps[-1].name} c, {_ENTRY}" if _READS_ENTRY.search(columns) else f"{steps[-1].name} c"
        total = " + ".join(f"coalesce({name}, 0)" for name in parts)
        sql = f"select *, sum_{done} + {total} sum_{done + 1} from (select c.*, {columns} from {source}) parts"
        steps.append(Stage(f"round_{done + 1}", sql))
        counted += len(signals)
    total, full = f"sum_{len(ranking.rounds)}", "1"
    if ranking.full_score:
        full = f"coalesce(nullif(greatest({_SCORE.sub('sum_1', ranking.full_score)}, max({total}) over ()), 0), 1)"
    scored = f"select *, {total} / full_score score from (select *, {full} full_score from {steps[-1].name}) summed"
    return [*steps, Stage("scored", scored)]
