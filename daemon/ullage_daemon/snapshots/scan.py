"""One pass that brings the mirror up to date, over a few paths or over whole folders."""

import os
import re
import shutil
import stat
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from ullage_daemon.atomic import DRAFT_NAME
from ullage_daemon.git.index import GitIndex, read_index
from ullage_daemon.git.objects import has_many_loose
from ullage_daemon.snapshots import versions
from ullage_daemon.snapshots.database import UndoDb
from ullage_daemon.snapshots.generated_folders import is_generated
from ullage_daemon.snapshots.git_blobs import GitBlobStore
from ullage_daemon.snapshots.mirror import SEPARATOR, Folder, FolderState, Mirror, is_within, join
from ullage_daemon.snapshots.scope import Scope
from ullage_daemon.snapshots.versions import Version, fingerprint, stamp, try_lstat
from ullage_daemon.snapshots.watcher import Changed, Watcher

Report = Callable[[bytes, list[bytes]], None]
"""Is told of a folder, and of names in it that may be new, changed or gone."""

_DRAFT = re.compile(DRAFT_NAME.pattern.encode())
_LOOSE_FOLDER = re.compile(rb"[0-9a-f]{2}")
# On a nearly full disk the listing may take a tenth of what is free, at about 150 bytes a file.
_FREE_BYTES_A_FILE = 1_500


class _Checkout:
    """The nearest repository's working folder, whose index is read only if it is needed."""

    def __init__(self, top: bytes) -> None:
        self.top = top

    @cached_property
    def index(self) -> GitIndex:
        return read_index(versions.as_path(self.top))

    def prefix(self, folder: bytes) -> bytes:
        """What the index's names for a folder's files start with."""
        return join(folder, b"")[len(join(self.top, b"")) :].replace(SEPARATOR, b"/")


