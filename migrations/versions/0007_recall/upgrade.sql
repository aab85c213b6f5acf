-- Written by `make revision`, which overwrites it.

drop function memdb.vector_hits(bigint,bigint,real[],integer,integer,memdb.filter,bigint[]);
drop function memdb.nearest(bigint,bigint,real[],integer,integer,bigint[]);
drop function memdb.stamped_vectors(bigint,bigint,integer);
drop function memdb.stamp_of(bigint,halfvec);
drop function memdb.dilution_of(bigint);
drop function memdb.conversation_scores(bigint,bigint[],double precision[],integer,memdb.filter,boolean,text[],text,tstzmultirange,boolean);
drop view memdb.turns;
drop function memdb.topic_history(bigint,text);
drop function memdb.settle_facts(bigint,bigint[]);
drop function memdb.settle_fact(bigint,bigint);
drop function memdb.retire_fact(bigint,bigint);
drop function memdb.as_past(bigint,bigint);
drop trigger history_removed on memdb.facts;
drop index memdb.facts_topic_idx;
drop function memdb.learned_hits(bigint,bigint,text,memdb.query,real[],memdb.filter,bigint[],double precision[],double precision[],double precision,double precision,integer);
drop function memdb.taught_word_scores(bigint,text[],text[],bigint[],double precision);
drop function memdb.scaled(double precision,double precision,double precision,double precision);
drop trigger mend_repaired on memdb.entries;
drop trigger mend_added on memdb.entries;
drop function memdb.mend_lexemes();
drop function memdb.erase_scope(text[]);
drop function memdb.lock_catalog(text[],text,text,boolean);
drop function memdb.entry_lexemes(memdb.collections,text);
drop trigger replaced on memdb.entries;
drop index memdb.collections_scope_idx;
drop function memdb.finish(bigint,text,uuid);
drop function memdb.claim(bigint,integer,double precision,text[],text,jsonb);
drop function memdb.best_child(bigint,bigint,double precision);
drop function memdb.read_nodes(bigint,bigint[]);
drop function memdb.node_fields(bigint,bigint);
drop function memdb.store_vectors(bigint,bigint,bigint[],bytea[],real[],boolean);
drop function memdb.index_entries(bigint,integer,bigint[],tsvector[],smallint[]);
drop function memdb.lock_collection(text,text,boolean);
drop view memdb.catalog;
drop function memdb.lock_key(text,text);
drop function memdb.dilution(integer,integer);
alter table memdb.collections alter analyzer_version drop default, alter analyzer_version set not null;
alter table memdb.collections alter scope drop default, alter scope set not null;

-- For finding one collection. A b-tree could not hold the longest scopes.
create index collections_address_idx on memdb.collections using hash ((scope || array[kind_name, name]));

alter index memdb.collections_address_idx alter 1 set statistics 0;

-- On Citus a collection's id decides its worker. memdb.placed_id is in admin/citus.
create function memdb.new_collection_id(scope text[]) returns bigint language plpgsql as $$
begin
  if memdb.is_distributed() then
    return memdb.placed_id(scope);
  end if;
  return nextval('memdb.collections_id_seq');
end $$;

-- Advisory locks and clients identify a collection by scope, kind and name, and its lexemes depend on its language.
create or replace function memdb.collection_edited() returns trigger language plpgsql as $$
begin
  if (new.id, new.scope, new.kind_name, new.name) <> (old.id, old.scope, old.kind_name, old.name) then
    raise exception 'A collection cannot change its id, scope, kind or name. Export it, and add it to a new one.';
  elsif not exists (select from memdb.reindexing where (collection_id, language, analyzer_version)
                                                     = (old.id, old.language, old.analyzer_version)) then
    raise exception 'A collection cannot change its language or analyzer without its lexemes. Run: memdb reindex';
  end if;
  return new;
end $$;

create trigger edited before update on memdb.collections for each row
  when ((new.id, new.scope, new.kind_name, new.name, new.language, new.analyzer_version)
     <> (old.id, old.scope, old.kind_name, old.name, old.language, old.analyzer_version))
  execute function memdb.collection_edited();

create unique index collections_scope_idx on memdb.collections (memdb.scope_path(scope), kind_name, name);
alter index memdb.collections_scope_idx alter 1 set statistics 0;
alter table memdb.reader_scopes add column role_id oid default 0 not null;

-- The collections that the reporting schema shows to the connection's role. That is read from the setting `role`,
-- because inside memdb_report.search_scope, current_user is the function's owner.
create or replace view memdb.readable_collections as
with reader as (select coalesce(nullif(current_setting('role'), 'none'), session_user) as name),
-- The rows of the reader, and of the roles that it inherits from.
granted as materialized (
  select s.scope, holds, bool_or(holds) over (partition by r.oid) as role_is_known
  from memdb.reader_scopes s join pg_catalog.pg_roles r on r.rolname = s.role or r.oid = s.role_id,
    lateral (select r.rolname = s.role and r.oid = s.role_id) matches(holds), reader
  where pg_has_role(reader.name, r.oid, 'usage')),
-- A limit outweighs a grant of all scopes, also after the limited role was renamed.
visible as materialized (
  select scope from granted where holds
    and (scope <> '{}' or not exists (select from granted where scope <> '{}' and (holds or not role_is_known)))
  union all select '{}' from reader where has_table_privilege(name, 'memdb.collections'::regclass, 'select'))
select id, kind_name as kind, name, scope from memdb.collections c
where exists (select from visible where scope = '{}')
  or exists (select from visible where c.scope[:cardinality(visible.scope)] = visible.scope);

-- What a request over HTTP may present. A secret is 256 random bits, so a plain hash of it cannot be searched.
create table memdb.tokens (
  id text primary key,
  digest bytea not null unique,
  scope text[] collate "C" not null,
  read_only boolean not null,
  created_at timestamptz not null default now()
);

alter table memdb.tokens alter scope set statistics 0;
alter table memdb.entries alter analyzer_version drop default, alter analyzer_version set not null;

-- The id of each key, in order, or null. With it, a statement need not wait for the one that writes the entries.
create function memdb.ids_of_keys(collection bigint, keys text[]) returns bigint[] language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return array(
    select (select id from memdb.entries where (collection_id, key) = (collection, wanted)) from unnest(keys) wanted);
end $$;

-- memdb sets updated_at itself. This does it for plain SQL.
create or replace function memdb.entry_touched() returns trigger language plpgsql as $$
begin
  new.updated_at := statement_timestamp();
  return new;
end $$;

-- The sort key of postings: the entry's length for each occurrence of the lexeme. The lower, the higher its BM25 weight.
-- It leaves out the collection's mean length, which changes with every write, so its order is only close to BM25's.
-- No score is computed from it.
create function memdb.length_per_tf(tf int, length int) returns smallint language sql immutable parallel safe
return least((length + 16) / tf, 32767);

-- Adds entries to the BM25 index (sign 1) or takes them out (sign -1).
-- Its lookups need nested loops, which its caller memdb.entries_changed turns off.
create or replace function memdb.index_words(collection bigint, sign int, ids bigint[], vectors tsvector[], lengths smallint[])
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

create function memdb.length_per_tf_of(posting bigint) returns smallint language sql immutable parallel safe
return memdb.length_per_tf(memdb.tf_of(posting), memdb.length_of(posting));

-- Locks the block of each posting, and returns its place. That is null if another writer holds the block.
-- It relies on the planner settings of its caller.
create or replace function memdb.hold_blocks(collection bigint, terms text[], packed bigint[]) returns tid[] language plpgsql as $$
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
create or replace function memdb.remove_from_blocks(collection bigint, terms text[], packed bigint[]) returns boolean[] language plpgsql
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
create or replace function memdb.remove_packed(collection bigint, terms text[], packed bigint[]) returns void language plpgsql as $$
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
create or replace function memdb.apply_retractions(collection bigint, terms text[], most int) returns void language plpgsql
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

-- Makes the blocks of these lexemes anew, from their blocks and their rows. It also takes in the entries with an id
-- above `after_id`, which must not be in the index yet; `terms` must then have all their lexemes.
create or replace function memdb.pack_lexemes(collection bigint, terms text[], after_id bigint) returns void language plpgsql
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
create or replace function memdb.pack_postings(collection bigint, after text, all_rows boolean) returns text language plpgsql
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

create or replace function memdb.end_load(collection bigint) returns void language plpgsql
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

-- An entry's `lexemes` and `length` are those of its first memdb.analyzed_characters(), because a tsvector holds at most
-- a megabyte. Its later words are those that only the rest of its text has. The text is read in numbered parts, and a
-- word is kept here under the first part that has it, with its count in that part. It has a posting like any other.
-- Every part has a row, so a long entry with none was stored by release 0.2.0 or earlier.
create table memdb.later_lexemes (
  collection_id bigint,
  entry_id bigint,
  part int,
  length smallint not null,  -- the entry's, which is needed to find its postings after it is deleted
  lexemes tsvector not null,
  primary key (collection_id, entry_id, part)
);

alter table memdb.later_lexemes alter collection_id set statistics 0;
alter table memdb.later_lexemes alter entry_id set statistics 0;
alter table memdb.later_lexemes alter lexemes set statistics 0;

-- Whether an analyzer leaves some of this text unread. Normalizing can lengthen a text, as it spells out a ligature.
create function memdb.is_long(body text) returns boolean language sql immutable parallel safe
return case when octet_length(body) <= memdb.analyzed_characters() then false
  when octet_length(body) > 4 * memdb.analyzed_characters() or length(body) > memdb.analyzed_characters() then true
  else length(memdb.normalized(body)) = memdb.analyzed_characters() end;

-- The text in parts that an analyzer reads whole. They are cut at white space, and overlap where there is none.
create function memdb.text_parts(body text) returns setof text language plpgsql immutable parallel safe as $$
declare
  most_bytes constant int := memdb.analyzed_characters() / 2;
  overlap constant int := 2 * memdb.longest_term();
  -- Finding an offset in a text means reading all that is before it. In bytes it does not.
  bytes constant bytea := convert_to(body, 'UTF8');
  start int := 0;
  stop int;
  part text;
  last_word text;
begin
  while start + most_bytes < octet_length(bytes) loop
    stop := start + most_bytes;
    while get_byte(bytes, stop) & 192 = 128 loop  -- inside a character
      stop := stop - 1;
    end loop;
    part := convert_from(substr(bytes, start + 1, stop - start), 'UTF8');
    last_word := regexp_replace(right(part, overlap) collate "C", '^.*\s', '');
    return next case when length(last_word) < overlap then left(part, length(part) - length(last_word)) else part end;
    start := stop - octet_length(last_word);
  end loop;
  return next convert_from(substr(bytes, start + 1), 'UTF8');
end $$;

-- Adds the rows that these entries have in memdb.later_lexemes to the BM25 index (sign 1), or takes them out (sign -1).
create function memdb.index_later_words(collection bigint, sign int, ids bigint[]) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
declare
  batch record;
begin
  for batch in
    select array_agg(entry_id) entry_ids, array_agg(lexemes) vectors, array_agg(length) lengths
    from memdb.later_lexemes where collection_id = collection and entry_id = any (ids) and lexemes <> ''
    group by entry_id, part / 64
  loop
    perform memdb.index_words(collection, sign, batch.entry_ids, batch.vectors, batch.lengths);
    -- That call counted each row as one more entry of the collection. This one takes that back.
    perform memdb.index_words(
      collection, -sign, batch.entry_ids, array_fill(''::tsvector, array[cardinality(batch.entry_ids)]), batch.lengths);
  end loop;
end $$;

-- Stores and indexes the later words of those of these entries that are long, and have none stored.
create function memdb.add_later_words(collection bigint, ids bigint[]) returns void
language plpgsql set enable_seqscan = off set enable_nestloop = on set jit = off as $$
declare
  owner memdb.anchors;
  entry record;
begin
  select * into owner from memdb.anchors where collection_id = collection;
  for entry in
    select id, text, lexemes, length from memdb.entries e
    where collection_id = collection and id = any (ids) and memdb.is_long(text)
    and not exists (select from memdb.later_lexemes l where (l.collection_id, l.entry_id) = (collection, e.id))
  loop
    insert into memdb.later_lexemes (collection_id, entry_id, part, length, lexemes)
    with parts as materialized (
      select 0 n, entry.lexemes words union all
      select n, memdb.entry_lexemes(owner, body) from memdb.text_parts(entry.text) with ordinality p(body, n)
    ), repeated as (
      select n, array_agg(word) known from (
        select n, word, min(n) over (partition by word collate "C") first_part
        from parts, unnest(tsvector_to_array(words)) word) every
      where first_part < n group by n)
    select collection, entry.id, n, entry.length, ts_delete(words, coalesce(known, '{}'))
    from parts full join repeated using (n) where n > 0;
    perform memdb.index_later_words(collection, 1, array[entry.id]);
  end loop;
end $$;

create function memdb.forget_later_words(collection bigint, ids bigint[]) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
begin
  perform memdb.index_later_words(collection, -1, ids);
  delete from memdb.later_lexemes where collection_id = collection and entry_id = any (ids);
end $$;

-- How many vectors a set has in memdb.embeddings, or `most` if it has more.
create function memdb.count_embeddings(collection bigint, vector_set bigint, most int) returns int
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
  return (select count(*) from (
    select from memdb.embeddings where (collection_id, set_id) = (collection, vector_set) limit most) e);
