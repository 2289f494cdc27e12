"""Limits on spend, judged by what the server was asked for and what it billed."""

import asyncio
import sqlite3
import time
from contextlib import closing

import pytest

from tests.agent.scripts import printing, searching
from tests.fakes.provider import Usage as Reported
from tests.fakes.provider import call, error, reply
from tests.harness import is_summary, set_config, text_of, until
from ullage.domain.errors import UllageError
from ullage.domain.events import Failure, Notice, Paused, TurnEnd, Usage
from ullage.domain.live import Queued
from ullage.domain.messages import ToolResult, UserMessage
from ullage.domain.modes import Mode

PRICE = {"input": 20.0, "cached_input": 2.0, "output": 100.0}


class Spendthrift:
    """A model that never stops, and bills all the output that it is allowed."""

    def __init__(self, provider):
        self.tokens = self.dollars = 0
        provider.respond_with(self.respond)

    def respond(self, request):
        output = min(request.output_limit or 10**6, 2_000)
        self.tokens += request.tokens + output
        self.dollars += (request.tokens * PRICE["input"] + output * PRICE["output"]) / 1e6
        step = reply("So far.") if is_summary(request) else printing(400)
        return step.but(usage=(request.tokens, output))


@pytest.fixture
def begin(start, provider, home):
    async def begin(window=200_000, price=PRICE, **budget):
        provider.configure(home, context_window=window, **({"price": price} if price else {}))
        set_config(home, "budget", **budget)
        return await start(mode=Mode.FULL)

    return begin


def spend_earlier(home, ago_s, tokens):
    row = (time.time() - ago_s, "gone", 1, "/p", "m", "reply", tokens, 0, 0, 0, 0, False, None, 0)
    with closing(sqlite3.connect(home.database)) as connection, connection:
        connection.execute(f"INSERT INTO spend VALUES ({'?, ' * len(row)}0)", row)


def warnings(seen, kind):
    return [notice.message for notice in seen.all(Notice) if notice.kind == kind]


@pytest.mark.parametrize("period", ["", "_per_user", "_per_user_7d"])
@pytest.mark.parametrize(("unit", "limit"), [("token", 50_000), ("cost", 3.0)])
async def test_an_endless_loop_stops_within_its_cap(begin, provider, period, unit, limit):
    model, setting = Spendthrift(provider), f"{unit}_budget{period}"

    seen = await (await begin(**{setting: limit})).ask()

    assert limit * 0.8 <= (model.tokens if unit == "token" else model.dollars) <= limit
    assert (seen.outcome, seen.last(Paused).setting) == ("budget", setting)
    assert [message[:6] for message in warnings(seen, "budget")] == ["Work w", "Paused"]


async def test_summaries_count_against_the_cap(begin, provider):
    model = Spendthrift(provider)
    chat = await begin(8_000, cost_budget=8.0)
    set_config(chat.agent.home, "context", folding=False)
    await chat.agent.reload_config()

    seen = await chat.ask()

    assert any(map(is_summary, provider.requests))
    assert seen.outcome == "budget"
    assert 7 < model.dollars <= 8


async def test_two_agents_spending_at_once_share_one_cap(begin, start, provider):
    model = Spendthrift(provider)
    chats = [await begin(cost_budget_per_user=4.0), await start(mode=Mode.FULL)]

    turns = await asyncio.gather(*(chat.ask() for chat in chats))

    assert [seen.outcome for seen in turns] == ["budget", "budget"]
    assert 3.5 < model.dollars <= 4
    assert sum(m.startswith("Work will") for seen in turns for m in warnings(seen, "budget")) == 1


