"""Scheduled runs, as real conversations in real worktrees."""

import asyncio
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.agent.test_budgets import PRICE, Spendthrift
from tests.fakes.provider import Usage, call, error, reply
from tests.harness import Chat, set_config, text_of, until
from tests.repositories import git, make_repository
from ullage.agent.api import Agent, parse_schedule
from ullage.domain.errors import SetupError, UllageError
from ullage.domain.events import StopConditions
from ullage.domain.modes import Mode
from ullage.domain.options import ConversationSpec
from ullage.domain.schedules import TaskDefinition


class Tasks:
    def __init__(self, agent, project):
        self.agent, self.scheduler, self._project = agent, agent.scheduler, project
        self.ahead_s = 0

    async def add(self, prompt="Tidy up.", *, check="", limit=1.0, **fields):
        usual = {
            "folder": str(self._project),
            "schedule": parse_schedule("every hour", time.time()),
            "stop_conditions": StopConditions(max_cost=limit, check=check),
        }
        return await self.scheduler.save(TaskDefinition(prompt=prompt, **usual | fields))

    async def tick(self, *, attended=False):
        """Tick an hour later."""
        self.ahead_s += 3600
        return await self.scheduler.tick(attended=attended)


@pytest.fixture
async def tasks(provider, home, project, monkeypatch):
    provider.configure(home, context_window=200_000, price=PRICE)
    make_repository(project, {"notes.txt": "one\n"})
    tasks = Tasks(await Agent.start(), project)
    start_s, began_s = time.time() // 3600 * 3600 + 60, time.monotonic()
    monkeypatch.setattr(time, "time", lambda: start_s + time.monotonic() - began_s + tasks.ahead_s)
    yield tasks
    await tasks.agent.close()


async def test_a_run_works_in_a_worktree_until_its_check_passes(tasks, provider, project):
    provider.script("Nothing to do.", call("write_file", path="new.txt", content="x"), "Added it.")
    await tasks.add(check="test -f new.txt")
    assert await tasks.scheduler.tick(attended=False) == []

    [report] = await tasks.tick()

    assert (report.run.outcome, report.run.changed_files) == ("completed", 1)
    assert report.run.message == "The check passed: test -f new.txt"
    assert (report.last_reply, report.spend.requests) == ("Added it.", 3)
    assert Path(report.run.worktree, "new.txt").exists()
    assert git(project, "status", "--short") == ""
    assert await tasks.scheduler.tick(attended=False) == []


async def test_a_run_that_changed_nothing_leaves_no_worktree_and_can_go_on(
    tasks, provider, project
):
    provider.script(call("terminal", command="sleep 600", background=True), "All well.", "Yes.")
    await tasks.add()

    [report] = await tasks.tick()

    assert (report.run.worktree, report.facts.endswith("no changes")) == (None, True)
    assert len(git(project, "worktree", "list").splitlines()) == 1
    assert git(project, "branch") == "* main\n"
    spec = ConversationSpec(resume=report.run.conversation_id)
    chat = Chat(tasks.agent, await tasks.agent.open(spec))
    assert chat.conversation.workspace == str(project)
    assert (await chat.ask("Sure?")).outcome == "completed"
    assert f"The project is {project}," in text_of(provider.requests[-1])


async def test_continue_prefers_the_users_conversation_to_a_later_run(tasks, provider, project):
    provider.respond_with(lambda _: "Done.")
    own = await tasks.agent.open(ConversationSpec(str(project)))
    await Chat(tasks.agent, own).ask()
    await tasks.add(worktree=False)
    [report] = await tasks.tick()
    latest = ConversationSpec(str(project), continue_last=True)

    assert (await tasks.agent.open(latest)).id == own.id

    run = await tasks.agent.open(ConversationSpec(resume=report.run.conversation_id))
    await Chat(tasks.agent, run).ask()
    assert (await tasks.agent.open(latest)).id == run.id


async def test_a_frequent_task_does_not_hide_the_last_run_of_another(tasks, provider, monkeypatch):
    monkeypatch.setattr("ullage.agent.schedules.scheduler.LISTED_RUNS", 2)
    provider.respond_with(lambda _: "Done.")
    rare, often = [await tasks.add(name, worktree=False) for name in ("Rare.", "Often.")]

    for task in (rare, often, often, often):
        await tasks.scheduler.run_now(task.id, attended=False)

    assert [each.task.title for each in await tasks.scheduler.runs()] == ["Often", "Often", "Rare"]


