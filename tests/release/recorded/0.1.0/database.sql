-- PostgreSQL database dump

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA memdb;

CREATE SCHEMA memdb_report;

COMMENT ON SCHEMA memdb_report IS 'The stable, read-only SQL interface to memdb. What was never recorded is NULL.';

CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;

COMMENT ON EXTENSION vector IS 'vector data type and ivfflat and hnsw access methods';

CREATE TYPE memdb.filter AS (
	every text,
	among text,
	arguments jsonb,
	share double precision,
	ids bigint[]
);

CREATE TYPE memdb.query AS (
	terms text[],
	frequencies bigint[],
	weights double precision[],
	weight_of jsonb,
	entries double precision,
	mean_length double precision
);

CREATE FUNCTION memdb.add_edges(collection bigint, parents bigint[], children bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  perform memdb.mark_graph(collection);
  insert into memdb.edges select collection, * from unnest(parents, children) on conflict do nothing;
end $$;

CREATE FUNCTION memdb."analyze"(language regconfig, body text) RETURNS tsvector
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
declare
  ideographs constant text := '[\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f]+';
  words text := left(body, 32000);
  grams text;
  lexemes tsvector;
begin
  if octet_length(words) > length(words) then
    words := left(normalize(words, nfkc), 32000);
    if words ~ ideographs then
      select string_agg(this || coalesce(' ' || this || following, ''), ' ') into grams
      from regexp_matches(words, ideographs, 'g') run,
        lateral (select this, lead(this) over () following from string_to_table(run[1], null) this) characters;
      words := regexp_replace(words, ideographs, ' ', 'g');
    end if;
    words := regexp_replace(words, '[\u00a0-\u00bf\u2000-\u200b\u200e-\u206f\u3000-\u3004\u3008-\u3020\u30fb\ufffd]+', ' ', 'g');
  end if;
  -- Lone spaces are left alone: each match costs far more than a character that is passed over.
  words := regexp_replace(words collate "C", '[!-/:-@[-`{-~][ -/:-@[-`{-~]*', ' ', 'g');
  if words collate "C" ~ '[a-z][0-9]*[A-Z]|[A-Z][A-Z][a-z][a-z]' then
    select concat_ws(' ', words, string_agg(
             regexp_replace(regexp_replace(word, '([a-z0-9])([A-Z])', '\1 \2', 'g'),
                            '([A-Z])([A-Z][a-z][a-z])', '\1 \2', 'g'), ' '))
    into words
    from regexp_split_to_table(words collate "C", '\s+') word where word ~ '[a-z][0-9]*[A-Z]|[A-Z][A-Z][a-z][a-z]';
  end if;
  lexemes := to_tsvector(language, words);
  return case when grams is null then lexemes else lexemes || to_tsvector('pg_catalog.simple', grams) end;
end $$;

CREATE FUNCTION memdb.analyze_grown_tables() RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
declare
  grown regclass;
begin
  for grown in
    select oid from pg_class where oid in (
      select objid from pg_depend where (refclassid, refobjid) = ('pg_namespace'::regclass, 'memdb'::regnamespace))
    and relkind = 'r' and relname !~ '^vectors_'
    and pg_relation_size(oid) > (2 * relpages::bigint + 2) * current_setting('block_size')::int
  loop
    execute format('analyze (skip_locked) %s', grown);
  end loop;
end $$;

CREATE FUNCTION memdb.as_vector(numbers real[]) RETURNS public.halfvec
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (numbers)::public.halfvec;

CREATE FUNCTION memdb.autovacuum_yields_within() RETURNS text
    LANGUAGE sql STABLE
    RETURN ((SELECT ((pg_settings.setting)::integer + 1000) FROM pg_settings WHERE (pg_settings.name = 'deadlock_timeout'::text)))::text;

CREATE FUNCTION memdb.backpropagate(collection bigint, node bigint, reward double precision) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  id bigint;
begin
  foreach id in array memdb.reach(collection, array[node], false) loop
    update memdb.nodes set value = value + reward, visits = visits + 1 where (collection_id, entry_id) = (collection, id);
  end loop;
end $$;

CREATE FUNCTION memdb.best_by_postings(collection bigint, query memdb.query, budget double precision, most integer) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  terms constant text[] := query.terms;
  weights constant float8[] := query.weights;
  frequencies constant bigint[] := query.frequencies;
  mean_length constant float8 := query.mean_length;
  quotas bigint[];
  claims_left float8 := 0;
  postings_left bigint := 0;
  ties int := 0;
begin
  -- A term's claim on the budget rises steeply with its weight. What a rare term cannot use passes to the next.
  for i in 1 .. cardinality(terms) loop
    claims_left := claims_left + weights[i] ^ 3;
    postings_left := postings_left + frequencies[i];
  end loop;
  if postings_left <= budget then
    ties := 200;  -- so that keys decide between equal entries, and not the order in which they were added
  end if;
  for i in 1 .. cardinality(terms) loop
    quotas[i] := case when postings_left <= budget then frequencies[i]
      else least(frequencies[i], ceil(budget * least(1, weights[i] ^ 3 / greatest(claims_left, 1e-60)))) end;
    budget := greatest(0, budget - quotas[i]);
    postings_left := postings_left - frequencies[i];
    claims_left := claims_left - weights[i] ^ 3;
  end loop;
  return array(
    select entry_id from (
      select entry_id, sum(weight * memdb.saturation(tf, length, mean_length)) score
      from unnest(terms, weights, quotas) q(term, weight, quota),
        lateral (select entry_id, tf, length from memdb.postings
                 where collection_id = collection and lexeme = term collate "C"
                 order by dilution, tf, length, entry_id limit quota) p
      group by entry_id order by score desc, entry_id limit most + ties) best
    order by score desc fetch first (most) rows with ties);
end $$;

CREATE FUNCTION memdb.best_child(collection bigint, node bigint, exploration double precision) RETURNS bigint
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  tries constant float8 := (select greatest(visits, 1) from memdb.nodes where (collection_id, entry_id) = (collection, node));
begin
  return (
    select id from unnest(memdb.neighbours(collection, node, true)) child(id),
      lateral (select value, visits from memdb.nodes where (collection_id, entry_id) = (collection, child.id) offset 0) n
    order by case when visits > 0 then value / visits + exploration * sqrt(ln(tries) / visits) end desc nulls first,
      (select key from memdb.entries e where (e.collection_id, e.id) = (collection, child.id))
    limit 1);
end $$;

CREATE FUNCTION memdb.children_of(collection bigint, node bigint) RETURNS SETOF bigint
    LANGUAGE sql STABLE
    AS $$
  select child_id from memdb.edges where collection_id = collection and parent_id between node and node
  order by parent_id, child_id
$$;

CREATE FUNCTION memdb.claim(collection bigint, most integer, lease double precision, keys text[], passes text, arguments jsonb) RETURNS TABLE(node bigint, claim uuid)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $_$
declare
  moment constant timestamptz := clock_timestamp();
  chosen bigint[];
begin
  for node in
    select entry_id from memdb.frontier where collection_id = collection and leased_until <= moment
    order by leased_until for update skip locked
  loop
    update memdb.frontier set leased_until = null where (collection_id, entry_id) = (collection, node);
  end loop;

  if keys is not null then
    -- COALESCE keeps the planner from the index of all unclaimed nodes.
    execute format($sql$
      select array(select free.entry_id from unnest($4) wanted(id), lateral (
        select entry_id from memdb.frontier f where (collection_id, entry_id) = ($2, wanted.id)
        and coalesce(leased_until, '-infinity') = '-infinity' and %s offset 0 for update skip locked) free limit $3)
      $sql$, coalesce(passes, 'true'))
    into chosen using arguments, collection, most, memdb.node_ids(collection, keys);
  elsif passes is not null then
    execute format($sql$
      select array(select entry_id from memdb.frontier f where collection_id = $2 and leased_until is null and %s
                   order by value desc, entry_id limit $3 for update skip locked)$sql$, passes)
    into chosen using arguments, collection, most;
  else
    chosen := array(select entry_id from memdb.frontier where collection_id = collection and leased_until is null
                    order by value desc, entry_id limit most for update skip locked);
  end if;

  foreach node in array chosen loop
    update memdb.frontier set token = gen_random_uuid(), leased_until = clock_timestamp() + lease * interval '1 second'
    where (collection_id, entry_id) = (collection, node) returning token into claim;
    return next;
  end loop;
end $_$;

CREATE FUNCTION memdb.closes_cycle(collection bigint, parent bigint, children bigint[]) RETURNS bigint
    LANGUAGE plpgsql STABLE
    SET jit TO 'off'
    AS $$
declare
  most bigint := cardinality(children) + 1;
  reached bigint[];
begin
  loop
    reached := memdb.reach(collection, children, true, most);
    if cardinality(reached) < most and parent <> all (reached) then
      return null;
    end if;
    reached := memdb.reach(collection, array[parent], false, most);
    if cardinality(reached) < most then
      return (select min(id) from (select unnest(reached) intersect select unnest(children)) shared(id));
    end if;
    most := most * 4;
  end loop;
end $$;

CREATE FUNCTION memdb.collection_edited() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  raise exception 'A collection cannot change its kind, name or language. Export it, and add it to a new one.';
end $$;

CREATE FUNCTION memdb.dilution(tf integer, length integer) RETURNS smallint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN LEAST(((length + 16) / tf), 32767);

CREATE FUNCTION memdb.distance(a public.halfvec, b public.halfvec) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (a OPERATOR(public.<=>) b);

CREATE FUNCTION memdb.drop_retired_tables() RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET lock_timeout TO '1s'
    AS $_$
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
end $_$;

CREATE FUNCTION memdb.embedded_entries(collection bigint, vector_set bigint, ids bigint[]) RETURNS SETOF bigint
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
declare
  stored memdb.vector_sets;
begin
  select * into stored from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if not found then
    return;
  end if;
  return query execute format($sql$
    select given.id from unnest($2) given(id),
      lateral (select text_hash from memdb.entries where (collection_id, id) = ($1, given.id) offset 0) e,
      lateral (select from (%s) v where v.entry_id = given.id and v.text_hash = e.text_hash limit 1) v$sql$,
    memdb.vectors_query(stored))
  using collection, ids;
end $_$;

CREATE FUNCTION memdb.entries_changed() RETURNS trigger
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_nestloop TO 'off'
    AS $$
declare
  part record;
begin
  if tg_op = 'INSERT' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, lexemes, length, (row_number() over () - 1) / 4096 slice from new_rows) e
      group by collection_id, slice
    loop
      perform memdb.index_entries(part.collection_id, 1, part.ids, part.vectors, part.lengths);
    end loop;
  elsif tg_op = 'DELETE' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, lexemes, length, (row_number() over () - 1) / 4096 slice from old_rows
            where collection_id in (select id from memdb.collections)) e
      group by collection_id, slice
    loop
      perform memdb.forget_entries(part.collection_id, part.ids, part.vectors, part.lengths);
    end loop;
  else
    for part in
      select collection_id, array_agg(id) ids, array_agg(old_lexemes) old_vectors, array_agg(old_length) old_lengths,
        array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, o.lexemes old_lexemes, o.length old_length, n.lexemes, n.length,
              (row_number() over () - 1) / 4096 slice
            from old_rows o join new_rows n using (collection_id, id) where o.text_hash <> n.text_hash) e
      group by collection_id, slice
    loop
      perform memdb.forget_entries(part.collection_id, part.ids, part.old_vectors, part.old_lengths);
      perform memdb.index_entries(part.collection_id, 1, part.ids, part.vectors, part.lengths);
    end loop;
  end if;
  return null;
end $$;

CREATE FUNCTION memdb.entries_truncated() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  delete from memdb.postings;
  delete from memdb.counts;
  delete from memdb.embeddings;
  update memdb.vector_sets set table_name = null;
  return null;
end $$;

CREATE FUNCTION memdb.finish(collection bigint, key text, claim uuid) RETURNS bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
  node bigint := (memdb.node_ids(collection, array[key]))[1];
begin
  delete from memdb.frontier where (collection_id, entry_id, token) = (collection, node, claim) returning entry_id into node;
  update memdb.nodes set status = 'done' where (collection_id, entry_id) = (collection, node);
  return node;
end $$;

CREATE FUNCTION memdb.follow_open_nodes() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.frontier;
  elsif new.status = 'open' then
    insert into memdb.frontier (collection_id, entry_id, value) values (new.collection_id, new.entry_id, new.value)
    on conflict (collection_id, entry_id) do update set value = excluded.value;
  else
    delete from memdb.frontier where (collection_id, entry_id) = (old.collection_id, old.entry_id);
  end if;
  return null;
end $$;

