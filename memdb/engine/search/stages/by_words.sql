-- The best candidates by BM25.
select entry_id, score keyword, null::float8 cosine, null::float8 whole, null::int piece_start, null::int piece_stop
from given, memdb.keyword_scores(:collection::bigint, query,
  memdb.keyword_candidates(:collection::bigint, query, :depth::int, filter))
where score > 0 order by score desc, key collate "C" limit (select :depth::int)
