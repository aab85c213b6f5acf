-- Written by `make revision`, which overwrites it.

drop function memdb.lock_catalog(text[],text,text,boolean,double precision);
drop view memdb_report.learning;
drop function memdb.finish_lease(bigint,text,text,bigint[],text[]);
drop function memdb.lease_session(bigint,text,text,double precision,integer);
drop function memdb.few_collections_in(text[],integer);
drop trigger learning_truncated on memdb.anchors;
drop trigger learning_removed on memdb.anchors;
drop function memdb.learning_removed();
drop trigger unlearned_again on memdb.experiences;
drop trigger unlearned_removed on memdb.experiences;
drop trigger unlearned_added on memdb.experiences;
drop function memdb.experiences_to_learn();
drop trigger unlearned_edited on memdb.entries;
drop function memdb.text_to_learn();
drop trigger unlearned_moved on memdb.messages;
drop trigger unlearned_removed on memdb.messages;
drop trigger unlearned_added on memdb.messages;
drop function memdb.messages_to_learn();
drop function memdb.unmark(bigint,text,bigint[]);
drop function memdb.mark_unlearned(bigint,text[],bigint[]);
drop function memdb.is_set_aside(integer);
drop table memdb.learning_visits;
drop table memdb.learning_leases;
drop table memdb.unlearned;
drop function memdb.with_adjacent_turns(bigint,bigint[],integer,memdb.filter);
drop function memdb.before_recall(bigint,text,integer);
drop view memdb.spoken_turns;
drop function memdb.turn_measures(bigint,bigint[],memdb.query);
drop function memdb.turns_during(bigint,tstzmultirange,integer);
drop function memdb.turns_around(bigint,bigint[]);
drop function memdb.scaled(double precision,double precision,double precision);
drop function memdb.count_turns(bigint);
drop function memdb.newest_turn(bigint);
drop index memdb.messages_voice_idx;
drop function memdb.voice(text,json);
drop function memdb.past_facts_beside(bigint,bigint[],integer);
drop function memdb.pinned_facts(bigint,memdb.filter);
drop function memdb.facts_sharing_entities(bigint,bigint[],integer,memdb.filter);
drop function memdb.pass_on_entities(bigint,bigint,bigint);
drop function memdb.facts_about(bigint,text,integer);
drop function memdb.settle_facts(bigint,bigint[],integer);
drop function memdb.settle_fact(bigint,bigint,integer);
drop function memdb.merge_fact(bigint,bigint,bigint,boolean,timestamp with time zone,integer);
drop function memdb.pass_on_feedback(bigint,bigint,bigint,integer);
drop function memdb.respell_fact(bigint,bigint,text,bigint);
drop function memdb.fact_with_text(bigint,text,text);
drop function memdb.lock_facts(bigint,text[],text[],text[]);
drop function memdb.restore_history(bigint,text,json);
drop function memdb.last_past(bigint,text);
drop function memdb.retire_fact(bigint,bigint,timestamp with time zone);
drop function memdb.as_past(bigint,bigint,timestamp with time zone);
drop function memdb.hand_over_history(bigint,text,text);
drop function memdb.take_history(bigint,text,text,text);
drop trigger history_removed on memdb.facts;
drop index memdb.past_facts_key_idx;
drop function memdb.with_topic(text,text);
drop index memdb.facts_entities_idx;
drop index memdb.facts_pinned_idx;
drop index memdb.facts_lineage_idx;
drop view memdb_report.lessons;
drop trigger outcome_changed on memdb.experiences;
drop function memdb.outcome_changed();
drop function memdb.has_lessons(bigint);
drop index memdb.experiences_lessons_idx;
drop index memdb.experiences_unread_idx;
drop function memdb.erase(text[]);
drop function memdb.forget_old_erasures();
drop function memdb.feedback_measures(bigint,bigint,text,real[],bigint[]);
drop function memdb.best_taught(bigint,bigint,text,real[],memdb.filter,integer);
drop function memdb.taught_word_scores(bigint,text);
drop table memdb.erasures;
drop function memdb.lock_key(text[],text,text);
drop trigger text_replaced on memdb.entries;
drop function memdb.drop_queries_of_old_text();
drop function memdb.vector_hits(bigint,bigint,real[],integer,integer,memdb.filter,bigint[],double precision);
drop function memdb.nearest(bigint,bigint,real[],integer,integer);
drop function memdb.count_entries(memdb.near_vector[]);
drop type memdb.near_vector;
drop function memdb.whole_scores(bigint,bigint,real[],bigint[]);
drop function memdb.stamped_vectors(bigint,bigint,bigint,integer);
drop function memdb.count_vectors(bigint,bigint,integer);
drop function memdb.delete_own_vectors(bigint,bigint,text,bigint[]);
drop function memdb.stamp_of(bigint,integer,halfvec);
drop function memdb.store_vectors(bigint,bigint,bigint[],bytea[],integer[],integer[],integer[],real[],boolean,integer);
drop function memdb.count_embeddings(bigint,bigint,integer);
drop function memdb.forget_later_words(bigint,bigint[]);
drop function memdb.add_later_words(bigint,bigint[]);
drop function memdb.index_later_words(bigint,integer,bigint[]);
drop function memdb.text_parts(text);
drop function memdb.is_long(text);
drop table memdb.later_lexemes;
drop function memdb.length_per_tf_of(bigint);
drop function memdb.length_per_tf(integer,integer);
drop function memdb.ids_of_keys(bigint,text[]);
drop table memdb.tokens;
drop index memdb.collections_scope_idx;
drop function memdb.new_collection_id(text[]);
drop index memdb.collections_address_idx;
alter table memdb.past_facts drop constraint past_facts_pkey;
comment on column memdb_report.facts.entities is null;
comment on column memdb_report.facts.pinned is null;
alter table memdb.past_facts drop column entities;
alter table memdb.past_facts drop column replaced_at;
alter table memdb.past_facts drop column lineage;
alter table memdb.facts drop column folded_entities;
alter table memdb.facts drop column lineage;
alter table memdb.experiences drop column reflected;
alter table memdb.vector_sets drop column unsplit_through;
alter table memdb.collections alter analyzer_version set default 1, alter analyzer_version set not null;
alter table memdb.collections alter scope set default '{}'::text[], alter scope set not null;
alter table memdb.collections add constraint collections_name_key UNIQUE (kind, name);
alter table memdb.entries alter analyzer_version set default 1, alter analyzer_version set not null;

CREATE OR REPLACE FUNCTION memdb.dilution(tf integer, length integer)
 RETURNS smallint
 LANGUAGE sql
 IMMUTABLE PARALLEL SAFE
RETURN LEAST(((length + 16) / tf), 32767);

CREATE OR REPLACE FUNCTION memdb.lock_key(kind text, name text)
 RETURNS bigint
 LANGUAGE sql
 IMMUTABLE PARALLEL SAFE
RETURN hashtextextended(((('memdb/'::text || kind) || '/'::text) || name), (0)::bigint);

