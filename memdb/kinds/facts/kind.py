"""How a fact maps to its entry and its row."""

import dataclasses
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from memdb.engine import values
from memdb.engine.kind import TEXT, Entry, Field, Kind
from memdb.errors import InvalidInputError
from memdb.formats.rows import MAX_LINE_CHARACTERS
from memdb.kinds.facts.hooks import FactHooks
from memdb.kinds.facts.identity import folded_entity, folded_topic, lineage, sameness, with_topic
from memdb.kinds.facts.recalled import RecalledFacts
from memdb.kinds.facts.tables import FactRow
from memdb.records import Fact
from memdb.settings import MAX_NESTING

# How far the clock that dated a fact may be ahead of this one.
_CLOCK_SKEW = timedelta(minutes=5)


class FactKind(Kind[Fact]):
    def __init__(self) -> None:
        super().__init__(
            "facts",
            since="0005",
            record=Fact,
            table=FactRow,
            searched=["text"],
            shown={"key": "key", "topic": "topic", "text": "text"},
            hooks=FactHooks(),
            recalled=RecalledFacts(),
        )
        del self.fields["sameness"], self.fields["lineage"]
        self.fields["text"] = Field("memdb.fact_text(e.text, k.topic)", TEXT, on_kind_row=True)
        self.fields["topic"] = Field("(case when k.topic is not null then k.lineage end)", TEXT, on_kind_row=True)
        self.fields["pinned"] = Field("k.pinned::text", TEXT, on_kind_row=True)
        # These decide which fact is current, which only adding settles.
        self.settable = [name for name in self.settable if name not in {"topic", "created_at", "replaced_at"}]

    def record_of(self, item: object) -> object:
        if isinstance(item, str):
            return Fact(text=item)
        if isinstance(item, Fact):
            if item.topic is not None:
                clean_topic(item.topic)
            if item.created_at and values.clean_time(item.created_at, "created_at") > datetime.now(UTC) + _CLOCK_SKEW:
                raise InvalidInputError(
                    f"A fact cannot start in the future, as this one would at {item.created_at}. Store it when it is "
                    'true, or store the plan, such as "Moves to Lisbon on 1 May".'
                )
        return item

    def restored(self, record: Fact) -> tuple[Entry, list[str]]:
        """Merging may have taken metadata and sources past their limits. In format 2, a vector is of the text alone."""
        entry = self.to_entry(record.model_copy(update={"metadata": {}, "sources": []}))
        metadata = values.clean_json(record.metadata, "metadata", MAX_LINE_CHARACTERS)
        columns = entry.columns | {"sources": values.clean_json(record.sources, "sources", MAX_LINE_CHARACTERS)}
        return dataclasses.replace(entry, metadata=metadata, columns=columns), [entry.text, record.text]

    def plain_filter(self, where: Any) -> Any:
        return _with_operands(where, {"topic": folded_topic, "pinned": _spelt_truth})

    def text_of(self, record: Fact) -> str:
        return with_topic(values.clean_text(record.text, "text"), record.topic)

    def columns_of(self, record: Fact) -> dict[str, Any]:
        if not record.text.strip():
            raise InvalidInputError("A fact's text cannot be blank.")
        if record.topic == "":
            clean_topic(record.topic)
        return {
            "topic": record.topic,
            "lineage": lineage(record),
            "sources": record.sources,
            "pinned": record.pinned,
            "entities": record.entities,
            "folded_entities": [folded_entity(name) for name in record.entities],
            "sameness": sameness(record.text),
            "settled": False,
        }

    def fields_of(self, columns: dict[str, Any]) -> dict[str, Any]:
        fields = {name: value for name, value in columns.items() if name in self._field_names}
        return fields | {"text": fields["text"].removeprefix(with_topic("", fields["topic"]))}


def clean_topic(topic: object) -> str:
    """The topic apart from case and spacing."""
    if not (folded := folded_topic(topic)):
        raise InvalidInputError("topic cannot be empty. For a fact with no topic, give None.")
    return folded


def _spelt_truth(value: object) -> str:
    """As PostgreSQL spells it, since a filter's fields are texts, numbers or times."""
    if not isinstance(value, bool):
        raise values.wrong_type("pinned", "True or False", value)
    return str(value).lower()


def _with_operands(where: Any, readers: Mapping[str, Callable[[object], str]]) -> Any:
    """The filter, with each value that it compares a field with passed through that field's reader."""

    def walk(part: Any, read: Callable[[object], str] | None, depth: int) -> Any:
        if part is None or depth > 2 * MAX_NESTING:
            return part
        if isinstance(part, Mapping):
            return {
                name: walk(value, read or readers.get(name), depth + 1)
                if name in readers or name in ("$and", "$or", "$not") or (read and name != "$exists")
                else value
                for name, value in part.items()
            }
        if isinstance(part, list | tuple | set | frozenset):
            return [walk(member, read, depth + 1) for member in part]
        return read(part) if read else part

    return walk(where, None, 0)
