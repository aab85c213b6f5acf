create function memdb.lock_key(kind text, name text) returns bigint language sql immutable parallel safe
return hashtextextended('memdb/' || kind || '/' || name, 0);

create view memdb.catalog as
select c.kind, c.name, c.id, c.language,
  (select coalesce(sum(entries), 0)::bigint from memdb.counts where collection_id = c.id and lexeme = '') entries,
  v.id set_id, v.embedder, v.loadable, v.dimensions, v.table_name
from memdb.collections c left join memdb.vector_sets v on v.collection_id = c.id and v.state = 'active';

-- A function, so that the catalog is read with a snapshot taken after the wait for the lock.
create function memdb.lock_collection(of_kind text, of_name text, exclusive boolean) returns setof memdb.catalog
language plpgsql set enable_seqscan = off set jit = off as $$
begin
  if exclusive then
    perform pg_advisory_xact_lock(memdb.lock_key(of_kind, of_name));
  else
    perform pg_advisory_xact_lock_shared(memdb.lock_key(of_kind, of_name));
  end if;
  if current_setting('transaction_isolation') <> 'read committed' then
    -- Fails if the vectors have moved since the snapshot, which would otherwise send new ones to the old place.
    perform from memdb.collections c left join lateral (
      select from memdb.vector_sets where collection_id = c.id for share) v on true
    where (c.kind, c.name) = (of_kind, of_name) for share of c;
  end if;
  return query select * from memdb.catalog c where (c.kind, c.name) = (of_kind, of_name);
end $$;

-- Adds entries to the BM25 index (sign 1) or takes them out (sign -1).
create function memdb.index_entries(collection bigint, sign int, ids bigint[], vectors tsvector[], lengths smallint[])
returns void language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off
set work_mem = '32MB' as $$
declare
  -- At stricter isolation levels, touching a row that another writer changed would abort.
  may_fold constant boolean := current_setting('transaction_isolation') = 'read committed';
  terms text[];
  entry_deltas bigint[];
  token_deltas bigint[];
  free_rows tid[];
begin
  if sign = 1 then
    insert into memdb.postings (collection_id, lexeme, dilution, tf, length, entry_id)
    select collection, lexeme collate "C", memdb.dilution(cardinality(positions), length), cardinality(positions), length, id
    from unnest(ids, vectors, lengths) e(id, lexemes, length), unnest(lexemes) order by 2, 3, 4, 5, 6;
  else
    delete from memdb.postings where collection_id = collection and ctid = any (array(
      select p.ctid from unnest(ids, vectors, lengths) e(id, lexemes, length), unnest(lexemes) t,
        lateral (select ctid from memdb.postings p
                 where (p.collection_id, p.lexeme, p.dilution, p.tf, p.length, p.entry_id)
                     = (collection, t.lexeme collate "C", memdb.dilution(cardinality(positions), e.length),
                        cardinality(positions), e.length, e.id) limit 1) p));
  end if;
  -- A writer adds to a row of counts that nobody holds, or else inserts one, so writers never wait for each other.
  select array_agg(lexeme), array_agg(entries), array_agg(coalesce(tokens, 0)),
    array_agg((select ctid from memdb.counts c where may_fold and (c.collection_id, c.lexeme) = (collection, d.lexeme)
               limit 1 for update skip locked))
  into terms, entry_deltas, token_deltas, free_rows
  from (select lexeme collate "C" lexeme, sign * count(*) entries, sign * sum(length) filter (where lexeme = '') tokens
        from (select unnest(tsvector_to_array(lexemes) || ''::text) lexeme, length
              from unnest(vectors, lengths) e(lexemes, length)) t group by 1 order by 1) d;
  -- A statement of its own: the one above may have locked a version of a row that is newer than its snapshot.
  with delta as materialized (
    select * from unnest(terms, entry_deltas, token_deltas, free_rows) d(lexeme, entries, tokens, free_row)
  ), folded as (
    update memdb.counts c set entries = c.entries + d.entries, tokens = c.tokens + d.tokens
    from delta d where c.ctid = d.free_row)
  insert into memdb.counts (collection_id, lexeme, entries, tokens)
  select collection, lexeme, entries, tokens from delta where free_row is null;
end $$;

create function memdb.forget_entries(collection bigint, ids bigint[], vectors tsvector[], lengths smallint[])
returns void language plpgsql set enable_seqscan = off set jit = off as $$
declare
  v memdb.vector_sets;
begin
  perform memdb.index_entries(collection, -1, ids, vectors, lengths);
  for v in select * from memdb.vector_sets where collection_id = collection loop
    delete from memdb.embeddings where (collection_id, set_id) = (collection, v.id) and entry_id = any (ids);
    if v.table_name is not null then
      execute format('delete from memdb.%I where entry_id = any ($1)', v.table_name) using ids;
    end if;
  end loop;
end $$;

-- Triggers keep the index right whoever writes, plain SQL included. Grouping by id bounds the size of the arrays.
create function memdb.entries_changed() returns trigger language plpgsql set jit = off set enable_nestloop = off as $$
declare
  part record;
