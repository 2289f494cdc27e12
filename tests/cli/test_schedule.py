"""`ullage schedule`, `--max-cost` and `--check`, as real processes."""

import json
import subprocess
from datetime import UTC, datetime

import pytest

from tests.agent.test_budgets import PRICE, Spendthrift
from tests.fakes.provider import reply
from tests.harness import ULLAGE
from tests.repositories import git, make_repository


@pytest.fixture(autouse=True)
def _model(provider, home):
    provider.configure(home, context_window=200_000, price=PRICE)


def add_due(ullage):
    now = datetime.now(UTC).isoformat()
    assert ullage("schedule", "add", "--at", now, "--max-cost", "1", "Look around.").status == 0


def listed(ullage):
    return json.loads(ullage("schedule", "list", "--json").out)


def test_a_task_is_added_run_paused_and_removed(ullage, provider):
    model = Spendthrift(provider)
    added = ullage("schedule", "add", "--cron", "0 9 * * 1-5", "--max-cost", "$0.50", "Triage.")
    task_id = added.out.split()[0]
    assert "At most $11.50 a month: 23 runs of up to $0.50." in added.out
    assert "no git repository" in added.err
    assert ullage("schedule", "pause", task_id).out == "Paused: Triage\n"

    ran = ullage("schedule", "run", task_id)

    assert (ran.status, "Reached its limit" in ran.out) == (3, True)
    [task] = listed(ullage)
    assert (task["paused"], task["runs"][0]["cost"]) == (True, pytest.approx(model.dollars))
    assert model.dollars <= 0.5
    assert ullage("schedule", "remove", task_id).status == 0
    assert ullage("schedule", "run", task_id).status == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--cron", "@daily"], "--max-cost --max-tokens is required"),
        (["--cron", "@daily", "--max-cost", "nan"], "not an amount"),
        (["--cron", "0 25 * * *", "--max-cost", "1"], "bad hour"),
        (["--at", "2020-01-01T09:00", "--max-cost", "1"], "has passed"),
        (["--cron", "@daily", "--max-cost", "1", "--folder", "~no-such-user"], "not a folder"),
    ],
)
def test_a_bad_task_is_refused(ullage, options, cause):
    run = ullage("schedule", "add", *options, "Work.")

    assert (run.status, cause in run.err) == (2, True)


def test_processes_that_tick_together_run_a_task_once(ullage, provider, project):
    provider.respond_with(lambda _: "Done.")
    add_due(ullage)

    ticks = [subprocess.Popen([*ULLAGE, "schedule", "tick"], stdout=subprocess.PIPE) for _ in "abc"]

    assert sorted(b"Finished" in tick.communicate()[0] for tick in ticks) == [False, False, True]
    assert ([tick.returncode for tick in ticks], len(provider.requests)) == ([0, 0, 0], 1)


def test_a_killed_run_is_recorded_and_tidied_and_not_started_again(ullage, provider, project):
    make_repository(project, {"a": "a"})
    provider.script(reply("Half of it.").stalled(after=1))
    add_due(ullage)
    with subprocess.Popen([*ULLAGE, "schedule", "tick"]) as tick:
        assert provider.stalling.wait(60)
        tick.kill()

    again = ullage("schedule", "tick")

    [run] = listed(ullage)[0]["runs"]
    assert (again.status, run["outcome"], len(provider.requests)) == (0, "interrupted", 1)
    assert run["cost"] > 0
    assert len(git(project, "worktree", "list").splitlines()) == 1


def test_print_exits_3_at_its_limit_and_1_if_the_check_gets_nowhere(ullage, provider):
    provider.script(*["Done."] * 3)
    model = Spendthrift(provider)

    # In any other mode the check needs a sandbox, which Windows lacks, or else a user's approval.
    stuck = ullage("--print", "--json", "--permissions", "full", "--check", "exit 1", "Work.")
    limited = ullage("--print", "--max-cost", "0.5", "Work.")

    assert (stuck.status, stuck.events("paused")[0]["cause"]) == (1, "stuck")
    assert (limited.status, "conversation's cost budget" in limited.err) == (3, True)
    assert 0.3 < model.dollars <= 0.5
