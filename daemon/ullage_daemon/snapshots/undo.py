"""Answers the requests to plan an undo, carry it out or forget changes, and writes reverts.

It keeps undo from making a loss worse, and saves the user's edits that a command overwrote.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import pairwise
from pathlib import Path

from ullage_daemon.errors import RefusedError
from ullage_daemon.limits import CHANGE_MAX_BYTES
from ullage_daemon.protocol.undo import (
    ChangeSetState,
    ForgetChanges,
    PlanUndo,
    Undo,
    UndoItem,
    UndoOutcome,
)
from ullage_daemon.protocol.workspace import AdoptChanges
from ullage_daemon.server import Handlers
from ullage_daemon.snapshots.blame import LATE, LIKELY_THE_USERS, MOVED_IN, Change
from ullage_daemon.snapshots.git_state import DELETED, Changes, RepositoryPlan, split
from ullage_daemon.snapshots.history import History, not_recorded
from ullage_daemon.snapshots.ignore import IgnoredFiles
from ullage_daemon.snapshots.merge_change_sets import merge_change_sets, shares
from ullage_daemon.snapshots.plan import Step, adjust_for_contents, plan
from ullage_daemon.snapshots.restore import restore
from ullage_daemon.snapshots.versions import ABSENT, Version, readable
from ullage_daemon.workspace import real_path, state_name

_UNFINISHED = "A call has not finished, so this list may be incomplete."
_WIPED = (
    "This changed while a command ran, which then discarded the change. If it was yours, see {}"
)
_MAX_WIPED_FILES = 100
_LAST_COPY = "A command destroyed something that has no copy, and this may be the last copy of it."


class TooLargeError(OSError):
    pass


class UndoRunner:
    def __init__(self, history: History) -> None:
        self._history = history

    def plan(self, sets: Sequence[ChangeSetState]) -> list[UndoItem]:
        """What `undo` would do, and what it would leave, sorted by path."""
        history, root = self._history, self._history.root
        try:
            changes = merge_change_sets(history.changes(sets))
            steps = self._steps(changes, sets) + self._save_wiped_edits(changes)
            open_sets = history.recorder().open_sets(with_background=False)
            if any(each.change_set in open_sets for each in sets):
                steps.append(Step(root, "unrestorable", _UNFINISHED))
        except OSError as error:
            steps = [Step(root, "unrestorable", not_recorded(error))]
        steps += [Step(path, "unrestorable", reason) for path, reason in history.gaps(sets)]
        items = {_listed_as(step): self._item(step) for step in steps}
        return sorted(items.values(), key=lambda item: (item.path, item.verdict, item.detail))

    def undo(
        self, sets: Sequence[ChangeSetState], record_as: Sequence[str], overwrite: Iterable[str]
    ) -> UndoOutcome:
        """Restore what the plan says and the conflicts named.

        A path that could not be written is still in the next plan. If none could be, the request
        is refused with the reason.
        """

        def contributors(step: Step) -> dict[str, list[Change]]:
            pairs, path = zip(record_as, changes, strict=True), str(step.path)
            found = {name: made[path] for name, made in pairs if path in made}
            # Only a ref that comes back out of a packed list has a path that no call wrote.
            return found or {record_as[-1]: []}

        def name_for(step: Step) -> str:
            first, *others = contributors(step)
            return f"{first}+" if others else first

        chosen = set(overwrite)
        try:
            changes = self._history.changes(sets)
            steps = [
                step
                for step in self._steps(merge_change_sets(changes), sets)
                if step.verdict == "restore"
                or (step.verdict == "conflict" and self._label(step) in chosen)
            ]
            written = set(self.write(steps, name_for))
        except OSError as error:
            raise RefusedError(f"Nothing was undone: {error}.") from error
        restored: dict[str, set[str]] = {name: set() for name in record_as}
        for step in (step for step in steps if step.path in written):
            for name in (made := contributors(step)):
                restored[name].add(self._label(step))
            for name, share in shares(step, made).items() if len(made) > 1 else ():
                with self._history.noting_failure(name, step.path):
                    self._history.recorder().add_changes(name, step.path, share)
        failed = {self._label(s) for s in steps if not s.if_emptied and s.path not in written}
        return UndoOutcome([sorted(restored[name]) for name in record_as], sorted(failed))

    def write(self, steps: list[Step], name_for: Callable[[Step], str]) -> list[Path]:
        """Carry out the steps that can be, each recorded in the change set named for it."""

        @contextmanager
        def recorded(step: Step) -> Iterator[None]:
            with self._history.editing(name_for(step), step.path) as is_copied:
                if step.verdict == "conflict" and not is_copied:
                    raise OSError("no copy of your version could be kept")
                yield

        return restore(steps, self.stream_copy, recorded)

    def stream_copy(self, digest: bytes) -> Iterator[bytes]:
        return self._history.recorder().content(digest)

    def read_copy(self, digest: bytes) -> bytes:
        content = bytearray()
        for piece in self.stream_copy(digest):
            content += piece
            if len(content) > CHANGE_MAX_BYTES:
                raise TooLargeError("it is too large to compare")
        return bytes(content)

    def label(self, path: Path) -> str:
        """A path as the user sees it."""
        root = self._history.root.parts  # `relative_to` takes ten times as long.
        is_inside = path.parts[: len(root)] == root
        return readable("/".join(path.parts[len(root) :]) or "." if is_inside else path)

    def _steps(self, changes: Changes, sets: Sequence[ChangeSetState]) -> list[Step]:
        history = self._history
        ordinary, repositories = split(clear_move_doubts(changes), history.shared_dirs)
        steps = plan(ordinary, self.read_copy)
        for folder, made in repositories.items():
            steps += RepositoryPlan(folder, made, self.stream_copy, history.checkout).steps()
        steps.sort(key=lambda step: str(step.path))
        has_gaps = any(path == history.root for path, _ in history.gaps(sets))
        latest_loss = history.recorder().latest_loss()
        steps = protect_last_copies(steps, ordinary, latest_loss, has_gaps=has_gaps)
        return adjust_for_contents(steps)

    def _save_wiped_edits(self, changes: Changes) -> list[Step]:
        """Save the versions from a command's middle, which undo would skip, for the user to see."""
        ignored, steps = IgnoredFiles(self._history.checkout), list[Step]()
        for name, version in wiped_edits(split(changes, self._history.shared_dirs)[0]):
            path = Path(name)
            if len(steps) < _MAX_WIPED_FILES and (path.exists() or not ignored.ignores(path)):
                with suppress(OSError):
                    saved = self._history.saved_dir / version.digest.hex()[:8] / path.name
                    saved.parent.mkdir(parents=True, exist_ok=True)
                    saved.write_bytes(self.read_copy(version.digest))
                    steps.append(Step(path, "unrestorable", _WIPED.format(readable(saved))))
        return steps

    def _label(self, step: Step) -> str:
        return self.label(step.repository or step.path)

    def _item(self, step: Step) -> UndoItem:
        deletes = step.deletes and not step.is_moved
        if step.repository:
            deletes = step.detail == DELETED
        return UndoItem(self._label(step), step.verdict, step.detail, deletes, step.is_lost)


