"""Requests that run git. The read-only ones run no program that a repository names."""

from dataclasses import dataclass

from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.sandbox import Access


@dataclass(frozen=True)
class CommitPlan:
    branch: str | None
    paths: list[str]
    """The requested paths that git would take, and that differ from the last commit."""
    secret_paths: list[str]
    """The entries of `paths` that usually hold secrets."""
    hooks: list[str]
    """The names of the hooks that a commit would run."""


@dataclass(frozen=True)
class PlanCommit(Request[CommitPlan]):
    method = "plan_commit"
    paths: list[str]


@dataclass(frozen=True)
class Commit(Request[str]):
    """Commit these files as they are, whatever else is staged. Answers with the short id."""

    method = "commit"
    paths: list[str]
    message: str
    sandboxed: bool = True
    """Run hooks and filters in the sandbox, if there is one."""
    grants: tuple[Access, ...] = ()


@dataclass(frozen=True)
class ReadBranch(Request[str | None]):
    method = "read_branch"


@dataclass(frozen=True)
class Checkout:
    branch: str | None
    is_dirty: bool


@dataclass(frozen=True)
class ReadCheckout(Request[Checkout | None]):
    """Answers with None where there is no repository, or git can't read it."""

    method = "read_checkout"


@dataclass(frozen=True)
class AddWorktree(Request[str]):
    """Check out the last commit on a new branch. Answers with the workspace's folder there."""

    method = "add_worktree"


@dataclass(frozen=True)
class RemoveWorktree(Request[str | None]):
    """Remove what would lose nothing. Answers with what was kept and why, if anything was."""

    method = "remove_worktree"
    folder: str
