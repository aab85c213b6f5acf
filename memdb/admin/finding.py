"""What `memdb doctor` reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """After a `warning`, results are still right for most users. After a `problem`, they may be wrong."""

    check: str
    status: Literal["ok", "warning", "problem"]
    message: str
    remedy: str | None = None
    # The remedy as statements to run, where it is that.
    sql: str | None = None

    @property
    def is_problem(self) -> bool:
        return self.status == "problem"
