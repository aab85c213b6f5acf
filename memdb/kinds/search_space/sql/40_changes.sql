-- memdb calls each function here while it holds the collection's advisory lock exclusively.

-- That lock cannot refresh a repeatable-read snapshot, which may lack the edge that closes a cycle. So every change
-- of edges writes the space's row in memdb.graphs, and PostgreSQL fails the one whose snapshot is stale.
create function memdb.mark_graph(collection bigint) returns void language plpgsql set enable_seqscan = off as $$
declare
  -- With the time, because a restore into another cluster would meet the same transaction ids again.
  me constant text := pg_current_xact_id() || ' ' || extract(epoch from now());
begin
  -- Once in a transaction: each further version of the row would slow the next lookup.
  if not exists (select from memdb.graphs where (collection_id, changed_by) = (collection, me)) then
    insert into memdb.graphs values (collection, me) on conflict (collection_id) do update set changed_by = me;
  end if;
end $$;

-- A child that is the parent or one of its ancestors, if there is one. It walks down from the children and up from
-- the parent by turns, so the cost is that of the smaller side: constant for a new leaf and for a new root.
create function memdb.closes_cycle(collection bigint, parent bigint, children bigint[]) returns bigint
language plpgsql stable set jit = off as $$
declare
  most bigint := cardinality(children) + 1;
  reached bigint[];
begin
  loop
    reached := memdb.reach(collection, children, true, most);
    if cardinality(reached) < most and parent <> all (reached) then
      return null;
    end if;
    reached := memdb.reach(collection, array[parent], false, most);
    if cardinality(reached) < most then
      return (select min(id) from (select unnest(reached) intersect select unnest(children)) shared(id));
    end if;
    most := most * 4;
  end loop;
end $$;

create function memdb.add_edges(collection bigint, parents bigint[], children bigint[]) returns void language plpgsql
set enable_seqscan = off set jit = off as $$
begin
  perform memdb.mark_graph(collection);
  insert into memdb.edges select collection, * from unnest(parents, children) on conflict do nothing;
end $$;

-- Links the parent to all the children, or to none: then it returns the place of one that would close a cycle.
create function memdb.link(collection bigint, parent bigint, children bigint[]) returns int language plpgsql as $$
declare
  culprit constant bigint := memdb.closes_cycle(collection, parent, children);
begin
  if culprit is not null then
    return array_position(children, culprit);
  end if;
  perform memdb.add_edges(collection, array_fill(parent, array[cardinality(children)]), children);
  return null;
end $$;

create function memdb.unlink(collection bigint, parent bigint, child bigint) returns void language plpgsql
set enable_seqscan = off set jit = off as $$
begin
  perform memdb.mark_graph(collection);
  delete from memdb.edges where (collection_id, parent_id, child_id) = (collection, parent, child);
end $$;

create function memdb.unlink_nodes(collection bigint, ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set enable_indexscan = on
set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  touching constant tid[] := array(
    select edge.ctid from unnest(ids) id, lateral (
      (select ctid from memdb.edges where collection_id = collection and parent_id between id and id
       order by parent_id, child_id)
      union all
      (select ctid from memdb.edges where collection_id = collection and child_id between id and id
       order by child_id, parent_id) offset 0) edge);
begin
  perform memdb.mark_graph(collection);
  -- Until this function returns. It leaves the planner only the rows' addresses to go by.
  perform set_config('enable_indexscan', 'off', true);
  delete from memdb.edges where collection_id = collection and ctid = any (touching);
end $$;

create function memdb.nodes_removed() returns trigger language plpgsql set jit = off as $$
declare
  part record;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.edges;
    return null;
  end if;
  for part in select collection_id, array_agg(entry_id) ids from old_rows group by 1 loop
    if exists (select from memdb.anchors where collection_id = part.collection_id) then
      perform memdb.unlink_nodes(part.collection_id, part.ids);
    end if;
  end loop;
  return null;
end $$;

create trigger edges_removed after delete on memdb.nodes referencing old table as old_rows
  for each statement execute function memdb.nodes_removed();
create trigger edges_truncated after truncate on memdb.nodes for each statement execute function memdb.nodes_removed();

create function memdb.backpropagate(collection bigint, node bigint, reward float8) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  id bigint;
begin
  foreach id in array memdb.reach(collection, array[node], false) loop
    update memdb.nodes set value = value + reward, visits = visits + 1 where (collection_id, entry_id) = (collection, id);
  end loop;
end $$;

-- Removes the node and those of its descendants that no other node leads to.
create function memdb.prune(collection bigint, node bigint) returns int language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  below bigint[];
  shared bigint[];
  doomed bigint[];
begin
  perform memdb.mark_graph(collection);
  below := memdb.reach(collection, array[node], true);
  shared := array(
    select id from unnest(below[2:]) id, unnest(memdb.neighbours(collection, id, false)) parent
    where parent not in (select unnest(below)));
  doomed := array(select unnest(below) except select unnest(memdb.reach(collection, shared, true)));
  delete from memdb.entries where collection_id = collection and id = any (doomed);
  return cardinality(doomed);
end $$;
