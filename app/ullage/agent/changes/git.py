"""What the user can have git do in a conversation's project. The model can't call these."""

from collections.abc import Sequence
from typing import TypeVar

from ullage.agent.changes.drafting import GitTextDrafter
from ullage.agent.job_lock import JobLock
from ullage.agent.project import Project
from ullage.agent.state import ConversationState
from ullage.agent.tools.approvals import Approvals
from ullage.domain.locations import folder_of
from ullage.domain.modes import Mode
from ullage.permissions.policy import stored_grants
from ullage_daemon.protocol import git as protocol
from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.git import Branch, HookReach, PushPlan
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.tools import MaskExcerpt
from ullage_resources import read_text

T = TypeVar("T")


@record
class GitActions:
    """Whatever changes anything runs as the conversation's job, and so never during its turn."""

    _state: ConversationState
    _project: Project
    _job_lock: JobLock
    _approvals: Approvals
    _drafter: GitTextDrafter

    @property
    def is_sandboxed(self) -> bool:
        """Whether hooks run in the sandbox."""
        daemon_info = self._project.daemon_info
        return self._approvals.mode is not Mode.FULL and not (
            daemon_info and daemon_info.no_sandbox_reason
        )

    async def head(self) -> protocol.Head:
        return await self._ask(protocol.ReadHead())

    async def branches(self) -> list[Branch]:
        return await self._ask(protocol.ListBranches())

    async def switch(
        self, branch: Branch, *, is_new: bool = False, accepted: Sequence[str] = ()
    ) -> list[str]:
        """Switch, or return the guarded files that would change and are not yet `accepted`."""
        return await self._do(
            protocol.SwitchBranch(
                branch.name, branch.remote, is_new, list(accepted), self._hook_access
            )
        )

    async def plan_commit(self, paths: Sequence[str]) -> protocol.CommitPlan:
        return await self._ask(protocol.PlanCommit(list(paths)))

    async def draft_commit(self, patch: str, turns: Sequence[int]) -> str:
        instructions = read_text("prompts/commit.md")
        return await self._drafter.draft(instructions, f"The changes:\n{patch}", turns)

    async def commit(self, paths: Sequence[str], message: str) -> str:
        """Return the commit's short id."""
        return await self._do(protocol.Commit(list(paths), message, self._hook_access))

    async def plan_push(self) -> PushPlan:
        return await self._ask(protocol.PlanPush())

    async def push(self, plan: PushPlan) -> None:
        await self._do(protocol.Push(plan, self._hook_access))

    async def draft_pull_request(self, plan: PushPlan) -> tuple[str, str]:
        """Return a title and a body."""
        commits = await self._ask(protocol.DescribeBranch(plan))
        masked = (await self._ask(MaskExcerpt([], commits))).text
        instructions, turns = read_text("prompts/pull_request.md"), range(self._state.turn + 1)
        title, _, body = (await self._drafter.draft(instructions, masked, turns)).partition("\n")
        return title.lstrip("# ").strip(), body.strip()

    async def open_pull_request(
        self, plan: PushPlan, base: str, title: str, body: str, *, in_browser: bool
    ) -> protocol.OpenedPullRequest:
        return await self._do(protocol.OpenPullRequest(plan, base, title, body, in_browser))

    async def missing_files(self) -> protocol.MissingFiles:
        """For a worktree, list what the project's own checkout has and this one lacks."""
        return await self._ask(protocol.FindMissingFiles(self._origin))

    async def copy_missing_files(self) -> None:
        await self._do(protocol.CopyMissingFiles(self._origin))

    async def merge_back(self, accepted: Sequence[str] = ()) -> protocol.MergeOutcome:
        """For a worktree, merge its commits into the branch that the project is on."""
        return await self._do(protocol.MergeBack(self._origin, list(accepted), self._hook_access))

    @property
    def _origin(self) -> str:
        return folder_of(self._project.origin)

    @property
    def _hook_access(self) -> HookReach:
        return HookReach(self.is_sandboxed, tuple(stored_grants(self._project.rules)))

    async def _ask(self, request: Request[T]) -> T:
        return await self._project.executor.call(request)

    async def _do(self, request: Request[T]) -> T:
        return await self._job_lock.do_for_caller(lambda: self._ask(request))
