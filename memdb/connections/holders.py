"""Who holds locks, and who waits for whom. Lock errors and `doctor` both name sessions from here."""

from dataclasses import dataclass

from memdb.connections.connection import Connection, Row

# It reads none of memdb's tables, since those may be what is locked. Nor does it read a statement's text, which may
# hold a password. A lock on a table of memdb's shows that the session's transaction has used memdb.
_HOLDERS = """
with locks as materialized (select * from pg_catalog.pg_locks),
waits as materialized (
  select pid, pg_blocking_pids(pid) blockers from locks where not granted
  union all select pid, array[blocker] from unnest(:waiting::int[], :blocking::int[]) on_workers(pid, blocker))
select a.pid, a.usename::text, a.application_name, coalesce(host(a.client_addr), ''), coalesce(a.state, ''),
  extract(epoch from clock_timestamp() - a.xact_start)::float8,
  exists (select from locks l where l.pid = a.pid and granted and locktype in ('advisory', 'transactionid')),
  array(select w.pid from waits w where a.pid = any (w.blockers) order by 1),
  array(select distinct unnest(w.blockers) from waits w where w.pid = a.pid)
from pg_catalog.pg_stat_activity a
where a.pid <> pg_backend_pid() and a.datname = current_database() and (
  a.pid in (select pid from waits union all select unnest(blockers) from waits) or a.pid in (
    select l.pid from locks l join pg_catalog.pg_class c on c.oid = l.relation
    where l.database = a.datid and c.relnamespace = to_regnamespace('memdb')))
order by a.xact_start nulls last, a.pid"""


@dataclass(frozen=True)
class Holder:
    """A session that holds a lock on memdb's tables, waits for a lock, or keeps another session waiting."""

    pid: int
    role: str | None
    application: str
    address: str
    # These two are hidden from other roles, unless they have pg_read_all_stats.
    state: str
    open_seconds: float | None
    # Whether it has written, or taken a collection's lock.
    writes: bool
    blocks: list[int]
    waits_for: list[int]

    def __str__(self) -> str:
        facts = [
            self.role and f"role {self.role}",
            self.application and f"application {self.application!r}",
            self.address and f"from {self.address}",
            self.state,
            self.open_seconds is not None and f"open for {self.open_seconds:.0f} s",
        ]
        return f"process {self.pid} ({', '.join(fact for fact in facts if fact)})"


def lock_holders(connection: Connection) -> list[Holder]:
    """Every such session of this database but the connection's own, oldest transaction first."""
    waits = waits_on_workers(connection)
    rows = connection.rows(_HOLDERS, waiting=[pid for pid, _ in waits], blocking=[pid for _, pid in waits])
    return [Holder(*row) for row in rows]


def waits_on_workers(connection: Connection) -> list[Row]:
    """On Citus, each session whose statement waits for a lock on a worker, and the session that it waits for."""
    if not connection.rows("select 1 from pg_catalog.pg_extension where extname = 'citus'"):
        return []
    return connection.rows("""
        select citus_pid_for_gpid(waiting_global_pid), citus_pid_for_gpid(blocking_global_pid)
        from pg_catalog.citus_internal_global_blocked_processes()
        where waiting_pid <> citus_pid_for_gpid(waiting_global_pid)
          and citus_nodeid_for_gpid(waiting_global_pid) = citus_nodeid_for_gpid(citus_backend_gpid())""")


def blockers_of(pid: int, holders: list[Holder]) -> list[Holder]:
    """The sessions at the head of the queue that `pid` waits in. Those between only wait their turn."""
    waits = {holder.pid: holder.waits_for for holder in holders}
    ahead, unvisited = set[int](), [pid]
    while unvisited:
        found = set(waits.get(unvisited.pop(), ())) - ahead
        ahead |= found
        unvisited += found
    return [holder for holder in holders if holder.pid in ahead and not holder.waits_for]