CREATE OR REPLACE FUNCTION memdb.index_entries(collection bigint, sign integer, ids bigint[], vectors tsvector[], lengths smallint[])
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
AS $function$
begin
  delete from memdb.posting_blocks where collection_id = collection;
  perform memdb.index_words(collection, sign, ids, vectors, lengths);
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
  perform memdb.index_words(collection, -1, ids, vectors, lengths);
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
      perform memdb.index_words(part.collection_id, 1, part.ids, part.vectors, part.lengths);
    end loop;
  elsif tg_op = 'DELETE' then
    for part in
      select collection_id, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths
      from (select collection_id, id, lexemes, length, sum(greatest(length, 256)) over so_far / 1048576 slice
            from old_rows where collection_id in (select collection_id from memdb.anchors)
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
        perform memdb.index_words(part.collection_id, -1, part.ids, part.old_vectors, part.old_lengths);
      end if;
      perform memdb.index_words(part.collection_id, 1, part.ids, part.vectors, part.lengths);
    end loop;
  end if;
  return null;
end $function$;

CREATE OR REPLACE FUNCTION memdb.entries_truncated()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
begin
  delete from memdb.postings;
  delete from memdb.posting_blocks;
  delete from memdb.counts;
  delete from memdb.embeddings;
  delete from memdb.stamps;
  update memdb.vector_sets set table_name = null;
  return null;
end $function$;

CREATE OR REPLACE FUNCTION memdb.owner_removed()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
begin
  if tg_argv[0] = 'collection' then
    delete from memdb.postings where collection_id = old.collection_id;
    delete from memdb.posting_blocks where collection_id = old.collection_id;
    delete from memdb.counts where collection_id = old.collection_id;
  else
    delete from memdb.embeddings where (collection_id, set_id) = (old.collection_id, old.id);
    delete from memdb.stamps where (collection_id, set_id) = (old.collection_id, old.id);
  end if;
  return null;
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
    delete from memdb.entries
    where collection_id = any (array(select id from memdb.collections where split_part(kind, '@', 1) = tg_argv[0]));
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
  if (new.id, new.scope, new.kind, new.name) <> (old.id, old.scope, old.kind, old.name) then
    raise exception 'A collection cannot change its id, scope, kind or name. Export it, and add it to a new one.';
  elsif not exists (select from memdb.reindexing where (collection_id, language, analyzer_version)
                                                     = (old.id, old.language, old.analyzer_version)) then
    raise exception 'A collection cannot change its language or analyzer without its lexemes. Run: memdb reindex';
  end if;
  return new;
end $function$;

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
  if own is not null and deferred then
    deferred := not memdb.vectors_published();
  end if;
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

CREATE OR REPLACE FUNCTION memdb.vectors_query(v memdb.vector_sets)
 RETURNS text
 LANGUAGE sql
 STABLE
RETURN (format('select entry_id, text_hash, embedding from memdb.embeddings where (collection_id, set_id) = (%s, %s)'::text, (v).collection_id, (v).id) || CASE WHEN ((v).table_name IS NULL) THEN ''::text ELSE format(' union all select entry_id, text_hash, embedding from memdb.%I'::text, (v).table_name) END);

CREATE OR REPLACE FUNCTION memdb.embedded_entries(collection bigint, vector_set bigint, ids bigint[])
 RETURNS SETOF bigint
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
declare
  stored memdb.vector_sets;
begin
  select * into stored from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if not found then
    return;
  end if;
  return query execute format($sql$
    select given.id from unnest($2) given(id),
      lateral (select text_hash from memdb.entries where (collection_id, id) = ($1, given.id) offset 0) e,
      lateral (select from (%s) v where v.entry_id = given.id and v.text_hash = e.text_hash limit 1) v$sql$,
    memdb.vectors_query(stored))
  using collection, ids;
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
  bytes bigint;
begin
  select count(*) into waiting from (
    select from memdb.embeddings where (collection_id, set_id) = (v.collection_id, v.id) limit from_rows) e;
  if own is null then
    return waiting >= from_rows and v.dimensions <= 4000;  -- the most that HNSW takes
  end if;
  execute format('select count(*), pg_relation_size(''memdb.%1$I'') from memdb.%1$I', v.table_name) into indexed, bytes;
  return waiting > 0
    or memdb.hnsw_is_valid(v.collection_id, v.table_name) is not true
    -- A table far larger than its live rows means a graph full of dead ones. Wide rows leave gaps in any page.
    or bytes > 1.25 * 8192 * ceil(indexed / greatest(1, floor(8168.0 / (2 * v.dimensions + 80))))
    -- Only a build can measure the effort.
    or indexed > 4 * greatest(10000, (select measured_rows from memdb.vector_tables
                                      where (collection_id, table_name) = (v.collection_id, v.table_name)))
    or memdb.has_new_crowds(v);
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
  writers constant bigint := (select memdb.lock_key(kind, name) from memdb.collections where id = collection);
  v memdb.vector_sets;
  own text;
  tried timestamptz;
begin
  if memdb.is_distributed() then
    -- With one connection to each worker, a function there sees the table that this transaction creates.
    set local citus.multi_shard_modify_mode = 'sequential';
  end if;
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
    own := case when not memdb.outgrew_copy(v, own) then own end;  -- building again is quicker than adding that many
  end if;
  if own is null then
    delete from memdb.vector_tables where (collection_id, set_id) = (collection, vector_set) and tried_at is not null;
    if (not wait and memdb.vectors_published()) or not memdb.needs_index(v, from_rows) then
      return false;
    end if;
    own := memdb.build_vector_table(v);
  end if;
  perform memdb.catch_up_vector_table(v, own);
  tried := clock_timestamp();  -- Citus refuses a volatile function in an UPDATE
  update memdb.vector_tables set tried_at = tried where (collection_id, table_name) = (collection, own);

  begin
    -- Writers queue behind this lock, so it is not waited for long.
    perform memdb.set_local('lock_timeout', '500ms');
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

CREATE OR REPLACE FUNCTION memdb.unembedded_entries(collection bigint, vector_set bigint, most integer)
 RETURNS bigint[]
 LANGUAGE plpgsql
 STABLE
 SET enable_nestloop TO 'off'
 SET jit TO 'off'
AS $function$
declare
  stored memdb.vector_sets;
  ids bigint[] := '{}';
begin
  select * into stored from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if found then
    execute format($sql$
      select array(select id from (
        select id, text from memdb.entries e where collection_id = $1
        and not exists (select from (%s) v where (v.entry_id, v.text_hash) = (e.id, e.text_hash)) offset 0) e
      where text ~ '[^ \t\r\n]' limit $2)$sql$, memdb.vectors_query(stored))
    into ids using collection, most;
  end if;
  return ids;
end $function$;

CREATE OR REPLACE FUNCTION memdb.keyword_scores(collection bigint, query memdb.query, ids bigint[])
 RETURNS TABLE(entry_id bigint, key text, score double precision)
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
declare
  terms constant text[] := query.terms;
  weight_of constant jsonb := query.weight_of;
  mean_length constant float8 := query.mean_length;
begin
  return query
  select e.id, e.key, (
    select coalesce(sum((weight_of -> lexeme)::float8 * memdb.saturation(cardinality(positions), e.length, mean_length)), 0)
    from unnest(ts_filter(setweight(e.lexemes, 'A', (select terms[:])), '{a}')))
  from (select distinct unnest(ids) id) wanted,
    lateral (select * from memdb.entries where (collection_id, id) = (collection, wanted.id) offset 0) e;
end $function$;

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
  if cardinality(favour.terms) <= memdb.rough_score_terms() then
    select array_agg(array_to_tsvector(array[term])::text::tsquery order by n),
      'order by ' || string_agg(format(
        'case when lexemes @@ $4[%1$s] then %2$L / (1 + ($5 + $6 * length) / memdb.rough_count(lexemes, $4[%1$s])) else 0 end',
        n, weight), ' + ' order by n) || ' desc, id'
    into tests, ordering
    from unnest(favour.terms, favour.weights) with ordinality q(term, weight, n);
  end if;
  execute format('select array(select id from (%s) e %s)', query, ordering)
  into passed using arguments, collection, ids, tests, memdb.bm25_base(), memdb.bm25_slope() / favour.mean_length;
  return passed;
end $function$;

CREATE OR REPLACE FUNCTION memdb.node_fields(collection bigint, node bigint)
 RETURNS TABLE(instruction text, content text, example json, expected_type text, value double precision, visits bigint, status text)
 LANGUAGE sql
 STABLE
AS $function$
  select instruction, content, example, expected_type, value, visits,
    case when status = 'open' and statement_timestamp() < (
      select leased_until from memdb.frontier where (collection_id, entry_id) = (collection, node))
    then 'claimed' else status end
  from memdb.nodes where (collection_id, entry_id) = (collection, node) offset 0
$function$;

CREATE OR REPLACE FUNCTION memdb.read_nodes(collection bigint, ids bigint[])
 RETURNS TABLE(key text, body text, metadata text, created_at timestamp without time zone, instruction text, content text, example text, expected_type text, value double precision, visits bigint, status text, id bigint, place bigint)
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET enable_sort TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
begin
  return query
  select e.key, null::text, e.metadata::text, e.created_at at time zone 'UTC',
    k.instruction, k.content, k.example::text, k.expected_type,
    k.value, k.visits, k.status, e.id, wanted.place
  from unnest(ids) with ordinality wanted(id, place),
    lateral (select * from memdb.entries e where e.collection_id = collection and e.id between wanted.id and wanted.id
             order by e.id limit 1) e,
    memdb.node_fields(collection, e.id) k;
end $function$;

CREATE OR REPLACE FUNCTION memdb.best_child(collection bigint, node bigint, exploration double precision)
 RETURNS bigint
 LANGUAGE sql
 STABLE
AS $function$
  select (memdb.ranked_children(collection, node, exploration, '{}'))[1]
$function$;

CREATE OR REPLACE FUNCTION memdb.claim(collection bigint, most integer, lease double precision, keys text[], passes text, arguments jsonb)
 RETURNS TABLE(node bigint, claim uuid)
 LANGUAGE sql
AS $function$
  select node, claim from memdb.claim_nodes(collection, most, lease, keys, passes, arguments, null)
$function$;

CREATE OR REPLACE FUNCTION memdb.finish(collection bigint, key text, claim uuid)
 RETURNS bigint
 LANGUAGE sql
AS $function$
  select memdb.close_node(collection, key, claim, 'done')
$function$;

CREATE INDEX collections_scope_idx ON memdb.collections USING btree (memdb.scope_path(scope));
alter index memdb.collections_scope_idx alter 1 set statistics 0;

create or replace view memdb.readable_collections as
 WITH limits AS MATERIALIZED (
         SELECT s.scope
           FROM (memdb.reader_scopes s
             JOIN pg_roles r ON ((r.rolname = s.role))),
            COALESCE(NULLIF(current_setting('role'::text), 'none'::text), (SESSION_USER)::text) reader(reader)
          WHERE (pg_has_role((reader.reader)::name, r.oid, 'usage'::text) AND (NOT has_table_privilege((reader.reader)::name, ('memdb.collections'::regclass)::oid, 'select'::text)))
        )
 SELECT id,
    split_part(kind, '@'::text, 1) AS kind,
    name,
    scope
   FROM memdb.collections c
  WHERE ((NOT (EXISTS ( SELECT
           FROM limits))) OR (EXISTS ( SELECT
           FROM limits
          WHERE (c.scope[:cardinality(limits.scope)] = limits.scope))));

CREATE OR REPLACE FUNCTION memdb.entry_touched()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
begin
  new.updated_at := statement_timestamp();
  if tg_nargs > 0 then
    new.expires_at := null;
  end if;
  return new;
end $function$;

CREATE TRIGGER replaced BEFORE UPDATE OF text_hash ON memdb.entries FOR EACH ROW WHEN (((NOT (new.updated_at IS DISTINCT FROM old.updated_at)) AND (NOT (new.expires_at IS DISTINCT FROM old.expires_at)) AND ((new.text_hash = old.text_hash) OR (new.text <> old.text)))) EXECUTE FUNCTION memdb.entry_touched('without its expiry');

CREATE OR REPLACE FUNCTION memdb.entry_lexemes(collection memdb.collections, body text)
 RETURNS tsvector
 LANGUAGE plpgsql
 STABLE PARALLEL SAFE
AS $function$
begin
  return memdb.lexemes(collection.language, collection.analyzer_version, body);
end $function$;

CREATE OR REPLACE FUNCTION memdb.scope_lock_key(scope text[])
 RETURNS bigint
 LANGUAGE sql
 STABLE PARALLEL SAFE
RETURN hashtextextended(('memdb scope '::text || (scope)::text), (0)::bigint);

CREATE OR REPLACE FUNCTION memdb.lock_catalog(of_scope text[], of_kind text, of_name text, exclusive boolean)
 RETURNS SETOF memdb.scoped_catalog
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
declare
  locked bigint;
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
    select c.id into locked from memdb.collections c where (c.kind, c.name) = (of_kind, of_name) for share;
    if found then
      perform from memdb.vector_sets where collection_id = locked for share;
    end if;
  end if;
  return query select * from memdb.scoped_catalog c where (c.kind, c.name) = (of_kind, of_name);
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
  removed record;
begin
  -- One lock for all of them, since PostgreSQL has room for only some thousands. It also keeps new ones out.
  for depth in 1 .. cardinality(scope) - 1 loop
    perform pg_advisory_xact_lock_shared(memdb.scope_lock_key(scope[:depth]));
  end loop;
  perform pg_advisory_xact_lock(memdb.scope_lock_key(scope));
  doomed := memdb.collections_in(scope, true);
  select coalesce(sum(entries - case when has_expired then memdb.count_expired(id) else 0 end), 0) into records
  from memdb.scoped_catalog where id = any (doomed);
  -- A table of vectors is dropped only after the commit, and not while pg_dump holds it, so it is emptied now.
  for removed in delete from memdb.vector_sets where collection_id = any (doomed) returning collection_id, table_name loop
    if to_regclass('memdb.' || quote_ident(removed.table_name)) is not null then
      execute format('delete from memdb.%I where collection_id = $1', removed.table_name) using removed.collection_id;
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
  held_out constant bigint[] := memdb.sample_vectors(v);
  own text;
  copied bigint;
  crowds bytea[];
  build text;
  effort int;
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
  execute format('alter table memdb.%I alter embedding set statistics 0', own);
  if memdb.is_distributed() then
    perform memdb.distribute_table(format('memdb.%I', own)::regclass);
  end if;
  copied := memdb.copy_vectors(v, own, held_out);
  execute format('alter table memdb.%I add primary key (entry_id)', own);
  for privilege in
    select privilege_type, grantee from pg_class, aclexplode(relacl)
    where oid = 'memdb.embeddings'::regclass and grantee <> relowner
  loop
    execute format('grant %s on memdb.%I to %s', privilege.privilege_type, own,
                   case privilege.grantee when 0 then 'public' else privilege.grantee::regrole::text end);
  end loop;

  crowds := memdb.crowds_in(v);
  if crowds is not null then
    execute format('create index %I on memdb.%I (memdb.vector_hash(embedding), entry_id) where %s',
                   own || '_crowds', own, memdb.in_crowd(crowds));
  end if;

  -- A graph that does not fit in memory builds many times slower. shared_buffers says what this server can spare.
  perform memdb.set_local('maintenance_work_mem', least(
    16384 + copied * (2 * v.dimensions + 1024) / 1024, 2097151,
    (select max(pg_size_bytes(current_setting(s))) / 1024 from unnest('{shared_buffers,maintenance_work_mem}'::text[]) s)
  )::bigint::text);
  build := format('create index %I on memdb.%I using hnsw (embedding %s.halfvec_cosine_ops) %s',
                  own || '_hnsw', own, pgvector, 'where not ' || memdb.in_crowd(crowds));
  begin
    execute build;
  exception when disk_full or out_of_memory then  -- a parallel build needs shared memory, of which containers have little
    perform memdb.set_local('max_parallel_maintenance_workers', '0');
    execute build;
  end;
  effort := memdb.measure_effort(v, own, crowds, held_out);
  insert into memdb.vector_tables (collection_id, table_name, set_id, crowds, effort, measured_rows)
  values (v.collection_id, own, v.id, crowds, effort, copied);
  return own;
end $function$;

CREATE OR REPLACE FUNCTION memdb.catch_up_vector_table(v memdb.vector_sets, own text)
 RETURNS void
 LANGUAGE plpgsql
AS $function$
begin
  execute format($sql$
    delete from memdb.%I copy where not exists (
      select from (%s) v where (v.entry_id, v.text_hash) = (copy.entry_id, copy.text_hash)
      and memdb.same_vector(v.embedding, copy.embedding))$sql$, own, memdb.vectors_query(v));
  execute format($sql$
    insert into memdb.%1$I select $1, * from (%2$s) v
    where not exists (select from memdb.%1$I copy where copy.entry_id = v.entry_id)$sql$, own, memdb.vectors_query(v))
  using v.collection_id;
end $function$;

CREATE OR REPLACE FUNCTION memdb.mend_lexemes()
 RETURNS trigger
 LANGUAGE plpgsql
AS $function$
declare
  owner memdb.anchors;
begin
  select * into owner from memdb.anchors where collection_id = new.collection_id;
  if owner.analyzer_version <> 1 then
    new.analyzer_version := owner.analyzer_version;
    new.lexemes := memdb.entry_lexemes(owner, new.text);
    new.length := memdb.token_count(new.lexemes);
  end if;
  return new;
end $function$;

CREATE TRIGGER mend_added BEFORE INSERT ON memdb.entries FOR EACH ROW WHEN ((new.analyzer_version = 1)) EXECUTE FUNCTION memdb.mend_lexemes();
CREATE TRIGGER mend_repaired BEFORE UPDATE OF text_hash ON memdb.entries FOR EACH ROW WHEN (((new.text_hash <> old.text_hash) AND (new.text = old.text))) EXECUTE FUNCTION memdb.mend_lexemes();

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
  owner memdb.anchors;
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
  select * into owner from memdb.anchors where collection_id = collection;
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

CREATE OR REPLACE FUNCTION memdb.scaled(value double precision, low double precision, high double precision, otherwise double precision)
 RETURNS double precision
 LANGUAGE sql
 IMMUTABLE PARALLEL SAFE
RETURN COALESCE(((value - low) / NULLIF((high - low), (0)::double precision)), otherwise);

CREATE OR REPLACE FUNCTION memdb.taught_word_scores(collection bigint, lexemes text[], terms text[], frequencies bigint[], entries double precision)
 RETURNS TABLE(entry_id bigint, score double precision)
 LANGUAGE sql
 STABLE
AS $function$
  select entry_id, sum(weight * memdb.saturation(tf, 1, 1))
  from (select ids, tfs, ln((entries + 1) / (0.5::float8 + least(entries,
          cardinality(ids) + coalesce(frequencies[array_position(terms, lexeme)], 0)))) weight
        from unnest(lexemes) lexeme, lateral (select hashtextextended(lexeme collate "C", collection) id) hashed, lateral (
          select array_agg(entry_id) ids, array_agg(queries) tfs
          from (select collection_id, entry_id, queries from memdb.taught_words
                where word between id and id order by word limit 32) w  -- the order forces the right index
          -- A word that so many records were taught says little, and reading them all would be slow.
          where collection_id = collection having count(*) between 1 and 31) held offset 0) weighed,
    lateral (select unnest(ids) entry_id, unnest(tfs) tf) posting
  group by entry_id
$function$;

CREATE OR REPLACE FUNCTION memdb.learned_hits(collection bigint, vector_set bigint, body text, query memdb.query, numbers real[], filter memdb.filter, ids bigint[], keyword_scores double precision[], vector_scores double precision[], weight double precision, min_similarity double precision, wanted integer)
 RETURNS TABLE(entry_id bigint, score double precision, keyword_score double precision, vector_score double precision)
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
#variable_conflict use_column
declare
  -- How many records kept queries add to the candidates by their words, and how many by their vectors.
  nominees constant int := least(10, greatest(3, wanted / 3));
  -- Vectors nominate among this many of the records taught last, which bounds the scan. Words nominate among all.
  scanned constant int := 256;
  -- With this many kept queries, they count as much as the record's text.
  as_much_as_text constant float8 := 3;
  -- 1 where the model reads the query's script, and 0 without a vector.
  trust constant float8 := 2 * weight;
  -- The share of words in the match with kept queries. The rest is their mean vector's.
  by_words constant float8 := 1 - trust * 2 / 3;
  vector constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  lexemes constant text[] := memdb.query_lexemes(collection, body);
  entries float8 := query.entries;
  terms constant text[] := query.terms;
  frequencies constant bigint[] := query.frequencies;
  worded bigint[];
  word_scores float8[];
  near bigint[];
  nominated bigint[];
  added bigint[];
  nominee bigint;
begin
  if entries is null then
    entries := (select sum(c.entries) from memdb.counts c where collection_id = collection and lexeme = '');
  end if;
  select array_agg(entry_id), array_agg(score) into worded, word_scores from (
    select * from memdb.taught_word_scores(collection, lexemes, terms, frequencies, entries) order by 2 desc, 1) best;
  near := array(
    select entry_id from (select entry_id, memdb.distance(mean, vector) distance from memdb.feedback
                          where (collection_id, set_id) = (collection, vector_set) and vector is not null
                          order by taught_at desc limit scanned) latest
    order by distance, entry_id limit case when filter.every is null then nominees end);
  nominated := case when filter.every is null then worded[:nominees] || near else
    (memdb.passing(collection, filter.among, filter.arguments, worded))[:nominees]
    || (memdb.passing(collection, filter.among, filter.arguments, near))[:nominees] end;
  foreach nominee in array nominated loop
    if array_position(ids || added, nominee) is null then
      added := added || nominee;
    end if;
  end loop;
  if added is not null then
    select ids || array_agg(k.entry_id), keyword_scores || array_agg(k.score), vector_scores || array_agg(v.score)
    into ids, keyword_scores, vector_scores
    from memdb.keyword_scores(collection, query, added) k
      left join (select * from memdb.vector_scores(collection, vector_set, numbers, added) where vector is not null) v
      using (entry_id);
  end if;

  return query
  with measured as (
    select *, min(keyword) filter (where vector is not null) over () worst_keyword, max(keyword) over () best_keyword,
      min(cosine) over () worst_cosine, max(cosine) over () best_cosine, max(words) over () best_words
    from (select c.*, coalesce(queries, 0) queries, coalesce(factor, 1) factor, coalesce(similarity, cosine) similarity,
            coalesce(word_scores[array_position(worded, c.id)] / sqrt(nullif(queries, 0)), 0) words
          from unnest(ids, keyword_scores, vector_scores) c(id, keyword, cosine) left join lateral (
            select queries::float8, memdb.utility_factor(memdb.utility(helped, failed)) factor,
              case when set_id = vector_set then nullif(1 - memdb.distance(mean, vector), 'NaN') end similarity
            from memdb.feedback where (collection_id, entry_id) = (collection, c.id) offset 0) f on true offset 0) found
  ), matched as (
    select id, keyword, cosine, queries, factor, best_keyword, best_cosine, best_cosine - worst_cosine spread,
      (1 - weight) * by_keyword + weight * memdb.scaled(cosine, worst_cosine, best_cosine, (cosine is not null)::int) by_text,
      (1 - by_words) * least(2, greatest(0, memdb.scaled(similarity, worst_cosine, best_cosine, 1)))
        + by_words * by_taught_words
        -- As far as vectors are not used, a record whose text matches better than its kept queries loses nothing.
        + (1 - trust) * greatest(0, by_keyword - by_taught_words) by_queries
    from measured, lateral (
      select memdb.scaled(keyword, coalesce(worst_keyword, 0), best_keyword, sign(keyword)) by_keyword,
        memdb.scaled(words, 0, greatest(best_keyword, best_words), 0) by_taught_words) shares offset 0
  ), shortlist as (
    -- Queries resemble each other more than they resemble texts, so every taught record would rise. To keep them from
    -- burying the others, the best match by queries is drawn half way to the best taught record's match by text.
    select *, by_text + queries / (queries + as_much_as_text) * (by_queries * coalesce(
      (1 + max(by_text) filter (where queries > 0) over () / nullif(max(by_queries) filter (where queries > 0) over (), 0))
      / 2, 0) - by_text) blend
    from matched
  ), lifted as (
    -- A kept query that is far nearer than any text puts its record first. The gap is taken as a share of the room left
    -- up to 1, and of the spread of the texts' cosines. The fourth power leaves out queries that are only alike.
    select id, keyword, greatest(cosine, nearest) cosine, best_keyword, factor * (blend + 2 * case
      when nearest is null then repeated
      else trust * sqrt(of_room * greatest(of_room, least(1, of_spread))) + (1 - trust) * repeated end ^ 4) score
    from (select * from shortlist where coalesce(cosine, -1) >= min_similarity or id = any (nominated)
          order by id = any (nominated) desc, factor * blend desc
          fetch first (wanted + cardinality(nominated)) rows with ties) best,
      lateral (
        select max(1 - memdb.distance(embedding, vector)) filter (where set_id = vector_set) nearest,
          coalesce(max((q.words = (select nullif(memdb.word_ids(collection, lexemes), '{}')))::int), 0) repeated
        from memdb.kept_queries q where queries > 0 and (collection_id, entry_id) = (collection, best.id)) single,
      lateral (select greatest(0, nearest - best_cosine) / greatest(0.05, 1 - best_cosine) of_room,
                 greatest(0, nearest - best_cosine) / greatest(0.05, 1.5 * spread) of_spread) gap offset 0)
  select id, score / greatest(1, max(score) over ())
      * case when vector is null and best_keyword > 0 then best_keyword else 1 end, keyword, cosine
  from lifted where coalesce(cosine, -1) >= min_similarity and (vector is not null or score > 0);
end $function$;

CREATE UNIQUE INDEX facts_topic_idx ON memdb.facts USING btree (collection_id, topic) WHERE (settled AND (topic IS NOT NULL));
alter table memdb.past_facts alter topic drop default, alter topic set not null;
alter table memdb.past_facts add constraint past_facts_pkey PRIMARY KEY (collection_id, topic, created_at, place);

CREATE OR REPLACE FUNCTION memdb.remove_history()
 RETURNS trigger
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.past_facts;
  else
    delete from memdb.past_facts where (collection_id, topic) = (old.collection_id, old.topic);
  end if;
  return null;
end $function$;

CREATE OR REPLACE FUNCTION memdb.move_histories()
 RETURNS trigger
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
declare
  moved record;
  past memdb.past_facts;
  taken memdb.past_facts[] := '{}';
begin
  -- A full join cannot be planned as a nested loop, which would be quadratic.
  for moved in
    select * from (select collection_id, o.settled, o.topic old_topic, n.topic new_topic
                   from old_rows o full join new_rows n using (collection_id, entry_id) offset 0) paired
    where settled and old_topic is not null and new_topic is distinct from old_topic
  loop
    for past in
      with gone as (
        delete from memdb.past_facts where (collection_id, topic) = (moved.collection_id, moved.old_topic) returning *)
      select * from gone where moved.new_topic is not null order by created_at, place
    loop
      past.topic := moved.new_topic;
      taken := array_append(taken, past);
    end loop;
  end loop;
  foreach past in array taken loop
    perform memdb.keep_past(past);
  end loop;
  return null;
end $function$;

CREATE TRIGGER history_removed AFTER DELETE ON memdb.facts FOR EACH ROW WHEN ((old.settled AND (old.topic IS NOT NULL))) EXECUTE FUNCTION memdb.remove_history();

CREATE OR REPLACE FUNCTION memdb.keep_past(fact memdb.past_facts)
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
declare
  before memdb.past_facts;
begin
  select * into before from memdb.past_facts
  where (collection_id, topic) = (fact.collection_id, fact.topic) and created_at <= fact.created_at
  order by created_at desc, place desc limit 1;
  if (before.sameness = fact.sameness and before.expires_at is null) or exists (
    select from memdb.past_facts where (collection_id, topic, created_at, key, sameness)
      = (fact.collection_id, fact.topic, fact.created_at, fact.key, fact.sameness)) then
    return;
  end if;
  fact.place := case when before.created_at = fact.created_at then before.place + 1 else 0 end;
  insert into memdb.past_facts select fact.*;
end $function$;

CREATE OR REPLACE FUNCTION memdb.as_past(collection bigint, entry bigint)
 RETURNS memdb.past_facts
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
begin
  return (
    select (collection, topic, created_at, 0, key, text, sameness, metadata, sources, expires_at)::memdb.past_facts
    from (select * from memdb.facts where (collection_id, entry_id) = (collection, entry) offset 0) f,
      (select * from memdb.entries where (collection_id, id) = (collection, entry) offset 0) e);
end $function$;

CREATE OR REPLACE FUNCTION memdb.retire_fact(collection bigint, entry bigint)
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
begin
  perform memdb.keep_past(memdb.as_past(collection, entry));
  update memdb.facts set settled = false where (collection_id, entry_id) = (collection, entry) and settled;
  delete from memdb.entries where (collection_id, id) = (collection, entry);
end $function$;

CREATE OR REPLACE FUNCTION memdb.settle_fact(collection bigint, newcomer bigint)
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
declare
  fact memdb.past_facts := memdb.as_past(collection, newcomer);
  -- When it was last stated. One that is restored, or added again by key, may have been stated since it began.
  stated constant timestamptz := (
    select greatest(confirmed_at, fact.created_at) from memdb.facts where (collection_id, entry_id) = (collection, newcomer));
  -- The topic's current fact, and a current fact with the same text and no other topic.
  rival bigint;
  twin bigint;
  -- The rival, or else the twin, and when it was last stated.
  confirmed timestamptz;
  earlier memdb.past_facts;
begin
  rival := memdb.hold_fact(collection, (
    select entry_id from memdb.facts where (collection_id, topic) = (collection, fact.topic) and settled));
  twin := memdb.hold_fact(collection, (
    select entry_id from memdb.facts where (collection_id, sameness) = (collection, fact.sameness) and settled
    and coalesce(topic = fact.topic, true) order by topic nulls last limit 1));

  earlier := memdb.as_past(collection, coalesce(rival, twin));
  select greatest(confirmed_at, earlier.created_at) into confirmed
  from memdb.facts where (collection_id, entry_id) = (collection, coalesce(rival, twin));

  if rival is not null and rival is distinct from twin then
    if fact.created_at < confirmed then
      if fact.created_at >= earlier.created_at then
        -- The rival held before this one, and has been stated again since.
        perform memdb.keep_past(earlier);
        update memdb.entries set created_at = confirmed where (collection_id, id) = (collection, rival);
      end if;
      if stated > fact.created_at then
        perform memdb.keep_past(fact);
        update memdb.entries set created_at = stated where (collection_id, id) = (collection, newcomer);
        perform memdb.settle_fact(collection, newcomer);
      else
        perform memdb.retire_fact(collection, newcomer);
      end if;
      return;
    end if;
    perform memdb.retire_fact(collection, rival);
  end if;

  if twin is not null then
    delete from memdb.entries where (collection_id, id) = (collection, newcomer);
    if rival = twin and fact.created_at < earlier.created_at and exists (
      select from memdb.past_facts
      where (collection_id, topic) = (collection, fact.topic) and created_at >= fact.created_at) then
      -- It held once before, and another fact came between.
      perform memdb.keep_past(fact);
      if stated < earlier.created_at then
        return;
      end if;
      fact.created_at := stated;
    end if;
    -- A late statement overrules nothing of a newer one. A fact that takes over a topic holds it from now on.
    update memdb.entries set
      metadata = case when stated < confirmed then fact.metadata || metadata else metadata || fact.metadata end,
      expires_at = case when stated < confirmed then expires_at else fact.expires_at end,
      created_at = case when rival <> twin then fact.created_at
        when fact.topic is null and earlier.topic is not null then created_at
        else least(created_at, fact.created_at) end
    where (collection_id, id) = (collection, twin);
  end if;
  update memdb.facts set settled = true, topic = coalesce(fact.topic, topic),
    confirmed_at = greatest(confirmed_at, stated, case when twin is not null then confirmed end),
    sources = case when twin is null then sources else (
      select coalesce(json_agg(source order by place), '[]') from (
        select source, min(place) place
        from jsonb_array_elements_text(sources::jsonb || fact.sources::jsonb) with ordinality all_sources(source, place)
        group by source) distinct_sources) end
  where (collection_id, entry_id) = (collection, coalesce(twin, newcomer));
  perform memdb.follow_history(collection, fact.topic);
end $function$;

CREATE OR REPLACE FUNCTION memdb.settle_facts(collection bigint, ids bigint[])
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
declare
  entry bigint;
begin
  perform memdb.lock_names(collection, array(
    select name from memdb.facts, unnest(array['topic ' || topic, 'text ' || sameness]) name
    where collection_id = collection and entry_id = any (ids) and name is not null));
  foreach entry in array ids loop
    perform memdb.settle_fact(collection, entry);
  end loop;
  delete from memdb.past_facts where collection_id = collection and ctid = any (array(
    select ctid from memdb.past_facts where collection_id = collection and expires_at <= statement_timestamp()
    limit 100 for update skip locked));
end $function$;

CREATE OR REPLACE FUNCTION memdb.topic_history(collection bigint, of_topic text)
 RETURNS TABLE(key text, text text, metadata jsonb, sources json, created_at timestamp with time zone, expires_at timestamp with time zone, replaced_at timestamp with time zone)
 LANGUAGE sql
 STABLE
AS $function$
  with current as (
    select entry_id from memdb.facts where (collection_id, topic) = (collection, of_topic) and settled
    and exists (select from memdb.live_entries where (collection_id, id) = (collection, entry_id) offset 0))
  select key, text, metadata, sources, created_at, expires_at, replaced_at from (
    select *, lead(created_at) over (order by is_current, created_at, place) replaced_at from (
      select p.*, false is_current from memdb.past_facts p
      where (collection_id, topic) = (collection, of_topic) and exists (select from current)
      union all
      select p.*, true from current, memdb.as_past(collection, entry_id) p) facts) timeline
  where expires_at is null or expires_at > statement_timestamp() order by is_current, created_at, place
$function$;

comment on view memdb_report.past_facts is 'One row for each fact that another of its topic has replaced.';
comment on column memdb_report.past_facts.topic is 'What it is about.';
comment on column memdb_report.past_facts.replaced_at is 'When the next fact of its topic became true.';

CREATE OR REPLACE FUNCTION memdb.put_messages_back(collection bigint, keys text[], times timestamp with time zone[])
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
declare
  ids constant bigint[] := array(
    select (select id from memdb.entries where (collection_id, key) = (collection, wanted)) from unnest(keys) wanted);
begin
  update memdb.messages set added_at = times[array_position(ids, entry_id)]
  where collection_id = collection and entry_id = any (ids) and (added_at >= transaction_timestamp()) is true;
end $function$;

CREATE OR REPLACE FUNCTION memdb.conversation_scores(collection bigint, ids bigint[], scores double precision[], wanted integer, filter memdb.filter, learned boolean, speakers text[], of_role text, periods tstzmultirange, only_time boolean)
 RETURNS TABLE(entry_id bigint, key text, score double precision)
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
#variable_conflict use_column
declare
  best constant float8 := coalesce(nullif(scores[1], 0), 1);
  -- This many of the best candidates bring in their neighbours.
  matches constant int := least(greatest(20, wanted), 100);
  -- A candidate further down than this seldom reaches the top by its factors alone, so it is not read.
  considered constant int := greatest(50, 2 * wanted);
  named constant text[] := array(select lower(unnest(speakers)));
  -- People tell of an event in the days after it.
  soon_after tstzmultirange := '{}';
  dated bigint[] := '{}';
begin
  if periods <> '{}' then
    select range_agg(tstzrange(upper(period), upper(period) + interval '168 hours')) into soon_after from unnest(periods) period;
    -- "What did we discuss yesterday?" shares neither words nor meaning with the turns that answer it.
    dated := array(select id from unnest(periods) period, lateral (
      select id from memdb.live_entries where collection_id = collection and text <> ''
        and created_at >= lower(period) and created_at < upper(period) order by created_at, id + 0 limit considered) e);
  end if;
  return query
  with listed as materialized (
    select t.entry_id, session, added_at, role, speaker, key, length, created_at, own, place,
      place <= matches and (text like '%?%' or text like E'%\uff1f%') asks
    from unnest(ids[:considered] || dated, scores[:considered]) with ordinality given(id, own, place),
      lateral (select * from memdb.turns where (collection_id, entry_id) = (collection, given.id) offset 0) t
  ), near as materialized (
    -- A turn with no text, such as a tool call, is stepped over.
    select t.*, matched.entry_id source, matched.own * case step
        -- A reply takes its subject from the turn before it, and most of all if that asked something.
        when 1 then case when asks then 0.5::float8 else 0.3 end when -2 then 0.1 else 0.2 end gain
    from listed matched, lateral (
      select row_number() over () step, * from (
        select entry_id, session, role, speaker, key, length, created_at from memdb.turns
        where (collection_id, session) = (collection, matched.session) and text <> ''
          and (added_at, entry_id + 0) > (matched.added_at, matched.entry_id) order by added_at, entry_id + 0 limit 2) later
      union all
      select -row_number() over (), * from (
        select entry_id, session, role, speaker, key, length, created_at from memdb.turns
        where (collection_id, session) = (collection, matched.session) and text <> ''
          and (added_at, entry_id + 0) < (matched.added_at, matched.entry_id)
        order by added_at desc, entry_id + 0 desc limit 2) earlier) t
    where place <= matches and own > 0
  ), shares as (
    -- A turn that opens a session brings up its own subject, so it takes the reply's share from itself.
    select entry_id, session, role, speaker, key, length, created_at, own,
      case when place <= matches and entry_id not in (select source from near where step = -1) then 0.3::float8 * own end gain
    from listed
    union all
    select entry_id, session, role, speaker, key, length, created_at, null, gain from near
  ), summed as materialized (
    select entry_id, session, role, speaker, key, length, created_at, coalesce(sum(gain), 0) gain,
      coalesce(max(own), scores[array_position(ids, entry_id)], 0) own
    from shares
    where filter.every is null or entry_id = any ((select memdb.passing(collection, filter.among, filter.arguments,
      ids[:considered] || dated || array(select entry_id from near)))::bigint[])
    group by entry_id, session, role, speaker, key, length, created_at
  ), weighed as (
    select entry_id, key, factor,
      (own + (gain + 0.3::float8 * max(own) over (partition by session)
          + case when not periods @> created_at then 0 when only_time then 2 * best else 0.3::float8 * best end)
        -- Its own score has this factor already.
        * factor)
      * case when lower(speaker) = any (named) then 2 when role = of_role then 1.5::float8 else 1 end
      * case when periods @> created_at then 2 when soon_after @> created_at then 1.5::float8 else 1 end
      -- A longer turn holds more facts. Each role is compared with itself, since an assistant writes far more than a user.
      * least((length + 1) / (avg(length::float8) over (partition by role collate "C") + 1), 3) ^ 0.2::float8 score
    from (select *, coalesce((
            select memdb.utility_factor(memdb.utility(helped, failed)) from memdb.feedback f
            where learned and (f.collection_id, f.entry_id) = (collection, summed.entry_id)), 1) factor
          from summed offset 0) used)
  -- A turn that has failed stays below 1 even if it is the best, so that `recall` ranks it below other collections' hits.
  select entry_id, key, coalesce(score / nullif(max(score / least(factor, 1)) over (), 0), 0) from weighed;
end $function$;

CREATE TRIGGER edited BEFORE UPDATE ON memdb.collections FOR EACH ROW WHEN (((new.id <> old.id) OR (new.scope <> old.scope) OR (new.kind <> old.kind) OR (new.name <> old.name) OR (new.language <> old.language) OR (new.analyzer_version <> old.analyzer_version))) EXECUTE FUNCTION memdb.collection_edited();

CREATE OR REPLACE FUNCTION memdb.index_words(collection bigint, sign integer, ids bigint[], vectors tsvector[], lengths smallint[])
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
  loading_after constant bigint := (select after_id from memdb.loads where collection_id = collection);
  terms text[];
  packed bigint[];
  entry_deltas bigint[];
  token_deltas bigint[];
begin
  if loading_after is not null then
    select array_agg(id), array_agg(lexemes), array_agg(length) into ids, vectors, lengths
    from unnest(ids, vectors, lengths) e(id, lexemes, length) where id <= loading_after or id > memdb.highest_packed_id();
    if ids is null then
      return;
    end if;
  end if;
  if sign = 1 then
    insert into memdb.postings (collection_id, lexeme, dilution, tf, length, entry_id)
    select collection, lexeme collate "C", memdb.dilution(cardinality(positions), length), cardinality(positions), length, id
    from unnest(ids, vectors, lengths) e(id, lexemes, length), unnest(lexemes) order by 2, 3, 4, 5, 6;
  else
    with sought as materialized (
      select t.lexeme, cardinality(positions) tf, e.length, e.id, (
        select ctid from memdb.postings p
        where (p.collection_id, p.lexeme, p.dilution, p.tf, p.length, p.entry_id)
            = (collection, t.lexeme collate "C", memdb.dilution(cardinality(positions), e.length),
               cardinality(positions), e.length, e.id)) place
      from unnest(ids, vectors, lengths) e(id, lexemes, length), unnest(lexemes) t
    ), gone as (
      delete from memdb.postings where ctid = any (array(select place from sought where place is not null)) returning ctid place)
    -- A row that was seen but not deleted has just been packed.
    select array_agg(lexeme), array_agg(memdb.packed(tf, length, id)) into terms, packed from sought
    where id <= memdb.highest_packed_id() and (place is null or place not in (select place from gone));
    if terms is not null then
      perform memdb.remove_packed(collection, terms, packed);
    end if;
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
    perform memdb.leave_unmerged(collection, terms, false);
  end;
end $function$;

CREATE OR REPLACE FUNCTION memdb.dilution_of(posting bigint)
 RETURNS smallint
 LANGUAGE sql
 IMMUTABLE PARALLEL SAFE
RETURN memdb.dilution(memdb.tf_of(posting), memdb.length_of(posting));

CREATE OR REPLACE FUNCTION memdb.hold_blocks(collection bigint, terms text[], packed bigint[])
 RETURNS tid[]
 LANGUAGE plpgsql
AS $function$
begin
  return array(
    select (select ctid from memdb.posting_blocks b
            where (b.collection_id, b.lexeme, b.dilution, b.first) = (collection, term collate "C", k.dilution, k.first)
            and posting = any (b.postings) for update skip locked)
    from unnest(terms, packed) given(term, posting) left join lateral (
      select dilution, first from memdb.posting_blocks where collection_id = collection and lexeme = term collate "C"
      and (dilution, first) <= (memdb.dilution_of(posting), posting) order by dilution desc, first desc limit 1) k on true);
end $function$;

CREATE OR REPLACE FUNCTION memdb.remove_from_blocks(collection bigint, terms text[], packed bigint[])
 RETURNS boolean[]
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
 SET enable_hashjoin TO 'off'
 SET enable_mergejoin TO 'off'
AS $function$
declare
  places tid[];
  removed boolean[];
begin
  if current_setting('transaction_isolation') = 'read committed' then
    places := memdb.hold_blocks(collection, terms, packed);
  else
    begin
      places := memdb.hold_blocks(collection, terms, packed);
    exception when serialization_failure then  -- another writer has changed one of those blocks since the snapshot
      null;
    end;
  end if;
  -- A statement of its own: the one above may have locked a version of a block that is newer than its snapshot.
  with changed as materialized (
    select place, array(select posting from (select unnest(postings) posting from memdb.posting_blocks where ctid = place) p
                        where posting <> all (gone)) rest
    from (select place, array_agg(posting) gone from unnest(places, packed) given(place, posting)
          where place is not null group by place) held
  ), shortened as (
    update memdb.posting_blocks b set postings = rest from changed where b.ctid = place and rest <> '{}'
  ), emptied as (
    delete from memdb.posting_blocks where ctid = any (array(select place from changed where rest = '{}'))
  )
  select array(
    select case when place is not null then true else (
      select case when posting = any (postings) then false end from memdb.posting_blocks
      where collection_id = collection and lexeme = term collate "C" and (dilution, first) <= (memdb.dilution_of(posting), posting)
      order by dilution desc, first desc limit 1) end
    from unnest(terms, packed, places) given(term, posting, place))
  into removed;
  return removed;
end $function$;

CREATE OR REPLACE FUNCTION memdb.remove_packed(collection bigint, terms text[], packed bigint[])
 RETURNS void
 LANGUAGE plpgsql
AS $function$
declare
  removed constant boolean[] := memdb.remove_from_blocks(collection, terms, packed);
  retracted text[];
begin
  if false = any (removed) then
    with retractions as (
      insert into memdb.postings (collection_id, lexeme, dilution, tf, length, entry_id)
      select collection, term, -memdb.dilution_of(posting), memdb.tf_of(posting), memdb.length_of(posting), memdb.entry_of(posting)
      from unnest(terms, packed, removed) given(term, posting, done) where not done returning lexeme)
    select array_agg(distinct lexeme) into retracted from retractions;
    perform memdb.leave_unmerged(collection, retracted, true);
  end if;
end $function$;

CREATE OR REPLACE FUNCTION memdb.apply_retractions(collection bigint, terms text[], most integer)
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
declare
  places tid[];
  retracted text[];
  packed bigint[];
  removed boolean[];
begin
  select array_agg(ctid), array_agg(lexeme), array_agg(memdb.packed(tf, length, entry_id)) into places, retracted, packed
  from (select ctid, * from memdb.postings where collection_id = collection and lexeme = any (terms) and dilution < 0
        limit most for update skip locked) held;
  if places is null then
    return;
  end if;
  removed := memdb.remove_from_blocks(collection, retracted, packed);
  delete from memdb.postings where ctid = any (array(
    select place from unnest(places, removed) r(place, done) where done is not false
    union all
    -- The index was built anew as rows, after the snapshot of the writer that retracted it.
    select (select ctid from memdb.postings p
            where (p.collection_id, p.lexeme, p.dilution, p.tf, p.length, p.entry_id)
                = (collection, term collate "C", memdb.dilution_of(posting), memdb.tf_of(posting), memdb.length_of(posting),
                   memdb.entry_of(posting)))
    from unnest(retracted, packed, removed) r(term, posting, done) where done is null));
  if false = any (removed) or cardinality(places) = most then
    perform memdb.leave_unmerged(collection, terms, coalesce(false = any (removed), false));
  end if;
end $function$;

CREATE OR REPLACE FUNCTION memdb.pack_lexemes(collection bigint, terms text[], after_id bigint)
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
 SET enable_sort TO 'off'
 SET work_mem TO '64MB'
 SET lock_timeout TO '100ms'
AS $function$
declare
  -- Removing a posting rewrites its block. At this size, a block's key and header add a fifth to its postings.
  size constant int := 64;
  new_terms text[];
  new_postings bigint[];
  entries bigint;
  tokens bigint;
begin
  -- One statement, so that it sees each other writer's changes to both tables, or to neither.
  with blocks as (
    delete from memdb.posting_blocks where collection_id = collection and lexeme = any (terms) returning lexeme, postings
  ), loose as (
    delete from memdb.postings where collection_id = collection and lexeme = any (terms)
    and dilution > 0 and entry_id <= memdb.highest_packed_id()
    -- A block never holds a posting twice, so one that was retracted and added again stays a row for now.
    and (lexeme, entry_id) not in (
      select lexeme, entry_id from memdb.postings where collection_id = collection and lexeme = any (terms) and dilution < 0)
    returning lexeme, memdb.packed(tf, length, entry_id) posting
  ), lists as materialized (
    -- Sorting each lexeme's postings apart takes a third of the time of sorting them all.
    select lexeme, added, case when cardinality(postings) = 1 then postings else array(
      select posting from (select unnest(postings) posting) p order by memdb.dilution_of(posting), posting) end postings
    from (select lexeme, array_agg(posting) postings, sum(added) added
          from (select lexeme, unnest(postings) posting, 0 added from blocks
                union all select lexeme, posting, 0 from loose
                union all select (term).lexeme collate "C", memdb.packed(cardinality((term).positions), length, id), 1
                from (select id, length, unnest(lexemes) term from memdb.entries
                      where collection_id = collection and id > after_id and id <= memdb.highest_packed_id()) e) every
          group by lexeme order by lexeme) unsorted
  ), stored as (
    insert into memdb.posting_blocks (collection_id, lexeme, dilution, first, postings)
    select collection, lexeme, memdb.dilution_of(postings[n]), postings[n], postings[n : n + size - 1]
    from (select *, generate_series(1, cardinality(postings), size) n from lists) starts)
  select array_agg(lexeme), array_agg(added) into new_terms, new_postings from lists where added > 0;

  select count(*), sum(length) into entries, tokens from memdb.entries
  where collection_id = collection and id > after_id and id <= memdb.highest_packed_id();
  if entries > 0 then
    perform memdb.fold_counts(collection, ''::text || new_terms, entries || new_postings,
                              tokens || array_fill(0::bigint, array[coalesce(cardinality(new_terms), 0)]));
  end if;
end $function$;

CREATE OR REPLACE FUNCTION memdb.pack_postings(collection bigint, after text, all_rows boolean)
 RETURNS text
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
 SET lock_timeout TO '100ms'
AS $function$
declare
  most constant int := 40000;
  through text;
  seen bigint;
  due text[];
begin
  if after is null then
    select lexeme into after from unnest((
      select lexemes from memdb.entries where collection_id = collection order by id desc limit 1)) order by random() limit 1;
  end if;
  select max(lexeme), count(*) into through, seen from (
    select lexeme from memdb.postings where collection_id = collection and lexeme > coalesce(after, '') collate "C"
    order by lexeme limit most) stretch;
  due := array(
    select lexeme from (
      select lexeme, count(*) loose from memdb.postings
      where collection_id = collection and lexeme > coalesce(after, '') collate "C" and lexeme <= through collate "C"
      and dilution > 0 and entry_id <= memdb.highest_packed_id() group by lexeme offset 0) p
    -- So a posting is rewritten about eight times in all, however long its lexeme's list grows.
    where all_rows or 8 * loose >= (
      select sum(entries) from memdb.counts c where c.collection_id = collection and c.lexeme = p.lexeme));
  if due <> '{}' then
    begin
      -- Two at once could make blocks that overlap.
      perform memdb.lock_names(collection, array[chr(1) || 'packing']);
      perform memdb.pack_lexemes(collection, due, null);
    exception when lock_not_available or deadlock_detected then  -- a later call gets these lexemes
      null;
    end;
  end if;
  return case when seen >= most then through end;
end $function$;

CREATE OR REPLACE FUNCTION memdb.end_load(collection bigint)
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
 SET work_mem TO '64MB'
AS $function$
declare
  loaded_after bigint;
  terms text[];
begin
  delete from memdb.loads where collection_id = collection returning after_id into loaded_after;
  terms := array(select distinct unnest(tsvector_to_array(lexemes)) collate "C" from memdb.entries
                 where collection_id = collection and id > loaded_after);
  begin
    perform memdb.pack_lexemes(collection, terms, loaded_after);
  exception when lock_not_available or deadlock_detected then  -- an open transaction in plain SQL holds some postings
    perform memdb.index_as_rows(collection, loaded_after, memdb.highest_packed_id());
  end;
end $function$;

CREATE OR REPLACE FUNCTION memdb.stamp_of(entry_id bigint, v halfvec)
 RETURNS bigint
 LANGUAGE sql
 IMMUTABLE PARALLEL SAFE
RETURN hash_array_extended(ARRAY[memdb.vector_bytes(v)], entry_id);

CREATE OR REPLACE FUNCTION memdb.embeddings_changed()
 RETURNS trigger
 LANGUAGE plpgsql
 SET jit TO 'off'
AS $function$
declare
  part record;
begin
  for part in
    select collection_id, set_id, bit_xor(memdb.stamp_of(entry_id, embedding)) filter (where tg_op = 'INSERT') change
    from changed_rows group by 1, 2
  loop
    perform memdb.change_stamp(part.collection_id, part.set_id, coalesce(part.change, memdb.random_stamp()));
  end loop;
  return null;
end $function$;

CREATE OR REPLACE FUNCTION memdb.stamped_vectors(collection bigint, vector_set bigint, most integer)
 RETURNS TABLE(stamp bigint, ids bytea, vectors bytea)
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET jit TO 'off'
 SET max_parallel_workers_per_gather TO '0'
AS $function$
begin
  return query
  select (select coalesce(bit_xor(s.stamp), 0) from memdb.stamps s where (collection_id, set_id) = (collection, vector_set)),
    string_agg(int8send(entry_id), ''), string_agg(memdb.vector_bytes(embedding), '')
  from (select * from memdb.embeddings where (collection_id, set_id) = (collection, vector_set) order by entry_id limit most) e;
end $function$;

CREATE OR REPLACE FUNCTION memdb.shortlist(collection bigint, vector_set bigint, copied_stamp bigint, through bigint, ids bigint[])
 RETURNS bigint[]
 LANGUAGE plpgsql
 STABLE STRICT
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
begin
  return (
    select ids || array_agg(entry_id) from memdb.embeddings
    where (collection_id, set_id) = (collection, vector_set) and entry_id > through
    having copied_stamp # coalesce(bit_xor(memdb.stamp_of(entry_id, embedding)), 0) = (
      select coalesce(bit_xor(stamp), 0) from memdb.stamps where (collection_id, set_id) = (collection, vector_set)));
