-- Written by `make revision`, which overwrites it.

drop function memdb.purge_idle_vectors(bigint[]);
drop trigger untouched on memdb.entries;
drop function memdb.entry_untouched();
drop trigger replaced on memdb.entries;
CREATE TRIGGER replaced BEFORE UPDATE OF text_hash ON memdb.entries FOR EACH ROW WHEN (((NOT (new.updated_at IS DISTINCT FROM old.updated_at)) AND (NOT (new.expires_at IS DISTINCT FROM old.expires_at)))) EXECUTE FUNCTION memdb.entry_touched('without its expiry');

CREATE OR REPLACE FUNCTION memdb.erase_scope(scope text[])
 RETURNS bigint
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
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
end $function$;
