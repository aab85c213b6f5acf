create view memdb_report.records with (security_barrier) as
select c.name as collection, e.key, e.text, e.metadata as fields, e.created_at, e.updated_at, e.expires_at, c.scope
from memdb.readable_collections c join memdb.live_entries e on e.collection_id = c.id
where c.kind = 'records';

comment on view memdb_report.records is 'One row for each record of a model of your own.';
comment on column memdb_report.records.collection is 'The name of the collection.';
comment on column memdb_report.records.key is 'The key field, as text. It is unique within a collection.';
comment on column memdb_report.records.text is 'The searched fields, a line each.';
comment on column memdb_report.records.fields is 'All fields of the record, a JSON object.';
comment on column memdb_report.records.created_at is 'When it was first added.';
comment on column memdb_report.records.updated_at is 'When it was last added or updated.';
comment on column memdb_report.records.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.records.scope is 'The names of its scope, from the outermost. The root scope has none.';
