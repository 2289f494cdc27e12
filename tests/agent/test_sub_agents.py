"""Sub-agents have contexts of their own, and share everything else with their parent's turn."""

import gc
import threading

import pytest

from tests.fakes.provider import Usage as Reported
from tests.fakes.provider import call, calls, error, reply
from tests.harness import set_config, text_of, until
from ullage.agent.api import Conversation, Status
from ullage.agent.sub_agents import MOST_AT_ONCE
from ullage.domain.errors import UllageError
from ullage.domain.events import Delegated, TurnEnd, Usage
from ullage.domain.live import Answer, ApprovalRequest, ToolOutputDelta, Verdict
from ullage.domain.messages import AssistantMessage, ToolResult
from ullage.domain.modes import Mode
from ullage.domain.options import ConversationSpec


def hand_over(task="Look.", **more):
    return call("sub_agent", title="A title", task=task, **more)


def is_childs(request):
    return "Another agent gave you this task" in text_of(request)


async def test_its_tokens_are_in_the_turns_spend_and_not_in_the_parents_context(
    chat, provider, project
):
    (project / "big.txt").write_text("Bulky words.\n" * 3_000)
    provider.script(
        hand_over().but(usage=(1_000, 10)),
        call("read_file", path="big.txt").but(usage=(900, 20)),
        reply("It is bulky.", usage=(50_000, 30)),
        reply("Done.", usage=(1_100, 40)),
    )

    seen = await chat.ask("The user's own words.")

    _, childs_first, _, parents_last = provider.requests
    assert "The user's own words." not in text_of(childs_first)
    assert {"sub_agent", "plan"}.isdisjoint(
        t["function"]["name"] for t in childs_first.body["tools"]
    )
    assert "Bulky words" not in text_of(parents_last)
    assert [result.text for result in seen.all(ToolResult)] == ["It is bulky."]
    assert [delta.text for delta in seen.all(ToolOutputDelta)] == ["read_file big.txt\n"]
    [turn] = await chat.conversation.context.inspector.turns()
    assert (turn.spend.requests, turn.spend.input, turn.spend.output) == (4, 53_000, 100)
    assert (await chat.agent.usage_reports.report()).total == turn.spend
    assert chat.conversation.occupancy.used_tokens == turn.context.used_tokens == 1_140


async def test_one_that_has_ended_does_not_stay_in_memory(chat, provider):
    provider.script(hand_over(), "Report.", "Done.")
    child_id = (await chat.ask()).last(Delegated).conversation

    gc.collect()

    held = [each.id for each in gc.get_objects() if type(each) is Conversation]
    assert chat.conversation.id in held
    assert child_id not in held


async def test_its_work_is_kept_but_not_listed(chat, start, provider):
    provider.script(hand_over(), "Report.", "Done.")
    child_id = (await chat.ask()).last(Delegated).conversation

    child = await start(child_id)

    assert [row.id for row in await child.agent.library.everything()] == [chat.conversation.id]
    assert (child.conversation.title, child.conversation.parent_id) == (
        "A title",
        chat.conversation.id,
    )
    assert child.conversation.context.current.blocks[-1].message.text == "Report."
    with pytest.raises(UllageError, match="has ended"):
        await child.ask()


async def test_several_run_at_once_and_report_in_order(chat, provider):
    together, tasks = (
        threading.Barrier(MOST_AT_ONCE),
        [f"Task {n}" for n in range(MOST_AT_ONCE + 1)],
    )

    def respond(request):
        if not is_childs(request):
            return "Done."
        if len(provider.requests) <= MOST_AT_ONCE + 1:
            together.wait(20)
        return f"{request.messages[-1]['content']} is done."

    provider.script(calls(*map(hand_over, tasks)))
    provider.respond_with(respond)

    seen = await chat.ask()

    assert [result.text for result in seen.all(ToolResult)] == [f"{t} is done." for t in tasks]