end $$;

-- `numbers` holds the vectors end to end. They go to the set's own table if it has one, unless `deferred`
-- says that there are so many that building a new index afterwards is quicker than growing this one.
-- The vector of a whole text replaces all that its entry had. Its pieces come with it, or later in the transaction.
-- With pieces, the number of entries does not tell whether a set is due for an index. So if it stores any in a set
-- that has no table, it returns memdb.count_embeddings, up to `count_to`. Otherwise it returns 0.
create function memdb.store_vectors(
  collection bigint, vector_set bigint, ids bigint[], hashes bytea[], starts int[], stops int[], piece_counts int[],
  numbers real[], deferred boolean, count_to int)
returns int language plpgsql set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  renewed constant bigint[] := array(select id from unnest(ids, starts) given(id, start) where start < 0);
  own text;
  width int;
  change bigint;
begin
  select table_name, dimensions into strict own, width from memdb.vector_sets
  where (collection_id, id) = (collection, vector_set);
  if own is not null and deferred then
    deferred := not memdb.vectors_published();
  end if;
  if own is null or deferred then
    delete from memdb.embeddings
    where (collection_id, set_id) = (collection, vector_set) and entry_id = any (renewed) and piece_start >= 0;
    insert into memdb.embeddings as e (collection_id, set_id, entry_id, text_hash, piece_start, piece_stop, pieces, embedding)
    -- PL/pgSQL would copy all of its array for each slice; the subquery copies it once.
    select collection, vector_set, id, hash, start, stop, piece_count,
      memdb.as_vector((select numbers[:])[(n - 1) * width + 1 : n * width])
    from unnest(ids, hashes, starts, stops, piece_counts) with ordinality given(id, hash, start, stop, piece_count, n)
    on conflict (collection_id, set_id, entry_id, piece_start) do update
    set text_hash = excluded.text_hash, piece_stop = excluded.piece_stop, pieces = excluded.pieces, embedding = excluded.embedding;
    if own is not null then
      perform memdb.delete_own_vectors(collection, vector_set, own, renewed);
    elsif count_to > 0 and 1 < any (piece_counts) then
      return memdb.count_embeddings(collection, vector_set, count_to);
    end if;
  else
    -- Rows that stay the same are left alone, since each write of one is an insert into the graph.
    execute format($sql$
      with obsolete as (
        delete from memdb.%1$I where entry_id = any ($9) and piece_start >= 0
        and (entry_id, piece_start) not in (select * from unnest($2, $6)) returning 1
      ), written as (
      insert into memdb.%1$I as e (collection_id, entry_id, text_hash, piece_start, piece_stop, pieces, embedding)
      select $1, id, hash, start, stop, piece_count, memdb.as_vector((select $4[:])[(n - 1) * $5 + 1 : n * $5])
      from unnest($2, $3, $6, $7, $8) with ordinality given(id, hash, start, stop, piece_count, n)
      on conflict (entry_id, piece_start) do update
      set text_hash = excluded.text_hash, piece_stop = excluded.piece_stop, pieces = excluded.pieces, embedding = excluded.embedding
      where (e.text_hash, e.piece_stop, e.pieces) <> (excluded.text_hash, excluded.piece_stop, excluded.pieces)
        or not memdb.same_vector(e.embedding, excluded.embedding)
      returning memdb.stamp_of(e.entry_id, e.piece_start, e.embedding) stamp)
      select case when not exists (select from memdb.%1$I where entry_id = any ($9)) then bit_xor(stamp)
        when count(*) > 0 or exists (select from obsolete) then memdb.random_stamp() end from written$sql$, own)
    into change using collection, ids, hashes, numbers, width, starts, stops, piece_counts, renewed;
    if change is not null then
      perform memdb.change_stamp(collection, vector_set, change);
    end if;
    delete from memdb.embeddings where (collection_id, set_id) = (collection, vector_set) and entry_id = any (renewed);
  end if;
  return 0;
end $$;

-- The text of a query for all vectors of a set, wherever they are.
create or replace function memdb.vectors_query(v memdb.vector_sets) returns text language sql stable
return format('select entry_id, text_hash, embedding, piece_start, piece_stop, pieces from memdb.embeddings '
              'where (collection_id, set_id) = (%s, %s)', v.collection_id, v.id)
  || case when v.table_name is null then '' else format(
     ' union all select entry_id, text_hash, embedding, piece_start, piece_stop, pieces from memdb.%I', v.table_name) end;

-- Which of these entries have a vector for their present text.
create or replace function memdb.embedded_entries(collection bigint, vector_set bigint, ids bigint[]) returns setof bigint
language plpgsql stable set enable_seqscan = off set jit = off as $$
declare
  stored memdb.vector_sets;
begin
  select * into stored from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if not found then
    return;
  end if;
  return query execute format($sql$
    select given.id from unnest($2) given(id),
      lateral (select text_hash from memdb.entries where (collection_id, id) = ($1, given.id) offset 0) e,
      lateral (select from (%s) v where (v.entry_id, v.piece_start, v.text_hash) = (given.id, -1, e.text_hash) limit 1) v$sql$,
    memdb.vectors_query(stored))
  using collection, ids;
end $$;

-- Up to `most` entries that are not blank and have no vector in the set for their present text.
create or replace function memdb.unembedded_entries(collection bigint, vector_set bigint, most int) returns bigint[]
language plpgsql stable set enable_nestloop = off set jit = off as $$
declare
  stored memdb.vector_sets;
  ids bigint[] := '{}';
begin
  select * into stored from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if found then
    execute format($sql$
      select array(select id from (
        select id, text from memdb.entries e where collection_id = $1
        and not exists (select from (%s) v where (v.entry_id, v.piece_start, v.text_hash) = (e.id, -1, e.text_hash)) offset 0) e
      where text ~ '[^ \t\r\n]' limit $2)$sql$, memdb.vectors_query(stored))
    into ids using collection, most;
  end if;
  return ids;
end $$;

create function memdb.stamp_of(entry_id bigint, piece_start int, v halfvec) returns bigint language sql immutable parallel safe
return hash_array_extended(array[memdb.vector_bytes(v)], hashint8extended(entry_id, piece_start));

create or replace function memdb.embeddings_changed() returns trigger language plpgsql set jit = off as $$
declare
  part record;
begin
  for part in
    select collection_id, set_id, bit_xor(memdb.stamp_of(entry_id, piece_start, embedding)) filter (where tg_op = 'INSERT') change
    from changed_rows group by 1, 2
  loop
    perform memdb.change_stamp(part.collection_id, part.set_id, coalesce(part.change, memdb.random_stamp()));
  end loop;
  return null;
end $$;

create function memdb.delete_own_vectors(collection bigint, vector_set bigint, own text, ids bigint[]) returns void
language plpgsql as $$
declare
  deleted bigint;
begin
  execute format('delete from memdb.%I where entry_id = any ($1)', own) using ids;
  get diagnostics deleted = row_count;
  if deleted > 0 then
    perform memdb.change_stamp(collection, vector_set, memdb.random_stamp());
  end if;
end $$;

-- How many vectors a set has, or `most` if it has more.
create function memdb.count_vectors(collection bigint, vector_set bigint, most int) returns int language plpgsql stable
set enable_seqscan = off set jit = off set max_parallel_workers_per_gather = 0 as $$
declare
  stored memdb.vector_sets;
  counted int := 0;
begin
  select * into stored from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if found then
    execute format('select count(*) from (select from (%s) v limit $1) v', memdb.vectors_query(stored)) into counted using most;
  end if;
  return counted;
end $$;

-- For a client to copy: the set's stamp and its highest id, and about `most` vectors, end to end, with the entry of each.
-- They are all the vectors of the entries that follow the id `after`.
create function memdb.stamped_vectors(collection bigint, vector_set bigint, after bigint, most int)
returns table (stamp bigint, through bigint, ids bytea, vectors bytea) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off set max_parallel_workers_per_gather = 0 as $$
declare
  stored memdb.vector_sets;
begin
  select coalesce(bit_xor(s.stamp), 0) into stamp from memdb.stamps s where (collection_id, set_id) = (collection, vector_set);
  select * into stored from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if found then
    execute format($sql$
      select (select max(entry_id) from (%1$s) v), string_agg(int8send(entry_id), ''), string_agg(memdb.vector_bytes(embedding), '')
      from (select entry_id, embedding from (%1$s) v where entry_id > $1 order by entry_id fetch first ($2) rows with ties) e$sql$,
      memdb.vectors_query(stored))
    into through, ids, vectors using after, most;
  end if;
  return next;
end $$;

-- A client has found `ids` nearest in a copy that has this stamp, and whose highest id is `through`. If the set has only
-- gained higher ids since, this returns them and `ids`, and so all that can be nearest. Otherwise it returns null.
-- A new id comes once for each of its vectors, which tells the client how many its copy lacks.
create or replace function memdb.shortlist(collection bigint, vector_set bigint, copied_stamp bigint, through bigint, ids bigint[])
returns bigint[] language plpgsql stable strict
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  -- With more new vectors than this, the copy counts as stale.
  most constant int := 5000;
  unexplained bigint := copied_stamp # (
    select coalesce(bit_xor(stamp), 0) from memdb.stamps where (collection_id, set_id) = (collection, vector_set));
  own text;
begin
  if unexplained <> 0 then
    select ids || array_agg(entry_id), unexplained # coalesce(bit_xor(memdb.stamp_of(entry_id, piece_start, embedding)), 0)
    into ids, unexplained from (
      select * from memdb.embeddings where (collection_id, set_id) = (collection, vector_set) and entry_id > through limit most) e;
    own := (select table_name from memdb.vector_sets where (collection_id, id) = (collection, vector_set));
  end if;
  if unexplained <> 0 and own is not null then
    execute format($sql$
      select $1 || array_agg(entry_id), $2 # coalesce(bit_xor(memdb.stamp_of(entry_id, piece_start, embedding)), 0)
      from (select * from memdb.%I where entry_id > $3 order by entry_id limit $4) e$sql$, own)
    into ids, unexplained using ids, unexplained, through, most;
  end if;
  return case when unexplained = 0 then ids end;
end $$;

-- Whether a set would be searched faster or better after memdb.index_vectors.
create or replace function memdb.needs_index(v memdb.vector_sets, from_rows int) returns boolean language plpgsql stable as $$
declare
  own constant regclass := to_regclass('memdb.' || quote_ident(v.table_name));
  waiting constant int := memdb.count_embeddings(v.collection_id, v.id, from_rows);
  indexed bigint;
  bytes bigint;
begin
  if own is null then
    return waiting >= from_rows and v.dimensions <= 4000;  -- the most that HNSW takes
  end if;
  execute format('select count(*), pg_relation_size(''memdb.%1$I'') from memdb.%1$I', v.table_name) into indexed, bytes;
  return waiting > 0
    or memdb.hnsw_is_valid(v.collection_id, v.table_name) is not true
    -- A table far larger than its live rows means a graph full of dead ones. Wide rows leave gaps in any page.
    or bytes > 1.25 * 8192 * ceil(indexed / greatest(1, floor(8168.0 / (2 * v.dimensions + 92))))
    -- Only a build can measure the effort.
    or indexed > 4 * greatest(10000, (select measured_rows from memdb.vector_tables
                                      where (collection_id, table_name) = (v.collection_id, v.table_name)))
    or memdb.has_new_crowds(v);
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
    text_hash bytea not null, embedding %s.halfvec(%s) not null, piece_start int not null default -1,
    piece_stop int not null default -1, pieces int not null default 1) with (toast_tuple_target = 8160)',
    own, pgvector, v.dimensions);
  execute format('alter table memdb.%I alter embedding set statistics 0', own);
  if memdb.is_distributed() then
    perform memdb.distribute_table(format('memdb.%I', own)::regclass);
  end if;
  copied := memdb.copy_vectors(v, own, held_out);
  execute format('alter table memdb.%I add primary key (entry_id, piece_start)', own);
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

-- Repeats in the table `own` what has been written to the set since it was copied.
create or replace function memdb.catch_up_vector_table(v memdb.vector_sets, own text) returns void language plpgsql as $$
begin
  execute format($sql$
    delete from memdb.%I copy where not exists (
      select from (%s) v where (v.entry_id, v.piece_start, v.piece_stop, v.pieces, v.text_hash)
        = (copy.entry_id, copy.piece_start, copy.piece_stop, copy.pieces, copy.text_hash)
      and memdb.same_vector(v.embedding, copy.embedding))$sql$, own, memdb.vectors_query(v));
  execute format($sql$
    insert into memdb.%1$I select $1, * from (%2$s) v
    where not exists (select from memdb.%1$I copy
                      where (copy.entry_id, copy.piece_start) = (v.entry_id, v.piece_start))$sql$, own, memdb.vectors_query(v))
  using v.collection_id;
end $$;

-- Builds a set's table if it needs one, then locks writers out, catches up and switches. Returns whether it switched.
-- If an open transaction holds the collection, the table is kept for a later call. `wait` says that the caller asked
-- for the index. Call it in a transaction of its own, whose settings it changes; a failure leaves nothing behind.
create or replace function memdb.index_vectors(collection bigint, vector_set bigint, from_rows int, wait boolean) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp set jit = off set enable_nestloop = off
set datestyle = iso /* Citus sends `tried` as text */ as $$
declare
  builder constant bigint := hashtextextended('memdb index ' || vector_set, 0);
  writers constant bigint := (select memdb.lock_key(scope, kind_name, name) from memdb.collections where id = collection);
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

