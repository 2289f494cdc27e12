"""Holds back what a command wrote to files that editors, shells, git and other agents run.

Most of them are read-only mounts. But a mount can't guard a name that is still free, and git and
package managers must be able to replace some of them. Those are compared after each command: a
change is renamed aside, the earlier file is put back, and the user is shown the difference.
"""

import contextlib
import os
import stat
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from ullage_daemon.errors import RefusedError
from ullage_daemon.git.running import Git
from ullage_daemon.protocol import sensitive
from ullage_daemon.protocol.records import record
from ullage_daemon.repository import CONTROL_NAMES
from ullage_daemon.sandbox import git_settings
from ullage_daemon.sandbox.git_settings import Setting, StagedConfig
from ullage_daemon.sandbox.policy import Exposure, Policy, is_within, is_within_any
from ullage_daemon.tools.diff import unified

_SET_ASIDE = ".blocked-"
# An editor writes these all the time, or they hold whole checkouts and packages.
_NOT_COMPARED = {"workspace.xml", "shelf", "worktrees", "node_modules"}
_RUN_NOTHING = (".sample", "/extensions.json", "/.gitignore")
_FILE_MAX_BYTES = 2**20
_MAX_TIPS = 500
# File systems take the time from a clock that lags by a few milliseconds.
_CLOCK_LAG_NS = 50_000_000


class _Version(NamedTuple):
    mode: int
    content: bytes
    """A file's content, cut if it is large, or a link's target."""


_Files = dict[str, tuple[object, _Version]]
"""Each file's stamp and version, by its path."""
ChangedNames = Callable[[], Iterable[tuple[str, list[str]]]]
"""Gives each folder in which names are new or changed since it was last called, with the names."""


@record
class HeldChange:
    path: str
    diff: str
    apply: Callable[[], bool]


class SandboxedWriter:
    """A sandboxed command, as far as it matters to guarded files."""

    def __init__(self, policy: Policy, granted: Collection[str], mounted: Iterable[str]) -> None:
        """`granted` are the guarded paths that the user has let it change."""
        self._policy, self._granted = policy, granted
        # Renaming the folder that a path is in takes its mount away with it.
        self._parents = {path: _inode_of_parent(path) for path in mounted}
        self.started_ns = time.time_ns()
        self.is_finished = False

    def can_change(self, path: str) -> bool:
        if is_within_any(path, self._granted):
            return False
        if path in self._parents and self._parents[path] != _inode_of_parent(path):
            return True
        return self._policy.exposure(path) is Exposure.WRITE


