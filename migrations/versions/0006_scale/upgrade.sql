-- Written by `make revision`, which overwrites it.

alter table memdb.extracted drop constraint extracted_collection_id_fkey;
alter table memdb.past_facts drop constraint past_facts_collection_id_fkey;
alter table memdb.unmerged drop constraint unmerged_collection_id_fkey;
alter table memdb.reindexing drop constraint reindexing_collection_id_fkey;
drop trigger edited on memdb.collections;
alter table memdb.documents drop constraint documents_collection_id_fkey;
alter table memdb.graphs drop constraint graphs_collection_id_fkey;
alter table memdb.edges drop constraint edges_collection_id_fkey;
drop trigger numbers_removed on memdb.collections;
drop function memdb.vector_hits(bigint,bigint,real[],integer,integer,memdb.filter);
drop function memdb.nearest(bigint,bigint,real[],integer,integer);
drop function memdb.best_by_postings(bigint,memdb.query,double precision,integer);
drop trigger removed on memdb.vector_sets;
drop trigger removed on memdb.collections;
alter table memdb.vector_sets drop constraint vector_sets_collection_id_fkey;
alter table memdb.entries drop constraint entries_collection_id_fkey;

-- Whether `memdb distribute` has spread the tables over the workers of a Citus cluster.
create function memdb.is_distributed() returns boolean language plpgsql stable as $$
begin
  if to_regclass('pg_catalog.pg_dist_partition') is null then
    return false;
  end if;
  return exists (select from pg_catalog.pg_dist_partition where logicalrelid = 'memdb.anchors'::regclass);
end $$;

-- SET LOCAL, on the workers too.
create function memdb.set_local(setting text, value text) returns void language plpgsql as $$
begin
  if memdb.is_distributed() then
    set local citus.propagate_set_commands = 'local';
  end if;
  execute format('set local %s = %L', setting, value);
end $$;

create function memdb.follow_collections() returns trigger language plpgsql set enable_seqscan = off as $$
begin
  if memdb.is_distributed() then
    -- It inserts nothing, but makes Citus commit in two phases. Otherwise a crash could keep a name without its anchor.
    insert into memdb.anchors select 0, '', 0 from generate_series(1, 0);
  end if;
  if tg_op = 'INSERT' then
    insert into memdb.anchors values (new.id, new.language, new.analyzer_version);
  elsif tg_op = 'UPDATE' then
    update memdb.anchors set language = new.language, analyzer_version = new.analyzer_version
    where collection_id = old.id;
  elsif tg_op = 'DELETE' then
    delete from memdb.anchors where collection_id = old.id;
  else
    truncate memdb.anchors cascade;
  end if;
  return null;
end $$;

create trigger anchored after insert or update of language, analyzer_version or delete on memdb.collections
  for each row execute function memdb.follow_collections();

create trigger truncated after truncate on memdb.collections for each statement execute function memdb.follow_collections();
alter table memdb.vector_sets add constraint vector_sets_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

-- Advisory locks and clients identify a collection by kind and name, and its stored lexemes depend on its language.
create or replace function memdb.collection_edited() returns trigger language plpgsql as $$
begin
  if (new.id, new.scope, new.kind, new.name) <> (old.id, old.scope, old.kind, old.name) then
    raise exception 'A collection cannot change its id, scope, kind or name. Export it, and add it to a new one.';
  elsif not exists (select from memdb.reindexing where (collection_id, language, analyzer_version)
                                                     = (old.id, old.language, old.analyzer_version)) then
    raise exception 'A collection cannot change its language or analyzer without its lexemes. Run: memdb reindex';
  end if;
  return new;
end $$;

create trigger edited before update on memdb.collections for each row
  when ((new.id, new.scope, new.kind, new.name, new.language, new.analyzer_version)
     <> (old.id, old.scope, old.kind, old.name, old.language, old.analyzer_version))
  execute function memdb.collection_edited();

alter table memdb.entries add constraint entries_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

create function memdb.count_expired(collection bigint) returns bigint language sql stable as $$
  select count(*) from memdb.expired where collection_id = collection
$$;

alter table memdb.reindexing add constraint reindexing_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

CREATE OR REPLACE FUNCTION memdb.entry_lexemes(collection memdb.anchors, body text)
 RETURNS tsvector
 LANGUAGE plpgsql
 STABLE PARALLEL SAFE
AS $function$
begin
  return memdb.lexemes(collection.language, collection.analyzer_version, body);
end $function$;

alter table memdb.unmerged add column not_before timestamp with time zone;
alter table memdb.unmerged add constraint unmerged_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

-- With `later`, writers leave them for a second, so that they do not all try blocks that an open transaction holds.
create function memdb.leave_unmerged(collection bigint, terms text[], later boolean) returns void language plpgsql as $$
begin
  insert into memdb.unmerged (collection_id, id, lexemes, not_before) values (
    collection, nextval('memdb.unmerged_id_seq'), terms, case when later then clock_timestamp() + interval '1 second' end);
end $$;

create function memdb.has_unmerged(collection bigint) returns boolean language sql stable as $$
  select exists (select from memdb.unmerged where collection_id = collection)
$$;

-- Adds to a row of counts that nobody holds, or else inserts one, so writers never wait for each other.
-- It relies on the planner settings of its caller.
create or replace function memdb.fold_counts(collection bigint, terms text[], entry_deltas bigint[], token_deltas bigint[])
returns void language plpgsql as $$
declare
  -- An open transaction keeps every old version of a row, and the newest is usually last in the index. BETWEEN makes
  -- the scan run backward: with =, the planner would drop the ORDER BY.
  free_rows constant tid[] := array(
    select (select ctid from memdb.counts c where c.collection_id = collection and c.lexeme between term and term
            order by c.lexeme desc limit 1 for update skip locked)
    from unnest(terms) term);
  backlog text[];
begin
  -- A statement of its own: the one above may have locked a version of a row that is newer than its snapshot.
  with delta as materialized (
    select d.*, (select c.entries + d.entries = 0 and c.tokens + d.tokens = 0 from memdb.counts c where ctid = free_row) spent
    from unnest(terms, entry_deltas, token_deltas, free_rows) d(lexeme, entries, tokens, free_row)
  ), folded as (
    update memdb.counts c set entries = c.entries + d.entries, tokens = c.tokens + d.tokens
    from delta d where c.ctid = d.free_row and not spent
  ), emptied as (
    delete from memdb.counts where ctid = any (array(select free_row from delta where spent)))
  insert into memdb.counts (collection_id, lexeme, entries, tokens)
  select collection, lexeme, entries, tokens from delta where free_row is null;

  if exists (select from memdb.unmerged where collection_id = collection) then
    -- The limits bound what one write does for others.
    with taken as (
      delete from memdb.unmerged where collection_id = collection and id = any (array(
        select id from memdb.unmerged where collection_id = collection and (not_before > clock_timestamp()) is not true
        limit 256 for update skip locked))
      returning lexemes)
    select array_agg(distinct lexeme) into backlog from taken, unnest(lexemes) lexeme;
    perform memdb.merge_counts(collection, backlog);
    perform memdb.apply_retractions(collection, backlog, 2000);
  end if;
end $$;

-- Adds entries to the BM25 index (sign 1) or takes them out (sign -1).
-- Its lookups need nested loops, which its caller memdb.entries_changed turns off.
create function memdb.index_words(collection bigint, sign int, ids bigint[], vectors tsvector[], lengths smallint[])
returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off
set work_mem = '32MB' set enable_nestloop = on as $$
declare
  loading_after constant bigint := (select after_id from memdb.loads where collection_id = collection);
  terms text[];
  packed bigint[];
  entry_deltas bigint[];
  token_deltas bigint[];
