
-- A view that joins collections, as `c`, to their rows becomes one that asks each collection's worker for its part.
-- A worker would check the reader's rights, so for a reporting view the function has its owner's, as the view has.
-- It is open to every role, since a view calls it with the reader's. Only one that may use schema memdb can name it.
create or replace function memdb.distribute_view(view regclass, catalog regclass) returns void language plpgsql as $$
declare
  query constant text := memdb.query_of_view(view);
  about constant pg_catalog.pg_class := (select c from pg_catalog.pg_class c where oid = view);
  is_report constant boolean := about.relnamespace = 'memdb_report'::regnamespace;
  title constant text := case when is_report then 'report_' else '' end || about.relname;
  part constant text := format('memdb.%I', 'part_of_' || title);
  rows_of constant text := format('memdb.%I', 'rows_of_' || title);
  result text;
  selection text;
  parameters text;
  arguments text;
  one_row text;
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
  execute format('grant execute on function %s to public', rows_of);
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

-- A migration that drops a view knows nothing of the two functions that memdb.distribute_view made for it.
create or replace function memdb.drop_parts_of_lost_views() returns void language plpgsql as $$
declare
  title text;
begin
  for title in
    select substr(proname, 9) from pg_catalog.pg_proc p where pronamespace = 'memdb'::regnamespace and proname ~ '^rows_of_'
    and to_regclass(regexp_replace(regexp_replace(proname, '^rows_of_report_', 'memdb_report.'), '^rows_of_', 'memdb.')) is null
  loop
    execute format('drop function memdb.%I', 'rows_of_' || title);
    execute format('drop function memdb.%I', 'part_of_' || title);
  end loop;
end $$;
