insert into memdb.kinds values ('skills', 3);

create table memdb.skills (
  collection_id bigint,
  entry_id bigint,
  "desc" text not null,
  parameters json,  -- not jsonb, which would reorder the parameters
  entrypoint text,
  primary key (collection_id, entry_id),
  foreign key (collection_id, entry_id) references memdb.entries on delete cascade
);
alter table memdb.skills
  alter collection_id set statistics 0, alter "desc" set statistics 0, alter entrypoint set statistics 0;

create trigger removed after delete on memdb.skills referencing old table as old_rows
  for each statement execute function memdb.records_removed();
create trigger truncated after truncate on memdb.skills
  for each statement execute function memdb.records_removed('skills');
create trigger edited after update of "desc" on memdb.skills for each row when (new."desc" <> old."desc")
  execute function memdb.searched_field_edited('key', 'desc');
