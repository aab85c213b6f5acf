-- Written by `make revision`, which overwrites it.

alter table memdb.extracted drop constraint extracted_collection_id_fkey;
alter table memdb.past_facts drop constraint past_facts_collection_id_fkey;
alter table memdb.unmerged drop constraint unmerged_collection_id_fkey;
drop function memdb.entry_lexemes(memdb.collections,text);
alter table memdb.reindexing drop constraint reindexing_collection_id_fkey;
drop trigger edited on memdb.collections;
alter table memdb.documents drop constraint documents_collection_id_fkey;
alter table memdb.graphs drop constraint graphs_collection_id_fkey;
alter table memdb.edges drop constraint edges_collection_id_fkey;
drop trigger numbers_removed on memdb.collections;
drop trigger removed on memdb.vector_sets;
drop trigger removed on memdb.collections;
alter table memdb.vector_sets drop constraint vector_sets_collection_id_fkey;
alter table memdb.entries drop constraint entries_collection_id_fkey;

-- Whether `memdb distribute` has spread the tables over the workers of a Citus cluster.
create function memdb.is_distributed() returns boolean language plpgsql stable as $$
begin
  if to_regclass('pg_catalog.pg_dist_partition') is null then
    return false;
  end if;
  return exists (select from pg_catalog.pg_dist_partition where logicalrelid = 'memdb.anchors'::regclass);
end $$;

-- SET LOCAL, on the workers too.
create function memdb.set_local(setting text, value text) returns void language plpgsql as $$
begin
  if memdb.is_distributed() then
    set local citus.propagate_set_commands = 'local';
  end if;
  execute format('set local %s = %L', setting, value);
end $$;

create function memdb.follow_collections() returns trigger language plpgsql set enable_seqscan = off as $$
begin
  if tg_op = 'INSERT' then
    insert into memdb.anchors values (new.id, new.language, new.analyzer_version);
  elsif tg_op = 'UPDATE' then
    update memdb.anchors set language = new.language, analyzer_version = new.analyzer_version
    where collection_id = old.id;
  elsif tg_op = 'DELETE' then
    delete from memdb.anchors where collection_id = old.id;
  else
    truncate memdb.anchors cascade;
  end if;
  return null;
end $$;

create trigger anchored after insert or update of language, analyzer_version or delete on memdb.collections
  for each row execute function memdb.follow_collections();

create trigger truncated after truncate on memdb.collections for each statement execute function memdb.follow_collections();
alter table memdb.vector_sets add constraint vector_sets_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

-- Advisory locks and clients identify a collection by kind and name, and its stored lexemes depend on its language.
create or replace function memdb.collection_edited() returns trigger language plpgsql as $$
begin
  if (new.id, new.scope, new.kind, new.name) <> (old.id, old.scope, old.kind, old.name) then
    raise exception 'A collection cannot change its id, scope, kind or name. Export it, and add it to a new one.';
  elsif not exists (select from memdb.reindexing where (collection_id, language, analyzer_version)
                                                     = (old.id, old.language, old.analyzer_version)) then
    raise exception 'A collection cannot change its language or analyzer without its lexemes. Run: memdb reindex';
  end if;
  return new;
end $$;

create trigger edited before update on memdb.collections for each row
  when ((new.id, new.scope, new.kind, new.name, new.language, new.analyzer_version)
     <> (old.id, old.scope, old.kind, old.name, old.language, old.analyzer_version))
  execute function memdb.collection_edited();

alter table memdb.entries add constraint entries_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

create function memdb.count_expired(collection bigint) returns bigint language sql stable as $$
  select count(*) from memdb.expired where collection_id = collection
$$;

alter table memdb.reindexing add constraint reindexing_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

-- What an entry with this text is indexed under. Inserts, triggers, repair and reindexing all ask here.
create function memdb.entry_lexemes(collection memdb.anchors, body text) returns tsvector
language plpgsql stable parallel safe as $$
begin
  return memdb.lexemes(collection.language, collection.analyzer_version, body);
end $$;

alter table memdb.unmerged add constraint unmerged_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

-- Adds entries to the BM25 index (sign 1) or takes them out (sign -1).
-- Its lookups need nested loops, which its caller memdb.entries_changed turns off.
create or replace function memdb.index_entries(collection bigint, sign int, ids bigint[], vectors tsvector[], lengths smallint[])
returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off
set work_mem = '32MB' set enable_nestloop = on as $$
declare
  terms text[];
  entry_deltas bigint[];
  token_deltas bigint[];
