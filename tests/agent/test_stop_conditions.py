"""A conversation's own limit, and the check that keeps its turns going."""

import time

import pytest

from tests.agent.test_budgets import PRICE, Spendthrift, spend_earlier
from tests.fakes.provider import call, calls, reply
from tests.harness import set_config, text_of, until
from ullage.context.progress import CHECK_MOST_FAILURES, CHECK_SAME_FAILURES, CheckMonitor
from ullage.domain.errors import SetupError
from ullage.domain.events import Checked, Notice, Paused, StopConditions
from ullage.domain.live import ApprovalRequest, Checking
from ullage.domain.modes import Mode

DAY_S = 86_400


@pytest.fixture(autouse=True)
def _model(provider, home):
    provider.configure(home, context_window=200_000, price=PRICE)


async def test_the_limit_holds_over_turns_and_launches_until_it_is_raised(start, provider):
    model = Spendthrift(provider)
    chat = await start(max_cost=1.0)

    first = await chat.ask()
    requests = len(provider.requests)
    later = await start(chat.conversation.id)
    second = await later.ask()

    assert (first.outcome, second.outcome) == ("budget", "budget")
    assert second.last(Paused).setting == "--max-cost"
    assert len(provider.requests) == requests
    assert 0.8 < model.dollars <= 1.0
    await later.command("/limit 1.50")
    await later.ask()
    assert 1.2 < model.dollars <= 1.5


@pytest.mark.parametrize("limit", [{"max_cost": 1.5}, {"max_tokens": 40_000}])
async def test_sub_agents_share_the_limit(start, provider, limit):
    parts = (call("sub_agent", title=f"Part {n}", task="Work.") for n in range(3))
    provider.script(calls(*parts))
    Spendthrift(provider)
    chat = await start(**limit)

    assert (await chat.ask()).outcome == "budget"

    spend = (await chat.agent.usage_reports.report()).total
    share = spend.cost / 1.5 if "max_cost" in limit else spend.total / 40_000
    assert 0.7 < share <= 1


async def test_other_conversations_do_not_count_and_a_fork_starts_afresh(start, provider):
    Spendthrift(provider)
    chat = await start(max_cost=0.5)
    await chat.ask()
    provider.script("Room enough.", "Here too.")

    other = await start(max_cost=0.5)
    fork = await start(chat.conversation.id, fork=True)

    assert (await other.ask()).outcome == (await fork.ask()).outcome == "completed"
    assert fork.conversation.stop_conditions.max_cost == 0.5


async def test_a_rewind_takes_back_neither_the_limit_nor_the_check(start, provider):
    provider.script("One.", "Two.")
    chat = await start()
    await chat.ask()
    await chat.ask()
    assert "500,000 tokens" in await chat.command("/limit 500k tokens")
    await chat.command("/check make test")

    await chat.command("/rewind")

    wanted = StopConditions(max_tokens=500_000, check="make test")
    assert (await start(chat.conversation.id)).conversation.stop_conditions == wanted
    assert "no limit" in await chat.command("/limit off")
    assert "no check" in await chat.command("/check OFF")


@pytest.mark.parametrize("text", ["0", "-1", "nan", "inf", "five", "0 tokens", "1.5 tokens"])
async def test_a_limit_that_is_no_amount_is_refused(start, text):
    with pytest.raises(SetupError, match="dollars or tokens"):
        await (await start()).command(f"/limit {text}")


async def test_spend_from_a_clock_that_ran_ahead_expires(start, provider, home, monkeypatch):
    set_config(home, "budget", token_budget_per_user=50_000, token_budget_per_user_7d=500_000)
    chat = await start()
    spend_earlier(home, -3650 * DAY_S, 50_000)
    real_time = time.time

    async def used_after(days):
        monkeypatch.setattr(time, "time", lambda: real_time() + days * DAY_S)
        return [gauge.used for gauge in await chat.agent.usage_reports.gauges()]

    assert await used_after(0) == [50_000, 50_000]
    assert await used_after(2) == [50_000, 0]
    assert await used_after(8) == [0, 0]
    provider.script("Free again.")
    assert (await chat.ask()).outcome == "completed"


