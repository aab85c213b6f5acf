-- An entry's `lexemes` and `length` are those of its first memdb.analyzed_characters(), because a tsvector holds at most
-- a megabyte. Its later words are those that only the rest of its text has. The text is read in numbered parts, and a
-- word is kept here under the first part that has it, with its count in that part. It has a posting like any other.
-- Every part has a row, so a long entry with none was stored by release 0.2.0 or earlier.
create table memdb.later_lexemes (
  collection_id bigint,
  entry_id bigint,
  part int,
  length smallint not null,  -- the entry's, which is needed to find its postings after it is deleted
  lexemes tsvector not null,
  primary key (collection_id, entry_id, part)
);
alter table memdb.later_lexemes
  alter collection_id set statistics 0, alter entry_id set statistics 0, alter lexemes set statistics 0;

-- Whether an analyzer leaves some of this text unread. Normalizing can lengthen a text, as it spells out a ligature.
create function memdb.is_long(body text) returns boolean language sql immutable parallel safe
return case when octet_length(body) <= memdb.analyzed_characters() then false
  when octet_length(body) > 4 * memdb.analyzed_characters() or length(body) > memdb.analyzed_characters() then true
  else length(memdb.normalized(body)) = memdb.analyzed_characters() end;

-- The text in parts that an analyzer reads whole. They are cut at white space, and overlap where there is none.
create function memdb.text_parts(body text) returns setof text language plpgsql immutable parallel safe as $$
declare
  most_bytes constant int := memdb.analyzed_characters() / 2;
  overlap constant int := 2 * memdb.longest_term();
  -- Finding an offset in a text means reading all that is before it. In bytes it does not.
  bytes constant bytea := convert_to(body, 'UTF8');
  start int := 0;
  stop int;
  part text;
  last_word text;
begin
  while start + most_bytes < octet_length(bytes) loop
    stop := start + most_bytes;
    while get_byte(bytes, stop) & 192 = 128 loop  -- inside a character
      stop := stop - 1;
    end loop;
    part := convert_from(substr(bytes, start + 1, stop - start), 'UTF8');
    last_word := regexp_replace(right(part, overlap) collate "C", '^.*\s', '');
    return next case when length(last_word) < overlap then left(part, length(part) - length(last_word)) else part end;
    start := stop - octet_length(last_word);
  end loop;
  return next convert_from(substr(bytes, start + 1), 'UTF8');
end $$;

-- Adds the rows that these entries have in memdb.later_lexemes to the BM25 index (sign 1), or takes them out (sign -1).
create function memdb.index_later_words(collection bigint, sign int, ids bigint[]) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
declare
  batch record;
begin
  for batch in
    select array_agg(entry_id) entry_ids, array_agg(lexemes) vectors, array_agg(length) lengths
    from memdb.later_lexemes where collection_id = collection and entry_id = any (ids) and lexemes <> ''
    group by entry_id, part / 64
  loop
    perform memdb.index_words(collection, sign, batch.entry_ids, batch.vectors, batch.lengths);
    -- That call counted each row as one more entry of the collection. This one takes that back.
    perform memdb.index_words(
      collection, -sign, batch.entry_ids, array_fill(''::tsvector, array[cardinality(batch.entry_ids)]), batch.lengths);
  end loop;
end $$;

-- Stores and indexes the later words of those of these entries that are long, and have none stored.
create function memdb.add_later_words(collection bigint, ids bigint[]) returns void
language plpgsql set enable_seqscan = off set enable_nestloop = on set jit = off as $$
declare
  owner memdb.anchors;
  entry record;
begin
  select * into owner from memdb.anchors where collection_id = collection;
  for entry in
    select id, text, lexemes, length from memdb.entries e
    where collection_id = collection and id = any (ids) and memdb.is_long(text)
    and not exists (select from memdb.later_lexemes l where (l.collection_id, l.entry_id) = (collection, e.id))
  loop
    insert into memdb.later_lexemes (collection_id, entry_id, part, length, lexemes)
    with parts as materialized (
      select 0 n, entry.lexemes words union all
      select n, memdb.entry_lexemes(owner, body) from memdb.text_parts(entry.text) with ordinality p(body, n)
    ), repeated as (
      select n, array_agg(word) known from (
        select n, word, min(n) over (partition by word collate "C") first_part
        from parts, unnest(tsvector_to_array(words)) word) every
      where first_part < n group by n)
    select collection, entry.id, n, entry.length, ts_delete(words, coalesce(known, '{}'))
    from parts full join repeated using (n) where n > 0;
    perform memdb.index_later_words(collection, 1, array[entry.id]);
  end loop;
end $$;

create function memdb.forget_later_words(collection bigint, ids bigint[]) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
begin
  perform memdb.index_later_words(collection, -1, ids);
  delete from memdb.later_lexemes where collection_id = collection and entry_id = any (ids);
end $$;
