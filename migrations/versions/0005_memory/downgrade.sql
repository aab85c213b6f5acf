-- Written by `make revision`, which overwrites it.

drop view memdb_report.texts;
drop function memdb.close_node(bigint,text,uuid,text);
drop function memdb.claim_nodes(bigint,integer,double precision,text[],text,jsonb,integer);
drop function memdb.free_nodes(bigint,integer,text[],text,jsonb,bigint[]);
drop function memdb.best_leaf(bigint,bigint,double precision,text[]);
drop function memdb.ranked_children(bigint,bigint,double precision,text[]);
drop function memdb.node_rows(bigint,bigint[]);
drop function memdb.node_columns(bigint,bigint);
drop trigger open_changed on memdb.nodes;
drop index memdb.frontier_best_idx;
drop view memdb_report.records;
drop view memdb_report.messages;
drop function memdb.conversation_scores(bigint,bigint[],double precision[],integer,memdb.filter,boolean,text[],text,tstzmultirange,boolean);
drop view memdb.turns;
drop function memdb.speakers_starting(bigint,text[]);
drop function memdb.put_messages_back(bigint,text[],timestamp with time zone[]);
drop function memdb.place_messages(bigint,bigint[]);
drop table memdb.messages;
drop view memdb_report.passages;
drop view memdb_report.past_facts;
drop view memdb_report.facts;
drop function memdb.topic_history(bigint,text);
drop function memdb.settle_facts(bigint,bigint[]);
drop function memdb.settle_fact(bigint,bigint);
drop function memdb.follow_history(bigint,text);
drop function memdb.hold_fact(bigint,bigint);
drop function memdb.retire_fact(bigint,bigint);
drop function memdb.as_past(bigint,bigint);
drop function memdb.keep_past(memdb.past_facts);
drop table memdb.extracted;
drop table memdb.past_facts;
drop table memdb.facts;
drop function memdb_report.search_scope(text[],text,text,text,bigint);
drop view memdb_report.usage;
drop function memdb.learned_hits(bigint,bigint,text,memdb.query,real[],memdb.filter,bigint[],double precision[],double precision[],double precision,double precision,integer);
drop function memdb.taught_word_scores(bigint,text[],text[],bigint[],double precision);
drop function memdb.scaled(double precision,double precision,double precision,double precision);
drop function memdb.utility_factor(double precision);
drop function memdb.drop_query(bigint,bigint[],text);
drop function memdb.keep_queries(bigint,bigint,bigint[],text[],integer[],real[],integer);
drop function memdb.sum_up_queries(bigint,bigint[]);
drop function memdb.mean_vector(halfvec[]);
drop function memdb.word_ids(bigint,text[]);
drop function memdb.query_lexemes(bigint,text);
drop function memdb.utility(bigint,bigint);
drop table memdb.taught_words;
drop table memdb.kept_queries;
drop table memdb.feedback;
drop function memdb.unexpired(bigint,memdb.query);
drop function memdb.rough_score_terms();
drop function memdb.analyze_query_every_way(bigint,text);
drop function memdb.metadata_slice(bigint,jsonb);
drop function memdb.reindex_batch(bigint);
drop function memdb.begin_reindex(bigint,text,integer);
drop trigger mend_repaired on memdb.entries;
drop trigger mend_added on memdb.entries;
drop function memdb.mend_lexemes();
drop function memdb.catch_up_vector_table(memdb.vector_sets,text);
drop function memdb.build_vector_table(memdb.vector_sets);
drop function memdb.in_crowd(bytea[]);
drop function memdb.has_new_crowds(memdb.vector_sets);
drop function memdb.crowds_in(regclass);
drop table memdb.vector_tables;
drop function memdb.vectors_published();
drop function memdb.vector_hash(halfvec);
drop function memdb.erase_scope(text[]);
drop function memdb.purge_idle_vectors(bigint[]);
drop function memdb.lock_names(bigint,text[]);
drop table memdb.name_locks;
drop function memdb.lock_catalog(text[],text,text,boolean);
drop function memdb.scope_lock_key(text[]);
drop function memdb.fold_counts(bigint,text[],bigint[],bigint[]);
drop function memdb.merge_counts(bigint,text[]);
drop table memdb.unmerged;
drop function memdb.analyze_query(text,integer,text);
drop function memdb.entry_lexemes(memdb.collections,text);
drop function memdb.lexemes(text,integer,text);
drop table memdb.reindexing;
drop function memdb.analyze_2(regconfig,text);
drop function memdb.other_spellings(regconfig,text);
drop function memdb.unaccented(text);
drop function memdb.acronyms(regconfig,text);
drop function memdb.compounds(text);
drop function memdb.cluster_pairs(text,text);
drop function memdb.plain_characters(text);
drop function memdb.longest_term();
drop function memdb.character_pairs(text,text);
drop function memdb.cut_words(text);
drop function memdb.normalized(text);
drop function memdb.analyzed_characters();
drop trigger untouched on memdb.entries;
drop function memdb.entry_untouched();
drop trigger touched on memdb.entries;
drop trigger replaced on memdb.entries;
drop function memdb.entry_touched();
drop trigger expiry_truncated on memdb.entries;
drop trigger expiry_removed on memdb.entries;
drop trigger expiry_changed on memdb.entries;
drop trigger expiry_added on memdb.entries;
drop function memdb.expiry_changed();
drop function memdb.collections_in(text[],boolean);
drop index memdb.collections_scope_idx;
drop function memdb.scope_path(text[]);
drop trigger edited on memdb.collections;
drop table memdb.kinds;
drop index memdb.entries_updated_at_idx;
comment on column memdb_report.documents.scope is null;
comment on column memdb_report.edges.scope is null;
comment on column memdb_report.nodes.attempts is null;
comment on column memdb_report.nodes.priority is null;
comment on column memdb_report.nodes.scope is null;
comment on column memdb_report.nodes.updated_at is null;
comment on column memdb_report.skills.scope is null;
comment on column memdb_report.skills.expires_at is null;
comment on column memdb_report.skills.updated_at is null;
comment on column memdb_report.experience_stats.scope is null;
comment on column memdb_report.experiences.scope is null;
comment on column memdb_report.experiences.expires_at is null;
comment on column memdb_report.experiences.updated_at is null;
comment on column memdb_report.collections.scope is null;
alter table memdb.frontier drop column priority;
alter table memdb.entries drop column analyzer_version;
alter table memdb.collections alter name set statistics -1;
alter table memdb.collections alter kind set statistics -1;

