-- A condition on collection, scope or session is applied before the turns are numbered.
create view memdb_report.messages with (security_barrier) as
select c.name as collection, e.key, m.session,
  row_number() over (partition by c.scope, c.name, m.session order by m.added_at, m.entry_id) as turn,
  m.role, m.speaker, e.text, m.payload::jsonb as payload, e.metadata, e.created_at, e.updated_at, e.expires_at, c.scope
from memdb.readable_collections c
join memdb.messages m on m.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (m.collection_id, m.entry_id)
where c.kind = 'messages';

comment on view memdb_report.messages is 'One row for each message of a conversation.';
comment on column memdb_report.messages.collection is 'The name of the collection.';
comment on column memdb_report.messages.key is 'The key of the message. It is unique within a collection.';
comment on column memdb_report.messages.session is 'The conversation that it belongs to.';
comment on column memdb_report.messages.turn is 'Its place in the session, from 1, in the order of adding.';
comment on column memdb_report.messages.role is 'Such as user, assistant or tool.';
comment on column memdb_report.messages.speaker is 'The name of who said it. NULL if not recorded.';
comment on column memdb_report.messages.text is 'What was said. It is empty for a bare tool call.';
comment on column memdb_report.messages.payload is 'Any JSON kept with it, such as a tool call. NULL if there is none.';
comment on column memdb_report.messages.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.messages.created_at is 'The time given with it, or else when it was first added.';
comment on column memdb_report.messages.updated_at is 'When it was last added or updated.';
comment on column memdb_report.messages.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.messages.scope is 'The names of its scope, from the outermost. The root scope has none.';