end $function$;

CREATE OR REPLACE FUNCTION memdb.sample_vectors(v memdb.vector_sets)
 RETURNS bigint[]
 LANGUAGE plpgsql
 STABLE
AS $function$
declare
  sample bigint[];
begin
  execute format('select array(select entry_id from (%1$s) v order by hashint8(entry_id)
    limit (select least(100, count(*) / 100) from (%1$s) v))', memdb.vectors_query(v)) into sample;
  return sample;
end $function$;

CREATE OR REPLACE FUNCTION memdb.measure_effort(v memdb.vector_sets, own text, crowds bytea[], sample bigint[])
 RETURNS integer
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_nestloop TO 'on'
 SET jit TO 'off'
 SET max_parallel_workers_per_gather TO '0'
AS $function$
declare
  goal constant float8 := 0.97;
  graph constant text := format('memdb.%I %s', own, 'where not ' || memdb.in_crowd(crowds));
  callers_effort text;
  queries memdb.embeddings[];
  tenths float8[];
  recall float8;
  effort int := 100;
begin
  -- Adding 0 keeps the graph out of the exact search.
  execute format($sql$
    with uncrowded as not materialized (select embedding from %s)
    select array_agg(row($1, $2, entry_id, text_hash, embedding)::memdb.embeddings), array_agg(tenth)
    from (select * from (%s) v where entry_id = any ($3)) q, lateral (
      select memdb.distance(g.embedding, q.embedding) + 0 tenth from uncrowded g order by 1 offset 9 limit 1) exact$sql$,
    graph, memdb.vectors_query(v))
  into queries, tenths using v.collection_id, v.id, sample;
  if queries is null then
    return effort;
  end if;
  callers_effort := current_setting('hnsw.ef_search');
  while effort < 1000 loop
    perform set_config('hnsw.ef_search', effort::text, true);
    execute format($sql$
      select count(*) filter (where distance <= $2[n]) / (10.0 * cardinality($2))
      from unnest($1) with ordinality q(collection_id, set_id, entry_id, text_hash, query, n), lateral (
        select memdb.distance(embedding, query) distance from %s order by memdb.distance(embedding, query) limit 10) found$sql$,
      graph)
    into recall using queries, tenths;
    exit when recall >= goal;
    effort := least(1000, effort * 1.3);
  end loop;
  perform set_config('hnsw.ef_search', callers_effort, true);
  return effort;
