-- Written by `make revision`, which overwrites it.

delete from memdb.collections where split_part(kind, '@', 1) = 'facts';
delete from memdb.kinds where ("name", "place") = ('facts', 8);
drop view memdb_report.past_facts;
drop view memdb_report.facts;
drop function memdb.topic_history(bigint,text);
drop function memdb.settle_facts(bigint,bigint[]);
drop function memdb.settle_fact(bigint,bigint);
drop function memdb.hold_fact(bigint,bigint);
drop function memdb.retire_fact(bigint,bigint);
drop function memdb.as_past(bigint,bigint);
drop function memdb.keep_past(memdb.past_facts);
drop table memdb.extracted;
drop table memdb.past_facts;
drop table memdb.facts;
drop function memdb.lock_names(bigint,text[]);
drop table memdb.name_locks;
create table memdb.session_locks ();
alter table memdb.session_locks add column collection_id bigint not null;
alter table memdb.session_locks add column session text collate "C" not null;
alter table memdb.session_locks add constraint session_locks_pkey PRIMARY KEY (collection_id, session);

CREATE OR REPLACE FUNCTION memdb.lock_sessions(collection bigint, sessions text[])
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
begin
  insert into memdb.session_locks (collection_id, session) select distinct collection, unnest(sessions) order by 2;
  delete from memdb.session_locks where collection_id = collection and session = any (sessions);
end $function$;

CREATE OR REPLACE FUNCTION memdb.place_messages(collection bigint, ids bigint[])
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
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
end $function$;

drop function memdb.history_follows();
