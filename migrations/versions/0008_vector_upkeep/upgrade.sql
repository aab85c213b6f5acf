-- Written by `make revision`, which overwrites it.

-- The lexemes for which a writer had to insert extra rows of counts. A later writer merges those rows.
create table memdb.unmerged (
  collection_id bigint references memdb.collections on delete cascade,
  id bigserial,
  lexemes text[] not null,
  primary key (collection_id, id)
);

alter table memdb.unmerged alter collection_id set statistics 0;
alter table memdb.unmerged alter lexemes set statistics 0;

-- Leaves one row of counts for each of these lexemes, and none if no entry has it. It passes over rows that are held.
create function memdb.merge_counts(collection bigint, terms text[]) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  held constant tid[] := array(
    select ctid from memdb.counts where collection_id = collection and lexeme = any (terms) for update skip locked);
begin
  with gone as (delete from memdb.counts where ctid = any (held) returning *)
  insert into memdb.counts (collection_id, lexeme, entries, tokens)
  select collection, lexeme, sum(entries), sum(tokens) from gone
  group by lexeme having (sum(entries), sum(tokens)) <> (0, 0);
end $$;

-- Adds to a row of counts that nobody holds, or else inserts one, so writers never wait for each other.
-- It relies on the planner settings of its caller, memdb.index_entries.
create function memdb.fold_counts(collection bigint, terms text[], entry_deltas bigint[], token_deltas bigint[])
returns void language plpgsql as $$
declare
  -- An open transaction keeps every old version of a row, and the newest is usually last in the index. BETWEEN makes
  -- the scan run backward: with =, the planner would drop the ORDER BY.
  free_rows constant tid[] := array(
    select (select ctid from memdb.counts c where c.collection_id = collection and c.lexeme between term and term
            order by c.lexeme desc limit 1 for update skip locked)
    from unnest(terms) term);
  backlog text[];
begin
  -- A statement of its own: the one above may have locked a version of a row that is newer than its snapshot.
  with delta as materialized (
    select d.*, (select c.entries + d.entries = 0 and c.tokens + d.tokens = 0 from memdb.counts c where ctid = free_row) spent
    from unnest(terms, entry_deltas, token_deltas, free_rows) d(lexeme, entries, tokens, free_row)
  ), folded as (
    update memdb.counts c set entries = c.entries + d.entries, tokens = c.tokens + d.tokens
    from delta d where c.ctid = d.free_row and not spent
  ), emptied as (
    delete from memdb.counts where ctid = any (array(select free_row from delta where spent)))
  insert into memdb.counts (collection_id, lexeme, entries, tokens)
  select collection, lexeme, entries, tokens from delta where free_row is null;

  if exists (select from memdb.unmerged where collection_id = collection) then
    -- The limit bounds what one write does for others.
    with taken as (
      delete from memdb.unmerged where collection_id = collection and id = any (array(
        select id from memdb.unmerged where collection_id = collection limit 256 for update skip locked))
      returning lexemes)
    select array_agg(distinct lexeme) into backlog from taken, unnest(lexemes) lexeme;
    perform memdb.merge_counts(collection, backlog);
  end if;
end $$;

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
    insert into memdb.unmerged (collection_id, lexemes) values (collection, terms);
  end;
end $$;

create function memdb.vector_hash(v halfvec) returns bytea language sql immutable parallel safe
return substr(sha256(halfvec_send(v)), 1, 8);

-- Whether logical replication publishes the vectors. A subscription stops at a table that its subscriber lacks, or
-- never hears of it, so then a set gets a new table only on request.
create function memdb.vectors_published() returns boolean language plpgsql stable as $$
begin
  return exists (select from pg_catalog.pg_publication_tables where (schemaname, tablename) = ('memdb', 'embeddings'));
end $$;

-- `numbers` holds the vectors end to end. They go to the set's own table if it has one, unless `deferred`
-- says that there are so many that building a new index afterwards is quicker than growing this one.
create or replace function memdb.store_vectors(
  collection bigint, vector_set bigint, ids bigint[], hashes bytea[], numbers real[], deferred boolean)
returns void language plpgsql set enable_seqscan = off set jit = off as $$
declare
  own text;
  width int;
