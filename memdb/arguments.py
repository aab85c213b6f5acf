"""The types of the verbs' arguments."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal
from uuid import UUID

Mode = Literal["hybrid", "keyword", "vector", "exact"]
Keys = Iterable[str | UUID] | UUID
Where = Mapping[str, Any]
Order = Literal["key", "created_at", "-created_at", "updated_at", "-updated_at"]
OnConflict = Literal["replace", "skip"]
# Told the stage, such as "embedding", how much of it is done, and its size (0 if that is not known yet).
Progress = Callable[[str, int, int], None]


def no_progress(stage: str, done: int, total: int) -> None:
    """The `Progress` of a caller who gave none."""
