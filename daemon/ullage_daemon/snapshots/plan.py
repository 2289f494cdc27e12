"""What undoing a change set would do to each path, given what stands there now."""

import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ullage_daemon.protocol.undo import Verdict
from ullage_daemon.snapshots import merge, versions
from ullage_daemon.snapshots.blame import LATE, LIKELY_THE_USERS, Change
from ullage_daemon.snapshots.versions import ABSENT, LOSSES, NO_COPY, Version, try_lstat

ReadCopy = Callable[[bytes], bytes]
"""Gives the content that has a digest. Raises `OSError` if it is too large to hold in memory."""

_CHANGED_SINCE = "It was also changed by you or by another turn. Restoring it discards that."
_NO_WAY_BACK = "If you go ahead, what is there now is lost for good."
_HOLDS_CONFLICTS = "It can be restored only along with the conflicts in this folder."
_IF_EMPTIED = "This new folder will be deleted if the conflicts in it are."
_UNCHECKED = "It may have changed since."


class Step(NamedTuple):
    path: Path
    verdict: Verdict
    detail: str
    current: Version = ABSENT
    target: Version = ABSENT
    merged: bytes | None = None
    """The target's content, when it is a mix that the store has no copy of."""
    replaced: bool = False
    """What stands there is another file, whose other hard links must not be written to."""
    if_emptied: bool = False
    """A folder that goes only if the user chooses to overwrite the conflicts in it."""
    is_entangled: bool = False
    """Later edits touch the same lines, so the target is the file from before them all."""
    moved_from: Path | None = None
    """Where the target is now. It has no copy, so it is moved back."""
    is_moved: bool = False
    """What stands here leaves by another step's move, and is not to be deleted."""
    repository: Path | None = None
    """The git folder whose steps are listed, and chosen, as one."""

    @property
    def deletes(self) -> bool:
        return self.target == ABSENT != self.current and self.verdict != "unrestorable"

    @property
    def is_lost(self) -> bool:
        return self.verdict == "unrestorable" and self.target.kind in LOSSES


def plan(changes: dict[str, list[Change]], copies: ReadCopy) -> list[Step]:
    """The steps, each folder ahead of what is in it. `adjust_for_contents` must follow."""
    twins = {name for name, count in Counter(map(str.casefold, changes)).items() if count > 1}
    steps: dict[Path, Step] = {}
    reachable = cache(is_free_of_links)
    for name in sorted(changes):
        path, made = Path(name), changes[name]
        try:
            # After a rename from `a` to `A`, some file systems answer to both.
            renamed = name.casefold() in twins and not _is_listed(path)
            status = try_lstat(name) if reachable(path.parent) and not renamed else None
            step = _best_step(path, made, status, copies)
        except OSError as error:
            step = Step(path, "unrestorable", f"It can't be examined: {error.strerror or error}.")
        if step:
            steps[path] = step._replace(replaced=any(change.replaced for change in made))
    _move_back(steps)
    obstacle_to = cache(lambda folder: _obstacle(folder, steps))
    for path, step in steps.items():
        is_brought_back = step.verdict != "unrestorable" and step.current == ABSENT
        if is_brought_back and (obstacle := obstacle_to(path.parent)):
            steps[path] = step._replace(verdict=obstacle[0], detail=obstacle[1])
    return list(steps.values())


def adjust_for_contents(steps: list[Step]) -> list[Step]:
    """Adjust the steps so that a folder is deleted only if everything in it is."""
    by_path = {step.path: step for step in steps if step.verdict != "unrestorable"}
    for step in reversed(list(by_path.values())):
        if step.current.kind == "folder" != step.target.kind and not step.is_moved:
            _allow_for_contents(step, by_path)
    return [*by_path.values(), *(step for step in steps if step.verdict == "unrestorable")]


def is_free_of_links(folder: Path) -> bool:
    """Whether no link is on the way to a folder. Through one, undo would reach other files."""
    return Path(os.path.realpath(folder)) == folder


def _is_listed(path: Path) -> bool:
    with suppress(FileNotFoundError, NotADirectoryError):
        return any(child.name == path.name for child in path.parent.iterdir())
    return False


def joined(changes: list[Change]) -> list[Change]:
    """Make one change of each run that nobody else interrupted."""
    runs = [changes[0]]
    for change in changes[1:]:
        if change.before == (run := runs[-1]).after:
            is_wiped = change.after == ABSENT and run.doubt in (LATE, *LIKELY_THE_USERS)
            doubt = change.doubt if is_wiped else run.doubt or change.doubt
            runs[-1] = Change(run.before, change.after, run.replaced or change.replaced, doubt)
        else:
            runs.append(change)
    return [run for run in runs if run.before != run.after]


def _best_step(
    path: Path, made: list[Change], status: os.stat_result | None, copies: ReadCopy
) -> Step | None:
    original = made[0].before
    if status and original.kind in NO_COPY and original.digest == versions.identity(status):
        return None
    current, content = versions.read(path, status)
    # While a dev server runs, the user goes on editing the files that the same turn changed.
    sure = [change for change in made if change.doubt not in LIKELY_THE_USERS]
    if 0 < len(sure) < len(made) and current != ABSENT:
        step = _step(path, joined(sure), current, content, copies)
        if step and step.verdict == "restore":
            return step
    return _step(path, joined(made), current, content, copies)


