import json

from ullage.agent.tools.builtin.catalog import describe_call
from ullage.context.calibration import Calibration
from ullage.context.folding import CachePrices, FoldPlanner
from ullage.context.state import Context
from ullage.context.window_budget import WindowBudget
from ullage.domain.events import Entry, Usage
from ullage.domain.messages import AssistantMessage, ToolCall, ToolResult
from ullage.domain.window import Source, Window


def history(*tools):
    """A context of one step for each tool. Step n's result has the `seq` 2n."""
    context = Context(describe_call)
    for step, tool in enumerate(tools, start=1):
        call = ToolCall(id="c", name=tool, arguments=json.dumps({"command": "make"}))
        result = ToolResult(call_id="c", name=tool, text="some output " * 400, exit_code=step % 2)
        context.apply(Entry(2 * step - 1, 1, 0, AssistantMessage(text="", tool_calls=(call,))))
        context.apply(Entry(2 * step, 1, 0, result))
    return context


def planner(*tools):
    return FoldPlanner(history(*tools), Calibration())


def steps(fold):
    return [seq // 2 for seq in fold.results] if fold else []


def test_a_warm_cache_is_not_broken_for_little_and_a_cold_one_is():
    early = planner(*["terminal"] * 12)

    assert early.when_it_pays(CachePrices()) is None
    assert steps(early.for_free()) == steps(early.when_it_pays(CachePrices(1, 1))) == [1, 2]
    assert steps(planner(*["terminal"] * 30).when_it_pays(CachePrices())) == [*range(1, 21)]


def test_a_model_that_keeps_recalling_is_spared_more():
    assert len(steps(planner(*["terminal"] * 29, "recall").for_free())) == 20
    assert len(steps(planner(*["terminal"] * 27, *["recall"] * 3).for_free())) == 10


def test_a_small_window_spares_less_but_never_the_unseen_step():
    five = planner(*["terminal"] * 5)

    assert steps(five.for_room(WindowBudget(200_000, 85))) == []
    assert steps(five.for_room(WindowBudget(8_000, 85))) == [1, 2, 3]
    assert steps(five.for_room(WindowBudget(1_000, 85))) == [1, 2, 3, 4]


def test_a_run_of_folded_steps_is_one_note_that_says_how_each_ended():
    context = history(*["terminal"] * 12)

    context.apply(Entry(25, 1, 0, FoldPlanner(context, Calibration()).for_free()))

    assert context.prompt().messages[0].text.splitlines()[1:] == [
        "2 terminal make: exit 1",
        "4 terminal make: ok",
    ]


def test_the_cache_goes_cold_with_time_and_with_another_model():
    context, window = Context(describe_call), Window(8_000, Source.CONFIG)
    usage = Usage(
        model="a", reported=None, estimated_input=1, estimated_output=1, window=window, cost=None
    )
    context.apply(Entry(1, 1, 1_000, usage))

    assert [context.cache_expires_at_s(model, lifetime_s=300) for model in "ab"] == [1_300, 0]