CREATE OR REPLACE FUNCTION memdb."analyze"(language regconfig, body text)
 RETURNS tsvector
 LANGUAGE plpgsql
 IMMUTABLE PARALLEL SAFE
AS $function$
declare
  ideographs constant text := '[\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f]+';
  words text := left(body, 32000);
  grams text;
  lexemes tsvector;
begin
  if octet_length(words) > length(words) then
    words := left(normalize(words, nfkc), 32000);
    if words ~ ideographs then
      select string_agg(this || coalesce(' ' || this || following, ''), ' ') into grams
      from regexp_matches(words, ideographs, 'g') run,
        lateral (select this, lead(this) over () following from string_to_table(run[1], null) this) characters;
      words := regexp_replace(words, ideographs, ' ', 'g');
    end if;
    words := regexp_replace(words, '[\u00a0-\u00bf\u2000-\u200b\u200e-\u206f\u3000-\u3004\u3008-\u3020\u30fb\ufffd]+', ' ', 'g');
  end if;
  -- Lone spaces are left alone: each match costs far more than a character that is passed over.
  words := regexp_replace(words collate "C", '[!-/:-@[-`{-~][ -/:-@[-`{-~]*', ' ', 'g');
  if words collate "C" ~ '[a-z][0-9]*[A-Z]|[A-Z][A-Z][a-z][a-z]' then
    select concat_ws(' ', words, string_agg(
             regexp_replace(regexp_replace(word, '([a-z0-9])([A-Z])', '\1 \2', 'g'),
                            '([A-Z])([A-Z][a-z][a-z])', '\1 \2', 'g'), ' '))
    into words
    from regexp_split_to_table(words collate "C", '\s+') word where word ~ '[a-z][0-9]*[A-Z]|[A-Z][A-Z][a-z][a-z]';
  end if;
  lexemes := to_tsvector(language, words);
  return case when grams is null then lexemes else lexemes || to_tsvector('pg_catalog.simple', grams) end;
end $function$;

create or replace view memdb.catalog as
 SELECT c.kind,
    c.name,
    c.id,
    c.language,
    ( SELECT (COALESCE(sum(counts.entries), (0)::numeric))::bigint AS "coalesce"
           FROM memdb.counts
          WHERE ((counts.collection_id = c.id) AND (counts.lexeme = ''::text))) AS entries,
    v.id AS set_id,
    v.embedder,
    v.loadable,
    v.dimensions,
    v.table_name
   FROM (memdb.collections c
     LEFT JOIN memdb.vector_sets v ON (((v.collection_id = c.id) AND (v.state = 'active'::text))));

CREATE OR REPLACE FUNCTION memdb.lock_collection(of_kind text, of_name text, exclusive boolean)
 RETURNS SETOF memdb.catalog
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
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
end $function$;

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
end $function$;

CREATE OR REPLACE FUNCTION memdb.text_edited()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
begin
  if (new.collection_id, new.id) <> (old.collection_id, old.id) then
    raise exception 'An entry cannot move to another id or collection. Add it there, and delete it here.';
  end if;
  new.text_hash := memdb.text_hash(new.text);
  new.lexemes := memdb.analyze((select language::regconfig from memdb.collections where id = new.collection_id), new.text);
  new.length := memdb.token_count(new.lexemes);
  return new;
end $function$;

CREATE OR REPLACE FUNCTION memdb.records_removed()
 RETURNS trigger
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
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
end $function$;

CREATE OR REPLACE FUNCTION memdb.collection_edited()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
begin
  raise exception 'A collection cannot change its kind, name or language. Export it, and add it to a new one.';
end $function$;

CREATE TRIGGER edited BEFORE UPDATE ON memdb.collections FOR EACH ROW WHEN (((new.kind <> old.kind) OR (new.name <> old.name) OR (new.language <> old.language))) EXECUTE FUNCTION memdb.collection_edited();

