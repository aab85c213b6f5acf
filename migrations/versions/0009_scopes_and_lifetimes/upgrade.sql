-- Written by `make revision`, which overwrites it.

drop trigger edited on memdb.collections;
alter table memdb.collections add column scope text[] collate "C" default '{}'::text[] not null;
alter table memdb.collections alter kind set statistics 0;
alter table memdb.collections alter name set statistics 0;
alter table memdb.collections alter scope set statistics 0;

-- Advisory locks and clients identify a collection by kind and name, and its stored lexemes depend on its language.
create or replace function memdb.collection_edited() returns trigger language plpgsql as $$
begin
  raise exception 'A collection cannot change its scope, kind, name or language. Export it, and add it to a new one.';
end $$;

create trigger edited before update on memdb.collections for each row
  when ((new.scope, new.kind, new.name, new.language) <> (old.scope, old.kind, old.name, old.language))
  execute function memdb.collection_edited();

-- A hash of each name, end to end: short enough to index, and a prefix of the path of every scope below.
-- It is immutable because memdb requires a UTF-8 database.
create function memdb.scope_path(scope text[]) returns bytea language sql immutable parallel safe
return (select coalesce(string_agg(substr(sha256(convert_to(name, 'UTF8')), 1, 16), '' order by place), '')
        from unnest(scope) with ordinality names(name, place));

create index collections_scope_idx on memdb.collections (memdb.scope_path(scope));
alter index memdb.collections_scope_idx alter 1 set statistics 0;

-- The ids of a scope's collections and, with `below`, of those in the scopes below it.
create function memdb.collections_in(of_scope text[], below boolean) returns bigint[] language plpgsql stable
set enable_seqscan = off set jit = off as $$
declare
  first constant bytea := memdb.scope_path(of_scope);
  last constant bytea := case when below then first || decode(repeat('ff', 17), 'hex') else first end;
begin
  return array(select id from memdb.collections where memdb.scope_path(scope) between first and last);
end $$;

-- A reporting role that has rows here sees only these scopes, and those below them.
create table memdb.reader_scopes (
  role text not null,
  scope text[] collate "C" not null
);

alter table memdb.reader_scopes alter scope set statistics 0;
alter table memdb.reader_scopes replica identity full;

-- The collections that the reporting schema shows to the connection's role. That is read from the setting `role`,
-- because inside memdb_report.search_scope, current_user is the function's owner.
create view memdb.readable_collections as
with limits as materialized (
  select scope from memdb.reader_scopes s join pg_catalog.pg_roles r on r.rolname = s.role,
    coalesce(nullif(current_setting('role'), 'none'), session_user) reader
  where pg_has_role(reader, r.oid, 'usage') and not has_table_privilege(reader, 'memdb.collections'::regclass, 'select'))
select id, split_part(kind, '@', 1) as kind, name, scope from memdb.collections c
where not exists (select from limits) or exists (select from limits where c.scope[:cardinality(limits.scope)] = limits.scope);

alter table memdb.entries add column expires_at timestamp with time zone;

-- The entries that expire, in order. It is a table, and not a partial index, because adding it reads no entry.
create table memdb.expiries (
  collection_id bigint,
  entry_id bigint,
  expires_at timestamptz,
  primary key (collection_id, expires_at, entry_id)
);

alter table memdb.expiries alter collection_id set statistics 0;
alter table memdb.expiries alter entry_id set statistics 0;
alter table memdb.expiries alter expires_at set statistics 0;

create function memdb.expiry_changed() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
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

create trigger expiry_added after insert on memdb.entries for each row
  when (new.expires_at is not null) execute function memdb.expiry_changed();

create trigger expiry_changed after update on memdb.entries for each row
  when (new.expires_at is distinct from old.expires_at) execute function memdb.expiry_changed();

create trigger expiry_removed after delete on memdb.entries for each row
  when (old.expires_at is not null) execute function memdb.expiry_changed();

