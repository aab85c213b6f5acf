-- Written by `make revision`, which overwrites it.

alter table memdb.graphs drop constraint graphs_collection_id_fkey;
alter table memdb.edges drop constraint edges_collection_id_fkey;
alter table memdb.documents drop constraint documents_collection_id_fkey;
alter table memdb.extracted drop constraint extracted_collection_id_fkey;
alter table memdb.past_facts drop constraint past_facts_collection_id_fkey;
drop function memdb.vector_hits(bigint,bigint,real[],integer,integer,memdb.filter,bigint[]);
drop function memdb.nearest(bigint,bigint,real[],integer,integer,bigint[]);
drop function memdb.best_by_postings(bigint,memdb.query,double precision,integer,integer);
drop trigger removed on memdb.vector_sets;
drop function memdb.measure_effort(memdb.vector_sets,text,bytea[],bigint[]);
drop function memdb.sample_vectors(memdb.vector_sets);
drop function memdb.forget_retired_tables(bigint);
drop view memdb.retired_vector_tables;
drop function memdb.outgrew_copy(memdb.vector_sets,text);
drop function memdb.copy_vectors(memdb.vector_sets,text,bigint[]);
drop function memdb.hnsw_is_valid(bigint,text);
drop function memdb.crowds_in(memdb.vector_sets);
drop function memdb.shortlist(bigint,bigint,bigint,bigint,bigint[]);
drop function memdb.stamped_vectors(bigint,bigint,integer);
drop trigger removed on memdb.embeddings;
drop trigger changed on memdb.embeddings;
drop trigger added on memdb.embeddings;
drop function memdb.embeddings_changed();
drop function memdb.change_stamp(bigint,bigint,bigint);
drop function memdb.fold_stamp(bigint,bigint,bigint);
drop function memdb.random_stamp();
drop function memdb.stamp_of(bigint,halfvec);
drop function memdb.vector_bytes(halfvec);
drop table memdb.stamps;
drop function memdb.shrink_postings_index();
drop function memdb.end_load(bigint);
drop function memdb.begin_load(bigint,bigint,double precision);
drop table memdb.loads;
drop function memdb.pack_postings(bigint,text,boolean);
drop function memdb.pack_lexemes(bigint,text[],bigint);
drop function memdb.apply_retractions(bigint,text[],integer);
drop function memdb.remove_packed(bigint,text[],bigint[]);
drop function memdb.remove_from_blocks(bigint,text[],bigint[]);
drop function memdb.hold_blocks(bigint,text[],bigint[]);
drop function memdb.dilution_of(bigint);
drop function memdb.entry_of(bigint);
drop function memdb.length_of(bigint);
drop function memdb.tf_of(bigint);
drop function memdb.packed(integer,integer,bigint);
drop function memdb.highest_packed_id();
drop table memdb.posting_blocks;
drop function memdb.index_as_rows(bigint,bigint,bigint);
drop function memdb.index_words(bigint,integer,bigint[],tsvector[],smallint[]);
drop function memdb.has_unmerged(bigint);
drop function memdb.leave_unmerged(bigint,text[],boolean);
alter table memdb.unmerged drop constraint unmerged_collection_id_fkey;
drop function memdb.entry_lexemes(memdb.anchors,text);
alter table memdb.reindexing drop constraint reindexing_collection_id_fkey;
drop function memdb.count_expired(bigint);
alter table memdb.entries drop constraint entries_collection_id_fkey;
drop trigger edited on memdb.collections;
alter table memdb.vector_sets drop constraint vector_sets_collection_id_fkey;
drop trigger truncated on memdb.collections;
drop trigger anchored on memdb.collections;
drop function memdb.follow_collections();
drop function memdb.set_local(text,text);
drop function memdb.is_distributed();
alter table memdb.vector_tables drop column measured_rows;
alter table memdb.vector_tables drop column effort;
alter table memdb.unmerged drop column not_before;
alter table memdb.entries add constraint entries_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.collections(id) ON DELETE CASCADE;
alter table memdb.vector_sets add constraint vector_sets_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.collections(id) ON DELETE CASCADE;

CREATE OR REPLACE FUNCTION memdb.index_entries(collection bigint, sign integer, ids bigint[], vectors tsvector[], lengths smallint[])
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
 SET work_mem TO '32MB'
 SET enable_nestloop TO 'on'
AS $function$
declare
  terms text[];
  entry_deltas bigint[];
  token_deltas bigint[];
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
  select array_agg(lexeme), array_agg(entries), array_agg(coalesce(tokens, 0)) into terms, entry_deltas, token_deltas
  from (select lexeme collate "C" lexeme, sign * count(*) entries, sign * sum(length) filter (where lexeme = '') tokens
        from (select unnest(tsvector_to_array(lexemes) || ''::text) lexeme, length
              from unnest(vectors, lengths) e(lexemes, length)) t group by 1 order by 1) d;
  if current_setting('transaction_isolation') = 'read committed' then
    perform memdb.fold_counts(collection, terms, entry_deltas, token_deltas);
    return;
  end if;
  begin
    perform memdb.fold_counts(collection, terms, entry_deltas, token_deltas);
  exception when serialization_failure then  -- another writer has changed one of those rows since the snapshot
    insert into memdb.counts (collection_id, lexeme, entries, tokens)
    select collection, * from unnest(terms, entry_deltas, token_deltas);
    insert into memdb.unmerged (collection_id, lexemes) values (collection, terms);
  end;
