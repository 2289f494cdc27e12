"""The ledger, the reports and the inspector agree with what the server was sent and said."""

import csv
import io
import json
import random
import sqlite3
import time
from contextlib import closing, suppress

import pytest

from tests.fakes.provider import Usage as Reported
from tests.fakes.provider import call, error, reply
from tests.harness import is_summary, set_config, until
from ullage.context.breakdown import PartKind
from ullage.domain.errors import UllageError
from ullage.domain.events import Usage
from ullage.domain.messages import ToolResult
from ullage.domain.modes import Mode
from ullage.usage.spend import total

PRICE = {"input": 3.0, "cached_input": 0.3, "output": 15.0}


@pytest.mark.parametrize("seed", range(4))
async def test_the_ledger_is_the_sum_of_what_the_server_reported(start, provider, home, seed):
    provider.configure(home, context_window=8_000, price=PRICE)
    set_config(home, "context", speculation=False)
    set_config(home, "budget", token_budget_per_user=10**9)
    chance, billed = random.Random(seed), []

    def respond(request):
        roll = chance.random()
        if roll < 0.15:
            return error(500, "Down.", {"retry-after": "0"})
        if roll < 0.25 and not is_summary(request):
            return reply("Said before the stop, and after.").stalled(after=1)
        billed.append(Reported(request.tokens, chance.randrange(1, 99), chance.randrange(99)))
        working = roll < 0.7 and not is_summary(request)
        step = call("terminal", command="seq 300") if working else reply("Some words. " * 60)
        return step.but(usage=billed[-1])

    provider.respond_with(respond)
    chat, stops = await start(mode=Mode.FULL), 0
    for turn in range(14):
        await chat.conversation.submit("More words. " * 100)
        await until(lambda: provider.stalling.is_set() or not chat.agent.running)
        if provider.stalling.is_set():
            await until(lambda: chat.conversation.live)
            await chat.stop()
            provider.release()
            stops += 1
        if turn % 5 == 4:
            with suppress(UllageError):
                await chat.command("/compact")

    with closing(sqlite3.connect(home.database)) as database:
        sums = "SELECT count(*), sum(fresh_input + cache_read), sum(cache_read), sum(output)"
        assert database.execute(f"{sums} FROM spend WHERE NOT estimated").fetchone() == (
            len(billed),
            *(
                sum(getattr(usage, name) for usage in billed)
                for name in ("input", "cached", "output")
            ),
        )
        assert database.execute("SELECT * FROM reservations").fetchall() == []
    report, turns = (
        await chat.agent.usage_reports.report(),
        await chat.conversation.context.inspector.turns(),
    )
    assert any(usage.purpose == "summary" for usage in chat.seen.all(Usage))
    assert (report.total.requests, report.total.estimated) == (len(billed) + stops, stops)
    assert report.total == pytest.approx(total(turn.spend for turn in turns))
    (gauge,) = await chat.agent.usage_reports.gauges()
    assert gauge.used == report.total.total - report.total.cached_input


@pytest.mark.parametrize("backend", ["chat_completions", "responses", "messages"])
async def test_cost_is_the_same_however_cached_tokens_are_reported(start, provider, home, backend):
    provider.configure(home, api_backend=backend, price=PRICE)
    provider.script(reply("Done.", usage=Reported(10_000, 100, cached=9_000)))

    seen = await (await start()).ask()

    assert seen.last(Usage).cost == pytest.approx(0.003 + 0.0027 + 0.0015)


async def test_the_providers_own_cost_outranks_the_price(start, provider, home):
    provider.configure(home, price=PRICE)
    provider.script(reply("Done.", usage=Reported(1_000, 10, cost=0.25)))

    assert (await (await start()).ask()).last(Usage).cost == 0.25


