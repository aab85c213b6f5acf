
-- Whether a function must run on the coordinator, which alone has the collections' names and may create tables.
create or replace function memdb.needs_coordinator(source text) returns boolean language sql immutable
return source ~* '\mmemdb\.(collections|readable_collections|scoped_catalog|erasures)\M|\mcreate table\M';

-- pg_prepared_statements would copy the text of every statement, which takes longer than a lookup by key.
-- It is for workers: after a subtransaction on the coordinator, Citus cannot undo a failure to an earlier savepoint.
create or replace function memdb.is_prepared(name text) returns boolean language plpgsql as $$
begin
  execute 'prepare ' || name || ' as select; deallocate ' || name;
  return false;
exception when duplicate_prepared_statement then
  return true;
end $$;

-- What a client must know to send a statement through memdb.run_statement: the types of its result's columns, and
-- whether it may write. There is no row if it must run on the coordinator.
create or replace function memdb.describe_statement(statement text) returns table (types text[], writes boolean)
language plpgsql as $$
declare
  called constant oid[] := array(
    select p.oid from pg_catalog.pg_proc p where pronamespace = 'memdb'::regnamespace
    and proname = any (array(select (regexp_matches(statement, 'memdb\.(\w+)\(', 'g'))[1]::name)));
begin
  if memdb.needs_coordinator(statement)
     or exists (select from pg_catalog.pg_proc where oid = any (called) and memdb.needs_coordinator(prosrc)) then
    return;
  end if;
  writes := statement ~* '\m(insert into|update memdb|delete from)\M'
    or exists (select from pg_catalog.pg_proc where oid = any (called) and provolatile = 'v');
  if exists (select from pg_catalog.pg_prepared_statements where name = 'memdb_described') then
    deallocate memdb_described;  -- left by a call that was cancelled
  end if;
  execute 'prepare memdb_described as ' || statement;
  select coalesce(result_types::text[], '{}') into types from pg_catalog.pg_prepared_statements where name = 'memdb_described';
  deallocate memdb_described;
  return next;
end $$;

-- Runs a client's statement on the collection's shard. The plan is kept in Citus's own connection to the worker.
create or replace function memdb.run_statement(
  collection bigint, statement text, arguments text[], has_rows boolean, lock_timeout text)
returns setof record language plpgsql as $$
declare
  -- Each filter is a statement of its own, so their number and size have a limit.
  most_kept constant int := 200;
  longest_kept constant int := 65536;
  shard constant bigint := memdb.shard_here(collection);
  prepared constant text := 'memdb_' || encode(substr(sha256(convert_to(statement, 'UTF8')), 1, 16), 'hex') || '_' || shard;
  kept text[];
  other text;
  call text;
begin
  if not memdb.is_prepared(prepared) then
    kept := array(select name from pg_catalog.pg_prepared_statements);
    if cardinality(kept) >= most_kept then
      for other in select name from unnest(kept) name where name ~ '^memdb_\w{32}_[0-9]+$' loop
        execute 'deallocate ' || other;
      end loop;
    end if;
    execute 'prepare ' || prepared || ' as ' || memdb.on_shard(shard, statement);
  end if;
  -- The coordinator's setting does not reach a worker by itself.
  if current_setting('lock_timeout') = '0' then
    other := set_config('lock_timeout', lock_timeout, true);
  end if;
  -- EXECUTE takes no parameters, and a failure quotes it in the logs and the error. So it reads the values from settings.
  for n in 1 .. cardinality(arguments) loop
    other := set_config('memdb.argument_' || n, arguments[n], true);
    call := concat_ws(', ', call, case when arguments[n] is null then 'null' else format(
      'current_setting(''memdb.argument_%s'')::%s', n,
      substring(split_part(statement, '$' || n || '::', 2)::varchar(32) from '^\w+(?:\[\])?')) end);
  end loop;
  call := 'execute ' || prepared || coalesce('(' || call || ')', '');
  if has_rows then
    return query execute call;
  else
    execute call;
  end if;
  if octet_length(statement) > longest_kept then
    execute 'deallocate ' || prepared;
  end if;
end $$;