create trigger expiry_truncated after truncate on memdb.entries
  for each statement execute function memdb.expiry_changed();

-- memdb sets both times itself. This does it for plain SQL, and for a release that knows neither: its add sets
-- text_hash, and replaces the whole record, so that must not stay expired.
create function memdb.entry_touched() returns trigger language plpgsql as $$
begin
  new.updated_at := statement_timestamp();
  if tg_nargs > 0 then
    new.expires_at := null;
  end if;
  return new;
end $$;

create trigger replaced before update of text_hash on memdb.entries for each row
  when (new.updated_at is not distinct from old.updated_at and new.expires_at is not distinct from old.expires_at)
  execute function memdb.entry_touched('without its expiry');

create trigger touched before update of text, metadata, created_at, expires_at on memdb.entries for each row
  when (new.updated_at is not distinct from old.updated_at) execute function memdb.entry_touched();

-- An entry is hidden from the moment that it expires, and deleted some time later.
create view memdb.expired as
select collection_id, entry_id from memdb.expiries where expires_at <= statement_timestamp();

create view memdb.live_entries as
select collection_id, id, key, text, metadata, created_at, coalesce(updated_at, created_at) as updated_at, expires_at
from memdb.entries where expires_at is null or expires_at > statement_timestamp();

-- Every write shares this lock on its scope and on each above it but the root. Erasing a scope takes it exclusively.
create function memdb.scope_lock_key(scope text[]) returns bigint language sql stable parallel safe
return hashtextextended('memdb scope ' || scope::text, 0);

-- `entries` counts the expired ones too.
create view memdb.scoped_catalog as
select c.kind, c.name, c.id, c.language,
  (select coalesce(sum(entries), 0)::bigint from memdb.counts where collection_id = c.id and lexeme = '') entries,
  v.id set_id, v.embedder, v.loadable, v.dimensions, v.table_name, c.scope, c.analyzer_version,
  exists (select from memdb.expired where collection_id = c.id) has_expired
from memdb.collections c left join memdb.vector_sets v on v.collection_id = c.id and v.state = 'active';

-- A function, so that the catalog is read with a snapshot taken after the wait for the lock.
create function memdb.lock_catalog(of_scope text[], of_kind text, of_name text, exclusive boolean)
returns setof memdb.scoped_catalog language plpgsql set enable_seqscan = off set jit = off as $$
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
    perform from memdb.collections c left join lateral (
      select from memdb.vector_sets where collection_id = c.id for share) v on true
    where (c.kind, c.name) = (of_kind, of_name) for share of c;
  end if;
  return query select * from memdb.scoped_catalog c where (c.kind, c.name) = (of_kind, of_name);
end $$;

-- Release 0.1.0 uses these two. They show it only the root scope, and only the kinds that it knows.
create or replace view memdb.catalog as
select kind, name, id, language, entries, set_id, embedder, loadable, dimensions, table_name from memdb.scoped_catalog
where kind in ('texts', 'experiences', 'skills', 'search_space', 'knowledge');

create or replace function memdb.lock_collection(of_kind text, of_name text, exclusive boolean) returns setof memdb.catalog
language plpgsql set enable_seqscan = off set jit = off as $$
begin
  return query select kind, name, id, language, entries, set_id, embedder, loadable, dimensions, table_name
  from memdb.lock_catalog('{}', of_kind, of_name, exclusive);
end $$;

-- Removes a scope's collections and those below it, and returns how many records they had.
create function memdb.erase_scope(scope text[]) returns bigint language plpgsql
set enable_seqscan = off set jit = off as $$
declare
  doomed bigint[];
  records bigint;
  own text;