class GuardedFiles:
    """Compares the guarded files and folders ("entries") around commands. It is thread-safe."""

    def __init__(
        self, checkout: str, scratch: str, git: Callable[[], Git], changed_names: ChangedNames
    ) -> None:
        self._checkout, self._scratch, self._git = checkout, scratch, git
        self._changed_names = changed_names
        self._lock = threading.RLock()
        self._writers: list[SandboxedWriter] = []
        self._expected: set[str] = set()
        """The entries that are looked at every time."""
        self._reported: set[str] = set()
        self._known: dict[str, _Files] = {}
        self._accepted: set[tuple[str, bytes]] = set()
        """The name and content of every version that was the user's."""
        self._configs: dict[str, StagedConfig] = {}
        self._held: list[HeldChange] = []
        self._tips: list[str] | None = None
        self.problems: list[str] = []

    def staged(self, path: str) -> StagedConfig:
        with self._lock:
            if path not in self._configs:
                self._configs[path] = StagedConfig(path, self._scratch)
            return self._configs[path]

    def add_writer(self, writer: SandboxedWriter, entries: Iterable[str]) -> None:
        with self._lock:
            if self._tips is None:
                self._tips = (self._query_git("rev-parse", "--all") or "").split()[:_MAX_TIPS]
            self._expected = set(entries)
            for entry in [each for each in self._known if not os.path.lexists(each)]:
                del self._known[entry]
            self._compare([*self._writers, writer])
            self._writers.append(writer)

    @property
    def has_writers(self) -> bool:
        return bool(self._writers)

    def save_harmless_settings(self) -> None:
        """Save what commands did to git's settings, or hold it back."""
        with self._lock:
            for config in self._configs.values() if self._writers else ():
                if change := config.take_change():
                    self._judge_config(config.path, *change)

    def hold_back_changes(self) -> None:
        with self._lock:
            self.save_harmless_settings()
            self._compare(self._writers)

    def snapshot(self) -> dict[str, _Files]:
        """The files in each entry that may have changed, as they are now."""
        with self._lock:
            entries = filter(os.path.lexists, self._candidates())
            return {entry: dict(_files_in(entry, self._known.get(entry, {}))) for entry in entries}

    def accept_changes_since(self, earlier: dict[str, _Files]) -> None:
        with self._lock:
            for entry, files in self.snapshot().items():
                known = self._known.get(entry, {})
                before = {path: version for path, (_, version) in earlier.get(entry, known).items()}
                changed = {
                    path: file for path, file in files.items() if file[1] != before.get(path)
                }
                if changed:
                    self._remember(entry, known | changed)

    def forget_writer(self, writer: SandboxedWriter) -> None:
        with self._lock:
            self._writers = [each for each in self._writers if each is not writer]

    def take_held(self) -> list[HeldChange]:
        with self._lock:
            held, self._held = self._held, []
            return held

    def _candidates(self) -> set[str]:
        for folder, names in self._changed_names():
            self._reported.update(_entries_among(folder, names, self._checkout))
        return self._expected | self._reported

    def _compare(self, writers: list[SandboxedWriter]) -> None:
        finished = [writer for writer in self._writers if writer.is_finished]
        candidates, self._reported = self._candidates(), set()
        for entry in sorted(candidates):
            if not os.access(entry, os.F_OK, follow_symlinks=False) and entry not in self._known:
                continue
            if not any(writer.can_change(entry) for writer in writers):
                continue
            before = self._known.get(entry, {})
            now = dict(_files_in(entry, before))
            suspects = [writer for writer in self._writers if writer.can_change(entry)]
            if suspects and self._may_be_new(entry, min(each.started_ns for each in suspects)):
                for path, (_, new) in list(now.items()):
                    old = before[path][1] if path in before else None
                    if new != old and not self._is_harmless(path, old, new):
                        self._hold(entry, path, old, new)
                now = dict(_files_in(entry, now))
            self._remember(entry, now)
        self._writers = [writer for writer in self._writers if writer not in finished]

    def _may_be_new(self, entry: str, since_ns: int) -> bool:
        """Whether a command may have made an entry. An old one can be first reported during one."""
        if entry in self._known or entry in self._expected:
            return True
        with contextlib.suppress(OSError):
            paths = [entry, *(path for path, _ in _files_in(entry, {}))]
            return max(os.lstat(path).st_ctime_ns for path in paths) > since_ns - _CLOCK_LAG_NS
        return True

    def _remember(self, entry: str, files: _Files) -> None:
        self._known[entry] = files
        self._accepted.update((os.path.basename(p), v.content) for p, (_, v) in files.items())

    def _is_harmless(self, path: str, old: _Version | None, new: _Version) -> bool:
        folder, name = os.path.split(path)
        if path.endswith(_RUN_NOTHING):
            return True
        if "/.git/" not in path and name != ".git":
            return (name, new.content) in self._accepted or self._was_committed(path)
        if name == ".git" and stat.S_ISREG(new.mode):
            # Inside a `.git`, the folder that it leads to has its own settings compared.
            target = os.fsdecode(new.content).removeprefix("gitdir:").strip()
            return "/.git/" in os.path.realpath(os.path.join(folder, target))
        if name == "commondir":
            is_in_worktree = os.path.dirname(folder).endswith("/worktrees")
            return is_in_worktree and new.content.strip() == b"../.."
        if name.startswith("config") and is_within(os.path.realpath(path), folder):
            text = _version_of(os.path.realpath(path)).content
            return self._adds_only_harmless(path, old.content if old else b"", text)
        return False

    def _was_committed(self, path: str) -> bool:
        """Whether git had this version before the first command, as after a switch of branch."""
        blob = (
            self._tips and not os.path.islink(path) and self._query_git("hash-object", "--", path)
        )
        if not blob:
            return False
        search = ["log", "-1", "--format=%H", f"--find-object={blob}", *(self._tips or ())]
        return bool(self._query_git(*search, "--", f":(literal){path}"))

    def _adds_only_harmless(self, path: str, old: bytes, new: bytes) -> bool:
        before, after = self._settings_in(old) or set(), self._settings_in(new)
        folder = os.path.dirname(path)
        return after is not None and git_settings.is_harmless(
            after - before, folder, self._checkout
        )

    def _settings_in(self, text: bytes) -> set[Setting] | None:
        with tempfile.NamedTemporaryFile(dir=self._scratch) as file:
            file.write(text)
            file.flush()
            listing = self._query_git("config", "--file", file.name, "--list", "-z")
        if listing is None or len(text) >= _FILE_MAX_BYTES:
            return None
        return {entry.partition("\n")[::2] for entry in listing.split("\0") if entry}

    def _query_git(self, *arguments: str) -> str | None:
        with contextlib.suppress(RefusedError, OSError):
            return self._git().find(*arguments)
        return None

    def _judge_config(self, path: str, old: bytes, new: bytes, save: Callable[[], bool]) -> None:
        if not self._adds_only_harmless(path, old, new):
            self._held.append(HeldChange(path, self._diff(path, old, new), save))
        elif not save():
            self.problems.append(
                "git's settings were changed elsewhere too, so these were not saved"
            )

    def _hold(self, entry: str, path: str, old: _Version | None, new: _Version) -> None:
        aside = f"{path}{_SET_ASIDE}{os.urandom(3).hex()}"

        def apply() -> bool:
            with self._lock, contextlib.suppress(OSError):
                os.replace(aside, path)
                self._remember(entry, self._known.get(entry, {}) | {path: (None, new)})
                return True
            return False

        try:
            _unlock(os.path.dirname(path))
            os.rename(path, aside)
            if old:
                _restore(path, old)
        except OSError as error:
            self.problems.append(f"{path} was changed and could not be put back: {error.strerror}")
        else:
            self._held.append(
                HeldChange(path, self._diff(path, old and old.content, new.content), apply)
            )

    def _diff(self, path: str, old: bytes | None, new: bytes) -> str:
        before = None if old is None else old.decode(errors="replace")
        name = os.path.relpath(path, self._checkout)
        # This line has the prompt name each file, as it does for a patch of several.
        return f"Index: {name}\n{unified(name, before, new.decode(errors='replace'))}"


