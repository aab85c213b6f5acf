-- Written by `make revision`, which overwrites it.

drop function memdb.metadata_slice(bigint,jsonb);
drop function memdb.catch_up_vector_table(memdb.vector_sets,text);
drop function memdb.build_vector_table(memdb.vector_sets);
drop function memdb.in_crowd(bytea[]);
drop function memdb.has_new_crowds(memdb.vector_sets);
drop function memdb.crowds_in(regclass);
drop table memdb.vector_tables;
drop function memdb.vectors_published();
drop function memdb.vector_hash(halfvec);
drop function memdb.fold_counts(bigint,text[],bigint[],bigint[]);
drop function memdb.merge_counts(bigint,text[]);
drop table memdb.unmerged;

CREATE OR REPLACE FUNCTION memdb.index_entries(collection bigint, sign integer, ids bigint[], vectors tsvector[], lengths smallint[])
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
 SET work_mem TO '32MB'
 SET enable_nestloop TO 'on'
AS $function$
declare
  -- At stricter isolation levels, touching a row that another writer changed would abort.
  may_fold constant boolean := current_setting('transaction_isolation') = 'read committed';
  terms text[];
  entry_deltas bigint[];
  token_deltas bigint[];
  free_rows tid[];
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
  -- A writer adds to a row of counts that nobody holds, or else inserts one, so writers never wait for each other.
  select array_agg(lexeme), array_agg(entries), array_agg(coalesce(tokens, 0)),
    array_agg((select ctid from memdb.counts c where may_fold and (c.collection_id, c.lexeme) = (collection, d.lexeme)
               limit 1 for update skip locked))
  into terms, entry_deltas, token_deltas, free_rows
  from (select lexeme collate "C" lexeme, sign * count(*) entries, sign * sum(length) filter (where lexeme = '') tokens
        from (select unnest(tsvector_to_array(lexemes) || ''::text) lexeme, length
              from unnest(vectors, lengths) e(lexemes, length)) t group by 1 order by 1) d;
  -- A statement of its own: the one above may have locked a version of a row that is newer than its snapshot.
  with delta as materialized (
    select * from unnest(terms, entry_deltas, token_deltas, free_rows) d(lexeme, entries, tokens, free_row)
  ), folded as (
    update memdb.counts c set entries = c.entries + d.entries, tokens = c.tokens + d.tokens
    from delta d where c.ctid = d.free_row)
  insert into memdb.counts (collection_id, lexeme, entries, tokens)
  select collection, lexeme, entries, tokens from delta where free_row is null;
end $function$;

CREATE OR REPLACE FUNCTION memdb.store_vectors(collection bigint, vector_set bigint, ids bigint[], hashes bytea[], numbers real[], deferred boolean)
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
declare
  own text;
  width int;
begin
  select table_name, dimensions into strict own, width from memdb.vector_sets
  where (collection_id, id) = (collection, vector_set);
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
end $function$;

CREATE OR REPLACE FUNCTION memdb.needs_index(v memdb.vector_sets, from_rows integer)
 RETURNS boolean
 LANGUAGE plpgsql
 STABLE
AS $function$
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
    or pg_relation_size(own) > 1.25 * 8192 * ceil(indexed / greatest(1, floor(8168.0 / (2 * v.dimensions + 80))));
end $function$;

CREATE OR REPLACE FUNCTION memdb.index_vectors(collection bigint, vector_set bigint, from_rows integer, wait boolean)
 RETURNS boolean
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET jit TO 'off'
 SET enable_nestloop TO 'off'
AS $function$
declare
  builder constant bigint := hashtextextended('memdb index ' || vector_set, 0);
  pgvector constant regnamespace := (select extnamespace from pg_extension where extname = 'vector');
  v memdb.vector_sets;
  own text;
  copied bigint;
  build text;
  privilege record;
