"""The least that a role needs to use memdb: as SQL for an administrator, and as a check."""

from collections.abc import Sequence

from psycopg.sql import Identifier, Literal

from memdb.connections.connection import Connection
from memdb.engine import scopes
from memdb.errors import InvalidInputError

# PostgreSQL would cut a longer name short, and the grant might reach another role.
_MAX_NAME_BYTES = 63

_READ_REPORTS = """\
grant usage on schema memdb_report to {role};
grant select on all tables in schema memdb_report to {role};
grant execute on all functions in schema memdb_report to {role};
"""

_WRITE = """\
grant usage on schema memdb to {role};
grant select, insert, update, delete on all tables in schema memdb to {role};
revoke insert, update, delete on memdb.alembic_version, memdb.compatibility, memdb.reader_scopes from {role};
grant usage on all sequences in schema memdb to {role};
grant execute on all functions in schema memdb to {role};
"""

_LATER_REPORTS = ["memdb_report grant select on tables", "memdb_report grant execute on functions"]
_LATER_WRITES = [
    "memdb grant select, insert, update, delete on tables",
    "memdb grant usage on sequences",
    "memdb grant execute on functions",
]

_MAINTAIN = """\
  -- The right to vacuum and reindex. Before PostgreSQL 17 only the owner has it, and autovacuum does that work.
  if current_setting('server_version_num')::int >= 170000 then
    execute format('grant maintain on all tables in schema memdb to %I', grantee);
    execute format('revoke maintain on memdb.alembic_version, memdb.compatibility from %I', grantee);
    execute format('alter default privileges for role %s in schema memdb grant maintain on tables to %I',
                   migrator, grantee);
  end if;
"""

# The database and the owner are looked up by the script, so that printing it needs no connection.
_LATER = """
declare
  grantee constant text := {role};
  migrator constant regrole := (select relowner from pg_catalog.pg_class where oid = 'memdb.entries'::regclass);
begin
  if not has_database_privilege(grantee, current_database(), 'connect') then
    execute format('grant connect on database %I to %I', current_database(), grantee);
  end if;
  -- The same rights on what later migrations create.
{statements}end """

# An earlier limit outweighs a grant of all scopes, so that running the script again without --scope widens nothing.
_SHOW_SCOPE = """\
-- It sees the scopes that this table lists for it, and those below them. The empty scope stands for all.
insert into memdb.reader_scopes (role, role_id, scope)
select rolname, oid, {scope}::text[] from pg_catalog.pg_roles where rolname = {role}
except select role, role_id, scope from memdb.reader_scopes;
"""

# So that deleting its last limit leaves a role with no scope, and not with all.
_HIDE_ROOT = "delete from memdb.reader_scopes where role = {role} and scope = '{{}}';\n"

# A restore without privileges would leave these open to every role.
CLOSE_DEFINERS = """\
-- Functions that run with their owner's rights are only for the roles that were granted them.
do $$
declare
  definer regprocedure;
begin
  for definer in
    select oid from pg_catalog.pg_proc
    where prosecdef and pronamespace in ('memdb'::regnamespace, 'memdb_report'::regnamespace)
    and proname !~ '^rows_of_report_'  -- on Citus, the reporting views call these with the reader's rights
  loop
    execute format('revoke execute on function %s from public', definer);
  end loop;
end $$;
"""


def grants_sql(*, writer: str | None = None, reporter: str | None = None, scope: Sequence[str] = ()) -> str:
    """SQL that gives existing roles their rights. Running it again does no harm.

    With `scope`, the reporter sees only the scope of those names, and those below it.
    """
    names = scopes.named(scope)
    if names and (writer is not None or reporter is None):
        raise InvalidInputError("Only a reporter can be limited to a scope. Give the writer its rights apart.")
    if writer is None and reporter is None:
        raise InvalidInputError("Name a writer, a reporter or both.")
    if writer == reporter:
        raise InvalidInputError("The writer and the reporter must be two roles: the reporter may change nothing.")
    parts = ["-- Run this after `memdb migrate`, as the role that migrated or as a superuser.\nbegin;\n"]
    if writer is not None:
        title = "-- The writer can do all that the library does, and owns nothing.\n"
        parts.append(title + _rights(writer, _WRITE + _READ_REPORTS, _LATER_WRITES + _LATER_REPORTS, _MAINTAIN))
    if reporter is not None:
        title = "-- The reporter reads the views and searches. It changes nothing, and reads no table.\n"
        parts.append(title + _rights(reporter, _READ_REPORTS, _LATER_REPORTS))
        rows = _SHOW_SCOPE + (_HIDE_ROOT if names else "")
        parts.append(rows.format(role=Literal(reporter).as_string(), scope=Literal(list(names)).as_string()))
    return "\n".join([*parts, CLOSE_DEFINERS, "commit;\n"])


