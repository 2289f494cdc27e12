"""Everything that a conversation's log can hold. These are stored: a new field needs a default."""

from enum import StrEnum
from typing import Literal

from ullage.domain.errors import UllageError
from ullage.domain.frozen import Frozen
from ullage.domain.messages import Message, UserMessage
from ullage.domain.modes import Mode
from ullage.domain.rewrites import Rewrite, Span
from ullage.domain.tokens import TokenCounts
from ullage.domain.window import Occupancy, Window
from ullage_daemon.protocol.records import record


class TurnStart(Frozen):
    type: Literal["turn_start"] = "turn_start"
    model: str
    """This is empty in a turn that was imported, so that the next one gets the default model."""
    mode: Mode
    effort: str | None = None
    """The effort that the user chose, or None for the model's default."""


Purpose = Literal["reply", "failed", "summary", "delegated", "transcription"]
"""A "delegated" usage is a copy from a sub-agent's log, and the ledger has counted it already."""


class Usage(Frozen):
    """What one request used: the server's figures and our own, side by side."""

    type: Literal["usage"] = "usage"
    model: str
    reported: TokenCounts | None
    estimated_input: int
    """This estimate was made before the request was sent."""
    estimated_output: int
    window: Window
    cost: float | None
    """The cost is in dollars, and None if it is not known."""
    purpose: Purpose = "reply"
    """Every request counts as spend, but only a reply's figures describe the context."""

    folded_tokens: int = 0
    """An estimate of how much larger the prompt would have been without folding."""
    reservation: str | None = None
    """This names the request's reservation under the budgets, which storing the event frees."""
    keeps_reasoning: bool = False
    """Whether the reply's reasoning is sent back with the next request, and so fills the window."""
    in_plan: bool = False
    """Whether a subscription paid for the request, so that `cost` is nothing beyond that."""

    @property
    def is_estimated(self) -> bool:
        """Whether the server reported nothing, or only the input, as when a stream breaks."""
        if self.reported is None:
            return True
        unfinished = self.purpose == "failed" or self.reported.output == 0
        return unfinished and self.reported.output < self.estimated_output

    @property
    def counts(self) -> TokenCounts:
        """The best figures there are: the server's, and only where it has none our own."""
        if self.reported and not self.is_estimated:
            return self.reported
        known = self.reported or TokenCounts(fresh_input=self.estimated_input)
        return known.model_copy(update={"output": self.estimated_output})

    @property
    def occupancy(self) -> Occupancy:
        """How full the window is after this reply. Every meter and warning starts from this."""
        counts = self.counts
        not_resent = 0 if self.keeps_reasoning else counts.reasoning
        return Occupancy(counts.total - not_resent, self.window, self.is_estimated)


class Notice(Frozen):
    """Something that the user should know, which does not end the turn."""

    type: Literal["warning"] = "warning"
    kind: str
    message: str


class Failure(Frozen):
    """Why a turn failed, and what to do about it."""

    type: Literal["error"] = "error"
    code: str
    message: str
    detail: str = ""
    """The provider's, or another program's, own words."""

    @classmethod
    def of(cls, error: UllageError) -> "Failure":
        return cls(code=error.code, message=error.message, detail=error.detail)


class Outcome(StrEnum):
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    BUDGET = "budget"


class TurnEnd(Frozen):
    type: Literal["turn_end"] = "turn_end"
    outcome: Outcome
    changed_files: bool = False
    """The turn ran a tool that may have changed files, so there may be something to undo."""
    first_render_ms: int | None = None
    """This is the time from sending the message until the reply began to show on screen."""


class Paused(Frozen):
    """Why the turn that is about to end can't go on for now. It can be resumed where it was."""

    type: Literal["paused"] = "paused"
    cause: Literal["budget", "quota", "no_price", "stuck"]
    message: str
    setting: str | None = None
    """The key under `[budget]`, or the conversation's option, whose limit was reached."""
    frees_at_s: float | None = None
    """When time alone will lift the limit."""


class Dismissed(Frozen):
    """The user gave up the last turn, which had paused or failed."""

    type: Literal["dismissed"] = "dismissed"


class ModeSet(Frozen):
    """The user chose another mode. The start of each turn records the mode too."""

    type: Literal["mode_set"] = "mode_set"
    mode: Mode


class ModelSet(Frozen):
    """The user chose another model or effort. The start of each turn records them too."""

    type: Literal["model_set"] = "model_set"
    model: str
    effort: str | None = None


class StopConditions(Frozen):
    """The user's limit and check for a conversation, which replace those of an earlier event."""

    type: Literal["stop_conditions"] = "stop_conditions"
    max_cost: float | None = None
    """The most dollars that the conversation and its sub-agents may spend in all."""
    max_tokens: int | None = None
    check: str = ""
    """A shell command that must succeed before a turn ends."""


class Checked(Frozen):
    """The conversation's check has run."""

    type: Literal["checked"] = "checked"
    command: str
    passed: bool
    output: str = ""
    """The last lines of a failure, for the user. The model gets more, in a note."""

    @property
    def message(self) -> str:
        return f"The check {'passed' if self.passed else 'failed'}: {self.command}"


class QueueSet(Frozen):
    """All the messages that wait to be sent, which replace those of an earlier such event."""

    type: Literal["queue_set"] = "queue_set"
    messages: tuple[UserMessage, ...]


class Undone(Frozen):
    """A turn's changes to files were taken back or, with `redo`, put back again."""

    type: Literal["undone"] = "undone"
    target_turn: int
    paths: tuple[str, ...]
    redo: bool


class Reverted(Frozen):
    """A file or a hunk was reverted in a review or, with `is_back`, brought back again."""

    type: Literal["reverted"] = "reverted"
    change_set: str
    path: str
    what: str
    """This describes the file or the hunk for people."""
    is_back: bool = False


class Forked(Frozen):
    """Everything before this was copied from another conversation."""

    type: Literal["forked"] = "forked"
    parent: str


class Imported(Frozen):
    """The next entries were made from another agent's log."""

    type: Literal["imported"] = "imported"
    source: str
    entries: int
    items: int
    """This many of the log's messages and replies are here now, and `digest` is of those."""
    digest: str


class Delegated(Frozen):
    """A call is being carried out by a sub-agent, in a conversation of its own."""

    type: Literal["delegated"] = "delegated"
    call_id: str
    conversation: str


class SummaryDraft(Frozen):
    """A summary for the user to read and edit. The model is not sent it until it is applied."""

    type: Literal["summary_draft"] = "summary_draft"
    span: Span
    text: str
    model: str | None
    facts: str


Event = (
    Message
    | Rewrite
    | TurnStart
    | Usage
    | Notice
    | Failure
    | TurnEnd
    | Paused
    | Dismissed
    | ModeSet
    | ModelSet
    | StopConditions
    | Checked
    | QueueSet
    | Undone
    | Reverted
    | Forked
    | Imported
    | Delegated
    | SummaryDraft
)


@record(slots=True)
class Entry:
    """An event at its place in a conversation's log. `seq` and `turn` count from 1."""

    seq: int
    turn: int
    at_s: float
    event: Event
