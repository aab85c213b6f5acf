-- A record is an entry and a row in its kind's table: deleting the row deletes the entry. The argument is the kind.
create function memdb.records_removed() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
declare
  part record;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.entries
    where collection_id = any (array(select id from memdb.collections where kind_name = tg_argv[0]));
  else
    for part in select collection_id, array_agg(entry_id) ids from old_rows group by 1 loop
      delete from memdb.entries where collection_id = part.collection_id and id = any (part.ids);
    end loop;
  end if;
  return null;
end $$;

-- Where several fields are searched, the entry's text follows the kind's row. The arguments name the fields, in order.
create function memdb.searched_field_edited() returns trigger language plpgsql set enable_seqscan = off as $$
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
