"""A real folder with a real history, and short ways for a turn to act on it."""

import os
import shutil
import stat
import subprocess
from contextlib import suppress
from dataclasses import replace

from ullage_daemon.protocol.undo import ChangeSetState
from ullage_daemon.repository import Repository
from ullage_daemon.snapshots.history import History
from ullage_daemon.snapshots.scope import Limits
from ullage_daemon.snapshots.undo import UndoRunner

GIT_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{role}_NAME": "User" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "user@example.com" for role in ("AUTHOR", "COMMITTER")},
}


class Project:
    def __init__(self, base, *, root="work space", private=(), **limits):
        self.root = base.resolve() / root
        self.root.mkdir(parents=True, exist_ok=True)
        self.state_dir = base / "state"
        self.history = History(
            self.root,
            self.state_dir,
            repository=lambda: Repository.around(self.root, base.resolve()),
            git_program=lambda: shutil.which("git"),
            private=private,
            limits=replace(Limits(disk_reserve_bytes=0), **limits),
        )
        self.undoer = UndoRunner(self.history)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.history.close()

    def shell(self, command):
        """Run a command as the user, and return what it prints."""
        environment = os.environ | GIT_ENVIRONMENT
        return subprocess.check_output(["bash", "-ec", command], cwd=self.root, env=environment)

    def run(self, command, turn="turn", guarded=False):
        with self.history.running(turn, guarded=guarded):
            self.shell(command)

    def uncopied(self):
        """What a sandboxed command would be kept from, with the reasons."""
        with self.history.running("look", guarded=True) as recording:
            return {self.undoer.label(path): reason for path, reason in recording.uncopied}

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())

    def edit(self, name, text, turn="turn"):
        with self.history.editing(turn, (self.root / name).resolve()):
            self.write(name, text)

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def plan(self, turn="turn"):
        return self.undoer.plan([ChangeSetState(turn)])

    def verdicts(self, turn="turn"):
        return {item.path: item.verdict for item in self.plan(turn)}

    def details(self, turn="turn"):
        return {item.path: item.detail for item in self.plan(turn)}

    def undo(self, turn="turn", overwrite=()):
        return self.undoer.undo([ChangeSetState(turn)], [f"undo {turn}"], list(overwrite)).restored[
            0
        ]

    def redo(self, turn="turn"):
        return self.undo(f"undo {turn}")

    def tree(self):
        return tree(self.root)


def tree(root):
    """Every path under a folder, with its type, mode and content."""
    found = {}
    for path in root.iterdir():
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            found[path.name] = ("link", os.readlink(path))  # noqa: PTH115 (exactly as written)
        elif stat.S_ISDIR(mode):
            found[path.name] = (oct(mode), tree(path))
        else:
            found[path.name] = (oct(mode), _content(path) if stat.S_ISREG(mode) else None)
    return found


def make_sparse(path, size_bytes):
    """A file of any size that takes no room on the disk, and that is like no other."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(os.fsencode(path))
        file.truncate(size_bytes)


def _content(path):
    """The holes in a sparse file are left out, since they would take seconds to read."""
    status = path.stat()
    if status.st_size < 2**20 or status.st_blocks * 512 > status.st_size // 2:
        return path.read_bytes()
    runs, end = [status.st_size], 0
    with path.open("rb", buffering=0) as file, suppress(OSError):
        while True:
            start = file.seek(end, os.SEEK_DATA)
            end = file.seek(start, os.SEEK_HOLE)
            runs.append((start, os.pread(file.fileno(), end - start, start)))
    return runs
