"""The Schedules page and its form, and the composer's limit and check."""

import shutil

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtGui import QAction

from tests.agent.test_budgets import PRICE, Spendthrift
from tests.fakes.provider import call, reply
from tests.repositories import make_repository
from ullage.agent.api import on_own_thread
from ullage.ui.schedules.controller import ScheduleController


@pytest.fixture
async def app(launch, provider, home, project):
    provider.configure(home, context_window=200_000, price=PRICE)
    if shutil.which("git"):  # Otherwise tasks run in the project itself, with no worktree.
        make_repository(project, {"notes.txt": "one\n"})
    return await launch()


async def fill(app, **fields):
    for name, text in fields.items():
        field = await app.ready(name)
        field.setFocus()
        field.selectAll()
        app.type(text)


async def add_task(app, when="every weekday at 9"):
    await app.click("Schedules")
    await app.click("New task")
    await fill(app, Prompt="Tidy the notes.", When=when, Limit="0.50")
    await app.click("Save")
    await app.ready("Remove: Tidy the notes")


async def test_the_form_shows_the_ceiling_and_refuses_what_could_not_run(app):
    await app.click("Schedules")
    await app.click("New task")
    await fill(app, Prompt="Tidy the notes.")
    await app.click("Save")
    await app.sees("Give a limit for each run")

    await fill(app, Limit="0.50")
    await app.sees("At most $11.50 a month: 23 runs of up to $0.50.")
    assert app.find("Next: ").text().count("09:00") == 3
    await fill(app, When="whenever")
    await app.sees("“whenever” is not a time")
    assert await app.state.agent.scheduler.tasks() == []


async def test_a_due_task_runs_and_its_changes_can_be_reviewed(app, provider):
    provider.script(call("write_file", path="new.txt", content="Fresh line\n"), "I added a file.")

    await add_task(app, "in 1 second")

    await app.sees("I added a file.")
    await app.click("Review changes: Tidy the notes")
    await app.sees("new.txt")
    assert app.state.conversation.title == "Tidy the notes"
    await app.until(
        lambda: not app.state.findChild(ScheduleController).findChild(QTimer).isActive()
    )


async def test_approval_waits_and_a_watched_run_stays_open_when_its_worktree_goes(
    app, provider, project
):
    provider.script(call("terminal", command="true", unsandboxed=True), "Nothing to do.", "Yes.")
    await add_task(app, "2150-01-01 09:00")
    await app.click("Run now")
    await app.sees("Needs you")
    await app.click("Open: Tidy the notes")

    await app.click("Allow once")

    await app.until(lambda: app.state.conversation.workspace == str(project))
    await app.sees("its worktree was removed")
    await fill(app, Message="Sure?")
    app.press("Return")
    await app.sees("Yes.")


async def test_a_task_from_the_command_line_is_run_and_announced(app, provider, ullage):
    provider.script("Seen to.")
    arguments = ("schedule", "add", "--at", "in 1 second", "--max-tokens", "50k", "From afar.")

    await on_own_thread(lambda: ullage(*arguments))

    await app.sees("Scheduled task: finished: “From afar”")
    await app.click("Show")
    await app.sees("Seen to.")


async def test_a_run_at_its_limit_is_listed_with_no_second_warning(app, provider):
    Spendthrift(provider)

    await add_task(app, "in 1 second")

    await app.sees("The next request could have passed the limit of $0.50.")
    assert "Budget warning" not in app.text


async def test_an_old_run_that_comes_into_the_list_is_not_announced(
    app, launch, provider, monkeypatch
):
    monkeypatch.setattr("ullage.agent.schedules.scheduler.LISTED_RUNS", 2)
    provider.respond_with(lambda _: "Done.")
    await add_task(app, "2150-01-01 09:00")
    scheduler = app.state.agent.scheduler
    [kept] = (each.task for each in await scheduler.tasks())
    removed = await scheduler.save(kept.definition)
    for task in (kept, kept, removed):
        await scheduler.run_now(task.id, attended=False)
    await app.close()
    app = await launch()
    scheduler, announced = app.state.agent.scheduler, []
    app.state.run_ended.connect(announced.append)
    poll = app.state.findChild(ScheduleController)._poll
    await poll(is_change=True)

    await scheduler.remove(removed.id)
    await poll(is_change=True)
    [new] = await scheduler.run_now(kept.id, attended=False)

    await app.until(lambda: announced)
    assert [each.run.id for each in announced] == [new.run.id]


async def test_a_task_is_paused_edited_and_removed(app):
    await add_task(app, "0 0 29 2 *")

    await app.click("Pause")
    await app.ready("Resume: Tidy the notes")
    await app.click("Edit: Tidy the notes")
    await fill(app, Limit="2")
    await app.click("Save")
    await app.until(lambda: not app.find("Save"))
    await app.sees("At most $2.00 a month")
    await app.click("Remove: Tidy the notes")
    await app.click("Remove")

    await app.sees("No tasks yet.")


async def test_quitting_interrupts_a_run_and_the_next_launch_tidies_it(app, launch, provider):
    provider.script(reply("Half.").stalled(after=1))
    await add_task(app, "in 1 second")
    await app.until(provider.stalling.is_set)

    await app.close()
    app = await launch()

    await app.sees("Scheduled task: interrupted")
    [report] = await app.state.agent.scheduler.runs()
    assert (report.run.worktree, len(provider.requests)) == (None, 1)


async def test_a_task_starts_from_a_conversation_with_its_limit_and_check(app, provider):
    provider.script("Done.")
    await app.click("Limit and check")
    await fill(app, Limit="3", Check="true")
    await app.click("Save")
    await app.ready("Limit and check: $3.00, true")
    await fill(app, Message="Update the index.")
    app.press("Return")
    await app.sees("The check passed: true")
    [action] = (a for a in app.window.findChildren(QAction) if a.text().startswith("Run this on"))
    await app.until(action.isEnabled)

    action.trigger()

    assert (await app.ready("Prompt")).toPlainText() == "Update the index."
    await app.sees("23 runs of up to $3.00")
    assert app.find("Check").text() == "true"


async def test_the_limit_is_raised_from_the_pause(app, provider):
    model = Spendthrift(provider)
    await app.state.conversation.set_stop_conditions(max_cost=0.3)
    app.send("Go.")
    await app.click("Raise the limit…")
    assert "--max-cost" not in app.text
    provider.script("Finished now.")

    await fill(app, Limit="1")
    await app.click("Save and resume")

    await app.sees("Finished now.")
    assert model.dollars <= 0.3


async def test_continue_opens_the_users_conversation_and_not_a_later_run(launch, provider, home):
    provider.configure(home, context_window=200_000, price=PRICE)
    provider.script("For you.", "For the task.")
    app = await launch()
    await app.ask("My own work")
    await add_task(app, "2150-01-01 09:00")
    await app.click("Run now")
    await app.sees("For the task.")
    await app.close()

    app = await launch(continue_last=True)

    assert app.state.conversation.title == "My own work"
