-- A filter reaches SQL as two queries that memdb's client writes from fixed field names and operators; the user's
-- values travel apart, as `arguments` ($1). Both give rows of entries of collection $2: `every` all that pass,
-- `among` those of the ids $3 that do. They run with the caller's own rights.
create type memdb.filter as (
  every text,
  among text,
  arguments jsonb,
  share float8,  -- the estimated share of entries that pass
  ids bigint[]   -- all entries that pass, if few; in memdb.passing's order unless the sample was the whole collection
);

-- How often an entry holds a term, to within 5%, for a small part of what unnesting its lexemes costs.
-- ts_rank of one term is 0.1 * (1 + 1/4 + ... + 1/n^2) / 1.644934, and that sum is near 1.644934 - 1 / (n + 0.5).
create function memdb.rough_count(lexemes tsvector, term tsquery) returns float8 language sql immutable parallel safe
return 1 / (1.644934::float8 * (1 - 10 * ts_rank(lexemes, term)::float8)) - 0.5::float8;

-- For a query with more terms than this, a rough BM25 score costs as much as an exact one.
create function memdb.rough_score_terms() returns int language sql immutable parallel safe
return 48;

-- The ids of the entries that `query` gives. `favour` is a keyword query: unless it has too many terms, the ids are
-- sorted by a rough BM25 score for it, which is cheap here because the filter has already read each row.
create function memdb.passing(collection bigint, query text, arguments jsonb, ids bigint[] = null, favour memdb.query = null)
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

-- Tries the filter on a sample, so that the way it is applied depends on the data and not on planner statistics.
create function memdb.size_up_filter(collection bigint, every text, among text, arguments jsonb, favour memdb.query)
returns memdb.filter language plpgsql stable
set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  -- With fewer of the sample passing than this, scoring all that pass is quicker than searching and discarding.
  few constant int := 5;
  -- The first costs share * entries, and the second 1 / share, so they meet at a share of 1 / sqrt(entries).
  sample_size constant int := (
    select greatest(100, sqrt(greatest(0, sum(entries))::float8 / 10)) from memdb.counts
    where collection_id = collection and lexeme = '');
  sample constant bigint[] := array(
    select id from memdb.entries where collection_id = collection order by text_hash limit sample_size);
  passed constant bigint[] := memdb.passing(collection, among, arguments, sample);
begin
  return (every, among, arguments, cardinality(passed)::float8 / sample_size,
    case when cardinality(sample) < sample_size then passed
         when cardinality(passed) < few then memdb.passing(collection, every, arguments, favour => favour) end
  )::memdb.filter;
end $$;
