"""From a change to a pushed branch, and from a worktree back to the project, by clicks and keys."""

from pathlib import Path

import pytest
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMenu

from tests.fakes.provider import call
from tests.harness import text_of
from tests.repositories import add_remote, commit_file, git, make_repository
from tests.ui.driver import LEFT
from ullage.ui import conversations


@pytest.fixture
async def app(launch, provider, home, project):
    make_repository(project, {"a": "1\n", ".gitignore": ".env\n"})
    provider.configure(home, context_window=32_000)
    return await launch()


async def choose(app, text):
    await app.click("Git, on ")
    menu = next(widget for widget in app.shown if isinstance(widget, QMenu))
    chosen = next(each for each in menu.actions() if each.text() == text)
    QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(chosen).center())


async def test_the_users_own_edit_goes_to_a_new_branch_on_the_remote(
    app, project, provider, monkeypatch
):
    remote, pages = add_remote(project, "git@forge.test:team/shop.git"), []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: not pages.append(url.toString()))
    (project / "a").write_text("2\n")
    provider.script("Count to two", "Count\n\nFurther")

    await choose(app, "Switch or create a branch…")
    await app.ready("Branch")
    app.send("my work")
    await app.ready("Git, on my-work")
    await choose(app, "Commit…")
    await app.click("Commit 1 file")
    await app.click("Push…")
    await app.sees("This sends 1 commit to git@forge.test:team/shop.git.")
    assert git(remote, "branch", "--list", "my-work") == ""
    await app.click("Push 1 commit")
    await app.click("Open a pull request…")
    await app.click("Open in the browser")

    await app.sees("Finish the pull request in your browser.")
    assert git(remote, "log", "-1", "--format=%s", "my-work") == "Count to two\n"
    form = "https://forge.test/team/shop/compare/main...my-work"
    assert pages == [f"{form}?expand=1&title=Count&body=Further"]


async def test_commit_ticks_the_conversations_files_and_offers_the_users(app, project, provider):
    provider.script(call("write_file", path="b", content="1\n"), "Done.", "Add b", "Count to two")
    await app.ask("Go on.")
    (project / "a").write_text("2\n")
    app.press("Ctrl+D")

    for subject in ("Add b", "Count to two"):
        await app.click("Commit…")
        await app.click("Commit 1 file")
        await app.sees(f": {subject}")

    assert git(project, "log", "-2", "--format=%s", "--name-only") == (
        "Count to two\n\na\nAdd b\n\nb\n"
    )


async def test_a_conversation_with_no_message_is_listed_only_for_a_revert(app, project, provider):
    (project / "a").write_text("2\n")
    provider.script("Count to two")
    app.send("/commit auto")
    await app.sees("Committed ")
    await conversations.refresh_list(app.state)
    assert (app.state.rows, git(project, "status", "--short")) == ({}, "")

    (project / "a").write_text("3\n")
    app.press("Ctrl+D")
    await app.click("Revert file")
    await app.sees("Reverted changes")
    app.press("Ctrl+N")
    await app.until(lambda: not app.state.front_row)
    await app.choose("Conversations", "Reverted changes")

    await app.sees("Reverted the changes to a.")


async def test_the_branch_follows_a_switch_made_elsewhere(app, project):
    await app.ready("Git, on main")
    git(project, "switch", "-qc", "other")

    await app.come_back()
    await app.ready("Git, on other")
    await choose(app, "Copy the name")

    assert QGuiApplication.clipboard().text() == "other"


async def test_a_folder_that_is_no_repository_cannot_have_a_worktree(launch, provider, home):
    provider.configure(home, context_window=32_000)
    app = await launch()

    app.press("Ctrl+Shift+N")

    await app.sees("is not in a git repository")
    await app.until(lambda: "Making a worktree" not in app.text and "Git, on" not in app.text)


async def test_a_worktree_is_made_ready_and_its_conflict_goes_to_the_model(app, project, provider):
    (project / ".env").write_text("KEY=1\n")
    app.press("Ctrl+Shift+N")
    await app.ready("Git, on ullage/")
    folder = Path(app.state.conversation.workspace)
    await app.sees("This worktree lacks .env.")
    await app.click("Copy them here")
    await app.until(lambda: "This worktree lacks" not in app.text)
    assert (folder / ".env").read_text() == "KEY=1\n"
    (folder / "a").write_text("theirs\n")
    commit_file(project, "a", "mine\n")
    resolve = "git merge main; printf 'mine\\ntheirs\\n' > a; git commit -qam Merge"
    provider.script("Change a", call("terminal", command=resolve), "Resolved.")

    await choose(app, "Bring the work back")
    await app.click("Commit 1 file and bring back")
    await app.sees("This conflicts with main in a. Neither side was changed.")
    assert ((project / "a").read_text(), (folder / "a").read_text()) == ("mine\n", "theirs\n")
    await app.click("Have the model resolve it")
    await app.until(lambda: len(provider.requests) == 3 and not app.state.is_busy)
    await choose(app, "Bring the work back")

    await app.sees("Brought 2 commits back to main.")
    assert "conflicts with main in: a" in text_of(provider.requests[-1])
    assert (project / "a").read_text() == "mine\ntheirs\n"


async def test_a_switch_that_writes_a_file_that_runs_later_waits_for_a_yes(app, project):
    git(project, "switch", "-qc", "other")
    commit_file(project, ".envrc", "true\n")
    git(project, "switch", "-q", "main")

    await choose(app, "Switch or create a branch…")
    await app.choose("Branches", "other")
    await app.sees("This changes files that run later\n.envrc")
    assert not (project / ".envrc").exists()
    await app.click("Switch")

    await app.ready("Git, on other")
