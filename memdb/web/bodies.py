"""The parts that the bodies of requests and replies share."""

from datetime import timedelta
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, SerializeAsAny

import memdb
from memdb.settings import MAX_SCOPE_DEPTH

MOST_ITEMS = 1000
# Longer than anyone keeps data, and short enough for a timedelta and a timestamp.
_MOST_SECONDS = 1000 * 365 * 86_400

Names = Annotated[list[str], Field(max_length=MAX_SCOPE_DEPTH, description="The names of a scope below the token's.")]
Label = Annotated[str, Field(description="KIND or KIND/NAME, such as facts, messages/support or knowledge.")]
Name = Annotated[str, Field(description="The collection's name within its kind.")]
Keys = Annotated[list[str], Field(max_length=MOST_ITEMS)]
Where = Annotated[dict[str, Any] | None, Field(description='A filter, such as {"metadata.year": {"$gt": 2020}}.')]
Seconds = Annotated[float, Field(gt=0, le=_MOST_SECONDS)]
Stored = SerializeAsAny[
    memdb.Message | memdb.Fact | memdb.Experience | memdb.Skill | memdb.Passage | memdb.Text | memdb.Node
]


class Body(BaseModel):
    # A misspelt field is refused: ignoring "scopes" would use the token's whole scope.
    model_config = ConfigDict(extra="forbid")


class InScope(Body):
    scope: Names = []


class InCollection(InScope):
    collection: Label


class Paged(Body):
    limit: int = Field(100, ge=1, le=MOST_ITEMS)
    after: str | None = Field(None, description="From the page before. The other fields must be as they were.")


def duration(seconds: float | None) -> timedelta | None:
    return None if seconds is None else timedelta(seconds=seconds)
