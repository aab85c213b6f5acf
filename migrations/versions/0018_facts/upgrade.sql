-- Written by `make revision`, which overwrites it.

-- Always empty: see memdb.lock_names.
create table memdb.name_locks (
  collection_id bigint,
  name text collate "C",
  primary key (collection_id, name)
);

alter table memdb.name_locks alter name set statistics 0;

-- Locks names of a kind's choosing, such as sessions or topics, until the transaction ends: whoever inserts the same key
-- waits for it, although the row is deleted. Advisory locks would fill the server's lock table after some thousands.
create function memdb.lock_names(collection bigint, names text[]) returns void language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  insert into memdb.name_locks (collection_id, name) select distinct collection, unnest(names) order by 2;
  delete from memdb.name_locks where collection_id = collection and name = any (names);
end $$;

-- The current facts. Only these are entries, so only these are searched.
create table memdb.facts (
  collection_id bigint,
  entry_id bigint,
  topic text collate "C",
  sources json not null,  -- the keys of the messages that it came from
  sameness text collate "C" not null,  -- a hash of the text, apart from case and spacing
  settled boolean not null,  -- false only until memdb.settle_facts, in the same transaction
  confirmed_at timestamptz,  -- the latest time at which it was stated
  primary key (collection_id, entry_id),
  foreign key (collection_id, entry_id) references memdb.entries on delete cascade
);

alter table memdb.facts alter collection_id set statistics 0;
alter table memdb.facts alter topic set statistics 0;
alter table memdb.facts alter sameness set statistics 0;

-- Locks keep writers from breaking these two. They stop a writer whose snapshot is too old to show the other fact.
create unique index facts_topic_idx on memdb.facts (collection_id, topic) where settled and topic is not null;

create unique index facts_sameness_idx on memdb.facts (collection_id, sameness, coalesce(topic, '')) where settled;
alter index memdb.facts_sameness_idx alter 3 set statistics 0;

create trigger removed after delete on memdb.facts referencing old table as old_rows
  for each statement execute function memdb.records_removed();

create trigger truncated after truncate on memdb.facts
  for each statement execute function memdb.records_removed('facts');

create table memdb.past_facts (
  collection_id bigint references memdb.collections on delete cascade,
  topic text collate "C",
  created_at timestamptz,
  place int,  -- among the topic's facts of the same time
  key text not null,
  text text not null,
  sameness text collate "C" not null,
  metadata jsonb not null,
  sources json not null,
  expires_at timestamptz,
  primary key (collection_id, topic, created_at, place)
);

alter table memdb.past_facts alter collection_id set statistics 0;
alter table memdb.past_facts alter topic set statistics 0;
alter table memdb.past_facts alter key set statistics 0;
alter table memdb.past_facts alter text set statistics 0;
alter table memdb.past_facts alter sameness set statistics 0;
alter table memdb.past_facts alter metadata set statistics 0;
create index past_facts_expiry_idx on memdb.past_facts (collection_id, expires_at) where expires_at is not null;

-- A history goes with its current fact: it is deleted with it, and follows it to another topic.
create function memdb.history_follows() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
declare
  past memdb.past_facts;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.past_facts;
    return null;
  end if;
  if new.topic is not null then
    for past in
      select * from memdb.past_facts where (collection_id, topic) = (old.collection_id, old.topic) order by created_at, place
    loop
      past.topic := new.topic;
      perform memdb.keep_past(past);
    end loop;
  end if;
  delete from memdb.past_facts where (collection_id, topic) = (old.collection_id, old.topic);
  return null;
end $$;

create trigger history_removed after delete on memdb.facts for each row
  when (old.settled and old.topic is not null) execute function memdb.history_follows();

create trigger history_moved after update of topic on memdb.facts for each row
  when (old.settled and old.topic is not null and new.topic is distinct from old.topic)
  execute function memdb.history_follows();

create trigger history_truncated after truncate on memdb.facts
  for each statement execute function memdb.history_follows();

-- A hash of each message that `extract` has read. It outlives the facts, so that a deleted one is not drawn again.
create table memdb.extracted (
  collection_id bigint references memdb.collections on delete cascade,
  digest text collate "C",
  primary key (collection_id, digest)
);

alter table memdb.extracted alter collection_id set statistics 0;
alter table memdb.extracted alter digest set statistics 0;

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

-- Applies the rules of facts to one that was just written: one current fact for a topic, and each text once.
create function memdb.settle_fact(collection bigint, newcomer bigint) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  fact constant memdb.past_facts := memdb.as_past(collection, newcomer);
  -- The topic's current fact, and a current fact with the same text and no other topic.
  rival bigint;
  twin bigint;
  confirmed timestamptz;
  earlier memdb.past_facts;
