-- A query's lexemes that occur in the collection, rarest first.
create type memdb.query as (
  terms text[],
  frequencies bigint[],  -- how many entries hold each term
  weights float8[],      -- inverse document frequency, times the term's count in the query
  weight_of jsonb,       -- the same by term, for lookup in logarithmic time
  mean_length float8
);

create function memdb.weigh_query(collection bigint, body text) returns memdb.query language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  weighed memdb.query;
begin
  select array_agg(lexeme), array_agg(df), array_agg(weight), jsonb_object_agg(lexeme, weight), min(mean_length)
  into weighed
  from (select t.lexeme, df, cardinality(positions) * ln(1 + (n - df + 0.5) / (df + 0.5::float8)) weight, mean_length
        from (select sum(entries)::float8 n, sum(tokens)::float8 / nullif(sum(entries), 0)::float8 mean_length
              from memdb.counts where collection_id = collection and lexeme = '') whole,
          unnest(memdb.analyze((select language::regconfig from memdb.collections where id = collection), body)) t,
          lateral (select sum(entries)::bigint df from memdb.counts c
                   where c.collection_id = collection and c.lexeme = t.lexeme collate "C") c
        where df > 0 order by df, t.lexeme collate "C") terms;
  return weighed;
end $$;

-- BM25's weight for a term's count in an entry, with k1 = 1.2 and b = 0.75, and without the constant factor k1 + 1.
create function memdb.saturation(tf float8, length float8, mean_length float8) returns float8
language sql immutable parallel safe
return tf / (tf + 0.3::float8 + 0.9::float8 * length / mean_length);

-- The exact BM25 score of each of these entries.
create function memdb.keyword_scores(collection bigint, query memdb.query, ids bigint[])
returns table (entry_id bigint, key text, score float8) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  terms constant text[] := query.terms;
  weight_of constant jsonb := query.weight_of;
  mean_length constant float8 := query.mean_length;
begin
  return query
  select e.id, e.key, (
    select coalesce(sum((weight_of -> lexeme)::float8 * memdb.saturation(cardinality(positions), e.length, mean_length)), 0)
    from unnest(ts_filter(setweight(e.lexemes, 'A', terms), '{a}')))
  from memdb.entries e where e.collection_id = collection and e.id = any (ids);
end $$;

-- The entries that score highest on at most `budget` postings, best first. Rare terms are read whole, and common
-- ones from their best posting on. Where all postings fit the budget, the order is exact.
create function memdb.best_by_postings(collection bigint, query memdb.query, budget bigint, most int)
returns bigint[] language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  terms constant text[] := query.terms;
  weights constant float8[] := query.weights;
  mean_length constant float8 := query.mean_length;
  quotas bigint[];
  weight_left float8 := (select sum(w ^ 2) from unnest(weights) w);
  postings_left bigint := (select sum(f) from unnest(query.frequencies) f);
begin
  for i in 1 .. cardinality(terms) loop
    quotas[i] := case when postings_left <= budget then query.frequencies[i]
      else least(query.frequencies[i], ceil(budget * least(1, weights[i] ^ 2 / greatest(weight_left, 1e-30)))) end;
    budget := budget - quotas[i];
    postings_left := postings_left - query.frequencies[i];
    weight_left := weight_left - weights[i] ^ 2;
  end loop;
  -- Entries that tie at the cut are kept, up to a point, so that their keys decide and not the order of adding.
  return array(
    select entry_id from (
      select entry_id, sum(weight * memdb.saturation(tf, length, mean_length)) score
      from unnest(terms, weights, quotas) q(term, weight, quota),
        lateral (select entry_id, tf, length from memdb.postings
                 where collection_id = collection and lexeme = term collate "C"
                 order by dilution, tf, length, entry_id limit quota) p
      group by entry_id order by score desc, entry_id limit most + 200) best
    order by score desc fetch first (most) rows with ties);
end $$;

-- Entries among which the `wanted` best are to be found. memdb.keyword_scores then ranks them.
create function memdb.keyword_candidates(collection bigint, query memdb.query, wanted int, filter memdb.filter)
returns bigint[] language plpgsql stable as $$
declare
  budget bigint := 4000 + 20 * wanted;
  most constant int := 50 + wanted;
  postings constant bigint := (select sum(f) from unnest(query.frequencies) f);
  reach int;
  best bigint[];
  passed bigint[];
begin
  if query.terms is null then
    return '{}';
  elsif filter.every is null then
    return memdb.best_by_postings(collection, query, budget, most);
  elsif filter.ids is not null then
    return filter.ids;
  end if;
  reach := ceil(1.5 * most / filter.share);
  budget := budget / sqrt(filter.share);
  best := memdb.best_by_postings(collection, query, budget, reach);
  passed := memdb.passing(collection, filter.among, filter.arguments, best);
  if cardinality(passed) >= most / 2 + wanted / 2 or (postings <= budget and cardinality(best) < reach) then
    return passed;
  end if;
  -- The filter shuns the best matches.
  return memdb.passing(collection, filter.every, filter.arguments);
end $$;
