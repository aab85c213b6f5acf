-- The best candidates by BM25 and the nearest by vector, each with both measures.
with near as materialized (
  -- The graph is walked less far than in by_meaning.sql, since the keyword side finds much of what that misses.
  select hit.* from given, memdb.vector_hits(:collection::bigint, :vector_set::bigint, :vector::real[], :depth::int,
    :depth::int + 20, filter, shortlist, :complete_from::float8) hit
), worded as materialized (
  select entry_id, key collate "C" as key, score from given, memdb.keyword_scores(:collection::bigint, query,
    memdb.keyword_candidates(:collection::bigint, query, :depth::int, filter) || array(select entry_id from near))
), far as materialized (
  select array(
    select entry_id from (
      select entry_id from worded where score > 0 order by score desc, key limit (select :depth::int)) best
    where entry_id not in (select entry_id from near)) ids)
select entry_id, worded.score keyword, compared.score cosine, whole, piece_start, piece_stop
-- A full join is hashed whatever the planner guesses of the sizes.
from worded full join (
  select * from near union all
  select * from unnest((table far)) entry_id full join
    memdb.vector_scores(:collection::bigint, :vector_set::bigint, :vector::real[], (table far)) using (entry_id)
) compared using (entry_id)
where compared.entry_id is not null and key is not null
