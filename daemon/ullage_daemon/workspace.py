"""The open folder: where the paths that requests name really lead, and the folder's lasting id."""

import contextlib
import errno
import glob
import hashlib
import os
import shutil
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath

from ullage_daemon.errors import RefusedError
from ullage_daemon.protocol import sensitive
from ullage_daemon.protocol.session import Initialize
from ullage_daemon.protocol.workspace import ResolvedPath
from ullage_daemon.repository import CONTROL_NAMES, Repository

_PROGRAM_SUFFIX = ".exe" if os.name == "nt" else ""
_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX_BYTES = 256
_BTIME_OFFSET = 80


def real_path(path: Path) -> Path:
    """Resolve every link. One pass is not enough: it leaves what follows a loop unresolved."""
    current = os.path.expanduser(path)  # noqa: PTH111 - pathlib raises on a file named `~x`
    for _ in range(8):
        current, previous = os.path.realpath(current), current
        if current == previous:
            return Path(current)
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))


def state_name(root: Path) -> str:
    return hashlib.sha256(os.fsencode(root)).hexdigest()[:16]


class Workspace:
    def __init__(self, hello: Initialize, scratch_dir: Path) -> None:
        self.root = real_path(Path(hello.root))
        self.home = real_path(Path("~"))
        self.require_root()
        self.sandbox_temp_dir = scratch_dir / "tmp"
        """What sandboxed commands on Linux see as /tmp."""
        own = [real_path(Path(p)) for p in (hello.config_dir, hello.data_dir, hello.cache_dir)]
        name = state_name(self.root)
        self.state_dir = own[1] / "workspaces" / name
        self.cache_dir = own[2] / "workspaces" / name
        stores = [real_path(self.home / store) for store in sensitive.CREDENTIAL_STORES]
        # A workspace inside such a folder was opened on purpose. Ullage's own files stay hidden.
        self.private = [
            *(path for path in stores + own if not self.root.is_relative_to(path)),
            real_path(own[0] / "config.toml"),
            self.state_dir.parent,
        ]
        self._private = sensitive.PathSet(self.private)
        self.startup_files = [real_path(self.home / name) for name in sensitive.STARTUP_FILES]

    def require_root(self) -> None:
        if not self.root.is_dir():
            raise RefusedError(
                f"There is no folder at {self.root}. If it was moved, open it where it is now."
            )

    def resolve(self, path: str) -> Path:
        named = self._as_named(path)
        if named.is_relative_to("/tmp") and not named.is_relative_to(self.root):
            # A file that a sandboxed command left in its /tmp is found where the model put it.
            in_sandbox = self.sandbox_temp_dir / named.relative_to("/tmp")
            if not os.path.lexists(named) and os.path.lexists(in_sandbox):
                named = in_sandbox
        return real_path(named)

    def relative(self, path: Path) -> str | None:
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else None

    def name(self, path: Path) -> str:
        """The shortest name that leads to `path`."""
        if relative := self.relative(path):
            return f"./{relative}" if relative.startswith("~") else relative
        in_sandbox = self.as_sandboxed(path)
        is_also_name = in_sandbox != path and self.resolve(str(in_sandbox)) == path
        return str(in_sandbox if is_also_name else path)

    def as_sandboxed(self, path: Path) -> Path:
        """The name that a sandboxed command has for a resolved path."""
        if sys.platform == "linux" and path.is_relative_to(self.sandbox_temp_dir):
            return "/tmp" / path.relative_to(self.sandbox_temp_dir)
        return path

    def is_private(self, path: Path) -> bool:
        return self._private.contains(path)

    def holds_secrets(self, path: str) -> bool:
        return self._holds_secrets(self._as_named(path), self.resolve(path))

    def secret_files(self, patterns: Iterable[str]) -> list[str]:
        """Return the files that match these shell patterns and that usually hold secrets."""
        found: dict[str, None] = {}
        for pattern in patterns:
            with contextlib.suppress(OSError, ValueError, RefusedError):
                for name in glob.iglob(os.path.expanduser(pattern), root_dir=self.root):  # noqa: PTH111, PTH207
                    if self.holds_secrets(name) and self.resolve(name).is_file():
                        found[name] = None
        return sorted(found)

    def describe_path(self, path: str) -> ResolvedPath:
        named, real = self._as_named(path), self.resolve(path)
        relative = self.relative(real)
        control = map(PurePath, self.control_paths(self.repository()))
        return ResolvedPath(
            path=str(real),
            relative=relative,
            holds_secrets=self._holds_secrets(named, real),
            runs_later=sensitive.is_control_path(Path(relative or real))
            or self._is_setting_of_home(real)
            or sensitive.PathSet(control).contains(real),
            is_scratch=real.is_relative_to(self.sandbox_temp_dir),
        )

    @property
    def checkout(self) -> Path:
        """The top folder that commands work on: the repository's, or else the workspace's root."""
        repository = self.repository()
        return repository.top if repository else self.root

    @property
    def holds_home(self) -> bool:
        return self.home.is_relative_to(self.root)

    def repository(self) -> Repository | None:
        return Repository.around(self.root, self.home)

    def control_paths(self, repository: Repository | None) -> list[str]:
        """List the known paths, existing or not, whose content later runs outside the sandbox."""
        tops = {str(self.root), str(repository.top if repository else self.root)}
        paths = [f"{top}/{name}" for top in tops for name in sensitive.RUNS_LATER]
        if repository is None or repository.top != self.root:
            entry = f"{self.root}/.git"
            paths += [entry, *(f"{entry}/{name}" for name in CONTROL_NAMES)]
        paths += map(str, repository.control_paths() if repository else [])
        linked = [os.path.realpath(path) for path in paths if os.path.islink(path)]  # noqa: PTH114
        return [*paths, *linked, *map(str, self.startup_files)]

    def find_program(self, name: str, path: str | None = None) -> str | None:
        """Find a program on the PATH, never in the workspace, where a command could plant it."""
        folders = (os.environ.get("PATH", os.defpath) if path is None else path).split(os.pathsep)
        for folder in filter(os.path.isabs, folders):
            found = shutil.which(str(Path(folder, name + _PROGRAM_SUFFIX)))
            if found and not any(map(self._could_be_planted, (folder, found))):
                return found
        return None

    def _holds_secrets(self, named: Path, real: Path) -> bool:
        has_secret_name = any(map(sensitive.has_secret_name, (named, real))) and not real.is_dir()
        return has_secret_name or self.is_private(real)

    def _is_setting_of_home(self, real: Path) -> bool:
        if not (self.holds_home and self.home in real.parents):
            return False
        return sensitive.is_setting_of_home(real.relative_to(self.home).parts[0])

    def _could_be_planted(self, path: str) -> bool:
        """Whether commands can write there. A workspace that is the whole disk is exempt."""
        top = self.checkout
        return real_path(Path(path)).is_relative_to(top) and top != top.parent

    def _as_named(self, path: str) -> Path:
        if "\0" in path:
            raise RefusedError("A path can't hold a NUL character.")
        named = self.root / os.path.expanduser(path)  # noqa: PTH111 - as in real_path
        # Merely resolving one makes Windows log in to that server, before anyone is asked.
        if named.drive.startswith("\\\\") and named.drive.lower() != self.root.drive.lower():
            raise RefusedError(f"{path} is on a network share. Map it to a drive letter first.")
        if sys.platform == "win32":
            _require_windows_file(named)
        return named


