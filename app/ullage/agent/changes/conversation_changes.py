"""What a conversation's turns did to files: to count, to review, to undo and to commit."""

from collections.abc import Sequence

from ullage.agent.changes.change_sets import changing_turns, standing_changes
from ullage.agent.changes.commits import Committer
from ullage.agent.changes.review import Review
from ullage.agent.changes.undo import Undoer
from ullage.agent.journal import ConversationState
from ullage.agent.owner import JobLock
from ullage.agent.purse import BudgetGuard
from ullage.agent.roster import ModelChoice
from ullage.agent.tools.approvals import Approvals
from ullage.agent.workspace import Project
from ullage_daemon.protocol.review import ChangedFile, CountChanges, Totals


class ConversationChanges(Undoer):
    def __init__(
        self,
        journal: ConversationState,
        workspace: Project,
        owner: JobLock,
        choice: ModelChoice,
        approvals: Approvals,
        purse: BudgetGuard,
    ) -> None:
        super().__init__(journal, workspace.executor, owner)
        self._workspace, self._choice = workspace, choice
        self._approvals, self._purse = approvals, purse

    async def count(self) -> Totals:
        """The daemon is not asked unless a turn may have changed files."""
        if sets := await standing_changes(self._journal.log, await changing_turns(self._journal)):
            return await self._executor.call(CountChanges(sets))
        return Totals()

    def review(self) -> Review:
        return Review(self._journal, self._executor, self._owner)

    def committer(self, review: Review, files: Sequence[ChangedFile]) -> Committer:
        return Committer(
            review,
            files,
            self._journal,
            self._workspace,
            self._owner,
            self._choice,
            self._approvals,
            self._purse,
        )