@pytest.mark.parametrize(
    "usage", [(900, 0), (-900, 5), (5 * 10**6, 5), (900, 19 * 10**6), (10**12, 10**12)]
)
async def test_usage_that_is_partial_or_absurd_is_marked_as_an_estimate(chat, provider, usage):
    provider.script(reply("Some words. " * 20, usage=usage))

    stored = (await chat.ask()).last(Usage)

    assert (stored.is_estimated, chat.conversation.occupancy.estimated) == (True, True)
    assert 700 < stored.counts.total < 1_700


async def test_spend_outlives_its_conversation_and_a_title_is_no_formula(chat, provider, home):
    provider.script(reply("No.", usage=(900, 10)))
    await chat.ask('=HYPERLINK("http://example.com", "汉, 字")')

    (row,) = csv.DictReader(io.StringIO(await chat.agent.usage_reports.csv()))
    await chat.conversation._state.log.database.execute("DELETE FROM conversations")
    (after,) = csv.DictReader(io.StringIO(await chat.agent.usage_reports.csv()))

    assert row["title"] == '\'=HYPERLINK("http://example.com", "汉, 字")'
    assert (row["input"], row["cost"], row["unpriced"]) == ("900", "", "1")
    assert after == row | {"title": ""}
    assert await chat.conversation.history.before() == []


async def test_a_change_of_time_zone_loses_no_spend(chat, provider, home, monkeypatch):
    provider.respond_with(lambda _: reply("Yes.", usage=(900, 100)))
    set_config(home, "budget", token_budget_per_user_7d=10**6)
    await chat.agent.reload_config()
    with monkeypatch.context() as travelling:
        for zone in ("EAST-14", "WEST+12"):
            travelling.setenv("TZ", zone)
            time.tzset()
            await chat.ask()
        report, (gauge,) = (
            await chat.agent.usage_reports.report(7),
            await chat.agent.usage_reports.gauges(),
        )
    time.tzset()

    assert [spend.total for spend in report.by_day.values()] == [1_000, 1_000]
    assert gauge.used == 2_000


async def test_the_inspectors_parts_add_up_to_the_meter(chat, provider, project):
    (project / "AGENTS.md").write_text("A rule. " * 100)
    provider.respond_with(lambda _: "Some words. " * 30)
    inspector, conversation = chat.conversation.context.inspector, chat.conversation
    assert sum(inspector.parts().values()) == conversation.occupancy.used_tokens > 500
    await chat.ask()
    await chat.ask()
    await chat.command("/compact")
    provider.script(call("terminal", command="seq 2000"))
    seq = chat.seq_of((await chat.ask()).last(ToolResult))

    before = inspector.parts()
    assert sum(before.values()) == conversation.occupancy.used_tokens
    assert all(before.values())
    assert max(before, key=before.get) is PartKind.RESULTS
    assert inspector.largest_items()[0].seq == seq

    await chat.command(f"/fold {seq}")
    assert inspector.parts()[PartKind.RESULTS] == 0
    assert sum(inspector.parts().values()) == conversation.occupancy.used_tokens
    await chat.ask()
    assert (await chat.agent.usage_reports.report()).total.folded_tokens == pytest.approx(
        before[PartKind.RESULTS], rel=0.2
    )
    assert [e.event.type for e in await inspector.timeline()].count("usage") == 5


async def test_the_next_request_is_the_one_that_is_sent(chat, provider):
    provider.script(error(403, "Not now."), "Done.")
    await chat.ask()

    shown = json.loads(await chat.conversation.context.inspector.next_request())
    await chat.conversation.retry()
    await chat.conversation.wait()

    assert shown == provider.requests[-1].body


async def test_a_send_with_no_cache_to_read_shows_its_cost(start, provider, home):
    for model in ("fake", "other"):
        provider.configure(home, model, price=PRICE)
    provider.script("Read.")
    chat = await start()
    await chat.ask("A long document. " * 8_000)
    assert chat.conversation.context.inspector.cold_send() is None

    await chat.conversation.switch_model("other")

    cold = chat.conversation.context.inspector.cold_send()
    assert cold.tokens == pytest.approx(provider.requests[0].tokens, rel=0.2)
    assert cold.cost == pytest.approx(cold.tokens * 3 / 1e6)
