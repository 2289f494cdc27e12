"""A scheduled task and its runs, as plain values."""

from enum import StrEnum
from typing import NamedTuple

from ullage.domain.events import StopConditions
from ullage.domain.frozen import Frozen
from ullage.domain.modes import Mode
from ullage.domain.titles import title_of
from ullage_daemon.protocol.records import record

FAILURES_BEFORE_PAUSE = 3


class Schedule(Frozen):
    """When a task runs: at each match of a cron line, or once."""

    cron: str = ""
    at_s: float | None = None
    zone: str = ""
    """The time zone in which the line was written, so that all processes read it alike.

    It is empty on a machine whose zone has no name.
    """
    words: str = ""
    """What the user wrote, if that was not the cron line."""


class TaskDefinition(Frozen):
    """All that the user says about a task. It is stored: a new field needs a default."""

    prompt: str
    folder: str
    schedule: Schedule
    stop_conditions: StopConditions
    """These apply to each run, and must have a limit."""
    model: str | None = None
    effort: str | None = None
    mode: Mode = Mode.AUTO
    worktree: bool = True

    @property
    def title(self) -> str:
        return title_of(self.prompt)


@record
class ScheduledTask:
    id: str
    definition: TaskDefinition | None
    """This is None if the stored one can't be read."""
    checked_at_s: float
    """The times up to this one have been run or passed over."""
    pause_reason: str | None = None
    """This is None unless the task is paused, and empty if the user paused it."""

    @property
    def title(self) -> str:
        return self.definition.title if self.definition else "A task that can't be read"


class RunOutcome(StrEnum):
    COMPLETED = "completed"
    """The model finished and, if there is a check, that passed."""
    LIMIT = "limit"
    """The run reached the task's own limit."""
    BUDGET = "budget"
    """A budget from the settings held the run up, which is no fault of the task."""
    STUCK = "stuck"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    STOPPED = "stopped"

    @property
    def is_failure(self) -> bool:
        return self not in (RunOutcome.COMPLETED, RunOutcome.BUDGET, RunOutcome.STOPPED)


class TaskRun(NamedTuple):
    id: int
    task_id: str
    due_s: float | None
    """This is None for a run that the user started."""
    started_at_s: float
    conversation_id: str | None
    worktree: str | None
    """The run's worktree, until that is removed."""
    outcome: RunOutcome | None
    """This is None while the run is under way."""
    message: str
    changed_files: int | None
    is_tidied: bool
    """The run has ended, its changes are counted, and an unneeded worktree is gone."""
