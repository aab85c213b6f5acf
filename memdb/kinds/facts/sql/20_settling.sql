-- Every writer of facts takes its locks here, before it writes: first the names of its topics and texts, then the
-- entries that have one of its keys, topics or texts. Those are taken in key order, as `update` and `delete` take them.
create function memdb.lock_facts(collection bigint, keys text[], lineages text[], texts text[]) returns bigint[]
language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  perform memdb.lock_names(collection, array(select 'topic ' || unnest(lineages) union select 'text ' || unnest(texts)));
  return array(
    select id from memdb.entries where collection_id = collection and id = any (array(
      select (select id from memdb.entries where (collection_id, key) = (collection, wanted)) from unnest(keys) wanted
      union
      select (select entry_id from memdb.facts where (collection_id, lineage) = (collection, wanted) and settled)
      from unnest(lineages) wanted
      union
      select memdb.fact_with_text(collection, wanted, null) from unnest(texts) wanted))
    order by key || '' for update);
end $$;

-- The current fact that a statement of this text repeats: one of the given lineage, or else one that has no topic. A
-- statement with no topic gives no lineage, and repeats any.
create function memdb.fact_with_text(collection bigint, same text, of_lineage text) returns bigint language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  if of_lineage is null then
    return (select entry_id from memdb.facts where (collection_id, sameness) = (collection, same) and settled
            order by coalesce(topic, '') limit 1);
  end if;
  return coalesce(
    (select entry_id from memdb.facts
     where (collection_id, lineage, sameness || '') = (collection, of_lineage, same) and settled),
    (select entry_id from memdb.facts
     where (collection_id, sameness, coalesce(topic, '')) = (collection, same, '') and settled));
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

-- Gives an entry another spelling of its text, with the vectors of the entry `donor` or, failing that, its own.
-- A new text would lose the entry's kept queries, so they are put back.
create function memdb.respell_fact(collection bigint, entry bigint, searched text, donor bigint) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
declare
  kept constant memdb.kept_queries[] := array(
    select row(q.*)::memdb.kept_queries from memdb.kept_queries q where (collection_id, entry_id) = (collection, entry));
  active memdb.vector_sets;
  starts int[];
  stops int[];
  piece_counts int[];
  numbers real[];
begin
  select * into active from memdb.vector_sets where collection_id = collection and state = 'active';
  if found then
    execute format($sql$
      select array_agg(piece_start order by piece_start), array_agg(piece_stop order by piece_start),
        array_agg(pieces order by piece_start), array_agg(embedding::real[] order by piece_start)
      from (%s) v where entry_id in ($1, $2) group by entry_id order by entry_id = $1 limit 1$sql$,
      memdb.vectors_query(active))
    into starts, stops, piece_counts, numbers using entry, donor;
  end if;
  update memdb.entries set text = searched where (collection_id, id) = (collection, entry);
  if numbers is not null then
    perform memdb.store_vectors(collection, active.id, array_fill(entry, array[cardinality(starts)]),
      array_fill(memdb.text_hash(searched), array[cardinality(starts)]), starts, stops, piece_counts,
      array(select unnest(numbers)), false, 0);
  end if;
  if cardinality(kept) > 0 then
    insert into memdb.kept_queries select * from unnest(kept) on conflict do nothing;
    perform memdb.sum_up_queries(collection, array[entry]);
  end if;
end $$;

