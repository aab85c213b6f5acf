"""Mongo-style `where` filters as SQL. The user's values and metadata paths never enter the SQL text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any
from uuid import UUID

from memdb.engine import values
from memdb.engine.kind import NUMBER, TEXT, TIME, Field, Kind
from memdb.engine.tables import INDEXED_PREFIX
from memdb.errors import InvalidInputError
from memdb.settings import MAX_NESTING, MAX_TEXT_BYTES

Where = Mapping[str, Any]

_COMPARISONS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
_OPERATORS = "$eq $ne $gt $gte $lt $lte $in $nin $contains $exists $and $or $not"
# Each condition is a subplan, and planning time grows faster than their number.
_MAX_CONDITIONS = 1_000


@dataclass(frozen=True)
class Filter:
    """A compiled filter. `every` and `among` are as type memdb.filter describes them."""

    arguments: str
    every: str
    among: str
    # A condition on entry `e` and kind's row `k`, for a statement that binds `:arguments`.
    condition: str


@dataclass(frozen=True)
class _Clause:
    sql: str
    # What must also be true, in forms that an index can answer. Each list in `contains` has JSON of which the
    # metadata contains at least one.
    contains: list[list[Any]] = field(default_factory=list)
    on_kind_index: list[str] = field(default_factory=list)
    on_key: bool = False
    # A metadata path, and a condition on the `value` that memdb.numbers holds for it.
    bounds: list[tuple[list[str], str]] = field(default_factory=list)


def metadata_path(name: str) -> list[str]:
    path = values.clean_text(name, "A metadata path").split(".")[1:]
    if "" in path or len(path) > MAX_NESTING:
        raise InvalidInputError(f"{name[:100]!r} must have 1 to {MAX_NESTING} names after metadata, none empty.")
    return path


def compile_filter(kind: Kind[Any], where: Where | None) -> Filter | None:
    """The filter, or None for one that lets everything through."""
    if where is None or (isinstance(where, Mapping) and not where):
        return None
    compiler = _Compiler(kind)
    clause = compiler.filter(where, 1)
    join = kind.join if compiler.reads_kind else ""
    entry = "lateral (select * from memdb.entries where (collection_id, id) = ($2, {}) offset 0) e"

    # OFFSET 0 makes the chosen index drive the query.
    if clause.contains and not clause.on_key:
        scoped = "jsonb_set('{{}}', array[{}::text], {})".format
        contained = " and ".join(
            f"{scoped('collection_id', 'metadata')} @> any (array("
            f"select {scoped('$2', 'option')} from jsonb_array_elements({compiler.argument(options)}) option))"
            for options in clause.contains
        )
        source = f"(select * from memdb.entries where {contained} offset 0) e {join}"
    elif clause.on_kind_index and not clause.on_key:
        indexed = " and ".join(clause.on_kind_index)
        source = f"(select * from {kind.table} k where collection_id = $2 and {indexed} offset 0) k"
        source += f", {entry.format('k.entry_id')}"
    elif clause.bounds and not clause.on_key:
        path = clause.bounds[0][0]
        hashed = "0"
        for step in path:
            hashed = f"memdb.path_hash({hashed}, {compiler.argument(step, TEXT)})"
        bounds = " and ".join(bound for other, bound in clause.bounds if other == path)
        source = f"(select * from memdb.numbers where collection_id = $2 and path = {hashed} and {bounds} offset 0) n"
        source += f", {entry.format('n.entry_id')} {join}"
    else:
        source = f"memdb.entries e {join}"
    return Filter(
        arguments=values.to_json(compiler.arguments),
        every=f"select e.* from {source} where e.collection_id = $2 and {clause.sql}",
        among=f"select e.* from unnest($3) c(id), {entry.format('c.id')} {join} where {clause.sql}",
        condition=clause.sql.replace("$1", ":arguments::jsonb"),
    )


def _all(clauses: list[_Clause]) -> _Clause:
    return _Clause(
        "(" + " and ".join(clause.sql for clause in clauses) + ")",
        [options for clause in clauses for options in clause.contains],
        [condition for clause in clauses for condition in clause.on_kind_index],
        any(clause.on_key for clause in clauses),
        [bound for clause in clauses for bound in clause.bounds],
    )


def _any(clauses: list[_Clause]) -> _Clause:
    indexed = all(clause.contains for clause in clauses)
    contains = [[option for clause in clauses for option in clause.contains[0]]] if indexed else []
    return _Clause("(" + " or ".join(clause.sql for clause in clauses) + ")", contains)


def _not(clause: _Clause) -> _Clause:
    # SQL's NOT would also drop the rows for which the clause is unknown, such as those without the field.
    return _Clause(f"(({clause.sql}) is not true)")


class _Compiler:
    def __init__(self, kind: Kind[Any]) -> None:
        self.kind = kind
        self.arguments: list[Any] = []
        self.reads_kind = False
        self.conditions = 0

    def argument(self, value: object, as_type: str = "jsonb") -> str:
        """SQL for a value. The subquery makes PostgreSQL extract it once, not for each row."""
        self.arguments.append(value)
        index = len(self.arguments) - 1
        return f"(select $1 -> {index})" if as_type == "jsonb" else f"(select ($1 ->> {index})::{as_type})"

    def filter(self, where: object, depth: int) -> _Clause:
        if not isinstance(where, Mapping) or not where:
            raise InvalidInputError('A filter must be a dict with at least one condition, such as {"key": "a"}.')
        _check_depth(depth)
        clauses = []
        for name, value in where.items():
            if name == "$not":
                clauses.append(_not(self.filter(value, depth + 1)))
            elif name in {"$and", "$or"}:
                if not isinstance(value, list | tuple) or not value:
                    raise InvalidInputError(f"{name} takes a list of at least one filter.")
                clauses.append((_all if name == "$and" else _any)([self.filter(part, depth + 1) for part in value]))
            elif name in self.kind.fields or (isinstance(name, str) and name.startswith("metadata.")):
                clauses.append(self.conditions_on(name, value, depth))
            else:
                known = ", ".join([*self.kind.fields, "metadata.PATH"])
                raise InvalidInputError(
                    f"Unknown field or operator {str(name)[:100]!r} in where. "
                    f"The fields of {self.kind.name} are: {known}. The operators are: {_OPERATORS}."
                )
        return _all(clauses)

    def conditions_on(self, name: str, value: object, depth: int) -> _Clause:
        _check_depth(depth)
        if not (isinstance(value, Mapping) and any(str(operator).startswith("$") for operator in value)):
            return self.condition(name, "$eq", value)
        return _all(
            [
                _not(self.conditions_on(name, operand, depth + 1))
                if operator == "$not"
                else self.condition(name, operator, operand)
                for operator, operand in value.items()
            ]
        )

    def condition(self, name: str, operator: str, operand: Any) -> _Clause:
        if operator in {"$ne", "$nin"}:
            return _not(self.condition(name, "$eq" if operator == "$ne" else "$in", operand))
        self.conditions += 1
        if self.conditions > _MAX_CONDITIONS:
            raise InvalidInputError(f"where has more than the limit of {_MAX_CONDITIONS:,} conditions. Use $in.")
        if operator not in {"$eq", "$in", "$contains", "$exists", *_COMPARISONS}:
            raise InvalidInputError(
                f"Unknown operator {str(operator)[:100]!r} on {name}. The operators are: {_OPERATORS}; "
                "$and and $or join whole filters."
            )
        if operator == "$exists" and not isinstance(operand, bool):
            raise values.wrong_type(f"$exists on {name}", "true or false", operand)
        if operator == "$in":
            if not isinstance(operand, list | tuple | set | frozenset):
                raise values.wrong_type(f"$in or $nin on {name}", "a list", operand)
            operand = list(operand)
        if name in self.kind.fields:
            return self.on_column(name, self.kind.fields[name], operator, operand)
        return self.on_metadata(name, operator, values.clean_json(operand, f"The value for {name}", MAX_TEXT_BYTES))

    def on_column(self, name: str, column: Field, operator: str, operand: Any) -> _Clause:
        self.reads_kind |= "k." in column.sql
        if operator == "$exists":
            return _Clause(f"{column.sql} is {'not ' if operand else ''}null")
        if operator == "$contains":
            raise InvalidInputError(f"$contains tests membership in a metadata list, and {name} is not one.")
        if operator in _COMPARISONS:
            bound = self.argument(_column_value(name, column, operand), column.type)
            collation = ' collate "C"' if column.type == TEXT else ""
            return _Clause(f"{column.sql} {_COMPARISONS[operator]} {bound}{collation}")

        options = operand if operator == "$in" else [operand]
        listed = self.argument([_column_value(name, column, option) for option in options if option is not None])
        each = f"from jsonb_array_elements_text({listed}) option"
        if column.sql == "e.key":
            return _Clause(f"e.key = any (array(select option {each}))", on_key=True)
        # Inside a test for truth, the list is hashed once instead of joined.
        sql = f"({column.sql} in (select option::{column.type} {each})) is true"
        if None in options:
            return _Clause(f"({sql} or {column.sql} is null)")
        prefixed = f"left({column.sql}, {INDEXED_PREFIX}) = any (array(select left(option, {INDEXED_PREFIX}) {each}))"
        return _Clause(sql, on_kind_index=[prefixed] if column.prefix_indexed else [])

    def value_at(self, path: list[str]) -> str:
        if len(path) <= 2:
            return "(" + " -> ".join(["e.metadata", *(self.argument(step, TEXT) for step in path)]) + ")"
        # Slower for each row, but one subplan however long the path is. Tens of thousands take minutes to plan.
        spelt = ".".join(["strict $", *map(values.to_json, path)])
        return f"jsonb_path_query_first(e.metadata, {self.argument(spelt, 'jsonpath')}, '{{}}', true)"

    def on_metadata(self, name: str, operator: str, operand: Any) -> _Clause:
        path = metadata_path(name)
        stored = self.value_at(path)
        if operator == "$exists":
            return _Clause(f"{stored} is {'not ' if operand else ''}null")
        if operator in _COMPARISONS:
            if isinstance(operand, str):
                ordered = (
                    f"""({stored} #>> '{{}}') collate "C" {_COMPARISONS[operator]} {self.argument(operand, TEXT)}"""
                )
                return _Clause(f"(jsonb_typeof({stored}) = 'string' and {ordered})")
            if isinstance(operand, bool) or not isinstance(operand, int | float):
                raise values.wrong_type(f"{operator} on {name}", "a number or a string", operand)
            ordered = f"{stored} {_COMPARISONS[operator]} {self.argument(operand)}"
            # The index holds rounded numbers, so its bound includes the end.
            bound = f"value {_COMPARISONS[operator][0]}= (select memdb.rounded({self.argument(operand, NUMBER)}))"
            return _Clause(f"({ordered} and jsonb_typeof({stored}) = 'number')", bounds=[(path, bound)])

        options = operand if operator == "$in" else [operand]
        scalars = not any(isinstance(option, list | dict) for option in options)
        if operator == "$eq":
            sql = f"{stored} = {self.argument(operand)}"
        elif operator == "$in":
            sql = f"({stored} in (select jsonb_array_elements({self.argument(options)}))) is true"
        else:
            members = f"jsonb_array_elements(case when jsonb_typeof({stored}) = 'array' then {stored} end)"
            sql = f"({self.argument(operand)} in (select {members})) is true"
            options = [options]
        for step in reversed(path):
            options = [{step: option} for option in options]
        # Every row that the index finds is checked against each option, so a long list is better served by a scan.
        return _Clause(sql, [options] if scalars and len(options) <= 100 else [])


def _check_depth(depth: int) -> None:
    if depth > MAX_NESTING:
        raise InvalidInputError(f"where is nested deeper than the limit of {MAX_NESTING} levels.")


def _column_value(name: str, column: Field, value: object) -> object:
    label = f"The value for {name}"
    if column.type == TIME:
        return values.clean_time(value, label).isoformat()
    if column.type == NUMBER:
        number = values.clean_float(value, label)
        return value if isinstance(value, int) else number
    if isinstance(value, Enum):
        value = value.value
    return values.clean_text(str(value) if isinstance(value, UUID) else value, label)
