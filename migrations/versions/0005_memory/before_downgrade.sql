-- The older schema lacks these kinds, would show every scope to everyone, and would show expired records again.
delete from memdb.collections where scope <> '{}' or kind in ('facts', 'messages', 'records');
delete from memdb.entries where (collection_id, id) in (select collection_id, entry_id from memdb.expired);
select memdb.drop_retired_tables();

-- It has only analyzer 1, and cannot finish a reindex, so those collections get their lexemes anew.
insert into memdb.reindexing select id, language, analyzer_version, 0 from memdb.collections where analyzer_version <> 1
on conflict do nothing;
update memdb.collections set analyzer_version = 1 where analyzer_version <> 1;
update memdb.entries e set (lexemes, length) = (
  select lexemes, memdb.token_count(lexemes)
  from memdb.collections c, memdb.entry_lexemes(c, e.text) lexemes where c.id = e.collection_id)
where collection_id in (select collection_id from memdb.reindexing);

-- These indexes call a function that is about to go. `memdb optimize` then builds an HNSW index of the old sort.
do $$
declare
  own text;
begin
  for own in select table_name from memdb.vector_tables where crowds is not null loop
    execute format('drop index if exists memdb.%I, memdb.%I', own || '_hnsw', own || '_crowds');
  end loop;
end $$;

-- The upgrade leaves this index out on a large table, and the next script drops it.
create index if not exists entries_updated_at_idx on memdb.entries (collection_id) where false;
