-- Gives the collection another language and analyzer, which every write uses from here on, and marks all its entries
-- as still to do. With the same two as an unfinished run, that run goes on. The caller holds the lock exclusively.
create function memdb.begin_reindex(collection bigint, new_language text, new_version int) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
declare
  newest constant bigint := (select coalesce(max(id), 0) from memdb.entries where collection_id = collection);
  earlier memdb.collections;
begin
  select * into earlier from memdb.collections where id = collection;
  if (earlier.language, earlier.analyzer_version) = (new_language, new_version)
     and exists (select from memdb.reindexing where collection_id = collection) then
    return;
  end if;
  update memdb.reindexing set remaining_through = newest where collection_id = collection;
  insert into memdb.reindexing values (collection, earlier.language, earlier.analyzer_version, newest)
  on conflict do nothing;
  -- Even if nothing changes: a writer with an older snapshot then fails in memdb.lock_catalog, and tries again.
  update memdb.collections set (language, analyzer_version) = (new_language, new_version) where id = collection;
end $$;

-- Reindexes the newest entries that remain, and returns how many, or null once none does. The caller shares the lock.
create function memdb.reindex_batch(collection bigint) returns int
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  -- A writer of these entries waits for one batch, which these bounds keep to a fraction of a second.
  most_entries constant int := 500;
  most_tokens constant int := 20000;
  owner memdb.anchors;
  through bigint;
  due bigint[];
  held bigint[];
  skipped bigint;
begin
  select min(remaining_through) into through
  from (select remaining_through from memdb.reindexing where collection_id = collection
        order by language, analyzer_version for update) runs;
  due := array(
    select id from (select id, sum(length) over (order by id desc) - length tokens_before
                    from (select id, length from memdb.entries where collection_id = collection and id <= through
                          order by id desc limit most_entries) newest) sized
    where tokens_before < most_tokens order by id desc);
  if due = '{}' then
    delete from memdb.reindexing where collection_id = collection;
    return null;
  end if;
  -- It waits for a row only while it holds no other, so it cannot deadlock with writers, whatever their order.
  perform from memdb.entries where (collection_id, id) = (collection, due[1]) for no key update;
  held := array(select id from memdb.entries where collection_id = collection and id = any (due)
                for no key update skip locked);
  skipped := (select max(id) from unnest(due) id where id <> all (held));
  held := array(select id from unnest(held) id where id > coalesce(skipped, 0));
  select * into owner from memdb.anchors where collection_id = collection;
  -- The trigger on entries would miss a text whose later words alone change.
  perform memdb.forget_later_words(collection, held);
  update memdb.entries e set (lexemes, length, analyzer_version) = (
    select lexemes, memdb.token_count(lexemes), owner.analyzer_version from memdb.entry_lexemes(owner, e.text) lexemes)
  where collection_id = collection and id = any (held);
  perform memdb.add_later_words(collection, held);
  update memdb.kept_queries set words = memdb.word_ids(collection, memdb.query_lexemes(collection, text))
  where collection_id = collection and entry_id = any (held);
  perform memdb.sum_up_queries(collection, array(
    select entry_id from memdb.feedback where collection_id = collection and entry_id = any (held) and queries > 0));
  update memdb.reindexing set remaining_through = coalesce(skipped, due[cardinality(due)] - 1)
  where collection_id = collection;
  return cardinality(held);
end $$;
