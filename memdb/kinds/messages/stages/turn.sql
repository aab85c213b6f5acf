-- Who said each candidate, and when.
select c.entry_id, speaker, role, created_at from candidates c,
  lateral (select * from memdb.turns where (collection_id, entry_id) = (:collection::bigint, c.entry_id) offset 0) t
