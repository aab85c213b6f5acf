-- The open nodes and their claims. They have a table of their own so that claiming never reads finished nodes.
-- Triggers replace a foreign key to the nodes, whose checks could make a claim wait for a node's row.
create table memdb.frontier (
  collection_id bigint,
  entry_id bigint,
  value float8 not null,
  token uuid,  -- stays valid after its lease ends, until another worker claims the node
  leased_until timestamptz,
  priority float8,
  attempts int not null default 0,  -- claims since the node was opened
  primary key (collection_id, entry_id)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_index_cleanup = on,
        vacuum_truncate = off);
create index frontier_best_idx on memdb.frontier (collection_id, coalesce(priority, value) desc, entry_id)
  where leased_until is null;
create index frontier_lease_idx on memdb.frontier (collection_id, leased_until) where leased_until is not null;
alter table memdb.frontier
  alter collection_id set statistics 0, alter entry_id set statistics 0, alter value set statistics 0,
  alter token set statistics 0, alter leased_until set statistics 0, alter priority set statistics 0;

create function memdb.follow_open_nodes() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.frontier;
  elsif new.status = 'open' then
    insert into memdb.frontier (collection_id, entry_id, value, priority)
    values (new.collection_id, new.entry_id, new.value, new.priority)
    on conflict (collection_id, entry_id) do update set value = excluded.value, priority = excluded.priority;
  else
    delete from memdb.frontier where (collection_id, entry_id) = (old.collection_id, old.entry_id);
  end if;
  return null;
end $$;

create trigger open_added after insert on memdb.nodes for each row
  when (new.status = 'open') execute function memdb.follow_open_nodes();
create trigger open_changed after update on memdb.nodes for each row
  when ('open' in (old.status, new.status)
        and (old.status, old.value, old.priority) is distinct from (new.status, new.value, new.priority))
  execute function memdb.follow_open_nodes();
create trigger open_removed after delete on memdb.nodes for each row
  when (old.status = 'open') execute function memdb.follow_open_nodes();
create trigger open_truncated after truncate on memdb.nodes
  for each statement execute function memdb.follow_open_nodes();
