-- Written by `make revision`, which overwrites it.

drop trigger touched on memdb.entries;
CREATE TRIGGER touched BEFORE UPDATE OF text, metadata, created_at, expires_at ON memdb.entries FOR EACH ROW WHEN ((NOT (new.updated_at IS DISTINCT FROM old.updated_at))) EXECUTE FUNCTION memdb.entry_touched();
