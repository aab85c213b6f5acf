-- Citus plans each statement on a distributed table anew, and refuses many. All of a collection's rows are in one shard
-- of each table, so memdb goes to the worker, and names the shards themselves there.
-- In these functions a shard is known by the id of its shard of memdb.anchors.

-- The collection's shard, or null on a coordinator that does not hold it.
create or replace function memdb.shard_here(collection bigint) returns bigint language plpgsql stable as $$
declare
  shard constant bigint := pg_catalog.get_shard_id_for_distribution_column('memdb.anchors', coalesce(collection, 0));
begin
  if pg_catalog.citus_is_coordinator() then
    return (select shardid from pg_catalog.pg_dist_placement where (shardid, groupid) = (shard, 0));
  end if;
  -- A snapshot from before the shard came here would miss its rows. One that left and came back has new tables.
  if current_setting('transaction_isolation') <> 'read committed' then
    if not exists (select from pg_catalog.pg_dist_placement join pg_catalog.pg_dist_local_group using (groupid)
                   where shardid = shard)
       or not exists (select from pg_catalog.pg_attribute where attrelid = to_regclass('memdb.anchors_' || shard)) then
      raise serialization_failure using message = 'a shard has moved to another worker since the snapshot';
    end if;
  end if;
  return shard;
end $$;

-- The shard on which a trigger fires, given its table's name. Null for the distributed table itself.
create or replace function memdb.shard_named(name text) returns bigint language plpgsql stable
set plan_cache_mode = force_generic_plan as $$
begin
  return (select shardid from pg_catalog.pg_dist_shard where logicalrelid = 'memdb.anchors'::regclass and shardminvalue = (
    select shardminvalue from pg_catalog.pg_dist_shard where shardid = substring(name from '_([0-9]+)$')::bigint));
end $$;

-- The SQL with each distributed table that it reads or writes replaced by its shard, and each view of such tables by
-- the view's query. A table's name that stands for its row type stays.
create or replace function memdb.on_shard(shard bigint, sql text) returns text language plpgsql stable
set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan as $$
declare
  mark constant text := chr(1);
  name text;
  relation regclass;
  query text;
  replacement text;
begin
  sql := regexp_replace(sql collate "C",
    '(?:(?:\m(?:from|join|into|update|using)|,)[\s(]+|(?:pg_relation_size|to_regclass)\('')memdb\.\w+', '\&' || mark, 'gi');
  while strpos(sql, mark) > 0 loop
    name := 'memdb.' || split_part(split_part(sql, mark, 1), '.', -1);
    relation := to_regclass(name);
    select name || '_' || shardid into replacement from pg_dist_shard where logicalrelid = relation
    and shardminvalue = (select shardminvalue from pg_dist_shard where shardid = shard);
    if replacement is null and relation is not null then
      query := memdb.query_of_view(relation);
      replacement := '(' || nullif(memdb.on_shard(shard, query), query) || ')';
    end if;
    sql := replace(sql, name || mark, coalesce(replacement, name));
  end loop;
  return sql;
end $$;

-- PostgreSQL qualifies columns by their table's name, so each table that has no alias gets that name as one.
create or replace function memdb.query_of_view(view regclass) returns text language sql stable
set search_path = pg_catalog, pg_temp
return regexp_replace(rtrim(pg_get_viewdef(view, true), ';'), '((?:FROM|JOIN) memdb\.(\w+))\M(?! [a-z]|\()', '\1 \2', 'g');

create or replace function memdb.all_shards() returns bigint[] language sql stable as $$
  select array(select shardid from pg_catalog.pg_dist_shard where logicalrelid = 'memdb.anchors'::regclass order by 1)
$$;
