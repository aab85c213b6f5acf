-- The turns that match best by their own text, which lend to their neighbours. `match` is at most 1.
-- `ordinary` is the cosine of a turn that has nothing to do with the query: the middle turn's, or the lowest found.
select entry_id, ordinary, (2 - :trust::float8) / 2 * coalesce(keyword / nullif(max(keyword) over (), 0), 0)
  + :trust::float8 / 2 * coalesce(memdb.scaled(cosine, ordinary, max(cosine) over ()), 0) match
from found, (
  select min(cosine) ordinary from (
    select cosine from found order by cosine desc nulls last limit (select :upper_half::text::bigint)) upper_half) lowest
order by match desc, entry_id limit (select least(100, :depth::int * 2 / 5))
