-- Puts a fact into its history. It lasts until its replaced_at, or until the next one there began if that is sooner.
create function memdb.keep_past(fact memdb.past_facts) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  before memdb.past_facts;
  repeats boolean;
begin
  if exists (select from memdb.past_facts where (collection_id, lineage, created_at, key || '', sameness)
                                 = (fact.collection_id, fact.lineage, fact.created_at, fact.key, fact.sameness)) then
    return;
  end if;
  select * into before from memdb.past_facts
  where (collection_id, lineage) = (fact.collection_id, fact.lineage) and created_at <= fact.created_at
  order by created_at desc, place desc limit 1;
  fact.replaced_at := greatest(fact.created_at, least(
    fact.replaced_at, case when before.replaced_at > fact.created_at then before.replaced_at end,
    (select min(created_at) from memdb.past_facts
     where (collection_id, lineage) = (fact.collection_id, fact.lineage) and created_at > fact.created_at)));
  -- One that adds nothing to the fact before it only makes that last longer.
  repeats := before.sameness = fact.sameness and before.replaced_at >= fact.created_at
    and (before.expires_at is null or before.expires_at >= fact.expires_at)
    and before.metadata @> fact.metadata and before.sources::jsonb @> fact.sources::jsonb
    and before.entities::jsonb @> fact.entities::jsonb;
  update memdb.past_facts
  set replaced_at = case when repeats then greatest(replaced_at, fact.replaced_at) else least(replaced_at, fact.created_at) end
  where (collection_id, lineage, created_at, place) = (fact.collection_id, fact.lineage, before.created_at, before.place);
  if repeats is not true then
    fact.place := case when before.created_at = fact.created_at then before.place + 1 else 0 end;
    insert into memdb.past_facts select fact.*;
  end if;
end $$;

-- Deletes a history, and returns its facts as another lineage would hold them.
create function memdb.take_history(collection bigint, of_lineage text, new_lineage text, new_topic text)
returns memdb.past_facts[] language plpgsql set enable_seqscan = off set jit = off as $$
declare
  past memdb.past_facts;
  taken memdb.past_facts[] := '{}';
begin
  for past in
    with gone as (delete from memdb.past_facts where (collection_id, lineage) = (collection, of_lineage) returning *)
    select * from gone order by created_at, place
  loop
    past.lineage := new_lineage;
    past.topic := new_topic;
    taken := array_append(taken, past);
  end loop;
  return taken;
end $$;

-- Makes a history part of that of the fact with this key.
create function memdb.hand_over_history(collection bigint, of_lineage text, heir_key text) returns void language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  heir constant memdb.past_facts := memdb.as_past(
    collection, (select id from memdb.entries where (collection_id, key) = (collection, heir_key)), null);
  past memdb.past_facts;
begin
  if heir.lineage <> of_lineage then
    foreach past in array memdb.take_history(collection, of_lineage, heir.lineage, heir.topic) loop
      perform memdb.keep_past(past);
    end loop;
    perform memdb.follow_history(collection, heir.lineage);
  end if;
end $$;

-- A current fact, as its history would hold it.
create function memdb.as_past(collection bigint, entry bigint, replaced timestamptz) returns memdb.past_facts
language plpgsql stable set enable_seqscan = off set jit = off as $$
declare
  past memdb.past_facts;
begin
  select collection, lineage, created_at, 0, replaced, key, memdb.fact_text(text, topic), topic, sameness, metadata,
    sources, expires_at, entities
  into past.collection_id, past.lineage, past.created_at, past.place, past.replaced_at, past.key, past.text, past.topic,
    past.sameness, past.metadata, past.sources, past.expires_at, past.entities
  from (select * from memdb.facts where (collection_id, entry_id) = (collection, entry) offset 0) f,
    (select * from memdb.entries where (collection_id, id) = (collection, entry) offset 0) e;
  return past;
end $$;

-- Deletes a fact and leaves its history. The fact joins that history if `replaced` says when another took its place.
create function memdb.retire_fact(collection bigint, entry bigint, replaced timestamptz) returns void language plpgsql
set enable_seqscan = off set jit = off as $$
begin
  if replaced is not null then
    perform memdb.keep_past(memdb.as_past(collection, entry, replaced));
  end if;
  update memdb.facts set settled = false where (collection_id, entry_id) = (collection, entry) and settled;
  delete from memdb.entries where (collection_id, id) = (collection, entry);
end $$;

create function memdb.last_past(collection bigint, of_lineage text) returns memdb.past_facts language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  last memdb.past_facts;
begin
  select * into last from memdb.past_facts where (collection_id, lineage) = (collection, of_lineage)
  order by created_at desc, place desc limit 1;
  return last;
end $$;

-- Makes a topic's history end before its current fact begins. A current fact that began before the last past one held
-- then, and holds again since it was last stated.
create function memdb.follow_history(collection bigint, of_lineage text) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  last constant memdb.past_facts := memdb.last_past(collection, of_lineage);
  entry bigint;
  confirmed timestamptz;
  fact memdb.past_facts;
begin
  if last.topic is null then
    return;
  end if;
  select entry_id, confirmed_at into entry, confirmed
  from memdb.facts where (collection_id, lineage) = (collection, of_lineage) and settled;
  fact := memdb.as_past(collection, entry, last.created_at);
  if fact.created_at < last.created_at then
    perform memdb.keep_past(fact);
    fact.created_at := greatest(confirmed, last.created_at);
    update memdb.entries set created_at = fact.created_at where (collection_id, id) = (collection, entry);
  end if;
  update memdb.past_facts set replaced_at = fact.created_at
  where (collection_id, lineage, created_at) = (collection, of_lineage, last.created_at) and replaced_at > fact.created_at;
end $$;

-- Puts an exported history back: exactly as it was, unless it has to be merged with one that is stored.
create function memdb.restore_history(collection bigint, of_lineage text, history json) returns void language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  merging constant boolean := (memdb.last_past(collection, of_lineage)).key is not null;
  moment constant timestamptz := clock_timestamp();
  before memdb.past_facts;
  past memdb.past_facts;
begin
  for past in select * from json_populate_recordset(past, history) loop
    past.collection_id := collection;
    past.lineage := of_lineage;
    past.created_at := greatest(least(past.created_at, moment), before.created_at);
    past.replaced_at := greatest(least(past.replaced_at, moment), past.created_at);
    past.place := case when before.created_at = past.created_at then before.place + 1 else 0 end;
    if merging then
      perform memdb.keep_past(past);
    else
      insert into memdb.past_facts select past.*;
    end if;
    before := past;
  end loop;
exception when unique_violation then  -- see memdb.settle_facts
  raise serialization_failure using message = 'another transaction has changed the history of one of these facts';
end $$;
