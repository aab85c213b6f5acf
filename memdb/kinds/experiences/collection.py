"""Experiences, whose metric is stored as plain columns so that filters and reports can read it."""

from datetime import UTC, datetime
from typing import Any, TypeVar
from uuid import uuid4

from pydantic import BaseModel

from memdb.collection import Collection
from memdb.connections.twins import twin
from memdb.engine import values
from memdb.engine.kind import NUMBER, Field, Kind, named_problems
from memdb.errors import InvalidInputError
from memdb.kinds.experiences import reflection
from memdb.kinds.experiences.recalled import RecalledExperiences
from memdb.kinds.experiences.tables import ExperienceRow
from memdb.kinds.experiences.unread import ExperienceHooks
from memdb.records import Experience, Metric, Score, Trajectory

_COSTS = ("time_cost", "money_cost")
M = TypeVar("M", bound=BaseModel)


def _rechecked(model: type[M], part: M | None) -> M | None:
    """Pydantic checks neither an assignment nor a nested model, and what is stored must read back."""
    if part is None:
        return None
    with named_problems():
        return model.model_validate(part.model_dump(exclude_unset=True, warnings=False, serialize_as_any=True))


class _ExperienceKind(Kind[Experience]):
    def __init__(self) -> None:
        super().__init__(
            "experiences",
            since="0001",
            record=Experience,
            table=ExperienceRow,
            key="uuid",
            searched=["req"],
            prefix_indexed=["tag"],
            hooks=ExperienceHooks(),
            recalled=RecalledExperiences(),
            shown={"key": "uuid", "req": "req", "resp": "resp"},
        )
        del self.fields["score_reason"]
        for cost in _COSTS:
            # A cost that was never set is NULL in its column, and 0.0 in the record.
            self.fields[cost] = Field(
                f"(case when k.has_metric then coalesce(k.{cost}, 0) end)", NUMBER, on_kind_row=True
            )
        self.settable += ["score", *_COSTS]

    def key_of(self, record: Experience) -> object:
        # Without a key of its own, each experience that has no uuid would replace the one before.
        return str(record.uuid or uuid4())

    def time_of(self, record: Experience) -> datetime | None:
        if record.created_at is not None or record.timestamp is None:
            return record.created_at
        try:
            return datetime.fromtimestamp(record.timestamp, UTC)
        except (ValueError, OverflowError, OSError):
            raise InvalidInputError(f"timestamp {record.timestamp} is not a time in seconds since 1970.") from None

    def columns_of(self, record: Experience) -> dict[str, Any]:
        metric, traj = _rechecked(Metric, record.metric), _rechecked(Trajectory, record.traj)
        score = metric and metric.score
        return {
            "resp": record.resp,
            "tag": record.tag,
            "exp_type": record.exp_type.value,
            "entry_type": record.entry_type.value,
            "has_metric": metric is not None,
            **{cost: getattr(metric, cost) if metric and cost in metric.model_fields_set else None for cost in _COSTS},
            "score": score and score.val,
            "score_reason": score and score.reason,
            "traj": traj and dict(vars(traj)),
            "timestamp": record.timestamp,
        }

    def fields_of(self, columns: dict[str, Any]) -> dict[str, Any]:
        metric = {cost: value for cost in _COSTS if (value := columns.pop(cost)) is not None}
        score, reason = columns.pop("score"), columns.pop("score_reason")
        if score is not None:
            metric["score"] = {"val": score, "reason": reason or ""}
        columns["metric"] = metric if columns.pop("has_metric") or metric else None
        return columns

    def assign(self, fields: dict[str, Any], name: str, value: object) -> None:
        if name not in {"score", *_COSTS}:
            fields[name] = value
            return
        metric = Metric.model_validate(fields["metric"] or {})
        if name != "score":
            value = values.clean_float(value, name)
        elif isinstance(value, dict):
            value = Metric.model_validate({"score": value}).score
        elif not isinstance(value, Score | None):
            value = Score(val=values.clean_integer(value, name), reason=metric.score.reason if metric.score else "")
        fields["metric"] = metric.model_copy(update={name: value})


class Experiences(Collection[Experience]):
    """Requests and their answers, by uuid, found by request."""

    kind = _ExperienceKind()

    def reflect(self, llm: object | None = None, *, instructions: str | None = None) -> list[Experience]:
        """Have an LLM draw lessons from the experiences that it has not read. Returns those that it wrote or revised.

        `instructions` says what is worth learning in this application.
        """
        return reflection.reflect(self, llm, instructions=instructions).lessons

    areflect = twin(reflect)
