"""Counts, reviews, undoes and commits the changes that a conversation's turns made to files."""

from ullage.agent.budget_guard import BudgetGuard
from ullage.agent.changes.commits import Committer, prepare_commit
from ullage.agent.changes.drafting import GitTextDrafter
from ullage.agent.changes.git import GitActions
from ullage.agent.changes.review import Review, Scope
from ullage.agent.changes.undo import Undoer, changes_in_effect, changing_turns
from ullage.agent.job_lock import JobLock
from ullage.agent.model_choice import ModelChoice
from ullage.agent.project import Project
from ullage.agent.state import ConversationState
from ullage.agent.tools.approvals import Approvals
from ullage_daemon.protocol.review import CountChanges, Totals


class ConversationChanges(Undoer):
    def __init__(
        self,
        state: ConversationState,
        project: Project,
        job_lock: JobLock,
        choice: ModelChoice,
        approvals: Approvals,
        budget_guard: BudgetGuard,
    ) -> None:
        super().__init__(state, project.executor, job_lock)
        drafter = GitTextDrafter(state, job_lock, choice, budget_guard)
        self.git = GitActions(state, project, job_lock, approvals, drafter)

    async def count(self) -> Totals:
        """Count the changes. The daemon is asked only if a turn may have changed files."""
        if sets := await changes_in_effect(self._state.log, await changing_turns(self._state)):
            return await self._executor.call(CountChanges(sets))
        return Totals()

    def review(self) -> Review:
        return Review(self._state, self._executor, self._job_lock)

    async def committer(self, review: Review, scope: Scope) -> Committer:
        return await prepare_commit(review, self.git, scope)
