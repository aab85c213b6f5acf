insert into memdb.kinds values ('facts', 8);

-- The current facts. Only these are entries, so only these are searched.
create table memdb.facts (
  collection_id bigint,
  entry_id bigint,
  topic text collate "C",
  sources json not null,  -- the keys of the messages that it came from
  pinned boolean not null default false,
  sameness text collate "C" not null,  -- a hash of the text, apart from case and spacing
  settled boolean not null,  -- false only until memdb.settle_facts, in the same transaction
  confirmed_at timestamptz,  -- the latest time at which it was stated
  -- What joins it to its past facts: the topic apart from case and spacing or, with no topic, a space and the key.
  lineage text collate "C" not null,
  entities json not null default '[]',  -- the names of what it is about, as they were spelt
  folded_entities json not null default '[]',  -- the same names in the same order, apart from case and spacing
  primary key (collection_id, entry_id),
  foreign key (collection_id, entry_id) references memdb.entries on delete cascade
);
-- Locks keep writers from breaking these two. They stop a writer whose snapshot is too old to show the other fact.
create unique index facts_lineage_idx on memdb.facts (collection_id, lineage) where settled;
create unique index facts_sameness_idx on memdb.facts (collection_id, sameness, coalesce(topic, '')) where settled;
create index facts_pinned_idx on memdb.facts (collection_id) where pinned;
-- Nesting the names under the collection's id gives each collection index keys of its own.
create index facts_entities_idx on memdb.facts
  using gin (jsonb_set('{}'::jsonb, array[collection_id::text], folded_entities::jsonb) jsonb_path_ops)
  with (fastupdate = off) where folded_entities::text <> '[]';
alter table memdb.facts
  alter collection_id set statistics 0, alter topic set statistics 0, alter lineage set statistics 0,
  alter sameness set statistics 0;
alter index memdb.facts_sameness_idx alter 3 set statistics 0;
alter index memdb.facts_entities_idx alter 1 set statistics 0;

create trigger removed after delete on memdb.facts referencing old table as old_rows
  for each statement execute function memdb.records_removed();
create trigger truncated after truncate on memdb.facts
  for each statement execute function memdb.records_removed('facts');

-- The text of a fact's entry starts with its topic, so that both are searched. These two go from one to the other.
create function memdb.with_topic(body text, topic text) returns text language sql immutable parallel safe
return coalesce(topic collate "default" || ': ', '') || body;

create function memdb.fact_text(searched text, topic text) returns text language sql immutable parallel safe
return case when starts_with(searched, topic || ': ') then substr(searched, length(topic) + 3) else searched end;

-- The facts that others have replaced. A lineage may have no current fact, if that has expired or was retracted.
create table memdb.past_facts (
  collection_id bigint references memdb.anchors on delete cascade,
  topic text collate "C",
  created_at timestamptz,
  place int,  -- among the lineage's facts of the same time
  replaced_at timestamptz not null,
  key text not null,
  text text not null,
  sameness text collate "C" not null,
  metadata jsonb not null,
  sources json not null,
  expires_at timestamptz,
  lineage text collate "C",
  entities json not null default '[]',
  primary key (collection_id, lineage, created_at, place)
);
create index past_facts_key_idx on memdb.past_facts (collection_id, key);
create index past_facts_expiry_idx on memdb.past_facts (collection_id, expires_at) where expires_at is not null;
alter table memdb.past_facts
  alter collection_id set statistics 0, alter lineage set statistics 0, alter topic set statistics 0,
  alter key set statistics 0, alter text set statistics 0, alter sameness set statistics 0,
  alter metadata set statistics 0;

-- A history is deleted with its current fact, unless that has expired. This runs before the fact's row goes, since
-- memdb.expired still lists its entry then.
create function memdb.remove_history() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.past_facts;
    return null;
  end if;
  if exists (select from memdb.past_facts where (collection_id, lineage) = (old.collection_id, old.lineage)) then
    if not exists (select from memdb.expired where (collection_id, entry_id) = (old.collection_id, old.entry_id)) then
      delete from memdb.past_facts where (collection_id, lineage) = (old.collection_id, old.lineage);
    end if;
  end if;
  return old;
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
    select * from (select collection_id, o.settled, o.lineage old_lineage, n.lineage, n.topic
                   from old_rows o full join new_rows n using (collection_id, entry_id) offset 0) paired
    where settled and lineage <> old_lineage and topic is not null
  loop
    taken := taken || memdb.take_history(moved.collection_id, moved.old_lineage, moved.lineage, moved.topic);
  end loop;
  foreach past in array taken loop
    perform memdb.keep_past(past);
  end loop;
  return null;
end $$;

create trigger history_removed before delete on memdb.facts for each row
  when (old.settled) execute function memdb.remove_history();
create trigger history_truncated after truncate on memdb.facts
  for each statement execute function memdb.remove_history();
create trigger history_moved after update on memdb.facts referencing old table as old_rows new table as new_rows
  for each statement execute function memdb.move_histories();

-- A hash of each message that `extract` has read. It outlives the facts, so that a deleted one is not drawn again.
-- `forget` adds one for each imported fact or message, so that it is not imported again.
create table memdb.extracted (
  collection_id bigint references memdb.anchors on delete cascade,
  digest text collate "C",
  primary key (collection_id, digest)
);
alter table memdb.extracted alter collection_id set statistics 0, alter digest set statistics 0;
