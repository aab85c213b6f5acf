-- Makes the blocks of these lexemes anew, from their blocks and their rows. It also takes in the entries with an id
-- above `after_id`, which must not be in the index yet; `terms` must then have all their lexemes.
create function memdb.pack_lexemes(collection bigint, terms text[], after_id bigint) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off
set enable_sort = off set work_mem = '64MB'
-- Less than deadlock_timeout, so that where it meets a writer's rows, it is never the writer that fails.
set lock_timeout = '100ms' as $$
declare
  -- Removing a posting rewrites its block. At this size, a block's key and header add a fifth to its postings.
  size constant int := 64;
  new_terms text[];
  new_postings bigint[];
  entries bigint;
  tokens bigint;
begin
  -- One statement, so that it sees each other writer's changes to both tables, or to neither.
  with blocks as (
    delete from memdb.posting_blocks where collection_id = collection and lexeme = any (terms) returning lexeme, postings
  ), loose as (
    delete from memdb.postings where collection_id = collection and lexeme = any (terms)
    and length_per_tf > 0 and entry_id <= memdb.highest_packed_id()
    -- A block never holds a posting twice, so one that was retracted and added again stays a row for now.
    and (lexeme, entry_id) not in (
      select lexeme, entry_id from memdb.postings where collection_id = collection and lexeme = any (terms) and length_per_tf < 0)
    returning lexeme, memdb.packed(tf, length, entry_id) posting
  ), lists as materialized (
    -- Sorting each lexeme's postings apart takes a third of the time of sorting them all.
    select lexeme, added, case when cardinality(postings) = 1 then postings else array(
      select posting from (select unnest(postings) posting) p order by memdb.length_per_tf_of(posting), posting) end postings
    from (select lexeme, array_agg(posting) postings, sum(added) added
          from (select lexeme, unnest(postings) posting, 0 added from blocks
                union all select lexeme, posting, 0 from loose
                union all select (term).lexeme collate "C", memdb.packed(cardinality((term).positions), length, id), 1
                from (select id, length, unnest(lexemes) term from memdb.entries
                      where collection_id = collection and id > after_id and id <= memdb.highest_packed_id()) e) every
          group by lexeme order by lexeme) unsorted
  ), stored as (
    insert into memdb.posting_blocks (collection_id, lexeme, length_per_tf, first, postings)
    select collection, lexeme, memdb.length_per_tf_of(postings[n]), postings[n], postings[n : n + size - 1]
    from (select *, generate_series(1, cardinality(postings), size) n from lists) starts)
  select array_agg(lexeme), array_agg(added) into new_terms, new_postings from lists where added > 0;

  select count(*), sum(length) into entries, tokens from memdb.entries
  where collection_id = collection and id > after_id and id <= memdb.highest_packed_id();
  if entries > 0 then
    perform memdb.fold_counts(collection, ''::text || new_terms, entries || new_postings,
                              tokens || array_fill(0::bigint, array[coalesce(cardinality(new_terms), 0)]));
  end if;
end $$;

-- Packs the lexemes after `after` that have an eighth or more of their postings in rows, or with `all_rows` any.
-- It reads a stretch of the rows, and returns the last lexeme that it read, or null at the end.
-- Without `after` it starts at a random word. Call it in a transaction of its own that shares the collection's lock.
create function memdb.pack_postings(collection bigint, after text, all_rows boolean) returns text language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off
set lock_timeout = '100ms' as $$
declare
  most constant int := 40000;
  through text;
  seen bigint;
  due text[];