async def test_it_asks_through_its_parent_and_is_undone_with_the_turn(
    start, provider, home, project
):
    provider.configure(home, context_window=200_000)
    chat = await start(mode=Mode.ASK)
    chat.answers = [Answer(Verdict.ONCE), Answer(Verdict.NO, "Not that.")]
    writes = [call("write_file", path=name, content="x") for name in "ab"]
    provider.script(hand_over(), *writes, "Wrote a.", "Done.")

    seen = await chat.ask()

    asked = [(request.call_id, request.title) for request in seen.all(ApprovalRequest)]
    assert asked == [(seen.last(Delegated).call_id, f"A sub-agent asks: Change {n}?") for n in "ab"]
    assert [path.name for path in project.iterdir()] == ["a"]
    assert seen.last(TurnEnd).changed_files
    await chat.command("/undo")
    assert list(project.iterdir()) == []


@pytest.mark.parametrize("options", [{"mode": Mode.PLAN}, {"mode": Mode.ASK, "attended": False}])
async def test_it_may_do_no_more_than_its_parent(start, provider, home, project, options):
    provider.configure(home, context_window=200_000)
    set_config(home, "permissions", mode="full")
    chat = await start(attended=options.get("attended", True))
    chat.conversation.set_mode(options["mode"])
    tries = calls(call("write_file", path="a", content="x"), hand_over())
    provider.script(hand_over(), tries, "Refused.", "Done.")

    await chat.ask()

    assert not (project / "a").exists()
    assert "Refused" in text_of(provider.requests[2])
    assert "Unknown tool 'sub_agent'" in text_of(provider.requests[2])


async def test_stop_ends_them_all_and_keeps_a_finished_report(chat, provider):
    provider.script(calls(hand_over("Quick."), hand_over("Slow.")))
    provider.respond_with(lambda r: "Ready." if "Quick." in text_of(r) else reply("So").stalled())
    await chat.conversation.submit("Go.")
    await until(lambda: provider.stalling.is_set() and len(chat.seen.all(Delegated)) == 2)
    by_call = {each.call_id: each.conversation for each in chat.seen.all(Delegated)}
    quick, slow = (by_call[each.id] for each in chat.seen.last(AssistantMessage).tool_calls)
    # A sub-agent is idle a moment before it reports, and is let go as it does. To open it just
    # after that would bring it back, so the wait comes first.
    await until(lambda: quick not in chat.agent._conversations)
    children = [await chat.agent.open(ConversationSpec(resume=each)) for each in (quick, slow)]
    assert chat.agent.running == [chat.conversation]

    await chat.stop()

    assert [child.status for child in children] == [Status.IDLE] * 2
    assert (
        (await children[1].history.before())[-1].event.outcome == chat.seen.outcome == "cancelled"
    )
    assert [r.text for r in chat.seen.all(ToolResult) if not r.is_error] == ["Ready."]
    [turn] = await chat.conversation.context.inspector.turns()
    assert (turn.spend.requests, turn.spend) == (3, (await chat.agent.usage_reports.report()).total)


async def test_it_spends_the_turns_budget(start, provider, home):
    provider.configure(home, context_window=200_000)
    set_config(home, "budget", token_budget=20_000)
    dear = Reported(9_900, 10)
    provider.script(hand_over().but(usage=dear), call("ripgrep").but(usage=dear))
    chat = await start(mode=Mode.FULL)

    seen = await chat.ask()

    assert (seen.outcome, len(provider.requests)) == ("budget", 2)
    assert "did not finish. Paused at" in seen.last(ToolResult).text
    assert chat.conversation.gauges[0].used == 19_820


async def test_a_failure_is_its_report_and_the_turn_goes_on(chat, provider):
    provider.script(hand_over(), reply("Half way.", call("ripgrep")), error(401), "Done.")

    seen = await chat.ask()

    assert (seen.outcome, seen.last(ToolResult).is_error) == ("completed", True)
    assert "Its last words: Half way." in seen.last(ToolResult).text


async def test_the_cheaper_model_is_offered_once_it_is_named(chat, provider, home):
    provider.script("One.", hand_over(cheap=True), "Report.", hand_over(), "Report.", "Done.")
    await chat.ask()
    provider.configure(home, "small", context_window=32_000)
    set_config(home, "context", sub_agent_model="small")

    seen = await chat.ask()

    assert [b'"cheap"' in request.raw for request in provider.requests[:2]] == [False, True]
    assert [u.model for u in seen.all(Usage) if u.purpose == "delegated"] == ["small", "fake"]