begin
  if loading_after is not null then
    select array_agg(id), array_agg(lexemes), array_agg(length) into ids, vectors, lengths
    from unnest(ids, vectors, lengths) e(id, lexemes, length) where id <= loading_after or id > memdb.highest_packed_id();
    if ids is null then
      return;
    end if;
  end if;
  if sign = 1 then
    insert into memdb.postings (collection_id, lexeme, dilution, tf, length, entry_id)
    select collection, lexeme collate "C", memdb.dilution(cardinality(positions), length), cardinality(positions), length, id
    from unnest(ids, vectors, lengths) e(id, lexemes, length), unnest(lexemes) order by 2, 3, 4, 5, 6;
  else
    with sought as materialized (
      select t.lexeme, cardinality(positions) tf, e.length, e.id, (
        select ctid from memdb.postings p
        where (p.collection_id, p.lexeme, p.dilution, p.tf, p.length, p.entry_id)
            = (collection, t.lexeme collate "C", memdb.dilution(cardinality(positions), e.length),
               cardinality(positions), e.length, e.id)) place
      from unnest(ids, vectors, lengths) e(id, lexemes, length), unnest(lexemes) t
    ), gone as (
      delete from memdb.postings where ctid = any (array(select place from sought where place is not null)) returning ctid place)
    -- A row that was seen but not deleted has just been packed.
    select array_agg(lexeme), array_agg(memdb.packed(tf, length, id)) into terms, packed from sought
    where id <= memdb.highest_packed_id() and (place is null or place not in (select place from gone));
    if terms is not null then
      perform memdb.remove_packed(collection, terms, packed);
    end if;
  end if;
  select array_agg(lexeme), array_agg(entries), array_agg(coalesce(tokens, 0)) into terms, entry_deltas, token_deltas
  from (select lexeme collate "C" lexeme, sign * count(*) entries, sign * sum(length) filter (where lexeme = '') tokens
        from (select unnest(tsvector_to_array(lexemes) || ''::text) lexeme, length
              from unnest(vectors, lengths) e(lexemes, length)) t group by 1 order by 1) d;
  if current_setting('transaction_isolation') = 'read committed' then
    perform memdb.fold_counts(collection, terms, entry_deltas, token_deltas);
    return;
  end if;
  begin
    perform memdb.fold_counts(collection, terms, entry_deltas, token_deltas);
  exception when serialization_failure then  -- another writer has changed one of those rows since the snapshot
    insert into memdb.counts (collection_id, lexeme, entries, tokens)
    select collection, * from unnest(terms, entry_deltas, token_deltas);
    perform memdb.leave_unmerged(collection, terms, false);
  end;
end $$;

-- Indexes, as rows, the entries with an id above `after_id` and up to `through_id`.
create function memdb.index_as_rows(collection bigint, after_id bigint, through_id bigint) returns void language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  batch record;
begin
  loop
    -- A batch ends at either limit, which keeps its arrays small.
    select max(id) last, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths into batch
    from (select id, lexemes, length, sum(length) over (order by id) tokens from memdb.entries
          where collection_id = collection and id > after_id and id <= through_id order by id limit 4096) e
    where tokens <= 1048576;
    exit when batch.last is null;
    perform memdb.index_words(collection, 1, batch.ids, batch.vectors, batch.lengths);
    after_id := batch.last;
  end loop;
end $$;

-- Release 0.1.0 calls this to build the index anew, after it has deleted the rows but not the blocks.
create or replace function memdb.index_entries(collection bigint, sign int, ids bigint[], vectors tsvector[], lengths smallint[])
returns void language plpgsql set enable_seqscan = off as $$
begin
  delete from memdb.posting_blocks where collection_id = collection;
  perform memdb.index_words(collection, sign, ids, vectors, lengths);
end $$;

-- Settled postings, many to a row, at a seventh of the disk. A lexeme's blocks do not overlap, and have the order of
-- memdb.postings. `dilution` and `first` are those of the first posting that a block was made with.
create table memdb.posting_blocks (
  collection_id bigint,
  first bigint,
  dilution smallint,
  lexeme text collate "C",
  postings bigint[] not null,
  primary key (collection_id, lexeme, dilution, first)
) with (autovacuum_vacuum_scale_factor = 0.05);

alter table memdb.posting_blocks alter collection_id set statistics 0;
alter table memdb.posting_blocks alter first set statistics 0;
alter table memdb.posting_blocks alter dilution set statistics 0;
alter table memdb.posting_blocks alter lexeme set statistics 0;
alter table memdb.posting_blocks alter postings set statistics 0;

-- A packed posting has 9 bits of tf, 15 of length and 39 of the entry's id. Those of higher ids stay rows.
create function memdb.highest_packed_id() returns bigint language sql immutable parallel safe
return (1::bigint << 39) - 1;

create function memdb.packed(tf int, length int, entry_id bigint) returns bigint language sql immutable parallel safe
return (tf::bigint << 54) | (length::bigint << 39) | entry_id;

create function memdb.tf_of(posting bigint) returns int language sql immutable parallel safe
return (posting >> 54)::int;

create function memdb.length_of(posting bigint) returns int language sql immutable parallel safe
return (posting >> 39)::int & 32767;

create function memdb.entry_of(posting bigint) returns bigint language sql immutable parallel safe
return posting & memdb.highest_packed_id();

create function memdb.dilution_of(posting bigint) returns smallint language sql immutable parallel safe
return memdb.dilution(memdb.tf_of(posting), memdb.length_of(posting));

-- Locks the block of each posting, and returns its place. That is null if another writer holds the block.
-- It relies on the planner settings of its caller.
create function memdb.hold_blocks(collection bigint, terms text[], packed bigint[]) returns tid[] language plpgsql as $$
begin
  return array(
    select (select ctid from memdb.posting_blocks b
            where (b.collection_id, b.lexeme, b.dilution, b.first) = (collection, term collate "C", k.dilution, k.first)
            and posting = any (b.postings) for update skip locked)
    from unnest(terms, packed) given(term, posting) left join lateral (
      select dilution, first from memdb.posting_blocks where collection_id = collection and lexeme = term collate "C"
      and (dilution, first) <= (memdb.dilution_of(posting), posting) order by dilution desc, first desc limit 1) k on true);
end $$;

-- Takes postings out of their blocks, and waits for nobody. For each it returns true, or false if another writer holds
-- its block, or null if no block has it.
create function memdb.remove_from_blocks(collection bigint, terms text[], packed bigint[]) returns boolean[] language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off
set enable_hashjoin = off set enable_mergejoin = off as $$
declare
  places tid[];
  removed boolean[];
begin
  if current_setting('transaction_isolation') = 'read committed' then
    places := memdb.hold_blocks(collection, terms, packed);
  else
    begin
      places := memdb.hold_blocks(collection, terms, packed);
    exception when serialization_failure then  -- another writer has changed one of those blocks since the snapshot
      null;
    end;
  end if;
  -- A statement of its own: the one above may have locked a version of a block that is newer than its snapshot.
  with changed as materialized (
    select place, array(select posting from (select unnest(postings) posting from memdb.posting_blocks where ctid = place) p
                        where posting <> all (gone)) rest
    from (select place, array_agg(posting) gone from unnest(places, packed) given(place, posting)
          where place is not null group by place) held
  ), shortened as (
    update memdb.posting_blocks b set postings = rest from changed where b.ctid = place and rest <> '{}'
  ), emptied as (
    delete from memdb.posting_blocks where ctid = any (array(select place from changed where rest = '{}'))
  )
  select array(
    select case when place is not null then true else (
      select case when posting = any (postings) then false end from memdb.posting_blocks
      where collection_id = collection and lexeme = term collate "C" and (dilution, first) <= (memdb.dilution_of(posting), posting)
      order by dilution desc, first desc limit 1) end
    from unnest(terms, packed, places) given(term, posting, place))
  into removed;
  return removed;
end $$;

-- Removes packed postings. One whose block is held gets a retraction instead: a row of memdb.postings with a negative
-- dilution, which cancels the posting until a later writer removes both. Its lexeme is then in memdb.unmerged.
create function memdb.remove_packed(collection bigint, terms text[], packed bigint[]) returns void language plpgsql as $$
declare
  removed constant boolean[] := memdb.remove_from_blocks(collection, terms, packed);
  retracted text[];
begin
  if false = any (removed) then
    with retractions as (
      insert into memdb.postings (collection_id, lexeme, dilution, tf, length, entry_id)
      select collection, term, -memdb.dilution_of(posting), memdb.tf_of(posting), memdb.length_of(posting), memdb.entry_of(posting)
      from unnest(terms, packed, removed) given(term, posting, done) where not done returning lexeme)
    select array_agg(distinct lexeme) into retracted from retractions;
    perform memdb.leave_unmerged(collection, retracted, true);
  end if;
