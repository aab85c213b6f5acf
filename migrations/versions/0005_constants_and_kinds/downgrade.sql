-- Written by `make revision`, which overwrites it.

drop function memdb.rough_score_terms();
drop function memdb.analyzed_characters();
drop table memdb.kinds;

CREATE OR REPLACE FUNCTION memdb."analyze"(language regconfig, body text)
 RETURNS tsvector
 LANGUAGE plpgsql
 IMMUTABLE PARALLEL SAFE
AS $function$
declare
  ideographs constant text := '[\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f]+';
  words text := left(body, 32000);
  grams text;
  lexemes tsvector;
begin
  if octet_length(words) > length(words) then
    words := left(normalize(words, nfkc), 32000);
    if words ~ ideographs then
      select string_agg(this || coalesce(' ' || this || following, ''), ' ') into grams
      from regexp_matches(words, ideographs, 'g') run,
        lateral (select this, lead(this) over () following from string_to_table(run[1], null) this) characters;
      words := regexp_replace(words, ideographs, ' ', 'g');
    end if;
    words := regexp_replace(words, '[\u00a0-\u00bf\u2000-\u200b\u200e-\u206f\u3000-\u3004\u3008-\u3020\u30fb\ufffd]+', ' ', 'g');
  end if;
  -- Lone spaces are left alone: each match costs far more than a character that is passed over.
  words := regexp_replace(words collate "C", '[!-/:-@[-`{-~][ -/:-@[-`{-~]*', ' ', 'g');
  if words collate "C" ~ '[a-z][0-9]*[A-Z]|[A-Z][A-Z][a-z][a-z]' then
    select concat_ws(' ', words, string_agg(
             regexp_replace(regexp_replace(word, '([a-z0-9])([A-Z])', '\1 \2', 'g'),
                            '([A-Z])([A-Z][a-z][a-z])', '\1 \2', 'g'), ' '))
    into words
    from regexp_split_to_table(words collate "C", '\s+') word where word ~ '[a-z][0-9]*[A-Z]|[A-Z][A-Z][a-z][a-z]';
  end if;
  lexemes := to_tsvector(language, words);
  return case when grams is null then lexemes else lexemes || to_tsvector('pg_catalog.simple', grams) end;
end $function$;

CREATE OR REPLACE FUNCTION memdb.saturation(tf double precision, length double precision, mean_length double precision)
 RETURNS double precision
 LANGUAGE sql
 IMMUTABLE PARALLEL SAFE
RETURN (tf / ((tf + (0.3)::double precision) + (((0.9)::double precision * length) / mean_length)));

CREATE OR REPLACE FUNCTION memdb.passing(collection bigint, query text, arguments jsonb, ids bigint[] DEFAULT NULL::bigint[], favour memdb.query DEFAULT NULL::memdb.query)
 RETURNS bigint[]
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_sort TO 'on'
 SET jit TO 'off'
 SET max_parallel_workers_per_gather TO '0'
AS $function$
declare
  tests tsquery[];
  ordering text;
  passed bigint[];
begin
  if cardinality(favour.terms) <= 48 then
    select array_agg(array_to_tsvector(array[term])::text::tsquery order by n),
      'order by ' || string_agg(format(
        'case when lexemes @@ $4[%1$s] then %2$L / (1 + (0.3 + $5 * length) / memdb.rough_count(lexemes, $4[%1$s])) else 0 end',
        n, weight), ' + ' order by n) || ' desc, id'
    into tests, ordering
    from unnest(favour.terms, favour.weights) with ordinality q(term, weight, n);
  end if;
  execute format('select array(select id from (%s) e %s)', query, ordering)
  into passed using arguments, collection, ids, tests, 0.9 / favour.mean_length;
  return passed;
end $function$;

CREATE OR REPLACE FUNCTION memdb.keyword_candidates(collection bigint, query memdb.query, wanted integer, filter memdb.filter)
 RETURNS bigint[]
 LANGUAGE plpgsql
 STABLE
AS $function$
declare
  -- The more terms a query has, the less any one of them says, so it needs more postings and more candidates.
  terms constant int := least(cardinality(query.terms), 60);
  growth constant float8 := greatest(1, query.entries / 100000) ^ 0.35;
  budget float8 := (2200 + 150 * terms + 10 * wanted) * growth;
  most int := greatest(50 * growth + 5 * terms, wanted + wanted / 2);
  postings constant bigint := (select sum(f) from unnest(query.frequencies) f);
  ids bigint[] := filter.ids;
  reach int;
  best bigint[];
begin
  if query.terms is null then
    return '{}';
  end if;
  -- Reading every posting makes the order exact, which saves scoring spare candidates.
  if postings <= 1.5 * budget then
    budget := postings;
    most := wanted + 2;
  end if;
  while filter.every is null loop
    best := memdb.best_by_postings(collection, query, budget, most);
    if cardinality(best) >= wanted or budget >= postings then
      return best;
    end if;
    budget := 4 * budget;  -- thousands of terms spread it so thin that all may lead to the same few entries
  end loop;
  if ids is null then
    reach := ceil((1.2 * most + 20) / filter.share);
    budget := budget / sqrt(filter.share);
    best := memdb.best_by_postings(collection, query, budget, reach);
    ids := memdb.passing(collection, filter.among, filter.arguments, best);
    if cardinality(ids) >= greatest(wanted, most / 2) or (postings <= budget and cardinality(best) < reach) then
      return ids;
    end if;
    ids := memdb.passing(collection, filter.every, filter.arguments, favour => query);  -- it shuns the best matches
  end if;
  -- All are scored if they are few, or if memdb.passing left them in no order. Its order is less sure for more terms.
  return case when cardinality(ids) <= 300 or terms > 48 then ids else ids[:30 + 2 * wanted + 2 * terms] end;
end $function$;

comment on column memdb_report.collections.kind is 'texts, experiences, skills, search_space or knowledge.';

CREATE OR REPLACE FUNCTION memdb_report.search(kind text, collection text, query text, k bigint DEFAULT 5)
 RETURNS TABLE(key text, text text, score double precision)
 LANGUAGE plpgsql
 STABLE SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET jit TO 'off'
AS $function$
declare
  kinds constant text[] := '{texts,experiences,skills,search_space,knowledge}';
  searched constant bigint := (select c.id from memdb.collections c where (c.kind, c.name) = (search.kind, collection));
  weighed memdb.query;
begin
  if kind is null or kind <> all (kinds) then
    raise invalid_parameter_value using
      message = format('Unknown kind %L. The kinds are: %s.', left(kind, 100), array_to_string(kinds, ', '));
  end if;
  if k is null or k not between 1 and 10000 then
    raise invalid_parameter_value using message = 'k is out of range: the limits are 1 and 10,000.';
  end if;
  -- As in the library, a collection that has had no write yet is an empty one.
  if searched is null or query is null then
    return;
  end if;
  weighed := memdb.weigh_query(searched, left(query, 32000));
  return query
  select hit.key, (select e.text from memdb.entries e where (e.collection_id, e.id) = (searched, hit.entry_id)), hit.score
  from (select s.entry_id, s.key, s.score
        from memdb.keyword_scores(searched, weighed,
                                  memdb.keyword_candidates(searched, weighed, k::int, null::memdb.filter)) s
        where s.score > 0 order by s.score desc, s.key collate "C" limit k) hit
  order by hit.score desc, hit.key collate "C";
end $function$;

drop function memdb.bm25_slope();
drop function memdb.bm25_base();
