"""Time zones as people name them."""

from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from memdb.errors import InvalidInputError


def read_zone(zone: str | tzinfo | None) -> tzinfo:
    """The zone of a name or an offset. None is the machine's."""
    if isinstance(zone, tzinfo):
        return zone
    if zone is None:
        return _machines_zone()
    try:
        if zone.startswith(("+", "-")):
            return datetime.strptime(zone, "%z").tzinfo or UTC
        return UTC if zone.upper() == "UTC" else ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError, AttributeError, TypeError):
        raise InvalidInputError(f"{zone!r:.60} is not a time zone, such as UTC, Europe/Paris or +09:00.") from None


def _machines_zone() -> tzinfo:
    import tzlocal

    try:
        return tzlocal.get_localzone()
    except (ZoneInfoNotFoundError, ValueError):
        # TZ may hold a rule, such as JST-9, and not a name. Only the C library reads those.
        return datetime.now().astimezone().tzinfo or UTC