begin
  if sign = 1 then
    insert into memdb.postings (collection_id, lexeme, dilution, tf, length, entry_id)
    select collection, lexeme collate "C", memdb.dilution(cardinality(positions), length), cardinality(positions), length, id
    from unnest(ids, vectors, lengths) e(id, lexemes, length), unnest(lexemes) order by 2, 3, 4, 5, 6;
  else
    delete from memdb.postings where collection_id = collection and ctid = any (array(
      select p.ctid from unnest(ids, vectors, lengths) e(id, lexemes, length), unnest(lexemes) t,
        lateral (select ctid from memdb.postings p
                 where (p.collection_id, p.lexeme, p.dilution, p.tf, p.length, p.entry_id)
                     = (collection, t.lexeme collate "C", memdb.dilution(cardinality(positions), e.length),
                        cardinality(positions), e.length, e.id) limit 1) p));
  end if;
  select array_agg(lexeme), array_agg(entries), array_agg(coalesce(tokens, 0)) into terms, entry_deltas, token_deltas
  from (select lexeme collate "C" lexeme, sign * count(*) entries, sign * sum(length) filter (where lexeme = '') tokens
        from (select unnest(tsvector_to_array(lexemes) || ''::text) lexeme, length
              from unnest(vectors, lengths) e(lexemes, length)) t group by 1 order by 1) d;
  if current_setting('transaction_isolation') = 'read committed' then
    perform memdb.fold_counts(collection, terms, entry_deltas, token_deltas);
    return;
  end if;
  begin
    perform memdb.fold_counts(collection, terms, entry_deltas, token_deltas);
  exception when serialization_failure then  -- another writer has changed one of those rows since the snapshot
    insert into memdb.counts (collection_id, lexeme, entries, tokens)
    select collection, * from unnest(terms, entry_deltas, token_deltas);
    insert into memdb.unmerged (collection_id, id, lexemes) values (collection, nextval('memdb.unmerged_id_seq'), terms);
  end;
end $$;

-- A function, so that the catalog is read with a snapshot taken after the wait for the lock.
create or replace function memdb.lock_catalog(of_scope text[], of_kind text, of_name text, exclusive boolean)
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

-- Deleting an entry deletes its vector only from the tables in use. This does it for the collections' other tables:
-- one that is built and waits to come into use, or one that is retired and not dropped yet.
create or replace function memdb.purge_idle_vectors(collections bigint[]) returns void language plpgsql set jit = off as $$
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

-- Removes a scope's collections and those below it, and returns how many records they had.
create or replace function memdb.erase_scope(scope text[]) returns bigint language plpgsql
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
  perform memdb.purge_idle_vectors(doomed);
  return records;
end $$;

-- A crowd is many entries with one vector. In an HNSW graph its members link only to each other, which cuts off the
-- vectors near them. So the largest crowds get a b-tree instead.
create function memdb.crowds_in(collection bigint, own text) returns bytea[] language plpgsql stable strict as $$
declare
  crowds bytea[];
begin
  execute format('select array_agg(hash) from (select memdb.vector_hash(embedding) hash from memdb.%I
    group by 1 having count(*) > 100 order by count(*) desc, 1 limit 100) largest', own) into crowds;
  return crowds;
end $$;

-- Whether a set's own table has a crowd that no b-tree holds, as when one has formed since the table was built.
create or replace function memdb.has_new_crowds(v memdb.vector_sets) returns boolean language sql stable as $$
  select to_regclass('memdb.' || quote_ident(v.table_name)) is not null
    and coalesce(not memdb.crowds_in(v.collection_id, v.table_name) <@ coalesce((
      select crowds from memdb.vector_tables where (collection_id, table_name) = (v.collection_id, v.table_name)
      and to_regclass('memdb.' || quote_ident(table_name || '_crowds')) is not null), '{}'), false)
$$;

-- Whether a set would be searched faster or better after memdb.index_vectors.
create or replace function memdb.needs_index(v memdb.vector_sets, from_rows int) returns boolean language plpgsql stable as $$
declare
  own constant regclass := to_regclass('memdb.' || quote_ident(v.table_name));
  waiting bigint;
  indexed bigint;
  bytes bigint;
