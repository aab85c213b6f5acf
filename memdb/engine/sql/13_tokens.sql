-- What a request over HTTP may present. A secret is 256 random bits, so a plain hash of it cannot be searched.
create table memdb.tokens (
  id text primary key,
  secret_hash bytea not null unique,
  scope text[] collate "C" not null,
  read_only boolean not null,
  created_at timestamptz not null default now()
);
-- Statistics would keep samples of names after they are erased.
alter table memdb.tokens alter scope set statistics 0;
