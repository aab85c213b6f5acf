-- `desc` is a reserved word, and json has no equality, which DISTINCT and BI tools need.
create view memdb_report.skills with (security_barrier) as
select c.name as collection, e.key as name, s."desc" as description, s.parameters::jsonb as parameters, s.entrypoint,
  e.metadata, e.created_at, e.key, e.updated_at, e.expires_at, c.scope
from memdb.readable_collections c
join memdb.skills s on s.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (s.collection_id, s.entry_id)
where c.kind = 'skills';

comment on view memdb_report.skills is 'One row for each skill.';
comment on column memdb_report.skills.collection is 'The name of the collection.';
comment on column memdb_report.skills.name is 'The name of the skill. It is unique within a collection.';
comment on column memdb_report.skills.description is 'What the skill does: the desc of the record.';
comment on column memdb_report.skills.parameters is 'The JSON Schema of its parameters. NULL if not recorded.';
comment on column memdb_report.skills.entrypoint is 'Where its code is. NULL if not recorded.';
comment on column memdb_report.skills.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.skills.created_at is 'The time given with it, or else when it was first added.';
comment on column memdb_report.skills.key is 'The same as name, to join with the results of memdb_report.search.';
comment on column memdb_report.skills.updated_at is 'When it was last added or updated.';
comment on column memdb_report.skills.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.skills.scope is 'The names of its scope, from the outermost. The root scope has none.';
