import pytest

from tests.fakes.provider import call
from ullage.domain.modes import Mode


@pytest.fixture
async def app(launch, provider, home):
    provider.configure(home)
    return await launch(mode=Mode.ASK)


async def test_a_command_is_shown_exactly_and_runs_once_allowed(app, provider, project):
    provider.script(call("terminal", command="echo 'a <b>'\nmkdir c"), "Done.")
    app.send("Go")
    await app.ready("Allow once")
    assert "echo 'a <b>'\nmkdir c" in app.text
    assert "Go needs you" in app.text
    assert not (project / "c").exists()

    await app.click("Allow once")

    await app.sees("Done.")
    assert (project / "c").exists()


async def test_a_message_that_is_no_verdict_only_steers_and_the_shortcut_answers(
    app, provider, project
):
    provider.script(call("write_file", path="new.txt", content="hello\n"), "Done.")
    app.send("Go")
    await app.ready("Allow once")
    assert "+hello" in app.text

    app.send("yes 1 2 3 ")
    app.press("Ctrl+Return")
    await app.sees("At the next step:")
    assert app.state.status == "waiting"
    app.press("Ctrl+1")

    await app.sees("Done.")
    assert (project / "new.txt").read_text() == "hello\n"
    assert "yes 1 2 3" in provider.requests[-1].messages[-1]["content"]


async def test_always_spares_the_next_question(app, provider, project):
    provider.script(*(call("write_file", path=name, content="") for name in "ab"), "Done.")
    app.send("Go")

    await app.click("Always for this project")

    await app.sees("Done.")
    assert (project / "b").exists()


async def test_a_refusal_takes_its_reason_to_the_model(app, provider, project):
    provider.script(call("terminal", command="mkdir a"), "Understood.")
    app.send("Go")

    await app.click("No…")
    reason = app.find("Reason")
    await app.until(
        lambda: reason.visibleRegion().boundingRect().height() >= reason.sizeHint().height()
    )
    app.send("Not today")

    await app.sees("Understood.")
    assert "Not today" in provider.requests[-1].messages[-1]["content"]
    assert not (project / "a").exists()
    app.type("thanks")
    assert app.draft == "thanks"


async def test_characters_that_could_disguise_a_command_are_spelled_out(app, provider):
    provider.script(call("terminal", command="echo \u202esafe\rls"))

    app.send("Go")

    await app.sees("echo ⟨U+202E⟩safe⟨U+000D⟩ls")


async def test_a_question_is_still_there_after_a_visit_to_another_conversation(app, provider):
    provider.script(call("terminal", command="true"), "Elsewhere.", "Back again.")
    app.send("First")
    await app.ready("Allow once")
    await app.click("New conversation")
    await app.until(lambda: app.state.is_new)
    await app.ask("Second")
    assert app.find("Allow once") is None

    await app.choose("Conversations", "First needs you")
    await app.click("Allow once")

    await app.sees("Back again.")


async def test_a_patch_shows_what_it_does_to_each_file(app, provider, project):
    (project / "old.txt").write_text("gone\n")
    (project / "a.py").write_text("x = 1\n")
    patch = (
        "*** Begin Patch\n*** Delete File: old.txt\n"
        "*** Update File: a.py\n*** Move to: b.py\n-x = 1\n+x = 2\n*** End Patch"
    )
    provider.script(call("apply_patch", patch=patch), "Done.")
    app.send("Go")
    await app.ready("Allow once")
    assert "Delete old.txt\n@@ -1,1 +0,0 @@\n-gone\n\nMove a.py to b.py\n" in app.text

    await app.click("Allow once")

    await app.sees("Done.")
    assert [path.name for path in project.iterdir()] == ["b.py"]