-- How far a graph must be walked depends on its vectors, so each is measured when it is built.

-- Up to 100 entries of a set, and at most one in a hundred, to serve as queries. They are left out of the graph until
-- it is measured, since a vector that is in it leads straight to its own neighbours. None has many pieces, because
-- inserting those afterwards is slow.
create or replace function memdb.sample_vectors(v memdb.vector_sets) returns bigint[] language plpgsql stable as $$
declare
  sample bigint[];
begin
  execute format('select array(select entry_id from (%1$s) v where piece_start < 0 and pieces <= 100 order by hashint8(entry_id)
    limit (select least(100, count(*) / 100) from (%1$s) v where piece_start < 0))', memdb.vectors_query(v)) into sample;
  return sample;
end $$;

-- The ef_search, from 100 to 1,000, at which the graph of `own` gives 97% of the ten nearest to the sample's vectors.
create or replace function memdb.measure_effort(v memdb.vector_sets, own text, crowds bytea[], sample bigint[]) returns int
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
    select array_agg(row($1, $2, entry_id, text_hash, embedding, piece_start, piece_stop, pieces)::memdb.embeddings),
      array_agg(tenth)
    from (select * from (%s) v where entry_id = any ($3) order by hashint8(entry_id + piece_start) limit 100) q, lateral (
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
      from unnest($1) with ordinality q(collection_id, set_id, entry_id, text_hash, query, start, stop, piece_count, n), lateral (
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
      perform memdb.delete_own_vectors(collection, v.id, v.table_name, ids);
    end if;
  end loop;
end $$;

-- Triggers keep the index right whoever writes, plain SQL included.
-- Slices of at most 4,096 rows and about a million tokens bound the arrays' size.
-- `large` are the entries that have enough bytes to have later words.
create or replace function memdb.entries_changed() returns trigger language plpgsql set jit = off set enable_nestloop = off as $$
declare
  part record;
begin
  if tg_op = 'INSERT' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths,
        array_agg(id) filter (where bytes > memdb.analyzed_characters()) large
      from (select collection_id, id, lexemes, length, octet_length(text) bytes,
              sum(greatest(length, 256)) over so_far / 1048576 slice
            from new_rows window so_far as (rows unbounded preceding)) e
      group by collection_id, slice
    loop
      perform memdb.index_words(part.collection_id, 1, part.ids, part.vectors, part.lengths);
      if part.large is not null then
        perform memdb.add_later_words(part.collection_id, part.large);
      end if;
    end loop;
  elsif tg_op = 'DELETE' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths,
        array_agg(id) filter (where bytes > memdb.analyzed_characters()) large
      from (select collection_id, id, lexemes, length, octet_length(text) bytes,
              sum(greatest(length, 256)) over so_far / 1048576 slice
            from old_rows where collection_id in (select collection_id from memdb.anchors)
            window so_far as (rows unbounded preceding)) e
      group by collection_id, slice
    loop
      perform memdb.forget_entries(part.collection_id, part.ids, part.vectors, part.lengths);
      if part.large is not null then
        perform memdb.forget_later_words(part.collection_id, part.large);
      end if;
    end loop;
  else
    for part in
      select collection_id, array_agg(id) ids, array_agg(old_lexemes) old_vectors, array_agg(old_length) old_lengths,
        array_agg(lexemes) vectors, array_agg(length) lengths, new_text,
        array_agg(id) filter (where bytes > memdb.analyzed_characters()) large
      from (select collection_id, id, o.lexemes old_lexemes, o.length old_length, n.lexemes, n.length,
              greatest(octet_length(o.text), octet_length(n.text)) bytes,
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
      if part.large is not null then
        perform memdb.forget_later_words(part.collection_id, part.large);
        perform memdb.add_later_words(part.collection_id, part.large);
      end if;
    end loop;
  end if;
  return null;
end $$;

create or replace function memdb.entries_truncated() returns trigger language plpgsql as $$
begin
  delete from memdb.postings;
  delete from memdb.posting_blocks;
  delete from memdb.counts;
  delete from memdb.later_lexemes;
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
    delete from memdb.later_lexemes where collection_id = old.collection_id;
  else
    delete from memdb.embeddings where (collection_id, set_id) = (old.collection_id, old.id);
    delete from memdb.stamps where (collection_id, set_id) = (old.collection_id, old.id);
  end if;
  return null;
end $$;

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

-- A record is an entry and a row in its kind's table: deleting the row deletes the entry. The argument is the kind.
create or replace function memdb.records_removed() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
declare
  part record;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.entries
    where collection_id = any (array(select id from memdb.collections where kind_name = tg_argv[0]));
  else
    for part in select collection_id, array_agg(entry_id) ids from old_rows group by 1 loop
      delete from memdb.entries where collection_id = part.collection_id and id = any (part.ids);
    end loop;
  end if;
  return null;
end $$;

-- The exact BM25 score of each of these entries.
create or replace function memdb.keyword_scores(collection bigint, query memdb.query, ids bigint[])
returns table (entry_id bigint, key text, score float8) language plpgsql stable rows 100
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  terms constant text[] := query.terms;
  weight_of constant jsonb := query.weight_of;
  mean_length constant float8 := query.mean_length;
begin
  return query
  select e.id, e.key, (
    select coalesce(sum((weight_of -> lexeme)::float8 * memdb.saturation(cardinality(positions), e.length, mean_length)), 0)
    from unnest(ts_filter(setweight(e.lexemes, 'A', (select terms[:])), '{a}')))
    + case when octet_length(e.text) > memdb.analyzed_characters() then (
      select coalesce(sum((weight_of -> lexeme)::float8 * memdb.saturation(cardinality(positions), e.length, mean_length)), 0)
      from memdb.later_lexemes l, unnest(ts_filter(setweight(l.lexemes, 'A', (select terms[:])), '{a}'))
      where (l.collection_id, l.entry_id) = (collection, e.id)) else 0 end
  from (select distinct unnest(ids) id) wanted,
    lateral (select * from memdb.entries where (collection_id, id) = (collection, wanted.id) offset 0) e;
end $$;

-- The ids of the entries that `query` gives. `favour` is a keyword query: unless it has too many terms, the ids are
-- sorted by a rough BM25 score for it, which is cheap here because the filter has already read each row.
create or replace function memdb.passing(collection bigint, query text, arguments jsonb, ids bigint[] = null, favour memdb.query = null)
returns bigint[] language plpgsql stable set enable_seqscan = off set enable_sort = on set jit = off
set max_parallel_workers_per_gather = 0 as $$
declare
  tests tsquery[];
  ordering text;
  passed bigint[];
begin
  if cardinality(favour.terms) <= memdb.rough_score_terms() then
    select array_agg(array_to_tsvector(array[term])::text::tsquery order by n),
      'order by ' || string_agg(format(
        'case when lexemes @@ $4[%1$s] then %2$L / (1 + ($5 + $6 * length) / memdb.rough_count(lexemes, $4[%1$s])) else 0 end',
        n, weight), ' + ' order by n)
      -- A long entry that has any of the terms among its later words counts as having the weightiest once.
      || format(' + case when id in (select l.entry_id from memdb.later_lexemes l where l.collection_id = $2
                   and l.lexemes @@ any ($4)) then %L / (1 + $5 + $6 * length) else 0 end desc, id', max(weight))
    into tests, ordering
    from unnest(favour.terms, favour.weights) with ordinality q(term, weight, n);
  end if;
  execute format('select array(select id from (%s) e %s)', query, ordering)
  into passed using arguments, collection, ids, tests, memdb.bm25_base(), memdb.bm25_slope() / favour.mean_length;
  return passed;
end $$;

-- The entries that score highest on at most `budget` postings, best first. Rare terms are read whole, and common
-- ones from their best posting on, in their blocks and in their rows.
-- Where all postings fit the budget, the order is exact. It leaves out those that cannot be among the `wanted` best.
create or replace function memdb.best_by_postings(collection bigint, query memdb.query, budget float8, most int, wanted int)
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
                     order by length_per_tf, first) blocks) packed
         where not may_have_retractions or posting not in (
           select memdb.packed(tf, length, entry_id) from memdb.postings
           where collection_id = collection and lexeme = term collate "C" and length_per_tf < 0)
         limit quota)
        union all (
          select entry_id, weight * memdb.saturation(tf, length, mean_length) from memdb.postings
          where collection_id = collection and lexeme = term collate "C" and length_per_tf > 0
          order by length_per_tf, tf, length, entry_id limit quota)) p
      group by entry_id order by score desc, entry_id limit most + ties)
    select entry_id from best
    where score + unread >= coalesce((select score from best order by score desc offset wanted - 1 limit 1), 0)
    order by score desc fetch first (most) rows with ties);
end $$;

-- For each of these entries that has a vector, the cosine similarity of its whole text.
create function memdb.whole_scores(collection bigint, vector_set bigint, numbers real[], ids bigint[])
returns table (entry_id bigint, score float8) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off
set max_parallel_workers_per_gather = 0 as $$
declare
  query constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  own constant text := (select table_name from memdb.vector_sets where (collection_id, id) = (collection, vector_set));
begin
  return query select e.entry_id, 1 - memdb.distance(e.embedding, query) from memdb.embeddings e
  where (e.collection_id, e.set_id) = (collection, vector_set) and e.entry_id = any (ids) and e.piece_start = -1;
  if own is not null then
    -- The subquery spares the planner an estimate for each id.
    return query execute format('select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I
      where entry_id = any ((select $2)::bigint[]) and piece_start = -1', own) using query, ids;
  end if;
end $$;

-- A vector that is near a query. `pieces` is how many its entry has.
create type memdb.near_vector as (entry_id bigint, score float8, pieces int);

create function memdb.count_entries(vectors memdb.near_vector[]) returns bigint language plpgsql immutable parallel safe as $$
begin
  return (select count(distinct entry_id) from unnest(vectors));
end $$;

-- The nearest vector of each of at least the `most` nearest entries of a set, among others and in no order: exactly from
-- embeddings, by HNSW from its own table. An entry may be returned more than once.
-- `effort` is the ef_search for a graph that needs no more than the usual 100.
create function memdb.nearest(collection bigint, vector_set bigint, numbers real[], most int, effort int)
returns table (entry_id bigint, score float8, pieces int) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set enable_hashagg = off
set plan_cache_mode = force_generic_plan set jit = off set max_parallel_workers_per_gather = 0 as $$
declare
  query constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  own text;
  crowds bytea[];
  crowd record;
  members memdb.near_vector[];
  stretch float8;
  uncrowded text;
  walk text;
  near memdb.near_vector[];
  reach int := most;
  entries bigint := 0;
  callers_effort text;
  callers_scan text;
  ignored text;
begin
  -- Entries that tie at the cut are kept, up to a point, so that their keys decide and not the order of adding.
  return query
  select best.entry_id, 1 - distance, best.pieces from (
    select e.entry_id, min(memdb.distance(e.embedding, query)) distance, min(e.pieces) pieces from memdb.embeddings e
    where (e.collection_id, e.set_id) = (collection, vector_set) group by 1 order by 2, 1 limit most + 200) best
  order by distance fetch first (most) rows with ties;
  -- A graph that has grown since it was measured needs a longer walk for the same recall.
  select v.table_name, t.crowds, coalesce(t.effort, 100) / 100::float8 * greatest(1, (
    select sum(c.entries) from memdb.counts c where collection_id = collection and lexeme = '')::float8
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
    for crowd in execute format($sql$
      select hash, (select memdb.distance(embedding, $1) from memdb.%I
                    where %s and memdb.vector_hash(embedding) = hash limit 1) distance
      from unnest($2) hash order by 2$sql$, own, memdb.in_crowd(crowds)) using query, crowds
    loop
      execute format($sql$
        select array(select distinct on (entry_id) row(entry_id, 1 - $1, pieces)::memdb.near_vector from memdb.%I
                     where %s and memdb.vector_hash(embedding) = $2 order by entry_id limit $3)$sql$,
        own, memdb.in_crowd(crowds))
      into members using crowd.distance, crowd.hash, most;
      near := near || members;
      exit when memdb.count_entries(near) >= most;
    end loop;
    return query select * from unnest(near);
  end if;
  walk := format('select array(select row(entry_id, 1 - distance, pieces)::memdb.near_vector from (
    select entry_id, memdb.distance(embedding, $1) distance, pieces from memdb.%I %s order by 2 limit $2) walked)',
    own, uncrowded);
  -- These two are set and put back by hand. With a SET clause for them, only a superuser could restore this function.
  callers_effort := current_setting('hnsw.ef_search');
  callers_scan := current_setting('hnsw.iterative_scan');
  if callers_scan <> 'off' then
    ignored := set_config('hnsw.iterative_scan', 'off', true);
  end if;
  -- Resetting ef_search tells what the server, database, role or connection asks for, which counts if it is more.
  effort := least(1000, greatest(effort * stretch, set_config('hnsw.ef_search', null, true)::int));
  ignored := set_config('hnsw.ef_search', effort::text, true);
  -- A walk that can be resumed keeps every vector that it rejects, which takes an eighth longer.
  if most < 1000 then
    execute walk into near using query, most;
    entries := memdb.count_entries(near);
  end if;
  while entries < most loop
    -- Where an entry came with several of its pieces, more vectors are needed.
    if entries > 0 and entries < cardinality(near) then
      reach := least(2.0 * most * cardinality(near) / entries, 16 * reach);
    end if;
    perform set_config('hnsw.iterative_scan', 'relaxed_order', true),
      set_config('hnsw.ef_search', least(1000, greatest(effort, reach))::text, true);
    execute walk into near using query, reach;
    entries := memdb.count_entries(near);
    exit when cardinality(near) < reach;
  end loop;
  ignored := set_config('hnsw.ef_search', callers_effort, true);
  ignored := set_config('hnsw.iterative_scan', callers_scan, true);
  if entries >= most then
    return query select * from unnest(near);
  else
    -- A graph with many dead or equal vectors can come up short; then nothing but reading them all will do.
    return query execute format('select entry_id, 1 - min(memdb.distance(embedding, $1)), min(pieces) from memdb.%I
      group by 1 order by 2 desc, 1 limit $2', own) using query, most;
  end if;
end $$;

-- The memdb.vector_scores of the `wanted` entries most similar to a vector, and of any that tie with the last.
-- A memdb.shortlist has every entry whose score is `complete_from` or more. If enough of those pass, no others are read.
create function memdb.vector_hits(
  collection bigint, vector_set bigint, numbers real[], wanted int, effort int, filter memdb.filter,
  shortlist bigint[] = null, complete_from float8 = null)
returns table (entry_id bigint, score float8, whole float8, piece_start int, piece_stop int, pieces int)
language plpgsql stable rows 100 set jit = off as $$
declare
  ids bigint[] := filter.ids;
  reach int;
  near bigint[];
begin
  if shortlist is not null and ids is null then
    if filter.every is not null then
      shortlist := memdb.passing(collection, filter.among, filter.arguments, shortlist);
    end if;
    return query
    with best as materialized (
      select * from memdb.vector_scores(collection, vector_set, numbers, shortlist) s
      order by s.score desc fetch first (wanted) rows with ties)
    select * from best where (select count(*) from best b where b.score >= complete_from) >= wanted;
    if found then
      return;
    end if;
  end if;
  if filter.every is null then
    -- Only a text of several pieces is read again.
    return query
    with best as materialized (
      select n.entry_id, max(n.score) score, max(n.pieces) pieces
      from memdb.nearest(collection, vector_set, numbers, wanted, effort) n
      group by 1 order by 2 desc fetch first (wanted) rows with ties)
    select b.entry_id, b.score, b.score, null::int, null::int, 1 from best b where b.pieces = 1
    union all
    select * from memdb.vector_scores(collection, vector_set, numbers, array(select b.entry_id from best b where b.pieces > 1))
    where exists (select from best b where b.pieces > 1)
    order by 2 desc;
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
        select n.entry_id from memdb.nearest(collection, vector_set, numbers, reach, greatest(160, reach + 40)) n
        group by 1 order by max(n.score) desc fetch first (reach) rows with ties);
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