begin
  -- One lock for all of them, since PostgreSQL has room for only some thousands. It also keeps new ones out.
  for depth in 1 .. cardinality(scope) - 1 loop
    perform pg_advisory_xact_lock_shared(memdb.scope_lock_key(scope[:depth]));
  end loop;
  perform pg_advisory_xact_lock(memdb.scope_lock_key(scope));
  doomed := memdb.collections_in(scope, true);
  select coalesce(sum(entries - (select count(*) from memdb.expired where collection_id = id)), 0) into records
  from memdb.scoped_catalog where id = any (doomed);
  -- A table of vectors is dropped only after the commit, and not while pg_dump holds it, so it is emptied now.
  for own in delete from memdb.vector_sets where collection_id = any (doomed) returning table_name loop
    if to_regclass('memdb.' || quote_ident(own)) is not null then
      execute format('delete from memdb.%I', own);
    end if;
  end loop;
  delete from memdb.collections where id = any (doomed);
  return records;
end $$;

-- A record is an entry and a row in its kind's table: deleting the row deletes the entry. The argument is the kind.
create or replace function memdb.records_removed() returns trigger language plpgsql set enable_seqscan = off set jit = off as $$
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

-- The filter that hides expired entries from a search that has none of its own, or null if no entry has expired.
create function memdb.unexpired(collection bigint, favour memdb.query) returns memdb.filter language plpgsql stable
set enable_seqscan = off set plan_cache_mode = force_generic_plan set jit = off as $$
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
end $$;

create or replace view memdb_report.collections with (security_barrier) as
select c.name as collection, c.kind, s.entries - (select count(*) from memdb.expired where collection_id = c.id) as count,
  s.language, s.embedder, s.dimensions,
  (select min(created_at) from memdb.live_entries where collection_id = c.id) as oldest_at,
  (select max(created_at) from memdb.live_entries where collection_id = c.id) as newest_at, c.scope
from memdb.readable_collections c join memdb.scoped_catalog s using (id);

comment on column memdb_report.collections.collection is 'The name. It is unique within a scope and a kind.';
comment on column memdb_report.collections.scope is 'The names of its scope, from the outermost. The root scope has none.';

create function memdb_report.search_scope(scope text[], kind text, collection text, query text, k bigint = 5)
returns table (key text, text text, score float8) language plpgsql stable
security definer set search_path = pg_catalog, pg_temp set jit = off as $$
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

comment on function memdb_report.search_scope(text[],text,text,text,bigint) is 'The k best records of a collection by BM25, best first: the same hits and scores as search(mode="keyword").';
revoke execute on function memdb_report.search_scope(text[],text,text,text,bigint) from public;

create or replace function memdb_report.search(kind text, collection text, query text, k bigint = 5)
returns table (key text, text text, score float8) language plpgsql stable
security definer set search_path = pg_catalog, pg_temp set jit = off as $$
begin
  return query select * from memdb_report.search_scope('{}', kind, collection, query, k);
end $$;

comment on function memdb_report.search(text,text,text,bigint) is 'memdb_report.search_scope, in the root scope.';

create or replace view memdb_report.experiences with (security_barrier) as
select c.name as collection, e.key, e.text as req, x.resp, x.tag, x.exp_type, x.entry_type,
  x.score, nullif(x.score_reason, '') as score_reason, x.time_cost, x.money_cost,
  nullif(x.traj ->> 'plan', '') as plan, nullif(x.traj ->> 'action', '') as action,
  nullif(x.traj ->> 'observation', '') as observation, (x.traj ->> 'reward')::numeric as reward,
  e.metadata, e.created_at, (e.created_at at time zone 'UTC')::date as day, e.updated_at, e.expires_at, c.scope
from memdb.readable_collections c
join memdb.experiences x on x.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (x.collection_id, x.entry_id)
where c.kind = 'experiences';

comment on column memdb_report.experiences.updated_at is 'When it was last added or updated.';
comment on column memdb_report.experiences.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.experiences.scope is 'The names of its scope, from the outermost. The root scope has none.';

