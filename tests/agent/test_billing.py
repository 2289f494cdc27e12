"""The bill adds up to what was spent, and its comparison agrees with a run that never folds."""

import json

import pytest

from tests.fakes.provider import Usage as Reported
from tests.fakes.provider import call, reply
from tests.harness import is_summary
from ullage.domain.events import Notice, Usage
from ullage.domain.messages import ToolResult
from ullage.domain.modes import Mode
from ullage.domain.rewrites import Compaction, Fold
from ullage.usage.bill import BillSection
from ullage.usage.charges import Charge

PRICE = {"input": 3.0, "cached_input": 0.3, "cache_write": 3.75, "output": 15.0}


class CachingModel:
    """Plays the given steps, and bills each request as a provider with a prefix cache does."""

    def __init__(self, provider, *, has_cache=True):
        self.steps, self.has_cache, self._last = [], has_cache, ""
        provider.respond_with(self._respond)

    def _respond(self, request):
        if is_summary(request):
            return reply("What was done. " * 150, usage=Reported(request.tokens, 600))
        text = json.dumps([request.body.get("tools"), request.messages])
        differing = (at for at, (a, b) in enumerate(zip(text, self._last, strict=False)) if a != b)
        shared = next(differing, min(len(text), len(self._last)))
        cached, self._last = request.tokens * shared // len(text) * self.has_cache, text
        step = self.steps.pop(0) if self.steps else reply("Done.")
        return step.but(usage=Reported(request.tokens, 40, cached))


def write_file(project, name, lines=100):
    (project / name).write_text("".join(f"line {n} of the file {name}\n" for n in range(lines)))
    return call("read_file", path=name)


def spent(seen):
    return sum(usage.cost for usage in seen.all(Usage))


def lines_of(bill, section):
    return {line.label: line for line in bill.sections[section]}


@pytest.fixture
async def priced(in_window, provider):
    return await in_window(200_000, model={"price": PRICE}), CachingModel(provider)


@pytest.mark.parametrize("window", [32_000, 200_000])
async def test_the_estimate_is_close_to_the_same_work_with_folding_off(in_window, provider, window):
    async def work(*, folding):
        chat = await in_window(window, model={"price": PRICE}, folding=folding, speculation=False)
        model = CachingModel(provider)
        model.steps = [call("terminal", command=f"seq {n} {n + 400}") for n in range(60)]
        seen = await chat.ask()
        return chat, seen, await chat.conversation.billing.bill()

    chat, folded, bill = await work(folding=True)
    _, unfolded, plain_bill = await work(folding=False)

    assert folded.all(Fold)
    assert bool(unfolded.all(Compaction)) == (window == 32_000)
    assert bill.paid.dollars == pytest.approx(spent(folded))
    assert bill.saved.dollars == pytest.approx(spent(unfolded) - spent(folded), rel=0.3)
    assert plain_bill.saved == Charge()
    assert plain_bill.paid.dollars == pytest.approx(spent(unfolded))
    assert await chat.agent.usage_reports.folding_saving(7) == pytest.approx(bill.saved)


async def test_a_fold_that_only_breaks_the_cache_costs_money(priced, project):
    chat, model = priced
    model.steps = [write_file(project, "small.txt", 20), write_file(project, "large.txt", 600)]
    small = (await chat.ask()).all(ToolResult)[0]
    await chat.command(f"/fold {chat.seq_of(small)}")
    await chat.ask()

    assert (await chat.conversation.billing.bill()).saved.dollars < -0.005
    assert "more than it would have with folding off" in await chat.command("/usage")
    assert "Turn 1: folded 1 call" in await chat.command("/context")


async def test_a_recall_is_charged_to_folding(priced, project):
    chat, model = priced
    model.steps = [write_file(project, "a.txt", 300)]
    seq = chat.seq_of((await chat.ask()).last(ToolResult))
    await chat.command(f"/fold {seq}")
    model.steps = [call("recall", id=seq)]
    recalling, answering = (await chat.ask()).all(Usage)

    bill = await chat.conversation.billing.bill()
    # With folding off, the turn is one request, which is read from the cache almost whole.
    one_request = (answering.counts.input * 0.3 + 40 * 15) / 1e6
    unfolded = recalling.cost + answering.cost + bill.saved.dollars
    assert unfolded == pytest.approx(one_request, rel=0.25)
    assert await chat.agent.usage_reports.folding_saving() == pytest.approx(bill.saved)


