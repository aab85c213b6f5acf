"""What is due, and the order in which scopes take turns at it."""

from collections import defaultdict, deque
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from memdb.connections.connection import Connection
from memdb.engine.catalog import COLLECTIONS_BELOW, Address, Scope
from memdb.learning import tables  # noqa: F401 (it declares the tables that this reads)

# In a scope of up to this many collections, each one's marks are looked up. In a larger one all marks are read instead,
# so that idle collections cost nothing.
_FEW_COLLECTIONS = 50
# So many of the latest visits show which scopes have had a turn, even if the work that they had then is finished.
_LATEST_VISITS = 200
_LONGEST_BACKOFF_SECONDS = 300
_BACKED_OFF = f"""failed_at + least(2 ^ least(failures, 20), {_LONGEST_BACKOFF_SECONDS}) * interval '1 second'
    > statement_timestamp()"""

# The names of a scope, and perhaps a collection's id after them.
_Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Job:
    """A session with unread turns, a collection's unread experiences, or a batch of those that has failed."""

    collection: int
    session: str
    address: Address = field(compare=False)
    failures: int = field(compare=False)
    strikes: int = field(compare=False)
    # When its first and its last mark were made, in seconds.
    oldest: float = field(compare=False)
    newest: float = field(compare=False)

    @property
    def path(self) -> _Path:
        return (*self.address.scope, self.collection)


@dataclass(frozen=True)
class Due:
    # Those that have failed come last, and otherwise the earliest come first.
    jobs: list[Job]
    # When each scope and collection last had a turn.
    visits: dict[_Path, float]

    def turns(self, closed: Container[Job]) -> Iterator[Job]:
        """Each job again and again, until it is in `closed`.

        At each level of scopes, those below take turns, so a tenant with many users gets no more than one with few.
        """
        return self._turns(self.jobs, 1, closed)

    def _turns(self, jobs: list[Job], depth: int, closed: Container[Job]) -> Iterator[Job]:
        if jobs and len(jobs[0].path) < depth:
            # A collection's sessions are read one after another, so that its facts change in the order of events.
            for job in jobs:
                while job not in closed:
                    yield job
            return
        below: defaultdict[_Path, list[Job]] = defaultdict(list)
        for job in jobs:
            below[job.path[:depth]].append(job)
        longest_waiting = sorted(below, key=lambda path: self.visits.get(path, 0))
        waiting = deque(self._turns(below[path], depth + 1, closed) for path in longest_waiting)
        while waiting:
            if following := next(turns := waiting.popleft(), None):
                yield following
                waiting.append(turns)


def read_due(connection: Connection, scope: Scope, *, backoff: bool = False, set_aside: bool = False) -> Due:
    """The jobs in a scope and below that nobody has leased. `backoff` leaves out those that have just failed."""
    [(few,)] = connection.rows(
        f"select memdb.few_collections_in(:scope::text[], {_FEW_COLLECTIONS})", scope=list(scope)
    )
    rows = connection.rows(
        f"""select collection_id, session, coalesce(failures, 0), coalesce(strikes, 0),
              extract(epoch from oldest)::float8, extract(epoch from newest)::float8
            from (select collection_id, session, min(marked_at) oldest, max(marked_at) newest, min(dated_at) dated
                  from memdb.unlearned where {"true" if few is None else "collection_id = any (:few::bigint[])"}
                  group by 1, 2) marked
            left join memdb.learning_leases using (collection_id, session)
            where (leased_until > statement_timestamp()) is not true and ({_BACKED_OFF} and {backoff}) is not true
              and ({set_aside} or not memdb.is_set_aside(strikes))
            order by 3, dated, 1, 2""",
        few=few,
    )
    if not rows:
        return Due([], {})
    due = list({row[0] for row in rows})
    columns = "collection_id, extract(epoch from visited_at)::float8 from memdb.learning_visits"
    visited = connection.rows(f"select {columns} where collection_id = any (:due::bigint[])", due=due)
    visited += connection.rows(f"select {columns} order by visited_at desc limit {_LATEST_VISITS}")
    addresses = _addresses(connection, scope, [*due, *(id_ for id_, _ in visited)])
    visits: dict[_Path, float] = {}
    for id_, at in sorted((row for row in visited if row[0] in addresses), key=lambda row: row[1]):
        path = (*addresses[id_].scope, id_)
        visits |= {path[:depth]: at for depth in range(1, len(path) + 1)}
    return Due([Job(id_, session, addresses[id_], *rest) for id_, session, *rest in rows if id_ in addresses], visits)


def _addresses(connection: Connection, scope: Scope, ids: list[int]) -> dict[int, Address]:
    rows = connection.rows(
        """select wanted, kind_name, name, scope from unnest(:ids::bigint[]) wanted,
             lateral (select * from memdb.collections where id = wanted offset 0) c""",
        ids=ids,
    )
    found = {id_: Address(kind, name, tuple(names)) for id_, kind, name, names in rows}
    return {id_: address for id_, address in found.items() if address.scope[: len(scope)] == scope}


def forgive(connection: Connection, scope: Scope) -> None:
    """Make the sessions that have failed, or were set aside, due again."""
    connection.rows(
        f"""update memdb.learning_leases set failures = 0, strikes = 0, failed_at = null, error = null
            where collection_id = any ({COLLECTIONS_BELOW}) and failures > 0""",
        scope=list(scope),
    )
