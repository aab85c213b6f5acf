"""The steps of a hybrid search that let a kind rank the candidates again, from `found` to `hits`."""

_COSINES = """memdb.vector_scores(:collection::bigint, :vector_set::bigint, :whole_vector::real[],
    array(select entry_id from {} where :whole_vector::real[] is not null))"""


def rescoring_steps(call: str) -> str:
    """`call` is a `Rescoring`'s. It may bring in other entries, so min_similarity and the cut come after it."""
    return f"""
offered as materialized (
  select rescored.* from given, (
    select array_agg(entry_id) ids, array_agg(score) scores
    from (select * from found order by score desc, keyword_score desc, vector_score desc, entry_id) sorted) listed,
    {call} rescored
), taught as materialized (
  -- The similarities that came from kept queries, and not from a candidate's text.
  select entry_id, vector_score from found where (select learned from given)
  except select entry_id, vector_score from candidates where (select learned from given)
), best as materialized (
  select * from offered where :min_similarity::float8 <= -1 or entry_id in (
    select entry_id from (select * from {_COSINES.format("offered")} union all select * from taught) compared
    where score >= :min_similarity::float8)
  order by score desc, key collate "C" limit (select :k::int)
), hits as (
  select entry_id, best.score, by_words.score keyword_score,
    greatest(by_meaning.score, taught.vector_score) vector_score
  from best left join (
    select s.* from given, memdb.keyword_scores(:collection::bigint, query, array(select entry_id from best)) s
  ) by_words using (entry_id)
  left join {_COSINES.format("best")} by_meaning using (entry_id) left join taught using (entry_id))"""
