-- Written by `make revision`, which overwrites it.

create table memdb.messages (
  collection_id bigint,
  entry_id bigint,
  session text collate "C" not null,
  role text not null,
  speaker text,
  payload json,  -- not jsonb, which would reorder its keys
  added_at timestamptz,  -- orders a session. It is null only until memdb.place_messages, in the same transaction
  primary key (collection_id, entry_id),
  foreign key (collection_id, entry_id) references memdb.entries on delete cascade
);

alter table memdb.messages alter collection_id set statistics 0;
alter table memdb.messages alter session set statistics 0;
alter table memdb.messages alter speaker set statistics 0;

-- The last column is entry_id + 0 for the reason given at entries_created_at_idx.
create index messages_order_idx on memdb.messages (collection_id, session, added_at, (entry_id + 0));

-- For a filter on session, which is written the same way for every kind.
create index messages_session_idx on memdb.messages (collection_id, left(session, 200));

alter index memdb.messages_session_idx alter 2 set statistics 0;
create index messages_speaker_idx on memdb.messages (collection_id, (lower(speaker) collate "C")) where speaker is not null;
alter index memdb.messages_speaker_idx alter 2 set statistics 0;

create trigger removed after delete on memdb.messages referencing old table as old_rows
  for each statement execute function memdb.records_removed();

create trigger truncated after truncate on memdb.messages
  for each statement execute function memdb.records_removed('messages');

-- Always empty: see memdb.lock_sessions.
create table memdb.session_locks (
  collection_id bigint,
  session text collate "C",
  primary key (collection_id, session)
);

-- Locks sessions until the transaction ends: whoever inserts the same key waits for it, although the row is deleted.
-- Advisory locks would fill the server's lock table when one transaction writes to thousands of sessions.
create function memdb.lock_sessions(collection bigint, sessions text[]) returns void language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  insert into memdb.session_locks (collection_id, session) select distinct collection, unnest(sessions) order by 2;
  delete from memdb.session_locks where collection_id = collection and session = any (sessions);
end $$;

-- Puts those of these messages that are new at the ends of their sessions, in the order of `ids`.
create function memdb.place_messages(collection bigint, ids bigint[]) returns void language plpgsql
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
  perform memdb.lock_sessions(collection, sessions);
  -- The clock covers messages that an older snapshot hides, and the last message covers a clock that was set back.
  select greatest(clock_timestamp(), max(last.added_at)) into start from unnest(sessions) name, lateral (
    select added_at from memdb.messages where (collection_id, session) = (collection, name) and added_at is not null
    order by added_at desc limit 1) last;
  update memdb.messages set added_at = start + array_position(unplaced, entry_id) * interval '1 microsecond'
  where collection_id = collection and entry_id = any (unplaced);
end $$;

