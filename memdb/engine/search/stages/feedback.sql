-- Measures how well each candidate's kept queries match. A candidate that has had no feedback has no row.
-- Each measure runs from 0 to 1. It goes by vectors as far as the embedder is trusted, and for the rest by words.
select entry_id, helped, failed, nearest_query,
  -- A few queries say less than many, so one wrong query changes little.
  queries / (queries + 3::float8) confidence,
  -- Beside the candidate whose queries match best.
  trust * coalesce(greatest(0, mean_cosine - lowest) / greatest(0.05, max(mean_cosine) over () - lowest), 0)
    + (1 - trust) * coalesce(taught_words / nullif(max(taught_words) over (), 0), 0) likeness,
  -- How much nearer one kept query is than any candidate's text. Squaring leaves out those that are only alike.
  trust * (greatest(0, nearest_query - highest) / greatest(0.05, 1 - highest)) ^ 2
    + (1 - trust) * coalesce(shared_words, 0) ^ 2 repetition
from given, (select array_agg(entry_id) ids, min(cosine) lowest, max(cosine) highest from candidates) all_of,
  memdb.feedback_measures(:collection::bigint, :vector_set::bigint, :asked::text, :asked_vector::real[], ids),
  lateral (select case when mean_cosine is null then 0 else :trust::float8 end trust) t
