-- The entries of one source, found through the index on its prefix.
create function memdb.source_entries(collection bigint, of_source text) returns bigint[]
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
  return array(
    select entry_id from (select entry_id, source from memdb.passages
                          where collection_id = collection and left(source, 200) = left(of_source, 200) offset 0) p
    where source = of_source);
end $$;

-- A hash of a source's passages. Any change to them changes it, plain SQL included; export and restore do not.
create function memdb.passages_hash(collection bigint, of_source text) returns text
language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
  return (
    select encode(sha256(string_agg(
      memdb.text_hash(jsonb_build_array(e.key, e.text, e.metadata, p.text, p.page, p.heading)::text), '' order by e.key)), 'hex')
    from unnest(memdb.source_entries(collection, of_source)) wanted(id),
      lateral (select * from memdb.passages where (collection_id, entry_id) = (collection, wanted.id) offset 0) p,
      lateral (select * from memdb.entries where (collection_id, id) = (collection, wanted.id) offset 0) e);
end $$;

-- Deletes the documents of these sources that have no passage left, so that their names and metadata are erased too.
create function memdb.forget_documents(collection bigint, sources text[]) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
begin
  delete from memdb.documents where collection_id = collection and source_hash = any (array(
    select memdb.text_hash(source) from unnest(sources) source where memdb.source_entries(collection, source) = '{}'));
end $$;

create function memdb.passages_left() returns trigger language plpgsql set jit = off as $$
declare
  part record;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.documents;
  else
    for part in
      select collection_id, array_agg(distinct source) sources from old_rows
      where collection_id in (select collection_id from memdb.anchors) group by 1
    loop
      perform memdb.forget_documents(part.collection_id, part.sources);
    end loop;
  end if;
  return null;
end $$;

create trigger left_by_delete after delete on memdb.passages referencing old table as old_rows
  for each statement execute function memdb.passages_left();
create trigger left_by_update after update on memdb.passages referencing old table as old_rows
  for each statement execute function memdb.passages_left();
create trigger left_by_truncate after truncate on memdb.passages
  for each statement execute function memdb.passages_left();