end $$;

-- Removes up to `most` retractions of these lexemes, each with the posting that it cancels.
create function memdb.apply_retractions(collection bigint, terms text[], most int) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  places tid[];
  retracted text[];
  packed bigint[];
  removed boolean[];
begin
  select array_agg(ctid), array_agg(lexeme), array_agg(memdb.packed(tf, length, entry_id)) into places, retracted, packed
  from (select ctid, * from memdb.postings where collection_id = collection and lexeme = any (terms) and dilution < 0
        limit most for update skip locked) held;
  if places is null then
    return;
  end if;
  removed := memdb.remove_from_blocks(collection, retracted, packed);
  delete from memdb.postings where ctid = any (array(
    select place from unnest(places, removed) r(place, done) where done is not false
    union all
    -- The index was built anew as rows, after the snapshot of the writer that retracted it.
    select (select ctid from memdb.postings p
            where (p.collection_id, p.lexeme, p.dilution, p.tf, p.length, p.entry_id)
                = (collection, term collate "C", memdb.dilution_of(posting), memdb.tf_of(posting), memdb.length_of(posting),
                   memdb.entry_of(posting)))
    from unnest(retracted, packed, removed) r(term, posting, done) where done is null));
  if false = any (removed) or cardinality(places) = most then
    perform memdb.leave_unmerged(collection, terms, coalesce(false = any (removed), false));
  end if;
end $$;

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
    and dilution > 0 and entry_id <= memdb.highest_packed_id()
    -- A block never holds a posting twice, so one that was retracted and added again stays a row for now.
    and (lexeme, entry_id) not in (
      select lexeme, entry_id from memdb.postings where collection_id = collection and lexeme = any (terms) and dilution < 0)
    returning lexeme, memdb.packed(tf, length, entry_id) posting
  ), lists as materialized (
    -- Sorting each lexeme's postings apart takes a third of the time of sorting them all.
    select lexeme, added, case when cardinality(postings) = 1 then postings else array(
      select posting from (select unnest(postings) posting) p order by memdb.dilution_of(posting), posting) end postings
    from (select lexeme, array_agg(posting) postings, sum(added) added
          from (select lexeme, unnest(postings) posting, 0 added from blocks
                union all select lexeme, posting, 0 from loose
                union all select (term).lexeme collate "C", memdb.packed(cardinality((term).positions), length, id), 1
                from (select id, length, unnest(lexemes) term from memdb.entries
                      where collection_id = collection and id > after_id and id <= memdb.highest_packed_id()) e) every
          group by lexeme order by lexeme) unsorted
  ), stored as (
    insert into memdb.posting_blocks (collection_id, lexeme, dilution, first, postings)
    select collection, lexeme, memdb.dilution_of(postings[n]), postings[n], postings[n : n + size - 1]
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
      and dilution > 0 and entry_id <= memdb.highest_packed_id() group by lexeme offset 0) p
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

-- A function, so that the catalog is read with a snapshot taken after the wait for the lock.
create or replace function memdb.lock_catalog(of_scope text[], of_kind text, of_name text, exclusive boolean)
returns setof memdb.scoped_catalog language plpgsql set enable_seqscan = off set jit = off as $$
declare
  locked bigint;
begin
  for depth in 1 .. cardinality(of_scope) loop
    perform pg_advisory_xact_lock_shared(memdb.scope_lock_key(of_scope[:depth]));
  end loop;
  if exclusive then
    perform pg_advisory_xact_lock(memdb.lock_key(of_kind, of_name));
  else
    perform pg_advisory_xact_lock_shared(memdb.lock_key(of_kind, of_name));
  end if;
  if current_setting('transaction_isolation') <> 'read committed' then
    -- Fails if the vectors have moved since the snapshot, which would otherwise send new ones to the old place.
    select c.id into locked from memdb.collections c where (c.kind, c.name) = (of_kind, of_name) for share;
    if found then
      perform from memdb.vector_sets where collection_id = locked for share;
    end if;
  end if;
  return query select * from memdb.scoped_catalog c where (c.kind, c.name) = (of_kind, of_name);
end $$;

-- Deleting an entry deletes its vector only from the tables in use. This does it for the collections' other tables:
-- one that is built and waits to come into use, or one that is retired and not dropped yet.
create or replace function memdb.purge_idle_vectors(collections bigint[]) returns void language plpgsql set jit = off as $$
declare
  idle record;
begin
  for idle in
    select collection_id, table_name from memdb.vector_tables t where collection_id = any (collections) and not exists (
      select from memdb.vector_sets v where (v.collection_id, v.table_name) = (t.collection_id, t.table_name))
  loop
    begin
      execute format('delete from memdb.%I where collection_id = $1 and not exists (
        select from memdb.entries e where (e.collection_id, e.id) = ($1, entry_id))', idle.table_name)
      using idle.collection_id;
    exception when undefined_table then  -- it has just been dropped
      null;
    end;
  end loop;
end $$;

-- Removes a scope's collections and those below it, and returns how many records they had.
create or replace function memdb.erase_scope(scope text[]) returns bigint language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  doomed bigint[];
  records bigint;
  removed record;
begin
  -- One lock for all of them, since PostgreSQL has room for only some thousands. It also keeps new ones out.
  for depth in 1 .. cardinality(scope) - 1 loop
    perform pg_advisory_xact_lock_shared(memdb.scope_lock_key(scope[:depth]));
  end loop;
  perform pg_advisory_xact_lock(memdb.scope_lock_key(scope));
  doomed := memdb.collections_in(scope, true);
  select coalesce(sum(entries - case when has_expired then memdb.count_expired(id) else 0 end), 0) into records
  from memdb.scoped_catalog where id = any (doomed);
  -- A table of vectors is dropped only after the commit, and not while pg_dump holds it, so it is emptied now.
  for removed in delete from memdb.vector_sets where collection_id = any (doomed) returning collection_id, table_name loop
    if to_regclass('memdb.' || quote_ident(removed.table_name)) is not null then
      execute format('delete from memdb.%I where collection_id = $1', removed.table_name) using removed.collection_id;
    end if;
  end loop;
  delete from memdb.collections where id = any (doomed);
  perform memdb.purge_idle_vectors(doomed);
  return records;
end $$;

-- A set's stamp, the XOR of its rows here, tells a client whether its copy of the set's rows in memdb.embeddings is
-- current. A new vector changes the stamp by a hash that a search can check, and any other change by a random number.
-- Concurrent writers may each insert a row, so that none waits for another.
create table memdb.stamps (
  collection_id bigint not null,
  set_id bigint not null,
  stamp bigint not null
) with (fillfactor = 70);

alter table memdb.stamps alter collection_id set statistics 0;
alter table memdb.stamps alter set_id set statistics 0;
alter table memdb.stamps replica identity full;
create index stamps_set_idx on memdb.stamps (collection_id, set_id);

-- It resolves pgvector's function when it is created, so its callers do not depend on search_path.
create function memdb.vector_bytes(v halfvec) returns bytea language sql immutable parallel safe
return halfvec_send(v);

create function memdb.stamp_of(entry_id bigint, v halfvec) returns bigint language sql immutable parallel safe
return hash_array_extended(array[memdb.vector_bytes(v)], entry_id);

-- Not random(), which a session can make repeat with setseed.
create function memdb.random_stamp() returns bigint language sql
return uuid_hash_extended(gen_random_uuid(), 0);

-- Folds `change` into a row that nobody holds, and returns whether there was one.
-- It relies on the planner settings of its caller.
create function memdb.fold_stamp(collection bigint, vector_set bigint, change bigint) returns boolean language plpgsql as $$
declare
  -- Backward, as in memdb.fold_counts. Now and then it takes all free rows, which merges them.
  held constant tid[] := array(
    select ctid from memdb.stamps where collection_id = collection and set_id between vector_set and vector_set
    order by set_id desc limit case when change & 63 <> 0 then 1 end for update skip locked);
begin
  if cardinality(held) > 1 then
    with merged as (delete from memdb.stamps where ctid = any (held[2:]) returning stamp)
    select change # bit_xor(stamp) into change from merged;
  end if;
  update memdb.stamps set stamp = stamp # change where ctid = held[1];
  return found;
