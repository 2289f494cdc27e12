"""Which changed files a review shows, and which two versions of each it compares."""

import os
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ullage_daemon.git.index import GitIndex, git_dir, read_index
from ullage_daemon.protocol.review import FileStatus
from ullage_daemon.snapshots.blame import Change
from ullage_daemon.snapshots.git_state import Changes, split
from ullage_daemon.snapshots.history import History
from ullage_daemon.snapshots.ignore import IgnoredFiles
from ullage_daemon.snapshots.plan import ReadCopy, Step, adjust_for_contents, joined, plan
from ullage_daemon.snapshots.undo import UndoRunner
from ullage_daemon.snapshots.versions import ABSENT, Version, digest_of

_EMPTY = digest_of(b"")
# As for git, a file that kept half of its lines is the same file.
_MIN_SIMILARITY = 0.5
# Each deleted file is compared with each new one, so both are bounded.
_MAX_COMPARED_FILES = 100
_MAX_COMPARED_BYTES = 32_768


class FilePair(NamedTuple):
    """The new version is the file as it is, and the old one is that with the changes taken out.

    So other people's edits are on both sides, unless they are entangled with the changes.
    """

    step: Step
    old: Version
    new: Version
    made: list[Change]
    origin: Step | None = None
    """For a renamed file, the step that brings back its old name."""

    @property
    def status(self) -> FileStatus:
        if self.origin:
            return "renamed"
        return "added" if self.old == ABSENT else "deleted" if self.new == ABSENT else "modified"


def pairs_of(
    changes: dict[str, list[Change]], copies: ReadCopy, *, is_past: bool
) -> tuple[list[FilePair], dict[Path, Step]]:
    """Return each changed file's versions, and the steps that delete new folders."""
    pairs, new_folders = [], {}
    for step in adjust_for_contents(plan(changes, copies)):
        made = joined(changes[str(step.path)]) or changes[str(step.path)]
        old, new = step.target, step.current
        if step.verdict == "unrestorable" or (step.is_entangled and is_past):
            old, new = made[0].before, made[-1].after
        if step.deletes and step.current.kind == "folder":
            new_folders[step.path] = step
        old, new = (ABSENT if each.kind == "folder" else each for each in (old, new))
        if old != new:
            pairs.append(FilePair(step, old, new, made))
    return with_renames(pairs, copies), new_folders


def with_renames(pairs: list[FilePair], copies: ReadCopy) -> list[FilePair]:
    deleted = [
        pair for pair in pairs if pair.status == "deleted" and pair.step.verdict == "restore"
    ]
    added = [pair for pair in pairs if pair.status == "added" and pair.new.digest != _EMPTY]
    if not (deleted and added):
        return pairs
    origins = _unchanged(deleted, added)
    taken = {origin.step.path for origin in origins.values()}
    deleted = [pair for pair in deleted if pair.step.path not in taken]
    origins |= _edited(deleted, [pair for pair in added if pair.step.path not in origins], copies)
    taken = {origin.step.path for origin in origins.values()}
    return [
        _moved(pair, origins.get(pair.step.path)) for pair in pairs if pair.step.path not in taken
    ]


def _moved(pair: FilePair, origin: FilePair | None) -> FilePair:
    if origin is None:
        return pair
    made = [pair.made[0]._replace(before=origin.old), *pair.made[1:]]
    return pair._replace(old=origin.old, made=made, origin=origin.step)


def _unchanged(deleted: list[FilePair], added: list[FilePair]) -> dict[Path, FilePair]:
    """Match added files, by path, to the deleted ones that had the same content."""
    by_version = defaultdict(list)
    for pair in deleted:
        by_version[pair.old].append(pair)
    return {pair.step.path: by_version[pair.new].pop() for pair in added if by_version[pair.new]}


def _edited(
    deleted: list[FilePair], added: list[FilePair], copies: ReadCopy
) -> dict[Path, FilePair]:
    """Match added files to deleted ones with similar content, the most similar first."""
    if not deleted or max(len(deleted), len(added)) > _MAX_COMPARED_FILES:
        return {}
    olds = [_lines(pair.old, copies) for pair in deleted]
    news = [_lines(pair.made[-1].after, copies) for pair in added]
    scores = [
        (len(old & new) / max(len(old), len(new), 1), was, now)
        for was, old in enumerate(olds)
        for now, new in enumerate(news)
    ]
    free, found = dict(enumerate(deleted)), dict[Path, FilePair]()
    for similarity, was, now in sorted(scores, reverse=True):
        if similarity >= _MIN_SIMILARITY and was in free and added[now].step.path not in found:
            found[added[now].step.path] = free.pop(was)
    return found


def _lines(version: Version, copies: ReadCopy) -> set[bytes]:
    if version.kind == "file":
        with suppress(OSError):
            start = copies(version.digest)[:_MAX_COMPARED_BYTES]
            return set(map(bytes.strip, start.splitlines())) - {b""}
    return set()


def visible(changes: Changes, history: History, undoer: UndoRunner) -> Changes:
    """Keep the files that git would show, and any that a file tool wrote."""
    ordinary, _ = split(changes, history.shared_dirs)
    ignored = IgnoredFiles(history.checkout)

    @cache
    def indexes(top: Path) -> list[GitIndex]:
        """A file that the changes took out of the index is still in the last commit."""
        found = [read_index(top)]
        for first in changes.get(str(git_dir(top) / "index"), [])[:1]:
            with suppress(OSError):
                found.append(GitIndex(b"".join(undoer.stream_copy(first.before.digest))))
        return found

    rules_in = cache(lambda folder: ignored.in_folder(Path(folder)))

    def git_shows(name: str) -> bool:
        folder, last = os.path.split(name)
        if not rules_in(folder)(last):
            return True
        top = ignored.checkout_of(path := Path(name))
        return any(index.tracks(path.relative_to(top).as_posix()) for index in indexes(top))

    return {
        name: made
        for name, made in changes.items()
        if any(change.is_edit for change in made)
        or (name in ordinary and _is_content(made) and git_shows(name))
    }


def _is_content(made: list[Change]) -> bool:
    """Rule out sockets, which git doesn't show, and generated folders, which nobody reviews."""
    return {made[0].before.kind, made[-1].after.kind}.isdisjoint({"rebuilt", "special"})
