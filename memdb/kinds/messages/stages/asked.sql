-- The cosine with the whole query, where the candidates were found for what is left of it without the speakers' names.
select entry_id, score asked_cosine from memdb.vector_scores(
  :collection::bigint, :vector_set::bigint, :asked_vector::real[], array(select entry_id from candidates))
where :asked_vector::real[] <> :vector::real[]