end $$;

create function memdb.change_stamp(collection bigint, vector_set bigint, change bigint) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  folded boolean := false;
begin
  if current_setting('transaction_isolation') = 'read committed' then
    folded := memdb.fold_stamp(collection, vector_set, change);
  else
    begin
      folded := memdb.fold_stamp(collection, vector_set, change);
    exception when serialization_failure then  -- another writer has changed that row since the snapshot
      null;
    end;
  end if;
  if not folded then
    -- A set starts at random, so that one with the same ids in a database made anew has another stamp.
    insert into memdb.stamps (collection_id, set_id, stamp) values (collection, vector_set, change # case when exists (
      select from memdb.stamps where (collection_id, set_id) = (collection, vector_set)) then 0 else memdb.random_stamp() end);
  end if;
end $$;

create function memdb.embeddings_changed() returns trigger language plpgsql set jit = off as $$
declare
  part record;
begin
  for part in
    select collection_id, set_id, bit_xor(memdb.stamp_of(entry_id, embedding)) filter (where tg_op = 'INSERT') change
    from changed_rows group by 1, 2
  loop
    perform memdb.change_stamp(part.collection_id, part.set_id, coalesce(part.change, memdb.random_stamp()));
  end loop;
  return null;
end $$;

create trigger added after insert on memdb.embeddings referencing new table as changed_rows
  for each statement execute function memdb.embeddings_changed();

create trigger changed after update on memdb.embeddings referencing old table as changed_rows
  for each statement execute function memdb.embeddings_changed();

create trigger removed after delete on memdb.embeddings referencing old table as changed_rows
  for each statement execute function memdb.embeddings_changed();

-- For a client to copy: the first `most` vectors of a set, end to end, with the stamp that goes with them.
create function memdb.stamped_vectors(collection bigint, vector_set bigint, most int)
returns table (stamp bigint, ids bytea, vectors bytea) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off set max_parallel_workers_per_gather = 0 as $$
begin
  return query
  select (select coalesce(bit_xor(s.stamp), 0) from memdb.stamps s where (collection_id, set_id) = (collection, vector_set)),
    string_agg(int8send(entry_id), ''), string_agg(memdb.vector_bytes(embedding), '')
  from (select * from memdb.embeddings where (collection_id, set_id) = (collection, vector_set) order by entry_id limit most) e;
end $$;

-- A client has found `ids` nearest in a copy that has this stamp, and whose highest id is `through`. If the set has only
-- gained higher ids since, this returns them and `ids`, and so all that can be nearest. Otherwise it returns null.
create function memdb.shortlist(collection bigint, vector_set bigint, copied_stamp bigint, through bigint, ids bigint[])
returns bigint[] language plpgsql stable strict
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return (
    select ids || array_agg(entry_id) from memdb.embeddings
    where (collection_id, set_id) = (collection, vector_set) and entry_id > through
    having copied_stamp # coalesce(bit_xor(memdb.stamp_of(entry_id, embedding)), 0) = (
      select coalesce(bit_xor(stamp), 0) from memdb.stamps where (collection_id, set_id) = (collection, vector_set)));
end $$;

alter table memdb.vector_tables add column effort integer;
alter table memdb.vector_tables add column measured_rows bigint;

-- A crowd is many entries with one vector. In an HNSW graph its members link only to each other, which cuts off the
-- vectors near them. So the largest crowds get a b-tree instead.
create function memdb.crowds_in(v memdb.vector_sets) returns bytea[] language plpgsql stable as $$
declare
  crowds bytea[];
begin
  execute format('select array_agg(hash) from (select memdb.vector_hash(embedding) hash from (%s) v
    group by 1 having count(*) > 100 order by count(*) desc, 1 limit 100) largest', memdb.vectors_query(v)) into crowds;
  return crowds;
end $$;

-- Whether a set with a table of its own has a crowd that no b-tree holds, as when one has formed since the build.
create or replace function memdb.has_new_crowds(v memdb.vector_sets) returns boolean language sql stable as $$
  select to_regclass('memdb.' || quote_ident(v.table_name)) is not null
    and coalesce(not memdb.crowds_in(v) <@ coalesce((
      select crowds from memdb.vector_tables where (collection_id, table_name) = (v.collection_id, v.table_name)
      and to_regclass('memdb.' || quote_ident(table_name || '_crowds')) is not null), '{}'), false)
$$;

-- Whether the HNSW index of a set's own table is valid. Null if it has none.
create function memdb.hnsw_is_valid(collection bigint, own text) returns boolean language plpgsql stable strict as $$
declare
  valid boolean;
begin
  execute format($sql$
    select bool_or(indisvalid) from pg_catalog.pg_index join pg_catalog.pg_class c on c.oid = indexrelid
      join pg_catalog.pg_am a on a.oid = relam
    where indrelid = to_regclass('memdb.%I') and amname = 'hnsw'$sql$, own) into valid;
  return valid;
end $$;

-- Whether a set would be searched faster or better after memdb.index_vectors.
create or replace function memdb.needs_index(v memdb.vector_sets, from_rows int) returns boolean language plpgsql stable as $$
declare
  own constant regclass := to_regclass('memdb.' || quote_ident(v.table_name));
  waiting bigint;
  indexed bigint;
  bytes bigint;
begin
  select count(*) into waiting from (
    select from memdb.embeddings where (collection_id, set_id) = (v.collection_id, v.id) limit from_rows) e;
  if own is null then
    return waiting >= from_rows and v.dimensions <= 4000;  -- the most that HNSW takes
  end if;
  execute format('select count(*), pg_relation_size(''memdb.%1$I'') from memdb.%1$I', v.table_name) into indexed, bytes;
  return waiting > 0
    or memdb.hnsw_is_valid(v.collection_id, v.table_name) is not true
    -- A table far larger than its live rows means a graph full of dead ones. Wide rows leave gaps in any page.
    or bytes > 1.25 * 8192 * ceil(indexed / greatest(1, floor(8168.0 / (2 * v.dimensions + 80))))
    -- Only a build can measure the effort.
    or indexed > 4 * greatest(10000, (select measured_rows from memdb.vector_tables
                                      where (collection_id, table_name) = (v.collection_id, v.table_name)))
    or memdb.has_new_crowds(v);
end $$;

-- A lock_timeout, in milliseconds, long enough to take a table from autovacuum, which PostgreSQL cancels once
-- another session has waited deadlock_timeout for the table.
create or replace function memdb.autovacuum_yields_within() returns text language sql stable
return (1000 * extract(epoch from current_setting('deadlock_timeout')::interval) + 1000)::int::text;

-- Copies a set's vectors, but for those of `held_out`, into the empty table `own`, and returns how many.
create function memdb.copy_vectors(v memdb.vector_sets, own text, held_out bigint[]) returns bigint language plpgsql as $$
declare
  copied bigint;
begin
  execute format('insert into memdb.%I select $1, * from (%s) v where entry_id <> all ($2)', own, memdb.vectors_query(v))
  using v.collection_id, held_out;
  get diagnostics copied = row_count;
  return copied;
end $$;

-- Whether the set has grown to more than twice the size of its copy in the table `own`.
create function memdb.outgrew_copy(v memdb.vector_sets, own text) returns boolean language plpgsql stable as $$
declare
  outgrown boolean;
begin
  execute format('select (select count(*) from (%s) v) > 2 * (select count(*) from memdb.%I)', memdb.vectors_query(v), own)
  into outgrown;
  return outgrown;
end $$;

-- Copies a set into a new table and builds its HNSW index, while writers go on. Returns the table's name.
-- The table lacks the vectors that it was measured with, until memdb.catch_up_vector_table.
create or replace function memdb.build_vector_table(v memdb.vector_sets) returns text language plpgsql as $$
declare
  pgvector constant regnamespace := (select extnamespace from pg_extension where extname = 'vector');
  held_out constant bigint[] := memdb.sample_vectors(v);
  own text;
  copied bigint;
  crowds bytea[];
  build text;
  effort int;
  privilege record;