CREATE OR REPLACE FUNCTION memdb.store_vectors(collection bigint, vector_set bigint, ids bigint[], hashes bytea[], numbers real[], deferred boolean)
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
declare
  own text;
  width int;
begin
  select table_name, dimensions into strict own, width from memdb.vector_sets
  where (collection_id, id) = (collection, vector_set);
  if own is null or deferred then
    insert into memdb.embeddings as e (collection_id, set_id, entry_id, text_hash, embedding)
    -- PL/pgSQL would copy all of its array for each slice; the subquery copies it once.
    select collection, vector_set, id, hash, memdb.as_vector((select numbers[:])[(n - 1) * width + 1 : n * width])
    from unnest(ids, hashes) with ordinality given(id, hash, n)
    on conflict (collection_id, set_id, entry_id)
    do update set text_hash = excluded.text_hash, embedding = excluded.embedding;
    if own is not null then
      execute format('delete from memdb.%I where entry_id = any ($1)', own) using ids;
    end if;
  else
    execute format($sql$
      insert into memdb.%I as e (collection_id, entry_id, text_hash, embedding)
      select $1, id, hash, memdb.as_vector((select $4[:])[(n - 1) * $5 + 1 : n * $5])
      from unnest($2, $3) with ordinality given(id, hash, n)
      on conflict (entry_id) do update set text_hash = excluded.text_hash, embedding = excluded.embedding
      where e.text_hash <> excluded.text_hash or not memdb.same_vector(e.embedding, excluded.embedding)$sql$, own)
    using collection, ids, hashes, numbers, width;
    delete from memdb.embeddings where (collection_id, set_id) = (collection, vector_set) and entry_id = any (ids);
  end if;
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
    or pg_relation_size(own) > 1.25 * 8192 * ceil(indexed / greatest(1, floor(8168.0 / (2 * v.dimensions + 80))));
end $function$;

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
  pgvector constant regnamespace := (select extnamespace from pg_extension where extname = 'vector');
  v memdb.vector_sets;
  own text;
  copied bigint;
  build text;
  privilege record;
begin
  if wait then
    perform pg_advisory_xact_lock(builder);
  elsif not pg_try_advisory_xact_lock(builder) then
    return false;
  end if;
  select * into v from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if not found or not memdb.needs_index(v, from_rows) then
    return false;
  end if;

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
  execute format('insert into memdb.%I select $1, * from (%s) v', own, memdb.vectors_query(v)) using collection;
  get diagnostics copied = row_count;
  execute format('alter table memdb.%I add primary key (entry_id), alter embedding set statistics 0', own);
  for privilege in
    select privilege_type, grantee from pg_class, aclexplode(relacl)
    where oid = 'memdb.embeddings'::regclass and grantee <> relowner
  loop
    execute format('grant %s on memdb.%I to %s', privilege.privilege_type, own,
                   case privilege.grantee when 0 then 'public' else privilege.grantee::regrole::text end);
  end loop;

  -- A graph that does not fit in memory builds many times slower. shared_buffers says what this server can spare.
  perform set_config('maintenance_work_mem', least(
    16384 + copied * (2 * v.dimensions + 1024) / 1024, 2097151,
    (select max(pg_size_bytes(current_setting(s))) / 1024 from unnest('{shared_buffers,maintenance_work_mem}'::text[]) s)
  )::bigint::text, true);
  build := format('create index %I on memdb.%I using hnsw (embedding %s.halfvec_cosine_ops)', own || '_hnsw', own, pgvector);
  begin
    execute build;
  exception when disk_full or out_of_memory then  -- a parallel build needs shared memory, of which containers have little
    perform set_config('max_parallel_maintenance_workers', '0', true);
    execute build;
  end;

  -- Writers queue behind this lock, so it is not waited for long.
  perform set_config('lock_timeout', '20s', true);
  begin
    perform pg_advisory_xact_lock(memdb.lock_key(kind, name)) from memdb.collections where id = collection;
  exception when lock_not_available then
    raise exception 'the new vector index was discarded, because an open transaction kept the collection locked';
  end;
  select * into v from memdb.vector_sets where (collection_id, id) = (collection, vector_set) for update;
  if not found then
    execute format('drop table memdb.%I', own);
    return false;
  end if;
  execute format($sql$
    delete from memdb.%I copy where not exists (
      select from (%s) v where (v.entry_id, v.text_hash) = (copy.entry_id, copy.text_hash)
      and memdb.same_vector(v.embedding, copy.embedding))$sql$, own, memdb.vectors_query(v));
  execute format($sql$
    insert into memdb.%1$I select $1, * from (%2$s) v
    where not exists (select from memdb.%1$I copy where copy.entry_id = v.entry_id)$sql$, own, memdb.vectors_query(v))
  using collection;
  delete from memdb.embeddings where (collection_id, set_id) = (collection, vector_set);
  update memdb.vector_sets set table_name = own where (collection_id, id) = (collection, vector_set);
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
  for retired in
    select relname from pg_class where relnamespace = 'memdb'::regnamespace and relkind = 'r'
    and relname ~ '^vectors_[0-9]+$' and not exists (select from memdb.vector_sets where table_name = relname::text collate "default")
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
          unnest(memdb.analyze((select language::regconfig from memdb.collections where id = collection), body)) t,
          lateral (select sum(entries)::bigint df from memdb.counts c
                   where c.collection_id = collection and c.lexeme = t.lexeme collate "C") c
        where df > 0 order by df, t.lexeme collate "C") terms;
  return weighed;
