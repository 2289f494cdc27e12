"""A model that gets nowhere is told, and then stopped. One that gets somewhere never is."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes.provider import call, raw_call, reply
from tests.harness import text_of
from ullage.context.progress import CallOutcome, Progress, ProgressMonitor
from ullage.domain.events import Failure, Notice, Paused
from ullage.domain.messages import AssistantMessage, Note, ToolResult

MISSING = call("read_file", path="missing.py")


def forever(provider, *steps, final=None):
    cycle = itertools.cycle(steps)
    is_asked = lambda request: "final answer now" in text_of(request)  # noqa: E731
    provider.respond_with(lambda request: final if final and is_asked(request) else next(cycle))


@pytest.mark.parametrize(
    ("steps", "requests"),
    [
        ([MISSING], 6),
        ([MISSING, call("Read", file_path="missing.py", description="Once more")], 6),
        ([MISSING, call("terminal", command="echo a")], 10),
        ([call("terminal", command=f"echo {word}") for word in "abc"], 14),
        ([call("terminal", command="echo failed in $RANDOM.5s; false")], 6),
        ([call("no_such_tool", a=1)], 6),
        (
            [
                raw_call("write_file", '{"path": "a", "content": "' + "x" * n).but(length=True)
                for n in range(9)
            ],
            6,
        ),
    ],
)
async def test_a_model_that_goes_round_is_told_and_then_paused(chat, provider, steps, requests):
    forever(provider, *steps)

    seen = await chat.ask()

    told = [note.text for note in seen.all(Note) if not note.topic]
    assert len(provider.requests) == requests
    assert len(told) == 2
    assert "repeating" in told[0]
    assert (seen.last(Paused).cause, seen.outcome) == ("stuck", "failed")
    assert seen.last(ToolResult).text.startswith("Not run")


async def test_edits_that_undo_each_other_are_a_cycle(chat, provider, project):
    (project / "a").write_text("left\n")
    edits = [("left", "right"), ("right", "left")]
    forever(provider, *(call("edit_file", path="a", old_text=a, new_text=b) for a, b in edits))

    assert (await chat.ask()).last(Paused).cause == "stuck"


async def test_a_final_answer_completes_the_turn_with_a_warning(chat, provider):
    forever(provider, MISSING, final="The file is not there.")

    seen = await chat.ask()

    assert (seen.outcome, seen.all(Paused)) == ("completed", [])
    assert seen.last(AssistantMessage).text == "The file is not there."
    assert seen.last(Notice).kind == "stuck"


async def test_a_paused_turn_can_go_on(chat, provider):
    forever(provider, MISSING)
    await chat.ask()
    provider.script(MISSING, "It is missing.")

    assert (await chat.ask("Give up.")).outcome == "completed"


async def test_polling_whose_answer_changes_goes_on(chat, provider):
    provider.script(*[call("terminal", command="echo . >> n; wc -l < n")] * 30, "Done.")

    seen = await chat.ask()

    assert (seen.outcome, seen.all(Notice)) == ("completed", [])
    assert not [note for note in seen.all(Note) if not note.topic]


async def test_waiting_gets_more_patience_but_not_for_ever(chat, provider):
    forever(provider, call("terminal", command="sleep 0; echo pending"))

    seen = await chat.ask()

    assert (len(provider.requests), seen.last(Paused).cause) == (51, "stuck")


async def test_a_test_that_fails_alike_after_each_new_edit_goes_on(chat, provider):
    test = call("terminal", command="false")
    edits = (call("write_file", path="a", content=f"try {n}") for n in range(15))
    provider.script(*(step for edit in edits for step in (edit, test, test)), "Done.")

    seen = await chat.ask()

    assert (seen.outcome, seen.all(Notice)) == ("completed", [])


@pytest.mark.parametrize(
    "empty",
    [
        reply(""),
        reply("", reasoning="Hm."),
        reply("<think>Hm."),
        reply("", reasoning="H", length=True),
    ],
)
async def test_an_empty_reply_is_asked_for_again_twice(chat, provider, empty):
    provider.script(empty, empty, MISSING, empty, empty, "Found.", empty, empty, empty)

    first, second = await chat.ask(), await chat.ask()

    assert (first.outcome, first.last(AssistantMessage).text) == ("completed", "Found.")
    assert (second.outcome, second.last(Failure).code) == ("failed", "empty_reply")
    assert len(provider.requests) == 9


def outcomes(*calls):
    return [CallOutcome(each, ToolResult(call_id="", name="", text="same")) for each in calls]


@given(st.lists(st.lists(st.integers(0, 5), max_size=3), max_size=60))
def test_a_step_with_anything_new_is_never_stopped(steps):
    monitor = ProgressMonitor()

    for number, old in enumerate(steps):
        assert monitor.after_step((), outcomes(f"new {number}", *old)) is Progress.GOING


@given(st.lists(st.integers(0, 5), min_size=1, max_size=8))
def test_any_short_cycle_is_warned_of_and_then_stopped(cycle):
    monitor = ProgressMonitor()

    verdicts = [monitor.after_step((), outcomes(each)) for each in cycle * 5]

    assert Progress.REPEATING in verdicts[: verdicts.index(Progress.STUCK)]


def is_report(request):
    return not request.body.get("tools")


@pytest.mark.parametrize(
    ("step", "told"),
    [
        (call("run_shell_command", command="echo bread >> list"), "echo bread >> list"),
        (call("replace_text", filename="list", old_text="milk", new_text="milk\nbread"), "list"),
    ],
)
async def test_a_small_model_that_repeats_a_change_makes_it_once(
    in_window, provider, project, step, told
):
    (project / "list").write_text("milk\n")
    provider.respond_with(lambda request: "Added." if is_report(request) else step)

    seen = await (await in_window(8_000)).ask("Add bread.")

    assert (project / "list").read_text() == "milk\nbread\n"
    assert (seen.outcome, seen.last(AssistantMessage).text) == ("completed", "Added.")
    assert (seen.last(Notice).kind, len(provider.requests)) == ("stuck", 3)
    assert told in text_of(provider.requests[-1])
    assert "Not run" not in text_of(provider.requests[-1])


@pytest.mark.parametrize(
    "second",
    [
        call("read_file", filename="a"),
        "<tool_response>\n8417",
        reply("<tool_response>\n", call("terminal", command="rm a")),
    ],
)
async def test_a_small_model_answers_from_what_it_has_read(in_window, provider, project, second):
    (project / "a").write_text("PORT = 8417\n")
    provider.script(call("read_file", filename="a"), second, "It is 8417.")

    seen = await (await in_window(8_000)).ask("Which port?")

    assert (seen.last(AssistantMessage).text, (project / "a").exists()) == ("It is 8417.", True)
    assert text_of(provider.requests[-1]).count("PORT = 8417") == 1
    assert [request.body["temperature"] for request in provider.requests] == [0] * 3


async def test_a_small_model_may_still_poll(in_window, provider):
    provider.script(*[call("terminal", command="echo . >> n; wc -l < n")] * 6, "Done.")

    seen = await (await in_window(8_000)).ask()

    assert (len(seen.all(ToolResult)), seen.all(Notice)) == (6, [])
