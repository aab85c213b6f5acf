"""Where today's schema is written out. Only migrations change a database; these files say what they add up to."""

from pathlib import Path

# A kind's folder comes last because it holds the kind's views, which need the reporting schema.
_PATTERNS = ("engine/sql/*.sql", "reports/sql/*.sql", "kinds/*/sql/*.sql")


def schema_files() -> list[Path]:
    """The SQL files, in an order in which they load."""
    package = Path(__file__).parents[1]
    return [file for pattern in _PATTERNS for file in sorted(package.glob(pattern))]