end $function$;

CREATE OR REPLACE FUNCTION memdb.saturation(tf double precision, length double precision, mean_length double precision)
 RETURNS double precision
 LANGUAGE sql
 IMMUTABLE PARALLEL SAFE
RETURN (tf / ((tf + (0.3)::double precision) + (((0.9)::double precision * length) / mean_length)));

CREATE OR REPLACE FUNCTION memdb.passing(collection bigint, query text, arguments jsonb, ids bigint[] DEFAULT NULL::bigint[], favour memdb.query DEFAULT NULL::memdb.query)
 RETURNS bigint[]
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_sort TO 'on'
 SET jit TO 'off'
 SET max_parallel_workers_per_gather TO '0'
AS $function$
declare
  tests tsquery[];
  ordering text;
  passed bigint[];
begin
  if cardinality(favour.terms) <= 48 then
    select array_agg(array_to_tsvector(array[term])::text::tsquery order by n),
      'order by ' || string_agg(format(
        'case when lexemes @@ $4[%1$s] then %2$L / (1 + (0.3 + $5 * length) / memdb.rough_count(lexemes, $4[%1$s])) else 0 end',
        n, weight), ' + ' order by n) || ' desc, id'
    into tests, ordering
    from unnest(favour.terms, favour.weights) with ordinality q(term, weight, n);
  end if;
  execute format('select array(select id from (%s) e %s)', query, ordering)
  into passed using arguments, collection, ids, tests, 0.9 / favour.mean_length;
  return passed;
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
    ids := memdb.passing(collection, filter.every, filter.arguments, favour => query);  -- it shuns the best matches
  end if;
  -- All are scored if they are few, or if memdb.passing left them in no order. Its order is less sure for more terms.
  return case when cardinality(ids) <= 300 or terms > 48 then ids else ids[:30 + 2 * wanted + 2 * terms] end;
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
 SET "hnsw.ef_search" TO '100'
 SET "hnsw.iterative_scan" TO 'off'
AS $function$
declare
  query constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  own constant text := (select table_name from memdb.vector_sets where (collection_id, id) = (collection, vector_set));
  walk text;
  found_rows bigint := 0;
begin
  -- Entries that tie at the cut are kept, up to a point, so that their keys decide and not the order of adding.
  return query
  select best.entry_id, 1 - distance from (
    select e.entry_id, memdb.distance(e.embedding, query) distance from memdb.embeddings e
    where (e.collection_id, e.set_id) = (collection, vector_set) order by 2, 1 limit most + 200) best
  order by distance fetch first (most) rows with ties;
  if own is null then
    return;
  end if;
  walk := format(
    'select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I order by memdb.distance(embedding, $1) limit $2', own);
  -- A larger graph needs a longer walk for the same recall. Resetting ef_search tells what the server, database,
  -- role or connection asks for, which counts if it is more.
  perform set_config('hnsw.ef_search', least(1000, greatest(
    effort * greatest(1, sum(entries)::float8 / 100000) ^ 0.25, set_config('hnsw.ef_search', null, true)::int))::int::text, true)
  from memdb.counts where collection_id = collection and lexeme = '';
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
  -- A graph with many dead or equal vectors can come up short; then nothing but reading them all will do.
  if found_rows < most then
    return query execute format(
      'select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I order by 2 desc, 1 limit $2', own) using query, most;
  end if;
end $function$;

CREATE OR REPLACE FUNCTION memdb.index_numbers(collection bigint, sign integer, ids bigint[], documents jsonb[])
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET enable_nestloop TO 'on'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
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
end $function$;

CREATE OR REPLACE FUNCTION memdb.metadata_changed()
 RETURNS trigger
 LANGUAGE plpgsql
 SET jit TO 'off'
 SET enable_nestloop TO 'off'
AS $function$
declare
  part record;
begin
  if tg_table_name = 'collections' then
    delete from memdb.numbers where collection_id = old.id;
  elsif tg_op = 'TRUNCATE' then
    delete from memdb.numbers;
  elsif tg_op = 'INSERT' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(metadata) documents
      from new_rows where metadata <> '{}' group by collection_id, id >> 9
    loop
      perform memdb.index_numbers(part.collection_id, 1, part.ids, part.documents);
    end loop;
  elsif tg_op = 'DELETE' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(metadata) documents from old_rows
      where metadata <> '{}' and collection_id in (select id from memdb.collections) group by collection_id, id >> 9
    loop
      perform memdb.index_numbers(part.collection_id, -1, part.ids, part.documents);
    end loop;
  else
    for part in
      select collection_id, array_agg(id) ids, array_agg(o.metadata) old_documents, array_agg(n.metadata) documents
      from old_rows o join new_rows n using (collection_id, id) where o.metadata <> n.metadata
      group by collection_id, id >> 9
    loop
      perform memdb.index_numbers(part.collection_id, -1, part.ids, part.old_documents);
      perform memdb.index_numbers(part.collection_id, 1, part.ids, part.documents);
    end loop;
  end if;
  return null;
