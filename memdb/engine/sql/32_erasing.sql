-- Removes a scope's collections and those below it, and returns how many records they had.
create function memdb.erase_scope(scope text[]) returns bigint language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  doomed bigint[];
  records bigint;
  own text;
begin
  -- One lock for all of them, since PostgreSQL has room for only some thousands. It also keeps new ones out.
  for depth in 1 .. cardinality(scope) - 1 loop
    perform pg_advisory_xact_lock_shared(memdb.scope_lock_key(scope[:depth]));
  end loop;
  perform pg_advisory_xact_lock(memdb.scope_lock_key(scope));
  doomed := memdb.collections_in(scope, true);
  select coalesce(sum(entries - (select count(*) from memdb.expired where collection_id = id)), 0) into records
  from memdb.scoped_catalog where id = any (doomed);
  -- A table of vectors is dropped only after the commit, and not while pg_dump holds it, so it is emptied now.
  for own in delete from memdb.vector_sets where collection_id = any (doomed) returning table_name loop
    if to_regclass('memdb.' || quote_ident(own)) is not null then
      execute format('delete from memdb.%I', own);
    end if;
  end loop;
  delete from memdb.collections where id = any (doomed);
  return records;
end $$;
