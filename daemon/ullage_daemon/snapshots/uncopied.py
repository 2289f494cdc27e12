"""The short list of paths that a sandboxed command must not change, because they have no copy."""

import heapq
import os
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ullage_daemon.snapshots.versions import NO_COPY, as_path

if TYPE_CHECKING:
    from ullage_daemon.snapshots.mirror import FolderState, Mirror

# Each path is a mount. Past this many, a folder stands for all that it holds.
MAX_PATHS = 64
# Making a whole project read-only is worse than a longer list.
_MAX_TOP_PATHS = 200
# The sandbox is set up again whenever the list changes.
_SHRINK_EVERY_S = 1

_UNLISTED: dict["FolderState", str] = {
    "deferred": NO_COPY["pending"],
    "unlisted": "the project has too many files, or the disk too little room, to list it",
    "unreadable": NO_COPY["unreadable"],
    "hidden": "running programs keep their state in it",
}


class Uncopied(NamedTuple):
    """A file or a folder that undo could not bring back."""

    path: Path
    reason: str
    """A clause, such as "it is larger than 256 MB"."""


class UncopiedList:
    """The cached list, for use in a transaction. It may briefly name too much, never too little."""

    def __init__(self, mirror: "Mirror") -> None:
        self._mirror = mirror
        self._paths: list[Uncopied] = []
        self._made_for: object = None
        self._made_s = 0.0

    def paths(self, tops: list[bytes], revision: int, *, is_copying: bool) -> list[Uncopied]:
        """Return the list. `revision` must change when another daemon writes to the store."""
        mirror, now_s = self._mirror, time.monotonic()
        is_due = not is_copying or now_s > self._made_s + _SHRINK_EVERY_S
        may_be_short = mirror.newly_uncopied or self._made_for != (tops, revision)
        if may_be_short or (mirror.has_fewer_uncopied and is_due):
            self._paths = _Tree(mirror).shortlist(tops)
            self._made_for, self._made_s = (tops, revision), time.monotonic()
            mirror.newly_uncopied.clear()
            mirror.has_fewer_uncopied = False
        return self._paths


class _Tree:
    """The folders that hold something without a copy, at any depth."""

    def __init__(self, mirror: "Mirror") -> None:
        self._mirror = mirror
        self._files = Counter[bytes]()
        self._children = defaultdict[bytes, list[bytes]](list)
        self._reasons: dict[bytes, str] = {}
        self._unlisted: dict[bytes, str] = {}
        for folder, kind, count in mirror.uncopied_counts():
            self._files[folder] += count
            self._add(folder, NO_COPY[kind])
        for state, reason in _UNLISTED.items():
            for folder in mirror.folders_in_state(state):
                self._unlisted[folder] = reason
                self._add(folder, reason)

    def shortlist(self, tops: list[bytes]) -> list[Uncopied]:
        """Start from the tops, and put its contents in a folder's place while the list has room."""
        found: list[tuple[bytes, str]] = []
        queue = sorted((0, top) for top in tops if top in self._reasons)
        while queue:
            _, folder = heapq.heappop(queue)
            most = _MAX_TOP_PATHS if folder in tops else MAX_PATHS
            length = len(found) + len(queue) + self._width(folder)
            if folder in self._unlisted:
                found.append((folder, self._unlisted[folder]))
            elif length > most and self._width(folder) > 1:
                found.append((folder, self._reasons[folder]))
            else:
                found += [
                    (path, NO_COPY[kind]) for path, kind, _ in self._mirror.uncopied_in(folder)
                ]
                for child in self._children[folder]:
                    heapq.heappush(queue, (self._width(child), child))
        return [Uncopied(as_path(path), reason) for path, reason in sorted(found)]

    def _width(self, folder: bytes) -> int:
        return self._files[folder] + len(self._children[folder])

    def _add(self, folder: bytes, reason: str) -> None:
        while folder not in self._reasons:
            self._reasons[folder] = reason
            parent = os.path.dirname(folder)  # noqa: PTH120 (it is bytes)
            if parent != folder:
                self._children[parent].append(folder)
            folder = parent