end $function$;

CREATE OR REPLACE FUNCTION memdb.forget_entries(collection bigint, ids bigint[], vectors tsvector[], lengths smallint[])
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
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
end $function$;

CREATE OR REPLACE FUNCTION memdb.entries_changed()
 RETURNS trigger
 LANGUAGE plpgsql
 SET jit TO 'off'
 SET enable_nestloop TO 'off'
AS $function$
declare
  part record;
begin
  if tg_op = 'INSERT' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, lexemes, length, sum(greatest(length, 256)) over so_far / 1048576 slice
            from new_rows window so_far as (rows unbounded preceding)) e
      group by collection_id, slice
    loop
      perform memdb.index_entries(part.collection_id, 1, part.ids, part.vectors, part.lengths);
    end loop;
  elsif tg_op = 'DELETE' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, lexemes, length, sum(greatest(length, 256)) over so_far / 1048576 slice
            from old_rows where collection_id in (select id from memdb.collections)
            window so_far as (rows unbounded preceding)) e
      group by collection_id, slice
    loop
      perform memdb.forget_entries(part.collection_id, part.ids, part.vectors, part.lengths);
    end loop;
  else
    for part in
      select collection_id, array_agg(id) ids, array_agg(old_lexemes) old_vectors, array_agg(old_length) old_lengths,
        array_agg(lexemes) vectors, array_agg(length) lengths, new_text
      from (select collection_id, id, o.lexemes old_lexemes, o.length old_length, n.lexemes, n.length,
              o.text_hash <> n.text_hash new_text, sum(greatest(o.length, n.length, 256)) over so_far / 1048576 slice
            from old_rows o join new_rows n using (collection_id, id)
            where o.text_hash <> n.text_hash or o.lexemes <> n.lexemes window so_far as (rows unbounded preceding)) e
      group by collection_id, slice, new_text
    loop
      -- An entry whose lexemes alone have changed keeps its embedding.
      if part.new_text then
        perform memdb.forget_entries(part.collection_id, part.ids, part.old_vectors, part.old_lengths);
      else
        perform memdb.index_entries(part.collection_id, -1, part.ids, part.old_vectors, part.old_lengths);
      end if;
      perform memdb.index_entries(part.collection_id, 1, part.ids, part.vectors, part.lengths);
    end loop;
  end if;
  return null;
end $function$;

CREATE OR REPLACE FUNCTION memdb.text_edited()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
declare
  owner memdb.collections;
begin
  if (new.collection_id, new.id) <> (old.collection_id, old.id) then
    raise exception 'An entry cannot move to another id or collection. Add it there, and delete it here.';
  end if;
  new.text_hash := memdb.text_hash(new.text);
  select * into owner from memdb.collections where id = new.collection_id;
  new.analyzer_version := owner.analyzer_version;
  new.lexemes := memdb.entry_lexemes(owner, new.text);
  new.length := memdb.token_count(new.lexemes);
  return new;
end $function$;

CREATE OR REPLACE FUNCTION memdb.entries_truncated()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
begin
  delete from memdb.postings;
  delete from memdb.counts;
  delete from memdb.embeddings;
  update memdb.vector_sets set table_name = null;
  return null;
end $function$;

CREATE OR REPLACE FUNCTION memdb.owner_removed()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
begin
  if tg_table_name = 'collections' then
    delete from memdb.postings where collection_id = old.id;
    delete from memdb.counts where collection_id = old.id;
  else
    delete from memdb.embeddings where (collection_id, set_id) = (old.collection_id, old.id);
  end if;
  return null;
end $function$;

CREATE TRIGGER removed AFTER DELETE ON memdb.collections FOR EACH ROW EXECUTE FUNCTION memdb.owner_removed();
CREATE TRIGGER removed AFTER DELETE ON memdb.vector_sets FOR EACH ROW EXECUTE FUNCTION memdb.owner_removed();

CREATE OR REPLACE FUNCTION memdb.collection_edited()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
begin
  if (new.scope, new.kind, new.name) <> (old.scope, old.kind, old.name) then
    raise exception 'A collection cannot change its scope, kind or name. Export it, and add it to a new one.';
  elsif not exists (select from memdb.reindexing where (collection_id, language, analyzer_version)
                                                     = (old.id, old.language, old.analyzer_version)) then
    raise exception 'A collection cannot change its language or analyzer without its lexemes. Run: memdb reindex';
  end if;
  return new;
end $function$;

CREATE OR REPLACE FUNCTION memdb.needs_index(v memdb.vector_sets, from_rows integer)
 RETURNS boolean
 LANGUAGE plpgsql
 STABLE
