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

-- An index keeps its pages when its rows go, as they do when postings are packed, or vectors move to their own table.
-- This builds it anew if that is quick, the table is free, and the role is allowed to.
create function memdb.shrink_emptied_indexes() returns void language plpgsql set lock_timeout = '100ms' as $$
declare
  emptied regclass;
begin
  for emptied in
    select t from unnest('{memdb.postings,memdb.embeddings}'::regclass[]) t
    where pg_relation_size(t) < 8 * 2 ^ 20 and pg_indexes_size(t) > 2 * pg_relation_size(t) + 2 ^ 18
  loop
    begin
      execute format('reindex table %s', emptied);
    exception when lock_not_available or deadlock_detected or insufficient_privilege then
      null;
    end;
  end loop;
end $$;
