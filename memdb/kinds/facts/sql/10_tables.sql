insert into memdb.kinds values ('facts', 8);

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
-- Locks keep writers from breaking these two. They stop a writer whose snapshot is too old to show the other fact.
create unique index facts_topic_idx on memdb.facts (collection_id, topic) where settled and topic is not null;
create unique index facts_sameness_idx on memdb.facts (collection_id, sameness, coalesce(topic, '')) where settled;
alter table memdb.facts
  alter collection_id set statistics 0, alter topic set statistics 0, alter sameness set statistics 0;
alter index memdb.facts_sameness_idx alter 3 set statistics 0;

create trigger removed after delete on memdb.facts referencing old table as old_rows
  for each statement execute function memdb.records_removed();
create trigger truncated after truncate on memdb.facts
  for each statement execute function memdb.records_removed('facts');

create table memdb.past_facts (
  collection_id bigint references memdb.anchors on delete cascade,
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
create index past_facts_expiry_idx on memdb.past_facts (collection_id, expires_at) where expires_at is not null;
alter table memdb.past_facts
  alter collection_id set statistics 0, alter topic set statistics 0, alter key set statistics 0,
  alter text set statistics 0, alter sameness set statistics 0, alter metadata set statistics 0;

-- A history is deleted with its current fact.
create function memdb.remove_history() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.past_facts;
  else
    delete from memdb.past_facts where (collection_id, topic) = (old.collection_id, old.topic);
  end if;
  return null;
end $$;

-- A history follows its current fact to another topic. All are taken out first, since two facts may swap topics.
create function memdb.move_histories() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
declare
  moved record;
  past memdb.past_facts;
  taken memdb.past_facts[] := '{}';
begin
  -- A full join cannot be planned as a nested loop, which would be quadratic.
  for moved in
    select * from (select collection_id, o.settled, o.topic old_topic, n.topic new_topic
                   from old_rows o full join new_rows n using (collection_id, entry_id) offset 0) paired
    where settled and old_topic is not null and new_topic is distinct from old_topic
  loop
    for past in
      with gone as (
        delete from memdb.past_facts where (collection_id, topic) = (moved.collection_id, moved.old_topic) returning *)
      select * from gone where moved.new_topic is not null order by created_at, place
    loop
      past.topic := moved.new_topic;
      taken := array_append(taken, past);
    end loop;
  end loop;
  foreach past in array taken loop
    perform memdb.keep_past(past);
  end loop;
  return null;
end $$;

create trigger history_removed after delete on memdb.facts for each row
  when (old.settled and old.topic is not null) execute function memdb.remove_history();
create trigger history_truncated after truncate on memdb.facts
  for each statement execute function memdb.remove_history();
create trigger history_moved after update on memdb.facts referencing old table as old_rows new table as new_rows
  for each statement execute function memdb.move_histories();

-- A hash of each message that `extract` has read. It outlives the facts, so that a deleted one is not drawn again.
create table memdb.extracted (
  collection_id bigint references memdb.anchors on delete cascade,
  digest text collate "C",
  primary key (collection_id, digest)
);
alter table memdb.extracted alter collection_id set statistics 0, alter digest set statistics 0;
