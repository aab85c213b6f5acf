create view memdb_report.nodes with (security_barrier) as
select c.name as collection, e.key, n.instruction, n.content, n.example::jsonb as example, n.expected_type,
  n.value, n.visits, case when n.visits > 0 then n.value / n.visits end as mean_value,
  case when f.leased_until > statement_timestamp() then 'claimed' else n.status end as status,
  e.metadata, e.created_at, e.updated_at, c.scope, n.priority, f.attempts
from memdb.readable_collections c
join memdb.nodes n on n.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (n.collection_id, n.entry_id)
left join memdb.frontier f on (f.collection_id, f.entry_id) = (n.collection_id, n.entry_id)
where c.kind = 'search_space';

comment on view memdb_report.nodes is 'One row for each node of a search space.';
comment on column memdb_report.nodes.collection is 'The name of the search space.';
comment on column memdb_report.nodes.key is 'The key. It is unique within a search space.';
comment on column memdb_report.nodes.instruction is 'The instruction, which is searched.';
comment on column memdb_report.nodes.content is 'The content, which is searched.';
comment on column memdb_report.nodes.example is 'The example, any JSON value. NULL if not recorded.';
comment on column memdb_report.nodes.expected_type is 'The name of the expected type.';
comment on column memdb_report.nodes.value is 'The value that it was added with, plus all rewards since.';
comment on column memdb_report.nodes.visits is 'How many rewards have reached it.';
comment on column memdb_report.nodes.mean_value is 'value / visits. NULL if it was never visited.';
comment on column memdb_report.nodes.status is 'open, claimed (while a lease runs), done, or a status of your own.';
comment on column memdb_report.nodes.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.nodes.created_at is 'The time given with it, or else when it was first added.';
comment on column memdb_report.nodes.updated_at is 'When it was last added or updated.';
comment on column memdb_report.nodes.scope is 'The names of its scope, from the outermost. The root scope has none.';
comment on column memdb_report.nodes.priority is 'Its place in the order of claims. NULL if its value decides that.';
comment on column memdb_report.nodes.attempts is 'How often it was claimed since it was opened. NULL if it is closed.';

create view memdb_report.edges with (security_barrier) as
select c.name as collection, parent.key as parent, child.key as child, c.scope
from memdb.readable_collections c
join memdb.edges edge on edge.collection_id = c.id
join memdb.live_entries parent on (parent.collection_id, parent.id) = (edge.collection_id, edge.parent_id)
join memdb.live_entries child on (child.collection_id, child.id) = (edge.collection_id, edge.child_id)
where c.kind = 'search_space';

comment on view memdb_report.edges is 'One row for each link in a search space. Links form no cycle.';
comment on column memdb_report.edges.collection is 'The name of the search space.';
comment on column memdb_report.edges.parent is 'The key of the parent node.';
comment on column memdb_report.edges.child is 'The key of the child node.';
comment on column memdb_report.edges.scope is 'The names of its scope, from the outermost. The root scope has none.';