def _step(
    path: Path, changes: list[Change], current: Version, content: bytes, copies: ReadCopy
) -> Step | None:
    if not changes or current == changes[0].before:
        return None
    original, left = changes[0].before, changes[-1].after
    if original.kind in NO_COPY:
        loss = "It is lost" if current == ABSENT else "Its earlier content is lost"
        detail = f"{loss}. {no_copy(original)}" if original.kind in LOSSES else no_copy(original)
        is_as_left = current == ABSENT or (current == left and left.kind in ("file", "link"))
        return Step(path, "unrestorable", detail, current, original, is_entangled=not is_as_left)
    if left.kind == "ignored" and current != ABSENT:
        return Step(path, "unrestorable", "It is ignored, so it stays as it is.")
    if current.kind in NO_COPY:
        return Step(path, "conflict", f"{no_copy(current)} {_NO_WAY_BACK}", current, original)
    if left.kind in NO_COPY:
        return Step(path, "conflict", f"{no_copy(left)} {_UNCHECKED}", current, original)

    has_content = content or current.digest == versions.digest_of(b"")
    mixes = {current.digest: content} if has_content else {}
    target: Version | None = current
    for change in reversed(changes):
        target = target and _without(change, target, mixes, copies)
    if target is None or target.kind in NO_COPY:
        return Step(path, "conflict", _CHANGED_SINCE, current, original, is_entangled=True)
    if target == current:
        return None
    merged = mixes.get(target.digest)
    if doubt := next((change.doubt for change in changes if change.doubt), None):
        return Step(path, "conflict", doubt, current, target, merged)
    return Step(path, "restore", _describe(current, target, original), current, target, merged)


def _without(
    change: Change, version: Version, mixes: dict[bytes, bytes], copies: ReadCopy
) -> Version | None:
    """A version with one change taken back out of it, or None if they are entangled."""
    before, after = change.before, change.after
    if version in (before, after):
        return before
    if not before.kind == after.kind == version.kind == "file":
        return None
    mode = before.mode if version.mode == after.mode else version.mode
    if version.digest in (before.digest, after.digest):
        return Version("file", mode, before.digest)
    if before.digest == after.digest:
        return version._replace(mode=mode)
    mix = None
    with suppress(OSError):
        content = mixes[version.digest] if version.digest in mixes else copies(version.digest)
        mix = merge.revert(copies(before.digest), copies(after.digest), content)
    if mix is None:
        return None
    mixes[versions.digest_of(mix)] = mix
    return Version("file", mode, versions.digest_of(mix))


def no_copy(version: Version) -> str:
    return f"No copy was kept, because {NO_COPY[version.kind]}."


def _move_back(steps: dict[Path, Step]) -> None:
    """Plan to move back the files that have no copy but were only moved, as with their folder."""
    missing = {
        step.target.digest: step
        for step in steps.values()
        if step.target.kind in NO_COPY and not step.is_entangled
    }
    parents = {path.parent for path in steps} if missing else set()
    for step in list(steps.values()) if missing else ():
        is_free = step.verdict != "unrestorable" and step.path not in parents
        status = try_lstat(step.path) if is_free and step.current != ABSENT else None
        if status and (origin := missing.pop(versions.identity(status), None)):
            steps[origin.path] = origin._replace(
                verdict="restore", detail="It will be moved back here.", moved_from=step.path
            )
            steps[step.path] = step._replace(
                verdict="restore", detail="It will be moved back to where it was.", is_moved=True
            )


def _describe(current: Version, target: Version, original: Version) -> str:
    if target == ABSENT:
        return f"This new {current.kind} will be deleted."
    if current == ABSENT:
        return f"This deleted {target.kind} will be brought back."
    if current.kind != target.kind:
        return f"This {current.kind} will be a {target.kind} again."
    if current.digest == target.digest:
        return "Its permissions will be put back."
    if target.digest != original.digest:
        return "This turn's lines will be put back, and other edits kept."
    return "It will be put back as it was."


def _obstacle(folder: Path, steps: dict[Path, Step]) -> tuple[Verdict, str] | None:
    """Say why nothing can be restored in a folder, if a file or a link has replaced it."""
    for parent in reversed([folder, *folder.parents]):
        above = steps.get(parent)
        if above and above.target.kind == "folder" and above.current.kind != "folder":
            if above.verdict == "restore" or above.current == ABSENT:
                return None
            return above.verdict, f"It needs {versions.readable(parent.name)} restored."
        if (status := try_lstat(parent)) and not versions.is_folder(status):
            return "unrestorable", f"{versions.readable(parent.name)} is no longer a folder."
    return None


def _allow_for_contents(step: Step, steps: dict[Path, Step]) -> None:
    try:
        inside = [steps.get(child) for child in step.path.iterdir()]
    except OSError:
        inside = [None]
    leaving = [
        each for each in inside if each and each.verdict != "unrestorable" and each.target == ABSENT
    ]
    if len(leaving) == len(inside):
        waits = any(each.verdict == "conflict" or each.if_emptied for each in leaving)
        if waits and step.verdict == "restore" and step.target == ABSENT:
            steps[step.path] = step._replace(detail=_IF_EMPTIED, if_emptied=True)
        elif waits:
            steps[step.path] = step._replace(verdict="conflict", detail=_HOLDS_CONFLICTS)
    elif step.target == ABSENT:
        del steps[step.path]
    else:
        steps[step.path] = Step(step.path, "unrestorable", "A folder with other files is here now.")
