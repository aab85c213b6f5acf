"""Mongo-style `where` filters as SQL. The user's values and metadata paths never enter the SQL text."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple
from uuid import UUID

from memdb.arguments import Where
from memdb.engine import values
from memdb.engine.kind import KEY, NUMBER, TEXT, TIME, Field, Kind
from memdb.engine.tables import INDEXED_PREFIX
from memdb.errors import InvalidInputError
from memdb.settings import MAX_NESTING, MAX_TEXT_BYTES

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


class _Test(NamedTuple):
    """One condition on one field."""

    name: str
    operator: str
    sign: str
    operand: Any

    @property
    def options(self) -> list[Any]:
        if not isinstance(self.operand, list | tuple | set | frozenset):
            raise values.wrong_type(f"$in or $nin on {self.name}", "a list", self.operand)
        return list(self.operand)

    def as_json(self, value: object) -> Any:
        return values.clean_json(value, f"The value for {self.name}", MAX_TEXT_BYTES)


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
            if name == _NOT:
                clauses.append(_not(self.filter(value, depth + 1)))
            elif name in _JOINS:
                if not isinstance(value, list | tuple) or not value:
                    raise InvalidInputError(f"{name} takes a list of at least one filter.")
                clauses.append(_JOINS[name]([self.filter(part, depth + 1) for part in value]))
            elif name in self.kind.fields or (isinstance(name, str) and name.startswith("metadata.")):
                clauses.append(self.conditions_on(name, value, depth))
            else:
                known = ", ".join([*self.kind.fields, "metadata.PATH"])
                raise InvalidInputError(
                    f"Unknown field or operator {str(name)[:100]!r} in where. "
                    f"The fields of {self.kind.name} are: {known}. The operators are: {_NAMES}."
                )
        return _all(clauses)

    def conditions_on(self, name: str, value: object, depth: int) -> _Clause:
        _check_depth(depth)
        if not (isinstance(value, Mapping) and any(str(operator).startswith("$") for operator in value)):
            return self.condition(name, "$eq", value)
        return _all(
            [
                _not(self.conditions_on(name, operand, depth + 1))
                if operator == _NOT
                else self.condition(name, operator, operand)
                for operator, operand in value.items()
            ]
        )

    def condition(self, name: str, spelling: str, operand: Any) -> _Clause:
        self.conditions += 1
        if self.conditions > _MAX_CONDITIONS:
            raise InvalidInputError(f"where has more than the limit of {_MAX_CONDITIONS:,} conditions. Use $in.")
        if (operator := _OPERATORS.get(spelling)) is None:
            raise InvalidInputError(
                f"Unknown operator {str(spelling)[:100]!r} on {name}. The operators are: {_NAMES}; "
                "$and and $or join whole filters."
            )
        test = _Test(name, spelling, operator.sign, operand)
        if (column := self.kind.fields.get(name)) is not None:
            self.reads_kind |= column.on_kind_row
            clause = operator.on_column(self, column, test)
        else:
            clause = operator.on_metadata(self, metadata_path(name), test)
        return _not(clause) if operator.negated else clause

    def column_exists(self, column: Field, test: _Test) -> _Clause:
        return _exists(column.sql, test)

    def column_has_member(self, column: Field, test: _Test) -> _Clause:
        raise InvalidInputError(f"{test.operator} tests membership in a metadata list, and {test.name} is not one.")

    def column_compares(self, column: Field, test: _Test) -> _Clause:
        bound = self.argument(_column_value(test.name, column, test.operand), column.type)
        return _Clause(f"{column.sql} {test.sign} {bound}" + (' collate "C"' if column.type == TEXT else ""))

    def column_equals(self, column: Field, test: _Test) -> _Clause:
        return self.column_among(column, test._replace(operand=[test.operand]))

    def column_among(self, column: Field, test: _Test) -> _Clause:
        options = test.options
        listed = self.argument([_column_value(test.name, column, option) for option in options if option is not None])
        each = f"from jsonb_array_elements_text({listed}) option"
        if column is KEY:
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

    def metadata_exists(self, path: list[str], test: _Test) -> _Clause:
        return _exists(self.value_at(path), test)

    def metadata_compares(self, path: list[str], test: _Test) -> _Clause:
        stored, operand = self.value_at(path), test.as_json(test.operand)
        if isinstance(operand, str):
            ordered = f"""({stored} #>> '{{}}') collate "C" {test.sign} {self.argument(operand, TEXT)}"""
            return _Clause(f"(jsonb_typeof({stored}) = 'string' and {ordered})")
        if isinstance(operand, bool) or not isinstance(operand, int | float):
            raise values.wrong_type(f"{test.operator} on {test.name}", "a number or a string", operand)
        ordered = f"{stored} {test.sign} {self.argument(operand)}"
        # The index holds rounded numbers, so its bound includes the end.
        bound = f"value {test.sign[0]}= (select memdb.rounded({self.argument(operand, NUMBER)}))"
        return _Clause(f"({ordered} and jsonb_typeof({stored}) = 'number')", bounds=[(path, bound)])

    def metadata_equals(self, path: list[str], test: _Test) -> _Clause:
        operand = test.as_json(test.operand)
        return _Clause(f"{self.value_at(path)} = {self.argument(operand)}", _contained(path, [operand]))

    def metadata_among(self, path: list[str], test: _Test) -> _Clause:
        options = test.as_json(test.options)
        sql = f"({self.value_at(path)} in (select jsonb_array_elements({self.argument(options)}))) is true"
        return _Clause(sql, _contained(path, options))

    def metadata_has_member(self, path: list[str], test: _Test) -> _Clause:
        stored, operand = self.value_at(path), test.as_json(test.operand)
        members = f"jsonb_array_elements(case when jsonb_typeof({stored}) = 'array' then {stored} end)"
        sql = f"({self.argument(operand)} in (select {members})) is true"
        return _Clause(sql, _contained(path, [operand], in_list=True))


class _Operator(NamedTuple):
    on_column: Callable[[_Compiler, Field, _Test], _Clause]
    on_metadata: Callable[[_Compiler, list[str], _Test], _Clause]
    sign: str = ""
    negated: bool = False


_OPERATORS = {
    "$eq": _Operator(_Compiler.column_equals, _Compiler.metadata_equals),
    "$ne": _Operator(_Compiler.column_equals, _Compiler.metadata_equals, negated=True),
    "$gt": _Operator(_Compiler.column_compares, _Compiler.metadata_compares, ">"),
    "$gte": _Operator(_Compiler.column_compares, _Compiler.metadata_compares, ">="),
    "$lt": _Operator(_Compiler.column_compares, _Compiler.metadata_compares, "<"),
    "$lte": _Operator(_Compiler.column_compares, _Compiler.metadata_compares, "<="),
    "$in": _Operator(_Compiler.column_among, _Compiler.metadata_among),
    "$nin": _Operator(_Compiler.column_among, _Compiler.metadata_among, negated=True),
    "$contains": _Operator(_Compiler.column_has_member, _Compiler.metadata_has_member),
    "$exists": _Operator(_Compiler.column_exists, _Compiler.metadata_exists),
}
_JOINS = {"$and": _all, "$or": _any}
_NOT = "$not"
_NAMES = " ".join([*_OPERATORS, *_JOINS, _NOT])


def _exists(stored: str, test: _Test) -> _Clause:
    if not isinstance(test.operand, bool):
        raise values.wrong_type(f"$exists on {test.name}", "true or false", test.operand)
    return _Clause(f"{stored} is {'not ' if test.operand else ''}null")


def _contained(path: list[str], options: list[Any], *, in_list: bool = False) -> list[list[Any]]:
    """`_Clause.contains`, for a path that holds one of the options."""
    # Every row that the index finds is checked against each option, so a long list is better served by a scan.
    if len(options) > 100 or any(isinstance(option, list | dict) for option in options):
        return []
    options = [[option] for option in options] if in_list else options
    for step in reversed(path):
        options = [{step: option} for option in options]
    return [options]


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
