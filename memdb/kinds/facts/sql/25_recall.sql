create function memdb.pinned_facts(collection bigint, filter memdb.filter) returns bigint[] language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  ids constant bigint[] := array(select entry_id from memdb.facts where collection_id = collection and pinned);
begin
  return case when filter.every is null or ids = '{}' then ids
    else memdb.passing(collection, filter.among, filter.arguments, ids) end;
end $$;

-- As JSON: the last few past facts of these current ones, each with the entry that now stands in its place, and the
-- `others` that were replaced last in the whole collection.
create function memdb.past_facts_beside(collection bigint, ids bigint[], others int) returns json language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return (
    select json_agg(json_build_object('heir', heir, 'key', key, 'text', text, 'topic', topic, 'metadata', metadata,
      'sources', sources, 'entities', entities,
      'created_at', created_at at time zone 'UTC', 'replaced_at', replaced_at at time zone 'UTC',
      'expires_at', expires_at at time zone 'UTC') order by replaced_at desc)
    from (
      select distinct on (lineage, created_at, place) * from (
        select id heir, p.* from unnest(ids) id,
          lateral (select lineage from memdb.facts where (collection_id, entry_id) = (collection, id) offset 0) f,
          lateral (select * from memdb.past_facts where (collection_id, lineage) = (collection, f.lineage)
                   order by created_at desc, place desc limit 5) p
        union all
        (select null, * from memdb.past_facts where collection_id = collection order by replaced_at desc limit others)) p
      where expires_at is null or expires_at > statement_timestamp() order by lineage, created_at, place, heir) live);
end $$;
