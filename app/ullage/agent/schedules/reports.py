"""Tasks and runs as the window and the command line show them, in the same words."""

from itertools import islice

from ullage.agent.schedules.times import most_runs_a_month, time_label, times_after
from ullage.domain.events import StopConditions
from ullage.domain.schedules import RunOutcome, Schedule, ScheduledTask, TaskRun
from ullage.usage.labels import cost_label, limit_label
from ullage.usage.spend import Spend
from ullage_daemon.protocol.records import record

_OUTCOMES = {
    None: "Running",
    RunOutcome.COMPLETED: "Finished",
    RunOutcome.LIMIT: "Reached its limit",
    RunOutcome.BUDGET: "Held by a budget",
    RunOutcome.STUCK: "Stopped making progress",
    RunOutcome.FAILED: "Failed",
    RunOutcome.INTERRUPTED: "Interrupted",
    RunOutcome.STOPPED: "Stopped",
}


@record
class TaskReport:
    task: ScheduledTask
    next_run_s: float | None
    """This may have passed, if nothing has looked at the clock since."""
    is_running: bool

    @property
    def status(self) -> str:
        if (reason := self.task.pause_reason) is not None:
            return f"Paused. {reason}" if reason else "Paused"
        if self.is_running:
            return "Running"
        return "No more runs" if self.next_run_s is None else f"Next: {time_label(self.next_run_s)}"


@record
class RunReport:
    run: TaskRun
    task: ScheduledTask
    spend: Spend
    last_reply: str | None
    """The start of the model's last reply, or None if the run has no stored conversation."""

    @property
    def headline(self) -> str:
        return _OUTCOMES[self.run.outcome]

    @property
    def message(self) -> str:
        if self.run.outcome is RunOutcome.LIMIT and not self.spend.requests:
            return f"{self.run.message} That is too little for even one request, so raise it."
        return self.run.message

    @property
    def used_tokens(self) -> int:
        """The tokens that count against a limit, which leaves out those read from a cache."""
        return self.spend.total - self.spend.cached_input

    @property
    def facts(self) -> str:
        """What the run cost, and what it changed."""
        spend, files = self.spend, self.run.changed_files
        is_priced = spend.known_cost is not None and not spend.in_plan
        cost = cost_label(spend) if is_priced else f"{self.used_tokens:,} tokens"
        if files is None:
            return cost
        changes = f"{files:,} file{'s' * (files != 1)} changed" if files else "no changes"
        return f"{cost} · {changes}"


def next_runs(schedule: Schedule, now_s: float) -> list[float]:
    """The next three times."""
    if schedule.at_s is not None:
        return [schedule.at_s]
    return list(islice(times_after(schedule, now_s), 3))


def ceiling_label(schedule: Schedule, conditions: StopConditions, now_s: float) -> str:
    """Say the most that a task can cost, which is by the month if it repeats."""
    each = limit_label(conditions)
    if schedule.at_s is not None:
        return f"At most {each}."
    runs = most_runs_a_month(schedule, now_s)
    month = limit_label(conditions, runs)
    return f"At most {month} a month: {runs:,} run{'s' * (runs != 1)} of up to {each}."
