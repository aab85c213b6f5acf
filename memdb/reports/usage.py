"""The report's lists of the records that feedback says most about."""

from dataclasses import dataclass

from memdb.connections.connection import Connection
from memdb.engine.catalog import Address

_LISTED = 10
_TEXT_CHARACTERS = 200
_ORDERS = {
    "most_useful": ("helped > failed", "utility desc, helped desc"),
    "most_harmful": ("failed > helped", "utility, failed desc"),
    "never_used": ("last_used_at is null", "created_at"),
}


@dataclass(frozen=True, slots=True)
class UsedRecord:
    collection: str
    key: str
    text: str
    helped: int
    failed: int
    utility: float


@dataclass(frozen=True)
class UsageSummary:
    """It covers the collections that have had feedback. In the others, every record would count as never used."""

    used: int
    unused: int
    most_useful: list[UsedRecord]
    most_harmful: list[UsedRecord]
    never_used: list[UsedRecord]


def read_usage(connection: Connection, condition: str, parameters: dict[str, object]) -> UsageSummary:
    """`condition` and `parameters` are those of a `Selection`."""
    lists = " union all ".join(
        f"""(select '{name}', row_number() over (order by {order}, scope, kind, collection, key) place,
               kind, collection, scope, key, text, helped, failed, utility
             from records where {test} order by place limit {_LISTED})"""
        for name, (test, order) in _ORDERS.items()
    )
    rows = connection.rows(
        f"""with records as materialized (
              select kind, collection, scope, key, left(text, {_TEXT_CHARACTERS}) as text, helped, failed, utility,
                last_used_at, created_at
              from memdb_report.usage where {condition} and (kind, collection, scope) in (
                select kind, collection, scope from memdb_report.usage where {condition} and last_used_at is not null))
            select listed.*, totals.*
            from (select count(last_used_at), count(*) - count(last_used_at) from records) totals
              left join ({lists}) listed on true order by place""",
        **parameters,
    )
    found: dict[str, list[UsedRecord]] = {name: [] for name in _ORDERS}
    for name, _, kind, collection, scope, *fields, _, _ in rows:
        if name is not None:
            found[name].append(UsedRecord(str(Address(kind, collection, tuple(scope))), *fields))
    used, unused = rows[0][-2:]
    return UsageSummary(used, unused, **found)
