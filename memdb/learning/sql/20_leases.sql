-- The ids of the collections in a scope and below it, or null if there are more than `most`.
create function memdb.few_collections_in(of_scope text[], most int) returns bigint[] language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  first constant bytea := memdb.scope_path(of_scope);
  ids constant bigint[] := array(
    select id from memdb.collections where memdb.scope_path(scope) between first and first || decode(repeat('ff', 17), 'hex')
    order by memdb.scope_path(scope) limit most + 1);
begin
  return case when cardinality(ids) <= most then ids end;
end $$;

-- Takes a session's lease, and returns whether it did. It does not if the lease is held, if the session has failed again
-- since the learner counted its failures, or if the collection is being removed.
create function memdb.lease_session(collection bigint, of_session text, taker text, seconds float8, known_failures int)
returns boolean language plpgsql set enable_seqscan = off set jit = off as $$
begin
  perform from memdb.anchors where collection_id = collection for key share skip locked;
  if not found then
    return false;
  end if;
  if not exists (select from memdb.learning_leases where (collection_id, session) = (collection, of_session collate "C")) then
    insert into memdb.learning_leases (collection_id, session) values (collection, of_session) on conflict do nothing;
  end if;
  perform from memdb.learning_leases where (collection_id, session) = (collection, of_session collate "C")
  and failures = known_failures and (leased_until > clock_timestamp()) is not true for update skip locked;
  if not found then
    return false;
  end if;
  update memdb.learning_leases set holder = taker, leased_until = clock_timestamp() + seconds * interval '1 second'
  where (collection_id, session) = (collection, of_session collate "C");
  insert into memdb.learning_visits (collection_id, visited_at) values (collection, clock_timestamp())
  on conflict (collection_id) do update set visited_at = excluded.visited_at;
  return true;
end $$;

-- Ends a lease after work that succeeded, and removes the marks of the records that were dealt with, unless they have
-- changed or a writer holds them. Returns how many it removed.
create function memdb.finish_lease(collection bigint, of_session text, taker text, ids bigint[], hashes text[])
returns int language plpgsql set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  done constant bigint[] := array(
    select entry_id from memdb.unlearned where (collection_id, session) = (collection, of_session collate "C")
    and entry_id = any (ids) and encode(text_hash, 'hex') = hashes[array_position(ids, entry_id)] for update skip locked);
begin
  delete from memdb.unlearned where (collection_id, session) = (collection, of_session collate "C") and entry_id = any (done);
  perform from memdb.learning_leases where (collection_id, session, holder) = (collection, of_session collate "C", taker)
  for update skip locked;
  if found then
    delete from memdb.learning_leases where (collection_id, session) = (collection, of_session collate "C");
  end if;
  return cardinality(done);
end $$;