end $function$;

CREATE OR REPLACE FUNCTION memdb.best_by_postings(collection bigint, query memdb.query, budget double precision, most integer, wanted integer)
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
  may_have_retractions constant boolean := exists (select from memdb.unmerged where collection_id = collection);
  quotas bigint[];
  claims_left float8 := 0;
  postings_left bigint := 0;
  ties int := 0;
  -- The most that the postings which are not read can add to a score, and a little for rounding.
  unread float8 := 1e-6;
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
    if quotas[i] < frequencies[i] then
      unread := unread + weights[i];
    end if;
    budget := greatest(0, budget - quotas[i]);
    postings_left := postings_left - frequencies[i];
    claims_left := claims_left - weights[i] ^ 3;
  end loop;
  return array(
    with best as materialized (
      select entry_id, sum(score) score
      from unnest(terms, weights, quotas) q(term, weight, quota), lateral (
        (select memdb.entry_of(posting) entry_id,
           weight * memdb.saturation(memdb.tf_of(posting), memdb.length_of(posting), mean_length) score
         from (select unnest(postings) posting
               from (select postings from memdb.posting_blocks where collection_id = collection and lexeme = term collate "C"
                     order by dilution, first) blocks) packed
         where not may_have_retractions or posting not in (
           select memdb.packed(tf, length, entry_id) from memdb.postings
           where collection_id = collection and lexeme = term collate "C" and dilution < 0)
         limit quota)
        union all (
          select entry_id, weight * memdb.saturation(tf, length, mean_length) from memdb.postings
          where collection_id = collection and lexeme = term collate "C" and dilution > 0
          order by dilution, tf, length, entry_id limit quota)) p
      group by entry_id order by score desc, entry_id limit most + ties)
    select entry_id from best
    where score + unread >= coalesce((select score from best order by score desc offset wanted - 1 limit 1), 0)
    order by score desc fetch first (most) rows with ties);
