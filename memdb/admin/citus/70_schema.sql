
-- Creating a function again makes Citus send it to the workers, unless it depends on a table that is not distributed.
-- What Citus sends because something else needs it goes over a superuser's connection. Changing that in the same
-- transaction would deadlock, so functions go before their triggers, and those with a quoted body before their callers.
create or replace function memdb.send_functions() returns void language plpgsql as $$
declare
  function regprocedure;
  granted text;
begin
  for function in select oid from pg_proc where pronamespace = 'memdb'::regnamespace order by prosqlbody is not null, oid loop
    if not exists (select from pg_dist_object where (classid, objid) = ('pg_proc'::regclass, function)) then
      execute pg_get_functiondef(function);
      -- Citus sends its grants only when they are made.
      if not has_function_privilege('public', function, 'execute') then
        execute format('revoke execute on function %s from public', function);
      end if;
      for granted in
        select distinct grantee::regrole::text from pg_proc, aclexplode(proacl)
        where oid = function and prosecdef and grantee not in (0, proowner)
      loop
        execute format('grant execute on function %s to %s', function, granted);
      end loop;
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
  triggers := memdb.distribute_tables();
  perform memdb.distribute_view(view, catalog) from memdb.views_to_distribute();
  perform memdb.send_functions();
  foreach definition in array triggers loop
    execute definition;
  end loop;
  perform memdb.compile_function(function, key, block) from memdb.collection_functions();
end $$;

do 'begin perform memdb.distribute_schema(); end';
