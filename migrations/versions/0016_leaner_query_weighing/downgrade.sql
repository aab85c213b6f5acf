-- Written by `make revision`, which overwrites it.

drop function memdb.analyze_query_every_way(bigint,text);

CREATE OR REPLACE FUNCTION memdb.weigh_query(collection bigint, body text)
 RETURNS memdb.query
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
declare
  weighed memdb.query;
begin
  select array_agg(lexeme), array_agg(df), array_agg(weight), jsonb_object_agg(lexeme, weight), min(n),
    min(mean_length)
  into weighed
  from (select t.lexeme, df, repeats * ln(1 + (n - df + 0.5) / (df + 0.5::float8)) weight, n, mean_length
        from (select sum(entries)::float8 n, sum(tokens)::float8 / nullif(sum(entries), 0)::float8 mean_length
              from memdb.counts where collection_id = collection and lexeme = '') whole,
          (select lexeme, max(cardinality(positions)) repeats
           from (select language, analyzer_version from memdb.collections where id = collection
                 union all select language, analyzer_version from memdb.reindexing where collection_id = collection) used,
             unnest(memdb.analyze_query(language, analyzer_version, body))
           group by lexeme) t,
          lateral (select sum(entries)::bigint df from memdb.counts c
                   where c.collection_id = collection and c.lexeme = t.lexeme collate "C") c
        where df > 0 order by df, t.lexeme collate "C") terms;
  return weighed;
end $function$;

CREATE OR REPLACE FUNCTION memdb.analyze_query(language text, analyzer_version integer, body text)
 RETURNS tsvector
 LANGUAGE sql
 STABLE PARALLEL SAFE
RETURN memdb.lexemes(language, analyzer_version, CASE WHEN ((analyzer_version > 1) AND (body = upper(body)) AND (body ~ '[[:upper:]](?:\W+[[:upper:]]+){3}'::text)) THEN lower(body) ELSE body END);
