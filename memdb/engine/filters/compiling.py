"""Reading a `where`, and choosing the index that drives its query."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from memdb.arguments import Where
from memdb.engine.filters import on_fields, on_metadata
from memdb.engine.filters.clauses import Clause, Condition, all_of, any_of, negated
from memdb.engine.filters.operands import Operands
from memdb.engine.filters.paths import is_metadata_path, metadata_path
from memdb.engine.kind import LIVE, TEXT, Field, Kind
from memdb.errors import InvalidInputError
from memdb.settings import MAX_NESTING

# Each condition is a subplan, and planning time grows faster than their number.
_MAX_CONDITIONS = 1_000
_ENTRY = "lateral (select * from memdb.entries where (collection_id, id) = ($2, {}) offset 0) e"


@dataclass(frozen=True)
class Filter:
    """A compiled filter. `every` and `among` are as type memdb.filter describes them."""

    arguments: str
    every: str
    among: str
    # A condition on entry `e` and kind's row `k`, for a statement that binds `:arguments`.
    condition: str
    # Whether `every` finds the entries through an index, and so does not read the whole collection.
    indexed: bool


class _Operator(NamedTuple):
    on_field: Callable[[Operands, Field, Condition], Clause]
    on_metadata: on_metadata.Test
    sign: str = ""
    negated: bool = False


_OPERATORS = {
    "$eq": _Operator(on_fields.equals, on_metadata.equals),
    "$ne": _Operator(on_fields.equals, on_metadata.equals, negated=True),
    "$gt": _Operator(on_fields.compares, on_metadata.compares, ">"),
    "$gte": _Operator(on_fields.compares, on_metadata.compares, ">="),
    "$lt": _Operator(on_fields.compares, on_metadata.compares, "<"),
    "$lte": _Operator(on_fields.compares, on_metadata.compares, "<="),
    "$in": _Operator(on_fields.among, on_metadata.among),
    "$nin": _Operator(on_fields.among, on_metadata.among, negated=True),
    "$contains": _Operator(on_fields.has_member, on_metadata.has_member),
    "$overlaps": _Operator(on_fields.has_member, on_metadata.overlaps),
    "$exists": _Operator(on_fields.exists, on_metadata.exists),
}
_JOINS = {"$and": all_of, "$or": any_of}
_NOT = "$not"
_NAMES = " ".join([*_OPERATORS, *_JOINS, _NOT])


def compile_filter(kind: Kind[Any], where: Where | None) -> Filter | None:
    """The filter, or None for one that lets everything through."""
    if where is None or (isinstance(where, Mapping) and not where):
        return None
    compiler = _Compiler(kind)
    return compiler.queries(compiler.filter(kind.plain_filter(where), 1, in_not=False))


class _Compiler:
    """In its methods, `in_not` says that the part is inside a `$not`."""

    def __init__(self, kind: Kind[Any]) -> None:
        self.kind = kind
        self.operands = Operands()
        self.reads_kind = False
        self.conditions = 0

    def queries(self, clause: Clause) -> Filter:
        join = self.kind.join if self.reads_kind else ""
        passes = f"({LIVE} and {clause.sql})"
        arguments, (every, among, condition) = self.operands.bind(
            f"select e.* from {self.source(clause, join)} where e.collection_id = $2 and {passes}",
            f"select e.* from unnest($3) c(id), {_ENTRY.format('c.id')} {join} where {passes}",
            passes,
        )
        indexed = bool(clause.contains or clause.on_kind_index or clause.bounds or clause.on_key)
        return Filter(arguments, every, among, condition.replace("$1", ":arguments::jsonb"), indexed)

    def source(self, clause: Clause, join: str) -> str:
        """The rows to test. OFFSET 0 makes the chosen index drive the query."""
        if clause.contains and not clause.on_key:
            scoped = "jsonb_set('{{}}', array[{}::text], {})".format
            contained = " and ".join(
                f"{scoped('collection_id', 'metadata')} @> any (array("
                f"select {scoped('$2', 'option')} from jsonb_array_elements({self.operands.sql(options)}) option))"
                for options in clause.contains
            )
            return f"(select * from memdb.entries where {contained} offset 0) e {join}"
        if clause.on_kind_index and not clause.on_key:
            indexed = " and ".join(clause.on_kind_index)
            rows = f"(select * from {self.kind.table} k where collection_id = $2 and {indexed} offset 0) k"
            return f"{rows}, {_ENTRY.format('k.entry_id')}"
        if clause.bounds and not clause.on_key:
            path = clause.bounds[0][0]
            hashed = "0"
            for step in path:
                hashed = f"memdb.path_hash({hashed}, {self.operands.sql(step, TEXT)})"
            bounds = " and ".join(bound for other, bound in clause.bounds if other == path)
            ids = f"select entry_id from memdb.numbers where collection_id = $2 and path = {hashed} and {bounds}"
            # As an array, the ids are looked up in their order, which reads each page of the index once.
            rows = f"select * from memdb.entries where collection_id = $2 and id = any (array({ids}))"
            return f"({rows} offset 0) e {join}"
        return f"memdb.entries e {join}"

    def filter(self, where: object, depth: int, in_not: bool) -> Clause:
        if not isinstance(where, Mapping) or not where:
            raise InvalidInputError('A filter must be a dict with at least one condition, such as {"key": "a"}.')
        _check_depth(depth)
        clauses = []
        for name, value in where.items():
            if name == _NOT:
                clauses.append(negated(self.filter(value, depth + 1, in_not=True)))
            elif name in _JOINS:
                if not isinstance(value, list | tuple) or not value:
                    raise InvalidInputError(f"{name} takes a list of at least one filter.")
                clauses.append(_JOINS[name]([self.filter(part, depth + 1, in_not) for part in value]))
            elif name in self.kind.fields or is_metadata_path(name):
                clauses.append(self.conditions_on(name, value, depth, in_not))
            else:
                known = ", ".join([*self.kind.fields, "metadata.PATH"])
                raise InvalidInputError(
                    f"Unknown field or operator {str(name)[:100]!r} in where. "
                    f"The fields of {self.kind.name} are: {known}. The operators are: {_NAMES}."
                )
        return all_of(clauses)

    def conditions_on(self, name: str, value: object, depth: int, in_not: bool) -> Clause:
        _check_depth(depth)
        if not (isinstance(value, Mapping) and any(str(operator).startswith("$") for operator in value)):
            return self.condition(name, "$eq", value, in_not)
        return all_of(
            [
                negated(self.conditions_on(name, operand, depth + 1, in_not=True))
                if operator == _NOT
                else self.condition(name, operator, operand, in_not)
                for operator, operand in value.items()
            ]
        )

    def condition(self, name: str, spelling: str, operand: Any, in_not: bool) -> Clause:
        self.count(1)
        if (operator := _OPERATORS.get(spelling)) is None:
            raise InvalidInputError(
                f"Unknown operator {str(spelling)[:100]!r} on {name}. The operators are: {_NAMES}; "
                "$and and $or join whole filters."
            )
        condition = Condition(name, spelling, operator.sign, operand)
        if (field := self.kind.fields.get(name)) is not None:
            self.reads_kind |= field.on_kind_row
            clause = operator.on_field(self.operands, field, condition)
        else:
            path = metadata_path(name)
            # Each position in a list is a subplan too.
            self.count(sum(map(on_metadata.is_position, path[1:])))
            # As in MongoDB, so that a record is never let through because a list hides what the filter excludes.
            into_lists = in_not or operator.negated or spelling == "$exists"
            apply = on_metadata.through_lists if into_lists else on_metadata.directly
            clause = apply(operator.on_metadata, self.operands, path, condition)
        return negated(clause) if operator.negated else clause

    def count(self, conditions: int) -> None:
        self.conditions += conditions
        if self.conditions > _MAX_CONDITIONS:
            raise InvalidInputError(f"where has more than the limit of {_MAX_CONDITIONS:,} conditions. Use $in.")


def _check_depth(depth: int) -> None:
    if depth > MAX_NESTING:
        raise InvalidInputError(f"where is nested deeper than the limit of {MAX_NESTING} levels.")
