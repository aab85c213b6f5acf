-- What a hybrid search reads of feedback. engine/search/signals.py makes signals of it.

-- From 0.4 for a record that always fails, through 1, to 1.05 for one that always helps. It rises little and late,
-- because all that a proven record gains, a new one loses.
create function memdb.utility_factor(utility float8) returns float8 language sql immutable parallel safe
return case when utility < 0.5::float8 then 0.4::float8 + 1.2::float8 * utility
  else 1 + 0.05::float8 * (2 * utility - 1) ^ 4 end;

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
