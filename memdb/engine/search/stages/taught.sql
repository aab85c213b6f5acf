-- Nominates the records whose kept queries are most like this one.
select unnest(memdb.best_taught(:collection::bigint, :vector_set::bigint, :asked::text, :asked_vector::real[],
  filter, least(20, greatest(10, :wanted::int)))) entry_id
from given