begin
  -- The old table is about to go. This keeps autovacuum from mending its graph, which is slower than building one.
  if v.table_name is not null then
    begin
      perform set_config('lock_timeout', memdb.autovacuum_yields_within(), true);
      execute format('lock table memdb.%I in share update exclusive mode', v.table_name);
      perform set_config('lock_timeout', null, true);
    exception when lock_not_available then
      null;
    end;
  end if;

  own := 'vectors_' || nextval('memdb.vector_sets_id_seq');
  execute format('create table memdb.%I (collection_id bigint not null, entry_id bigint not null,
    text_hash bytea not null, embedding %s.halfvec(%s) not null) with (toast_tuple_target = 8160)',
    own, pgvector, v.dimensions);
  execute format('alter table memdb.%I alter embedding set statistics 0', own);
  if memdb.is_distributed() then
    perform memdb.distribute_table(format('memdb.%I', own)::regclass);
  end if;
  copied := memdb.copy_vectors(v, own, held_out);
  execute format('alter table memdb.%I add primary key (entry_id)', own);
  for privilege in
    select privilege_type, grantee from pg_class, aclexplode(relacl)
    where oid = 'memdb.embeddings'::regclass and grantee <> relowner
  loop
    execute format('grant %s on memdb.%I to %s', privilege.privilege_type, own,
                   case privilege.grantee when 0 then 'public' else privilege.grantee::regrole::text end);
  end loop;

  crowds := memdb.crowds_in(v);
  if crowds is not null then
    execute format('create index %I on memdb.%I (memdb.vector_hash(embedding), entry_id) where %s',
                   own || '_crowds', own, memdb.in_crowd(crowds));
  end if;

  -- A graph that does not fit in memory builds many times slower. shared_buffers says what this server can spare.
  perform memdb.set_local('maintenance_work_mem', least(
    16384 + copied * (2 * v.dimensions + 1024) / 1024, 2097151,
    (select max(pg_size_bytes(current_setting(s))) / 1024 from unnest('{shared_buffers,maintenance_work_mem}'::text[]) s)
  )::bigint::text);
  build := format('create index %I on memdb.%I using hnsw (embedding %s.halfvec_cosine_ops) %s',
                  own || '_hnsw', own, pgvector, 'where not ' || memdb.in_crowd(crowds));
  begin
    execute build;
  exception when disk_full or out_of_memory then  -- a parallel build needs shared memory, of which containers have little
    perform memdb.set_local('max_parallel_maintenance_workers', '0');
    execute build;
  end;
  effort := memdb.measure_effort(v, own, crowds, held_out);
  insert into memdb.vector_tables (collection_id, table_name, set_id, crowds, effort, measured_rows)
  values (v.collection_id, own, v.id, crowds, effort, copied);
  return own;
end $$;

-- Builds a set's table if it needs one, then locks writers out, catches up and switches. Returns whether it switched.
-- If an open transaction holds the collection, the table is kept for a later call. `wait` says that the caller asked
-- for the index. Call it in a transaction of its own, whose settings it changes; a failure leaves nothing behind.
create or replace function memdb.index_vectors(collection bigint, vector_set bigint, from_rows int, wait boolean) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp set jit = off set enable_nestloop = off as $$
declare
  builder constant bigint := hashtextextended('memdb index ' || vector_set, 0);
  writers constant bigint := (select memdb.lock_key(kind, name) from memdb.collections where id = collection);
  v memdb.vector_sets;
  own text;
  tried timestamptz;
begin
  if memdb.is_distributed() then
    -- With one connection to each worker, a function there sees the table that this transaction creates.
    set local citus.multi_shard_modify_mode = 'sequential';
  end if;
  if wait then
    perform pg_advisory_xact_lock(builder);
  elsif not pg_try_advisory_xact_lock(builder) then
    return false;
  end if;
  select * into v from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if not found then
    return false;
  end if;

  select table_name, tried_at into own, tried from memdb.vector_tables
  where (collection_id, set_id) = (collection, vector_set) and tried_at is not null
  and to_regclass('memdb.' || quote_ident(table_name)) is not null;
  if own is not null then
    -- While the collection stays in use, adds queue for its lock only once a minute.
    if not wait and tried > now() - interval '1 minute' and exists (
      select from pg_locks where (locktype, objsubid, classid::bigint << 32 | objid::bigint) = ('advisory', 1, writers)
      and database = (select oid from pg_database where datname = current_database())) then
      return false;
    end if;
    own := case when not memdb.outgrew_copy(v, own) then own end;  -- building again is quicker than adding that many
  end if;
  if own is null then
    delete from memdb.vector_tables where (collection_id, set_id) = (collection, vector_set) and tried_at is not null;
    if (not wait and memdb.vectors_published()) or not memdb.needs_index(v, from_rows) then
      return false;
    end if;
    own := memdb.build_vector_table(v);
  end if;
  perform memdb.catch_up_vector_table(v, own);
  tried := clock_timestamp();  -- Citus refuses a volatile function in an UPDATE
  update memdb.vector_tables set tried_at = tried where (collection_id, table_name) = (collection, own);

  begin
    -- Writers queue behind this lock, so it is not waited for long.
    perform memdb.set_local('lock_timeout', '500ms');
    perform pg_advisory_xact_lock(writers);
    select * into v from memdb.vector_sets where (collection_id, id) = (collection, vector_set) for update;
    if not found then
      execute format('drop table memdb.%I', own);
      delete from memdb.vector_tables where (collection_id, table_name) = (collection, own);
      return false;
    end if;
    perform memdb.catch_up_vector_table(v, own);
    delete from memdb.embeddings where (collection_id, set_id) = (collection, vector_set);
    update memdb.vector_sets set table_name = own where (collection_id, id) = (collection, vector_set);
    update memdb.vector_tables set tried_at = null where (collection_id, table_name) = (collection, own);
  exception when lock_not_available then
    return false;
  end;
  return true;
end $$;

-- The rows of memdb.vector_tables whose table is neither in use nor waiting to be.
create view memdb.retired_vector_tables as
select t.collection_id, t.table_name from memdb.vector_tables t where not exists (
  select from memdb.vector_sets v where (v.collection_id, v.id) = (t.collection_id, t.set_id)
  and (v.table_name = t.table_name or t.tried_at is not null));

create function memdb.forget_retired_tables(collection bigint) returns void language plpgsql as $$
begin
  delete from memdb.vector_tables where collection_id = collection and table_name in (
    select table_name from memdb.vector_tables where collection_id = collection
    and table_name in (select table_name from memdb.retired_vector_tables where collection_id = collection)
    for update skip locked);
end $$;

-- A set's table is dropped only after the transaction that retired it, because dropping it in that transaction
-- would block readers until the commit.
create or replace function memdb.drop_retired_tables() returns void language plpgsql
security definer set search_path = pg_catalog, pg_temp set lock_timeout = '1s' as $$
declare
  tables constant text[] := array(
    select relname from pg_class where relnamespace = 'memdb'::regnamespace and relkind = 'r' and relname ~ '^vectors_[0-9]+$');
  kept text[];
  collection bigint;
  retired text;
begin
  for collection in select distinct collection_id from memdb.retired_vector_tables loop
    perform memdb.forget_retired_tables(collection);
  end loop;
  if tables = '{}' then
    return;
  end if;
  kept := array(select table_name from memdb.vector_sets where table_name is not null
                union all select table_name from memdb.vector_tables);
  for retired in select unnest(tables) except select unnest(kept) loop
    begin
      perform memdb.set_local('lock_timeout', memdb.autovacuum_yields_within());
      -- On Citus a new table shows a moment before its row does. The lock waits for that moment to end.
      execute format('lock table memdb.%I', retired);
      if (select count(*) from memdb.vector_tables where table_name = retired) = 0 then
        execute format('drop table memdb.%I', retired);
      end if;
    exception when lock_not_available or undefined_table then  -- a long reader, such as pg_dump, or another call
      null;
    end;
  end loop;
end $$;

-- How far a graph must be walked depends on its vectors, so each is measured when it is built.

-- Up to 100 entries of a set, and at most one in a hundred, to serve as queries. They are left out of the graph until
-- it is measured, since a vector that is in it leads straight to its own neighbours.
create function memdb.sample_vectors(v memdb.vector_sets) returns bigint[] language plpgsql stable as $$
declare
  sample bigint[];
