"""Times and durations as people write them."""

import re
from datetime import datetime, timedelta, tzinfo

import click

from memdb.errors import InvalidInputError
from memdb.formats.zones import read_zone

# The fields of records that hold a time.
TIME_FIELDS = ("created_at", "expires_at", "timestamp")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw])")
_YEAR_FIRST = re.compile(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")
_BASIC_DATE = re.compile(r"(?:19|20)[0-9]{6}")
_SHORT_HOUR = re.compile(r"(?<=[T ])(?=\d:)")
_YEAR_LAST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d\d")
_NUMBER = re.compile(r"[-+]?[0-9_]*\.?[0-9]*(?:E[-+]?[0-9]+)?")
_WAY_OUT = "Write it as ISO 8601, such as 2026-01-31 or 2026-01-31T09:30:00Z."


def read_time(name: str, value: object, zone: tzinfo | None) -> datetime | None:
    """The time that a string spells. None for anything else, such as seconds since 1970, which the record reads."""
    if not isinstance(value, str):
        return None
    spelt = value.strip().upper()
    # 20260131 is a date in ISO 8601. The field `timestamp` counts seconds, so there it is a number.
    if _NUMBER.fullmatch(spelt) and (name == "timestamp" or not _BASIC_DATE.fullmatch(spelt)):
        return None
    problem = f"{name}: {value[:60]!r}"
    if _YEAR_LAST.match(spelt):
        raise InvalidInputError(f"{problem} is ambiguous: in this form the day or the month may come first. {_WAY_OUT}")
    spelt = _YEAR_FIRST.sub(
        lambda day: f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}", re.sub(" ?(?:UTC|GMT)$", "Z", spelt[:99])
    )
    try:
        moment = datetime.fromisoformat(_SHORT_HOUR.sub("0", spelt))
    except ValueError:
        raise InvalidInputError(f"{problem} is not a time that memdb reads. {_WAY_OUT}") from None
    if moment.tzinfo is not None:
        return moment
    if zone is None:
        raise InvalidInputError(f"{problem} has no time zone. Name it with --timezone, such as UTC or Europe/Paris.")
    moment = moment.replace(tzinfo=zone)
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise InvalidInputError(
            f"{problem} is ambiguous: the clocks of {zone} repeat or skip that time. Add its offset, such as +01:00."
        )
    return moment


def _zone(context: click.Context, parameter: click.Parameter, value: str | None) -> tzinfo | None:
    try:
        return None if value is None else read_zone(value)
    except InvalidInputError as error:
        raise click.BadParameter(str(error)) from None


def _duration(context: click.Context, parameter: click.Parameter, value: str | None) -> timedelta | None:
    if value is None:
        return None
    try:
        if (parts := _DURATION.fullmatch(value)) and (seconds := float(parts[1]) * _SECONDS[parts[2]]):
            return timedelta(seconds=seconds)
    except OverflowError:
        pass
    raise click.BadParameter(
        f"{value!r} is not a duration. Give a number above 0 and a unit: 90s, 15m, 12h, 30d or 2w."
    )


timezone_option = click.option(
    "--timezone", metavar="ZONE", callback=_zone, help="The zone of times that name none, such as UTC or Europe/Paris."
)
ttl_option = click.option(
    "--ttl", metavar="DURATION", callback=_duration, help="Forget the records after this long: 90s, 15m, 12h, 30d, 2w."
)