def _require_windows_file(path: Path) -> None:
    """Refuse a name that Windows takes for a device, or for a hidden stream of another file."""
    for name in path.parts[1:]:
        # Which names are devices depends on the version of Windows, so Windows is asked.
        if os.path.abspath(name).startswith("\\\\.\\"):  # noqa: PTH100
            raise RefusedError(f"On Windows, {name} names a device. Choose another name.")
        if ":" in name:
            raise RefusedError(f"On Windows, a name can't hold a colon, as {name} does.")


def folder_id(folder: Path) -> str:
    """Return an id that survives a rename, or "". Inodes are reused, so it has the birth time."""
    with suppress(OSError, AttributeError):
        return f"{folder.stat().st_ino}-{_birth_time(folder)}"
    return ""


def _birth_time(folder: Path) -> str:
    if sys.platform != "linux":
        status = folder.stat()
        # Before Python 3.12, Windows gives the time of creation as `st_ctime`.
        return str(getattr(status, "st_birthtime", status.st_ctime))
    from ullage_daemon.sandbox.linux import libc

    answer = bytes(_STATX_BYTES)
    libc.call("statx", _AT_FDCWD, bytes(folder), 0, _STATX_BTIME, answer)
    if not struct.unpack_from("I", answer)[0] & _STATX_BTIME:
        raise OSError("This file system keeps no time of birth.")
    return "{}.{}".format(*struct.unpack_from("qI", answer, _BTIME_OFFSET))