-- Costs are added as numeric, so that a total does not depend on the order of the rows.
create or replace view memdb_report.experience_stats as
select collection, tag, day, count(*) as count,
  count(*) filter (where exp_type = 'success') as successes,
  count(*) filter (where exp_type = 'failure') as failures,
  count(*) filter (where exp_type = 'insight') as insights,
  (avg((exp_type = 'success')::int) filter (where exp_type <> 'insight'))::float8 as success_rate,
  count(score) as scored, avg(score)::float8 as mean_score,
  count(time_cost) as timed,
  avg(time_cost::numeric)::float8 as mean_time_cost, sum(time_cost::numeric)::float8 as total_time_cost,
  count(money_cost) as priced,
  avg(money_cost::numeric)::float8 as mean_money_cost, sum(money_cost::numeric)::float8 as total_money_cost, scope
from memdb_report.experiences
group by scope, collection, tag, day;

comment on view memdb_report.experience_stats is 'One row for each scope, collection, tag and day that has experiences. To combine rows, weigh each mean by its own count.';
comment on column memdb_report.experience_stats.scope is 'The names of its scope, from the outermost. The root scope has none.';

-- The rows are those of sources(): a source may have passages and no document, or a document and no passages.
create or replace view memdb_report.documents with (security_barrier) as
select c.name as collection, s.source, s.passages, s.characters, s.last_page,
  s.pages_without_text, s.is_file, s.content_hash, s.metadata, s.created_at, s.updated_at, c.scope
from memdb.readable_collections c, lateral (
  select source, coalesce(p.passages, 0) passages, coalesce(p.characters, 0) characters, p.last_page,
    cardinality(d.pages_without_text) pages_without_text, d.is_file, d.content_hash, d.metadata,
    coalesce(d.created_at, p.created_at) created_at, d.updated_at
  from (select * from memdb.documents where collection_id = c.id) d
  full join (
    select p.source, count(*) passages, sum(length(p.text)) characters, max(p.page) last_page, min(e.created_at) created_at
    from memdb.passages p join memdb.live_entries e on (e.collection_id, e.id) = (p.collection_id, p.entry_id)
    where p.collection_id = c.id group by p.source) p using (source)) s
where c.kind = 'knowledge';

comment on column memdb_report.documents.scope is 'The names of its scope, from the outermost. The root scope has none.';

create view memdb_report.passages with (security_barrier) as
select c.name as collection, e.key, p.source, p.page, p.heading, p.text, e.metadata, e.created_at, e.updated_at, c.scope
from memdb.readable_collections c
join memdb.passages p on p.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (p.collection_id, p.entry_id)
where c.kind = 'knowledge';

comment on view memdb_report.passages is 'One row for each passage of a knowledge base.';
comment on column memdb_report.passages.collection is 'The name of the knowledge base.';
comment on column memdb_report.passages.key is 'The key. The keys of one document sort in reading order.';
comment on column memdb_report.passages.source is 'The path or name of its document.';
comment on column memdb_report.passages.page is 'Its page. NULL if the document has no pages.';
comment on column memdb_report.passages.heading is 'The heading that it stands under, or the empty string.';
comment on column memdb_report.passages.text is 'The text.';
comment on column memdb_report.passages.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.passages.created_at is 'The time given with it, or else when it was first added.';
comment on column memdb_report.passages.updated_at is 'When it was last added or updated.';
comment on column memdb_report.passages.scope is 'The names of its scope, from the outermost. The root scope has none.';

create view memdb_report.records with (security_barrier) as
select c.name as collection, e.key, e.text, e.metadata as fields, e.created_at, e.updated_at, e.expires_at, c.scope
from memdb.readable_collections c join memdb.live_entries e on e.collection_id = c.id
where c.kind = 'records';

comment on view memdb_report.records is 'One row for each record of a model of your own.';
comment on column memdb_report.records.collection is 'The name of the collection.';
comment on column memdb_report.records.key is 'The key field, as text. It is unique within a collection.';
comment on column memdb_report.records.text is 'The searched fields, a line each.';
comment on column memdb_report.records.fields is 'All fields of the record, a JSON object.';
comment on column memdb_report.records.created_at is 'When it was first added.';
comment on column memdb_report.records.updated_at is 'When it was last added or updated.';
comment on column memdb_report.records.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.records.scope is 'The names of its scope, from the outermost. The root scope has none.';

