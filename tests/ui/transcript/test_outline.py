"""Groups of calls, the line that a turn folds into, and what a turn says of itself."""

import json
import random
import re

import pytest
from PySide6.QtGui import QGuiApplication

from tests.fakes.provider import call, reply
from tests.systems import wait_for_file
from tests.ui.transcript.test_find import find
from ullage.domain.events import Entry, Outcome, TurnEnd, TurnStart, Usage
from ullage.domain.messages import AssistantMessage, ToolCall, ToolResult, UserMessage
from ullage.domain.modes import Mode
from ullage.domain.tokens import TokenCounts
from ullage.domain.window import Source, Window
from ullage.ui.conversations import open_conversation, start_conversation
from ullage.ui.transcript.timeline import Timeline

WAIT = wait_for_file("../go")


def step(number, *, says="", is_error=False):
    read = ToolCall(id="a", name="read_file", arguments=json.dumps({"path": f"f{number}.py"}))
    usage = Usage(
        model="fake",
        reported=TokenCounts(fresh_input=10, output=1),
        estimated_input=10,
        estimated_output=1,
        window=Window(32_000, Source.CONFIG),
        cost=0.01,
    )
    return [
        AssistantMessage(text=says, reasoning=f"Thought {number}.", tool_calls=(read,)),
        usage,
        ToolResult(call_id="a", name="read_file", text=f"Output {number}.", is_error=is_error),
    ]


def turn(name, steps, outcome=Outcome.COMPLETED):
    return [
        TurnStart(model="fake", mode="auto"),
        UserMessage(text=f"Question {name}."),
        *(event for each in steps for event in each),
        AssistantMessage(text=f"Answer {name}."),
        TurnEnd(outcome=outcome),
    ]


async def reopen(app, events=()):
    conversation = app.state.conversation
    await conversation.model()
    await start_conversation(app.state, conversation.workspace)
    await conversation._state.append(*events)
    await open_conversation(app.state, conversation.id)


async def test_a_running_turn_shows_its_groups_failures_and_cost_and_then_folds(
    launch, provider, home, project
):
    provider.configure(home, context_window=32_000, price={"input": 10.0, "output": 0.0})
    (project / "a.py").write_text("a\n")
    (project / "b.py").write_text("b\n")
    reads = [call("read_file", path=name) for name in ("a.py", "b.py", "a.py")]
    provider.script(
        reply("", *reads, reasoning="Look first.", usage=(2000, 1)),
        reply("Now the tests.", call("terminal", command="exit 3"), usage=(2000, 1)),
        reply("", call("terminal", command="echo fine"), usage=(3000, 1)),
        reply("", call("terminal", command=f"echo waiting; {WAIT}"), usage=(3000, 1)),
        reply("All done.", usage=(3990, 10)),
    )
    app = await launch(mode=Mode.FULL)
    app.send("Go")

    await app.sees(f"{WAIT} running")
    await app.until(lambda: re.search(r"\d s  ·  \$0\.10\n", app.text))
    for line in ["Explored 2 files", "Now the tests.", "Ran 2 commands 1 failed", "(exit 3)"]:
        assert line in app.text
    for hidden in ["Read a.py", "echo fine", "Reasoning"]:
        assert hidden not in app.text

    (project.parent / "go").touch()
    await app.sees("Explored 2 files, ran 3 commands 1 failed")
    await app.until(lambda: re.search(r"\d s  ·  \$0\.14  ·  tokens 4000/32000", app.text))
    assert "All done." in app.text
    assert "Now the tests." not in app.text

    app.find("Explored 2 files, ran").setFocus()
    app.press("Return")
    await app.sees("Now the tests.")
    await app.click("Explored 2 files")
    await app.click("Reasoning")
    await app.sees("Look first.")


async def test_a_turn_stays_open_as_it_ends_if_the_user_opened_a_part(app, provider, project):
    app.state.conversation.set_mode(Mode.FULL)
    provider.script(
        call("terminal", command="echo $((6 * 7))"), call("terminal", command=WAIT), "Ok"
    )
    app.send("Go")
    await app.sees(f"{WAIT} running")
    await app.click("Ran 1 command")
    await app.click("Run echo")

    (project.parent / "go").touch()

    await app.sees("Ran 2 commands")
    await app.sees("tokens ")
    assert "42\n[exit 0]" in app.text


async def test_a_refused_or_stopped_call_does_not_read_failed(app, provider):
    app.state.conversation.set_mode(Mode.ASK)
    later = call("terminal", command="echo never")
    sleep = call("terminal", command="echo $((6 * 7)); sleep 60")
    provider.script(call("write_file", path="a.txt", content="a"), reply("", sleep, later))
    app.send("Go")
    await app.click("No…")
    app.send("Not that")
    await app.sees("sleep 60 waiting for you")
    await app.click("Allow once")
    await app.sees("42")

    await app.click("Stop")

    await app.sees("1 refused 2 stopped")
    await app.click(next(e for e in app.text.split("\n") if e.endswith("1 refused 2 stopped")))
    for card in ["Write a.txt refused", "sleep 60 stopped", "echo never stopped"]:
        await app.sees(card)
    assert "failed" not in app.text


