create function memdb.lock_key(scope text[], kind text, name text) returns bigint language sql immutable parallel safe
return hash_array_extended(scope || array[kind, name], 0);

-- Every write shares this lock on its scope and on each above it but the root. Erasing a scope takes it exclusively.
create function memdb.scope_lock_key(scope text[]) returns bigint language sql immutable parallel safe
return hash_array_extended(scope, 1);

-- `entries` counts the expired ones too.
create view memdb.scoped_catalog as
select c.kind_name, c.name, c.id, c.language,
  (select coalesce(sum(entries), 0)::bigint from memdb.counts where collection_id = c.id and lexeme = '') entries,
  v.id set_id, v.embedder, v.loadable, v.dimensions, v.table_name, c.scope, c.analyzer_version,
  exists (select from memdb.expired where collection_id = c.id) has_expired,
  (select entry_id from memdb.feedback where collection_id = c.id order by entry_id limit 1) is not null has_feedback
from memdb.collections c left join memdb.vector_sets v on v.collection_id = c.id and v.state = 'active';

-- The scopes that were erased in the last week, each by a hash and never by its name, and when that was committed.
create table memdb.erasures (scope_key bigint primary key, erased_at timestamptz not null);
alter table memdb.erasures alter scope_key set statistics 0;

-- The locks that every write starts with. It is a function so that its reads have a snapshot from after the wait.
-- `erased` says that the scope, or one above it, was erased in the `call_seconds` since the writing call began.
create function memdb.lock_catalog(of_scope text[], of_kind text, of_name text, exclusive boolean, call_seconds float8)
returns table (erased boolean, catalog memdb.scoped_catalog) language plpgsql set enable_seqscan = off set jit = off as $$
declare
  address constant text[] := of_scope || array[of_kind, of_name];
  scope_keys bigint[] := '{}';
  locked bigint;
begin
  for depth in 1 .. cardinality(of_scope) loop
    scope_keys[depth] := memdb.scope_lock_key(of_scope[:depth]);
    perform pg_advisory_xact_lock_shared(scope_keys[depth]);
  end loop;
  if exclusive then
    perform pg_advisory_xact_lock(memdb.lock_key(of_scope, of_kind, of_name));
  else
    perform pg_advisory_xact_lock_shared(memdb.lock_key(of_scope, of_kind, of_name));
  end if;
  if current_setting('transaction_isolation') <> 'read committed' then
    -- Fails if the vectors have moved since the snapshot, which would otherwise send new ones to the old place.
    select c.id into locked from memdb.collections c where c.scope || array[c.kind_name, c.name] = address for share;
    if found then
      perform from memdb.vector_sets where collection_id = locked for share;
    elsif of_scope <> '{}' then
      -- The snapshot would hide a later erasure, but an insert that meets its row fails. This one is always undone.
      begin
        insert into memdb.erasures select unnest(scope_keys), now() on conflict do nothing;
        raise exception 'undo';
      exception when raise_exception then
        null;
      end;
    end if;
  end if;
  -- The upper bound passes over a row from before the clock was set back.
  erased := of_scope <> '{}' and exists (
    select from memdb.erasures where scope_key = any (scope_keys)
    and erased_at between statement_timestamp() - call_seconds * interval '1 second' and clock_timestamp());
  select * into catalog from memdb.scoped_catalog c where c.scope || array[c.kind_name, c.name] = address;
  return next;
end $$;
