create view memdb_report.texts with (security_barrier) as
select c.name as collection, e.key, e.text, e.metadata, e.created_at, e.updated_at, e.expires_at, c.scope
from memdb.readable_collections c join memdb.live_entries e on e.collection_id = c.id
where c.kind = 'texts';

comment on view memdb_report.texts is 'One row for each text.';
comment on column memdb_report.texts.collection is 'The name of the collection.';
comment on column memdb_report.texts.key is 'The key. It is unique within a collection.';
comment on column memdb_report.texts.text is 'The text.';
comment on column memdb_report.texts.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.texts.created_at is 'The time given with it, or else when it was first added.';
comment on column memdb_report.texts.updated_at is 'When it was last added or updated.';
comment on column memdb_report.texts.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.texts.scope is 'The names of its scope, from the outermost. The root scope has none.';
