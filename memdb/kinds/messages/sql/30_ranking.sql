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
  named constant text[] := array(select lower(unnest(speakers)));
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
    select entry_id, key, factor,
      (own + (gain + 0.3::float8 * max(own) over (partition by session)
          + case when not periods @> created_at then 0 when only_time then 2 * best else 0.3::float8 * best end)
        -- Its own score has this factor already.
        * factor)
      * case when lower(speaker) = any (named) then 2 when role = of_role then 1.5::float8 else 1 end
      * case when periods @> created_at then 2 when soon_after @> created_at then 1.5::float8 else 1 end
      -- A longer turn holds more facts. Each role is compared with itself, since an assistant writes far more than a user.
      * least((length + 1) / (avg(length::float8) over (partition by role collate "C") + 1), 3) ^ 0.2::float8 score
    from (select *, coalesce((
            select memdb.utility_factor(memdb.utility(helped, failed)) from memdb.feedback f
            where learned and (f.collection_id, f.entry_id) = (collection, summed.entry_id)), 1) factor
          from summed offset 0) used)
  -- A turn that has failed stays below 1 even if it is the best, so that `recall` ranks it below other collections' hits.
  select entry_id, key, coalesce(score / nullif(max(score / least(factor, 1)) over (), 0), 0) from weighed;
end $$;