async def test_a_pause_outlives_a_restart_and_resumes_where_it_was(begin, start, provider, home):
    Spendthrift(provider)
    chat = await begin(cost_budget_per_user=1.0)
    await chat.ask("The task.")
    await chat.agent.close()
    sent = len(provider.requests)

    again = await start(chat.conversation.id, mode=Mode.FULL)
    await again.conversation.retry()
    await again.conversation.wait()
    assert (again.seen.outcome, len(provider.requests)) == ("budget", sent)
    assert 0 < again.seen.last(Paused).frees_at_s - time.time() <= 25 * 3600

    provider.respond_with(lambda _: "Done.")
    set_config(home, "budget", cost_budget_per_user=2.0)
    await again.conversation.retry()
    await until(lambda: again.seen.outcome == "completed")

    last, before = provider.requests[-1].messages, provider.requests[-2].messages
    assert last[: len(before)] == before
    assert [message["role"] for message in last[len(before) :]] == ["assistant", "tool"]


async def test_a_reply_that_the_budget_cut_short_pauses(begin, provider):
    provider.respond_with(lambda r: reply("Half", length=True, usage=(r.tokens, r.output_limit)))

    seen = await (await begin(token_budget=5_000)).ask()

    assert sum(usage.counts.total for usage in seen.all(Usage)) <= 5_000
    assert seen.outcome == "budget"


async def test_a_reply_that_the_models_own_cap_cut_short_is_not_put_down_to_a_budget(
    begin, provider
):
    provider.routes["/v1/models"] = {"data": [{"id": "fake", "max_output_tokens": 1_000}]}
    provider.script(reply("Half", length=True))

    seen = await (await begin(token_budget=20_000)).ask()

    assert [request.output_limit for request in provider.requests] == [1_000]
    assert "limit on output" in seen.last(Notice).message


async def test_output_in_a_call_that_broke_off_counts(begin, provider):
    provider.script(
        call("write_file", path="a", content="some words " * 3_000).but(chunk_chars=4_000).broken()
    )

    seen = await (await begin(token_budget=8_000)).ask()

    assert seen.last(Usage).counts.output == pytest.approx(8_250, rel=0.25)
    assert (seen.outcome, len(provider.requests)) == ("budget", 1)


async def test_a_wait_for_anothers_reservation_is_shown_and_ends_with_a_raise(
    begin, start, provider, home
):
    provider.script(reply("Slow.").stalled(), "Quick.")
    first = await begin(token_budget_per_user=20_000)
    await first.conversation.submit("One.")
    await until(provider.stalling.is_set)
    second = await start()
    await second.conversation.submit("Two.")
    await second.until_seen(Queued)

    set_config(home, "budget", token_budget_per_user=90_000)
    await second.agent.reload_config()

    assert (await second.until_seen(TurnEnd)).outcome == "completed"


async def test_a_budget_written_by_hand_holds_from_the_next_turn(begin, provider, home):
    provider.script("Yes.")
    chat = await begin()
    await chat.ask()

    set_config(home, "budget", token_budget_per_user=1_000)

    assert (await chat.ask()).outcome == "budget"


async def test_cached_input_is_free_of_a_token_budget(begin, provider):
    def respond(request):
        step = searching() if len(provider.requests) < 20 else reply("Done.")
        return step.but(usage=Reported(request.tokens, 10, cached=request.tokens - 40))

    provider.respond_with(respond)
    chat = await begin(token_budget=5_000)

    assert (await chat.ask()).outcome == "completed"
    assert [gauge.used for gauge in chat.conversation.gauges] == [20 * 50]


async def test_the_week_rolls_and_a_clock_set_back_frees_nothing(begin, provider, home):
    chat = await begin(token_budget_per_user_7d=100_000)
    day_s = 86_400
    for ago_s, tokens in [(8 * day_s, 70_000), (5 * day_s, 60_000), (-day_s, 39_900)]:
        spend_earlier(home, ago_s, tokens)

    seen = await chat.ask()

    assert [gauge.used for gauge in await chat.agent.usage_reports.gauges()] == [99_900]
    assert 0 <= seen.last(Paused).frees_at_s - time.time() - 2 * day_s + 60 <= 1_000
    assert provider.requests == []


async def test_under_a_dollar_limit_a_model_with_no_price_asks_first(begin, provider):
    provider.script("Hello.")
    chat = await begin(price=None, cost_budget=1.0)

    seen = await chat.ask()
    assert (seen.last(Paused).cause, provider.requests) == ("no_price", [])

    chat.conversation.allow_unpriced()
    assert (await chat.ask()).outcome == "completed"


