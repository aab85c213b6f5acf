-- The earlier schema has only analyzer 1, and cannot finish a reindex, so those collections get their lexemes anew.
insert into memdb.reindexing select id, language, analyzer_version, 0 from memdb.collections where analyzer_version <> 1
on conflict do nothing;
update memdb.collections set analyzer_version = 1 where analyzer_version <> 1;
update memdb.entries e set (lexemes, length) = (
  select lexemes, memdb.token_count(lexemes)
  from memdb.collections c, memdb.entry_lexemes(c, e.text) lexemes where c.id = e.collection_id)
where collection_id in (select collection_id from memdb.reindexing);
update memdb.kept_queries set words = memdb.word_ids(collection_id, memdb.query_lexemes(collection_id, text))
where collection_id in (select collection_id from memdb.reindexing);
