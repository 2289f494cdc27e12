"""From a model's call to its result: its arguments, and the room that it may take."""

import hashlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fakes.provider import call, calls
from ullage.agent.tools.output_budget import admitted_calls, shares
from ullage.context.token_features import measure_message
from ullage.domain.messages import AssistantMessage, ToolResult
from ullage.domain.modes import Mode

GAP = re.compile(r"\[truncated: true. [\d,]+ bytes omitted: read_terminal id=1, offset=(\d+)\]\n")
NEXT = re.compile(r"\n\[truncated: true. Next: id=1, offset=(\d+)\]")


def hashes(lines):
    return "".join(f"{hashlib.sha256(bytes(n)).hexdigest()}\n" for n in range(lines))


@pytest.fixture
async def small(start, provider, home):
    provider.configure(home, context_window=8000)
    return await start(mode=Mode.FULL)


async def result_of(chat, provider, *steps):
    provider.script(*steps, "Done.")
    return (await chat.ask()).last(ToolResult)


@pytest.mark.parametrize("lines", [80, 200], ids=["within its bytes", "over them"])
async def test_following_the_advice_yields_all_of_a_dense_output(small, provider, project, lines):
    (project / "out").write_text(hashes(lines))

    def respond(request):
        if not request.body.get("tools"):
            return "A summary."
        if not (results := small.seen.all(ToolResult)):
            return call("terminal", command="cat out; echo >> runs")
        advice = GAP.search(results[-1].text) or NEXT.search(results[-1].text)
        return call("read_terminal", id=1, offset=int(advice[1])) if advice else "Done."

    provider.respond_with(respond)
    first, *pages = (await small.ask()).all(ToolResult)

    text = GAP.split(first.text)[0] + "".join(NEXT.sub("", page.text) for page in pages)
    assert pages
    assert text == hashes(lines) + "[exit 0]"
    assert (project / "runs").read_text() == "\n"


async def test_many_reads_together_stay_within_the_room(small, provider, project):
    (project / "a").write_text(hashes(50))
    metered, rooms = await small.conversation.model(), []

    def note_room(update):
        if isinstance(getattr(update, "event", None), AssistantMessage):
            context = small.conversation.context.current
            rooms.append((metered.results_tokens(context), metered.calibration))

    small.conversation.subscribe(note_room)
    steps = iter([calls(*(call("read_file", path="a") for _ in range(45)))])
    provider.respond_with(lambda _: next(steps, "Done."))
    results = (await small.ask()).all(ToolResult)

    room_tokens, calibration = rooms[0]
    assert len(results) == 45
    assert sum(calibration.tokens(measure_message(each)) for each in results) <= room_tokens
    assert "Next: offset=" in results[0].text
    assert results[-1].text == "Not run: no room. Call it again."


@given(
    st.integers(0, 20_000),
    st.lists(st.none() | st.integers(5, 20_000), min_size=1, max_size=100),
    st.integers(5, 60),
)
def test_the_shares_and_the_refusals_fit_the_room(room_tokens, needs, refusal_tokens):
    admitted = admitted_calls(room_tokens, len(needs), refusal_tokens)
    spare_tokens = room_tokens - (len(needs) - admitted) * refusal_tokens

    granted = shares(spare_tokens, needs[:admitted], later_calls=0)

    assert admitted == 0 or sum(granted) <= spare_tokens
    assert admitted == len(needs) or 160 * len(needs) > room_tokens


@pytest.mark.parametrize("place", [0, 2, 4])
async def test_room_that_small_calls_leave_is_passed_on(in_window, provider, project, place):
    text = "".join(f"def step_{n}(order):\n    return order.total + {n}\n" for n in range(395))
    (project / "steps.py").write_text(text)
    steps = [call("terminal", command=f"echo {n}") for n in range(4)]
    steps.insert(place, call("read_file", path="steps.py"))
    chat = await in_window(32_000)
    provider.script(calls(*steps), "Done.")

    results = (await chat.ask()).all(ToolResult)

    assert len(text) > 19_000
    assert text in results[place].text
    assert not any(result.truncated for result in results)


async def test_a_read_that_cannot_be_whole_leaves_room_for_the_next(in_window, provider, project):
    (project / "huge.txt").write_text("some plain words here\n" * 20_000)
    chat = await in_window(32_000)
    printing = call("terminal", command="yes 'some other words' | head -n 500")
    provider.script(calls(call("read_file", path="huge.txt"), printing), "Done.")

    read, printed = (await chat.ask()).all(ToolResult)

    assert (read.truncated, printed.truncated) == (True, False)


async def test_an_unknown_argument_is_refused_unless_it_is_inert(chat, provider, project):
    (project / "a.json").touch()

    refused = await result_of(chat, provider, call("terminal", command="rm *.json", dry_run=True))
    ran = await result_of(chat, provider, call("terminal", command="ls", description="List"))

    assert refused.text == (
        "Nothing ran: it has no argument dry_run. "
        "Call terminal(command, [cwd], [timeout_s], [background], [interactive], [unsandboxed])."
    )
    assert ran.text == "a.json\n[exit 0]"


async def test_a_file_that_was_read_and_has_gone_can_be_made_again(chat, provider, project):
    (project / "a").write_text("old")
    steps = call("read_file", path="a"), call("terminal", command="mv a b")

    await result_of(chat, provider, *steps, call("write_file", path="a", content="new"))

    assert (project / "a").read_text() == "new"


async def test_a_folders_name_is_not_written_as_a_file(chat, provider, project):
    result = await result_of(chat, provider, call("write_file", path="new/", content=""))

    assert "a folder's name" in result.text
    assert list(project.iterdir()) == []


@pytest.mark.parametrize("tool", ["read_file", "ripgrep"])
async def test_an_error_names_a_file_the_short_way(chat, provider, project, tool):
    result = await result_of(chat, provider, call(tool, path=f"{project}/src/a.py"))

    assert result.text.startswith("src/a.py does not exist.")


async def test_recall_hides_the_call_of_a_result_that_was_left_out(chat, provider):
    result = await result_of(chat, provider, call("terminal", command="true private-word"))
    await chat.conversation.context.mark(chat.seq_of(result), "left_out")
    reply_seq = chat.seq_of(chat.seen.all(AssistantMessage)[0])

    for recall in (call("recall", query="private"), call("recall", id=reply_seq)):
        assert "private-word" not in (await result_of(chat, provider, recall)).text
