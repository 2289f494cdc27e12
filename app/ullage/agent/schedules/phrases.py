"""Reads a schedule as people write it: "every weekday at 9", a single time, or a cron line."""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta

from ullage.agent.schedules.times import time_label, times_after, zone_named
from ullage.domain.errors import SetupError
from ullage.domain.schedules import Schedule
from ullage.domain.text import one_line, shorten

_MAX_CHARS = 200
# A time that is written to the minute has passed by the end of that minute.
PAST_GRACE_S = 60
_LATEST_YEAR = 2200
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_GROUPS = {"day": "*", "daily": "*", "night": "*", "weekday": "1-5", "weekend": "0,6"}
_SHORTHANDS = {
    "hourly": "0 * * * *",
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_LIST = re.compile(r" ?, ?(?:and )?| and ")
_EXAMPLES = (
    "Write it like “every weekday at 9”, “every 2 hours”, “tomorrow at 18:30” or "
    "“2030-01-31 09:00”, or as a cron line."
)


def parse_schedule(text: str, now_s: float) -> Schedule:
    """Raise `SetupError` unless the text is a schedule that has a run to come."""
    text, zone = one_line(text), zone_named("")
    if len(text) > _MAX_CHARS:
        raise _refusal(text, "is too long for a time")
    words = text.lower().rstrip(".")
    name = getattr(zone, "key", None)
    name = "" if name in (None, "local") else str(name)
    if at := _single_time(words.removeprefix("once ").removeprefix("on "), now_s):
        if at.timestamp() <= now_s - PAST_GRACE_S:
            raise SetupError("bad_time", f"{time_label(at.timestamp())} has passed.")
        return Schedule(at_s=at.timestamp(), zone=name)
    if cron := _SHORTHANDS.get(words) or _interval(words) or _days_and_times(words):
        schedule = Schedule(cron=cron, zone=name, words="" if "@" in words else text)
    elif len(words.split()) == 5 and re.match(r"[*0-9]", words):
        schedule = Schedule(cron=words, zone=name)
    else:
        raise _refusal(text, "is not a time that Ullage can read")
    if next(times_after(schedule, now_s), None) is None:
        raise _refusal(text, "never comes")
    return schedule


def schedule_text(schedule: Schedule) -> str:
    """Write what `parse_schedule` reads as this schedule."""
    if schedule.at_s is None:
        return schedule.words or schedule.cron
    return f"{datetime.fromtimestamp(schedule.at_s, zone_named('')):%Y-%m-%d %H:%M}"


def _single_time(words: str, now_s: float) -> datetime | None:
    zone = zone_named("")
    now = datetime.fromtimestamp(now_s, zone)
    if wait := re.fullmatch(r"in ([0-9]{1,4}|an?) (second|minute|hour|day)s?", words):
        length = timedelta(**{f"{wait[2]}s": int(wait[1]) if wait[1].isdecimal() else 1})
        return datetime.fromtimestamp(now_s + length.total_seconds(), zone)
    if re.match(r"[0-9]{4}-?[0-9]{2}-?[0-9]{2}[ t]", words):
        with suppress(ValueError):
            padded = re.sub(r" (?=[0-9]:)", " 0", words.replace(" at ", " "))
            at = datetime.fromisoformat(padded.upper())
            if 1970 < at.year < _LATEST_YEAR:
                return at if at.tzinfo else at.replace(tzinfo=zone)
    day, _, hour = f" {words}".partition(" at ")
    if (clock := _clock(hour)) is None:
        return None
    week = [datetime.combine(now.date() + timedelta(n), clock, zone) for n in range(8)]
    if (day := day.strip()) in ("today", "tomorrow"):
        return week[day == "tomorrow"]
    # In the plural, as in "Mondays at 9", a day's name stands for every week.
    wanted = (at for at in week if not day or (at.weekday() == _weekday(day) and day[-2:] != "ys"))
    return next((at for at in wanted if at.timestamp() > now_s), None)


def _interval(words: str) -> str | None:
    if not (found := re.fullmatch(r"(?:every|each) (?:([0-9]{1,4}) )?(minute|hour)s?", words)):
        return None
    step, is_minutes = int(found[1] or 1), found[2] == "minute"
    if not step or (60 if is_minutes else 24) % step:
        whole = "an hour" if is_minutes else "a day"
        raise SetupError("bad_time", f"Choose a number of {found[2]}s that divides {whole} evenly.")
    return f"*/{step} * * * *" if is_minutes else f"0 */{step} * * *"


def _days_and_times(words: str) -> str | None:
    days, _, hours = re.sub(r"^(?:every|each|on) ", "", words).partition(" at ")
    clocks = list(map(_clock, _LIST.split(hours)))
    if not (known := [clock for clock in clocks if clock is not None]) or None in clocks:
        return None
    if len({clock.minute for clock in known}) > 1:
        raise SetupError("bad_time", "A task's times must all be at the same minute of the hour.")
    start = f"{known[0].minute} {','.join(str(clock.hour) for clock in known)}"
    monthly = r"month(?:ly)? on the (?:([0-9]{1,2})(?:st|nd|rd|th)?|last day)"
    if month := re.fullmatch(monthly, days):
        return f"{start} {month[1] or 'L'} * *"
    if group := _DAY_GROUPS.get(days.removesuffix("s")):
        return f"{start} * * {group}"
    named = [_weekday(day) for day in _LIST.split(re.sub(r"^week(?:ly)? on ", "", days))]
    numbers = [str(day + 1) for day in named if day is not None]
    return None if None in named else f"{start} * * {','.join(numbers)}"


def _weekday(word: str) -> int | None:
    stem = word.removesuffix("s")
    return next((n for n, day in enumerate(_DAYS) if len(stem) > 2 and day.startswith(stem)), None)


def _clock(words: str) -> time | None:
    words = {"noon": "12", "midnight": "0"}.get(words, words)
    found = re.fullmatch(r"([0-9]{1,2})(?:[:.]([0-5][0-9]))? ?(?:([ap])\.?m\.?)?", words)
    if not found or int(found[1]) not in (range(1, 13) if found[3] else range(24)):
        return None
    hour = int(found[1]) % 12 + 12 * (found[3] == "p") if found[3] else int(found[1])
    return time(hour, int(found[2] or 0))


def _refusal(text: str, fault: str) -> SetupError:
    return SetupError("bad_time", f"“{shorten(text, 60)}” {fault}. {_EXAMPLES}")
