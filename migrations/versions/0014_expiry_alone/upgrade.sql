-- Written by `make revision`, which overwrites it.

drop trigger touched on memdb.entries;

-- A new expiry alone, as `expire` sets it, is not a change of the record.
create trigger touched before update of text, metadata, created_at on memdb.entries for each row
  when (new.updated_at is not distinct from old.updated_at) execute function memdb.entry_touched();
