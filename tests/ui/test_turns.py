"""A turn from the user's side: asking, watching, stopping, and things going wrong."""

import sys

from PySide6.QtGui import QGuiApplication

from tests.fakes.provider import call, error, reply
from tests.harness import text_of
from ullage.domain.modes import Mode


async def test_the_model_finds_a_bug_fixes_it_and_the_meter_shows_the_servers_numbers(
    app, provider, project
):
    (project / "maths.py").write_text("def double(n):\n    return n + 2\n")
    (project / "check.py").write_text("import maths\nassert maths.double(5) == 10\nprint('1 ok')\n")
    provider.script(
        call("ripgrep", pattern="def double"),
        call("read_file", path="maths.py"),
        call("edit_file", path="maths.py", old_text="n + 2", new_text="n * 2"),
        call("terminal", command=f"{sys.executable} -B check.py"),
        reply("It **added** two.", usage=(4_700, 100)),
    )
    await app.click("Permissions")
    await app.choose("Modes", "Full access")

    await app.ask("double(5) is wrong")

    assert (project / "maths.py").read_text() == "def double(n):\n    return n * 2\n"
    assert "def double" in provider.requests[1].messages[-1]["content"]
    assert "It added two." in app.text
    assert "tokens 4800/32000 (15%)" in app.text
    assert app.find("Context").text() == "4,800 / 32,000 · 15%"
    assert "1 ok" not in app.text
    await app.click("Explored 1 file")
    await app.click("Run ")
    await app.sees("1 ok")
    await app.click("Edit maths.py +1 −1")
    await app.sees("-    return n + 2\n+    return n * 2")


async def test_without_the_servers_numbers_the_estimate_is_marked(app, provider):
    provider.script(reply("Hello.", usage=None))

    await app.ask("Hi")

    assert app.find("Context").text().startswith("~")
    assert "tokens ~" in app.text


async def test_escape_stops_a_reply_and_keeps_what_came(app, provider):
    provider.script(reply("The first part. And the rest.", chunk_chars=15).stalled(after=1))
    app.send("Go")
    await app.sees("The first part.")
    app.type("Next")

    app.press("Esc")
    await app.sees("Stopped")

    assert "The first part." in app.text
    assert "the rest" not in app.text
    assert app.draft == "Next"


async def test_a_commands_output_shows_while_it_runs_and_the_button_stops_it(
    launch, provider, home
):
    provider.configure(home)
    provider.script(call("terminal", command="echo $((6 * 7)); sleep 60"))
    app = await launch(mode=Mode.FULL)
    app.send("Go")

    await app.click("Run echo")
    await app.sees("sleep 60\n42")
    assert "running" in app.find("Run echo").accessibleName()
    await app.click("Stop")

    await app.sees("Stopped")


async def test_cards_say_when_a_call_failed_or_was_cut(app, provider, project):
    (project / "big.txt").write_text("a line of text\n" * 20_000)
    provider.script(call("read_file", path="no.txt"), call("read_file", path="big.txt"), "Done.")

    await app.ask("Read")

    await app.click("Explored 1 file 1 failed")
    await app.sees("Read no.txt failed")
    assert "Read big.txt partial" in app.text


async def test_reasoning_is_folded_until_it_is_opened(app, provider):
    provider.script(reply("Four.", reasoning="Two and two."))
    await app.ask("2+2?")
    assert "Two and two." not in app.text

    await app.click("Reasoning")

    await app.sees("Two and two.")


async def test_code_and_whole_replies_copy_as_written(app, provider):
    answer = "Use:\n\n```python\nif a < b:\n\tprint('&amp;')\n```"
    provider.script(answer)
    await app.ask("How?")

    await app.click("Copy code")
    assert QGuiApplication.clipboard().text() == "if a < b:\n\tprint('&amp;')"
    await app.click("Copy the reply")
    assert QGuiApplication.clipboard().text() == answer


async def test_an_error_has_the_providers_words_and_can_be_tried_again(app, provider):
    provider.script(error(401, "Bad <b>key</b>."), "Welcome.")
    await app.ask("Hello there")
    assert "Bad <b>key</b>." in app.text

    await app.click("Try again")

    await app.sees("Welcome.")
    assert text_of(provider.requests[-1]).count("Hello there") == 1
    assert app.find("Try again") is None


async def test_the_countdown_to_a_retry_can_be_cancelled(app, provider):
    provider.script(error(429, "Slow down.", {"retry-after": "25"}))
    app.send("Go")
    await app.sees("Retry 1 of")
    assert " in 2" in app.text

    await app.click("Cancel")

    await app.sees("Stopped")
    assert len(provider.requests) == 1


async def test_text_from_a_reply_that_broke_off_is_not_shown_twice(app, provider):
    provider.script(reply("Once only.").broken(), "Once only.")

    await app.ask("Go")

    assert app.text.count("Once only.") == 1


async def test_a_background_command_is_listed_until_it_is_stopped(launch, provider, home):
    provider.configure(home)
    provider.script(call("terminal", command="sleep 60", background=True), "Started.")
    app = await launch(mode=Mode.FULL)
    app.send("Serve")

    await app.click("Stop sleep 60")

    await app.until(lambda: app.find("Background commands") is None)
    assert app.state.conversation.files.background == ()
