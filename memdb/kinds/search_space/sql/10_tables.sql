insert into memdb.kinds values ('search_space', 4);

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
  priority float8,
  primary key (collection_id, entry_id),
  foreign key (collection_id, entry_id) references memdb.entries on delete cascade
) with (fillfactor = 80);
alter table memdb.nodes
  alter collection_id set statistics 0, alter instruction set statistics 0, alter content set statistics 0,
  alter expected_type set statistics 0, alter status set statistics 0;

create trigger removed after delete on memdb.nodes referencing old table as old_rows
  for each statement execute function memdb.records_removed();
create trigger truncated after truncate on memdb.nodes
  for each statement execute function memdb.records_removed('search_space');
create trigger edited after update of instruction, content on memdb.nodes for each row
  when ((new.instruction, new.content) <> (old.instruction, old.content))
  execute function memdb.searched_field_edited('instruction', 'content');

-- The trigger function memdb.nodes_removed replaces foreign keys to the nodes. Their cascades
-- would be planned by statistics, and on a table that was empty when analyzed would read a whole index for each node.
create table memdb.edges (
  collection_id bigint references memdb.anchors on delete cascade,
  parent_id bigint,
  child_id bigint,
  primary key (collection_id, parent_id, child_id)
);
create index edges_child_idx on memdb.edges (collection_id, child_id, parent_id);
alter table memdb.edges
  alter collection_id set statistics 0, alter parent_id set statistics 0, alter child_id set statistics 0;

-- The last transaction to change a space's edges. See memdb.mark_graph.
create table memdb.graphs (
  collection_id bigint primary key references memdb.anchors on delete cascade,
  changed_by text not null
);
