insert into memdb.kinds values ('messages', 7);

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
-- The last column is entry_id + 0 for the reason given at entries_created_at_idx.
create index messages_order_idx on memdb.messages (collection_id, session, added_at, (entry_id + 0));
-- For a filter on session, which is written the same way for every kind.
create index messages_session_idx on memdb.messages (collection_id, left(session, 200));
create index messages_speaker_idx on memdb.messages (collection_id, (lower(speaker) collate "C")) where speaker is not null;

-- What a message is to `recall`: speech, a tool's output, or instructions and reasoning, which nobody said to another.
create function memdb.voice(role text, payload json) returns text language sql immutable parallel safe
return case when role in ('tool', 'function') then 'tool' when role in ('system', 'developer') then 'unsaid'
  when strpos(payload::text, '"reasoning"') = 0 then 'speech'
  when payload ->> 'type' = 'reasoning' then 'unsaid' else 'speech' end;
create index messages_voice_idx on memdb.messages (collection_id, memdb.voice(role, payload))
  where memdb.voice(role, payload) <> 'speech';
alter index memdb.messages_voice_idx alter 2 set statistics 0;
alter table memdb.messages
  alter collection_id set statistics 0, alter session set statistics 0, alter speaker set statistics 0;
alter index memdb.messages_session_idx alter 2 set statistics 0;
alter index memdb.messages_speaker_idx alter 2 set statistics 0;

create trigger removed after delete on memdb.messages referencing old table as old_rows
  for each statement execute function memdb.records_removed();
create trigger truncated after truncate on memdb.messages
  for each statement execute function memdb.records_removed('messages');
