-- These indexes call a function that is about to go. `memdb optimize` then builds an HNSW index of the old sort.
do $$
declare
  own text;
begin
  for own in select table_name from memdb.vector_tables where crowds is not null loop
    execute format('drop index if exists memdb.%I, memdb.%I', own || '_hnsw', own || '_crowds');
  end loop;
end $$;
