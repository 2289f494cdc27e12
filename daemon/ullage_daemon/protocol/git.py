"""Requests that run git. The read-only ones run no program that a repository names."""

from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.sandbox import Access


@record
class HookReach:
    """What the hooks, filters and merge drivers that git starts may reach."""

    sandboxed: bool = True
    """Run them in the sandbox, if there is one."""
    grants: tuple[Access, ...] = ()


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
    reach: HookReach


@record
class Head:
    branch: str | None
    commit: str = ""
    """The commit's short id, if it is on no branch."""


@record
class ReadHead(Request[Head]):
    method = "read_head"


@record
class Branch:
    name: str
    remote: str | None = None
    """The remote that has it, if there is no local branch of this name."""
    is_in_use: bool = False
    """This checkout or another is on it."""


@record
class ListBranches(Request[list[Branch]]):
    method = "list_branches"


@record
class SwitchBranch(Request[list[str]]):
    """Switch and answer with nothing, or answer with the guarded files to ask the user about."""

    method = "switch_branch"
    name: str
    remote: str | None
    is_new: bool
    accepted: list[str]
    """The guarded files that the user has agreed to."""
    reach: HookReach


@record
class PushPlan:
    branch: str
    commit: str
    remote: str
    addresses: list[str]
    is_pushed: bool
    """The remote had this very commit on the branch when it was last heard from."""
    new_commits: int
    subjects: list[str]
    """The subjects of the latest of the new commits."""
    secret_paths: list[str]
    """The files in the new commits that usually hold secrets."""
    runs_hook: bool
    repository: str | None
    """The web address of the repository that would take a pull request."""
    base: str
    tool: str | None
    """The host's own program, `gh` or `glab`, if it is installed."""


@record
class PlanPush(Request[PushPlan]):
    method = "plan_push"


@record
class Push(Request[None]):
    """Push as planned. It is refused if the commit or the address is another by now."""

    method = "push"
    plan: PushPlan
    reach: HookReach


@record
class DescribeBranch(Request[str]):
    """Answers with the project's template and the branch's commits. They are not masked."""

    method = "describe_branch"
    plan: PushPlan


@record
class OpenedPullRequest:
    url: str
    is_created: bool
    """If it is not, the address is that of the host's form."""
    has_body: bool = True
    """The body may be too long for an address, and some hosts take none."""


@record
class OpenPullRequest(Request[OpenedPullRequest]):
    method = "open_pull_request"
    plan: PushPlan
    base: str
    title: str
    body: str
    in_browser: bool


@record
class AddWorktree(Request[str]):
    """Check out the last commit on a new branch. Answers with the workspace's folder there."""

    method = "add_worktree"


@record
class RemoveWorktree(Request[str | None]):
    """Remove what would lose nothing. Answers with what was kept and why, if anything was."""

    method = "remove_worktree"
    folder: str


@record
class MissingFiles:
    """What the project's checkout has and a worktree lacks. A folder's name ends in a slash."""

    to_copy: list[str]
    to_set_up: list[str]
    """Virtual environments and submodules, of which a copy would not work."""


@record
class FindMissingFiles(Request[MissingFiles]):
    method = "find_missing_files"
    project: str


@record
class CopyMissingFiles(Request[None]):
    method = "copy_missing_files"
    project: str


@record
class MergeOutcome:
    target: str
    """The project's branch."""
    commits: int = 0
    """How many commits it gained."""
    conflicts: list[str] | None = None
    guarded: list[str] | None = None
    """The guarded files that need the user's word first."""


@record
class MergeBack(Request[MergeOutcome]):
    """Merge this worktree's commits into the project's branch, or else change nothing."""

    method = "merge_back"
    project: str
    accepted: list[str]
    reach: HookReach
