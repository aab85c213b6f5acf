create view memdb_report.collections with (security_barrier) as
select c.name as collection, c.kind,
  (select coalesce(sum(entries), 0)::bigint from memdb.counts where collection_id = c.id and lexeme = '')
    - (select count(*) from memdb.expired where collection_id = c.id) as count,
  a.language, v.embedder, v.dimensions,
  (select min(created_at) from memdb.live_entries where collection_id = c.id) as oldest_at,
  (select max(created_at) from memdb.live_entries where collection_id = c.id) as newest_at, c.scope
from memdb.readable_collections c join memdb.anchors a on a.collection_id = c.id
left join memdb.vector_sets v on v.collection_id = c.id and v.state = 'active';

comment on view memdb_report.collections is 'One row for each collection, empty ones included.';
comment on column memdb_report.collections.collection is 'The name. It is unique within a scope and a kind.';
comment on column memdb_report.collections.kind is 'The kind of its records, such as texts or experiences.';
comment on column memdb_report.collections.count is 'The exact number of records.';
comment on column memdb_report.collections.language is 'The text search configuration that keyword search uses.';
comment on column memdb_report.collections.embedder is
  'The name of the embedder. NULL if the collection is keyword-only, or if the caller supplies its vectors.';
comment on column memdb_report.collections.dimensions is 'The length of its vectors. NULL if it is keyword-only.';
comment on column memdb_report.collections.oldest_at is 'The earliest creation time of a record. NULL if it is empty.';
comment on column memdb_report.collections.newest_at is 'The latest creation time of a record. NULL if it is empty.';
comment on column memdb_report.collections.scope is 'The names of its scope, from the outermost. The root scope has none.';
