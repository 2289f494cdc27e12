"""Which function answers each request that runs git."""

from ullage_daemon.environment import Environment
from ullage_daemon.git.commits import commit, plan_commit
from ullage_daemon.git.running import Git
from ullage_daemon.git.sandboxed import with_sandboxed_programs
from ullage_daemon.git.worktrees import add_worktree, remove_worktree
from ullage_daemon.protocol.git import AddWorktree, Commit, PlanCommit, ReadBranch, RemoveWorktree
from ullage_daemon.sandbox.sandbox import Sandbox
from ullage_daemon.server import Handlers, RequestContext
from ullage_daemon.workspace import Workspace


def git_routes(workspace: Workspace, environment: Environment, sandbox: Sandbox) -> Handlers:
    def git(call: RequestContext) -> Git:
        return Git.of(workspace, environment, call.cancelled)

    def handle_commit(request: Commit, call: RequestContext) -> str:
        if not request.sandboxed:
            return commit(git(call), workspace, request.paths, request.message)
        with with_sandboxed_programs(git(call), sandbox, request.grants) as confined:
            return commit(confined, workspace, request.paths, request.message)

    def handle_add_worktree(_: AddWorktree, call: RequestContext) -> str:
        with with_sandboxed_programs(git(call), sandbox, (), hooks=False) as confined:
            return add_worktree(confined, workspace)

    return {
        PlanCommit: lambda request, call: plan_commit(git(call), workspace, request.paths),
        Commit: handle_commit,
        ReadBranch: lambda _, call: git(call).branch(),
        AddWorktree: handle_add_worktree,
        RemoveWorktree: lambda request, call: remove_worktree(git(call), workspace, request.folder),
    }
