-- Written by `make revision`, which overwrites it.

create or replace view memdb_report.documents as
 SELECT c.name AS collection,
    s.source,
    s.passages,
    s.characters,
    s.last_page,
    s.pages_without_text,
    s.is_file,
    s.content_hash,
    s.metadata,
    s.created_at,
    s.updated_at
   FROM memdb.collections c,
    LATERAL ( SELECT source,
            COALESCE(p.passages, (0)::bigint) AS passages,
            COALESCE(p.characters, (0)::bigint) AS characters,
            p.last_page,
            cardinality(d.pages_without_text) AS pages_without_text,
            d.is_file,
            d.content_hash,
            d.metadata,
            COALESCE(d.created_at, p.created_at) AS created_at,
            d.updated_at
           FROM (( SELECT documents.collection_id,
                    documents.source_hash,
                    documents.source,
                    documents.content_hash,
                    documents.metadata,
                    documents.is_file,
                    documents.root,
                    documents.encoding,
                    documents.embedder,
                    documents.pages_without_text,
                    documents.passages_hash,
                    documents.created_at,
                    documents.updated_at
                   FROM memdb.documents
                  WHERE (documents.collection_id = c.id)) d
             FULL JOIN ( SELECT p_1.source,
                    count(*) AS passages,
                    sum(length(p_1.text)) AS characters,
                    max(p_1.page) AS last_page,
                    min(e.created_at) AS created_at
                   FROM (memdb.passages p_1
                     JOIN memdb.entries e ON (((e.collection_id = p_1.collection_id) AND (e.id = p_1.entry_id))))
                  WHERE (p_1.collection_id = c.id)
                  GROUP BY p_1.source) p USING (source))) s
  WHERE (c.kind = 'knowledge'::text);

alter table memdb.documents drop column reading;
