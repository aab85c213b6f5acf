-- The entries that expire, in order. It is a table, and not a partial index, because adding it reads no entry.
create table memdb.expiries (
  collection_id bigint,
  entry_id bigint,
  expires_at timestamptz,
  primary key (collection_id, expires_at, entry_id)
);
alter table memdb.expiries
  alter collection_id set statistics 0, alter entry_id set statistics 0, alter expires_at set statistics 0;

create function memdb.expiry_changed() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.expiries;
    return null;
  end if;
  if old.expires_at is not null then
    delete from memdb.expiries where (collection_id, expires_at, entry_id) = (old.collection_id, old.expires_at, old.id);
  end if;
  if new.expires_at is not null then
    insert into memdb.expiries (collection_id, entry_id, expires_at) values (new.collection_id, new.id, new.expires_at);
  end if;
  return null;
end $$;

create trigger expiry_added after insert on memdb.entries for each row
  when (new.expires_at is not null) execute function memdb.expiry_changed();
create trigger expiry_changed after update on memdb.entries for each row
  when (new.expires_at is distinct from old.expires_at) execute function memdb.expiry_changed();
create trigger expiry_removed after delete on memdb.entries for each row
  when (old.expires_at is not null) execute function memdb.expiry_changed();
create trigger expiry_truncated after truncate on memdb.entries
  for each statement execute function memdb.expiry_changed();

-- memdb sets updated_at itself. This does it for plain SQL.
create function memdb.entry_touched() returns trigger language plpgsql as $$
begin
  new.updated_at := statement_timestamp();
  return new;
end $$;

-- A new expiry alone, as `expire` sets it, is not a change of the record.
create trigger touched before update of text, metadata, created_at on memdb.entries for each row
  when (new.updated_at is not distinct from old.updated_at) execute function memdb.entry_touched();

-- A write that means to keep updated_at, as a restore over the same record does, sets it to null, which the
-- trigger above passes over. Triggers fire in the order of their names, so this one then puts the time back.
create function memdb.entry_untouched() returns trigger language plpgsql as $$
begin
  new.updated_at := old.updated_at;
  return new;
end $$;

create trigger untouched before update of updated_at on memdb.entries for each row
  when (new.updated_at is null) execute function memdb.entry_untouched();

-- An entry is hidden from the moment that it expires, and deleted some time later.
create view memdb.expired as
select collection_id, entry_id from memdb.expiries where expires_at <= statement_timestamp();

create function memdb.count_expired(collection bigint) returns bigint language sql stable as $$
  select count(*) from memdb.expired where collection_id = collection
$$;

create view memdb.live_entries as
select collection_id, id, key, text, metadata, created_at, coalesce(updated_at, created_at) as updated_at, expires_at
from memdb.entries where expires_at is null or expires_at > statement_timestamp();
