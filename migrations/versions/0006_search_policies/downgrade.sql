-- Written by `make revision`, which overwrites it.

drop function memdb.close_node(bigint,text,uuid,text);
drop function memdb.claim_nodes(bigint,integer,double precision,text[],text,jsonb,integer);
drop function memdb.free_nodes(bigint,integer,text[],text,jsonb,bigint[]);
drop function memdb.best_leaf(bigint,bigint,double precision,text[]);
drop function memdb.ranked_children(bigint,bigint,double precision,text[]);
drop function memdb.node_rows(bigint,bigint[]);
drop function memdb.node_columns(bigint,bigint);
drop trigger open_changed on memdb.nodes;
drop index memdb.frontier_best_idx;
alter table memdb.frontier drop column attempts;
alter table memdb.frontier drop column priority;
alter table memdb.nodes drop column priority;
CREATE INDEX frontier_best_idx ON memdb.frontier USING btree (collection_id, value DESC, entry_id) WHERE (leased_until IS NULL);

CREATE OR REPLACE FUNCTION memdb.follow_open_nodes()
 RETURNS trigger
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.frontier;
  elsif new.status = 'open' then
    insert into memdb.frontier (collection_id, entry_id, value) values (new.collection_id, new.entry_id, new.value)
    on conflict (collection_id, entry_id) do update set value = excluded.value;
  else
    delete from memdb.frontier where (collection_id, entry_id) = (old.collection_id, old.entry_id);
  end if;
  return null;
end $function$;

CREATE TRIGGER open_changed AFTER UPDATE ON memdb.nodes FOR EACH ROW WHEN (((('open'::text = old.status) OR ('open'::text = new.status)) AND ((old.status <> new.status) OR (old.value <> new.value)))) EXECUTE FUNCTION memdb.follow_open_nodes();

CREATE OR REPLACE FUNCTION memdb.best_child(collection bigint, node bigint, exploration double precision)
 RETURNS bigint
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
declare
  tries constant float8 := (select greatest(visits, 1) from memdb.nodes where (collection_id, entry_id) = (collection, node));
begin
  return (
    select id from unnest(memdb.neighbours(collection, node, true)) child(id),
      lateral (select value, visits from memdb.nodes where (collection_id, entry_id) = (collection, child.id) offset 0) n
    order by case when visits > 0 then value / visits + exploration * sqrt(ln(tries) / visits) end desc nulls first,
      (select key from memdb.entries e where (e.collection_id, e.id) = (collection, child.id))
    limit 1);
end $function$;

CREATE OR REPLACE FUNCTION memdb.claim(collection bigint, most integer, lease double precision, keys text[], passes text, arguments jsonb)
 RETURNS TABLE(node bigint, claim uuid)
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET enable_sort TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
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
end $function$;

CREATE OR REPLACE FUNCTION memdb.finish(collection bigint, key text, claim uuid)
 RETURNS bigint
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET jit TO 'off'
AS $function$
declare
  node bigint := (memdb.node_ids(collection, array[key]))[1];
begin
  delete from memdb.frontier where (collection_id, entry_id, token) = (collection, node, claim) returning entry_id into node;
  update memdb.nodes set status = 'done' where (collection_id, entry_id) = (collection, node);
  return node;
end $function$;
