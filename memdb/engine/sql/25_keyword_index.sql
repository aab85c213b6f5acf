-- A posting is one lexeme of one entry; tf is how often it occurs there. It starts as a row here, and is later packed
-- into memdb.posting_blocks. The primary key puts a lexeme's highest-scoring postings first, so a search can stop early.
create table memdb.postings (
  collection_id bigint,
  entry_id bigint,
  length_per_tf smallint,
  tf smallint,
  length smallint,
  lexeme text collate "C",
  primary key (collection_id, lexeme, length_per_tf, tf, length, entry_id)
) with (autovacuum_vacuum_insert_scale_factor = 0.02, autovacuum_vacuum_scale_factor = 0.05);
alter table memdb.postings
  alter collection_id set statistics 0, alter lexeme set statistics 0, alter entry_id set statistics 0,
  alter length_per_tf set statistics 0, alter tf set statistics 0, alter length set statistics 0;

-- The sort key of postings: the entry's length for each occurrence of the lexeme. The lower, the higher its BM25 weight.
-- It leaves out the collection's mean length, which changes with every write, so its order is only close to BM25's.
-- No score is computed from it.
create function memdb.length_per_tf(tf int, length int) returns smallint language sql immutable parallel safe
return least((length + 16) / tf, 32767);

-- How many entries hold each lexeme. Concurrent writers may each insert a row for a lexeme, so readers sum its rows.
-- The rows of lexeme '' hold the number of entries and tokens in the whole collection.
create table memdb.counts (
  collection_id bigint not null,
  entries bigint not null,
  tokens bigint not null,
  lexeme text collate "C" not null
) with (fillfactor = 70);
create index counts_lexeme_idx on memdb.counts (collection_id, lexeme);
alter table memdb.counts replica identity full;
alter table memdb.counts
  alter collection_id set statistics 0, alter lexeme set statistics 0,
  alter entries set statistics 0, alter tokens set statistics 0;

-- The lexemes for which a writer had to insert extra rows of counts, or retractions. A later writer merges those.
create table memdb.unmerged (
  collection_id bigint references memdb.anchors on delete cascade,
  id bigserial,
  lexemes text[] not null,
  not_before timestamptz,
  primary key (collection_id, id)
);
alter table memdb.unmerged alter collection_id set statistics 0, alter lexemes set statistics 0;

-- With `later`, writers leave them for a second, so that they do not all try blocks that an open transaction holds.
create function memdb.leave_unmerged(collection bigint, terms text[], later boolean) returns void language plpgsql as $$
begin
  insert into memdb.unmerged (collection_id, id, lexemes, not_before) values (
    collection, nextval('memdb.unmerged_id_seq'), terms, case when later then clock_timestamp() + interval '1 second' end);
end $$;

create function memdb.has_unmerged(collection bigint) returns boolean language sql stable as $$
  select exists (select from memdb.unmerged where collection_id = collection)
$$;

-- Leaves one row of counts for each of these lexemes, and none if no entry has it. It passes over rows that are held.
create function memdb.merge_counts(collection bigint, terms text[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  held constant tid[] := array(
    select ctid from memdb.counts where collection_id = collection and lexeme = any (terms) for update skip locked);
begin
  with gone as (delete from memdb.counts where ctid = any (held) returning *)
  insert into memdb.counts (collection_id, lexeme, entries, tokens)
  select collection, lexeme, sum(entries), sum(tokens) from gone
  group by lexeme having (sum(entries), sum(tokens)) <> (0, 0);
end $$;

-- Adds to a row of counts that nobody holds, or else inserts one, so writers never wait for each other.
-- It relies on the planner settings of its caller.
create function memdb.fold_counts(collection bigint, terms text[], entry_deltas bigint[], token_deltas bigint[])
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
    insert into memdb.postings (collection_id, lexeme, length_per_tf, tf, length, entry_id)
    select collection, lexeme collate "C", memdb.length_per_tf(cardinality(positions), length), cardinality(positions), length, id
    from unnest(ids, vectors, lengths) e(id, lexemes, length), unnest(lexemes) order by 2, 3, 4, 5, 6;
  else
    with sought as materialized (
      select t.lexeme, cardinality(positions) tf, e.length, e.id, (
        select ctid from memdb.postings p
        where (p.collection_id, p.lexeme, p.length_per_tf, p.tf, p.length, p.entry_id)
            = (collection, t.lexeme collate "C", memdb.length_per_tf(cardinality(positions), e.length),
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
