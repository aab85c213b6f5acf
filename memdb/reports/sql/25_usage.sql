create view memdb_report.usage with (security_barrier) as
select c.name as collection, c.kind, e.key, e.text, coalesce(f.helped, 0) as helped, coalesce(f.failed, 0) as failed,
  coalesce((f.helped + 1)::float8 / (f.helped + f.failed + 2), 0.5) as utility, coalesce(f.queries, 0) as kept_queries,
  f.used_at as last_used_at, e.created_at, c.scope
from memdb.readable_collections c
join memdb.live_entries e on e.collection_id = c.id
left join memdb.feedback f on (f.collection_id, f.entry_id) = (e.collection_id, e.id);

comment on view memdb_report.usage is 'One row for each record of any kind, with the feedback that it has had.';
comment on column memdb_report.usage.collection is 'The name of the collection.';
comment on column memdb_report.usage.kind is 'The kind of the collection.';
comment on column memdb_report.usage.key is 'The key of the record.';
comment on column memdb_report.usage.text is 'The searched text.';
comment on column memdb_report.usage.helped is 'How many uses helped.';
comment on column memdb_report.usage.failed is 'How many uses did not.';
comment on column memdb_report.usage.utility is '(helped + 1) / (helped + failed + 2), which is 0.5 without feedback.';
comment on column memdb_report.usage.kept_queries is 'How many queries it keeps. No view shows their text.';
comment on column memdb_report.usage.last_used_at is 'The time of its latest feedback. NULL if it has had none.';
comment on column memdb_report.usage.created_at is 'The time given with it, or else when it was first added.';
comment on column memdb_report.usage.scope is 'The names of its scope, from the outermost. The root scope has none.';
