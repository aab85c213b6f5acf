-- How feedback changes a hybrid search. docs/feedback.md explains the rule, and docs/performance.md measures it.

-- From 0.4 for a record that always fails, through 1, to 1.05 for one that always helps. It rises little and late,
-- because all that a proven record gains, a new one loses.
create function memdb.utility_factor(utility float8) returns float8 language sql immutable parallel safe
return case when utility < 0.5::float8 then 0.4::float8 + 1.2::float8 * utility
  else 1 + 0.05::float8 * (2 * utility - 1) ^ 4 end;

-- A value on the scale where `low` is 0 and `high` is 1, or `otherwise` if there is no such scale or no value.
create function memdb.scaled(value float8, low float8, high float8, otherwise float8) returns float8
language sql immutable parallel safe
return coalesce((value - low) / nullif(high - low, 0), otherwise);

-- The BM25 score of the query's words in each record's kept queries, with no allowance for their number.
create function memdb.taught_word_scores(collection bigint, lexemes text[], terms text[], frequencies bigint[], entries float8)
returns table (entry_id bigint, score float8) language sql stable as $$
  select entry_id, sum(weight * memdb.saturation(tf, 1, 1))
  from (select ids, tfs, ln((entries + 1) / (0.5::float8 + least(entries,
          cardinality(ids) + coalesce(frequencies[array_position(terms, lexeme)], 0)))) weight
        from unnest(lexemes) lexeme, lateral (select hashtextextended(lexeme collate "C", collection) id) hashed, lateral (
          select array_agg(entry_id) ids, array_agg(queries) tfs
          from (select collection_id, entry_id, queries from memdb.taught_words
                where word between id and id order by word limit 32) w  -- the order forces the right index
          -- A word that so many records were taught says little, and reading them all would be slow.
          where collection_id = collection having count(*) between 1 and 31) held offset 0) weighed,
    lateral (select unnest(ids) entry_id, unnest(tfs) tf) posting
  group by entry_id
$$;

-- At least the `wanted` best of a hybrid search's candidates and of the records whose kept queries match, in no order.
-- The candidates come as three arrays. Without `numbers`, the search is by words alone, and scores are on BM25's scale.
create function memdb.learned_hits(
  collection bigint, vector_set bigint, body text, query memdb.query, numbers real[], filter memdb.filter,
  ids bigint[], keyword_scores float8[], vector_scores float8[], weight float8, min_similarity float8, wanted int)
returns table (entry_id bigint, score float8, keyword_score float8, vector_score float8) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
#variable_conflict use_column
declare
  -- How many records kept queries add to the candidates by their words, and how many by their vectors.
  nominees constant int := least(10, greatest(3, wanted / 3));
  -- Vectors nominate among this many of the records taught last, which bounds the scan. Words nominate among all.
  scanned constant int := 256;
  -- With this many kept queries, they count as much as the record's text.
  as_much_as_text constant float8 := 3;
  -- 1 where the model reads the query's script, and 0 without a vector.
  trust constant float8 := 2 * weight;
  -- The share of words in the match with kept queries. The rest is their mean vector's.
  by_words constant float8 := 1 - trust * 2 / 3;
  vector constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  lexemes constant text[] := memdb.query_lexemes(collection, body);
  entries float8 := query.entries;
  terms constant text[] := query.terms;
  frequencies constant bigint[] := query.frequencies;
  worded bigint[];
  word_scores float8[];
  near bigint[];
  nominated bigint[];
  added bigint[];
  nominee bigint;