def _entries_among(folder: str, names: list[str], checkout: str) -> list[str]:
    """The entries that these names in a folder are, or lie in."""
    parts = folder[len(checkout) :].split("/") if is_within(folder, checkout) else []
    for depth, part in enumerate(parts):
        if part in sensitive.RUNS_LATER and "worktrees" not in parts[depth:]:
            return [checkout + "/".join(parts[: depth + 1])]
    if ".git" not in parts:
        guarded = (*sensitive.running_later(names), *{".git"}.intersection(names))
        return [f"{folder}/{name}" for name in guarded]
    if parts[-1] == "hooks" and os.path.exists(f"{folder}/../HEAD") and "logs" not in parts:
        return [folder]
    found = frozenset(CONTROL_NAMES).intersection(names)
    # A branch may have one of these names too.
    is_git_dir = found and (parts[-1] == ".git" or not {"refs", "logs", "ullage"} & set(parts))
    return [f"{folder}/{name}" for name in found] if is_git_dir else []


def _inode_of_parent(path: str) -> int | None:
    with contextlib.suppress(OSError):
        return os.stat(os.path.dirname(path)).st_ino
    return None


def _files_in(path: str, earlier: _Files) -> Iterator[tuple[str, tuple[object, _Version]]]:
    """Yield the files at a path, but none behind a link, since those are not the project's."""
    folder = os.path.dirname(path)
    if os.path.realpath(folder) == folder:
        yield from _walk(path, earlier)


def _walk(path: str, earlier: _Files) -> Iterator[tuple[str, tuple[object, _Version]]]:
    with contextlib.suppress(OSError):
        status = os.lstat(path)
        if not stat.S_ISDIR(status.st_mode):
            stamp = status.st_ino, status.st_size, status.st_ctime_ns
            is_settled = time.time_ns() - status.st_ctime_ns > _CLOCK_LAG_NS
            is_same = path in earlier and earlier[path][0] == stamp
            yield path, earlier[path] if is_same else (is_settled and stamp, _version_of(path))
        elif not path.endswith("/.git"):  # Its hooks and settings are entries of their own.
            _unlock(path)
            for name in os.listdir(path):
                if name not in _NOT_COMPARED and _SET_ASIDE not in name:
                    yield from _walk(f"{path}/{name}", earlier)


def _version_of(path: str) -> _Version:
    mode = os.lstat(path).st_mode
    if stat.S_ISLNK(mode):
        return _Version(mode, os.fsencode(os.readlink(path)))
    if stat.S_ISREG(mode):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            return _Version(mode, file.read(_FILE_MAX_BYTES))
    return _Version(mode, b"")


def _restore(path: str, version: _Version) -> None:
    if stat.S_ISLNK(version.mode):
        os.symlink(os.fsdecode(version.content), path)
    elif len(version.content) < _FILE_MAX_BYTES:  # A larger one is left to undo.
        with open(path, "xb") as file:
            file.write(version.content)
        os.chmod(path, stat.S_IMODE(version.mode))


def _unlock(folder: str) -> None:
    """Restore the rights that listing and renaming need, which a command may have removed."""
    mode = os.stat(folder).st_mode
    if mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(folder, mode | stat.S_IRWXU)
