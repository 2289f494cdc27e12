"""When a schedule's runs fall, and which one is due. cronsim does the calendar's arithmetic."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, date, datetime, tzinfo
from functools import lru_cache
from itertools import islice, takewhile
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import tzlocal
from cronsim import CronSim, CronSimError

from ullage.domain.errors import SetupError
from ullage.domain.schedules import Schedule
from ullage.store.schedules import Due

# As for cron, a clock that goes back by less is waited for, and a larger step is a correction.
CORRECTION_S = 3 * 3600
# This many matching days cover months of every length and first weekday, or else span decades.
_DAYS_COUNTED = 1000
# Wherever clocks go back, one of these hours is the one that comes twice.
_REPEATED_HOURS = frozenset({23, 0, 1, 2, 3})


def zone_named(name: str) -> tzinfo:
    """The time zone of that name or, with no name, this machine's as it is now."""
    try:
        return ZoneInfo(name) if name else tzlocal.reload_localzone()
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise SetupError(
            "bad_time",
            f"The time zone {name or 'of this machine'} is not known. Set TZ to a name such as "
            "Europe/Paris, and save the task again.",
        ) from error


def times_after(schedule: Schedule, after_s: float) -> Iterator[float]:
    if schedule.at_s is not None:
        yield from [schedule.at_s] * (schedule.at_s > after_s)
        return
    for match in _matches(
        schedule.cron, datetime.fromtimestamp(after_s, zone_named(schedule.zone))
    ):
        # From within an hour that comes twice, cronsim may give a time in its first passing.
        if (at_s := match.timestamp()) > after_s:
            yield (after_s := at_s)


def due_at(schedule: Schedule, checked_at_s: float, now_s: float) -> Due:
    """Of all the times since the last check, only the latest gets a run."""
    if checked_at_s - now_s > CORRECTION_S:
        return Due(None, now_s)
    # The search widens from now, so that years of missed minutes need not be walked through.
    span_s, start_s = 60, now_s
    while start_s > checked_at_s:
        start_s = max(checked_at_s, now_s - span_s)
        if passed := list(takewhile(lambda at_s: at_s <= now_s, times_after(schedule, start_s))):
            return Due(passed[-1], now_s)
        span_s *= 4
    return Due(None, checked_at_s)


def most_runs_a_month(schedule: Schedule, now_s: float) -> int:
    """The most runs in any calendar month of this year and the next few."""
    if schedule.at_s is not None:
        return 1
    zone = zone_named(schedule.zone)
    minute, hour, *days = schedule.cron.split()
    now = datetime.fromtimestamp(now_s, UTC)
    whole = _matches(schedule.cron, now)
    days_by_month = _days_by_month(" ".join(days), now.year)
    # When the clocks go back, a fixed time runs once, and an interval runs in both hours.
    is_interval = "*" in (minute[0], hour[0])
    has_extra_hour = is_interval and not _REPEATED_HOURS.isdisjoint(whole.hours)
    return len(whole.minutes) * max(
        count * len(whole.hours) + (has_extra_hour and _clocks_go_back(month, zone))
        for month, count in days_by_month.items()
    )


def describe_schedule(schedule: Schedule) -> str:
    if schedule.at_s is not None:
        return f"Once, on {time_label(schedule.at_s)}"
    if words := schedule.words:
        return words[0].upper() + words[1:]
    try:
        return _matches(schedule.cron, datetime.fromtimestamp(0, UTC)).explain()
    except SetupError:
        return schedule.cron


def time_label(at_s: float) -> str:
    """Write a time on this machine's clock, with its year unless that is the present one."""
    at = datetime.fromtimestamp(at_s).astimezone()
    year = f" {at.year}" * (at.year != datetime.now().astimezone().year)
    return f"{at:%a} {at.day} {at:%b}{year}, {at:%H:%M}"


def _matches(line: str, after: datetime) -> CronSim:
    try:
        return CronSim(line, after)
    except CronSimError as error:
        raise SetupError(
            "bad_time",
            f"“{line}” is not a valid cron line: {str(error).lower()}. Its fields are the minute, "
            "hour, day of the month, month and day of the week, as in 0 9 * * 1-5.",
        ) from error


@lru_cache
def _days_by_month(day_fields: str, year: int) -> Counter[date]:
    """Count each month's matching days. It takes 40 ms, and the form asks at every key."""
    midnights = _matches(f"0 0 {day_fields}", datetime(year - 1, 12, 31, tzinfo=UTC))
    return Counter(day.date().replace(day=1) for day in islice(midnights, _DAYS_COUNTED))


def _clocks_go_back(month: date, zone: tzinfo) -> bool:
    first = datetime(month.year, month.month, 1, tzinfo=zone)
    following = first.replace(year=month.year + month.month // 12, month=month.month % 12 + 1)
    return following.timestamp() - first.timestamp() > (following - first).total_seconds()