-- Each count becomes the higher of the two, and not their sum, so that restoring an export twice counts nothing twice.
create function memdb.pass_on_feedback(collection bigint, giver bigint, heir bigint, most_queries int) returns void
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
  insert into memdb.feedback as f (collection_id, entry_id, helped, failed, used_at)
  select collection, heir, helped, failed, used_at from memdb.feedback where (collection_id, entry_id) = (collection, giver)
  on conflict (collection_id, entry_id) do update
  set helped = greatest(f.helped, excluded.helped), failed = greatest(f.failed, excluded.failed),
    used_at = greatest(f.used_at, excluded.used_at);
  if found then
    update memdb.kept_queries set entry_id = heir where (collection_id, entry_id) = (collection, giver)
    and text_hash not in (select text_hash from memdb.kept_queries where (collection_id, entry_id) = (collection, heir));
    delete from memdb.kept_queries where (collection_id, entry_id) = (collection, heir) and text_hash = any (array(
      select text_hash from memdb.kept_queries where (collection_id, entry_id) = (collection, heir)
      order by kept_at desc offset most_queries));
    perform memdb.sum_up_queries(collection, array[heir]);
  end if;
end $$;

-- Merges a fact that was just written into its twin, the stored fact with the same text, which keeps its key. A `late`
-- one overrules nothing of the twin. Returns whether the twin's metadata or sources have changed.
create function memdb.merge_fact(
  collection bigint, newcomer bigint, twin bigint, late boolean, since timestamptz, most_queries int)
returns boolean language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  given constant memdb.past_facts := memdb.as_past(collection, newcomer, null);
  stored constant memdb.past_facts := memdb.as_past(collection, twin, null);
  merged memdb.past_facts := case when late then stored else given end;
  searched text;
begin
  merged.topic := coalesce(merged.topic, given.topic, stored.topic);
  merged.metadata := case when late then given.metadata || stored.metadata else stored.metadata || given.metadata end;
  merged.sources := (
    select coalesce(json_agg(source order by place), '[]') from (
      select source, min(place) place
      from jsonb_array_elements_text(stored.sources::jsonb || given.sources::jsonb) with ordinality every(source, place)
      group by source) distinct_sources);
  searched := memdb.with_topic(merged.text, merged.topic);
  if searched <> memdb.with_topic(stored.text, stored.topic) then
    perform memdb.respell_fact(
      collection, twin, searched, case when given.topic is null and stored.topic is not null then twin else newcomer end);
  end if;
  update memdb.entries set metadata = merged.metadata, expires_at = merged.expires_at, created_at = since
  where (collection_id, id) = (collection, twin);
  update memdb.facts set topic = merged.topic, sources = merged.sources,
    lineage = case when given.topic is null then lineage else given.lineage end
  where (collection_id, entry_id) = (collection, twin);
  perform memdb.pass_on_entities(collection, newcomer, twin);
  perform memdb.pass_on_feedback(collection, newcomer, twin, most_queries);
  delete from memdb.entries where (collection_id, id) = (collection, newcomer);
  perform memdb.hand_over_history(collection, given.lineage, stored.key);
  return (merged.metadata, merged.sources::jsonb) <> (stored.metadata, stored.sources::jsonb);
end $$;

-- Applies the rules of facts to one that was just written: one current fact for a topic, and each text once. Returns
-- the id of the stored fact that has gained metadata or sources from it, if there is one.
create function memdb.settle_fact(collection bigint, newcomer bigint, most_queries int) returns bigint language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  moment constant timestamptz := clock_timestamp();
  fact memdb.past_facts := memdb.as_past(collection, newcomer, null);
  -- When it was last stated. One that is restored, or added again by key, may have been stated since it began.
  stated constant timestamptz := (
    select least(greatest(confirmed_at, fact.created_at), moment)
    from memdb.facts where (collection_id, entry_id) = (collection, newcomer));
  -- The topic's current fact, and a current fact with the same text and no other topic.
  rival bigint;
  twin bigint;
  -- The rival, or else the twin, and when it was last stated.
  earlier memdb.past_facts;
  confirmed timestamptz;
  -- Whether the newcomer or the fact that it replaces is pinned.
  pin boolean := (select pinned from memdb.facts where (collection_id, entry_id) = (collection, newcomer));
  grown boolean;
