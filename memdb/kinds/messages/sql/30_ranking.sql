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

create function memdb.count_turns(collection bigint) returns bigint language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return (select greatest(0, sum(entries)) from memdb.counts where collection_id = collection and lexeme = '');
end $$;

-- From 0 at `low` to 1 at `high`. It is 1 if those are equal, and null if the measure is.
create function memdb.scaled(measure float8, low float8, high float8) returns float8 language sql immutable parallel safe
return case when measure >= high then 1 when measure > low then (measure - low) / (high - low) when measure <= low then 0 end;

-- The two turns that were spoken on each side of each of these, in its session. `step` is 1 for the next turn and -1
-- for the one before. `answers` is true of the next turn after a question. `source_length` is in words.
create function memdb.turns_around(collection bigint, ids bigint[])
returns table (source bigint, source_length smallint, entry_id bigint, step int, answers boolean)
language plpgsql stable rows 80
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
#variable_conflict use_column
begin
  return query
  select m.entry_id, e.length, t.entry_id, t.step::int, t.step = 1 and asks
  from unnest(ids) wanted,
    lateral (select * from memdb.messages where (collection_id, entry_id) = (collection, wanted) offset 0) m,
    lateral (select length, right(text, 300) collate "C" ~ E'[?\uff1f\u061f]' asks
             from memdb.entries where (collection_id, id) = (collection, wanted) offset 0) e,
    lateral (
      select entry_id, row_number() over () step from (
        select entry_id from memdb.spoken_turns where (collection_id, session) = (collection, m.session)
          and (added_at, entry_id + 0) > (m.added_at, m.entry_id) order by added_at, entry_id + 0 limit 2) later
      union all
      select entry_id, -row_number() over () from (
        select entry_id from memdb.spoken_turns where (collection_id, session) = (collection, m.session)
          and (added_at, entry_id + 0) < (m.added_at, m.entry_id) order by added_at desc, entry_id + 0 desc limit 2) earlier) t;
end $$;

-- The `most` first unexpired turns of each of these periods.
create function memdb.turns_during(collection bigint, periods tstzmultirange, most int) returns setof bigint
language plpgsql stable rows 10
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return query select id from unnest(periods) period, lateral (
    select id from memdb.live_entries where collection_id = collection and text <> ''
      and created_at >= lower(period) and created_at < upper(period) order by created_at, id + 0 limit most) e;
end $$;

-- What ranking reads of each of these turns. Nothing of it is stored, so no edit, delete or restore can outdate it.
--   rarity     1 over the number of turns that hold the rarest of the query's words in it
--   personal   whether the user speaks in the first person
--   habitual   whether the user has a word of liking, refusing or habit
--   new_words  how many words the user has in it, and in no earlier one of these turns
create function memdb.turn_measures(collection bigint, ids bigint[], query memdb.query)
returns table (
  entry_id bigint, session text, role text, speaker text, said_at timestamptz, rarity float8, personal boolean,
  habitual boolean, new_words int)
language plpgsql stable rows 100
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
#variable_conflict use_column
declare
  -- The terms are in order of rarity.
  terms constant text[] := query.terms[:20];
  frequencies constant bigint[] := query.frequencies[:20];
  -- A longer turn is mostly pasted text. These also bound the work for a turn.
  most_words constant int := 100;
  most_characters constant int := 2000;
begin
  return query
  with turns as materialized (
    select m.entry_id, m.session, m.role, m.speaker, e.*, row_number() over (order by created_at, added_at, entry_id) place
    from unnest(ids) wanted,
      lateral (select * from memdb.messages where (collection_id, entry_id) = (collection, wanted) offset 0) m,
      lateral (
        select created_at,
          (select min(frequencies[array_position(terms, term)])
           from unnest(tsvector_to_array(ts_filter(setweight(lexemes, 'A', terms), '{a}'))) term) fewest,
          case when m.role = 'user' then lower(left(text, most_characters) collate "C") end said,
          case when m.role = 'user' and length <= most_words then tsvector_to_array(lexemes) end words
        from memdb.entries where (collection_id, id) = (collection, wanted) offset 0) e
  ), firsts as (
    select place, count(*)::int new_words
    from (select min(place) place from (select place, unnest(words) collate "C" word from turns) used group by word) f
    group by place)
  select entry_id, session collate "default", role, speaker, created_at, coalesce(1 / fewest::float8, 0),
    said ~ '\m(?:i|im|ive|me|my|we|our)\M',
    said ~ '\m(?:prefer|avoid|allerg|dislike|favou?rite|(?:hate|always|never|usually)\M|can.?t stand)',
    coalesce(new_words, 0)
  -- A full join is hashed whatever the planner guesses of the sizes.
  from turns full join firsts using (place);
end $$;