-- Kept queries say what a text answers, so they do not outlive it. The counts are the key's, and stay.
create function memdb.drop_queries_of_old_text() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
begin
  delete from memdb.kept_queries where (collection_id, entry_id) = (new.collection_id, new.id);
  if found then
    perform memdb.sum_up_queries(new.collection_id, array[new.id]);
  end if;
  return null;
end $$;

create trigger text_replaced after update of text on memdb.entries for each row
  when (new.text <> old.text) execute function memdb.drop_queries_of_old_text();

create function memdb.lock_key(scope text[], kind text, name text) returns bigint language sql immutable parallel safe
return hash_array_extended(scope || array[kind, name], 0);

-- Every write shares this lock on its scope and on each above it but the root. Erasing a scope takes it exclusively.
create or replace function memdb.scope_lock_key(scope text[]) returns bigint language sql immutable parallel safe
return hash_array_extended(scope, 1);

-- The scopes that were erased in the last week, each by a hash and never by its name, and when that was committed.
create table memdb.erasures (scope_key bigint primary key, erased_at timestamptz not null);

alter table memdb.erasures alter scope_key set statistics 0;

-- The locks that every write starts with. It is a function so that its reads have a snapshot from after the wait.
-- `erased` says that the scope, or one above it, was erased in the `call_seconds` since the writing call began.
create function memdb.lock_catalog(of_scope text[], of_kind text, of_name text, exclusive boolean, call_seconds float8)
returns table (erased boolean, catalog memdb.scoped_catalog) language plpgsql set enable_seqscan = off set jit = off as $$
declare
  address constant text[] := of_scope || array[of_kind, of_name];
  scope_keys bigint[] := '{}';
  locked bigint;
begin
  for depth in 1 .. cardinality(of_scope) loop
    scope_keys[depth] := memdb.scope_lock_key(of_scope[:depth]);
    perform pg_advisory_xact_lock_shared(scope_keys[depth]);
  end loop;
  if exclusive then
    perform pg_advisory_xact_lock(memdb.lock_key(of_scope, of_kind, of_name));
  else
    perform pg_advisory_xact_lock_shared(memdb.lock_key(of_scope, of_kind, of_name));
  end if;
  if current_setting('transaction_isolation') <> 'read committed' then
    -- Fails if the vectors have moved since the snapshot, which would otherwise send new ones to the old place.
    select c.id into locked from memdb.collections c where c.scope || array[c.kind_name, c.name] = address for share;
    if found then
      perform from memdb.vector_sets where collection_id = locked for share;
    elsif of_scope <> '{}' then
      -- The snapshot would hide a later erasure, but an insert that meets its row fails. This one is always undone.
      begin
        insert into memdb.erasures select unnest(scope_keys), now() on conflict do nothing;
        raise exception 'undo';
      exception when raise_exception then
        null;
      end;
    end if;
  end if;
  -- The upper bound passes over a row from before the clock was set back.
  erased := of_scope <> '{}' and exists (
    select from memdb.erasures where scope_key = any (scope_keys)
    and erased_at between statement_timestamp() - call_seconds * interval '1 second' and clock_timestamp());
  select * into catalog from memdb.scoped_catalog c where c.scope || array[c.kind_name, c.name] = address;
  return next;
end $$;

-- The BM25 score of a query's words in each record's kept queries, with no allowance for their number.
create function memdb.taught_word_scores(collection bigint, body text)
returns table (entry_id bigint, score float8) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
#variable_conflict use_column
declare
  -- A word that so many records were taught says little, and reading them all would be slow.
  common constant int := 128;
  records constant float8 := (select sum(entries) from memdb.counts where collection_id = collection and lexeme = '');
  words constant bigint[] := memdb.word_ids(collection, memdb.query_lexemes(collection, body));
begin
  return query
  select entry_id, sum(ln((records + 1) / (0.5::float8 + least(records, cardinality(ids)))) * memdb.saturation(tf, 1, 1))
  from unnest(words) id, lateral (
    select array_agg(entry_id) ids, array_agg(queries) tfs
    from (select collection_id, entry_id, queries from memdb.taught_words
          where word between id and id order by word limit common) w  -- the order forces the right index
    where collection_id = collection having count(*) between 1 and common - 1) held,
    lateral (select unnest(ids) entry_id, unnest(tfs) tf) posting
  group by entry_id;
end $$;

-- The `most` records whose kept queries match best by their words, and as many by their mean vector.
create function memdb.best_taught(
  collection bigint, vector_set bigint, body text, numbers real[], filter memdb.filter, most int)
returns bigint[] language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  -- Vectors are compared for this many of the records taught last, which bounds the scan. Words are for all.
  scanned constant int := 4096;
  vector constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  worded bigint[] := array(select entry_id from memdb.taught_word_scores(collection, body) order by score desc, entry_id);
  near bigint[] := array(
    select entry_id from (select entry_id, memdb.distance(mean, vector) distance from memdb.feedback
                          where (collection_id, set_id) = (collection, vector_set) and vector is not null
                          order by taught_at desc limit scanned) latest
    order by distance, entry_id limit case when filter.every is null then most end);
begin
  if filter.every is not null then
    worded := memdb.passing(collection, filter.among, filter.arguments, worded);
    near := memdb.passing(collection, filter.among, filter.arguments, near);
  end if;
  return worded[:most] || near[:most];
end $$;

-- A row for each of these entries that has had feedback. `mean_cosine` and `taught_words` compare the query with all its
-- kept queries together. `nearest_query` is the cosine of the nearest, and `shared_words` the highest share of words in
-- common; those two are measured only where one of the first two is among the best.
create function memdb.feedback_measures(collection bigint, vector_set bigint, body text, numbers real[], ids bigint[])
returns table (entry_id bigint, helped bigint, failed bigint, queries int, mean_cosine float8, taught_words float8,
  nearest_query float8, shared_words float8) language plpgsql stable rows 100
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
#variable_conflict use_column
declare
  best constant int := 20;
  vector constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  asked constant bigint[] := memdb.word_ids(collection, memdb.query_lexemes(collection, body));
begin
  return query
  select entry_id, helped, failed, queries, cosine, score, nearest, shared from (
    select *, row_number() over (order by cosine desc nulls last, entry_id) by_meaning,
      row_number() over (order by score desc nulls last, entry_id) by_words
    from (select f.* from unnest(ids) id, lateral (
            select entry_id, helped, failed, queries,
              case when set_id = vector_set then nullif(1 - memdb.distance(mean, vector), 'NaN') end cosine
            from memdb.feedback where (collection_id, entry_id) = (collection, id) offset 0) f) used
      left join memdb.taught_word_scores(collection, body) using (entry_id)) ranked,
    lateral (
      select max(1 - memdb.distance(embedding, vector)) filter (where set_id = vector_set) nearest,
        max(both_hold::float8 / nullif(cardinality(words) + cardinality(asked) - both_hold, 0)) shared
      from memdb.kept_queries q, lateral (
        select count(*) both_hold from unnest(words) word where by_words <= best and word = any (asked) offset 0) counted
      where queries > 0 and least(by_meaning, by_words) <= best and (collection_id, q.entry_id) = (collection, ranked.entry_id)) kept;
end $$;

-- Until an erase is committed, others still read the scope's records. So it counts from the commit.
create function memdb.erasure_committed() returns trigger language plpgsql as $$
begin
  update memdb.erasures set erased_at = clock_timestamp() where scope_key = new.scope_key;
  return null;
end $$;

CREATE CONSTRAINT TRIGGER committed AFTER INSERT ON memdb.erasures DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION memdb.erasure_committed();

-- An erasure matters only to the calls that were running, and none waits a week between two writes.
create function memdb.forget_old_erasures() returns void language sql as $$
  delete from memdb.erasures where scope_key in (
    select scope_key from memdb.erasures where erased_at < now() - interval '7 days' for update skip locked)
$$;

-- Removes a scope's collections and those below it, and returns how many records they had.
create function memdb.erase(scope text[]) returns bigint language plpgsql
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
  -- A token holds its scope's names, and would reach whoever has those names next.
  delete from memdb.tokens t where t.scope[:cardinality(erase.scope)] = erase.scope;
  perform memdb.purge_idle_vectors(doomed);
  perform memdb.forget_old_erasures();
  delete from memdb.erasures where scope_key = memdb.scope_lock_key(scope);
  insert into memdb.erasures values (memdb.scope_lock_key(scope), clock_timestamp());
  return records;
end $$;

alter table memdb.experiences add column reflected boolean default false not null;

create index experiences_unread_idx on memdb.experiences (collection_id, entry_id)
  where not reflected and exp_type <> 'insight';

create index experiences_lessons_idx on memdb.experiences (collection_id) where exp_type = 'insight';

create function memdb.has_lessons(collection bigint) returns boolean language plpgsql stable
set enable_seqscan = off set jit = off as $$
begin
  return exists (select from memdb.experiences where collection_id = collection and exp_type = 'insight');
end $$;

-- An outcome is often known only later, and may teach something else than what `reflect` read.
create function memdb.outcome_changed() returns trigger language plpgsql as $$
begin
  new.reflected := false;
  return new;
end $$;

create trigger outcome_changed before update on memdb.experiences for each row
  when (old.reflected and (new.resp <> old.resp or new.exp_type <> old.exp_type or new.score is distinct from old.score))
  execute function memdb.outcome_changed();

-- `keeps_failing` is the same as in lessons.py.
create view memdb_report.lessons with (security_barrier) as
select c.name as collection, e.key, e.text as applies_when, x.resp as advice, x.tag,
  case when jsonb_typeof(e.metadata -> 'sources') = 'array' then e.metadata -> 'sources' else '[]' end as sources,
  coalesce(f.helped, 0) as helped, coalesce(f.failed, 0) as failed,
  coalesce(memdb.utility(f.helped, f.failed), 0.5) as utility,
  coalesce(f.failed >= 3 and memdb.utility(f.helped, f.failed) < 0.3, false) as keeps_failing,
  e.created_at, e.updated_at, c.scope
from memdb.readable_collections c
join memdb.experiences x on x.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (x.collection_id, x.entry_id)
left join memdb.feedback f on (f.collection_id, f.entry_id) = (x.collection_id, x.entry_id)
where c.kind = 'experiences' and x.exp_type = 'insight';