begin
  if after is null then
    select lexeme into after from unnest((
      select lexemes from memdb.entries where collection_id = collection order by id desc limit 1)) order by random() limit 1;
  end if;
  select max(lexeme), count(*) into through, seen from (
    select lexeme from memdb.postings where collection_id = collection and lexeme > coalesce(after, '') collate "C"
    order by lexeme limit most) stretch;
  due := array(
    select lexeme from (
      select lexeme, count(*) loose from memdb.postings
      where collection_id = collection and lexeme > coalesce(after, '') collate "C" and lexeme <= through collate "C"
      and length_per_tf > 0 and entry_id <= memdb.highest_packed_id() group by lexeme offset 0) p
    -- So a posting is rewritten about eight times in all, however long its lexeme's list grows.
    where all_rows or 8 * loose >= (
      select sum(entries) from memdb.counts c where c.collection_id = collection and c.lexeme = p.lexeme));
  if due <> '{}' then
    begin
      -- Two at once could make blocks that overlap.
      perform memdb.lock_names(collection, array[chr(1) || 'packing']);
      perform memdb.pack_lexemes(collection, due, null);
    exception when lock_not_available or deadlock_detected then  -- a later call gets these lexemes
      null;
    end;
  end if;
  return case when seen >= most then through end;
end $$;

-- While a transaction has a row here, the triggers leave the words of its entries above after_id out of the index.
-- The row is never committed: memdb.end_load packs those words at once, which is far quicker than rows and then blocks.
create table memdb.loads (
  collection_id bigint primary key,
  after_id bigint not null
);

-- The caller holds the collection's lock alone. Returns false, and does nothing, if another transaction is inserting
-- entries in plain SQL, or if memdb.end_load could meet a newer version of a block or outlast `seconds` or
-- statement_timeout, given the size of the texts to come.
create function memdb.begin_load(collection bigint, bytes bigint, seconds float8) returns boolean language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  -- With a token for every four bytes, this is half the rate of Chinese, and a fortieth of that of English.
  tokens_per_second constant int := 50000;
  allowed constant float8 := least(seconds, nullif(extract(epoch from current_setting('statement_timeout')::interval), 0));
begin
  if current_setting('transaction_isolation') <> 'read committed' or allowed * tokens_per_second < bytes / 4 + (
    select coalesce(sum(tokens), 0) from memdb.counts where collection_id = collection and lexeme = '') then
    return false;
  end if;
  -- An insert in plain SQL takes no advisory lock, but the check of its foreign key waits for this one.
  perform from memdb.anchors where collection_id = collection for update skip locked;
  if not found then
    return false;
  end if;
  insert into memdb.loads (collection_id, after_id)
  select collection, coalesce(max(id), 0) from memdb.entries where collection_id = collection on conflict do nothing;
  return found;
end $$;

create function memdb.end_load(collection bigint) returns void language plpgsql
set enable_seqscan = off set jit = off set work_mem = '64MB' as $$
declare
  loaded_after bigint;
  terms text[];
begin
  delete from memdb.loads where collection_id = collection returning after_id into loaded_after;
  terms := array(select distinct unnest(tsvector_to_array(lexemes)) collate "C" from memdb.entries
                 where collection_id = collection and id > loaded_after);
  begin
    perform memdb.pack_lexemes(collection, terms, loaded_after);
  exception when lock_not_available or deadlock_detected then  -- an open transaction in plain SQL holds some postings
    perform memdb.index_as_rows(collection, loaded_after, memdb.highest_packed_id());
  end;
  perform memdb.index_later_words(collection, 1, array(
    select distinct entry_id from memdb.later_lexemes
    where collection_id = collection and entry_id > loaded_after and entry_id <= memdb.highest_packed_id()));
end $$;

-- An index keeps its pages when its rows are packed. This builds it anew if that is quick, the table is free, and the
-- role is allowed to.
create function memdb.shrink_postings_index() returns void language plpgsql set lock_timeout = '100ms' as $$
begin
  if pg_relation_size('memdb.postings') < least(8 * 2 ^ 20, pg_indexes_size('memdb.postings') / 2) then
    reindex table memdb.postings;
  end if;
exception when lock_not_available or deadlock_detected or insufficient_privilege then
  null;
end $$;
