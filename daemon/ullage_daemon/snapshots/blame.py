"""Decides which of the tool calls under way may have made a change. Pure."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from ullage_daemon.snapshots.versions import ABSENT, TICK_NS, Version

# No system tells us which process wrote a file. Commands that are run to change files do so as
# they start or end, while a person is likely to save something during a long build or test run.
PROMPT_NS = 2 * 10**9
_FINAL_NS = 10**9 // 2

LATE = "This changed while a long command was running, so it may be your own edit."
BACKGROUND = "This changed while a background command was running, so it may be your own edit."
TERMINAL = "This changed while your terminal was at work, so it may be your own edit."
LIKELY_THE_USERS = (BACKGROUND, TERMINAL)
MOVED_IN = "This may be the only copy of a file moved here from a place that undo doesn't cover."
_OVERLAP = "Another conversation was running a command when this changed, so it may be its work."
_INTERRUPTED = "The call was interrupted, so this may have been changed by you afterwards."
_SEPARATOR = os.fsencode(os.sep)


class RecordedCall(NamedTuple):
    """A tool call that has begun."""

    change_set: str
    path: bytes | None
    """The one file that it writes; None for a command, which may write any."""
    started_ns: int
    is_guarded: bool
    """It runs in the sandbox, so it can take no file away from anywhere else."""
    is_background: bool
    abandoned: bool
    """Its end was not seen, as when its daemon was killed."""
    ended_ns: int | None
    """When the call ended. It is known only during the snapshot that closes the call."""


class Change(NamedTuple):
    before: Version
    after: Version
    replaced: bool
    """Another file took the name, as opposed to the same file being written to."""
    doubt: str | None = None
    """Why the change may be someone else's, in words for the user."""
    order: int = 0
    """The change's place in the journal, which is higher for a later one."""
    is_edit: bool = False
    """A file tool or an undo made it, and not a command."""


class Evidence(NamedTuple):
    watched: bool
    """Scans cover the folder. Elsewhere, the earlier version is too old to blame a command."""
    changed_ns: int = 0
    written_ns: int | None = None
    """The modification time, if there is a file."""
    terminal_was_busy: bool = False
    """The user was running something in the terminal pane when the path changed."""


def blame(
    calls: Sequence[RecordedCall], path: bytes, change: Change, evidence: Evidence
) -> dict[str, Change]:
    """The change sets that may have made a change, each with the change as it sees it."""
    makes_folder = change.before == ABSENT and change.after.kind == "folder"
    suspects = [
        call
        for call in calls
        if call.path == path
        or (makes_folder and call.path and call.path.startswith(path + _SEPARATOR))
    ]
    if not suspects and evidence.watched:
        commands = [call for call in calls if call.path is None]
        in_front = any(not (call.is_background or call.abandoned) for call in commands)
        suspects = [call for call in commands if not (in_front and call.is_background)]
    several = len({call.change_set for call in suspects if not call.abandoned}) > 1

    def doubt(call: RecordedCall) -> str | None:
        if call.abandoned:
            return _INTERRUPTED
        if evidence.terminal_was_busy and not call.path:
            return TERMINAL
        if several and not call.is_background:
            return _OVERLAP
        return None if call.path else _doubt_of_command(call, change, evidence)

    return {
        call.change_set: change._replace(doubt=doubt(call), is_edit=call.path is not None)
        for call in suspects
    }


def _doubt_of_command(call: RecordedCall, change: Change, evidence: Evidence) -> str | None:
    is_prompt = evidence.changed_ns <= call.started_ns + PROMPT_NS and not call.is_background
    is_final = call.ended_ns is not None and evidence.changed_ns >= call.ended_ns - _FINAL_NS
    # Bringing a file back harms no one's work, whoever deleted it.
    if not (is_prompt or is_final or change.after == ABSENT):
        return BACKGROUND if call.is_background else LATE
    older = evidence.written_ns is not None and evidence.written_ns < call.started_ns - TICK_NS
    return MOVED_IN if older and change.replaced and not call.is_guarded else None
