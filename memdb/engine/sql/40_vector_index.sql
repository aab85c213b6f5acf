-- A crowd, here and in the names of stored indexes, is a group of more than 100 identical vectors in one set, as when
-- many messages say "Thanks". In an HNSW graph they would link only to each other, and a search that reached them would
-- miss the vectors nearby. So the 100 largest crowds are left out of the graph, and get a b-tree on their hash.

-- The tables that memdb.index_vectors has built. One comes into use when memdb.vector_sets names it.
-- There is no foreign key, whose check could make a finished build wait for a transaction that clears the collection.
create table memdb.vector_tables (
  collection_id bigint,
  table_name text,
  set_id bigint not null,
  crowds bytea[],  -- for each crowd that its HNSW index leaves out, the hash of the vector
  tried_at timestamptz,  -- the last attempt to bring it into use; null once that has succeeded
  effort int,  -- see memdb.measure_effort; null in a table that an earlier release built
  measured_rows bigint,  -- how many rows it had then
  primary key (collection_id, table_name)
);
alter table memdb.vector_tables alter crowds set statistics 0;

-- The hash of the vector of each of a set's largest crowds.
create function memdb.crowds_in(v memdb.vector_sets) returns bytea[] language plpgsql stable as $$
declare
  crowds bytea[];
begin
  execute format('select array_agg(hash) from (select memdb.vector_hash(embedding) hash from (%s) v
    group by 1 having count(*) > 100 order by count(*) desc, 1 limit 100) largest', memdb.vectors_query(v)) into crowds;
  return crowds;
end $$;

-- Whether a set with a table of its own has a crowd that no b-tree holds, as when one has formed since the build.
create function memdb.has_new_crowds(v memdb.vector_sets) returns boolean language sql stable as $$
  select to_regclass('memdb.' || quote_ident(v.table_name)) is not null
    and coalesce(not memdb.crowds_in(v) <@ coalesce((
      select crowds from memdb.vector_tables where (collection_id, table_name) = (v.collection_id, v.table_name)
      and to_regclass('memdb.' || quote_ident(table_name || '_crowds')) is not null), '{}'), false)
$$;

-- The predicate of a table's two partial indexes. A query must repeat it to use either.
create function memdb.in_crowd(crowds bytea[]) returns text language sql stable
return 'memdb.vector_hash(embedding) = any (' || quote_literal(crowds::text) || '::bytea[])';

-- Whether the HNSW index of a set's own table is valid. Null if it has none.
create function memdb.hnsw_is_valid(collection bigint, own text) returns boolean language plpgsql stable strict as $$
declare
  valid boolean;
begin
  execute format($sql$
    select bool_or(indisvalid) from pg_catalog.pg_index join pg_catalog.pg_class c on c.oid = indexrelid
      join pg_catalog.pg_am a on a.oid = relam
    where indrelid = to_regclass('memdb.%I') and amname = 'hnsw'$sql$, own) into valid;
  return valid;
end $$;

-- Whether a set would be searched faster or better after memdb.index_vectors.
create function memdb.needs_index(v memdb.vector_sets, from_rows int) returns boolean language plpgsql stable as $$
declare
  own constant regclass := to_regclass('memdb.' || quote_ident(v.table_name));
  waiting constant int := memdb.count_embeddings(v.collection_id, v.id, from_rows);
  indexed bigint;
  bytes bigint;
begin
  if own is null then
    return waiting >= from_rows and v.dimensions <= 4000;  -- the most that HNSW takes
  end if;
  execute format('select count(*), pg_relation_size(''memdb.%1$I'') from memdb.%1$I', v.table_name) into indexed, bytes;
  return waiting > 0
    or memdb.hnsw_is_valid(v.collection_id, v.table_name) is not true
    -- A table far larger than its live rows means a graph full of dead ones. Wide rows leave gaps in any page.
    or bytes > 1.25 * 8192 * ceil(indexed / greatest(1, floor(8168.0 / (2 * v.dimensions + 92))))
    -- Only a build can measure the effort.
    or indexed > 4 * greatest(10000, (select measured_rows from memdb.vector_tables
                                      where (collection_id, table_name) = (v.collection_id, v.table_name)))
    or memdb.has_new_crowds(v);
end $$;

-- A lock_timeout, in milliseconds, long enough to take a table from autovacuum, which PostgreSQL cancels once
-- another session has waited deadlock_timeout for the table.
create function memdb.autovacuum_yields_within() returns text language sql stable
return (1000 * extract(epoch from current_setting('deadlock_timeout')::interval) + 1000)::int::text;