begin
  select count(*) into waiting from (
    select from memdb.embeddings where (collection_id, set_id) = (v.collection_id, v.id) limit from_rows) e;
  if own is null then
    return waiting >= from_rows and v.dimensions <= 4000;  -- the most that HNSW takes
  end if;
  execute format('select count(*), pg_relation_size(''memdb.%1$I'') from memdb.%1$I', v.table_name) into indexed, bytes;
  return waiting > 0
    or not exists (select from pg_index i join pg_class c on c.oid = indexrelid join pg_am a on a.oid = relam
                   where indrelid = own and indisvalid and amname = 'hnsw')
    -- A table far larger than its live rows means a graph full of dead ones. Wide rows leave gaps in any page.
    or bytes > 1.25 * 8192 * ceil(indexed / greatest(1, floor(8168.0 / (2 * v.dimensions + 80))))
    or memdb.has_new_crowds(v);
end $$;

-- Copies a set's vectors into the empty table `own`, and returns how many.
create function memdb.copy_vectors(v memdb.vector_sets, own text) returns bigint language plpgsql as $$
declare
  copied bigint;
begin
  execute format('insert into memdb.%I select $1, * from (%s) v', own, memdb.vectors_query(v)) using v.collection_id;
  get diagnostics copied = row_count;
  return copied;
end $$;

-- Whether the set has grown to more than twice the size of its copy in the table `own`.
create function memdb.outgrew_copy(v memdb.vector_sets, own text) returns boolean language plpgsql stable as $$
declare
  outgrown boolean;
begin
  execute format('select (select count(*) from (%s) v) > 2 * (select count(*) from memdb.%I)', memdb.vectors_query(v), own)
  into outgrown;
  return outgrown;
end $$;

-- Copies a set into a new table and builds its HNSW index, while writers go on. Returns the table's name.
create or replace function memdb.build_vector_table(v memdb.vector_sets) returns text language plpgsql as $$
declare
  pgvector constant regnamespace := (select extnamespace from pg_extension where extname = 'vector');
  own text;
  copied bigint;
  crowds bytea[];
  build text;
  privilege record;
begin
  -- The old table is about to go. This keeps autovacuum from mending its graph, which is slower than building one.
  if v.table_name is not null then
    begin
      perform set_config('lock_timeout', memdb.autovacuum_yields_within(), true);
      execute format('lock table memdb.%I in share update exclusive mode', v.table_name);
      perform set_config('lock_timeout', null, true);
    exception when lock_not_available then
      null;
    end;
  end if;

  own := 'vectors_' || nextval('memdb.vector_sets_id_seq');
  execute format('create table memdb.%I (collection_id bigint not null, entry_id bigint not null,
    text_hash bytea not null, embedding %s.halfvec(%s) not null) with (toast_tuple_target = 8160)',
    own, pgvector, v.dimensions);
  if memdb.is_distributed() then
    perform memdb.distribute_table(format('memdb.%I', own)::regclass);
  end if;
  copied := memdb.copy_vectors(v, own);
  execute format('alter table memdb.%I add primary key (entry_id), alter embedding set statistics 0', own);
  for privilege in
    select privilege_type, grantee from pg_class, aclexplode(relacl)
    where oid = 'memdb.embeddings'::regclass and grantee <> relowner
  loop
    execute format('grant %s on memdb.%I to %s', privilege.privilege_type, own,
                   case privilege.grantee when 0 then 'public' else privilege.grantee::regrole::text end);
  end loop;

  crowds := memdb.crowds_in(v.collection_id, own);
  if crowds is not null then
    execute format('create index %I on memdb.%I (memdb.vector_hash(embedding), entry_id) where %s',
                   own || '_crowds', own, memdb.in_crowd(crowds));
  end if;

  -- A graph that does not fit in memory builds many times slower. shared_buffers says what this server can spare.
  perform memdb.set_local('maintenance_work_mem', least(
    16384 + copied * (2 * v.dimensions + 1024) / 1024, 2097151,
    (select max(pg_size_bytes(current_setting(s))) / 1024 from unnest('{shared_buffers,maintenance_work_mem}'::text[]) s)
  )::bigint::text);
  build := format('create index %I on memdb.%I using hnsw (embedding %s.halfvec_cosine_ops) %s',
                  own || '_hnsw', own, pgvector, 'where not ' || memdb.in_crowd(crowds));
  begin
    execute build;
  exception when disk_full or out_of_memory then  -- a parallel build needs shared memory, of which containers have little
    perform memdb.set_local('max_parallel_maintenance_workers', '0');
    execute build;
  end;
  insert into memdb.vector_tables (collection_id, table_name, set_id, crowds) values (v.collection_id, own, v.id, crowds);
  return own;
