"""The named pieces of SQL that a search's statement is made of."""

import re
from pathlib import Path
from typing import NamedTuple


class Stage(NamedTuple):
    """One SELECT, which the stages after it read under its name."""

    name: str
    sql: str

    @classmethod
    def read(cls, module_file: str, name: str) -> "Stage":
        """The stage in stages/NAME.sql beside a module."""
        text = (Path(module_file).with_name("stages") / f"{name}.sql").read_text("utf-8")
        return cls(name, re.sub(r"^ *--.*\n", "", text, flags=re.MULTILINE).strip())


BEST = Stage.read(__file__, "best")


class Output(NamedTuple):
    """Which rows a statement returns, and what it says beside their records."""

    # The last of these gives the rows, from those of `scored`.
    choosing: tuple[Stage, ...] = (BEST,)
    # SQL for JSON, over such a row `c`, its entry `e` and its kind's row `k`.
    about_hit: str = "null"
    # SQL for JSON, over the row of `given`.
    about_search: str = "null"
