"""Plans the undo of a repository's own files, which make sense only together.

If nobody has used the repository since, its refs, index and logs go back as they were. Otherwise
undo only brings back what was deleted, so that no commit made since is ever discarded. Objects are
never removed from a repository that stays.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ullage_daemon.git.index import GitIndex, git_dir, small_file
from ullage_daemon.snapshots import versions
from ullage_daemon.snapshots.blame import LIKELY_THE_USERS, Change
from ullage_daemon.snapshots.plan import Step, no_copy, plan
from ullage_daemon.snapshots.restore import StreamCopy
from ullage_daemon.snapshots.versions import ABSENT, Version, try_lstat

Changes = dict[str, list[Change]]

_IN_REPOSITORY = re.compile(r".*?[\\/]\.(?:git|hg|svn|jj)(?=[\\/]|$)")
# Locks and the sandbox's mount point are no part of the repository's state.
_MOUNT_POINT = "ullage"
_TRANSIENT = re.compile(rf".*\.lock|gc\.pid|{_MOUNT_POINT}")
_OBJECTS = re.compile(r"(?P<owner>(?:modules/.+?/)?)(?:lfs/)?objects(?:/.*)?")
# Git rewrites these in passing, so they show nothing of who has used the repository.
_INCIDENTAL = re.compile(r"(?:.*/)?(?:FETCH_HEAD|ORIG_HEAD|AUTO_MERGE|COMMIT_EDITMSG|gc\.log)")
# Bringing one of these back by itself would put the user in the middle of a merge or a rebase.
_OPERATION = re.compile(
    r"(?:.*/)?(?:[A-Z_]+_HEAD|MERGE_\w+|BISECT_\w+|rebase-\w+|sequencer)(?:/.*)?"
)
_PACKED_REF = re.compile(rb"^([0-9a-f]{40,}) (refs(?:/[^\s./][^\s/]*)+)$", re.MULTILINE)
_NAMED_REFS = 5

_PUT_BACK = "Its branches, commits, stashes and staged files will be as they were."
DELETED = "This new repository will be deleted."
_BROUGHT_BACK = "What was deleted from this repository will be brought back."
_USED_SINCE = "You have used this repository since, so its branches and staged files stay."
_OTHER_WORKTREE = "Another worktree moved at the same time, so this may undo a commit made there."


def split(changes: Changes, shared_dirs: Iterable[Path]) -> tuple[Changes, dict[Path, Changes]]:
    """Separate ordinary files from repositories' own. A shared folder may have any name."""
    prefixes = [f"{folder}{os.sep}" for folder in shared_dirs]
    ordinary, repositories = {}, defaultdict[Path, Changes](dict)
    for name, made in changes.items():
        folder = next((each for each in prefixes if name.startswith(each)), None)
        if folder := folder or ((found := _IN_REPOSITORY.match(name)) and found[0]):
            repositories[Path(folder)][name] = made
        else:
            ordinary[name] = made
    return ordinary, dict(repositories)