async def test_a_manual_summary_is_refused_at_the_limit(begin, provider, home):
    provider.script("One.", "Two.")
    chat = await begin(token_budget_per_user=50_000)
    await chat.ask()
    await chat.ask()
    spend_earlier(home, 0, 50_000)

    with pytest.raises(UllageError, match="daily token budget"):
        await chat.command("/compact")


async def test_a_refused_request_frees_its_reservation(begin, provider):
    provider.script(*[error(500, "Down.", {"retry-after": "0"})] * 4, "Up.")
    chat = await begin(token_budget_per_user=40_000)

    seen = await chat.ask()

    assert [gauge.used for gauge in await chat.agent.usage_reports.gauges()] == [
        seen.last(Usage).counts.total
    ]


async def test_the_days_cost_is_pointed_out_once_and_stops_nothing(begin, provider):
    provider.respond_with(lambda _: reply("Dear.", usage=(100_000, 20_000)))
    chat = await begin()

    told = [len(warnings(await chat.ask(), "spend")) for _ in range(5)]

    assert told == [0, 0, 1, 0, 0]
    assert chat.seen.outcome == "completed"


async def test_a_filling_context_is_pointed_out_once(begin, provider, home):
    provider.script(*(reply("Yes.", usage=(tokens, 1)) for tokens in (79_000, 81_000, 82_000)))
    set_config(home, "context", speculation=False)
    chat = await begin(100_000)

    assert [len(warnings(await chat.ask(), "context")) for _ in range(3)] == [0, 1, 0]


async def test_steering_reaches_the_next_step_with_a_fresh_turn_budget(begin, provider):
    dear = call("ripgrep").but(usage=(900, 7_000))
    provider.script(dear.stalled(), dear, "Done.")
    chat = await begin(token_budget=10_000)
    await chat.conversation.submit("Begin.")
    await until(provider.stalling.is_set)

    await chat.conversation.submit("Use tabs.")
    assert [message.text for message in chat.conversation.queue.steering] == ["Use tabs."]
    provider.release()
    await chat.conversation.wait()

    assert [m["role"] for m in provider.requests[1].messages[-2:]] == ["tool", "user"]
    assert provider.requests[1].output_limit > 7_000
    assert [end.outcome for end in chat.seen.all(TurnEnd)] == ["completed"]


@pytest.mark.parametrize("stopped", [False, True])
async def test_steering_is_never_lost(begin, provider, stopped):
    provider.script(reply("The end.").stalled(), "Noted.")
    chat = await begin()
    await chat.conversation.submit("Begin.")
    await until(provider.stalling.is_set)

    await chat.conversation.submit("One more thing.")
    chat.conversation.stop() if stopped else provider.release()
    await chat.conversation.wait()

    assert chat.seen.all(UserMessage)[-1].text == "One more thing."
    assert ("One more thing." in text_of(provider.requests[-1])) == (not stopped)


@pytest.mark.parametrize("auto_resume", [False, True])
async def test_a_quota_mid_task_keeps_the_work_and_repeats_nothing(
    start, provider, home, project, auto_resume
):
    provider.configure(home, max_retries=0)
    set_config(home, "budget", auto_resume=auto_resume)
    edits = [call("terminal", command=f"echo {n} >> log") for n in (1, 2)]
    provider.script(*edits, error(429, "Rate limit reached", {"retry-after": "0.1"}), "Done.")
    chat = await start(mode=Mode.FULL)

    seen = await chat.ask()
    assert (seen.last(Failure).code, seen.last(Paused).cause) == (
        "provider_429_quota_exceeded",
        "quota",
    )
    if not auto_resume:
        assert not chat.conversation.will_resume
        assert len(provider.requests) == 3
        await chat.conversation.retry()
    await until(lambda: chat.seen.outcome == "completed")

    assert (project / "log").read_text() == "1\n2\n"
    assert len(chat.seen.all(ToolResult)) == 2
