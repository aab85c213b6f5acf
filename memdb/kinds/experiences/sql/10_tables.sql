insert into memdb.kinds values ('experiences', 2);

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
  reflected boolean not null default false,  -- whether `reflect` has read it
  primary key (collection_id, entry_id),
  foreign key (collection_id, entry_id) references memdb.entries on delete cascade
);
create index experiences_tag_idx on memdb.experiences (collection_id, left(tag, 200));
create index experiences_unread_idx on memdb.experiences (collection_id, entry_id)
  where not reflected and exp_type <> 'insight';
create index experiences_lessons_idx on memdb.experiences (collection_id) where exp_type = 'insight';
alter table memdb.experiences
  alter collection_id set statistics 0, alter resp set statistics 0, alter score_reason set statistics 0,
  alter tag set statistics 0;
alter index memdb.experiences_tag_idx alter 2 set statistics 0;

create trigger removed after delete on memdb.experiences referencing old table as old_rows
  for each statement execute function memdb.records_removed();
create trigger truncated after truncate on memdb.experiences
  for each statement execute function memdb.records_removed('experiences');
