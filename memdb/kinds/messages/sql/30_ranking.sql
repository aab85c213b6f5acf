-- The collection's speakers whose names start with one of these words, in any case. It jumps from name to name.
create function memdb.speakers_starting(collection bigint, words text[]) returns text[] language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return array(
    with recursive names(word, name) as (
      select word, (select speaker from memdb.messages where collection_id = collection and speaker is not null
                    and lower(speaker) collate "C" >= word order by lower(speaker) collate "C" limit 1)
      from (select distinct lower(unnest(words)) collate "C" word) given
      union all
      select word, (select speaker from memdb.messages where collection_id = collection and speaker is not null
                    and lower(speaker) collate "C" > lower(name) order by lower(speaker) collate "C" limit 1)
      from names where starts_with(lower(name), word))
    -- The word "user" would otherwise list every one of user1 to user9999.
    select name from names where starts_with(lower(name), word) limit 50);
end $$;

-- The time of the newest turn, as ISO 8601.
create function memdb.newest_turn(collection bigint) returns text language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return (select to_char(created_at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') from memdb.live_entries
          where collection_id = collection order by created_at desc limit 1);
end $$;

-- What ranking reads of the unexpired turns, with the columns that order and find them.
create view memdb.turns as
select m.collection_id, m.entry_id, m.session, m.added_at, m.role, m.speaker, e.key, e.length, e.created_at, e.text
from memdb.messages m, lateral (
  select key, length, created_at, text from memdb.entries where (collection_id, id) = (m.collection_id, m.entry_id)
    and (expires_at is null or expires_at > statement_timestamp()) offset 0) e;
