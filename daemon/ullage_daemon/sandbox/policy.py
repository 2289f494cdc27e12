"""What a sandboxed command finds at each path, whichever system enforces it."""

import os
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import NamedTuple


class Exposure(Enum):
    HIDDEN = auto()
    READ = auto()
    WRITE = auto()
    PROTECTED = auto()
    """Read-only, though it lies in something writable."""
    CACHE = auto()
    """The real folder can be read, and changes to it go to `source`."""
    PRIVATE = auto()
    """The writable folder `source` stands in for the real one."""
    COPY = auto()
    """The read-only file `source` stands in for the real one."""
    LINK = auto()
    """The symbolic link `source` stands in for the real file, and can't be replaced."""


SHOWS_REAL = frozenset({Exposure.READ, Exposure.WRITE, Exposure.PROTECTED, Exposure.CACHE})


class Mount(NamedTuple):
    exposure: Exposure
    source: str = ""
    identity: tuple[int, ...] = ()
    """Changes when the real file is replaced, which a mount that was made earlier would miss."""


_HIDDEN = Mount(Exposure.HIDDEN)


class Policy:
    """A set of mounts. A path follows the deepest one that holds it, or else is hidden."""

    def __init__(self, home: str, mounts: Mapping[str, Mount]) -> None:
        self.home = home
        self.mounts: dict[str, Mount] = {}
        """Each folder comes before what is inside it. Those that change nothing are left out."""
        for path in sorted(mounts):
            if self._is_needed(path, mounts[path].exposure):
                self.mounts[path] = mounts[path]

    def mount_of(self, path: str) -> tuple[str, Mount]:
        while path and path not in self.mounts:
            path = path.rpartition("/")[0]
        return path or "/", self.mounts.get(path or "/", _HIDDEN)

    def exposure(self, path: str) -> Exposure:
        return self.mount_of(path)[1].exposure

    def stand_in(self, path: str) -> str | None:
        """Where a command's file really is, if it lies in a private folder."""
        top, mount = self.mount_of(path)
        return mount.source + path[len(top) :] if mount.exposure is Exposure.PRIVATE else None

    def environment_folders(self) -> list[str]:
        """The user's folders of virtual environments, such as Poetry's."""
        return [path for path in self.mounts if path.endswith("virtualenvs")]

    def _is_needed(self, path: str, exposure: Exposure) -> bool:
        around = self.exposure(path)
        if around not in SHOWS_REAL:
            return exposure is not Exposure.HIDDEN or around is Exposure.PRIVATE
        # Inside a real folder, a mount can only cover what is there under that very name.
        return exposure is not Exposure.READ and is_real(path)


def mount_of_real(path: str, exposure: Exposure, source: str = "") -> dict[str, Mount]:
    """The mount for a path of the user's, or none if there is nothing at that path."""
    try:
        status = os.stat(path)
    except OSError:
        return {}
    # Replacing a file from outside detaches a mount that covers it, and its number is then reused.
    is_cover = exposure in (Exposure.PROTECTED, Exposure.HIDDEN, Exposure.LINK, Exposure.COPY)
    return {path: Mount(exposure, source, (status.st_ino, status.st_ctime_ns * is_cover))}


def is_real(path: str) -> bool:
    """Whether the path exists, and no part of it is a link."""
    return os.path.exists(path) and os.path.realpath(path) == path


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def is_within_any(path: str, folders: Iterable[str]) -> bool:
    return any(is_within(path, folder) for folder in folders)