AS $function$
declare
  own constant regclass := to_regclass('memdb.' || quote_ident(v.table_name));
  waiting bigint;
  indexed bigint;
begin
  select count(*) into waiting from (
    select from memdb.embeddings where (collection_id, set_id) = (v.collection_id, v.id) limit from_rows) e;
  if own is null then
    return waiting >= from_rows and v.dimensions <= 4000;  -- the most that HNSW takes
  end if;
  execute format('select count(*) from %s', own) into indexed;
  return waiting > 0
    or not exists (select from pg_index i join pg_class c on c.oid = indexrelid join pg_am a on a.oid = relam
                   where indrelid = own and indisvalid and amname = 'hnsw')
    -- A table far larger than its live rows means a graph full of dead ones. Wide rows leave gaps in any page.
    or pg_relation_size(own) > 1.25 * 8192 * ceil(indexed / greatest(1, floor(8168.0 / (2 * v.dimensions + 80))))
    or memdb.has_new_crowds(v);
end $function$;

CREATE OR REPLACE FUNCTION memdb.autovacuum_yields_within()
 RETURNS text
 LANGUAGE sql
 STABLE
RETURN ((SELECT ((pg_settings.setting)::integer + 1000) FROM pg_settings WHERE (pg_settings.name = 'deadlock_timeout'::text)))::text;

CREATE OR REPLACE FUNCTION memdb.index_vectors(collection bigint, vector_set bigint, from_rows integer, wait boolean)
 RETURNS boolean
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET jit TO 'off'
 SET enable_nestloop TO 'off'
AS $function$
declare
  builder constant bigint := hashtextextended('memdb index ' || vector_set, 0);
  writers constant bigint := (select memdb.lock_key(kind, name) from memdb.collections where id = collection);
  v memdb.vector_sets;
  own text;
  tried timestamptz;
  outgrown boolean;
begin
  if wait then
    perform pg_advisory_xact_lock(builder);
  elsif not pg_try_advisory_xact_lock(builder) then
    return false;
  end if;
  select * into v from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if not found then
    return false;
  end if;

  select table_name, tried_at into own, tried from memdb.vector_tables
  where (collection_id, set_id) = (collection, vector_set) and tried_at is not null
  and to_regclass('memdb.' || quote_ident(table_name)) is not null;
  if own is not null then
    -- While the collection stays in use, adds queue for its lock only once a minute.
    if not wait and tried > now() - interval '1 minute' and exists (
      select from pg_locks where (locktype, objsubid, classid::bigint << 32 | objid::bigint) = ('advisory', 1, writers)
      and database = (select oid from pg_database where datname = current_database())) then
      return false;
    end if;
    execute format('select (select count(*) from (%s) v) > 2 * (select count(*) from memdb.%I)', memdb.vectors_query(v), own)
    into outgrown;
    own := case when not outgrown then own end;  -- building again is quicker than adding that many
  end if;
  if own is null then
    delete from memdb.vector_tables where (collection_id, set_id) = (collection, vector_set) and tried_at is not null;
    if (not wait and memdb.vectors_published()) or not memdb.needs_index(v, from_rows) then
      return false;
    end if;
    own := memdb.build_vector_table(v);
  end if;
  perform memdb.catch_up_vector_table(v, own);
  update memdb.vector_tables set tried_at = clock_timestamp() where (collection_id, table_name) = (collection, own);

  begin
    -- Writers queue behind this lock, so it is not waited for long.
    perform set_config('lock_timeout', '500ms', true);
    perform pg_advisory_xact_lock(writers);
    select * into v from memdb.vector_sets where (collection_id, id) = (collection, vector_set) for update;
    if not found then
      execute format('drop table memdb.%I', own);
      delete from memdb.vector_tables where (collection_id, table_name) = (collection, own);
      return false;
    end if;
    perform memdb.catch_up_vector_table(v, own);
    delete from memdb.embeddings where (collection_id, set_id) = (collection, vector_set);
    update memdb.vector_sets set table_name = own where (collection_id, id) = (collection, vector_set);
    update memdb.vector_tables set tried_at = null where (collection_id, table_name) = (collection, own);
  exception when lock_not_available then
    return false;
  end;
  return true;
end $function$;

CREATE OR REPLACE FUNCTION memdb.drop_retired_tables()
 RETURNS void
 LANGUAGE plpgsql
 SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET lock_timeout TO '1s'
AS $function$
declare
  retired name;
begin
  delete from memdb.vector_tables where (collection_id, table_name) in (
    select collection_id, table_name from memdb.vector_tables t where not exists (
      select from memdb.vector_sets v where (v.collection_id, v.id) = (t.collection_id, t.set_id)
      and (v.table_name = t.table_name or t.tried_at is not null))
    for update skip locked);
  for retired in
    select relname from pg_class where relnamespace = 'memdb'::regnamespace and relkind = 'r'
    and relname ~ '^vectors_[0-9]+$' and not exists (select from memdb.vector_sets where table_name = relname::text collate "default")
    and not exists (select from memdb.vector_tables where table_name = relname::text collate "default")
  loop
    begin
      perform set_config('lock_timeout', memdb.autovacuum_yields_within(), true);
      execute format('drop table if exists memdb.%I', retired);
    exception when lock_not_available then  -- a long reader, such as pg_dump; the next call drops it
      null;
    end;
  end loop;
