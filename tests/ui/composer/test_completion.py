import asyncio

from PySide6.QtGui import QInputMethodEvent
from PySide6.QtWidgets import QApplication

from tests.mcp.servers import add_servers, unruly, until_running
from ullage_daemon.protocol.mentions import FindFiles


async def test_a_mention_finds_a_new_file_and_sends_only_its_path(app, provider, project):
    provider.script("Yes.")
    app.find("Message").insertPlainText("😀 见")
    app.type("@mynt")
    await app.sees("No file matches")
    app.press("Escape")
    assert "No file matches" not in app.text
    (project / "my notes.md").write_text("Private words")
    (project / "my other notes.md").touch()

    app.type(" @mynt")
    await app.sees("my other notes.md")
    app.press("Down")
    app.press("Tab")
    app.type("and @no")
    await app.choose("Suggestions", "my notes.md")
    await app.ask("")

    sent = provider.requests[0].messages[-1]["content"]
    assert sent == "😀 见@mynt `my other notes.md` and `my notes.md` "


async def test_enter_waits_for_the_list_to_answer_the_last_key(app, project):
    for name in ("a.py", "zebra.py"):
        (project / name).touch()
    app.type("@")
    await app.sees("zebra.py")

    app.send("z")

    await app.until(lambda: app.draft == "`zebra.py` ")


async def test_enter_waits_for_the_first_listing_too(launch, provider, home, project):
    provider.configure(home)
    (project / "zebra.py").touch()
    app = await launch()

    app.send("@z")

    await app.until(lambda: app.draft == "`zebra.py` ")


async def test_the_project_is_listed_before_the_first_mention(launch, project):
    (project / "zebra.py").touch()
    executor = (await launch()).state.conversation._project.executor

    async with asyncio.timeout(20):
        while not (found := await executor.call(FindFiles("z", 1))):
            pass

    assert found == ["zebra.py"]


async def test_the_enter_that_ends_a_composition_leaves_the_list_alone(app, provider, project):
    (project / "設計.md").touch()
    editor = app.find("Message")
    app.type("@")
    await app.sees("設計.md")
    QApplication.sendEvent(editor, QInputMethodEvent("せつ", []))

    app.press("Return")
    commit = QInputMethodEvent()
    commit.setCommitString("設")
    QApplication.sendEvent(editor, commit)
    assert app.draft == "@設"
    app.press("Return")

    await app.until(lambda: app.draft == "`設計.md` ")
    assert provider.requests == []


async def test_a_slash_lists_commands_but_a_path_or_an_address_lists_nothing(app, project):
    (skill := project / ".agents/skills/ship/SKILL.md").parent.mkdir(parents=True)
    skill.write_text("---\nname: ship\ndescription: Cut a release\n---\nTag it.")
    app.type("/sh")
    await app.sees("Cut a release")
    app.press("Ctrl+A")
    app.type("/comp")
    await app.sees("replacing older messages")
    app.press("Return")
    assert app.draft == "/compact "

    for text in ("/usr/co", "see /co", "me@ex"):
        app.press("Ctrl+A")
        app.type(text)
        assert app.find("Suggestions") is None


async def test_up_and_down_go_through_the_projects_prompts(app, launch, provider):
    provider.respond_with(lambda _: "Yes.")
    await app.ask("One")
    await app.click("New conversation")
    await app.until(lambda: app.state.is_new)
    app.type("Two")
    app.press("Shift+Return")
    await app.ask("lines @a ")
    await app.close()
    app = await launch()

    app.press("Up")
    await app.until(lambda: app.draft == "Two\nlines @a ")
    drafts = []
    for key in ("Up", "Up", "Up", "Down", "Down"):
        app.press(key)
        drafts.append(app.draft[:3])
    assert drafts == ["Two", "One", "One", "Two", ""]

    app.type("Mine")
    app.press("Up")
    assert app.draft == "Mine"


async def test_a_deleted_conversation_leaves_no_prompt_and_no_draft(app, provider, home):
    provider.respond_with(lambda _: "Yes.")
    await app.ask("Kept")
    await app.click("New conversation")
    await app.until(lambda: app.state.is_new)
    await app.ask("Secret")
    app.type("Unsent secret")
    await app.until(lambda: list(home.data_dir.glob("drafts/*")))

    next(action for action in app.window.actions() if action.text().startswith("Delete")).trigger()
    await app.click("Delete")
    await app.until(lambda: app.draft == "" and "Secret" not in app.text)
    app.press("Up")

    await app.until(lambda: app.draft == "Kept")
    app.press("Down")
    await app.close()
    assert list(home.data_dir.glob("drafts/*")) == []


async def test_a_servers_prompts_and_resources_are_suggested(launch, provider, home):
    provider.configure(home, context_window=200_000)
    add_servers(home, s=unruly("library"))
    provider.script("Done.")
    app = await launch()
    await until_running(app.state.conversation)

    app.type("/s__review")
    await app.sees("Reviews a file")
    app.press("Tab")
    app.type("a.py @notes")
    await app.choose("Suggestions", "The my notes")
    await app.ask("")

    sent = provider.requests[0].messages[-1]["content"]
    assert sent.startswith("/mcp__s__Review_code a.py @s:note://my%20notes ")
    assert 'Review {"file": "a.py"' in sent
    assert "Buy cheese." in sent
