
-- An id for a new collection, in the shard of its scope's oldest, so that they stay together when shards move. A scope
-- that has none gets a shard by its hash: then two that are created at once agree without a lock. The root may hold a
-- collection for each tenant, so each takes the next id. Shards on a worker that is down are passed over.
create or replace function memdb.placed_id(of_scope text[]) returns bigint language plpgsql
set search_path = pg_catalog, pg_temp set client_min_messages = error as $$
declare
  id bigint := nextval('memdb.collections_id_seq');
  -- With half of the workers down, one scope in a million meets only those.
  hashes constant bigint[] := array(
    select case when of_scope = '{}' then id + n else hash_array_extended(of_scope, n) end from generate_series(0, 19) n);
  siblings constant bigint[] := array(select unnest(memdb.collections_in(of_scope, false)) where of_scope <> '{}' order by 1);
  choice record;
  wanted bigint;
  down int[] := '{}';
begin
  for choice in
    select shardid, nodeid, nodename, nodeport
    from unnest(coalesce(nullif(siblings, '{}'), hashes)) with ordinality keys(key, place)
    join pg_dist_placement on shardid = get_shard_id_for_distribution_column('memdb.anchors', key)
    join pg_dist_node using (groupid) where noderole = 'primary' order by place
  loop
    continue when choice.nodeid = any (down);
    wanted := choice.shardid;
    exit when citus_check_connection_to_node(choice.nodename, choice.nodeport);
    down := down || choice.nodeid;
  end loop;
  -- It gives up on a shard that was split off for one collection, in which no other id falls.
  for attempt in 1 .. 50 * cardinality(memdb.all_shards()) loop
    exit when get_shard_id_for_distribution_column('memdb.anchors', id) = wanted;
    id := nextval('memdb.collections_id_seq');
  end loop;
  return id;
end $$;