end $function$;

CREATE INDEX frontier_best_idx ON memdb.frontier USING btree (collection_id, value DESC, entry_id) WHERE (leased_until IS NULL);

CREATE OR REPLACE FUNCTION memdb.follow_open_nodes()
 RETURNS trigger
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.frontier;
  elsif new.status = 'open' then
    insert into memdb.frontier (collection_id, entry_id, value) values (new.collection_id, new.entry_id, new.value)
    on conflict (collection_id, entry_id) do update set value = excluded.value;
  else
    delete from memdb.frontier where (collection_id, entry_id) = (old.collection_id, old.entry_id);
  end if;
  return null;
end $function$;

CREATE TRIGGER open_changed AFTER UPDATE ON memdb.nodes FOR EACH ROW WHEN (((('open'::text = old.status) OR ('open'::text = new.status)) AND ((old.status <> new.status) OR (old.value <> new.value)))) EXECUTE FUNCTION memdb.follow_open_nodes();

CREATE OR REPLACE FUNCTION memdb.best_child(collection bigint, node bigint, exploration double precision)
 RETURNS bigint
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
declare
  tries constant float8 := (select greatest(visits, 1) from memdb.nodes where (collection_id, entry_id) = (collection, node));
begin
  return (
    select id from unnest(memdb.neighbours(collection, node, true)) child(id),
      lateral (select value, visits from memdb.nodes where (collection_id, entry_id) = (collection, child.id) offset 0) n
    order by case when visits > 0 then value / visits + exploration * sqrt(ln(tries) / visits) end desc nulls first,
      (select key from memdb.entries e where (e.collection_id, e.id) = (collection, child.id))
    limit 1);
end $function$;

CREATE OR REPLACE FUNCTION memdb.claim(collection bigint, most integer, lease double precision, keys text[], passes text, arguments jsonb)
 RETURNS TABLE(node bigint, claim uuid)
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET enable_sort TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
declare
  moment constant timestamptz := clock_timestamp();
  chosen bigint[];
begin
  for node in
    select entry_id from memdb.frontier where collection_id = collection and leased_until <= moment
    order by leased_until for update skip locked
  loop
    update memdb.frontier set leased_until = null where (collection_id, entry_id) = (collection, node);
  end loop;

  if keys is not null then
    -- COALESCE keeps the planner from the index of all unclaimed nodes.
    execute format($sql$
      select array(select free.entry_id from unnest($4) wanted(id), lateral (
        select entry_id from memdb.frontier f where (collection_id, entry_id) = ($2, wanted.id)
        and coalesce(leased_until, '-infinity') = '-infinity' and %s offset 0 for update skip locked) free limit $3)
      $sql$, coalesce(passes, 'true'))
    into chosen using arguments, collection, most, memdb.node_ids(collection, keys);
  elsif passes is not null then
    execute format($sql$
      select array(select entry_id from memdb.frontier f where collection_id = $2 and leased_until is null and %s
                   order by value desc, entry_id limit $3 for update skip locked)$sql$, passes)
    into chosen using arguments, collection, most;
  else
    chosen := array(select entry_id from memdb.frontier where collection_id = collection and leased_until is null
                    order by value desc, entry_id limit most for update skip locked);
  end if;

  foreach node in array chosen loop
    update memdb.frontier set token = gen_random_uuid(), leased_until = clock_timestamp() + lease * interval '1 second'
    where (collection_id, entry_id) = (collection, node) returning token into claim;
    return next;
  end loop;
end $function$;

CREATE OR REPLACE FUNCTION memdb.finish(collection bigint, key text, claim uuid)
 RETURNS bigint
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET jit TO 'off'
AS $function$
declare
  node bigint := (memdb.node_ids(collection, array[key]))[1];
begin
  delete from memdb.frontier where (collection_id, entry_id, token) = (collection, node, claim) returning entry_id into node;
  update memdb.nodes set status = 'done' where (collection_id, entry_id) = (collection, node);
  return node;
end $function$;

CREATE OR REPLACE FUNCTION memdb_report.search(kind text, collection text, query text, k bigint DEFAULT 5)
 RETURNS TABLE(key text, text text, score double precision)
 LANGUAGE plpgsql
 STABLE SECURITY DEFINER
 SET search_path TO 'pg_catalog', 'pg_temp'
 SET jit TO 'off'
AS $function$
declare
  kinds constant text[] := '{texts,experiences,skills,search_space,knowledge}';
  searched constant bigint := (select c.id from memdb.collections c where (c.kind, c.name) = (search.kind, collection));
  weighed memdb.query;
