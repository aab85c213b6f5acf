-- Room is left in each page, so that backpropagation updates a row in place and touches no index.
create table memdb.nodes (
  collection_id bigint,
  entry_id bigint,
  instruction text not null,
  content text not null,
  example json,
  expected_type text not null,
  value float8 not null,
  visits bigint not null,
  status text not null,  -- stays 'open' while the node is claimed: see memdb.frontier
  primary key (collection_id, entry_id),
  foreign key (collection_id, entry_id) references memdb.entries on delete cascade
) with (fillfactor = 80);

create trigger removed after delete on memdb.nodes referencing old table as old_rows
  for each statement execute function memdb.records_removed();
create trigger truncated after truncate on memdb.nodes
  for each statement execute function memdb.records_removed('search_space');
create trigger edited after update of instruction, content on memdb.nodes for each row
  when ((new.instruction, new.content) <> (old.instruction, old.content))
  execute function memdb.searched_field_edited('instruction', 'content');

-- memdb.nodes_removed stands in for foreign keys to the nodes. Their cascades would be planned by statistics, and
-- on a table that was empty when analyzed would read a whole index for each node.
create table memdb.edges (
  collection_id bigint references memdb.collections on delete cascade,
  parent_id bigint,
  child_id bigint,
  primary key (collection_id, parent_id, child_id)
);
create index edges_child_idx on memdb.edges (collection_id, child_id, parent_id);

-- The last transaction to change a space's edges. See memdb.mark_graph.
create table memdb.graphs (
  collection_id bigint primary key references memdb.collections on delete cascade,
  changed_by text not null
);

-- The open nodes and their claims, apart from the rest so that finished work costs a claim nothing.
-- Triggers stand in for a foreign key, whose checks could make a claim wait for a node's row.
create table memdb.frontier (
  collection_id bigint,
  entry_id bigint,
  value float8 not null,
  token uuid,  -- outlives its lease, until another worker takes the node
  leased_until timestamptz,
  primary key (collection_id, entry_id)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_index_cleanup = on,
        vacuum_truncate = off);
create index frontier_best_idx on memdb.frontier (collection_id, value desc, entry_id) where leased_until is null;
create index frontier_lease_idx on memdb.frontier (collection_id, leased_until) where leased_until is not null;

create function memdb.follow_open_nodes() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.frontier;
  elsif new.status = 'open' then
    insert into memdb.frontier (collection_id, entry_id, value) values (new.collection_id, new.entry_id, new.value)
    on conflict (collection_id, entry_id) do update set value = excluded.value;
  else
    delete from memdb.frontier where (collection_id, entry_id) = (old.collection_id, old.entry_id);
  end if;
  return null;
end $$;

create trigger open_added after insert on memdb.nodes for each row
  when (new.status = 'open') execute function memdb.follow_open_nodes();
create trigger open_changed after update on memdb.nodes for each row
  when ('open' in (old.status, new.status) and (old.status, old.value) <> (new.status, new.value))
  execute function memdb.follow_open_nodes();
create trigger open_removed after delete on memdb.nodes for each row
  when (old.status = 'open') execute function memdb.follow_open_nodes();
create trigger open_truncated after truncate on memdb.nodes
  for each statement execute function memdb.follow_open_nodes();

alter table memdb.nodes
  alter collection_id set statistics 0, alter instruction set statistics 0, alter content set statistics 0,
  alter expected_type set statistics 0, alter status set statistics 0;
alter table memdb.edges
  alter collection_id set statistics 0, alter parent_id set statistics 0, alter child_id set statistics 0;
alter table memdb.frontier
  alter collection_id set statistics 0, alter entry_id set statistics 0, alter value set statistics 0,
  alter token set statistics 0, alter leased_until set statistics 0;
