-- What a process of release 0.1.0 calls, and this release does not.

create function memdb.node_fields(collection bigint, node bigint)
returns table (instruction text, content text, example json, expected_type text, value float8, visits bigint, status text)
language sql stable as $$
  select instruction, content, example, expected_type, value, visits,
    case when status = 'open' and statement_timestamp() < (
      select leased_until from memdb.frontier where (collection_id, entry_id) = (collection, node))
    then 'claimed' else status end
  from memdb.nodes where (collection_id, entry_id) = (collection, node) offset 0
$$;

create function memdb.read_nodes(collection bigint, ids bigint[])
returns table (key text, body text, metadata text, created_at timestamp, instruction text, content text, example text,
               expected_type text, value float8, visits bigint, status text, id bigint, place bigint)
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off as $$
begin
  return query
  select e.key, null::text, e.metadata::text, e.created_at at time zone 'UTC',
    k.instruction, k.content, k.example::text, k.expected_type,
    k.value, k.visits, k.status, e.id, wanted.place
  from unnest(ids) with ordinality wanted(id, place),
    lateral (select * from memdb.entries e where e.collection_id = collection and e.id between wanted.id and wanted.id
             order by e.id limit 1) e,
    memdb.node_fields(collection, e.id) k;
end $$;

create function memdb.best_child(collection bigint, node bigint, exploration float8) returns bigint
language sql stable as $$
  select (memdb.ranked_children(collection, node, exploration, '{}'))[1]
$$;

create function memdb.claim(collection bigint, most int, lease float8, keys text[], passes text, arguments jsonb)
returns table (node bigint, claim uuid) language sql as $$
  select node, claim from memdb.claim_nodes(collection, most, lease, keys, passes, arguments, null)
$$;

create function memdb.finish(collection bigint, key text, claim uuid) returns bigint language sql as $$
  select memdb.close_node(collection, key, claim, 'done')
$$;