begin
  execute format('select array(select entry_id from (%1$s) v order by hashint8(entry_id)
    limit (select least(100, count(*) / 100) from (%1$s) v))', memdb.vectors_query(v)) into sample;
  return sample;
end $$;

-- The ef_search, from 100 to 1,000, at which the graph of `own` gives 97% of the ten nearest to the sample's vectors.
create function memdb.measure_effort(v memdb.vector_sets, own text, crowds bytea[], sample bigint[]) returns int
language plpgsql set enable_seqscan = off set enable_nestloop = on set jit = off set max_parallel_workers_per_gather = 0 as $$
declare
  goal constant float8 := 0.97;
  graph constant text := format('memdb.%I %s', own, 'where not ' || memdb.in_crowd(crowds));
  callers_effort text;
  queries memdb.embeddings[];
  tenths float8[];
  recall float8;
  effort int := 100;
begin
  -- Adding 0 keeps the graph out of the exact search.
  execute format($sql$
    with uncrowded as not materialized (select embedding from %s)
    select array_agg(row($1, $2, entry_id, text_hash, embedding)::memdb.embeddings), array_agg(tenth)
    from (select * from (%s) v where entry_id = any ($3)) q, lateral (
      select memdb.distance(g.embedding, q.embedding) + 0 tenth from uncrowded g order by 1 offset 9 limit 1) exact$sql$,
    graph, memdb.vectors_query(v))
  into queries, tenths using v.collection_id, v.id, sample;
  if queries is null then
    return effort;
  end if;
  callers_effort := current_setting('hnsw.ef_search');
  while effort < 1000 loop
    perform set_config('hnsw.ef_search', effort::text, true);
    execute format($sql$
      select count(*) filter (where distance <= $2[n]) / (10.0 * cardinality($2))
      from unnest($1) with ordinality q(collection_id, set_id, entry_id, text_hash, query, n), lateral (
        select memdb.distance(embedding, query) distance from %s order by memdb.distance(embedding, query) limit 10) found$sql$,
      graph)
    into recall using queries, tenths;
    exit when recall >= goal;
    effort := least(1000, effort * 1.3);
  end loop;
  perform set_config('hnsw.ef_search', callers_effort, true);
  return effort;
end $$;

create or replace function memdb.forget_entries(collection bigint, ids bigint[], vectors tsvector[], lengths smallint[])
returns void language plpgsql set enable_seqscan = off set jit = off as $$
declare
  v memdb.vector_sets;
begin
  perform memdb.index_words(collection, -1, ids, vectors, lengths);
  for v in select * from memdb.vector_sets where collection_id = collection loop
    delete from memdb.embeddings where (collection_id, set_id) = (collection, v.id) and entry_id = any (ids);
    if v.table_name is not null then
      execute format('delete from memdb.%I where entry_id = any ($1)', v.table_name) using ids;
    end if;
  end loop;
end $$;

-- Triggers keep the index right whoever writes, plain SQL included.
-- Slices of at most 4,096 rows and about a million tokens bound the arrays' size.
create or replace function memdb.entries_changed() returns trigger language plpgsql set jit = off set enable_nestloop = off as $$
declare
  part record;
begin
  if tg_op = 'INSERT' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, lexemes, length, sum(greatest(length, 256)) over so_far / 1048576 slice
            from new_rows window so_far as (rows unbounded preceding)) e
      group by collection_id, slice
    loop
      perform memdb.index_words(part.collection_id, 1, part.ids, part.vectors, part.lengths);
    end loop;
  elsif tg_op = 'DELETE' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, lexemes, length, sum(greatest(length, 256)) over so_far / 1048576 slice
            from old_rows where collection_id in (select collection_id from memdb.anchors)
            window so_far as (rows unbounded preceding)) e
      group by collection_id, slice
    loop
      perform memdb.forget_entries(part.collection_id, part.ids, part.vectors, part.lengths);
    end loop;
  else
    for part in
      select collection_id, array_agg(id) ids, array_agg(old_lexemes) old_vectors, array_agg(old_length) old_lengths,
        array_agg(lexemes) vectors, array_agg(length) lengths, new_text
      from (select collection_id, id, o.lexemes old_lexemes, o.length old_length, n.lexemes, n.length,
              o.text_hash <> n.text_hash new_text, sum(greatest(o.length, n.length, 256)) over so_far / 1048576 slice
            from old_rows o join new_rows n using (collection_id, id)
            where o.text_hash <> n.text_hash or o.lexemes <> n.lexemes window so_far as (rows unbounded preceding)) e
      group by collection_id, slice, new_text
    loop
      -- An entry whose lexemes alone have changed keeps its embedding.
      if part.new_text then
        perform memdb.forget_entries(part.collection_id, part.ids, part.old_vectors, part.old_lengths);
      else
        perform memdb.index_words(part.collection_id, -1, part.ids, part.old_vectors, part.old_lengths);
      end if;
      perform memdb.index_words(part.collection_id, 1, part.ids, part.vectors, part.lengths);
    end loop;
  end if;
  return null;
end $$;

create or replace function memdb.text_edited() returns trigger language plpgsql as $$
declare
  owner memdb.anchors;
begin
  if (new.collection_id, new.id) <> (old.collection_id, old.id) then
    raise exception 'An entry cannot move to another id or collection. Add it there, and delete it here.';
  end if;
  new.text_hash := memdb.text_hash(new.text);
  select * into owner from memdb.anchors where collection_id = new.collection_id;
  new.analyzer_version := owner.analyzer_version;
  new.lexemes := memdb.entry_lexemes(owner, new.text);
  new.length := memdb.token_count(new.lexemes);
  return new;
end $$;

-- Release 0.1.0 makes lexemes with analyzer 1 whatever the collection uses: when it adds, and when it repairs a hash.
create or replace function memdb.mend_lexemes() returns trigger language plpgsql as $$
declare
  owner memdb.anchors;
begin
  select * into owner from memdb.anchors where collection_id = new.collection_id;
  if owner.analyzer_version <> 1 then
    new.analyzer_version := owner.analyzer_version;
    new.lexemes := memdb.entry_lexemes(owner, new.text);
    new.length := memdb.token_count(new.lexemes);
  end if;
  return new;
end $$;

create or replace function memdb.entries_truncated() returns trigger language plpgsql as $$
begin
  delete from memdb.postings;
  delete from memdb.posting_blocks;
  delete from memdb.counts;
  delete from memdb.embeddings;
  delete from memdb.stamps;
  update memdb.vector_sets set table_name = null;
  return null;
end $$;

-- Deletes the index rows of a removed collection or vector set in one range, which is far quicker than entry by entry.
create or replace function memdb.owner_removed() returns trigger language plpgsql as $$
begin
  if tg_argv[0] = 'collection' then
    delete from memdb.postings where collection_id = old.collection_id;
    delete from memdb.posting_blocks where collection_id = old.collection_id;
    delete from memdb.counts where collection_id = old.collection_id;
  else
    delete from memdb.embeddings where (collection_id, set_id) = (old.collection_id, old.id);
    delete from memdb.stamps where (collection_id, set_id) = (old.collection_id, old.id);
  end if;
  return null;
end $$;

create trigger removed after delete on memdb.anchors for each row execute function memdb.owner_removed('collection');
create trigger removed after delete on memdb.vector_sets for each row execute function memdb.owner_removed('set');

-- Reindexes the newest entries that remain, and returns how many, or null once none does. The caller shares the lock.
create or replace function memdb.reindex_batch(collection bigint) returns int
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
  update memdb.entries e set (lexemes, length, analyzer_version) = (
    select lexemes, memdb.token_count(lexemes), owner.analyzer_version from memdb.entry_lexemes(owner, e.text) lexemes)
  where collection_id = collection and id = any (held);
  update memdb.kept_queries set words = memdb.word_ids(collection, memdb.query_lexemes(collection, text))
  where collection_id = collection and entry_id = any (held);
  perform memdb.sum_up_queries(collection, array(
    select entry_id from memdb.feedback where collection_id = collection and entry_id = any (held) and queries > 0));
  update memdb.reindexing set remaining_through = coalesce(skipped, due[cardinality(due)] - 1)
  where collection_id = collection;
  return cardinality(held);
end $$;

