-- Written by `make revision`, which overwrites it.

alter table memdb.documents add column reading jsonb;
alter table memdb.documents alter reading set statistics 0;

-- The rows are those of sources(): a source may have passages and no document, or a document and no passages.
create or replace view memdb_report.documents as
select c.name as collection, s.source, s.passages, s.characters, s.last_page,
  s.pages_without_text, s.is_file, s.content_hash, s.metadata, s.created_at, s.updated_at
from memdb.collections c, lateral (
  select source, coalesce(p.passages, 0) passages, coalesce(p.characters, 0) characters, p.last_page,
    cardinality(d.pages_without_text) pages_without_text, d.is_file, d.content_hash, d.metadata,
    coalesce(d.created_at, p.created_at) created_at, d.updated_at
  from (select * from memdb.documents where collection_id = c.id) d
  full join (
    select p.source, count(*) passages, sum(length(p.text)) characters, max(p.page) last_page, min(e.created_at) created_at
    from memdb.passages p join memdb.entries e on (e.collection_id, e.id) = (p.collection_id, p.entry_id)
    where p.collection_id = c.id group by p.source) p using (source)) s
where c.kind = 'knowledge';