end $$;

-- Builds a set's table if it needs one, then locks writers out, catches up and switches. Returns whether it switched.
-- If an open transaction holds the collection, the table is kept for a later call. `wait` says that the caller asked
-- for the index. Call it in a transaction of its own, whose settings it changes; a failure leaves nothing behind.
create or replace function memdb.index_vectors(collection bigint, vector_set bigint, from_rows int, wait boolean) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp set jit = off set enable_nestloop = off as $$
declare
  builder constant bigint := hashtextextended('memdb index ' || vector_set, 0);
  writers constant bigint := (select memdb.lock_key(kind, name) from memdb.collections where id = collection);
  v memdb.vector_sets;
  own text;
  tried timestamptz;
begin
  if memdb.is_distributed() then
    -- With one connection to each worker, a function there sees the table that this transaction creates.
    set local citus.multi_shard_modify_mode = 'sequential';
  end if;
  if wait then
    perform pg_advisory_xact_lock(builder);
  elsif not pg_try_advisory_xact_lock(builder) then
    return false;
  end if;
  select * into v from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if not found then
    return false;
  end if;

  select table_name, tried_at into own, tried from memdb.vector_tables
  where (collection_id, set_id) = (collection, vector_set) and tried_at is not null
  and to_regclass('memdb.' || quote_ident(table_name)) is not null;
  if own is not null then
    -- While the collection stays in use, adds queue for its lock only once a minute.
    if not wait and tried > now() - interval '1 minute' and exists (
      select from pg_locks where (locktype, objsubid, classid::bigint << 32 | objid::bigint) = ('advisory', 1, writers)
      and database = (select oid from pg_database where datname = current_database())) then
      return false;
    end if;
    own := case when not memdb.outgrew_copy(v, own) then own end;  -- building again is quicker than adding that many
  end if;
  if own is null then
    delete from memdb.vector_tables where (collection_id, set_id) = (collection, vector_set) and tried_at is not null;
    if (not wait and memdb.vectors_published()) or not memdb.needs_index(v, from_rows) then
      return false;
    end if;
    own := memdb.build_vector_table(v);
  end if;
  perform memdb.catch_up_vector_table(v, own);
  update memdb.vector_tables set tried_at = clock_timestamp() where (collection_id, table_name) = (collection, own);

  begin
    -- Writers queue behind this lock, so it is not waited for long.
    perform set_config('lock_timeout', '500ms', true);
    perform pg_advisory_xact_lock(writers);
    select * into v from memdb.vector_sets where (collection_id, id) = (collection, vector_set) for update;
    if not found then
      execute format('drop table memdb.%I', own);
      delete from memdb.vector_tables where (collection_id, table_name) = (collection, own);
      return false;
    end if;
    perform memdb.catch_up_vector_table(v, own);
    delete from memdb.embeddings where (collection_id, set_id) = (collection, vector_set);
    update memdb.vector_sets set table_name = own where (collection_id, id) = (collection, vector_set);
    update memdb.vector_tables set tried_at = null where (collection_id, table_name) = (collection, own);
  exception when lock_not_available then
    return false;
  end;
  return true;
end $$;

-- The rows of memdb.vector_tables whose table is neither in use nor waiting to be.
create view memdb.retired_vector_tables as
select t.collection_id, t.table_name from memdb.vector_tables t where not exists (
  select from memdb.vector_sets v where (v.collection_id, v.id) = (t.collection_id, t.set_id)
  and (v.table_name = t.table_name or t.tried_at is not null));

create function memdb.forget_retired_tables(collection bigint) returns void language plpgsql as $$
begin
  delete from memdb.vector_tables where collection_id = collection and table_name in (
    select table_name from memdb.vector_tables where collection_id = collection
    and table_name in (select table_name from memdb.retired_vector_tables where collection_id = collection)
    for update skip locked);
end $$;

-- A set's table is dropped only after the transaction that retired it, because dropping it in that transaction
-- would block readers until the commit.
create or replace function memdb.drop_retired_tables() returns void language plpgsql
security definer set search_path = pg_catalog, pg_temp set lock_timeout = '1s' as $$
declare
  tables constant text[] := array(
    select relname from pg_class where relnamespace = 'memdb'::regnamespace and relkind = 'r' and relname ~ '^vectors_[0-9]+$');
  kept text[];
  collection bigint;
  retired text;
