"""What messages, cards and footers show and offer."""

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QApplication

from tests.fakes.provider import call, reply
from tests.systems import for_shell, wait_for_file
from ullage.domain.events import Outcome, TurnEnd, TurnStart
from ullage.domain.messages import AssistantMessage, Attachment, ToolCall, ToolResult, UserMessage
from ullage.domain.modes import Mode
from ullage.domain.rewrites import Compaction, FileActivity, Fold, Span
from ullage.settings.config_file import edit_config
from ullage.ui.conversations import open_conversation
from ullage.ui.theme.style import apply_theme


async def add_turn(app, *events):
    await app.state.conversation.model()
    end = TurnEnd(outcome=Outcome.COMPLETED)
    await app.state.conversation._state.append(TurnStart(model="fake", mode="auto"), *events, end)


def used(name, arguments, **result):
    return [
        AssistantMessage(text="", tool_calls=(ToolCall(id="a", name=name, arguments=arguments),)),
        ToolResult(call_id="a", name=name, **result),
    ]


async def test_a_closed_card_shows_the_last_lines_only_while_it_runs(app, provider, project):
    app.state.conversation.set_mode(Mode.FULL)
    count = for_shell("seq 100", "1..100")
    provider.script(call("terminal", command=f"{count}; {wait_for_file('go')}"), "Ok")
    app.send("Run")

    await app.sees("\n96\n97\n98\n99\n100")
    assert "\n95\n" not in app.text
    (project / "go").touch()
    await app.idle()
    assert "\n99\n" not in app.text


async def test_a_sub_agents_work_opens_from_its_card_while_it_runs(app, provider):
    parent = app.state.conversation
    report = reply("So far, **so good**.", chunk_chars=6).stalled(after=1)
    provider.script(call("sub_agent", title="Survey", task="Look around."), report, "Ok")
    app.send("Delegate")

    await app.click("Open the sub-agent's work")
    await app.sees("So far")
    provider.release()
    await app.sees("So far, so good.")
    await open_conversation(app.state, parent.id)
    await parent.wait()
    await app.click("Sub-agent Survey")
    await app.sees("So far, so good.")


async def test_a_turn_shows_its_attachments_and_tools(app):
    speech = Attachment(name="call.vtt", text="x" * 100, sent_from=40)
    said = UserMessage(text="", attachments=(speech,))
    tool = used("mcp__tracker__get_issue", '{"number": 7}', text="<b>A bug</b>")
    await add_turn(app, said, *tool, AssistantMessage(text="```\na < b\n```"))

    await app.sees("call.vtt, Cut to the last 60 of 100 characters")
    await app.click("tracker get_issue 7")
    await app.sees("<b>A bug</b>")
    await app.click("Copy code")
    assert QGuiApplication.clipboard().text() == "a < b"


async def test_what_the_model_no_longer_sees_is_marked_and_still_opens(app):
    await add_turn(app, UserMessage(text="Old"), *used("read_file", '{"path": "a"}', text="Aaa"))
    await add_turn(app, UserMessage(text="New"), *used("read_file", '{"path": "b"}', text="Bbb"))
    summary = Compaction(
        span=Span(after_seq=0, through_seq=5),
        summary="It was short.",
        activity=FileActivity(),
        before=900,
        after=100,
        model="fake",
        strategy="manual",
        waited_ms=0,
    )
    await app.state.conversation._state.append(Fold(results=(9,), saved_tokens=1), summary)

    await app.sees("compacted 900")
    assert {"Read a", "Read b"} <= set(app.text.split("\n"))
    for card, status, inside in [("Read a", "summarised", "Aaa"), ("Read b", "folded", "Bbb")]:
        await app.click(card)
        await app.sees(inside)
        assert app.find(f"{card} {status}")
    await app.click("compacted 900")
    await app.sees("It was short.")
    await app.click("Undo compaction")
    await app.until(lambda: "summarised" not in app.text)


async def test_tab_goes_down_the_rows_and_they_follow_the_font_size(long):
    view = long.transcript
    view.verticalScrollBar().setValue(view.verticalScrollBar().value() - 200)
    view.setFocus()
    tops = []
    for _ in range(12):
        long.press("Tab")
        focus = long.window.focusWidget()
        tops.append(focus.mapTo(view, focus.rect().center()).y())
    assert tops == sorted(tops)

    view.follow()
    height = long.find("Answer 199.").height()
    apply_theme(QApplication.instance(), "system", 20)
    try:
        assert long.find("Answer 199.").height() > height
    finally:
        apply_theme(QApplication.instance(), "system", 13)


async def test_a_huge_reply_and_a_huge_diff_are_laid_out_only_where_they_are_seen(app):
    diff = "--- a\n+++ b\n@@ -0,0 +1,100000 @@\n" + "+a line\n" * 100_000
    tool = used("write_file", '{"path": "big", "content": ""}', text="", diff=diff)
    await add_turn(app, UserMessage(text="x" * 5_000_000), *tool)

    await app.click("Write big +100,000")
    await app.sees("+a line")
    assert len(app.text) < 30_000
    app.transcript.select_all()
    assert app.transcript.selected_text().count("+a line") == 100_000


async def test_a_resume_that_gets_nowhere_says_so_on_the_same_card(launch, provider, home):
    provider.configure(home)
    edit_config(home.config_file, {("budget", "token_budget"): 10})
    app = await launch()
    await app.ask("Go")
    rows = len(app.transcript.rows)

    await app.click("Resume")

    await app.sees("It can't go on yet. Paused at")
    await app.idle()
    assert len(app.transcript.rows) == rows
    assert app.find("Resume")