comment on view memdb_report.lessons is 'One row for each lesson, which is an experience of type insight.';
comment on column memdb_report.lessons.collection is 'The name of the collection.';
comment on column memdb_report.lessons.key is 'The uuid, as text. It is unique within a collection.';
comment on column memdb_report.lessons.applies_when is 'Which requests it applies to.';
comment on column memdb_report.lessons.advice is 'What to do.';
comment on column memdb_report.lessons.tag is 'The tag. No tag is the empty string.';
comment on column memdb_report.lessons.sources is 'The uuids of the experiences that it came from, a JSON array. It is empty if a person wrote it.';
comment on column memdb_report.lessons.helped is 'How often feedback said that it helped.';
comment on column memdb_report.lessons.failed is 'How often feedback said that it did not.';
comment on column memdb_report.lessons.utility is '(helped + 1) / (helped + failed + 2).';
comment on column memdb_report.lessons.keeps_failing is 'Whether it has failed so often that prompts leave it out.';
comment on column memdb_report.lessons.created_at is 'When it was first written.';
comment on column memdb_report.lessons.updated_at is 'When it was last revised or confirmed.';
comment on column memdb_report.lessons.scope is 'The names of its scope, from the outermost. The root scope has none.';
alter table memdb.facts add column pinned boolean default false not null;
alter table memdb.facts add column entities json default '[]'::json not null;
alter table memdb.facts add column folded_entities json default '[]'::json not null;
alter table memdb.facts alter lineage set statistics 0;

-- Locks keep writers from breaking these two. They stop a writer whose snapshot is too old to show the other fact.
create unique index facts_lineage_idx on memdb.facts (collection_id, lineage) where settled;

create index facts_pinned_idx on memdb.facts (collection_id) where pinned;

-- Nesting the names under the collection's id gives each collection index keys of its own.
create index facts_entities_idx on memdb.facts
  using gin (jsonb_set('{}'::jsonb, array[collection_id::text], folded_entities::jsonb) jsonb_path_ops)
  with (fastupdate = off) where folded_entities::text <> '[]';

alter index memdb.facts_entities_idx alter 1 set statistics 0;

-- The text of a fact's entry starts with its topic, so that both are searched. These two go from one to the other.
create function memdb.with_topic(body text, topic text) returns text language sql immutable parallel safe
return coalesce(topic collate "default" || ': ', '') || body;

create function memdb.fact_text(searched text, topic text) returns text language sql immutable parallel safe
return case when starts_with(searched, topic || ': ') then substr(searched, length(topic) + 3) else searched end;

alter table memdb.past_facts alter topic drop default, alter topic drop not null;
alter table memdb.past_facts add column entities json default '[]'::json not null;
alter table memdb.past_facts alter lineage set statistics 0;
create index past_facts_key_idx on memdb.past_facts (collection_id, key);

-- A history is deleted with its current fact, unless that has expired. This runs before the fact's row goes, since
-- memdb.expired still lists its entry then.
create or replace function memdb.remove_history() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.past_facts;
    return null;
  end if;
  if exists (select from memdb.past_facts where (collection_id, lineage) = (old.collection_id, old.lineage)) then
    if not exists (select from memdb.expired where (collection_id, entry_id) = (old.collection_id, old.entry_id)) then
      delete from memdb.past_facts where (collection_id, lineage) = (old.collection_id, old.lineage);
    end if;
  end if;
  return old;
end $$;

-- A history follows its current fact to another topic. All are taken out first, since two facts may swap topics.
create or replace function memdb.move_histories() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
declare
  moved record;
  past memdb.past_facts;
  taken memdb.past_facts[] := '{}';
begin
  -- A full join cannot be planned as a nested loop, which would be quadratic.
  for moved in
    select * from (select collection_id, o.settled, o.lineage old_lineage, n.lineage, n.topic
                   from old_rows o full join new_rows n using (collection_id, entry_id) offset 0) paired
    where settled and lineage <> old_lineage and topic is not null
  loop
    taken := taken || memdb.take_history(moved.collection_id, moved.old_lineage, moved.lineage, moved.topic);
  end loop;
  foreach past in array taken loop
    perform memdb.keep_past(past);
  end loop;
  return null;
end $$;

create trigger history_removed before delete on memdb.facts for each row
  when (old.settled) execute function memdb.remove_history();

-- Puts a fact into its history. It lasts until its replaced_at, or until the next one there began if that is sooner.
create or replace function memdb.keep_past(fact memdb.past_facts) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  before memdb.past_facts;
  repeats boolean;
begin
  if exists (select from memdb.past_facts where (collection_id, lineage, created_at, key || '', sameness)
                                 = (fact.collection_id, fact.lineage, fact.created_at, fact.key, fact.sameness)) then
    return;
  end if;
  select * into before from memdb.past_facts
  where (collection_id, lineage) = (fact.collection_id, fact.lineage) and created_at <= fact.created_at
  order by created_at desc, place desc limit 1;
  fact.replaced_at := greatest(fact.created_at, least(
    fact.replaced_at, case when before.replaced_at > fact.created_at then before.replaced_at end,
    (select min(created_at) from memdb.past_facts
     where (collection_id, lineage) = (fact.collection_id, fact.lineage) and created_at > fact.created_at)));
  -- One that adds nothing to the fact before it only makes that last longer.
  repeats := before.sameness = fact.sameness and before.replaced_at >= fact.created_at
    and (before.expires_at is null or before.expires_at >= fact.expires_at)
    and before.metadata @> fact.metadata and before.sources::jsonb @> fact.sources::jsonb
    and before.entities::jsonb @> fact.entities::jsonb;
  update memdb.past_facts
  set replaced_at = case when repeats then greatest(replaced_at, fact.replaced_at) else least(replaced_at, fact.created_at) end
  where (collection_id, lineage, created_at, place) = (fact.collection_id, fact.lineage, before.created_at, before.place);
  if repeats is not true then
    fact.place := case when before.created_at = fact.created_at then before.place + 1 else 0 end;
    insert into memdb.past_facts select fact.*;
  end if;
end $$;

-- Deletes a history, and returns its facts as another lineage would hold them.
create function memdb.take_history(collection bigint, of_lineage text, new_lineage text, new_topic text)
returns memdb.past_facts[] language plpgsql set enable_seqscan = off set jit = off as $$
declare
  past memdb.past_facts;
  taken memdb.past_facts[] := '{}';
begin
  for past in
    with gone as (delete from memdb.past_facts where (collection_id, lineage) = (collection, of_lineage) returning *)
    select * from gone order by created_at, place
  loop
    past.lineage := new_lineage;
    past.topic := new_topic;
    taken := array_append(taken, past);
  end loop;
  return taken;
end $$;

-- Makes a history part of that of the fact with this key.
create function memdb.hand_over_history(collection bigint, of_lineage text, heir_key text) returns void language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  heir constant memdb.past_facts := memdb.as_past(
    collection, (select id from memdb.entries where (collection_id, key) = (collection, heir_key)), null);
  past memdb.past_facts;
begin
  if heir.lineage <> of_lineage then
    foreach past in array memdb.take_history(collection, of_lineage, heir.lineage, heir.topic) loop
      perform memdb.keep_past(past);
    end loop;
    perform memdb.follow_history(collection, heir.lineage);
  end if;
end $$;

-- A current fact, as its history would hold it.
create function memdb.as_past(collection bigint, entry bigint, replaced timestamptz) returns memdb.past_facts
language plpgsql stable set enable_seqscan = off set jit = off as $$
declare
  past memdb.past_facts;
begin
  select collection, lineage, created_at, 0, replaced, key, memdb.fact_text(text, topic), topic, sameness, metadata,
    sources, expires_at, entities
  into past.collection_id, past.lineage, past.created_at, past.place, past.replaced_at, past.key, past.text, past.topic,
    past.sameness, past.metadata, past.sources, past.expires_at, past.entities
  from (select * from memdb.facts where (collection_id, entry_id) = (collection, entry) offset 0) f,
    (select * from memdb.entries where (collection_id, id) = (collection, entry) offset 0) e;
  return past;
end $$;

-- Deletes a fact and leaves its history. The fact joins that history if `replaced` says when another took its place.
create function memdb.retire_fact(collection bigint, entry bigint, replaced timestamptz) returns void language plpgsql
set enable_seqscan = off set jit = off as $$
begin
  if replaced is not null then
    perform memdb.keep_past(memdb.as_past(collection, entry, replaced));
  end if;
  update memdb.facts set settled = false where (collection_id, entry_id) = (collection, entry) and settled;
  delete from memdb.entries where (collection_id, id) = (collection, entry);
end $$;

create function memdb.last_past(collection bigint, of_lineage text) returns memdb.past_facts language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  last memdb.past_facts;
begin
  select * into last from memdb.past_facts where (collection_id, lineage) = (collection, of_lineage)
  order by created_at desc, place desc limit 1;
  return last;
end $$;

-- Puts an exported history back: exactly as it was, unless it has to be merged with one that is stored.
create function memdb.restore_history(collection bigint, of_lineage text, history json) returns void language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  merging constant boolean := (memdb.last_past(collection, of_lineage)).key is not null;
  moment constant timestamptz := clock_timestamp();
  before memdb.past_facts;
  past memdb.past_facts;
begin
  for past in select * from json_populate_recordset(past, history) loop
    past.collection_id := collection;
    past.lineage := of_lineage;
    past.created_at := greatest(least(past.created_at, moment), before.created_at);
    past.replaced_at := greatest(least(past.replaced_at, moment), past.created_at);
    past.place := case when before.created_at = past.created_at then before.place + 1 else 0 end;
    if merging then
      perform memdb.keep_past(past);
    else
      insert into memdb.past_facts select past.*;
    end if;
    before := past;
  end loop;
exception when unique_violation then  -- see memdb.settle_facts
  raise serialization_failure using message = 'another transaction has changed the history of one of these facts';
end $$;

-- Every writer of facts takes its locks here, before it writes: first the names of its topics and texts, then the
-- entries that have one of its keys, topics or texts. Those are taken in key order, as `update` and `delete` take them.
create function memdb.lock_facts(collection bigint, keys text[], lineages text[], texts text[]) returns bigint[]
language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  perform memdb.lock_names(collection, array(select 'topic ' || unnest(lineages) union select 'text ' || unnest(texts)));
  return array(
    select id from memdb.entries where collection_id = collection and id = any (array(
      select (select id from memdb.entries where (collection_id, key) = (collection, wanted)) from unnest(keys) wanted
      union
      select (select entry_id from memdb.facts where (collection_id, lineage) = (collection, wanted) and settled)
      from unnest(lineages) wanted
      union
      select memdb.fact_with_text(collection, wanted, null) from unnest(texts) wanted))
    order by key || '' for update);
end $$;

-- The current fact that a statement of this text repeats: one of the given lineage, or else one that has no topic. A
-- statement with no topic gives no lineage, and repeats any.
create function memdb.fact_with_text(collection bigint, same text, of_lineage text) returns bigint language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  if of_lineage is null then
    return (select entry_id from memdb.facts where (collection_id, sameness) = (collection, same) and settled
            order by coalesce(topic, '') limit 1);
  end if;
  return coalesce(
    (select entry_id from memdb.facts
     where (collection_id, lineage, sameness || '') = (collection, of_lineage, same) and settled),
    (select entry_id from memdb.facts
     where (collection_id, sameness, coalesce(topic, '')) = (collection, same, '') and settled));
end $$;

-- Gives an entry another spelling of its text, with the vectors of the entry `donor` or, failing that, its own.
-- A new text would lose the entry's kept queries, so they are put back.
create function memdb.respell_fact(collection bigint, entry bigint, searched text, donor bigint) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
declare
  kept constant memdb.kept_queries[] := array(
    select row(q.*)::memdb.kept_queries from memdb.kept_queries q where (collection_id, entry_id) = (collection, entry));
  active memdb.vector_sets;
  starts int[];
  stops int[];
  piece_counts int[];
  numbers real[];
begin
  select * into active from memdb.vector_sets where collection_id = collection and state = 'active';
  if found then
    execute format($sql$
      select array_agg(piece_start order by piece_start), array_agg(piece_stop order by piece_start),
        array_agg(pieces order by piece_start), array_agg(embedding::real[] order by piece_start)
      from (%s) v where entry_id in ($1, $2) group by entry_id order by entry_id = $1 limit 1$sql$,
      memdb.vectors_query(active))
    into starts, stops, piece_counts, numbers using entry, donor;
  end if;
  update memdb.entries set text = searched where (collection_id, id) = (collection, entry);
  if numbers is not null then
    perform memdb.store_vectors(collection, active.id, array_fill(entry, array[cardinality(starts)]),
      array_fill(memdb.text_hash(searched), array[cardinality(starts)]), starts, stops, piece_counts,
      array(select unnest(numbers)), false, 0);
  end if;
  if cardinality(kept) > 0 then
    insert into memdb.kept_queries select * from unnest(kept) on conflict do nothing;
    perform memdb.sum_up_queries(collection, array[entry]);
  end if;
end $$;

