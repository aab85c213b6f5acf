-- Settled postings, many to a row, at a seventh of the disk. A lexeme's blocks do not overlap, and have the order of
-- memdb.postings. `length_per_tf` and `first` are those of the first posting that a block was made with.
create table memdb.posting_blocks (
  collection_id bigint,
  first bigint,
  length_per_tf smallint,
  lexeme text collate "C",
  postings bigint[] not null,
  primary key (collection_id, lexeme, length_per_tf, first)
) with (autovacuum_vacuum_scale_factor = 0.05);
alter table memdb.posting_blocks
  alter collection_id set statistics 0, alter lexeme set statistics 0, alter length_per_tf set statistics 0,
  alter first set statistics 0, alter postings set statistics 0;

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

create function memdb.length_per_tf_of(posting bigint) returns smallint language sql immutable parallel safe
return memdb.length_per_tf(memdb.tf_of(posting), memdb.length_of(posting));

-- Locks the block of each posting, and returns its place. That is null if another writer holds the block.
-- It relies on the planner settings of its caller.
create function memdb.hold_blocks(collection bigint, terms text[], packed bigint[]) returns tid[] language plpgsql as $$
begin
  return array(
    select (select ctid from memdb.posting_blocks b
            where (b.collection_id, b.lexeme, b.length_per_tf, b.first) = (collection, term collate "C", k.length_per_tf, k.first)
            and posting = any (b.postings) for update skip locked)
    from unnest(terms, packed) given(term, posting) left join lateral (
      select length_per_tf, first from memdb.posting_blocks where collection_id = collection and lexeme = term collate "C"
      and (length_per_tf, first) <= (memdb.length_per_tf_of(posting), posting) order by length_per_tf desc, first desc limit 1) k on true);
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
      where collection_id = collection and lexeme = term collate "C" and (length_per_tf, first) <= (memdb.length_per_tf_of(posting), posting)
      order by length_per_tf desc, first desc limit 1) end
    from unnest(terms, packed, places) given(term, posting, place))
  into removed;
  return removed;
end $$;

-- Removes packed postings. One whose block is held gets a retraction instead: a row of memdb.postings with a negative
-- length_per_tf, which cancels the posting until a later writer removes both. Its lexeme is then in memdb.unmerged.
create function memdb.remove_packed(collection bigint, terms text[], packed bigint[]) returns void language plpgsql as $$
declare
  removed constant boolean[] := memdb.remove_from_blocks(collection, terms, packed);
  retracted text[];
begin
  if false = any (removed) then
    with retractions as (
      insert into memdb.postings (collection_id, lexeme, length_per_tf, tf, length, entry_id)
      select collection, term, -memdb.length_per_tf_of(posting), memdb.tf_of(posting), memdb.length_of(posting), memdb.entry_of(posting)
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
  from (select ctid, * from memdb.postings where collection_id = collection and lexeme = any (terms) and length_per_tf < 0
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
            where (p.collection_id, p.lexeme, p.length_per_tf, p.tf, p.length, p.entry_id)
                = (collection, term collate "C", memdb.length_per_tf_of(posting), memdb.tf_of(posting), memdb.length_of(posting),
                   memdb.entry_of(posting)))
    from unnest(retracted, packed, removed) r(term, posting, done) where done is null));
  if false = any (removed) or cardinality(places) = most then
    perform memdb.leave_unmerged(collection, terms, coalesce(false = any (removed), false));
  end if;
end $$;
