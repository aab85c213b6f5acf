"""Each operator on a path in the metadata, which may hold any JSON."""

import itertools
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from memdb.engine import values
from memdb.engine.filters.clauses import Clause, Condition, all_of, any_of, presence
from memdb.engine.filters.operands import Operands
from memdb.engine.kind import NUMBER, TEXT, TIME
from memdb.settings import MAX_TEXT_BYTES

# Every row that the index finds is checked against each option, so a longer list is better served by a scan.
_MAX_INDEXED_OPTIONS = 100
# Each option of an index search repeats the path.
_MAX_INDEXED_PATH_CHARACTERS = 1000
# The ISO 8601 times with a zone that a cast to timestamptz accepts. It knows the length of each month, because a cast
# that fails ends the statement, and PostgreSQL 15 cannot try one.
_ISO_TIME = (
    r"^(?!0000)(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    r"|(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)"
    r"[T ]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?(Z|[+-](0\d|1[0-5])(:?[0-5]\d)?)$"
).replace(r"\d", "[0-9]")


class Stored(NamedTuple):
    """SQL for a value in the metadata, and its path."""

    sql: str
    path: list[str]


Test = Callable[[Operands, Stored, Condition], Clause]


def directly(test: Test, operands: Operands, path: list[str], condition: Condition) -> Clause:
    """The test on the one value that the path leads to through dicts. A list is compared whole."""
    return test(operands, Stored(_value_at(operands, path), path), condition)


def through_lists(test: Test, operands: Operands, path: list[str], condition: Condition) -> Clause:
    """The test as MongoDB applies it: to each value that the path leads to through lists too, and to its members."""
    if test in (has_member, overlaps):
        # The values that a path collects from the members of a list count as a list.
        collected = through_lists(equals if test is has_member else among, operands, path, condition)
        no_value = Clause(f"{_value_at(operands, path)} is null")
        return any_of([directly(test, operands, path, condition), all_of([no_value, collected])])
    found = _values_at(operands, path)
    if test is exists:
        return presence(f"(select 1 from {found} limit 1)", condition)
    members = "jsonb_array_elements(jsonb_build_array(value) || value) list(member)"
    # OFFSET 0 keeps this a test of each row, instead of a join.
    passes = test(operands, Stored("member", path), condition).sql
    return Clause(f"exists (select from {found}, {members} where {passes} offset 0)")


def is_position(step: str) -> bool:
    """Whether a step of a path may be a position in a list."""
    return step.isascii() and step.isdigit() and len(step) < 8


def exists(operands: Operands, at: Stored, condition: Condition) -> Clause:
    return presence(at.sql, condition)


def compares(operands: Operands, at: Stored, condition: Condition) -> Clause:
    stored, operand, sign = at.sql, _cleaned(condition.operand, condition), condition.sign
    if isinstance(condition.operand, datetime):
        return Clause(f"{_instant(operands, stored)} {sign} {operands.sql(operand, TIME)}")
    if isinstance(operand, str):
        ordered = f"""({stored} #>> '{{}}') collate "C" {sign} {operands.sql(operand, TEXT)}"""
        return Clause(f"(jsonb_typeof({stored}) = 'string' and {ordered})")
    if isinstance(operand, bool) or not isinstance(operand, int | float):
        raise values.wrong_type(f"{condition.operator} on {condition.name}", "a time, a number or a string", operand)
    ordered = f"{stored} {sign} {operands.sql(operand)}"
    # The index holds rounded numbers, so its bound includes the end.
    bound = f"value {sign[0]}= (select memdb.rounded({operands.sql(operand, NUMBER)}))"
    return Clause(f"({ordered} and jsonb_typeof({stored}) = 'number')", bounds=[(at.path, bound)])


def equals(operands: Operands, at: Stored, condition: Condition) -> Clause:
    if isinstance(condition.operand, datetime):
        return compares(operands, at, condition._replace(sign="="))
    operand = _cleaned(condition.operand, condition)
    return Clause(f"{at.sql} = {operands.sql(operand)}", _contained(at.path, [operand]))