end $function$;

CREATE OR REPLACE FUNCTION memdb.weigh_query(collection bigint, body text)
 RETURNS memdb.query
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
declare
  weighed memdb.query;
begin
  select array_agg(lexeme), array_agg(df), array_agg(weight), jsonb_object_agg(lexeme, weight), min(n),
    min(mean_length)
  into weighed
  from (select t.lexeme, df, cardinality(positions) * ln(1 + (n - df + 0.5) / (df + 0.5::float8)) weight, n, mean_length
        from (select sum(entries)::float8 n, sum(tokens)::float8 / nullif(sum(entries), 0)::float8 mean_length
              from memdb.counts where collection_id = collection and lexeme = '') whole,
          unnest((select case when exists (select from memdb.reindexing where collection_id = collection)
                    then memdb.analyze_query_every_way(collection, body)
                    else memdb.analyze_query(language, analyzer_version, body) end
                  from memdb.collections where id = collection)) t,
          lateral (select sum(entries)::bigint df from memdb.counts c
                   where c.collection_id = collection and c.lexeme = t.lexeme collate "C") c
        where df > 0 order by df, t.lexeme collate "C") terms;
  return weighed;
end $function$;

CREATE OR REPLACE FUNCTION memdb.best_by_postings(collection bigint, query memdb.query, budget double precision, most integer)
 RETURNS bigint[]
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
declare
  terms constant text[] := query.terms;
  weights constant float8[] := query.weights;
  frequencies constant bigint[] := query.frequencies;
  mean_length constant float8 := query.mean_length;
  quotas bigint[];
  claims_left float8 := 0;
  postings_left bigint := 0;
  ties int := 0;
begin
  -- A term's claim on the budget rises steeply with its weight. What a rare term cannot use passes to the next.
  for i in 1 .. cardinality(terms) loop
    claims_left := claims_left + weights[i] ^ 3;
    postings_left := postings_left + frequencies[i];
  end loop;
  if postings_left <= budget then
    ties := 200;  -- so that keys decide between equal entries, and not the order in which they were added
  end if;
  for i in 1 .. cardinality(terms) loop
    quotas[i] := case when postings_left <= budget then frequencies[i]
      else least(frequencies[i], ceil(budget * least(1, weights[i] ^ 3 / greatest(claims_left, 1e-60)))) end;
    budget := greatest(0, budget - quotas[i]);
    postings_left := postings_left - frequencies[i];
    claims_left := claims_left - weights[i] ^ 3;
  end loop;
  return array(
    select entry_id from (
      select entry_id, sum(weight * memdb.saturation(tf, length, mean_length)) score
      from unnest(terms, weights, quotas) q(term, weight, quota),
        lateral (select entry_id, tf, length from memdb.postings
                 where collection_id = collection and lexeme = term collate "C"
                 order by dilution, tf, length, entry_id limit quota) p
      group by entry_id order by score desc, entry_id limit most + ties) best
    order by score desc fetch first (most) rows with ties);
end $function$;

CREATE OR REPLACE FUNCTION memdb.keyword_candidates(collection bigint, query memdb.query, wanted integer, filter memdb.filter)
 RETURNS bigint[]
 LANGUAGE plpgsql
 STABLE
AS $function$
declare
  -- The more terms a query has, the less any one of them says, so it needs more postings and more candidates.
  terms constant int := least(cardinality(query.terms), 60);
  growth constant float8 := greatest(1, query.entries / 100000) ^ 0.35;
  budget float8 := (2200 + 150 * terms + 10 * wanted) * growth;
  most int := greatest(50 * growth + 5 * terms, wanted + wanted / 2);
  postings constant bigint := (select sum(f) from unnest(query.frequencies) f);
  ids bigint[] := filter.ids;
  reach int;
  best bigint[];
begin
  if query.terms is null then
    return '{}';
  end if;
  -- Reading every posting makes the order exact, which saves scoring spare candidates.
  if postings <= 1.5 * budget then
    budget := postings;
    most := wanted + 2;
  end if;
  while filter.every is null loop
    best := memdb.best_by_postings(collection, query, budget, most);
    if cardinality(best) >= wanted or budget >= postings then
      return best;
    end if;
    budget := 4 * budget;  -- thousands of terms spread it so thin that all may lead to the same few entries
  end loop;
  if ids is null then
    reach := ceil((1.2 * most + 20) / filter.share);
    budget := budget / sqrt(filter.share);
    best := memdb.best_by_postings(collection, query, budget, reach);
    ids := memdb.passing(collection, filter.among, filter.arguments, best);
    if cardinality(ids) >= greatest(wanted, most / 2) or (postings <= budget and cardinality(best) < reach) then
      return ids;
    end if;
    -- Too few of the best matches pass the filter, so start from all entries that do.
    ids := memdb.passing(collection, filter.every, filter.arguments, favour => query);
  end if;
  -- All are scored if they are few, or if memdb.passing left them in no order. Its order is less sure for more terms.
  return case when cardinality(ids) <= 300 or terms > memdb.rough_score_terms() then ids
    else ids[:30 + 2 * wanted + 2 * terms] end;
