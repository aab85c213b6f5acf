-- One row for each record that has had feedback. Room is left in each page, so that counting touches no index.
create table memdb.feedback (
  collection_id bigint,
  entry_id bigint,
  helped bigint not null,
  failed bigint not null,
  used_at timestamptz not null,
  -- The rest sums up the record's kept queries; memdb.sum_up_queries writes it.
  taught_at timestamptz,
  set_id bigint,
  queries int not null default 0,
  mean halfvec,
  primary key (collection_id, entry_id),
  foreign key (collection_id, entry_id) references memdb.entries on delete cascade
) with (fillfactor = 80, toast_tuple_target = 8160);
create index feedback_taught_idx on memdb.feedback (collection_id, set_id, taught_at) where set_id is not null;
alter table memdb.feedback
  alter collection_id set statistics 0, alter entry_id set statistics 0, alter set_id set statistics 0,
  alter mean set statistics 0;

-- The latest queries that a record helped with. A vector counts only while set_id names the collection's active set.
create table memdb.kept_queries (
  collection_id bigint,
  entry_id bigint,
  kept_at timestamptz not null,
  set_id bigint,
  text_hash bytea,
  words bigint[] not null,  -- see memdb.word_ids
  embedding halfvec,
  text text not null,
  primary key (collection_id, entry_id, text_hash),
  foreign key (collection_id, entry_id) references memdb.feedback on delete cascade
) with (toast_tuple_target = 8160);
alter table memdb.kept_queries
  alter collection_id set statistics 0, alter entry_id set statistics 0, alter set_id set statistics 0,
  alter text_hash set statistics 0, alter words set statistics 0, alter embedding set statistics 0,
  alter text set statistics 0;

-- How many of a record's kept queries hold each word. memdb.sum_up_queries writes it.
create table memdb.taught_words (
  collection_id bigint,
  entry_id bigint,
  word bigint,
  queries int not null,
  primary key (collection_id, entry_id, word),
  foreign key (collection_id, entry_id) references memdb.feedback on delete cascade
);
-- `word` implies the collection.
create index taught_words_word_idx on memdb.taught_words (word) include (collection_id, entry_id, queries);
alter table memdb.taught_words
  alter collection_id set statistics 0, alter entry_id set statistics 0, alter word set statistics 0;

-- The share of uses that helped, as if one more had helped and one more had failed. So it starts at 0.5.
create function memdb.utility(helped bigint, failed bigint) returns float8 language sql immutable parallel safe
return (helped + 1)::float8 / (helped + failed + 2)::float8;

-- A query's distinct lexemes, as its collection would index them.
create function memdb.query_lexemes(collection bigint, body text) returns text[] language plpgsql stable as $$
begin
  return (select tsvector_to_array(memdb.analyze_query(language, analyzer_version, body))
          from memdb.anchors where collection_id = collection);
end $$;

-- Hashing with the collection's id gives each collection index keys of its own.
create function memdb.word_ids(collection bigint, lexemes text[]) returns bigint[]
language plpgsql immutable parallel safe as $$
begin
  return array(select hashtextextended(lexeme collate "C", collection) from unnest(lexemes) lexeme);
end $$;

-- It resolves pgvector's aggregate when it is created, so its callers do not depend on search_path.
create function memdb.mean_vector(vectors halfvec[]) returns halfvec language sql immutable parallel safe
return (select avg(v) from unnest(vectors) v);

-- The callers of the functions below have locked the entries.

-- With index-only scans, a plan made while taught_words was small would read all of taught_words_word_idx for an entry.
create function memdb.sum_up_queries(collection bigint, ids bigint[]) returns void language plpgsql
set enable_indexonlyscan = off
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  active constant bigint := (select id from memdb.vector_sets where collection_id = collection and state = 'active');
  entry bigint;
begin
  foreach entry in array ids loop
    with changed as materialized (
      select word, due.queries from (
        select word, count(*) queries from memdb.kept_queries, unnest(words) word
        where (collection_id, entry_id) = (collection, entry) group by word) due
      full join (select * from memdb.taught_words where (collection_id, entry_id) = (collection, entry) offset 0) held
      using (word)
      where due.queries is distinct from held.queries
    ), gone as (
      delete from memdb.taught_words where (collection_id, entry_id) = (collection, entry)
      and (word in (select word from changed where queries is null)) is true)
    insert into memdb.taught_words (collection_id, entry_id, word, queries)
    select collection, entry, word, queries from changed where queries is not null
    on conflict (collection_id, entry_id, word) do update set queries = excluded.queries;
    update memdb.feedback set (queries, taught_at, set_id, mean) = (
      select count(*), max(kept_at), max(set_id) filter (where set_id = active),
        memdb.mean_vector(array_agg(embedding order by text_hash) filter (where set_id = active))
      from memdb.kept_queries where (collection_id, entry_id) = (collection, entry))
    where (collection_id, entry_id) = (collection, entry);
  end loop;
end $$;

-- Keeps each text for the entry in the same place, later ones as newer, and then each entry's newest `most`.
-- `numbers` holds vectors end to end. `slots` says which of them is each text's, counting from 0, or null for none.
create function memdb.keep_queries(
  collection bigint, vector_set bigint, ids bigint[], texts text[], slots int[], numbers real[], most int)
returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  width constant int := (select dimensions from memdb.vector_sets where (collection_id, id) = (collection, vector_set));
  taught constant bigint[] := array(select distinct unnest(ids));
  moment constant timestamptz := clock_timestamp();
  entry bigint;
begin
  insert into memdb.kept_queries as q (collection_id, entry_id, kept_at, set_id, text_hash, words, embedding, text)
  select distinct on (id, body) collection, id, moment + (n - cardinality(ids)) * interval '1 microsecond',
    case when slot is not null then vector_set end, memdb.text_hash(body),
    memdb.word_ids(collection, memdb.query_lexemes(collection, body)),
    memdb.as_vector((select numbers[:])[slot * width + 1 : (slot + 1) * width]), body
  from unnest(ids, texts, slots) with ordinality given(id, body, slot, n) order by id, body, n desc
  on conflict (collection_id, entry_id, text_hash) do update
  set kept_at = excluded.kept_at, set_id = coalesce(excluded.set_id, q.set_id),
    embedding = coalesce(excluded.embedding, q.embedding);
  foreach entry in array taught loop
    delete from memdb.kept_queries where (collection_id, entry_id) = (collection, entry) and text_hash = any (array(
      select text_hash from memdb.kept_queries where (collection_id, entry_id) = (collection, entry)
      order by kept_at desc offset most));
  end loop;
  perform memdb.sum_up_queries(collection, taught);
end $$;

-- Returns how many of the entries had kept the query.
create function memdb.drop_query(collection bigint, ids bigint[], body text) returns int language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  hash constant bytea := memdb.text_hash(body);
  entry bigint;
  changed bigint[] := '{}';
begin
  foreach entry in array ids loop
    delete from memdb.kept_queries where (collection_id, entry_id, text_hash) = (collection, entry, hash);
    if found then
      changed := changed || entry;
    end if;
  end loop;
  perform memdb.sum_up_queries(collection, changed);
  return cardinality(changed);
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
