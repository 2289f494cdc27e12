"""What is typed in the composer, and is not simply a message."""

import pytest

from tests.fakes.provider import call, reply
from tests.harness import text_of
from ullage.domain.modes import Mode


@pytest.mark.parametrize("command", ["/clear", "/NEW"])
async def test_clear_starts_afresh_in_the_same_mode(app, provider, command):
    provider.script("One.", "Two.")
    await app.ask("The old task")
    app.state.conversation.set_mode(Mode.ASK)

    app.send(f"{command} The new task")
    await app.until(lambda: app.state.is_new and app.draft == "The new task")
    await app.ask("")

    assert "The old task" not in text_of(provider.requests[-1])
    assert (len(provider.requests), app.state.conversation.mode) == (2, Mode.ASK)
    assert "The old task" in app.text


async def test_a_shell_command_runs_at_once_and_the_model_hears_of_it(app, provider, project):
    (project / ".env").write_text("API_TOKEN=f00d9c1e77ab4c21d3e5\n")
    provider.script("Noted.")
    app.type("!cat .env; echo $((6 * 7)) | tee answer")
    await app.sees("outside the sandbox")

    app.press("Return")
    await app.sees("[exit 0]")
    assert ((project / "answer").read_text(), provider.requests) == ("42\n", [])
    await app.idle()
    await app.ask("What did I get?")

    sent = text_of(provider.requests[0])
    assert "42\n" in sent
    assert "f00d9c1e77ab4c21d3e5" not in sent
    assert app.state.conversation.title == "What did I get?"


async def test_a_shell_commands_output_is_shown_once_whenever_it_is_reopened(app, launch, provider):
    provider.script("One.", "Two.")
    await app.ask("The task")
    app.send("!echo $((6 * 7000))")
    await app.sees("42000")
    await app.idle()
    app.press("Ctrl+N")
    await app.until(lambda: app.state.is_new)
    await app.choose("Conversations", "The task")
    await app.sees("42000")

    app.send("Go on")
    await app.sees("Two.")
    assert app.text.count("42000") == 1
    await app.close()
    again = await launch(None)

    await again.sees("Two.")
    assert again.text.count("42000") == 1


async def test_esc_stops_a_shell_command_and_gives_it_back(app, project):
    app.send("!mkdir begun; sleep 600")
    await app.until((project / "begun").exists)

    app.press("Esc")

    await app.until(lambda: not app.state.is_busy and app.draft == "!mkdir begun; sleep 600")


@pytest.mark.parametrize("text", ["![a](a.png) is wrong", "!!! it broke", "/etc/hosts is odd"])
async def test_what_only_looks_like_a_command_is_sent(app, provider, text):
    provider.script("Noted.")

    await app.ask(text)

    assert text in text_of(provider.requests[0])


async def test_an_unknown_command_asks_before_it_is_sent(app, provider):
    provider.script("Noted.")
    app.send("/compcat now")
    await app.sees("Did you mean /compact?")
    await app.click("Keep editing")
    assert (app.draft, provider.requests) == ("/compcat now", [])

    app.press("Return")
    await app.click("Send as a message")

    await app.sees("Noted.")
    assert "/compcat now" in text_of(provider.requests[0])


async def test_review_asks_the_model_for_one(app, provider):
    provider.script("No bugs.")

    app.send("/review the parser")

    await app.sees("No bugs.")
    assert "Review code for the user, and change no file." in text_of(provider.requests[0])


@pytest.mark.parametrize(
    ("typed", "runs", "is_passed_on"),
    [("Yes!", True, False), ("no", False, False), ("No, call it b", False, True)],
)
async def test_an_approval_takes_a_typed_answer(
    launch, provider, home, project, typed, runs, is_passed_on
):
    provider.configure(home)
    provider.script(call("terminal", command="mkdir a"), "Over.")
    app = await launch(mode=Mode.ASK)
    app.send("Go")
    await app.ready("Allow once")

    app.window.composer.setFocus()
    app.send(typed)

    await app.sees("Over.")
    assert (project / "a").exists() == runs
    assert (provider.requests[-1].messages[-1]["role"] == "user") == is_passed_on


async def test_a_word_begun_before_the_question_approves_nothing(launch, provider, home):
    provider.configure(home)
    provider.script(reply("First this.", call("terminal", command="touch a")).stalled(after=1))
    app = await launch(mode=Mode.ASK)
    app.send("Go")
    await app.sees("First")
    app.type("ok")
    provider.release()
    await app.ready("Allow once")

    app.press("Return")

    await app.sees("At the next step:")
    assert app.state.status == "waiting"


async def test_page_up_scrolls_the_transcript(app, provider):
    provider.script(reply("A line.\n\n" * 150))
    await app.ask("Go")
    bar = app.transcript.verticalScrollBar()
    await app.until(lambda: bar.value() == bar.maximum() > 2 * bar.pageStep())

    app.press("PgUp")
    assert bar.maximum() - bar.value() >= bar.pageStep() // 2

    app.press("PgDown")
    app.press("PgDown")
    await app.until(lambda: bar.value() == bar.maximum())