begin
  if wait then
    perform pg_advisory_xact_lock(builder);
  elsif not pg_try_advisory_xact_lock(builder) then
    return false;
  end if;
  select * into v from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if not found or not memdb.needs_index(v, from_rows) then
    return false;
  end if;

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
  execute format('insert into memdb.%I select $1, * from (%s) v', own, memdb.vectors_query(v)) using collection;
  get diagnostics copied = row_count;
  execute format('alter table memdb.%I add primary key (entry_id), alter embedding set statistics 0', own);
  for privilege in
    select privilege_type, grantee from pg_class, aclexplode(relacl)
    where oid = 'memdb.embeddings'::regclass and grantee <> relowner
  loop
    execute format('grant %s on memdb.%I to %s', privilege.privilege_type, own,
                   case privilege.grantee when 0 then 'public' else privilege.grantee::regrole::text end);
  end loop;

  -- A graph that does not fit in memory builds many times slower. shared_buffers says what this server can spare.
  perform set_config('maintenance_work_mem', least(
    16384 + copied * (2 * v.dimensions + 1024) / 1024, 2097151,
    (select max(pg_size_bytes(current_setting(s))) / 1024 from unnest('{shared_buffers,maintenance_work_mem}'::text[]) s)
  )::bigint::text, true);
  build := format('create index %I on memdb.%I using hnsw (embedding %s.halfvec_cosine_ops)', own || '_hnsw', own, pgvector);
  begin
    execute build;
  exception when disk_full or out_of_memory then  -- a parallel build needs shared memory, of which containers have little
    perform set_config('max_parallel_maintenance_workers', '0', true);
    execute build;
  end;

  -- Writers queue behind this lock, so it is not waited for long.
  perform set_config('lock_timeout', '20s', true);
  begin
    perform pg_advisory_xact_lock(memdb.lock_key(kind, name)) from memdb.collections where id = collection;
  exception when lock_not_available then
    raise exception 'the new vector index was discarded, because an open transaction kept the collection locked';
  end;
  select * into v from memdb.vector_sets where (collection_id, id) = (collection, vector_set) for update;
  if not found then
    execute format('drop table memdb.%I', own);
    return false;
  end if;
  execute format($sql$
    delete from memdb.%I copy where not exists (
      select from (%s) v where (v.entry_id, v.text_hash) = (copy.entry_id, copy.text_hash)
      and memdb.same_vector(v.embedding, copy.embedding))$sql$, own, memdb.vectors_query(v));
  execute format($sql$
    insert into memdb.%1$I select $1, * from (%2$s) v
    where not exists (select from memdb.%1$I copy where copy.entry_id = v.entry_id)$sql$, own, memdb.vectors_query(v))
  using collection;
  delete from memdb.embeddings where (collection_id, set_id) = (collection, vector_set);
  update memdb.vector_sets set table_name = own where (collection_id, id) = (collection, vector_set);
  return true;
end $function$;

CREATE OR REPLACE FUNCTION memdb.drop_retired_tables()
 RETURNS void
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET lock_timeout TO '1s'
AS $function$
declare
  retired name;
begin
  for retired in
    select relname from pg_class where relnamespace = 'memdb'::regnamespace and relkind = 'r'
    and relname ~ '^vectors_[0-9]+$' and not exists (select from memdb.vector_sets where table_name = relname::text collate "default")
  loop
    begin
      perform set_config('lock_timeout', memdb.autovacuum_yields_within(), true);
      execute format('drop table if exists memdb.%I', retired);
    exception when lock_not_available then  -- a long reader, such as pg_dump; the next call drops it
      null;
    end;
  end loop;
end $function$;

CREATE OR REPLACE FUNCTION memdb.nearest(collection bigint, vector_set bigint, numbers real[], most integer, effort integer)
 RETURNS TABLE(entry_id bigint, score double precision)
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET enable_sort TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
 SET max_parallel_workers_per_gather TO '0'
 SET "hnsw.ef_search" TO '100'
 SET "hnsw.iterative_scan" TO 'off'
AS $function$
declare
  query constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  own constant text := (select table_name from memdb.vector_sets where (collection_id, id) = (collection, vector_set));
  walk text;
  found_rows bigint := 0;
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
  walk := format(
    'select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I order by memdb.distance(embedding, $1) limit $2', own);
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
  -- A graph with many dead or equal vectors can come up short; then nothing but reading them all will do.
  if found_rows < most then
    return query execute format(
      'select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I order by 2 desc, 1 limit $2', own) using query, most;
  end if;
end $function$;

CREATE OR REPLACE FUNCTION memdb.index_numbers(collection bigint, sign integer, ids bigint[], documents jsonb[])
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET enable_nestloop TO 'on'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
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
end $function$;

CREATE OR REPLACE FUNCTION memdb.metadata_changed()
 RETURNS trigger
 LANGUAGE plpgsql
 SET jit TO 'off'
 SET enable_nestloop TO 'off'
AS $function$
declare
  part record;
begin
  if tg_table_name = 'collections' then
    delete from memdb.numbers where collection_id = old.id;
  elsif tg_op = 'TRUNCATE' then
    delete from memdb.numbers;
  elsif tg_op = 'INSERT' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(metadata) documents
      from new_rows where metadata <> '{}' group by collection_id, id >> 9
    loop
      perform memdb.index_numbers(part.collection_id, 1, part.ids, part.documents);
    end loop;
  elsif tg_op = 'DELETE' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(metadata) documents from old_rows
      where metadata <> '{}' and collection_id in (select id from memdb.collections) group by collection_id, id >> 9
    loop
      perform memdb.index_numbers(part.collection_id, -1, part.ids, part.documents);
    end loop;
  else
    for part in
      select collection_id, array_agg(id) ids, array_agg(o.metadata) old_documents, array_agg(n.metadata) documents
      from old_rows o join new_rows n using (collection_id, id) where o.metadata <> n.metadata
      group by collection_id, id >> 9
    loop
      perform memdb.index_numbers(part.collection_id, -1, part.ids, part.old_documents);
      perform memdb.index_numbers(part.collection_id, 1, part.ids, part.documents);
    end loop;
  end if;
  return null;
end $function$;