-- Without hash aggregation, only one slice is in memory at a time.
create or replace function memdb.metadata_changed() returns trigger language plpgsql
set jit = off set enable_nestloop = off set enable_hashagg = off as $$
begin
  if tg_level = 'ROW' then  -- a collection was removed
    delete from memdb.numbers where collection_id = old.collection_id;
  elsif tg_op = 'TRUNCATE' then
    delete from memdb.numbers;
  elsif tg_op = 'INSERT' then
    perform memdb.index_numbers(collection_id, 1, array_agg(id), array_agg(metadata))
    from new_rows where metadata <> '{}' group by collection_id, memdb.metadata_slice(id, metadata);
  elsif tg_op = 'DELETE' then
    perform memdb.index_numbers(collection_id, -1, array_agg(id), array_agg(metadata))
    from old_rows where collection_id = any (array(
      select collection_id from memdb.anchors where collection_id = any (array(select distinct collection_id from old_rows))))
    and metadata <> '{}' group by collection_id, memdb.metadata_slice(id, metadata);
  else
    perform memdb.index_numbers(collection_id, -1, array_agg(id), array_agg(o.metadata))
    from old_rows o join new_rows n using (collection_id, id) where o.metadata <> n.metadata
    group by collection_id, memdb.metadata_slice(id, o.metadata);
    if found then
      perform memdb.index_numbers(collection_id, 1, array_agg(id), array_agg(n.metadata))
      from old_rows o join new_rows n using (collection_id, id) where o.metadata <> n.metadata
      group by collection_id, memdb.metadata_slice(id, n.metadata);
    end if;
  end if;
  return null;
end $$;

create trigger numbers_removed after delete on memdb.anchors for each row execute function memdb.metadata_changed();

-- During a reindex, a query has the lexemes of each language and analyzer that entries may be in, none counted twice.
-- It is apart from memdb.weigh_query because starting this plan would slow every search.
create or replace function memdb.analyze_query_every_way(collection bigint, body text) returns tsvector
language plpgsql stable set enable_seqscan = off set jit = off as $$
declare
  merged tsvector;
  earlier record;
begin
  select memdb.analyze_query(language, analyzer_version, body) into merged from memdb.anchors where collection_id = collection;
  for earlier in select * from memdb.reindexing where collection_id = collection order by language, analyzer_version loop
    merged := merged
      || ts_delete(memdb.analyze_query(earlier.language, earlier.analyzer_version, body), tsvector_to_array(merged));
  end loop;
  return merged;
end $$;

create or replace function memdb.weigh_query(collection bigint, body text) returns memdb.query language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  weighed memdb.query;
begin
  select array_agg(lexeme), array_agg(df), array_agg(weight), jsonb_object_agg(lexeme, weight), min(n),
    min(mean_length)
  into weighed
  from (select t.lexeme, df, cardinality(positions) * ln(1 + (n - df + 0.5) / (df + 0.5::float8)) weight, n, mean_length
        from (select sum(entries)::float8 n, sum(tokens)::float8 / nullif(sum(entries), 0)::float8 mean_length
              from memdb.counts where collection_id = collection and lexeme = '') whole,
          unnest((select case when exists (select from memdb.reindexing where collection_id = collection)
                    then memdb.analyze_query_every_way(collection, body)
                    else memdb.analyze_query(language, analyzer_version, body) end
                  from memdb.anchors where collection_id = collection)) t,
          lateral (select sum(entries)::bigint df from memdb.counts c
                   where c.collection_id = collection and c.lexeme = t.lexeme collate "C") c
        where df > 0 order by df, t.lexeme collate "C") terms;
  return weighed;
end $$;

-- The entries that score highest on at most `budget` postings, best first. Rare terms are read whole, and common
-- ones from their best posting on, in their blocks and in their rows.
-- Where all postings fit the budget, the order is exact. It leaves out those that cannot be among the `wanted` best.
create function memdb.best_by_postings(collection bigint, query memdb.query, budget float8, most int, wanted int)
returns bigint[] language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  terms constant text[] := query.terms;
  weights constant float8[] := query.weights;
  frequencies constant bigint[] := query.frequencies;
  mean_length constant float8 := query.mean_length;
  may_have_retractions constant boolean := exists (select from memdb.unmerged where collection_id = collection);
  quotas bigint[];
  claims_left float8 := 0;
  postings_left bigint := 0;
  ties int := 0;
  -- The most that the postings which are not read can add to a score, and a little for rounding.
  unread float8 := 1e-6;
begin
  -- A term's claim on the budget rises steeply with its weight. What a rare term cannot use passes to the next.
  for i in 1 .. cardinality(terms) loop
    claims_left := claims_left + weights[i] ^ 3;
    postings_left := postings_left + frequencies[i];
  end loop;
  if postings_left <= budget then
    ties := 200;  -- so that keys decide between equal entries, and not the order in which they were added
  end if;
  for i in 1 .. cardinality(terms) loop
    quotas[i] := case when postings_left <= budget then frequencies[i]
      else least(frequencies[i], ceil(budget * least(1, weights[i] ^ 3 / greatest(claims_left, 1e-60)))) end;
    if quotas[i] < frequencies[i] then
      unread := unread + weights[i];
    end if;
    budget := greatest(0, budget - quotas[i]);
    postings_left := postings_left - frequencies[i];
    claims_left := claims_left - weights[i] ^ 3;
  end loop;
  return array(
    with best as materialized (
      select entry_id, sum(score) score
      from unnest(terms, weights, quotas) q(term, weight, quota), lateral (
        (select memdb.entry_of(posting) entry_id,
           weight * memdb.saturation(memdb.tf_of(posting), memdb.length_of(posting), mean_length) score
         from (select unnest(postings) posting
               from (select postings from memdb.posting_blocks where collection_id = collection and lexeme = term collate "C"
                     order by dilution, first) blocks) packed
         where not may_have_retractions or posting not in (
           select memdb.packed(tf, length, entry_id) from memdb.postings
           where collection_id = collection and lexeme = term collate "C" and dilution < 0)
         limit quota)
        union all (
          select entry_id, weight * memdb.saturation(tf, length, mean_length) from memdb.postings
          where collection_id = collection and lexeme = term collate "C" and dilution > 0
          order by dilution, tf, length, entry_id limit quota)) p
      group by entry_id order by score desc, entry_id limit most + ties)
    select entry_id from best
    where score + unread >= coalesce((select score from best order by score desc offset wanted - 1 limit 1), 0)
    order by score desc fetch first (most) rows with ties);
end $$;

-- Entries among which the `wanted` best are to be found. memdb.keyword_scores then ranks them.
create or replace function memdb.keyword_candidates(collection bigint, query memdb.query, wanted int, filter memdb.filter)
returns bigint[] language plpgsql stable as $$
declare
  -- The more terms a query has, the less any one of them says, so it needs more postings and more candidates.
  terms constant int := least(cardinality(query.terms), 60);
  growth constant float8 := greatest(1, query.entries / 100000) ^ 0.35;
  budget float8 := (2200 + 150 * terms + 10 * wanted) * growth;
  most int := greatest(50 * growth + 5 * terms, wanted + wanted / 2);
  postings constant bigint := (select sum(f) from unnest(query.frequencies) f);
  ids bigint[] := filter.ids;
  reach int;
  best bigint[];
begin
  if query.terms is null then
    return '{}';
  end if;
  -- Reading every posting makes the order exact, which saves scoring spare candidates.
  if postings <= 1.5 * budget then
    budget := postings;
    most := wanted + 2;
  end if;
  while filter.every is null loop
    best := memdb.best_by_postings(collection, query, budget, most, wanted);
    if cardinality(best) >= wanted or budget >= postings then
      return best;
    end if;
    budget := 4 * budget;  -- thousands of terms spread it so thin that all may lead to the same few entries
  end loop;
  if ids is null then
    reach := ceil((1.2 * most + 20) / filter.share);
    budget := budget / sqrt(filter.share);
    best := memdb.best_by_postings(collection, query, budget, reach, reach);
    ids := memdb.passing(collection, filter.among, filter.arguments, best);
    if cardinality(ids) >= greatest(wanted, most / 2) or (postings <= budget and cardinality(best) < reach) then
      return ids;
    end if;
    -- Too few of the best matches pass the filter, so start from all entries that do.
    ids := memdb.passing(collection, filter.every, filter.arguments, favour => query);
  end if;
  -- All are scored if they are few, or if memdb.passing left them in no order. Its order is less sure for more terms.
  return case when cardinality(ids) <= 300 or terms > memdb.rough_score_terms() then ids
    else ids[:30 + 2 * wanted + 2 * terms] end;