begin
  -- The writer's clock may be ahead of the server's. Facts that are stated after this one must not count as late.
  if fact.created_at > moment then
    fact.created_at := moment;
    update memdb.entries set created_at = moment where (collection_id, id) = (collection, newcomer);
  end if;
  rival := memdb.hold_fact(collection, (
    select entry_id from memdb.facts where (collection_id, lineage) = (collection, fact.lineage) and settled));
  twin := memdb.hold_fact(collection, memdb.fact_with_text(
    collection, fact.sameness, case when fact.topic is not null then fact.lineage end));
  earlier := memdb.as_past(collection, coalesce(rival, twin), fact.created_at);
  select greatest(confirmed_at, earlier.created_at) into confirmed
  from memdb.facts where (collection_id, entry_id) = (collection, coalesce(rival, twin));

  if rival is null and fact.topic is not null then
    fact.replaced_at := (memdb.last_past(collection, fact.lineage)).replaced_at;
    if stated < fact.replaced_at then
      -- A later fact replaced it, and has expired or was retracted since.
      perform memdb.retire_fact(collection, newcomer, fact.replaced_at);
      return null;
    end if;
  elsif rival is distinct from twin and rival is not null then
    if fact.created_at < confirmed then
      fact.replaced_at := earlier.created_at;
      if fact.created_at >= earlier.created_at then
        -- The rival held before this one, and has been stated again since.
        perform memdb.keep_past(earlier);
        update memdb.entries set created_at = confirmed where (collection_id, id) = (collection, rival);
        fact.replaced_at := confirmed;
      end if;
      perform memdb.keep_past(fact);
      if stated > fact.created_at then
        update memdb.entries set created_at = stated where (collection_id, id) = (collection, newcomer);
        return memdb.settle_fact(collection, newcomer, most_queries);
      end if;
      perform memdb.retire_fact(collection, newcomer, null);
      return null;
    end if;
    pin := pin or (select pinned from memdb.facts where (collection_id, entry_id) = (collection, rival));
    perform memdb.retire_fact(collection, rival, fact.created_at);
  elsif rival = twin and fact.created_at < earlier.created_at
      and fact.created_at <= (memdb.last_past(collection, fact.lineage)).created_at then
    -- It held once before, and another fact came between.
    fact.replaced_at := earlier.created_at;
    perform memdb.keep_past(fact);
    if stated < earlier.created_at then
      perform memdb.pass_on_feedback(collection, newcomer, twin, most_queries);
      perform memdb.retire_fact(collection, newcomer, null);
      return null;
    end if;
    fact.created_at := stated;
  end if;

  if twin is not null then
    grown := memdb.merge_fact(collection, newcomer, twin, stated < confirmed, case
      when rival <> twin or (rival is null and fact.replaced_at is not null) then fact.created_at  -- it takes over a topic
      when fact.topic is null and earlier.topic is not null then earlier.created_at
      else least(earlier.created_at, fact.created_at) end, most_queries);
  end if;
  update memdb.facts set settled = true, pinned = pinned or pin,
    confirmed_at = greatest(stated, case when twin is not null then confirmed end)
  where (collection_id, entry_id) = (collection, coalesce(twin, newcomer));
  perform memdb.follow_history(collection, fact.lineage);
  return case when grown then twin end;
end $$;

-- Settles facts in the order given. Returns the ids of the stored facts that have gained metadata or sources.
create function memdb.settle_facts(collection bigint, ids bigint[], most_queries int) returns bigint[] language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  entry bigint;
  grown bigint[] := '{}';
begin
  foreach entry in array ids loop
    grown := array_append(grown, memdb.settle_fact(collection, entry, most_queries));
  end loop;
  delete from memdb.past_facts where collection_id = collection and ctid = any (array(
    select ctid from memdb.past_facts where collection_id = collection and expires_at <= statement_timestamp()
    limit 100 for update skip locked));
  return array_remove(grown, null);
-- The snapshot hid another fact. PostgreSQL's own error would quote the topic, to the client and in the server's log.
exception when unique_violation then
  raise serialization_failure using message = 'another transaction has stored a fact with one of these topics or texts';
end $$;
