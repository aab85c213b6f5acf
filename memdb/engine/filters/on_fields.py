"""Each operator on a `Field`, which has one SQL type."""

from enum import Enum
from uuid import UUID

from memdb.engine import values
from memdb.engine.filters.clauses import Clause, Condition, presence
from memdb.engine.filters.operands import Operands
from memdb.engine.kind import KEY, NUMBER, TEXT, TIME, Field
from memdb.engine.tables import INDEXED_PREFIX
from memdb.errors import InvalidInputError


def exists(operands: Operands, field: Field, condition: Condition) -> Clause:
    return presence(field.sql, condition)


def has_member(operands: Operands, field: Field, condition: Condition) -> Clause:
    raise InvalidInputError(
        f"{condition.operator} tests membership in a metadata list, and {condition.name} is not one."
    )


def compares(operands: Operands, field: Field, condition: Condition) -> Clause:
    bound = operands.sql(_cleaned(condition.operand, field, condition.label), field.type)
    return Clause(f"{field.sql} {condition.sign} {bound}" + (' collate "C"' if field.type == TEXT else ""))


def equals(operands: Operands, field: Field, condition: Condition) -> Clause:
    return among(operands, field, condition._replace(operand=[condition.operand]))


def among(operands: Operands, field: Field, condition: Condition) -> Clause:
    options = condition.options
    operands.check_room(sum(len(option) for option in options if isinstance(option, str)))
    listed = operands.sql([_cleaned(option, field, condition.label) for option in options if option is not None])
    each = f"from jsonb_array_elements_text({listed}) option"
    if field is KEY:
        return Clause(f"e.key = any (array(select option {each}))", on_key=True)
    if field.sql == "e.text":
        hashed = f"e.text_hash = any (array(select memdb.text_hash(option) {each}))"
        return Clause(f"({hashed} and (e.text in (select option {each})) is true)", on_key=True)
    # Inside a test for truth, the list is hashed once instead of joined.
    sql = f"({field.sql} in (select option::{field.type} {each})) is true"
    if None in options:
        return Clause(f"({sql} or {field.sql} is null)")
    prefixed = f"left({field.sql}, {INDEXED_PREFIX}) = any (array(select left(option, {INDEXED_PREFIX}) {each}))"
    return Clause(sql, on_kind_index=[prefixed] if field.prefix_indexed else [])


def _cleaned(value: object, field: Field, label: str) -> object:
    if field.type == TIME:
        return values.clean_time(value, label).isoformat()
    if field.type == NUMBER:
        return values.clean_number(value, label)
    if isinstance(value, Enum):
        value = value.value
    return values.clean_text(str(value) if isinstance(value, UUID) else value, label)
