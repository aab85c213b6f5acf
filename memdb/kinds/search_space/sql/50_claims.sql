-- Locks up to `most` unclaimed nodes, best first, other than those in `passed`.
-- `passes` is null, or a condition on frontier row f that memdb's client writes as it does a memdb.filter.
create function memdb.free_nodes(collection bigint, most int, keys text[], passes text, arguments jsonb, passed bigint[])
returns bigint[] language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
  chosen bigint[];
begin
  if keys is not null then
    -- COALESCE keeps the planner from the index of all unclaimed nodes.
    execute format($sql$
      select array(select free.entry_id from unnest($4) wanted(id), lateral (
        select entry_id from memdb.frontier f where (collection_id, entry_id) = ($2, wanted.id) and entry_id <> all ($5)
        and coalesce(leased_until, '-infinity') = '-infinity' and %s offset 0 for update skip locked) free limit $3)
      $sql$, coalesce(passes, 'true'))
    into chosen using arguments, collection, most, memdb.node_ids(collection, keys), passed;
  elsif passes is not null then
    execute format($sql$
      select array(select entry_id from memdb.frontier f
                   where collection_id = $2 and leased_until is null and entry_id <> all ($4) and %s
                   order by coalesce(priority, value) desc, entry_id limit $3 for update skip locked)$sql$, passes)
    into chosen using arguments, collection, most, passed;
  else
    chosen := array(select entry_id from memdb.frontier
                    where collection_id = collection and leased_until is null and entry_id <> all (passed)
                    order by coalesce(priority, value) desc, entry_id limit most for update skip locked);
  end if;
  return chosen;
end $$;

-- Claims up to `most` open nodes, and closes those on the way that have had `max_attempts` claims.
-- It never waits: it skips locked rows, and does not take the collection's lock.
create function memdb.claim_nodes(collection bigint, most int, lease float8, keys text[], passes text, arguments jsonb,
                                  max_attempts int)
returns table (node bigint, claim uuid, attempt int) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
  moment constant timestamptz := clock_timestamp();
  passed bigint[] := '{}';
  again boolean := true;
begin
  for node in
    select entry_id from memdb.frontier where collection_id = collection and leased_until <= moment
    order by leased_until for update skip locked
  loop
    update memdb.frontier set leased_until = null where (collection_id, entry_id) = (collection, node);
  end loop;

  while again loop
    again := false;
    foreach node in array memdb.free_nodes(collection, most, keys, passes, arguments, passed) loop
      update memdb.frontier
      set token = gen_random_uuid(), leased_until = clock_timestamp() + lease * interval '1 second', attempts = attempts + 1
      where (collection_id, entry_id) = (collection, node) and (max_attempts is null or attempts < max_attempts)
      returning token, attempts into claim, attempt;
      if found then
        most := most - 1;
        return next;
        continue;
      end if;
      again := true;
      perform from memdb.nodes where (collection_id, entry_id) = (collection, node) for no key update skip locked;
      if found then
        update memdb.nodes set status = 'given up' where (collection_id, entry_id) = (collection, node);
      end if;
      -- Still queued, because a writer holds its row. A later claim closes it.
      if exists (select from memdb.frontier where (collection_id, entry_id) = (collection, node)) then
        passed := passed || node;
      end if;
    end loop;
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

-- Gives a claimed node its final status, and returns its id, or null if the claim is not held.
create function memdb.close_node(collection bigint, key text, claim uuid, outcome text) returns bigint language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  node bigint := (memdb.node_ids(collection, array[key]))[1];
begin
  delete from memdb.frontier where (collection_id, entry_id, token) = (collection, node, claim) returning entry_id into node;
  update memdb.nodes set status = outcome where (collection_id, entry_id) = (collection, node);
  return node;
end $$;

create function memdb.has_open_nodes(collection bigint) returns boolean language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
  return exists (select from memdb.frontier where collection_id = collection);
end $$;
