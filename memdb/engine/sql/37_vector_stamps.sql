-- A stamp is a 64-bit number that changes whenever a set's rows in memdb.embeddings do. A client that keeps a copy of
-- those rows compares stamps to learn whether the copy is current. A set's stamp is the XOR of its rows in this table;
-- it may have several, so that no writer waits for another. A new vector is XORed in as its hash, so a search can
-- tell that vectors were only added. Any other change is XORed in as a random number.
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

-- For a client to copy: the first `most` vectors of a set, end to end, with the entry of each, and the set's stamp.
create function memdb.stamped_vectors(collection bigint, vector_set bigint, most int)
returns table (stamp bigint, ids bytea, vectors bytea) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off set max_parallel_workers_per_gather = 0 as $$
begin
  return query
  select (select coalesce(bit_xor(s.stamp), 0) from memdb.stamps s where (collection_id, set_id) = (collection, vector_set)),
    string_agg(int8send(entry_id), ''), string_agg(memdb.vector_bytes(embedding), '')
  from (select * from memdb.embeddings where (collection_id, set_id) = (collection, vector_set) order by entry_id limit most) e;
end $$;

-- A client has found `ids` nearest in a copy that has this stamp, and whose highest id is `through`. If the set has only
-- gained higher ids since, this returns them and `ids`, and so all that can be nearest. Otherwise it returns null.
-- A new id comes once for each of its vectors, which tells the client how many its copy lacks.
create function memdb.shortlist(collection bigint, vector_set bigint, copied_stamp bigint, through bigint, ids bigint[])
returns bigint[] language plpgsql stable strict
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return (
    select ids || array_agg(entry_id) from memdb.embeddings
    where (collection_id, set_id) = (collection, vector_set) and entry_id > through
    having copied_stamp # coalesce(bit_xor(memdb.stamp_of(entry_id, piece_start, embedding)), 0) = (
      select coalesce(bit_xor(stamp), 0) from memdb.stamps where (collection_id, set_id) = (collection, vector_set)));
end $$;
