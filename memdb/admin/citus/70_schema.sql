
-- Distributes whatever is not distributed yet. Each migration of a distributed database ends with it.
create or replace function memdb.distribute_schema() returns void language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
  perform memdb.distribute_tables();
  perform memdb.distribute_view(view, catalog) from memdb.views_to_distribute();
  -- Workers cannot have the functions that return a view of the coordinator's tables.
  perform create_distributed_function(p.oid::regprocedure) from pg_proc p
  where pronamespace = 'memdb'::regnamespace
  and p.oid not in (select objid from pg_dist_object where classid = 'pg_proc'::regclass)
  and prorettype not in (select reltype from pg_class where relkind = 'v');
  perform memdb.compile_function(function, key, block) from memdb.collection_functions();
end $$;

select memdb.distribute_schema();
