"""Keyword, vector and hybrid search. The functions that these statements call are in engine/sql."""

import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import numpy.typing as npt

from memdb.connections.connection import Connection
from memdb.engine.filters import Filter
from memdb.engine.hooks import Rescoring
from memdb.engine.kind import Kind
from memdb.engine.learning.queries import kept_part
from memdb.engine.search.rescored import rescoring_steps
from memdb.engine.vectors.copies import Shortlist
from memdb.records import Hit, R

# Hybrid search takes at least this many candidates from each side.
HYBRID_CANDIDATES = 50
# As much of a text as memdb.analyze reads.
ANALYZED_CHARACTERS = 32_000

# No row, and so no hit, if the ids that the client remembered are stale.
_GIVEN = """
given as materialized (
  select query, {filter} as filter, {learned} as learned, {shortlist} as shortlist from (
    select {query} query from memdb.anchors c
    where c.collection_id = :collection::bigint and :vector_set::bigint is not distinct from (
      select id from memdb.vector_sets where collection_id = c.collection_id and state = 'active') offset 0) weighed)"""

_KEYWORD = """
hits as (
  select entry_id, score, score keyword_score, null::float8 vector_score
  from given, memdb.keyword_scores(:collection::bigint, query,
    memdb.keyword_candidates(:collection::bigint, query, :k::int, filter))
  where score > 0 order by score desc, key collate "C" limit (select :k::int))"""

# A hybrid search without vectors.
_KEYWORD_HYBRID = """
candidates as materialized (
  select entry_id, key collate "C" as key, score keyword_score, null::float8 vector_score
  from given, memdb.keyword_scores(:collection::bigint, query, memdb.keyword_candidates(:collection::bigint, query,
    case when learned then greatest(:candidates::int, :kept::int) else :kept::int end, filter))
  where score > 0
), fused as (
  select entry_id, keyword_score score, keyword_score, vector_score from candidates
  where not (select learned from given) order by score desc, key limit (select :kept::int))"""

_VECTOR = """
hits as (
  select entry_id, score, null::float8 keyword_score, score vector_score
  from given, memdb.vector_hits(:collection::bigint, :vector_set::bigint, :vector::real[], :k::int,
    greatest(100, :k::int + 40), filter, shortlist)
  where score >= :min_similarity::float8)"""

# Every candidate gets both scores. Each score is scaled to 0..1 over the candidates, and the two are averaged.
# The graph is walked less far than in a vector search, since the keyword side finds much of what that misses.
_HYBRID = """
near as materialized (
  select entry_id, score
  from given, memdb.vector_hits(:collection::bigint, :vector_set::bigint, :vector::real[], :candidates::int,
    :candidates::int + 20, filter, shortlist)
), scored as materialized (
  select entry_id, key collate "C" as key, score from given, memdb.keyword_scores(:collection::bigint, query,
    memdb.keyword_candidates(:collection::bigint, query, :candidates::int, filter) || array(select entry_id from near))
), far as materialized (
  select array(
    select entry_id from (
      select entry_id from scored where score > 0 order by score desc, key limit (select :candidates::int)) best
    where entry_id not in (select entry_id from near)) ids
), candidates as materialized (
  select entry_id, key, scored.score keyword_score, compared.score vector_score
  from scored full join (
    select entry_id, score from near union all
    select entry_id, score from unnest((table far)) entry_id full join
      memdb.vector_scores(:collection::bigint, :vector_set::bigint, :vector::real[], (table far)) using (entry_id)
  ) compared using (entry_id)
  where compared.entry_id is not null and key is not null
), fused as (
  select entry_id,
    (1 - :weight::float8) * coalesce((keyword_score - min(keyword_score) over ())
      / nullif(max(keyword_score) over () - min(keyword_score) over (), 0), sign(keyword_score))
    + :weight::float8 * coalesce((vector_score - min(vector_score) over ())
      / nullif(max(vector_score) over () - min(vector_score) over (), 0), (vector_score is not null)::int) score,
    keyword_score, vector_score
  from candidates where coalesce(vector_score, -1) >= :least::float8 and not (select learned from given)
  order by score desc, keyword_score desc, vector_score desc, key limit (select :kept::int))"""

# In a collection that has had feedback, memdb.learned_hits ranks the candidates in place of `fused`.
_HAS_FEEDBACK = "(select true from memdb.feedback where collection_id = :collection::bigint order by entry_id limit 1)"
_LEARNED = """, {name} as (
  select * from fused union all
  select hit.* from given,
    (select array_agg(entry_id) ids, array_agg(keyword_score) keywords, array_agg(vector_score) cosines
     from candidates) c,
    memdb.learned_hits(:collection::bigint, :vector_set::bigint, :taught_text::text, query, :whole_vector::real[],
      filter, ids, keywords, cosines, :weight::float8, :least::float8, :kept::int) hit
  where (select learned from given))"""

_SHORTLIST = """memdb.shortlist(
  :collection::bigint, :vector_set::bigint, :stamp::text::bigint, :through::text::bigint, :nearest::text::bigint[])"""