class RepositoryPlan:
    def __init__(self, folder: Path, changes: Changes, copies: StreamCopy, checkout: Path) -> None:
        """`checkout` is the top of the project's own, which may be a worktree of this one."""
        self._folder, self._copies = folder, copies
        own = git_dir(checkout)
        self._own_log = (own if own.is_relative_to(folder) else folder) / "logs/HEAD"
        named = {self._name(Path(path)): made for path, made in changes.items()}
        self._changes = {
            name: made
            for name, made in named.items()
            if made[0].before != made[-1].after and not _TRANSIENT.fullmatch(name)
        }
        if self._is_new("") and _MOUNT_POINT in named:
            self._changes[_MOUNT_POINT] = named[_MOUNT_POINT]

    def steps(self) -> list[Step]:
        changes = {
            str(self._folder / name): made
            for name, made in self._changes.items()
            if not self._is_lasting_object(name)
        }
        steps = [step for step in plan(changes, self._content) if step.target.kind != "special"]
        losses = [self._loss(step) for step in steps if step.is_lost][:1]
        steps = [step for step in steps if step.verdict != "unrestorable"]
        if not any(map(self._matters, steps)):
            steps = []
        elif self._is_used_since():
            steps = self._additions(steps)
        else:
            steps = self._reversal(steps, losses)
        return [step._replace(repository=self._folder) for step in steps + losses]

    def _reversal(self, steps: list[Step], losses: list[Step]) -> list[Step]:
        """Plan a full reversal. It is all or nothing, so one doubt makes every step a conflict."""
        doubts = [
            step.detail
            for step in steps
            if step.verdict == "conflict" and self._matters(step) and not self._is_refreshed(step)
        ]
        if losses:
            doubts.append("Part of it is lost, so what is put back may name missing commits.")
        if any(self._is_other_worktrees_commit(step) for step in steps):
            doubts.append(_OTHER_WORKTREE)
        detail = DELETED if self._is_new("") else _PUT_BACK
        # An edit that is merged with later ones would leave a log or a list of refs at odds.
        return [
            step._replace(
                verdict="conflict" if doubts else "restore",
                detail=doubts[0] if doubts else detail,
                target=self._changes[self._name(step.path)][0].before,
                merged=None,
                if_emptied=False,
            )
            for step in steps
        ]

    def _additions(self, steps: list[Step]) -> list[Step]:
        """Bring back what is gone, and say where each ref that stays used to be."""
        packed = _packed_refs(small_file(self._folder / "packed-refs"))
        added = [
            step
            for step in steps
            if step.current == ABSENT
            and (name := self._name(step.path)) not in packed
            and not _OPERATION.fullmatch(name)
        ]
        added += filter(None, map(self._with_lost_lines, steps))
        planned, moved = {step.path for step in added}, []
        for name, commit in self._earlier_refs(packed):
            path = self._folder / name
            tip = small_file(path).strip() or packed.get(name)
            if tip is None and path not in planned and self._folder / "packed-refs" not in planned:
                added.append(_writing(path, ABSENT, commit + b"\n"))
            elif tip not in (None, commit):
                branch = versions.readable(name).removeprefix("refs/heads/")
                moved.append(f"{branch} was at {commit[:10].decode()}")
        added = [step._replace(verdict="restore", detail=_BROUGHT_BACK) for step in added]
        places = f" Before, {', '.join(moved[:_NAMED_REFS])}." if moved else ""
        stays = Step(self._folder, "unrestorable", _USED_SINCE + places)
        return [*sorted(added, key=lambda step: str(step.path)), stays]

    def _is_used_since(self) -> bool:
        packed = _packed_refs(small_file(self._folder / "packed-refs"))
        for name, made in self._changes.items():
            path, left = self._folder / name, made[-1].after
            if _OBJECTS.fullmatch(name) or _INCIDENTAL.fullmatch(name) or _is_no_file(made):
                continue
            if any(change.doubt in LIKELY_THE_USERS for change in made) and path.name != "index":
                return True
            current = versions.read(path, try_lstat(path))[0]
            if current != left and not self._stages_the_same(path, current, left):
                return True
            # A deleted branch was made again and packed, or a new one has been checked out.
            if left == ABSENT and name in packed and "packed-refs" not in self._changes:
                return True
            if (
                made[0].before == ABSENT
                and name.startswith("refs/")
                and self._was_checked_out(name)
            ):
                return True
        return any(map(self._holds_more, filter(self._is_new, self._owners())))

    def _was_checked_out(self, ref: str) -> bool:
        """Whether a HEAD that the changes did not move names the ref."""
        heads = [self._folder / "HEAD", *self._folder.glob("worktrees/*/HEAD")]
        return any(
            small_file(head).strip() == b"ref: " + os.fsencode(ref)
            and self._changes.keys().isdisjoint(map(self._name, (head, head.parent / "logs/HEAD")))
            and "packed-refs" not in self._changes
            for head in heads
        )

    def _holds_more(self, owner: str) -> bool:
        """Whether a repository that undo would delete has gained refs or objects since."""
        for part in ("refs", "objects", "packed-refs"):
            start = self._folder / owner / part
            for path in (start, *start.rglob("*")):
                if path.is_file() and self._name(path) not in self._changes:
                    return True
        return False

    def _owners(self) -> set[str]:
        """The repository itself and its submodules', each as the prefix of its files' names."""
        return {"", *(found["owner"] for found in map(_OBJECTS.fullmatch, self._changes) if found)}

    def _is_new(self, owner: str) -> bool:
        made = self._changes.get(f"{owner}HEAD")
        return made is not None and made[0].before == ABSENT

    def _is_lasting_object(self, name: str) -> bool:
        found = _OBJECTS.fullmatch(name) if self._changes[name][0].before == ABSENT else None
        return found is not None and not self._is_new(found["owner"])

    def _matters(self, step: Step) -> bool:
        """Whether a step is worth undoing, unlike what `git status` or an empty fetch leaves."""
        if _INCIDENTAL.fullmatch(self._name(step.path)):
            return step.target != ABSENT == step.current
        is_same = step.current.mode == step.target.mode
        return not (is_same and self._stages_the_same(step.path, step.current, step.target))

    def _is_refreshed(self, step: Step) -> bool:
        """The index differs from what the changes left only because git has looked at the files."""
        made = self._changes[self._name(step.path)]
        return step.is_entangled and self._stages_the_same(step.path, step.current, made[-1].after)

    def _stages_the_same(self, path: Path, current: Version, other: Version) -> bool:
        if path.name != "index" or not current.kind == other.kind == "file":
            return False
        with suppress(OSError):
            staged = GitIndex(small_file(path)).staged()
            return bool(staged) and staged == GitIndex(self._content(other.digest)).staged()
        return False

    def _is_other_worktrees_commit(self, step: Step) -> bool:
        name = self._name(step.path)
        is_log = name == "logs/HEAD" or re.fullmatch(r"worktrees/[^/]+/logs/HEAD", name)
        if not is_log or step.path == self._own_log or step.target.kind != "file":
            return False
        return small_file(step.path).startswith(self._text(step.target))

    def _with_lost_lines(self, step: Step) -> Step | None:
        """A log with the entries that were dropped from it, which are what stashes are."""
        if self._name(step.path).startswith("logs/") and step.current.kind == "file":
            made, now = self._changes[self._name(step.path)], small_file(step.path)
            before = self._text(made[0].before).splitlines(keepends=True)
            kept = {*self._text(made[-1].after).splitlines(keepends=True), *now.splitlines(True)}
            if dropped := b"".join(line for line in before if line not in kept):
                # Git follows each entry's link to the commit of the one before.
                link = dropped.splitlines()[-1].split(b" ")[1:2]
                rest = b" ".join([*link, now.partition(b" ")[2]]) if now else b""
                return _writing(step.path, step.current, dropped + rest)
        return None

    def _earlier_refs(self, packed: dict[str, bytes]) -> Iterator[tuple[str, bytes]]:
        """Each ref that the changes moved or deleted, with the commit that it named before."""
        refs, before = {}, packed
        if made := self._changes.get("packed-refs"):
            after = _packed_refs(self._text(made[-1].after))
            before = _packed_refs(self._text(made[0].before))
            refs = {name: commit for name, commit in before.items() if after.get(name) != commit}
        for name, made in self._changes.items():
            if name.startswith("refs/"):
                refs[name] = self._text(made[0].before).strip() or before.get(name, b"")
        return ((name, tip) for name, tip in refs.items() if re.fullmatch(rb"[0-9a-f]{40,}", tip))

    def _loss(self, step: Step) -> Step:
        unless = ", unless git only packed it anew" if step.path.suffix == ".pack" else ""
        name = versions.readable(self._name(step.path))
        return step._replace(detail=f"Its {name} is lost{unless}. {no_copy(step.target)}")

    def _text(self, version: Version) -> bytes:
        return self._content(version.digest) if version.kind == "file" else b""

    def _content(self, digest: bytes) -> bytes:
        return b"".join(self._copies(digest))

    def _name(self, path: Path) -> str:
        return "/".join(path.parts[len(self._folder.parts) :])


def _is_no_file(made: list[Change]) -> bool:
    return {made[0].before.kind, made[-1].after.kind} <= {"absent", "folder", "special"}


def _packed_refs(text: bytes) -> dict[str, bytes]:
    return {os.fsdecode(name): commit for commit, name in _PACKED_REF.findall(text)}


def _writing(path: Path, current: Version, content: bytes) -> Step:
    target = Version("file", current.mode or 0o644, versions.digest_of(content))
    return Step(path, "restore", _BROUGHT_BACK, current, target, content)
