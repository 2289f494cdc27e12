"""Plans and carries out the undo of change sets, and writes the reverts of a review."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ullage_daemon.errors import RefusedError
from ullage_daemon.limits import CHANGE_MAX_BYTES
from ullage_daemon.protocol.undo import Standing, UndoItem, UndoOutcome
from ullage_daemon.snapshots.blame import Change
from ullage_daemon.snapshots.combining import merged, shares
from ullage_daemon.snapshots.git_state import DELETED, Changes, RepositoryPlan, split
from ullage_daemon.snapshots.history import History, not_recorded
from ullage_daemon.snapshots.ignore import IgnoredFiles
from ullage_daemon.snapshots.losses import clearing_moves, keeping_last_copies, wiped_edits
from ullage_daemon.snapshots.plan import Step, allowing_for_contents, plan
from ullage_daemon.snapshots.restore import restore
from ullage_daemon.snapshots.versions import readable

_UNFINISHED = "A call has not finished, so this list may be incomplete."
_WIPED = (
    "This changed while a command ran, which then discarded the change. If it was yours, see {}"
)
_MAX_WIPED_FILES = 100


class TooLargeError(OSError):
    pass


class Reverser:
    def __init__(self, history: History) -> None:
        self._history = history

    def plan(self, sets: Sequence[Standing]) -> list[UndoItem]:
        """What `undo` would do, and what it would leave, sorted by path."""
        history, root = self._history, self._history.root
        try:
            changes = merged(history.changes(sets))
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
        self, sets: Sequence[Standing], record_as: Sequence[str], overwrite: Iterable[str]
    ) -> UndoOutcome:
        """Restore what the plan says and the conflicts named.

        A path that could not be written is still in the next plan. If none could be, the request
        is refused with the reason.
        """

        def makers(step: Step) -> dict[str, list[Change]]:
            pairs, path = zip(record_as, changes, strict=True), str(step.path)
            found = {name: made[path] for name, made in pairs if path in made}
            # Only a ref that comes back out of a packed list has a path that no call wrote.
            return found or {record_as[-1]: []}

        def name_for(step: Step) -> str:
            first, *others = makers(step)
            return f"{first}+" if others else first

        chosen = set(overwrite)
        try:
            changes = self._history.changes(sets)
            steps = [
                step
                for step in self._steps(merged(changes), sets)
                if step.verdict == "restore"
                or (step.verdict == "conflict" and self._label(step) in chosen)
            ]
            written = set(self.write(steps, name_for))
        except OSError as error:
            raise RefusedError(f"Nothing was undone: {error}.") from error
        restored: dict[str, set[str]] = {name: set() for name in record_as}
        for step in (step for step in steps if step.path in written):
            for name in (made := makers(step)):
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

    def split(self, changes: Changes) -> tuple[Changes, dict[Path, Changes]]:
        """Part ordinary files from each repository's own."""
        return split(changes, self._history.shared_dirs)

    def label(self, path: Path) -> str:
        """A path as the user sees it."""
        root = self._history.root.parts  # `relative_to` takes ten times as long.
        is_inside = path.parts[: len(root)] == root
        return readable("/".join(path.parts[len(root) :]) or "." if is_inside else path)

    def _steps(self, changes: Changes, sets: Sequence[Standing]) -> list[Step]:
        history = self._history
        ordinary, repositories = self.split(clearing_moves(changes))
        steps = plan(ordinary, self.read_copy)
        for folder, made in repositories.items():
            steps += RepositoryPlan(folder, made, self.stream_copy, history.checkout).steps()
        steps.sort(key=lambda step: str(step.path))
        has_gaps = any(path == history.root for path, _ in history.gaps(sets))
        latest_loss = history.recorder().latest_loss()
        steps = keeping_last_copies(steps, ordinary, latest_loss, has_gaps=has_gaps)
        return allowing_for_contents(steps)

    def _save_wiped_edits(self, changes: Changes) -> list[Step]:
        """Undo goes back to before the command, so a version from its middle is put aside."""
        ignored, steps = IgnoredFiles(self._history.checkout), list[Step]()
        for name, version in wiped_edits(self.split(changes)[0]):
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
    """A repository has one line for all that is done to it, and one for each thing that is not."""
    is_alone = step.verdict == "unrestorable" or not step.repository
    return step.repository or step.path, step.verdict, step.detail * is_alone