# From 1 for a new record down to 0.4. The exponent is bounded because PostgreSQL refuses an underflow.
_BY_AGE = """hits.score * case when hits.score <= 0 then 1 else 0.4::float8 + 0.6::float8 * 0.5::float8 ^ least(100,
  greatest(0, extract(epoch from statement_timestamp() - e.created_at))::float8 / :half_life::float8) end"""
# With a half-life, at least this many of the best are ranked again by age.
_AGED_CANDIDATES = 100


@dataclass(frozen=True)
class Query:
    """What to look for. With `text` alone it is a keyword search, with `vector` alone a vector search."""

    text: str | None
    vector: npt.NDArray[np.float32] | None
    k: int
    where: Filter | None
    min_similarity: float | None = None
    vector_weight: float = 0.0
    # Whether feedback counts, as it does in the mode "hybrid", with or without a vector.
    hybrid: bool = False
    # In seconds.
    half_life: float | None = None
    rescoring: Rescoring | None = None
    # The vector of `text`, if `vector` is that of the rescoring's text. A hit's `vector_score` goes by this one.
    whole_vector: npt.NDArray[np.float32] | None = None

    @property
    def ranked(self) -> int:
        """How many of the best are kept for the last ranking."""
        return self.k if self.half_life is None else max(_AGED_CANDIDATES, self.k)

    @property
    def candidates(self) -> int:
        """How many are taken from each side."""
        return max(HYBRID_CANDIDATES, self.k) if self.hybrid else self.ranked


def latin_share(text: str) -> float:
    """How much of a text an English model can be expected to understand."""
    if text.isascii():
        return 1.0
    letters = [character for character in text[:ANALYZED_CHARACTERS] if character.isalpha()]
    return sum("LATIN" in unicodedata.name(letter, "") for letter in letters) / len(letters) if letters else 1.0


@cache
def _statement(
    kind: Kind[Any], by_text: bool, by_vector: bool, filtered: bool, hybrid: bool, aged: bool, call: str | None
) -> str:
    given = _GIVEN.format(
        query="memdb.weigh_query(c.collection_id, :text::text)" if by_text else "null::memdb.query",
        filter="memdb.size_up_filter(:collection::bigint, :every::text, :among::text, :arguments::jsonb, query)"
        if filtered
        else "memdb.unexpired(:collection::bigint, query)",
        shortlist=_SHORTLIST if by_vector else "null::bigint[]",
        learned=f"{_HAS_FEEDBACK} is not null" if hybrid else "false",
    )
    hits = _KEYWORD if by_text else _VECTOR
    if hybrid:
        hits = (_HYBRID if by_vector else _KEYWORD_HYBRID) + _LEARNED.format(name="found" if call else "hits")
        hits += f", {rescoring_steps(call)}" if call else ""
    return f"""
        with {given}, {hits}
        select {kind.selection}, {_BY_AGE if aged else "hits.score"} as hit_score, keyword_score, vector_score,
          (select cardinality(shortlist) from given)
        from hits, lateral (select * from memdb.entries
                            where (collection_id, id) = (:collection::bigint, hits.entry_id) offset 0) e {kind.join}
        order by hit_score desc, keyword_score desc, vector_score desc, e.key limit (select :wanted::int)"""


def search_ranked(
    connection: Connection, kind: Kind[R], identity: tuple[int, int | None], query: Query, shortlist: Shortlist | None
) -> list[Hit[R]]:
    """The hits in the collection and vector set that `identity` names, or none if those are not current."""
    where, aged, rescoring = query.where, query.half_life is not None, query.rescoring
    call, text = (rescoring.call, rescoring.text) if rescoring else (None, query.text)
    k, candidates = query.ranked, query.candidates
    min_similarity = -1.0 if query.min_similarity is None else query.min_similarity
    rows = connection.rows(
        _statement(kind, text is not None, query.vector is not None, where is not None, query.hybrid, aged, call),
        **(rescoring.parameters if rescoring else {}),
        collection=identity[0],
        vector_set=identity[1],
        text=text and text[:ANALYZED_CHARACTERS],
        vector=query.vector,
        whole_vector=query.vector if query.whole_vector is None else query.whole_vector,
        taught_text=query.text and kept_part(query.text),
        wanted=query.k,
        k=k,
        half_life=query.half_life,
        candidates=candidates,
        min_similarity=min_similarity,
        # A rescoring is given all candidates, and applies k and min_similarity itself.
        kept=2 * candidates if rescoring else k,
        least=-1.0 if rescoring else min_similarity,
        weight=query.vector_weight,
        every=where and where.every,
        among=where and where.among,
        arguments=where and where.arguments,
        # As text, because psycopg would prepare the statement again for each width of integer.
        stamp=shortlist and str(shortlist.stamp),
        through=shortlist and str(shortlist.through),
        nearest=shortlist and f"{{{','.join(map(str, shortlist.ids))}}}",
    )
    if shortlist and rows:
        shortlist.answered(rows[0][-1])
    return [Hit(item=kind.to_record(row), score=row[-4], keyword_score=row[-3], vector_score=row[-2]) for row in rows]