end $function$;

CREATE OR REPLACE FUNCTION memdb.nearest(collection bigint, vector_set bigint, numbers real[], most integer, effort integer, shortlist bigint[] DEFAULT NULL::bigint[])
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
  stretch float8;
  uncrowded text;
  walk text;
  found_rows bigint := 0;
  callers_effort text;
  callers_scan text;
  ignored text;
begin
  -- Entries that tie at the cut are kept, up to a point, so that their keys decide and not the order of adding.
  if shortlist is null then
    return query
    select best.entry_id, 1 - distance from (
      select e.entry_id, memdb.distance(e.embedding, query) distance from memdb.embeddings e
      where (e.collection_id, e.set_id) = (collection, vector_set) order by 2, 1 limit most + 200) best
    order by distance fetch first (most) rows with ties;
  else
    return query
    select best.entry_id, 1 - distance from (
      select e.entry_id, memdb.distance(e.embedding, query) distance from memdb.embeddings e
      where (e.collection_id, e.set_id) = (collection, vector_set) and e.entry_id = any (shortlist)
      order by 2, 1 limit most + 200) best
    order by distance fetch first (most) rows with ties;
  end if;
  -- A graph that has grown since it was measured needs a longer walk for the same recall.
  select v.table_name, t.crowds, coalesce(t.effort, 100) / 100::float8 * greatest(1, (
    select sum(entries) from memdb.counts where collection_id = collection and lexeme = '')::float8
    / greatest(100000, t.measured_rows)) ^ 0.25
  into own, crowds, stretch
  from memdb.vector_sets v left join lateral (
    select * from memdb.vector_tables where (collection_id, table_name) = (collection, v.table_name) offset 0) t on true
  where (v.collection_id, v.id) = (collection, vector_set) and v.table_name is not null;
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
  -- Resetting ef_search tells what the server, database, role or connection asks for, which counts if it is more.
  ignored := set_config('hnsw.ef_search', least(1000, greatest(
    effort * stretch, set_config('hnsw.ef_search', null, true)::int))::int::text, true);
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

