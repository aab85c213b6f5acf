-- The older schema would show every scope to everyone, and expired records again.
delete from memdb.collections where scope <> '{}';
delete from memdb.entries where (collection_id, id) in (select collection_id, entry_id from memdb.expired);
select memdb.drop_retired_tables();
create index if not exists entries_updated_at_idx on memdb.entries (collection_id) where false;  -- for the next step to drop