-- Copies a set's vectors, but for those of `held_out`, into the empty table `own`, and returns how many.
create function memdb.copy_vectors(v memdb.vector_sets, own text, held_out bigint[]) returns bigint language plpgsql as $$
declare
  copied bigint;
begin
  execute format('insert into memdb.%I select $1, * from (%s) v where entry_id <> all ($2)', own, memdb.vectors_query(v))
  using v.collection_id, held_out;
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
-- The table lacks the vectors that it was measured with, until memdb.catch_up_vector_table.
create function memdb.build_vector_table(v memdb.vector_sets) returns text language plpgsql as $$
declare
  pgvector constant regnamespace := (select extnamespace from pg_extension where extname = 'vector');
  held_out constant bigint[] := memdb.sample_vectors(v);
  own text;
  copied bigint;
  crowds bytea[];
  build text;
  effort int;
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
    text_hash bytea not null, embedding %s.halfvec(%s) not null, piece_start int not null default -1,
    piece_stop int not null default -1, pieces int not null default 1) with (toast_tuple_target = 8160)',
    own, pgvector, v.dimensions);
  execute format('alter table memdb.%I alter embedding set statistics 0', own);
  if memdb.is_distributed() then
    perform memdb.distribute_table(format('memdb.%I', own)::regclass);
  end if;
  copied := memdb.copy_vectors(v, own, held_out);
  execute format('alter table memdb.%I add primary key (entry_id, piece_start)', own);
  for privilege in
    select privilege_type, grantee from pg_class, aclexplode(relacl)
    where oid = 'memdb.embeddings'::regclass and grantee <> relowner
  loop
    execute format('grant %s on memdb.%I to %s', privilege.privilege_type, own,
                   case privilege.grantee when 0 then 'public' else privilege.grantee::regrole::text end);
  end loop;

  crowds := memdb.crowds_in(v);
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
  effort := memdb.measure_effort(v, own, crowds, held_out);
  insert into memdb.vector_tables (collection_id, table_name, set_id, crowds, effort, measured_rows)
  values (v.collection_id, own, v.id, crowds, effort, copied);
  return own;
end $$;

-- Repeats in the table `own` what has been written to the set since it was copied.
create function memdb.catch_up_vector_table(v memdb.vector_sets, own text) returns void language plpgsql as $$
begin
  execute format($sql$
    delete from memdb.%I copy where not exists (
      select from (%s) v where (v.entry_id, v.piece_start, v.piece_stop, v.pieces, v.text_hash)
        = (copy.entry_id, copy.piece_start, copy.piece_stop, copy.pieces, copy.text_hash)
      and memdb.same_vector(v.embedding, copy.embedding))$sql$, own, memdb.vectors_query(v));
  execute format($sql$
    insert into memdb.%1$I select $1, * from (%2$s) v
    where not exists (select from memdb.%1$I copy
                      where (copy.entry_id, copy.piece_start) = (v.entry_id, v.piece_start))$sql$, own, memdb.vectors_query(v))
  using v.collection_id;
end $$;

-- Builds a set's table if it needs one, then locks writers out, catches up and switches. Returns whether it switched.
-- If an open transaction holds the collection, the table is kept for a later call. `wait` says that the caller asked
-- for the index. Call it in a transaction of its own, whose settings it changes; a failure leaves nothing behind.
create function memdb.index_vectors(collection bigint, vector_set bigint, from_rows int, wait boolean) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp set jit = off set enable_nestloop = off
set datestyle = iso /* Citus sends `tried` as text */ as $$
declare
  builder constant bigint := hashtextextended('memdb index ' || vector_set, 0);
  writers constant bigint := (select memdb.lock_key(scope, kind_name, name) from memdb.collections where id = collection);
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
  tried := clock_timestamp();  -- Citus refuses a volatile function in an UPDATE
  update memdb.vector_tables set tried_at = tried where (collection_id, table_name) = (collection, own);

  begin
    -- Writers queue behind this lock, so it is not waited for long.
    perform memdb.set_local('lock_timeout', '500ms');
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
revoke execute on function memdb.index_vectors from public;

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
create function memdb.drop_retired_tables() returns void language plpgsql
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
      if (select count(*) from memdb.vector_tables where table_name = retired) = 0 then
        execute format('drop table memdb.%I', retired);
      end if;
    exception when lock_not_available or undefined_table then  -- a long reader, such as pg_dump, or another call
      null;
    end;
  end loop;
end $$;
revoke execute on function memdb.drop_retired_tables from public;
