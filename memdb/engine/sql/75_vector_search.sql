-- The cosine similarity of each of these entries that has a vector.
create function memdb.vector_scores(collection bigint, vector_set bigint, numbers real[], ids bigint[])
returns table (entry_id bigint, score float8) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off
set max_parallel_workers_per_gather = 0 as $$
declare
  query constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  own constant text := (select table_name from memdb.vector_sets where (collection_id, id) = (collection, vector_set));
begin
  return query select e.entry_id, 1 - memdb.distance(e.embedding, query) from memdb.embeddings e
  where (e.collection_id, e.set_id) = (collection, vector_set) and e.entry_id = any (ids);
  if own is not null then
    -- The subquery spares the planner an estimate for each id.
    return query execute format('select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I
      where entry_id = any ((select $2)::bigint[])', own) using query, ids;
  end if;
end $$;

-- At least the `most` nearest vectors of a set, in no order: exactly from embeddings, by HNSW from its own table.
-- `effort` is the ef_search for a graph that needs no more than the usual 100. An entry may be returned more than once.
-- With a memdb.shortlist, only those entries of embeddings are read.
create function memdb.nearest(
  collection bigint, vector_set bigint, numbers real[], most int, effort int, shortlist bigint[] = null)
returns table (entry_id bigint, score float8) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off set max_parallel_workers_per_gather = 0 as $$
declare
  query constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  own text;
  crowds bytea[];
  stretch float8;
  uncrowded text;
  walk text;
  found_rows bigint := 0;
  callers_effort text;
  callers_scan text;
  ignored text;
begin
  -- Entries that tie at the cut are kept, up to a point, so that their keys decide and not the order of adding.
  if shortlist is null then
    return query
    select best.entry_id, 1 - distance from (
      select e.entry_id, memdb.distance(e.embedding, query) distance from memdb.embeddings e
      where (e.collection_id, e.set_id) = (collection, vector_set) order by 2, 1 limit most + 200) best
    order by distance fetch first (most) rows with ties;
  else
    return query
    select best.entry_id, 1 - distance from (
      select e.entry_id, memdb.distance(e.embedding, query) distance from memdb.embeddings e
      where (e.collection_id, e.set_id) = (collection, vector_set) and e.entry_id = any (shortlist)
      order by 2, 1 limit most + 200) best
    order by distance fetch first (most) rows with ties;
  end if;
  -- A graph that has grown since it was measured needs a longer walk for the same recall.
  select v.table_name, t.crowds, coalesce(t.effort, 100) / 100::float8 * greatest(1, (
    select sum(entries) from memdb.counts where collection_id = collection and lexeme = '')::float8
    / greatest(100000, t.measured_rows)) ^ 0.25
  into own, crowds, stretch
  from memdb.vector_sets v left join lateral (
    select * from memdb.vector_tables where (collection_id, table_name) = (collection, v.table_name) offset 0) t on true
  where (v.collection_id, v.id) = (collection, vector_set) and v.table_name is not null;
  if own is null then
    return;
  end if;
  if crowds is not null then
    uncrowded := 'where not ' || memdb.in_crowd(crowds);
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
  walk := format('select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I %s
    order by memdb.distance(embedding, $1) limit $2', own, uncrowded);
  -- These two are set and put back by hand. With a SET clause for them, only a superuser could restore this function.
  callers_effort := current_setting('hnsw.ef_search');
  callers_scan := current_setting('hnsw.iterative_scan');
  if callers_scan <> 'off' then
    ignored := set_config('hnsw.iterative_scan', 'off', true);
  end if;
  -- Resetting ef_search tells what the server, database, role or connection asks for, which counts if it is more.
  ignored := set_config('hnsw.ef_search', least(1000, greatest(
    effort * stretch, set_config('hnsw.ef_search', null, true)::int))::int::text, true);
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
end $$;

-- The `wanted` entries most similar to a vector, and any that tie with the last.
create function memdb.vector_hits(
  collection bigint, vector_set bigint, numbers real[], wanted int, effort int, filter memdb.filter,
  shortlist bigint[] = null)
returns table (entry_id bigint, score float8) language plpgsql stable set jit = off as $$
declare
  ids bigint[] := filter.ids;
  reach int;
  near bigint[];
begin
  if filter.every is null then
    return query select distinct * from memdb.nearest(collection, vector_set, numbers, wanted, effort, shortlist) n
    order by n.score desc fetch first (wanted) rows with ties;
    return;
  end if;
  if ids is null then
    reach := ceil((1.3 * wanted + 10) / filter.share);
  end if;
  while ids is null loop
    if reach > 5000 then  -- from here, scoring all that pass is quicker than walking the graph
      ids := memdb.passing(collection, filter.every, filter.arguments);
    else
      near := array(
        select n.entry_id
        from (select distinct * from memdb.nearest(collection, vector_set, numbers, reach, greatest(160, reach + 40))) n
        order by n.score desc fetch first (reach) rows with ties);
      ids := memdb.passing(collection, filter.among, filter.arguments, near);
      if cardinality(ids) < wanted and cardinality(near) >= reach then
        ids := null;
        reach := reach * 4;
      end if;
    end if;
  end loop;
  return query select * from memdb.vector_scores(collection, vector_set, numbers, ids) s
  order by s.score desc fetch first (wanted) rows with ties;
end $$;
