"""Where today's schema is written out. Only migrations change a database; these files say what they add up to."""

import re
from collections.abc import Iterator
from pathlib import Path

# A kind's folder holds its views, which need the reporting schema. Learning puts triggers on the kinds' tables.
_PATTERNS = ("engine/sql/*.sql", "reports/sql/*.sql", "kinds/*/sql/*.sql", "learning/sql/*.sql")
# The semicolons that end statements, and everything in which a semicolon ends nothing.
_TOKEN = re.compile(
    r"""--[^\n]* | /\*.*?\*/ | '[^']*' | "[^"]*" | (\$\w*\$).*?\1 | \bbegin\s+atomic\b.*?\nend\b | ;""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)


def schema_files() -> list[Path]:
    """The SQL files, in an order in which they load."""
    package = Path(__file__).parents[1]
    return [file for pattern in _PATTERNS for file in sorted(package.glob(pattern))]


def statements(sql: str) -> Iterator[str]:
    """Each statement without its semicolon, after the comments that stand above it."""
    start = 0
    for token in _TOKEN.finditer(sql):
        if token[0] == ";":
            yield sql[start : token.start()].strip()
            start = token.end()
    if _COMMENT.sub("", sql[start:]).strip():
        yield sql[start:].strip()
