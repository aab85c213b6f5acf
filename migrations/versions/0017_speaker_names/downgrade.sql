-- Written by `make revision`, which overwrites it.

CREATE OR REPLACE FUNCTION memdb.speakers_starting(collection bigint, words text[])
 RETURNS text[]
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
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
end $function$;

CREATE OR REPLACE FUNCTION memdb.conversation_scores(collection bigint, ids bigint[], scores double precision[], wanted integer, filter memdb.filter, learned boolean, speakers text[], of_role text, periods tstzmultirange, only_time boolean)
 RETURNS TABLE(entry_id bigint, key text, score double precision)
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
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
end $function$;
