-- How far a graph must be walked depends on its vectors, so each is measured when it is built.

-- Up to 100 entries of a set, and at most one in a hundred, to serve as queries. They are left out of the graph until
-- it is measured, since a vector that is in it leads straight to its own neighbours. None has many pieces, because
-- inserting those afterwards is slow.
create function memdb.sample_vectors(v memdb.vector_sets) returns bigint[] language plpgsql stable as $$
declare
  sample bigint[];
begin
  execute format('select array(select entry_id from (%1$s) v where piece_start < 0 and pieces <= 100 order by hashint8(entry_id)
    limit (select least(100, count(*) / 100) from (%1$s) v where piece_start < 0))', memdb.vectors_query(v)) into sample;
  return sample;
end $$;

-- The ef_search, from 100 to 1,000, at which the graph of `own` gives 97% of the ten nearest to the sample's vectors.
create function memdb.measure_effort(v memdb.vector_sets, own text, crowds bytea[], sample bigint[]) returns int
language plpgsql set enable_seqscan = off set enable_nestloop = on set jit = off set max_parallel_workers_per_gather = 0 as $$
declare
  goal constant float8 := 0.97;
  graph constant text := format('memdb.%I %s', own, 'where not ' || memdb.in_crowd(crowds));
  callers_effort text;
  queries memdb.embeddings[];
  tenths float8[];
  recall float8;
  effort int := 100;
begin
  -- Adding 0 keeps the graph out of the exact search.
  execute format($sql$
    with uncrowded as not materialized (select embedding from %s)
    select array_agg(row($1, $2, entry_id, text_hash, embedding, piece_start, piece_stop, pieces)::memdb.embeddings),
      array_agg(tenth)
    from (select * from (%s) v where entry_id = any ($3) order by hashint8(entry_id + piece_start) limit 100) q, lateral (
      select memdb.distance(g.embedding, q.embedding) + 0 tenth from uncrowded g order by 1 offset 9 limit 1) exact$sql$,
    graph, memdb.vectors_query(v))
  into queries, tenths using v.collection_id, v.id, sample;
  if queries is null then
    return effort;
  end if;
  callers_effort := current_setting('hnsw.ef_search');
  while effort < 1000 loop
    perform set_config('hnsw.ef_search', effort::text, true);
    execute format($sql$
      select count(*) filter (where distance <= $2[n]) / (10.0 * cardinality($2))
      from unnest($1) with ordinality q(collection_id, set_id, entry_id, text_hash, query, start, stop, piece_count, n), lateral (
        select memdb.distance(embedding, query) distance from %s order by memdb.distance(embedding, query) limit 10) found$sql$,
      graph)
    into recall using queries, tenths;
    exit when recall >= goal;
    effort := least(1000, effort * 1.3);
  end loop;
  perform set_config('hnsw.ef_search', callers_effort, true);
  return effort;
end $$;
