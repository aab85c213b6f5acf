-- The pinned facts that pass the filter.
select entry_id, null::float8 keyword, null::float8 cosine, null::float8 whole, null::int piece_start, null::int piece_stop
from given, unnest(memdb.pinned_facts(:collection::bigint, filter)) entry_id
