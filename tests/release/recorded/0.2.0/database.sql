-- PostgreSQL database dump

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA memdb;

CREATE SCHEMA memdb_report;

COMMENT ON SCHEMA memdb_report IS 'The stable, read-only SQL interface to memdb. What was never recorded is NULL.';

CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;

COMMENT ON EXTENSION vector IS 'vector data type and ivfflat and hnsw access methods';

CREATE TYPE memdb.filter AS (
	every text,
	among text,
	arguments jsonb,
	share double precision,
	ids bigint[]
);

CREATE TYPE memdb.query AS (
	terms text[],
	frequencies bigint[],
	weights double precision[],
	weight_of jsonb,
	entries double precision,
	mean_length double precision
);

CREATE FUNCTION memdb.acronyms(language regconfig, words text) RETURNS text[]
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
begin
  return array(
    select word[1] from regexp_matches(words, '\m[[:upper:]]{2,5}\M', 'g') word
    where word[1] = 'US' or to_tsvector(language, word[1]) = '');
end $$;

CREATE FUNCTION memdb.add_edges(collection bigint, parents bigint[], children bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  perform memdb.mark_graph(collection);
  insert into memdb.edges select collection, * from unnest(parents, children) on conflict do nothing;
end $$;

CREATE FUNCTION memdb."analyze"(language regconfig, body text) RETURNS tsvector
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
declare
  ideographs constant text := '[\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f]+';
  words text := left(body, memdb.analyzed_characters());
  grams tsvector;
  lexemes tsvector;
begin
  if octet_length(words) > length(words) then
    words := memdb.normalized(words);
    if words ~ ideographs then
      grams := memdb.character_pairs(words, ideographs);
      words := regexp_replace(words, ideographs, ' ', 'g');
    end if;
    words := regexp_replace(words, '[\u00a0-\u00bf\u2000-\u200b\u200e-\u206f\u3000-\u3004\u3008-\u3020\u30fb\ufffd]+', ' ', 'g');
  end if;
  lexemes := to_tsvector(language, memdb.cut_words(words));
  return case when grams is null then lexemes else lexemes || grams end;
end $$;

CREATE FUNCTION memdb.analyze_2(language regconfig, body text) RETURNS tsvector
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
declare
  -- Chinese, Japanese, Korean and Yi.
  ideographs constant text := '[\u3005-\u3007\u3040-\u30fa\u30fc-\u312f\u31a0-\u31bf\u31f0-\u31ff\u3400-\ua48c\uac00-\ud7af'
    '\ufa0e-\ufa29\U00020000-\U0003ffff]+';
  -- Thai, Lao, Tibetan, Myanmar, Khmer, the Tai scripts, Buginese, Balinese and Javanese, without digits and punctuation.
  unspaced constant text := '[\u0e01-\u0e2e\u0e30-\u0e3a\u0e40-\u0e45\u0e47-\u0e4e\u0e81-\u0ec4\u0ec8-\u0ece\u0edc-\u0edf'
    '\u0f40-\u0f84\u0f86-\u0fbc\u1000-\u103f\u1050-\u108f\u109a-\u109d\ua9e0-\ua9ef\uaa60-\uaa7f\u1780-\u17d3\u17dc\u17dd'
    '\u1950-\u19cf\uaa80-\uaadd\u1a00-\u1a1b\u1a20-\u1a7f\u1b00-\u1b4c\ua980-\ua9c0]+';
  words text := left(body, memdb.analyzed_characters());
  ascii_only constant boolean := octet_length(words) = length(words);
  turkish constant boolean := language = 'pg_catalog.turkish'::regconfig;
  compounds record;
  joined text;
  pairs tsvector;
  lexemes tsvector;
  terms text[];  -- lexemes that do not pass through the language
begin
  if not ascii_only then
    words := memdb.plain_characters(words);
    if words ~ ideographs then
      pairs := memdb.character_pairs(words, ideographs);
      words := regexp_replace(words, ideographs, ' ', 'g');
    end if;
    if words collate "C" ~ unspaced then
      terms := memdb.cluster_pairs(words, unspaced);
      words := regexp_replace(words collate "C", unspaced, ' ', 'g');
    end if;
    -- Punctuation, symbols and emoji.
    words := regexp_replace(words collate "C", '[\u0080-\u00bf\u00d7\u00f7\u02bc\u05be\u060c\u061b\u061f\u06d4\u0964\u0965'
      '\u0e2f\u0e46\u0ec6\u0f01-\u0f1f\u17d4-\u17db\u2000-\u2bff\u2e00-\u3020\u30fb\ufffd\U0001f000-\U0001faff]+', ' ', 'g');
  end if;
  if words collate "C" ~ '[._-][0-9A-Za-z\u00c0-\U0010ffff]|[+#]|[0-9][:/,][0-9]|[A-Z](?:[*-]|''[A-Z])' then
    compounds := memdb.compounds(words);
    joined := compounds.joined;
    terms := terms || compounds.terms;
    if compounds.terms is not null then
      -- C++ and C# are not C.
      words := regexp_replace(words collate "C", '\m[A-Za-z](?:\+\+|#)(?![A-Za-z])', ' ', 'g');
    end if;
  end if;
  words := concat(memdb.cut_words(words), joined);
  if words ~ '\m[[:upper:]]{2,5}\M' then
    terms := terms || memdb.acronyms(language, words);
  end if;
  if turkish or not ascii_only then
    words := replace(case when turkish then replace(words, 'I', 'ı') else words end, 'İ', 'i');
    terms := terms || memdb.other_spellings(language, words);
  end if;
  lexemes := to_tsvector(language, words);
  if cardinality(terms) > 0 then
    -- No term holds a quote or a backslash, so none needs escaping.
    lexemes := lexemes || (
      select string_agg('''' || term || ''':' || n, ' ') from unnest(terms) with ordinality t(term, n))::tsvector;
  end if;
  return case when pairs is null then lexemes else lexemes || pairs end;
end $$;

CREATE FUNCTION memdb.analyze_grown_tables() RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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

CREATE FUNCTION memdb.analyze_query(language text, analyzer_version integer, body text) RETURNS tsvector
    LANGUAGE plpgsql STABLE PARALLEL SAFE
    AS $$
begin
  if analyzer_version > 1 and body = upper(body) and body ~ '[[:upper:]](?:\W+[[:upper:]]+){3}' then
    body := lower(body);
  end if;
  return memdb.lexemes(language, analyzer_version, body);
end $$;

CREATE FUNCTION memdb.analyze_query_every_way(collection bigint, body text) RETURNS tsvector
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
  merged tsvector;
  earlier record;
begin
  select memdb.analyze_query(language, analyzer_version, body) into merged from memdb.anchors where collection_id = collection;
  for earlier in select * from memdb.reindexing where collection_id = collection order by language, analyzer_version loop
    merged := merged
      || ts_delete(memdb.analyze_query(earlier.language, earlier.analyzer_version, body), tsvector_to_array(merged));
  end loop;
  return merged;
end $$;

CREATE FUNCTION memdb.analyzed_characters() RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN 32000;

CREATE FUNCTION memdb.apply_retractions(collection bigint, terms text[], most integer) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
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
end $$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE memdb.past_facts (
    collection_id bigint NOT NULL,
    topic text NOT NULL COLLATE pg_catalog."C",
    created_at timestamp with time zone NOT NULL,
    place integer NOT NULL,
    key text NOT NULL,
    text text NOT NULL,
    sameness text NOT NULL COLLATE pg_catalog."C",
    metadata jsonb NOT NULL,
    sources json NOT NULL,
    expires_at timestamp with time zone
);
ALTER TABLE ONLY memdb.past_facts ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.past_facts ALTER COLUMN topic SET STATISTICS 0;
ALTER TABLE ONLY memdb.past_facts ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY memdb.past_facts ALTER COLUMN text SET STATISTICS 0;
ALTER TABLE ONLY memdb.past_facts ALTER COLUMN sameness SET STATISTICS 0;
ALTER TABLE ONLY memdb.past_facts ALTER COLUMN metadata SET STATISTICS 0;

CREATE FUNCTION memdb.as_past(collection bigint, entry bigint) RETURNS memdb.past_facts
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  return (
    select (collection, topic, created_at, 0, key, text, sameness, metadata, sources, expires_at)::memdb.past_facts
    from (select * from memdb.facts where (collection_id, entry_id) = (collection, entry) offset 0) f,
      (select * from memdb.entries where (collection_id, id) = (collection, entry) offset 0) e);
end $$;

CREATE FUNCTION memdb.as_vector(numbers real[]) RETURNS public.halfvec
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (numbers)::public.halfvec;

CREATE FUNCTION memdb.autovacuum_yields_within() RETURNS text
    LANGUAGE sql STABLE
    RETURN (((((1000)::numeric * EXTRACT(epoch FROM (current_setting('deadlock_timeout'::text))::interval)) + (1000)::numeric))::integer)::text;

CREATE FUNCTION memdb.backpropagate(collection bigint, node bigint, reward double precision) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  id bigint;
begin
  foreach id in array memdb.reach(collection, array[node], false) loop
    update memdb.nodes set value = value + reward, visits = visits + 1 where (collection_id, entry_id) = (collection, id);
  end loop;
end $$;

CREATE FUNCTION memdb.begin_load(collection bigint, bytes bigint, seconds double precision) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
  -- With a token for every four bytes, this is half the rate of Chinese, and a fortieth of that of English.
  tokens_per_second constant int := 50000;
  allowed constant float8 := least(seconds, nullif(extract(epoch from current_setting('statement_timeout')::interval), 0));
begin
  if current_setting('transaction_isolation') <> 'read committed' or allowed * tokens_per_second < bytes / 4 + (
    select coalesce(sum(tokens), 0) from memdb.counts where collection_id = collection and lexeme = '') then
    return false;
  end if;
  -- An insert in plain SQL takes no advisory lock, but the check of its foreign key waits for this one.
  perform from memdb.anchors where collection_id = collection for update skip locked;
  if not found then
    return false;
  end if;
  insert into memdb.loads (collection_id, after_id)
  select collection, coalesce(max(id), 0) from memdb.entries where collection_id = collection on conflict do nothing;
  return found;
end $$;

CREATE FUNCTION memdb.begin_reindex(collection bigint, new_language text, new_version integer) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
  newest constant bigint := (select coalesce(max(id), 0) from memdb.entries where collection_id = collection);
  earlier memdb.collections;
begin
  select * into earlier from memdb.collections where id = collection;
  if (earlier.language, earlier.analyzer_version) = (new_language, new_version)
     and exists (select from memdb.reindexing where collection_id = collection) then
    return;
  end if;
  update memdb.reindexing set remaining_through = newest where collection_id = collection;
  insert into memdb.reindexing values (collection, earlier.language, earlier.analyzer_version, newest)
  on conflict do nothing;
  -- Even if nothing changes: a writer with an older snapshot then fails in memdb.lock_catalog, and tries again.
  update memdb.collections set (language, analyzer_version) = (new_language, new_version) where id = collection;
end $$;

CREATE FUNCTION memdb.best_by_postings(collection bigint, query memdb.query, budget double precision, most integer, wanted integer) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.best_child(collection bigint, node bigint, exploration double precision) RETURNS bigint
    LANGUAGE sql STABLE
    AS $$
  select (memdb.ranked_children(collection, node, exploration, '{}'))[1]
$$;

CREATE FUNCTION memdb.best_leaf(collection bigint, root bigint, exploration double precision, skip text[]) RETURNS bigint
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
  stack bigint[] := array[root];
  height int := (select count(*) from memdb.node_columns(collection, root) where status <> all (skip));
  -- A hash set of the nodes tried, since several ways may lead to one. Searching a plain array would be quadratic.
  buckets constant int := 1024;
  tried text[] := array_fill(' '::text, array[buckets], array[0]);
  node bigint;
  children bigint[];
begin
  while height > 0 loop
    node := stack[height];
    height := height - 1;
    continue when strpos(tried[node % buckets], ' ' || node || ' ') > 0;
    tried[node % buckets] := tried[node % buckets] || node || ' ';
    children := memdb.ranked_children(collection, node, exploration, skip);
    if children is null then
      return node;
    end if;
    for place in reverse cardinality(children)..1 loop
      height := height + 1;
      stack[height] := children[place];
    end loop;
  end loop;
  return null;
end $$;

CREATE FUNCTION memdb.bm25_base() RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (0.3)::double precision;

CREATE FUNCTION memdb.bm25_slope() RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (0.9)::double precision;

CREATE TABLE memdb.vector_sets (
    collection_id bigint NOT NULL,
    id bigint NOT NULL,
    embedder text,
    loadable boolean NOT NULL,
    dimensions integer NOT NULL,
    state text NOT NULL,
    table_name text,
    CONSTRAINT vector_sets_state_check CHECK ((state = ANY (ARRAY['active'::text, 'building'::text])))
);

CREATE FUNCTION memdb.build_vector_table(v memdb.vector_sets) RETURNS text
    LANGUAGE plpgsql
    AS $$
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
end $$;

CREATE FUNCTION memdb.catch_up_vector_table(v memdb.vector_sets, own text) RETURNS void
    LANGUAGE plpgsql
    AS $_$
begin
  execute format($sql$
    delete from memdb.%I copy where not exists (
      select from (%s) v where (v.entry_id, v.text_hash) = (copy.entry_id, copy.text_hash)
      and memdb.same_vector(v.embedding, copy.embedding))$sql$, own, memdb.vectors_query(v));
  execute format($sql$
    insert into memdb.%1$I select $1, * from (%2$s) v
    where not exists (select from memdb.%1$I copy where copy.entry_id = v.entry_id)$sql$, own, memdb.vectors_query(v))
  using v.collection_id;
end $_$;

CREATE FUNCTION memdb.change_stamp(collection bigint, vector_set bigint, change bigint) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  folded boolean := false;
begin
  if current_setting('transaction_isolation') = 'read committed' then
    folded := memdb.fold_stamp(collection, vector_set, change);
  else
    begin
      folded := memdb.fold_stamp(collection, vector_set, change);
    exception when serialization_failure then  -- another writer has changed that row since the snapshot
      null;
    end;
  end if;
  if not folded then
    -- A set starts at random, so that one with the same ids in a database made anew has another stamp.
    insert into memdb.stamps (collection_id, set_id, stamp) values (collection, vector_set, change # case when exists (
      select from memdb.stamps where (collection_id, set_id) = (collection, vector_set)) then 0 else memdb.random_stamp() end);
  end if;
end $$;

CREATE FUNCTION memdb.character_pairs(words text, runs text) RETURNS tsvector
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
begin
  return (
    select to_tsvector('pg_catalog.simple', string_agg(this || coalesce(' ' || this || following, ''), ' '))
    from regexp_matches(words, runs, 'g') run,
      lateral (select this, lead(this) over () following from string_to_table(run[1], null) this) characters);
end $$;

CREATE FUNCTION memdb.children_of(collection bigint, node bigint) RETURNS SETOF bigint
    LANGUAGE sql STABLE
    AS $$
  select child_id from memdb.edges where collection_id = collection and parent_id between node and node
  order by parent_id, child_id
$$;

CREATE FUNCTION memdb.claim(collection bigint, most integer, lease double precision, keys text[], passes text, arguments jsonb) RETURNS TABLE(node bigint, claim uuid)
    LANGUAGE sql
    AS $$
  select node, claim from memdb.claim_nodes(collection, most, lease, keys, passes, arguments, null)
$$;

CREATE FUNCTION memdb.claim_nodes(collection bigint, most integer, lease double precision, keys text[], passes text, arguments jsonb, max_attempts integer) RETURNS TABLE(node bigint, claim uuid, attempt integer)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  moment constant timestamptz := clock_timestamp();
  passed bigint[] := '{}';
  again boolean := true;
begin
  for node in
    select entry_id from memdb.frontier where collection_id = collection and leased_until <= moment
    order by leased_until for update skip locked
  loop
    update memdb.frontier set leased_until = null where (collection_id, entry_id) = (collection, node);
  end loop;

  while again loop
    again := false;
    foreach node in array memdb.free_nodes(collection, most, keys, passes, arguments, passed) loop
      update memdb.frontier
      set token = gen_random_uuid(), leased_until = clock_timestamp() + lease * interval '1 second', attempts = attempts + 1
      where (collection_id, entry_id) = (collection, node) and (max_attempts is null or attempts < max_attempts)
      returning token, attempts into claim, attempt;
      if found then
        most := most - 1;
        return next;
        continue;
      end if;
      again := true;
      perform from memdb.nodes where (collection_id, entry_id) = (collection, node) for no key update skip locked;
      if found then
        update memdb.nodes set status = 'given up' where (collection_id, entry_id) = (collection, node);
      end if;
      -- Still queued, because a writer holds its row. A later claim closes it.
      if exists (select from memdb.frontier where (collection_id, entry_id) = (collection, node)) then
        passed := passed || node;
      end if;
    end loop;
  end loop;
end $$;

CREATE FUNCTION memdb.close_node(collection bigint, key text, claim uuid, outcome text) RETURNS bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
  node bigint := (memdb.node_ids(collection, array[key]))[1];
begin
  delete from memdb.frontier where (collection_id, entry_id, token) = (collection, node, claim) returning entry_id into node;
  update memdb.nodes set status = outcome where (collection_id, entry_id) = (collection, node);
  return node;
end $$;

CREATE FUNCTION memdb.closes_cycle(collection bigint, parent bigint, children bigint[]) RETURNS bigint
    LANGUAGE plpgsql STABLE
    SET jit TO 'off'
    AS $$
declare
  most bigint := cardinality(children) + 1;
  reached bigint[];
begin
  loop
    reached := memdb.reach(collection, children, true, most);
    if cardinality(reached) < most and parent <> all (reached) then
      return null;
    end if;
    reached := memdb.reach(collection, array[parent], false, most);
    if cardinality(reached) < most then
      return (select min(id) from (select unnest(reached) intersect select unnest(children)) shared(id));
    end if;
    most := most * 4;
  end loop;
end $$;

CREATE FUNCTION memdb.cluster_pairs(words text, runs text) RETURNS text[]
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
declare
  cluster constant text := '[\u0e40-\u0e44\u0ec0-\u0ec4]?.(?:[\u1039\u17d2].|[\u0e30-\u0e3a\u0e45\u0e47-\u0e4e\u0eb0-\u0ebd'
    '\u0ec8-\u0ece\u0f71-\u0f87\u0f8d-\u0fbc\u102b-\u103e\u17b6-\u17d3\u17dd])*';
begin
  return array(
    select term
    from regexp_matches(words collate "C", runs, 'g') run,
      lateral (select this, lead(this) over () following
               from string_to_table(rtrim(regexp_replace(run[1], cluster, '\& ', 'g')), ' ') this) clusters,
      unnest(array[case when length(this) > 1 or this = run[1] then this end, this || following]) term
    where length(term) <= memdb.longest_term());
end $$;

CREATE FUNCTION memdb.collection_edited() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  if (new.id, new.scope, new.kind, new.name) <> (old.id, old.scope, old.kind, old.name) then
    raise exception 'A collection cannot change its id, scope, kind or name. Export it, and add it to a new one.';
  elsif not exists (select from memdb.reindexing where (collection_id, language, analyzer_version)
                                                     = (old.id, old.language, old.analyzer_version)) then
    raise exception 'A collection cannot change its language or analyzer without its lexemes. Run: memdb reindex';
  end if;
  return new;
end $$;

CREATE FUNCTION memdb.collections_in(of_scope text[], below boolean) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
  first constant bytea := memdb.scope_path(of_scope);
  last constant bytea := case when below then first || decode(repeat('ff', 17), 'hex') else first end;
begin
  return array(select id from memdb.collections where memdb.scope_path(scope) between first and last);
end $$;

CREATE FUNCTION memdb.compounds(body text, OUT joined text, OUT terms text[]) RETURNS record
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $_$
declare
  compound text collate "C";
  number text collate "C";
begin
  for compound in
    select hit[1] from unnest(array[
      '[0-9A-Za-z\u00c0-\U0010ffff]+(?:\.[0-9A-Za-z\u00c0-\U0010ffff]+)+',
      '[0-9A-Za-z\u00c0-\U0010ffff]+(?:[-_][0-9A-Za-z\u00c0-\U0010ffff]+)+',
      '\m[A-Za-z](?:\+\+|#)(?![A-Za-z])|\m[A-Za-z][0-9A-Za-z]*\+\+?(?![0-9A-Za-z+])|\Y\.[A-Za-z]+'
        '|\m[A-Z]{1,2}[*-](?![0-9A-Za-z\u00c0-\U0010ffff*-])|\m[A-Z]''[A-Z][a-z]+'
        '|[0-9]+(?:[:/][0-9]+)+|\m[0-9]{1,3}(?:,[0-9]{3})+\M']) pattern,
      regexp_matches(body collate "C", pattern, 'g') hit
  loop
    continue when length(compound) > memdb.longest_term();
    if compound ~ '[0-9][._:/-][0-9]|^\.|[+#*-]$' then
      terms := array_append(terms, lower(compound));
      number := substring(compound, '[0-9]+(?:\.[0-9]+)+');
      if number <> compound then
        terms := array_append(terms, number);
      end if;
    else
      joined := concat(joined, ' ', translate(compound, '._-,''', ''));
    end if;
  end loop;
end $_$;

CREATE FUNCTION memdb.conversation_scores(collection bigint, ids bigint[], scores double precision[], wanted integer, filter memdb.filter, learned boolean, speakers text[], of_role text, periods tstzmultirange, only_time boolean) RETURNS TABLE(entry_id bigint, key text, score double precision)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.copy_vectors(v memdb.vector_sets, own text, held_out bigint[]) RETURNS bigint
    LANGUAGE plpgsql
    AS $_$
declare
  copied bigint;
begin
  execute format('insert into memdb.%I select $1, * from (%s) v where entry_id <> all ($2)', own, memdb.vectors_query(v))
  using v.collection_id, held_out;
  get diagnostics copied = row_count;
  return copied;
end $_$;

CREATE FUNCTION memdb.count_expired(collection bigint) RETURNS bigint
    LANGUAGE sql STABLE
    AS $$
  select count(*) from memdb.expired where collection_id = collection
$$;

CREATE FUNCTION memdb.crowds_in(v memdb.vector_sets) RETURNS bytea[]
    LANGUAGE plpgsql STABLE
    AS $$
declare
  crowds bytea[];
begin
  execute format('select array_agg(hash) from (select memdb.vector_hash(embedding) hash from (%s) v
    group by 1 having count(*) > 100 order by count(*) desc, 1 limit 100) largest', memdb.vectors_query(v)) into crowds;
  return crowds;
end $$;

CREATE FUNCTION memdb.cut_words(words text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
begin
  -- Lone spaces are left alone: each match costs far more than a character that is passed over.
  words := regexp_replace(words collate "C", '[!-/:-@[-`{-~][ -/:-@[-`{-~]*', ' ', 'g');
  if words collate "C" ~ '[a-z][0-9]*[A-Z]|[A-Z][A-Z][a-z][a-z]' then
    select concat_ws(' ', words, string_agg(
             regexp_replace(regexp_replace(word[1], '([a-z0-9])([A-Z])', '\1 \2', 'g'),
                            '([A-Z])([A-Z][a-z][a-z])', '\1 \2', 'g'), ' '))
    into words
    from regexp_matches(words collate "C", '\S*(?:[a-z][0-9]*[A-Z]|[A-Z][A-Z][a-z][a-z])\S*', 'g') word;
  end if;
  return words;
end $$;

CREATE FUNCTION memdb.dilution(tf integer, length integer) RETURNS smallint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN LEAST(((length + 16) / tf), 32767);

CREATE FUNCTION memdb.length_of(posting bigint) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (((posting >> 39))::integer & 32767);

CREATE FUNCTION memdb.tf_of(posting bigint) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ((posting >> 54))::integer;

CREATE FUNCTION memdb.dilution_of(posting bigint) RETURNS smallint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN memdb.dilution(memdb.tf_of(posting), memdb.length_of(posting));

CREATE FUNCTION memdb.distance(a public.halfvec, b public.halfvec) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (a OPERATOR(public.<=>) b);

CREATE FUNCTION memdb.drop_query(collection bigint, ids bigint[], body text) RETURNS integer
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  hash constant bytea := memdb.text_hash(body);
  entry bigint;
  changed bigint[] := '{}';
begin
  foreach entry in array ids loop
    delete from memdb.kept_queries where (collection_id, entry_id, text_hash) = (collection, entry, hash);
    if found then
      changed := changed || entry;
    end if;
  end loop;
  perform memdb.sum_up_queries(collection, changed);
  return cardinality(changed);
end $$;

CREATE FUNCTION memdb.drop_retired_tables() RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET lock_timeout TO '1s'
    AS $_$
declare
  tables constant text[] := array(
    select relname from pg_class where relnamespace = 'memdb'::regnamespace and relkind = 'r' and relname ~ '^vectors_[0-9]+$');
  kept text[];
  collection bigint;
  retired text;
begin
  for collection in select distinct collection_id from memdb.retired_vector_tables loop
    perform memdb.forget_retired_tables(collection);
  end loop;
  if tables = '{}' then
    return;
  end if;
  kept := array(select table_name from memdb.vector_sets where table_name is not null
                union all select table_name from memdb.vector_tables);
  for retired in select unnest(tables) except select unnest(kept) loop
    begin
      perform memdb.set_local('lock_timeout', memdb.autovacuum_yields_within());
      -- On Citus a new table shows a moment before its row does. The lock waits for that moment to end.
      execute format('lock table memdb.%I', retired);
      if (select count(*) from memdb.vector_tables where table_name = retired) = 0 then
        execute format('drop table memdb.%I', retired);
      end if;
    exception when lock_not_available or undefined_table then  -- a long reader, such as pg_dump, or another call
      null;
    end;
  end loop;
end $_$;

CREATE FUNCTION memdb.embedded_entries(collection bigint, vector_set bigint, ids bigint[]) RETURNS SETOF bigint
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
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
end $_$;

CREATE FUNCTION memdb.embeddings_changed() RETURNS trigger
    LANGUAGE plpgsql
    SET jit TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.end_load(collection bigint) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET work_mem TO '64MB'
    AS $$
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
end $$;

CREATE FUNCTION memdb.entries_changed() RETURNS trigger
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_nestloop TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.entries_truncated() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  delete from memdb.postings;
  delete from memdb.posting_blocks;
  delete from memdb.counts;
  delete from memdb.embeddings;
  delete from memdb.stamps;
  update memdb.vector_sets set table_name = null;
  return null;
end $$;

CREATE TABLE memdb.anchors (
    collection_id bigint NOT NULL,
    language text NOT NULL,
    analyzer_version integer NOT NULL
);

CREATE FUNCTION memdb.entry_lexemes(collection memdb.anchors, body text) RETURNS tsvector
    LANGUAGE plpgsql STABLE PARALLEL SAFE
    AS $$
begin
  return memdb.lexemes(collection.language, collection.analyzer_version, body);
end $$;

CREATE TABLE memdb.collections (
    id bigint NOT NULL,
    kind text NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    language text NOT NULL,
    analyzer_version integer DEFAULT 1 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    scope text[] DEFAULT '{}'::text[] NOT NULL COLLATE pg_catalog."C"
);
ALTER TABLE ONLY memdb.collections ALTER COLUMN kind SET STATISTICS 0;
ALTER TABLE ONLY memdb.collections ALTER COLUMN name SET STATISTICS 0;
ALTER TABLE ONLY memdb.collections ALTER COLUMN scope SET STATISTICS 0;

CREATE FUNCTION memdb.entry_lexemes(collection memdb.collections, body text) RETURNS tsvector
    LANGUAGE plpgsql STABLE PARALLEL SAFE
    AS $$
begin
  return memdb.lexemes(collection.language, collection.analyzer_version, body);
end $$;

CREATE FUNCTION memdb.highest_packed_id() RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (((1)::bigint << 39) - 1);

CREATE FUNCTION memdb.entry_of(posting bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (posting & memdb.highest_packed_id());

CREATE FUNCTION memdb.entry_touched() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  new.updated_at := statement_timestamp();
  if tg_nargs > 0 then
    new.expires_at := null;
  end if;
  return new;
end $$;

CREATE FUNCTION memdb.entry_untouched() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  new.updated_at := old.updated_at;
  return new;
end $$;

CREATE FUNCTION memdb.erase_scope(scope text[]) RETURNS bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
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
end $_$;

CREATE FUNCTION memdb.expiry_changed() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.expiries;
    return null;
  end if;
  if old.expires_at is not null then
    delete from memdb.expiries where (collection_id, expires_at, entry_id) = (old.collection_id, old.expires_at, old.id);
  end if;
  if new.expires_at is not null then
    insert into memdb.expiries (collection_id, entry_id, expires_at) values (new.collection_id, new.id, new.expires_at);
  end if;
  return null;
end $$;

CREATE FUNCTION memdb.finish(collection bigint, key text, claim uuid) RETURNS bigint
    LANGUAGE sql
    AS $$
  select memdb.close_node(collection, key, claim, 'done')
$$;

CREATE FUNCTION memdb.fold_counts(collection bigint, terms text[], entry_deltas bigint[], token_deltas bigint[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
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
    -- The limits bound what one write does for others.
    with taken as (
      delete from memdb.unmerged where collection_id = collection and id = any (array(
        select id from memdb.unmerged where collection_id = collection and (not_before > clock_timestamp()) is not true
        limit 256 for update skip locked))
      returning lexemes)
    select array_agg(distinct lexeme) into backlog from taken, unnest(lexemes) lexeme;
    perform memdb.merge_counts(collection, backlog);
    perform memdb.apply_retractions(collection, backlog, 2000);
  end if;
end $$;

CREATE FUNCTION memdb.fold_stamp(collection bigint, vector_set bigint, change bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
declare
  -- Backward, as in memdb.fold_counts. Now and then it takes all free rows, which merges them.
  held constant tid[] := array(
    select ctid from memdb.stamps where collection_id = collection and set_id between vector_set and vector_set
    order by set_id desc limit case when change & 63 <> 0 then 1 end for update skip locked);
begin
  if cardinality(held) > 1 then
    with merged as (delete from memdb.stamps where ctid = any (held[2:]) returning stamp)
    select change # bit_xor(stamp) into change from merged;
  end if;
  update memdb.stamps set stamp = stamp # change where ctid = held[1];
  return found;
end $$;

CREATE FUNCTION memdb.follow_collections() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
begin
  if memdb.is_distributed() then
    -- It inserts nothing, but makes Citus commit in two phases. Otherwise a crash could keep a name without its anchor.
    insert into memdb.anchors select 0, '', 0 from generate_series(1, 0);
  end if;
  if tg_op = 'INSERT' then
    insert into memdb.anchors values (new.id, new.language, new.analyzer_version);
  elsif tg_op = 'UPDATE' then
    update memdb.anchors set language = new.language, analyzer_version = new.analyzer_version
    where collection_id = old.id;
  elsif tg_op = 'DELETE' then
    delete from memdb.anchors where collection_id = old.id;
  else
    truncate memdb.anchors cascade;
  end if;
  return null;
end $$;

CREATE FUNCTION memdb.follow_history(collection bigint, of_topic text) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.follow_open_nodes() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.frontier;
  elsif new.status = 'open' then
    insert into memdb.frontier (collection_id, entry_id, value, priority)
    values (new.collection_id, new.entry_id, new.value, new.priority)
    on conflict (collection_id, entry_id) do update set value = excluded.value, priority = excluded.priority;
  else
    delete from memdb.frontier where (collection_id, entry_id) = (old.collection_id, old.entry_id);
  end if;
  return null;
end $$;

CREATE FUNCTION memdb.forget_documents(collection bigint, sources text[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  delete from memdb.documents where collection_id = collection and source_hash = any (array(
    select memdb.text_hash(source) from unnest(sources) source where memdb.source_entries(collection, source) = '{}'));
end $$;

CREATE FUNCTION memdb.forget_entries(collection bigint, ids bigint[], vectors tsvector[], lengths smallint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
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
end $_$;

CREATE FUNCTION memdb.forget_retired_tables(collection bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
  delete from memdb.vector_tables where collection_id = collection and table_name in (
    select table_name from memdb.vector_tables where collection_id = collection
    and table_name in (select table_name from memdb.retired_vector_tables where collection_id = collection)
    for update skip locked);
end $$;

CREATE FUNCTION memdb.free_nodes(collection bigint, most integer, keys text[], passes text, arguments jsonb, passed bigint[]) RETURNS bigint[]
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $_$
declare
  chosen bigint[];
begin
  if keys is not null then
    -- COALESCE keeps the planner from the index of all unclaimed nodes.
    execute format($sql$
      select array(select free.entry_id from unnest($4) wanted(id), lateral (
        select entry_id from memdb.frontier f where (collection_id, entry_id) = ($2, wanted.id) and entry_id <> all ($5)
        and coalesce(leased_until, '-infinity') = '-infinity' and %s offset 0 for update skip locked) free limit $3)
      $sql$, coalesce(passes, 'true'))
    into chosen using arguments, collection, most, memdb.node_ids(collection, keys), passed;
  elsif passes is not null then
    execute format($sql$
      select array(select entry_id from memdb.frontier f
                   where collection_id = $2 and leased_until is null and entry_id <> all ($4) and %s
                   order by coalesce(priority, value) desc, entry_id limit $3 for update skip locked)$sql$, passes)
    into chosen using arguments, collection, most, passed;
  else
    chosen := array(select entry_id from memdb.frontier
                    where collection_id = collection and leased_until is null and entry_id <> all (passed)
                    order by coalesce(priority, value) desc, entry_id limit most for update skip locked);
  end if;
  return chosen;
end $_$;

CREATE FUNCTION memdb.graph_ends(collection bigint, down boolean) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
begin
  return array(
    select entry_id from memdb.nodes where collection_id = collection
    and case when down then (select * from memdb.children_of(collection, entry_id) limit 1)
             else (select * from memdb.parents_of(collection, entry_id) limit 1) end is null);
end $$;

CREATE FUNCTION memdb.has_new_crowds(v memdb.vector_sets) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
  select to_regclass('memdb.' || quote_ident(v.table_name)) is not null
    and coalesce(not memdb.crowds_in(v) <@ coalesce((
      select crowds from memdb.vector_tables where (collection_id, table_name) = (v.collection_id, v.table_name)
      and to_regclass('memdb.' || quote_ident(table_name || '_crowds')) is not null), '{}'), false)
$$;

CREATE FUNCTION memdb.has_open_nodes(collection bigint) RETURNS boolean
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  return exists (select from memdb.frontier where collection_id = collection);
end $$;

CREATE FUNCTION memdb.has_unmerged(collection bigint) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
  select exists (select from memdb.unmerged where collection_id = collection)
$$;

CREATE FUNCTION memdb.hnsw_is_valid(collection bigint, own text) RETURNS boolean
    LANGUAGE plpgsql STABLE STRICT
    AS $_$
declare
  valid boolean;
begin
  execute format($sql$
    select bool_or(indisvalid) from pg_catalog.pg_index join pg_catalog.pg_class c on c.oid = indexrelid
      join pg_catalog.pg_am a on a.oid = relam
    where indrelid = to_regclass('memdb.%I') and amname = 'hnsw'$sql$, own) into valid;
  return valid;
end $_$;

CREATE FUNCTION memdb.hold_blocks(collection bigint, terms text[], packed bigint[]) RETURNS tid[]
    LANGUAGE plpgsql
    AS $$
begin
  return array(
    select (select ctid from memdb.posting_blocks b
            where (b.collection_id, b.lexeme, b.dilution, b.first) = (collection, term collate "C", k.dilution, k.first)
            and posting = any (b.postings) for update skip locked)
    from unnest(terms, packed) given(term, posting) left join lateral (
      select dilution, first from memdb.posting_blocks where collection_id = collection and lexeme = term collate "C"
      and (dilution, first) <= (memdb.dilution_of(posting), posting) order by dilution desc, first desc limit 1) k on true);
end $$;

CREATE FUNCTION memdb.hold_fact(collection bigint, entry bigint) RETURNS bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
  expiry timestamptz;
begin
  select id, expires_at into entry, expiry from memdb.entries where (collection_id, id) = (collection, entry) for update;
  if expiry <= statement_timestamp() then
    delete from memdb.entries where (collection_id, id) = (collection, entry);
    return null;
  end if;
  return entry;
end $$;

CREATE FUNCTION memdb.in_crowd(crowds bytea[]) RETURNS text
    LANGUAGE sql STABLE
    RETURN (('memdb.vector_hash(embedding) = any ('::text || quote_literal((crowds)::text)) || '::bytea[])'::text);

CREATE FUNCTION memdb.index_as_rows(collection bigint, after_id bigint, through_id bigint) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
  batch record;
begin
  loop
    -- A batch ends at either limit, which keeps its arrays small.
    select max(id) last, array_agg(id) ids, array_agg(lexemes) vectors, array_agg(length) lengths into batch
    from (select id, lexemes, length, sum(length) over (order by id) tokens from memdb.entries
          where collection_id = collection and id > after_id and id <= through_id order by id limit 4096) e
    where tokens <= 1048576;
    exit when batch.last is null;
    perform memdb.index_words(collection, 1, batch.ids, batch.vectors, batch.lengths);
    after_id := batch.last;
  end loop;
end $$;

CREATE FUNCTION memdb.index_entries(collection bigint, sign integer, ids bigint[], vectors tsvector[], lengths smallint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
begin
  delete from memdb.posting_blocks where collection_id = collection;
  perform memdb.index_words(collection, sign, ids, vectors, lengths);
end $$;

CREATE FUNCTION memdb.index_numbers(collection bigint, sign integer, ids bigint[], documents jsonb[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_nestloop TO 'on'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_hashagg TO 'on'
    SET jit TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.index_vectors(collection bigint, vector_set bigint, from_rows integer, wait boolean) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET jit TO 'off'
    SET enable_nestloop TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.index_words(collection bigint, sign integer, ids bigint[], vectors tsvector[], lengths smallint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET work_mem TO '32MB'
    SET enable_nestloop TO 'on'
    AS $$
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
end $$;

CREATE FUNCTION memdb.is_distributed() RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$
begin
  if to_regclass('pg_catalog.pg_dist_partition') is null then
    return false;
  end if;
  return exists (select from pg_catalog.pg_dist_partition where logicalrelid = 'memdb.anchors'::regclass);
end $$;

CREATE FUNCTION memdb.keep_past(fact memdb.past_facts) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.keep_queries(collection bigint, vector_set bigint, ids bigint[], texts text[], slots integer[], numbers real[], most integer) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  width constant int := (select dimensions from memdb.vector_sets where (collection_id, id) = (collection, vector_set));
  taught constant bigint[] := array(select distinct unnest(ids));
  moment constant timestamptz := clock_timestamp();
  entry bigint;
begin
  insert into memdb.kept_queries as q (collection_id, entry_id, kept_at, set_id, text_hash, words, embedding, text)
  select distinct on (id, body) collection, id, moment + (n - cardinality(ids)) * interval '1 microsecond',
    case when slot is not null then vector_set end, memdb.text_hash(body),
    memdb.word_ids(collection, memdb.query_lexemes(collection, body)),
    memdb.as_vector((select numbers[:])[slot * width + 1 : (slot + 1) * width]), body
  from unnest(ids, texts, slots) with ordinality given(id, body, slot, n) order by id, body, n desc
  on conflict (collection_id, entry_id, text_hash) do update
  set kept_at = excluded.kept_at, set_id = coalesce(excluded.set_id, q.set_id),
    embedding = coalesce(excluded.embedding, q.embedding);
  foreach entry in array taught loop
    delete from memdb.kept_queries where (collection_id, entry_id) = (collection, entry) and text_hash = any (array(
      select text_hash from memdb.kept_queries where (collection_id, entry_id) = (collection, entry)
      order by kept_at desc offset most));
  end loop;
  perform memdb.sum_up_queries(collection, taught);
end $$;

CREATE FUNCTION memdb.keyword_candidates(collection bigint, query memdb.query, wanted integer, filter memdb.filter) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    AS $$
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
    best := memdb.best_by_postings(collection, query, budget, most, wanted);
    if cardinality(best) >= wanted or budget >= postings then
      return best;
    end if;
    budget := 4 * budget;  -- thousands of terms spread it so thin that all may lead to the same few entries
  end loop;
  if ids is null then
    reach := ceil((1.2 * most + 20) / filter.share);
    budget := budget / sqrt(filter.share);
    best := memdb.best_by_postings(collection, query, budget, reach, reach);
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
end $$;

CREATE FUNCTION memdb.keyword_scores(collection bigint, query memdb.query, ids bigint[]) RETURNS TABLE(entry_id bigint, key text, score double precision)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.learned_hits(collection bigint, vector_set bigint, body text, query memdb.query, numbers real[], filter memdb.filter, ids bigint[], keyword_scores double precision[], vector_scores double precision[], weight double precision, min_similarity double precision, wanted integer) RETURNS TABLE(entry_id bigint, score double precision, keyword_score double precision, vector_score double precision)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.leave_unmerged(collection bigint, terms text[], later boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
  insert into memdb.unmerged (collection_id, id, lexemes, not_before) values (
    collection, nextval('memdb.unmerged_id_seq'), terms, case when later then clock_timestamp() + interval '1 second' end);
end $$;

CREATE FUNCTION memdb.lexemes(language text, analyzer_version integer, body text) RETURNS tsvector
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN CASE analyzer_version WHEN 1 THEN memdb."analyze"((language)::regconfig, body) ELSE memdb.analyze_2((language)::regconfig, body) END;

CREATE FUNCTION memdb.link(collection bigint, parent bigint, children bigint[]) RETURNS integer
    LANGUAGE plpgsql
    AS $$
declare
  culprit constant bigint := memdb.closes_cycle(collection, parent, children);
begin
  if culprit is not null then
    return array_position(children, culprit);
  end if;
  perform memdb.add_edges(collection, array_fill(parent, array[cardinality(children)]), children);
  return null;
end $$;

CREATE TABLE memdb.counts (
    collection_id bigint NOT NULL,
    entries bigint NOT NULL,
    tokens bigint NOT NULL,
    lexeme text NOT NULL COLLATE pg_catalog."C"
)
WITH (fillfactor='70');
ALTER TABLE ONLY memdb.counts ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.counts ALTER COLUMN entries SET STATISTICS 0;
ALTER TABLE ONLY memdb.counts ALTER COLUMN tokens SET STATISTICS 0;
ALTER TABLE ONLY memdb.counts ALTER COLUMN lexeme SET STATISTICS 0;

ALTER TABLE ONLY memdb.counts REPLICA IDENTITY FULL;

CREATE TABLE memdb.expiries (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY memdb.expiries ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.expiries ALTER COLUMN entry_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.expiries ALTER COLUMN expires_at SET STATISTICS 0;

CREATE VIEW memdb.expired AS
 SELECT collection_id,
    entry_id
   FROM memdb.expiries
  WHERE (expires_at <= statement_timestamp());

CREATE VIEW memdb.scoped_catalog AS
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

CREATE FUNCTION memdb.lock_catalog(of_scope text[], of_kind text, of_name text, exclusive boolean) RETURNS SETOF memdb.scoped_catalog
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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
end $$;

CREATE VIEW memdb.catalog AS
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

CREATE FUNCTION memdb.lock_collection(of_kind text, of_name text, exclusive boolean) RETURNS SETOF memdb.catalog
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  return query select kind, name, id, language, entries, set_id, embedder, loadable, dimensions, table_name
  from memdb.lock_catalog('{}', of_kind, of_name, exclusive);
end $$;

CREATE FUNCTION memdb.lock_key(kind text, name text) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN hashtextextended(((('memdb/'::text || kind) || '/'::text) || name), (0)::bigint);

CREATE FUNCTION memdb.lock_names(collection bigint, names text[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
begin
  insert into memdb.name_locks (collection_id, name) select distinct collection, unnest(names) order by 2;
  delete from memdb.name_locks where collection_id = collection and name = any (names);
end $$;

CREATE FUNCTION memdb.longest_term() RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN 100;

CREATE FUNCTION memdb.mark_graph(collection bigint) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
declare
  -- With the time, because a restore into another cluster would meet the same transaction ids again.
  me constant text := pg_current_xact_id() || ' ' || extract(epoch from now());
begin
  -- Once in a transaction: each further version of the row would slow the next lookup.
  if not exists (select from memdb.graphs where (collection_id, changed_by) = (collection, me)) then
    insert into memdb.graphs values (collection, me) on conflict (collection_id) do update set changed_by = me;
  end if;
end $$;

CREATE FUNCTION memdb.mean_vector(vectors public.halfvec[]) RETURNS public.halfvec
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (SELECT public.avg(v.v) AS avg FROM unnest(mean_vector.vectors) v(v));

CREATE FUNCTION memdb.measure_effort(v memdb.vector_sets, own text, crowds bytea[], sample bigint[]) RETURNS integer
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_nestloop TO 'on'
    SET jit TO 'off'
    SET max_parallel_workers_per_gather TO '0'
    AS $_$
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
end $_$;

CREATE FUNCTION memdb.mend_lexemes() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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
end $$;

CREATE FUNCTION memdb.merge_counts(collection bigint, terms text[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  held constant tid[] := array(
    select ctid from memdb.counts where collection_id = collection and lexeme = any (terms) for update skip locked);
begin
  with gone as (delete from memdb.counts where ctid = any (held) returning *)
  insert into memdb.counts (collection_id, lexeme, entries, tokens)
  select collection, lexeme, sum(entries), sum(tokens) from gone
  group by lexeme having (sum(entries), sum(tokens)) <> (0, 0);
end $$;

CREATE FUNCTION memdb.metadata_changed() RETURNS trigger
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_nestloop TO 'off'
    SET enable_hashagg TO 'off'
    AS $$
begin
  if tg_level = 'ROW' then  -- a collection was removed
    delete from memdb.numbers where collection_id = old.collection_id;
  elsif tg_op = 'TRUNCATE' then
    delete from memdb.numbers;
  elsif tg_op = 'INSERT' then
    perform memdb.index_numbers(collection_id, 1, array_agg(id), array_agg(metadata))
    from new_rows where metadata <> '{}' group by collection_id, memdb.metadata_slice(id, metadata);
  elsif tg_op = 'DELETE' then
    perform memdb.index_numbers(collection_id, -1, array_agg(id), array_agg(metadata))
    from old_rows where collection_id = any (array(
      select collection_id from memdb.anchors where collection_id = any (array(select distinct collection_id from old_rows))))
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
end $$;

CREATE FUNCTION memdb.metadata_slice(id bigint, metadata jsonb) RETURNS bigint
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN CASE WHEN ((pg_column_size(metadata) > 8192) OR (pg_column_compression(metadata) IS NOT NULL)) THEN (- id) ELSE (id >> 9) END;

CREATE FUNCTION memdb.move_histories() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.nearest(collection bigint, vector_set bigint, numbers real[], most integer, effort integer, shortlist bigint[] DEFAULT NULL::bigint[]) RETURNS TABLE(entry_id bigint, score double precision)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET max_parallel_workers_per_gather TO '0'
    AS $_$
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
end $_$;

CREATE FUNCTION memdb.needs_index(v memdb.vector_sets, from_rows integer) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $_$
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
end $_$;

CREATE FUNCTION memdb.neighbours(collection bigint, node bigint, down boolean) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
begin
  if down then
    return array(select * from memdb.children_of(collection, node));
  end if;
  return array(select * from memdb.parents_of(collection, node));
end $$;

CREATE FUNCTION memdb.node_columns(collection bigint, node bigint) RETURNS TABLE(instruction text, content text, example json, expected_type text, value double precision, visits bigint, status text, priority double precision)
    LANGUAGE sql STABLE
    AS $$
  select instruction, content, example, expected_type, value, visits,
    case when status = 'open' and statement_timestamp() < (
      select leased_until from memdb.frontier where (collection_id, entry_id) = (collection, node))
    then 'claimed' else status end,
    priority
  from memdb.nodes where (collection_id, entry_id) = (collection, node) offset 0
$$;

CREATE FUNCTION memdb.node_fields(collection bigint, node bigint) RETURNS TABLE(instruction text, content text, example json, expected_type text, value double precision, visits bigint, status text)
    LANGUAGE sql STABLE
    AS $$
  select instruction, content, example, expected_type, value, visits,
    case when status = 'open' and statement_timestamp() < (
      select leased_until from memdb.frontier where (collection_id, entry_id) = (collection, node))
    then 'claimed' else status end
  from memdb.nodes where (collection_id, entry_id) = (collection, node) offset 0
$$;

CREATE FUNCTION memdb.node_ids(collection bigint, keys text[]) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
begin
  return array(
    select (select id from memdb.entries e where e.collection_id = collection
            and e.key between wanted and wanted order by e.key limit 1)
    from unnest(keys) wanted);
end $$;

CREATE FUNCTION memdb.node_rows(collection bigint, ids bigint[]) RETURNS TABLE(key text, body text, metadata text, created_at timestamp without time zone, instruction text, content text, example text, expected_type text, value double precision, visits bigint, status text, priority double precision, updated_at timestamp without time zone, expires_at timestamp without time zone, id bigint, place bigint)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
begin
  return query
  select e.key, null::text, e.metadata::text, e.created_at at time zone 'UTC',
    k.instruction, k.content, k.example::text, k.expected_type,
    k.value, k.visits, k.status, k.priority,
    coalesce(e.updated_at, e.created_at) at time zone 'UTC', null::timestamp, e.id, wanted.place
  from unnest(ids) with ordinality wanted(id, place),
    lateral (select * from memdb.entries e where e.collection_id = collection and e.id between wanted.id and wanted.id
             order by e.id limit 1) e,
    memdb.node_columns(collection, e.id) k;
end $$;

CREATE FUNCTION memdb.nodes_removed() RETURNS trigger
    LANGUAGE plpgsql
    SET jit TO 'off'
    AS $$
declare
  part record;
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.edges;
    return null;
  end if;
  for part in select collection_id, array_agg(entry_id) ids from old_rows group by 1 loop
    if exists (select from memdb.anchors where collection_id = part.collection_id) then
      perform memdb.unlink_nodes(part.collection_id, part.ids);
    end if;
  end loop;
  return null;
end $$;

CREATE FUNCTION memdb.normalized(body text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
declare
  piece constant text :=
    '[\u0300-\u2dff\u302a-\u302f\u3099\u309a\ua66f-\uabff\ufb1e\ufe20-\ufe2f\uff9e\uff9f\U00010000-\U0001ffff]{64}';
begin
  if body collate "C" ~ piece then
    body := replace(normalize(regexp_replace(body collate "C", piece, U&'\\&\ffff', 'g'), nfkc), U&'\ffff', '');
  elsif body is not nfkc normalized then
    body := normalize(body, nfkc);
  end if;
  return left(body, memdb.analyzed_characters());
end $$;

CREATE FUNCTION memdb.path_hash(parent bigint, name text) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN hashtextextended((name COLLATE "C"), parent);

CREATE FUNCTION memdb.rounded(number numeric) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN (abs(number) < 0.000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001) THEN (0)::double precision ELSE (LEAST(GREATEST(number, '-1000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000'::numeric), '1000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000'::numeric))::double precision END;

CREATE FUNCTION memdb.numbers_in(ids bigint[], documents jsonb[]) RETURNS TABLE(path bigint, value double precision, entry_id bigint)
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    BEGIN ATOMIC
 WITH RECURSIVE member(entry_id, path, value) AS (
          SELECT e.id,
             (0)::bigint AS int8,
             e.document
            FROM UNNEST(numbers_in.ids, numbers_in.documents) e(id, document)
         UNION ALL
          SELECT member_1.entry_id,
             memdb.path_hash(member_1.path, child.key) AS path_hash,
             child.value
            FROM member member_1,
             LATERAL jsonb_each(
                 CASE
                     WHEN (jsonb_typeof(member_1.value) = 'object'::text) THEN member_1.value
                     ELSE NULL::jsonb
                 END) child(key, value)
           WHERE (jsonb_typeof(child.value) = ANY (ARRAY['object'::text, 'number'::text]))
         )
  SELECT DISTINCT member.path,
     memdb.rounded((member.value)::numeric) AS rounded,
     member.entry_id
    FROM member
   WHERE (jsonb_typeof(member.value) = 'number'::text);
END;

CREATE FUNCTION memdb.other_spellings(language regconfig, words text) RETURNS text[]
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
declare
  accented constant text := '[\u00c0-\u0390\u03aa-\u03b0\u03ca-\u03ce\u0400\u0401\u040d\u0450\u0451\u045d\u0591-\u05c7'
    '\u0610-\u061a\u0622-\u0626\u0629\u0649\u064b-\u065f\u0670\u0671\u06c0\u06d6-\u06ed\u0730-\u074a\u1e00-\u1fff]';
  german constant boolean := language = 'pg_catalog.german'::regconfig;
  written text[];
  repeats int[];
begin
  if words collate "C" !~ accented then
    return null;
  end if;
  select array_agg(word), array_agg(n) into written, repeats
  from (select word, count(*) n from regexp_split_to_table(lower(words) collate "C", '\s+') word
        where word ~ accented and length(word) <= memdb.longest_term() group by word) distinct_words;
  return array(
    select term
    from unnest(written, repeats, string_to_array(memdb.unaccented(array_to_string(written, ' ')), ' ')) w(word, n, bare),
      lateral (select tsvector_to_array(to_tsvector(language, word)) stems offset 0) own,
      lateral (select tsvector_to_array(to_tsvector(language, case when german
                 then bare || ' ' || replace(replace(replace(replace(word, 'ä', 'ae'), 'ö', 'oe'), 'ü', 'ue'), 'ß', 'ss')
                 else bare end)) bare_stems offset 0) other,
      unnest(case when bare_stems && stems then bare_stems || word else bare_stems end) term,
      generate_series(1, n)
    where bare <> word and stems <> '{}' and term <> all (stems));
end $$;

CREATE FUNCTION memdb.outgrew_copy(v memdb.vector_sets, own text) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$
declare
  outgrown boolean;
begin
  execute format('select (select count(*) from (%s) v) > 2 * (select count(*) from memdb.%I)', memdb.vectors_query(v), own)
  into outgrown;
  return outgrown;
end $$;

CREATE FUNCTION memdb.owner_removed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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
end $$;

CREATE FUNCTION memdb.pack_lexemes(collection bigint, terms text[], after_id bigint) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_sort TO 'off'
    SET work_mem TO '64MB'
    SET lock_timeout TO '100ms'
    AS $$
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
end $$;

CREATE FUNCTION memdb.pack_postings(collection bigint, after text, all_rows boolean) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET lock_timeout TO '100ms'
    AS $$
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
end $$;

CREATE FUNCTION memdb.packed(tf integer, length integer, entry_id bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ((((tf)::bigint << 54) | ((length)::bigint << 39)) | entry_id);

CREATE FUNCTION memdb.parents_of(collection bigint, node bigint) RETURNS SETOF bigint
    LANGUAGE sql STABLE
    AS $$
  select parent_id from memdb.edges where collection_id = collection and child_id between node and node
  order by child_id, parent_id
$$;

CREATE FUNCTION memdb.passages_hash(collection bigint, of_source text) RETURNS text
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  return (
    select encode(sha256(string_agg(
      memdb.text_hash(jsonb_build_array(e.key, e.text, e.metadata, p.text, p.page, p.heading)::text), '' order by e.key)), 'hex')
    from unnest(memdb.source_entries(collection, of_source)) wanted(id),
      lateral (select * from memdb.passages where (collection_id, entry_id) = (collection, wanted.id) offset 0) p,
      lateral (select * from memdb.entries where (collection_id, id) = (collection, wanted.id) offset 0) e);
end $$;

CREATE FUNCTION memdb.passages_left() RETURNS trigger
    LANGUAGE plpgsql
    SET jit TO 'off'
    AS $$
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

CREATE FUNCTION memdb.passing(collection bigint, query text, arguments jsonb, ids bigint[] DEFAULT NULL::bigint[], favour memdb.query DEFAULT NULL::memdb.query) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_sort TO 'on'
    SET jit TO 'off'
    SET max_parallel_workers_per_gather TO '0'
    AS $_$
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
end $_$;

CREATE FUNCTION memdb.place_messages(collection bigint, ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  unplaced bigint[];
  sessions text[];
  start timestamptz;
begin
  select array_agg(id order by n), array_agg(distinct session) into unplaced, sessions
  from unnest(ids) with ordinality given(id, n),
    lateral (select * from memdb.messages where (collection_id, entry_id) = (collection, id) offset 0) m
  where added_at is null;
  perform memdb.lock_names(collection, sessions);
  -- The clock covers messages that an older snapshot hides, and the last message covers a clock that was set back.
  select greatest(clock_timestamp(), max(last.added_at)) into start from unnest(sessions) name, lateral (
    select added_at from memdb.messages where (collection_id, session) = (collection, name) and added_at is not null
    order by added_at desc limit 1) last;
  update memdb.messages set added_at = start + array_position(unplaced, entry_id) * interval '1 microsecond'
  where collection_id = collection and entry_id = any (unplaced);
end $$;

CREATE FUNCTION memdb.plain_characters(body text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
declare
  -- Unicode's Default_Ignorable_Code_Point, and the tatweel that stretches an Arabic word.
  invisible constant text := '[\u00ad\u034f\u061c\u0640\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e'
    '\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+';
  -- Final sigma, Persian yeh and kaf, the hyphen, the apostrophe, the sharp sign, and Arabic and Persian digits.
  variants constant text := U&'\03c2\06cc\06a9\2010\2019\266f'
    '\0660\0661\0662\0663\0664\0665\0666\0667\0668\0669\06f0\06f1\06f2\06f3\06f4\06f5\06f6\06f7\06f8\06f9';
  usual constant text := U&'\03c3\064a\0643-''#01234567890123456789';
begin
  body := memdb.normalized(regexp_replace(body collate "C", invisible, '', 'g'));
  return case when body collate "C" ~ ('[' || variants || ']') then translate(body, variants, usual) else body end;
end $$;

CREATE FUNCTION memdb.prune(collection bigint, node bigint) RETURNS integer
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  below bigint[];
  shared bigint[];
  doomed bigint[];
begin
  perform memdb.mark_graph(collection);
  below := memdb.reach(collection, array[node], true);
  shared := array(
    select id from unnest(below[2:]) id, unnest(memdb.neighbours(collection, id, false)) parent
    where parent not in (select unnest(below)));
  doomed := array(select unnest(below) except select unnest(memdb.reach(collection, shared, true)));
  delete from memdb.entries where collection_id = collection and id = any (doomed);
  return cardinality(doomed);
end $$;

CREATE FUNCTION memdb.purge_idle_vectors(collections bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET jit TO 'off'
    AS $_$
declare
  idle record;
begin
  for idle in
    select collection_id, table_name from memdb.vector_tables t where collection_id = any (collections) and not exists (
      select from memdb.vector_sets v where (v.collection_id, v.table_name) = (t.collection_id, t.table_name))
  loop
    begin
      execute format('delete from memdb.%I where collection_id = $1 and not exists (
        select from memdb.entries e where (e.collection_id, e.id) = ($1, entry_id))', idle.table_name)
      using idle.collection_id;
    exception when undefined_table then  -- it has just been dropped
      null;
    end;
  end loop;
end $_$;

CREATE FUNCTION memdb.put_messages_back(collection bigint, keys text[], times timestamp with time zone[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  ids constant bigint[] := array(
    select (select id from memdb.entries where (collection_id, key) = (collection, wanted)) from unnest(keys) wanted);
begin
  update memdb.messages set added_at = times[array_position(ids, entry_id)]
  where collection_id = collection and entry_id = any (ids) and (added_at >= transaction_timestamp()) is true;
end $$;

CREATE FUNCTION memdb.query_lexemes(collection bigint, body text) RETURNS text[]
    LANGUAGE plpgsql STABLE
    AS $$
begin
  return (select tsvector_to_array(memdb.analyze_query(language, analyzer_version, body))
          from memdb.anchors where collection_id = collection);
end $$;

CREATE FUNCTION memdb.random_stamp() RETURNS bigint
    LANGUAGE sql
    RETURN uuid_hash_extended(gen_random_uuid(), (0)::bigint);

CREATE FUNCTION memdb.ranked_children(collection bigint, node bigint, exploration double precision, skip text[]) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  tries constant float8 := (select greatest(visits, 1) from memdb.nodes where (collection_id, entry_id) = (collection, node));
  children constant bigint[] := memdb.neighbours(collection, node, true);
begin
  return case when children <> '{}' then array(
    select id from unnest(children) child(id), memdb.node_columns(collection, child.id) n
    where status <> all (skip)
    order by case when visits > 0 then value / visits + exploration * sqrt(ln(tries) / visits) end desc nulls first,
      (select key from memdb.entries e where (e.collection_id, e.id) = (collection, child.id))) end;
end $$;

CREATE FUNCTION memdb.reach(collection bigint, starts bigint[], down boolean, most bigint DEFAULT NULL::bigint) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
begin
  return array(
    with recursive reached(id) as (
      select unnest(starts)
      union
      select step.id from reached, lateral (
        select * from memdb.children_of(collection, reached.id) where down
        union all
        select * from memdb.parents_of(collection, reached.id) where not down offset 0) step(id))
    select id from reached limit most);
end $$;

CREATE FUNCTION memdb.read_nodes(collection bigint, ids bigint[]) RETURNS TABLE(key text, body text, metadata text, created_at timestamp without time zone, instruction text, content text, example text, expected_type text, value double precision, visits bigint, status text, id bigint, place bigint)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
begin
  return query
  select e.key, null::text, e.metadata::text, e.created_at at time zone 'UTC',
    k.instruction, k.content, k.example::text, k.expected_type,
    k.value, k.visits, k.status, e.id, wanted.place
  from unnest(ids) with ordinality wanted(id, place),
    lateral (select * from memdb.entries e where e.collection_id = collection and e.id between wanted.id and wanted.id
             order by e.id limit 1) e,
    memdb.node_fields(collection, e.id) k;
end $$;

CREATE FUNCTION memdb.records_removed() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.reindex_batch(collection bigint) RETURNS integer
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.remove_from_blocks(collection bigint, terms text[], packed bigint[]) RETURNS boolean[]
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.remove_history() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  if tg_op = 'TRUNCATE' then
    delete from memdb.past_facts;
  else
    delete from memdb.past_facts where (collection_id, topic) = (old.collection_id, old.topic);
  end if;
  return null;
end $$;

CREATE FUNCTION memdb.remove_packed(collection bigint, terms text[], packed bigint[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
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
end $$;

CREATE FUNCTION memdb.retire_fact(collection bigint, entry bigint) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  perform memdb.keep_past(memdb.as_past(collection, entry));
  update memdb.facts set settled = false where (collection_id, entry_id) = (collection, entry) and settled;
  delete from memdb.entries where (collection_id, id) = (collection, entry);
end $$;

CREATE FUNCTION memdb.rough_count(lexemes tsvector, term tsquery) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (((1)::double precision / ((1.644934)::double precision * ((1)::double precision - ((10)::double precision * (ts_rank(lexemes, term))::double precision)))) - (0.5)::double precision);

CREATE FUNCTION memdb.rough_score_terms() RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN 48;

CREATE FUNCTION memdb.same_vector(a public.halfvec, b public.halfvec) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (a OPERATOR(public.=) b);

CREATE FUNCTION memdb.sample_vectors(v memdb.vector_sets) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    AS $_$
declare
  sample bigint[];
begin
  execute format('select array(select entry_id from (%1$s) v order by hashint8(entry_id)
    limit (select least(100, count(*) / 100) from (%1$s) v))', memdb.vectors_query(v)) into sample;
  return sample;
end $_$;

CREATE FUNCTION memdb.saturation(tf double precision, length double precision, mean_length double precision) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (tf / ((tf + memdb.bm25_base()) + ((memdb.bm25_slope() * length) / mean_length)));

CREATE FUNCTION memdb.scaled(value double precision, low double precision, high double precision, otherwise double precision) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN COALESCE(((value - low) / NULLIF((high - low), (0)::double precision)), otherwise);

CREATE FUNCTION memdb.scope_lock_key(scope text[]) RETURNS bigint
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN hashtextextended(('memdb scope '::text || (scope)::text), (0)::bigint);

CREATE FUNCTION memdb.scope_path(scope text[]) RETURNS bytea
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (SELECT COALESCE(string_agg(substr(sha256(convert_to(names.name, 'UTF8'::name)), 1, 16), '\x'::bytea ORDER BY names.place), '\x'::bytea) AS "coalesce" FROM unnest(scope_path.scope) WITH ORDINALITY names(name, place));

CREATE FUNCTION memdb.searched_field_edited() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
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

CREATE FUNCTION memdb.set_lease(collection bigint, key text, claim uuid, lease double precision) RETURNS bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
  node bigint := (memdb.node_ids(collection, array[key]))[1];
begin
  update memdb.frontier
  set token = case when lease is not null then token end, leased_until = clock_timestamp() + lease * interval '1 second'
  where (collection_id, entry_id, token) = (collection, node, claim) returning entry_id into node;
  return node;
end $$;

CREATE FUNCTION memdb.set_local(setting text, value text) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
  if memdb.is_distributed() then
    set local citus.propagate_set_commands = 'local';
  end if;
  execute format('set local %s = %L', setting, value);
end $$;

CREATE FUNCTION memdb.settle_fact(collection bigint, newcomer bigint) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.settle_facts(collection bigint, ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.shortest_path(collection bigint, source bigint, target bigint) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  most bigint := 1;
  reached bigint[];
  toward_target jsonb;
  path bigint[] := array[source];
begin
  loop
    most := most * 4;
    reached := memdb.reach(collection, array[target], false, most);
    exit when source = any (reached);
    if cardinality(reached) < most then
      return '{}';
    end if;
  end loop;
  -- A node's child that was reached first is one step nearer to the target.
  select jsonb_object_agg(parent, place) into toward_target from (
    select parent, min(place) place
    from unnest(reached[:array_position(reached, source) - 1]) with ordinality r(id, place),
      lateral (select * from memdb.parents_of(collection, r.id) offset 0) p(parent)
    group by parent) nearest;
  while source <> target loop
    source := reached[(toward_target -> source::text)::int];
    path := array_append(path, source);
  end loop;
  return path;
end $$;

CREATE FUNCTION memdb.shortlist(collection bigint, vector_set bigint, copied_stamp bigint, through bigint, ids bigint[]) RETURNS bigint[]
    LANGUAGE plpgsql STABLE STRICT
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
begin
  return (
    select ids || array_agg(entry_id) from memdb.embeddings
    where (collection_id, set_id) = (collection, vector_set) and entry_id > through
    having copied_stamp # coalesce(bit_xor(memdb.stamp_of(entry_id, embedding)), 0) = (
      select coalesce(bit_xor(stamp), 0) from memdb.stamps where (collection_id, set_id) = (collection, vector_set)));
end $$;

CREATE FUNCTION memdb.shrink_postings_index() RETURNS void
    LANGUAGE plpgsql
    SET lock_timeout TO '100ms'
    AS $$
begin
  if pg_relation_size('memdb.postings') < least(8 * 2 ^ 20, pg_indexes_size('memdb.postings') / 2) then
    reindex table memdb.postings;
  end if;
exception when lock_not_available or deadlock_detected or insufficient_privilege then
  null;
end $$;

CREATE FUNCTION memdb.size_up_filter(collection bigint, every text, among text, arguments jsonb, favour memdb.query) RETURNS memdb.filter
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_sort TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  -- With fewer of the sample passing than this, scoring all that pass is quicker than searching and discarding.
  few constant int := 5;
  -- The first costs share * entries, and the second 1 / share, so they meet at a share of 1 / sqrt(entries).
  sample_size constant int := (
    select greatest(100, sqrt(greatest(0, sum(entries))::float8 / 10)) from memdb.counts
    where collection_id = collection and lexeme = '');
  sample constant bigint[] := array(
    select id from memdb.entries where collection_id = collection order by text_hash limit sample_size);
  passed constant bigint[] := memdb.passing(collection, among, arguments, sample);
begin
  return (every, among, arguments, cardinality(passed)::float8 / sample_size,
    case when cardinality(sample) < sample_size then passed
         when cardinality(passed) < few then memdb.passing(collection, every, arguments, favour => favour) end
  )::memdb.filter;
end $$;

CREATE FUNCTION memdb.source_entries(collection bigint, of_source text) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  return array(
    select entry_id from (select entry_id, source from memdb.passages
                          where collection_id = collection and left(source, 200) = left(of_source, 200) offset 0) p
    where source = of_source);
end $$;

CREATE FUNCTION memdb.speakers_starting(collection bigint, words text[]) RETURNS text[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
begin
  return array(
    with recursive names(word, name) as (
      select word, (select speaker from memdb.messages where collection_id = collection and speaker is not null
                    and lower(speaker) collate "C" >= word order by lower(speaker) collate "C" limit 1)
      from (select distinct lower(unnest(words)) collate "C" word) given
      union all
      select word, (select speaker from memdb.messages where collection_id = collection and speaker is not null
                    and lower(speaker) collate "C" > lower(name) order by lower(speaker) collate "C" limit 1)
      from names where starts_with(lower(name), word))
    -- The word "user" would otherwise list every one of user1 to user9999.
    select name from names where starts_with(lower(name), word) limit 50);
end $$;

CREATE FUNCTION memdb.vector_bytes(v public.halfvec) RETURNS bytea
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN public.halfvec_send(v);

CREATE FUNCTION memdb.stamp_of(entry_id bigint, v public.halfvec) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN hash_array_extended(ARRAY[memdb.vector_bytes(v)], entry_id);

CREATE FUNCTION memdb.stamped_vectors(collection bigint, vector_set bigint, most integer) RETURNS TABLE(stamp bigint, ids bytea, vectors bytea)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET max_parallel_workers_per_gather TO '0'
    AS $$
begin
  return query
  select (select coalesce(bit_xor(s.stamp), 0) from memdb.stamps s where (collection_id, set_id) = (collection, vector_set)),
    string_agg(int8send(entry_id), ''), string_agg(memdb.vector_bytes(embedding), '')
  from (select * from memdb.embeddings where (collection_id, set_id) = (collection, vector_set) order by entry_id limit most) e;
end $$;

CREATE FUNCTION memdb.store_vectors(collection bigint, vector_set bigint, ids bigint[], hashes bytea[], numbers real[], deferred boolean) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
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
end $_$;

CREATE FUNCTION memdb.sum_up_queries(collection bigint, ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_indexonlyscan TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  active constant bigint := (select id from memdb.vector_sets where collection_id = collection and state = 'active');
  entry bigint;
begin
  foreach entry in array ids loop
    with changed as materialized (
      select word, due.queries from (
        select word, count(*) queries from memdb.kept_queries, unnest(words) word
        where (collection_id, entry_id) = (collection, entry) group by word) due
      full join (select * from memdb.taught_words where (collection_id, entry_id) = (collection, entry) offset 0) held
      using (word)
      where due.queries is distinct from held.queries
    ), gone as (
      delete from memdb.taught_words where (collection_id, entry_id) = (collection, entry)
      and (word in (select word from changed where queries is null)) is true)
    insert into memdb.taught_words (collection_id, entry_id, word, queries)
    select collection, entry, word, queries from changed where queries is not null
    on conflict (collection_id, entry_id, word) do update set queries = excluded.queries;
    update memdb.feedback set (queries, taught_at, set_id, mean) = (
      select count(*), max(kept_at), max(set_id) filter (where set_id = active),
        memdb.mean_vector(array_agg(embedding order by text_hash) filter (where set_id = active))
      from memdb.kept_queries where (collection_id, entry_id) = (collection, entry))
    where (collection_id, entry_id) = (collection, entry);
  end loop;
end $$;

CREATE FUNCTION memdb.taught_word_scores(collection bigint, lexemes text[], terms text[], frequencies bigint[], entries double precision) RETURNS TABLE(entry_id bigint, score double precision)
    LANGUAGE sql STABLE
    AS $$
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
$$;

CREATE FUNCTION memdb.text_edited() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION memdb.text_hash(body text) RETURNS bytea
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN substr(sha256(convert_to(body, 'UTF8'::name)), 1, 16);

CREATE FUNCTION memdb.token_count(lexemes tsvector) RETURNS smallint
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
begin
  return (select least(coalesce(sum(cardinality(positions)), 0), 32767) from unnest(lexemes));
end $$;

CREATE FUNCTION memdb.topic_history(collection bigint, of_topic text) RETURNS TABLE(key text, text text, metadata jsonb, sources json, created_at timestamp with time zone, expires_at timestamp with time zone, replaced_at timestamp with time zone)
    LANGUAGE sql STABLE
    AS $$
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
$$;

CREATE FUNCTION memdb.unaccented(words text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
begin
  words := regexp_replace(normalize(replace(words, 'ё', 'е'), nfd) collate "C",
    '([A-Za-z\u00c0-\u02af\u0370-\u03ff])[\u0300-\u036f]+|([аеиоуыэюяієъ])[\u0300\u0301]', '\1\2', 'g');
  words := regexp_replace(words collate "C",
    '[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06ed\u0730-\u074a]+', '', 'g');
  words := translate(normalize(words, nfc), U&'ıøłđðħŧŋə\0671\0649\0629', U&'iolddhtne\0627\064a\0647');
  return replace(replace(replace(replace(words, 'ß', 'ss'), 'æ', 'ae'), 'œ', 'oe'), 'þ', 'th');
end $$;

CREATE FUNCTION memdb.unembedded_entries(collection bigint, vector_set bigint, most integer) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    SET enable_nestloop TO 'off'
    SET jit TO 'off'
    AS $_$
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
end $_$;

CREATE FUNCTION memdb.unexpired(collection bigint, favour memdb.query) RETURNS memdb.filter
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $_$
declare
  live constant text := 'where (expires_at is null or expires_at > statement_timestamp())';
begin
  if not exists (select from memdb.expired where collection_id = collection) then
    return null;
  end if;
  return memdb.size_up_filter(collection,
    format('select * from memdb.entries %s and collection_id = $2', live),
    format('select e.* from unnest($3) c(id), lateral (
              select * from memdb.entries where (collection_id, id) = ($2, c.id) offset 0) e %s', live),
    '[]', favour);
end $_$;

CREATE FUNCTION memdb.unlink(collection bigint, parent bigint, child bigint) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
begin
  perform memdb.mark_graph(collection);
  delete from memdb.edges where (collection_id, parent_id, child_id) = (collection, parent, child);
end $$;

CREATE FUNCTION memdb.unlink_nodes(collection bigint, ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_sort TO 'off'
    SET enable_indexscan TO 'on'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
  touching constant tid[] := array(
    select edge.ctid from unnest(ids) id, lateral (
      (select ctid from memdb.edges where collection_id = collection and parent_id between id and id
       order by parent_id, child_id)
      union all
      (select ctid from memdb.edges where collection_id = collection and child_id between id and id
       order by child_id, parent_id) offset 0) edge);
begin
  perform memdb.mark_graph(collection);
  -- Until this function returns. It leaves the planner only the rows' addresses to go by.
  perform set_config('enable_indexscan', 'off', true);
  delete from memdb.edges where collection_id = collection and ctid = any (touching);
end $$;

CREATE FUNCTION memdb.utility(helped bigint, failed bigint) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (((helped + 1))::double precision / (((helped + failed) + 2))::double precision);

CREATE FUNCTION memdb.utility_factor(utility double precision) RETURNS double precision
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN (utility < (0.5)::double precision) THEN ((0.4)::double precision + ((1.2)::double precision * utility)) ELSE ((1)::double precision + ((0.05)::double precision * ((((2)::double precision * utility) - (1)::double precision) ^ (4)::double precision))) END;

CREATE FUNCTION memdb.vector_hash(v public.halfvec) RETURNS bytea
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN substr(sha256(public.halfvec_send(v)), 1, 8);

CREATE FUNCTION memdb.vector_hits(collection bigint, vector_set bigint, numbers real[], wanted integer, effort integer, filter memdb.filter, shortlist bigint[] DEFAULT NULL::bigint[]) RETURNS TABLE(entry_id bigint, score double precision)
    LANGUAGE plpgsql STABLE
    SET jit TO 'off'
    AS $$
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
end $$;

CREATE FUNCTION memdb.vector_scores(collection bigint, vector_set bigint, numbers real[], ids bigint[]) RETURNS TABLE(entry_id bigint, score double precision)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET max_parallel_workers_per_gather TO '0'
    AS $_$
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
end $_$;

CREATE FUNCTION memdb.vectors_of_texts(collection bigint, vector_set bigint, hashes bytea[]) RETURNS TABLE(text_hash bytea, numbers real[])
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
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
end $_$;

CREATE FUNCTION memdb.vectors_published() RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$
begin
  return exists (select from pg_catalog.pg_publication_tables where (schemaname, tablename) = ('memdb', 'embeddings'));
end $$;

CREATE FUNCTION memdb.vectors_query(v memdb.vector_sets) RETURNS text
    LANGUAGE sql STABLE
    RETURN (format('select entry_id, text_hash, embedding from memdb.embeddings where (collection_id, set_id) = (%s, %s)'::text, (v).collection_id, (v).id) || CASE WHEN ((v).table_name IS NULL) THEN ''::text ELSE format(' union all select entry_id, text_hash, embedding from memdb.%I'::text, (v).table_name) END);

CREATE FUNCTION memdb.weigh_query(collection bigint, body text) RETURNS memdb.query
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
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
                  from memdb.anchors where collection_id = collection)) t,
          lateral (select sum(entries)::bigint df from memdb.counts c
                   where c.collection_id = collection and c.lexeme = t.lexeme collate "C") c
        where df > 0 order by df, t.lexeme collate "C") terms;
  return weighed;
end $$;

CREATE FUNCTION memdb.word_ids(collection bigint, lexemes text[]) RETURNS bigint[]
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
    AS $$
begin
  return array(select hashtextextended(lexeme collate "C", collection) from unnest(lexemes) lexeme);
end $$;

CREATE FUNCTION memdb_report.search(kind text, collection text, query text, k bigint DEFAULT 5) RETURNS TABLE(key text, text text, score double precision)
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET jit TO 'off'
    AS $$
begin
  return query select * from memdb_report.search_scope('{}', kind, collection, query, k);
end $$;

COMMENT ON FUNCTION memdb_report.search(kind text, collection text, query text, k bigint) IS 'memdb_report.search_scope, in the root scope.';

CREATE FUNCTION memdb_report.search_scope(scope text[], kind text, collection text, query text, k bigint DEFAULT 5) RETURNS TABLE(key text, text text, score double precision)
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET jit TO 'off'
    AS $$
declare
  kinds constant text[] := array(select name from memdb.kinds order by place, name);
  searched constant bigint := (
    select c.id from memdb.readable_collections c
    where c.id = any (memdb.collections_in(search_scope.scope, false)) and (c.kind, c.name) = (search_scope.kind, collection));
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
  if searched is null or query is null or scope is null then
    return;
  end if;
  weighed := memdb.weigh_query(searched, left(query, memdb.analyzed_characters()));
  return query
  select hit.key, (select e.text from memdb.entries e where (e.collection_id, e.id) = (searched, hit.entry_id)), hit.score
  from (select s.entry_id, s.key, s.score
        from memdb.keyword_scores(searched, weighed,
                                  memdb.keyword_candidates(searched, weighed, k::int,
                                                           memdb.unexpired(searched, weighed))) s
        where s.score > 0 order by s.score desc, s.key collate "C" limit k) hit
  order by hit.score desc, hit.key collate "C";
end $$;

COMMENT ON FUNCTION memdb_report.search_scope(scope text[], kind text, collection text, query text, k bigint) IS 'The k best records of a collection by BM25, best first: the same hits and scores as search(mode="keyword").';

CREATE TABLE memdb.alembic_version (
    version_num character varying(32) NOT NULL
);

CREATE SEQUENCE memdb.collections_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE memdb.collections_id_seq OWNED BY memdb.collections.id;

CREATE TABLE memdb.compatibility (
    oldest_revision text NOT NULL
);

CREATE TABLE memdb.documents (
    collection_id bigint NOT NULL,
    source_hash bytea NOT NULL,
    source text NOT NULL,
    content_hash text NOT NULL,
    metadata jsonb NOT NULL,
    is_file boolean NOT NULL,
    root text,
    encoding text,
    embedder text,
    pages_without_text integer[] NOT NULL,
    passages_hash text,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    reading jsonb
);
ALTER TABLE ONLY memdb.documents ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.documents ALTER COLUMN source_hash SET STATISTICS 0;
ALTER TABLE ONLY memdb.documents ALTER COLUMN source SET STATISTICS 0;
ALTER TABLE ONLY memdb.documents ALTER COLUMN content_hash SET STATISTICS 0;
ALTER TABLE ONLY memdb.documents ALTER COLUMN metadata SET STATISTICS 0;
ALTER TABLE ONLY memdb.documents ALTER COLUMN passages_hash SET STATISTICS 0;
ALTER TABLE ONLY memdb.documents ALTER COLUMN reading SET STATISTICS 0;

CREATE TABLE memdb.edges (
    collection_id bigint NOT NULL,
    parent_id bigint NOT NULL,
    child_id bigint NOT NULL
);
ALTER TABLE ONLY memdb.edges ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.edges ALTER COLUMN parent_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.edges ALTER COLUMN child_id SET STATISTICS 0;

CREATE TABLE memdb.embeddings (
    collection_id bigint NOT NULL,
    set_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    text_hash bytea NOT NULL,
    embedding public.halfvec NOT NULL
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY memdb.embeddings ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.embeddings ALTER COLUMN set_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.embeddings ALTER COLUMN entry_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.embeddings ALTER COLUMN text_hash SET STATISTICS 0;
ALTER TABLE ONLY memdb.embeddings ALTER COLUMN embedding SET STATISTICS 0;

CREATE TABLE memdb.entries (
    collection_id bigint NOT NULL,
    id bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    length smallint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    text_hash bytea NOT NULL,
    metadata jsonb NOT NULL,
    lexemes tsvector NOT NULL,
    text text NOT NULL,
    updated_at timestamp with time zone,
    expires_at timestamp with time zone,
    analyzer_version smallint DEFAULT 1 NOT NULL
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY memdb.entries ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.entries ALTER COLUMN key SET STATISTICS 0;
ALTER TABLE ONLY memdb.entries ALTER COLUMN text_hash SET STATISTICS 0;
ALTER TABLE ONLY memdb.entries ALTER COLUMN metadata SET STATISTICS 0;
ALTER TABLE ONLY memdb.entries ALTER COLUMN lexemes SET STATISTICS 0;
ALTER TABLE ONLY memdb.entries ALTER COLUMN text SET STATISTICS 0;

CREATE SEQUENCE memdb.entries_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE memdb.entries_id_seq OWNED BY memdb.entries.id;

CREATE TABLE memdb.experiences (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    resp text NOT NULL,
    tag text NOT NULL,
    exp_type text NOT NULL,
    entry_type text NOT NULL,
    has_metric boolean NOT NULL,
    time_cost double precision,
    money_cost double precision,
    score bigint,
    score_reason text,
    traj json,
    "timestamp" double precision
);
ALTER TABLE ONLY memdb.experiences ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.experiences ALTER COLUMN resp SET STATISTICS 0;
ALTER TABLE ONLY memdb.experiences ALTER COLUMN tag SET STATISTICS 0;
ALTER TABLE ONLY memdb.experiences ALTER COLUMN score_reason SET STATISTICS 0;

CREATE TABLE memdb.extracted (
    collection_id bigint NOT NULL,
    digest text NOT NULL COLLATE pg_catalog."C"
);
ALTER TABLE ONLY memdb.extracted ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.extracted ALTER COLUMN digest SET STATISTICS 0;

CREATE TABLE memdb.facts (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    topic text COLLATE pg_catalog."C",
    sources json NOT NULL,
    sameness text NOT NULL COLLATE pg_catalog."C",
    settled boolean NOT NULL,
    confirmed_at timestamp with time zone
);
ALTER TABLE ONLY memdb.facts ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.facts ALTER COLUMN topic SET STATISTICS 0;
ALTER TABLE ONLY memdb.facts ALTER COLUMN sameness SET STATISTICS 0;

CREATE TABLE memdb.feedback (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    helped bigint NOT NULL,
    failed bigint NOT NULL,
    used_at timestamp with time zone NOT NULL,
    taught_at timestamp with time zone,
    set_id bigint,
    queries integer DEFAULT 0 NOT NULL,
    mean public.halfvec
)
WITH (fillfactor='80', toast_tuple_target='8160');
ALTER TABLE ONLY memdb.feedback ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.feedback ALTER COLUMN entry_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.feedback ALTER COLUMN set_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.feedback ALTER COLUMN mean SET STATISTICS 0;

CREATE TABLE memdb.frontier (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    value double precision NOT NULL,
    token uuid,
    leased_until timestamp with time zone,
    priority double precision,
    attempts integer DEFAULT 0 NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000', vacuum_index_cleanup='on', vacuum_truncate=off);
ALTER TABLE ONLY memdb.frontier ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.frontier ALTER COLUMN entry_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.frontier ALTER COLUMN value SET STATISTICS 0;
ALTER TABLE ONLY memdb.frontier ALTER COLUMN token SET STATISTICS 0;
ALTER TABLE ONLY memdb.frontier ALTER COLUMN leased_until SET STATISTICS 0;
ALTER TABLE ONLY memdb.frontier ALTER COLUMN priority SET STATISTICS 0;

CREATE TABLE memdb.graphs (
    collection_id bigint NOT NULL,
    changed_by text NOT NULL
);

CREATE TABLE memdb.kept_queries (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    kept_at timestamp with time zone NOT NULL,
    set_id bigint,
    text_hash bytea NOT NULL,
    words bigint[] NOT NULL,
    embedding public.halfvec,
    text text NOT NULL
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY memdb.kept_queries ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.kept_queries ALTER COLUMN entry_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.kept_queries ALTER COLUMN set_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.kept_queries ALTER COLUMN text_hash SET STATISTICS 0;
ALTER TABLE ONLY memdb.kept_queries ALTER COLUMN words SET STATISTICS 0;
ALTER TABLE ONLY memdb.kept_queries ALTER COLUMN embedding SET STATISTICS 0;
ALTER TABLE ONLY memdb.kept_queries ALTER COLUMN text SET STATISTICS 0;

CREATE TABLE memdb.kinds (
    name text NOT NULL,
    place integer NOT NULL
);

CREATE VIEW memdb.live_entries AS
 SELECT collection_id,
    id,
    key,
    text,
    metadata,
    created_at,
    COALESCE(updated_at, created_at) AS updated_at,
    expires_at
   FROM memdb.entries
  WHERE ((expires_at IS NULL) OR (expires_at > statement_timestamp()));

CREATE TABLE memdb.loads (
    collection_id bigint NOT NULL,
    after_id bigint NOT NULL
);

CREATE TABLE memdb.messages (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    session text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL,
    speaker text,
    payload json,
    added_at timestamp with time zone
);
ALTER TABLE ONLY memdb.messages ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.messages ALTER COLUMN session SET STATISTICS 0;
ALTER TABLE ONLY memdb.messages ALTER COLUMN speaker SET STATISTICS 0;

CREATE TABLE memdb.name_locks (
    collection_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C"
);
ALTER TABLE ONLY memdb.name_locks ALTER COLUMN name SET STATISTICS 0;

CREATE TABLE memdb.nodes (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    instruction text NOT NULL,
    content text NOT NULL,
    example json,
    expected_type text NOT NULL,
    value double precision NOT NULL,
    visits bigint NOT NULL,
    status text NOT NULL,
    priority double precision
)
WITH (fillfactor='80');
ALTER TABLE ONLY memdb.nodes ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.nodes ALTER COLUMN instruction SET STATISTICS 0;
ALTER TABLE ONLY memdb.nodes ALTER COLUMN content SET STATISTICS 0;
ALTER TABLE ONLY memdb.nodes ALTER COLUMN expected_type SET STATISTICS 0;
ALTER TABLE ONLY memdb.nodes ALTER COLUMN status SET STATISTICS 0;

CREATE TABLE memdb.numbers (
    collection_id bigint NOT NULL,
    path bigint NOT NULL,
    entry_id bigint NOT NULL,
    value double precision NOT NULL
);
ALTER TABLE ONLY memdb.numbers ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.numbers ALTER COLUMN path SET STATISTICS 0;
ALTER TABLE ONLY memdb.numbers ALTER COLUMN entry_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.numbers ALTER COLUMN value SET STATISTICS 0;

CREATE TABLE memdb.passages (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    text text NOT NULL,
    source text NOT NULL,
    page bigint,
    heading text NOT NULL
);
ALTER TABLE ONLY memdb.passages ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.passages ALTER COLUMN text SET STATISTICS 0;
ALTER TABLE ONLY memdb.passages ALTER COLUMN source SET STATISTICS 0;
ALTER TABLE ONLY memdb.passages ALTER COLUMN heading SET STATISTICS 0;

CREATE TABLE memdb.posting_blocks (
    collection_id bigint NOT NULL,
    first bigint NOT NULL,
    dilution smallint NOT NULL,
    lexeme text NOT NULL COLLATE pg_catalog."C",
    postings bigint[] NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05');
ALTER TABLE ONLY memdb.posting_blocks ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.posting_blocks ALTER COLUMN first SET STATISTICS 0;
ALTER TABLE ONLY memdb.posting_blocks ALTER COLUMN dilution SET STATISTICS 0;
ALTER TABLE ONLY memdb.posting_blocks ALTER COLUMN lexeme SET STATISTICS 0;
ALTER TABLE ONLY memdb.posting_blocks ALTER COLUMN postings SET STATISTICS 0;

CREATE TABLE memdb.postings (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    dilution smallint NOT NULL,
    tf smallint NOT NULL,
    length smallint NOT NULL,
    lexeme text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_insert_scale_factor='0.02', autovacuum_vacuum_scale_factor='0.05');
ALTER TABLE ONLY memdb.postings ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.postings ALTER COLUMN entry_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.postings ALTER COLUMN dilution SET STATISTICS 0;
ALTER TABLE ONLY memdb.postings ALTER COLUMN tf SET STATISTICS 0;
ALTER TABLE ONLY memdb.postings ALTER COLUMN length SET STATISTICS 0;
ALTER TABLE ONLY memdb.postings ALTER COLUMN lexeme SET STATISTICS 0;

CREATE TABLE memdb.reader_scopes (
    role text NOT NULL,
    scope text[] NOT NULL COLLATE pg_catalog."C"
);
ALTER TABLE ONLY memdb.reader_scopes ALTER COLUMN scope SET STATISTICS 0;

ALTER TABLE ONLY memdb.reader_scopes REPLICA IDENTITY FULL;

CREATE VIEW memdb.readable_collections AS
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

CREATE TABLE memdb.reindexing (
    collection_id bigint NOT NULL,
    language text NOT NULL,
    analyzer_version integer NOT NULL,
    remaining_through bigint NOT NULL
);

CREATE TABLE memdb.vector_tables (
    collection_id bigint NOT NULL,
    table_name text NOT NULL,
    set_id bigint NOT NULL,
    crowds bytea[],
    tried_at timestamp with time zone,
    effort integer,
    measured_rows bigint
);
ALTER TABLE ONLY memdb.vector_tables ALTER COLUMN crowds SET STATISTICS 0;

CREATE VIEW memdb.retired_vector_tables AS
 SELECT collection_id,
    table_name
   FROM memdb.vector_tables t
  WHERE (NOT (EXISTS ( SELECT
           FROM memdb.vector_sets v
          WHERE (((v.collection_id = t.collection_id) AND (v.id = t.set_id)) AND ((v.table_name = t.table_name) OR (t.tried_at IS NOT NULL))))));

CREATE TABLE memdb.skills (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    "desc" text NOT NULL,
    parameters json,
    entrypoint text
);
ALTER TABLE ONLY memdb.skills ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.skills ALTER COLUMN "desc" SET STATISTICS 0;
ALTER TABLE ONLY memdb.skills ALTER COLUMN entrypoint SET STATISTICS 0;

CREATE TABLE memdb.stamps (
    collection_id bigint NOT NULL,
    set_id bigint NOT NULL,
    stamp bigint NOT NULL
)
WITH (fillfactor='70');
ALTER TABLE ONLY memdb.stamps ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.stamps ALTER COLUMN set_id SET STATISTICS 0;

ALTER TABLE ONLY memdb.stamps REPLICA IDENTITY FULL;

CREATE TABLE memdb.taught_words (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    word bigint NOT NULL,
    queries integer NOT NULL
);
ALTER TABLE ONLY memdb.taught_words ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.taught_words ALTER COLUMN entry_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.taught_words ALTER COLUMN word SET STATISTICS 0;

CREATE VIEW memdb.turns AS
 SELECT m.collection_id,
    m.entry_id,
    m.session,
    m.added_at,
    m.role,
    m.speaker,
    e.key,
    e.length,
    e.created_at,
    e.text
   FROM memdb.messages m,
    LATERAL ( SELECT entries.key,
            entries.length,
            entries.created_at,
            entries.text
           FROM memdb.entries
          WHERE (((entries.collection_id = m.collection_id) AND (entries.id = m.entry_id)) AND ((entries.expires_at IS NULL) OR (entries.expires_at > statement_timestamp())))
         OFFSET 0) e;

CREATE TABLE memdb.unmerged (
    collection_id bigint NOT NULL,
    id bigint NOT NULL,
    lexemes text[] NOT NULL,
    not_before timestamp with time zone
);
ALTER TABLE ONLY memdb.unmerged ALTER COLUMN collection_id SET STATISTICS 0;
ALTER TABLE ONLY memdb.unmerged ALTER COLUMN lexemes SET STATISTICS 0;

CREATE SEQUENCE memdb.unmerged_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE memdb.unmerged_id_seq OWNED BY memdb.unmerged.id;

CREATE SEQUENCE memdb.vector_sets_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE memdb.vector_sets_id_seq OWNED BY memdb.vector_sets.id;

CREATE TABLE memdb.vectors_3 (
    collection_id bigint NOT NULL,
    entry_id bigint NOT NULL,
    text_hash bytea NOT NULL,
    embedding public.halfvec(16) NOT NULL
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY memdb.vectors_3 ALTER COLUMN embedding SET STATISTICS 0;

CREATE VIEW memdb_report.collections WITH (security_barrier='true') AS
 SELECT c.name AS collection,
    c.kind,
    (( SELECT (COALESCE(sum(counts.entries), (0)::numeric))::bigint AS "coalesce"
           FROM memdb.counts
          WHERE ((counts.collection_id = c.id) AND (counts.lexeme = ''::text))) - ( SELECT count(*) AS count
           FROM memdb.expired
          WHERE (expired.collection_id = c.id))) AS count,
    a.language,
    v.embedder,
    v.dimensions,
    ( SELECT min(live_entries.created_at) AS min
           FROM memdb.live_entries
          WHERE (live_entries.collection_id = c.id)) AS oldest_at,
    ( SELECT max(live_entries.created_at) AS max
           FROM memdb.live_entries
          WHERE (live_entries.collection_id = c.id)) AS newest_at,
    c.scope
   FROM ((memdb.readable_collections c
     JOIN memdb.anchors a ON ((a.collection_id = c.id)))
     LEFT JOIN memdb.vector_sets v ON (((v.collection_id = c.id) AND (v.state = 'active'::text))));

COMMENT ON VIEW memdb_report.collections IS 'One row for each collection, empty ones included.';

COMMENT ON COLUMN memdb_report.collections.collection IS 'The name. It is unique within a scope and a kind.';

COMMENT ON COLUMN memdb_report.collections.kind IS 'The kind of its records, such as texts or experiences.';

COMMENT ON COLUMN memdb_report.collections.count IS 'The exact number of records.';

COMMENT ON COLUMN memdb_report.collections.language IS 'The text search configuration that keyword search uses.';

COMMENT ON COLUMN memdb_report.collections.embedder IS 'The name of the embedder. NULL if the collection is keyword-only, or if the caller supplies its vectors.';

COMMENT ON COLUMN memdb_report.collections.dimensions IS 'The length of its vectors. NULL if it is keyword-only.';

COMMENT ON COLUMN memdb_report.collections.oldest_at IS 'The earliest creation time of a record. NULL if it is empty.';

COMMENT ON COLUMN memdb_report.collections.newest_at IS 'The latest creation time of a record. NULL if it is empty.';

COMMENT ON COLUMN memdb_report.collections.scope IS 'The names of its scope, from the outermost. The root scope has none.';

CREATE VIEW memdb_report.documents WITH (security_barrier='true') AS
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
    s.updated_at,
    c.scope
   FROM memdb.readable_collections c,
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
                    documents.updated_at,
                    documents.reading
                   FROM memdb.documents
                  WHERE (documents.collection_id = c.id)) d
             FULL JOIN ( SELECT p_1.source,
                    count(*) AS passages,
                    sum(length(p_1.text)) AS characters,
                    max(p_1.page) AS last_page,
                    min(e.created_at) AS created_at
                   FROM (memdb.passages p_1
                     JOIN memdb.live_entries e ON (((e.collection_id = p_1.collection_id) AND (e.id = p_1.entry_id))))
                  WHERE (p_1.collection_id = c.id)
                  GROUP BY p_1.source) p USING (source))) s
  WHERE (c.kind = 'knowledge'::text);

COMMENT ON VIEW memdb_report.documents IS 'One row for each source in a knowledge base.';

COMMENT ON COLUMN memdb_report.documents.collection IS 'The name of the knowledge base.';

COMMENT ON COLUMN memdb_report.documents.source IS 'The path or name. It is unique within a knowledge base.';

COMMENT ON COLUMN memdb_report.documents.passages IS 'How many passages it has.';

COMMENT ON COLUMN memdb_report.documents.characters IS 'The length of its passages in all.';

COMMENT ON COLUMN memdb_report.documents.last_page IS 'The highest page number of a passage. NULL if it has no pages.';

COMMENT ON COLUMN memdb_report.documents.pages_without_text IS 'How many pages gave no text, as scanned ones do. NULL if its passages were added directly.';

COMMENT ON COLUMN memdb_report.documents.is_file IS 'True if it was read from a file, false if given as text. NULL if its passages were added directly.';

COMMENT ON COLUMN memdb_report.documents.content_hash IS 'A hash of what was read, equal for equal contents. NULL if its passages were added directly.';

COMMENT ON COLUMN memdb_report.documents.metadata IS 'The metadata that it was ingested with, a JSON object. NULL if its passages were added directly.';

COMMENT ON COLUMN memdb_report.documents.created_at IS 'When it was first ingested, or else its oldest passage was created.';

COMMENT ON COLUMN memdb_report.documents.updated_at IS 'When its present version was ingested. NULL if its passages were added directly.';

COMMENT ON COLUMN memdb_report.documents.scope IS 'The names of its scope, from the outermost. The root scope has none.';

CREATE VIEW memdb_report.edges WITH (security_barrier='true') AS
 SELECT c.name AS collection,
    parent.key AS parent,
    child.key AS child,
    c.scope
   FROM (((memdb.readable_collections c
     JOIN memdb.edges edge ON ((edge.collection_id = c.id)))
     JOIN memdb.live_entries parent ON (((parent.collection_id = edge.collection_id) AND (parent.id = edge.parent_id))))
     JOIN memdb.live_entries child ON (((child.collection_id = edge.collection_id) AND (child.id = edge.child_id))))
  WHERE (c.kind = 'search_space'::text);

COMMENT ON VIEW memdb_report.edges IS 'One row for each link in a search space. Links form no cycle.';

COMMENT ON COLUMN memdb_report.edges.collection IS 'The name of the search space.';

COMMENT ON COLUMN memdb_report.edges.parent IS 'The key of the parent node.';

COMMENT ON COLUMN memdb_report.edges.child IS 'The key of the child node.';

COMMENT ON COLUMN memdb_report.edges.scope IS 'The names of its scope, from the outermost. The root scope has none.';

CREATE VIEW memdb_report.experiences WITH (security_barrier='true') AS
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
    ((e.created_at AT TIME ZONE 'UTC'::text))::date AS day,
    e.updated_at,
    e.expires_at,
    c.scope
   FROM ((memdb.readable_collections c
     JOIN memdb.experiences x ON ((x.collection_id = c.id)))
     JOIN memdb.live_entries e ON (((e.collection_id = x.collection_id) AND (e.id = x.entry_id))))
  WHERE (c.kind = 'experiences'::text);

COMMENT ON VIEW memdb_report.experiences IS 'One row for each experience.';

COMMENT ON COLUMN memdb_report.experiences.collection IS 'The name of the collection.';

COMMENT ON COLUMN memdb_report.experiences.key IS 'The uuid, as text. It is unique within a collection.';

COMMENT ON COLUMN memdb_report.experiences.req IS 'The request, which is the searched text.';

COMMENT ON COLUMN memdb_report.experiences.resp IS 'The answer.';

COMMENT ON COLUMN memdb_report.experiences.tag IS 'The tag. It is never NULL, so that it joins: no tag is the empty string.';

COMMENT ON COLUMN memdb_report.experiences.exp_type IS 'success, failure or insight.';

COMMENT ON COLUMN memdb_report.experiences.entry_type IS 'Automatic or Manual.';

COMMENT ON COLUMN memdb_report.experiences.score IS 'The score, by convention from 1 to 10. NULL if it was not scored.';

COMMENT ON COLUMN memdb_report.experiences.score_reason IS 'Why it got that score. NULL if no reason was given.';

COMMENT ON COLUMN memdb_report.experiences.time_cost IS 'Milliseconds that the answer took. NULL if not recorded.';

COMMENT ON COLUMN memdb_report.experiences.money_cost IS 'US dollars that the answer cost. NULL if not recorded.';

COMMENT ON COLUMN memdb_report.experiences.plan IS 'The plan of its trajectory. NULL if not recorded.';

COMMENT ON COLUMN memdb_report.experiences.action IS 'The action of its trajectory. NULL if not recorded.';

COMMENT ON COLUMN memdb_report.experiences.observation IS 'The observation of its trajectory. NULL if not recorded.';

COMMENT ON COLUMN memdb_report.experiences.reward IS 'The reward of its trajectory. NULL if it has no trajectory.';

COMMENT ON COLUMN memdb_report.experiences.metadata IS 'The metadata, a JSON object.';

COMMENT ON COLUMN memdb_report.experiences.created_at IS 'The time given with it, or else when it was first added.';

COMMENT ON COLUMN memdb_report.experiences.day IS 'The date of created_at in UTC, whatever the time zone of the session.';

COMMENT ON COLUMN memdb_report.experiences.updated_at IS 'When it was last added or updated.';

COMMENT ON COLUMN memdb_report.experiences.expires_at IS 'When it expires, and leaves this view. NULL if it never does.';

COMMENT ON COLUMN memdb_report.experiences.scope IS 'The names of its scope, from the outermost. The root scope has none.';

CREATE VIEW memdb_report.experience_stats AS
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
    (sum((money_cost)::numeric))::double precision AS total_money_cost,
    scope
   FROM memdb_report.experiences
  GROUP BY scope, collection, tag, day;

COMMENT ON VIEW memdb_report.experience_stats IS 'One row for each scope, collection, tag and day that has experiences. To combine rows, weigh each mean by its own count.';

COMMENT ON COLUMN memdb_report.experience_stats.collection IS 'The name of the collection.';

COMMENT ON COLUMN memdb_report.experience_stats.tag IS 'The tag. No tag is the empty string.';

COMMENT ON COLUMN memdb_report.experience_stats.day IS 'The date of creation, in UTC.';

COMMENT ON COLUMN memdb_report.experience_stats.count IS 'The number of experiences: successes, failures and insights.';

COMMENT ON COLUMN memdb_report.experience_stats.successes IS 'How many are of type success.';

COMMENT ON COLUMN memdb_report.experience_stats.failures IS 'How many are of type failure.';

COMMENT ON COLUMN memdb_report.experience_stats.insights IS 'How many are of type insight.';

COMMENT ON COLUMN memdb_report.experience_stats.success_rate IS 'successes / (successes + failures), from 0 to 1. An insight is no attempt: NULL if there are only insights.';

COMMENT ON COLUMN memdb_report.experience_stats.scored IS 'How many have a score.';

COMMENT ON COLUMN memdb_report.experience_stats.mean_score IS 'The mean over those that have a score. NULL if none has.';

COMMENT ON COLUMN memdb_report.experience_stats.timed IS 'How many have a time cost.';

COMMENT ON COLUMN memdb_report.experience_stats.mean_time_cost IS 'Mean milliseconds over those that have a time cost. NULL if none has.';

COMMENT ON COLUMN memdb_report.experience_stats.total_time_cost IS 'Milliseconds in all. NULL if none has a time cost.';

COMMENT ON COLUMN memdb_report.experience_stats.priced IS 'How many have a money cost.';

COMMENT ON COLUMN memdb_report.experience_stats.mean_money_cost IS 'Mean US dollars over those that have a money cost. NULL if none has.';

COMMENT ON COLUMN memdb_report.experience_stats.total_money_cost IS 'US dollars in all. NULL if none has a money cost.';

COMMENT ON COLUMN memdb_report.experience_stats.scope IS 'The names of its scope, from the outermost. The root scope has none.';

CREATE VIEW memdb_report.facts WITH (security_barrier='true') AS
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

COMMENT ON VIEW memdb_report.facts IS 'One row for each current fact.';

COMMENT ON COLUMN memdb_report.facts.collection IS 'The name of the collection.';

COMMENT ON COLUMN memdb_report.facts.key IS 'The key.';

COMMENT ON COLUMN memdb_report.facts.text IS 'The fact.';

COMMENT ON COLUMN memdb_report.facts.topic IS 'What it is about. NULL if it has no topic.';

COMMENT ON COLUMN memdb_report.facts.sources IS 'The keys of the messages that it came from, a JSON array.';

COMMENT ON COLUMN memdb_report.facts.metadata IS 'The metadata, a JSON object.';

COMMENT ON COLUMN memdb_report.facts.created_at IS 'When it became true.';

COMMENT ON COLUMN memdb_report.facts.updated_at IS 'When it was last stated or updated.';

COMMENT ON COLUMN memdb_report.facts.expires_at IS 'When it expires, and leaves this view. NULL if it never does.';

COMMENT ON COLUMN memdb_report.facts.scope IS 'The names of its scope, from the outermost. The root scope has none.';

CREATE VIEW memdb_report.messages WITH (security_barrier='true') AS
 SELECT c.name AS collection,
    e.key,
    m.session,
    row_number() OVER (PARTITION BY c.scope, c.name, m.session ORDER BY m.added_at, m.entry_id) AS turn,
    m.role,
    m.speaker,
    e.text,
    (m.payload)::jsonb AS payload,
    e.metadata,
    e.created_at,
    e.updated_at,
    e.expires_at,
    c.scope
   FROM ((memdb.readable_collections c
     JOIN memdb.messages m ON ((m.collection_id = c.id)))
     JOIN memdb.live_entries e ON (((e.collection_id = m.collection_id) AND (e.id = m.entry_id))))
  WHERE (c.kind = 'messages'::text);

COMMENT ON VIEW memdb_report.messages IS 'One row for each message of a conversation.';

COMMENT ON COLUMN memdb_report.messages.collection IS 'The name of the collection.';

COMMENT ON COLUMN memdb_report.messages.key IS 'The key of the message. It is unique within a collection.';

COMMENT ON COLUMN memdb_report.messages.session IS 'The conversation that it belongs to.';

COMMENT ON COLUMN memdb_report.messages.turn IS 'Its place in the session, from 1, in the order of adding.';

COMMENT ON COLUMN memdb_report.messages.role IS 'Such as user, assistant or tool.';

COMMENT ON COLUMN memdb_report.messages.speaker IS 'The name of who said it. NULL if not recorded.';

COMMENT ON COLUMN memdb_report.messages.text IS 'What was said. It is empty for a bare tool call.';

COMMENT ON COLUMN memdb_report.messages.payload IS 'Any JSON kept with it, such as a tool call. NULL if there is none.';

COMMENT ON COLUMN memdb_report.messages.metadata IS 'The metadata, a JSON object.';

COMMENT ON COLUMN memdb_report.messages.created_at IS 'The time given with it, or else when it was first added.';

COMMENT ON COLUMN memdb_report.messages.updated_at IS 'When it was last added or updated.';

COMMENT ON COLUMN memdb_report.messages.expires_at IS 'When it expires, and leaves this view. NULL if it never does.';

COMMENT ON COLUMN memdb_report.messages.scope IS 'The names of its scope, from the outermost. The root scope has none.';

CREATE VIEW memdb_report.nodes WITH (security_barrier='true') AS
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
    e.created_at,
    e.updated_at,
    c.scope,
    n.priority,
    f.attempts
   FROM (((memdb.readable_collections c
     JOIN memdb.nodes n ON ((n.collection_id = c.id)))
     JOIN memdb.live_entries e ON (((e.collection_id = n.collection_id) AND (e.id = n.entry_id))))
     LEFT JOIN memdb.frontier f ON (((f.collection_id = n.collection_id) AND (f.entry_id = n.entry_id))))
  WHERE (c.kind = 'search_space'::text);

COMMENT ON VIEW memdb_report.nodes IS 'One row for each node of a search space.';

COMMENT ON COLUMN memdb_report.nodes.collection IS 'The name of the search space.';

COMMENT ON COLUMN memdb_report.nodes.key IS 'The key. It is unique within a search space.';

COMMENT ON COLUMN memdb_report.nodes.instruction IS 'The instruction, which is searched.';

COMMENT ON COLUMN memdb_report.nodes.content IS 'The content, which is searched.';

COMMENT ON COLUMN memdb_report.nodes.example IS 'The example, any JSON value. NULL if not recorded.';

COMMENT ON COLUMN memdb_report.nodes.expected_type IS 'The name of the expected type.';

COMMENT ON COLUMN memdb_report.nodes.value IS 'The value that it was added with, plus all rewards since.';

COMMENT ON COLUMN memdb_report.nodes.visits IS 'How many rewards have reached it.';

COMMENT ON COLUMN memdb_report.nodes.mean_value IS 'value / visits. NULL if it was never visited.';

COMMENT ON COLUMN memdb_report.nodes.status IS 'open, claimed (while a lease runs), done, or a status of your own.';

COMMENT ON COLUMN memdb_report.nodes.metadata IS 'The metadata, a JSON object.';

COMMENT ON COLUMN memdb_report.nodes.created_at IS 'The time given with it, or else when it was first added.';

COMMENT ON COLUMN memdb_report.nodes.updated_at IS 'When it was last added or updated.';

COMMENT ON COLUMN memdb_report.nodes.scope IS 'The names of its scope, from the outermost. The root scope has none.';

COMMENT ON COLUMN memdb_report.nodes.priority IS 'Its place in the order of claims. NULL if its value decides that.';

COMMENT ON COLUMN memdb_report.nodes.attempts IS 'How often it was claimed since it was opened. NULL if it is closed.';

CREATE VIEW memdb_report.passages WITH (security_barrier='true') AS
 SELECT c.name AS collection,
    e.key,
    p.source,
    p.page,
    p.heading,
    p.text,
    e.metadata,
    e.created_at,
    e.updated_at,
    c.scope
   FROM ((memdb.readable_collections c
     JOIN memdb.passages p ON ((p.collection_id = c.id)))
     JOIN memdb.live_entries e ON (((e.collection_id = p.collection_id) AND (e.id = p.entry_id))))
  WHERE (c.kind = 'knowledge'::text);

COMMENT ON VIEW memdb_report.passages IS 'One row for each passage of a knowledge base.';

COMMENT ON COLUMN memdb_report.passages.collection IS 'The name of the knowledge base.';

COMMENT ON COLUMN memdb_report.passages.key IS 'The key. The keys of one document sort in reading order.';

COMMENT ON COLUMN memdb_report.passages.source IS 'The path or name of its document.';

COMMENT ON COLUMN memdb_report.passages.page IS 'Its page. NULL if the document has no pages.';

COMMENT ON COLUMN memdb_report.passages.heading IS 'The heading that it stands under, or the empty string.';

COMMENT ON COLUMN memdb_report.passages.text IS 'The text.';

COMMENT ON COLUMN memdb_report.passages.metadata IS 'The metadata, a JSON object.';

COMMENT ON COLUMN memdb_report.passages.created_at IS 'The time given with it, or else when it was first added.';

COMMENT ON COLUMN memdb_report.passages.updated_at IS 'When it was last added or updated.';

COMMENT ON COLUMN memdb_report.passages.scope IS 'The names of its scope, from the outermost. The root scope has none.';

CREATE VIEW memdb_report.past_facts WITH (security_barrier='true') AS
 SELECT c.name AS collection,
    p.key,
    p.text,
    p.topic,
    (p.sources)::jsonb AS sources,
    p.metadata,
    p.created_at,
    COALESCE(( SELECT min(later.created_at) AS min
           FROM memdb.past_facts later
          WHERE (((later.collection_id = p.collection_id) AND (later.topic = p.topic)) AND (ROW(later.created_at, later.place) > ROW(p.created_at, p.place)))), e.created_at) AS replaced_at,
    p.expires_at,
    c.scope
   FROM (((memdb.readable_collections c
     JOIN memdb.past_facts p ON ((p.collection_id = c.id)))
     JOIN memdb.facts f ON ((((f.collection_id = p.collection_id) AND (f.topic = p.topic)) AND f.settled)))
     JOIN memdb.live_entries e ON (((e.collection_id = f.collection_id) AND (e.id = f.entry_id))))
  WHERE ((c.kind = 'facts'::text) AND ((p.expires_at IS NULL) OR (p.expires_at > statement_timestamp())));

COMMENT ON VIEW memdb_report.past_facts IS 'One row for each fact that another of its topic has replaced.';

COMMENT ON COLUMN memdb_report.past_facts.collection IS 'The name of the collection.';

COMMENT ON COLUMN memdb_report.past_facts.key IS 'The key.';

COMMENT ON COLUMN memdb_report.past_facts.text IS 'The fact.';

COMMENT ON COLUMN memdb_report.past_facts.topic IS 'What it is about.';

COMMENT ON COLUMN memdb_report.past_facts.sources IS 'The keys of the messages that it came from, a JSON array.';

COMMENT ON COLUMN memdb_report.past_facts.metadata IS 'The metadata, a JSON object.';

COMMENT ON COLUMN memdb_report.past_facts.created_at IS 'When it became true.';

COMMENT ON COLUMN memdb_report.past_facts.replaced_at IS 'When the next fact of its topic became true.';

COMMENT ON COLUMN memdb_report.past_facts.expires_at IS 'When it expires, and leaves this view. NULL if it never does.';

COMMENT ON COLUMN memdb_report.past_facts.scope IS 'The names of its scope, from the outermost. The root scope has none.';

CREATE VIEW memdb_report.records WITH (security_barrier='true') AS
 SELECT c.name AS collection,
    e.key,
    e.text,
    e.metadata AS fields,
    e.created_at,
    e.updated_at,
    e.expires_at,
    c.scope
   FROM (memdb.readable_collections c
     JOIN memdb.live_entries e ON ((e.collection_id = c.id)))
  WHERE (c.kind = 'records'::text);

COMMENT ON VIEW memdb_report.records IS 'One row for each record of a model of your own.';

COMMENT ON COLUMN memdb_report.records.collection IS 'The name of the collection.';

COMMENT ON COLUMN memdb_report.records.key IS 'The key field, as text. It is unique within a collection.';

COMMENT ON COLUMN memdb_report.records.text IS 'The searched fields, a line each.';

COMMENT ON COLUMN memdb_report.records.fields IS 'All fields of the record, a JSON object.';

COMMENT ON COLUMN memdb_report.records.created_at IS 'When it was first added.';

COMMENT ON COLUMN memdb_report.records.updated_at IS 'When it was last added or updated.';

COMMENT ON COLUMN memdb_report.records.expires_at IS 'When it expires, and leaves this view. NULL if it never does.';

COMMENT ON COLUMN memdb_report.records.scope IS 'The names of its scope, from the outermost. The root scope has none.';

CREATE VIEW memdb_report.skills WITH (security_barrier='true') AS
 SELECT c.name AS collection,
    e.key AS name,
    s."desc" AS description,
    (s.parameters)::jsonb AS parameters,
    s.entrypoint,
    e.metadata,
    e.created_at,
    e.key,
    e.updated_at,
    e.expires_at,
    c.scope
   FROM ((memdb.readable_collections c
     JOIN memdb.skills s ON ((s.collection_id = c.id)))
     JOIN memdb.live_entries e ON (((e.collection_id = s.collection_id) AND (e.id = s.entry_id))))
  WHERE (c.kind = 'skills'::text);

COMMENT ON VIEW memdb_report.skills IS 'One row for each skill.';

COMMENT ON COLUMN memdb_report.skills.collection IS 'The name of the collection.';

COMMENT ON COLUMN memdb_report.skills.name IS 'The name of the skill. It is unique within a collection.';

COMMENT ON COLUMN memdb_report.skills.description IS 'What the skill does: the desc of the record.';

COMMENT ON COLUMN memdb_report.skills.parameters IS 'The JSON Schema of its parameters. NULL if not recorded.';

COMMENT ON COLUMN memdb_report.skills.entrypoint IS 'Where its code is. NULL if not recorded.';

COMMENT ON COLUMN memdb_report.skills.metadata IS 'The metadata, a JSON object.';

COMMENT ON COLUMN memdb_report.skills.created_at IS 'The time given with it, or else when it was first added.';

COMMENT ON COLUMN memdb_report.skills.key IS 'The same as name, to join with the results of memdb_report.search.';

COMMENT ON COLUMN memdb_report.skills.updated_at IS 'When it was last added or updated.';

COMMENT ON COLUMN memdb_report.skills.expires_at IS 'When it expires, and leaves this view. NULL if it never does.';

COMMENT ON COLUMN memdb_report.skills.scope IS 'The names of its scope, from the outermost. The root scope has none.';

CREATE VIEW memdb_report.texts WITH (security_barrier='true') AS
 SELECT c.name AS collection,
    e.key,
    e.text,
    e.metadata,
    e.created_at,
    e.updated_at,
    e.expires_at,
    c.scope
   FROM (memdb.readable_collections c
     JOIN memdb.live_entries e ON ((e.collection_id = c.id)))
  WHERE (c.kind = 'texts'::text);

COMMENT ON VIEW memdb_report.texts IS 'One row for each text.';

COMMENT ON COLUMN memdb_report.texts.collection IS 'The name of the collection.';

COMMENT ON COLUMN memdb_report.texts.key IS 'The key. It is unique within a collection.';

COMMENT ON COLUMN memdb_report.texts.text IS 'The text.';

COMMENT ON COLUMN memdb_report.texts.metadata IS 'The metadata, a JSON object.';

COMMENT ON COLUMN memdb_report.texts.created_at IS 'The time given with it, or else when it was first added.';

COMMENT ON COLUMN memdb_report.texts.updated_at IS 'When it was last added or updated.';

COMMENT ON COLUMN memdb_report.texts.expires_at IS 'When it expires, and leaves this view. NULL if it never does.';

COMMENT ON COLUMN memdb_report.texts.scope IS 'The names of its scope, from the outermost. The root scope has none.';

CREATE VIEW memdb_report.usage WITH (security_barrier='true') AS
 SELECT c.name AS collection,
    c.kind,
    e.key,
    e.text,
    COALESCE(f.helped, (0)::bigint) AS helped,
    COALESCE(f.failed, (0)::bigint) AS failed,
    COALESCE((((f.helped + 1))::double precision / (((f.helped + f.failed) + 2))::double precision), (0.5)::double precision) AS utility,
    COALESCE(f.queries, 0) AS kept_queries,
    f.used_at AS last_used_at,
    e.created_at,
    c.scope
   FROM ((memdb.readable_collections c
     JOIN memdb.live_entries e ON ((e.collection_id = c.id)))
     LEFT JOIN memdb.feedback f ON (((f.collection_id = e.collection_id) AND (f.entry_id = e.id))));

COMMENT ON VIEW memdb_report.usage IS 'One row for each record of any kind, with the feedback that it has had.';

COMMENT ON COLUMN memdb_report.usage.collection IS 'The name of the collection.';

COMMENT ON COLUMN memdb_report.usage.kind IS 'The kind of the collection.';

COMMENT ON COLUMN memdb_report.usage.key IS 'The key of the record.';

COMMENT ON COLUMN memdb_report.usage.text IS 'The searched text.';

COMMENT ON COLUMN memdb_report.usage.helped IS 'How many uses helped.';

COMMENT ON COLUMN memdb_report.usage.failed IS 'How many uses did not.';

COMMENT ON COLUMN memdb_report.usage.utility IS '(helped + 1) / (helped + failed + 2), which is 0.5 without feedback.';

COMMENT ON COLUMN memdb_report.usage.kept_queries IS 'How many queries it keeps. No view shows their text.';

COMMENT ON COLUMN memdb_report.usage.last_used_at IS 'The time of its latest feedback. NULL if it has had none.';

COMMENT ON COLUMN memdb_report.usage.created_at IS 'The time given with it, or else when it was first added.';

COMMENT ON COLUMN memdb_report.usage.scope IS 'The names of its scope, from the outermost. The root scope has none.';

ALTER TABLE ONLY memdb.collections ALTER COLUMN id SET DEFAULT nextval('memdb.collections_id_seq'::regclass);

ALTER TABLE ONLY memdb.entries ALTER COLUMN id SET DEFAULT nextval('memdb.entries_id_seq'::regclass);

ALTER TABLE ONLY memdb.unmerged ALTER COLUMN id SET DEFAULT nextval('memdb.unmerged_id_seq'::regclass);

ALTER TABLE ONLY memdb.vector_sets ALTER COLUMN id SET DEFAULT nextval('memdb.vector_sets_id_seq'::regclass);

INSERT INTO memdb.alembic_version VALUES
	('0006');

INSERT INTO memdb.anchors VALUES
	(1, 'english', 2),
	(2, 'english', 2),
	(3, 'german', 2),
	(5, 'english', 2),
	(6, 'english', 2),
	(7, 'english', 2),
	(8, 'english', 2),
	(9, 'english', 2),
	(10, 'english', 2),
	(11, 'english', 2),
	(12, 'english', 2),
	(13, 'english', 2),
	(14, 'english', 2),
	(15, 'english', 2),
	(16, 'english', 2),
	(17, 'english', 2);

INSERT INTO memdb.collections VALUES
	(1, 'texts', 'notes', 'english', 2, '2026-12-31 08:32:21.876329+00', '{}'),
	(2, 'texts', 'indexed', 'english', 2, '2026-12-31 08:32:21.959809+00', '{}'),
	(3, 'texts', 'deutsch', 'german', 2, '2026-12-31 08:32:22.021133+00', '{}'),
	(5, 'texts', 'emptied', 'english', 2, '2026-12-31 08:32:22.048355+00', '{}'),
	(6, 'experiences', 'coder', 'english', 2, '2026-12-31 08:32:22.072906+00', '{}'),
	(7, 'skills', 'default', 'english', 2, '2026-12-31 08:32:22.090155+00', '{}'),
	(8, 'search_space', 'plan', 'english', 2, '2026-12-31 08:32:22.109771+00', '{}'),
	(9, 'knowledge', 'handbook', 'english', 2, '2026-12-31 08:32:22.552712+00', '{}'),
	(10, 'messages', 'default', 'english', 2, '2026-12-31 08:32:22.633677+00', '{}'),
	(11, 'facts', 'default', 'english', 2, '2026-12-31 08:32:22.680385+00', '{}'),
	(12, 'messages@dea4eaeaeaa2ce73be2c366f5d0ea013', 'default', 'english', 2, '2026-12-31 08:32:22.807322+00', '{acme,alice}'),
	(13, 'facts@dea4eaeaeaa2ce73be2c366f5d0ea013', 'default', 'english', 2, '2026-12-31 08:32:22.833059+00', '{acme,alice}'),
	(14, 'texts@cf9b3b7f3716c529de5f12f3dfd5b215', 'notes', 'english', 2, '2026-12-31 08:32:22.959816+00', '{acme,o''dd/键,laptop}'),
	(15, 'texts@cf9b3b7f3716c529de5f12f3dfd5b215', 'words', 'english', 2, '2026-12-31 08:32:22.972764+00', '{acme,o''dd/键,laptop}'),
	(16, 'records@cf9b3b7f3716c529de5f12f3dfd5b215', 'parts', 'english', 2, '2026-12-31 08:32:22.981784+00', '{acme,o''dd/键,laptop}'),
	(17, 'facts@b9d90d9103b8184fa1ebd7288e081ef3', 'default', 'english', 2, '2026-12-31 08:32:23.010003+00', '{acme,carol}');

INSERT INTO memdb.compatibility VALUES
	('0001');

INSERT INTO memdb.counts VALUES
	(1, 1, 0, '100'),
	(1, 1, 0, 'prime'),
	(1, 1, 0, 'valv'),
	(1, 1, 0, '水'),
	(1, 1, 0, '水泵'),
	(1, 1, 0, '泵'),
	(1, 3, 8, ''),
	(1, 1, 0, 'pump'),
	(1, 1, 0, 'slow'),
	(2, 12, 36, ''),
	(2, 1, 0, 'filter'),
	(2, 1, 0, 'motor'),
	(2, 3, 0, 'pipe'),
	(2, 4, 0, 'pump'),
	(2, 3, 0, 'slow'),
	(2, 3, 0, 'tank'),
	(2, 4, 0, 'valv'),
	(2, 1, 0, 'w0'),
	(2, 1, 0, 'w1'),
	(2, 1, 0, 'w10'),
	(2, 1, 0, 'w11'),
	(2, 1, 0, 'w2'),
	(2, 1, 0, 'w3'),
	(2, 1, 0, 'w4'),
	(2, 1, 0, 'w5'),
	(2, 1, 0, 'w6'),
	(2, 1, 0, 'w7'),
	(2, 1, 0, 'w8'),
	(2, 1, 0, 'w9'),
	(3, 1, 2, ''),
	(3, 1, 0, 'haus'),
	(3, 1, 0, 'see'),
	(6, 3, 7, ''),
	(6, 1, 0, 'mend'),
	(6, 1, 0, 'prime'),
	(6, 1, 0, 'pump'),
	(6, 2, 0, 'slow'),
	(6, 1, 0, 'tank'),
	(6, 1, 0, 'valv'),
	(7, 2, 9, ''),
	(7, 1, 0, 'close'),
	(7, 1, 0, 'closevalv'),
	(7, 1, 0, 'prime'),
	(7, 1, 0, 'pump'),
	(7, 1, 0, 'slow'),
	(7, 1, 0, 'valv'),
	(8, 1, 0, 'prime'),
	(8, 1, 0, 'pump'),
	(8, 1, 0, 'held'),
	(8, 1, 0, 'laps'),
	(8, 2, 0, 'valv'),
	(8, 1, 0, 'slow'),
	(8, 1, 0, 'tank'),
	(8, 4, 8, ''),
	(9, 1, 0, 'close'),
	(9, 1, 0, 'first'),
	(9, 1, 0, 'night'),
	(9, 1, 0, 'slow'),
	(9, 1, 0, 'start'),
	(9, 1, 0, 'valv'),
	(9, 1, 0, 'shed'),
	(9, 1, 0, 'spare'),
	(11, 1, 0, 'pump'),
	(11, 1, 0, 'own'),
	(9, 4, 17, ''),
	(9, 2, 0, 'prime'),
	(9, 3, 0, 'pump'),
	(10, 1, 0, 'prime'),
	(10, 1, 0, 'pump'),
	(10, 1, 0, 'slow'),
	(10, 1, 0, 'valv'),
	(10, 1, 0, 'hum'),
	(10, 1, 0, '水'),
	(10, 1, 0, '水泵'),
	(10, 1, 0, '泵'),
	(10, 4, 8, ''),
	(11, 1, 0, 'slow'),
	(11, 1, 0, 'valv'),
	(11, 1, 0, 'barn'),
	(11, 1, 0, 'full'),
	(11, 3, 7, ''),
	(11, 1, 0, 'tank'),
	(12, 1, 0, 'prime'),
	(12, 1, 0, 'pump'),
	(12, 1, 0, 'slow'),
	(12, 1, 0, 'valv'),
	(12, 1, 0, 'hum'),
	(12, 1, 0, '水'),
	(12, 1, 0, '水泵'),
	(12, 1, 0, '泵'),
	(12, 4, 8, ''),
	(13, 1, 0, 'barn'),
	(13, 1, 0, 'pump'),
	(13, 1, 0, 'own'),
	(13, 1, 0, 'slow'),
	(13, 1, 0, 'valv'),
	(13, 1, 0, 'full'),
	(13, 3, 7, ''),
	(13, 1, 0, 'tank'),
	(14, 1, 4, ''),
	(14, 1, 0, 'anoth'),
	(14, 1, 0, 'scope'),
	(14, 1, 0, 'slow'),
	(14, 1, 0, 'valv'),
	(15, 1, 2, ''),
	(15, 1, 0, 'prime'),
	(15, 1, 0, 'pump'),
	(16, 1, 2, ''),
	(16, 1, 0, 'slow'),
	(16, 1, 0, 'valv'),
	(17, 1, 0, 'oslo'),
	(17, 1, 0, 'lisbon'),
	(17, 2, 0, 'live'),
	(17, 1, 0, 'rome'),
	(17, 3, 6, ''),
	(17, 1, 0, 'work');

INSERT INTO memdb.documents VALUES
	(9, '\xedb465624291e4053c6c5ea4b7eb320d', 'note', '39fa0af5085cf77e13c0df0825b350faea303144466ef0d6cd7775b2ba1505b8', '{}', false, NULL, NULL, 'hashed-words', '{}', '84c289d8abe5216d985c50e60c8afa7c792ca45783145506e70c64ea2f8c2661', '2026-12-31 08:32:22.602847+00', '2026-12-31 08:32:22.602847+00', '{"hashes": ["39fa0af5085cf77e13c0df0825b350faea303144466ef0d6cd7775b2ba1505b8", "84c289d8abe5216d985c50e60c8afa7c792ca45783145506e70c64ea2f8c2661"], "unread": [], "version": 1, "guessed_encoding": null}'),
	(9, '\xff71cf74abb3ccb005b8b64371725db1', 'blank', 'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855', '{}', false, NULL, NULL, 'hashed-words', '{}', NULL, '2026-12-31 08:32:22.614009+00', '2026-12-31 08:32:22.614009+00', '{"hashes": ["e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855", null], "unread": [], "version": 1, "guessed_encoding": null}'),
	(9, '\xc5606b5d108d3562fa085b09df701f4c', 'manual.md', 'cce62e5697dce53b43a8da626a9c3ad3a4730663af0e1e679c0c1c8c475902c9', '{"n": 2}', true, '/handbook', NULL, 'hashed-words', '{}', 'b7f326fd1e0ab828d1bb5bad6c13e363b8bf76fb76776f5726be263f156abd9b', '2026-12-31 08:32:22.577947+00', '2026-12-31 08:32:22.577947+00', '{"hashes": ["cce62e5697dce53b43a8da626a9c3ad3a4730663af0e1e679c0c1c8c475902c9", "b7f326fd1e0ab828d1bb5bad6c13e363b8bf76fb76776f5726be263f156abd9b"], "unread": [], "version": 1, "guessed_encoding": null}');

INSERT INTO memdb.edges VALUES
	(8, 24, 25),
	(8, 24, 26),
	(8, 25, 27),
	(8, 26, 27);

INSERT INTO memdb.embeddings VALUES
	(1, 1, 4, '\xaf9db10c9b74af3f4821c781cdf4b12e', '[0.06738281,-0.05529785,-0.24230957,-0.375,0.26831055,0.107543945,0.04925537,0.005027771,0.4975586,0.28442383,0.011054993,0.25024414,0.14379883,0.18395996,0.2866211,0.42333984]'),
	(1, 1, 3, '\x927e8e505f83664da3f7de71d54172e0', '[0.27148438,-0.20324707,0.119506836,0.15515137,-0.4206543,0.051208496,-0.3088379,-0.11639404,0.21264648,0.2932129,0.1583252,-0.031036377,0.4716797,-0.35375977,0.15673828,-0.16918945]'),
	(6, 6, 19, '\xaf9db10c9b74af3f4821c781cdf4b12e', '[0.06738281,-0.05529785,-0.24230957,-0.375,0.26831055,0.107543945,0.04925537,0.005027771,0.4975586,0.28442383,0.011054993,0.25024414,0.14379883,0.18395996,0.2866211,0.42333984]'),
	(6, 6, 20, '\x08f25fdd76973e4ba75eb0c40f7c9daa', '[0.17224121,-0.2130127,0.024169922,-0.049865723,-0.36865234,0.113342285,-0.2705078,0.28100586,0.3762207,0.29614258,-0.16625977,0.32177734,0.33544922,0.03173828,0.29760742,-0.24169922]'),
	(6, 6, 21, '\x6c1dbae486798796a2d39bd4223c3288', '[-0.08215332,-0.55908203,0.2788086,-0.29492188,0.024169922,0.2175293,-0.101501465,-0.1821289,-0.024169922,0.2626953,0.17236328,0.111206055,0.011276245,0.30786133,0.359375,-0.2980957]'),
	(7, 7, 22, '\x7a6c078ce693a8de158ab936281c7a41', '[-0.017654419,-0.29492188,0.17199707,-0.28198242,-0.44677734,0.055603027,-0.03074646,0.1340332,0.16674805,0.05166626,-0.26879883,0.016357422,0.3720703,-0.032043457,0.21655273,-0.5410156]'),
	(7, 7, 23, '\xdae9c7edf872159a9991e5cff1a03bae', '[0.17285156,0.06719971,-0.21264648,-0.42944336,0.30737305,0.15637207,0.14538574,0.091918945,0.41845703,0.36206055,0.020584106,0.27172852,-0.03567505,0.124816895,0.12347412,0.41845703]'),
	(8, 8, 24, '\xaf9db10c9b74af3f4821c781cdf4b12e', '[0.06738281,-0.05529785,-0.24230957,-0.375,0.26831055,0.107543945,0.04925537,0.005027771,0.4975586,0.28442383,0.011054993,0.25024414,0.14379883,0.18395996,0.2866211,0.42333984]'),
	(8, 8, 25, '\x8f909c0ff7d56867800cd5a5295d6e62', '[0.34033203,-0.1628418,0.121520996,-0.12878418,-0.23083496,0.070495605,-0.2770996,0.26000977,0.30615234,0.17016602,0.26489258,0.014579773,-0.053466797,-0.5493164,0.0072898865,-0.35473633]'),
	(8, 8, 26, '\xf264d536e08e856129be322b6f885836', '[0.26904297,0.27172852,-0.29711914,-0.33911133,-0.09246826,0.28027344,-0.014015198,0.31958008,-0.09527588,-0.23535156,0.20739746,0.26904297,0.025222778,-0.5102539,0.12609863,0.06726074]'),
	(8, 8, 27, '\xf694095cb5cc28f85ab418bc3f4aa3ff', '[-0.2685547,-0.4814453,0.10430908,0.01109314,-0.21960449,0.2529297,-0.33935547,-0.1907959,-0.22631836,0.008872986,-0.19970703,0.17089844,0.29516602,0.41479492,0.066589355,-0.19299316]'),
	(9, 9, 28, '\xb23fefd143c2f726bc78a51e94d8bc4c', '[-0.032714844,-0.023239136,-0.35986328,-0.24230957,0.24328613,0.0317688,0.093444824,0.13708496,0.15979004,0.1303711,-0.16455078,0.58203125,0.3173828,0.20825195,0.29541016,0.2878418]'),
	(9, 9, 29, '\x425428996fc44ce60ddf8f015ebebd09', '[0.09655762,-0.07507324,0.5209961,0.06555176,-0.40893555,-0.13110352,-0.40527344,0.11444092,0.4506836,-0.0715332,-0.16455078,0.09893799,0.16687012,-0.026229858,0.2241211,-0.15490723]'),
	(9, 9, 30, '\x39fa0af5085cf77e13c0df0825b350fa', '[0.10449219,-0.5131836,-0.059051514,-0.41333008,0.30444336,-0.014930725,-0.11230469,-0.042175293,0.2355957,-0.1071167,0.06036377,0.16296387,0.57421875,0.114868164,0.05126953,-0.03050232]'),
	(9, 9, 31, '\xaf9db10c9b74af3f4821c781cdf4b12e', '[0.06738281,-0.05529785,-0.24230957,-0.375,0.26831055,0.107543945,0.04925537,0.005027771,0.4975586,0.28442383,0.011054993,0.25024414,0.14379883,0.18395996,0.2866211,0.42333984]'),
	(10, 10, 34, '\xaf9db10c9b74af3f4821c781cdf4b12e', '[0.06738281,-0.05529785,-0.24230957,-0.375,0.26831055,0.107543945,0.04925537,0.005027771,0.4975586,0.28442383,0.011054993,0.25024414,0.14379883,0.18395996,0.2866211,0.42333984]'),
	(10, 10, 32, '\xe5b4b97111ad9ed3269d3a6cd4bf4326', '[0.3803711,-0.21264648,0.2939453,0.003458023,-0.107177734,0.40112305,-0.22302246,-0.14355469,0.41845703,0.22814941,0.09509277,0.27661133,0.14355469,-0.04321289,0.17285156,-0.34057617]'),
	(10, 10, 35, '\xf9d300d910f92ad9fa1215c74aef84a0', '[0.08911133,-0.030548096,0.07891846,-0.058563232,-0.26733398,0.24182129,-0.055999756,-0.030548096,0.053466797,0.22155762,-0.16040039,-0.4736328,0.2265625,-0.54248047,0.36401367,0.25976562]'),
	(11, 11, 38, '\x2045c649fb1f3fdffe5943b52d217fde', '[0.2763672,-0.47827148,-0.0075912476,-0.12597656,0.09411621,-0.2019043,-0.15942383,-0.042510986,0.31274414,0.17163086,0.19433594,0.37817383,0.4675293,0.11541748,0.22473145,-0.107788086]'),
	(11, 11, 39, '\x61d868c256cfb8a4d2c82d14a2317a12', '[0.27001953,0.13415527,0.11529541,-0.07745361,-0.027526855,0.003440857,-0.12390137,0.2614746,0.14453125,0.4111328,-0.30615234,0.27172852,0.35107422,-0.10498047,0.40429688,-0.38720703]'),
	(11, 11, 41, '\x2c2467249ca6ae5f07e791c0140f7621', '[0.39941406,-0.4597168,0.13000488,-0.27270508,0.18078613,0.16809082,0.009513855,-0.107788086,-0.028533936,0.107788086,0.009513855,-0.39941406,-0.19018555,0.36157227,-0.006340027,-0.3552246]'),
	(12, 12, 44, '\xaf9db10c9b74af3f4821c781cdf4b12e', '[0.06738281,-0.05529785,-0.24230957,-0.375,0.26831055,0.107543945,0.04925537,0.005027771,0.4975586,0.28442383,0.011054993,0.25024414,0.14379883,0.18395996,0.2866211,0.42333984]'),
	(12, 12, 42, '\xe5b4b97111ad9ed3269d3a6cd4bf4326', '[0.3803711,-0.21264648,0.2939453,0.003458023,-0.107177734,0.40112305,-0.22302246,-0.14355469,0.41845703,0.22814941,0.09509277,0.27661133,0.14355469,-0.04321289,0.17285156,-0.34057617]'),
	(12, 12, 45, '\xf9d300d910f92ad9fa1215c74aef84a0', '[0.08911133,-0.030548096,0.07891846,-0.058563232,-0.26733398,0.24182129,-0.055999756,-0.030548096,0.053466797,0.22155762,-0.16040039,-0.4736328,0.2265625,-0.54248047,0.36401367,0.25976562]'),
	(13, 13, 48, '\x2045c649fb1f3fdffe5943b52d217fde', '[0.2763672,-0.47827148,-0.0075912476,-0.12597656,0.09411621,-0.2019043,-0.15942383,-0.042510986,0.31274414,0.17163086,0.19433594,0.37817383,0.4675293,0.11541748,0.22473145,-0.107788086]'),
	(13, 13, 49, '\x61d868c256cfb8a4d2c82d14a2317a12', '[0.27001953,0.13415527,0.11529541,-0.07745361,-0.027526855,0.003440857,-0.12390137,0.2614746,0.14453125,0.4111328,-0.30615234,0.27172852,0.35107422,-0.10498047,0.40429688,-0.38720703]'),
	(13, 13, 51, '\x2c2467249ca6ae5f07e791c0140f7621', '[0.39941406,-0.4597168,0.13000488,-0.27270508,0.18078613,0.16809082,0.009513855,-0.107788086,-0.028533936,0.107788086,0.009513855,-0.39941406,-0.19018555,0.36157227,-0.006340027,-0.3552246]'),
	(14, 14, 52, '\x51ba45e3a2bdd9abe9f3fb7d4d095205', '[0.12121582,-0.40307617,-0.066711426,-0.0068092346,-0.34179688,-0.111694336,-0.18798828,-0.06402588,0.11846924,-0.058563232,-0.21240234,0.45361328,0.46313477,-0.13891602,0.13891602,-0.3581543]'),
	(16, 15, 54, '\x46efcae41b0722007bd4e7062d17dceb', '[0.08935547,-0.15185547,0.14074707,0.13171387,-0.4489746,0.3840332,-0.33276367,0.029037476,0.15637207,0.107177734,-0.017868042,0.39526367,0.29711914,-0.015640259,0.25024414,-0.35742188]'),
	(17, 16, 57, '\x018522cbf60eae478540b0b8afdc1b02', '[-0.25561523,-0.21191406,0.046569824,-0.006652832,0.09979248,-0.113098145,0.14160156,0.22521973,-0.32226562,-0.36767578,0.27075195,0.18530273,0.1586914,0.13586426,-0.6245117,-0.116882324]'),
	(17, 16, 58, '\x7ad600a3b2014dfe0ea8696f63ea585e', '[-0.47631836,-0.18945312,0.058380127,-0.03173828,-0.12188721,-0.40454102,0.013313293,0.3022461,-0.18945312,-0.060424805,0.13830566,0.2734375,0.32470703,-0.05633545,-0.45581055,-0.113708496]'),
	(17, 16, 60, '\xe01c502de4b03f72f408e4914f9d009e', '[0.04055786,0.13549805,0.28393555,-0.24633789,0.070251465,-0.16125488,0.47973633,0.018798828,0.15527344,0.25610352,0.16711426,0.59033203,-0.010879517,-0.076171875,0.11773682,0.3017578]');

INSERT INTO memdb.entries VALUES
	(1, 1, '2026-12-31 08:32:21.891909+00', 0, 'blank', '\xe3b0c44298fc1c149afbf4c8996fb924', '{}', '', '', '2026-12-31 08:32:21.891909+00', NULL, 2),
	(3, 17, '2026-12-31 08:32:22.025671+00', 2, 'haus', '\xe872d6941f141af3d5dfef1688c8115b', '{}', '''haus'':2 ''see'':4', 'Das Haus am See', '2026-12-31 08:32:22.025671+00', NULL, 2),
	(1, 3, '2026-12-31 08:32:21.891908+00', 6, 'o''dd/键', '\x927e8e505f83664da3f7de71d54172e0', '{"n": 7}', '''100'':3 ''slow'':1 ''valv'':2 ''水'':4 ''水泵'':5 ''泵'':6', '水泵 "slow"
valve	\100%  🙂', '2026-12-31 08:32:21.891908+00', NULL, 2),
	(1, 4, '2026-03-01 09:30:00.123456+00', 2, 'prime', '\xaf9db10c9b74af3f4821c781cdf4b12e', '{"n": 1, "deep": {"x": 1.5}, "tags": ["a", null], "expires_at": "2001-01-01", "updated_at": "May"}', '''prime'':1 ''pump'':3', 'Prime the pump', '2026-12-31 08:32:21.891907+00', NULL, 2),
	(2, 5, '2026-03-01 09:30:00.123456+00', 3, 'k00', '\x6b40826162a601cfca5d37e071bfbec6', '{"n": 0}', '''pump'':1,2 ''w0'':3', 'pump pump w0', '2026-12-31 08:32:21.967959+00', NULL, 2),
	(2, 6, '2026-03-02 09:30:00.123456+00', 3, 'k01', '\x7338416a1ee7eb11056f02ae44e14a9e', '{"n": 1}', '''valv'':1,2 ''w1'':3', 'valve valve w1', '2026-12-31 08:32:21.96796+00', NULL, 2),
	(2, 7, '2026-03-03 09:30:00.123456+00', 3, 'k02', '\x0d9f00348f63d1ad8f50eb826c827c4b', '{"n": 2}', '''slow'':1,2 ''w2'':3', 'slow slow w2', '2026-12-31 08:32:21.967961+00', NULL, 2),
	(2, 8, '2026-03-04 09:30:00.123456+00', 3, 'k03', '\x08e90d0ac0312b2f7559ca9e77cbef67', '{"n": 3}', '''tank'':1,2 ''w3'':3', 'tank tank w3', '2026-12-31 08:32:21.967962+00', NULL, 2),
	(2, 9, '2026-03-05 09:30:00.123456+00', 3, 'k04', '\xd70a5247830616b9a7cf316c0ca9f1fd', '{"n": 4}', '''pipe'':1,2 ''w4'':3', 'pipe pipe w4', '2026-12-31 08:32:21.967963+00', NULL, 2),
	(2, 10, '2026-03-06 09:30:00.123456+00', 3, 'k05', '\xef8b30c427a4bc0dd39645b239aa3cb8', '{"n": 5}', '''filter'':1 ''pump'':2 ''w5'':3', 'filter pump w5', '2026-12-31 08:32:21.967964+00', NULL, 2),
	(2, 11, '2026-03-07 09:30:00.123456+00', 3, 'k06', '\xae7aab0bac8410d537a99fd9712ade7e', '{"n": 6}', '''motor'':1 ''valv'':2 ''w6'':3', 'motor valve w6', '2026-12-31 08:32:21.967965+00', NULL, 2),
	(2, 12, '2026-03-08 09:30:00.123456+00', 3, 'k07', '\x83ca3759297cb66a86c7e222e235938e', '{"n": 7}', '''pump'':1 ''slow'':2 ''w7'':3', 'pump slow w7', '2026-12-31 08:32:21.967966+00', NULL, 2),
	(2, 13, '2026-03-09 09:30:00.123456+00', 3, 'k08', '\x153c36f068544ea49e093fb68f676161', '{"n": 8}', '''tank'':2 ''valv'':1 ''w8'':3', 'valve tank w8', '2026-12-31 08:32:21.967967+00', NULL, 2),
	(2, 14, '2026-03-10 09:30:00.123456+00', 3, 'k09', '\xca2e78456fb62acba6d5dba477db7fe1', '{"n": 9}', '''pipe'':2 ''slow'':1 ''w9'':3', 'slow pipe w9', '2026-12-31 08:32:21.967968+00', NULL, 2),
	(2, 15, '2026-03-11 09:30:00.123456+00', 3, 'k10', '\x1a083bdaa72b81ded786946a98c06947', '{"n": 10}', '''pump'':2 ''tank'':1 ''w10'':3', 'tank pump w10', '2026-12-31 08:32:21.967969+00', NULL, 2),
	(2, 16, '2026-03-12 09:30:00.123456+00', 3, 'k11', '\xcaed22a2ff0daf8c0d9c833cfcc0ea95', '{"n": 11}', '''pipe'':1 ''valv'':2 ''w11'':3', 'pipe valve w11', '2026-12-31 08:32:21.96797+00', NULL, 2),
	(6, 19, '2026-03-02 09:30:00.123456+00', 2, '00000000-0000-0000-0000-000000000001', '\xaf9db10c9b74af3f4821c781cdf4b12e', '{"n": 3}', '''prime'':1 ''pump'':3', 'Prime the pump', '2026-12-31 08:32:22.076309+00', NULL, 2),
	(6, 20, '2026-03-03 09:30:00.123456+00', 3, '00000000-0000-0000-0000-000000000002', '\x08f25fdd76973e4ba75eb0c40f7c9daa', '{}', '''mend'':1 ''slow'':3 ''valv'':4', 'Mend a slow valve', '2026-12-31 08:32:22.07631+00', NULL, 2),
	(6, 21, '2026-03-04 09:30:00.123456+00', 2, '00000000-0000-0000-0000-000000000003', '\x6c1dbae486798796a2d39bd4223c3288', '{}', '''slow'':5 ''tank'':4', 'Why is the tank slow', '2026-12-31 08:32:22.076311+00', NULL, 2),
	(7, 22, '2026-12-31 08:32:22.097369+00', 6, 'close_valve', '\x7a6c078ce693a8de158ab936281c7a41', '{}', '''close'':1,3 ''closevalv'':7 ''slow'':5 ''valv'':2,6', 'close_valve
Close a slow valve', '2026-12-31 08:32:22.097369+00', NULL, 2),
	(7, 23, '2026-12-31 08:32:22.09737+00', 3, 'prime', '\xdae9c7edf872159a9991e5cff1a03bae', '{"n": 1}', '''prime'':1,2 ''pump'':4', 'prime
Prime the pump', '2026-12-31 08:32:22.09737+00', NULL, 2),
	(8, 24, '2026-12-31 08:32:22.118207+00', 2, 'root', '\xaf9db10c9b74af3f4821c781cdf4b12e', '{}', '''prime'':1 ''pump'':3', 'Prime the pump', '2026-12-31 08:32:22.118207+00', NULL, 2),
	(8, 25, '2026-12-31 08:32:22.144952+00', 2, 'held', '\x8f909c0ff7d56867800cd5a5295d6e62', '{"n": 4}', '''held'':1 ''valv'':2', 'held valve', '2026-12-31 08:32:22.144952+00', NULL, 2),
	(8, 26, '2026-12-31 08:32:22.144953+00', 2, 'lapsed', '\xf264d536e08e856129be322b6f885836', '{"n": 4}', '''laps'':1 ''valv'':2', 'lapsed valve', '2026-12-31 08:32:22.144953+00', NULL, 2),
	(8, 27, '2026-12-31 08:32:22.168119+00', 2, 'leaf', '\xf694095cb5cc28f85ab418bc3f4aa3ff', '{}', '''slow'':1 ''tank'':2', 'slow tank', '2026-12-31 08:32:22.168119+00', NULL, 2),
	(9, 28, '2026-12-31 08:32:22.569239+00', 6, 'manual.md#000001', '\xb23fefd143c2f726bc78a51e94d8bc4c', '{"n": 2}', '''first'':8 ''prime'':3 ''pump'':1,2,5 ''start'':9', 'Pumps
Pumps

Prime the pump before the first start.', '2026-12-31 08:32:22.569239+00', NULL, 2),
	(9, 29, '2026-12-31 08:32:22.56924+00', 6, 'manual.md#000002', '\x425428996fc44ce60ddf8f015ebebd09', '{"n": 2}', '''close'':3 ''night'':8 ''slow'':5 ''valv'':1,2,6', 'Valves
Valves

Close the slow valve at night.', '2026-12-31 08:32:22.56924+00', NULL, 2),
	(9, 30, '2026-12-31 08:32:22.595239+00', 3, 'note#000001', '\x39fa0af5085cf77e13c0df0825b350fa', '{}', '''pump'':3 ''shed'':7 ''spare'':2', 'The spare pump is in the shed.', '2026-12-31 08:32:22.595239+00', NULL, 2),
	(9, 31, '2026-12-31 08:32:22.622947+00', 2, 'loose', '\xaf9db10c9b74af3f4821c781cdf4b12e', '{}', '''prime'':1 ''pump'':3', 'Prime the pump', '2026-12-31 08:32:22.622947+00', NULL, 2),
	(10, 32, '2026-03-02 09:30:00.123456+00', 2, 'x', '\xe5b4b97111ad9ed3269d3a6cd4bf4326', '{}', '''slow'':4 ''valv'':2', 'The valve is slow', '2026-12-31 08:32:22.638236+00', NULL, 2),
	(10, 33, '2026-03-03 09:30:00.123456+00', 0, 'y', '\xe3b0c44298fc1c149afbf4c8996fb924', '{}', '', '', '2026-12-31 08:32:22.638235+00', NULL, 2),
	(10, 34, '2026-03-04 09:30:00.123456+00', 2, 'z', '\xaf9db10c9b74af3f4821c781cdf4b12e', '{}', '''prime'':1 ''pump'':3', 'Prime the pump', '2026-12-31 08:32:22.638234+00', NULL, 2),
	(10, 35, '2026-12-31 08:32:22.655433+00', 4, 'w', '\xf9d300d910f92ad9fa1215c74aef84a0', '{"n": 2}', '''hum'':1 ''水'':2 ''水泵'':3 ''泵'':4', '水泵 hums', '2026-12-31 08:32:22.655433+00', '2999-01-01 00:00:00+00', 2),
	(11, 38, '2026-03-03 09:30:00.123456+00', 2, 'a9d4a59b-e19d-4ee8-a63f-6cd4dbaea9de', '\x2045c649fb1f3fdffe5943b52d217fde', '{"n": 2}', '''barn'':6 ''pump'':2', 'The pump is in the barn', '2026-12-31 08:32:22.738738+00', NULL, 2),
	(11, 39, '2026-03-02 09:30:00.123456+00', 3, 'valve', '\x61d868c256cfb8a4d2c82d14a2317a12', '{}', '''own'':1 ''slow'':3 ''valv'':4', 'Owns a slow valve', '2026-12-31 08:32:22.758618+00', NULL, 2),
	(11, 41, '2026-03-02 09:30:00.123456+00', 2, '8e96472a-a5de-4e0d-9c41-63c88af9d43d', '\x2c2467249ca6ae5f07e791c0140f7621', '{}', '''full'':4 ''tank'':2', 'The tank is full', '2026-12-31 08:32:22.786032+00', '2848-05-15 08:32:22.786031+00', 2),
	(12, 42, '2026-03-02 09:30:00.123456+00', 2, 'x', '\xe5b4b97111ad9ed3269d3a6cd4bf4326', '{}', '''slow'':4 ''valv'':2', 'The valve is slow', '2026-12-31 08:32:22.814192+00', NULL, 2),
	(12, 43, '2026-03-03 09:30:00.123456+00', 0, 'y', '\xe3b0c44298fc1c149afbf4c8996fb924', '{}', '', '', '2026-12-31 08:32:22.814191+00', NULL, 2),
	(12, 44, '2026-03-04 09:30:00.123456+00', 2, 'z', '\xaf9db10c9b74af3f4821c781cdf4b12e', '{}', '''prime'':1 ''pump'':3', 'Prime the pump', '2026-12-31 08:32:22.81419+00', NULL, 2),
	(12, 45, '2026-12-31 08:32:22.820744+00', 4, 'w', '\xf9d300d910f92ad9fa1215c74aef84a0', '{"n": 2}', '''hum'':1 ''水'':2 ''水泵'':3 ''泵'':4', '水泵 hums', '2026-12-31 08:32:22.820744+00', '2999-01-01 00:00:00+00', 2),
	(13, 48, '2026-03-03 09:30:00.123456+00', 2, '58f9a3e2-89c4-4280-ab0f-fa53dcae2ee7', '\x2045c649fb1f3fdffe5943b52d217fde', '{"n": 2}', '''barn'':6 ''pump'':2', 'The pump is in the barn', '2026-12-31 08:32:22.866808+00', NULL, 2),
	(13, 49, '2026-03-02 09:30:00.123456+00', 3, 'valve', '\x61d868c256cfb8a4d2c82d14a2317a12', '{}', '''own'':1 ''slow'':3 ''valv'':4', 'Owns a slow valve', '2026-12-31 08:32:22.881868+00', NULL, 2),
	(13, 51, '2026-03-02 09:30:00.123456+00', 2, '6122e806-05d7-42e3-aff5-66dd1467a024', '\x2c2467249ca6ae5f07e791c0140f7621', '{}', '''full'':4 ''tank'':2', 'The tank is full', '2026-12-31 08:32:22.916415+00', '2848-05-15 08:32:22.916414+00', 2),
	(14, 52, '2026-12-31 08:32:22.965377+00', 4, 'prime', '\x51ba45e3a2bdd9abe9f3fb7d4d095205', '{}', '''anoth'':5 ''scope'':6 ''slow'':2 ''valv'':3', 'A slow valve in another scope', '2026-12-31 08:32:22.965377+00', '2999-01-01 00:00:00+00', 2),
	(15, 53, '2026-12-31 08:32:22.974543+00', 2, 'only', '\xaf9db10c9b74af3f4821c781cdf4b12e', '{}', '''prime'':1 ''pump'':3', 'Prime the pump', '2026-12-31 08:32:22.974543+00', NULL, 2),
	(16, 54, '2026-12-31 08:32:22.989549+00', 2, '7', '\x46efcae41b0722007bd4e7062d17dceb', '{"bar": 2.5, "name": "slow valve", "number": 7}', '''slow'':1 ''valv'':2', 'slow valve', '2026-12-31 08:32:22.989549+00', NULL, 2),
	(17, 57, '2026-03-03 09:30:00.123456+00', 2, '5371fdc1-693e-42a0-bf09-0ec28a2f6f67', '\x018522cbf60eae478540b0b8afdc1b02', '{}', '''live'':1 ''oslo'':3', 'Lives in Oslo', '2026-12-31 08:32:23.049318+00', NULL, 2),
	(17, 58, '2026-03-04 09:30:00.123456+00', 2, '1c57f67e-a38c-4503-bec7-5efe1eafa0af', '\x7ad600a3b2014dfe0ea8696f63ea585e', '{}', '''lisbon'':3 ''live'':1', 'Lives in Lisbon', '2026-12-31 08:32:23.072197+00', NULL, 2),
	(17, 60, '2026-03-02 09:30:00.123456+00', 2, 'c8624172-360b-4c90-be2e-aa4e83c5a64a', '\xe01c502de4b03f72f408e4914f9d009e', '{}', '''rome'':3 ''work'':1', 'Works in Rome', '2026-12-31 08:32:23.118562+00', '2026-03-09 00:00:00+00', 2);

INSERT INTO memdb.experiences VALUES
	(6, 19, 'Answer 1', 'plant', 'success', 'Automatic', true, 12.5, 0.002, 8, 'It held', '{"plan":"Look","action":"Turn","observation":"Dry","reward":2}', 1772443800.123456),
	(6, 20, 'Answer 2', '', 'failure', 'Automatic', true, 3, NULL, NULL, NULL, NULL, 1772530200.123456),
	(6, 21, 'Answer 3', '', 'insight', 'Manual', false, NULL, NULL, NULL, NULL, NULL, 1772616600.123456);

INSERT INTO memdb.expiries VALUES
	(10, 35, '2999-01-01 00:00:00+00'),
	(11, 41, '2848-05-15 08:32:22.786031+00'),
	(12, 45, '2999-01-01 00:00:00+00'),
	(13, 51, '2848-05-15 08:32:22.916414+00'),
	(14, 52, '2999-01-01 00:00:00+00'),
	(17, 60, '2026-03-09 00:00:00+00');

INSERT INTO memdb.facts VALUES
	(11, 38, 'pump', '[]', '377f480eee801cbb9dba7cd65fa4ebbb', true, '2026-03-03 09:30:00.123456+00'),
	(11, 39, NULL, '["x"]', 'ff9a96a72692d6c68d97c2177a2e9916', true, '2026-03-02 09:30:00.123456+00'),
	(11, 41, 'tank', '[]', 'e6db21fecd184ece4a66c66dce35c526', true, '2026-03-02 09:30:00.123456+00'),
	(13, 48, 'pump', '[]', '377f480eee801cbb9dba7cd65fa4ebbb', true, '2026-03-03 09:30:00.123456+00'),
	(13, 49, NULL, '["x"]', 'ff9a96a72692d6c68d97c2177a2e9916', true, '2026-03-02 09:30:00.123456+00'),
	(13, 51, 'tank', '[]', 'e6db21fecd184ece4a66c66dce35c526', true, '2026-03-02 09:30:00.123456+00'),
	(17, 57, 'Home', '[]', '92f77fa29ac61105a1d177ca044df994', true, '2026-03-03 09:30:00.123456+00'),
	(17, 58, 'home ', '[]', '0e137167e202c4cff6e4f455927ad2b8', true, '2026-03-04 09:30:00.123456+00'),
	(17, 60, 'work', '[]', 'e9e8d1cc8610e37533ce0e76ce182ef9', true, '2026-03-02 09:30:00.123456+00');

INSERT INTO memdb.feedback VALUES
	(10, 34, 1, 0, '2026-12-31 08:32:22.665435+00', '2026-12-31 08:32:22.666625+00', 10, 1, '[0.08459473,-0.02545166,-0.01889038,0.38012695,0.55908203,0.02217102,-0.17980957,0.28173828,-0.18969727,-0.036956787,-0.048431396,0.0287323,0.4934082,-0.20935059,-0.06976318,-0.2998047]'),
	(11, 38, 1, 0, '2026-12-31 08:32:22.801139+00', '2026-12-31 08:32:22.801701+00', 11, 1, '[0.1484375,0.27905273,0.08050537,-0.123413086,0.09124756,-0.025039673,0.20214844,-0.6958008,0.43286133,-0.16455078,0.003578186,-0.04473877,0.06439209,0.16101074,-0.1538086,-0.27197266]'),
	(12, 44, 1, 0, '2026-12-31 08:32:22.828317+00', '2026-12-31 08:32:22.828773+00', 12, 1, '[0.08459473,-0.02545166,-0.01889038,0.38012695,0.55908203,0.02217102,-0.17980957,0.28173828,-0.18969727,-0.036956787,-0.048431396,0.0287323,0.4934082,-0.20935059,-0.06976318,-0.2998047]'),
	(13, 48, 1, 0, '2026-12-31 08:32:22.923882+00', '2026-12-31 08:32:22.928377+00', 13, 1, '[0.1484375,0.27905273,0.08050537,-0.123413086,0.09124756,-0.025039673,0.20214844,-0.6958008,0.43286133,-0.16455078,0.003578186,-0.04473877,0.06439209,0.16101074,-0.1538086,-0.27197266]'),
	(1, 1, 0, 1, '2026-12-31 08:32:22.948909+00', NULL, NULL, 0, NULL),
	(1, 4, 2, 1, '2026-12-31 08:32:22.948909+00', '2026-12-31 08:32:22.941648+00', 1, 2, '[0.020141602,-0.05505371,-0.37890625,-0.11224365,0.14685059,-0.027633667,0.1940918,0.07165527,-0.08380127,0.007446289,0.12097168,0.03439331,0.3857422,-0.19213867,0.25732422,-0.3215332]'),
	(3, 17, 1, 0, '2026-12-31 08:32:22.952782+00', '2026-12-31 08:32:22.953239+00', NULL, 1, NULL),
	(7, 22, 0, 1, '2026-12-31 08:32:22.956572+00', NULL, NULL, 0, NULL);

INSERT INTO memdb.frontier VALUES
	(8, 27, 2, NULL, NULL, NULL, 0),
	(8, 25, 2, 'b833310e-a628-4255-ae10-28796438a51b', '2999-01-01 00:00:00+00', NULL, 1),
	(8, 26, 2, '8cd99690-aecc-4fe2-a937-12a2dcf89404', '2001-01-01 00:00:00+00', NULL, 1);

INSERT INTO memdb.graphs VALUES
	(8, '771 1798705942.174395');

INSERT INTO memdb.kept_queries VALUES
	(10, 34, '2026-12-31 08:32:22.666625+00', 10, '\xce4810e1ccc4700c5455155f81b26270', '{-2695298177809421826}', '[0.08459473,-0.02545166,-0.01889038,0.38012695,0.55908203,0.02217102,-0.17980957,0.28173828,-0.18969727,-0.036956787,-0.048431396,0.0287323,0.4934082,-0.20935059,-0.06976318,-0.2998047]', 'how to start'),
	(11, 38, '2026-12-31 08:32:22.801701+00', 11, '\x288c5d7c0b9ae4486a6ff84360fbe304', '{-7824528191577943596}', '[0.1484375,0.27905273,0.08050537,-0.123413086,0.09124756,-0.025039673,0.20214844,-0.6958008,0.43286133,-0.16455078,0.003578186,-0.04473877,0.06439209,0.16101074,-0.1538086,-0.27197266]', 'where is it kept'),
	(12, 44, '2026-12-31 08:32:22.828773+00', 12, '\xce4810e1ccc4700c5455155f81b26270', '{6285660438160659652}', '[0.08459473,-0.02545166,-0.01889038,0.38012695,0.55908203,0.02217102,-0.17980957,0.28173828,-0.18969727,-0.036956787,-0.048431396,0.0287323,0.4934082,-0.20935059,-0.06976318,-0.2998047]', 'how to start'),
	(13, 48, '2026-12-31 08:32:22.928377+00', 13, '\x288c5d7c0b9ae4486a6ff84360fbe304', '{-8775570121167336104}', '[0.1484375,0.27905273,0.08050537,-0.123413086,0.09124756,-0.025039673,0.20214844,-0.6958008,0.43286133,-0.16455078,0.003578186,-0.04473877,0.06439209,0.16101074,-0.1538086,-0.27197266]', 'where is it kept'),
	(1, 4, '2026-12-31 08:32:22.933934+00', 1, '\xb8a61e0fd7cb5a407ee31a52899ff286', '{7700630138056962255,-862880367819567707}', '[0.3798828,-0.047851562,-0.43652344,-0.0126953125,0.47558594,-0.0029296875,0.2529297,-0.030273438,0.034179688,0.2548828,0.22949219,0.10449219,0.3955078,-0.18261719,0.18457031,-0.13574219]', 'start the machine'),
	(1, 4, '2026-12-31 08:32:22.941648+00', 1, '\x32d32a025d217ec781c77ada7cf37813', '{-4366105704057856637,-4785751736665549076}', '[-0.3395996,-0.062286377,-0.3215332,-0.21179199,-0.18188477,-0.052337646,0.13537598,0.17358398,-0.20178223,-0.23999023,0.012458801,-0.035705566,0.3762207,-0.20178223,0.32983398,-0.5073242]', 'no water comes'),
	(3, 17, '2026-12-31 08:32:22.953239+00', NULL, '\xc91145d16d21c165362dbbdbe19e864d', '{-6602407097104950893}', NULL, 'Wohnung');

INSERT INTO memdb.kinds VALUES
	('experiences', 2),
	('facts', 8),
	('knowledge', 5),
	('messages', 7),
	('records', 6),
	('search_space', 4),
	('skills', 3),
	('texts', 1);

INSERT INTO memdb.messages VALUES
	(10, 32, 'monday', 'tool', NULL, '{"role":"tool","tool_call_id":"call_1","content":"The valve is slow"}', '2026-12-31 08:32:22.6466+00'),
	(10, 33, 'monday', 'assistant', NULL, '{"role":"assistant","content":null,"tool_calls":[{"id":"call_1","type":"function","function":{"name":"close_valve","arguments":"{}"}}]}', '2026-12-31 08:32:22.646599+00'),
	(10, 34, 'monday', 'user', 'Alice', '{"role":"user","content":"Prime the pump","name":"Alice"}', '2026-12-31 08:32:22.646598+00'),
	(10, 35, 'tuesday', 'user', NULL, NULL, '2026-12-31 08:32:22.660566+00'),
	(12, 42, 'monday', 'tool', NULL, '{"role":"tool","tool_call_id":"call_1","content":"The valve is slow"}', '2026-12-31 08:32:22.816214+00'),
	(12, 43, 'monday', 'assistant', NULL, '{"role":"assistant","content":null,"tool_calls":[{"id":"call_1","type":"function","function":{"name":"close_valve","arguments":"{}"}}]}', '2026-12-31 08:32:22.816213+00'),
	(12, 44, 'monday', 'user', 'Alice', '{"role":"user","content":"Prime the pump","name":"Alice"}', '2026-12-31 08:32:22.816212+00'),
	(12, 45, 'tuesday', 'user', NULL, NULL, '2026-12-31 08:32:22.824196+00');

INSERT INTO memdb.nodes VALUES
	(8, 27, '', 'slow tank', NULL, 'str', 2, 1, 'open', NULL),
	(8, 25, '', 'held valve', NULL, 'str', 2, 1, 'open', NULL),
	(8, 26, '', 'lapsed valve', NULL, 'str', 2, 1, 'open', NULL),
	(8, 24, 'Prime the pump', '', '{"b":[1],"a":null}', 'dict', 2.5, 2, 'done', NULL);

INSERT INTO memdb.numbers VALUES
	(1, 3320780945749623904, 4, 1.5),
	(1, 6563496307903176838, 4, 1),
	(1, 6563496307903176838, 3, 7),
	(2, 6563496307903176838, 5, 0),
	(2, 6563496307903176838, 6, 1),
	(2, 6563496307903176838, 7, 2),
	(2, 6563496307903176838, 8, 3),
	(2, 6563496307903176838, 9, 4),
	(2, 6563496307903176838, 10, 5),
	(2, 6563496307903176838, 11, 6),
	(2, 6563496307903176838, 12, 7),
	(2, 6563496307903176838, 13, 8),
	(2, 6563496307903176838, 14, 9),
	(2, 6563496307903176838, 15, 10),
	(2, 6563496307903176838, 16, 11),
	(6, 6563496307903176838, 19, 3),
	(7, 6563496307903176838, 23, 1),
	(8, 6563496307903176838, 25, 4),
	(8, 6563496307903176838, 26, 4),
	(9, 6563496307903176838, 28, 2),
	(9, 6563496307903176838, 29, 2),
	(10, 6563496307903176838, 35, 2),
	(11, 6563496307903176838, 38, 2),
	(12, 6563496307903176838, 45, 2),
	(13, 6563496307903176838, 48, 2),
	(16, -7540394876946589799, 54, 2.5),
	(16, -3992280880655409698, 54, 7);

INSERT INTO memdb.passages VALUES
	(9, 28, 'Pumps

Prime the pump before the first start.', 'manual.md', NULL, 'Pumps'),
	(9, 29, 'Valves

Close the slow valve at night.', 'manual.md', NULL, 'Valves'),
	(9, 30, 'The spare pump is in the shed.', 'note', NULL, ''),
	(9, 31, 'Prime the pump', 'scan.pdf', 3, '');

INSERT INTO memdb.past_facts VALUES
	(11, 'pump', '2026-03-01 09:30:00.123456+00', 0, '2386599b-a872-492c-bd55-2a87a9ade025', 'The pump is in the shed', '7e31064ba13f3f053d2ed85dc6cf29fa', '{"n": 0}', '[]', NULL),
	(11, 'pump', '2026-03-02 09:30:00.123456+00', 0, '6a07ddd9-31c0-4e29-b9ef-38eaf30095a1', 'The pump is in the cellar', '07daedcfcebebe606370da46dce000c7', '{"n": 1}', '[]', NULL),
	(11, 'tank', '2026-03-01 09:30:00.123456+00', 0, 'fae55bc5-4d6a-4bf3-a66e-04473ea85711', 'The tank is empty', '15c6bd28266de24d9c04031434ddef72', '{}', '[]', NULL),
	(13, 'pump', '2026-03-01 09:30:00.123456+00', 0, 'ed1a1bc5-8ce7-45db-926d-96397fb8bc52', 'The pump is in the shed', '7e31064ba13f3f053d2ed85dc6cf29fa', '{"n": 0}', '[]', NULL),
	(13, 'pump', '2026-03-02 09:30:00.123456+00', 0, 'ea41a287-fca1-4350-bbe2-541cd326e562', 'The pump is in the cellar', '07daedcfcebebe606370da46dce000c7', '{"n": 1}', '[]', NULL),
	(13, 'tank', '2026-03-01 09:30:00.123456+00', 0, '47974b13-83fd-4276-a8a1-ac1d4d693c71', 'The tank is empty', '15c6bd28266de24d9c04031434ddef72', '{}', '[]', NULL),
	(17, 'Home', '2026-03-01 09:30:00.123456+00', 0, '210edf89-b317-45da-a56c-0544f080292e', 'Lives in Berlin', '2f2d384f2bc84cc026ba9563b21f075f', '{}', '[]', NULL),
	(17, 'home ', '2026-03-02 09:30:00.123456+00', 0, '54a1f283-d481-467b-8332-03c263b81591', 'Lives in Paris', 'd39d8055b98ce71555e4502fc720e53a', '{}', '[]', NULL),
	(17, 'work', '2026-03-01 09:30:00.123456+00', 0, '0e43cc54-97e8-4586-bd0b-81de18012bd6', 'Works in Bonn', 'ea05dbbe4bf045fd7e9c808fbc2baa66', '{}', '[]', NULL);

INSERT INTO memdb.postings VALUES
	(1, 3, 22, 1, 6, '100'),
	(1, 4, 18, 1, 2, 'prime'),
	(3, 17, 18, 1, 2, 'haus'),
	(1, 4, 18, 1, 2, 'pump'),
	(3, 17, 18, 1, 2, 'see'),
	(1, 3, 22, 1, 6, 'slow'),
	(1, 3, 22, 1, 6, 'valv'),
	(1, 3, 22, 1, 6, '水'),
	(1, 3, 22, 1, 6, '水泵'),
	(1, 3, 22, 1, 6, '泵'),
	(2, 10, 19, 1, 3, 'filter'),
	(2, 11, 19, 1, 3, 'motor'),
	(2, 9, 9, 2, 3, 'pipe'),
	(2, 14, 19, 1, 3, 'pipe'),
	(2, 16, 19, 1, 3, 'pipe'),
	(2, 5, 9, 2, 3, 'pump'),
	(2, 10, 19, 1, 3, 'pump'),
	(2, 12, 19, 1, 3, 'pump'),
	(2, 15, 19, 1, 3, 'pump'),
	(2, 7, 9, 2, 3, 'slow'),
	(2, 12, 19, 1, 3, 'slow'),
	(2, 14, 19, 1, 3, 'slow'),
	(2, 8, 9, 2, 3, 'tank'),
	(2, 13, 19, 1, 3, 'tank'),
	(2, 15, 19, 1, 3, 'tank'),
	(2, 6, 9, 2, 3, 'valv'),
	(2, 11, 19, 1, 3, 'valv'),
	(2, 13, 19, 1, 3, 'valv'),
	(2, 16, 19, 1, 3, 'valv'),
	(2, 5, 19, 1, 3, 'w0'),
	(2, 6, 19, 1, 3, 'w1'),
	(2, 15, 19, 1, 3, 'w10'),
	(2, 16, 19, 1, 3, 'w11'),
	(2, 7, 19, 1, 3, 'w2'),
	(2, 8, 19, 1, 3, 'w3'),
	(2, 9, 19, 1, 3, 'w4'),
	(2, 10, 19, 1, 3, 'w5'),
	(2, 11, 19, 1, 3, 'w6'),
	(2, 12, 19, 1, 3, 'w7'),
	(2, 13, 19, 1, 3, 'w8'),
	(2, 14, 19, 1, 3, 'w9'),
	(6, 20, 19, 1, 3, 'mend'),
	(6, 19, 18, 1, 2, 'prime'),
	(6, 19, 18, 1, 2, 'pump'),
	(6, 21, 18, 1, 2, 'slow'),
	(6, 20, 19, 1, 3, 'slow'),
	(6, 21, 18, 1, 2, 'tank'),
	(6, 20, 19, 1, 3, 'valv'),
	(7, 22, 11, 2, 6, 'close'),
	(7, 22, 22, 1, 6, 'closevalv'),
	(7, 23, 9, 2, 3, 'prime'),
	(7, 23, 19, 1, 3, 'pump'),
	(7, 22, 22, 1, 6, 'slow'),
	(7, 22, 11, 2, 6, 'valv'),
	(8, 24, 18, 1, 2, 'prime'),
	(8, 24, 18, 1, 2, 'pump'),
	(8, 25, 18, 1, 2, 'held'),
	(8, 26, 18, 1, 2, 'laps'),
	(8, 25, 18, 1, 2, 'valv'),
	(8, 26, 18, 1, 2, 'valv'),
	(8, 27, 18, 1, 2, 'slow'),
	(8, 27, 18, 1, 2, 'tank'),
	(9, 29, 22, 1, 6, 'close'),
	(9, 28, 22, 1, 6, 'first'),
	(9, 29, 22, 1, 6, 'night'),
	(9, 28, 22, 1, 6, 'prime'),
	(9, 28, 7, 3, 6, 'pump'),
	(9, 29, 22, 1, 6, 'slow'),
	(9, 28, 22, 1, 6, 'start'),
	(9, 29, 7, 3, 6, 'valv'),
	(9, 30, 19, 1, 3, 'pump'),
	(9, 30, 19, 1, 3, 'shed'),
	(9, 30, 19, 1, 3, 'spare'),
	(9, 31, 18, 1, 2, 'prime'),
	(9, 31, 18, 1, 2, 'pump'),
	(10, 34, 18, 1, 2, 'prime'),
	(10, 34, 18, 1, 2, 'pump'),
	(10, 32, 18, 1, 2, 'slow'),
	(10, 32, 18, 1, 2, 'valv'),
	(10, 35, 20, 1, 4, 'hum'),
	(10, 35, 20, 1, 4, '水'),
	(10, 35, 20, 1, 4, '水泵'),
	(10, 35, 20, 1, 4, '泵'),
	(11, 38, 18, 1, 2, 'barn'),
	(11, 38, 18, 1, 2, 'pump'),
	(11, 39, 19, 1, 3, 'own'),
	(11, 39, 19, 1, 3, 'slow'),
	(11, 39, 19, 1, 3, 'valv'),
	(11, 41, 18, 1, 2, 'full'),
	(11, 41, 18, 1, 2, 'tank'),
	(12, 44, 18, 1, 2, 'prime'),
	(12, 44, 18, 1, 2, 'pump'),
	(12, 42, 18, 1, 2, 'slow'),
	(12, 42, 18, 1, 2, 'valv'),
	(12, 45, 20, 1, 4, 'hum'),
	(12, 45, 20, 1, 4, '水'),
	(12, 45, 20, 1, 4, '水泵'),
	(12, 45, 20, 1, 4, '泵'),
	(13, 48, 18, 1, 2, 'barn'),
	(13, 48, 18, 1, 2, 'pump'),
	(13, 49, 19, 1, 3, 'own'),
	(13, 49, 19, 1, 3, 'slow'),
	(13, 49, 19, 1, 3, 'valv'),
	(13, 51, 18, 1, 2, 'full'),
	(13, 51, 18, 1, 2, 'tank'),
	(14, 52, 20, 1, 4, 'anoth'),
	(14, 52, 20, 1, 4, 'scope'),
	(14, 52, 20, 1, 4, 'slow'),
	(14, 52, 20, 1, 4, 'valv'),
	(15, 53, 18, 1, 2, 'prime'),
	(15, 53, 18, 1, 2, 'pump'),
	(16, 54, 18, 1, 2, 'slow'),
	(16, 54, 18, 1, 2, 'valv'),
	(17, 57, 18, 1, 2, 'live'),
	(17, 57, 18, 1, 2, 'oslo'),
	(17, 58, 18, 1, 2, 'lisbon'),
	(17, 58, 18, 1, 2, 'live'),
	(17, 60, 18, 1, 2, 'rome'),
	(17, 60, 18, 1, 2, 'work');

INSERT INTO memdb.skills VALUES
	(7, 22, 'Close a slow valve', '{"type":"object","properties":{"valve":{"type":"string"},"bar":{"type":"number"}}}', 'plant:close'),
	(7, 23, 'Prime the pump', NULL, NULL);

INSERT INTO memdb.stamps VALUES
	(1, 1, -1439639040020980690),
	(2, 2, -1069898962889399855),
	(6, 6, 2697927635784140382),
	(7, 7, 9027444186939859276),
	(8, 8, 101312166046287372),
	(9, 9, 6508671868027784240),
	(10, 10, 8780938003842071986),
	(11, 11, -363037793930022661),
	(12, 12, 5121674761265281129),
	(13, 13, 7641039349421792275),
	(14, 14, 9057542201906322481),
	(16, 15, -1607893719052586238),
	(17, 16, -2446519381527366516);

INSERT INTO memdb.taught_words VALUES
	(10, 34, -2695298177809421826, 1),
	(11, 38, -7824528191577943596, 1),
	(12, 44, 6285660438160659652, 1),
	(13, 48, -8775570121167336104, 1),
	(1, 4, -862880367819567707, 1),
	(1, 4, 7700630138056962255, 1),
	(1, 4, -4366105704057856637, 1),
	(1, 4, -4785751736665549076, 1),
	(3, 17, -6602407097104950893, 1);

INSERT INTO memdb.vector_sets VALUES
	(1, 1, 'hashed-words', false, 16, 'active', NULL),
	(2, 2, 'hashed-words', false, 16, 'active', 'vectors_3'),
	(5, 5, 'hashed-words', false, 16, 'active', NULL),
	(6, 6, 'hashed-words', false, 16, 'active', NULL),
	(7, 7, 'hashed-words', false, 16, 'active', NULL),
	(8, 8, 'hashed-words', false, 16, 'active', NULL),
	(9, 9, 'hashed-words', false, 16, 'active', NULL),
	(10, 10, 'hashed-words', false, 16, 'active', NULL),
	(11, 11, 'hashed-words', false, 16, 'active', NULL),
	(12, 12, 'hashed-words', false, 16, 'active', NULL),
	(13, 13, 'hashed-words', false, 16, 'active', NULL),
	(14, 14, 'hashed-words', false, 16, 'active', NULL),
	(16, 15, 'hashed-words', false, 16, 'active', NULL),
	(17, 16, 'hashed-words', false, 16, 'active', NULL);

INSERT INTO memdb.vector_tables VALUES
	(2, 'vectors_3', 2, NULL, NULL, 100, 12);

INSERT INTO memdb.vectors_3 VALUES
	(2, 5, '\x6b40826162a601cfca5d37e071bfbec6', '[-0.33666992,-0.39770508,-0.28930664,-0.024291992,0.009025574,-0.017349243,-0.089538574,-0.2644043,0.18249512,-0.020126343,-0.15759277,-0.26171875,0.2241211,0.4255371,0.41430664,0.18945312]'),
	(2, 6, '\x7338416a1ee7eb11056f02ae44e14a9e', '[0.18261719,0.26000977,-0.23950195,-0.18579102,-0.34545898,0.33129883,-0.06402588,0.31860352,0.43701172,0.04663086,0.28051758,0.38183594,-0.016601562,-0.2142334,0.013435364,-0.09246826]'),
	(2, 7, '\x0d9f00348f63d1ad8f50eb826c827c4b', '[-0.24157715,-0.14160156,0.46313477,0.2939453,-0.3400879,0.2722168,-0.21203613,-0.2133789,0.0032024384,0.0993042,-0.1928711,0.26708984,0.2836914,0.23132324,0.28637695,-0.07623291]'),
	(2, 8, '\x08e90d0ac0312b2f7559ca9e77cbef67', '[-0.35595703,-0.15795898,-0.07122803,-0.37573242,-0.018829346,0.13342285,-0.1842041,0.017181396,-0.49365234,-0.16125488,-0.0859375,-0.033569336,0.13342285,0.43139648,-0.40527344,0.059753418]'),
	(2, 9, '\xd70a5247830616b9a7cf316c0ca9f1fd', '[-0.17041016,-0.30004883,-0.14611816,-0.16894531,-0.19458008,-0.33007812,-0.29003906,-0.1204834,-0.44848633,-0.38134766,-0.14758301,-0.13183594,0.0748291,-0.09338379,0.42993164,0.023529053]'),
	(2, 10, '\xef8b30c427a4bc0dd39645b239aa3cb8', '[0.09503174,-0.25561523,-0.26782227,-0.41357422,-0.06048584,0.040740967,0.18395996,-0.29760742,0.07531738,-0.42089844,-0.44799805,0.08026123,0.06542969,-0.107421875,0.3864746,0.0012340546]'),
	(2, 11, '\xae7aab0bac8410d537a99fd9712ade7e', '[0.054748535,0.21655273,-0.37841797,0.12017822,-0.25585938,-0.10546875,-0.29174805,-0.22155762,0.21008301,-0.23791504,-0.11035156,0.43408203,0.049865723,-0.5058594,-0.14794922,-0.005722046]'),
	(2, 12, '\x83ca3759297cb66a86c7e222e235938e', '[-0.12011719,-0.41357422,-0.042022705,0.11425781,-0.118652344,0.07885742,-0.08477783,-0.21887207,0.2541504,-0.15112305,-0.43701172,-0.059692383,0.4946289,0.28808594,0.3161621,-0.12158203]'),
	(2, 13, '\x153c36f068544ea49e093fb68f676161', '[0.12878418,-0.019897461,-0.4638672,-0.26708984,-0.27954102,0.21044922,-0.3947754,-0.05758667,0.09741211,0.03036499,0.41577148,0.2355957,0.055511475,0.04711914,-0.33203125,-0.24609375]'),
	(2, 14, '\xca2e78456fb62acba6d5dba477db7fe1', '[0.024795532,-0.40551758,0.16723633,-0.06958008,-0.35131836,0.19274902,-0.111206055,-0.047210693,-0.15759277,-0.22961426,-0.3334961,0.2824707,0.09838867,0.15283203,0.39453125,-0.41210938]'),
	(2, 15, '\x1a083bdaa72b81ded786946a98c06947', '[-0.41235352,-0.41870117,-0.16674805,-0.18737793,-0.06298828,0.06781006,-0.22253418,-0.032714844,-0.06781006,-0.110839844,-0.06298828,-0.19702148,0.18103027,0.5366211,0.17785645,0.34692383]'),
	(2, 16, '\xcaed22a2ff0daf8c0d9c833cfcc0ea95', '[0.22399902,-0.13061523,-0.046722412,0.010482788,-0.5654297,-0.17443848,-0.28881836,0.09631348,-0.25463867,-0.07147217,-0.23352051,0.012390137,0.41088867,-0.33081055,0.018112183,-0.29077148]');

SELECT pg_catalog.setval('memdb.collections_id_seq', 17, true);

SELECT pg_catalog.setval('memdb.entries_id_seq', 60, true);

SELECT pg_catalog.setval('memdb.unmerged_id_seq', 1, false);

SELECT pg_catalog.setval('memdb.vector_sets_id_seq', 16, true);

ALTER TABLE ONLY memdb.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);

ALTER TABLE ONLY memdb.anchors
    ADD CONSTRAINT anchors_pkey PRIMARY KEY (collection_id);

ALTER TABLE ONLY memdb.collections
    ADD CONSTRAINT collections_name_key UNIQUE (kind, name);

ALTER TABLE ONLY memdb.collections
    ADD CONSTRAINT collections_pkey PRIMARY KEY (id);

ALTER TABLE ONLY memdb.compatibility
    ADD CONSTRAINT compatibility_pkey PRIMARY KEY (oldest_revision);

ALTER TABLE ONLY memdb.documents
    ADD CONSTRAINT documents_pkey PRIMARY KEY (collection_id, source_hash);

ALTER TABLE ONLY memdb.edges
    ADD CONSTRAINT edges_pkey PRIMARY KEY (collection_id, parent_id, child_id);

ALTER TABLE ONLY memdb.embeddings
    ADD CONSTRAINT embeddings_pkey PRIMARY KEY (collection_id, set_id, entry_id);

ALTER TABLE ONLY memdb.entries
    ADD CONSTRAINT entries_key_key UNIQUE (collection_id, key);

ALTER TABLE ONLY memdb.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (collection_id, id);

ALTER TABLE ONLY memdb.experiences
    ADD CONSTRAINT experiences_pkey PRIMARY KEY (collection_id, entry_id);

ALTER TABLE ONLY memdb.expiries
    ADD CONSTRAINT expiries_pkey PRIMARY KEY (collection_id, expires_at, entry_id);

ALTER TABLE ONLY memdb.extracted
    ADD CONSTRAINT extracted_pkey PRIMARY KEY (collection_id, digest);

ALTER TABLE ONLY memdb.facts
    ADD CONSTRAINT facts_pkey PRIMARY KEY (collection_id, entry_id);

ALTER TABLE ONLY memdb.feedback
    ADD CONSTRAINT feedback_pkey PRIMARY KEY (collection_id, entry_id);

ALTER TABLE ONLY memdb.frontier
    ADD CONSTRAINT frontier_pkey PRIMARY KEY (collection_id, entry_id);

ALTER TABLE ONLY memdb.graphs
    ADD CONSTRAINT graphs_pkey PRIMARY KEY (collection_id);

ALTER TABLE ONLY memdb.kept_queries
    ADD CONSTRAINT kept_queries_pkey PRIMARY KEY (collection_id, entry_id, text_hash);

ALTER TABLE ONLY memdb.kinds
    ADD CONSTRAINT kinds_pkey PRIMARY KEY (name);

ALTER TABLE ONLY memdb.loads
    ADD CONSTRAINT loads_pkey PRIMARY KEY (collection_id);

ALTER TABLE ONLY memdb.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (collection_id, entry_id);

ALTER TABLE ONLY memdb.name_locks
    ADD CONSTRAINT name_locks_pkey PRIMARY KEY (collection_id, name);

ALTER TABLE ONLY memdb.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (collection_id, entry_id);

ALTER TABLE ONLY memdb.numbers
    ADD CONSTRAINT numbers_pkey PRIMARY KEY (collection_id, path, value, entry_id);

ALTER TABLE ONLY memdb.passages
    ADD CONSTRAINT passages_pkey PRIMARY KEY (collection_id, entry_id);

ALTER TABLE ONLY memdb.past_facts
    ADD CONSTRAINT past_facts_pkey PRIMARY KEY (collection_id, topic, created_at, place);

ALTER TABLE ONLY memdb.posting_blocks
    ADD CONSTRAINT posting_blocks_pkey PRIMARY KEY (collection_id, lexeme, dilution, first);

ALTER TABLE ONLY memdb.postings
    ADD CONSTRAINT postings_pkey PRIMARY KEY (collection_id, lexeme, dilution, tf, length, entry_id);

ALTER TABLE ONLY memdb.reindexing
    ADD CONSTRAINT reindexing_pkey PRIMARY KEY (collection_id, language, analyzer_version);

ALTER TABLE ONLY memdb.skills
    ADD CONSTRAINT skills_pkey PRIMARY KEY (collection_id, entry_id);

ALTER TABLE ONLY memdb.taught_words
    ADD CONSTRAINT taught_words_pkey PRIMARY KEY (collection_id, entry_id, word);

ALTER TABLE ONLY memdb.unmerged
    ADD CONSTRAINT unmerged_pkey PRIMARY KEY (collection_id, id);

ALTER TABLE ONLY memdb.vector_sets
    ADD CONSTRAINT vector_sets_pkey PRIMARY KEY (collection_id, id);

ALTER TABLE ONLY memdb.vector_sets
    ADD CONSTRAINT vector_sets_state_key UNIQUE (collection_id, state);

ALTER TABLE ONLY memdb.vector_tables
    ADD CONSTRAINT vector_tables_pkey PRIMARY KEY (collection_id, table_name);

ALTER TABLE ONLY memdb.vectors_3
    ADD CONSTRAINT vectors_3_pkey PRIMARY KEY (entry_id);

CREATE INDEX collections_scope_idx ON memdb.collections USING btree (memdb.scope_path(scope));
ALTER INDEX memdb.collections_scope_idx ALTER COLUMN 1 SET STATISTICS 0;

CREATE INDEX counts_lexeme_idx ON memdb.counts USING btree (collection_id, lexeme);

CREATE INDEX edges_child_idx ON memdb.edges USING btree (collection_id, child_id, parent_id);

CREATE INDEX entries_created_at_idx ON memdb.entries USING btree (collection_id, created_at, ((id + 0)));

CREATE INDEX entries_metadata_idx ON memdb.entries USING gin (jsonb_set('{}'::jsonb, ARRAY[(collection_id)::text], metadata) jsonb_path_ops) WITH (fastupdate=off);
ALTER INDEX memdb.entries_metadata_idx ALTER COLUMN 1 SET STATISTICS 0;

CREATE INDEX entries_text_hash_idx ON memdb.entries USING btree (collection_id, text_hash);

CREATE INDEX entries_updated_at_idx ON memdb.entries USING btree (collection_id, COALESCE(updated_at, created_at), ((id + 0)));

CREATE INDEX experiences_tag_idx ON memdb.experiences USING btree (collection_id, "left"(tag, 200));
ALTER INDEX memdb.experiences_tag_idx ALTER COLUMN 2 SET STATISTICS 0;

CREATE UNIQUE INDEX facts_sameness_idx ON memdb.facts USING btree (collection_id, sameness, COALESCE(topic, ''::text)) WHERE settled;
ALTER INDEX memdb.facts_sameness_idx ALTER COLUMN 3 SET STATISTICS 0;

CREATE UNIQUE INDEX facts_topic_idx ON memdb.facts USING btree (collection_id, topic) WHERE (settled AND (topic IS NOT NULL));

CREATE INDEX feedback_taught_idx ON memdb.feedback USING btree (collection_id, set_id, taught_at) WHERE (set_id IS NOT NULL);

CREATE INDEX frontier_best_idx ON memdb.frontier USING btree (collection_id, COALESCE(priority, value) DESC, entry_id) WHERE (leased_until IS NULL);

CREATE INDEX frontier_lease_idx ON memdb.frontier USING btree (collection_id, leased_until) WHERE (leased_until IS NOT NULL);

CREATE INDEX messages_order_idx ON memdb.messages USING btree (collection_id, session, added_at, ((entry_id + 0)));

CREATE INDEX messages_session_idx ON memdb.messages USING btree (collection_id, "left"(session, 200));
ALTER INDEX memdb.messages_session_idx ALTER COLUMN 2 SET STATISTICS 0;

CREATE INDEX messages_speaker_idx ON memdb.messages USING btree (collection_id, lower(speaker) COLLATE "C") WHERE (speaker IS NOT NULL);
ALTER INDEX memdb.messages_speaker_idx ALTER COLUMN 2 SET STATISTICS 0;

CREATE INDEX passages_source_idx ON memdb.passages USING btree (collection_id, "left"(source, 200));
ALTER INDEX memdb.passages_source_idx ALTER COLUMN 2 SET STATISTICS 0;

CREATE INDEX past_facts_expiry_idx ON memdb.past_facts USING btree (collection_id, expires_at) WHERE (expires_at IS NOT NULL);

CREATE INDEX stamps_set_idx ON memdb.stamps USING btree (collection_id, set_id);

CREATE INDEX taught_words_word_idx ON memdb.taught_words USING btree (word) INCLUDE (collection_id, entry_id, queries);

CREATE INDEX vectors_3_hnsw ON memdb.vectors_3 USING hnsw (embedding public.halfvec_cosine_ops);

CREATE TRIGGER added AFTER INSERT ON memdb.embeddings REFERENCING NEW TABLE AS changed_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.embeddings_changed();

CREATE TRIGGER added AFTER INSERT ON memdb.entries REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.entries_changed();

CREATE TRIGGER anchored AFTER INSERT OR DELETE OR UPDATE OF language, analyzer_version ON memdb.collections FOR EACH ROW EXECUTE FUNCTION memdb.follow_collections();

CREATE TRIGGER changed AFTER UPDATE ON memdb.embeddings REFERENCING OLD TABLE AS changed_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.embeddings_changed();

CREATE TRIGGER changed AFTER UPDATE ON memdb.entries REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.entries_changed();

CREATE TRIGGER edges_removed AFTER DELETE ON memdb.nodes REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.nodes_removed();

CREATE TRIGGER edges_truncated AFTER TRUNCATE ON memdb.nodes FOR EACH STATEMENT EXECUTE FUNCTION memdb.nodes_removed();

CREATE TRIGGER edited BEFORE UPDATE ON memdb.collections FOR EACH ROW WHEN (((new.id <> old.id) OR (new.scope <> old.scope) OR (new.kind <> old.kind) OR (new.name <> old.name) OR (new.language <> old.language) OR (new.analyzer_version <> old.analyzer_version))) EXECUTE FUNCTION memdb.collection_edited();

CREATE TRIGGER edited BEFORE UPDATE OF text, id, collection_id ON memdb.entries FOR EACH ROW WHEN (((new.text_hash = old.text_hash) AND ((new.text <> old.text) OR (new.id <> old.id) OR (new.collection_id <> old.collection_id)))) EXECUTE FUNCTION memdb.text_edited();

CREATE TRIGGER edited AFTER UPDATE OF instruction, content ON memdb.nodes FOR EACH ROW WHEN (((new.instruction <> old.instruction) OR (new.content <> old.content))) EXECUTE FUNCTION memdb.searched_field_edited('instruction', 'content');

CREATE TRIGGER edited AFTER UPDATE OF heading, text ON memdb.passages FOR EACH ROW WHEN (((new.heading <> old.heading) OR (new.text <> old.text))) EXECUTE FUNCTION memdb.searched_field_edited('heading', 'text');

CREATE TRIGGER edited AFTER UPDATE OF "desc" ON memdb.skills FOR EACH ROW WHEN ((new."desc" <> old."desc")) EXECUTE FUNCTION memdb.searched_field_edited('key', 'desc');

CREATE TRIGGER expiry_added AFTER INSERT ON memdb.entries FOR EACH ROW WHEN ((new.expires_at IS NOT NULL)) EXECUTE FUNCTION memdb.expiry_changed();

CREATE TRIGGER expiry_changed AFTER UPDATE ON memdb.entries FOR EACH ROW WHEN ((new.expires_at IS DISTINCT FROM old.expires_at)) EXECUTE FUNCTION memdb.expiry_changed();

CREATE TRIGGER expiry_removed AFTER DELETE ON memdb.entries FOR EACH ROW WHEN ((old.expires_at IS NOT NULL)) EXECUTE FUNCTION memdb.expiry_changed();

CREATE TRIGGER expiry_truncated AFTER TRUNCATE ON memdb.entries FOR EACH STATEMENT EXECUTE FUNCTION memdb.expiry_changed();

CREATE TRIGGER history_moved AFTER UPDATE ON memdb.facts REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.move_histories();

CREATE TRIGGER history_removed AFTER DELETE ON memdb.facts FOR EACH ROW WHEN ((old.settled AND (old.topic IS NOT NULL))) EXECUTE FUNCTION memdb.remove_history();

CREATE TRIGGER history_truncated AFTER TRUNCATE ON memdb.facts FOR EACH STATEMENT EXECUTE FUNCTION memdb.remove_history();

CREATE TRIGGER left_by_delete AFTER DELETE ON memdb.passages REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.passages_left();

CREATE TRIGGER left_by_truncate AFTER TRUNCATE ON memdb.passages FOR EACH STATEMENT EXECUTE FUNCTION memdb.passages_left();

CREATE TRIGGER left_by_update AFTER UPDATE ON memdb.passages REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.passages_left();

CREATE TRIGGER mend_added BEFORE INSERT ON memdb.entries FOR EACH ROW WHEN ((new.analyzer_version = 1)) EXECUTE FUNCTION memdb.mend_lexemes();

CREATE TRIGGER mend_repaired BEFORE UPDATE OF text_hash ON memdb.entries FOR EACH ROW WHEN (((new.text_hash <> old.text_hash) AND (new.text = old.text))) EXECUTE FUNCTION memdb.mend_lexemes();

CREATE TRIGGER numbers_added AFTER INSERT ON memdb.entries REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.metadata_changed();

CREATE TRIGGER numbers_changed AFTER UPDATE ON memdb.entries REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.metadata_changed();

CREATE TRIGGER numbers_removed AFTER DELETE ON memdb.anchors FOR EACH ROW EXECUTE FUNCTION memdb.metadata_changed();

CREATE TRIGGER numbers_removed AFTER DELETE ON memdb.entries REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.metadata_changed();

CREATE TRIGGER numbers_truncated AFTER TRUNCATE ON memdb.entries FOR EACH STATEMENT EXECUTE FUNCTION memdb.metadata_changed();

CREATE TRIGGER open_added AFTER INSERT ON memdb.nodes FOR EACH ROW WHEN ((new.status = 'open'::text)) EXECUTE FUNCTION memdb.follow_open_nodes();

CREATE TRIGGER open_changed AFTER UPDATE ON memdb.nodes FOR EACH ROW WHEN (((('open'::text = old.status) OR ('open'::text = new.status)) AND (((old.status IS DISTINCT FROM new.status) OR (old.value IS DISTINCT FROM new.value)) OR (old.priority IS DISTINCT FROM new.priority)))) EXECUTE FUNCTION memdb.follow_open_nodes();

CREATE TRIGGER open_removed AFTER DELETE ON memdb.nodes FOR EACH ROW WHEN ((old.status = 'open'::text)) EXECUTE FUNCTION memdb.follow_open_nodes();

CREATE TRIGGER open_truncated AFTER TRUNCATE ON memdb.nodes FOR EACH STATEMENT EXECUTE FUNCTION memdb.follow_open_nodes();

CREATE TRIGGER removed AFTER DELETE ON memdb.anchors FOR EACH ROW EXECUTE FUNCTION memdb.owner_removed('collection');

CREATE TRIGGER removed AFTER DELETE ON memdb.embeddings REFERENCING OLD TABLE AS changed_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.embeddings_changed();

CREATE TRIGGER removed AFTER DELETE ON memdb.entries REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.entries_changed();

CREATE TRIGGER removed AFTER DELETE ON memdb.experiences REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed();

CREATE TRIGGER removed AFTER DELETE ON memdb.facts REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed();

CREATE TRIGGER removed AFTER DELETE ON memdb.messages REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed();

CREATE TRIGGER removed AFTER DELETE ON memdb.nodes REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed();

CREATE TRIGGER removed AFTER DELETE ON memdb.passages REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed();

CREATE TRIGGER removed AFTER DELETE ON memdb.skills REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed();

CREATE TRIGGER removed AFTER DELETE ON memdb.vector_sets FOR EACH ROW EXECUTE FUNCTION memdb.owner_removed('set');

CREATE TRIGGER replaced BEFORE UPDATE OF text_hash ON memdb.entries FOR EACH ROW WHEN (((NOT (new.updated_at IS DISTINCT FROM old.updated_at)) AND (NOT (new.expires_at IS DISTINCT FROM old.expires_at)) AND ((new.text_hash = old.text_hash) OR (new.text <> old.text)))) EXECUTE FUNCTION memdb.entry_touched('without its expiry');

CREATE TRIGGER touched BEFORE UPDATE OF text, metadata, created_at ON memdb.entries FOR EACH ROW WHEN ((NOT (new.updated_at IS DISTINCT FROM old.updated_at))) EXECUTE FUNCTION memdb.entry_touched();

CREATE TRIGGER truncated AFTER TRUNCATE ON memdb.collections FOR EACH STATEMENT EXECUTE FUNCTION memdb.follow_collections();

CREATE TRIGGER truncated AFTER TRUNCATE ON memdb.entries FOR EACH STATEMENT EXECUTE FUNCTION memdb.entries_truncated();

CREATE TRIGGER truncated AFTER TRUNCATE ON memdb.experiences FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed('experiences');

CREATE TRIGGER truncated AFTER TRUNCATE ON memdb.facts FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed('facts');

CREATE TRIGGER truncated AFTER TRUNCATE ON memdb.messages FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed('messages');

CREATE TRIGGER truncated AFTER TRUNCATE ON memdb.nodes FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed('search_space');

CREATE TRIGGER truncated AFTER TRUNCATE ON memdb.passages FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed('knowledge');

CREATE TRIGGER truncated AFTER TRUNCATE ON memdb.skills FOR EACH STATEMENT EXECUTE FUNCTION memdb.records_removed('skills');

CREATE TRIGGER untouched BEFORE UPDATE OF updated_at ON memdb.entries FOR EACH ROW WHEN ((new.updated_at IS NULL)) EXECUTE FUNCTION memdb.entry_untouched();

ALTER TABLE ONLY memdb.documents
    ADD CONSTRAINT documents_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.edges
    ADD CONSTRAINT edges_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.entries
    ADD CONSTRAINT entries_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.experiences
    ADD CONSTRAINT experiences_collection_id_entry_id_fkey FOREIGN KEY (collection_id, entry_id) REFERENCES memdb.entries(collection_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.extracted
    ADD CONSTRAINT extracted_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.facts
    ADD CONSTRAINT facts_collection_id_entry_id_fkey FOREIGN KEY (collection_id, entry_id) REFERENCES memdb.entries(collection_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.feedback
    ADD CONSTRAINT feedback_collection_id_entry_id_fkey FOREIGN KEY (collection_id, entry_id) REFERENCES memdb.entries(collection_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.graphs
    ADD CONSTRAINT graphs_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.kept_queries
    ADD CONSTRAINT kept_queries_collection_id_entry_id_fkey FOREIGN KEY (collection_id, entry_id) REFERENCES memdb.feedback(collection_id, entry_id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.messages
    ADD CONSTRAINT messages_collection_id_entry_id_fkey FOREIGN KEY (collection_id, entry_id) REFERENCES memdb.entries(collection_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.nodes
    ADD CONSTRAINT nodes_collection_id_entry_id_fkey FOREIGN KEY (collection_id, entry_id) REFERENCES memdb.entries(collection_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.passages
    ADD CONSTRAINT passages_collection_id_entry_id_fkey FOREIGN KEY (collection_id, entry_id) REFERENCES memdb.entries(collection_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.past_facts
    ADD CONSTRAINT past_facts_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.reindexing
    ADD CONSTRAINT reindexing_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.skills
    ADD CONSTRAINT skills_collection_id_entry_id_fkey FOREIGN KEY (collection_id, entry_id) REFERENCES memdb.entries(collection_id, id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.taught_words
    ADD CONSTRAINT taught_words_collection_id_entry_id_fkey FOREIGN KEY (collection_id, entry_id) REFERENCES memdb.feedback(collection_id, entry_id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.unmerged
    ADD CONSTRAINT unmerged_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

ALTER TABLE ONLY memdb.vector_sets
    ADD CONSTRAINT vector_sets_collection_id_fkey FOREIGN KEY (collection_id) REFERENCES memdb.anchors(collection_id) ON DELETE CASCADE;

REVOKE ALL ON FUNCTION memdb.analyze_grown_tables() FROM PUBLIC;

REVOKE ALL ON FUNCTION memdb.drop_retired_tables() FROM PUBLIC;

REVOKE ALL ON FUNCTION memdb.index_vectors(collection bigint, vector_set bigint, from_rows integer, wait boolean) FROM PUBLIC;

REVOKE ALL ON FUNCTION memdb_report.search(kind text, collection text, query text, k bigint) FROM PUBLIC;

REVOKE ALL ON FUNCTION memdb_report.search_scope(scope text[], kind text, collection text, query text, k bigint) FROM PUBLIC;

-- PostgreSQL database dump complete