def _listed_as(step: Step) -> tuple[Path, str, str]:
    """Return a step's key in the list. A repository's steps share a line, unless unrestorable."""
    is_alone = step.verdict == "unrestorable" or not step.repository
    return step.repository or step.path, step.verdict, step.detail * is_alone


def undo_routes(history: History) -> Handlers:
    undoer = UndoRunner(history)
    return {
        PlanUndo: lambda request, _: undoer.plan(request.sets),
        Undo: lambda request, _: undoer.undo(request.sets, request.record_as, request.overwrite),
        AdoptChanges: lambda request, _: history.adopt(Path(request.old_root)),
        ForgetChanges: lambda request, _: _forget(history, request),
    }


def _forget(history: History, request: ForgetChanges) -> None:
    root = real_path(Path(request.root))
    if root == history.root:
        history.forget(request.prefixes, is_last=request.is_last)
        return
    with closing(History(root, history.state_dir.with_name(state_name(root)))) as other:
        other.forget(request.prefixes, is_last=request.is_last)


def protect_last_copies(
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


def clear_move_doubts(changes: dict[str, list[Change]]) -> dict[str, list[Change]]:
    """Clear the "moved in from elsewhere" doubt of files that were moved within the project."""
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
            if saved.doubt in (LATE, *LIKELY_THE_USERS)
            and saved.after.kind == "file"
            and saved.after.digest not in (made[0].before.digest, made[-1].after.digest)
            and then.after in (ABSENT, made[0].before)
        ]
        if wiped:
            yield name, wiped[-1]
