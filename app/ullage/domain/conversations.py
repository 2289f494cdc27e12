"""The plain values in which a conversation is listed, and in which its state is reported."""

import re
from enum import StrEnum, auto
from typing import Literal, NamedTuple

from ullage.domain.messages import UserMessage
from ullage_daemon.protocol.records import record

_PLAN_STEP = re.compile(r"^- \[([ x])\] (.*)$", re.MULTILINE)


class ConversationRow(NamedTuple):
    """A conversation's line in the list."""

    id: str
    workspace: str
    title: str
    updated_at_s: float
    project: str
    """The workspace or, for a git worktree, the folder that it was made from."""
    is_archived: bool
    is_unread: bool
    parent: str | None
    is_pinned: bool
    is_fork: bool
    unfinished: Literal["", "paused", "failed"]
    """How the last turn fell short, until the user goes on from it or dismisses it."""


class Status(StrEnum):
    IDLE = auto()
    RUNNING = auto()
    WAITING = auto()
    """A call waits for the user's approval or answer."""


class When(StrEnum):
    """When a message is to reach the model, if a turn is running."""

    NOW = auto()
    """The message answers what the turn waits on, or else steers it at its next step."""
    NEXT_STEP = auto()
    """This is like `NOW`, but the message never answers a request for approval."""
    AFTER_TURN = auto()
    """The message gets a turn of its own, once the running one has ended well."""


@record
class QueuedMessage:
    id: int
    message: UserMessage
    is_held: bool = False
    """A held message is sent only when the user says so again."""
    problem: str = ""
    """Why it could not be sent."""


@record
class Plan:
    """The model's checklist."""

    steps: tuple[str, ...] = ()
    done: int = 0
    """How many of the steps are finished, counting from the first."""

    @classmethod
    def parse(cls, text: str) -> "Plan":
        """Read a plan from the model's text, the only copy, so forks and rewinds get it right."""
        found = _PLAN_STEP.findall(text)
        return cls(tuple(step for _, step in found), sum(mark == "x" for mark, _ in found))

    def __str__(self) -> str:
        marks = "x" * self.done + " " * (len(self.steps) - self.done)
        lines = [f"- [{mark}] {step}" for mark, step in zip(marks, self.steps, strict=True)]
        return "\n".join(["The plan:", *lines]) if lines else "There is no plan."
