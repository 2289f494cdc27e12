"""Which two versions of each changed file a review compares."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ullage_daemon.protocol.review import FileStatus
from ullage_daemon.snapshots.blame import Change
from ullage_daemon.snapshots.plan import ReadCopy, Step, allowing_for_contents, joined, plan
from ullage_daemon.snapshots.versions import ABSENT, Version, digest_of

_EMPTY = digest_of(b"")
# As for git, a file that kept half of its lines is the same file.
_MIN_LIKENESS = 0.5
# Each deleted file is compared with each new one, so both are bounded.
_LIKENED_MAX_FILES = 100
_LIKENED_MAX_BYTES = 32_768


class Pair(NamedTuple):
    """The new version is the file as it is, and the old one is that with the changes taken out.

    So other people's edits are on both sides, unless they are entangled with the changes.
    """

    step: Step
    old: Version
    new: Version
    made: list[Change]
    origin: Step | None = None
    """What brings back the name that it had."""

    @property
    def status(self) -> FileStatus:
        if self.origin:
            return "renamed"
        return "added" if self.old == ABSENT else "deleted" if self.new == ABSENT else "modified"


def pairs_of(
    changes: dict[str, list[Change]], copies: ReadCopy, *, is_past: bool
) -> tuple[list[Pair], dict[Path, Step]]:
    """The files, and the steps that delete new folders."""
    pairs, new_folders = [], {}
    for step in allowing_for_contents(plan(changes, copies)):
        made = joined(changes[str(step.path)]) or changes[str(step.path)]
        old, new = step.target, step.current
        if step.verdict == "unrestorable" or (step.is_entangled and is_past):
            old, new = made[0].before, made[-1].after
        if step.deletes and step.current.kind == "folder":
            new_folders[step.path] = step
        old, new = (ABSENT if each.kind == "folder" else each for each in (old, new))
        if old != new:
            pairs.append(Pair(step, old, new, made))
    return _with_renames(pairs, copies), new_folders


def _with_renames(pairs: list[Pair], copies: ReadCopy) -> list[Pair]:
    gone = [pair for pair in pairs if pair.status == "deleted" and pair.step.verdict == "restore"]
    came = [pair for pair in pairs if pair.status == "added" and pair.new.digest != _EMPTY]
    if not (gone and came):
        return pairs
    origins = _unchanged(gone, came)
    taken = {origin.step.path for origin in origins.values()}
    gone = [pair for pair in gone if pair.step.path not in taken]
    origins |= _edited(gone, [pair for pair in came if pair.step.path not in origins], copies)
    taken = {origin.step.path for origin in origins.values()}
    return [
        _moved(pair, origins.get(pair.step.path)) for pair in pairs if pair.step.path not in taken
    ]


def _moved(pair: Pair, origin: Pair | None) -> Pair:
    if origin is None:
        return pair
    made = [pair.made[0]._replace(before=origin.old), *pair.made[1:]]
    return pair._replace(old=origin.old, made=made, origin=origin.step)


def _unchanged(gone: list[Pair], came: list[Pair]) -> dict[Path, Pair]:
    """What each new file was, by its path."""
    by_version = defaultdict(list)
    for pair in gone:
        by_version[pair.old].append(pair)
    return {pair.step.path: by_version[pair.new].pop() for pair in came if by_version[pair.new]}


def _edited(gone: list[Pair], came: list[Pair], copies: ReadCopy) -> dict[Path, Pair]:
    """The same for those that are only alike. The likest are matched first."""
    if not gone or max(len(gone), len(came)) > _LIKENED_MAX_FILES:
        return {}
    olds = [_lines(pair.old, copies) for pair in gone]
    news = [_lines(pair.made[-1].after, copies) for pair in came]
    scores = [
        (len(old & new) / max(len(old), len(new), 1), was, now)
        for was, old in enumerate(olds)
        for now, new in enumerate(news)
    ]
    free, found = dict(enumerate(gone)), dict[Path, Pair]()
    for likeness, was, now in sorted(scores, reverse=True):
        if likeness >= _MIN_LIKENESS and was in free and came[now].step.path not in found:
            found[came[now].step.path] = free.pop(was)
    return found


def _lines(version: Version, copies: ReadCopy) -> set[bytes]:
    if version.kind == "file":
        with suppress(OSError):
            return set(
                map(bytes.strip, copies(version.digest)[:_LIKENED_MAX_BYTES].splitlines())
            ) - {b""}
    return set()
