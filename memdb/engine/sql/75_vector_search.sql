-- For each of these entries that has a vector, the cosine similarity of its whole text.
create function memdb.whole_scores(collection bigint, vector_set bigint, numbers real[], ids bigint[])
returns table (entry_id bigint, score float8) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off
set max_parallel_workers_per_gather = 0 as $$
declare
  query constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  own constant text := (select table_name from memdb.vector_sets where (collection_id, id) = (collection, vector_set));
begin
  return query select e.entry_id, 1 - memdb.distance(e.embedding, query) from memdb.embeddings e
  where (e.collection_id, e.set_id) = (collection, vector_set) and e.entry_id = any (ids) and e.piece_start = -1;
  if own is not null then
    -- The subquery spares the planner an estimate for each id.
    return query execute format('select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I
      where entry_id = any ((select $2)::bigint[]) and piece_start = -1', own) using query, ids;
  end if;
end $$;

-- For each of these entries that has a vector: the best cosine similarity among its vectors, that of its whole text,
-- the characters of its best piece, and how many pieces it has. A text of one piece has no start and stop.
create function memdb.vector_scores(collection bigint, vector_set bigint, numbers real[], ids bigint[])
returns table (entry_id bigint, score float8, whole float8, piece_start int, piece_stop int, pieces int)
language plpgsql stable rows 100
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off
set max_parallel_workers_per_gather = 0 as $$
declare
  query constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  own constant text := (select table_name from memdb.vector_sets where (collection_id, id) = (collection, vector_set));
begin
  -- The least of the arrays is that of the nearest piece, or of the first among equals.
  return query
  select w.entry_id, 1 - least(w.distance, best[1]), 1 - w.distance, best[2]::int, best[3]::int, w.pieces
  from (select e.entry_id, e.pieces, memdb.distance(e.embedding, query) distance, case when e.pieces > 1 then (
          select min(array[memdb.distance(p.embedding, query), p.piece_start, p.piece_stop]) from memdb.embeddings p
          where (p.collection_id, p.set_id, p.entry_id) = (collection, vector_set, e.entry_id) and p.piece_start >= 0) end best
        from memdb.embeddings e
        where (e.collection_id, e.set_id) = (collection, vector_set) and e.entry_id = any (ids) and e.piece_start = -1
        offset 0) w;
  if own is not null then
    return query execute format($sql$
      select entry_id, 1 - least(distance, best[1]), 1 - distance, best[2]::int, best[3]::int, pieces
      from (select entry_id, pieces, memdb.distance(embedding, $1) distance, case when pieces > 1 then (
              select min(array[memdb.distance(p.embedding, $1), p.piece_start, p.piece_stop]) from memdb.%1$I p
              where p.entry_id = e.entry_id and p.piece_start >= 0) end best
            from memdb.%1$I e where entry_id = any ((select $2)::bigint[]) and piece_start = -1 offset 0) w$sql$, own)
    using query, ids;
  end if;
end $$;

-- A vector that is near a query. `pieces` is how many its entry has.
create type memdb.near_vector as (entry_id bigint, score float8, pieces int);

create function memdb.count_entries(vectors memdb.near_vector[]) returns bigint language plpgsql immutable parallel safe as $$
begin
  return (select count(distinct entry_id) from unnest(vectors));
end $$;

-- The nearest vector of each of at least the `most` nearest entries of a set, among others and in no order: exactly from
-- embeddings, by HNSW from its own table. An entry may be returned more than once.
-- `effort` is the ef_search for a graph that needs no more than the usual 100.
create function memdb.nearest(collection bigint, vector_set bigint, numbers real[], most int, effort int)
returns table (entry_id bigint, score float8, pieces int) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set enable_hashagg = off
set plan_cache_mode = force_generic_plan set jit = off set max_parallel_workers_per_gather = 0 as $$
declare
  query constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  own text;
  crowds bytea[];
  crowd record;
  members memdb.near_vector[];
  stretch float8;
  uncrowded text;
  walk text;
  near memdb.near_vector[];
  reach int := most;
  entries bigint := 0;
  callers_effort text;
  callers_scan text;
  ignored text;
begin
  -- Entries that tie at the cut are kept, up to a point, so that their keys decide and not the order of adding.
  return query
  select best.entry_id, 1 - distance, best.pieces from (
    select e.entry_id, min(memdb.distance(e.embedding, query)) distance, min(e.pieces) pieces from memdb.embeddings e
    where (e.collection_id, e.set_id) = (collection, vector_set) group by 1 order by 2, 1 limit most + 200) best
  order by distance fetch first (most) rows with ties;
  -- A graph that has grown since it was measured needs a longer walk for the same recall.
  select v.table_name, t.crowds, coalesce(t.effort, 100) / 100::float8 * greatest(1, (
    select sum(c.entries) from memdb.counts c where collection_id = collection and lexeme = '')::float8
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
    for crowd in execute format($sql$
      select hash, (select memdb.distance(embedding, $1) from memdb.%I
                    where %s and memdb.vector_hash(embedding) = hash limit 1) distance
      from unnest($2) hash order by 2$sql$, own, memdb.in_crowd(crowds)) using query, crowds
    loop
      execute format($sql$
        select array(select distinct on (entry_id) row(entry_id, 1 - $1, pieces)::memdb.near_vector from memdb.%I
                     where %s and memdb.vector_hash(embedding) = $2 order by entry_id limit $3)$sql$,
        own, memdb.in_crowd(crowds))
      into members using crowd.distance, crowd.hash, most;
      near := near || members;
      exit when memdb.count_entries(near) >= most;
    end loop;
    return query select * from unnest(near);
  end if;
  walk := format('select array(select row(entry_id, 1 - distance, pieces)::memdb.near_vector from (
    select entry_id, memdb.distance(embedding, $1) distance, pieces from memdb.%I %s order by 2 limit $2) walked)',
    own, uncrowded);
  -- These two are set and put back by hand. With a SET clause for them, only a superuser could restore this function.
  callers_effort := current_setting('hnsw.ef_search');
  callers_scan := current_setting('hnsw.iterative_scan');
  if callers_scan <> 'off' then
    ignored := set_config('hnsw.iterative_scan', 'off', true);
  end if;
  -- Resetting ef_search tells what the server, database, role or connection asks for, which counts if it is more.
  effort := least(1000, greatest(effort * stretch, set_config('hnsw.ef_search', null, true)::int));
  ignored := set_config('hnsw.ef_search', effort::text, true);
  -- A walk that can be resumed keeps every vector that it rejects, which takes an eighth longer.
  if most < 1000 then
    execute walk into near using query, most;
    entries := memdb.count_entries(near);
  end if;
  while entries < most loop
    -- Where an entry came with several of its pieces, more vectors are needed.
    if entries > 0 and entries < cardinality(near) then
      reach := least(2.0 * most * cardinality(near) / entries, 16 * reach);
    end if;
    perform set_config('hnsw.iterative_scan', 'relaxed_order', true),
      set_config('hnsw.ef_search', least(1000, greatest(effort, reach))::text, true);
    execute walk into near using query, reach;
    entries := memdb.count_entries(near);
    exit when cardinality(near) < reach;
  end loop;
  ignored := set_config('hnsw.ef_search', callers_effort, true);
  ignored := set_config('hnsw.iterative_scan', callers_scan, true);
  if entries >= most then
    return query select * from unnest(near);
  else
    -- A graph with many dead or equal vectors can come up short; then nothing but reading them all will do.
    return query execute format('select entry_id, 1 - min(memdb.distance(embedding, $1)), min(pieces) from memdb.%I
      group by 1 order by 2 desc, 1 limit $2', own) using query, most;
  end if;
end $$;

-- The memdb.vector_scores of the `wanted` entries most similar to a vector, and of any that tie with the last.
-- A memdb.shortlist has every entry whose score is `complete_from` or more. If enough of those pass, no others are read.
create function memdb.vector_hits(
  collection bigint, vector_set bigint, numbers real[], wanted int, effort int, filter memdb.filter,
  shortlist bigint[] = null, complete_from float8 = null)
returns table (entry_id bigint, score float8, whole float8, piece_start int, piece_stop int, pieces int)
language plpgsql stable rows 100 set jit = off as $$
declare
  ids bigint[] := filter.ids;
  reach int;
  near bigint[];
begin
  if shortlist is not null and ids is null then
    if filter.every is not null then
      shortlist := memdb.passing(collection, filter.among, filter.arguments, shortlist);
    end if;
    return query
    with best as materialized (
      select * from memdb.vector_scores(collection, vector_set, numbers, shortlist) s
      order by s.score desc fetch first (wanted) rows with ties)
    select * from best where (select count(*) from best b where b.score >= complete_from) >= wanted;
    if found then
      return;
    end if;
  end if;
  if filter.every is null then
    -- Only a text of several pieces is read again.
    return query
    with best as materialized (
      select n.entry_id, max(n.score) score, max(n.pieces) pieces
      from memdb.nearest(collection, vector_set, numbers, wanted, effort) n
      group by 1 order by 2 desc fetch first (wanted) rows with ties)
    select b.entry_id, b.score, b.score, null::int, null::int, 1 from best b where b.pieces = 1
    union all
    select * from memdb.vector_scores(collection, vector_set, numbers, array(select b.entry_id from best b where b.pieces > 1))
    where exists (select from best b where b.pieces > 1)
    order by 2 desc;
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
        select n.entry_id from memdb.nearest(collection, vector_set, numbers, reach, greatest(160, reach + 40)) n
        group by 1 order by max(n.score) desc fetch first (reach) rows with ties);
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