begin
  if kind is null or kind <> all (kinds) then
    raise invalid_parameter_value using
      message = format('Unknown kind %L. The kinds are: %s.', left(kind, 100), array_to_string(kinds, ', '));
  end if;
  if k is null or k not between 1 and 10000 then
    raise invalid_parameter_value using message = 'k is out of range: the limits are 1 and 10,000.';
  end if;
  -- As in the library, a collection that has had no write yet is an empty one.
  if searched is null or query is null then
    return;
  end if;
  weighed := memdb.weigh_query(searched, left(query, 32000));
  return query
  select hit.key, (select e.text from memdb.entries e where (e.collection_id, e.id) = (searched, hit.entry_id)), hit.score
  from (select s.entry_id, s.key, s.score
        from memdb.keyword_scores(searched, weighed,
                                  memdb.keyword_candidates(searched, weighed, k::int, null::memdb.filter)) s
        where s.score > 0 order by s.score desc, s.key collate "C" limit k) hit
  order by hit.score desc, hit.key collate "C";
end $function$;

comment on function memdb_report.search(text,text,text,bigint) is 'The k best records of a collection by BM25, best first: the same hits and scores as search(mode="keyword").';
drop function memdb.move_histories();
drop function memdb.remove_history();
drop function memdb.bm25_slope();
drop function memdb.bm25_base();
drop view memdb_report.collections;
drop view memdb.scoped_catalog;
drop view memdb.expired;
drop table memdb.expiries;

create view memdb_report.collections as
 SELECT name AS collection,
    kind,
    entries AS count,
    language,
    embedder,
    dimensions,
    ( SELECT min(entries.created_at) AS min
           FROM memdb.entries
          WHERE (entries.collection_id = c.id)) AS oldest_at,
    ( SELECT max(entries.created_at) AS max
           FROM memdb.entries
          WHERE (entries.collection_id = c.id)) AS newest_at
   FROM memdb.catalog c;

comment on view memdb_report.collections is 'One row for each collection, empty ones included.';
comment on column memdb_report.collections.collection is 'The name. It is unique within a kind.';
comment on column memdb_report.collections.kind is 'texts, experiences, skills, search_space or knowledge.';
comment on column memdb_report.collections.count is 'The exact number of records.';
comment on column memdb_report.collections.language is 'The text search configuration that keyword search uses.';
comment on column memdb_report.collections.embedder is 'The name of the embedder. NULL if the collection is keyword-only, or if the caller supplies its vectors.';
comment on column memdb_report.collections.dimensions is 'The length of its vectors. NULL if it is keyword-only.';
comment on column memdb_report.collections.oldest_at is 'The earliest creation time of a record. NULL if it is empty.';
comment on column memdb_report.collections.newest_at is 'The latest creation time of a record. NULL if it is empty.';
drop view memdb_report.experience_stats;
drop view memdb_report.experiences;

create view memdb_report.experiences as
 SELECT c.name AS collection,
    e.key,
    e.text AS req,
    x.resp,
    x.tag,
    x.exp_type,
    x.entry_type,
    x.score,
    NULLIF(x.score_reason, ''::text) AS score_reason,
    x.time_cost,
    x.money_cost,
    NULLIF((x.traj ->> 'plan'::text), ''::text) AS plan,
    NULLIF((x.traj ->> 'action'::text), ''::text) AS action,
    NULLIF((x.traj ->> 'observation'::text), ''::text) AS observation,
    ((x.traj ->> 'reward'::text))::numeric AS reward,
    e.metadata,
    e.created_at,
    ((e.created_at AT TIME ZONE 'UTC'::text))::date AS day
   FROM ((memdb.collections c
     JOIN memdb.experiences x ON ((x.collection_id = c.id)))
     JOIN memdb.entries e ON (((e.collection_id = x.collection_id) AND (e.id = x.entry_id))))
  WHERE (c.kind = 'experiences'::text);

comment on view memdb_report.experiences is 'One row for each experience.';
comment on column memdb_report.experiences.collection is 'The name of the collection.';
comment on column memdb_report.experiences.key is 'The uuid, as text. It is unique within a collection.';
comment on column memdb_report.experiences.req is 'The request, which is the searched text.';
comment on column memdb_report.experiences.resp is 'The answer.';
comment on column memdb_report.experiences.tag is 'The tag. It is never NULL, so that it joins: no tag is the empty string.';
comment on column memdb_report.experiences.exp_type is 'success, failure or insight.';
comment on column memdb_report.experiences.entry_type is 'Automatic or Manual.';
comment on column memdb_report.experiences.score is 'The score, by convention from 1 to 10. NULL if it was not scored.';
comment on column memdb_report.experiences.score_reason is 'Why it got that score. NULL if no reason was given.';
comment on column memdb_report.experiences.time_cost is 'Milliseconds that the answer took. NULL if not recorded.';
comment on column memdb_report.experiences.money_cost is 'US dollars that the answer cost. NULL if not recorded.';
comment on column memdb_report.experiences.plan is 'The plan of its trajectory. NULL if not recorded.';
comment on column memdb_report.experiences.action is 'The action of its trajectory. NULL if not recorded.';
comment on column memdb_report.experiences.observation is 'The observation of its trajectory. NULL if not recorded.';
comment on column memdb_report.experiences.reward is 'The reward of its trajectory. NULL if it has no trajectory.';
comment on column memdb_report.experiences.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.experiences.created_at is 'The time given with it, or else when it was first added.';
comment on column memdb_report.experiences.day is 'The date of created_at in UTC, whatever the time zone of the session.';

