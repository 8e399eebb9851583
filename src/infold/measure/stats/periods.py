"""A report's period: whole days in local time, today included."""

from datetime import date, datetime, timedelta

_DAY = 86_400


def since(days: int | None, now: float) -> float:
    """The local midnight at which the period began. With no days, the whole ledger."""
    if days is None or days * _DAY > now:
        return 0
    return datetime.combine(date.fromtimestamp(now) - timedelta(days - 1), datetime.min.time()).timestamp()


def period_name(days: int | None, now: float) -> str:
    start = since(days, now)
    if not start:
        return "the whole ledger"
    if days == 1:
        return f"today, {date.fromtimestamp(now)}"
    return f"the last {days:,} days, {date.fromtimestamp(start)} to {date.fromtimestamp(now)}"
