-- The filter that hides expired entries from a search that has none of its own, or null if no entry has expired.
create function memdb.unexpired(collection bigint, favour memdb.query) returns memdb.filter language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  live constant text := 'where (expires_at is null or expires_at > statement_timestamp())';
begin
  if not exists (select from memdb.expired where collection_id = collection) then
    return null;
  end if;
  return memdb.size_up_filter(collection,
    format('select * from memdb.entries %s and collection_id = $2', live),
    format('select e.* from unnest($3) c(id), lateral (
              select * from memdb.entries where (collection_id, id) = ($2, c.id) offset 0) e %s', live),
    '[]', favour);
end $$;
