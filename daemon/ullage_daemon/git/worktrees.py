"""Gives a conversation a checkout of its own, and takes it away if that loses nothing."""

import os
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ullage_daemon.errors import RefusedError
from ullage_daemon.git.running import Git, GitError
from ullage_daemon.git.worktree_files import copy_included, is_copy
from ullage_daemon.repository import Repository
from ullage_daemon.workspace import Workspace, real_path, state_name

_BRANCH_PREFIX = "ullage/"
# Any other ignored file may be someone's only copy, as a .env or a database is.
_REBUILT = frozenset(
    {"node_modules", ".venv", ".DS_Store", "__pycache__"}
    | {".pytest_cache", ".mypy_cache", ".ruff_cache"}
)


def add_worktree(git: Git, workspace: Workspace) -> str:
    """Add a worktree beside the checkout, since commands must not see Ullage's data folder."""
    if git.commit_id("HEAD") is None:
        git.query("rev-parse")  # The fault may be the repository's.
        raise RefusedError("A worktree starts from a commit, and there is none yet. Commit first.")
    name = os.urandom(3).hex()
    top = git.top.with_name(f"{git.top.name}.worktrees") / f"{git.top.name}-{name}"
    try:
        top.parent.mkdir(exist_ok=True)
        git.run("worktree", "add", "-b", _BRANCH_PREFIX + name, str(top), "HEAD")
    except (GitError, OSError) as error:
        raise RefusedError(f"No worktree could be made at {top}: {error}") from error
    copy_included(git, top)
    folder = top / workspace.root.relative_to(git.top)
    folder.mkdir(parents=True, exist_ok=True)  # Nothing in it may have been committed.
    return str(folder)


def project_checkout(workspace: Workspace, folder: str) -> Path:
    """Return the top of the checkout that this worktree was made from."""
    project, own = (
        Repository.around(real_path(Path(folder)), workspace.home),
        workspace.repository(),
    )
    if not project or not own or project.shared_dir != own.shared_dir:
        raise RefusedError(f"This is no longer a worktree of {folder}.")
    return project.top


def remove_worktree(git: Git, workspace: Workspace, folder: str) -> str | None:
    root = real_path(Path(folder))
    if not root.exists():
        return None
    repository, own = Repository.around(root, workspace.home), workspace.repository()
    if not repository or not own or repository.shared_dir != own.shared_dir:
        return f"{folder} was kept, because it is no longer a worktree of this project."
    top, inside = repository.top, replace(git, top=repository.top)
    if (branch := inside.branch()) is None:
        return f"The worktree {top} was kept, because it is on no branch and may have commits."
    for name, state in inside.status("--untracked-files=normal", "--ignored=matching").items():
        is_rebuilt = not _REBUILT.isdisjoint(Path(name).parts)
        if state != "!!" or not (is_rebuilt or is_copy(top / name, git.top / name)):
            return f"The worktree {top} was kept, because {name} in it is not committed."
    try:
        git.query("worktree", "remove", str(top))
    except GitError as error:
        return f"The worktree {top} was kept. Git said: {error}"
    with suppress(OSError):
        top.parent.rmdir()
    for kept in (workspace.state_dir, workspace.cache_dir):  # They hold a copy of every file.
        shutil.rmtree(kept.with_name(state_name(root)), ignore_errors=True)
    if branch.startswith(_BRANCH_PREFIX) and git.find("branch", "--delete", branch) is None:
        return f"The branch {branch} was kept, because it has commits that are not merged."
    return None
