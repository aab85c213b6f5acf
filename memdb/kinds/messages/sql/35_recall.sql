-- The unexpired turns that somebody said. A tool call has no text, and is stepped over.
create view memdb.spoken_turns as
select m.collection_id, m.entry_id, m.session, m.added_at, e.text
from memdb.messages m, lateral (
  select text from memdb.live_entries where (collection_id, id) = (m.collection_id, m.entry_id) and text <> '' offset 0) e
where memdb.voice(role, payload) = 'speech';

-- What a recall must know before it searches: which voices besides speech the collection has, and the ids and the
-- starts of the `most` latest turns of a session.
create function memdb.before_recall(collection bigint, of_session text, most int) returns json language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return json_build_object(
    'voices', array(select wanted from unnest('{tool,unsaid}'::text[]) wanted, lateral (
      select from memdb.messages where collection_id = collection and memdb.voice(role, payload) <> 'speech'
        and memdb.voice(role, payload) = wanted order by memdb.voice(role, payload) limit 1) one),
    'latest', array(
      select json_build_array(entry_id, left(text, 1000)) from memdb.spoken_turns
      where (collection_id, session) = (collection, of_session collate "C") order by added_at desc, entry_id + 0 desc limit most));
end $$;

-- These turns, the one before each that is short, and the one after each that asks something, if those pass the filter.
-- Each comes with the turn that was spoken before it.
create function memdb.with_adjacent_turns(collection bigint, ids bigint[], short int, filter memdb.filter)
returns table (entry_id bigint, previous bigint) language plpgsql stable rows 50
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
#variable_conflict use_column
declare
  adjacent bigint[] := array(
    select unnest(array[
      case when length(left(text, short + 1)) <= short then (
        select entry_id from memdb.spoken_turns where (collection_id, session) = (collection, t.session)
          and (added_at, entry_id + 0) < (t.added_at, t.entry_id) order by added_at desc, entry_id + 0 desc limit 1) end,
      case when right(text, short) ~ E'[?\uff1f\u061f]' then (
        select entry_id from memdb.spoken_turns where (collection_id, session) = (collection, t.session)
          and (added_at, entry_id + 0) > (t.added_at, t.entry_id) order by added_at, entry_id + 0 limit 1) end])
    from unnest(ids) id, lateral (select * from memdb.spoken_turns where (collection_id, entry_id) = (collection, id) offset 0) t
    except select unnest(ids || null::bigint));
begin
  if filter.every is not null then
    adjacent := memdb.passing(collection, filter.among, filter.arguments, adjacent);
  end if;
  return query
  select id, (
    select entry_id from memdb.spoken_turns where (collection_id, session) = (collection, t.session)
      and (added_at, entry_id + 0) < (t.added_at, t.entry_id) order by added_at desc, entry_id + 0 desc limit 1)
  from unnest(ids || adjacent) id,
    lateral (select * from memdb.messages where (collection_id, entry_id) = (collection, id) offset 0) t;
end $$;
