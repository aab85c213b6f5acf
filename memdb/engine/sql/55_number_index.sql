-- Every number in every entry's metadata, in order, so that a filter on a range need not read the whole collection.
-- `path` is a hash of the names that lead to the number. It may collide, so the filter checks what it finds.
create table memdb.numbers (
  collection_id bigint,
  path bigint,
  entry_id bigint,
  value float8,
  primary key (collection_id, path, value, entry_id)
);
alter table memdb.numbers
  alter collection_id set statistics 0, alter path set statistics 0,
  alter entry_id set statistics 0, alter value set statistics 0;

create function memdb.path_hash(parent bigint, name text) returns bigint language sql immutable parallel safe
return hashtextextended(name collate "C", parent);

-- JSON has numbers that float8 has not. Rounding keeps their order, though it can make two equal.
create function memdb.rounded(number numeric) returns float8 language sql immutable parallel safe
return case when abs(number) < 1e-300 then 0 else least(greatest(number, -1e300), 1e300)::float8 end;

create function memdb.numbers_in(ids bigint[], documents jsonb[]) returns table (path bigint, value float8, entry_id bigint)
language sql immutable parallel safe
begin atomic
  with recursive member (entry_id, path, value) as (
    select id, 0::bigint, document from unnest(ids, documents) e(id, document)
    union all
    select entry_id, memdb.path_hash(path, child.key), child.value
    from member, jsonb_each(case when jsonb_typeof(member.value) = 'object' then member.value end) child
    where jsonb_typeof(child.value) in ('object', 'number'))
  select distinct path, memdb.rounded(value::numeric), entry_id from member where jsonb_typeof(value) = 'number';
end;

-- Adds entries' numbers to the index (sign 1) or takes them out (sign -1).
create function memdb.index_numbers(collection bigint, sign int, ids bigint[], documents jsonb[])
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
create function memdb.metadata_changed() returns trigger language plpgsql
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

create trigger numbers_added after insert on memdb.entries referencing new table as new_rows
  for each statement execute function memdb.metadata_changed();
create trigger numbers_changed after update on memdb.entries referencing old table as old_rows new table as new_rows
  for each statement execute function memdb.metadata_changed();
create trigger numbers_removed after delete on memdb.entries referencing old table as old_rows
  for each statement execute function memdb.metadata_changed();
create trigger numbers_truncated after truncate on memdb.entries
  for each statement execute function memdb.metadata_changed();
create trigger numbers_removed after delete on memdb.anchors for each row execute function memdb.metadata_changed();
