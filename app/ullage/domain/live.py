"""What a front end is told while work goes on. None of this is stored as it stands."""

from enum import StrEnum
from typing import TYPE_CHECKING

from ullage.domain.conversations import Plan, QueuedMessage, Status
from ullage.domain.events import Entry, Event, ModelSet, StopConditions, TurnEnd, Usage
from ullage.domain.gauge import Gauge
from ullage.domain.messages import AssistantMessage, ToolResult, UserMessage
from ullage.domain.modes import Mode
from ullage.domain.window import Occupancy
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.tools import BackgroundCommand
from ullage_daemon.protocol.workspace import InitializeResult

if TYPE_CHECKING:
    from ullage.domain.hooks import HookListing


@record(slots=True)
class TextDelta:
    """More of the reply. Its `AssistantMessage` follows, and replaces all the deltas."""

    text: str


@record(slots=True)
class ReasoningDelta:
    text: str


@record
class CallBegun:
    """The model has started to write a call to this tool."""

    name: str


@record
class Retrying:
    """The request failed and will be sent again. The deltas so far are void."""

    reason: str
    delay_s: float
    attempt: int
    max_attempts: int

    @property
    def message(self) -> str:
        return f"{self.reason} Retry {self.attempt} of {self.max_attempts} in {self.delay_s:.0f} s."


@record
class Summarising:
    """Work waits for a summary, until the next entry."""


@record
class Checking:
    """The conversation's check runs, until the next entry."""

    command: str


@record
class Queued:
    """A request waits until others have given back what they reserved of a budget."""


@record
class ToolStarted:
    call_id: str


@record(slots=True)
class ToolOutputDelta:
    """More of a running command's output. Its `ToolResult` replaces all the deltas."""

    call_id: str
    text: str


@record
class ApprovalRequest:
    """A call that waits for the user, until its `ToolStarted` or its `ToolResult`."""

    call_id: str
    title: str
    """The question, such as "Run this command?"."""
    reason: str
    subject: str
    """The exact command, path or diff."""
    is_diff: bool
    always: str | None
    """What "always for this project" would allow from now on; None where it is not offered."""


@record
class Question:
    """The model's question, which waits for the user as an `ApprovalRequest` does."""

    call_id: str
    text: str
    choices: tuple[str, ...]
    """The user may also answer in their own words."""


class Verdict(StrEnum):
    ONCE = "once"
    ALWAYS = "always"
    NO = "no"


@record
class Answer:
    verdict: Verdict
    reason: str = ""
    """The user's words for the model: with a no, or in answer to a `Question`."""


@record
class StatusChanged:
    status: Status
    will_resume: bool = False
    """The turn is paused, and the user chose that it go on once time lifts the limit."""


@record
class ModeChanged:
    mode: Mode


@record
class ModelChanged:
    model_id: str | None
    gauges: tuple[Gauge, ...]
    """The model's quotas, and the turn's budgets."""
    effort: str | None = None
    waiting: ModelSet | None = None
    """What the user has chosen for the next turn, while the running one has something else."""


@record
class StopConditionsChanged:
    conditions: StopConditions


@record
class OccupancyChanged:
    occupancy: Occupancy | None
    """This is None while there is no model, or the conversation is still being read."""


@record
class PlanChanged:
    plan: Plan | None
    awaits_approval: bool


@record
class QueueChanged:
    items: tuple[QueuedMessage, ...]
    steering: tuple[UserMessage, ...]


@record
class ProjectChanged:
    daemon_info: InitializeResult | None
    """What the project's machine has, once its daemon has answered."""
    background: tuple[BackgroundCommand, ...]
    hooks: "HookListing | None" = None


Change = (
    StatusChanged
    | ModeChanged
    | ModelChanged
    | StopConditionsChanged
    | OccupancyChanged
    | PlanChanged
    | QueueChanged
    | ProjectChanged
)
"""A part of a conversation's state has a new value, which the update carries."""

Update = (
    Entry
    | TextDelta
    | ReasoningDelta
    | CallBegun
    | Retrying
    | Summarising
    | Checking
    | Queued
    | ToolStarted
    | ToolOutputDelta
    | ApprovalRequest
    | Question
    | Change
)


def outlasts(update: Update, event: Event) -> bool:
    """Whether an update is still shown once the event is stored, which may happen mid-stream."""
    match update, event:
        case _, TurnEnd():
            return False
        case ToolStarted() | ToolOutputDelta() | ApprovalRequest() | Question() as running, _:
            return not (isinstance(event, ToolResult) and event.call_id == running.call_id)
        case _, AssistantMessage() | Usage(purpose="failed"):
            return False
    return isinstance(update, TextDelta | ReasoningDelta | CallBegun)
