-- Analyzes each table that has doubled in size, because a plan made for a small table is kept until then.
-- It runs with its owner's rights, since a writer's role may not be allowed to analyze.
create function memdb.analyze_grown_tables() returns void language plpgsql
security definer set search_path = pg_catalog, pg_temp as $$
declare
  grown regclass;
begin
  for grown in
    select oid from pg_class where oid in (
      select objid from pg_depend where (refclassid, refobjid) = ('pg_namespace'::regclass, 'memdb'::regnamespace))
    and relkind = 'r' and relname !~ '^vectors_'
    and pg_relation_size(oid) > (2 * relpages::bigint + 2) * current_setting('block_size')::int
  loop
    execute format('analyze (skip_locked) %s', grown);
  end loop;
end $$;
revoke execute on function memdb.analyze_grown_tables from public;