create or replace view memdb_report.nodes with (security_barrier) as
select c.name as collection, e.key, n.instruction, n.content, n.example::jsonb as example, n.expected_type,
  n.value, n.visits, case when n.visits > 0 then n.value / n.visits end as mean_value,
  case when f.leased_until > statement_timestamp() then 'claimed' else n.status end as status,
  e.metadata, e.created_at, e.updated_at, c.scope
from memdb.readable_collections c
join memdb.nodes n on n.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (n.collection_id, n.entry_id)
left join memdb.frontier f on (f.collection_id, f.entry_id) = (n.collection_id, n.entry_id)
where c.kind = 'search_space';

comment on column memdb_report.nodes.updated_at is 'When it was last added or updated.';
comment on column memdb_report.nodes.scope is 'The names of its scope, from the outermost. The root scope has none.';

create or replace view memdb_report.edges with (security_barrier) as
select c.name as collection, parent.key as parent, child.key as child, c.scope
from memdb.readable_collections c
join memdb.edges edge on edge.collection_id = c.id
join memdb.live_entries parent on (parent.collection_id, parent.id) = (edge.collection_id, edge.parent_id)
join memdb.live_entries child on (child.collection_id, child.id) = (edge.collection_id, edge.child_id)
where c.kind = 'search_space';

comment on column memdb_report.edges.scope is 'The names of its scope, from the outermost. The root scope has none.';

-- `desc` is a reserved word, and json has no equality, which DISTINCT and BI tools need.
create or replace view memdb_report.skills with (security_barrier) as
select c.name as collection, e.key as name, s."desc" as description, s.parameters::jsonb as parameters, s.entrypoint,
  e.metadata, e.created_at, e.key, e.updated_at, e.expires_at, c.scope
from memdb.readable_collections c
join memdb.skills s on s.collection_id = c.id
join memdb.live_entries e on (e.collection_id, e.id) = (s.collection_id, s.entry_id)
where c.kind = 'skills';

comment on column memdb_report.skills.updated_at is 'When it was last added or updated.';
comment on column memdb_report.skills.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.skills.scope is 'The names of its scope, from the outermost. The root scope has none.';

create view memdb_report.texts with (security_barrier) as
select c.name as collection, e.key, e.text, e.metadata, e.created_at, e.updated_at, e.expires_at, c.scope
from memdb.readable_collections c join memdb.live_entries e on e.collection_id = c.id
where c.kind = 'texts';

comment on view memdb_report.texts is 'One row for each text.';
comment on column memdb_report.texts.collection is 'The name of the collection.';
comment on column memdb_report.texts.key is 'The key. It is unique within a collection.';
comment on column memdb_report.texts.text is 'The text.';
comment on column memdb_report.texts.metadata is 'The metadata, a JSON object.';
comment on column memdb_report.texts.created_at is 'The time given with it, or else when it was first added.';
comment on column memdb_report.texts.updated_at is 'When it was last added or updated.';
comment on column memdb_report.texts.expires_at is 'When it expires, and leaves this view. NULL if it never does.';
comment on column memdb_report.texts.scope is 'The names of its scope, from the outermost. The root scope has none.';
insert into memdb.kinds ("name", "place") values ('records', 6);
drop function memdb.node_rows(bigint,bigint[]);

-- The columns of a Kind's selection (less the searched text, which only repeats two of them), then each node's id and
-- its place among the ids.
create function memdb.node_rows(collection bigint, ids bigint[])
returns table (key text, body text, metadata text, created_at timestamp, instruction text, content text, example text,
               expected_type text, value float8, visits bigint, status text, priority float8,
               updated_at timestamp, expires_at timestamp, id bigint, place bigint)
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set plan_cache_mode = force_generic_plan
set jit = off as $$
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
