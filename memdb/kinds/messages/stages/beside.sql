-- Nominates the turns around the best matches, each with a share of a match. A reply takes its subject from the turn
-- before it, and most of all if that asked something.
select t.entry_id,
  max(matches[array_position(ids, source)] * case when answers then 1 when step = 1 then 0.6 when step = -2 then 0.2 else 0.4 end) context
from (select array_agg(entry_id) ids, array_agg(match) matches from matches where match > 0) best,
  memdb.turns_around(:collection::bigint, ids) t
group by 1
