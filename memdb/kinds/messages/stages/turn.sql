-- Measures each candidate as a turn: memdb.turn_measures, and these, which start at 0.
--   words, meaning, whole_meaning   its BM25 and its cosines, beside the best candidate's
--   margin                          by how much its meaning is above the third best
--   context, session_match          what it takes from its neighbours, and the best match in its session
--   on_topic                        whether it has to do with the query at all
select *,
  max((2 - :trust::float8) / 2 * words + :trust::float8 / 2 * coalesce(meaning, 0))
    over (partition by session collate "C") session_match,
  greatest(0, meaning - nth_value(meaning, 3) over (
    order by meaning desc nulls last rows between unbounded preceding and unbounded following)) margin,
  least(1, greatest(1.5::float8 * greatest(words, :trust::float8 * meaning), context)) on_topic
from (
  select entry_id, session, role, speaker, said_at, rarity, personal, habitual, new_words, context,
    coalesce(keyword / nullif(max(keyword) over (), 0), 0) words,
    memdb.scaled(cosine, (select min(ordinary) from matches), max(cosine) over ()) meaning,
    memdb.scaled(whole, (select min(ordinary) from matches), max(cosine) over ()) whole_meaning
  -- A full join is hashed whatever the planner guesses of the sizes.
  from candidates full join memdb.turn_measures(
    :collection::bigint, array(select entry_id from candidates), (select query from given)) using (entry_id)
  full join beside using (entry_id)) scaled
