-- A filter reaches SQL as two queries that memdb's client writes from fixed field names and operators; the user's
-- values travel apart, as `arguments` ($1). Both give an array of entry ids of collection $2: `every` all that pass,
-- `among` the first $4 of the ids $3 that do. They run with the caller's own rights.
create type memdb.filter as (
  every text,
  among text,
  arguments jsonb,
  share float8,  -- the estimated share of entries that pass
  ids bigint[]   -- all entries that pass, if they are few
);

create function memdb.passing(collection bigint, query text, arguments jsonb, ids bigint[] = null, most int = null)
returns bigint[] language plpgsql stable set enable_seqscan = off set jit = off
set max_parallel_workers_per_gather = 0 as $$
declare
  passed bigint[];
begin
  execute query into passed using arguments, collection, ids, most;
  return passed;
end $$;

-- Tries the filter on a sample, so that the way it is applied depends on the data and not on planner statistics.
create function memdb.size_up_filter(collection bigint, every text, among text, arguments jsonb) returns memdb.filter
language plpgsql stable set enable_seqscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off as $$
declare
  sample_size constant int := 100;
  -- With fewer passing than this, scoring them all is quicker than searching and discarding.
  few constant int := 5;
  sample constant bigint[] := array(
    select id from memdb.entries where collection_id = collection order by text_hash limit sample_size);
  passed constant bigint[] := memdb.passing(collection, among, arguments, sample);
begin
  return (every, among, arguments, cardinality(passed)::float8 / sample_size,
    case when cardinality(sample) < sample_size then passed
         when cardinality(passed) < few then memdb.passing(collection, every, arguments) end)::memdb.filter;
end $$;
alter function memdb.passing set enable_sort = on;
