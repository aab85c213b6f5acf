
-- Distributes a table by collection, beside the others. memdb.anchors comes first, with citus.shard_count shards.
create or replace function memdb.distribute_table(own regclass) returns void language plpgsql as $$
begin
  -- A table of vectors belongs to one collection, so its key need not name the collection.
  set local citus.allow_unsafe_constraints = on;
  perform pg_catalog.create_distributed_table(
    own, 'collection_id', colocate_with => case when own = 'memdb.anchors'::regclass then 'none' else 'memdb.anchors' end);
end $$;

-- The tables that have a collection_id and are not distributed, each after those that it refers to.
create or replace function memdb.tables_to_distribute() returns regclass[] language sql stable as $$
  with recursive ranked (own, depth) as (
    select c.oid, (relname <> 'anchors')::int from pg_catalog.pg_class c join pg_catalog.pg_attribute on attrelid = c.oid
    where relnamespace = 'memdb'::regnamespace and relkind = 'r' and attname = 'collection_id'
    and c.oid not in (select logicalrelid from pg_catalog.pg_dist_partition)
    union all
    select conrelid, depth + 1 from ranked join pg_catalog.pg_constraint on confrelid = own and conrelid <> own
    where connamespace = 'memdb'::regnamespace)
  select array(select own::regclass from ranked group by own order by max(depth), own)
$$;

-- Clients lock tables and views in differing orders, so taking them one by one could deadlock. All are taken at once
-- instead, and let go again if one is not free within less than deadlock_timeout.
create or replace function memdb.lock_for_distributing(tables regclass[]) returns void language plpgsql as $$
declare
  patience constant text := current_setting('lock_timeout');
  give_up constant timestamptz := clock_timestamp() + patience::interval;
  -- Changing nothing locks only the view. LOCK TABLE would go on to all that it reads.
  steps constant text[] := array(
    select format('alter view %s owner to %s', oid::regclass, relowner::regrole) from pg_catalog.pg_class
    where relkind = 'v' and relnamespace in ('memdb'::regnamespace, 'memdb_report'::regnamespace)
    and pg_has_role(relowner, 'usage') order by oid desc);
  step text;
begin
  perform set_config('lock_timeout', '250ms', true);
  loop
    begin
      foreach step in array steps loop
        execute step;
      end loop;
      execute format('lock table memdb.collections, %s', array_to_string(tables, ', '));
      exit;
    exception when lock_not_available or deadlock_detected then
      if clock_timestamp() > give_up then
        raise;
      end if;
    end;
    perform pg_sleep(random() / 10);
  end loop;
  perform set_config('lock_timeout', patience, true);
end $$;

-- It drops their triggers, and returns the statements that create them again. Copying the rows must not index them a
-- second time, and emptying the coordinator's tables must not reach the copies.
create or replace function memdb.distribute_tables() returns text[] language plpgsql as $$
declare
  tables constant regclass[] := memdb.tables_to_distribute();
  triggers text[] := '{}';
  dropped record;
  own regclass;
begin
  if tables = '{}' then
    return triggers;
  end if;
  perform memdb.lock_for_distributing(tables);
  for dropped in select * from pg_catalog.pg_trigger where tgrelid = any (tables) and not tgisinternal loop
    if (select pronamespace from pg_catalog.pg_proc where oid = dropped.tgfoid) <> 'memdb'::regnamespace then
      raise exception 'Your trigger % on % would fire on the workers, which may lack your tables. Drop it first.',
        dropped.tgname, dropped.tgrelid::regclass;
    end if;
    triggers := triggers || pg_get_triggerdef(dropped.oid);
    execute format('drop trigger %I on %s', dropped.tgname, dropped.tgrelid::regclass);
  end loop;
  foreach own in array tables loop
    perform memdb.distribute_table(own);
  end loop;
  foreach own in array tables loop
    if pg_relation_size(own) > 0 then
      perform pg_catalog.truncate_local_data_after_distributing_table(own);
    end if;
  end loop;
  return triggers;
end $$;

-- Citus refuses ALTER TABLE ... SET STATISTICS on a distributed table. This runs it here, and then on each shard.
create or replace function memdb.set_statistics(own regclass, statement text) returns void language plpgsql as $$
declare
  shard bigint;
  key bigint;
begin
  set local citus.enable_ddl_propagation = off;
  execute statement;
  set local citus.enable_ddl_propagation = on;
  for shard, key in
    select pg_catalog.get_shard_id_for_distribution_column(logicalrelid, id), min(id) from pg_catalog.pg_dist_partition,
      (select id from memdb.collections union select generate_series(1, 100 * cardinality(memdb.all_shards()))) ids
    where logicalrelid = own group by 1
  loop
    -- As a write, so that the worker is part of the commit in two phases.
    execute 'with held as (delete from memdb.anchors where collection_id = $1 and language <> language)
             select from pg_catalog.worker_apply_shard_ddl_command($2, ''memdb'', $3)
             where (select count(*) from memdb.anchors where collection_id = $1) >= 0' using key, shard, statement;
  end loop;
end $$;