create view memdb_report.experience_stats as
 SELECT collection,
    tag,
    day,
    count(*) AS count,
    count(*) FILTER (WHERE (exp_type = 'success'::text)) AS successes,
    count(*) FILTER (WHERE (exp_type = 'failure'::text)) AS failures,
    count(*) FILTER (WHERE (exp_type = 'insight'::text)) AS insights,
    (avg(((exp_type = 'success'::text))::integer) FILTER (WHERE (exp_type <> 'insight'::text)))::double precision AS success_rate,
    count(score) AS scored,
    (avg(score))::double precision AS mean_score,
    count(time_cost) AS timed,
    (avg((time_cost)::numeric))::double precision AS mean_time_cost,
    (sum((time_cost)::numeric))::double precision AS total_time_cost,
    count(money_cost) AS priced,
    (avg((money_cost)::numeric))::double precision AS mean_money_cost,
    (sum((money_cost)::numeric))::double precision AS total_money_cost
   FROM memdb_report.experiences
  GROUP BY collection, tag, day;

comment on view memdb_report.experience_stats is 'One row for each collection, tag and day that has experiences. To combine rows, weigh each mean by its own count.';
comment on column memdb_report.experience_stats.collection is 'The name of the collection.';
comment on column memdb_report.experience_stats.tag is 'The tag. No tag is the empty string.';
comment on column memdb_report.experience_stats.day is 'The date of creation, in UTC.';
comment on column memdb_report.experience_stats.count is 'The number of experiences: successes, failures and insights.';
comment on column memdb_report.experience_stats.successes is 'How many are of type success.';
comment on column memdb_report.experience_stats.failures is 'How many are of type failure.';
comment on column memdb_report.experience_stats.insights is 'How many are of type insight.';
comment on column memdb_report.experience_stats.success_rate is 'successes / (successes + failures), from 0 to 1. An insight is no attempt: NULL if there are only insights.';
comment on column memdb_report.experience_stats.scored is 'How many have a score.';
comment on column memdb_report.experience_stats.mean_score is 'The mean over those that have a score. NULL if none has.';
comment on column memdb_report.experience_stats.timed is 'How many have a time cost.';
comment on column memdb_report.experience_stats.mean_time_cost is 'Mean milliseconds over those that have a time cost. NULL if none has.';
comment on column memdb_report.experience_stats.total_time_cost is 'Milliseconds in all. NULL if none has a time cost.';
comment on column memdb_report.experience_stats.priced is 'How many have a money cost.';
comment on column memdb_report.experience_stats.mean_money_cost is 'Mean US dollars over those that have a money cost. NULL if none has.';
comment on column memdb_report.experience_stats.total_money_cost is 'US dollars in all. NULL if none has a money cost.';
drop view memdb_report.skills;

create view memdb_report.skills as
 SELECT c.name AS collection,
    e.key AS name,
    s."desc" AS description,
    (s.parameters)::jsonb AS parameters,
    s.entrypoint,
    e.metadata,
    e.created_at,
    e.key
   FROM ((memdb.collections c
     JOIN memdb.skills s ON ((s.collection_id = c.id)))
     JOIN memdb.entries e ON (((e.collection_id = s.collection_id) AND (e.id = s.entry_id))))
  WHERE (c.kind = 'skills'::text);

comment on view memdb_report.skills is 'One row for each skill.';
comment on column memdb_report.skills.collection is 'The name of the collection.';
comment on column memdb_report.skills.name is 'The name of the skill. It is unique within a collection.';
comment on column memdb_report.skills.description is 'What the skill does: the desc of the record.';
comment on column memdb_report.skills.parameters is 'The JSON Schema of its parameters. NULL if not recorded.';
comment on column memdb_report.skills.entrypoint is 'Where its code is. NULL if not recorded.';
comment on column memdb_report.skills.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.skills.created_at is 'The time given with it, or else when it was first added.';
comment on column memdb_report.skills.key is 'The same as name, to join with the results of memdb_report.search.';
drop view memdb_report.nodes;
alter table memdb.frontier drop column attempts;
alter table memdb.nodes drop column priority;

create view memdb_report.nodes as
 SELECT c.name AS collection,
    e.key,
    n.instruction,
    n.content,
    (n.example)::jsonb AS example,
    n.expected_type,
    n.value,
    n.visits,
        CASE
            WHEN (n.visits > 0) THEN (n.value / (n.visits)::double precision)
            ELSE NULL::double precision
        END AS mean_value,
        CASE
            WHEN (f.leased_until > statement_timestamp()) THEN 'claimed'::text
            ELSE n.status
        END AS status,
    e.metadata,
    e.created_at
   FROM (((memdb.collections c
     JOIN memdb.nodes n ON ((n.collection_id = c.id)))
     JOIN memdb.entries e ON (((e.collection_id = n.collection_id) AND (e.id = n.entry_id))))
     LEFT JOIN memdb.frontier f ON (((f.collection_id = n.collection_id) AND (f.entry_id = n.entry_id))))
  WHERE (c.kind = 'search_space'::text);