begin
  rival := memdb.hold_fact(collection, (
    select entry_id from memdb.facts where (collection_id, topic) = (collection, fact.topic) and settled));
  twin := memdb.hold_fact(collection, (
    select entry_id from memdb.facts where (collection_id, sameness) = (collection, fact.sameness) and settled
    and coalesce(topic = fact.topic, true) order by topic nulls last limit 1));

  if rival is not null and rival is distinct from twin then
    earlier := memdb.as_past(collection, rival);
    select greatest(confirmed_at, earlier.created_at) into confirmed
    from memdb.facts where (collection_id, entry_id) = (collection, rival);
    if fact.created_at < confirmed then
      if fact.created_at >= earlier.created_at then
        -- The rival held before this one, and has been stated again since.
        perform memdb.keep_past(earlier);
        update memdb.entries set created_at = confirmed where (collection_id, id) = (collection, rival);
      end if;
      perform memdb.retire_fact(collection, newcomer);
      return;
    end if;
    perform memdb.retire_fact(collection, rival);
  end if;

  if twin is not null then
    delete from memdb.entries where (collection_id, id) = (collection, newcomer);
    -- A fact that takes over a topic holds it from now on.
    update memdb.entries set metadata = metadata || fact.metadata, expires_at = fact.expires_at,
      created_at = case when earlier.key is null then created_at else fact.created_at end
    where (collection_id, id) = (collection, twin);
  end if;
  update memdb.facts set settled = true, topic = coalesce(fact.topic, topic),
    confirmed_at = greatest(confirmed_at, fact.created_at),
    sources = case when twin is null then sources else (
      select coalesce(json_agg(source order by place), '[]') from (
        select source, min(place) place
        from jsonb_array_elements_text(sources::jsonb || fact.sources::jsonb) with ordinality all_sources(source, place)
        group by source) distinct_sources) end
  where (collection_id, entry_id) = (collection, coalesce(twin, newcomer));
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

create view memdb_report.facts with (security_barrier) as
select c.name as collection, e.key, e.text, f.topic, f.sources::jsonb as sources, e.metadata, e.created_at, e.updated_at,
  e.expires_at, c.scope
from memdb.readable_collections c
join memdb.facts f on f.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (f.collection_id, f.entry_id)
where c.kind = 'facts';

comment on view memdb_report.facts is 'One row for each current fact.';
comment on column memdb_report.facts.collection is 'The name of the collection.';
comment on column memdb_report.facts.key is 'The key.';
comment on column memdb_report.facts.text is 'The fact.';
comment on column memdb_report.facts.topic is 'What it is about. NULL if it has no topic.';
comment on column memdb_report.facts.sources is 'The keys of the messages that it came from, a JSON array.';
comment on column memdb_report.facts.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.facts.created_at is 'When it became true.';
comment on column memdb_report.facts.updated_at is 'When it was last stated or updated.';
comment on column memdb_report.facts.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.facts.scope is 'The names of its scope, from the outermost. The root scope has none.';

create view memdb_report.past_facts with (security_barrier) as
select c.name as collection, p.key, p.text, p.topic, p.sources::jsonb as sources, p.metadata, p.created_at,
  coalesce((select min(later.created_at) from memdb.past_facts later
            where (later.collection_id, later.topic) = (p.collection_id, p.topic)
            and (later.created_at, later.place) > (p.created_at, p.place)), e.created_at) as replaced_at,
  p.expires_at, c.scope
from memdb.readable_collections c
join memdb.past_facts p on p.collection_id = c.id
join memdb.facts f on (f.collection_id, f.topic) = (p.collection_id, p.topic) and f.settled
join memdb.live_entries e on (e.collection_id, e.id) = (f.collection_id, f.entry_id)
where c.kind = 'facts' and (p.expires_at is null or p.expires_at > statement_timestamp());

comment on view memdb_report.past_facts is 'One row for each fact that another of its topic has replaced.';
comment on column memdb_report.past_facts.collection is 'The name of the collection.';
comment on column memdb_report.past_facts.key is 'The key.';
comment on column memdb_report.past_facts.text is 'The fact.';
comment on column memdb_report.past_facts.topic is 'What it is about.';
comment on column memdb_report.past_facts.sources is 'The keys of the messages that it came from, a JSON array.';
comment on column memdb_report.past_facts.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.past_facts.created_at is 'When it became true.';
comment on column memdb_report.past_facts.replaced_at is 'When the next fact of its topic became true.';
comment on column memdb_report.past_facts.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.past_facts.scope is 'The names of its scope, from the outermost. The root scope has none.';

-- Puts those of these messages that are new at the ends of their sessions, in the order of `ids`.
create or replace function memdb.place_messages(collection bigint, ids bigint[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  unplaced bigint[];
  sessions text[];
  start timestamptz;
begin
  select array_agg(id order by n), array_agg(distinct session) into unplaced, sessions
  from unnest(ids) with ordinality given(id, n),
    lateral (select * from memdb.messages where (collection_id, entry_id) = (collection, id) offset 0) m
  where added_at is null;
  perform memdb.lock_names(collection, sessions);
  -- The clock covers messages that an older snapshot hides, and the last message covers a clock that was set back.
  select greatest(clock_timestamp(), max(last.added_at)) into start from unnest(sessions) name, lateral (
    select added_at from memdb.messages where (collection_id, session) = (collection, name) and added_at is not null
    order by added_at desc limit 1) last;
  update memdb.messages set added_at = start + array_position(unplaced, entry_id) * interval '1 microsecond'
  where collection_id = collection and entry_id = any (unplaced);
end $$;

insert into memdb.kinds ("name", "place") values ('facts', 8);
