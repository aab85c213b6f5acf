-- These two are inlined into callers that turn sorting off. `between node and node` with ORDER BY then forces the
-- right index. With `= node`, on a table that was small when analyzed, the planner may take the other index of edges.
create function memdb.children_of(collection bigint, node bigint) returns setof bigint language sql stable as $$
  select child_id from memdb.edges where collection_id = collection and parent_id between node and node
  order by parent_id, child_id
$$;

create function memdb.parents_of(collection bigint, node bigint) returns setof bigint language sql stable as $$
  select parent_id from memdb.edges where collection_id = collection and child_id between node and node
  order by child_id, parent_id
$$;

-- The id of each key, or null for an unknown one.
create function memdb.node_ids(collection bigint, keys text[]) returns bigint[] language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off as $$
begin
  return array(
    select (select id from memdb.entries e where e.collection_id = collection
            and e.key between wanted and wanted order by e.key limit 1)
    from unnest(keys) wanted);
end $$;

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
               expected_type text, value float8, visits bigint, status text, priority float8,
               updated_at timestamp, expires_at timestamp, id bigint, place bigint)
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off as $$
begin
  return query
  select e.key, null::text, e.metadata::text, e.created_at at time zone 'UTC',
    k.instruction, k.content, k.example::text, k.expected_type,
    k.value, k.visits, k.status, k.priority,
    coalesce(e.updated_at, e.created_at) at time zone 'UTC', null::timestamp, e.id, wanted.place
  from unnest(ids) with ordinality wanted(id, place),
    lateral (select * from memdb.entries e where e.collection_id = collection and e.id between wanted.id and wanted.id
             order by e.id limit 1) e,
    memdb.node_columns(collection, e.id) k;
end $$;

create function memdb.neighbours(collection bigint, node bigint, down boolean) returns bigint[] language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off as $$
begin
  if down then
    return array(select * from memdb.children_of(collection, node));
  end if;
  return array(select * from memdb.parents_of(collection, node));
end $$;

-- The starts and what they reach, breadth first, each once. The walk stops as soon as it has `most`.
create function memdb.reach(collection bigint, starts bigint[], down boolean, most bigint = null) returns bigint[]
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off as $$
begin
  return array(
    with recursive reached(id) as (
      select unnest(starts)
      union
      select step.id from reached, lateral (
        select * from memdb.children_of(collection, reached.id) where down
        union all
        select * from memdb.parents_of(collection, reached.id) where not down offset 0) step(id))
    select id from reached limit most);
end $$;

-- The nodes with no children (down) or no parents.
create function memdb.graph_ends(collection bigint, down boolean) returns bigint[] language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off as $$
begin
  return array(
    select entry_id from memdb.nodes where collection_id = collection
    and case when down then (select * from memdb.children_of(collection, entry_id) limit 1)
             else (select * from memdb.parents_of(collection, entry_id) limit 1) end is null);
end $$;

-- Searches upward from the target, because in a search space a node has far fewer ancestors than descendants.
create function memdb.shortest_path(collection bigint, source bigint, target bigint) returns bigint[]
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
  most bigint := 1;
  reached bigint[];
  toward_target jsonb;
  path bigint[] := array[source];
begin
  loop
    most := most * 4;
    reached := memdb.reach(collection, array[target], false, most);
    exit when source = any (reached);
    if cardinality(reached) < most then
      return '{}';
    end if;
  end loop;
  -- A node's child that was reached first is one step nearer to the target.
  select jsonb_object_agg(parent, place) into toward_target from (
    select parent, min(place) place
    from unnest(reached[:array_position(reached, source) - 1]) with ordinality r(id, place),
      lateral (select * from memdb.parents_of(collection, r.id) offset 0) p(parent)
    group by parent) nearest;
  while source <> target loop
    source := reached[(toward_target -> source::text)::int];
    path := array_append(path, source);
  end loop;
  return path;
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