-- Each count becomes the higher of the two, and not their sum, so that restoring an export twice counts nothing twice.
create function memdb.pass_on_feedback(collection bigint, giver bigint, heir bigint, most_queries int) returns void
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
  insert into memdb.feedback as f (collection_id, entry_id, helped, failed, used_at)
  select collection, heir, helped, failed, used_at from memdb.feedback where (collection_id, entry_id) = (collection, giver)
  on conflict (collection_id, entry_id) do update
  set helped = greatest(f.helped, excluded.helped), failed = greatest(f.failed, excluded.failed),
    used_at = greatest(f.used_at, excluded.used_at);
  if found then
    update memdb.kept_queries set entry_id = heir where (collection_id, entry_id) = (collection, giver)
    and text_hash not in (select text_hash from memdb.kept_queries where (collection_id, entry_id) = (collection, heir));
    delete from memdb.kept_queries where (collection_id, entry_id) = (collection, heir) and text_hash = any (array(
      select text_hash from memdb.kept_queries where (collection_id, entry_id) = (collection, heir)
      order by kept_at desc offset most_queries));
    perform memdb.sum_up_queries(collection, array[heir]);
  end if;
end $$;

-- Merges a fact that was just written into its twin, the stored fact with the same text, which keeps its key. A `late`
-- one overrules nothing of the twin. Returns whether the twin's metadata or sources have changed.
create function memdb.merge_fact(
  collection bigint, newcomer bigint, twin bigint, late boolean, since timestamptz, most_queries int)
returns boolean language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  given constant memdb.past_facts := memdb.as_past(collection, newcomer, null);
  stored constant memdb.past_facts := memdb.as_past(collection, twin, null);
  merged memdb.past_facts := case when late then stored else given end;
  searched text;
begin
  merged.topic := coalesce(merged.topic, given.topic, stored.topic);
  merged.metadata := case when late then given.metadata || stored.metadata else stored.metadata || given.metadata end;
  merged.sources := (
    select coalesce(json_agg(source order by place), '[]') from (
      select source, min(place) place
      from jsonb_array_elements_text(stored.sources::jsonb || given.sources::jsonb) with ordinality every(source, place)
      group by source) distinct_sources);
  searched := memdb.with_topic(merged.text, merged.topic);
  if searched <> memdb.with_topic(stored.text, stored.topic) then
    perform memdb.respell_fact(
      collection, twin, searched, case when given.topic is null and stored.topic is not null then twin else newcomer end);
  end if;
  update memdb.entries set metadata = merged.metadata, expires_at = merged.expires_at, created_at = since
  where (collection_id, id) = (collection, twin);
  update memdb.facts set topic = merged.topic, sources = merged.sources,
    lineage = case when given.topic is null then lineage else given.lineage end
  where (collection_id, entry_id) = (collection, twin);
  perform memdb.pass_on_entities(collection, newcomer, twin);
  perform memdb.pass_on_feedback(collection, newcomer, twin, most_queries);
  delete from memdb.entries where (collection_id, id) = (collection, newcomer);
  perform memdb.hand_over_history(collection, given.lineage, stored.key);
  return (merged.metadata, merged.sources::jsonb) <> (stored.metadata, stored.sources::jsonb);
end $$;

-- Applies the rules of facts to one that was just written: one current fact for a topic, and each text once. Returns
-- the id of the stored fact that has gained metadata or sources from it, if there is one.
create function memdb.settle_fact(collection bigint, newcomer bigint, most_queries int) returns bigint language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  moment constant timestamptz := clock_timestamp();
  fact memdb.past_facts := memdb.as_past(collection, newcomer, null);
  -- When it was last stated. One that is restored, or added again by key, may have been stated since it began.
  stated constant timestamptz := (
    select least(greatest(confirmed_at, fact.created_at), moment)
    from memdb.facts where (collection_id, entry_id) = (collection, newcomer));
  -- The topic's current fact, and a current fact with the same text and no other topic.
  rival bigint;
  twin bigint;
  -- The rival, or else the twin, and when it was last stated.
  earlier memdb.past_facts;
  confirmed timestamptz;
  -- Whether the newcomer or the fact that it replaces is pinned.
  pin boolean := (select pinned from memdb.facts where (collection_id, entry_id) = (collection, newcomer));
  grown boolean;
begin
  -- The writer's clock may be ahead of the server's. Facts that are stated after this one must not count as late.
  if fact.created_at > moment then
    fact.created_at := moment;
    update memdb.entries set created_at = moment where (collection_id, id) = (collection, newcomer);
  end if;
  rival := memdb.hold_fact(collection, (
    select entry_id from memdb.facts where (collection_id, lineage) = (collection, fact.lineage) and settled));
  twin := memdb.hold_fact(collection, memdb.fact_with_text(
    collection, fact.sameness, case when fact.topic is not null then fact.lineage end));
  earlier := memdb.as_past(collection, coalesce(rival, twin), fact.created_at);
  select greatest(confirmed_at, earlier.created_at) into confirmed
  from memdb.facts where (collection_id, entry_id) = (collection, coalesce(rival, twin));

  if rival is null and fact.topic is not null then
    fact.replaced_at := (memdb.last_past(collection, fact.lineage)).replaced_at;
    if stated < fact.replaced_at then
      -- A later fact replaced it, and has expired or was retracted since.
      perform memdb.retire_fact(collection, newcomer, fact.replaced_at);
      return null;
    end if;
  elsif rival is distinct from twin and rival is not null then
    if fact.created_at < confirmed then
      fact.replaced_at := earlier.created_at;
      if fact.created_at >= earlier.created_at then
        -- The rival held before this one, and has been stated again since.
        perform memdb.keep_past(earlier);
        update memdb.entries set created_at = confirmed where (collection_id, id) = (collection, rival);
        fact.replaced_at := confirmed;
      end if;
      perform memdb.keep_past(fact);
      if stated > fact.created_at then
        update memdb.entries set created_at = stated where (collection_id, id) = (collection, newcomer);
        return memdb.settle_fact(collection, newcomer, most_queries);
      end if;
      perform memdb.retire_fact(collection, newcomer, null);
      return null;
    end if;
    pin := pin or (select pinned from memdb.facts where (collection_id, entry_id) = (collection, rival));
    perform memdb.retire_fact(collection, rival, fact.created_at);
  elsif rival = twin and fact.created_at < earlier.created_at
      and fact.created_at <= (memdb.last_past(collection, fact.lineage)).created_at then
    -- It held once before, and another fact came between.
    fact.replaced_at := earlier.created_at;
    perform memdb.keep_past(fact);
    if stated < earlier.created_at then
      perform memdb.pass_on_feedback(collection, newcomer, twin, most_queries);
      perform memdb.retire_fact(collection, newcomer, null);
      return null;
    end if;
    fact.created_at := stated;
  end if;

  if twin is not null then
    grown := memdb.merge_fact(collection, newcomer, twin, stated < confirmed, case
      when rival <> twin or (rival is null and fact.replaced_at is not null) then fact.created_at  -- it takes over a topic
      when fact.topic is null and earlier.topic is not null then earlier.created_at
      else least(earlier.created_at, fact.created_at) end, most_queries);
  end if;
  update memdb.facts set settled = true, pinned = pinned or pin,
    confirmed_at = greatest(stated, case when twin is not null then confirmed end)
  where (collection_id, entry_id) = (collection, coalesce(twin, newcomer));
  perform memdb.follow_history(collection, fact.lineage);
  return case when grown then twin end;
end $$;

-- Settles facts in the order given. Returns the ids of the stored facts that have gained metadata or sources.
create function memdb.settle_facts(collection bigint, ids bigint[], most_queries int) returns bigint[] language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  entry bigint;
  grown bigint[] := '{}';
begin
  foreach entry in array ids loop
    grown := array_append(grown, memdb.settle_fact(collection, entry, most_queries));
  end loop;
  delete from memdb.past_facts where collection_id = collection and ctid = any (array(
    select ctid from memdb.past_facts where collection_id = collection and expires_at <= statement_timestamp()
    limit 100 for update skip locked));
  return array_remove(grown, null);
-- The snapshot hid another fact. PostgreSQL's own error would quote the topic, to the client and in the server's log.
exception when unique_violation then
  raise serialization_failure using message = 'another transaction has stored a fact with one of these topics or texts';
end $$;

-- The current facts that have an entity, expired ones included: `most` of them, or all if that is null.
create function memdb.facts_about(collection bigint, folded text, most int) returns bigint[] language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return array(
    select entry_id from memdb.facts where folded_entities::text <> '[]'
    and jsonb_set('{}'::jsonb, array[collection_id::text], folded_entities::jsonb)
      @> jsonb_build_object(coalesce(collection::text, ''), jsonb_build_array(folded)) limit most);
end $$;

-- Gives a fact those entities of another that it lacks.
create function memdb.pass_on_entities(collection bigint, giver bigint, heir bigint) returns void language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  names json;
  folded_names json;
begin
  select json_agg(name order by given, place), json_agg(folded order by given, place) into names, folded_names from (
    select distinct on (folded) name, folded, f.entry_id = giver given, place
    from memdb.facts f, rows from (json_array_elements_text(f.entities), json_array_elements_text(f.folded_entities))
      with ordinality named(name, folded, place)
    where f.collection_id = collection and f.entry_id in (giver, heir) order by folded, given, place) distinct_names;
  update memdb.facts set entities = names, folded_entities = folded_names
  where (collection_id, entry_id) = (collection, heir) and names is not null;
end $$;

-- The other facts that share an entity with one of `leaders`, and pass the filter. An entity of more than `common` facts
-- is passed over.
create function memdb.facts_sharing_entities(collection bigint, leaders bigint[], common int, filter memdb.filter)
returns table (leader bigint, entity text, entry_id bigint) language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
#variable_conflict use_column
begin
  return query
  select id, folded, other from unnest(leaders) id,
    lateral (select folded_entities from memdb.facts where (collection_id, entry_id) = (collection, id) offset 0) f,
    json_array_elements_text(f.folded_entities) folded,
    lateral (select memdb.facts_about(collection, folded, common + 1) ids offset 0) about,
    unnest(case when cardinality(ids) > common then null when filter.every is null then ids
                else memdb.passing(collection, filter.among, filter.arguments, ids) end) other
  where other <> id;
end $$;

create function memdb.pinned_facts(collection bigint, filter memdb.filter) returns bigint[] language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  ids constant bigint[] := array(select entry_id from memdb.facts where collection_id = collection and pinned);
begin
  return case when filter.every is null or ids = '{}' then ids
    else memdb.passing(collection, filter.among, filter.arguments, ids) end;
end $$;

-- As JSON: the last few past facts of these current ones, each with the entry that now stands in its place, and the
-- `others` that were replaced last in the whole collection.
create function memdb.past_facts_beside(collection bigint, ids bigint[], others int) returns json language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return (
    select json_agg(json_build_object('heir', heir, 'key', key, 'text', text, 'topic', topic, 'metadata', metadata,
      'sources', sources, 'entities', entities,
      'created_at', created_at at time zone 'UTC', 'replaced_at', replaced_at at time zone 'UTC',
      'expires_at', expires_at at time zone 'UTC') order by replaced_at desc)
    from (
      select distinct on (lineage, created_at, place) * from (
        select id heir, p.* from unnest(ids) id,
          lateral (select lineage from memdb.facts where (collection_id, entry_id) = (collection, id) offset 0) f,
          lateral (select * from memdb.past_facts where (collection_id, lineage) = (collection, f.lineage)
                   order by created_at desc, place desc limit 5) p
        union all
        (select null, * from memdb.past_facts where collection_id = collection order by replaced_at desc limit others)) p
      where expires_at is null or expires_at > statement_timestamp() order by lineage, created_at, place, heir) live);
end $$;

create or replace view memdb_report.facts with (security_barrier) as
select c.name as collection, e.key, memdb.fact_text(e.text, f.topic) collate "default" as text, f.topic,
  f.sources::jsonb as sources, e.metadata, e.created_at, e.updated_at, e.expires_at, c.scope, f.pinned,
  f.entities::jsonb as entities
from memdb.readable_collections c
join memdb.facts f on f.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (f.collection_id, f.entry_id)
where c.kind = 'facts';

comment on column memdb_report.facts.pinned is 'Whether it is recalled whatever the query.';
comment on column memdb_report.facts.entities is 'The names of the people, places and things that it is about, a JSON array.';

create or replace view memdb_report.past_facts with (security_barrier) as
select c.name as collection, p.key, p.text, p.topic, p.sources::jsonb as sources, p.metadata, p.created_at,
  p.replaced_at, p.expires_at, c.scope
from memdb.readable_collections c
join memdb.past_facts p on p.collection_id = c.id
where c.kind = 'facts' and (p.expires_at is null or p.expires_at > statement_timestamp());

comment on view memdb_report.past_facts is 'One row for each fact that another has replaced.';
comment on column memdb_report.past_facts.topic is 'What it is about. NULL if it has no topic.';
comment on column memdb_report.past_facts.replaced_at is 'When the fact that replaced it became true.';

-- What a message is to `recall`: speech, a tool's output, or instructions and reasoning, which nobody said to another.
create function memdb.voice(role text, payload json) returns text language sql immutable parallel safe
return case when role in ('tool', 'function') then 'tool' when role in ('system', 'developer') then 'unsaid'
  when strpos(payload::text, '"reasoning"') = 0 then 'speech'
  when payload ->> 'type' = 'reasoning' then 'unsaid' else 'speech' end;

create index messages_voice_idx on memdb.messages (collection_id, memdb.voice(role, payload))
  where memdb.voice(role, payload) <> 'speech';

alter index memdb.messages_voice_idx alter 2 set statistics 0;

