-- Clients lock these in differing orders, so taking them one by one could deadlock. All are taken at once instead,
-- and let go again if one is not free within less than deadlock_timeout.
do $$
declare
  patience constant text := current_setting('lock_timeout');
  give_up constant timestamptz := clock_timestamp() + patience::interval;
  relations constant text := (
    select string_agg(oid::regclass::text, ', ' order by relkind desc, oid) from pg_class
    where relnamespace in ('memdb'::regnamespace, 'memdb_report'::regnamespace) and relkind in ('r', 'v')
    and relname !~ '^vectors_[0-9]+$');
begin
  perform set_config('lock_timeout', '250ms', true);
  loop
    begin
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

alter table memdb.entries add column updated_at timestamptz;

-- Building it reads the whole table, with everyone locked out. A large table gets it from `memdb optimize` instead.
do $$
begin
  if pg_relation_size('memdb.entries') < 32 * 1024 * 1024 then
    create index entries_updated_at_idx on memdb.entries (collection_id, coalesce(updated_at, created_at), (id + 0));
  end if;
end $$;
