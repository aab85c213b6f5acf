"""Sending a statement about one collection to the Citus worker that holds it. The server's part is in admin/citus."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from memdb.connections import failures
from memdb.connections.bounds import Bounds
from memdb.connections.connection import AHEAD, PARAMETER, Row, Statement, numbered, run_joined
from memdb.connections.probing import USER_SETS_LOCK_TIMEOUT

# Runs a statement as it is.
Run = Callable[[str, dict[str, Any]], list[Row]]

# SQL for null or, in a distributed database, for the lock_timeout that the user has set, if any.
ROUTING = f"""(select case when {USER_SETS_LOCK_TIMEOUT} then current_setting('lock_timeout') else '' end
  from pg_catalog.pg_proc p join pg_catalog.pg_namespace n on n.oid = pronamespace
  where (nspname, proname) = ('memdb', 'run_statement'))"""

_CAST = re.compile(rf"{PARAMETER.pattern}::(\w+(?:\[\])?)")
# Citus would write these as the session's DateStyle and extra_float_digits say, which can round or change them.
_STYLED = {"timestamptz", "float8", "real", "timestamptz[]", "float8[]", "real[]"}
_MOST_REMEMBERED = 512
_LONGEST_REMEMBERED = 65_536
_OWN_ANCHOR = "memdb.anchors where collection_id = :shard_key::bigint"
# It deletes nothing. Citus would take a SELECT for a read: it would leave the worker out of a commit in two phases,
# and would let the shard move meanwhile. It comes apart, because Citus writes the values into a statement that
# modifies, and a worker logs one that fails. With a condition that the planner knows to be false, such as IS NULL, it
# would reach no worker.
_AS_A_WRITE = f"delete from {_OWN_ANCHOR} and language <> language"
# It inserts nothing, but makes Citus commit in two phases. If only one worker is written to, that would otherwise
# commit before the coordinator does, which may then fail to commit the caller's own tables.
_IN_TWO_PHASES = "insert into memdb.anchors select 0, '', 0 from generate_series(1, 0)"
# With half of the workers down, one read in a million meets only those.
_KEYS_TRIED = 20
_SHARDS = """select id, pg_catalog.get_shard_id_for_distribution_column('memdb.anchors', id)
  from unnest(:ids::bigint[]) id"""


class _Carrier(NamedTuple):
    """The statement that takes another to a worker."""

    sql: str
    writes: bool
    # The parameters that it takes as text.
    spelled: tuple[str, ...]


class Router:
    """One lasts as long as its driver's connection."""

    def __init__(self, users_lock_timeout: str, bounds: Bounds) -> None:
        self._lock_timeout = users_lock_timeout or str(bounds.backstop_milliseconds)
        # For each statement, the one that carries it to a worker, or None if it runs on the coordinator.
        self._carriers: dict[str, _Carrier | None] = {}
        self._spare_key = 0

    def rows(self, run: Run, sql: str, parameters: dict[str, Any], *, borrowed: bool = False) -> list[Row]:
        if early := {name: query for name, _, query in AHEAD.findall(sql)}:
            [answers] = run(f"select {', '.join(f'({query})' for query in early.values())}", parameters)
            sql, parameters = AHEAD.sub(r"(:\1::\2)", sql), parameters | dict(zip(early, answers, strict=True))
        if "collection" not in parameters:
            return run(sql, parameters)
        statement, names = (numbered if len(sql) <= _LONGEST_REMEMBERED else numbered.__wrapped__)(sql)
        if sql in self._carriers:
            carrier = self._carriers[sql]
        else:
            carrier = _carrier(run, sql, statement.decode(), names)
            if len(self._carriers) >= _MOST_REMEMBERED:
                self._carriers.clear()
            if len(sql) <= _LONGEST_REMEMBERED:
                self._carriers[sql] = carrier
        if carrier is None:
            return run(sql, parameters)
        if borrowed and carrier.writes:
            run(_IN_TWO_PHASES, {})
        carried = parameters | {"statement": statement.decode(), "lock_timeout": self._lock_timeout}
        carried |= {name: _spelled(parameters[name]) for name in carrier.spelled}
        if parameters["collection"] is None:
            return self._on_any_worker(run, carrier.sql, carried)
        if carrier.writes:
            run(_AS_A_WRITE, {"shard_key": parameters["collection"]})
        return run(carrier.sql, carried | {"shard_key": parameters["collection"]})

    def _on_any_worker(self, run: Run, carrier: str, parameters: dict[str, Any]) -> list[Row]:
        """A collection that does not exist has no rows in any shard, so any worker that is up will do."""
        lost: list[BaseException] = []
        while len(lost) < _KEYS_TRIED:
            try:
                return run(carrier, parameters | {"shard_key": self._spare_key})
            except failures.DRIVER_ERRORS as error:
                if failures.is_lost_worker(error):
                    lost.append(error)
                    self._spare_key -= 1
                elif lost:  # the first failure ended the transaction
                    break
                else:
                    raise
        raise lost[0]


def _carrier(run: Run, sql: str, statement: str, names: tuple[str, ...]) -> _Carrier | None:
    described = run("select * from memdb.describe_statement(:statement::text)", {"statement": statement})
    if not described:
        return None
    [(types, writes)] = described
    casts = dict(reversed(_CAST.findall(sql)))
    spelled = tuple(name for name in names if casts[name] in _STYLED)
    arguments = ", ".join(f":{name}::{'text' if name in spelled else casts[name]}::text" for name in names)
    columns = ", ".join(f"c{n} {type_}" for n, type_ in enumerate(types or ["int"]))
    # The condition always holds. It tells Citus the worker.
    carrying = f"""
        select * from memdb.run_statement(:shard_key::bigint, :statement::text, array[{arguments}]::text[],
                                          {bool(types)}, :lock_timeout::text) result({columns})
        where (select count(*) from {_OWN_ANCHOR}) >= 0"""
    return _Carrier(carrying, writes, spelled)


def _spelled(value: object) -> str | None:
    """A time, a number or an array of either, as text that PostgreSQL reads exactly under any setting."""
    if isinstance(value, np.ndarray):
        value = value.astype(np.float32).ravel().tolist()
    if isinstance(value, list):
        return f"{{{to_json(value).decode()[1:-1]}}}"
    return None if value is None else value.isoformat() if isinstance(value, datetime) else str(value)


def run_by_shard(run: Callable[..., list[Row]], statements: Sequence[Statement]) -> list[list[Row]]:
    """`Connection.rows_of_each` by way of `rows`, with one statement for each shard."""
    ids = [None if AHEAD.search(sql) else parameters.get("collection") for sql, parameters in statements]
    if len(ids) < 2 or None in ids:
        return [run(sql, **parameters) for sql, parameters in statements]
    shards: dict[int | None, int] = dict(run(_SHARDS, ids=ids))
    places = defaultdict(list)
    for n, id_ in enumerate(ids):
        places[shards[id_]].append(n)
    answers: dict[int, list[Row]] = {}
    for some in places.values():
        there = partial(run, collection=ids[some[0]])
        answers.update(zip(some, run_joined(there, [statements[n] for n in some]), strict=True))
    return [answers[n] for n in range(len(ids))]