def among(operands: Operands, at: Stored, condition: Condition) -> Clause:
    sql, options = _is_an_option(operands, at.sql, condition)
    return Clause(sql, _contained(at.path, options))


def has_member(operands: Operands, at: Stored, condition: Condition) -> Clause:
    return overlaps(operands, at, condition._replace(operand=[condition.operand]))


def overlaps(operands: Operands, at: Stored, condition: Condition) -> Clause:
    stored = at.sql
    members = f"jsonb_array_elements(case when jsonb_typeof({stored}) = 'array' then {stored} end) list(member)"
    wanted, options = _is_an_option(operands, "member", condition)
    # OFFSET 0 keeps this a test of each row, instead of a join.
    return Clause(f"exists (select from {members} where {wanted} offset 0)", _contained(at.path, options, in_list=True))


def _cleaned(value: object, condition: Condition) -> Any:
    return values.clean_json(value, condition.label, MAX_TEXT_BYTES)


def _value_at(operands: Operands, path: list[str]) -> str:
    if len(path) <= 2:
        return "(" + " -> ".join(["e.metadata", *(operands.sql(step, TEXT) for step in path)]) + ")"
    # Slower for each row, but one subplan however long the path is. Tens of thousands take minutes to plan.
    return f"jsonb_path_query_first(e.metadata, {_json_path(operands, 'strict', path)}, '{{}}', true)"


def _values_at(operands: Operands, path: list[str]) -> str:
    """SQL for rows with each `value` that the path leads to. A lax JSON path goes on in each member of a list."""
    starts = [0, *(n for n, step in enumerate(path) if n and is_position(step))]
    rows = "(select e.metadata) found(value)"
    for start, end in itertools.pairwise([*starts, len(path)]):
        following = f"select jsonb_path_query(value, {_json_path(operands, 'lax', path[start:end])})"
        if start:
            rest = _json_path(operands, "lax", path[start + 1 : end])
            member = f"case when jsonb_typeof(value) = 'array' then value -> {int(path[start])} end"
            following += f" union all select jsonb_path_query({member}, {rest})"
        rows = f"(select step.value from {rows}, lateral ({following}) step(value)) found(value)"
    return rows


def _json_path(operands: Operands, mode: str, path: list[str]) -> str:
    return operands.sql(".".join([f"{mode} $", *map(values.to_json, path)]), "jsonpath")


def _instant(operands: Operands, stored: str) -> str:
    """SQL for the time that a JSON value spells, or NULL."""
    text = f"({stored} #>> '{{}}')"
    return f"(case when {text} ~ {operands.sql(_ISO_TIME, TEXT)} then {text}::timestamptz end)"


def _is_an_option(operands: Operands, stored: str, condition: Condition) -> tuple[str, list[Any] | None]:
    """The test, and the options as JSON. They are None if one is a time, which has many spellings."""
    given = condition.options
    plain: list[Any] = []
    times: list[Any] = []
    for option, cleaned in zip(given, _cleaned(given, condition), strict=True):
        (times if isinstance(option, datetime) else plain).append(cleaned)
    sql = f"({stored} in (select jsonb_array_elements({operands.sql(plain)}))) is true"
    if not times:
        return sql, plain
    instants = f"select jsonb_array_elements_text({operands.sql(times)})::timestamptz"
    return any_of([Clause(sql), Clause(f"({_instant(operands, stored)} in ({instants})) is true")]).sql, None


def _contained(path: list[str], options: list[Any] | None, *, in_list: bool = False) -> list[list[Any]]:
    """`Clause.contains`, for a path that holds one of the options."""
    if (
        options is None
        or len(options) > _MAX_INDEXED_OPTIONS
        or sum(map(len, path)) > _MAX_INDEXED_PATH_CHARACTERS
        or any(isinstance(option, list | dict) for option in options)
    ):
        return []
    options = [[option] for option in options] if in_list else options
    for step in reversed(path):
        options = [{step: option} for option in options]
    return [options]
