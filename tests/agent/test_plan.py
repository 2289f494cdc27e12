"""The model's checklist, and the approval that ends plan mode."""

import pytest

from tests.agent.scripts import SUMMARY
from tests.fakes.provider import call, calls
from tests.harness import text_of
from ullage.domain.errors import UllageError
from ullage.domain.messages import ToolResult
from ullage.domain.modes import Mode

PLAN = "The plan:\n- [x] Read\n- [ ] Fix the bug"


async def test_the_latest_plan_outlasts_compactions_and_a_restart(chat, start, provider):
    provider.script(call("plan", steps=["Read", "Fix\nthe bug"]), call("plan", done=1), "Read.")
    await chat.ask()

    for _ in range(2):
        provider.script("Fine.", SUMMARY, "Going on.")
        await chat.ask()
        await chat.conversation.context.compact()
        chat = await start(chat.conversation.id)
        await chat.ask()

        sent = text_of(provider.requests[-1])
        assert (sent.count("The plan:"), PLAN in sent) == (1, True)
        assert await chat.command("/plan") == PLAN


async def test_a_bad_update_leaves_the_plan_as_it_was(chat, provider):
    bad = [{"done": 3}, {"done": -1}, {"steps": "Read"}, {"steps": ["a"] * 31}, {"steps": [""]}]
    updates = [
        call("plan", **each) for each in [{"steps": ["Read", "Fix the bug"], "done": 1}, *bad]
    ]
    provider.script(calls(*updates), "Done.")

    seen = await chat.ask()

    assert [result.is_error for result in seen.all(ToolResult)] == [False] + [True] * 5
    assert await chat.command("/plan") == PLAN


async def test_approval_goes_back_to_the_mode_before_and_starts_the_work(chat, provider, project):
    provider.script("I would write a.", call("write_file", path="a", content=""), "Done.")
    chat.conversation.set_mode(Mode.PLAN)
    with pytest.raises(UllageError, match="no plan to approve"):
        await chat.command("/approve")
    await chat.ask()

    await chat.command("/approve But be brief.")
    await chat.conversation.wait()

    assert (chat.conversation.mode, (project / "a").exists()) == (Mode.FULL, True)
    assert text_of(provider.requests[1]).endswith("Carry it out. But be brief.")
    with pytest.raises(UllageError, match="no plan to approve"):
        await chat.command("/approve")


def test_a_plan_is_approved_from_the_command_line(ullage, provider, home, project):
    provider.configure(home, context_window=32_000)
    provider.script("I would write a.", call("write_file", path="a", content=""), "Done.")

    ullage("--print", "Plan it.", "--permissions", "plan")
    run = ullage("--print", "/approve", "--continue")

    assert (run.status, "Done." in run.out, (project / "a").exists()) == (0, True, True)
