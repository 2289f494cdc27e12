"""Requests that take back what a set of tool calls changed."""

from dataclasses import dataclass, field
from typing import Literal

from ullage_daemon.protocol.base import Request

Verdict = Literal["restore", "conflict", "unrestorable"]


@dataclass(frozen=True)
class UndoItem:
    """What undoing would do to one file."""

    path: str
    verdict: Verdict
    """A conflict is left alone unless the user says otherwise."""
    detail: str
    """What will happen to the file, or why it can't, in words for the user."""
    deletes: bool = False
    is_lost: bool = False
    """It had content that no longer exists anywhere."""


@dataclass(frozen=True)
class Reversal:
    """An undo or a redo, which may have reached only some of a change set's paths."""

    change_set: str
    put_back: bool
    """It made the changes stand again. Otherwise its paths have nothing left to take back."""


@dataclass(frozen=True)
class Standing:
    """What still stands of a change set."""

    change_set: str
    since: list[Reversal] = field(default_factory=list)
    """Oldest first."""

    def parts(self) -> list[str]:
        return [self.change_set, *(each.change_set for each in self.since if each.put_back)]


@dataclass(frozen=True)
class UndoOutcome:
    restored: list[list[str]]
    """The paths of each change set, in the request's order."""
    failed: list[str]
    """These were to be restored, and could not be written."""


@dataclass(frozen=True)
class ForgetChanges(Request[None]):
    """Drop the change sets whose names start so, and the copies that only they needed."""

    method = "forget_changes"
    root: str
    """Any daemon on the project's machine can be asked, since the project's folder may be gone."""
    prefixes: list[str]
    is_last: bool
    """The project has no conversation left, so its whole store can go."""


@dataclass(frozen=True)
class AdoptChanges(Request[None]):
    """The project has been moved here from another folder, whose undo store becomes its own."""

    method = "adopt_changes"
    old_root: str


@dataclass(frozen=True)
class PrepareUndo(Request[None]):
    """Start the first snapshot in the background, so that the first command need not wait."""

    method = "prepare_undo"


@dataclass(frozen=True)
class PlanUndo(Request[list[UndoItem]]):
    """List what `Undo` would do, changing nothing."""

    method = "plan_undo"
    sets: list[Standing]


@dataclass(frozen=True)
class Undo(Request[UndoOutcome]):
    """Take back several change sets as one: none of them is in conflict with another."""

    method = "undo"
    sets: list[Standing]
    record_as: list[str]
    """For each, the change set that its undo makes in its turn, so that it can be undone too."""
    overwrite: list[str]
    """The conflicts that the user chose to restore anyway."""