begin
  select table_name, dimensions into strict own, width from memdb.vector_sets
  where (collection_id, id) = (collection, vector_set);
  if own is not null and deferred then
    deferred := not memdb.vectors_published();
  end if;
  if own is null or deferred then
    insert into memdb.embeddings as e (collection_id, set_id, entry_id, text_hash, embedding)
    -- PL/pgSQL would copy all of its array for each slice; the subquery copies it once.
    select collection, vector_set, id, hash, memdb.as_vector((select numbers[:])[(n - 1) * width + 1 : n * width])
    from unnest(ids, hashes) with ordinality given(id, hash, n)
    on conflict (collection_id, set_id, entry_id)
    do update set text_hash = excluded.text_hash, embedding = excluded.embedding;
    if own is not null then
      execute format('delete from memdb.%I where entry_id = any ($1)', own) using ids;
    end if;
  else
    execute format($sql$
      insert into memdb.%I as e (collection_id, entry_id, text_hash, embedding)
      select $1, id, hash, memdb.as_vector((select $4[:])[(n - 1) * $5 + 1 : n * $5])
      from unnest($2, $3) with ordinality given(id, hash, n)
      on conflict (entry_id) do update set text_hash = excluded.text_hash, embedding = excluded.embedding
      where e.text_hash <> excluded.text_hash or not memdb.same_vector(e.embedding, excluded.embedding)$sql$, own)
    using collection, ids, hashes, numbers, width;
    delete from memdb.embeddings where (collection_id, set_id) = (collection, vector_set) and entry_id = any (ids);
  end if;
end $$;

-- The tables that memdb.index_vectors has built. One comes into use when memdb.vector_sets names it.
-- There is no foreign key, whose check could make a finished build wait for a transaction that clears the collection.
create table memdb.vector_tables (
  collection_id bigint,
  table_name text,
  set_id bigint not null,
  crowds bytea[],  -- the hashes of the vectors that its HNSW index leaves out
  tried_at timestamptz,  -- the last attempt to bring it into use; null once that has succeeded
  primary key (collection_id, table_name)
);

alter table memdb.vector_tables alter crowds set statistics 0;

-- A crowd is many entries with one vector. In an HNSW graph its members link only to each other, which cuts off the
-- vectors near them. So the largest crowds get a b-tree instead.
create function memdb.crowds_in(own regclass) returns bytea[] language plpgsql stable strict as $$
declare
  crowds bytea[];
begin
  execute format('select array_agg(hash) from (select memdb.vector_hash(embedding) hash from %s
    group by 1 having count(*) > 100 order by count(*) desc, 1 limit 100) largest', own) into crowds;
  return crowds;
end $$;

-- Whether a crowd has formed in a set's own table since that was built.
create function memdb.has_new_crowds(v memdb.vector_sets) returns boolean language sql stable
return coalesce(not memdb.crowds_in(to_regclass('memdb.' || quote_ident(v.table_name))) <@ coalesce((
  select crowds from memdb.vector_tables where (collection_id, table_name) = (v.collection_id, v.table_name)), '{}'), false);

-- The predicate of a table's two partial indexes. A query must repeat it to use either.
create function memdb.in_crowd(crowds bytea[]) returns text language sql stable
return 'memdb.vector_hash(embedding) = any (' || quote_literal(crowds::text) || '::bytea[])';

-- Whether a set would be searched faster or better after memdb.index_vectors.
create or replace function memdb.needs_index(v memdb.vector_sets, from_rows int) returns boolean language plpgsql stable as $$
declare
  own constant regclass := to_regclass('memdb.' || quote_ident(v.table_name));
  waiting bigint;
  indexed bigint;
begin
  select count(*) into waiting from (
    select from memdb.embeddings where (collection_id, set_id) = (v.collection_id, v.id) limit from_rows) e;
  if own is null then
    return waiting >= from_rows and v.dimensions <= 4000;  -- the most that HNSW takes
  end if;
  execute format('select count(*) from %s', own) into indexed;
  return waiting > 0
    or not exists (select from pg_index i join pg_class c on c.oid = indexrelid join pg_am a on a.oid = relam
                   where indrelid = own and indisvalid and amname = 'hnsw')
    -- A table far larger than its live rows means a graph full of dead ones. Wide rows leave gaps in any page.
    or pg_relation_size(own) > 1.25 * 8192 * ceil(indexed / greatest(1, floor(8168.0 / (2 * v.dimensions + 80))))
    or memdb.has_new_crowds(v);
end $$;

