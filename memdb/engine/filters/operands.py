"""How a filter's values reach the server: as members of one JSON array, `$1`."""

import re
from base64 import b64encode

from memdb.engine import values
from memdb.errors import InvalidInputError
from memdb.settings import MAX_TEXT_BYTES

# Room for the longest text or list, and as much again for the other conditions.
_MAX_CHARACTERS = 2 * MAX_TEXT_BYTES
# PostgreSQL's planner copies a parameter for each mention of it, and frees no copy until the statement ends.
_MAX_COPIED_CHARACTERS = 4 * 2**20
# Up to this many mentions, as in a filter with one long list, the copies cost less than writing the values in place.
_FEW_MENTIONS = 8
_MENTION = re.compile(r"\$1 (->>?) (\d+)")


class Operands:
    def __init__(self) -> None:
        self._spelt: list[str] = []
        self._characters = 0

    def sql(self, value: object, as_type: str = "jsonb") -> str:
        """SQL for a cleaned value. The subquery makes PostgreSQL extract it once, not for each row."""
        index = len(self._spelt)
        self._spelt.append(values.to_json(value))
        self._characters += len(self._spelt[index])
        self.check_room(0)
        return f"(select $1 -> {index})" if as_type == "jsonb" else f"(select ($1 ->> {index})::{as_type})"

    def check_room(self, characters: int) -> None:
        if self._characters + characters > _MAX_CHARACTERS:
            raise InvalidInputError(f"The values in where are larger than the limit of {_MAX_CHARACTERS >> 20} MiB.")

    def bind(self, *queries: str) -> tuple[str, list[str]]:
        """The JSON for `$1`, and the queries to run with it.

        The copies of `$1` grow as the square of a filter's size. So in a large filter each value is written where it is
        used, in base64, which has no character that means anything inside an SQL string.
        """
        mentions = max(query.count("$1") for query in queries)
        if mentions <= _FEW_MENTIONS or mentions * self._characters <= _MAX_COPIED_CHARACTERS:
            return f"[{','.join(self._spelt)}]", list(queries)

        def in_place(mention: re.Match[str]) -> str:
            encoded = b64encode(f"[{self._spelt[int(mention[2])]}]".encode()).decode()
            return f"convert_from(decode('{encoded}', 'base64'), 'UTF8')::jsonb {mention[1]} 0"

        return "[]", [_MENTION.sub(in_place, query) for query in queries]
