-- Nominates the turns around the best matches, each with its shares of those. A reply takes its subject from the turn
-- before it, and most of all if that asked something. A long turn has many subjects, so it lends less.
select t.entry_id, sum(matches[array_position(ids, source)] * least(1, 25 / (source_length + 1::float8))
  * case when answers then 1 when step = 1 then 0.6 when step = -2 then 0.2 else 0.4 end::float8) context
from (select array_agg(entry_id) ids, array_agg(match) matches from matches where match > 0) best,
  memdb.turns_around(:collection::bigint, ids) t
group by 1