-- Copies a set into a new table and builds its HNSW index, while writers go on. Returns the table's name.
create function memdb.build_vector_table(v memdb.vector_sets) returns text language plpgsql as $$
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
  execute format('insert into memdb.%I select $1, * from (%s) v', own, memdb.vectors_query(v)) using v.collection_id;
  get diagnostics copied = row_count;
  execute format('alter table memdb.%I add primary key (entry_id), alter embedding set statistics 0', own);
  for privilege in
    select privilege_type, grantee from pg_class, aclexplode(relacl)
    where oid = 'memdb.embeddings'::regclass and grantee <> relowner
  loop
    execute format('grant %s on memdb.%I to %s', privilege.privilege_type, own,
                   case privilege.grantee when 0 then 'public' else privilege.grantee::regrole::text end);
  end loop;

  crowds := memdb.crowds_in(format('memdb.%I', own)::regclass);
  if crowds is not null then
    execute format('create index %I on memdb.%I (memdb.vector_hash(embedding), entry_id) where %s',
                   own || '_crowds', own, memdb.in_crowd(crowds));
  end if;

  -- A graph that does not fit in memory builds many times slower. shared_buffers says what this server can spare.
  perform set_config('maintenance_work_mem', least(
    16384 + copied * (2 * v.dimensions + 1024) / 1024, 2097151,
    (select max(pg_size_bytes(current_setting(s))) / 1024 from unnest('{shared_buffers,maintenance_work_mem}'::text[]) s)
  )::bigint::text, true);
  build := format('create index %I on memdb.%I using hnsw (embedding %s.halfvec_cosine_ops) %s',
                  own || '_hnsw', own, pgvector, 'where not ' || memdb.in_crowd(crowds));
  begin
    execute build;
  exception when disk_full or out_of_memory then  -- a parallel build needs shared memory, of which containers have little
    perform set_config('max_parallel_maintenance_workers', '0', true);
    execute build;
  end;
  insert into memdb.vector_tables (collection_id, table_name, set_id, crowds) values (v.collection_id, own, v.id, crowds);
  return own;
end $$;

-- Repeats in the table `own` what has been written to the set since it was copied.
create function memdb.catch_up_vector_table(v memdb.vector_sets, own text) returns void language plpgsql as $$
begin
  execute format($sql$
    delete from memdb.%I copy where not exists (
      select from (%s) v where (v.entry_id, v.text_hash) = (copy.entry_id, copy.text_hash)
      and memdb.same_vector(v.embedding, copy.embedding))$sql$, own, memdb.vectors_query(v));
  execute format($sql$
    insert into memdb.%1$I select $1, * from (%2$s) v
    where not exists (select from memdb.%1$I copy where copy.entry_id = v.entry_id)$sql$, own, memdb.vectors_query(v))
  using v.collection_id;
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
  outgrown boolean;
begin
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
    execute format('select (select count(*) from (%s) v) > 2 * (select count(*) from memdb.%I)', memdb.vectors_query(v), own)
    into outgrown;
    own := case when not outgrown then own end;  -- building again is quicker than adding that many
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

-- A set's table is dropped only after the transaction that retired it, because dropping it in that transaction
-- would block readers until the commit.
create or replace function memdb.drop_retired_tables() returns void language plpgsql
security definer set search_path = pg_catalog, pg_temp set lock_timeout = '1s' as $$
declare
  retired name;
begin
  delete from memdb.vector_tables where (collection_id, table_name) in (
    select collection_id, table_name from memdb.vector_tables t where not exists (
      select from memdb.vector_sets v where (v.collection_id, v.id) = (t.collection_id, t.set_id)
      and (v.table_name = t.table_name or t.tried_at is not null))
    for update skip locked);
  for retired in
    select relname from pg_class where relnamespace = 'memdb'::regnamespace and relkind = 'r'
    and relname ~ '^vectors_[0-9]+$' and not exists (select from memdb.vector_sets where table_name = relname::text collate "default")
    and not exists (select from memdb.vector_tables where table_name = relname::text collate "default")
  loop
    begin
      perform set_config('lock_timeout', memdb.autovacuum_yields_within(), true);
      execute format('drop table if exists memdb.%I', retired);
    exception when lock_not_available then  -- a long reader, such as pg_dump; the next call drops it
      null;
    end;
  end loop;
end $$;

-- Adds entries' numbers to the index (sign 1) or takes them out (sign -1).
create or replace function memdb.index_numbers(collection bigint, sign int, ids bigint[], documents jsonb[])
returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_nestloop = on set plan_cache_mode = force_generic_plan
set enable_hashagg = on set jit = off as $$
begin
  if sign = 1 then
    insert into memdb.numbers (collection_id, path, value, entry_id)
    select collection, * from memdb.numbers_in(ids, documents) order by 2, 3, 4;
  else
    delete from memdb.numbers where ctid = any (array(
      select (select ctid from memdb.numbers n
              where (n.collection_id, n.path, n.value, n.entry_id) = (collection, gone.path, gone.value, gone.entry_id))
      from memdb.numbers_in(ids, documents) gone));
  end if;
end $$;