async def test_only_a_turn_that_changed_something_offers_review_and_undo(app, provider, project):
    app.state.conversation.set_mode(Mode.FULL)
    (project / "a.txt").write_text("one\ntwo\n")
    script = "echo three > a.txt" + "".join(f"; echo '' > b{n}.txt" for n in range(1, 7))
    provider.script(
        call("terminal", command="ls"), "Nothing.", call("terminal", command=script), "Ok"
    )
    wanted = []
    app.state.changes_wanted.connect(wanted.append)
    await app.ask("Look")
    await app.ask("Change")

    await app.sees("Changed 7 files")

    names = app.text.split("\n")
    assert (names.count("Review"), names.count("Undo")) == (1, 1)
    assert {"a.txt +1 −2", "b1.txt added +1", "and 2 more"} <= set(names)
    await app.click("a.txt +1 −2")
    assert wanted == [2]


async def test_find_and_a_search_hit_open_what_hides_them(app):
    steps = [step(n, says="Halfway." * (n == 3)) for n in range(6)]
    await reopen(app, turn("one", steps) + turn("two", [step(n) for n in range(6, 9)]))
    await app.sees("Explored 6 files")

    await find(app, "output 7.")
    await app.sees("Output 7.")
    assert "Halfway." not in app.text
    app.state.reveal_wanted.emit(3 + 3 * 4 + 2)  # The result of the fifth step.
    await app.sees("Read f4.py")
    assert "Read f1.py" not in app.text


async def test_a_closed_group_shows_only_its_latest_failures(app):
    await reopen(app, turn("one", [step(n, is_error=True) for n in range(9)], Outcome.FAILED))

    await app.sees("9 calls 9 failed")
    assert sorted(re.findall(r"Read f(\d)", app.text)) == ["6", "7", "8"]


@pytest.fixture
async def huge(app):
    """Two short turns around two of 200 steps, in which the user spoke. One was stopped."""
    app.window.resize(1100, 1100)
    events = turn("first", [])
    for name, start in [("A", 0), ("B", 1000)]:
        steps = [step(n, says=f"Step {n}." * (n % 5 == 0)) for n in range(start, start + 200)]
        steps.insert(100, [UserMessage(text=f"Steering {name}.")])
        events += turn(name, steps, Outcome.COMPLETED if start else Outcome.CANCELLED)
    await reopen(app, events + turn("last", []))
    await app.until(lambda: any("Question first." in row.findable() for row in app.transcript.rows))
    return app


async def test_a_long_turn_is_shown_and_priced_without_reading_its_steps(huge):
    await huge.until(lambda: huge.text.count("$2.00") == 2)

    said = [row.findable() for row in huge.transcript.rows if row.findable()]
    assert said[2:8] == [
        f"{what} {n}." for n in "AB" for what in ("Question", "Steering", "Answer")
    ]
    assert huge.text.count("Took 200 steps") == 2
    assert len(huge.transcript.timeline.unfolded_rows()) < 30

    huge.transcript.setFocus()
    QGuiApplication.clipboard().clear()
    huge.press("Ctrl+A")
    huge.press("Ctrl+C")
    assert (await huge.until(QGuiApplication.clipboard().text)).count("Step ") == 80


async def test_a_long_turn_opens_in_place_and_pages_to_its_end(huge):
    view = huge.transcript
    line = max(
        (w for w in huge.shown if w.accessibleName() == "Took 200 steps"), key=lambda w: w.y()
    )
    top = line.y()
    line.setFocus()
    huge.press("Space")

    await huge.sees("Step 1000.")
    await huge.until(lambda: huge.window.focusWidget().accessibleName().startswith("Explored"))
    assert huge.window.focusWidget().y() == top

    def is_at_the_end():
        view.verticalScrollBar().setValue(view.verticalScrollBar().maximum())
        return "Answer last." in huge.text

    await huge.until(is_at_the_end)
    steps = [row.findable() for row in view.rows if row.findable().startswith("Step")]
    assert steps == [f"Step {n}." for n in range(1000, 1200, 5)]


async def test_find_reaches_into_a_long_turn_and_the_place_there_is_kept(huge):
    await find(huge, "output 77.")
    await huge.sees("Output 77.")
    await huge.sees("1 of 1\n")
    huge.press("Escape")
    huge.state.reveal_wanted.emit(6 + 1 + 3 * 50)
    await huge.until(lambda: (row := huge.find("Step 50.")) and row.y() < 80)

    await reopen(huge)

    await huge.sees("Step 50.")


def random_log(rng):
    entries = []
    for number in range(1, 4):
        steps = [
            step(n, says="Words." * (rng.random() < 0.3), is_error=rng.random() < 0.2)
            for n in range(rng.randrange(9))
        ]
        for event in turn(number, steps, rng.choice(list(Outcome))):
            entries.append(Entry(len(entries) + 1, number, 0.0, event))
    return entries


def lines_of(timeline):
    rows = timeline.rows(is_busy=False, is_last=True)
    return [getattr(row, "heading", None) or row.findable() for row in rows]


async def test_a_turn_reads_the_same_live_and_in_pages_of_any_size(long):
    for seed in range(40):
        rng = random.Random(seed)
        entries = random_log(rng)
        live, paged = Timeline(long.transcript.commands), Timeline(long.transcript.commands)
        for entry in entries:
            live.apply(entry)
            lines_of(live)
        while entries:
            cut = max(0, len(entries) - rng.randint(1, 12))
            paged.prepend(entries[cut:])
            lines_of(paged)
            del entries[cut:]

        assert lines_of(paged) == lines_of(live), seed
        for number in range(1, 4):
            for timeline in (live, paged):
                timeline.outline(number).work.header.set_open(True)
        assert lines_of(paged) == lines_of(live), seed
