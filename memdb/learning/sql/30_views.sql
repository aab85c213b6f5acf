create view memdb_report.learning with (security_barrier) as
select c.name as collection, c.kind, case when c.kind = 'messages' then u.session end as session, u.waiting, u.oldest_at,
  case when memdb.is_set_aside(l.strikes) then 'set aside' when l.leased_until > statement_timestamp() then 'leased'
    when l.failures > 0 then 'failing' else 'due' end as state,
  coalesce(l.failures, 0) as failures, l.failed_at, l.error, c.scope
from memdb.readable_collections c
cross join lateral (
  select m.session, count(*) as waiting, min(m.marked_at) as oldest_at from memdb.unlearned m
  -- The first test saves a look-up for each mark.
  where m.collection_id = c.id and (not exists (select from memdb.expired x where x.collection_id = c.id) or exists (
    select from memdb.live_entries e where (e.collection_id, e.id) = (m.collection_id, m.entry_id) offset 0))
  group by m.session) u
left join memdb.learning_leases l on (l.collection_id, l.session) = (c.id, u.session);

comment on view memdb_report.learning is 'One row for each session, collection of experiences, or failed batch of those, that learn has work on.';
comment on column memdb_report.learning.collection is 'The name of the collection.';
comment on column memdb_report.learning.kind is 'messages or experiences.';
comment on column memdb_report.learning.session is 'The conversation. NULL for experiences.';
comment on column memdb_report.learning.waiting is 'How many turns or experiences learn has not dealt with.';
comment on column memdb_report.learning.oldest_at is 'Since when the oldest of them has waited.';
comment on column memdb_report.learning.state is 'due, leased, failing, or set aside until memdb learn --retry.';
comment on column memdb_report.learning.failures is 'How many attempts in a row have failed.';
comment on column memdb_report.learning.failed_at is 'When the last of them failed. NULL if none has.';
comment on column memdb_report.learning.error is 'Why it failed, without any stored text. NULL if none has.';
comment on column memdb_report.learning.scope is 'The names of its scope, from the outermost. The root scope has none.';
