insert into memdb.kinds values ('knowledge', 5);

create table memdb.passages (
  collection_id bigint,
  entry_id bigint,
  text text not null,
  source text not null,
  page bigint,
  heading text not null,
  primary key (collection_id, entry_id),
  foreign key (collection_id, entry_id) references memdb.entries on delete cascade
);
create index passages_source_idx on memdb.passages (collection_id, left(source, 200));
alter table memdb.passages
  alter collection_id set statistics 0, alter text set statistics 0, alter source set statistics 0,
  alter heading set statistics 0;
alter index memdb.passages_source_idx alter 2 set statistics 0;

create trigger removed after delete on memdb.passages referencing old table as old_rows
  for each statement execute function memdb.records_removed();
create trigger truncated after truncate on memdb.passages
  for each statement execute function memdb.records_removed('knowledge');
create trigger edited after update of heading, text on memdb.passages for each row
  when ((new.heading, new.text) <> (old.heading, old.text))
  execute function memdb.searched_field_edited('heading', 'text');

-- What a source's passages were made from. Passages that were added directly have no row here.
create table memdb.documents (
  collection_id bigint not null references memdb.anchors on delete cascade,
  source_hash bytea not null,  -- a source may be too long for a b-tree
  source text not null,
  content_hash text not null,
  metadata jsonb not null,
  is_file boolean not null,
  root text,  -- the folder that the source is relative to, if any
  encoding text,  -- as the caller named it; null if it was detected
  embedder text,  -- the embedder whose token limit the passages were cut to fit
  pages_without_text int[] not null,
  passages_hash text,  -- memdb.passages_hash as it was on writing; null for an empty document
  created_at timestamptz not null,
  updated_at timestamptz not null,
  reading jsonb,  -- the reader's version and remarks; null if that is not known
  primary key (collection_id, source_hash)
);
alter table memdb.documents
  alter collection_id set statistics 0, alter source_hash set statistics 0, alter source set statistics 0,
  alter content_hash set statistics 0, alter metadata set statistics 0, alter passages_hash set statistics 0,
  alter reading set statistics 0;
