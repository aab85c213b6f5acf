-- A release may use a schema newer than its own, provided that the release knows the highest revision in this table.
create table memdb.compatibility (oldest_revision text primary key);
insert into memdb.compatibility values ('0007');

-- Each kind's folder inserts its row. Messages list the kinds in the order of `place`.
create table memdb.kinds (name text primary key, place int not null);

-- A collection is known by its scope, kind and name. The scope is its names from the outermost, and the root has none.
-- `kind_name` must never be called `kind`: releases up to 0.2.0 look a collection up by `kind` and `name` alone, so a
-- process of theirs that is still connected would read another scope's records instead of failing.
create table memdb.collections (
  id bigserial primary key,
  kind_name text not null,
  name text collate "C" not null,
  language text not null,  -- not regconfig, which blocks pg_upgrade
  analyzer_version int not null,
  created_at timestamptz not null default now(),
  scope text[] collate "C" not null
);
-- For finding one collection. A b-tree could not hold the longest scopes.
create index collections_address_idx on memdb.collections using hash ((scope || array[kind_name, name]));
-- Statistics would keep samples of names after they are erased.
alter table memdb.collections alter kind_name set statistics 0, alter name set statistics 0, alter scope set statistics 0;
alter index memdb.collections_address_idx alter 1 set statistics 0;

-- Whether `memdb distribute` has spread the tables over the workers of a Citus cluster.
create function memdb.is_distributed() returns boolean language plpgsql stable as $$
begin
  if to_regclass('pg_catalog.pg_dist_partition') is null then
    return false;
  end if;
  return exists (select from pg_catalog.pg_dist_partition where logicalrelid = 'memdb.anchors'::regclass);
end $$;

-- On Citus a collection's id decides its worker. memdb.placed_id is in admin/citus.
create function memdb.new_collection_id(scope text[]) returns bigint language plpgsql as $$
begin
  if memdb.is_distributed() then
    return memdb.placed_id(scope);
  end if;
  return nextval('memdb.collections_id_seq');
end $$;

-- SET LOCAL, on the workers too.
create function memdb.set_local(setting text, value text) returns void language plpgsql as $$
begin
  if memdb.is_distributed() then
    set local citus.propagate_set_commands = 'local';
  end if;
  execute format('set local %s = %L', setting, value);
end $$;

-- A copy of each collection's id, language and analyzer, which triggers on memdb.collections keep. The foreign keys of
-- all that a collection holds refer to it, so deleting it deletes them. It exists for Citus: memdb.collections stays on
-- the coordinator, which a worker cannot read or refer to, and this table is distributed with the records.
create table memdb.anchors (
  collection_id bigint primary key,
  language text not null,
  analyzer_version int not null
);

create function memdb.follow_collections() returns trigger language plpgsql set enable_seqscan = off as $$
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

create trigger anchored after insert or update of language, analyzer_version or delete on memdb.collections
  for each row execute function memdb.follow_collections();
create trigger truncated after truncate on memdb.collections for each statement execute function memdb.follow_collections();

-- A vector set is a collection's vectors from one embedder. They are its rows in memdb.embeddings, plus all rows of
-- the table that table_name names, which a large set gets for its HNSW index.
create table memdb.vector_sets (
  collection_id bigint not null references memdb.anchors on delete cascade,
  id bigserial,
  embedder text,  -- null where the caller supplies the vectors
  loadable boolean not null,  -- whether `embedder` names a model that memdb may load; false for a caller's own object
  dimensions int not null,
  state text not null check (state in ('active', 'building')),
  table_name text,
  unsplit_through bigint,  -- entries up to this id came from an export or from release 0.2.0, and may lack their pieces
  primary key (collection_id, id),
  constraint vector_sets_state_key unique (collection_id, state)
);

-- Advisory locks and clients identify a collection by scope, kind and name, and its lexemes depend on its language.
create function memdb.collection_edited() returns trigger language plpgsql as $$
begin
  if (new.id, new.scope, new.kind_name, new.name) <> (old.id, old.scope, old.kind_name, old.name) then
    raise exception 'A collection cannot change its id, scope, kind or name. Export it, and add it to a new one.';
  elsif not exists (select from memdb.reindexing where (collection_id, language, analyzer_version)
                                                     = (old.id, old.language, old.analyzer_version)) then
    raise exception 'A collection cannot change its language or analyzer without its lexemes. Run: memdb reindex';
  end if;
  return new;
end $$;

create trigger edited before update on memdb.collections for each row
  when ((new.id, new.scope, new.kind_name, new.name, new.language, new.analyzer_version)
     <> (old.id, old.scope, old.kind_name, old.name, old.language, old.analyzer_version))
  execute function memdb.collection_edited();
