
-- PL/pgSQL that runs `block` with the tables of the shard in the variable memdb_shard. Each shard has its own copy of
-- the block, and so its own plans. Nested conditions find it in a few steps.
create or replace function memdb.block_for_shards(block text, shards bigint[]) returns text language plpgsql stable as $$
declare
  half constant int := cardinality(shards) / 2;
begin
  if half = 0 then
    return memdb.on_shard(shards[1], block) || ';';
  end if;
  return format(E'if memdb_shard <= %s then\n%s\nelse\n%s\nend if;',
    shards[half], memdb.block_for_shards(block, shards[:half]), memdb.block_for_shards(block, shards[half + 1:]));
end $$;

-- The functions that work on one collection's rows: the triggers of distributed tables, and those whose first
-- parameter is `collection` or a row with a collection_id. `key` is SQL for that id, and `block` the body as written.
create or replace function memdb.collection_functions()
returns table (function regprocedure, key text, block text, is_compiled boolean) language sql stable as $$
  select p.oid, key, block, strpos(prosrc, memdb.all_shards()::text) > 0
  from pg_catalog.pg_proc p join pg_catalog.pg_language l on l.oid = prolang, lateral (
    select case when proargnames[1] = 'collection' and proargtypes[0] = 'bigint'::regtype then '$1'
        when exists (select from pg_catalog.pg_type t join pg_catalog.pg_attribute on attrelid = typrelid
                     where t.oid = proargtypes[0] and attname = 'collection_id') then '($1).collection_id' end,
      case when strpos(prosrc, E'\n-- as written\n') > 0
          then split_part(prosrc, 'declare memdb_shard', 1)
            || split_part(split_part(prosrc, E'\n-- as written\n', 2), E'\n-- end of what was written\n', 1)
        when lanname = 'plpgsql' then prosrc
        when proretset then format('#variable_conflict use_column begin return query /* sql */%s/* sql */; end', prosrc)
        else format('#variable_conflict use_column begin return (/* sql */%s/* sql */); end', prosrc) end) f(key, block)
  where pronamespace = 'memdb'::regnamespace and prosqlbody is null and proname <> 'run_statement'
  and case when prorettype = 'trigger'::regtype
    then p.oid in (select tgfoid from pg_catalog.pg_trigger join pg_catalog.pg_dist_partition on logicalrelid = tgrelid)
    else key is not null and not memdb.needs_coordinator(block) end
  and (block ~* '\mexecute\M' or memdb.on_shard((memdb.all_shards())[1], block) <> block)
$$;

-- Replaces a function with one that does the same on the collection's shard, and from the coordinator calls itself there.
create or replace function memdb.compile_function(function regprocedure, key text, written text) returns void
language plpgsql as $compile$
declare
  about constant pg_catalog.pg_proc := (select p from pg_catalog.pg_proc p where oid = function);
  directive constant text := '#variable_conflict use_column';
  -- The text of a dynamic statement: all up to the INTO, USING or semicolon that is outside quotes.
  dynamic constant text := $$\mexecute\s+((?:'[^']*'|\$sql\$(?:(?!\$sql\$).)*\$sql\$|(?!\m(?:into|using|loop)\M)[^;'$])+)$$;
  block constant text := replace(written, directive, '');
  arguments constant text := (select string_agg('$' || n, ', ') from generate_series(1, about.pronargs) n);
  call constant text := format('memdb.%I(%s)', about.proname, arguments);
  anchor constant text := format('memdb.anchors where collection_id = coalesce(%s, 0)', key);
  -- It always holds, and makes Citus send the statement to the collection's worker.
  there constant text := format(' where (select count(*) from %s) >= 0', anchor);
  on_coordinator text;
begin
  -- These statements are dynamic because Citus cannot route the generic plans that many of the functions ask for.
  if key is not null then
    on_coordinator := concat(
      -- Citus takes a SELECT for a read. This includes the worker in a commit in two phases, and keeps the shard from moving meanwhile.
      case when about.provolatile = 'v' then
        format('execute %L using $1; ', 'delete from ' || anchor || ' and language <> language') end,
      case when about.proretset then
          format('return query execute %L using %s; return;', 'select * from ' || call || there, arguments)
        when about.prorettype = 'void'::regtype then
          format('execute %L using %s; return;', 'select 1 from ' || call || there, arguments)
        else format('declare answer record; begin execute %L into answer using %s; return answer.value; end;',
          'select ' || call || ' as value' || there, arguments) end);
  end if;
  execute replace(split_part(pg_get_functiondef(function), E'\nAS $function', 1), 'LANGUAGE sql', 'LANGUAGE plpgsql')
    -- Citus sends the arguments as text, in the session's own styles.
    || case when about.proargtypes::regtype[] && '{real,real[],float8,float8[],timestamptz,timestamptz[],tstzmultirange}'
       then ' set datestyle = iso set extra_float_digits = 1' else '' end
    || format(' as %L', concat_ws(E'\n',
    case when block <> written then directive end,
    format('declare memdb_shard constant bigint := %s;',
           coalesce('memdb.shard_here(' || key || ')', 'memdb.shard_named(tg_table_name)')),
    'begin',
    'if memdb_shard is null then', on_coordinator,
    '-- as written', btrim(block, E' \n'), '-- end of what was written', ';',
    -- Citus fires a TRUNCATE trigger on the distributed table too, which does the work.
    case when key is null then 'elsif tg_op = ''TRUNCATE'' then return null;' end,
    format('elsif memdb_shard <> all (%L::bigint[]) then', memdb.all_shards()),
    'raise exception ''The shards have been split or replaced. Run: memdb distribute'';',
    'else',
    memdb.block_for_shards(regexp_replace(block, dynamic, 'execute memdb.on_shard(memdb_shard, \1) ', 'g'), memdb.all_shards()),
    'end if;',
    'end'));
end $compile$;
