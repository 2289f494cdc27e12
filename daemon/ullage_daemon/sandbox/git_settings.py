"""Lets git save its settings in the sandbox, as long as none of them makes it run a program.

Git replaces its `config` by a rename, which a read-only mount refuses, and then goes on as if it
had worked. So commands see a link to a copy, which git follows, and the copy is judged afterwards.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Callable, Iterable

from ullage_daemon.sandbox.policy import Exposure, Mount, is_within, mount_of_real

MOUNT_POINT = "ullage"
_HARMLESS_KEY = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode"
    r"|symlinks|autocrlf|eol|safecrlf|quotepath|longpaths|sparsecheckout(cone)?|untrackedcache)"
    r"|(user|author|committer)\.(name|email)|init\.defaultbranch|(advice|color|rerere|index)\..+"
    r"|extensions\.(worktreeconfig|objectformat|refstorage|relativeworktrees)"
    r"|branch\..+\.(merge|rebase|description|vscode-merge-base|gh-merge-base)"
    r"|remote\..+\.(fetch|tagopt|prune|promisor|partialclonefilter)"
    r"|submodule\.(.+\.)?(active|branch|ignore|shallow)|lfs\.repositoryformatversion"
    r"|pull\.(rebase|ff)|push\.(default|autosetupremote)|fetch\.prune|gc\.auto|commit\.gpgsign"
    r"|merge\.(ff|conflictstyle)|rebase\.auto(stash|squash)|status\.showuntrackedfiles"
)
_ADDRESS_KEY = re.compile(r"(remote|submodule)\..+\.(push)?url|branch\..+\.(push)?remote")

Setting = tuple[str, str]


def is_harmless(settings: Iterable[Setting], git_dir: str, checkout: str) -> bool:
    def is_one_harmless(key: str, value: str) -> bool:
        if key == "core.worktree":
            return is_within(os.path.realpath(os.path.join(git_dir, value)), checkout)
        if not _ADDRESS_KEY.fullmatch(key):
            return bool(_HARMLESS_KEY.fullmatch(key))
        # `ext::` runs a program, and a push to a folder in the project would run its hooks.
        path = os.path.realpath(os.path.join(checkout, value.removeprefix("file://")))
        is_own_folder = is_within(path, checkout) and os.path.isdir(f"{path}/objects")
        return not (re.match(r"[\w+.-]*::|-", value) or is_own_folder)

    return all(is_one_harmless(*setting) for setting in settings)


class StagedConfig:
    """The copy of one repository's `config` that sandboxed commands read and write."""

    def __init__(self, path: str, scratch: str) -> None:
        self.path = path
        self._folder = f"{scratch}/git/{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"
        self._copy, self._link = f"{self._folder}/config", f"{self._folder}.link"
        self._original: bytes | None = None
        os.makedirs(self._folder)
        # The link is relative, so that a copy of the project gets a config of its own.
        os.symlink(f"{MOUNT_POINT}/config", self._link)

    def mounts(self) -> dict[str, Mount]:
        """Bring the copy up to date, unless a command has changed it."""
        real, copy = _read(self.path), _read(self._copy)
        if copy is None or copy == self._original != real:
            self._reset(real or b"")
        mount_point = f"{os.path.dirname(self.path)}/{MOUNT_POINT}"
        with contextlib.suppress(FileExistsError):
            os.mkdir(mount_point)
        folder = mount_of_real(mount_point, Exposure.PRIVATE, self._folder)
        return folder | mount_of_real(self.path, Exposure.LINK, self._link)

    def take_change(self) -> tuple[bytes, bytes, Callable[[], bool]] | None:
        """Undo what was done to the copy. Return its text before and after, and how to save it."""
        old, new = self._original, _read(self._copy)
        if old is None or new is None or new == old:
            return None
        self._reset(old)
        return old, new, lambda: self._save(old, new)

    def _save(self, old: bytes, new: bytes) -> bool:
        """Write the real file, or return False if it has changed since the copy was made."""
        lock = f"{self.path}.lock"
        try:
            os.close(os.open(lock, os.O_CREAT | os.O_EXCL))
        except OSError:
            return False
        try:
            if _read(self.path) != old:
                return False
            # A new file would be without the mount that keeps running commands from it.
            with open(self.path, "r+b") as file:
                file.write(new)
                file.truncate()
        finally:
            os.unlink(lock)
        self._reset(new)
        return True

    def _reset(self, text: bytes) -> None:
        draft = f"{self._folder}.draft"
        with open(draft, "wb") as file:
            file.write(text)
        os.replace(draft, self._copy)
        self._original = text


def _read(path: str) -> bytes | None:
    # A command could leave a link or a pipe in the copy's place.
    if os.path.islink(path) or not os.path.isfile(path):
        return None
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read()
    return None
