create function memdb.forget_entries(collection bigint, ids bigint[], vectors tsvector[], lengths smallint[])
returns void language plpgsql set enable_seqscan = off set jit = off as $$
declare
  v memdb.vector_sets;
begin
  perform memdb.index_words(collection, -1, ids, vectors, lengths);
  for v in select * from memdb.vector_sets where collection_id = collection loop
    delete from memdb.embeddings where (collection_id, set_id) = (collection, v.id) and entry_id = any (ids);
    if v.table_name is not null then
      perform memdb.delete_own_vectors(collection, v.id, v.table_name, ids);
    end if;
  end loop;
end $$;

-- Triggers keep the index right whoever writes, plain SQL included.
-- Slices of at most 4,096 rows and about a million tokens bound the arrays' size.
-- `large` are the entries that have enough bytes to have later words.
create function memdb.entries_changed() returns trigger language plpgsql set jit = off set enable_nestloop = off as $$
declare
  part record;
begin
  if tg_op = 'INSERT' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths,
        array_agg(id) filter (where bytes > memdb.analyzed_characters()) large
      from (select collection_id, id, lexemes, length, octet_length(text) bytes,
              sum(greatest(length, 256)) over so_far / 1048576 slice
            from new_rows window so_far as (rows unbounded preceding)) e
      group by collection_id, slice
    loop
      perform memdb.index_words(part.collection_id, 1, part.ids, part.vectors, part.lengths);
      if part.large is not null then
        perform memdb.add_later_words(part.collection_id, part.large);
      end if;
    end loop;
  elsif tg_op = 'DELETE' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths,
        array_agg(id) filter (where bytes > memdb.analyzed_characters()) large
      from (select collection_id, id, lexemes, length, octet_length(text) bytes,
              sum(greatest(length, 256)) over so_far / 1048576 slice
            from old_rows where collection_id in (select collection_id from memdb.anchors)
            window so_far as (rows unbounded preceding)) e
      group by collection_id, slice
    loop
      perform memdb.forget_entries(part.collection_id, part.ids, part.vectors, part.lengths);
      if part.large is not null then
        perform memdb.forget_later_words(part.collection_id, part.large);
      end if;
    end loop;
  else
    for part in
      select collection_id, array_agg(id) ids, array_agg(old_lexemes) old_vectors, array_agg(old_length) old_lengths,
        array_agg(lexemes) vectors, array_agg(length) lengths, new_text,
        array_agg(id) filter (where bytes > memdb.analyzed_characters()) large
      from (select collection_id, id, o.lexemes old_lexemes, o.length old_length, n.lexemes, n.length,
              greatest(octet_length(o.text), octet_length(n.text)) bytes,
              o.text_hash <> n.text_hash new_text, sum(greatest(o.length, n.length, 256)) over so_far / 1048576 slice
            from old_rows o join new_rows n using (collection_id, id)
            where o.text_hash <> n.text_hash or o.lexemes <> n.lexemes window so_far as (rows unbounded preceding)) e
      group by collection_id, slice, new_text
    loop
      -- An entry whose lexemes alone have changed keeps its embedding.
      if part.new_text then
        perform memdb.forget_entries(part.collection_id, part.ids, part.old_vectors, part.old_lengths);
      else
        perform memdb.index_words(part.collection_id, -1, part.ids, part.old_vectors, part.old_lengths);
      end if;
      perform memdb.index_words(part.collection_id, 1, part.ids, part.vectors, part.lengths);
      if part.large is not null then
        perform memdb.forget_later_words(part.collection_id, part.large);
        perform memdb.add_later_words(part.collection_id, part.large);
      end if;
    end loop;
  end if;
  return null;
end $$;

create trigger added after insert on memdb.entries referencing new table as new_rows
  for each statement execute function memdb.entries_changed();
create trigger changed after update on memdb.entries referencing old table as old_rows new table as new_rows
  for each statement execute function memdb.entries_changed();
create trigger removed after delete on memdb.entries referencing old table as old_rows
  for each statement execute function memdb.entries_changed();

create function memdb.text_edited() returns trigger language plpgsql as $$
declare
  owner memdb.anchors;
begin
  if (new.collection_id, new.id) <> (old.collection_id, old.id) then
    raise exception 'An entry cannot move to another id or collection. Add it there, and delete it here.';
  end if;
  new.text_hash := memdb.text_hash(new.text);
  select * into owner from memdb.anchors where collection_id = new.collection_id;
  new.analyzer_version := owner.analyzer_version;
  new.lexemes := memdb.entry_lexemes(owner, new.text);
  new.length := memdb.token_count(new.lexemes);
  return new;
end $$;

create trigger edited before update of text, id, collection_id on memdb.entries for each row
  when (new.text_hash = old.text_hash and (new.text, new.id, new.collection_id) <> (old.text, old.id, old.collection_id))
  execute function memdb.text_edited();

create function memdb.entries_truncated() returns trigger language plpgsql as $$
begin
  delete from memdb.postings;
  delete from memdb.posting_blocks;
  delete from memdb.counts;
  delete from memdb.later_lexemes;
  delete from memdb.embeddings;
  delete from memdb.stamps;
  update memdb.vector_sets set table_name = null;
  return null;
end $$;

create trigger truncated after truncate on memdb.entries for each statement execute function memdb.entries_truncated();

-- Deletes the index rows of a removed collection or vector set in one range, which is far quicker than entry by entry.
create function memdb.owner_removed() returns trigger language plpgsql as $$
begin
  if tg_argv[0] = 'collection' then
    delete from memdb.postings where collection_id = old.collection_id;
    delete from memdb.posting_blocks where collection_id = old.collection_id;
    delete from memdb.counts where collection_id = old.collection_id;
    delete from memdb.later_lexemes where collection_id = old.collection_id;
  else
    delete from memdb.embeddings where (collection_id, set_id) = (old.collection_id, old.id);
    delete from memdb.stamps where (collection_id, set_id) = (old.collection_id, old.id);
  end if;
  return null;
end $$;

create trigger removed after delete on memdb.anchors for each row execute function memdb.owner_removed('collection');
create trigger removed after delete on memdb.vector_sets for each row execute function memdb.owner_removed('set');
