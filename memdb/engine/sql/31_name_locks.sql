-- Always empty: see memdb.lock_names.
create table memdb.name_locks (
  collection_id bigint,
  name text collate "C",
  primary key (collection_id, name)
);
alter table memdb.name_locks alter name set statistics 0;

-- Locks names of a kind's choosing, such as sessions or topics, until the transaction ends: whoever inserts the same key
-- waits for it, although the row is deleted. Advisory locks would fill the server's lock table after some thousands.
create function memdb.lock_names(collection bigint, names text[]) returns void language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  insert into memdb.name_locks (collection_id, name) select distinct collection, unnest(names) order by 2;
  delete from memdb.name_locks where collection_id = collection and name = any (names);
end $$;