CREATE FUNCTION memdb.forget_documents(collection bigint, sources text[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  delete from memdb.documents where collection_id = collection and source_hash = any (array(
    select memdb.text_hash(source) from unnest(sources) source where memdb.source_entries(collection, source) = '{}'));
end $$;

CREATE FUNCTION memdb.forget_entries(collection bigint, ids bigint[], vectors tsvector[], lengths smallint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
declare
  v memdb.vector_sets;
begin
  perform memdb.index_entries(collection, -1, ids, vectors, lengths);
  for v in select * from memdb.vector_sets where collection_id = collection loop
    delete from memdb.embeddings where (collection_id, set_id) = (collection, v.id) and entry_id = any (ids);
    if v.table_name is not null then
      execute format('delete from memdb.%I where entry_id = any ($1)', v.table_name) using ids;
    end if;
  end loop;
end $_$;

CREATE FUNCTION memdb.graph_ends(collection bigint, down boolean) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
begin
  return array(
    select entry_id from memdb.nodes where collection_id = collection
    and case when down then (select * from memdb.children_of(collection, entry_id) limit 1)
             else (select * from memdb.parents_of(collection, entry_id) limit 1) end is null);
end $$;

CREATE FUNCTION memdb.has_open_nodes(collection bigint) RETURNS boolean
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  return exists (select from memdb.frontier where collection_id = collection);
end $$;

CREATE FUNCTION memdb.index_entries(collection bigint, sign integer, ids bigint[], vectors tsvector[], lengths smallint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET work_mem TO '32MB'
    SET enable_nestloop TO 'on'
    AS $$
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
end $$;

CREATE FUNCTION memdb.index_numbers(collection bigint, sign integer, ids bigint[], documents jsonb[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_nestloop TO 'on'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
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

CREATE FUNCTION memdb.index_vectors(collection bigint, vector_set bigint, from_rows integer, wait boolean) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET jit TO 'off'
    SET enable_nestloop TO 'off'
    AS $_$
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
end $_$;

CREATE FUNCTION memdb.keyword_candidates(collection bigint, query memdb.query, wanted integer, filter memdb.filter) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    AS $$
declare
  -- The more terms a query has, the less any one of them says, so it needs more postings and more candidates.
  terms constant int := least(cardinality(query.terms), 60);
  growth constant float8 := greatest(1, query.entries / 100000) ^ 0.35;
  budget float8 := (2200 + 150 * terms + 10 * wanted) * growth;
  most int := greatest(50 * growth + 5 * terms, wanted + wanted / 2);
  postings constant bigint := (select sum(f) from unnest(query.frequencies) f);
  ids bigint[] := filter.ids;
  reach int;
  best bigint[];
begin
  if query.terms is null then
    return '{}';
  end if;
  -- Reading every posting makes the order exact, which saves scoring spare candidates.
  if postings <= 1.5 * budget then
    budget := postings;
    most := wanted + 2;
  end if;
  while filter.every is null loop
    best := memdb.best_by_postings(collection, query, budget, most);
    if cardinality(best) >= wanted or budget >= postings then
      return best;
    end if;
    budget := 4 * budget;  -- thousands of terms spread it so thin that all may lead to the same few entries
  end loop;
  if ids is null then
    reach := ceil((1.2 * most + 20) / filter.share);
    budget := budget / sqrt(filter.share);
    best := memdb.best_by_postings(collection, query, budget, reach);
    ids := memdb.passing(collection, filter.among, filter.arguments, best);
    if cardinality(ids) >= greatest(wanted, most / 2) or (postings <= budget and cardinality(best) < reach) then
      return ids;
    end if;
    ids := memdb.passing(collection, filter.every, filter.arguments, favour => query);  -- it shuns the best matches
  end if;
  -- All are scored if they are few, or if memdb.passing left them in no order. Its order is less sure for more terms.
  return case when cardinality(ids) <= 300 or terms > 48 then ids else ids[:30 + 2 * wanted + 2 * terms] end;
end $$;

CREATE FUNCTION memdb.keyword_scores(collection bigint, query memdb.query, ids bigint[]) RETURNS TABLE(entry_id bigint, key text, score double precision)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  terms constant text[] := query.terms;
  weight_of constant jsonb := query.weight_of;
  mean_length constant float8 := query.mean_length;
begin
  return query
  select e.id, e.key, (
    select coalesce(sum((weight_of -> lexeme)::float8 * memdb.saturation(cardinality(positions), e.length, mean_length)), 0)
    from unnest(ts_filter(setweight(e.lexemes, 'A', (select terms[:])), '{a}')))
  from (select distinct unnest(ids) id) wanted,
    lateral (select * from memdb.entries where (collection_id, id) = (collection, wanted.id) offset 0) e;
end $$;

CREATE FUNCTION memdb.link(collection bigint, parent bigint, children bigint[]) RETURNS integer
    LANGUAGE plpgsql
    AS $$
declare
  culprit constant bigint := memdb.closes_cycle(collection, parent, children);
begin
  if culprit is not null then
    return array_position(children, culprit);
  end if;
  perform memdb.add_edges(collection, array_fill(parent, array[cardinality(children)]), children);
  return null;
end $$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE memdb.collections (
    id bigint NOT NULL,
    kind text NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    language text NOT NULL,
    analyzer_version integer DEFAULT 1 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE memdb.counts (
    collection_id bigint NOT NULL,
    entries bigint NOT NULL,
    tokens bigint NOT NULL,
    lexeme text NOT NULL COLLATE pg_catalog."C"
)
WITH (fillfactor='70');
ALTER TABLE ONLY memdb.counts ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.counts ALTER COLUMN entries SET STATISTICS 0;
ALTER TABLE ONLY memdb.counts ALTER COLUMN tokens SET STATISTICS 0;
ALTER TABLE ONLY memdb.counts ALTER COLUMN lexeme SET STATISTICS 0;

ALTER TABLE ONLY memdb.counts REPLICA IDENTITY FULL;

CREATE TABLE memdb.vector_sets (
    collection_id bigint NOT NULL,
    id bigint NOT NULL,
    embedder text,
    loadable boolean NOT NULL,
    dimensions integer NOT NULL,
    state text NOT NULL,
    table_name text,
    CONSTRAINT vector_sets_state_check CHECK ((state = ANY (ARRAY['active'::text, 'building'::text])))
);

CREATE VIEW memdb.catalog AS
 SELECT c.kind,
    c.name,
    c.id,
    c.language,
    ( SELECT (COALESCE(sum(counts.entries), (0)::numeric))::bigint AS "coalesce"
           FROM memdb.counts
          WHERE ((counts.collection_id = c.id) AND (counts.lexeme = ''::text))) AS entries,
    v.id AS set_id,
    v.embedder,
    v.loadable,
    v.dimensions,
    v.table_name
   FROM (memdb.collections c
     LEFT JOIN memdb.vector_sets v ON (((v.collection_id = c.id) AND (v.state = 'active'::text))));

CREATE FUNCTION memdb.lock_collection(of_kind text, of_name text, exclusive boolean) RETURNS SETOF memdb.catalog
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  if exclusive then
    perform pg_advisory_xact_lock(memdb.lock_key(of_kind, of_name));
  else
    perform pg_advisory_xact_lock_shared(memdb.lock_key(of_kind, of_name));
  end if;
  if current_setting('transaction_isolation') <> 'read committed' then
    -- Fails if the vectors have moved since the snapshot, which would otherwise send new ones to the old place.
    perform from memdb.collections c left join lateral (
      select from memdb.vector_sets where collection_id = c.id for share) v on true
    where (c.kind, c.name) = (of_kind, of_name) for share of c;
  end if;
  return query select * from memdb.catalog c where (c.kind, c.name) = (of_kind, of_name);
end $$;

CREATE FUNCTION memdb.lock_key(kind text, name text) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN hashtextextended(((('memdb/'::text || kind) || '/'::text) || name), (0)::bigint);

CREATE FUNCTION memdb.mark_graph(collection bigint) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
declare
  -- With the time, because a restore into another cluster would meet the same transaction ids again.
  me constant text := pg_current_xact_id() || ' ' || extract(epoch from now());
begin
  -- Once in a transaction: each further version of the row would slow the next lookup.
  if not exists (select from memdb.graphs where (collection_id, changed_by) = (collection, me)) then
    insert into memdb.graphs values (collection, me) on conflict (collection_id) do update set changed_by = me;
  end if;
end $$;

CREATE FUNCTION memdb.metadata_changed() RETURNS trigger
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_nestloop TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.nearest(collection bigint, vector_set bigint, numbers real[], most integer, effort integer) RETURNS TABLE(entry_id bigint, score double precision)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET max_parallel_workers_per_gather TO '0'
    SET "hnsw.ef_search" TO '100'
    SET "hnsw.iterative_scan" TO 'off'
    AS $_$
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
end $_$;

CREATE FUNCTION memdb.needs_index(v memdb.vector_sets, from_rows integer) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$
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
end $$;

CREATE FUNCTION memdb.neighbours(collection bigint, node bigint, down boolean) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
begin
  if down then
    return array(select * from memdb.children_of(collection, node));
  end if;
  return array(select * from memdb.parents_of(collection, node));
end $$;

CREATE FUNCTION memdb.node_fields(collection bigint, node bigint) RETURNS TABLE(instruction text, content text, example json, expected_type text, value double precision, visits bigint, status text)
    LANGUAGE sql STABLE
    AS $$
  select instruction, content, example, expected_type, value, visits,
    case when status = 'open' and statement_timestamp() < (
      select leased_until from memdb.frontier where (collection_id, entry_id) = (collection, node))
    then 'claimed' else status end
  from memdb.nodes where (collection_id, entry_id) = (collection, node) offset 0
$$;

CREATE FUNCTION memdb.node_ids(collection bigint, keys text[]) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
begin
  return array(
    select (select id from memdb.entries e where e.collection_id = collection
            and e.key between wanted and wanted order by e.key limit 1)
    from unnest(keys) wanted);
end $$;

CREATE FUNCTION memdb.nodes_removed() RETURNS trigger
    LANGUAGE plpgsql
    SET jit TO 'off'
    AS $$
declare
  part record;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.edges;
    return null;
  end if;
  for part in select collection_id, array_agg(entry_id) ids from old_rows group by 1 loop
    if exists (select from memdb.collections where id = part.collection_id) then
      perform memdb.unlink_nodes(part.collection_id, part.ids);
    end if;
  end loop;
  return null;
end $$;

CREATE FUNCTION memdb.path_hash(parent bigint, name text) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN hashtextextended((name COLLATE "C"), parent);

CREATE FUNCTION memdb.rounded(number numeric) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN (abs(number) < 0.000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001) THEN (0)::double precision ELSE (LEAST(GREATEST(number, '-1000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000'::numeric), '1000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000'::numeric))::double precision END;

CREATE FUNCTION memdb.numbers_in(ids bigint[], documents jsonb[]) RETURNS TABLE(path bigint, value double precision, entry_id bigint)
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    BEGIN ATOMIC
 WITH RECURSIVE member(entry_id, path, value) AS (
          SELECT e.id,
             (0)::bigint AS int8,
             e.document
            FROM UNNEST(numbers_in.ids, numbers_in.documents) e(id, document)
         UNION ALL
          SELECT member_1.entry_id,
             memdb.path_hash(member_1.path, child.key) AS path_hash,
             child.value
            FROM member member_1,
             LATERAL jsonb_each(
                 CASE
                     WHEN (jsonb_typeof(member_1.value) = 'object'::text) THEN member_1.value
                     ELSE NULL::jsonb
                 END) child(key, value)
           WHERE (jsonb_typeof(child.value) = ANY (ARRAY['object'::text, 'number'::text]))
         )
  SELECT DISTINCT member.path,
     memdb.rounded((member.value)::numeric) AS rounded,
     member.entry_id
    FROM member
   WHERE (jsonb_typeof(member.value) = 'number'::text);
END;

CREATE FUNCTION memdb.owner_removed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  if tg_table_name = 'collections' then
    delete from memdb.postings where collection_id = old.id;
    delete from memdb.counts where collection_id = old.id;
  else
    delete from memdb.embeddings where (collection_id, set_id) = (old.collection_id, old.id);
  end if;
  return null;
end $$;

CREATE FUNCTION memdb.parents_of(collection bigint, node bigint) RETURNS SETOF bigint
    LANGUAGE sql STABLE
    AS $$
  select parent_id from memdb.edges where collection_id = collection and child_id between node and node
  order by child_id, parent_id
$$;

CREATE FUNCTION memdb.passages_hash(collection bigint, of_source text) RETURNS text
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  return (
    select encode(sha256(string_agg(
      memdb.text_hash(jsonb_build_array(e.key, e.text, e.metadata, p.text, p.page, p.heading)::text), '' order by e.key)), 'hex')
    from unnest(memdb.source_entries(collection, of_source)) wanted(id),
      lateral (select * from memdb.passages where (collection_id, entry_id) = (collection, wanted.id) offset 0) p,
      lateral (select * from memdb.entries where (collection_id, id) = (collection, wanted.id) offset 0) e);
end $$;

CREATE FUNCTION memdb.passages_left() RETURNS trigger
    LANGUAGE plpgsql
    SET jit TO 'off'
    AS $$
declare
  part record;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.documents;
  else
    for part in
      select collection_id, array_agg(distinct source) sources from old_rows
      where collection_id in (select id from memdb.collections) group by 1
    loop
      perform memdb.forget_documents(part.collection_id, part.sources);
    end loop;
  end if;
  return null;
end $$;

CREATE FUNCTION memdb.passing(collection bigint, query text, arguments jsonb, ids bigint[] DEFAULT NULL::bigint[], favour memdb.query DEFAULT NULL::memdb.query) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_sort TO 'on'
    SET jit TO 'off'
    SET max_parallel_workers_per_gather TO '0'
    AS $_$
declare
  tests tsquery[];
  ordering text;
  passed bigint[];
begin
  if cardinality(favour.terms) <= 48 then
    select array_agg(array_to_tsvector(array[term])::text::tsquery order by n),
      'order by ' || string_agg(format(
        'case when lexemes @@ $4[%1$s] then %2$L / (1 + (0.3 + $5 * length) / memdb.rough_count(lexemes, $4[%1$s])) else 0 end',
        n, weight), ' + ' order by n) || ' desc, id'
    into tests, ordering
    from unnest(favour.terms, favour.weights) with ordinality q(term, weight, n);
  end if;
  execute format('select array(select id from (%s) e %s)', query, ordering)
  into passed using arguments, collection, ids, tests, 0.9 / favour.mean_length;
  return passed;
end $_$;

CREATE FUNCTION memdb.prune(collection bigint, node bigint) RETURNS integer
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  below bigint[];
  shared bigint[];
  doomed bigint[];
begin
  perform memdb.mark_graph(collection);
  below := memdb.reach(collection, array[node], true);
  shared := array(
    select id from unnest(below[2:]) id, unnest(memdb.neighbours(collection, id, false)) parent
    where parent not in (select unnest(below)));
  doomed := array(select unnest(below) except select unnest(memdb.reach(collection, shared, true)));
  delete from memdb.entries where collection_id = collection and id = any (doomed);
  return cardinality(doomed);
end $$;

CREATE FUNCTION memdb.reach(collection bigint, starts bigint[], down boolean, most bigint DEFAULT NULL::bigint) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
begin
  return array(
    with recursive reached(id) as (
      select unnest(starts)
      union
      select step.id from reached, lateral (
        select * from memdb.children_of(collection, reached.id) where down
        union all
        select * from memdb.parents_of(collection, reached.id) where not down offset 0) step(id))
    select id from reached limit most);
end $$;

CREATE FUNCTION memdb.read_nodes(collection bigint, ids bigint[]) RETURNS TABLE(key text, body text, metadata text, created_at timestamp without time zone, instruction text, content text, example text, expected_type text, value double precision, visits bigint, status text, id bigint, place bigint)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
begin
  return query
  select e.key, null::text, e.metadata::text, e.created_at at time zone 'UTC',
    k.instruction, k.content, k.example::text, k.expected_type,
    k.value, k.visits, k.status, e.id, wanted.place
  from unnest(ids) with ordinality wanted(id, place),
    lateral (select * from memdb.entries e where e.collection_id = collection and e.id between wanted.id and wanted.id
             order by e.id limit 1) e,
    memdb.node_fields(collection, e.id) k;
end $$;

CREATE FUNCTION memdb.records_removed() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
  part record;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.entries where collection_id = any (array(select id from memdb.collections where kind = tg_argv[0]));
  else
    for part in select collection_id, array_agg(entry_id) ids from old_rows group by 1 loop
      delete from memdb.entries where collection_id = part.collection_id and id = any (part.ids);
    end loop;
  end if;
  return null;
end $$;

CREATE FUNCTION memdb.rough_count(lexemes tsvector, term tsquery) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (((1)::double precision / ((1.644934)::double precision * ((1)::double precision - ((10)::double precision * (ts_rank(lexemes, term))::double precision)))) - (0.5)::double precision);

CREATE FUNCTION memdb.same_vector(a public.halfvec, b public.halfvec) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (a OPERATOR(public.=) b);

CREATE FUNCTION memdb.saturation(tf double precision, length double precision, mean_length double precision) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (tf / ((tf + (0.3)::double precision) + (((0.9)::double precision * length) / mean_length)));

CREATE FUNCTION memdb.searched_field_edited() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
declare
  fields constant jsonb := to_jsonb(new);
  stale record;
begin
  for stale in
    select joined from memdb.entries e, lateral (
      select coalesce(string_agg(nullif(coalesce(fields ->> name, e.key), ''), E'\n' order by n), '') joined
      from unnest(tg_argv) with ordinality searched(name, n)) due
    where (e.collection_id, e.id) = (new.collection_id, new.entry_id) and e.text <> joined collate "default"
  loop
    update memdb.entries set text = stale.joined where (collection_id, id) = (new.collection_id, new.entry_id);
  end loop;
  return null;
end $$;

CREATE FUNCTION memdb.set_lease(collection bigint, key text, claim uuid, lease double precision) RETURNS bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
  node bigint := (memdb.node_ids(collection, array[key]))[1];
begin
  update memdb.frontier
  set token = case when lease is not null then token end, leased_until = clock_timestamp() + lease * interval '1 second'
  where (collection_id, entry_id, token) = (collection, node, claim) returning entry_id into node;
  return node;
end $$;

CREATE FUNCTION memdb.shortest_path(collection bigint, source bigint, target bigint) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  most bigint := 1;
  reached bigint[];
  toward_target jsonb;
  path bigint[] := array[source];
begin
  loop
    most := most * 4;
    reached := memdb.reach(collection, array[target], false, most);
    exit when source = any (reached);
    if cardinality(reached) < most then
      return '{}';
    end if;
  end loop;
  -- A node's child that was reached first is one step nearer to the target.
  select jsonb_object_agg(parent, place) into toward_target from (
    select parent, min(place) place
    from unnest(reached[:array_position(reached, source) - 1]) with ordinality r(id, place),
      lateral (select * from memdb.parents_of(collection, r.id) offset 0) p(parent)
    group by parent) nearest;
  while source <> target loop
    source := reached[(toward_target -> source::text)::int];
    path := array_append(path, source);
  end loop;
  return path;
end $$;

CREATE FUNCTION memdb.size_up_filter(collection bigint, every text, among text, arguments jsonb, favour memdb.query) RETURNS memdb.filter
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  -- With fewer of the sample passing than this, scoring all that pass is quicker than searching and discarding.
  few constant int := 5;
  -- The first costs share * entries, and the second 1 / share, so they meet at a share of 1 / sqrt(entries).
  sample_size constant int := (
    select greatest(100, sqrt(greatest(0, sum(entries))::float8 / 10)) from memdb.counts
    where collection_id = collection and lexeme = '');
  sample constant bigint[] := array(
    select id from memdb.entries where collection_id = collection order by text_hash limit sample_size);
  passed constant bigint[] := memdb.passing(collection, among, arguments, sample);
begin
  return (every, among, arguments, cardinality(passed)::float8 / sample_size,
    case when cardinality(sample) < sample_size then passed
         when cardinality(passed) < few then memdb.passing(collection, every, arguments, favour => favour) end
  )::memdb.filter;
end $$;

CREATE FUNCTION memdb.source_entries(collection bigint, of_source text) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  return array(
    select entry_id from (select entry_id, source from memdb.passages
                          where collection_id = collection and left(source, 200) = left(of_source, 200) offset 0) p
    where source = of_source);
end $$;

CREATE FUNCTION memdb.store_vectors(collection bigint, vector_set bigint, ids bigint[], hashes bytea[], numbers real[], deferred boolean) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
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
end $_$;

CREATE FUNCTION memdb.text_edited() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  if (new.collection_id, new.id) <> (old.collection_id, old.id) then
    raise exception 'An entry cannot move to another id or collection. Add it there, and delete it here.';
  end if;
  new.text_hash := memdb.text_hash(new.text);
  new.lexemes := memdb.analyze((select language::regconfig from memdb.collections where id = new.collection_id), new.text);
  new.length := memdb.token_count(new.lexemes);
  return new;
end $$;

CREATE FUNCTION memdb.text_hash(body text) RETURNS bytea
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN substr(sha256(convert_to(body, 'UTF8'::name)), 1, 16);

CREATE FUNCTION memdb.token_count(lexemes tsvector) RETURNS smallint
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
begin
  return (select least(coalesce(sum(cardinality(positions)), 0), 32767) from unnest(lexemes));
end $$;

CREATE FUNCTION memdb.unembedded_entries(collection bigint, vector_set bigint, most integer) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_nestloop TO 'off'
    SET jit TO 'off'
    AS $_$
declare
  stored memdb.vector_sets;
  ids bigint[] := '{}';
begin
  select * into stored from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if found then
    execute format($sql$
      select array(select id from (
        select id, text from memdb.entries e where collection_id = $1
        and not exists (select from (%s) v where (v.entry_id, v.text_hash) = (e.id, e.text_hash)) offset 0) e
      where text ~ '[^ \t\r\n]' limit $2)$sql$, memdb.vectors_query(stored))
    into ids using collection, most;
  end if;
  return ids;
end $_$;

CREATE FUNCTION memdb.unlink(collection bigint, parent bigint, child bigint) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  perform memdb.mark_graph(collection);
  delete from memdb.edges where (collection_id, parent_id, child_id) = (collection, parent, child);
end $$;

CREATE FUNCTION memdb.unlink_nodes(collection bigint, ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET enable_indexscan TO 'on'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  touching constant tid[] := array(
    select edge.ctid from unnest(ids) id, lateral (
      (select ctid from memdb.edges where collection_id = collection and parent_id between id and id
       order by parent_id, child_id)
      union all
      (select ctid from memdb.edges where collection_id = collection and child_id between id and id
       order by child_id, parent_id) offset 0) edge);
begin
  perform memdb.mark_graph(collection);
  -- Until this function returns. It leaves the planner only the rows' addresses to go by.
  perform set_config('enable_indexscan', 'off', true);
  delete from memdb.edges where collection_id = collection and ctid = any (touching);
end $$;

CREATE FUNCTION memdb.vector_hits(collection bigint, vector_set bigint, numbers real[], wanted integer, effort integer, filter memdb.filter) RETURNS TABLE(entry_id bigint, score double precision)
    LANGUAGE plpgsql STABLE
    SET jit TO 'off'
    AS $$
declare
  ids bigint[] := filter.ids;
  reach int;
  near bigint[];
begin
  if filter.every is null then
    return query select distinct * from memdb.nearest(collection, vector_set, numbers, wanted, effort) n
    order by n.score desc fetch first (wanted) rows with ties;
    return;
  end if;
  if ids is null then
    reach := ceil((1.3 * wanted + 10) / filter.share);
  end if;
  while ids is null loop
    if reach > 5000 then  -- from here, scoring all that pass is quicker than walking the graph
      ids := memdb.passing(collection, filter.every, filter.arguments);
    else
      near := array(
        select n.entry_id
        from (select distinct * from memdb.nearest(collection, vector_set, numbers, reach, greatest(160, reach + 40))) n
        order by n.score desc fetch first (reach) rows with ties);
      ids := memdb.passing(collection, filter.among, filter.arguments, near);
      if cardinality(ids) < wanted and cardinality(near) >= reach then
        ids := null;
        reach := reach * 4;
      end if;
    end if;
  end loop;
  return query select * from memdb.vector_scores(collection, vector_set, numbers, ids) s
  order by s.score desc fetch first (wanted) rows with ties;
end $$;

CREATE FUNCTION memdb.vector_scores(collection bigint, vector_set bigint, numbers real[], ids bigint[]) RETURNS TABLE(entry_id bigint, score double precision)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET max_parallel_workers_per_gather TO '0'
    AS $_$
declare
  query constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  own constant text := (select table_name from memdb.vector_sets where (collection_id, id) = (collection, vector_set));
begin
  return query select e.entry_id, 1 - memdb.distance(e.embedding, query) from memdb.embeddings e
  where (e.collection_id, e.set_id) = (collection, vector_set) and e.entry_id = any (ids);
  if own is not null then
    -- The subquery spares the planner an estimate for each id.
    return query execute format('select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I
      where entry_id = any ((select $2)::bigint[])', own) using query, ids;
  end if;
end $_$;

CREATE FUNCTION memdb.vectors_of_texts(collection bigint, vector_set bigint, hashes bytea[]) RETURNS TABLE(text_hash bytea, numbers real[])
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
declare
  stored memdb.vector_sets;
begin
  select * into stored from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if not found then
    return;
  end if;
  return query execute format($sql$
    select given.hash, v.embedding::real[] from unnest($2) given(hash),
      lateral (select id from memdb.entries where (collection_id, text_hash) = ($1, given.hash) limit 1) e,
      lateral (select embedding from (%s) v where v.entry_id = e.id and v.text_hash = given.hash limit 1) v$sql$,
    memdb.vectors_query(stored))
  using collection, hashes;
end $_$;

CREATE FUNCTION memdb.vectors_query(v memdb.vector_sets) RETURNS text
    LANGUAGE sql STABLE
    RETURN (format('select entry_id, text_hash, embedding from memdb.embeddings where (collection_id, set_id) = (%s, %s)'::text, (v).collection_id, (v).id) || CASE WHEN ((v).table_name IS NULL) THEN ''::text ELSE format(' union all select entry_id, text_hash, embedding from memdb.%I'::text, (v).table_name) END);

CREATE FUNCTION memdb.weigh_query(collection bigint, body text) RETURNS memdb.query
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  weighed memdb.query;
begin
  select array_agg(lexeme), array_agg(df), array_agg(weight), jsonb_object_agg(lexeme, weight), min(n),
    min(mean_length)
  into weighed
  from (select t.lexeme, df, cardinality(positions) * ln(1 + (n - df + 0.5) / (df + 0.5::float8)) weight, n, mean_length
        from (select sum(entries)::float8 n, sum(tokens)::float8 / nullif(sum(entries), 0)::float8 mean_length
              from memdb.counts where collection_id = collection and lexeme = '') whole,
          unnest(memdb.analyze((select language::regconfig from memdb.collections where id = collection), body)) t,
          lateral (select sum(entries)::bigint df from memdb.counts c
                   where c.collection_id = collection and c.lexeme = t.lexeme collate "C") c
        where df > 0 order by df, t.lexeme collate "C") terms;
  return weighed;
end $$;

CREATE FUNCTION memdb_report.search(kind text, collection text, query text, k bigint DEFAULT 5) RETURNS TABLE(key text, text text, score double precision)
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET jit TO 'off'
    AS $$
declare
  kinds constant text[] := '{texts,experiences,skills,search_space,knowledge}';
  searched constant bigint := (select c.id from memdb.collections c where (c.kind, c.name) = (search.kind, collection));
  weighed memdb.query;
begin
  if kind is null or kind <> all (kinds) then
    raise invalid_parameter_value using
      message = format('Unknown kind %L. The kinds are: %s.', left(kind, 100), array_to_string(kinds, ', '));
  end if;
  if k is null or k not between 1 and 10000 then
    raise invalid_parameter_value using message = 'k is out of range: the limits are 1 and 10,000.';
  end if;
  -- As in the library, a collection that has had no write yet is an empty one.
  if searched is null or query is null then
    return;
  end if;
  weighed := memdb.weigh_query(searched, left(query, 32000));
  return query
  select hit.key, (select e.text from memdb.entries e where (e.collection_id, e.id) = (searched, hit.entry_id)), hit.score
  from (select s.entry_id, s.key, s.score
        from memdb.keyword_scores(searched, weighed,
                                  memdb.keyword_candidates(searched, weighed, k::int, null::memdb.filter)) s
        where s.score > 0 order by s.score desc, s.key collate "C" limit k) hit
  order by hit.score desc, hit.key collate "C";
end $$;

COMMENT ON FUNCTION memdb_report.search(kind text, collection text, query text, k bigint) IS 'The k best records of a collection by BM25, best first: the same hits and scores as search(mode="keyword").';

CREATE TABLE memdb.alembic_version (
    version_num character varying(32) NOT NULL
);

CREATE SEQUENCE memdb.collections_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE memdb.collections_id_seq OWNED BY memdb.collections.id;

CREATE TABLE memdb.compatibility (
    oldest_revision text NOT NULL
);

CREATE TABLE memdb.documents (
    collection_id bigint NOT NULL,
    source_hash bytea NOT NULL,
    source text NOT NULL,
    content_hash text NOT NULL,
    metadata jsonb NOT NULL,
    is_file boolean NOT NULL,
    root text,
    encoding text,
    embedder text,
    pages_without_text integer[] NOT NULL,
    passages_hash text,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY memdb.documents ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.documents ALTER COLUMN source_hash SET STATISTICS 0;
ALTER TABLE ONLY memdb.documents ALTER COLUMN source SET STATISTICS 0;
ALTER TABLE ONLY memdb.documents ALTER COLUMN content_hash SET STATISTICS 0;
ALTER TABLE ONLY memdb.documents ALTER COLUMN metadata SET STATISTICS 0;
ALTER TABLE ONLY memdb.documents ALTER COLUMN passages_hash SET STATISTICS 0;

CREATE TABLE memdb.edges (
    collection_id bigint NOT NULL,
    parent_id bigint NOT NULL,
    child_id bigint NOT NULL
);
ALTER TABLE ONLY memdb.edges ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.edges ALTER COLUMN parent_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.edges ALTER COLUMN child_id SET STATISTICS 0;

CREATE TABLE memdb.embeddings (
    collection_id bigint NOT NULL,
    set_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    text_hash bytea NOT NULL,
    embedding public.halfvec NOT NULL
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY memdb.embeddings ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.embeddings ALTER COLUMN set_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.embeddings ALTER COLUMN entry_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.embeddings ALTER COLUMN text_hash SET STATISTICS 0;
ALTER TABLE ONLY memdb.embeddings ALTER COLUMN embedding SET STATISTICS 0;

CREATE TABLE memdb.entries (
    collection_id bigint NOT NULL,
    id bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    length smallint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    text_hash bytea NOT NULL,
    metadata jsonb NOT NULL,
    lexemes tsvector NOT NULL,
    text text NOT NULL
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY memdb.entries ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.entries ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY memdb.entries ALTER COLUMN text_hash SET STATISTICS 0;
ALTER TABLE ONLY memdb.entries ALTER COLUMN metadata SET STATISTICS 0;
ALTER TABLE ONLY memdb.entries ALTER COLUMN lexemes SET STATISTICS 0;
ALTER TABLE ONLY memdb.entries ALTER COLUMN text SET STATISTICS 0;

CREATE SEQUENCE memdb.entries_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE memdb.entries_id_seq OWNED BY memdb.entries.id;

CREATE TABLE memdb.experiences (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    resp text NOT NULL,
    tag text NOT NULL,
    exp_type text NOT NULL,
    entry_type text NOT NULL,
    has_metric boolean NOT NULL,
    time_cost double precision,
    money_cost double precision,
    score bigint,
    score_reason text,
    traj json,
    "timestamp" double precision
);
ALTER TABLE ONLY memdb.experiences ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.experiences ALTER COLUMN resp SET STATISTICS 0;
ALTER TABLE ONLY memdb.experiences ALTER COLUMN tag SET STATISTICS 0;
ALTER TABLE ONLY memdb.experiences ALTER COLUMN score_reason SET STATISTICS 0;

CREATE TABLE memdb.frontier (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    value double precision NOT NULL,
    token uuid,
    leased_until timestamp with time zone
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_index_cleanup='on', vacuum_truncate=off);
ALTER TABLE ONLY memdb.frontier ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.frontier ALTER COLUMN entry_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.frontier ALTER COLUMN value SET STATISTICS 0;
ALTER TABLE ONLY memdb.frontier ALTER COLUMN token SET STATISTICS 0;
ALTER TABLE ONLY memdb.frontier ALTER COLUMN leased_until SET STATISTICS 0;

CREATE TABLE memdb.graphs (
    collection_id bigint NOT NULL,
    changed_by text NOT NULL
);

CREATE TABLE memdb.nodes (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    instruction text NOT NULL,
    content text NOT NULL,
    example json,
    expected_type text NOT NULL,
    value double precision NOT NULL,
    visits bigint NOT NULL,
    status text NOT NULL
)
WITH (fillfactor='80');
ALTER TABLE ONLY memdb.nodes ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.nodes ALTER COLUMN instruction SET STATISTICS 0;
ALTER TABLE ONLY memdb.nodes ALTER COLUMN content SET STATISTICS 0;
ALTER TABLE ONLY memdb.nodes ALTER COLUMN expected_type SET STATISTICS 0;
ALTER TABLE ONLY memdb.nodes ALTER COLUMN status SET STATISTICS 0;

CREATE TABLE memdb.numbers (
    collection_id bigint NOT NULL,
    path bigint NOT NULL,
    entry_id bigint NOT NULL,
    value double precision NOT NULL
);
ALTER TABLE ONLY memdb.numbers ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.numbers ALTER COLUMN path SET STATISTICS 0;
ALTER TABLE ONLY memdb.numbers ALTER COLUMN entry_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.numbers ALTER COLUMN value SET STATISTICS 0;

CREATE TABLE memdb.passages (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    text text NOT NULL,
    source text NOT NULL,
    page bigint,
    heading text NOT NULL
);
ALTER TABLE ONLY memdb.passages ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.passages ALTER COLUMN text SET STATISTICS 0;
ALTER TABLE ONLY memdb.passages ALTER COLUMN source SET STATISTICS 0;
ALTER TABLE ONLY memdb.passages ALTER COLUMN heading SET STATISTICS 0;

CREATE TABLE memdb.postings (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    dilution smallint NOT NULL,
    tf smallint NOT NULL,
    length smallint NOT NULL,
    lexeme text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_insert_scale_factor='0.02', autovacuum_vacuum_scale_factor='0.05');
ALTER TABLE ONLY memdb.postings ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.postings ALTER COLUMN entry_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.postings ALTER COLUMN dilution SET STATISTICS 0;
ALTER TABLE ONLY memdb.postings ALTER COLUMN tf SET STATISTICS 0;
ALTER TABLE ONLY memdb.postings ALTER COLUMN length SET STATISTICS 0;
ALTER TABLE ONLY memdb.postings ALTER COLUMN lexeme SET STATISTICS 0;

CREATE TABLE memdb.skills (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    "desc" text NOT NULL,
    parameters json,
    entrypoint text
);
ALTER TABLE ONLY memdb.skills ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.skills ALTER COLUMN "desc" SET STATISTICS 0;
ALTER TABLE ONLY memdb.skills ALTER COLUMN entrypoint SET STATISTICS 0;

CREATE SEQUENCE memdb.vector_sets_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE memdb.vector_sets_id_seq OWNED BY memdb.vector_sets.id;

CREATE TABLE memdb.vectors_3 (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    text_hash bytea NOT NULL,
    embedding public.halfvec(16) NOT NULL
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY memdb.vectors_3 ALTER COLUMN embedding SET STATISTICS 0;

CREATE VIEW memdb_report.collections AS
 SELECT name AS collection,
    kind,
    entries AS count,
    language,
    embedder,
    dimensions,
    ( SELECT min(entries.created_at) AS min
           FROM memdb.entries
          WHERE (entries.collection_id = c.id)) AS oldest_at,
    ( SELECT max(entries.created_at) AS max
           FROM memdb.entries
          WHERE (entries.collection_id = c.id)) AS newest_at
   FROM memdb.catalog c;

COMMENT ON VIEW memdb_report.collections IS 'One row for each collection, empty ones included.';

COMMENT ON COLUMN memdb_report.collections.collection IS 'The name. It is unique within a kind.';

COMMENT ON COLUMN memdb_report.collections.kind IS 'texts, experiences, skills, search_space or knowledge.';

COMMENT ON COLUMN memdb_report.collections.count IS 'The exact number of records.';

COMMENT ON COLUMN memdb_report.collections.language IS 'The text search configuration that keyword search uses.';

COMMENT ON COLUMN memdb_report.collections.embedder IS 'The name of the embedder. NULL if the collection is keyword-only, or if the caller supplies its vectors.';

COMMENT ON COLUMN memdb_report.collections.dimensions IS 'The length of its vectors. NULL if it is keyword-only.';

COMMENT ON COLUMN memdb_report.collections.oldest_at IS 'The earliest creation time of a record. NULL if it is empty.';

COMMENT ON COLUMN memdb_report.collections.newest_at IS 'The latest creation time of a record. NULL if it is empty.';

CREATE VIEW memdb_report.documents AS
 SELECT c.name AS collection,
    s.source,
    s.passages,
    s.characters,
    s.last_page,
    s.pages_without_text,
    s.is_file,
    s.content_hash,
    s.metadata,
    s.created_at,
    s.updated_at
   FROM memdb.collections c,
    LATERAL ( SELECT source,
            COALESCE(p.passages, (0)::bigint) AS passages,
            COALESCE(p.characters, (0)::bigint) AS characters,
            p.last_page,
            cardinality(d.pages_without_text) AS pages_without_text,
            d.is_file,
            d.content_hash,
            d.metadata,
            COALESCE(d.created_at, p.created_at) AS created_at,
            d.updated_at
           FROM (( SELECT documents.collection_id,
                    documents.source_hash,
                    documents.source,
                    documents.content_hash,
                    documents.metadata,
                    documents.is_file,
                    documents.root,
                    documents.encoding,
                    documents.embedder,
                    documents.pages_without_text,
                    documents.passages_hash,
                    documents.created_at,
                    documents.updated_at
                   FROM memdb.documents
                  WHERE (documents.collection_id = c.id)) d
             FULL JOIN ( SELECT p_1.source,
                    count(*) AS passages,
                    sum(length(p_1.text)) AS characters,
                    max(p_1.page) AS last_page,
                    min(e.created_at) AS created_at
                   FROM (memdb.passages p_1
                     JOIN memdb.entries e ON (((e.collection_id = p_1.collection_id) AND (e.id = p_1.entry_id))))
                  WHERE (p_1.collection_id = c.id)
                  GROUP BY p_1.source) p USING (source))) s
  WHERE (c.kind = 'knowledge'::text);

COMMENT ON VIEW memdb_report.documents IS 'One row for each source in a knowledge base.';

COMMENT ON COLUMN memdb_report.documents.collection IS 'The name of the knowledge base.';

COMMENT ON COLUMN memdb_report.documents.source IS 'The path or name. It is unique within a knowledge base.';

COMMENT ON COLUMN memdb_report.documents.passages IS 'How many passages it has.';

COMMENT ON COLUMN memdb_report.documents.characters IS 'The length of its passages in all.';

COMMENT ON COLUMN memdb_report.documents.last_page IS 'The highest page number of a passage. NULL if it has no pages.';

COMMENT ON COLUMN memdb_report.documents.pages_without_text IS 'How many pages gave no text, as scanned ones do. NULL if its passages were added directly.';

COMMENT ON COLUMN memdb_report.documents.is_file IS 'True if it was read from a file, false if given as text. NULL if its passages were added directly.';

COMMENT ON COLUMN memdb_report.documents.content_hash IS 'A hash of what was read, equal for equal contents. NULL if its passages were added directly.';

COMMENT ON COLUMN memdb_report.documents.metadata IS 'The metadata that it was ingested with, a JSON object. NULL if its passages were added directly.';

COMMENT ON COLUMN memdb_report.documents.created_at IS 'When it was first ingested, or else its oldest passage was created.';

COMMENT ON COLUMN memdb_report.documents.updated_at IS 'When its present version was ingested. NULL if its passages were added directly.';

CREATE VIEW memdb_report.edges AS
 SELECT c.name AS collection,
    parent.key AS parent,
    child.key AS child
   FROM (((memdb.collections c
     JOIN memdb.edges edge ON ((edge.collection_id = c.id)))
     JOIN memdb.entries parent ON (((parent.collection_id = edge.collection_id) AND (parent.id = edge.parent_id))))
     JOIN memdb.entries child ON (((child.collection_id = edge.collection_id) AND (child.id = edge.child_id))))
  WHERE (c.kind = 'search_space'::text);

COMMENT ON VIEW memdb_report.edges IS 'One row for each link in a search space. Links form no cycle.';

COMMENT ON COLUMN memdb_report.edges.collection IS 'The name of the search space.';

COMMENT ON COLUMN memdb_report.edges.parent IS 'The key of the parent node.';

COMMENT ON COLUMN memdb_report.edges.child IS 'The key of the child node.';

CREATE VIEW memdb_report.experiences AS
 SELECT c.name AS collection,
    e.key,
    e.text AS req,
    x.resp,
    x.tag,
    x.exp_type,
    x.entry_type,
    x.score,
    NULLIF(x.score_reason, ''::text) AS score_reason,
    x.time_cost,
    x.money_cost,
    NULLIF((x.traj ->> 'plan'::text), ''::text) AS plan,
    NULLIF((x.traj ->> 'action'::text), ''::text) AS action,
    NULLIF((x.traj ->> 'observation'::text), ''::text) AS observation,
    ((x.traj ->> 'reward'::text))::numeric AS reward,
    e.metadata,
    e.created_at,
    ((e.created_at AT TIME ZONE 'UTC'::text))::date AS day
   FROM ((memdb.collections c
     JOIN memdb.experiences x ON ((x.collection_id = c.id)))
     JOIN memdb.entries e ON (((e.collection_id = x.collection_id) AND (e.id = x.entry_id))))
  WHERE (c.kind = 'experiences'::text);

COMMENT ON VIEW memdb_report.experiences IS 'One row for each experience.';

COMMENT ON COLUMN memdb_report.experiences.collection IS 'The name of the collection.';

COMMENT ON COLUMN memdb_report.experiences.key IS 'The uuid, as text. It is unique within a collection.';

COMMENT ON COLUMN memdb_report.experiences.req IS 'The request, which is the searched text.';

COMMENT ON COLUMN memdb_report.experiences.resp IS 'The answer.';

COMMENT ON COLUMN memdb_report.experiences.tag IS 'The tag. It is never NULL, so that it joins: no tag is the empty string.';

COMMENT ON COLUMN memdb_report.experiences.exp_type IS 'success, failure or insight.';

COMMENT ON COLUMN memdb_report.experiences.entry_type IS 'Automatic or Manual.';

COMMENT ON COLUMN memdb_report.experiences.score IS 'The score, by convention from 1 to 10. NULL if it was not scored.';

COMMENT ON COLUMN memdb_report.experiences.score_reason IS 'Why it got that score. NULL if no reason was given.';

COMMENT ON COLUMN memdb_report.experiences.time_cost IS 'Milliseconds that the answer took. NULL if not recorded.';

COMMENT ON COLUMN memdb_report.experiences.money_cost IS 'US dollars that the answer cost. NULL if not recorded.';

COMMENT ON COLUMN memdb_report.experiences.plan IS 'The plan of its trajectory. NULL if not recorded.';

COMMENT ON COLUMN memdb_report.experiences.action IS 'The action of its trajectory. NULL if not recorded.';

COMMENT ON COLUMN memdb_report.experiences.observation IS 'The observation of its trajectory. NULL if not recorded.';

COMMENT ON COLUMN memdb_report.experiences.reward IS 'The reward of its trajectory. NULL if it has no trajectory.';

COMMENT ON COLUMN memdb_report.experiences.metadata IS 'The metadata, a JSON object.';

COMMENT ON COLUMN memdb_report.experiences.created_at IS 'The time given with it, or else when it was first added.';

COMMENT ON COLUMN memdb_report.experiences.day IS 'The date of created_at in UTC, whatever the time zone of the session.';

CREATE VIEW memdb_report.experience_stats AS
 SELECT collection,
    tag,
    day,
    count(*) AS count,
    count(*) FILTER (WHERE (exp_type = 'success'::text)) AS successes,
    count(*) FILTER (WHERE (exp_type = 'failure'::text)) AS failures,
    count(*) FILTER (WHERE (exp_type = 'insight'::text)) AS insights,
    (avg(((exp_type = 'success'::text))::integer) FILTER (WHERE (exp_type <> 'insight'::text)))::double precision AS success_rate,
    count(score) AS scored,
    (avg(score))::double precision AS mean_score,
    count(time_cost) AS timed,
    (avg((time_cost)::numeric))::double precision AS mean_time_cost,
    (sum((time_cost)::numeric))::double precision AS total_time_cost,
    count(money_cost) AS priced,
    (avg((money_cost)::numeric))::double precision AS mean_money_cost,
    (sum((money_cost)::numeric))::double precision AS total_money_cost
   FROM memdb_report.experiences
  GROUP BY collection, tag, day;

COMMENT ON VIEW memdb_report.experience_stats IS 'One row for each collection, tag and day that has experiences. To combine rows, weigh each mean by its own count.';

COMMENT ON COLUMN memdb_report.experience_stats.collection IS 'The name of the collection.';

COMMENT ON COLUMN memdb_report.experience_stats.tag IS 'The tag. No tag is the empty string.';

COMMENT ON COLUMN memdb_report.experience_stats.day IS 'The date of creation, in UTC.';

COMMENT ON COLUMN memdb_report.experience_stats.count IS 'The number of experiences: successes, failures and insights.';

COMMENT ON COLUMN memdb_report.experience_stats.successes IS 'How many are of type success.';

COMMENT ON COLUMN memdb_report.experience_stats.failures IS 'How many are of type failure.';

COMMENT ON COLUMN memdb_report.experience_stats.insights IS 'How many are of type insight.';

COMMENT ON COLUMN memdb_report.experience_stats.success_rate IS 'successes / (successes + failures), from 0 to 1. An insight is no attempt: NULL if there are only insights.';

COMMENT ON COLUMN memdb_report.experience_stats.scored IS 'How many have a score.';

COMMENT ON COLUMN memdb_report.experience_stats.mean_score IS 'The mean over those that have a score. NULL if none has.';

COMMENT ON COLUMN memdb_report.experience_stats.timed IS 'How many have a time cost.';

COMMENT ON COLUMN memdb_report.experience_stats.mean_time_cost IS 'Mean milliseconds over those that have a time cost. NULL if none has.';

COMMENT ON COLUMN memdb_report.experience_stats.total_time_cost IS 'Milliseconds in all. NULL if none has a time cost.';

COMMENT ON COLUMN memdb_report.experience_stats.priced IS 'How many have a money cost.';

COMMENT ON COLUMN memdb_report.experience_stats.mean_money_cost IS 'Mean US dollars over those that have a money cost. NULL if none has.';

COMMENT ON COLUMN memdb_report.experience_stats.total_money_cost IS 'US dollars in all. NULL if none has a money cost.';

CREATE VIEW memdb_report.nodes AS
 SELECT c.name AS collection,
    e.key,
    n.instruction,
    n.content,
    (n.example)::jsonb AS example,
    n.expected_type,
    n.value,
    n.visits,
        CASE
            WHEN (n.visits > 0) THEN (n.value / (n.visits)::double precision)
            ELSE NULL::double precision
        END AS mean_value,
        CASE
            WHEN (f.leased_until > statement_timestamp()) THEN 'claimed'::text
            ELSE n.status
        END AS status,
    e.metadata,
    e.created_at
   FROM (((memdb.collections c
     JOIN memdb.nodes n ON ((n.collection_id = c.id)))
     JOIN memdb.entries e ON (((e.collection_id = n.collection_id) AND (e.id = n.entry_id))))
     LEFT JOIN memdb.frontier f ON (((f.collection_id = n.collection_id) AND (f.entry_id = n.entry_id))))
  WHERE (c.kind = 'search_space'::text);

COMMENT ON VIEW memdb_report.nodes IS 'One row for each node of a search space.';

COMMENT ON COLUMN memdb_report.nodes.collection IS 'The name of the search space.';

COMMENT ON COLUMN memdb_report.nodes.key IS 'The key. It is unique within a search space.';

COMMENT ON COLUMN memdb_report.nodes.instruction IS 'The instruction, which is searched.';

COMMENT ON COLUMN memdb_report.nodes.content IS 'The content, which is searched.';

COMMENT ON COLUMN memdb_report.nodes.example IS 'The example, any JSON value. NULL if not recorded.';

COMMENT ON COLUMN memdb_report.nodes.expected_type IS 'The name of the expected type.';

COMMENT ON COLUMN memdb_report.nodes.value IS 'The value that it was added with, plus all rewards since.';

COMMENT ON COLUMN memdb_report.nodes.visits IS 'How many rewards have reached it.';

COMMENT ON COLUMN memdb_report.nodes.mean_value IS 'value / visits. NULL if it was never visited.';

COMMENT ON COLUMN memdb_report.nodes.status IS 'open, claimed (while a lease runs), done, or a status of your own.';

COMMENT ON COLUMN memdb_report.nodes.metadata IS 'The metadata, a JSON object.';

COMMENT ON COLUMN memdb_report.nodes.created_at IS 'The time given with it, or else when it was first added.';

CREATE VIEW memdb_report.skills AS
 SELECT c.name AS collection,
    e.key AS name,
    s."desc" AS description,
    (s.parameters)::jsonb AS parameters,
    s.entrypoint,
    e.metadata,
    e.created_at,
    e.key
   FROM ((memdb.collections c
     JOIN memdb.skills s ON ((s.collection_id = c.id)))
     JOIN memdb.entries e ON (((e.collection_id = s.collection_id) AND (e.id = s.entry_id))))
  WHERE (c.kind = 'skills'::text);

COMMENT ON VIEW memdb_report.skills IS 'One row for each skill.';

COMMENT ON COLUMN memdb_report.skills.collection IS 'The name of the collection.';

COMMENT ON COLUMN memdb_report.skills.name IS 'The name of the skill. It is unique within a collection.';

COMMENT ON COLUMN memdb_report.skills.description IS 'What the skill does: the desc of the record.';

COMMENT ON COLUMN memdb_report.skills.parameters IS 'The JSON Schema of its parameters. NULL if not recorded.';

COMMENT ON COLUMN memdb_report.skills.entrypoint IS 'Where its code is. NULL if not recorded.';

COMMENT ON COLUMN memdb_report.skills.metadata IS 'The metadata, a JSON object.';

COMMENT ON COLUMN memdb_report.skills.created_at IS 'The time given with it, or else when it was first added.';

COMMENT ON COLUMN memdb_report.skills.key IS 'The same as name, to join with the results of memdb_report.search.';

ALTER TABLE ONLY memdb.collections ALTER COLUMN id SET DEFAULT nextval('memdb.collections_id_seq'::regclass);

ALTER TABLE ONLY memdb.entries ALTER COLUMN id SET DEFAULT nextval('memdb.entries_id_seq'::regclass);

ALTER TABLE ONLY memdb.vector_sets ALTER COLUMN id SET DEFAULT nextval('memdb.vector_sets_id_seq'::regclass);

INSERT INTO memdb.alembic_version VALUES
	('0004');

INSERT INTO memdb.collections VALUES
	(1, 'texts', 'notes', 'english', 1, '2026-12-26 07:30:03.611606+00'),
	(2, 'texts', 'indexed', 'english', 1, '2026-12-26 07:30:03.643017+00'),
	(3, 'texts', 'deutsch', 'german', 1, '2026-12-26 07:30:03.666461+00'),
	(5, 'texts', 'emptied', 'english', 1, '2026-12-26 07:30:03.678329+00'),
	(6, 'experiences', 'coder', 'english', 1, '2026-12-26 07:30:03.685455+00'),
	(7, 'skills', 'default', 'english', 1, '2026-12-26 07:30:03.694343+00'),
	(8, 'search_space', 'plan', 'english', 1, '2026-12-26 07:30:03.701368+00'),
	(9, 'knowledge', 'handbook', 'english', 1, '2026-12-26 07:30:03.77189+00');

INSERT INTO memdb.compatibility VALUES
	('0001');

INSERT INTO memdb.counts VALUES
	(1, 1, 0, '100'),
	(1, 1, 0, 'prime'),
	(1, 1, 0, 'valv'),
	(1, 1, 0, '水'),
	(1, 1, 0, '水泵'),
	(1, 1, 0, '泵'),
	(1, 3, 8, ''),
	(1, 1, 0, 'pump'),
	(1, 1, 0, 'slow'),
	(2, 12, 36, ''),
	(2, 1, 0, 'filter'),
	(2, 1, 0, 'motor'),
	(2, 3, 0, 'pipe'),
	(2, 4, 0, 'pump'),
	(2, 3, 0, 'slow'),
	(2, 3, 0, 'tank'),
	(2, 4, 0, 'valv'),
	(2, 1, 0, 'w0'),
	(2, 1, 0, 'w1'),
	(2, 1, 0, 'w10'),
	(2, 1, 0, 'w11'),
	(2, 1, 0, 'w2'),
	(2, 1, 0, 'w3'),
	(2, 1, 0, 'w4'),
	(2, 1, 0, 'w5'),
	(2, 1, 0, 'w6'),
	(2, 1, 0, 'w7'),
	(2, 1, 0, 'w8'),
	(2, 1, 0, 'w9'),
	(3, 1, 2, ''),
	(3, 1, 0, 'haus'),
	(3, 1, 0, 'see'),
	(6, 3, 7, ''),
	(6, 1, 0, 'mend'),
	(6, 1, 0, 'prime'),
	(6, 1, 0, 'pump'),
	(6, 2, 0, 'slow'),
	(6, 1, 0, 'tank'),
	(6, 1, 0, 'valv'),
	(7, 2, 8, ''),
	(7, 1, 0, 'close'),
	(7, 1, 0, 'prime'),
	(7, 1, 0, 'pump'),
	(7, 1, 0, 'slow'),
	(7, 1, 0, 'valv'),
	(8, 1, 0, 'prime'),
	(8, 1, 0, 'pump'),
	(8, 1, 0, 'held'),
	(8, 1, 0, 'laps'),
	(8, 2, 0, 'valv'),
	(8, 1, 0, 'slow'),
	(8, 1, 0, 'tank'),
	(8, 4, 8, ''),
	(9, 1, 0, 'close'),
	(9, 1, 0, 'first'),
	(9, 1, 0, 'night'),
	(9, 1, 0, 'slow'),
	(9, 1, 0, 'start'),
	(9, 1, 0, 'valv'),
	(9, 1, 0, 'shed'),
	(9, 1, 0, 'spare'),
	(9, 4, 17, ''),
	(9, 2, 0, 'prime'),
	(9, 3, 0, 'pump');

INSERT INTO memdb.documents VALUES
	(9, '\xedb465624291e4053c6c5ea4b7eb320d', 'note', '39fa0af5085cf77e13c0df0825b350faea303144466ef0d6cd7775b2ba1505b8', '{}', false, NULL, NULL, 'hashed-words', '{}', '84c289d8abe5216d985c50e60c8afa7c792ca45783145506e70c64ea2f8c2661', '2026-12-26 07:30:03.79113+00', '2026-12-26 07:30:03.79113+00'),
	(9, '\xff71cf74abb3ccb005b8b64371725db1', 'blank', 'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855', '{}', false, NULL, NULL, 'hashed-words', '{}', NULL, '2026-12-26 07:30:03.795404+00', '2026-12-26 07:30:03.795404+00'),
	(9, '\xc5606b5d108d3562fa085b09df701f4c', 'manual.md', 'cce62e5697dce53b43a8da626a9c3ad3a4730663af0e1e679c0c1c8c475902c9', '{"n": 2}', true, '/handbook', NULL, 'hashed-words', '{}', 'b7f326fd1e0ab828d1bb5bad6c13e363b8bf76fb76776f5726be263f156abd9b', '2026-12-26 07:30:03.780795+00', '2026-12-26 07:30:03.780795+00');

INSERT INTO memdb.edges VALUES
	(8, 24, 25),
	(8, 24, 26),
	(8, 25, 27),
	(8, 26, 27);

INSERT INTO memdb.embeddings VALUES
	(1, 1, 4, '\xaf9db10c9b74af3f4821c781cdf4b12e', '[0.06738281,-0.05529785,-0.24230957,-0.375,0.26831055,0.107543945,0.04925537,0.005027771,0.4975586,0.28442383,0.011054993,0.25024414,0.14379883,0.18395996,0.2866211,0.42333984]'),
	(1, 1, 3, '\x927e8e505f83664da3f7de71d54172e0', '[0.27148438,-0.20324707,0.119506836,0.15515137,-0.4206543,0.051208496,-0.3088379,-0.11639404,0.21264648,0.2932129,0.1583252,-0.031036377,0.4716797,-0.35375977,0.15673828,-0.16918945]'),
	(6, 6, 19, '\xaf9db10c9b74af3f4821c781cdf4b12e', '[0.06738281,-0.05529785,-0.24230957,-0.375,0.26831055,0.107543945,0.04925537,0.005027771,0.4975586,0.28442383,0.011054993,0.25024414,0.14379883,0.18395996,0.2866211,0.42333984]'),
	(6, 6, 20, '\x08f25fdd76973e4ba75eb0c40f7c9daa', '[0.17224121,-0.2130127,0.024169922,-0.049865723,-0.36865234,0.113342285,-0.2705078,0.28100586,0.3762207,0.29614258,-0.16625977,0.32177734,0.33544922,0.03173828,0.29760742,-0.24169922]'),
	(6, 6, 21, '\x6c1dbae486798796a2d39bd4223c3288', '[-0.08215332,-0.55908203,0.2788086,-0.29492188,0.024169922,0.2175293,-0.101501465,-0.1821289,-0.024169922,0.2626953,0.17236328,0.111206055,0.011276245,0.30786133,0.359375,-0.2980957]'),
	(7, 7, 22, '\x7a6c078ce693a8de158ab936281c7a41', '[-0.017654419,-0.29492188,0.17199707,-0.28198242,-0.44677734,0.055603027,-0.03074646,0.1340332,0.16674805,0.05166626,-0.26879883,0.016357422,0.3720703,-0.032043457,0.21655273,-0.5410156]'),
	(7, 7, 23, '\xdae9c7edf872159a9991e5cff1a03bae', '[0.17285156,0.06719971,-0.21264648,-0.42944336,0.30737305,0.15637207,0.14538574,0.091918945,0.41845703,0.36206055,0.020584106,0.27172852,-0.03567505,0.124816895,0.12347412,0.41845703]'),
	(8, 8, 24, '\xaf9db10c9b74af3f4821c781cdf4b12e', '[0.06738281,-0.05529785,-0.24230957,-0.375,0.26831055,0.107543945,0.04925537,0.005027771,0.4975586,0.28442383,0.011054993,0.25024414,0.14379883,0.18395996,0.2866211,0.42333984]'),
	(8, 8, 25, '\x8f909c0ff7d56867800cd5a5295d6e62', '[0.34033203,-0.1628418,0.121520996,-0.12878418,-0.23083496,0.070495605,-0.2770996,0.26000977,0.30615234,0.17016602,0.26489258,0.014579773,-0.053466797,-0.5493164,0.0072898865,-0.35473633]'),
	(8, 8, 26, '\xf264d536e08e856129be322b6f885836', '[0.26904297,0.27172852,-0.29711914,-0.33911133,-0.09246826,0.28027344,-0.014015198,0.31958008,-0.09527588,-0.23535156,0.20739746,0.26904297,0.025222778,-0.5102539,0.12609863,0.06726074]'),
	(8, 8, 27, '\xf694095cb5cc28f85ab418bc3f4aa3ff', '[-0.2685547,-0.4814453,0.10430908,0.01109314,-0.21960449,0.2529297,-0.33935547,-0.1907959,-0.22631836,0.008872986,-0.19970703,0.17089844,0.29516602,0.41479492,0.066589355,-0.19299316]'),
	(9, 9, 28, '\xb23fefd143c2f726bc78a51e94d8bc4c', '[-0.032714844,-0.023239136,-0.35986328,-0.24230957,0.24328613,0.0317688,0.093444824,0.13708496,0.15979004,0.1303711,-0.16455078,0.58203125,0.3173828,0.20825195,0.29541016,0.2878418]'),
	(9, 9, 29, '\x425428996fc44ce60ddf8f015ebebd09', '[0.09655762,-0.07507324,0.5209961,0.06555176,-0.40893555,-0.13110352,-0.40527344,0.11444092,0.4506836,-0.0715332,-0.16455078,0.09893799,0.16687012,-0.026229858,0.2241211,-0.15490723]'),
	(9, 9, 30, '\x39fa0af5085cf77e13c0df0825b350fa', '[0.10449219,-0.5131836,-0.059051514,-0.41333008,0.30444336,-0.014930725,-0.11230469,-0.042175293,0.2355957,-0.1071167,0.06036377,0.16296387,0.57421875,0.114868164,0.05126953,-0.03050232]'),
	(9, 9, 31, '\xaf9db10c9b74af3f4821c781cdf4b12e', '[0.06738281,-0.05529785,-0.24230957,-0.375,0.26831055,0.107543945,0.04925537,0.005027771,0.4975586,0.28442383,0.011054993,0.25024414,0.14379883,0.18395996,0.2866211,0.42333984]');

INSERT INTO memdb.entries VALUES
	(1, 1, '2026-12-26 07:30:03.618688+00', 0, 'blank', '\xe3b0c44298fc1c149afbf4c8996fb924', '{}', '', ''),
	(3, 17, '2026-12-26 07:30:03.668742+00', 2, 'haus', '\xe872d6941f141af3d5dfef1688c8115b', '{}', '''haus'':2 ''see'':4', 'Das Haus am See'),
	(1, 3, '2026-12-26 07:30:03.618687+00', 6, 'o''dd/键', '\x927e8e505f83664da3f7de71d54172e0', '{"n": 7}', '''100'':3 ''slow'':1 ''valv'':2 ''水'':4 ''水泵'':5 ''泵'':6', '水泵 "slow"
valve	\100%  🙂'),
	(1, 4, '2026-03-01 09:30:00.123456+00', 2, 'prime', '\xaf9db10c9b74af3f4821c781cdf4b12e', '{"n": 1, "deep": {"x": 1.5}, "tags": ["a", null], "expires_at": "2001-01-01", "updated_at": "May"}', '''prime'':1 ''pump'':3', 'Prime the pump'),
	(2, 5, '2026-03-01 09:30:00.123456+00', 3, 'k00', '\x6b40826162a601cfca5d37e071bfbec6', '{"n": 0}', '''pump'':1,2 ''w0'':3', 'pump pump w0'),
	(2, 6, '2026-03-02 09:30:00.123456+00', 3, 'k01', '\x7338416a1ee7eb11056f02ae44e14a9e', '{"n": 1}', '''valv'':1,2 ''w1'':3', 'valve valve w1'),
	(2, 7, '2026-03-03 09:30:00.123456+00', 3, 'k02', '\x0d9f00348f63d1ad8f50eb826c827c4b', '{"n": 2}', '''slow'':1,2 ''w2'':3', 'slow slow w2'),
	(2, 8, '2026-03-04 09:30:00.123456+00', 3, 'k03', '\x08e90d0ac0312b2f7559ca9e77cbef67', '{"n": 3}', '''tank'':1,2 ''w3'':3', 'tank tank w3'),
	(2, 9, '2026-03-05 09:30:00.123456+00', 3, 'k04', '\xd70a5247830616b9a7cf316c0ca9f1fd', '{"n": 4}', '''pipe'':1,2 ''w4'':3', 'pipe pipe w4'),
	(2, 10, '2026-03-06 09:30:00.123456+00', 3, 'k05', '\xef8b30c427a4bc0dd39645b239aa3cb8', '{"n": 5}', '''filter'':1 ''pump'':2 ''w5'':3', 'filter pump w5'),
	(2, 11, '2026-03-07 09:30:00.123456+00', 3, 'k06', '\xae7aab0bac8410d537a99fd9712ade7e', '{"n": 6}', '''motor'':1 ''valv'':2 ''w6'':3', 'motor valve w6'),
	(2, 12, '2026-03-08 09:30:00.123456+00', 3, 'k07', '\x83ca3759297cb66a86c7e222e235938e', '{"n": 7}', '''pump'':1 ''slow'':2 ''w7'':3', 'pump slow w7'),
	(2, 13, '2026-03-09 09:30:00.123456+00', 3, 'k08', '\x153c36f068544ea49e093fb68f676161', '{"n": 8}', '''tank'':2 ''valv'':1 ''w8'':3', 'valve tank w8'),
	(2, 14, '2026-03-10 09:30:00.123456+00', 3, 'k09', '\xca2e78456fb62acba6d5dba477db7fe1', '{"n": 9}', '''pipe'':2 ''slow'':1 ''w9'':3', 'slow pipe w9'),
	(2, 15, '2026-03-11 09:30:00.123456+00', 3, 'k10', '\x1a083bdaa72b81ded786946a98c06947', '{"n": 10}', '''pump'':2 ''tank'':1 ''w10'':3', 'tank pump w10'),
	(2, 16, '2026-03-12 09:30:00.123456+00', 3, 'k11', '\xcaed22a2ff0daf8c0d9c833cfcc0ea95', '{"n": 11}', '''pipe'':1 ''valv'':2 ''w11'':3', 'pipe valve w11'),
	(6, 19, '2026-03-02 09:30:00.123456+00', 2, '00000000-0000-0000-0000-000000000001', '\xaf9db10c9b74af3f4821c781cdf4b12e', '{"n": 3}', '''prime'':1 ''pump'':3', 'Prime the pump'),
	(6, 20, '2026-03-03 09:30:00.123456+00', 3, '00000000-0000-0000-0000-000000000002', '\x08f25fdd76973e4ba75eb0c40f7c9daa', '{}', '''mend'':1 ''slow'':3 ''valv'':4', 'Mend a slow valve'),
	(6, 21, '2026-03-04 09:30:00.123456+00', 2, '00000000-0000-0000-0000-000000000003', '\x6c1dbae486798796a2d39bd4223c3288', '{}', '''slow'':5 ''tank'':4', 'Why is the tank slow'),
	(7, 22, '2026-12-26 07:30:03.69667+00', 5, 'close_valve', '\x7a6c078ce693a8de158ab936281c7a41', '{}', '''close'':1,3 ''slow'':5 ''valv'':2,6', 'close_valve
Close a slow valve'),
	(7, 23, '2026-12-26 07:30:03.696671+00', 3, 'prime', '\xdae9c7edf872159a9991e5cff1a03bae', '{"n": 1}', '''prime'':1,2 ''pump'':4', 'prime
Prime the pump'),
	(8, 24, '2026-12-26 07:30:03.703686+00', 2, 'root', '\xaf9db10c9b74af3f4821c781cdf4b12e', '{}', '''prime'':1 ''pump'':3', 'Prime the pump'),
	(8, 25, '2026-12-26 07:30:03.717738+00', 2, 'held', '\x8f909c0ff7d56867800cd5a5295d6e62', '{"n": 4}', '''held'':1 ''valv'':2', 'held valve'),
	(8, 26, '2026-12-26 07:30:03.717739+00', 2, 'lapsed', '\xf264d536e08e856129be322b6f885836', '{"n": 4}', '''laps'':1 ''valv'':2', 'lapsed valve'),
	(8, 27, '2026-12-26 07:30:03.731442+00', 2, 'leaf', '\xf694095cb5cc28f85ab418bc3f4aa3ff', '{}', '''slow'':1 ''tank'':2', 'slow tank'),
	(9, 28, '2026-12-26 07:30:03.775899+00', 6, 'manual.md#000001', '\xb23fefd143c2f726bc78a51e94d8bc4c', '{"n": 2}', '''first'':8 ''prime'':3 ''pump'':1,2,5 ''start'':9', 'Pumps
Pumps

Prime the pump before the first start.'),
	(9, 29, '2026-12-26 07:30:03.7759+00', 6, 'manual.md#000002', '\x425428996fc44ce60ddf8f015ebebd09', '{"n": 2}', '''close'':3 ''night'':8 ''slow'':5 ''valv'':1,2,6', 'Valves
Valves

Close the slow valve at night.'),
	(9, 30, '2026-12-26 07:30:03.787997+00', 3, 'note#000001', '\x39fa0af5085cf77e13c0df0825b350fa', '{}', '''pump'':3 ''shed'':7 ''spare'':2', 'The spare pump is in the shed.'),
	(9, 31, '2026-12-26 07:30:03.79886+00', 2, 'loose', '\xaf9db10c9b74af3f4821c781cdf4b12e', '{}', '''prime'':1 ''pump'':3', 'Prime the pump');

INSERT INTO memdb.experiences VALUES
	(6, 19, 'Answer 1', 'plant', 'success', 'Automatic', true, 12.5, 0.002, 8, 'It held', '{"plan":"Look","action":"Turn","observation":"Dry","reward":2}', 1772443800.123456),
	(6, 20, 'Answer 2', '', 'failure', 'Automatic', true, 3, NULL, NULL, NULL, NULL, 1772530200.123456),
	(6, 21, 'Answer 3', '', 'insight', 'Manual', false, NULL, NULL, NULL, NULL, NULL, 1772616600.123456);

INSERT INTO memdb.frontier VALUES
	(8, 27, 2, NULL, NULL),
	(8, 25, 2, '4c16014e-f0d1-46fa-aa07-45652b03f7eb', '2999-01-01 00:00:00+00'),
	(8, 26, 2, '0c8722ee-53da-4c8a-8f0a-af1731d3cde2', '2001-01-01 00:00:00+00');

INSERT INTO memdb.graphs VALUES
	(8, '769 1798270203.735218');

INSERT INTO memdb.nodes VALUES
	(8, 27, '', 'slow tank', NULL, 'str', 2, 1, 'open'),
	(8, 25, '', 'held valve', NULL, 'str', 2, 1, 'open'),
	(8, 26, '', 'lapsed valve', NULL, 'str', 2, 1, 'open'),
	(8, 24, 'Prime the pump', '', '{"b":[1],"a":null}', 'dict', 2.5, 2, 'done');

INSERT INTO memdb.numbers VALUES
	(1, 3320780945749623904, 4, 1.5),
	(1, 6563496307903176838, 4, 1),
	(1, 6563496307903176838, 3, 7),
	(2, 6563496307903176838, 5, 0),
	(2, 6563496307903176838, 6, 1),
	(2, 6563496307903176838, 7, 2),
	(2, 6563496307903176838, 8, 3),
	(2, 6563496307903176838, 9, 4),
	(2, 6563496307903176838, 10, 5),
	(2, 6563496307903176838, 11, 6),
	(2, 6563496307903176838, 12, 7),
	(2, 6563496307903176838, 13, 8),
	(2, 6563496307903176838, 14, 9),
	(2, 6563496307903176838, 15, 10),
	(2, 6563496307903176838, 16, 11),
	(6, 6563496307903176838, 19, 3),
	(7, 6563496307903176838, 23, 1),
	(8, 6563496307903176838, 25, 4),
	(8, 6563496307903176838, 26, 4),
	(9, 6563496307903176838, 28, 2),
	(9, 6563496307903176838, 29, 2);

INSERT INTO memdb.passages VALUES
	(9, 28, 'Pumps

Prime the pump before the first start.', 'manual.md', NULL, 'Pumps'),
	(9, 29, 'Valves

Close the slow valve at night.', 'manual.md', NULL, 'Valves'),
	(9, 30, 'The spare pump is in the shed.', 'note', NULL, ''),
	(9, 31, 'Prime the pump', 'scan.pdf', 3, '');

INSERT INTO memdb.postings VALUES
	(1, 3, 22, 1, 6, '100'),
	(1, 4, 18, 1, 2, 'prime'),
	(3, 17, 18, 1, 2, 'haus'),
	(1, 4, 18, 1, 2, 'pump'),
	(3, 17, 18, 1, 2, 'see'),
	(1, 3, 22, 1, 6, 'slow'),
	(1, 3, 22, 1, 6, 'valv'),
	(1, 3, 22, 1, 6, '水'),
	(1, 3, 22, 1, 6, '水泵'),
	(1, 3, 22, 1, 6, '泵'),
	(2, 10, 19, 1, 3, 'filter'),
	(2, 11, 19, 1, 3, 'motor'),
	(2, 9, 9, 2, 3, 'pipe'),
	(2, 14, 19, 1, 3, 'pipe'),
	(2, 16, 19, 1, 3, 'pipe'),
	(2, 5, 9, 2, 3, 'pump'),
	(2, 10, 19, 1, 3, 'pump'),
	(2, 12, 19, 1, 3, 'pump'),
	(2, 15, 19, 1, 3, 'pump'),
	(2, 7, 9, 2, 3, 'slow'),
	(2, 12, 19, 1, 3, 'slow'),
	(2, 14, 19, 1, 3, 'slow'),
	(2, 8, 9, 2, 3, 'tank'),
	(2, 13, 19, 1, 3, 'tank'),
	(2, 15, 19, 1, 3, 'tank'),
	(2, 6, 9, 2, 3, 'valv'),
	(2, 11, 19, 1, 3, 'valv'),
	(2, 13, 19, 1, 3, 'valv'),
	(2, 16, 19, 1, 3, 'valv'),
	(2, 5, 19, 1, 3, 'w0'),
	(2, 6, 19, 1, 3, 'w1'),
	(2, 15, 19, 1, 3, 'w10'),
	(2, 16, 19, 1, 3, 'w11'),
	(2, 7, 19, 1, 3, 'w2'),
	(2, 8, 19, 1, 3, 'w3'),
	(2, 9, 19, 1, 3, 'w4'),
	(2, 10, 19, 1, 3, 'w5'),
	(2, 11, 19, 1, 3, 'w6'),
	(2, 12, 19, 1, 3, 'w7'),
	(2, 13, 19, 1, 3, 'w8'),
	(2, 14, 19, 1, 3, 'w9'),
	(6, 20, 19, 1, 3, 'mend'),
	(6, 19, 18, 1, 2, 'prime'),
	(6, 19, 18, 1, 2, 'pump'),
	(6, 21, 18, 1, 2, 'slow'),
	(6, 20, 19, 1, 3, 'slow'),
	(6, 21, 18, 1, 2, 'tank'),
	(6, 20, 19, 1, 3, 'valv'),
	(7, 22, 10, 2, 5, 'close'),
	(7, 23, 9, 2, 3, 'prime'),
	(7, 23, 19, 1, 3, 'pump'),
	(7, 22, 21, 1, 5, 'slow'),
	(7, 22, 10, 2, 5, 'valv'),
	(8, 24, 18, 1, 2, 'prime'),
	(8, 24, 18, 1, 2, 'pump'),
	(8, 25, 18, 1, 2, 'held'),
	(8, 26, 18, 1, 2, 'laps'),
	(8, 25, 18, 1, 2, 'valv'),
	(8, 26, 18, 1, 2, 'valv'),
	(8, 27, 18, 1, 2, 'slow'),
	(8, 27, 18, 1, 2, 'tank'),
	(9, 29, 22, 1, 6, 'close'),
	(9, 28, 22, 1, 6, 'first'),
	(9, 29, 22, 1, 6, 'night'),
	(9, 28, 22, 1, 6, 'prime'),
	(9, 28, 7, 3, 6, 'pump'),
	(9, 29, 22, 1, 6, 'slow'),
	(9, 28, 22, 1, 6, 'start'),
	(9, 29, 7, 3, 6, 'valv'),
	(9, 30, 19, 1, 3, 'pump'),
	(9, 30, 19, 1, 3, 'shed'),
	(9, 30, 19, 1, 3, 'spare'),
	(9, 31, 18, 1, 2, 'prime'),
	(9, 31, 18, 1, 2, 'pump');

INSERT INTO memdb.skills VALUES
	(7, 22, 'Close a slow valve', '{"type":"object","properties":{"valve":{"type":"string"},"bar":{"type":"number"}}}', 'plant:close'),
	(7, 23, 'Prime the pump', NULL, NULL);

INSERT INTO memdb.vector_sets VALUES
	(1, 1, 'hashed-words', false, 16, 'active', NULL),
	(2, 2, 'hashed-words', false, 16, 'active', 'vectors_3'),
	(5, 5, 'hashed-words', false, 16, 'active', NULL),
	(6, 6, 'hashed-words', false, 16, 'active', NULL),
	(7, 7, 'hashed-words', false, 16, 'active', NULL),
	(8, 8, 'hashed-words', false, 16, 'active', NULL),
	(9, 9, 'hashed-words', false, 16, 'active', NULL);

INSERT INTO memdb.vectors_3 VALUES
	(2, 5, '\x6b40826162a601cfca5d37e071bfbec6', '[-0.33666992,-0.39770508,-0.28930664,-0.024291992,0.009025574,-0.017349243,-0.089538574,-0.2644043,0.18249512,-0.020126343,-0.15759277,-0.26171875,0.2241211,0.4255371,0.41430664,0.18945312]'),
	(2, 6, '\x7338416a1ee7eb11056f02ae44e14a9e', '[0.18261719,0.26000977,-0.23950195,-0.18579102,-0.34545898,0.33129883,-0.06402588,0.31860352,0.43701172,0.04663086,0.28051758,0.38183594,-0.016601562,-0.2142334,0.013435364,-0.09246826]'),
	(2, 7, '\x0d9f00348f63d1ad8f50eb826c827c4b', '[-0.24157715,-0.14160156,0.46313477,0.2939453,-0.3400879,0.2722168,-0.21203613,-0.2133789,0.0032024384,0.0993042,-0.1928711,0.26708984,0.2836914,0.23132324,0.28637695,-0.07623291]'),
	(2, 8, '\x08e90d0ac0312b2f7559ca9e77cbef67', '[-0.35595703,-0.15795898,-0.07122803,-0.37573242,-0.018829346,0.13342285,-0.1842041,0.017181396,-0.49365234,-0.16125488,-0.0859375,-0.033569336,0.13342285,0.43139648,-0.40527344,0.059753418]'),
	(2, 9, '\xd70a5247830616b9a7cf316c0ca9f1fd', '[-0.17041016,-0.30004883,-0.14611816,-0.16894531,-0.19458008,-0.33007812,-0.29003906,-0.1204834,-0.44848633,-0.38134766,-0.14758301,-0.13183594,0.0748291,-0.09338379,0.42993164,0.023529053]'),
	(2, 10, '\xef8b30c427a4bc0dd39645b239aa3cb8', '[0.09503174,-0.25561523,-0.26782227,-0.41357422,-0.06048584,0.040740967,0.18395996,-0.29760742,0.07531738,-0.42089844,-0.44799805,0.08026123,0.06542969,-0.107421875,0.3864746,0.0012340546]'),
	(2, 11, '\xae7aab0bac8410d537a99fd9712ade7e', '[0.054748535,0.21655273,-0.37841797,0.12017822,-0.25585938,-0.10546875,-0.29174805,-0.22155762,0.21008301,-0.23791504,-0.11035156,0.43408203,0.049865723,-0.5058594,-0.14794922,-0.005722046]'),
	(2, 12, '\x83ca3759297cb66a86c7e222e235938e', '[-0.12011719,-0.41357422,-0.042022705,0.11425781,-0.118652344,0.07885742,-0.08477783,-0.21887207,0.2541504,-0.15112305,-0.43701172,-0.059692383,0.4946289,0.28808594,0.3161621,-0.12158203]'),
	(2, 13, '\x153c36f068544ea49e093fb68f676161', '[0.12878418,-0.019897461,-0.4638672,-0.26708984,-0.27954102,0.21044922,-0.3947754,-0.05758667,0.09741211,0.03036499,0.41577148,0.2355957,0.055511475,0.04711914,-0.33203125,-0.24609375]'),
	(2, 14, '\xca2e78456fb62acba6d5dba477db7fe1', '[0.024795532,-0.40551758,0.16723633,-0.06958008,-0.35131836,0.19274902,-0.111206055,-0.047210693,-0.15759277,-0.22961426,-0.3334961,0.2824707,0.09838867,0.15283203,0.39453125,-0.41210938]'),
	(2, 15, '\x1a083bdaa72b81ded786946a98c06947', '[-0.41235352,-0.41870117,-0.16674805,-0.18737793,-0.06298828,0.06781006,-0.22253418,-0.032714844,-0.06781006,-0.110839844,-0.06298828,-0.19702148,0.18103027,0.5366211,0.17785645,0.34692383]'),
	(2, 16, '\xcaed22a2ff0daf8c0d9c833cfcc0ea95', '[0.22399902,-0.13061523,-0.046722412,0.010482788,-0.5654297,-0.17443848,-0.28881836,0.09631348,-0.25463867,-0.07147217,-0.23352051,0.012390137,0.41088867,-0.33081055,0.018112183,-0.29077148]');

SELECT pg_catalog.setval('memdb.collections_id_seq', 9, true);

SELECT pg_catalog.setval('memdb.entries_id_seq', 31, true);

SELECT pg_catalog.setval('memdb.vector_sets_id_seq', 9, true);

ALTER TABLE ONLY memdb.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);

ALTER TABLE ONLY memdb.collections
    ADD CONSTRAINT collections_name_key UNIQUE (kind, name);

ALTER TABLE ONLY memdb.collections
    ADD CONSTRAINT collections_pkey PRIMARY KEY (id);

ALTER TABLE ONLY memdb.compatibility
    ADD CONSTRAINT compatibility_pkey PRIMARY KEY (oldest_revision);

ALTER TABLE ONLY memdb.documents
    ADD CONSTRAINT documents_pkey PRIMARY KEY (collection_id, source_hash);

ALTER TABLE ONLY memdb.edges
    ADD CONSTRAINT edges_pkey PRIMARY KEY (collection_id, parent_id, child_id);

ALTER TABLE ONLY memdb.embeddings
    ADD CONSTRAINT embeddings_pkey PRIMARY KEY (collection_id, set_id, entry_id);

ALTER TABLE ONLY memdb.entries
    ADD CONSTRAINT entries_key_key UNIQUE (collection_id, key);

ALTER TABLE ONLY memdb.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (collection_id, id);

ALTER TABLE ONLY memdb.experiences
    ADD CONSTRAINT experiences_pkey PRIMARY KEY (collection_id, entry_id);

ALTER TABLE ONLY memdb.frontier
    ADD CONSTRAINT frontier_pkey PRIMARY KEY (collection_id, entry_id);

ALTER TABLE ONLY memdb.graphs
    ADD CONSTRAINT graphs_pkey PRIMARY KEY (collection_id);

ALTER TABLE ONLY memdb.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (collection_id, entry_id);

ALTER TABLE ONLY memdb.numbers
    ADD CONSTRAINT numbers_pkey PRIMARY KEY (collection_id, path, value, entry_id);

ALTER TABLE ONLY memdb.passages
    ADD CONSTRAINT passages_pkey PRIMARY KEY (collection_id, entry_id);

ALTER TABLE ONLY memdb.postings
    ADD CONSTRAINT postings_pkey PRIMARY KEY (collection_id, lexeme, dilution, tf, length, entry_id);

ALTER TABLE ONLY memdb.skills
    ADD CONSTRAINT skills_pkey PRIMARY KEY (collection_id, entry_id);

ALTER TABLE ONLY memdb.vector_sets
    ADD CONSTRAINT vector_sets_pkey PRIMARY KEY (collection_id, id);

ALTER TABLE ONLY memdb.vector_sets
    ADD CONSTRAINT vector_sets_state_key UNIQUE (collection_id, state);

ALTER TABLE ONLY memdb.vectors_3
    ADD CONSTRAINT vectors_3_pkey PRIMARY KEY (entry_id);

CREATE INDEX counts_lexeme_idx ON memdb.counts USING btree (collection_id, lexeme);

CREATE INDEX edges_child_idx ON memdb.edges USING btree (collection_id, child_id, parent_id);

CREATE INDEX entries_created_at_idx ON memdb.entries USING btree (collection_id, created_at, ((id + 0)));

CREATE INDEX entries_metadata_idx ON memdb.entries USING gin (jsonb_set('{}'::jsonb, ARRAY[(collection_id)::text], metadata) jsonb_path_ops) WITH (fastupdate=off);
ALTER INDEX memdb.entries_metadata_idx ALTER COLUMN 1 SET STATISTICS 0;

CREATE INDEX entries_text_hash_idx ON memdb.entries USING btree (collection_id, text_hash);

CREATE INDEX experiences_tag_idx ON memdb.experiences USING btree (collection_id, "left"(tag, 200));
ALTER INDEX memdb.experiences_tag_idx ALTER COLUMN 2 SET STATISTICS 0;

CREATE INDEX frontier_best_idx ON memdb.frontier USING btree (collection_id, value DESC, entry_id) WHERE (leased_until IS NULL);

CREATE INDEX frontier_lease_idx ON memdb.frontier USING btree (collection_id, leased_until) WHERE (leased_until IS NOT NULL);

CREATE INDEX passages_source_idx ON memdb.passages USING btree (collection_id, "left"(source, 200));
ALTER INDEX memdb.passages_source_idx ALTER COLUMN 2 SET STATISTICS 0;

CREATE INDEX vectors_3_hnsw ON memdb.vectors_3 USING hnsw (embedding public.halfvec_cosine_ops);

CREATE TRIGGER added AFTER INSERT ON memdb.entries REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.entries_changed();

CREATE TRIGGER changed AFTER UPDATE ON memdb.entries REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.entries_changed();

CREATE TRIGGER edges_removed AFTER DELETE ON memdb.nodes REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.nodes_removed();

CREATE TRIGGER edges_truncated AFTER TRUNCATE ON memdb.nodes FOR EACH STATEMENT EXECUTE FUNCTION memdb.nodes_removed();

CREATE TRIGGER edited BEFORE UPDATE ON memdb.collections FOR EACH ROW WHEN (((new.kind <> old.kind) OR (new.name <> old.name) OR (new.language <> old.language))) EXECUTE FUNCTION memdb.collection_edited();

CREATE TRIGGER edited BEFORE UPDATE OF text, id, collection_id ON memdb.entries FOR EACH ROW WHEN (((new.text_hash = old.text_hash) AND ((new.text <> old.text) OR (new.id <> old.id) OR (new.collection_id <> old.collection_id)))) EXECUTE FUNCTION memdb.text_edited();

CREATE TRIGGER edited AFTER UPDATE OF instruction, content ON memdb.nodes FOR EACH ROW WHEN (((new.instruction <> old.instruction) OR (new.content <> old.content))) EXECUTE FUNCTION memdb.searched_field_edited('instruction', 'content');

CREATE TRIGGER edited AFTER UPDATE OF heading, text ON memdb.passages FOR EACH ROW WHEN (((new.heading <> old.heading) OR (new.text <> old.text))) EXECUTE FUNCTION memdb.searched_field_edited('heading', 'text');

CREATE TRIGGER edited AFTER UPDATE OF "desc" ON memdb.skills FOR EACH ROW WHEN ((new."desc" <> old."desc")) EXECUTE FUNCTION memdb.searched_field_edited('key', 'desc');

CREATE TRIGGER left_by_delete AFTER DELETE ON memdb.passages REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.passages_left();

CREATE TRIGGER left_by_truncate AFTER TRUNCATE ON memdb.passages FOR EACH STATEMENT EXECUTE FUNCTION memdb.passages_left();

CREATE TRIGGER left_by_update AFTER UPDATE ON memdb.passages REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.passages_left();

CREATE TRIGGER numbers_added AFTER INSERT ON memdb.entries REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.metadata_changed();

CREATE TRIGGER numbers_changed AFTER UPDATE ON memdb.entries REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.metadata_changed();

CREATE TRIGGER numbers_removed AFTER DELETE ON memdb.collections FOR EACH ROW EXECUTE FUNCTION memdb.metadata_changed();

CREATE TRIGGER numbers_removed AFTER DELETE ON memdb.entries REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.metadata_changed();

CREATE TRIGGER numbers_truncated AFTER TRUNCATE ON memdb.entries FOR EACH STATEMENT EXECUTE FUNCTION memdb.metadata_changed();

CREATE TRIGGER open_added AFTER INSERT ON memdb.nodes FOR EACH ROW WHEN ((new.status = 'open'::text)) EXECUTE FUNCTION memdb.follow_open_nodes();

CREATE TRIGGER open_changed AFTER UPDATE ON memdb.nodes FOR EACH ROW WHEN (((('open'::text = old.status) OR ('open'::text = new.status)) AND ((old.status <> new.status) OR (old.value <> new.value)))) EXECUTE FUNCTION memdb.follow_open_nodes();

CREATE TRIGGER open_removed AFTER DELETE ON memdb.nodes FOR EACH ROW WHEN ((old.status = 'open'::text)) EXECUTE FUNCTION memdb.follow_open_nodes();

CREATE TRIGGER open_truncated AFTER TRUNCATE ON memdb.nodes FOR EACH STATEMENT EXECUTE FUNCTION memdb.follow_open_nodes();

CREATE TRIGGER removed AFTER DELETE ON memdb.collections FOR EACH ROW EXECUTE FUNCTION memdb.owner_removed();

CREATE TRIGGER removed AFTER DELETE ON memdb.entries REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.entries_changed();

CREATE TRIGGER removed AFTER DELETE ON memdb.experiences REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed();

CREATE TRIGGER removed AFTER DELETE ON memdb.nodes REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed();

CREATE TRIGGER removed AFTER DELETE ON memdb.passages REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed();

CREATE TRIGGER removed AFTER DELETE ON memdb.skills REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed();

CREATE TRIGGER removed AFTER DELETE ON memdb.vector_sets FOR EACH ROW EXECUTE FUNCTION memdb.owner_removed();

CREATE TRIGGER truncated AFTER TRUNCATE ON memdb.entries FOR EACH STATEMENT EXECUTE FUNCTION memdb.entries_truncated();

CREATE TRIGGER truncated AFTER TRUNCATE ON memdb.experiences FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed('experiences');

CREATE TRIGGER truncated AFTER TRUNCATE ON memdb.nodes FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed('search_space');

CREATE TRIGGER truncated AFTER TRUNCATE ON memdb.passages FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed('knowledge');

CREATE TRIGGER truncated AFTER TRUNCATE ON memdb.skills FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed('skills');

ALTER TABLE ONLY memdb.documents
    ADD CONSTRAINT documents_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.collections(id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.edges
    ADD CONSTRAINT edges_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.collections(id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.entries
    ADD CONSTRAINT entries_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.collections(id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.experiences
    ADD CONSTRAINT experiences_collection_id_entry_id_fkey FOREIGN KEY (collection_id, entry_id) REFERENCES memdb.entries(collection_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.graphs
    ADD CONSTRAINT graphs_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.collections(id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.nodes
    ADD CONSTRAINT nodes_collection_id_entry_id_fkey FOREIGN KEY (collection_id, entry_id) REFERENCES memdb.entries(collection_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.passages
    ADD CONSTRAINT passages_collection_id_entry_id_fkey FOREIGN KEY (collection_id, entry_id) REFERENCES memdb.entries(collection_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.skills
    ADD CONSTRAINT skills_collection_id_entry_id_fkey FOREIGN KEY (collection_id, entry_id) REFERENCES memdb.entries(collection_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.vector_sets
    ADD CONSTRAINT vector_sets_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.collections(id) ON DELETE CASCADE;

REVOKE ALL ON FUNCTION memdb.analyze_grown_tables() FROM PUBLIC;

REVOKE ALL ON FUNCTION memdb.drop_retired_tables() FROM PUBLIC;

REVOKE ALL ON FUNCTION memdb.index_vectors(collection bigint, vector_set bigint, from_rows integer, wait boolean) FROM PUBLIC;

REVOKE ALL ON FUNCTION memdb_report.search(kind text, collection text, query text, k bigint) FROM PUBLIC;

-- PostgreSQL database dump complete

