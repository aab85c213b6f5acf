-- The rows are those of sources(): a source may have passages and no document, or a document and no passages.
create view memdb_report.documents with (security_barrier) as
select c.name as collection, s.source, s.passages, s.characters, s.last_page,
  s.pages_without_text, s.is_file, s.content_hash, s.metadata, s.created_at, s.updated_at, c.scope
from memdb.readable_collections c, lateral (
  select source, coalesce(p.passages, 0) passages, coalesce(p.characters, 0) characters, p.last_page,
    cardinality(d.pages_without_text) pages_without_text, d.is_file, d.content_hash, d.metadata,
    coalesce(d.created_at, p.created_at) created_at, d.updated_at
  from (select * from memdb.documents where collection_id = c.id) d
  full join (
    select p.source, count(*) passages, sum(length(p.text)) characters, max(p.page) last_page, min(e.created_at) created_at
    from memdb.passages p join memdb.live_entries e on (e.collection_id, e.id) = (p.collection_id, p.entry_id)
    where p.collection_id = c.id group by p.source) p using (source)) s
where c.kind = 'knowledge';

comment on view memdb_report.documents is 'One row for each source in a knowledge base.';
comment on column memdb_report.documents.collection is 'The name of the knowledge base.';
comment on column memdb_report.documents.source is 'The path or name. It is unique within a knowledge base.';
comment on column memdb_report.documents.passages is 'How many passages it has.';
comment on column memdb_report.documents.characters is 'The length of its passages in all.';
comment on column memdb_report.documents.last_page is 'The highest page number of a passage. NULL if it has no pages.';
comment on column memdb_report.documents.pages_without_text is
  'How many pages gave no text, as scanned ones do. NULL if its passages were added directly.';
comment on column memdb_report.documents.is_file is
  'True if it was read from a file, false if given as text. NULL if its passages were added directly.';
comment on column memdb_report.documents.content_hash is
  'A hash of what was read, equal for equal contents. NULL if its passages were added directly.';
comment on column memdb_report.documents.metadata is
  'The metadata that it was ingested with, a JSON object. NULL if its passages were added directly.';
comment on column memdb_report.documents.created_at is 'When it was first ingested, or else its oldest passage was created.';
comment on column memdb_report.documents.updated_at is
  'When its present version was ingested. NULL if its passages were added directly.';
comment on column memdb_report.documents.scope is 'The names of its scope, from the outermost. The root scope has none.';

create view memdb_report.passages with (security_barrier) as
select c.name as collection, e.key, p.source, p.page, p.heading, p.text, e.metadata, e.created_at, e.updated_at, c.scope
from memdb.readable_collections c
join memdb.passages p on p.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (p.collection_id, p.entry_id)
where c.kind = 'knowledge';

comment on view memdb_report.passages is 'One row for each passage of a knowledge base.';
comment on column memdb_report.passages.collection is 'The name of the knowledge base.';
comment on column memdb_report.passages.key is 'The key. The keys of one document sort in reading order.';
comment on column memdb_report.passages.source is 'The path or name of its document.';
comment on column memdb_report.passages.page is 'Its page. NULL if the document has no pages.';
comment on column memdb_report.passages.heading is 'The heading that it stands under, or the empty string.';
comment on column memdb_report.passages.text is 'The text.';
comment on column memdb_report.passages.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.passages.created_at is 'The time given with it, or else when it was first added.';
comment on column memdb_report.passages.updated_at is 'When it was last added or updated.';
comment on column memdb_report.passages.scope is 'The names of its scope, from the outermost. The root scope has none.';