begin
  for collection in select distinct collection_id from memdb.retired_vector_tables loop
    perform memdb.forget_retired_tables(collection);
  end loop;
  if tables = '{}' then
    return;
  end if;
  kept := array(select table_name from memdb.vector_sets where table_name is not null
                union all select table_name from memdb.vector_tables);
  for retired in select unnest(tables) except select unnest(kept) loop
    begin
      perform memdb.set_local('lock_timeout', memdb.autovacuum_yields_within());
      -- On Citus a new table shows a moment before its row does. The lock waits for that moment to end.
      execute format('lock table memdb.%I', retired);
      if not exists (select from memdb.vector_tables where table_name = retired) then
        execute format('drop table memdb.%I', retired);
      end if;
    exception when lock_not_available or undefined_table then  -- a long reader, such as pg_dump, or another call
      null;
    end;
  end loop;
end $$;

-- Triggers keep the index right whoever writes, plain SQL included.
-- Slices of at most 4,096 rows and about a million tokens bound the arrays' size.
create or replace function memdb.entries_changed() returns trigger language plpgsql set jit = off set enable_nestloop = off as $$
declare
  part record;
begin
  if tg_op = 'INSERT' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, lexemes, length, sum(greatest(length, 256)) over so_far / 1048576 slice
            from new_rows window so_far as (rows unbounded preceding)) e
      group by collection_id, slice
    loop
      perform memdb.index_entries(part.collection_id, 1, part.ids, part.vectors, part.lengths);
    end loop;
  elsif tg_op = 'DELETE' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, lexemes, length, sum(greatest(length, 256)) over so_far / 1048576 slice
            from old_rows where collection_id in (select collection_id from memdb.anchors)
            window so_far as (rows unbounded preceding)) e
      group by collection_id, slice
    loop
      perform memdb.forget_entries(part.collection_id, part.ids, part.vectors, part.lengths);
    end loop;
  else
    for part in
      select collection_id, array_agg(id) ids, array_agg(old_lexemes) old_vectors, array_agg(old_length) old_lengths,
        array_agg(lexemes) vectors, array_agg(length) lengths, new_text
      from (select collection_id, id, o.lexemes old_lexemes, o.length old_length, n.lexemes, n.length,
              o.text_hash <> n.text_hash new_text, sum(greatest(o.length, n.length, 256)) over so_far / 1048576 slice
            from old_rows o join new_rows n using (collection_id, id)
            where o.text_hash <> n.text_hash or o.lexemes <> n.lexemes window so_far as (rows unbounded preceding)) e
      group by collection_id, slice, new_text
    loop
      -- An entry whose lexemes alone have changed keeps its embedding.
      if part.new_text then
        perform memdb.forget_entries(part.collection_id, part.ids, part.old_vectors, part.old_lengths);
      else
        perform memdb.index_entries(part.collection_id, -1, part.ids, part.old_vectors, part.old_lengths);
      end if;
      perform memdb.index_entries(part.collection_id, 1, part.ids, part.vectors, part.lengths);
    end loop;
  end if;
  return null;
end $$;

create or replace function memdb.text_edited() returns trigger language plpgsql as $$
declare
  owner memdb.anchors;
begin
  if (new.collection_id, new.id) <> (old.collection_id, old.id) then
    raise exception 'An entry cannot move to another id or collection. Add it there, and delete it here.';
  end if;
  new.text_hash := memdb.text_hash(new.text);
  select * into owner from memdb.anchors where collection_id = new.collection_id;
  new.analyzer_version := owner.analyzer_version;
  new.lexemes := memdb.entry_lexemes(owner, new.text);
  new.length := memdb.token_count(new.lexemes);
  return new;
end $$;

-- Release 0.1.0 makes lexemes with analyzer 1 whatever the collection uses: when it adds, and when it repairs a hash.
create or replace function memdb.mend_lexemes() returns trigger language plpgsql as $$
declare
  owner memdb.anchors;
begin
  select * into owner from memdb.anchors where collection_id = new.collection_id;
  if owner.analyzer_version <> 1 then
    new.analyzer_version := owner.analyzer_version;
    new.lexemes := memdb.entry_lexemes(owner, new.text);
    new.length := memdb.token_count(new.lexemes);
  end if;
  return new;
