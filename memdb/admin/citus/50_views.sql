
-- A view that joins collections, as `c`, to their rows becomes one that asks each collection's worker for its part.
-- The function that it calls is in its own schema. In memdb_report it has its owner's rights, as the view has:
-- a worker would check the reader's.
create or replace function memdb.distribute_view(view regclass, catalog regclass) returns void language plpgsql as $$
declare
  query constant text := memdb.query_of_view(view);
  about constant pg_catalog.pg_class := (select c from pg_catalog.pg_class c where oid = view);
  part constant text := format('memdb.%I', about.relnamespace::regnamespace || '_' || about.relname || '_part');
  rows_of constant text := format('%s.%I', about.relnamespace::regnamespace, 'rows_of_' || about.relname);
  is_report constant boolean := about.relnamespace = 'memdb_report'::regnamespace;
  result text;
  selection text;
  parameters text;
  arguments text;
  one_row text;
  reader text;
begin
  -- The columns that come from `c` still do, so that a condition on them spares the other collections.
  select string_agg(format('c%s %s', attnum, format_type(atttypid, atttypmod)), ', ' order by attnum),
    string_agg(format('%s %s as %I', coalesce(
      substring(query from format('(?n)^(?: SELECT|   ) (c\.\w+(?= AS %1$s,?$)|c\.%1$s(?=,?$))', attname)), 'r.c' || attnum),
      'collate ' || nullif(attcollation, 0)::regcollation, attname), ', ' order by attnum)
  into result, selection from pg_catalog.pg_attribute where attrelid = view and attnum > 0;
  select string_agg(format_type(atttypid, atttypmod), ', ' order by attnum), string_agg('c.' || attname, ', ' order by attnum),
    string_agg(format('$%s %s as %I', attnum, 'collate ' || nullif(attcollation, 0)::regcollation, attname), ', ' order by attnum)
  into parameters, arguments, one_row from pg_catalog.pg_attribute where attrelid = catalog and attnum > 0;

  execute format('drop function if exists %s', part);
  execute format('create function %s(collection %s) returns table (%s) language plpgsql stable set jit = off as %L',
    part, parameters, result, format('begin return query %s; end', replace(
      query, catalog || ' c', format('(select %s from memdb.anchors where collection_id = $1) c', one_row))));
  execute format('drop function if exists %s', rows_of);
  execute format('create function %s(collection bigint) returns table (%s) language plpgsql stable %s as %L',
    rows_of, result, case when is_report then 'security definer set search_path = pg_catalog, pg_temp' end,
    format('begin return query select r.* from %s c, %s(%s) r where c.id = $1; end', catalog, part, arguments));
  if is_report then
    execute format('revoke execute on function %s from public', rows_of);
    for reader in
      select case grantee when 0 then 'public' else grantee::regrole::text end from aclexplode(about.relacl)
      where privilege_type = 'SELECT'
    loop
      execute format('grant execute on function %s to %s', rows_of, reader);
    end loop;
  end if;
  execute format('create or replace view %s %s as select %s from %s c, %s(c.id) r %s',
    view, 'with (' || array_to_string(about.reloptions, ', ') || ')', selection, catalog, rows_of,
    substring(query from '\n  (WHERE c\.kind = ''\w+'')'));
end $$;

create or replace function memdb.views_to_distribute() returns table (view regclass, catalog regclass)
language sql stable as $$
  select v.oid, catalog from pg_catalog.pg_class v, unnest('{memdb.collections,memdb.readable_collections}'::regclass[]) catalog,
    memdb.query_of_view(v.oid) query
  where relnamespace in ('memdb'::regnamespace, 'memdb_report'::regnamespace) and relkind = 'v'
  and query ~ ('FROM memdb\.' || (select relname from pg_catalog.pg_class where oid = catalog) || ' c\M')
  and memdb.on_shard((memdb.all_shards())[1], query) <> query
$$;
