-- An entry has a vector for its whole text. If the text has several pieces, it also has one for each of them.
-- vectors/pieces.py says where a text is cut.
create table memdb.embeddings (
  collection_id bigint,
  set_id bigint,
  entry_id bigint,
  text_hash bytea not null,
  embedding halfvec not null,
  piece_start int default -1,  -- the piece's characters, counted from 0; both are -1 in the row of the whole text
  piece_stop int not null default -1,
  pieces int not null default 1,  -- how many the text has; the same in all rows of an entry
  primary key (collection_id, set_id, entry_id, piece_start)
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

-- How many vectors a set has in memdb.embeddings, or `most` if it has more.
create function memdb.count_embeddings(collection bigint, vector_set bigint, most int) returns int
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
  return (select count(*) from (
    select from memdb.embeddings where (collection_id, set_id) = (collection, vector_set) limit most) e);
end $$;

-- `numbers` holds the vectors end to end. They go to the set's own table if it has one, unless `deferred`
-- says that there are so many that building a new index afterwards is quicker than growing this one.
-- The vector of a whole text replaces all that its entry had. Its pieces come with it, or later in the transaction.
-- With pieces, the number of entries does not tell whether a set is due for an index. So if it stores any in a set
-- that has no table, it returns memdb.count_embeddings, up to `count_to`. Otherwise it returns 0.
create function memdb.store_vectors(
  collection bigint, vector_set bigint, ids bigint[], hashes bytea[], starts int[], stops int[], piece_counts int[],
  numbers real[], deferred boolean, count_to int)
returns int language plpgsql set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  renewed constant bigint[] := array(select id from unnest(ids, starts) given(id, start) where start < 0);
  own text;
  width int;
  change bigint;
begin
  select table_name, dimensions into strict own, width from memdb.vector_sets
  where (collection_id, id) = (collection, vector_set);
  if own is not null and deferred then
    deferred := not memdb.vectors_published();
  end if;
  if own is null or deferred then
    delete from memdb.embeddings
    where (collection_id, set_id) = (collection, vector_set) and entry_id = any (renewed) and piece_start >= 0;
    insert into memdb.embeddings as e (collection_id, set_id, entry_id, text_hash, piece_start, piece_stop, pieces, embedding)
    -- PL/pgSQL would copy all of its array for each slice; the subquery copies it once.
    select collection, vector_set, id, hash, start, stop, piece_count,
      memdb.as_vector((select numbers[:])[(n - 1) * width + 1 : n * width])
    from unnest(ids, hashes, starts, stops, piece_counts) with ordinality given(id, hash, start, stop, piece_count, n)
    on conflict (collection_id, set_id, entry_id, piece_start) do update
    set text_hash = excluded.text_hash, piece_stop = excluded.piece_stop, pieces = excluded.pieces, embedding = excluded.embedding;
    if own is not null then
      perform memdb.delete_own_vectors(collection, vector_set, own, renewed);
    elsif count_to > 0 and 1 < any (piece_counts) then
      return memdb.count_embeddings(collection, vector_set, count_to);
    end if;
  else
    -- Rows that stay the same are left alone, since each write of one is an insert into the graph.
    execute format($sql$
      with obsolete as (
        delete from memdb.%1$I where entry_id = any ($9) and piece_start >= 0
        and (entry_id, piece_start) not in (select * from unnest($2, $6)) returning 1
      ), written as (
      insert into memdb.%1$I as e (collection_id, entry_id, text_hash, piece_start, piece_stop, pieces, embedding)
      select $1, id, hash, start, stop, piece_count, memdb.as_vector((select $4[:])[(n - 1) * $5 + 1 : n * $5])
      from unnest($2, $3, $6, $7, $8) with ordinality given(id, hash, start, stop, piece_count, n)
      on conflict (entry_id, piece_start) do update
      set text_hash = excluded.text_hash, piece_stop = excluded.piece_stop, pieces = excluded.pieces, embedding = excluded.embedding
      where (e.text_hash, e.piece_stop, e.pieces) <> (excluded.text_hash, excluded.piece_stop, excluded.pieces)
        or not memdb.same_vector(e.embedding, excluded.embedding)
      returning memdb.stamp_of(e.entry_id, e.piece_start, e.embedding) stamp)
      select case when not exists (select from memdb.%1$I where entry_id = any ($9)) then bit_xor(stamp)
        when count(*) > 0 or exists (select from obsolete) then memdb.random_stamp() end from written$sql$, own)
    into change using collection, ids, hashes, numbers, width, starts, stops, piece_counts, renewed;
    if change is not null then
      perform memdb.change_stamp(collection, vector_set, change);
    end if;
    delete from memdb.embeddings where (collection_id, set_id) = (collection, vector_set) and entry_id = any (renewed);
  end if;
  return 0;
end $$;

-- The text of a query for all vectors of a set, wherever they are.
create function memdb.vectors_query(v memdb.vector_sets) returns text language sql stable
return format('select entry_id, text_hash, embedding, piece_start, piece_stop, pieces from memdb.embeddings '
              'where (collection_id, set_id) = (%s, %s)', v.collection_id, v.id)
  || case when v.table_name is null then '' else format(
     ' union all select entry_id, text_hash, embedding, piece_start, piece_stop, pieces from memdb.%I', v.table_name) end;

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
      lateral (select from (%s) v where (v.entry_id, v.piece_start, v.text_hash) = (given.id, -1, e.text_hash) limit 1) v$sql$,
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
        and not exists (select from (%s) v where (v.entry_id, v.piece_start, v.text_hash) = (e.id, -1, e.text_hash)) offset 0) e
      where text ~ '[^ \t\r\n]' limit $2)$sql$, memdb.vectors_query(stored))
    into ids using collection, most;
  end if;
  return ids;
end $$;

-- The vectors that a set already has for these texts, under whatever keys. It leaves out a text that may lack its pieces.
create function memdb.vectors_of_texts(collection bigint, vector_set bigint, hashes bytea[])
returns table (text_hash bytea, piece_start int, piece_stop int, pieces int, numbers real[])
language plpgsql stable set enable_seqscan = off set jit = off as $$
declare
  stored memdb.vector_sets;
begin
  select * into stored from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if not found then
    return;
  end if;
  return query execute format($sql$
    select given.hash, v.piece_start, v.piece_stop, v.pieces, v.embedding::real[] from unnest($2) given(hash),
      lateral (select id from memdb.entries where (collection_id, text_hash) = ($1, given.hash) limit 1) e,
      lateral (select * from (%s) v where v.entry_id = e.id and v.text_hash = given.hash offset 0) v
    where v.pieces > 1 or e.id > $3$sql$, memdb.vectors_query(stored))
  using collection, hashes, coalesce(stored.unsplit_through, 0);
end $$;
