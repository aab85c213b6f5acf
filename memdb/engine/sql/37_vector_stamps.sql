-- A stamp is a 64-bit number that changes whenever a set's vectors do. A client that keeps a copy of
-- those compares stamps to learn whether the copy is current. A set's stamp is the XOR of its rows in this table;
-- it may have several, so that no writer waits for another. A new vector is XORed in as its hash, so a search can
-- tell that vectors were only added. Any other change is XORed in as a random number.
-- Triggers do this for memdb.embeddings. For a set's own table, the functions that write to it do.
create table memdb.stamps (
  collection_id bigint not null,
  set_id bigint not null,
  stamp bigint not null
) with (fillfactor = 70);
create index stamps_set_idx on memdb.stamps (collection_id, set_id);
alter table memdb.stamps replica identity full;
alter table memdb.stamps alter collection_id set statistics 0, alter set_id set statistics 0;

-- It resolves pgvector's function when it is created, so its callers do not depend on search_path.
create function memdb.vector_bytes(v halfvec) returns bytea language sql immutable parallel safe
return halfvec_send(v);

create function memdb.stamp_of(entry_id bigint, piece_start int, v halfvec) returns bigint language sql immutable parallel safe
return hash_array_extended(array[memdb.vector_bytes(v)], hashint8extended(entry_id, piece_start));

-- Not random(), which a session can make repeat with setseed.
create function memdb.random_stamp() returns bigint language sql
return uuid_hash_extended(gen_random_uuid(), 0);

-- XORs `change` into a row that no other transaction has locked, and returns whether there was one.
-- It relies on the planner settings of its caller.
create function memdb.fold_stamp(collection bigint, vector_set bigint, change bigint) returns boolean language plpgsql as $$
declare
  -- Backward, as in memdb.fold_counts. Now and then it takes all free rows, which merges them.
  held constant tid[] := array(
    select ctid from memdb.stamps where collection_id = collection and set_id between vector_set and vector_set
    order by set_id desc limit case when change & 63 <> 0 then 1 end for update skip locked);
begin
  if cardinality(held) > 1 then
    with merged as (delete from memdb.stamps where ctid = any (held[2:]) returning stamp)
    select change # bit_xor(stamp) into change from merged;
  end if;
  update memdb.stamps set stamp = stamp # change where ctid = held[1];
  return found;
end $$;

create function memdb.change_stamp(collection bigint, vector_set bigint, change bigint) returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  folded boolean := false;
begin
  if current_setting('transaction_isolation') = 'read committed' then
    folded := memdb.fold_stamp(collection, vector_set, change);
  else
    begin
      folded := memdb.fold_stamp(collection, vector_set, change);
    exception when serialization_failure then  -- another writer has changed that row since the snapshot
      null;
    end;
  end if;
  if not folded then
    -- A set starts at random, so that one with the same ids in a database made anew has another stamp.
    insert into memdb.stamps (collection_id, set_id, stamp) values (collection, vector_set, change # case when exists (
      select from memdb.stamps where (collection_id, set_id) = (collection, vector_set)) then 0 else memdb.random_stamp() end);
  end if;
end $$;

create function memdb.embeddings_changed() returns trigger language plpgsql set jit = off as $$
declare
  part record;
begin
  for part in
    select collection_id, set_id, bit_xor(memdb.stamp_of(entry_id, piece_start, embedding)) filter (where tg_op = 'INSERT') change
    from changed_rows group by 1, 2
  loop
    perform memdb.change_stamp(part.collection_id, part.set_id, coalesce(part.change, memdb.random_stamp()));
  end loop;
  return null;
end $$;

create trigger added after insert on memdb.embeddings referencing new table as changed_rows
  for each statement execute function memdb.embeddings_changed();
create trigger changed after update on memdb.embeddings referencing old table as changed_rows
  for each statement execute function memdb.embeddings_changed();
create trigger removed after delete on memdb.embeddings referencing old table as changed_rows
  for each statement execute function memdb.embeddings_changed();

create function memdb.delete_own_vectors(collection bigint, vector_set bigint, own text, ids bigint[]) returns void
language plpgsql as $$
declare
  deleted bigint;
begin
  execute format('delete from memdb.%I where entry_id = any ($1)', own) using ids;
  get diagnostics deleted = row_count;
  if deleted > 0 then
    perform memdb.change_stamp(collection, vector_set, memdb.random_stamp());
  end if;
end $$;

-- How many vectors a set has, or `most` if it has more.
create function memdb.count_vectors(collection bigint, vector_set bigint, most int) returns int language plpgsql stable
set enable_seqscan = off set jit = off set max_parallel_workers_per_gather = 0 as $$
declare
  stored memdb.vector_sets;
  counted int := 0;
begin
  select * into stored from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if found then
    execute format('select count(*) from (select from (%s) v limit $1) v', memdb.vectors_query(stored)) into counted using most;
  end if;
  return counted;
end $$;

-- For a client to copy: the set's stamp and its highest id, and about `most` vectors, end to end, with the entry of each.
-- They are all the vectors of the entries that follow the id `after`.
create function memdb.stamped_vectors(collection bigint, vector_set bigint, after bigint, most int)
returns table (stamp bigint, through bigint, ids bytea, vectors bytea) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off set max_parallel_workers_per_gather = 0 as $$
declare
  stored memdb.vector_sets;
begin
  select coalesce(bit_xor(s.stamp), 0) into stamp from memdb.stamps s where (collection_id, set_id) = (collection, vector_set);
  select * into stored from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if found then
    execute format($sql$
      select (select max(entry_id) from (%1$s) v), string_agg(int8send(entry_id), ''), string_agg(memdb.vector_bytes(embedding), '')
      from (select entry_id, embedding from (%1$s) v where entry_id > $1 order by entry_id fetch first ($2) rows with ties) e$sql$,
      memdb.vectors_query(stored))
    into through, ids, vectors using after, most;
  end if;
  return next;
end $$;

-- A client has found `ids` nearest in a copy that has this stamp, and whose highest id is `through`. If the set has only
-- gained higher ids since, this returns them and `ids`, and so all that can be nearest. Otherwise it returns null.
-- A new id comes once for each of its vectors, which tells the client how many its copy lacks.
create function memdb.shortlist(collection bigint, vector_set bigint, copied_stamp bigint, through bigint, ids bigint[])
returns bigint[] language plpgsql stable strict
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
declare
  -- With more new vectors than this, the copy counts as stale.
  most constant int := 5000;
  unexplained bigint := copied_stamp # (
    select coalesce(bit_xor(stamp), 0) from memdb.stamps where (collection_id, set_id) = (collection, vector_set));
  own text;
begin
  if unexplained <> 0 then
    select ids || array_agg(entry_id), unexplained # coalesce(bit_xor(memdb.stamp_of(entry_id, piece_start, embedding)), 0)
    into ids, unexplained from (
      select * from memdb.embeddings where (collection_id, set_id) = (collection, vector_set) and entry_id > through limit most) e;
    own := (select table_name from memdb.vector_sets where (collection_id, id) = (collection, vector_set));
  end if;
  if unexplained <> 0 and own is not null then
    execute format($sql$
      select $1 || array_agg(entry_id), $2 # coalesce(bit_xor(memdb.stamp_of(entry_id, piece_start, embedding)), 0)
      from (select * from memdb.%I where entry_id > $3 order by entry_id limit $4) e$sql$, own)
    into ids, unexplained using ids, unexplained, through, most;
  end if;
  return case when unexplained = 0 then ids end;
end $$;
