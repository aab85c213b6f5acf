-- Adds a fact to its topic's history, unless the history has it at that time already.
create function memdb.keep_past(fact memdb.past_facts) returns void language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  before memdb.past_facts;
begin
  select * into before from memdb.past_facts
  where (collection_id, topic) = (fact.collection_id, fact.topic) and created_at <= fact.created_at
  order by created_at desc, place desc limit 1;
  if (before.sameness = fact.sameness and before.expires_at is null) or exists (
    select from memdb.past_facts where (collection_id, topic, created_at, key, sameness)
      = (fact.collection_id, fact.topic, fact.created_at, fact.key, fact.sameness)) then
    return;
  end if;
  fact.place := case when before.created_at = fact.created_at then before.place + 1 else 0 end;
  insert into memdb.past_facts select fact.*;
end $$;

-- A current fact, as its history would hold it.
create function memdb.as_past(collection bigint, entry bigint) returns memdb.past_facts language plpgsql stable
set enable_seqscan = off set jit = off as $$
begin
  return (
    select (collection, topic, created_at, 0, key, text, sameness, metadata, sources, expires_at)::memdb.past_facts
    from (select * from memdb.facts where (collection_id, entry_id) = (collection, entry) offset 0) f,
      (select * from memdb.entries where (collection_id, id) = (collection, entry) offset 0) e);
end $$;

-- Moves a fact to its topic's history. It is unsettled first, so that deleting it leaves the history alone.
create function memdb.retire_fact(collection bigint, entry bigint) returns void language plpgsql
set enable_seqscan = off set jit = off as $$
begin
  perform memdb.keep_past(memdb.as_past(collection, entry));
  update memdb.facts set settled = false where (collection_id, entry_id) = (collection, entry) and settled;
  delete from memdb.entries where (collection_id, id) = (collection, entry);
end $$;

-- Locks a settled fact, and returns its id. One that has expired is deleted instead.
create function memdb.hold_fact(collection bigint, entry bigint) returns bigint language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  expiry timestamptz;
begin
  select id, expires_at into entry, expiry from memdb.entries where (collection_id, id) = (collection, entry) for update;
  if expiry <= statement_timestamp() then
    delete from memdb.entries where (collection_id, id) = (collection, entry);
    return null;
  end if;
  return entry;
end $$;

-- A current fact that begins before the end of its history held then, and holds again since it was last stated.
create function memdb.follow_history(collection bigint, of_topic text) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  latest constant timestamptz := (
    select max(created_at) from memdb.past_facts where (collection_id, topic) = (collection, of_topic));
  entry bigint;
  confirmed timestamptz;
  fact memdb.past_facts;
begin
  if latest is null then
    return;
  end if;
  select entry_id, confirmed_at into entry, confirmed
  from memdb.facts where (collection_id, topic) = (collection, of_topic) and settled;
  fact := memdb.as_past(collection, entry);
  if fact.created_at < latest then
    perform memdb.keep_past(fact);
    update memdb.entries set created_at = greatest(confirmed, latest) where (collection_id, id) = (collection, entry);
  end if;
end $$;

-- Applies the rules of facts to one that was just written: one current fact for a topic, and each text once.
create function memdb.settle_fact(collection bigint, newcomer bigint) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  fact memdb.past_facts := memdb.as_past(collection, newcomer);
  -- When it was last stated. One that is restored, or added again by key, may have been stated since it began.
  stated constant timestamptz := (
    select greatest(confirmed_at, fact.created_at) from memdb.facts where (collection_id, entry_id) = (collection, newcomer));
  -- The topic's current fact, and a current fact with the same text and no other topic.
  rival bigint;
  twin bigint;
  -- The rival, or else the twin, and when it was last stated.
  confirmed timestamptz;
  earlier memdb.past_facts;
