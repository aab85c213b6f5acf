do $$
declare
  home text;
  version text;
begin
  if not exists (select from pg_extension where extname = 'vector') then
    if not exists (select from pg_available_extensions where name = 'vector') then
      raise exception 'pgvector is not installed on this server. Install it (0.8 or later), then migrate again.';
    end if;
    begin
      create extension vector schema public;
    exception when insufficient_privilege or invalid_schema_name then
      raise exception 'Role "%" may not create the pgvector extension. Have an administrator run this in database "%", then migrate again: CREATE EXTENSION vector;',
        current_user, current_database();
    end;
  end if;
  select extnamespace::regnamespace::text, extversion into home, version from pg_extension where extname = 'vector';
  if string_to_array(version, '.')::int[] < '{0,8}' then
    raise exception 'pgvector % is too old: memdb needs 0.8 or later. Install that, then run: ALTER EXTENSION vector UPDATE;',
      version;
  end if;
  -- For this transaction only. What is created below binds pgvector's type and operators for good.
  perform set_config('search_path', 'pg_catalog, ' || home, true);
end $$;

-- A release works on a schema newer than its own as long as its newest revision is not below this one.
create table memdb.compatibility (oldest_revision text primary key);
insert into memdb.compatibility values ('0001');

create table memdb.collections (
  id bigserial primary key,
  kind text not null,
  name text collate "C" not null,
  language text not null,  -- not regconfig, which blocks pg_upgrade
  analyzer_version int not null default 1,
  created_at timestamptz not null default now(),
  constraint collections_name_key unique (kind, name)
);

-- Rows stay uncompressed in their page while they fit, because a search reads the lexemes of every candidate.
create table memdb.entries (
  collection_id bigint not null references memdb.collections on delete cascade,
  id bigserial,
  created_at timestamptz not null,
  length smallint not null,
  key text collate "C" not null,
  text_hash bytea not null,
  metadata jsonb not null,
  lexemes tsvector not null,  -- not generated: a restore would recompute it, perhaps with another stemmer
  text text not null,
  primary key (collection_id, id),
  constraint entries_key_key unique (collection_id, key)
) with (toast_tuple_target = 8160);
create index entries_text_hash_idx on memdb.entries (collection_id, text_hash);
-- With a plain id in it, the planner would read this whole index to look entries up by id.
create index entries_created_at_idx on memdb.entries (collection_id, created_at, (id + 0));
-- Nesting the metadata under the collection's id gives each collection index keys of its own.
create index entries_metadata_idx on memdb.entries
  using gin (jsonb_set('{}'::jsonb, array[collection_id::text], metadata) jsonb_path_ops) with (fastupdate = off);

-- The key orders a lexeme's postings from the one that scores highest, so a search may read just the first.
create table memdb.postings (
  collection_id bigint,
  entry_id bigint,
  dilution smallint,
  tf smallint,
  length smallint,
  lexeme text collate "C",
  primary key (collection_id, lexeme, dilution, tf, length, entry_id)
) with (autovacuum_vacuum_insert_scale_factor = 0.02, autovacuum_vacuum_scale_factor = 0.05);

-- A lexeme's figures are the sum of its rows; lexeme '' counts the whole collection.
create table memdb.counts (
  collection_id bigint not null,
  entries bigint not null,
  tokens bigint not null,
  lexeme text collate "C" not null
) with (fillfactor = 70);
create index counts_lexeme_idx on memdb.counts (collection_id, lexeme);
alter table memdb.counts replica identity full;

-- A set's vectors are its rows in embeddings, plus all rows of its own table if it has one.
create table memdb.vector_sets (
  collection_id bigint not null references memdb.collections on delete cascade,
  id bigserial,
  embedder text,  -- null where the caller supplies the vectors
  loadable boolean not null,  -- whether the name is a model's; an object's name is never looked up
  dimensions int not null,
  state text not null check (state in ('active', 'building')),
  table_name text,
  primary key (collection_id, id),
  constraint vector_sets_state_key unique (collection_id, state)
);

create table memdb.embeddings (
  collection_id bigint,
  set_id bigint,
  entry_id bigint,
  text_hash bytea not null,
  embedding halfvec not null,
  primary key (collection_id, set_id, entry_id)
) with (toast_tuple_target = 8160);

create table memdb.experiences (
  collection_id bigint,
  entry_id bigint,
  resp text not null,
  tag text not null,
  exp_type text not null,
  entry_type text not null,
  has_metric boolean not null,
  time_cost float8,
  money_cost float8,
  score bigint,
  score_reason text,
  traj json,
  "timestamp" float8,
  primary key (collection_id, entry_id),
  foreign key (collection_id, entry_id) references memdb.entries on delete cascade
);
create index experiences_tag_idx on memdb.experiences (collection_id, left(tag, 200));

create table memdb.skills (
  collection_id bigint,
  entry_id bigint,
  "desc" text not null,
  parameters json,  -- not jsonb, which would reorder the parameters
  entrypoint text,
  primary key (collection_id, entry_id),
  foreign key (collection_id, entry_id) references memdb.entries on delete cascade
);

-- With statistics on collection_id, a collection newer than the last ANALYZE looks empty and gets quadratic plans.
-- Statistics on text would keep samples of it after it is deleted.
alter table memdb.entries
  alter collection_id set statistics 0, alter key set statistics 0, alter text set statistics 0,
  alter text_hash set statistics 0, alter lexemes set statistics 0, alter metadata set statistics 0;
alter index memdb.entries_metadata_idx alter 1 set statistics 0;
alter table memdb.postings
  alter collection_id set statistics 0, alter lexeme set statistics 0, alter entry_id set statistics 0,
  alter dilution set statistics 0, alter tf set statistics 0, alter length set statistics 0;
alter table memdb.counts
  alter collection_id set statistics 0, alter lexeme set statistics 0,
  alter entries set statistics 0, alter tokens set statistics 0;
alter table memdb.embeddings
  alter collection_id set statistics 0, alter set_id set statistics 0, alter entry_id set statistics 0,
  alter text_hash set statistics 0, alter embedding set statistics 0;
alter table memdb.experiences
  alter collection_id set statistics 0, alter resp set statistics 0, alter score_reason set statistics 0,
  alter tag set statistics 0;
alter index memdb.experiences_tag_idx alter 2 set statistics 0;
alter table memdb.skills
  alter collection_id set statistics 0, alter "desc" set statistics 0, alter entrypoint set statistics 0;
