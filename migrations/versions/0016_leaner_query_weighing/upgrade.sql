-- Written by `make revision`, which overwrites it.

-- A query's lexemes. Capitals mark no acronyms in a query that is all capitals and has four words or more.
create or replace function memdb.analyze_query(language text, analyzer_version int, body text) returns tsvector
language plpgsql stable parallel safe as $$
begin
  if analyzer_version > 1 and body = upper(body) and body ~ '[[:upper:]](?:\W+[[:upper:]]+){3}' then
    body := lower(body);
  end if;
  return memdb.lexemes(language, analyzer_version, body);
end $$;

-- During a reindex, a query has the lexemes of each language and analyzer that entries may be in, none counted twice.
-- It is apart from memdb.weigh_query because starting this plan would slow every search.
create function memdb.analyze_query_every_way(collection bigint, body text) returns tsvector
language plpgsql stable set enable_seqscan = off set jit = off as $$
declare
  merged tsvector;
  earlier record;
begin
  select memdb.analyze_query(language, analyzer_version, body) into merged from memdb.collections where id = collection;
  for earlier in select * from memdb.reindexing where collection_id = collection order by language, analyzer_version loop
    merged := merged
      || ts_delete(memdb.analyze_query(earlier.language, earlier.analyzer_version, body), tsvector_to_array(merged));
  end loop;
  return merged;
end $$;

create or replace function memdb.weigh_query(collection bigint, body text) returns memdb.query language plpgsql stable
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
                  from memdb.collections where id = collection)) t,
          lateral (select sum(entries)::bigint df from memdb.counts c
                   where c.collection_id = collection and c.lexeme = t.lexeme collate "C") c
        where df > 0 order by df, t.lexeme collate "C") terms;
  return weighed;
end $$;