-- Gives those of these messages that this transaction added the places that they had when they were exported.
create or replace function memdb.put_messages_back(collection bigint, keys text[], times timestamptz[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  ids constant bigint[] := memdb.ids_of_keys(collection, keys);
begin
  update memdb.messages set added_at = times[array_position(ids, entry_id)]
  where collection_id = collection and entry_id = any (ids) and (added_at >= transaction_timestamp()) is true;
end $$;

-- The time of the newest turn, as ISO 8601.
create function memdb.newest_turn(collection bigint) returns text language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return (select to_char(created_at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') from memdb.live_entries
          where collection_id = collection order by created_at desc limit 1);
end $$;

create function memdb.count_turns(collection bigint) returns bigint language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return (select greatest(0, sum(entries)) from memdb.counts where collection_id = collection and lexeme = '');
end $$;

-- From 0 at `low` to 1 at `high`. It is 1 if those are equal, and null if the measure is.
create function memdb.scaled(measure float8, low float8, high float8) returns float8 language sql immutable parallel safe
return case when measure >= high then 1 when measure > low then (measure - low) / (high - low) when measure <= low then 0 end;

-- The two turns that were spoken on each side of each of these, in its session. `step` is 1 for the next turn and -1
-- for the one before. `answers` is true of the next turn after a question. `source_length` is in words.
create function memdb.turns_around(collection bigint, ids bigint[])
returns table (source bigint, source_length smallint, entry_id bigint, step int, answers boolean)
language plpgsql stable rows 80
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
#variable_conflict use_column
begin
  return query
  select m.entry_id, e.length, t.entry_id, t.step::int, t.step = 1 and asks
  from unnest(ids) wanted,
    lateral (select * from memdb.messages where (collection_id, entry_id) = (collection, wanted) offset 0) m,
    lateral (select length, right(text, 300) collate "C" ~ E'[?\uff1f\u061f]' asks
             from memdb.entries where (collection_id, id) = (collection, wanted) offset 0) e,
    lateral (
      select entry_id, row_number() over () step from (
        select entry_id from memdb.spoken_turns where (collection_id, session) = (collection, m.session)
          and (added_at, entry_id + 0) > (m.added_at, m.entry_id) order by added_at, entry_id + 0 limit 2) later
      union all
      select entry_id, -row_number() over () from (
        select entry_id from memdb.spoken_turns where (collection_id, session) = (collection, m.session)
          and (added_at, entry_id + 0) < (m.added_at, m.entry_id) order by added_at desc, entry_id + 0 desc limit 2) earlier) t;
end $$;

-- The `most` first unexpired turns of each of these periods.
create function memdb.turns_during(collection bigint, periods tstzmultirange, most int) returns setof bigint
language plpgsql stable rows 10
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return query select id from unnest(periods) period, lateral (
    select id from memdb.live_entries where collection_id = collection and text <> ''
      and created_at >= lower(period) and created_at < upper(period) order by created_at, id + 0 limit most) e;
end $$;

-- What ranking reads of each of these turns. Nothing of it is stored, so no edit, delete or restore can outdate it.
--   rarity     1 over the number of turns that hold the rarest of the query's words in it
--   personal   whether the user speaks in the first person
--   habitual   whether the user has a word of liking, refusing or habit
--   new_words  how many words the user has in it, and in no earlier one of these turns
create function memdb.turn_measures(collection bigint, ids bigint[], query memdb.query)
returns table (
  entry_id bigint, session text, role text, speaker text, said_at timestamptz, rarity float8, personal boolean,
  habitual boolean, new_words int)
language plpgsql stable rows 100
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
#variable_conflict use_column
declare
  -- The terms are in order of rarity.
  terms constant text[] := query.terms[:20];
  frequencies constant bigint[] := query.frequencies[:20];
  -- A longer turn is mostly pasted text. These also bound the work for a turn.
  most_words constant int := 100;
  most_characters constant int := 2000;
begin
  return query
  with turns as materialized (
    select m.entry_id, m.session, m.role, m.speaker, e.*, row_number() over (order by created_at, added_at, entry_id) place
    from unnest(ids) wanted,
      lateral (select * from memdb.messages where (collection_id, entry_id) = (collection, wanted) offset 0) m,
      lateral (
        select created_at,
          (select min(frequencies[array_position(terms, term)])
           from unnest(tsvector_to_array(ts_filter(setweight(lexemes, 'A', terms), '{a}'))) term) fewest,
          case when m.role = 'user' then lower(left(text, most_characters) collate "C") end said,
          case when m.role = 'user' and length <= most_words then tsvector_to_array(lexemes) end words
        from memdb.entries where (collection_id, id) = (collection, wanted) offset 0) e
  ), firsts as (
    select place, count(*)::int new_words
    from (select min(place) place from (select place, unnest(words) collate "C" word from turns) used group by word) f
    group by place)
  select entry_id, session collate "default", role, speaker, created_at, coalesce(1 / fewest::float8, 0),
    said ~ '\m(?:i|im|ive|me|my|we|our)\M',
    said ~ '\m(?:prefer|avoid|allerg|dislike|favou?rite|(?:hate|always|never|usually)\M|can.?t stand)',
    coalesce(new_words, 0)
  -- A full join is hashed whatever the planner guesses of the sizes.
  from turns full join firsts using (place);
end $$;

-- The unexpired turns that somebody said. A tool call has no text, and is stepped over.
create view memdb.spoken_turns as
select m.collection_id, m.entry_id, m.session, m.added_at, e.text
from memdb.messages m, lateral (
  select text from memdb.live_entries where (collection_id, id) = (m.collection_id, m.entry_id) and text <> '' offset 0) e
where memdb.voice(role, payload) = 'speech';

-- What a recall must know before it searches: which voices besides speech the collection has, and the ids and the
-- starts of the `most` latest turns of a session.
create function memdb.before_recall(collection bigint, of_session text, most int) returns json language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return json_build_object(
    'voices', array(select wanted from unnest('{tool,unsaid}'::text[]) wanted, lateral (
      select from memdb.messages where collection_id = collection and memdb.voice(role, payload) <> 'speech'
        and memdb.voice(role, payload) = wanted order by memdb.voice(role, payload) limit 1) one),
    'latest', array(
      select json_build_array(entry_id, left(text, 1000)) from memdb.spoken_turns
      where (collection_id, session) = (collection, of_session collate "C") order by added_at desc, entry_id + 0 desc limit most));
end $$;

-- These turns, the one before each that is short, and the one after each that asks something, if those pass the filter.
-- Each comes with the turn that was spoken before it.
create function memdb.with_adjacent_turns(collection bigint, ids bigint[], short int, filter memdb.filter)
returns table (entry_id bigint, previous bigint) language plpgsql stable rows 50
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
#variable_conflict use_column
declare
  adjacent bigint[] := array(
    select unnest(array[
      case when length(left(text, short + 1)) <= short then (
        select entry_id from memdb.spoken_turns where (collection_id, session) = (collection, t.session)
          and (added_at, entry_id + 0) < (t.added_at, t.entry_id) order by added_at desc, entry_id + 0 desc limit 1) end,
      case when right(text, short) ~ E'[?\uff1f\u061f]' then (
        select entry_id from memdb.spoken_turns where (collection_id, session) = (collection, t.session)
          and (added_at, entry_id + 0) > (t.added_at, t.entry_id) order by added_at, entry_id + 0 limit 1) end])
    from unnest(ids) id, lateral (select * from memdb.spoken_turns where (collection_id, entry_id) = (collection, id) offset 0) t
    except select unnest(ids || null::bigint));
begin
  if filter.every is not null then
    adjacent := memdb.passing(collection, filter.among, filter.arguments, adjacent);
  end if;
  return query
  select id, (
    select entry_id from memdb.spoken_turns where (collection_id, session) = (collection, t.session)
      and (added_at, entry_id + 0) < (t.added_at, t.entry_id) order by added_at desc, entry_id + 0 desc limit 1)
  from unnest(ids || adjacent) id,
    lateral (select * from memdb.messages where (collection_id, entry_id) = (collection, id) offset 0) t;
end $$;

-- These tables have no foreign key, which a migration could not add on Citus. Triggers remove their rows instead.

-- A mark for each turn and experience that `learn` has not dealt with. Each record has a row of its own, so that no
-- writer waits for another, or for a lease.
create table memdb.unlearned (
  collection_id bigint,
  session text collate "C",  -- empty for experiences, but a batch of them that has failed gets a random one
  entry_id bigint,
  text_hash bytea not null,  -- a learner removes the mark only if this is still the text that it read
  dated_at timestamptz not null,  -- the record's created_at, by which a collection's sessions are read in order
  marked_at timestamptz not null,
  primary key (collection_id, session, entry_id)
);

alter table memdb.unlearned alter collection_id set statistics 0;
alter table memdb.unlearned alter session set statistics 0;
alter table memdb.unlearned alter text_hash set statistics 0;

-- The sessions that a learner is working on, or has failed on.
create table memdb.learning_leases (
  collection_id bigint,
  session text collate "C",
  holder text,
  leased_until timestamptz,
  failures int not null default 0,  -- in a row, whatever their cause
  strikes int not null default 0,  -- those of them that the session itself has caused
  failed_at timestamptz,
  error text,  -- never the error's own message, which may quote what was said
  primary key (collection_id, session)
);

alter table memdb.learning_leases alter collection_id set statistics 0;
alter table memdb.learning_leases alter session set statistics 0;

-- When a learner last took work of each collection. By this, scopes take turns across processes and runs.
create table memdb.learning_visits (
  collection_id bigint primary key,
  visited_at timestamptz not null
);

create index learning_visits_time_idx on memdb.learning_visits (visited_at);

-- Whether a session has failed so often that it waits for `memdb learn --retry`.
create function memdb.is_set_aside(strikes int) returns boolean language sql immutable parallel safe
return coalesce(strikes, 0) >= 3;

-- Marks records, each with its session. One that is marked already gets its new text.
create function memdb.mark_unlearned(collection bigint, sessions text[], ids bigint[]) returns void language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  insert into memdb.unlearned (collection_id, session, entry_id, text_hash, dated_at, marked_at)
  select collection, given.session, given.id, e.text_hash, e.created_at, statement_timestamp()
  from unnest(sessions, ids) given(session, id), lateral (
    select text_hash, created_at from memdb.entries where (collection_id, id) = (collection, given.id) offset 0) e
  on conflict (collection_id, session, entry_id) do update set text_hash = excluded.text_hash;
end $$;

-- A session's lease and failures go with its last mark, so that its name does not outlast its messages.
create function memdb.unmark(collection bigint, of_session text, ids bigint[]) returns void language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  delete from memdb.unlearned where (collection_id, session) = (collection, of_session collate "C") and entry_id = any (ids);
  if found and not exists (select from memdb.unlearned where (collection_id, session) = (collection, of_session collate "C")) then
    delete from memdb.learning_leases where (collection_id, session) = (collection, of_session collate "C");
  end if;
end $$;

create function memdb.messages_to_learn() returns trigger language plpgsql set jit = off as $$
declare
  part record;
begin
  if tg_op = 'INSERT' then
    for part in
      select collection_id, array_agg(session) sessions, array_agg(entry_id) ids from new_rows
      where memdb.voice(role, payload) = 'speech' group by 1
    loop
      perform memdb.mark_unlearned(part.collection_id, part.sessions, part.ids);
    end loop;
  elsif tg_op = 'DELETE' then
    for part in select collection_id, session, array_agg(entry_id) ids from old_rows group by 1, 2 loop
      perform memdb.unmark(part.collection_id, part.session, part.ids);
    end loop;
  else
    perform memdb.unmark(old.collection_id, old.session, array[old.entry_id]);
    if memdb.voice(new.role, new.payload) = 'speech' then
      perform memdb.mark_unlearned(new.collection_id, array[new.session], array[new.entry_id]);
    end if;
  end if;
  return null;
end $$;

create trigger unlearned_added after insert on memdb.messages referencing new table as new_rows
  for each statement execute function memdb.messages_to_learn();

create trigger unlearned_removed after delete on memdb.messages referencing old table as old_rows
  for each statement execute function memdb.messages_to_learn();

create trigger unlearned_moved after update of session, role on memdb.messages for each row
  when ((new.session, new.role) <> (old.session, old.role)) execute function memdb.messages_to_learn();

-- A turn whose text is replaced is read again.
create function memdb.text_to_learn() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
declare
  of_session constant text := (
    select session from memdb.messages where (collection_id, entry_id) = (new.collection_id, new.id)
    and memdb.voice(role, payload) = 'speech');
begin
  if of_session is not null then
    perform memdb.mark_unlearned(new.collection_id, array[of_session], array[new.id]);
  end if;
  return null;
end $$;

create trigger unlearned_edited after update on memdb.entries for each row
  when (new.text_hash <> old.text_hash) execute function memdb.text_to_learn();

create function memdb.experiences_to_learn() returns trigger language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  part record;
begin
  if tg_op = 'UPDATE' then
    perform memdb.mark_unlearned(new.collection_id, array[''], array[new.entry_id]);
    -- Its text is the same, so a learner that has just read the earlier outcome would remove the mark.
    update memdb.unlearned set text_hash = uuid_send(gen_random_uuid())
    where (collection_id, session, entry_id) = (new.collection_id, '', new.entry_id);
  elsif tg_op = 'INSERT' then
    for part in
      select collection_id, array_agg(''::text) sessions, array_agg(entry_id) ids from new_rows
      where exp_type <> 'insight' group by 1
    loop
      perform memdb.mark_unlearned(part.collection_id, part.sessions, part.ids);
    end loop;
  else
    for part in select collection_id, array_agg(entry_id) ids from old_rows group by 1 loop
      perform memdb.unmark(part.collection_id, each_session, part.ids) from unnest(''::text || array(
        select distinct session from memdb.unlearned where collection_id = part.collection_id and session > '')) each_session;
    end loop;
  end if;
  return null;
end $$;

create trigger unlearned_added after insert on memdb.experiences referencing new table as new_rows
  for each statement execute function memdb.experiences_to_learn();

create trigger unlearned_removed after delete on memdb.experiences referencing old table as old_rows
  for each statement execute function memdb.experiences_to_learn();

create trigger unlearned_again after update on memdb.experiences for each row
  when (not new.reflected and new.exp_type <> 'insight' and (old.reflected or old.exp_type = 'insight'))
  execute function memdb.experiences_to_learn();

create function memdb.learning_removed() returns trigger language plpgsql set enable_seqscan = off as $$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.unlearned;
    delete from memdb.learning_leases;
    delete from memdb.learning_visits;
  else
    delete from memdb.unlearned where collection_id = old.collection_id;
    delete from memdb.learning_leases where collection_id = old.collection_id;
    delete from memdb.learning_visits where collection_id = old.collection_id;
  end if;
  return null;
end $$;

create trigger learning_removed after delete on memdb.anchors for each row execute function memdb.learning_removed();

create trigger learning_truncated after truncate on memdb.anchors
  for each statement execute function memdb.learning_removed();

-- The ids of the collections in a scope and below it, or null if there are more than `most`.
create function memdb.few_collections_in(of_scope text[], most int) returns bigint[] language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  first constant bytea := memdb.scope_path(of_scope);
  ids constant bigint[] := array(
    select id from memdb.collections where memdb.scope_path(scope) between first and first || decode(repeat('ff', 17), 'hex')
    order by memdb.scope_path(scope) limit most + 1);
begin
  return case when cardinality(ids) <= most then ids end;
end $$;

-- Takes a session's lease, and returns whether it did. It does not if the lease is held, if the session has failed again
-- since the learner counted its failures, or if the collection is being removed.
create function memdb.lease_session(collection bigint, of_session text, taker text, seconds float8, known_failures int)
returns boolean language plpgsql set enable_seqscan = off set jit = off as $$
begin
  perform from memdb.anchors where collection_id = collection for key share skip locked;
  if not found then
    return false;
  end if;
  if not exists (select from memdb.learning_leases where (collection_id, session) = (collection, of_session collate "C")) then
    insert into memdb.learning_leases (collection_id, session) values (collection, of_session) on conflict do nothing;
  end if;
  perform from memdb.learning_leases where (collection_id, session) = (collection, of_session collate "C")
  and failures = known_failures and (leased_until > clock_timestamp()) is not true for update skip locked;
  if not found then
    return false;
  end if;
  update memdb.learning_leases set holder = taker, leased_until = clock_timestamp() + seconds * interval '1 second'
  where (collection_id, session) = (collection, of_session collate "C");
  insert into memdb.learning_visits (collection_id, visited_at) values (collection, clock_timestamp())
  on conflict (collection_id) do update set visited_at = excluded.visited_at;
  return true;
end $$;

-- Ends a lease after work that succeeded, and removes the marks of the records that were dealt with, unless they have
-- changed or a writer holds them. Returns how many it removed.
create function memdb.finish_lease(collection bigint, of_session text, taker text, ids bigint[], hashes text[])
returns int language plpgsql set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  done constant bigint[] := array(
    select entry_id from memdb.unlearned where (collection_id, session) = (collection, of_session collate "C")
    and entry_id = any (ids) and encode(text_hash, 'hex') = hashes[array_position(ids, entry_id)] for update skip locked);
begin
  delete from memdb.unlearned where (collection_id, session) = (collection, of_session collate "C") and entry_id = any (done);
  perform from memdb.learning_leases where (collection_id, session, holder) = (collection, of_session collate "C", taker)
  for update skip locked;
  if found then
    delete from memdb.learning_leases where (collection_id, session) = (collection, of_session collate "C");
  end if;
  return cardinality(done);
end $$;

create view memdb_report.learning with (security_barrier) as
select c.name as collection, c.kind, case when c.kind = 'messages' then u.session end as session, u.waiting, u.oldest_at,
  case when memdb.is_set_aside(l.strikes) then 'set aside' when l.leased_until > statement_timestamp() then 'leased'
    when l.failures > 0 then 'failing' else 'due' end as state,
  coalesce(l.failures, 0) as failures, l.failed_at, l.error, c.scope
from memdb.readable_collections c
cross join lateral (
  select m.session, count(*) as waiting, min(m.marked_at) as oldest_at from memdb.unlearned m
  -- The first test saves a look-up for each mark.
  where m.collection_id = c.id and (not exists (select from memdb.expired x where x.collection_id = c.id) or exists (
    select from memdb.live_entries e where (e.collection_id, e.id) = (m.collection_id, m.entry_id) offset 0))
  group by m.session) u
left join memdb.learning_leases l on (l.collection_id, l.session) = (c.id, u.session);

comment on view memdb_report.learning is 'One row for each session, collection of experiences, or failed batch of those, that learn has work on.';
comment on column memdb_report.learning.collection is 'The name of the collection.';
comment on column memdb_report.learning.kind is 'messages or experiences.';
comment on column memdb_report.learning.session is 'The conversation. NULL for experiences.';
comment on column memdb_report.learning.waiting is 'How many turns or experiences learn has not dealt with.';
comment on column memdb_report.learning.oldest_at is 'Since when the oldest of them has waited.';
comment on column memdb_report.learning.state is 'due, leased, failing, or set aside until memdb learn --retry.';
comment on column memdb_report.learning.failures is 'How many attempts in a row have failed.';
comment on column memdb_report.learning.failed_at is 'When the last of them failed. NULL if none has.';
comment on column memdb_report.learning.error is 'Why it failed, without any stored text. NULL if none has.';
comment on column memdb_report.learning.scope is 'The names of its scope, from the outermost. The root scope has none.';
drop function memdb.vector_scores(bigint,bigint,real[],bigint[]);

-- For each of these entries that has a vector: the best cosine similarity among its vectors, that of its whole text,
-- the characters of its best piece, and how many pieces it has. A text of one piece has no start and stop.
create function memdb.vector_scores(collection bigint, vector_set bigint, numbers real[], ids bigint[])
returns table (entry_id bigint, score float8, whole float8, piece_start int, piece_stop int, pieces int)
language plpgsql stable rows 100
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off
set max_parallel_workers_per_gather = 0 as $$
declare
  query constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  own constant text := (select table_name from memdb.vector_sets where (collection_id, id) = (collection, vector_set));
begin
  -- The least of the arrays is that of the nearest piece, or of the first among equals.
  return query
  select w.entry_id, 1 - least(w.distance, best[1]), 1 - w.distance, best[2]::int, best[3]::int, w.pieces
  from (select e.entry_id, e.pieces, memdb.distance(e.embedding, query) distance, case when e.pieces > 1 then (
          select min(array[memdb.distance(p.embedding, query), p.piece_start, p.piece_stop]) from memdb.embeddings p
          where (p.collection_id, p.set_id, p.entry_id) = (collection, vector_set, e.entry_id) and p.piece_start >= 0) end best
        from memdb.embeddings e
        where (e.collection_id, e.set_id) = (collection, vector_set) and e.entry_id = any (ids) and e.piece_start = -1
        offset 0) w;
  if own is not null then
    return query execute format($sql$
      select entry_id, 1 - least(distance, best[1]), 1 - distance, best[2]::int, best[3]::int, pieces
      from (select entry_id, pieces, memdb.distance(embedding, $1) distance, case when pieces > 1 then (
              select min(array[memdb.distance(p.embedding, $1), p.piece_start, p.piece_stop]) from memdb.%1$I p
              where p.entry_id = e.entry_id and p.piece_start >= 0) end best
            from memdb.%1$I e where entry_id = any ((select $2)::bigint[]) and piece_start = -1 offset 0) w$sql$, own)
    using query, ids;
  end if;
end $$;

drop function memdb.vectors_of_texts(bigint,bigint,bytea[]);

-- The vectors that a set already has for these texts, under whatever keys. It leaves out a text that may lack its pieces.
create function memdb.vectors_of_texts(collection bigint, vector_set bigint, hashes bytea[])
returns table (text_hash bytea, piece_start int, piece_stop int, pieces int, numbers real[])
language plpgsql stable set enable_seqscan = off set jit = off as $$
declare
  stored memdb.vector_sets;
begin
  select * into stored from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if not found then
    return;
  end if;
  return query execute format($sql$
    select given.hash, v.piece_start, v.piece_stop, v.pieces, v.embedding::real[] from unnest($2) given(hash),
      lateral (select id from memdb.entries where (collection_id, text_hash) = ($1, given.hash) limit 1) e,
      lateral (select * from (%s) v where v.entry_id = e.id and v.text_hash = given.hash offset 0) v
    where v.pieces > 1 or e.id > $3$sql$, memdb.vectors_query(stored))
  using collection, hashes, coalesce(stored.unsplit_through, 0);
end $$;

drop function memdb.lock_catalog(text[],text,text,boolean,double precision);
drop view memdb.scoped_catalog;

-- `entries` counts the expired ones too.
create view memdb.scoped_catalog as
select c.kind_name, c.name, c.id, c.language,
  (select coalesce(sum(entries), 0)::bigint from memdb.counts where collection_id = c.id and lexeme = '') entries,
  v.id set_id, v.embedder, v.loadable, v.dimensions, v.table_name, c.scope, c.analyzer_version,
  exists (select from memdb.expired where collection_id = c.id) has_expired,
  (select entry_id from memdb.feedback where collection_id = c.id order by entry_id limit 1) is not null has_feedback
from memdb.collections c left join memdb.vector_sets v on v.collection_id = c.id and v.state = 'active';

-- The locks that every write starts with. It is a function so that its reads have a snapshot from after the wait.
-- `erased` says that the scope, or one above it, was erased in the `call_seconds` since the writing call began.
create function memdb.lock_catalog(of_scope text[], of_kind text, of_name text, exclusive boolean, call_seconds float8)
returns table (erased boolean, catalog memdb.scoped_catalog) language plpgsql set enable_seqscan = off set jit = off as $$
declare
  address constant text[] := of_scope || array[of_kind, of_name];
  scope_keys bigint[] := '{}';
  locked bigint;
begin
  for depth in 1 .. cardinality(of_scope) loop
    scope_keys[depth] := memdb.scope_lock_key(of_scope[:depth]);
    perform pg_advisory_xact_lock_shared(scope_keys[depth]);
  end loop;
  if exclusive then
    perform pg_advisory_xact_lock(memdb.lock_key(of_scope, of_kind, of_name));
  else
    perform pg_advisory_xact_lock_shared(memdb.lock_key(of_scope, of_kind, of_name));
  end if;
  if current_setting('transaction_isolation') <> 'read committed' then
    -- Fails if the vectors have moved since the snapshot, which would otherwise send new ones to the old place.
    select c.id into locked from memdb.collections c where c.scope || array[c.kind_name, c.name] = address for share;
    if found then
      perform from memdb.vector_sets where collection_id = locked for share;
    elsif of_scope <> '{}' then
      -- The snapshot would hide a later erasure, but an insert that meets its row fails. This one is always undone.
      begin
        insert into memdb.erasures select unnest(scope_keys), now() on conflict do nothing;
        raise exception 'undo';
      exception when raise_exception then
        null;
      end;
    end if;
  end if;
  -- The upper bound passes over a row from before the clock was set back.
  erased := of_scope <> '{}' and exists (
    select from memdb.erasures where scope_key = any (scope_keys)
    and erased_at between statement_timestamp() - call_seconds * interval '1 second' and clock_timestamp());
  select * into catalog from memdb.scoped_catalog c where c.scope || array[c.kind_name, c.name] = address;
  return next;
end $$;

drop function memdb.follow_history(bigint,text);

-- Makes a topic's history end before its current fact begins. A current fact that began before the last past one held
-- then, and holds again since it was last stated.
create function memdb.follow_history(collection bigint, of_lineage text) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  last constant memdb.past_facts := memdb.last_past(collection, of_lineage);
  entry bigint;
  confirmed timestamptz;
  fact memdb.past_facts;
begin
  if last.topic is null then
    return;
  end if;
  select entry_id, confirmed_at into entry, confirmed
  from memdb.facts where (collection_id, lineage) = (collection, of_lineage) and settled;
  fact := memdb.as_past(collection, entry, last.created_at);
  if fact.created_at < last.created_at then
    perform memdb.keep_past(fact);
    fact.created_at := greatest(confirmed, last.created_at);
    update memdb.entries set created_at = fact.created_at where (collection_id, id) = (collection, entry);
  end if;
  update memdb.past_facts set replaced_at = fact.created_at
  where (collection_id, lineage, created_at) = (collection, of_lineage, last.created_at) and replaced_at > fact.created_at;
end $$;
