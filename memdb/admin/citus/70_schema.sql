
-- Creating a function again makes Citus send it to the workers, unless it depends on a table that is not distributed.
-- What Citus sends because something else needs it goes over a superuser's connection. Changing that in the same
-- transaction would deadlock, so functions go before their triggers, and those with a quoted body before their callers.
create or replace function memdb.send_functions() returns void language plpgsql as $$
declare
  function regprocedure;
begin
  for function in select oid from pg_proc where pronamespace = 'memdb'::regnamespace order by prosqlbody is not null, oid loop
    if not exists (select from pg_dist_object where (classid, objid) = ('pg_proc'::regclass, function)) then
      execute pg_get_functiondef(function);
    end if;
  end loop;
end $$;

-- Citus gives a new worker each function that it has marked as distributed, and leaves it open to every role there.
-- So those with their owner's rights lose the mark, once today's copies are closed. The one that a worker needs loses
-- those rights instead, where a writer may analyze by its own.
create or replace function memdb.withhold_definers() returns void language plpgsql as $$
declare
  definer regprocedure;
  granted regrole;
begin
  for definer in select oid from pg_proc where pronamespace = 'memdb'::regnamespace and prosecdef and proname !~ '^rows_of_' loop
    execute format('revoke execute on function %s from public', definer);
    if definer <> 'memdb.analyze_grown_tables()'::regprocedure then
      perform citus_unmark_object_distributed('pg_proc'::regclass, definer, 0, false);
      continue;
    end if;
    -- Citus sends its grants to today's workers only when they are made.
    for granted in select grantee from pg_proc, aclexplode(proacl) where oid = definer and grantee <> proowner loop
      execute format('grant execute on function %s to %s', definer, granted);
    end loop;
    if current_setting('server_version_num')::int >= 170000 then
      execute format('alter function %s security invoker', definer);
    end if;
  end loop;
end $$;

-- Distributes whatever is not distributed yet. Each migration of a distributed database ends with it.
create or replace function memdb.distribute_schema() returns void language plpgsql
set search_path = pg_catalog, pg_temp set client_min_messages = error as $$
declare
  triggers text[];
  definition text;
begin
  set local citus.multi_shard_modify_mode = 'sequential';
  -- A trigger fires on each shard, and memdb's touch only that shard's rows.
  set local citus.enable_unsafe_triggers = on;
  -- Citus would send the functions that a table's views call over another connection, which this one cannot see.
  for definition in
    select pg_get_functiondef(oid) from pg_proc where pronamespace = 'memdb'::regnamespace and prosqlbody is not null
    and oid in (select refobjid from pg_depend where (classid, refclassid) = ('pg_rewrite'::regclass, 'pg_proc'::regclass))
    and oid not in (select objid from pg_dist_object) order by oid
  loop
    execute definition;
  end loop;
  triggers := memdb.distribute_tables();
  perform memdb.drop_parts_of_lost_views();
  perform memdb.distribute_view(view, catalog) from memdb.views_to_distribute();
  perform memdb.send_functions();
  foreach definition in array triggers loop
    execute definition;
  end loop;
  perform memdb.compile_function(function, key, block) from memdb.collection_functions();
  perform memdb.withhold_definers();
end $$;
