"""Learns from Linux's inotify which paths have changed, so that the project need not be scanned."""

import ctypes
import errno
import os
import re
import select
import struct
import sys
import threading
from contextlib import suppress
from pathlib import Path

_MODIFY, _ATTRIB, _CLOSE_WRITE = 0x2, 0x4, 0x8
_NAME_CHANGED = 0x40 | 0x80 | 0x100 | 0x200  # Moved from, moved to, created and deleted.
_UNMOUNT, _OVERFLOW, _WATCH_ENDED = 0x2000, 0x4000, 0x8000
_ONLY_FOLDER, _DONT_FOLLOW, _IS_FOLDER = 0x1000000, 0x2000000, 0x40000000
_MASK = _MODIFY | _ATTRIB | _CLOSE_WRITE | _NAME_CHANGED | _ONLY_FOLDER | _DONT_FOLLOW
_EVENT = struct.Struct("iIII")

# The kernel queues 16,384 events, which a busy build takes longer than this to cause.
_DRAIN_EVERY_S = 0.1
# Past this many paths, a scan is as quick and needs no memory.
_MAX_CHANGED = 100_000
# Another machine can change files on these, and inotify never hears of it.
_SHARED_MOUNT = re.compile(
    rb"^\S+ (\S+) (?:nfs\d?|cifs|smb3|9p|virtiofs|vboxsf|ceph|lustre|afs|fuse\.\S+) ", re.MULTILINE
)

Changed = dict[bytes, bool]
"""Paths, each with whether it is a folder whose whole content must be looked at too."""


class Watcher:
    """A thread-safe inotify watcher. Where it can't work, `take` says that anything may differ."""

    def __init__(self, *, is_wanted: bool) -> None:
        self._lock = threading.Lock()
        self._folders: dict[int, bytes] = {}
        self._tops: dict[bytes, int | None] = {}
        self._changed: Changed | None = None
        self._descriptor = -1
        self._stopping = threading.Event()
        if is_wanted and sys.platform == "linux":
            with suppress(OSError, AttributeError, ValueError):
                self._start()

    @property
    def is_working(self) -> bool:
        return self._descriptor >= 0

    def watch(self, folder: bytes) -> int | None:
        """Watch a folder. Do so before listing it, so that no change falls between the two."""
        with self._lock:
            if self._descriptor < 0:
                return None
            number: int = self._add_watch(self._descriptor, folder, _MASK)
            if number >= 0:
                self._folders[number] = folder + b"/" if folder != b"/" else folder
            is_gone = ctypes.get_errno() in (errno.ENOENT, errno.ENOTDIR, errno.EACCES)
            if len(self._folders) > self._max_watches or (number < 0 and not is_gone):
                self._stop()
            return number if number >= 0 else None

    def take(self, tops: list[bytes]) -> Changed:
        """What has changed under these folders since the last call."""
        # No watch on a parent tells of a top that is replaced, but its own watch's number does.
        numbers = {top: self.watch(top) for top in tops}
        with self._lock:
            if numbers.keys() - self._tops.keys() and _has_shared_mount(tops):
                self._stop()
            self._drain()
            changed, self._changed = self._changed, {} if self._descriptor >= 0 else None
            known, self._tops = self._tops, numbers
        if changed is None:
            return dict.fromkeys(tops, True)
        return changed | {
            top: True for top in tops if numbers[top] is None or numbers[top] != known.get(top)
        }

    def put_back(self, changed: Changed) -> None:
        """Have the next `take` give these again."""
        with self._lock:
            for path, is_deep in changed.items():
                self._note(path, is_deep)

    def close(self) -> None:
        with self._lock:
            self._stop()

    def _start(self) -> None:
        # The user's editor and dev servers need watches too, out of the same allowance.
        self._max_watches = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // 2
        library = ctypes.CDLL(None, use_errno=True)
        self._add_watch, self._remove_watch = library.inotify_add_watch, library.inotify_rm_watch
        self._descriptor = library.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._descriptor >= 0:
            threading.Thread(target=self._listen, args=[self._descriptor], daemon=True).start()

    def _listen(self, descriptor: int) -> None:
        """Keep the kernel's queue from overflowing between commands and during long ones."""
        poll = select.poll()
        poll.register(descriptor, select.POLLIN)
        while not self._stopping.wait(_DRAIN_EVERY_S):
            poll.poll()
            with self._lock:
                self._drain()
        os.close(descriptor)

    def _stop(self) -> None:
        """Ending a watch makes an event, which wakes the listener to close the descriptor."""
        if self._descriptor >= 0:
            self._remove_watch(
                self._descriptor, self._add_watch(self._descriptor, b"/proc/self/", _ATTRIB)
            )
        self._descriptor, self._changed, self._folders = -1, None, {}
        self._stopping.set()

    def _drain(self) -> None:
        while self._descriptor >= 0:
            try:
                events = os.read(self._descriptor, 65_536)
            except BlockingIOError:
                return
            at = 0
            while at < len(events):
                number, mask, _, length = _EVENT.unpack_from(events, at)
                at += _EVENT.size + length
                if mask & (_OVERFLOW | _UNMOUNT):
                    self._changed = None
                elif mask & _WATCH_ENDED:
                    self._folders.pop(number, None)
                elif (folder := self._folders.get(number)) is not None:
                    path = (folder + events[at - length : at]).rstrip(b"\0/") or b"/"
                    self._note(path, bool(mask & _IS_FOLDER and mask & _NAME_CHANGED))

    def _note(self, path: bytes, is_deep: bool) -> None:
        if self._changed is None or len(self._changed) > _MAX_CHANGED:
            self._changed = None
        elif is_deep or path not in self._changed:
            self._changed[path] = is_deep


def _has_shared_mount(tops: list[bytes]) -> bool:
    """Whether a network mount holds one of these folders, or is inside one."""
    with suppress(OSError):
        for escaped in _SHARED_MOUNT.findall(Path("/proc/self/mounts").read_bytes()):
            mount = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), escaped)
            if any(os.path.commonpath([mount, top]) in (mount, top) for top in tops):
                return True
    return False
