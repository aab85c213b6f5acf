-- Limits were kept by the role's name alone.
update memdb.reader_scopes s set role_id = r.oid from pg_catalog.pg_roles r where r.rolname = s.role;

-- A reporter without a limit saw every scope, and needs a row to go on doing so. The grantee 0 is PUBLIC.
with grantees as (
  select grantee from pg_catalog.pg_class, aclexplode(relacl) where relnamespace = 'memdb_report'::regnamespace
  union select grantee from pg_catalog.pg_attribute join pg_catalog.pg_class c on c.oid = attrelid, aclexplode(attacl)
  where relnamespace = 'memdb_report'::regnamespace
  union select grantee from pg_catalog.pg_proc, aclexplode(proacl) where pronamespace = 'memdb_report'::regnamespace)
insert into memdb.reader_scopes (role, role_id, scope)
select rolname, r.oid, '{}' from pg_catalog.pg_roles r
where exists (select from grantees where grantee in (r.oid, 0)) and rolname !~ '^pg_'
  and not has_table_privilege(r.oid, 'memdb.collections'::regclass, 'select')
  and r.oid not in (select role_id from memdb.reader_scopes);

-- The default privileges that release 0.1.0 gave to writers let them change this table.
do $$
declare
  writer text;
begin
  for writer in
    select distinct case when grantee = 0 then 'public' else grantee::regrole::text end
    from pg_catalog.pg_class, aclexplode(relacl) where oid = 'memdb.reader_scopes'::regclass and grantee <> relowner
  loop
    execute format('revoke insert, update, delete, truncate on memdb.reader_scopes from %s cascade', writer);
  end loop;
end $$;

-- The turns and experiences of earlier releases are due for `learn`. It passes over those that `extract` has read.
insert into memdb.unlearned (collection_id, session, entry_id, text_hash, dated_at, marked_at)
select e.collection_id, m.session, e.id, e.text_hash, e.created_at, now()
from memdb.messages m join memdb.entries e on e.collection_id = m.collection_id and e.id = m.entry_id
where m.role not in ('tool', 'function', 'system', 'developer');

insert into memdb.unlearned (collection_id, session, entry_id, text_hash, dated_at, marked_at)
select e.collection_id, '', e.id, e.text_hash, e.created_at, now()
from memdb.experiences x join memdb.entries e on e.collection_id = x.collection_id and e.id = x.entry_id
where x.exp_type <> 'insight';
