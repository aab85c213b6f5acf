-- The newest entries that pass the filter, whatever the query.
select entry_id, null::float8 keyword, null::float8 cosine, null::float8 whole, null::int piece_start, null::int piece_stop
from given, unnest(memdb.passing(:collection::bigint, (filter).every || ' order by e.created_at desc limit ' || :depth::int,
  (filter).arguments)) entry_id
