-- Deleting an entry deletes its vector only from the tables in use. This does it for the collections' other tables:
-- one that is built and waits to come into use, or one that is retired and not dropped yet.
create function memdb.purge_idle_vectors(collections bigint[]) returns void language plpgsql set jit = off as $$
declare
  idle record;
begin
  for idle in
    select collection_id, table_name from memdb.vector_tables t where collection_id = any (collections) and not exists (
      select from memdb.vector_sets v where (v.collection_id, v.table_name) = (t.collection_id, t.table_name))
  loop
    begin
      execute format('delete from memdb.%I where collection_id = $1 and not exists (
        select from memdb.entries e where (e.collection_id, e.id) = ($1, entry_id))', idle.table_name)
      using idle.collection_id;
    exception when undefined_table then  -- it has just been dropped
      null;
    end;
  end loop;
end $$;

-- Until an erase is committed, others still read the scope's records. So it counts from the commit.
create function memdb.erasure_committed() returns trigger language plpgsql as $$
begin
  update memdb.erasures set erased_at = clock_timestamp() where scope_key = new.scope_key;
  return null;
end $$;

create constraint trigger committed after insert on memdb.erasures deferrable initially deferred
  for each row execute function memdb.erasure_committed();

-- An erasure matters only to the calls that were running, and none waits a week between two writes.
create function memdb.forget_old_erasures() returns void language sql as $$
  delete from memdb.erasures where scope_key in (
    select scope_key from memdb.erasures where erased_at < now() - interval '7 days' for update skip locked)
$$;

-- Removes a scope's collections and those below it, and returns how many records they had.
create function memdb.erase(scope text[]) returns bigint language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  doomed bigint[];
  records bigint;
  removed record;
begin
  -- One lock for all of them, since PostgreSQL has room for only some thousands. It also keeps new ones out.
  for depth in 1 .. cardinality(scope) - 1 loop
    perform pg_advisory_xact_lock_shared(memdb.scope_lock_key(scope[:depth]));
  end loop;
  perform pg_advisory_xact_lock(memdb.scope_lock_key(scope));
  doomed := memdb.collections_in(scope, true);
  select coalesce(sum(entries - case when has_expired then memdb.count_expired(id) else 0 end), 0) into records
  from memdb.scoped_catalog where id = any (doomed);
  -- A table of vectors is dropped only after the commit, and not while pg_dump holds it, so it is emptied now.
  for removed in delete from memdb.vector_sets where collection_id = any (doomed) returning collection_id, table_name loop
    if to_regclass('memdb.' || quote_ident(removed.table_name)) is not null then
      execute format('delete from memdb.%I where collection_id = $1', removed.table_name) using removed.collection_id;
    end if;
  end loop;
  delete from memdb.collections where id = any (doomed);
  -- A token holds its scope's names, and would reach whoever has those names next.
  delete from memdb.tokens t where t.scope[:cardinality(erase.scope)] = erase.scope;
  perform memdb.purge_idle_vectors(doomed);
  perform memdb.forget_old_erasures();
  delete from memdb.erasures where scope_key = memdb.scope_lock_key(scope);
  insert into memdb.erasures values (memdb.scope_lock_key(scope), clock_timestamp());
  return records;
end $$;