end $function$;

CREATE OR REPLACE FUNCTION memdb.nearest(collection bigint, vector_set bigint, numbers real[], most integer, effort integer)
 RETURNS TABLE(entry_id bigint, score double precision)
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET enable_sort TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
 SET max_parallel_workers_per_gather TO '0'
AS $function$
declare
  query constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  own text;
  crowds bytea[];
  size float8;
  uncrowded text;
  walk text;
  found_rows bigint := 0;
  callers_effort text;
  callers_scan text;
  ignored text;
begin
  -- Entries that tie at the cut are kept, up to a point, so that their keys decide and not the order of adding.
  return query
  select best.entry_id, 1 - distance from (
    select e.entry_id, memdb.distance(e.embedding, query) distance from memdb.embeddings e
    where (e.collection_id, e.set_id) = (collection, vector_set) order by 2, 1 limit most + 200) best
  order by distance fetch first (most) rows with ties;
  select table_name, (select t.crowds from memdb.vector_tables t
                      where (t.collection_id, t.table_name) = (collection, v.table_name)),
    (select sum(entries) from memdb.counts where collection_id = collection and lexeme = '')
  into own, crowds, size from memdb.vector_sets v
  where (collection_id, id) = (collection, vector_set) and table_name is not null;
  if own is null then
    return;
  end if;
  if crowds is not null then
    uncrowded := 'where not ' || memdb.in_crowd(crowds);
    -- One member tells how near its crowd is, so only the nearest crowds are read.
    return query execute format($sql$
      select member.entry_id, 1 - crowd.distance from (
        select hash, (select memdb.distance(embedding, $1) from memdb.%1$I
                      where %2$s and memdb.vector_hash(embedding) = hash limit 1) distance
        from unnest($3) hash order by 2) crowd,
        lateral (select entry_id from memdb.%1$I
                 where %2$s and memdb.vector_hash(embedding) = hash order by entry_id limit $2) member
      order by crowd.distance limit $2$sql$, own, memdb.in_crowd(crowds)) using query, most, crowds;
  end if;
  walk := format('select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I %s
    order by memdb.distance(embedding, $1) limit $2', own, uncrowded);
  -- These two are set and put back by hand. With a SET clause for them, only a superuser could restore this function.
  callers_effort := current_setting('hnsw.ef_search');
  callers_scan := current_setting('hnsw.iterative_scan');
  if callers_scan <> 'off' then
    ignored := set_config('hnsw.iterative_scan', 'off', true);
  end if;
  -- A larger graph needs a longer walk for the same recall. Resetting ef_search tells what the server, database,
  -- role or connection asks for, which counts if it is more.
  ignored := set_config('hnsw.ef_search', least(1000, greatest(
    effort * greatest(1, size / 100000) ^ 0.25, set_config('hnsw.ef_search', null, true)::int))::int::text, true);
  -- A walk that can be resumed keeps every vector that it rejects, which takes an eighth longer.
  if most < 1000 then
    return query execute walk using query, most;
    get diagnostics found_rows = row_count;
  end if;
  if found_rows < most then
    perform set_config('hnsw.iterative_scan', 'relaxed_order', true);
    return query execute walk using query, most;
    get diagnostics found_rows = row_count;
  end if;
  ignored := set_config('hnsw.ef_search', callers_effort, true);
  ignored := set_config('hnsw.iterative_scan', callers_scan, true);
  -- A graph with many dead or equal vectors can come up short; then nothing but reading them all will do.
  if found_rows < most then
    return query execute format(
      'select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I order by 2 desc, 1 limit $2', own) using query, most;
  end if;
end $function$;

CREATE OR REPLACE FUNCTION memdb.vector_hits(collection bigint, vector_set bigint, numbers real[], wanted integer, effort integer, filter memdb.filter)
 RETURNS TABLE(entry_id bigint, score double precision)
 LANGUAGE plpgsql
 STABLE
 SET jit TO 'off'
AS $function$
declare
  ids bigint[] := filter.ids;
  reach int;
  near bigint[];
begin
  if filter.every is null then
    return query select distinct * from memdb.nearest(collection, vector_set, numbers, wanted, effort) n
    order by n.score desc fetch first (wanted) rows with ties;
    return;
  end if;
  if ids is null then
    reach := ceil((1.3 * wanted + 10) / filter.share);
  end if;
  while ids is null loop
    if reach > 5000 then  -- from here, scoring all that pass is quicker than walking the graph
      ids := memdb.passing(collection, filter.every, filter.arguments);
    else
      near := array(
        select n.entry_id
        from (select distinct * from memdb.nearest(collection, vector_set, numbers, reach, greatest(160, reach + 40))) n
        order by n.score desc fetch first (reach) rows with ties);
      ids := memdb.passing(collection, filter.among, filter.arguments, near);
      if cardinality(ids) < wanted and cardinality(near) >= reach then
        ids := null;
        reach := reach * 4;
      end if;
    end if;
  end loop;
  return query select * from memdb.vector_scores(collection, vector_set, numbers, ids) s
  order by s.score desc fetch first (wanted) rows with ties;
end $function$;

CREATE OR REPLACE FUNCTION memdb.metadata_changed()
 RETURNS trigger
 LANGUAGE plpgsql
 SET jit TO 'off'
 SET enable_nestloop TO 'off'
 SET enable_hashagg TO 'off'
AS $function$
begin
  if tg_table_name = 'collections' then
    delete from memdb.numbers where collection_id = old.id;
  elsif tg_op = 'TRUNCATE' then
    delete from memdb.numbers;
  elsif tg_op = 'INSERT' then
    perform memdb.index_numbers(collection_id, 1, array_agg(id), array_agg(metadata))
    from new_rows where metadata <> '{}' group by collection_id, memdb.metadata_slice(id, metadata);
  elsif tg_op = 'DELETE' then
    perform memdb.index_numbers(collection_id, -1, array_agg(id), array_agg(metadata))
    from old_rows where collection_id = any (array(
      select id from memdb.collections where id = any (array(select distinct collection_id from old_rows))))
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
end $function$;

CREATE TRIGGER numbers_removed AFTER DELETE ON memdb.collections FOR EACH ROW EXECUTE FUNCTION memdb.metadata_changed();
alter table memdb.edges add constraint edges_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.collections(id) ON DELETE CASCADE;
alter table memdb.graphs add constraint graphs_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.collections(id) ON DELETE CASCADE;

CREATE OR REPLACE FUNCTION memdb.nodes_removed()
 RETURNS trigger
 LANGUAGE plpgsql
 SET jit TO 'off'
AS $function$
declare
  part record;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.edges;
    return null;
  end if;
  for part in select collection_id, array_agg(entry_id) ids from old_rows group by 1 loop
    if exists (select from memdb.collections where id = part.collection_id) then
      perform memdb.unlink_nodes(part.collection_id, part.ids);
    end if;
  end loop;
  return null;
end $function$;

alter table memdb.documents add constraint documents_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.collections(id) ON DELETE CASCADE;

CREATE OR REPLACE FUNCTION memdb.passages_left()
 RETURNS trigger
 LANGUAGE plpgsql
 SET jit TO 'off'
AS $function$
declare
  part record;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.documents;
  else
    for part in
      select collection_id, array_agg(distinct source) sources from old_rows
      where collection_id in (select id from memdb.collections) group by 1
    loop
      perform memdb.forget_documents(part.collection_id, part.sources);
    end loop;
  end if;
  return null;
end $function$;

create or replace view memdb_report.collections with (security_barrier=true) as
 SELECT c.name AS collection,
    c.kind,
    (s.entries - ( SELECT count(*) AS count
           FROM memdb.expired
          WHERE (expired.collection_id = c.id))) AS count,
    s.language,
    s.embedder,
    s.dimensions,
    ( SELECT min(live_entries.created_at) AS min
           FROM memdb.live_entries
          WHERE (live_entries.collection_id = c.id)) AS oldest_at,
    ( SELECT max(live_entries.created_at) AS max
           FROM memdb.live_entries
          WHERE (live_entries.collection_id = c.id)) AS newest_at,
    c.scope
   FROM (memdb.readable_collections c
     JOIN memdb.scoped_catalog s USING (id));

CREATE TRIGGER edited BEFORE UPDATE ON memdb.collections FOR EACH ROW WHEN (((new.scope <> old.scope) OR (new.kind <> old.kind) OR (new.name <> old.name) OR (new.language <> old.language) OR (new.analyzer_version <> old.analyzer_version))) EXECUTE FUNCTION memdb.collection_edited();
alter table memdb.reindexing add constraint reindexing_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.collections(id) ON DELETE CASCADE;
alter table memdb.unmerged add constraint unmerged_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.collections(id) ON DELETE CASCADE;

CREATE OR REPLACE FUNCTION memdb.fold_counts(collection bigint, terms text[], entry_deltas bigint[], token_deltas bigint[])
 RETURNS void
 LANGUAGE plpgsql
AS $function$
declare
  -- An open transaction keeps every old version of a row, and the newest is usually last in the index. BETWEEN makes
  -- the scan run backward: with =, the planner would drop the ORDER BY.
  free_rows constant tid[] := array(
    select (select ctid from memdb.counts c where c.collection_id = collection and c.lexeme between term and term
            order by c.lexeme desc limit 1 for update skip locked)
    from unnest(terms) term);
  backlog text[];
begin
  -- A statement of its own: the one above may have locked a version of a row that is newer than its snapshot.
  with delta as materialized (
    select d.*, (select c.entries + d.entries = 0 and c.tokens + d.tokens = 0 from memdb.counts c where ctid = free_row) spent
    from unnest(terms, entry_deltas, token_deltas, free_rows) d(lexeme, entries, tokens, free_row)
  ), folded as (
    update memdb.counts c set entries = c.entries + d.entries, tokens = c.tokens + d.tokens
    from delta d where c.ctid = d.free_row and not spent
  ), emptied as (
    delete from memdb.counts where ctid = any (array(select free_row from delta where spent)))
  insert into memdb.counts (collection_id, lexeme, entries, tokens)
  select collection, lexeme, entries, tokens from delta where free_row is null;

  if exists (select from memdb.unmerged where collection_id = collection) then
    -- The limit bounds what one write does for others.
    with taken as (
      delete from memdb.unmerged where collection_id = collection and id = any (array(
        select id from memdb.unmerged where collection_id = collection limit 256 for update skip locked))
      returning lexemes)
    select array_agg(distinct lexeme) into backlog from taken, unnest(lexemes) lexeme;
    perform memdb.merge_counts(collection, backlog);
  end if;
end $function$;

CREATE OR REPLACE FUNCTION memdb.lock_catalog(of_scope text[], of_kind text, of_name text, exclusive boolean)
 RETURNS SETOF memdb.scoped_catalog
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
begin
  for depth in 1 .. cardinality(of_scope) loop
    perform pg_advisory_xact_lock_shared(memdb.scope_lock_key(of_scope[:depth]));
  end loop;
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
  return query select * from memdb.scoped_catalog c where (c.kind, c.name) = (of_kind, of_name);
end $function$;

CREATE OR REPLACE FUNCTION memdb.purge_idle_vectors(collections bigint[])
 RETURNS void
 LANGUAGE plpgsql
 SET jit TO 'off'
AS $function$
declare
  idle record;
begin
  for idle in
    select collection_id, table_name from memdb.vector_tables t where collection_id = any (collections) and not exists (
      select from memdb.vector_sets v where (v.collection_id, v.table_name) = (t.collection_id, t.table_name))
  loop
    begin
      execute format('delete from memdb.%I where not exists (
        select from memdb.entries e where (e.collection_id, e.id) = ($1, entry_id))', idle.table_name)
      using idle.collection_id;
    exception when undefined_table then  -- it has just been dropped
      null;
    end;
  end loop;
end $function$;

CREATE OR REPLACE FUNCTION memdb.erase_scope(scope text[])
 RETURNS bigint
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
declare
  doomed bigint[];
  records bigint;
  own text;
begin
  -- One lock for all of them, since PostgreSQL has room for only some thousands. It also keeps new ones out.
  for depth in 1 .. cardinality(scope) - 1 loop
    perform pg_advisory_xact_lock_shared(memdb.scope_lock_key(scope[:depth]));
  end loop;
  perform pg_advisory_xact_lock(memdb.scope_lock_key(scope));
  doomed := memdb.collections_in(scope, true);
  select coalesce(sum(entries - (select count(*) from memdb.expired where collection_id = id)), 0) into records
  from memdb.scoped_catalog where id = any (doomed);
  -- A table of vectors is dropped only after the commit, and not while pg_dump holds it, so it is emptied now.
  for own in delete from memdb.vector_sets where collection_id = any (doomed) returning table_name loop
    if to_regclass('memdb.' || quote_ident(own)) is not null then
      execute format('delete from memdb.%I', own);
    end if;
  end loop;
  delete from memdb.collections where id = any (doomed);
  perform memdb.purge_idle_vectors(doomed);
  return records;
end $function$;

CREATE OR REPLACE FUNCTION memdb.build_vector_table(v memdb.vector_sets)
 RETURNS text
 LANGUAGE plpgsql
AS $function$
declare
  pgvector constant regnamespace := (select extnamespace from pg_extension where extname = 'vector');
  own text;
  copied bigint;
  crowds bytea[];
  build text;
  privilege record;
begin
  -- The old table is about to go. This keeps autovacuum from mending its graph, which is slower than building one.
  if v.table_name is not null then
    begin
      perform set_config('lock_timeout', memdb.autovacuum_yields_within(), true);
      execute format('lock table memdb.%I in share update exclusive mode', v.table_name);
      perform set_config('lock_timeout', null, true);
    exception when lock_not_available then
      null;
    end;
  end if;

  own := 'vectors_' || nextval('memdb.vector_sets_id_seq');
  execute format('create table memdb.%I (collection_id bigint not null, entry_id bigint not null,
    text_hash bytea not null, embedding %s.halfvec(%s) not null) with (toast_tuple_target = 8160)',
    own, pgvector, v.dimensions);
  execute format('insert into memdb.%I select $1, * from (%s) v', own, memdb.vectors_query(v)) using v.collection_id;
  get diagnostics copied = row_count;
  execute format('alter table memdb.%I add primary key (entry_id), alter embedding set statistics 0', own);
  for privilege in
    select privilege_type, grantee from pg_class, aclexplode(relacl)
    where oid = 'memdb.embeddings'::regclass and grantee <> relowner
  loop
    execute format('grant %s on memdb.%I to %s', privilege.privilege_type, own,
                   case privilege.grantee when 0 then 'public' else privilege.grantee::regrole::text end);
  end loop;

  crowds := memdb.crowds_in(format('memdb.%I', own)::regclass);
  if crowds is not null then
    execute format('create index %I on memdb.%I (memdb.vector_hash(embedding), entry_id) where %s',
                   own || '_crowds', own, memdb.in_crowd(crowds));
  end if;

  -- A graph that does not fit in memory builds many times slower. shared_buffers says what this server can spare.
  perform set_config('maintenance_work_mem', least(
    16384 + copied * (2 * v.dimensions + 1024) / 1024, 2097151,
    (select max(pg_size_bytes(current_setting(s))) / 1024 from unnest('{shared_buffers,maintenance_work_mem}'::text[]) s)
  )::bigint::text, true);
  build := format('create index %I on memdb.%I using hnsw (embedding %s.halfvec_cosine_ops) %s',
                  own || '_hnsw', own, pgvector, 'where not ' || memdb.in_crowd(crowds));
  begin
    execute build;
  exception when disk_full or out_of_memory then  -- a parallel build needs shared memory, of which containers have little
    perform set_config('max_parallel_maintenance_workers', '0', true);
    execute build;
  end;
  insert into memdb.vector_tables (collection_id, table_name, set_id, crowds) values (v.collection_id, own, v.id, crowds);
  return own;
