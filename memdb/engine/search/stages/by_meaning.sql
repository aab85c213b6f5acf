-- The candidates whose vectors are nearest.
select entry_id, null::float8 keyword, score cosine, whole, piece_start, piece_stop
from given, memdb.vector_hits(:collection::bigint, :vector_set::bigint, :vector::real[], :depth::int,
  greatest(100, :depth::int + 40), filter, shortlist, :complete_from::float8)
