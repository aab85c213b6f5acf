create function memdb.lock_key(kind text, name text) returns bigint language sql immutable parallel safe
return hashtextextended('memdb/' || kind || '/' || name, 0);

-- Every write shares this lock on its scope and on each above it but the root. Erasing a scope takes it exclusively.
create function memdb.scope_lock_key(scope text[]) returns bigint language sql stable parallel safe
return hashtextextended('memdb scope ' || scope::text, 0);

-- `entries` counts the expired ones too.
create view memdb.scoped_catalog as
select c.kind, c.name, c.id, c.language,
  (select coalesce(sum(entries), 0)::bigint from memdb.counts where collection_id = c.id and lexeme = '') entries,
  v.id set_id, v.embedder, v.loadable, v.dimensions, v.table_name, c.scope, c.analyzer_version,
  exists (select from memdb.expired where collection_id = c.id) has_expired
from memdb.collections c left join memdb.vector_sets v on v.collection_id = c.id and v.state = 'active';

-- A function, so that the catalog is read with a snapshot taken after the wait for the lock.
create function memdb.lock_catalog(of_scope text[], of_kind text, of_name text, exclusive boolean)
returns setof memdb.scoped_catalog language plpgsql set enable_seqscan = off set jit = off as $$
declare
  locked bigint;
begin
  for depth in 1 .. cardinality(of_scope) loop
    perform pg_advisory_xact_lock_shared(memdb.scope_lock_key(of_scope[:depth]));
  end loop;
  if exclusive then
    perform pg_advisory_xact_lock(memdb.lock_key(of_kind, of_name));
  else
    perform pg_advisory_xact_lock_shared(memdb.lock_key(of_kind, of_name));
  end if;
  if current_setting('transaction_isolation') <> 'read committed' then
    -- Fails if the vectors have moved since the snapshot, which would otherwise send new ones to the old place.
    select c.id into locked from memdb.collections c where (c.kind, c.name) = (of_kind, of_name) for share;
    if found then
      perform from memdb.vector_sets where collection_id = locked for share;
    end if;
  end if;
  return query select * from memdb.scoped_catalog c where (c.kind, c.name) = (of_kind, of_name);
end $$;

-- Release 0.1.0 uses these two. They show it only the root scope, and only the kinds that it knows.
create view memdb.catalog as
select kind, name, id, language, entries, set_id, embedder, loadable, dimensions, table_name from memdb.scoped_catalog
where kind in ('texts', 'experiences', 'skills', 'search_space', 'knowledge');

create function memdb.lock_collection(of_kind text, of_name text, exclusive boolean) returns setof memdb.catalog
language plpgsql set enable_seqscan = off set jit = off as $$
begin
  return query select kind, name, id, language, entries, set_id, embedder, loadable, dimensions, table_name
  from memdb.lock_catalog('{}', of_kind, of_name, exclusive);
end $$;
