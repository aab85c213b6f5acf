"""Each operator on a path in the metadata, which may hold any JSON."""

from datetime import datetime
from typing import Any

from memdb.engine import values
from memdb.engine.filters.clauses import Clause, Condition, any_of, presence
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


def exists(operands: Operands, path: list[str], condition: Condition) -> Clause:
    return presence(_value_at(operands, path), condition)


def compares(operands: Operands, path: list[str], condition: Condition) -> Clause:
    stored, operand, sign = _value_at(operands, path), _cleaned(condition.operand, condition), condition.sign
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
    return Clause(f"({ordered} and jsonb_typeof({stored}) = 'number')", bounds=[(path, bound)])


def equals(operands: Operands, path: list[str], condition: Condition) -> Clause:
    if isinstance(condition.operand, datetime):
        return compares(operands, path, condition._replace(sign="="))
    operand = _cleaned(condition.operand, condition)
    return Clause(f"{_value_at(operands, path)} = {operands.sql(operand)}", _contained(path, [operand]))


def among(operands: Operands, path: list[str], condition: Condition) -> Clause:
    sql, options = _is_an_option(operands, _value_at(operands, path), condition)
    return Clause(sql, _contained(path, options))


def has_member(operands: Operands, path: list[str], condition: Condition) -> Clause:
    return overlaps(operands, path, condition._replace(operand=[condition.operand]))


def overlaps(operands: Operands, path: list[str], condition: Condition) -> Clause:
    stored = _value_at(operands, path)
    members = f"jsonb_array_elements(case when jsonb_typeof({stored}) = 'array' then {stored} end) list(member)"
    wanted, options = _is_an_option(operands, "member", condition)
    # OFFSET 0 keeps this a test of each row, instead of a join.
    return Clause(f"exists (select from {members} where {wanted} offset 0)", _contained(path, options, in_list=True))


def _cleaned(value: object, condition: Condition) -> Any:
    return values.clean_json(value, condition.label, MAX_TEXT_BYTES)


def _value_at(operands: Operands, path: list[str]) -> str:
    if len(path) <= 2:
        return "(" + " -> ".join(["e.metadata", *(operands.sql(step, TEXT) for step in path)]) + ")"
    # Slower for each row, but one subplan however long the path is. Tens of thousands take minutes to plan.
    spelt = ".".join(["strict $", *map(values.to_json, path)])
    return f"jsonb_path_query_first(e.metadata, {operands.sql(spelt, 'jsonpath')}, '{{}}', true)"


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
