"""Where a workspace's git repository is, and which of its files make git run programs."""

import contextlib
import os
import re
from pathlib import Path

from ullage_daemon.git.index import small_file
from ullage_daemon.protocol.records import record

CONTROL_NAMES = ("hooks", "config", "config.worktree", "commondir")
# `core.hooksPath` and `include.path` move hooks and settings out of `.git`.
_POINTER = re.compile(
    r'^\s*(hookspath|path)\s*=\s*"?([^"#;\n]*[^"#;\s])', re.IGNORECASE | re.MULTILINE
)


@record
class Repository:
    top: Path
    """The folder that holds `.git`."""
    shared_dir: Path
    """Objects, refs and settings: for a worktree, the main checkout's `.git`."""

    @classmethod
    def around(cls, root: Path, home: Path) -> "Repository | None":
        """Find the repository that holds `root`. One of dotfiles in the home doesn't count."""
        for top in (root, *root.parents):
            if top != root and home.is_relative_to(top):
                break
            entry = top / ".git"
            if entry.is_symlink():
                break
            if entry.is_dir():
                return cls(top, entry)
            if entry.is_file():
                shared_dir = _follow(entry)
                return cls(top, shared_dir) if shared_dir else None
        return None

    def control_paths(self) -> list[Path]:
        """List the paths, existing or not, through which git can be made to run a program."""
        paths = [folder / name for folder in _git_dirs(self.shared_dir) for name in CONTROL_NAMES]
        for worktree in _folders_in(self.shared_dir / "worktrees"):
            paths += [worktree / name for name in ("commondir", "config.worktree")]
        paths += [self.shared_dir / path for path in self._pointers("path")]
        if self.shared_dir != self.top / ".git":
            paths.append(self.top / ".git")
        return [Path(os.path.normpath(path)) for path in (*paths, *self.hook_paths())]

    def hook_paths(self) -> list[Path]:
        """The folders of hooks, and the scripts that hooks are links to."""
        moved = [Path(os.path.normpath(self.top / path)) for path in self._pointers("hookspath")]
        paths = [self.shared_dir / "hooks", *moved]
        for folder in list(paths):
            with contextlib.suppress(OSError), os.scandir(folder) as hooks:
                paths += (Path(os.path.realpath(hook)) for hook in hooks if hook.is_symlink())
        return paths

    def other_checkouts(self) -> list[Path]:
        """The repository's linked worktrees, as far as they point back to it."""
        records = _folders_in(self.shared_dir / "worktrees")
        entries = (_leads_to(record, _text(record / "gitdir")) for record in records)
        return [entry.parent for entry in entries if _follow(entry) == self.shared_dir]

    def _pointers(self, key: str) -> list[str]:
        found = _POINTER.findall(_text(self.shared_dir / "config"))
        return [os.path.expanduser(value) for name, value in found if name.lower() == key]  # noqa: PTH111


def _follow(entry: Path) -> Path | None:
    """Return the git folder that a `.git` file names, if it points back: anyone can write one."""
    own_dir = _leads_to(entry.parent, _text(entry).removeprefix("gitdir:"))
    if own_dir.parent.name == "worktrees":
        points_back = _leads_to(own_dir, _text(own_dir / "gitdir")) == entry
        return own_dir.parents[1] if points_back else None
    checkout = re.search(r"^\s*worktree\s*=(.*)", _text(own_dir / "config"), re.MULTILINE)
    return own_dir if checkout and _leads_to(own_dir, checkout[1]) == entry.parent else None


def _git_dirs(folder: Path) -> list[Path]:
    """List a repository's git folder and its submodules', whose names may have slashes."""
    found, pending = [folder], _folders_in(folder / "modules")
    while pending:
        candidate = pending.pop()
        if (candidate / "config").is_file():
            found += _git_dirs(candidate)
        else:
            pending += _folders_in(candidate)
    return found


def _folders_in(folder: Path) -> list[Path]:
    if folder.is_symlink() or not folder.is_dir():
        return []
    return [path for path in folder.iterdir() if path.is_dir() and not path.is_symlink()]


def _leads_to(base: Path, text: str) -> Path:
    return Path(os.path.realpath(base / text.strip().replace("\0", "")))


def _text(path: Path) -> str:
    return os.fsdecode(small_file(path))
