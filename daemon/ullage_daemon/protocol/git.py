"""Requests that run git. The read-only ones run no program that a repository names."""

from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.sandbox import Access


@record
class CommitPlan:
    branch: str | None
    paths: list[str]
    """The requested paths that git would take, and that differ from the last commit."""
    secret_paths: list[str]
    """The entries of `paths` that usually hold secrets."""
    hooks: list[str]
    """The names of the hooks that a commit would run."""


@record
class PlanCommit(Request[CommitPlan]):
    method = "plan_commit"
    paths: list[str]


@record
class Commit(Request[str]):
    """Commit these files as they are, whatever else is staged. Answers with the short id."""

    method = "commit"
    paths: list[str]
    message: str
    sandboxed: bool = True
    """Run hooks and filters in the sandbox, if there is one."""
    grants: tuple[Access, ...] = ()


@record
class ReadBranch(Request[str | None]):
    method = "read_branch"


@record
class AddWorktree(Request[str]):
    """Check out the last commit on a new branch. Answers with the workspace's folder there."""

    method = "add_worktree"


@record
class RemoveWorktree(Request[str | None]):
    """Remove what would lose nothing. Answers with what was kept and why, if anything was."""

    method = "remove_worktree"
    folder: str
