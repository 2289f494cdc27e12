"""A paused turn goes on only if the user chose that for it."""

import time
from types import SimpleNamespace

import pytest

from tests.fakes.provider import error
from tests.harness import set_config, until
from ullage.agent import resume_timer
from ullage.domain.events import Paused


@pytest.fixture
def pass_two_days(monkeypatch):
    clock = SimpleNamespace(time=time.time)
    monkeypatch.setattr(resume_timer, "time", clock)
    monkeypatch.setattr(resume_timer, "_CLOCK_CHECK_S", 0.01)
    return lambda: setattr(clock, "time", lambda: time.time() + 2 * 86_400)


@pytest.fixture
async def paused(start, provider, home, pass_two_days):
    provider.configure(home, max_retries=0)
    provider.script(error(429, "Rate limit reached", {"retry-after": "7200"}), "Done.", "Again.")
    chat = await start()
    await chat.ask()
    return chat


async def listed(chat):
    return (await chat.agent.library.row(chat.conversation.id)).unfinished


async def test_a_budgets_pause_sets_no_timer_even_with_auto_resume(start, provider, home):
    provider.configure(home)
    provider.respond_with(lambda _: "Done.")
    chat = await start()
    await chat.ask()
    [request] = provider.requests
    set_config(home, "budget", token_budget_per_user=request.tokens, auto_resume=True)

    assert (await chat.ask()).last(Paused).cause == "budget"
    set_config(home, "budget", token_budget_per_user=None)
    await chat.agent.reload_config()

    assert not chat.conversation.will_resume
    assert await listed(chat) == "paused"


async def test_a_chosen_turn_resumes_when_the_wait_is_over(paused, pass_two_days):
    await paused.conversation.resume_when_freed(True)

    pass_two_days()

    await until(lambda: paused.seen.outcome == "completed")
    assert await listed(paused) == ""


@pytest.mark.parametrize("how", ["stop", "archive", "dismiss", "untick"])
async def test_the_choice_is_taken_back(paused, how):
    conversation = paused.conversation
    await conversation.resume_when_freed(True)
    assert conversation.will_resume

    match how:
        case "stop":
            conversation.stop()
        case "archive":
            await paused.agent.library.set_archived(conversation.id, True)
        case "dismiss":
            await conversation.dismiss()
        case "untick":
            await conversation.resume_when_freed(False)

    assert not conversation.will_resume


@pytest.mark.parametrize("how", ["archive", "dismiss", "ask", "rewind"])
async def test_what_another_process_did_meanwhile_holds(
    paused, start, pass_two_days, provider, how
):
    await paused.conversation.resume_when_freed(True)
    other = await start(paused.conversation.id, attended=False)
    match how:
        case "archive":
            await other.agent.library.set_archived(other.conversation.id, True)
        case "dismiss":
            await other.conversation.dismiss()
        case "ask":
            await other.ask()
        case "rewind":
            await other.command("/rewind")
    sent = len(provider.requests)

    pass_two_days()

    await until(lambda: not paused.conversation.will_resume)
    await paused.conversation.wait()
    assert len(provider.requests) == sent


async def test_opening_a_paused_conversation_sets_no_timer(paused, start, home):
    set_config(home, "budget", auto_resume=True)
    await paused.agent.close()

    assert not (await start(paused.conversation.id)).conversation.will_resume


async def test_a_failure_is_listed_until_the_next_turn_and_not_for_a_fork(start, provider, home):
    provider.configure(home)
    provider.script(error(401, "That key is wrong."), "Done.")
    chat = await start()
    await chat.ask()
    fork = await chat.agent.library.row((await chat.agent.fork(chat.conversation)).id)
    assert (await listed(chat), fork.unfinished, fork.is_fork) == ("failed", "", True)

    await chat.ask()

    assert await listed(chat) == ""
