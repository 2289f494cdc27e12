"""Commits chosen files, and leaves whatever else the user has staged as it is."""

import tempfile
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ullage_daemon.errors import RefusedError
from ullage_daemon.git.running import Git, GitError
from ullage_daemon.protocol.git import CommitPlan
from ullage_daemon.snapshots.versions import readable
from ullage_daemon.workspace import Workspace

_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_FROM_INPUT = ("--pathspec-from-file=-", "--pathspec-file-nul")
_NO_IDENTITY = (
    'Git does not know who you are. Run `git config --global user.name "Your Name"` and '
    "`git config --global user.email you@example.com`, then try again."
)


def plan_commit(git: Git, workspace: Workspace, paths: list[str]) -> CommitPlan:
    if git.find("var", "GIT_COMMITTER_IDENT") is None:
        git.query("rev-parse")  # The fault may be the repository's.
        raise RefusedError(_NO_IDENTITY)
    status = git.status("--untracked-files=all")
    pending = _pending(git, workspace, paths, status)
    secret = list(filter(workspace.holds_secrets, pending))
    return CommitPlan(git.branch(), list(pending), secret, _hooks(git))


def commit(git: Git, workspace: Workspace, paths: list[str], message: str) -> str:
    pending = _pending(git, workspace, paths, git.status("--untracked-files=all")).values()
    if not pending:
        raise RefusedError("There is nothing to commit: these files are as they were committed.")
    untracked = _pathspecs([name for name, state in pending if state == "??"])
    try:
        if untracked:
            git.run("add", "--intent-to-add", *_FROM_INPUT, stdin_text=untracked)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "message")
            file.write_bytes(message.encode(errors="replace"))
            # Git can't be given a file that has become a folder. A file inside that replaces it.
            folders = {str(each) for name, _ in pending for each in PurePosixPath(name).parents}
            chosen = _pathspecs([name for name, _ in pending if name not in folders])
            git.run(
                "commit", "--only", f"--file={file}", *_FROM_INPUT, stdin_text=chosen, hooks=True
            )
    except RefusedError as error:
        git = replace(git, cancelled=threading.Event())
        if untracked:
            with suppress(GitError):
                git.run("reset", "--quiet", *_FROM_INPUT, stdin_text=untracked)
        hooks = " or ".join(hook for hook in _hooks(git) if hook != "post-commit")
        who = f"Git or your {hooks} hook" if hooks else "Git"
        raise RefusedError(f"Nothing was committed. {who} said:\n{error}") from error
    return git.query("rev-parse", "--short", "HEAD").strip()


def _pending(
    git: Git, workspace: Workspace, paths: list[str], status: dict[str, str]
) -> dict[str, tuple[str, str]]:
    """Return the paths that differ from the last commit, each with git's name and state.

    A file in a submodule that has moved to another commit stands for that submodule.
    """
    differing = {readable(git.top / name): (name, state) for name, state in status.items()}
    pending = {}
    for path in paths:
        place = workspace.root / path
        holders = (differing.get(readable(folder)) for folder in place.parents)
        submodule = next((each for each in holders if each and each[1] != "??"), None)
        if found := differing.get(readable(place), submodule):
            pending[path] = found
    return pending


def _hooks(git: Git) -> list[str]:
    present = {path.name for path in git.hooks()}
    return [name for name in _HOOKS if name in present]


def _pathspecs(names: list[str]) -> str:
    """Make literal pathspecs, so that a name such as `[id].tsx` is not taken for a pattern."""
    return "".join(f":(literal){name}\0" for name in names)