async def test_each_read_and_rule_file_is_charged_for_the_requests_that_held_it(priced, project):
    chat, model = priced
    (project / "AGENTS.md").write_text("A rule. " * 200)
    model.steps = [write_file(project, "a.txt", 300), write_file(project, "b.txt", 300)]
    first = await chat.ask()
    await chat.command(f"/fold {chat.seq_of(first.all(ToolResult)[0])}")
    second = await chat.ask()

    bill = await chat.conversation.billing.bill()
    reads, (rules,) = lines_of(bill, BillSection.RESULTS), bill.sections[BillSection.RULES]
    assert (reads["read_file a.txt"].sends, reads["read_file b.txt"].sends, rules.sends) == (
        2,
        2,
        4,
    )
    before, after = (usage.counts.input for usage in first.all(Usage)[:2])
    # The first read was sent afresh and then from the cache. The fold sent the other afresh twice.
    for name, price in [("a.txt", 3.3), ("b.txt", 6.0)]:
        expected = (after - before) * price / 1e6
        assert reads[f"read_file {name}"].charge.dollars == pytest.approx(expected, rel=0.3)
    assert bill.paid.dollars == pytest.approx(spent(first) + spent(second))


async def test_what_was_rewound_stays_on_the_bill_and_is_charged_no_more(priced, project):
    chat, model = priced
    turns = [await chat.ask()]
    model.steps = [write_file(project, "a.txt")]
    turns.append(await chat.ask())
    await chat.command("/rewind 2")
    turns.append(await chat.ask())

    bill = await chat.conversation.billing.bill()
    assert lines_of(bill, BillSection.RESULTS)["read_file a.txt"].sends == 1
    assert bill.paid.dollars == pytest.approx(sum(map(spent, turns)))


async def test_a_fork_is_not_billed_for_its_parent(priced, start, project):
    chat, model = priced
    model.steps = [write_file(project, "a.txt")]
    await chat.ask()
    fork = await start(chat.conversation.id, fork=True)
    seen = await fork.ask()

    bill = await fork.conversation.billing.bill()
    assert lines_of(bill, BillSection.RESULTS)["read_file a.txt"].sends == 1
    assert bill.paid.dollars == pytest.approx(spent(seen))


async def test_with_no_price_the_bill_is_in_tokens_at_list_price(chat, provider):
    provider.script(reply("One.", usage=Reported(2_000, 100, cached=1_000)))
    await chat.ask()

    assert (await chat.conversation.billing.bill()).paid == pytest.approx((0, 1_000 + 100 + 500))
    assert "$" not in await chat.command("/context")


async def test_a_cache_that_keeps_missing_is_reported_until_it_hits(priced, project):
    chat, model = priced
    model.steps, model.has_cache = [write_file(project, "a.txt", 600)], False
    for _ in range(3):
        await chat.ask()
        assert (await chat.conversation.billing.bill()).misses is None
    await chat.ask()
    assert "The last 3 requests to fake should have been read" in await chat.command("/context")

    model.has_cache = True
    await chat.ask()
    assert (await chat.conversation.billing.bill()).misses is None


async def test_a_provider_with_no_cache_gets_no_warning(chat, provider, project):
    CachingModel(provider, has_cache=False).steps = [write_file(project, "a.txt", 600)]
    for _ in range(5):
        await chat.ask()

    assert (await chat.conversation.billing.bill()).misses is None


async def test_a_change_of_model_is_priced_as_the_next_request_is(start, provider, home, project):
    provider.configure(home, context_window=200_000)
    provider.configure(home, "dear", context_window=200_000, price={"input": 10, "output": 0})
    provider.configure(home, "small", context_window=6_000)
    chat = await start(mode=Mode.FULL)
    billing = chat.conversation.billing
    assert await billing.model_change("dear") is None
    CachingModel(provider, has_cache=False).steps = [write_file(project, "a.txt", 700)]
    await chat.ask()

    dear, small = await billing.model_change("dear"), await billing.model_change("small")
    assert await billing.model_change("fake") is None
    assert (dear.fits, dear.is_notable) == (True, False)
    assert (small.fits, small.is_notable, small.cost) == (False, True, None)
    await chat.conversation.switch_model("dear")
    assert dear.cost == pytest.approx(spent(await chat.ask()), rel=0.35)

    reopened = await start(chat.conversation.id, model="small")
    notices = (await reopened.ask()).all(Notice)
    assert "The model is now small. The conversation does not fit" in notices[0].message
