create view memdb_report.collections as
select c.name as collection, c.kind, c.entries as count, c.language, c.embedder, c.dimensions,
  (select min(created_at) from memdb.entries where collection_id = c.id) as oldest_at,
  (select max(created_at) from memdb.entries where collection_id = c.id) as newest_at
from memdb.catalog c;

comment on view memdb_report.collections is 'One row for each collection, empty ones included.';
comment on column memdb_report.collections.collection is 'The name. It is unique within a kind.';
comment on column memdb_report.collections.kind is 'The kind of its records, such as texts or experiences.';
comment on column memdb_report.collections.count is 'The exact number of records.';
comment on column memdb_report.collections.language is 'The text search configuration that keyword search uses.';
comment on column memdb_report.collections.embedder is
  'The name of the embedder. NULL if the collection is keyword-only, or if the caller supplies its vectors.';
comment on column memdb_report.collections.dimensions is 'The length of its vectors. NULL if it is keyword-only.';
comment on column memdb_report.collections.oldest_at is 'The earliest creation time of a record. NULL if it is empty.';
comment on column memdb_report.collections.newest_at is 'The latest creation time of a record. NULL if it is empty.';
