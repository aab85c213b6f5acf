"""The statements that turn one schema into another.

Each statement is tried on a scratch database, and one that fails is tried again after the others. PostgreSQL thus
decides the order, and the result is known to run.
"""

import re

import psycopg
from psycopg.sql import Literal

from tools.revision.catalog import Schema, read_schema


def holds_data(name: str) -> bool:
    return name.startswith(("table ", "column "))


class Steps:
    """Brings the connection's database to `goal`. `written` has the author's own CREATE statements, which read best."""

    def __init__(
        self, connection: psycopg.Connection, goal: Schema, written: dict[str, str], *, may_lose_data: bool
    ) -> None:
        self.connection, self.goal, self.written, self.may_lose_data = connection, goal, written, may_lose_data
        self.start = self.now = read_schema(connection)
        self.statements: list[str] = []
        self.made: set[str] = set()
        self.cleared: set[str] = set()
        self.reasons: dict[str, str] = {}
        while self._drop_unwanted() + self._make_missing() or self._clear_the_way():
            self.now = read_schema(connection)

    def problems(self) -> list[str]:
        """What still differs, and why."""
        return [
            f"{name}: {self.reasons.get(name, 'this change is not one that the tool writes')}"
            for name, part in (self.now | self.goal).items()
            if self._differs(name) and not (part.parent and self._differs(part.parent))
        ]

    def _differs(self, name: str) -> bool:
        return self.now.get(name) != self.goal.get(name)

    def _run(self, name: str, statement: str) -> bool:
        try:
            with self.connection.transaction():
                self.connection.execute(statement, prepare=False)
        except psycopg.DatabaseError as error:
            self.reasons[name] = str(error.diag.message_primary)
            return False
        self.statements.append(statement)
        return True

    def _drop_unwanted(self) -> int:
        dropped = 0
        for name, part in reversed(self.now.items()):
            replaceable = name in self.goal and part.replace
            goes_with_parent = part.parent and part.parent not in self.goal
            if not self._differs(name) or name in self.made or replaceable or goes_with_parent:
                continue
            if holds_data(name) and not self.may_lose_data:
                self.reasons[name] = "dropping it loses data, and it may only have been renamed"
            else:
                dropped += self._run(name, part.drop)
        if dropped:
            self.now = read_schema(self.connection)
        return dropped

    def _make_missing(self) -> int:
        made = 0
        for name, part in self.goal.items():
            exists = name in self.now
            if not self._differs(name) or (exists and (name in self.made or not part.replace)):
                continue
            if part.parent and self._differs(part.parent) and part.parent not in self.made:
                continue
            if not exists and part.parent in self.start and re.fullmatch(r"(?!.* default ).* not null", part.create):
                self.reasons[name] = "it is NOT NULL with no default, so existing rows need a value"
                continue
            statement = part.replace if exists and part.replace else part.create
            if own := self.written.get(name.partition("(")[0].replace('"', "")):
                statement = re.sub(r"(?m)^create ", "create or replace ", own, count=1) if exists else own
            if self._run(name, statement):
                made += 1
                self.made.add(name)
                if name.startswith("table "):  # the author's statement has made its columns and constraints too
                    self.now = read_schema(self.connection)
        return made

    def _clear_the_way(self) -> bool:
        """Drop a part that cannot change in place, after what depends on it. The next round creates them again."""
        for name, part in self.now.items():
            if not self._differs(name) or name in self.made | self.cleared or holds_data(name):
                continue
            self.cleared.add(name)
            if not name.startswith(("function ", "view ", "type ", "constraint ", "index ")):
                continue
            with self.connection.transaction(force_rollback=True):
                self.connection.execute(f"{part.drop} cascade")
                left = read_schema(self.connection)
            gone = [each for each in reversed(self.now) if each not in left]
            if any(map(holds_data, gone)):
                continue
            pending = [each for each in gone if self.now[each].parent not in gone]
            while pending != (blocked := [each for each in pending if not self._run(each, self.now[each].drop)]):
                pending = blocked
            self.made -= set(gone)
            return True
        return False


def script(statements: list[str], problems: list[str]) -> str:
    """The statements as a file. Each problem is a first line that stops the migration."""
    stops = [f"do $stop$ begin raise exception using message = {Literal(p).as_string()}; end $stop$" for p in problems]
    text = "".join(f"\n{each};\n\n" if "\n" in each else f"{each};\n" for each in stops + statements)
    return "-- Written by `make revision`, which overwrites it.\n\n" + text.replace(";\n\n\n", ";\n\n").strip() + "\n"