end $$;

-- At least the `most` nearest vectors of a set, in no order: exactly from embeddings, by HNSW from its own table.
-- `effort` is the ef_search for a graph that needs no more than the usual 100. An entry may be returned more than once.
-- With a memdb.shortlist, only those entries of embeddings are read.
create function memdb.nearest(
  collection bigint, vector_set bigint, numbers real[], most int, effort int, shortlist bigint[] = null)
returns table (entry_id bigint, score float8) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off set max_parallel_workers_per_gather = 0 as $$
declare
  query constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  own text;
  crowds bytea[];
  stretch float8;
  uncrowded text;
  walk text;
  found_rows bigint := 0;
  callers_effort text;
  callers_scan text;
  ignored text;
begin
  -- Entries that tie at the cut are kept, up to a point, so that their keys decide and not the order of adding.
  if shortlist is null then
    return query
    select best.entry_id, 1 - distance from (
      select e.entry_id, memdb.distance(e.embedding, query) distance from memdb.embeddings e
      where (e.collection_id, e.set_id) = (collection, vector_set) order by 2, 1 limit most + 200) best
    order by distance fetch first (most) rows with ties;
  else
    return query
    select best.entry_id, 1 - distance from (
      select e.entry_id, memdb.distance(e.embedding, query) distance from memdb.embeddings e
      where (e.collection_id, e.set_id) = (collection, vector_set) and e.entry_id = any (shortlist)
      order by 2, 1 limit most + 200) best
    order by distance fetch first (most) rows with ties;
  end if;
  -- A graph that has grown since it was measured needs a longer walk for the same recall.
  select v.table_name, t.crowds, coalesce(t.effort, 100) / 100::float8 * greatest(1, (
    select sum(entries) from memdb.counts where collection_id = collection and lexeme = '')::float8
    / greatest(100000, t.measured_rows)) ^ 0.25
  into own, crowds, stretch
  from memdb.vector_sets v left join lateral (
    select * from memdb.vector_tables where (collection_id, table_name) = (collection, v.table_name) offset 0) t on true
  where (v.collection_id, v.id) = (collection, vector_set) and v.table_name is not null;
  if own is null then
    return;
  end if;
  if crowds is not null then
    uncrowded := 'where not ' || memdb.in_crowd(crowds);
    -- One member tells how near its crowd is, so only the nearest crowds are read.
    return query execute format($sql$
      select member.entry_id, 1 - crowd.distance from (
        select hash, (select memdb.distance(embedding, $1) from memdb.%1$I
                      where %2$s and memdb.vector_hash(embedding) = hash limit 1) distance
        from unnest($3) hash order by 2) crowd,
        lateral (select entry_id from memdb.%1$I
                 where %2$s and memdb.vector_hash(embedding) = hash order by entry_id limit $2) member
      order by crowd.distance limit $2$sql$, own, memdb.in_crowd(crowds)) using query, most, crowds;
  end if;
  walk := format('select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I %s
    order by memdb.distance(embedding, $1) limit $2', own, uncrowded);
  -- These two are set and put back by hand. With a SET clause for them, only a superuser could restore this function.
  callers_effort := current_setting('hnsw.ef_search');
  callers_scan := current_setting('hnsw.iterative_scan');
  if callers_scan <> 'off' then
    ignored := set_config('hnsw.iterative_scan', 'off', true);
  end if;
  -- Resetting ef_search tells what the server, database, role or connection asks for, which counts if it is more.
  ignored := set_config('hnsw.ef_search', least(1000, greatest(
    effort * stretch, set_config('hnsw.ef_search', null, true)::int))::int::text, true);
  -- A walk that can be resumed keeps every vector that it rejects, which takes an eighth longer.
  if most < 1000 then
    return query execute walk using query, most;
    get diagnostics found_rows = row_count;
  end if;
  if found_rows < most then
    perform set_config('hnsw.iterative_scan', 'relaxed_order', true);
    return query execute walk using query, most;
    get diagnostics found_rows = row_count;
  end if;
  ignored := set_config('hnsw.ef_search', callers_effort, true);
  ignored := set_config('hnsw.iterative_scan', callers_scan, true);
  -- A graph with many dead or equal vectors can come up short; then nothing but reading them all will do.
  if found_rows < most then
    return query execute format(
      'select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I order by 2 desc, 1 limit $2', own) using query, most;
  end if;
end $$;

-- The `wanted` entries most similar to a vector, and any that tie with the last.
create function memdb.vector_hits(
  collection bigint, vector_set bigint, numbers real[], wanted int, effort int, filter memdb.filter,
  shortlist bigint[] = null)
returns table (entry_id bigint, score float8) language plpgsql stable set jit = off as $$
declare
  ids bigint[] := filter.ids;
  reach int;
  near bigint[];
begin
  if filter.every is null then
    return query select distinct * from memdb.nearest(collection, vector_set, numbers, wanted, effort, shortlist) n
    order by n.score desc fetch first (wanted) rows with ties;
    return;
  end if;
  if ids is null then
    reach := ceil((1.3 * wanted + 10) / filter.share);
  end if;
  while ids is null loop
    if reach > 5000 then  -- from here, scoring all that pass is quicker than walking the graph
      ids := memdb.passing(collection, filter.every, filter.arguments);
    else
      near := array(
        select n.entry_id
        from (select distinct * from memdb.nearest(collection, vector_set, numbers, reach, greatest(160, reach + 40))) n
        order by n.score desc fetch first (reach) rows with ties);
      ids := memdb.passing(collection, filter.among, filter.arguments, near);
      if cardinality(ids) < wanted and cardinality(near) >= reach then
        ids := null;
        reach := reach * 4;
      end if;
    end if;
  end loop;
  return query select * from memdb.vector_scores(collection, vector_set, numbers, ids) s
  order by s.score desc fetch first (wanted) rows with ties;
end $$;

-- A query's distinct lexemes, as its collection would index them.
create or replace function memdb.query_lexemes(collection bigint, body text) returns text[] language plpgsql stable as $$
begin
  return (select tsvector_to_array(memdb.analyze_query(language, analyzer_version, body))
          from memdb.anchors where collection_id = collection);
end $$;

create or replace view memdb_report.collections with (security_barrier) as
select c.name as collection, c.kind,
  (select coalesce(sum(entries), 0)::bigint from memdb.counts where collection_id = c.id and lexeme = '')
    - (select count(*) from memdb.expired where collection_id = c.id) as count,
  a.language, v.embedder, v.dimensions,
  (select min(created_at) from memdb.live_entries where collection_id = c.id) as oldest_at,
  (select max(created_at) from memdb.live_entries where collection_id = c.id) as newest_at, c.scope
from memdb.readable_collections c join memdb.anchors a on a.collection_id = c.id
left join memdb.vector_sets v on v.collection_id = c.id and v.state = 'active';

alter table memdb.past_facts add constraint past_facts_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;
alter table memdb.extracted add constraint extracted_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;
alter table memdb.documents add constraint documents_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

create or replace function memdb.passages_left() returns trigger language plpgsql set jit = off as $$
declare
  part record;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.documents;
  else
    for part in
      select collection_id, array_agg(distinct source) sources from old_rows
      where collection_id in (select collection_id from memdb.anchors) group by 1
    loop
      perform memdb.forget_documents(part.collection_id, part.sources);
    end loop;
  end if;
  return null;
end $$;

alter table memdb.edges add constraint edges_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;
alter table memdb.graphs add constraint graphs_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

create or replace function memdb.nodes_removed() returns trigger language plpgsql set jit = off as $$
declare
  part record;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.edges;
    return null;
  end if;
  for part in select collection_id, array_agg(entry_id) ids from old_rows group by 1 loop
    if exists (select from memdb.anchors where collection_id = part.collection_id) then
      perform memdb.unlink_nodes(part.collection_id, part.ids);
    end if;
  end loop;
  return null;
end $$;

drop function memdb.crowds_in(regclass);
