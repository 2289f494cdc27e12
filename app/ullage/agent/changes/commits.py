"""Commits reviewed files, with a message that the model can draft."""

from collections.abc import Sequence

from ullage.agent.changes.git import GitActions
from ullage.agent.changes.review import Review
from ullage.domain.errors import UllageError
from ullage_daemon.protocol.git import CommitPlan
from ullage_daemon.protocol.records import record
from ullage_daemon.protocol.review import ChangedFile

# This is about 6,000 tokens. More of a diff makes a message cost more, and no better.
_PATCH_MAX_CHARS = 24_000


@record
class Committer:
    review: Review
    files: Sequence[ChangedFile]
    git: GitActions

    @property
    def possible_user_edits(self) -> set[str]:
        """The paths that are committed only if the user ticks them."""
        return {path for file in self.files if file.may_be_the_users for path in file.paths}

    async def plan(self) -> CommitPlan:
        plan = await self.git.plan_commit([path for file in self.files for path in file.paths])
        if plan.paths:
            return plan
        message = "There is nothing to commit: any changes are committed, or git ignores them."
        if plan.has_other_changes:
            message = (
                "This conversation has nothing to commit. To commit other changes, such as your "
                "own, use Commit… in the window."
            )
        raise UllageError("nothing_to_commit", message)

    async def draft(self, paths: Sequence[str]) -> str:
        patch = await self.review.patch(paths, _PATCH_MAX_CHARS)
        return await self.git.draft_commit(patch, self.review.turns)