begin
  if tg_op = 'INSERT' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, lexemes, length, (row_number() over () - 1) / 4096 slice from new_rows) e
      group by collection_id, slice
    loop
      perform memdb.index_entries(part.collection_id, 1, part.ids, part.vectors, part.lengths);
    end loop;
  elsif tg_op = 'DELETE' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, lexemes, length, (row_number() over () - 1) / 4096 slice from old_rows
            where collection_id in (select id from memdb.collections)) e
      group by collection_id, slice
    loop
      perform memdb.forget_entries(part.collection_id, part.ids, part.vectors, part.lengths);
    end loop;
  else
    for part in
      select collection_id, array_agg(id) ids, array_agg(old_lexemes) old_vectors, array_agg(old_length) old_lengths,
        array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, o.lexemes old_lexemes, o.length old_length, n.lexemes, n.length,
              (row_number() over () - 1) / 4096 slice
            from old_rows o join new_rows n using (collection_id, id) where o.text_hash <> n.text_hash) e
      group by collection_id, slice
    loop
      perform memdb.forget_entries(part.collection_id, part.ids, part.old_vectors, part.old_lengths);
      perform memdb.index_entries(part.collection_id, 1, part.ids, part.vectors, part.lengths);
    end loop;
  end if;
  return null;
end $$;
-- The trigger's setting must not reach the lookups that it calls.
alter function memdb.index_entries set enable_nestloop = on;

create trigger added after insert on memdb.entries referencing new table as new_rows
  for each statement execute function memdb.entries_changed();
create trigger changed after update on memdb.entries referencing old table as old_rows new table as new_rows
  for each statement execute function memdb.entries_changed();
create trigger removed after delete on memdb.entries referencing old table as old_rows
  for each statement execute function memdb.entries_changed();

create function memdb.text_edited() returns trigger language plpgsql as $$
begin
  if (new.collection_id, new.id) <> (old.collection_id, old.id) then
    raise exception 'An entry cannot move to another id or collection. Add it there, and delete it here.';
  end if;
  new.text_hash := memdb.text_hash(new.text);
  new.lexemes := memdb.analyze((select language::regconfig from memdb.collections where id = new.collection_id), new.text);
  new.length := memdb.token_count(new.lexemes);
  return new;
end $$;

create trigger edited before update of text, id, collection_id on memdb.entries for each row
  when (new.text_hash = old.text_hash and (new.text, new.id, new.collection_id) <> (old.text, old.id, old.collection_id))
  execute function memdb.text_edited();

create function memdb.entries_truncated() returns trigger language plpgsql as $$
begin
  delete from memdb.postings;
  delete from memdb.counts;
  delete from memdb.embeddings;
  update memdb.vector_sets set table_name = null;
  return null;
end $$;

create trigger truncated after truncate on memdb.entries for each statement execute function memdb.entries_truncated();

-- Removing a whole collection or set by range is far quicker than entry by entry.
create function memdb.owner_removed() returns trigger language plpgsql as $$
begin
  if tg_table_name = 'collections' then
    delete from memdb.postings where collection_id = old.id;
    delete from memdb.counts where collection_id = old.id;
  else
    delete from memdb.embeddings where (collection_id, set_id) = (old.collection_id, old.id);
  end if;
  return null;
end $$;

create trigger removed after delete on memdb.collections for each row execute function memdb.owner_removed();
create trigger removed after delete on memdb.vector_sets for each row execute function memdb.owner_removed();

-- A record is an entry and a row in its kind's table: deleting the row deletes the entry. The argument is the kind.
create function memdb.records_removed() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
declare
  part record;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.entries where collection_id = any (array(select id from memdb.collections where kind = tg_argv[0]));
  else
    for part in select collection_id, array_agg(entry_id) ids from old_rows group by 1 loop
      delete from memdb.entries where collection_id = part.collection_id and id = any (part.ids);
    end loop;
  end if;
  return null;
end $$;

create trigger removed after delete on memdb.experiences referencing old table as old_rows
  for each statement execute function memdb.records_removed();
create trigger truncated after truncate on memdb.experiences
  for each statement execute function memdb.records_removed('experiences');
create trigger removed after delete on memdb.skills referencing old table as old_rows
  for each statement execute function memdb.records_removed();
create trigger truncated after truncate on memdb.skills
  for each statement execute function memdb.records_removed('skills');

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

create trigger edited after update of "desc" on memdb.skills for each row when (new."desc" <> old."desc")
  execute function memdb.searched_field_edited('key', 'desc');

-- Locks and clients know a collection by its name, and its lexemes are in its language.
create function memdb.collection_edited() returns trigger language plpgsql as $$
begin
  raise exception 'A collection cannot change its kind, name or language. Export it, and add it to a new one.';
end $$;

create trigger edited before update on memdb.collections for each row
  when ((new.kind, new.name, new.language) <> (old.kind, old.name, old.language))
  execute function memdb.collection_edited();

-- A plan made for a small table is kept until the table is analyzed, and only its owner may do that.
create function memdb.analyze_grown_tables() returns void language plpgsql
security definer set search_path = pg_catalog, pg_temp as $$
declare
  grown regclass;
begin
  for grown in
    select oid from pg_class where oid in (
      select objid from pg_depend where (refclassid, refobjid) = ('pg_namespace'::regclass, 'memdb'::regnamespace))
    and relkind = 'r' and relname !~ '^vectors_'
    and pg_relation_size(oid) > (2 * relpages::bigint + 2) * current_setting('block_size')::int
  loop
    execute format('analyze (skip_locked) %s', grown);
  end loop;
end $$;
revoke execute on function memdb.analyze_grown_tables from public;