-- Gives those of these messages that this transaction added the places that they had when they were exported.
create function memdb.put_messages_back(collection bigint, keys text[], times timestamptz[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  ids constant bigint[] := array(
    select (select id from memdb.entries where (collection_id, key) = (collection, wanted)) from unnest(keys) wanted);
begin
  update memdb.messages set added_at = times[array_position(ids, entry_id)]
  where collection_id = collection and entry_id = any (ids) and (added_at >= transaction_timestamp()) is true;
end $$;

-- The collection's speakers, in lower case, whose names start with one of these words. It jumps from name to name.
create function memdb.speakers_starting(collection bigint, words text[]) returns text[] language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return array(
    with recursive names(word, name) as (
      select word, (select lower(speaker) collate "C" from memdb.messages where collection_id = collection
                    and speaker is not null and lower(speaker) collate "C" >= word order by 1 limit 1)
      from (select distinct lower(unnest(words)) collate "C" word) given
      union all
      select word, (select lower(speaker) collate "C" from memdb.messages where collection_id = collection
                    and speaker is not null and lower(speaker) collate "C" > name order by 1 limit 1)
      from names where starts_with(name, word))
    -- The word "user" would otherwise list every one of user1 to user9999.
    select name from names where starts_with(name, word) limit 50);
end $$;

-- What ranking reads of the unexpired turns, with the columns that order and find them.
create view memdb.turns as
select m.collection_id, m.entry_id, m.session, m.added_at, m.role, m.speaker, e.key, e.length, e.created_at, e.text
from memdb.messages m, lateral (
  select key, length, created_at, text from memdb.entries where (collection_id, id) = (m.collection_id, m.entry_id)
    and (expires_at is null or expires_at > statement_timestamp()) offset 0) e;

-- Scores a search's candidates, given best first, as turns of a conversation, for the `wanted` best hits.
-- The best score is 1. docs/conversations.md describes each step.
create function memdb.conversation_scores(
  collection bigint, ids bigint[], scores float8[], wanted int, filter memdb.filter, learned boolean,
  speakers text[], of_role text, periods tstzmultirange, only_time boolean)
returns table (entry_id bigint, key text, score float8) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
#variable_conflict use_column
declare
  best constant float8 := coalesce(nullif(scores[1], 0), 1);
  -- This many of the best candidates bring in their neighbours.
  matches constant int := least(greatest(20, wanted), 100);
  -- A candidate further down than this seldom reaches the top by its factors alone, so it is not read.
  considered constant int := greatest(50, 2 * wanted);
  -- People tell of an event in the days after it.
  soon_after tstzmultirange := '{}';
  dated bigint[] := '{}';
begin
  if periods <> '{}' then
    select range_agg(tstzrange(upper(period), upper(period) + interval '168 hours')) into soon_after from unnest(periods) period;
    -- "What did we discuss yesterday?" shares neither words nor meaning with the turns that answer it.
    dated := array(select id from unnest(periods) period, lateral (
      select id from memdb.live_entries where collection_id = collection and text <> ''
        and created_at >= lower(period) and created_at < upper(period) order by created_at, id + 0 limit considered) e);
  end if;
  return query
  with listed as materialized (
    select t.entry_id, session, added_at, role, speaker, key, length, created_at, own, place,
      place <= matches and (text like '%?%' or text like E'%\uff1f%') asks
    from unnest(ids[:considered] || dated, scores[:considered]) with ordinality given(id, own, place),
      lateral (select * from memdb.turns where (collection_id, entry_id) = (collection, given.id) offset 0) t
  ), near as materialized (
    -- A turn with no text, such as a tool call, is stepped over.
    select t.*, matched.entry_id source, matched.own * case step
        -- A reply takes its subject from the turn before it, and most of all if that asked something.
        when 1 then case when asks then 0.5::float8 else 0.3 end when -2 then 0.1 else 0.2 end gain
    from listed matched, lateral (
      select row_number() over () step, * from (
        select entry_id, session, role, speaker, key, length, created_at from memdb.turns
        where (collection_id, session) = (collection, matched.session) and text <> ''
          and (added_at, entry_id + 0) > (matched.added_at, matched.entry_id) order by added_at, entry_id + 0 limit 2) later
      union all
      select -row_number() over (), * from (
        select entry_id, session, role, speaker, key, length, created_at from memdb.turns
        where (collection_id, session) = (collection, matched.session) and text <> ''
          and (added_at, entry_id + 0) < (matched.added_at, matched.entry_id)
        order by added_at desc, entry_id + 0 desc limit 2) earlier) t
    where place <= matches and own > 0
  ), shares as (
    -- A turn that opens a session brings up its own subject, so it takes the reply's share from itself.
    select entry_id, session, role, speaker, key, length, created_at, own,
      case when place <= matches and entry_id not in (select source from near where step = -1) then 0.3::float8 * own end gain
    from listed
    union all
    select entry_id, session, role, speaker, key, length, created_at, null, gain from near
  ), summed as materialized (
    select entry_id, session, role, speaker, key, length, created_at, coalesce(sum(gain), 0) gain,
      coalesce(max(own), scores[array_position(ids, entry_id)], 0) own
    from shares
    where filter.every is null or entry_id = any ((select memdb.passing(collection, filter.among, filter.arguments,
      ids[:considered] || dated || array(select entry_id from near)))::bigint[])
    group by entry_id, session, role, speaker, key, length, created_at
  ), weighed as (
    select entry_id, key,
      (own + (gain + 0.3::float8 * max(own) over (partition by session)
          + case when not periods @> created_at then 0 when only_time then 2 * best else 0.3::float8 * best end)
        -- Its own score has this factor already.
        * coalesce((select memdb.utility_factor(memdb.utility(helped, failed)) from memdb.feedback f
                    where learned and (f.collection_id, f.entry_id) = (collection, summed.entry_id)), 1))
      * case when lower(speaker) = any (speakers) or role = of_role then 1.5::float8 else 1 end
      * case when periods @> created_at then 2 when soon_after @> created_at then 1.5::float8 else 1 end
      -- A longer turn holds more facts. Each role is compared with itself, since an assistant writes far more than a user.
      * least((length + 1) / (avg(length::float8) over (partition by role collate "C") + 1), 3) ^ 0.2::float8 score
    from summed)
  select entry_id, key, coalesce(score / nullif(max(score) over (), 0), 0) from weighed;
end $$;

-- A condition on collection, scope or session is applied before the turns are numbered.
create view memdb_report.messages with (security_barrier) as
select c.name as collection, e.key, m.session,
  row_number() over (partition by c.scope, c.name, m.session order by m.added_at, m.entry_id) as turn,
  m.role, m.speaker, e.text, m.payload::jsonb as payload, e.metadata, e.created_at, e.updated_at, e.expires_at, c.scope
from memdb.readable_collections c
join memdb.messages m on m.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (m.collection_id, m.entry_id)
where c.kind = 'messages';

comment on view memdb_report.messages is 'One row for each message of a conversation.';
comment on column memdb_report.messages.collection is 'The name of the collection.';
comment on column memdb_report.messages.key is 'The key of the message. It is unique within a collection.';
comment on column memdb_report.messages.session is 'The conversation that it belongs to.';
comment on column memdb_report.messages.turn is 'Its place in the session, from 1, in the order of adding.';
comment on column memdb_report.messages.role is 'Such as user, assistant or tool.';
comment on column memdb_report.messages.speaker is 'The name of who said it. NULL if not recorded.';
comment on column memdb_report.messages.text is 'What was said. It is empty for a bare tool call.';
comment on column memdb_report.messages.payload is 'Any JSON kept with it, such as a tool call. NULL if there is none.';
comment on column memdb_report.messages.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.messages.created_at is 'The time given with it, or else when it was first added.';
comment on column memdb_report.messages.updated_at is 'When it was last added or updated.';
comment on column memdb_report.messages.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.messages.scope is 'The names of its scope, from the outermost. The root scope has none.';
insert into memdb.kinds ("name", "place") values ('messages', 7);