async def test_a_clock_that_was_set_back_for_a_while_frees_nothing(start, home, monkeypatch):
    set_config(home, "budget", token_budget_per_user_7d=500_000)
    reports = (await start()).agent.usage_reports
    spend_earlier(home, DAY_S, 1_000)
    real_time = time.time

    for days in (-900, 0, -400, 0):
        monkeypatch.setattr(time, "time", lambda days=days: real_time() + days * DAY_S)
        assert [gauge.used for gauge in await reports.gauges()] == [1_000]


@pytest.mark.parametrize("mode", [Mode.AUTO, Mode.FULL])
async def test_the_turn_goes_on_until_the_check_passes(start, provider, mode):
    provider.script("All done.", call("write_file", path="answer", content="42\n"), "Now it is.")
    chat = await start(check="grep -q 42 answer", mode=mode)

    seen = await chat.ask()

    assert seen.outcome == "completed"
    assert [checked.passed for checked in seen.all(Checked)] == [False, True]
    assert "answer: No such file" in text_of(provider.requests[1])


async def test_the_check_runs_in_the_sandbox_and_ask_mode_does_not_ask(start, provider, home):
    provider.respond_with(lambda _: "Done.")
    secret = home.data_dir / "outside"
    secret.write_text("kept")
    script = f"import pathlib; pathlib.Path({str(secret)[::-1]!r}[::-1]).write_text('lost')"
    chat = await start(check=f'python3 -c "{script}"; true', mode=Mode.ASK, attended=False)

    seen = await chat.ask()

    assert seen.last(Checked).passed
    assert (secret.read_text(), seen.all(ApprovalRequest)) == ("kept", [])


async def test_a_model_that_only_talks_is_stopped(start, provider):
    provider.respond_with(lambda _: "It should work.")

    seen = await (await start(check="false")).ask()

    assert (seen.outcome, seen.last(Paused).cause) == ("failed", "stuck")
    assert "stopped working on it" in seen.last(Paused).message
    assert len(provider.requests) == 3


async def test_work_that_changes_nothing_for_the_check_is_stopped(start, provider):
    for n in range(CHECK_SAME_FAILURES):
        provider.script(call("write_file", path=f"try{n}", content="x"), "Perhaps now.")

    seen = await (await start(check="echo failed in 0.$$ s; false")).ask()

    assert "same output" in seen.last(Paused).message
    assert len(seen.all(Checked)) == CHECK_SAME_FAILURES


def test_output_that_always_differs_does_not_go_on_for_ever():
    monitor = CheckMonitor()

    reasons = [
        monitor.after_failure(f"seed {n}", has_acted=True) for n in range(CHECK_MOST_FAILURES)
    ]

    assert [bool(reason) for reason in reasons] == [False] * (CHECK_MOST_FAILURES - 1) + [True]


async def test_the_limit_ends_a_turn_whose_check_still_fails(start, provider):
    provider.script(reply("Done.", usage=(2_000, 4_000)))

    seen = await (await start(check="false", max_cost=0.45)).ask()

    assert (seen.outcome, len(seen.all(Checked))) == ("budget", 1)


async def test_plan_mode_and_sub_agents_run_no_check(start, provider, project):
    provider.script("A plan.", call("sub_agent", title="Part", task="Look."), "Seen.", "Done.")
    chat = await start(check="echo ran >> log", mode=Mode.PLAN)
    planning = await chat.ask()
    assert "The check was not run" in planning.last(Notice).message
    chat.conversation.set_mode(Mode.AUTO)

    await chat.ask()

    assert (project / "log").read_text() == "ran\n"


async def test_stop_ends_a_check_and_a_message_during_one_is_heard(start, provider, project):
    provider.script("Done.", "Heard.")
    chat = await start(check="until test -e go; do sleep .05; done")
    await chat.conversation.submit("Go.")
    await chat.until_seen(Checking)
    await chat.conversation.submit("One more thing.")
    assert chat.conversation.queue.steering
    await chat.command("/check sleep 600")
    (project / "go").touch()
    await until(lambda: len(chat.seen.all(Checking)) == 2)

    await chat.stop()

    assert chat.seen.outcome == "cancelled"
    assert "One more thing." in text_of(provider.requests[-1])
