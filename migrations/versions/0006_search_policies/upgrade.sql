-- Written by `make revision`, which overwrites it.

drop trigger open_changed on memdb.nodes;
drop index memdb.frontier_best_idx;
alter table memdb.nodes add column priority double precision;
alter table memdb.frontier add column priority double precision;
alter table memdb.frontier add column attempts integer default 0 not null;
alter table memdb.frontier alter priority set statistics 0;

create index frontier_best_idx on memdb.frontier (collection_id, coalesce(priority, value) desc, entry_id)
  where leased_until is null;

create or replace function memdb.follow_open_nodes() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.frontier;
  elsif new.status = 'open' then
    insert into memdb.frontier (collection_id, entry_id, value, priority)
    values (new.collection_id, new.entry_id, new.value, new.priority)
    on conflict (collection_id, entry_id) do update set value = excluded.value, priority = excluded.priority;
  else
    delete from memdb.frontier where (collection_id, entry_id) = (old.collection_id, old.entry_id);
  end if;
  return null;
end $$;

create trigger open_changed after update on memdb.nodes for each row
  when ('open' in (old.status, new.status)
        and (old.status, old.value, old.priority) is distinct from (new.status, new.value, new.priority))
  execute function memdb.follow_open_nodes();

-- A node's fields. The status "claimed" is computed from the lease and never stored, so it ends when the lease does.
create function memdb.node_columns(collection bigint, node bigint)
returns table (instruction text, content text, example json, expected_type text, value float8, visits bigint, status text,
               priority float8)
language sql stable as $$
  select instruction, content, example, expected_type, value, visits,
    case when status = 'open' and statement_timestamp() < (
      select leased_until from memdb.frontier where (collection_id, entry_id) = (collection, node))
    then 'claimed' else status end,
    priority
  from memdb.nodes where (collection_id, entry_id) = (collection, node) offset 0
$$;

-- The columns of a Kind's selection (less the searched text, which only repeats two of them), then each node's id and
-- its place among the ids.
create function memdb.node_rows(collection bigint, ids bigint[])
returns table (key text, body text, metadata text, created_at timestamp, instruction text, content text, example text,
               expected_type text, value float8, visits bigint, status text, priority float8, id bigint, place bigint)
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off as $$
begin
  return query
  select e.key, null::text, e.metadata::text, e.created_at at time zone 'UTC',
    k.instruction, k.content, k.example::text, k.expected_type,
    k.value, k.visits, k.status, k.priority, e.id, wanted.place
  from unnest(ids) with ordinality wanted(id, place),
    lateral (select * from memdb.entries e where e.collection_id = collection and e.id between wanted.id and wanted.id
             order by e.id limit 1) e,
    memdb.node_columns(collection, e.id) k;
end $$;

-- The children whose status is not in `skip`, best first by UCT: mean reward plus a bonus for having been tried little.
-- Unvisited children come first, then keys break ties. Null for a leaf.
create function memdb.ranked_children(collection bigint, node bigint, exploration float8, skip text[]) returns bigint[]
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  tries constant float8 := (select greatest(visits, 1) from memdb.nodes where (collection_id, entry_id) = (collection, node));
  children constant bigint[] := memdb.neighbours(collection, node, true);
begin
  return case when children <> '{}' then array(
    select id from unnest(children) child(id), memdb.node_columns(collection, child.id) n
    where status <> all (skip)
    order by case when visits > 0 then value / visits + exploration * sqrt(ln(tries) / visits) end desc nulls first,
      (select key from memdb.entries e where (e.collection_id, e.id) = (collection, child.id))) end;
end $$;

-- Follows the best children down to a leaf. Where all children are skipped, it goes back and takes the next best.
create function memdb.best_leaf(collection bigint, root bigint, exploration float8, skip text[]) returns bigint
language plpgsql stable set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  stack bigint[] := array[root];
  height int := (select count(*) from memdb.node_columns(collection, root) where status <> all (skip));
  -- A hash set of the nodes tried, since several ways may lead to one. Searching a plain array would be quadratic.
  buckets constant int := 1024;
  tried text[] := array_fill(' '::text, array[buckets], array[0]);
  node bigint;
  children bigint[];
begin
  while height > 0 loop
    node := stack[height];
    height := height - 1;
    continue when strpos(tried[node % buckets], ' ' || node || ' ') > 0;
    tried[node % buckets] := tried[node % buckets] || node || ' ';
    children := memdb.ranked_children(collection, node, exploration, skip);
    if children is null then
      return node;
    end if;
    for place in reverse cardinality(children)..1 loop
      height := height + 1;
      stack[height] := children[place];
    end loop;
  end loop;
  return null;
end $$;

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

create or replace function memdb.best_child(collection bigint, node bigint, exploration float8) returns bigint
language sql stable as $$
  select (memdb.ranked_children(collection, node, exploration, '{}'))[1]
$$;

create or replace function memdb.claim(collection bigint, most int, lease float8, keys text[], passes text, arguments jsonb)
returns table (node bigint, claim uuid) language sql as $$
  select node, claim from memdb.claim_nodes(collection, most, lease, keys, passes, arguments, null)
$$;

create or replace function memdb.finish(collection bigint, key text, claim uuid) returns bigint language sql as $$
  select memdb.close_node(collection, key, claim, 'done')
$$;
