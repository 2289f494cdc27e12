"""Reading a schedule, and working out its times."""

import time
from collections import Counter
from datetime import datetime
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage.agent.schedules.phrases import parse_schedule, schedule_text
from ullage.agent.schedules.times import due_at, most_runs_a_month, times_after
from ullage.domain.errors import SetupError
from ullage.domain.schedules import Schedule

BERLIN = ZoneInfo("Europe/Berlin")


def at(text, fold=0):
    return datetime.fromisoformat(text).replace(tzinfo=BERLIN, fold=fold).timestamp()


NOW_S = at("2030-01-02 10:00")  # A Wednesday.


def in_berlin(cron):
    return Schedule(cron=cron, zone="Europe/Berlin")


@pytest.fixture(autouse=True)
def _zone():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("text", "cron"),
    [
        ("every weekday at 9", "0 9 * * 1-5"),
        ("  Every  DAY at 6:30 PM.", "30 18 * * *"),
        ("daily at 12am", "0 0 * * *"),
        ("weekends at noon", "0 12 * * 0,6"),
        ("every day at 9 and 17", "0 9,17 * * *"),
        ("every Mon, Wed and Sunday at 07:15", "15 7 * * 1,3,7"),
        ("Tuesdays at 9", "0 9 * * 2"),
        ("every thurs at 9", "0 9 * * 4"),
        ("every month on the 1st at 8", "0 8 1 * *"),
        ("every month on the last day at 8", "0 8 L * *"),
        ("every hour", "0 */1 * * *"),
        ("every 15 minutes", "*/15 * * * *"),
        ("@daily", "0 0 * * *"),
        ("0 9 * * MON-FRI", "0 9 * * mon-fri"),
    ],
)
def test_a_repeating_time_is_read(text, cron):
    schedule = parse_schedule(text, NOW_S)

    assert (schedule.cron, schedule.zone) == (cron, "Europe/Berlin")
    assert parse_schedule(schedule_text(schedule), NOW_S).cron == cron


@pytest.mark.parametrize(
    ("text", "local"),
    [
        ("2030-03-01T09:00", "2030-03-01 09:00"),
        ("once on 2030-03-01 at 09:00", "2030-03-01 09:00"),
        ("2030-03-01 9:00", "2030-03-01 09:00"),
        ("2030-03-01 at 9:30", "2030-03-01 09:30"),
        ("2030-07-01T09:00:00Z", "2030-07-01 11:00"),
        ("2030-03-01T09:00-05:00", "2030-03-01 15:00"),
        ("tomorrow at 9", "2030-01-03 09:00"),
        ("once at 9", "2030-01-03 09:00"),
        ("at 5pm", "2030-01-02 17:00"),
        ("on wednesday at 9", "2030-01-09 09:00"),
        ("in 90 minutes", "2030-01-02 11:30"),
    ],
)
def test_a_single_time_is_read(text, local):
    assert list(times_after(parse_schedule(text, NOW_S), NOW_S)) == [at(local)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a time"),
        ("soon", "not a time"),
        ("every day", "not a time"),
        ("every day at 25", "not a time"),
        ("* * * * * *", "not a time"),
        ("2030-02-30T09:00", "not a time"),
        ("9999-12-31T23:59", "not a time"),
        ("61 * * * *", "bad minute"),
        ("0 0 30 2 *", "bad day-of-month"),
        ("every month on the 32nd at 9", "bad day-of-month"),
        ("0 0 */20 * 1#2", "never comes"),
        ("every 7 hours", "divides a day"),
        ("every day at 9 and 9:30", "same minute"),
        ("today at 9", "has passed"),
        pytest.param("1," * 10**5, "too long", id="long"),
    ],
)
def test_a_bad_time_says_what_is_wrong(text, cause):
    with pytest.raises(SetupError, match=cause):
        parse_schedule(text, NOW_S)


WORDS = "every at on in and day mon hours 0 9 60 2030-01-31 * */0 1-5 L 5#9 , : ² ٣ -1 pm"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=6).map(" ".join) | st.text())
def test_any_text_is_a_schedule_with_a_run_to_come_or_is_refused(text):
    try:
        schedule = parse_schedule(text, NOW_S)
    except SetupError:
        return
    assert next(times_after(schedule, NOW_S - 60)) > NOW_S - 60


def test_a_fixed_time_runs_once_when_the_clocks_change():
    nightly = in_berlin("30 2 * * *")

    assert next(times_after(nightly, at("2030-03-31 00:00"))) == at("2030-03-31 03:00")
    autumn = [at("2030-10-27 02:30"), at("2030-10-28 02:30")]
    assert list(islice(times_after(nightly, at("2030-10-27 00:00")), 2)) == autumn
    assert next(times_after(nightly, at("2030-10-27 02:10", fold=1))) == autumn[1]


def test_a_task_keeps_its_zone_in_a_process_that_has_another(monkeypatch):
    schedule = parse_schedule("every day at 9", NOW_S)
    monkeypatch.setenv("TZ", "Asia/Tokyo")

    assert next(times_after(schedule, NOW_S)) == at("2030-01-03 09:00")


def test_seventy_years_of_missed_minutes_are_one_run():
    now_s = at("2100-01-01 12:00:30")

    assert due_at(in_berlin("* * * * *"), NOW_S, now_s) == (now_s - 30, now_s)


@pytest.mark.parametrize(
    "cron",
    ["0 9 * * 1-5", "30 2 * * *", "0 * * * *", "*/20 9-17 * * 6", "0 0 13 * 5", "0 0 29 2 *"],
)
def test_the_month_ceiling_is_the_most_that_any_month_has(cron):
    end_s = at("2033-01-01")
    times = takewhile(lambda at_s: at_s < end_s, times_after(in_berlin(cron), NOW_S))
    by_month = Counter(f"{datetime.fromtimestamp(at_s, BERLIN):%Y-%m}" for at_s in times)

    assert most_runs_a_month(in_berlin(cron), NOW_S) == max(by_month.values())
