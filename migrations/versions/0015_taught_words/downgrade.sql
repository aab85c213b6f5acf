-- Written by `make revision`, which overwrites it.

drop function memdb.taught_word_scores(bigint,text[],text[],bigint[],double precision);
drop table memdb.taught_words;
CREATE INDEX kept_queries_words_idx ON memdb.kept_queries USING gin (words) WITH (fastupdate=off);

CREATE OR REPLACE FUNCTION memdb.query_lexemes(collection bigint, body text)
 RETURNS text[]
 LANGUAGE plpgsql
 STABLE
AS $function$
begin
  return (select tsvector_to_array(memdb.analyze(language::regconfig, body)) from memdb.collections where id = collection);
end $function$;

CREATE OR REPLACE FUNCTION memdb.sum_up_queries(collection bigint, ids bigint[])
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
declare
  active constant bigint := (select id from memdb.vector_sets where collection_id = collection and state = 'active');
  entry bigint;
begin
  foreach entry in array ids loop
    update memdb.feedback set (queries, taught_at, set_id, mean) = (
      select count(*), max(kept_at), max(set_id) filter (where set_id = active),
        memdb.mean_vector(array_agg(embedding order by text_hash) filter (where set_id = active))
      from memdb.kept_queries where (collection_id, entry_id) = (collection, entry))
    where (collection_id, entry_id) = (collection, entry);
  end loop;
end $function$;

CREATE OR REPLACE FUNCTION memdb.utility_factor(utility double precision)
 RETURNS double precision
 LANGUAGE sql
 IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN (utility < (0.5)::double precision) THEN ((0.4)::double precision + ((1.2)::double precision * utility)) ELSE ((1)::double precision + ((0.1)::double precision * ((((2)::double precision * utility) - (1)::double precision) ^ (4)::double precision))) END;

CREATE OR REPLACE FUNCTION memdb.taught_words(collection bigint, lexemes text[], query memdb.query, OUT ids bigint[], OUT scores double precision[])
 RETURNS record
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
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
end $function$;

CREATE OR REPLACE FUNCTION memdb.learned_hits(collection bigint, vector_set bigint, body text, query memdb.query, numbers real[], filter memdb.filter, ids bigint[], keyword_scores double precision[], vector_scores double precision[], weight double precision, min_similarity double precision, wanted integer)
 RETURNS TABLE(entry_id bigint, score double precision, keyword_score double precision, vector_score double precision)
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'on'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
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
end $function$;

CREATE OR REPLACE FUNCTION memdb.reindex_batch(collection bigint)
 RETURNS integer
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET jit TO 'off'
AS $function$
declare
  -- A writer of these entries waits for one batch, which these bounds keep to a fraction of a second.
  most_entries constant int := 500;
  most_tokens constant int := 20000;
  owner memdb.collections;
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
  select * into owner from memdb.collections where id = collection;
  update memdb.entries e set (lexemes, length, analyzer_version) = (
    select lexemes, memdb.token_count(lexemes), owner.analyzer_version from memdb.entry_lexemes(owner, e.text) lexemes)
  where collection_id = collection and id = any (held);
  update memdb.kept_queries set words = memdb.word_ids(collection, memdb.query_lexemes(collection, text))
  where collection_id = collection and entry_id = any (held);
  update memdb.reindexing set remaining_through = coalesce(skipped, due[cardinality(due)] - 1)
  where collection_id = collection;
  return cardinality(held);
end $function$;
