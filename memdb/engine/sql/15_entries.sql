-- One row for each record of any kind: its key, searched text and metadata.
-- toast_tuple_target keeps rows uncompressed while they fit a page, because a search reads the lexemes of every candidate.
create table memdb.entries (
  collection_id bigint not null references memdb.anchors on delete cascade,
  id bigserial,
  created_at timestamptz not null,
  length smallint not null,
  key text collate "C" not null,
  text_hash bytea not null,
  metadata jsonb not null,
  lexemes tsvector not null,  -- not generated: a restore would recompute it, perhaps with another stemmer
  text text not null,
  updated_at timestamptz,  -- null in a row that is unchanged since before this column was added; then see created_at
  expires_at timestamptz,
  analyzer_version smallint not null,  -- of the lexemes
  primary key (collection_id, id),
  constraint entries_key_key unique (collection_id, key)
) with (toast_tuple_target = 8160);
create index entries_text_hash_idx on memdb.entries (collection_id, text_hash);
-- The last column is id + 0 because with a plain id, the planner would read this whole index to look entries up by id.
create index entries_created_at_idx on memdb.entries (collection_id, created_at, (id + 0));
create index entries_updated_at_idx on memdb.entries (collection_id, coalesce(updated_at, created_at), (id + 0));
-- Nesting the metadata under the collection's id gives each collection index keys of its own.
create index entries_metadata_idx on memdb.entries
  using gin (jsonb_set('{}'::jsonb, array[collection_id::text], metadata) jsonb_path_ops) with (fastupdate = off);

-- With statistics on collection_id, a collection newer than the last ANALYZE looks empty and gets quadratic plans.
-- Statistics on text would keep samples of it after it is deleted. Other tables turn them off for the same reasons.
alter table memdb.entries
  alter collection_id set statistics 0, alter key set statistics 0, alter text set statistics 0,
  alter text_hash set statistics 0, alter lexemes set statistics 0, alter metadata set statistics 0;
alter index memdb.entries_metadata_idx alter 1 set statistics 0;

-- The id of each key, in order, or null. With it, a statement need not wait for the one that writes the entries.
create function memdb.ids_of_keys(collection bigint, keys text[]) returns bigint[] language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
begin
  return array(
    select (select id from memdb.entries where (collection_id, key) = (collection, wanted)) from unnest(keys) wanted);
end $$;
