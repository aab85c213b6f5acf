-- Clients lock these in differing orders, so taking them one by one could deadlock. All are taken at once instead,
-- and let go again if one is not free within less than deadlock_timeout.
do $$
declare
  patience constant text := current_setting('lock_timeout');
  give_up constant timestamptz := clock_timestamp() + patience::interval;
  relations constant text := (
    select string_agg(oid::regclass::text, ', ' order by oid) from pg_class
    where relnamespace = 'memdb'::regnamespace and relkind = 'r' and relname !~ '^vectors_[0-9]+$');
begin
  perform set_config('lock_timeout', '250ms', true);
  loop
    begin
      -- This only locks the view. LOCK TABLE would go on to pg_roles, which the view reads.
      alter view memdb_report.collections set (security_barrier);
      execute format('lock table %s in access exclusive mode', relations);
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

-- Filled first, because foreign keys are about to refer to it.
create table memdb.anchors (
  collection_id bigint primary key,
  language text not null,
  analyzer_version int not null
);
insert into memdb.anchors select id, language, analyzer_version from memdb.collections;