end $$;

-- Deletes the index rows of a removed collection or vector set in one range, which is far quicker than entry by entry.
create or replace function memdb.owner_removed() returns trigger language plpgsql as $$
begin
  if tg_argv[0] = 'collection' then
    delete from memdb.postings where collection_id = old.collection_id;
    delete from memdb.counts where collection_id = old.collection_id;
  else
    delete from memdb.embeddings where (collection_id, set_id) = (old.collection_id, old.id);
  end if;
  return null;
end $$;

create trigger removed after delete on memdb.anchors for each row execute function memdb.owner_removed('collection');
create trigger removed after delete on memdb.vector_sets for each row execute function memdb.owner_removed('set');

-- Reindexes the newest entries that remain, and returns how many, or null once none does. The caller shares the lock.
create or replace function memdb.reindex_batch(collection bigint) returns int
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
  -- A writer of these entries waits for one batch, which these bounds keep to a fraction of a second.
  most_entries constant int := 500;
  most_tokens constant int := 20000;
  owner memdb.anchors;
  through bigint;
  due bigint[];
  held bigint[];
  skipped bigint;
begin
  select min(remaining_through) into through
  from (select remaining_through from memdb.reindexing where collection_id = collection
        order by language, analyzer_version for update) runs;
  due := array(
    select id from (select id, sum(length) over (order by id desc) - length tokens_before
                    from (select id, length from memdb.entries where collection_id = collection and id <= through
                          order by id desc limit most_entries) newest) sized
    where tokens_before < most_tokens order by id desc);
  if due = '{}' then
    delete from memdb.reindexing where collection_id = collection;
    return null;
  end if;
  -- It waits for a row only while it holds no other, so it cannot deadlock with writers, whatever their order.
  perform from memdb.entries where (collection_id, id) = (collection, due[1]) for no key update;
  held := array(select id from memdb.entries where collection_id = collection and id = any (due)
                for no key update skip locked);
  skipped := (select max(id) from unnest(due) id where id <> all (held));
  held := array(select id from unnest(held) id where id > coalesce(skipped, 0));
  select * into owner from memdb.anchors where collection_id = collection;
  update memdb.entries e set (lexemes, length, analyzer_version) = (
    select lexemes, memdb.token_count(lexemes), owner.analyzer_version from memdb.entry_lexemes(owner, e.text) lexemes)
  where collection_id = collection and id = any (held);
  update memdb.kept_queries set words = memdb.word_ids(collection, memdb.query_lexemes(collection, text))
  where collection_id = collection and entry_id = any (held);
  perform memdb.sum_up_queries(collection, array(
    select entry_id from memdb.feedback where collection_id = collection and entry_id = any (held) and queries > 0));
  update memdb.reindexing set remaining_through = coalesce(skipped, due[cardinality(due)] - 1)
  where collection_id = collection;
  return cardinality(held);
end $$;

-- Without hash aggregation, only one slice is in memory at a time.
create or replace function memdb.metadata_changed() returns trigger language plpgsql
set jit = off set enable_nestloop = off set enable_hashagg = off as $$
begin
  if tg_level = 'ROW' then  -- a collection was removed
    delete from memdb.numbers where collection_id = old.collection_id;
  elsif tg_op = 'TRUNCATE' then
    delete from memdb.numbers;
  elsif tg_op = 'INSERT' then
    perform memdb.index_numbers(collection_id, 1, array_agg(id), array_agg(metadata))
    from new_rows where metadata <> '{}' group by collection_id, memdb.metadata_slice(id, metadata);
  elsif tg_op = 'DELETE' then
    perform memdb.index_numbers(collection_id, -1, array_agg(id), array_agg(metadata))
    from old_rows where collection_id = any (array(
      select collection_id from memdb.anchors where collection_id = any (array(select distinct collection_id from old_rows))))
    and metadata <> '{}' group by collection_id, memdb.metadata_slice(id, metadata);
  else
    perform memdb.index_numbers(collection_id, -1, array_agg(id), array_agg(o.metadata))
    from old_rows o join new_rows n using (collection_id, id) where o.metadata <> n.metadata
    group by collection_id, memdb.metadata_slice(id, o.metadata);
    if found then
      perform memdb.index_numbers(collection_id, 1, array_agg(id), array_agg(n.metadata))
      from old_rows o join new_rows n using (collection_id, id) where o.metadata <> n.metadata
      group by collection_id, memdb.metadata_slice(id, n.metadata);
    end if;
  end if;
  return null;