class Scan:
    """Compares the disk with the mirror. Call it in a transaction, which others may interrupt."""

    def __init__(
        self,
        scope: Scope,
        tops: list[bytes],
        database: UndoDb,
        mirror: Mirror,
        watcher: Watcher,
        git_blobs: GitBlobStore,
        report: Report,
    ) -> None:
        self._scope, self._tops, self._database, self._mirror = scope, tops, database, mirror
        self._watcher, self._git_blobs, self._report = watcher, git_blobs, report
        self._checkouts: dict[bytes, _Checkout] = {}
        self._visited: set[bytes] = set()
        self._linked_inodes: set[int] = set()
        self._files_seen = 0
        self._is_mid_command = False
        self.to_copy: dict[bytes, int] = {}
        """The size of each file that has changed. Those found for the first time are not here."""
        self.earlier: dict[bytes, Version] = {}
        """What each changed or deleted file was."""

    def run(self, changed: Changed, *, is_mid_command: bool = False) -> None:
        """While a command is removing a rebuilt folder, what is left of it shows no sign of that,
        so in mid-command such folders are left for later."""
        self._is_mid_command = is_mid_command
        # Parents go first: a folder that became a link must not be looked through.
        for path in sorted(changed):
            self._database.let_others_in()
            with suppress(OSError):  # A dead mount must not hide its neighbours.
                self._examine(path, changed[path])
        if any(path.endswith(b"/index") and b".git/" in path for path in changed):
            for path in self._mirror.folders_in_state("rebuilt"):  # Git may track files in it now.
                self.walk(path)
        inodes = self._linked_inodes
        for path in self._mirror.others_with_inode(inodes) if inodes else ():
            with suppress(OSError):
                self._update(path, try_lstat(path))

    def walk(self, start: bytes) -> None:
        """Compare a folder and all below it, the shallowest first in case a limit is reached."""
        queue = deque([(start, self._checkout_around(start))])
        while queue:
            path, checkout = queue.popleft()
            if path not in self._visited:
                self._visited.add(path)
                self._database.let_others_in()
                queue += self._visit(path, checkout, is_start=path == start)

    def _examine(self, path: bytes, is_deep: bool) -> None:
        place, name = os.path.split(path)
        watched = None
        if path in self._tops:
            watched = self._mirror.entry(path).version.kind == "folder"
        elif place in self._visited or not (parent := self._mirror.folder(place)):
            return
        elif parent.state == "rebuilt" or (
            parent.state == "listed" and not self._mirror.has_entries(parent)
        ):
            self.walk(place)  # A tool may have just made it its own, or the user theirs.
            return
        elif parent.state != "listed" or not self._is_covered(path, name):
            return
        status = try_lstat(path)
        self._update(path, status, watched=watched)
        self._report(place, [name])
        if status and versions.is_folder(status):
            folder = self._mirror.folder(path)
            if is_deep or folder is None or folder.state != "listed":
                self.walk(path)

    def _visit(
        self, path: bytes, checkout: _Checkout | None, *, is_start: bool
    ) -> list[tuple[bytes, _Checkout | None]]:
        """Compare one folder with the mirror, and return the folders in it."""
        known = self._mirror.folder(path)
        self._watcher.watch(path)
        names = self._names(path, known, checkout, is_start=is_start)
        if names is None:
            return []
        if b".git" in names:
            checkout = self._checkout_at(path)
        prefix, now_ns = join(path, b""), time.time_ns()
        statuses = _statuses(prefix, names)
        self._files_seen += len(names)
        self._report(path, names)
        if known and known.state == "listed":
            self._compare(path, known, names, statuses, checkout, now_ns)
        else:
            for name in self._add_found(path, known, statuses, checkout, now_ns, is_complete=True):
                self._update(prefix + name, statuses[name], watched=False)
        return [
            (prefix + name, checkout)
            for name, status in statuses.items()
            if stat.S_ISDIR(status.st_mode) and versions.is_folder(status)
        ]

    def _names(
        self, path: bytes, known: Folder | None, checkout: _Checkout | None, *, is_start: bool
    ) -> list[bytes] | None:
        """What to compare in a folder. None if it is not to be listed, with the reason stored."""
        if known and known.state == "rebuilt" and self._is_mid_command:
            self._watcher.put_back({path: True})
            return None
        state = self._reason_to_skip(path, known, is_start=is_start)
        try:
            names = [] if state else os.listdir(path)  # noqa: PTH208 (names are enough)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            names, state = [], "unreadable"
        if not state and path not in self._tops and is_generated(path, names):
            is_tracked = checkout and checkout.index.tracks_under(
                os.fsdecode(checkout.prefix(path)[:-1])
            )
            state = None if is_tracked else "rebuilt"
        # Files that the mirror has are the user's, whatever a tool has put beside them since.
        if state and known and known.state == "listed" and self._mirror.has_entries(known):
            state, names = None, names if state == "rebuilt" else []
            if not names:
                return None
        if state:
            with suppress(OSError):
                self._mirror.put_folder(path, known, state, versions.identity(os.lstat(path)))
            return None
        if path in self._holders_of_private or b".ullage-" in b"".join(names):
            return [name for name in names if self._is_covered(join(path, name), name)]
        return names

    def _reason_to_skip(
        self, path: bytes, known: Folder | None, *, is_start: bool
    ) -> FolderState | None:
        if known and known.state == "listed":
            return None
        if self._files_seen >= self._max_files:
            return "unlisted"
        place, name = os.path.split(path)
        # Running programs keep their state here, and putting old copies back would break them.
        if place == self._home and (name.startswith(b".") or name in (b"Library", b"AppData")):
            return None if path in self._tops else "hidden"
        is_loose = place.endswith(b"objects") and _LOOSE_FOLDER.fullmatch(name) and not is_start
        return "deferred" if is_loose and has_many_loose(versions.as_path(place)) else None

    def _compare(
        self,
        path: bytes,
        folder: Folder,
        names: list[bytes],
        statuses: dict[bytes, os.stat_result],
        checkout: _Checkout | None,
        now_ns: int,
    ) -> None:
        """Compare a listed folder. While its fingerprint holds, that costs one `lstat` a name."""
        if folder.fingerprint == (current := fingerprint(statuses.values())):
            return
        known = self._mirror.stamps(folder)
        differing = {name: s for name, s in statuses.items() if known.get(name) != stamp(s)}
        if all(call.path for call in self._mirror.calls):
            found = {name: differing.pop(name) for name in differing.keys() - known.keys()}
            left = self._add_found(path, folder, found, checkout, now_ns, is_complete=False)
            folder = folder._replace(fingerprint=None)
            differing |= {name: found[name] for name in left}
        self._report(path, gone := [*(known.keys() - names)])
        for name in [*gone, *differing]:
            self._database.let_others_in()
            # An edit may have just had its turn, and an older status would take it back.
            with suppress(OSError):
                child = join(path, name)
                self._update(child, try_lstat(child) if name in differing else None)
        is_trusted = all(versions.is_settled(status, now_ns) for status in statuses.values())
        self._mirror.put_folder(path, folder, "listed", current if is_trusted else None)

    def _add_found(
        self,
        path: bytes,
        known: Folder | None,
        statuses: dict[bytes, os.stat_result],
        checkout: _Checkout | None,
        now_ns: int,
        *,
        is_complete: bool,
    ) -> list[bytes]:
        """Add what was there all along. Return the names that must be looked at one by one."""
        left = [name for name, status in statuses.items() if stat.S_ISLNK(status.st_mode)]
        for call in self._mirror.calls:
            if call.path and call.path.startswith(prefix := join(path, b"")):
                left += statuses.keys() & {call.path[len(prefix) :].partition(SEPARATOR)[0]}
        if left:
            statuses = {name: statuses[name] for name in statuses.keys() - left}
        blobs = {}
        if checkout and len(checkout.index) >= self._scope.limits.borrow_min_files:
            blobs = self._git_blobs.blobs(
                checkout.top, checkout.index, checkout.prefix(path), statuses
            )
        others = (statuses[name] for name in statuses.keys() - blobs.keys())
        are_settled = (versions.is_settled(each, now_ns) for each in others)
        is_trusted = is_complete and not left and all(are_settled)
        trusted = fingerprint(statuses.values()) if is_trusted else None
        self._mirror.add_found(path, known, statuses, blobs, trusted, now_ns)
        return left

    def _update(
        self, path: bytes, status: os.stat_result | None, *, watched: bool | None = None
    ) -> None:
        old = self._mirror.update(path, status, watched=watched)
        if old is None:
            return
        self.earlier.setdefault(path, old.version)
        if old.links > 1 and old.version.kind != "folder" and old.inode is not None:
            self._linked_inodes.add(old.inode)
        if status and not versions.is_folder(status):
            self.to_copy[path] = status.st_size
            if status.st_nlink > 1:
                self._linked_inodes.add(hash(status.st_ino))

    def _is_covered(self, path: bytes, name: bytes) -> bool:
        return path not in self._scope.private and not _DRAFT.match(name)

    def _checkout_around(self, folder: bytes) -> _Checkout | None:
        while any(is_within(folder, top) for top in self._tops):
            if os.path.lexists(join(folder, b".git")):
                return self._checkout_at(folder)
            if folder in self._tops:
                break
            folder = os.path.dirname(folder)  # noqa: PTH120 (it is bytes)
        return None

    def _checkout_at(self, top: bytes) -> _Checkout:
        return self._checkouts.setdefault(top, _Checkout(top))

    @cached_property
    def _holders_of_private(self) -> set[bytes]:
        return set(map(os.path.dirname, self._scope.private))

    @cached_property
    def _home(self) -> bytes:
        return os.path.realpath(os.path.expanduser(b"~"))  # noqa: PTH111 (it is bytes)

    @cached_property
    def _max_files(self) -> int:
        free_bytes = shutil.disk_usage(self._scope.state_dir).free
        return min(self._scope.limits.max_files, free_bytes // _FREE_BYTES_A_FILE)


def _statuses(prefix: bytes, names: list[bytes]) -> dict[bytes, os.stat_result]:
    statuses = {}
    for name in names:
        try:
            statuses[name] = os.lstat(prefix + name)
        except OSError:  # noqa: PERF203 (`suppress` would cost as much as the call)
            continue
    return statuses