def _rights(role: str, now: str, later: list[str], last: str = "") -> str:
    if not role.strip() or not role.isprintable() or len(role.encode()) > _MAX_NAME_BYTES:
        raise InvalidInputError(f"A role's name has 1 to {_MAX_NAME_BYTES} bytes of printable text, unlike {role!r}.")
    if role.lower() == "public":
        raise InvalidInputError('"public" stands for every role. Name one role.')
    statements = "".join(
        f"  execute format('alter default privileges for role %s in schema {rights} to %I', migrator, grantee);\n"
        for rights in later
    )
    block = _LATER.format(role=Literal(role).as_string().strip(), statements=statements + last)
    tag = "$$"
    while tag in block:
        tag = f"$_{tag[1:]}"
    return now.format(role=Identifier(role).as_string()) + f"do {tag}{block}{tag};\n"


def missing_rights(connection: Connection) -> list[str]:
    """The objects on which the connection's role lacks one of the rights that a writer cannot do without."""
    rows = connection.rows("""
        with ours as (select oid, nspname from pg_catalog.pg_namespace where nspname in ('memdb', 'memdb_report'))
        select 1, 'schema ' || nspname from ours where not has_schema_privilege(oid, 'usage')
        union all
        select 2, nspname || '.' || relname from pg_catalog.pg_class c join ours on ours.oid = relnamespace
        where not case
          when relkind = 'S' then has_sequence_privilege(c.oid, 'usage')
          when relkind = 'v' or relname in ('alembic_version', 'compatibility', 'reader_scopes')
            then has_table_privilege(c.oid, 'select')
          when relkind = 'r' then (select bool_and(has_table_privilege(c.oid, privilege))
                                   from unnest('{select,insert,update,delete}'::text[]) privilege)
          else true end
        union all
        select 3, nspname || '.' || proname || '()' from pg_catalog.pg_proc p join ours on ours.oid = pronamespace
        where not has_function_privilege(p.oid, 'execute')
        order by 1, 2""")
    return [name for _, name in rows]


def open_definers(connection: Connection) -> list[str]:
    """Functions that run with their owner's rights, and that any role may call."""
    rows = connection.rows("""
        select nspname || '.' || proname || '()'
        from pg_catalog.pg_proc p join pg_catalog.pg_namespace n on n.oid = pronamespace
        where nspname in ('memdb', 'memdb_report') and prosecdef and has_function_privilege('public', p.oid, 'execute')
          and proname !~ '^rows_of_report_'
        order by 1""")
    return [name for (name,) in rows]


def roles_that_edit_limits(connection: Connection) -> list[str]:
    """Those besides the owner that were granted a right to change memdb.reader_scopes, quoted for SQL."""
    rows = connection.rows("""
        select distinct case when grantee = 0 then 'public' else grantee::regrole::text end
        from pg_catalog.pg_class c join pg_catalog.pg_attribute on attrelid = c.oid, aclexplode(relacl || attacl)
        where c.oid = 'memdb.reader_scopes'::regclass and grantee <> relowner
          and privilege_type in ('INSERT', 'UPDATE', 'DELETE', 'TRUNCATE') order by 1""")
    return [name for (name,) in rows]


def unknown_reporters(connection: Connection) -> list[str]:
    """Roles that were granted the views, but have no scope under their present name and id."""
    rows = connection.rows("""
        select quote_ident(rolname) from pg_catalog.pg_roles r
        where oid in (select grantee from pg_catalog.pg_namespace, aclexplode(nspacl) where nspname = 'memdb_report')
          and not has_table_privilege(oid, 'memdb.collections'::regclass, 'select')
          and not exists (select from memdb.reader_scopes where (role, role_id) = (rolname::text, r.oid)) order by 1""")
    return [name for (name,) in rows]


def limits_without_a_role(connection: Connection) -> list[str]:
    """The names in limits whose role was already renamed or dropped when memdb began to record roles' ids."""
    sql = """select distinct role from memdb.reader_scopes
             where role_id = 0 and role not in (select rolname from pg_catalog.pg_roles) order by 1"""
    return [name for (name,) in connection.rows(sql)]
