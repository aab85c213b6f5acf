-- How feedback changes a hybrid search. docs/feedback.md explains the rule, and docs/performance.md measures it.

-- From 0.4 for a record that always fails, through 1, to 1.1 for one that always helps. It rises little and late,
-- because all that a proven record gains, a new one loses.
create function memdb.utility_factor(utility float8) returns float8 language sql immutable parallel safe
return case when utility < 0.5::float8 then 0.4::float8 + 1.2::float8 * utility
  else 1 + 0.1::float8 * (2 * utility - 1) ^ 4 end;

-- The BM25 score of the query's words in each record's kept queries, best first, with no allowance for their number.
create function memdb.taught_words(collection bigint, lexemes text[], query memdb.query, out ids bigint[], out scores float8[])
language plpgsql stable set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  -- A word in this many kept queries says little, and reading them all would be slow.
  common constant int := 200;
  entries constant float8 := coalesce(query.entries,
    (select sum(c.entries) from memdb.counts c where collection_id = collection and lexeme = ''));
  terms constant text[] := query.terms;
  frequencies constant bigint[] := query.frequencies;
begin
  select array_agg(entry_id), array_agg(score) into ids, scores from (
    select entry_id, sum(ln((entries + 1) / (least(df, entries) + 0.5::float8)) * memdb.saturation(tf, 1, 1)) score
    from unnest(lexemes) lexeme, lateral (
      select entry_id, count(*) tf, sum(count(*)::int) over () holders,
        count(*) over () + coalesce((select frequencies[array_position(terms, lexeme)]), 0) df
      -- Tested outside, so that the planner takes the index of words.
      from (select collection_id, entry_id from memdb.kept_queries
            where words @> array[hashtextextended(lexeme collate "C", collection)] limit common) q
      where collection_id = collection group by entry_id) held
    where holders < common group by entry_id order by score desc, entry_id) summed;
end $$;

-- The `wanted` best of a hybrid search's candidates and of the records whose kept queries match.
-- The candidates come as three arrays. Without `numbers`, the search is by words alone, and scores are on BM25's scale.
create function memdb.learned_hits(
  collection bigint, vector_set bigint, body text, query memdb.query, numbers real[], filter memdb.filter,
  ids bigint[], keyword_scores float8[], vector_scores float8[], weight float8, min_similarity float8, wanted int)
returns table (entry_id bigint, score float8, keyword_score float8, vector_score float8) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = on set plan_cache_mode = force_generic_plan set jit = off as $$
#variable_conflict use_column
declare
  -- How many records kept queries add to the candidates by their words, and how many by their vectors.
  nominees constant int := 10;
  -- Vectors nominate among this many of the records taught last, which bounds the scan. Words nominate among all.
  scanned constant int := 500;
  -- With this many kept queries, they count as much as the record's text.
  as_much_as_text constant float8 := 3;
  -- The share of words in the match with kept queries. The rest is their mean vector's.
  by_words constant float8 := 1 - 2 * weight * 2 / 3;
  vector constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  lexemes constant text[] := memdb.query_lexemes(collection, body);
  same_words constant bigint[] := nullif(memdb.word_ids(collection, lexemes), '{}');
  worded bigint[];
  word_scores float8[];
  near bigint[];
  added bigint[];
