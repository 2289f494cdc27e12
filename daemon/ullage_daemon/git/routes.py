"""Which function answers each request that runs git."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from ullage_daemon.environment import Environment
from ullage_daemon.git import branches, publishing, worktree_files
from ullage_daemon.git.commits import commit, plan_commit
from ullage_daemon.git.merging import merge_back
from ullage_daemon.git.running import Git
from ullage_daemon.git.sandboxed import with_sandboxed_programs
from ullage_daemon.git.worktrees import add_worktree, project_checkout, remove_worktree
from ullage_daemon.protocol import git as protocol
from ullage_daemon.sandbox.sandbox import Sandbox
from ullage_daemon.server import Handlers, RequestContext
from ullage_daemon.workspace import Workspace


class GitRequests:
    def __init__(self, workspace: Workspace, environment: Environment, sandbox: Sandbox) -> None:
        self._workspace, self._environment, self._sandbox = workspace, environment, sandbox

    def routes(self) -> Handlers:
        git, workspace = self._git, self._workspace
        return {
            protocol.PlanCommit: lambda asked, call: plan_commit(git(call), workspace, asked.paths),
            protocol.Commit: self._commit,
            protocol.ReadHead: lambda _, call: branches.read_head(git(call)),
            protocol.ListBranches: lambda _, call: branches.list_branches(git(call)),
            protocol.SwitchBranch: self._switch,
            protocol.PlanPush: lambda _, call: publishing.plan_push(git(call), workspace),
            protocol.Push: self._push,
            protocol.DescribeBranch: lambda asked, call: publishing.describe_branch(
                git(call), asked.plan
            ),
            protocol.OpenPullRequest: self._open_pull_request,
            protocol.AddWorktree: self._add_worktree,
            protocol.RemoveWorktree: lambda asked, call: remove_worktree(
                git(call), workspace, asked.folder
            ),
            protocol.FindMissingFiles: lambda asked, call: worktree_files.missing_files(
                *self._checkouts(asked.project, call)
            ),
            protocol.CopyMissingFiles: self._copy_missing,
            protocol.MergeBack: self._merge_back,
        }

    def _git(self, call: RequestContext) -> Git:
        return Git.of(self._workspace, self._environment, call.cancelled)

    def _checkouts(self, project: str, call: RequestContext) -> tuple[Git, Git]:
        """Return a git for this worktree, and one for the project that it was made from."""
        git = self._git(call)
        return git, replace(git, top=project_checkout(self._workspace, project))

    @contextmanager
    def _confined(self, git: Git, reach: protocol.HookReach, *, hooks: bool) -> Iterator[Git]:
        confining = with_sandboxed_programs(git, self._sandbox, reach.grants, hooks=hooks)
        with confining if reach.sandboxed else nullcontext(git) as confined:
            yield confined

    def _commit(self, asked: protocol.Commit, call: RequestContext) -> str:
        with self._confined(self._git(call), asked.reach, hooks=True) as git:
            return commit(git, self._workspace, asked.paths, asked.message)

    def _switch(self, asked: protocol.SwitchBranch, call: RequestContext) -> list[str]:
        confining = self._confined(self._git(call), asked.reach, hooks=False)
        with confining as git, self._sandbox.accepting_changes():
            return branches.switch_branch(git, asked)

    def _push(self, asked: protocol.Push, call: RequestContext) -> None:
        git = self._git(call)
        with self._confined(git, asked.reach, hooks=True) as confined:
            publishing.require_plan(git, self._workspace, asked.plan)
            publishing.push(confined, asked.plan)
        with self._sandbox.accepting_changes():
            publishing.track_if_untracked(git, asked.plan)

    def _open_pull_request(
        self, asked: protocol.OpenPullRequest, call: RequestContext
    ) -> protocol.OpenedPullRequest:
        git = self._git(call)
        publishing.require_plan(git, self._workspace, asked.plan)
        return publishing.open_pull_request(git, self._workspace, asked)

    def _add_worktree(self, _: protocol.AddWorktree, call: RequestContext) -> str:
        with self._confined(self._git(call), protocol.HookReach(), hooks=False) as git:
            return add_worktree(git, self._workspace)

    def _copy_missing(self, asked: protocol.CopyMissingFiles, call: RequestContext) -> None:
        with self._sandbox.accepting_changes():
            worktree_files.copy_missing(*self._checkouts(asked.project, call))

    def _merge_back(self, asked: protocol.MergeBack, call: RequestContext) -> protocol.MergeOutcome:
        worktree, project = self._checkouts(asked.project, call)
        with (
            self._confined(worktree, asked.reach, hooks=False) as worktree,
            self._confined(project, asked.reach, hooks=False) as project,
        ):
            return merge_back(worktree, project, asked.accepted)
