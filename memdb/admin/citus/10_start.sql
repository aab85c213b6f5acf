do $$
declare
  patience constant text := coalesce(nullif(current_setting('lock_timeout'), '0'), '5s');
begin
  if not exists (select from pg_catalog.pg_extension where extname = 'citus') then
    raise exception 'This database has no Citus. On a server that has it, run: CREATE EXTENSION citus;';
  elsif current_setting('server_version_num')::int < 160000 then
    raise exception 'A distributed database needs PostgreSQL 16 or later. Upgrade the cluster.';
  elsif not exists (select from pg_catalog.pg_dist_node where isactive and shouldhaveshards) then
    raise exception 'Citus has no workers in this database. Add each with: SELECT citus_add_node(''HOST'', 5432);';
  elsif not pg_catalog.citus_is_coordinator() then
    raise exception 'This server is a worker. Connect to the coordinator.';
  elsif to_regclass('memdb.anchors') is null then
    raise exception 'The memdb schema is missing or behind. Run `memdb migrate` first.';
  end if;
  -- What it creates must be the owner's, also if an administrator runs it.
  perform set_config('role', pg_catalog.pg_get_userbyid(relowner), true) from pg_catalog.pg_class
  where oid = 'memdb.anchors'::regclass;
  -- As in a migration: it waits long for another one, and briefly for a table, since clients queue behind it.
  perform set_config('lock_timeout', '10min', true);
  perform pg_advisory_xact_lock(hashtextextended('memdb migrations', 0));
  perform set_config('lock_timeout', patience, true);
end $$;

set local search_path = pg_catalog;
-- Citus takes changes to functions and tables in one transaction only over one connection to each worker.
set local citus.multi_shard_modify_mode = 'sequential';
set local citus.propagate_set_commands = 'local';
set local statement_timeout = 0;