begin
  rival := memdb.hold_fact(collection, (
    select entry_id from memdb.facts where (collection_id, topic) = (collection, fact.topic) and settled));
  twin := memdb.hold_fact(collection, (
    select entry_id from memdb.facts where (collection_id, sameness) = (collection, fact.sameness) and settled
    and coalesce(topic = fact.topic, true) order by topic nulls last limit 1));

  earlier := memdb.as_past(collection, coalesce(rival, twin));
  select greatest(confirmed_at, earlier.created_at) into confirmed
  from memdb.facts where (collection_id, entry_id) = (collection, coalesce(rival, twin));

  if rival is not null and rival is distinct from twin then
    if fact.created_at < confirmed then
      if fact.created_at >= earlier.created_at then
        -- The rival held before this one, and has been stated again since.
        perform memdb.keep_past(earlier);
        update memdb.entries set created_at = confirmed where (collection_id, id) = (collection, rival);
      end if;
      if stated > fact.created_at then
        perform memdb.keep_past(fact);
        update memdb.entries set created_at = stated where (collection_id, id) = (collection, newcomer);
        perform memdb.settle_fact(collection, newcomer);
      else
        perform memdb.retire_fact(collection, newcomer);
      end if;
      return;
    end if;
    perform memdb.retire_fact(collection, rival);
  end if;

  if twin is not null then
    delete from memdb.entries where (collection_id, id) = (collection, newcomer);
    if rival = twin and fact.created_at < earlier.created_at and exists (
      select from memdb.past_facts
      where (collection_id, topic) = (collection, fact.topic) and created_at >= fact.created_at) then
      -- It held once before, and another fact came between.
      perform memdb.keep_past(fact);
      if stated < earlier.created_at then
        return;
      end if;
      fact.created_at := stated;
    end if;
    -- A late statement overrules nothing of a newer one. A fact that takes over a topic holds it from now on.
    update memdb.entries set
      metadata = case when stated < confirmed then fact.metadata || metadata else metadata || fact.metadata end,
      expires_at = case when stated < confirmed then expires_at else fact.expires_at end,
      created_at = case when rival <> twin then fact.created_at
        when fact.topic is null and earlier.topic is not null then created_at
        else least(created_at, fact.created_at) end
    where (collection_id, id) = (collection, twin);
  end if;
  update memdb.facts set settled = true, topic = coalesce(fact.topic, topic),
    confirmed_at = greatest(confirmed_at, stated, case when twin is not null then confirmed end),
    sources = case when twin is null then sources else (
      select coalesce(json_agg(source order by place), '[]') from (
        select source, min(place) place
        from jsonb_array_elements_text(sources::jsonb || fact.sources::jsonb) with ordinality all_sources(source, place)
        group by source) distinct_sources) end
  where (collection_id, entry_id) = (collection, coalesce(twin, newcomer));
  perform memdb.follow_history(collection, fact.topic);
end $$;

create function memdb.settle_facts(collection bigint, ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  entry bigint;
begin
  perform memdb.lock_names(collection, array(
    select name from memdb.facts, unnest(array['topic ' || topic, 'text ' || sameness]) name
    where collection_id = collection and entry_id = any (ids) and name is not null));
  foreach entry in array ids loop
    perform memdb.settle_fact(collection, entry);
  end loop;
  delete from memdb.past_facts where collection_id = collection and ctid = any (array(
    select ctid from memdb.past_facts where collection_id = collection and expires_at <= statement_timestamp()
    limit 100 for update skip locked));
end $$;

-- Every fact of a topic, oldest first. Each was replaced when the next began.
create function memdb.topic_history(collection bigint, of_topic text)
returns table (key text, text text, metadata jsonb, sources json, created_at timestamptz, expires_at timestamptz,
               replaced_at timestamptz)
language sql stable as $$
  with current as (
    select entry_id from memdb.facts where (collection_id, topic) = (collection, of_topic) and settled
    and exists (select from memdb.live_entries where (collection_id, id) = (collection, entry_id) offset 0))
  select key, text, metadata, sources, created_at, expires_at, replaced_at from (
    select *, lead(created_at) over (order by is_current, created_at, place) replaced_at from (
      select p.*, false is_current from memdb.past_facts p
      where (collection_id, topic) = (collection, of_topic) and exists (select from current)
      union all
      select p.*, true from current, memdb.as_past(collection, entry_id) p) facts) timeline
  where expires_at is null or expires_at > statement_timestamp() order by is_current, created_at, place
$$;
