-- What was found, and the nominees that pass the filter, measured in the same way.
with added as materialized (
  select case when (filter).every is null then ids
    else memdb.passing(:collection::bigint, (filter).among, (filter).arguments, ids) end ids
  from given, (select array(select entry_id from nominees except select entry_id from found) ids) new)
select * from found union all
select entry_id, worded.score, compared.score, whole, piece_start, piece_stop
from memdb.keyword_scores(:collection::bigint, (select query from given), (table added)) worded full join (
  select * from memdb.vector_scores(:collection::bigint, :vector_set::bigint, :vector::real[], (table added))
  where :vector::real[] is not null) compared using (entry_id)
where key is not null