end $$;

create trigger numbers_removed after delete on memdb.anchors for each row execute function memdb.metadata_changed();

-- During a reindex, a query has the lexemes of each language and analyzer that entries may be in, none counted twice.
-- It is apart from memdb.weigh_query because starting this plan would slow every search.
create or replace function memdb.analyze_query_every_way(collection bigint, body text) returns tsvector
language plpgsql stable set enable_seqscan = off set jit = off as $$
declare
  merged tsvector;
  earlier record;
begin
  select memdb.analyze_query(language, analyzer_version, body) into merged from memdb.anchors where collection_id = collection;
  for earlier in select * from memdb.reindexing where collection_id = collection order by language, analyzer_version loop
    merged := merged
      || ts_delete(memdb.analyze_query(earlier.language, earlier.analyzer_version, body), tsvector_to_array(merged));
  end loop;
  return merged;
end $$;

create or replace function memdb.weigh_query(collection bigint, body text) returns memdb.query language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  weighed memdb.query;
begin
  select array_agg(lexeme), array_agg(df), array_agg(weight), jsonb_object_agg(lexeme, weight), min(n),
    min(mean_length)
  into weighed
  from (select t.lexeme, df, cardinality(positions) * ln(1 + (n - df + 0.5) / (df + 0.5::float8)) weight, n, mean_length
        from (select sum(entries)::float8 n, sum(tokens)::float8 / nullif(sum(entries), 0)::float8 mean_length
              from memdb.counts where collection_id = collection and lexeme = '') whole,
          unnest((select case when exists (select from memdb.reindexing where collection_id = collection)
                    then memdb.analyze_query_every_way(collection, body)
                    else memdb.analyze_query(language, analyzer_version, body) end
                  from memdb.anchors where collection_id = collection)) t,
          lateral (select sum(entries)::bigint df from memdb.counts c
                   where c.collection_id = collection and c.lexeme = t.lexeme collate "C") c
        where df > 0 order by df, t.lexeme collate "C") terms;
  return weighed;
end $$;

-- A query's distinct lexemes, as its collection would index them.
create or replace function memdb.query_lexemes(collection bigint, body text) returns text[] language plpgsql stable as $$
begin
  return (select tsvector_to_array(memdb.analyze_query(language, analyzer_version, body))
          from memdb.anchors where collection_id = collection);
end $$;

create or replace view memdb_report.collections with (security_barrier) as
select c.name as collection, c.kind,
  (select coalesce(sum(entries), 0)::bigint from memdb.counts where collection_id = c.id and lexeme = '')
    - (select count(*) from memdb.expired where collection_id = c.id) as count,
  a.language, v.embedder, v.dimensions,
  (select min(created_at) from memdb.live_entries where collection_id = c.id) as oldest_at,
  (select max(created_at) from memdb.live_entries where collection_id = c.id) as newest_at, c.scope
from memdb.readable_collections c join memdb.anchors a on a.collection_id = c.id
left join memdb.vector_sets v on v.collection_id = c.id and v.state = 'active';

alter table memdb.past_facts add constraint past_facts_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;
alter table memdb.extracted add constraint extracted_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;
alter table memdb.documents add constraint documents_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

create or replace function memdb.passages_left() returns trigger language plpgsql set jit = off as $$
declare
  part record;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.documents;
  else
    for part in
      select collection_id, array_agg(distinct source) sources from old_rows
      where collection_id in (select collection_id from memdb.anchors) group by 1
    loop
      perform memdb.forget_documents(part.collection_id, part.sources);
    end loop;
  end if;
  return null;
end $$;

alter table memdb.edges add constraint edges_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;
alter table memdb.graphs add constraint graphs_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

create or replace function memdb.nodes_removed() returns trigger language plpgsql set jit = off as $$
declare
  part record;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.edges;
    return null;
  end if;
  for part in select collection_id, array_agg(entry_id) ids from old_rows group by 1 loop
    if exists (select from memdb.anchors where collection_id = part.collection_id) then
      perform memdb.unlink_nodes(part.collection_id, part.ids);
    end if;
  end loop;
  return null;
end $$;

drop function memdb.crowds_in(regclass);
