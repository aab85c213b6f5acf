-- A hash of each name, end to end: short enough to index, and a prefix of the path of every scope below.
-- It is immutable because memdb requires a UTF-8 database.
create function memdb.scope_path(scope text[]) returns bytea language sql immutable parallel safe
return (select coalesce(string_agg(substr(sha256(convert_to(name, 'UTF8')), 1, 16), '' order by place), '')
        from unnest(scope) with ordinality names(name, place));

create unique index collections_scope_idx on memdb.collections (memdb.scope_path(scope), kind_name, name);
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
alter table memdb.reader_scopes alter scope set statistics 0, replica identity full;

-- The collections that the reporting schema shows to the connection's role. That is read from the setting `role`,
-- because inside memdb_report.search_scope, current_user is the function's owner.
create view memdb.readable_collections as
with limits as materialized (
  select scope from memdb.reader_scopes s join pg_catalog.pg_roles r on r.rolname = s.role,
    coalesce(nullif(current_setting('role'), 'none'), session_user) reader
  where pg_has_role(reader, r.oid, 'usage') and not has_table_privilege(reader, 'memdb.collections'::regclass, 'select'))
select id, kind_name as kind, name, scope from memdb.collections c
where not exists (select from limits) or exists (select from limits where c.scope[:cardinality(limits.scope)] = limits.scope);
