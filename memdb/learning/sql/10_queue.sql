-- These tables have no foreign key, which a migration could not add on Citus. Triggers remove their rows instead.

-- A mark for each turn and experience that `learn` has not dealt with. Each record has a row of its own, so that no
-- writer waits for another, or for a lease.
create table memdb.unlearned (
  collection_id bigint,
  session text collate "C",  -- empty for experiences, but a batch of them that has failed gets a random one
  entry_id bigint,
  text_hash bytea not null,  -- a learner removes the mark only if this is still the text that it read
  dated_at timestamptz not null,  -- the record's created_at, by which a collection's sessions are read in order
  marked_at timestamptz not null,
  primary key (collection_id, session, entry_id)
);
alter table memdb.unlearned
  alter collection_id set statistics 0, alter session set statistics 0, alter text_hash set statistics 0;

-- The sessions that a learner is working on, or has failed on.
create table memdb.learning_leases (
  collection_id bigint,
  session text collate "C",
  holder text,
  leased_until timestamptz,
  failures int not null default 0,  -- in a row, whatever their cause
  strikes int not null default 0,  -- those of them that the session itself has caused
  failed_at timestamptz,
  error text,  -- never the error's own message, which may quote what was said
  primary key (collection_id, session)
);
alter table memdb.learning_leases alter collection_id set statistics 0, alter session set statistics 0;

-- When a learner last took work of each collection. By this, scopes take turns across processes and runs.
create table memdb.learning_visits (
  collection_id bigint primary key,
  visited_at timestamptz not null
);
create index learning_visits_time_idx on memdb.learning_visits (visited_at);

-- Whether a session has failed so often that it waits for `memdb learn --retry`.
create function memdb.is_set_aside(strikes int) returns boolean language sql immutable parallel safe
return coalesce(strikes, 0) >= 3;

-- Marks records, each with its session. One that is marked already gets its new text.
create function memdb.mark_unlearned(collection bigint, sessions text[], ids bigint[]) returns void language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  insert into memdb.unlearned (collection_id, session, entry_id, text_hash, dated_at, marked_at)
  select collection, given.session, given.id, e.text_hash, e.created_at, statement_timestamp()
  from unnest(sessions, ids) given(session, id), lateral (
    select text_hash, created_at from memdb.entries where (collection_id, id) = (collection, given.id) offset 0) e
  on conflict (collection_id, session, entry_id) do update set text_hash = excluded.text_hash;
end $$;

-- A session's lease and failures go with its last mark, so that its name does not outlast its messages.
create function memdb.unmark(collection bigint, of_session text, ids bigint[]) returns void language plpgsql
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  delete from memdb.unlearned where (collection_id, session) = (collection, of_session collate "C") and entry_id = any (ids);
  if found and not exists (select from memdb.unlearned where (collection_id, session) = (collection, of_session collate "C")) then
    delete from memdb.learning_leases where (collection_id, session) = (collection, of_session collate "C");
  end if;
end $$;

create function memdb.messages_to_learn() returns trigger language plpgsql set jit = off as $$
declare
  part record;
begin
  if tg_op = 'INSERT' then
    for part in
      select collection_id, array_agg(session) sessions, array_agg(entry_id) ids from new_rows
      where memdb.voice(role, payload) = 'speech' group by 1
    loop
      perform memdb.mark_unlearned(part.collection_id, part.sessions, part.ids);
    end loop;
  elsif tg_op = 'DELETE' then
    for part in select collection_id, session, array_agg(entry_id) ids from old_rows group by 1, 2 loop
      perform memdb.unmark(part.collection_id, part.session, part.ids);
    end loop;
  else
    perform memdb.unmark(old.collection_id, old.session, array[old.entry_id]);
    if memdb.voice(new.role, new.payload) = 'speech' then
      perform memdb.mark_unlearned(new.collection_id, array[new.session], array[new.entry_id]);
    end if;
  end if;
  return null;
end $$;

create trigger unlearned_added after insert on memdb.messages referencing new table as new_rows
  for each statement execute function memdb.messages_to_learn();
create trigger unlearned_removed after delete on memdb.messages referencing old table as old_rows
  for each statement execute function memdb.messages_to_learn();
create trigger unlearned_moved after update of session, role on memdb.messages for each row
  when ((new.session, new.role) <> (old.session, old.role)) execute function memdb.messages_to_learn();

-- A turn whose text is replaced is read again.
create function memdb.text_to_learn() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
declare
  of_session constant text := (
    select session from memdb.messages where (collection_id, entry_id) = (new.collection_id, new.id)
    and memdb.voice(role, payload) = 'speech');
begin
  if of_session is not null then
    perform memdb.mark_unlearned(new.collection_id, array[of_session], array[new.id]);
  end if;
  return null;
end $$;

create trigger unlearned_edited after update on memdb.entries for each row
  when (new.text_hash <> old.text_hash) execute function memdb.text_to_learn();

create function memdb.experiences_to_learn() returns trigger language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  part record;
begin
  if tg_op = 'UPDATE' then
    perform memdb.mark_unlearned(new.collection_id, array[''], array[new.entry_id]);
    -- Its text is the same, so a learner that has just read the earlier outcome would remove the mark.
    update memdb.unlearned set text_hash = uuid_send(gen_random_uuid())
    where (collection_id, session, entry_id) = (new.collection_id, '', new.entry_id);
  elsif tg_op = 'INSERT' then
    for part in
      select collection_id, array_agg(''::text) sessions, array_agg(entry_id) ids from new_rows
      where exp_type <> 'insight' group by 1
    loop
      perform memdb.mark_unlearned(part.collection_id, part.sessions, part.ids);
    end loop;
  else
    for part in select collection_id, array_agg(entry_id) ids from old_rows group by 1 loop
      perform memdb.unmark(part.collection_id, each_session, part.ids) from unnest(''::text || array(
        select distinct session from memdb.unlearned where collection_id = part.collection_id and session > '')) each_session;
    end loop;
  end if;
  return null;
end $$;

create trigger unlearned_added after insert on memdb.experiences referencing new table as new_rows
  for each statement execute function memdb.experiences_to_learn();
create trigger unlearned_removed after delete on memdb.experiences referencing old table as old_rows
  for each statement execute function memdb.experiences_to_learn();
create trigger unlearned_again after update on memdb.experiences for each row
  when (not new.reflected and new.exp_type <> 'insight' and (old.reflected or old.exp_type = 'insight'))
  execute function memdb.experiences_to_learn();

create function memdb.learning_removed() returns trigger language plpgsql set enable_seqscan = off as $$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.unlearned;
    delete from memdb.learning_leases;
    delete from memdb.learning_visits;
  else
    delete from memdb.unlearned where collection_id = old.collection_id;
    delete from memdb.learning_leases where collection_id = old.collection_id;
    delete from memdb.learning_visits where collection_id = old.collection_id;
  end if;
  return null;
end $$;

create trigger learning_removed after delete on memdb.anchors for each row execute function memdb.learning_removed();
create trigger learning_truncated after truncate on memdb.anchors
  for each statement execute function memdb.learning_removed();
