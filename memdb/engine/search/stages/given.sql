-- What the server works out about the query before it looks for candidates. It has no row, and so there is no hit, if
-- what the client remembered of the collection is stale.
select query,
  case when :every::text is null then memdb.unexpired(:collection::bigint, query)
    else memdb.size_up_filter(:collection::bigint, :every::text, :among::text, :arguments::jsonb, query) end as filter,
  memdb.shortlist(:collection::bigint, :vector_set::bigint,
    :stamp::text::bigint, :through::text::bigint, :nearest::text::bigint[]) as shortlist
from (
  select case when :words::text is not null then memdb.weigh_query(c.collection_id, :words::text) end as query
  from memdb.anchors c
  where c.collection_id = :collection::bigint and c.language = :language::text
    and :vector_set::bigint is not distinct from (
      select id from memdb.vector_sets where collection_id = c.collection_id and state = 'active')
    and (not :expects_no_feedback::boolean or (
      select entry_id from memdb.feedback where collection_id = c.collection_id order by entry_id limit 1) is null)
  offset 0) weighed