comment on view memdb_report.nodes is 'One row for each node of a search space.';
comment on column memdb_report.nodes.collection is 'The name of the search space.';
comment on column memdb_report.nodes.key is 'The key. It is unique within a search space.';
comment on column memdb_report.nodes.instruction is 'The instruction, which is searched.';
comment on column memdb_report.nodes.content is 'The content, which is searched.';
comment on column memdb_report.nodes.example is 'The example, any JSON value. NULL if not recorded.';
comment on column memdb_report.nodes.expected_type is 'The name of the expected type.';
comment on column memdb_report.nodes.value is 'The value that it was added with, plus all rewards since.';
comment on column memdb_report.nodes.visits is 'How many rewards have reached it.';
comment on column memdb_report.nodes.mean_value is 'value / visits. NULL if it was never visited.';
comment on column memdb_report.nodes.status is 'open, claimed (while a lease runs), done, or a status of your own.';
comment on column memdb_report.nodes.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.nodes.created_at is 'The time given with it, or else when it was first added.';
drop view memdb_report.edges;

create view memdb_report.edges as
 SELECT c.name AS collection,
    parent.key AS parent,
    child.key AS child
   FROM (((memdb.collections c
     JOIN memdb.edges edge ON ((edge.collection_id = c.id)))
     JOIN memdb.entries parent ON (((parent.collection_id = edge.collection_id) AND (parent.id = edge.parent_id))))
     JOIN memdb.entries child ON (((child.collection_id = edge.collection_id) AND (child.id = edge.child_id))))
  WHERE (c.kind = 'search_space'::text);

comment on view memdb_report.edges is 'One row for each link in a search space. Links form no cycle.';
comment on column memdb_report.edges.collection is 'The name of the search space.';
comment on column memdb_report.edges.parent is 'The key of the parent node.';
comment on column memdb_report.edges.child is 'The key of the child node.';
drop view memdb_report.documents;
drop view memdb.live_entries;
drop view memdb.readable_collections;
drop table memdb.reader_scopes;
alter table memdb.documents drop column reading;
alter table memdb.entries drop column expires_at;
alter table memdb.entries drop column updated_at;
alter table memdb.collections drop column scope;

create view memdb_report.documents as
 SELECT c.name AS collection,
    s.source,
    s.passages,
    s.characters,
    s.last_page,
    s.pages_without_text,
    s.is_file,
    s.content_hash,
    s.metadata,
    s.created_at,
    s.updated_at
   FROM memdb.collections c,
    LATERAL ( SELECT source,
            COALESCE(p.passages, (0)::bigint) AS passages,
            COALESCE(p.characters, (0)::bigint) AS characters,
            p.last_page,
            cardinality(d.pages_without_text) AS pages_without_text,
            d.is_file,
            d.content_hash,
            d.metadata,
            COALESCE(d.created_at, p.created_at) AS created_at,
            d.updated_at
           FROM (( SELECT documents.collection_id,
                    documents.source_hash,
                    documents.source,
                    documents.content_hash,
                    documents.metadata,
                    documents.is_file,
                    documents.root,
                    documents.encoding,
                    documents.embedder,
                    documents.pages_without_text,
                    documents.passages_hash,
                    documents.created_at,
                    documents.updated_at
                   FROM memdb.documents
                  WHERE (documents.collection_id = c.id)) d
             FULL JOIN ( SELECT p_1.source,
                    count(*) AS passages,
                    sum(length(p_1.text)) AS characters,
                    max(p_1.page) AS last_page,
                    min(e.created_at) AS created_at
                   FROM (memdb.passages p_1
                     JOIN memdb.entries e ON (((e.collection_id = p_1.collection_id) AND (e.id = p_1.entry_id))))
                  WHERE (p_1.collection_id = c.id)
                  GROUP BY p_1.source) p USING (source))) s
  WHERE (c.kind = 'knowledge'::text);

comment on view memdb_report.documents is 'One row for each source in a knowledge base.';
comment on column memdb_report.documents.collection is 'The name of the knowledge base.';
comment on column memdb_report.documents.source is 'The path or name. It is unique within a knowledge base.';
comment on column memdb_report.documents.passages is 'How many passages it has.';
comment on column memdb_report.documents.characters is 'The length of its passages in all.';
comment on column memdb_report.documents.last_page is 'The highest page number of a passage. NULL if it has no pages.';
comment on column memdb_report.documents.pages_without_text is 'How many pages gave no text, as scanned ones do. NULL if its passages were added directly.';
comment on column memdb_report.documents.is_file is 'True if it was read from a file, false if given as text. NULL if its passages were added directly.';
comment on column memdb_report.documents.content_hash is 'A hash of what was read, equal for equal contents. NULL if its passages were added directly.';
comment on column memdb_report.documents.metadata is 'The metadata that it was ingested with, a JSON object. NULL if its passages were added directly.';
comment on column memdb_report.documents.created_at is 'When it was first ingested, or else its oldest passage was created.';
comment on column memdb_report.documents.updated_at is 'When its present version was ingested. NULL if its passages were added directly.';