end $function$;

CREATE OR REPLACE FUNCTION memdb.mend_lexemes()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
declare
  owner memdb.collections;
begin
  select * into owner from memdb.collections where id = new.collection_id;
  if owner.analyzer_version <> 1 then
    new.analyzer_version := owner.analyzer_version;
    new.lexemes := memdb.entry_lexemes(owner, new.text);
    new.length := memdb.token_count(new.lexemes);
  end if;
  return new;
end $function$;

CREATE OR REPLACE FUNCTION memdb.reindex_batch(collection bigint)
 RETURNS integer
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET jit TO 'off'
AS $function$
declare
  -- A writer of these entries waits for one batch, which these bounds keep to a fraction of a second.
  most_entries constant int := 500;
  most_tokens constant int := 20000;
  owner memdb.collections;
  through bigint;
  due bigint[];
  held bigint[];
  skipped bigint;
begin
  select min(remaining_through) into through
  from (select remaining_through from memdb.reindexing where collection_id = collection
        order by language, analyzer_version for update) runs;
  due := array(
    select id from (select id, sum(length) over (order by id desc) - length tokens_before
                    from (select id, length from memdb.entries where collection_id = collection and id <= through
                          order by id desc limit most_entries) newest) sized
    where tokens_before < most_tokens order by id desc);
  if due = '{}' then
    delete from memdb.reindexing where collection_id = collection;
    return null;
  end if;
  -- It waits for a row only while it holds no other, so it cannot deadlock with writers, whatever their order.
  perform from memdb.entries where (collection_id, id) = (collection, due[1]) for no key update;
  held := array(select id from memdb.entries where collection_id = collection and id = any (due)
                for no key update skip locked);
  skipped := (select max(id) from unnest(due) id where id <> all (held));
  held := array(select id from unnest(held) id where id > coalesce(skipped, 0));
  select * into owner from memdb.collections where id = collection;
  update memdb.entries e set (lexemes, length, analyzer_version) = (
    select lexemes, memdb.token_count(lexemes), owner.analyzer_version from memdb.entry_lexemes(owner, e.text) lexemes)
  where collection_id = collection and id = any (held);
  update memdb.kept_queries set words = memdb.word_ids(collection, memdb.query_lexemes(collection, text))
  where collection_id = collection and entry_id = any (held);
  perform memdb.sum_up_queries(collection, array(
    select entry_id from memdb.feedback where collection_id = collection and entry_id = any (held) and queries > 0));
  update memdb.reindexing set remaining_through = coalesce(skipped, due[cardinality(due)] - 1)
  where collection_id = collection;
  return cardinality(held);
end $function$;

CREATE OR REPLACE FUNCTION memdb.analyze_query_every_way(collection bigint, body text)
 RETURNS tsvector
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
declare
  merged tsvector;
  earlier record;
begin
  select memdb.analyze_query(language, analyzer_version, body) into merged from memdb.collections where id = collection;
  for earlier in select * from memdb.reindexing where collection_id = collection order by language, analyzer_version loop
    merged := merged
      || ts_delete(memdb.analyze_query(earlier.language, earlier.analyzer_version, body), tsvector_to_array(merged));
  end loop;
  return merged;
end $function$;

CREATE OR REPLACE FUNCTION memdb.query_lexemes(collection bigint, body text)
 RETURNS text[]
 LANGUAGE plpgsql
 STABLE
AS $function$
begin
  return (select tsvector_to_array(memdb.analyze_query(language, analyzer_version, body))
          from memdb.collections where id = collection);
end $function$;

alter table memdb.past_facts add constraint past_facts_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.collections(id) ON DELETE CASCADE;
alter table memdb.extracted add constraint extracted_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.collections(id) ON DELETE CASCADE;
drop table memdb.anchors;
