"""Requests that take back what a set of tool calls changed."""

from dataclasses import field
from typing import Literal

from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.records import record

Verdict = Literal["restore", "conflict", "unrestorable"]


@record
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


@record
class Reversal:
    """An undo or a redo, which may have reached only some of a change set's paths."""

    change_set: str
    put_back: bool
    """True for a redo. After an undo, the paths that it reached have nothing left to undo."""


@record
class ChangeSetState:
    """A change set with its later undos and redos, which decide what of it is still applied."""

    change_set: str
    since: list[Reversal] = field(default_factory=list)
    """The undos and redos of the change set, oldest first."""

    def parts(self) -> list[str]:
        return [self.change_set, *(each.change_set for each in self.since if each.put_back)]


@record
class UndoOutcome:
    restored: list[list[str]]
    """The paths of each change set, in the request's order."""
    failed: list[str]
    """The paths that were to be restored, and could not be written."""


@record
class ForgetChanges(Request[None]):
    """Drop the change sets whose names have these prefixes, and copies that only they needed."""

    method = "forget_changes"
    root: str
    """The project's folder. It may be gone, so any daemon on its machine can be asked."""
    prefixes: list[str]
    is_last: bool
    """The project has no conversation left, so its whole store can go."""


@record
class PlanUndo(Request[list[UndoItem]]):
    """List what `Undo` would do, changing nothing."""

    method = "plan_undo"
    sets: list[ChangeSetState]


@record
class Undo(Request[UndoOutcome]):
    """Take back several change sets as one: none of them is in conflict with another."""

    method = "undo"
    sets: list[ChangeSetState]
    record_as: list[str]
    """For each of `sets`, the change set that records its undo, so that it can be redone."""
    overwrite: list[str]
    """The conflicts that the user chose to restore anyway."""
