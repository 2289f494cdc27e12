"""Which function answers each request that runs git."""

from ullage_daemon.environment import Environment
from ullage_daemon.git.commits import commit, plan_commit
from ullage_daemon.git.running import Git
from ullage_daemon.git.sandboxed import with_sandboxed_programs
from ullage_daemon.git.worktrees import add_worktree, remove_worktree
from ullage_daemon.protocol.git import AddWorktree, Commit, PlanCommit, ReadBranch, RemoveWorktree
from ullage_daemon.sandbox.sandbox import Sandbox
from ullage_daemon.server import Call, Handlers
from ullage_daemon.workspace import Workspace


def git_routes(workspace: Workspace, environment: Environment, sandbox: Sandbox) -> Handlers:
    def git(call: Call) -> Git:
        return Git.of(workspace, environment, call.cancelled)

    def commit_as_asked(asked: Commit, call: Call) -> str:
        if not asked.sandboxed:
            return commit(git(call), workspace, asked.paths, asked.message)
        with with_sandboxed_programs(git(call), sandbox, asked.grants) as confined:
            return commit(confined, workspace, asked.paths, asked.message)

    def add_as_asked(_: AddWorktree, call: Call) -> str:
        with with_sandboxed_programs(git(call), sandbox, (), hooks=False) as confined:
            return add_worktree(confined, workspace)

    return {
        PlanCommit: lambda asked, call: plan_commit(git(call), workspace, asked.paths),
        Commit: commit_as_asked,
        ReadBranch: lambda _, call: git(call).branch(),
        AddWorktree: add_as_asked,
        RemoveWorktree: lambda asked, call: remove_worktree(git(call), workspace, asked.folder),
    }