async def test_a_worktree_is_refused_where_there_is_no_commit_to_start_from(tasks, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    git(empty, "init")

    with pytest.raises(SetupError, match="Commit first"):
        await tasks.add(folder=str(empty))

    assert await tasks.add(folder=str(empty), worktree=False)


async def test_three_failures_in_a_row_pause_the_task(tasks, provider):
    task = await tasks.add(worktree=False)
    refusal = error(401, "No.")
    provider.script(refusal, refusal, "Fine.", refusal, refusal, refusal, "Fine again.")

    reports = [report for _ in range(7) for report in await tasks.tick()]

    assert [bool(each.task.pause_reason) for each in reports] == [False] * 5 + [True]
    await tasks.scheduler.set_paused(task.id, False)
    assert await tasks.scheduler.tick(attended=False) == []
    assert [each.run.outcome for each in await tasks.tick()] == ["completed"]


async def test_the_weekly_budget_applies_as_well_and_pauses_no_task(tasks, provider, home):
    model = Spendthrift(provider)
    set_config(home, "budget", cost_budget_per_user_7d=1.5)
    await tasks.add(worktree=False)

    reports = [report for _ in range(4) for report in await tasks.tick()]

    assert [each.run.outcome for each in reports] == ["limit", "budget", "budget", "budget"]
    assert reports[0].spend.cost <= 1.0 < model.dollars <= 1.5
    assert reports[-1].task.pause_reason is None


async def test_a_limit_with_no_room_for_one_request_says_so(tasks, provider):
    await tasks.add(limit=0.001, worktree=False)

    [report] = await tasks.tick()

    assert (report.run.outcome, provider.requests) == ("limit", [])
    assert "too little for even one request" in report.message


async def test_a_result_counts_tokens_as_the_limit_does(tasks, provider, home):
    provider.configure(home, "unpriced", context_window=200_000)
    provider.script(reply("Done.").but(usage=Usage(3_000, 100, cached=2_000)))
    conditions = StopConditions(max_tokens=50_000)
    await tasks.add(model="unpriced", stop_conditions=conditions, worktree=False)

    [report] = await tasks.tick()

    assert report.facts == "1,100 tokens · no changes"


async def test_a_missing_folder_a_bad_time_or_a_damaged_task_holds_up_no_other(
    tasks, provider, home, tmp_path
):
    (gone := tmp_path / "gone").mkdir()
    await tasks.add("Gone.", folder=str(gone))
    bad, damaged = await tasks.add("Bad."), await tasks.add("Damaged.")
    await tasks.add("Good.")
    await tasks.add("Also good.")
    gone.rmdir()
    with closing(sqlite3.connect(home.database)) as connection, connection:
        change = "UPDATE tasks SET definition = json_set(definition, ?, '99 * * * *') WHERE id = ?"
        connection.execute(change, ("$.schedule.cron", bad.id))
        connection.execute(change, ("$.schedule", damaged.id))
    provider.script("Done.", "Done.")

    ran = {each.task.title: each.run for each in await tasks.tick()}

    assert f"{gone} is missing" in ran["Gone"].message
    assert "bad minute" in ran["Bad"].message
    assert (ran["Good"].outcome, ran["Also good"].outcome) == ("completed", "completed")
    statuses = [each.status for each in await tasks.scheduler.tasks()]
    assert ["Paused" in status for status in statuses] == [False, True, True, False, False]


async def test_a_run_never_overlaps_the_one_before(tasks, provider):
    provider.script(reply("Slow.").stalled(after=1), "Next.")
    task = await tasks.add(worktree=False)
    first = asyncio.create_task(tasks.tick())
    await until(provider.stalling.is_set)

    assert await tasks.tick() == await tasks.tick() == []
    with pytest.raises(UllageError, match="running already"):
        await tasks.scheduler.run_now(task.id, attended=False)

    provider.release()
    await first
    assert [each.last_reply for each in await tasks.scheduler.tick(attended=False)] == ["Next."]
    assert await tasks.scheduler.tick(attended=False) == []


async def test_approval_is_refused_with_no_one_there_even_if_the_default_is_full(
    tasks, provider, home, project
):
    set_config(home, "permissions", mode="full")
    provider.script(call("terminal", command="touch made", unsandboxed=True), "I could not.")
    await tasks.add(worktree=False)

    await tasks.tick()

    assert "no one is there" in text_of(provider.requests[-1])
    assert not (project / "made").exists()


async def test_the_model_can_not_make_or_change_a_task(tasks, provider, home, project):
    task = await tasks.add(worktree=False)
    script = "import sqlite3, sys; sqlite3.connect(sys.argv[1], isolation_level=None).execute"
    (project / "edit.py").write_text(f"{script}('DELETE FROM tasks')")
    (project / "database").write_text(str(home.database))
    provider.script(
        call("terminal", command="python3 edit.py $(cat database)"),
        call("write_file", path=str(home.database), content=""),
        "Tried.",
    )

    await tasks.tick()

    [report] = await tasks.scheduler.tasks()
    assert (report.task.definition, report.task.pause_reason) == (task.definition, None)
    assert "sqlite3.OperationalError" in text_of(provider.requests[-1])


async def test_a_prompt_is_never_a_slash_command(tasks, provider):
    provider.script("Done.")
    await tasks.add("/limit off", worktree=False)

    [report] = await tasks.tick()

    assert (report.run.outcome, len(provider.requests)) == ("completed", 1)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"limit": None}, "Give a limit"),
        ({"prompt": " "}, "Write a prompt"),
        ({"mode": Mode.FULL}, "full access"),
        ({"model": "unpriced"}, "limit in tokens"),
    ],
)
async def test_a_task_that_could_not_be_held_is_refused(tasks, provider, home, fields, cause):
    provider.configure(home, "unpriced", base_url=provider.base_url, context_window=8000)

    with pytest.raises(SetupError, match=cause):
        await tasks.add(**fields)

    assert await tasks.scheduler.tasks() == []
