-- A query's lexemes that occur in the collection, rarest first.
create type memdb.query as (
  terms text[],
  frequencies bigint[],  -- how many entries hold each term
  weights float8[],      -- inverse document frequency, times the term's count in the query
  weight_of jsonb,       -- the same by term, for lookup in logarithmic time
  entries float8,
  mean_length float8
);

-- During a reindex, a query has the lexemes of each language and analyzer that entries may be in, none counted twice.
-- It is apart from memdb.weigh_query because starting this plan would slow every search.
create function memdb.analyze_query_every_way(collection bigint, body text) returns tsvector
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

create function memdb.weigh_query(collection bigint, body text) returns memdb.query language plpgsql stable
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

-- BM25 divides a term's count by that count plus base + slope * length / mean length.
-- With k1 = 1.2 and b = 0.75, the base is k1 * (1 - b) and the slope is k1 * b.
create function memdb.bm25_base() returns float8 language sql immutable parallel safe
return 0.3::float8;

create function memdb.bm25_slope() returns float8 language sql immutable parallel safe
return 0.9::float8;

-- BM25's weight for a term's count in an entry, without the constant factor k1 + 1.
create function memdb.saturation(tf float8, length float8, mean_length float8) returns float8
language sql immutable parallel safe
return tf / (tf + memdb.bm25_base() + memdb.bm25_slope() * length / mean_length);

-- The exact BM25 score of each of these entries.
create function memdb.keyword_scores(collection bigint, query memdb.query, ids bigint[])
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