CREATE OR REPLACE FUNCTION memdb.vector_hits(collection bigint, vector_set bigint, numbers real[], wanted integer, effort integer, filter memdb.filter, shortlist bigint[] DEFAULT NULL::bigint[])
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
    return query select distinct * from memdb.nearest(collection, vector_set, numbers, wanted, effort, shortlist) n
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

drop function memdb.erasure_committed();
alter table memdb.reader_scopes drop column role_id;
drop view memdb_report.facts;
drop function memdb.fact_text(text,text);
alter table memdb.facts drop column entities;
alter table memdb.facts drop column pinned;

create view memdb_report.facts with (security_barrier=true) as
 SELECT c.name AS collection,
    e.key,
    e.text,
    f.topic,
    (f.sources)::jsonb AS sources,
    e.metadata,
    e.created_at,
    e.updated_at,
    e.expires_at,
    c.scope
   FROM ((memdb.readable_collections c
     JOIN memdb.facts f ON ((f.collection_id = c.id)))
     JOIN memdb.live_entries e ON (((e.collection_id = f.collection_id) AND (e.id = f.entry_id))))
  WHERE (c.kind = 'facts'::text);

comment on view memdb_report.facts is 'One row for each current fact.';
comment on column memdb_report.facts.collection is 'The name of the collection.';
comment on column memdb_report.facts.key is 'The key.';
comment on column memdb_report.facts.text is 'The fact.';
comment on column memdb_report.facts.topic is 'What it is about. NULL if it has no topic.';
comment on column memdb_report.facts.sources is 'The keys of the messages that it came from, a JSON array.';
comment on column memdb_report.facts.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.facts.created_at is 'When it became true.';
comment on column memdb_report.facts.updated_at is 'When it was last stated or updated.';
comment on column memdb_report.facts.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.facts.scope is 'The names of its scope, from the outermost. The root scope has none.';
drop function memdb.vector_scores(bigint,bigint,real[],bigint[]);

