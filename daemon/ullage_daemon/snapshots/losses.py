"""Keeps undo from making a loss worse, and finds the user's edits that a command overwrote."""

from collections.abc import Iterator
from itertools import pairwise

from ullage_daemon.snapshots.blame import BACKGROUND, LATE, MOVED_IN, Change
from ullage_daemon.snapshots.plan import Step
from ullage_daemon.snapshots.versions import ABSENT, Version

_LAST_COPY = "A command destroyed something that has no copy, and this may be the last copy of it."


def keeping_last_copies(
    steps: list[Step], changes: dict[str, list[Change]], latest_loss: int, *, has_gaps: bool
) -> list[Step]:
    """Make conflicts of the files that commands wrote, if anything was lost then or since.

    Any of them may be an archive, a dump or a conversion of what is gone.
    """
    has_loss = has_gaps or any(step.is_lost for step in steps)
    if not (has_loss or latest_loss):
        return steps

    def may_be_last(step: Step) -> bool:
        is_discarded = step.verdict == "restore" and step.current.kind == "file"
        if not is_discarded or step.is_moved or step.repository:
            return False
        made = [change for change in changes[str(step.path)] if not change.is_edit]
        return bool(made) and (has_loss or (step.deletes and made[0].order < latest_loss))

    return [
        step._replace(verdict="conflict", detail=_LAST_COPY) if may_be_last(step) else step
        for step in steps
    ]


def clearing_moves(changes: dict[str, list[Change]]) -> dict[str, list[Change]]:
    """A file is not in doubt as moved in from elsewhere if it was moved from within the project."""
    if not any(change.doubt == MOVED_IN for made in changes.values() for change in made):
        return changes
    known = {made[0].before.digest for made in changes.values()}
    return {
        name: [
            each._replace(doubt=None)
            if each.doubt == MOVED_IN and each.after.digest in known
            else each
            for each in made
        ]
        for name, made in changes.items()
    }


def wiped_edits(changes: dict[str, list[Change]]) -> Iterator[tuple[str, Version]]:
    """What may have been saved by the user during a command that then deleted or reset the file."""
    for name, made in changes.items():
        wiped = [
            saved.after
            for saved, then in pairwise(made)
            if saved.doubt in (LATE, BACKGROUND)
            and saved.after.kind == "file"
            and saved.after.digest not in (made[0].before.digest, made[-1].after.digest)
            and then.after in (ABSENT, made[0].before)
        ]
        if wiped:
            yield name, wiped[-1]
