-- Claims up to `most` open nodes. It never waits: it skips locked rows, and does not take the collection's lock.
-- `passes` is null, or a condition on frontier row f that memdb's client writes as it does a memdb.filter.
create function memdb.claim(collection bigint, most int, lease float8, keys text[], passes text, arguments jsonb)
returns table (node bigint, claim uuid) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
  moment constant timestamptz := clock_timestamp();
  chosen bigint[];
begin
  for node in
    select entry_id from memdb.frontier where collection_id = collection and leased_until <= moment
    order by leased_until for update skip locked
  loop
    update memdb.frontier set leased_until = null where (collection_id, entry_id) = (collection, node);
  end loop;

  if keys is not null then
    -- COALESCE keeps the planner from the index of all unclaimed nodes.
    execute format($sql$
      select array(select free.entry_id from unnest($4) wanted(id), lateral (
        select entry_id from memdb.frontier f where (collection_id, entry_id) = ($2, wanted.id)
        and coalesce(leased_until, '-infinity') = '-infinity' and %s offset 0 for update skip locked) free limit $3)
      $sql$, coalesce(passes, 'true'))
    into chosen using arguments, collection, most, memdb.node_ids(collection, keys);
  elsif passes is not null then
    execute format($sql$
      select array(select entry_id from memdb.frontier f where collection_id = $2 and leased_until is null and %s
                   order by value desc, entry_id limit $3 for update skip locked)$sql$, passes)
    into chosen using arguments, collection, most;
  else
    chosen := array(select entry_id from memdb.frontier where collection_id = collection and leased_until is null
                    order by value desc, entry_id limit most for update skip locked);
  end if;

  foreach node in array chosen loop
    update memdb.frontier set token = gen_random_uuid(), leased_until = clock_timestamp() + lease * interval '1 second'
    where (collection_id, entry_id) = (collection, node) returning token into claim;
    return next;
  end loop;
end $$;

-- Extends a claim's lease or, given none, gives the claim up. Returns the node's id, or null if the claim is not held.
create function memdb.set_lease(collection bigint, key text, claim uuid, lease float8) returns bigint language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  node bigint := (memdb.node_ids(collection, array[key]))[1];
begin
  update memdb.frontier
  set token = case when lease is not null then token end, leased_until = clock_timestamp() + lease * interval '1 second'
  where (collection_id, entry_id, token) = (collection, node, claim) returning entry_id into node;
  return node;
end $$;

-- Marks a claimed node done, and returns its id, or null if the claim is not held.
create function memdb.finish(collection bigint, key text, claim uuid) returns bigint language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  node bigint := (memdb.node_ids(collection, array[key]))[1];
begin
  delete from memdb.frontier where (collection_id, entry_id, token) = (collection, node, claim) returning entry_id into node;
  update memdb.nodes set status = 'done' where (collection_id, entry_id) = (collection, node);
  return node;
end $$;

create function memdb.has_open_nodes(collection bigint) returns boolean language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
  return exists (select from memdb.frontier where collection_id = collection);
end $$;
