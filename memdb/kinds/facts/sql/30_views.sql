create view memdb_report.facts with (security_barrier) as
select c.name as collection, e.key, memdb.fact_text(e.text, f.topic) collate "default" as text, f.topic,
  f.sources::jsonb as sources, e.metadata, e.created_at, e.updated_at, e.expires_at, c.scope, f.pinned,
  f.entities::jsonb as entities
from memdb.readable_collections c
join memdb.facts f on f.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (f.collection_id, f.entry_id)
where c.kind = 'facts';

comment on view memdb_report.facts is 'One row for each current fact.';
comment on column memdb_report.facts.collection is 'The name of the collection.';
comment on column memdb_report.facts.key is 'The key.';
comment on column memdb_report.facts.text is 'The fact.';
comment on column memdb_report.facts.topic is 'What it is about. NULL if it has no topic.';
comment on column memdb_report.facts.sources is 'The keys of the messages that it came from, a JSON array.';
comment on column memdb_report.facts.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.facts.created_at is 'When it became true.';
comment on column memdb_report.facts.updated_at is 'When it was last stated or updated.';
comment on column memdb_report.facts.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.facts.scope is 'The names of its scope, from the outermost. The root scope has none.';
comment on column memdb_report.facts.pinned is 'Whether it is recalled whatever the query.';
comment on column memdb_report.facts.entities is 'The names of the people, places and things that it is about, a JSON array.';

create view memdb_report.past_facts with (security_barrier) as
select c.name as collection, p.key, p.text, p.topic, p.sources::jsonb as sources, p.metadata, p.created_at,
  p.replaced_at, p.expires_at, c.scope
from memdb.readable_collections c
join memdb.past_facts p on p.collection_id = c.id
where c.kind = 'facts' and (p.expires_at is null or p.expires_at > statement_timestamp());

comment on view memdb_report.past_facts is 'One row for each fact that another has replaced.';
comment on column memdb_report.past_facts.collection is 'The name of the collection.';
comment on column memdb_report.past_facts.key is 'The key.';
comment on column memdb_report.past_facts.text is 'The fact.';
comment on column memdb_report.past_facts.topic is 'What it is about. NULL if it has no topic.';
comment on column memdb_report.past_facts.sources is 'The keys of the messages that it came from, a JSON array.';
comment on column memdb_report.past_facts.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.past_facts.created_at is 'When it became true.';
comment on column memdb_report.past_facts.replaced_at is 'When the fact that replaced it became true.';
comment on column memdb_report.past_facts.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.past_facts.scope is 'The names of its scope, from the outermost. The root scope has none.';