-- Entries with the same slice go into one array. Large metadata goes alone, since an array holds at most 1 GB, and so
-- does compressed metadata, whose real size is not known.
create function memdb.metadata_slice(id bigint, metadata jsonb) returns bigint language sql stable parallel safe
return case when pg_column_size(metadata) > 8192 or pg_column_compression(metadata) is not null then -id else id >> 9 end;

-- Without hash aggregation, only one slice is in memory at a time.
create or replace function memdb.metadata_changed() returns trigger language plpgsql
set jit = off set enable_nestloop = off set enable_hashagg = off as $$
begin
  if tg_table_name = 'collections' then
    delete from memdb.numbers where collection_id = old.id;
  elsif tg_op = 'TRUNCATE' then
    delete from memdb.numbers;
  elsif tg_op = 'INSERT' then
    perform memdb.index_numbers(collection_id, 1, array_agg(id), array_agg(metadata))
    from new_rows where metadata <> '{}' group by collection_id, memdb.metadata_slice(id, metadata);
  elsif tg_op = 'DELETE' then
    perform memdb.index_numbers(collection_id, -1, array_agg(id), array_agg(metadata))
    from old_rows where collection_id = any (array(
      select id from memdb.collections where id = any (array(select distinct collection_id from old_rows))))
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

-- At least the `most` nearest vectors of a set, in no order: exactly from embeddings, by HNSW from its own table.
-- `effort` is the ef_search for up to 100,000 entries. An entry may be returned more than once.
create or replace function memdb.nearest(collection bigint, vector_set bigint, numbers real[], most int, effort int)
returns table (entry_id bigint, score float8) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off set max_parallel_workers_per_gather = 0 as $$
declare
  query constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  own constant text := (select table_name from memdb.vector_sets where (collection_id, id) = (collection, vector_set));
  crowds bytea[];
  walk text;
  found_rows bigint := 0;
  callers_effort text;
  callers_scan text;
  ignored text;
begin
  -- Entries that tie at the cut are kept, up to a point, so that their keys decide and not the order of adding.
  return query
  select best.entry_id, 1 - distance from (
    select e.entry_id, memdb.distance(e.embedding, query) distance from memdb.embeddings e
    where (e.collection_id, e.set_id) = (collection, vector_set) order by 2, 1 limit most + 200) best
  order by distance fetch first (most) rows with ties;
  if own is null then
    return;
  end if;
  select t.crowds into crowds from memdb.vector_tables t where (collection_id, table_name) = (collection, own);
  walk := format('select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I %s
    order by memdb.distance(embedding, $1) limit $2', own, 'where not ' || memdb.in_crowd(crowds));
  if crowds is not null then
    -- One member tells how near its crowd is, so only the nearest crowds are read.
    return query execute format($sql$
      select member.entry_id, 1 - crowd.distance from (
        select hash, (select memdb.distance(embedding, $1) from memdb.%1$I
                      where %2$s and memdb.vector_hash(embedding) = hash limit 1) distance
        from unnest($3) hash order by 2) crowd,
        lateral (select entry_id from memdb.%1$I
                 where %2$s and memdb.vector_hash(embedding) = hash order by entry_id limit $2) member
      order by crowd.distance limit $2$sql$, own, memdb.in_crowd(crowds)) using query, most, crowds;
  end if;
  -- These two are set and put back by hand. With a SET clause for them, only a superuser could restore this function.
  callers_effort := current_setting('hnsw.ef_search');
  callers_scan := current_setting('hnsw.iterative_scan');
  ignored := set_config('hnsw.iterative_scan', 'off', true);
  -- A larger graph needs a longer walk for the same recall. Resetting ef_search tells what the server, database,
  -- role or connection asks for, which counts if it is more.
  perform set_config('hnsw.ef_search', least(1000, greatest(
    effort * greatest(1, sum(entries)::float8 / 100000) ^ 0.25, set_config('hnsw.ef_search', null, true)::int))::int::text, true)
  from memdb.counts where collection_id = collection and lexeme = '';
  -- A walk that can be resumed keeps every vector that it rejects, which takes an eighth longer.
  if most < 1000 then
    return query execute walk using query, most;
    get diagnostics found_rows = row_count;
  end if;
  if found_rows < most then
    perform set_config('hnsw.iterative_scan', 'relaxed_order', true);
    return query execute walk using query, most;
    get diagnostics found_rows = row_count;
  end if;
  ignored := set_config('hnsw.ef_search', callers_effort, true);
  ignored := set_config('hnsw.iterative_scan', callers_scan, true);
  -- A graph with many dead or equal vectors can come up short; then nothing but reading them all will do.
  if found_rows < most then
    return query execute format(
      'select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I order by 2 desc, 1 limit $2', own) using query, most;
  end if;
end $$;
