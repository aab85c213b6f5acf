-- Written by `make revision`, which overwrites it.

CREATE OR REPLACE FUNCTION memdb.nearest(collection bigint, vector_set bigint, numbers real[], most integer, effort integer)
 RETURNS TABLE(entry_id bigint, score double precision)
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET enable_sort TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
 SET max_parallel_workers_per_gather TO '0'
AS $function$
declare
  query constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  own constant text := (select table_name from memdb.vector_sets where (collection_id, id) = (collection, vector_set));
  crowds bytea[];
  walk text;
  found_rows bigint := 0;
  callers_effort text;
  callers_scan text;
  ignored text;
begin
  -- Entries that tie at the cut are kept, up to a point, so that their keys decide and not the order of adding.
  return query
  select best.entry_id, 1 - distance from (
    select e.entry_id, memdb.distance(e.embedding, query) distance from memdb.embeddings e
    where (e.collection_id, e.set_id) = (collection, vector_set) order by 2, 1 limit most + 200) best
  order by distance fetch first (most) rows with ties;
  if own is null then
    return;
  end if;
  select t.crowds into crowds from memdb.vector_tables t where (collection_id, table_name) = (collection, own);
  walk := format('select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I %s
    order by memdb.distance(embedding, $1) limit $2', own, 'where not ' || memdb.in_crowd(crowds));
  if crowds is not null then
    -- One member tells how near its crowd is, so only the nearest crowds are read.
    return query execute format($sql$
      select member.entry_id, 1 - crowd.distance from (
        select hash, (select memdb.distance(embedding, $1) from memdb.%1$I
                      where %2$s and memdb.vector_hash(embedding) = hash limit 1) distance
        from unnest($3) hash order by 2) crowd,
        lateral (select entry_id from memdb.%1$I
                 where %2$s and memdb.vector_hash(embedding) = hash order by entry_id limit $2) member
      order by crowd.distance limit $2$sql$, own, memdb.in_crowd(crowds)) using query, most, crowds;
  end if;
  -- These two are set and put back by hand. With a SET clause for them, only a superuser could restore this function.
  callers_effort := current_setting('hnsw.ef_search');
  callers_scan := current_setting('hnsw.iterative_scan');
  ignored := set_config('hnsw.iterative_scan', 'off', true);
  -- A larger graph needs a longer walk for the same recall. Resetting ef_search tells what the server, database,
  -- role or connection asks for, which counts if it is more.
  perform set_config('hnsw.ef_search', least(1000, greatest(
    effort * greatest(1, sum(entries)::float8 / 100000) ^ 0.25, set_config('hnsw.ef_search', null, true)::int))::int::text, true)
  from memdb.counts where collection_id = collection and lexeme = '';
  -- A walk that can be resumed keeps every vector that it rejects, which takes an eighth longer.
  if most < 1000 then
    return query execute walk using query, most;
    get diagnostics found_rows = row_count;
  end if;
  if found_rows < most then
    perform set_config('hnsw.iterative_scan', 'relaxed_order', true);
    return query execute walk using query, most;
    get diagnostics found_rows = row_count;
  end if;
  ignored := set_config('hnsw.ef_search', callers_effort, true);
  ignored := set_config('hnsw.iterative_scan', callers_scan, true);
  -- A graph with many dead or equal vectors can come up short; then nothing but reading them all will do.
  if found_rows < most then
    return query execute format(
      'select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I order by 2 desc, 1 limit $2', own) using query, most;
  end if;
end $function$;

CREATE OR REPLACE FUNCTION memdb.has_new_crowds(v memdb.vector_sets)
 RETURNS boolean
 LANGUAGE sql
 STABLE
RETURN COALESCE((NOT (memdb.crowds_in(to_regclass(('memdb.'::text || quote_ident((v).table_name)))) <@ COALESCE((SELECT vector_tables.crowds FROM memdb.vector_tables WHERE ((vector_tables.collection_id = (has_new_crowds.v).collection_id) AND (vector_tables.table_name = (has_new_crowds.v).table_name))), '{}'::bytea[]))), false);
