"""The day on which something was said, where it was said."""

from datetime import UTC, date, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError


def zone_of(name: str | None) -> tzinfo:
    """UTC for a zone that this machine does not know: a date a day off beats a lost run."""
    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return UTC


def local_date(moment: datetime, zone: str | None) -> date:
    try:
        return moment.astimezone(zone_of(zone)).date()
    except OverflowError:
        return moment.date()
