"""A condition as the user wrote it, the SQL that it becomes, and how such pieces are joined."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from memdb.engine import values

# PostgreSQL searches the metadata index once for each way to pick an option from every list. Past this, it is quicker
# to read more rows and test them.
MAX_INDEX_SEARCHES = 1_000


class Condition(NamedTuple):
    """One operator on one field."""

    name: str
    operator: str
    sign: str
    operand: Any

    @property
    def options(self) -> list[Any]:
        if not isinstance(self.operand, list | tuple | set | frozenset):
            raise values.wrong_type(f"{self.operator} on {self.name}", "a list", self.operand)
        return list(self.operand)

    @property
    def label(self) -> str:
        return f"The value for {self.name}"


@dataclass(frozen=True)
class Clause:
    sql: str
    # What must also be true, in forms that an index can answer. Each list in `contains` has JSON of which the
    # metadata contains at least one.
    contains: list[list[Any]] = field(default_factory=list)
    on_kind_index: list[str] = field(default_factory=list)
    # Whether `sql` itself names the keys or the hashes of the texts, which have an index.
    on_key: bool = False
    # A metadata path, and a condition on the `value` that memdb.numbers holds for it.
    bounds: list[tuple[list[str], str]] = field(default_factory=list)


def all_of(clauses: list[Clause]) -> Clause:
    contains, searches = [], 1
    for options in sorted((options for clause in clauses for options in clause.contains), key=len):
        searches *= max(1, len(options))
        if searches <= MAX_INDEX_SEARCHES:
            contains.append(options)
    return Clause(
        "(" + " and ".join(clause.sql for clause in clauses) + ")",
        contains,
        [condition for clause in clauses for condition in clause.on_kind_index],
        any(clause.on_key for clause in clauses),
        [bound for clause in clauses for bound in clause.bounds],
    )


def any_of(clauses: list[Clause]) -> Clause:
    indexed = all(clause.contains for clause in clauses)
    contains = [[option for clause in clauses for option in clause.contains[0]]] if indexed else []
    return Clause("(" + " or ".join(clause.sql for clause in clauses) + ")", contains)


def negated(clause: Clause) -> Clause:
    # SQL's NOT would also drop the rows for which the clause is unknown, such as those without the field.
    return Clause(f"(({clause.sql}) is not true)")


def presence(stored: str, condition: Condition) -> Clause:
    if not isinstance(condition.operand, bool):
        raise values.wrong_type(f"$exists on {condition.name}", "true or false", condition.operand)
    return Clause(f"{stored} is {'not ' if condition.operand else ''}null")