CREATE OR REPLACE FUNCTION memdb.vector_scores(collection bigint, vector_set bigint, numbers real[], ids bigint[])
 RETURNS TABLE(entry_id bigint, score double precision)
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
 SET max_parallel_workers_per_gather TO '0'
AS $function$
declare
  query constant memdb.embeddings.embedding%type := memdb.as_vector(numbers);
  own constant text := (select table_name from memdb.vector_sets where (collection_id, id) = (collection, vector_set));
begin
  return query select e.entry_id, 1 - memdb.distance(e.embedding, query) from memdb.embeddings e
  where (e.collection_id, e.set_id) = (collection, vector_set) and e.entry_id = any (ids);
  if own is not null then
    -- The subquery spares the planner an estimate for each id.
    return query execute format('select entry_id, 1 - memdb.distance(embedding, $1) from memdb.%I
      where entry_id = any ((select $2)::bigint[])', own) using query, ids;
  end if;
end $function$;

drop function memdb.vectors_of_texts(bigint,bigint,bytea[]);

CREATE OR REPLACE FUNCTION memdb.vectors_of_texts(collection bigint, vector_set bigint, hashes bytea[])
 RETURNS TABLE(text_hash bytea, numbers real[])
 LANGUAGE plpgsql
 STABLE
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
declare
  stored memdb.vector_sets;
begin
  select * into stored from memdb.vector_sets where (collection_id, id) = (collection, vector_set);
  if not found then
    return;
  end if;
  return query execute format($sql$
    select given.hash, v.embedding::real[] from unnest($2) given(hash),
      lateral (select id from memdb.entries where (collection_id, text_hash) = ($1, given.hash) limit 1) e,
      lateral (select embedding from (%s) v where v.entry_id = e.id and v.text_hash = given.hash limit 1) v$sql$,
    memdb.vectors_query(stored))
  using collection, hashes;
end $function$;

drop function memdb.lock_catalog(text[],text,text,boolean);
drop view memdb.scoped_catalog;

create view memdb.scoped_catalog as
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
    v.table_name,
    c.scope,
    c.analyzer_version,
    (EXISTS ( SELECT
           FROM memdb.expired
          WHERE (expired.collection_id = c.id))) AS has_expired
   FROM (memdb.collections c
     LEFT JOIN memdb.vector_sets v ON (((v.collection_id = c.id) AND (v.state = 'active'::text))));

CREATE OR REPLACE FUNCTION memdb.lock_catalog(of_scope text[], of_kind text, of_name text, exclusive boolean)
 RETURNS SETOF memdb.scoped_catalog
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
declare
  locked bigint;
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
    select c.id into locked from memdb.collections c where (c.kind, c.name) = (of_kind, of_name) for share;
    if found then
      perform from memdb.vector_sets where collection_id = locked for share;
    end if;
  end if;
  return query select * from memdb.scoped_catalog c where (c.kind, c.name) = (of_kind, of_name);
end $function$;

create view memdb.catalog as
 SELECT kind,
    name,
    id,
    language,
    entries,
    set_id,
    embedder,
    loadable,
    dimensions,
    table_name
   FROM memdb.scoped_catalog
  WHERE (kind = ANY (ARRAY['texts'::text, 'experiences'::text, 'skills'::text, 'search_space'::text, 'knowledge'::text]));

CREATE OR REPLACE FUNCTION memdb.lock_collection(of_kind text, of_name text, exclusive boolean)
 RETURNS SETOF memdb.catalog
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET jit TO 'off'
AS $function$
begin
  return query select kind, name, id, language, entries, set_id, embedder, loadable, dimensions, table_name
  from memdb.lock_catalog('{}', of_kind, of_name, exclusive);
end $function$;

drop function memdb.follow_history(bigint,text);

CREATE OR REPLACE FUNCTION memdb.follow_history(collection bigint, of_topic text)
 RETURNS void
 LANGUAGE plpgsql
 SET enable_seqscan TO 'off'
 SET enable_bitmapscan TO 'off'
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
AS $function$
declare
  latest constant timestamptz := (
    select max(created_at) from memdb.past_facts where (collection_id, topic) = (collection, of_topic));
  entry bigint;
  confirmed timestamptz;
  fact memdb.past_facts;
begin
  if latest is null then
    return;
  end if;
  select entry_id, confirmed_at into entry, confirmed
  from memdb.facts where (collection_id, topic) = (collection, of_topic) and settled;
  fact := memdb.as_past(collection, entry);
  if fact.created_at < latest then
    perform memdb.keep_past(fact);
    update memdb.entries set created_at = greatest(confirmed, latest) where (collection_id, id) = (collection, entry);
  end if;
end $function$;