begin
  if entries is null then
    entries := (select sum(c.entries) from memdb.counts c where collection_id = collection and lexeme = '');
  end if;
  select array_agg(entry_id), array_agg(score) into worded, word_scores from (
    select * from memdb.taught_word_scores(collection, lexemes, terms, frequencies, entries) order by 2 desc, 1) best;
  near := array(
    select entry_id from (select entry_id, memdb.distance(mean, vector) distance from memdb.feedback
                          where (collection_id, set_id) = (collection, vector_set) and vector is not null
                          order by taught_at desc limit scanned) latest
    order by distance, entry_id limit case when filter.every is null then nominees end);
  nominated := case when filter.every is null then worded[:nominees] || near else
    (memdb.passing(collection, filter.among, filter.arguments, worded))[:nominees]
    || (memdb.passing(collection, filter.among, filter.arguments, near))[:nominees] end;
  foreach nominee in array nominated loop
    if array_position(ids || added, nominee) is null then
      added := added || nominee;
    end if;
  end loop;
  if added is not null then
    select ids || array_agg(k.entry_id), keyword_scores || array_agg(k.score), vector_scores || array_agg(v.score)
    into ids, keyword_scores, vector_scores
    from memdb.keyword_scores(collection, query, added) k
      left join (select * from memdb.vector_scores(collection, vector_set, numbers, added) where vector is not null) v
      using (entry_id);
  end if;

  return query
  with measured as (
    select *, min(keyword) filter (where vector is not null) over () worst_keyword, max(keyword) over () best_keyword,
      min(cosine) over () worst_cosine, max(cosine) over () best_cosine, max(words) over () best_words
    from (select c.*, coalesce(queries, 0) queries, coalesce(factor, 1) factor, coalesce(similarity, cosine) similarity,
            coalesce(word_scores[array_position(worded, c.id)] / sqrt(nullif(queries, 0)), 0) words
          from unnest(ids, keyword_scores, vector_scores) c(id, keyword, cosine) left join lateral (
            select queries::float8, memdb.utility_factor(memdb.utility(helped, failed)) factor,
              case when set_id = vector_set then nullif(1 - memdb.distance(mean, vector), 'NaN') end similarity
            from memdb.feedback where (collection_id, entry_id) = (collection, c.id) offset 0) f on true offset 0) found
  ), matched as (
    select id, keyword, cosine, queries, factor, best_keyword, best_cosine, best_cosine - worst_cosine spread,
      (1 - weight) * by_keyword + weight * memdb.scaled(cosine, worst_cosine, best_cosine, (cosine is not null)::int) by_text,
      (1 - by_words) * least(2, greatest(0, memdb.scaled(similarity, worst_cosine, best_cosine, 1)))
        + by_words * by_taught_words
        -- As far as vectors are not used, a record whose text matches better than its kept queries loses nothing.
        + (1 - trust) * greatest(0, by_keyword - by_taught_words) by_queries
    from measured, lateral (
      select memdb.scaled(keyword, coalesce(worst_keyword, 0), best_keyword, sign(keyword)) by_keyword,
        memdb.scaled(words, 0, greatest(best_keyword, best_words), 0) by_taught_words) shares offset 0
  ), shortlist as (
    -- Queries resemble each other more than they resemble texts, so every taught record would rise. To keep them from
    -- burying the others, the best match by queries is drawn half way to the best taught record's match by text.
    select *, by_text + queries / (queries + as_much_as_text) * (by_queries * coalesce(
      (1 + max(by_text) filter (where queries > 0) over () / nullif(max(by_queries) filter (where queries > 0) over (), 0))
      / 2, 0) - by_text) blend
    from matched
  ), lifted as (
    -- A kept query that is far nearer than any text puts its record first. The gap is taken as a share of the room left
    -- up to 1, and of the spread of the texts' cosines. The fourth power leaves out queries that are only alike.
    select id, keyword, greatest(cosine, nearest) cosine, best_keyword, factor * (blend + 2 * case
      when nearest is null then repeated
      else trust * sqrt(of_room * greatest(of_room, least(1, of_spread))) + (1 - trust) * repeated end ^ 4) score
    from (select * from shortlist where coalesce(cosine, -1) >= min_similarity or id = any (nominated)
          order by id = any (nominated) desc, factor * blend desc
          fetch first (wanted + cardinality(nominated)) rows with ties) best,
      lateral (
        select max(1 - memdb.distance(embedding, vector)) filter (where set_id = vector_set) nearest,
          coalesce(max((q.words = (select nullif(memdb.word_ids(collection, lexemes), '{}')))::int), 0) repeated
        from memdb.kept_queries q where queries > 0 and (collection_id, entry_id) = (collection, best.id)) single,
      lateral (select greatest(0, nearest - best_cosine) / greatest(0.05, 1 - best_cosine) of_room,
                 greatest(0, nearest - best_cosine) / greatest(0.05, 1.5 * spread) of_spread) gap offset 0)
  select id, score / greatest(1, max(score) over ())
      * case when vector is null and best_keyword > 0 then best_keyword else 1 end, keyword, cosine
  from lifted where coalesce(cosine, -1) >= min_similarity and (vector is not null or score > 0);
end $$;
