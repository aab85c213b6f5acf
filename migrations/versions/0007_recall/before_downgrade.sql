-- Facts: revision 0006 searches a fact by its text alone, and keeps a history only under a current fact's exact topic.
do $$
declare
  fact record;
begin
  for fact in
    select f.collection_id, f.entry_id, e.updated_at, memdb.fact_text(e.text, f.topic) bare from memdb.facts f
    join memdb.entries e on e.collection_id = f.collection_id and e.id = f.entry_id where f.topic is not null
  loop
    perform memdb.respell_fact(fact.collection_id, fact.entry_id, fact.bare, fact.entry_id);
    update memdb.entries set updated_at = fact.updated_at where collection_id = fact.collection_id and id = fact.entry_id;
  end loop;
end $$;

delete from memdb.past_facts p where not exists (
  select from memdb.facts f where f.collection_id = p.collection_id and f.lineage = p.lineage and f.topic is not null);
update memdb.past_facts p set topic = f.topic from memdb.facts f
where f.collection_id = p.collection_id and f.lineage = p.lineage and p.topic is distinct from f.topic;

-- As it was written. PostgreSQL's own spelling of it does not read back the same.
create or replace view memdb_report.past_facts with (security_barrier) as
select c.name as collection, p.key, p.text, p.topic, p.sources::jsonb as sources, p.metadata, p.created_at,
  coalesce((select min(later.created_at) from memdb.past_facts later
            where (later.collection_id, later.topic) = (p.collection_id, p.topic)
            and (later.created_at, later.place) > (p.created_at, p.place)), e.created_at) as replaced_at,
  p.expires_at, c.scope
from memdb.readable_collections c
join memdb.past_facts p on p.collection_id = c.id
join memdb.facts f on (f.collection_id, f.topic) = (p.collection_id, p.topic) and f.settled
join memdb.live_entries e on (e.collection_id, e.id) = (f.collection_id, f.entry_id)
where c.kind = 'facts' and (p.expires_at is null or p.expires_at > statement_timestamp());

-- The older schema has no postings for later words, and one vector for each entry.
do $$
declare
  long record;
  own name;
  key name;
begin
  if memdb.is_distributed() then
    set local citus.multi_shard_modify_mode = 'sequential';
    set local citus.allow_unsafe_constraints = on;
  end if;
  for long in select collection_id, array_agg(distinct entry_id) ids from memdb.later_lexemes group by 1 loop
    perform memdb.forget_later_words(long.collection_id, long.ids);
  end loop;
  for own, key in
    select relname, conname from pg_class c left join pg_constraint on conrelid = c.oid and contype = 'p'
    where relnamespace = 'memdb'::regnamespace and relkind = 'r' and relname ~ '^(embeddings|vectors_[0-9]+)$' order by 1
  loop
    execute format('delete from memdb.%I where piece_start >= 0', own);
    if key is not null then
      execute format('alter table memdb.%I drop constraint %I', own, key);
    end if;
    execute format('alter table memdb.%I drop column piece_start, drop column piece_stop, drop column pieces', own);
    execute format('alter table memdb.%I add constraint %I primary key (%s entry_id)',
                   own, own || '_pkey', case when own = 'embeddings' then 'collection_id, set_id,' end);
  end loop;
end $$;

-- Revision 0006 knows a role by its name alone, and shows every scope to one that has no row.
delete from memdb.reader_scopes where scope = '{}';
update memdb.reader_scopes s set role = r.rolname from pg_catalog.pg_roles r
where r.oid = s.role_id and s.role not in (select rolname from pg_catalog.pg_roles);

update memdb.compatibility set oldest_revision = '0001' where oldest_revision = '0007';

drop trigger edited on memdb.collections;
alter table memdb.collections rename kind_name to kind;
update memdb.collections set kind = kind || '@' || (
  select left(encode(sha256(string_agg(convert_to(part, 'UTF8'), decode('00', 'hex') order by place)), 'hex'), 32)
  from unnest(scope) with ordinality parts(part, place))
where scope <> '{}';

alter table memdb.postings rename length_per_tf to dilution;
alter table memdb.posting_blocks rename length_per_tf to dilution;

-- From PostgreSQL 18 on, NOT NULL is a constraint that is named after its column.
do $$
begin
  if current_setting('server_version_num')::int >= 180000 then
    alter table memdb.collections rename constraint collections_kind_name_not_null to collections_kind_not_null;
    alter table memdb.postings rename constraint postings_length_per_tf_not_null to postings_dilution_not_null;
    alter table memdb.posting_blocks rename constraint posting_blocks_length_per_tf_not_null to posting_blocks_dilution_not_null;
  end if;
end $$;

-- As it was written. PostgreSQL's own spelling of it does not read back the same.
create view memdb.turns as
select m.collection_id, m.entry_id, m.session, m.added_at, m.role, m.speaker, e.key, e.length, e.created_at, e.text
from memdb.messages m, lateral (
  select key, length, created_at, text from memdb.entries where (collection_id, id) = (m.collection_id, m.entry_id)
    and (expires_at is null or expires_at > statement_timestamp()) offset 0) e;