begin
  select * into worded, word_scores from memdb.taught_words(collection, lexemes, query);
  near := array(
    select entry_id from (select entry_id, memdb.distance(mean, vector) distance from memdb.feedback
                          where (collection_id, set_id) = (collection, vector_set) and vector is not null
                          order by taught_at desc limit scanned) latest
    order by distance, entry_id);
  added := array(
    select unnest(list[:nominees]) from (values (worded), (near)) ranked(best), lateral (
      select case when filter.every is null then best
        else memdb.passing(collection, filter.among, filter.arguments, best) end list) passed
    except select unnest(ids));
  if added <> '{}' then
    select ids || array_agg(k.entry_id), keyword_scores || array_agg(k.score), vector_scores || array_agg(v.score)
    into ids, keyword_scores, vector_scores
    from memdb.keyword_scores(collection, query, added) k
      left join (select * from memdb.vector_scores(collection, vector_set, numbers, added) where vector is not null) v
      using (entry_id);
  end if;

  return query
  with measured as materialized (
    select c.*, coalesce(f.queries, 0) queries, coalesce(f.factor, 1) factor, f.similarity,
      coalesce(word_scores[array_position(worded, c.id)] / sqrt(nullif(f.queries, 0)), 0) words
    from unnest(ids, keyword_scores, vector_scores) c(id, keyword, cosine) left join lateral (
      select queries, memdb.utility_factor(memdb.utility(helped, failed)) factor,
        case when set_id = vector_set then nullif(1 - memdb.distance(mean, vector), 'NaN') end similarity
      from memdb.feedback where (collection_id, entry_id) = (collection, c.id) offset 0) f on true
  ), bounds as materialized (
    select case when vector is null then 0 else min(keyword) end worst_keyword, max(keyword) best_keyword,
      min(cosine) worst_cosine, max(cosine) best_cosine, max(words) best_words
    from measured
  ), scaled as (
    select measured.*, best_cosine, best_keyword,
      memdb.scaled(keyword, worst_keyword, best_keyword, sign(keyword)) by_keyword,
      memdb.scaled(cosine, worst_cosine, best_cosine, (cosine is not null)::int) by_cosine,
      memdb.scaled(coalesce(similarity, cosine), worst_cosine, best_cosine, 1) by_similarity,
      memdb.scaled(words, 0, greatest(best_keyword, best_words), 0) by_taught_words
    from measured, bounds
  ), matched as materialized (
    select *, (1 - weight) * by_keyword + weight * by_cosine by_text,
      case when queries = 0 then 0 else
        (1 - by_words) * least(2, greatest(0, by_similarity)) + by_words * by_taught_words
        -- As far as vectors are not used, a record whose text matches better than its kept queries loses nothing.
        + (1 - 2 * weight) * greatest(0, by_keyword - by_taught_words) end by_queries
    from scaled
  ), blended as materialized (
    -- Queries resemble each other more than they resemble texts, so every taught record would rise. To keep them from
    -- burying the others, the best match by queries is drawn half way to the best taught record's match by text.
    select *, factor * (by_text + queries / (queries + as_much_as_text) * (by_queries * (
      select coalesce((1 + max(by_text) / nullif(max(by_queries), 0)) / 2, 0) from matched where queries > 0) - by_text)) blend
    from matched
  ), shortlist as (
    (select * from blended where coalesce(cosine, -1) >= min_similarity
     order by blend desc fetch first (wanted) rows with ties)
    union (select * from blended where queries > 0 order by by_queries desc, id limit 3)
    union (select * from blended where words > 0 order by words * sqrt(queries) desc, id limit 3)
  ), lifted as (
    -- A kept query that is nearly this one puts its record first. The fourth power leaves out those that are only alike.
    select id, keyword, greatest(cosine, nearest) cosine, best_keyword, blend + 2 * factor * greatest(0, coalesce(
      2 * weight * (nearest - best_cosine) / greatest(0.05, 1 - best_cosine) + (1 - 2 * weight) * repeated, repeated)) ^ 4 score
    from shortlist, lateral (
      select max(1 - memdb.distance(embedding, vector)) filter (where set_id = vector_set) nearest,
        coalesce(max((q.words = same_words)::int), 0) repeated
      from memdb.kept_queries q where queries > 0 and (collection_id, entry_id) = (collection, shortlist.id)) single)
  select id, score / greatest(1, max(score) over ())
      * case when vector is null and best_keyword > 0 then best_keyword else 1 end, keyword, cosine
  from lifted where coalesce(cosine, -1) >= min_similarity and (vector is not null or score > 0);
end $$;

-- A value on the scale where `low` is 0 and `high` is 1, or `otherwise` if there is no such scale or no value.
create function memdb.scaled(value float8, low float8, high float8, otherwise float8) returns float8
language sql immutable parallel safe
return coalesce((value - low) / nullif(high - low, 0), otherwise);
