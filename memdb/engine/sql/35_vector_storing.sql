create table memdb.embeddings (
  collection_id bigint,
  set_id bigint,
  entry_id bigint,
  text_hash bytea not null,
  embedding halfvec not null,
  primary key (collection_id, set_id, entry_id)
) with (toast_tuple_target = 8160);
alter table memdb.embeddings
  alter collection_id set statistics 0, alter set_id set statistics 0, alter entry_id set statistics 0,
  alter text_hash set statistics 0, alter embedding set statistics 0;

-- These resolve pgvector's cast and operators when they are created, so their callers do not depend on search_path.
-- The planner inlines them.
create function memdb.as_vector(numbers real[]) returns halfvec language sql immutable parallel safe
return numbers::halfvec;

create function memdb.distance(a halfvec, b halfvec) returns float8 language sql immutable parallel safe
return a <=> b;

create function memdb.same_vector(a halfvec, b halfvec) returns boolean language sql immutable parallel safe
return a = b;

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
create function memdb.store_vectors(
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

-- The text of a query for all vectors of a set, wherever they are.
create function memdb.vectors_query(v memdb.vector_sets) returns text language sql stable
return format('select entry_id, text_hash, embedding from memdb.embeddings where (collection_id, set_id) = (%s, %s)',
              v.collection_id, v.id)
  || case when v.table_name is null then ''
     else format(' union all select entry_id, text_hash, embedding from memdb.%I', v.table_name) end;

-- Which of these entries have a vector for their present text.
create function memdb.embedded_entries(collection bigint, vector_set bigint, ids bigint[]) returns setof bigint
language plpgsql stable set enable_seqscan = off set jit = off as $$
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
end $$;

-- Up to `most` entries that are not blank and have no vector in the set for their present text.
create function memdb.unembedded_entries(collection bigint, vector_set bigint, most int) returns bigint[]
language plpgsql stable set enable_nestloop = off set jit = off as $$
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
end $$;
